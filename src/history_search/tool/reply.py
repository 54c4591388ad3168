"""Findings → the text for the model."""

from collections.abc import Iterator
from dataclasses import replace

from ..chat.own import CLOSE, OPEN
from ..limits import MAX_RECALL_CHARS
from ..retrieval.findings import Excerpt, Findings, Matches, Quote
from ..retrieval.requests import ReadMessage
from ..retrieval.results import Status
from .quoting import MAX_LIST_CHARS, listed, name, quoted, speaker, time_sent, unshown_content
from .syntax import ParsedQuery, handle
from .wording import Wording

_MAX_NAMES = 12
"""Of the senders that are offered in place of an unknown one."""


def reply(wording: Wording, query: ParsedQuery, findings: Findings) -> str:
    notes = [wording.wrong_filter[filter_name] for filter_name in query.wrong_filters]
    if query.unused_filters:
        notes.append(wording.unused_filters)
    if findings.unrecorded:
        notes.append(wording.unrecorded)
    match findings.content:
        case Matches() as matches:
            return _tagged(*_matches(wording, query, matches, notes))
        case Excerpt() as excerpt:
            return _tagged(*_excerpt(wording, excerpt, notes))
    reasons = {
        Status.EMPTY_QUERY: wording.empty_query,
        Status.UNAVAILABLE: wording.unavailable,
        Status.NOT_COMPACTED: wording.not_compacted,
        Status.NO_MATCH: wording.nothing_recorded,
    }
    return _tagged(reasons[findings.status], *notes)


def recalled(wording: Wording, matches: Matches) -> str:
    """Within `MAX_RECALL_CHARS`: the hits that fit, and then the neighbours that fit, the best hit's first."""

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
    return text(shown)


def _tagged(*lines: str) -> str:
    return "\n".join([OPEN, *lines, CLOSE])


def _matches(wording: Wording, query: ParsedQuery, matches: Matches, notes: list[str]) -> list[str]:
    notes = [*notes, *_search_notes(wording, query, matches)]
    if matches.hits:
        template = wording.listing if matches.is_listing else wording.found
        count = template.format(shown=len(matches.hits), total=matches.total)
        if matches.page > 1:
            count += f" {wording.page_of_hits.format(page=matches.page, pages=matches.pages)}"
        next_steps = [wording.read_on]
        if matches.page < matches.pages:
            next_steps.append(_next_page(wording, query, matches.page + 1))
        return [f"{count} {wording.quoted}", *notes, *_hits(wording, matches), "", *next_steps]
    if matches.total:
        return [wording.past_the_end.format(total=matches.total, pages=matches.pages), *notes]
    if matches.is_filtered or matches.is_listing:
        return [wording.filtered_out, *notes]
    return [wording.no_match.format(words=listed(matches.missing)), *notes, wording.try_again]


def _search_notes(wording: Wording, query: ParsedQuery, matches: Matches) -> Iterator[str]:
    if query.was_cut or matches.was_cut:
        yield wording.query_cut
    if matches.unknown_senders:
        names = map(name, matches.known_senders[:_MAX_NAMES] or wording.roles)
        known = listed(f'from:"{one}"' if " " in one else f"from:{one}" for one in names)
        yield wording.unknown_sender.format(names=listed(map(name, matches.unknown_senders)), known=known)
    if matches.undated:
        yield wording.undated.format(count=matches.undated)
    if matches.missing and (matches.total or matches.is_filtered):  # Or else the first line has named them.
        template = wording.missing_only_here if matches.missing_only_here else wording.missing
        yield template.format(words=listed(matches.missing))
    if matches.near:
        offers = (f"{word} → {' / '.join(similar)}" for word, similar in matches.near.items())
        yield wording.near.format(words=listed(offers, 2 * MAX_LIST_CHARS))


def _hits(wording: Wording, matches: Matches) -> Iterator[str]:
    for hit in matches.hits:
        yield ""
        yield _heading(wording, hit)
        yield from quoted(hit.text)
        for neighbour in matches.neighbours.get(hit.number, ()):
            place = wording.before_it if neighbour.number < hit.number else wording.after_it
            held = unshown_content(wording, neighbour.message)
            yield _fields(place, speaker(wording, neighbour.message), held, _handle(neighbour, neighbour.page))
            yield from quoted(neighbour.text)


def _next_page(wording: Wording, query: ParsedQuery, page: int) -> str:
    """The whole query to send, unless it is too long or too odd to repeat as it is."""
    whole = f"{query.without_page} page:{page}".strip()
    if listed([whole]) == whole and "·" not in whole:
        return wording.next_hits.format(query=whole)
    return wording.next_hits_by_prefix.format(page=page)


def _excerpt(wording: Wording, excerpt: Excerpt, notes: list[str]) -> list[str]:
    if not excerpt.quotes:
        return [wording.no_message, *notes]
    lines = [wording.quoted, *notes]
    for quote in excerpt.quotes:
        lines += ["", _heading(wording, quote), *quoted(quote.text)]
    if excerpt.earlier:
        lines += ["", wording.earlier.format(handle=handle(excerpt.earlier))]
    if excerpt.later:
        lines += ["", wording.next_page.format(handle=handle(excerpt.later))]
    return lines


def _heading(wording: Wording, quote: Quote) -> str:
    message, passage = quote.message, ""
    if quote.pages > 1:
        passage = wording.page.format(page=quote.page, pages=quote.pages)
    elif quote.page > 1:
        passage = wording.passage.format(handle=_handle(quote, quote.page))
    return _fields(
        wording.message.format(position=quote.number),
        speaker(wording, message),
        time_sent(message),
        unshown_content(wording, message),
        _handle(quote, 1),
        passage,
    )


def _handle(quote: Quote, page: int) -> str:
    return handle(ReadMessage(quote.number, page))


def _fields(*fields: str) -> str:
    return " · ".join(filter(None, fields))
