"""Reading on: a handle → the hidden messages that fill one reply."""

from collections.abc import Iterable, Iterator
from itertools import islice

from .. import engine
from .findings import Excerpt, Quote
from .hidden import HiddenMessages
from .requests import Read, ReadLast, ReadMessage, ReadRange

# These four keep a reply within `limits.max_reply_chars`.
_MAX_MESSAGES = 25
_RANGE_CHARS = 6_000
"""Of text in the reply to a range, where the model asked for every message."""
_AROUND_CHARS = 3_000
"""Of text in the reply to one message, where it did not ask for the neighbours."""
_NEIGHBOUR_CHARS = 600
"""Of an adjacent message that doesn't fit whole."""

_OVERVIEW_CHARS = 1_000
"""Of each of the last messages, so that one long log doesn't push out the steps that led to it."""


def excerpt(hidden: HiddenMessages, request: Read) -> Excerpt:
    match request:
        case ReadMessage(number, page):
            return _message(hidden, number - 1, page)
        case ReadRange(first, last):
            return _range(hidden, first - 1, last)
        case ReadLast():
            return _last(hidden)


def _message(hidden: HiddenMessages, position: int, page: int) -> Excerpt:
    main = hidden.page(position, page)
    if main is None:
        return Excerpt()
    preceding = _first_pages(hidden, range(position - 1, -1, -1) if page == 1 else ())
    following = _first_pages(hidden, range(position + 1, hidden.scope.stop) if page in (1, main.pages) else ())
    # What precedes may take half of the room. What follows more often completes a message, so it gets all the rest.
    room, count = _AROUND_CHARS - _size(main), _MAX_MESSAGES // 2
    before, previous = _fitting(preceding, room // 2, count)
    after, unread = _fitting(following, room - sum(map(_size, before)), count)
    if previous and not before:
        text = hidden.text(previous.number - 1)
        ending = engine.ending(text, _NEIGHBOUR_CHARS)
        before = [hidden.quote(previous.number - 1, ending, max(len(text) - _NEIGHBOUR_CHARS, 0))]
    if unread and not after:
        after = [_start(hidden, unread, _NEIGHBOUR_CHARS)]
    later: Read | None = None
    if page < main.pages:
        later = ReadMessage(main.number, page + 1)
    elif unread:
        later = ReadRange(unread.number, hidden.scope.stop)
    return Excerpt(quotes=[*reversed(before), main, *after], hits=[main], later=later)


def _range(hidden: HiddenMessages, start: int, stop: int) -> Excerpt:
    stop = min(stop, hidden.scope.stop)
    pages = _first_pages(hidden, range(max(start, 0), stop))
    quotes, unread = _fitting(pages, _RANGE_CHARS, _MAX_MESSAGES)
    if unread and not quotes:  # A page of very short lines is over the limit by itself, so it goes alone.
        quotes, unread = [unread], next(pages, None)
    return Excerpt(quotes=quotes, hits=quotes, later=ReadRange(unread.number, stop) if unread else None)


def _last(hidden: HiddenMessages) -> Excerpt:
    whole = _first_pages(hidden, reversed(range(hidden.scope.stop)))
    brief = (quote if len(quote.text) <= _OVERVIEW_CHARS else _start(hidden, quote, _OVERVIEW_CHARS) for quote in whole)
    quotes, unread = _fitting(brief, _RANGE_CHARS, _MAX_MESSAGES)
    quotes.reverse()
    earlier = ReadRange(max(unread.number - len(quotes) + 1, 1), unread.number) if unread else None
    return Excerpt(quotes=quotes, hits=quotes, earlier=earlier)


def _first_pages(hidden: HiddenMessages, positions: Iterable[int]) -> Iterator[Quote]:
    """Read one by one, since the next message may be huge and not needed."""
    return filter(None, map(hidden.page, positions))


def _fitting(quotes: Iterator[Quote], room: int, count: int) -> tuple[list[Quote], Quote | None]:
    """Up to `count` quotes, as long as they fit in `room` characters; and the first one that is left over."""
    taken: list[Quote] = []
    for quote in islice(quotes, count):
        room -= _size(quote)
        if room < 0:
            return taken, quote
        taken.append(quote)
    return taken, next(quotes, None)


def _size(quote: Quote) -> int:
    """With the "> " that starts each line in a reply."""
    return len(quote.text) + 2 * quote.text.count("\n")


def _start(hidden: HiddenMessages, quote: Quote, size: int) -> Quote:
    position = quote.number - 1
    return hidden.quote(position, engine.snippet(hidden.text(position), {}, size).text, 0)
