"""The text of a query → a typed request. Nothing here raises."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from typing import get_args

from ..engine import Order
from ..limits import MAX_QUERY_CHARS
from ..retrieval.requests import Read, Request, Search
from .wording import WORDING

FILTERS = ("from", "after", "before", "sort", "page")
_PHRASE = "phrase"

_QUOTE_MARKS = {
    '"': '"',
    "«": "»",
    "“": '”"',
    "„": '“”"',
    "”": "”",
    "»": "«",
    "‹": "›",
    "「": "」",
    "『": "』",
    "＂": "＂",
}
"""Each opening mark, and those that close it."""
_APOSTROPHES = {"'": "'", "‘": "’", "‚": "‘’"}
_QUOTED = "|".join(
    [
        # "do not delete", «всё и сразу», 「削除しない」; but the mark in 27" opens nothing.
        *(rf"(?<![0-9]){start}[^{start}{ends}]+[{ends}]" for start, ends in _QUOTE_MARKS.items()),
        # 'don't delete', ‘do not’; but not the middle of: the user's and the admins' keys.
        *(
            rf"(?<!\w){start}(?=\S)(?:[^{start}{ends}]|(?<=\w)[{ends}](?=\w))+(?<=\S)[{ends}](?!\w)"
            for start, ends in _APOSTROPHES.items()
        ),
    ]
)
_FILTER_OR_PHRASE = re.compile(
    rf"""(?<![^\s,;(])                                  # a word of its own: not valid-from:2026
         (?P<name> (?a:{"|".join(FILTERS)}) ) : (?!:)   # not page::new
         (?: (?P<quoted> {_QUOTED} )                    # from:"Anna Lee"
           | (?P<value> [^\s,;()]* [^\s,;().?!] ) )     # from:user, less any punctuation after it
       | (?P<phrase> {_QUOTED} )
    """,
    re.IGNORECASE | re.VERBOSE,
)
_HANDLE = re.compile(
    r"""read: \s?
        (?: last                                                    # read:last
          | (?P<number> [0-9]{1,18} )                               # read:12
            (?: : (?P<page> [0-9]{1,18} )                           # read:12:2
              | \s? (?: [-–—] | \.\. ) \s? (?P<last> [0-9]{1,18} )  # read:20-29
            )? )
    """,
    re.IGNORECASE | re.VERBOSE,
)
_AROUND_A_HANDLE = " \t\r\n,;`" + "".join(start + ends for start, ends in (_QUOTE_MARKS | _APOSTROPHES).items())

_ORDERS: dict[str, Order] = {order: order for order in get_args(Order)}
_ROLES = {shown: role for wording in WORDING.values() for role, shown in wording.roles.items()}
"""A model may write a role as our replies do: from:пользователь."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ParsedQuery:
    request: Request
    wrong_filters: tuple[str, ...] = ()
    """The names of filters whose value means nothing, such as "after" for after:soon."""
    unused_filters: bool = False
    """Whether a handle came with filters, which don't apply to it."""
    was_cut: bool = False
    without_page: str = ""
    """The query less its `page:`, to offer another page with."""


def parse(text: str) -> ParsedQuery:
    was_cut, text = len(text) > MAX_QUERY_CHARS, text[:MAX_QUERY_CHARS]
    search, wrong = Search(words=_without(text, *FILTERS, _PHRASE)), {}
    for found in _FILTER_OR_PHRASE.finditer(text):
        if found["phrase"]:
            search = replace(search, phrases=(*search.phrases, found["phrase"][1:-1]))
        elif narrower := _with_filter(search, _kind(found), found["value"] or found["quoted"][1:-1].strip()):
            search = narrower
        else:
            wrong[_kind(found)] = found[0]
    has_more_than_a_page = replace(search, page=None).has_filters
    if read := _read(_without(text, *FILTERS).strip(_AROUND_A_HANDLE), search.page):
        return ParsedQuery(request=read, unused_filters=has_more_than_a_page)
    without_page = _without(text, "page")
    if not (search.words or search.phrases or has_more_than_a_page):
        without_page = " ".join(wrong.values())  # On its own, page:home may well be the text that is wanted.
        search = replace(search, words=without_page)
    return ParsedQuery(request=search, wrong_filters=tuple(wrong), was_cut=was_cut, without_page=without_page)


def _kind(found: re.Match[str]) -> str:
    """A filter's name, or `_PHRASE`."""
    return found["name"].lower() if found["name"] else _PHRASE


def _without(text: str, *kinds: str) -> str:
    rest = _FILTER_OR_PHRASE.sub(lambda found: " " if _kind(found) in kinds else found[0], text)
    return " ".join(rest.split())


def _read(text: str, page: int | None) -> Read | None:
    found = _HANDLE.fullmatch(text)
    if not found:
        return None
    if not found["number"]:
        return Read()
    if found["last"]:
        return Read(*sorted([int(found["number"]), int(found["last"])]))
    return Read(int(found["number"]), page=int(found["page"] or page or 1))


def _with_filter(search: Search, name: str, value: str) -> Search | None:
    """The search with one more filter, or None if the value is wrong. Of two dates the narrower counts."""
    if name == "from":
        return replace(search, senders=(*search.senders, _ROLES.get(value.casefold(), value)))
    if name == "after" and (day := _day(value)):
        return replace(search, after=max(day, search.after or day))
    if name == "before" and (day := _day(value)):
        return replace(search, before=min(day, search.before or day))
    if name == "sort" and (order := _ORDERS.get(value.casefold())):
        return replace(search, order=order)
    if name == "page" and (number := re.fullmatch(r"([1-9][0-9]{0,8})(?:\.0)?", value)):  # 2, or JSON's 2.0
        # Of two pages the later counts: a model may add the next one to a query that has the last.
        return replace(search, page=max(int(number[1]), search.page or 1))
    return None


def _day(value: str) -> date | None:
    """2026-03-10, also as 2026-3-10 or 2026/03/10. A month or a year, as 2026-03 or 2026, stands for its first day."""
    found = re.fullmatch(r"([0-9]{4})(?:[-/]([0-9]{1,2})(?:[-/]([0-9]{1,2}))?)?", value)
    with suppress(ValueError):
        return date(*map(int, found.groups("1"))) if found else None
    return None
