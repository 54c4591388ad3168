"""Findings → the text for the model.

Text from a chat cannot pose as the reply's own words: every line of a quote starts with "> ", and no line of ours does.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ..chat.history import in_utc, utc_day
from ..chat.identity import CLOSE, OPEN
from ..chat.messages import Attachment, Message, ToolCall, ToolResult
from ..chat.readable import searched_parts
from ..limits import MAX_RECALL_CHARS
from ..retrieval.hidden import printable
from ..retrieval.requests import Read
from ..retrieval.results import Excerpt, Findings, Matches, Quote, SearchResult, Status
from .syntax import ParsedQuery
from .wording import Wording

_MAX_NAMES = 12
"""Of the senders that are offered in place of an unknown one."""
_MAX_LIST_CHARS = 300
_MAX_NAME_CHARS = 64
"""As long as providers let a tool's name be."""
_MAX_SPEAKER_CHARS = 110

_HANDLE_COLON = re.compile(r"(?<=read)(?<![a-z]read):(?=\d|last)", re.IGNORECASE)
"""The colon of read:12 and read:last, but not of thread:12."""
_TAG_BRACKET = re.compile(rf"<(?=\s*/?\s*{OPEN[1:-1]})", re.IGNORECASE)
"""The first character of <earlier_conversation> and </earlier_conversation>."""


def reply(wording: Wording, query: ParsedQuery, findings: Findings) -> str:
    notes = [wording.wrong_filter[filter_name] for filter_name in query.wrong_filters]
    if query.unused_filters:
        notes.append(wording.unused_filters)
    if findings.unrecorded:
        notes.append(wording.unrecorded)
    if isinstance(findings, Matches):
        return _tagged(*_matches(wording, query, findings, notes))
    if isinstance(findings, Excerpt):
        return _tagged(*_excerpt(wording, findings, notes))
    reasons = {
        Status.EMPTY_QUERY: wording.empty_query,
        Status.UNAVAILABLE: wording.unavailable,
        Status.NOT_COMPACTED: wording.not_compacted,
        Status.NO_MATCH: wording.nothing_recorded,
    }
    return _tagged(reasons[findings.status], *notes)


def recalled(wording: Wording, matches: Findings) -> SearchResult:
    """Within `MAX_RECALL_CHARS`: the hits that fit, and then the neighbours that do. With no hits, no text."""
    if not isinstance(matches, Matches):
        return matches.result("")

    def text(shown: Matches) -> str:
        return _tagged(wording.recalled, *_hits(wording, shown))

    shown = replace(matches, neighbours={})
    while len(text(shown)) > MAX_RECALL_CHARS:
        shown = replace(shown, hits=shown.hits[:-1])
    for hit in shown.hits:
        for neighbour in matches.neighbours.get(hit.number, ()):
            beside = [*shown.neighbours.get(hit.number, ()), neighbour]
            fuller = replace(shown, neighbours={**shown.neighbours, hit.number: beside})
            if len(text(fuller)) <= MAX_RECALL_CHARS:
                shown = fuller
    return shown.result(text(shown))


def _tagged(*lines: str) -> str:
    return "\n".join([OPEN, *lines, CLOSE])


def _matches(wording: Wording, query: ParsedQuery, matches: Matches, notes: list[str]) -> list[str]:
    notes, pages = [*notes, *_search_notes(wording, query, matches)], matches.ranking.page_count
    if not matches.total:
        if matches.filters.is_applied or matches.is_listing:
            return [wording.filtered_out, *notes]
        return [wording.no_match.format(words=_listed(matches.ranking.missing)), *notes, wording.try_again]
    if not matches.hits:
        return [wording.past_the_end.format(total=matches.total, pages=pages), *notes]
    template = wording.listing if matches.is_listing else wording.found
    count = template.format(shown=len(matches.hits), total=matches.total)
    if matches.page > 1:
        count += f" {wording.page_of_hits.format(page=matches.page, pages=pages)}"
    next_steps = [wording.read_on]
    if matches.page < pages:
        next_steps.append(_next_page(wording, query, matches.page + 1))
    return [f"{count} {wording.quoted}", *notes, *_hits(wording, matches), *_leads(wording, matches), "", *next_steps]


def _search_notes(wording: Wording, query: ParsedQuery, matches: Matches) -> Iterator[str]:
    if matches.span:
        first, last = matches.span
        yield (wording.one_day if first == last else wording.span).format(first=first, last=last)
    if query.was_cut or matches.ranking.query.was_cut:
        yield wording.query_cut
    filters, missing = matches.filters, matches.ranking.missing
    if filters.unknown:
        names = map(_name, filters.known[:_MAX_NAMES] or wording.roles)
        known = _listed(f'from:"{one}"' if " " in one else f"from:{one}" for one in names)
        yield wording.unknown_sender.format(names=_listed(map(_name, filters.unknown)), known=known)
    if matches.undated:
        yield wording.undated.format(count=matches.undated)
    if missing and (matches.total or filters.is_applied):  # Or else the first line has named them.
        template = wording.missing_only_here if filters.names_a_tool else wording.missing
        yield template.format(words=_listed(missing))
    if matches.near:
        offers = (f"{word} → {' / '.join(similar)}" for word, similar in matches.near.items())
        yield wording.near.format(words=_listed(offers, 2 * _MAX_LIST_CHARS))


