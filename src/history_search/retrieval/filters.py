"""A search's filters and dates, as the positions of the hidden messages that they select."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from functools import partial
from unicodedata import normalize

from ..chat.header import Header
from ..engine import Term
from .headers import Headers
from .requests import Search

ROLES = ("user", "assistant", "tool")
"""Always understood after `from:`, even if no hidden message has them."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Selection:
    positions: list[int] | None = None
    """Of the messages that pass, in order. None if no filter applies."""
    unknown_senders: tuple[str, ...] = ()
    known_senders: tuple[str, ...] = ()
    undated: int = 0


def select(headers: Headers, search: Search) -> Selection:
    wanted = {_folded(name): name for name in search.senders}
    unknown = {}
    known: Counter[str] = Counter()
    if not wanted.keys() <= set(ROLES):
        known = _sender_counts(headers)
        unknown = {key: wanted[key] for key in wanted.keys() - ROLES - set(map(_folded, known))}
    senders = wanted.keys() - unknown.keys()
    by_date = search.after is not None or search.before is not None

    def is_from_senders(header: Header) -> bool:
        return not senders or not senders.isdisjoint(map(_folded, _senders(header)))

    def passes(header: Header) -> bool:
        return (not by_date or _is_within(header.day, search)) and is_from_senders(header)

    undated = headers.where(lambda header: header.day is None and is_from_senders(header)) if by_date else ()
    return Selection(
        positions=headers.where(passes) if senders or by_date else None,
        unknown_senders=tuple(name for key, name in wanted.items() if key in unknown),
        known_senders=tuple(name for name, _ in known.most_common()) if unknown else (),
        undated=len(undated),
    )


def sent_on(headers: Headers, terms: Iterable[Term]) -> dict[Term, list[int]]:
    """For each term that is a date, the messages sent on that day."""
    return {term: headers.where(partial(_was_sent_on, term)) for term in terms}


def _was_sent_on(term: Term, header: Header) -> bool:
    return header.day is not None and any(day.matches(header.day) for day in term.days)


def _is_within(day: date | None, search: Search) -> bool:
    if day is None:
        return False
    if search.after and day < search.after:
        return False
    return not search.before or day < search.before


def _senders(header: Header) -> Iterable[str]:
    return filter(None, (header.role, header.author, *header.tools))


def _sender_counts(headers: Headers) -> Counter[str]:
    counts: Counter[str] = Counter()
    for header, count in headers.counts().items():
        for name in _senders(header):
            counts[name] += count
    return counts


def _folded(name: str) -> str:
    """Without what a query's words ignore too: letter case, ё for е, and how accents are composed."""
    return normalize("NFC", name).casefold().replace("ё", "е")