def _hits(wording: Wording, matches: Matches) -> Iterator[str]:
    first_with: dict[str, int] = {}
    for hit in matches.hits:
        yield ""
        yield _heading(wording, hit)
        first = first_with.setdefault(hit.text, hit.number)
        if first == hit.number or len(hit.text) <= len(wording.same_passage):
            yield from _quoted(hit.text)
        else:
            yield wording.same_passage.format(position=first)
        for neighbour in matches.neighbours.get(hit.number, ()):
            yield _neighbours_heading(wording, neighbour, hit)
            yield from _quoted(neighbour.text)


def _neighbours_heading(wording: Wording, neighbour: Quote, hit: Quote) -> str:
    if neighbour.number == hit.number:
        return _fields(wording.elsewhere, "" if neighbour.page in (1, hit.page) else neighbour.handle)
    place = wording.before_it if neighbour.number < hit.number else wording.after_it
    message = neighbour.message
    return _fields(place, _speaker(wording, message), _unshown_content(wording, message), neighbour.handle)


def _leads(wording: Wording, matches: Matches) -> Iterator[str]:
    if matches.leads:
        yield from ("", wording.leads)
    for lead in matches.leads:
        day = utc_day(lead.message.created_at)
        yield _fields(_speaker(wording, lead.message), str(day or ""), lead.handle)
        yield from _quoted(lead.text)


def _next_page(wording: Wording, query: ParsedQuery, page: int) -> str:
    """The whole query to send, unless it is too long or too odd to repeat as it is."""
    whole = f"{query.without_page} page:{page}".strip()
    if _listed([whole]) == whole and "·" not in whole:
        return wording.next_hits.format(query=whole)
    return wording.next_hits_by_prefix.format(page=page)


def _excerpt(wording: Wording, excerpt: Excerpt, notes: list[str]) -> list[str]:
    if not excerpt.quotes:
        return [wording.no_message, *notes]
    lines = [wording.quoted, *notes]
    for quote in excerpt.quotes:
        lines += ["", _heading(wording, quote), *_quoted(quote.text)]
    if excerpt.earlier:
        lines += ["", wording.earlier.format(handle=excerpt.earlier)]
    if excerpt.later:
        lines += ["", wording.next_page.format(handle=excerpt.later)]
    return lines


def _heading(wording: Wording, quote: Quote) -> str:
    message, passage = quote.message, ""
    if quote.pages > 1:
        passage = wording.page.format(page=quote.page, pages=quote.pages)
    elif quote.page > 1:
        passage = wording.passage.format(handle=quote.handle)
    return _fields(
        wording.message.format(position=quote.number),
        _speaker(wording, message),
        _time_sent(message),
        _unshown_content(wording, message),
        str(Read(quote.number)),
        passage,
    )


def _fields(*fields: str) -> str:
    return " · ".join(filter(None, fields))


# Text from a chat or a query, made safe to stand among ours.


def _quoted(text: str) -> list[str]:
    return [f"> {line}" for line in _defused(text).split("\n")] if text else []


def _defused(text: str) -> str:
    """With look-alikes in place of whatever would read as a handle or a tag of ours."""
    return _TAG_BRACKET.sub("‹", _HANDLE_COLON.sub("꞉", text))


def _listed(items: Iterable[str], size: int = _MAX_LIST_CHARS) -> str:
    """On one line of at most `size` characters."""
    text = _defused(" ".join(printable(", ".join(items)).split()))
    return text if len(text) <= size else text[: size - 1] + "…"


def _name(text: str) -> str:
    """A name from the chat stands in a line of ours, so it keeps nothing that our lines are built with."""
    return " ".join(re.sub('[<>:·()"]', " ", printable(text[:_MAX_NAME_CHARS])).split())


def _speaker(wording: Wording, message: Message) -> str:
    """Such as "user (Anna)", "assistant, call of ping" or "error from ping"."""
    person = wording.roles.get(message.role) or _name(message.role)
    if message.author:
        person += f" ({_name(message.author)})"
    labels = []
    for part in searched_parts(message):
        if isinstance(part, ToolResult):
            template = wording.error if part.is_error else wording.result
            labels.append(template.format(tool=_name(part.name) or wording.a_tool))
        elif isinstance(part, ToolCall):
            labels += [person, wording.call.format(tool=_name(part.name) or wording.a_tool)]
        else:
            labels.append(person)
    return _listed(dict.fromkeys(labels or [person]), _MAX_SPEAKER_CHARS)


def _time_sent(message: Message) -> str:
    moment = in_utc(message.created_at)
    return f"{moment:%Y-%m-%d %H:%M} UTC" if moment else ""


def _unshown_content(wording: Wording, message: Message) -> str:
    """Says that the message held an image, or a file of which we have neither name nor text."""
    attachments = [part for part in message.parts if isinstance(part, Attachment)]
    if any(part.media_type.lower().startswith("image") for part in attachments):
        return wording.held_image
    if any(not (part.name or part.text) for part in attachments):
        return wording.held_file
    return ""
