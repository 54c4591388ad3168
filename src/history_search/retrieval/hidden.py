"""The hidden messages of a branch as text to quote, and reading on through them by a handle. Positions count from 0."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from math import ceil

from .. import engine
from .._util.threads import check_cancelled
from ..chat.history import History, header_of
from ..chat.messages import Message
from ..chat.readable import message_text
from .requests import Filters, Read, Search
from .results import Excerpt, Quote

PAGE_CHARS = 3_000
"""Of one message, when reading on: about as much as a reply with hits."""

_BREAK_CHARS = 200
"""How far back from its full size a page may end, to end with a line or a word."""

_LANDMARK_CHARS = 200
"""Of a passage, to find it again in a longer text."""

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

_LINE_BREAK = re.compile("\r\n?|[\v\f\x1c-\x1e\x85\u2028\u2029]")
_UNPRINTABLE = re.compile("[\0-\t\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufeff\U000e0000-\U000e007f]")
"""Control characters, those that change the direction of text, and the invisible tag characters."""
_SURROGATE = re.compile("[\ud800-\udfff]")


class HiddenMessages:
    """Reads each message once. Whatever is quoted comes through here, so nothing outside the scope can be."""

    def __init__(self, history: History, filters: Filters | None = None) -> None:
        self.scope = history.scope
        self._history = history
        self._filters = filters or Filters(Search())
        self._hidden: dict[int, Message] = {}
        self._selected: dict[int, tuple[Message, str]] = {}

    def read(self, positions: Iterable[int]) -> dict[int, tuple[Message, str]]:
        """Of those messages that are hidden and pass the filters, the parts that do so, and their text."""
        wanted = list(filter(self.scope.hides, positions))
        for position, whole in self._history.messages(at for at in wanted if at not in self._hidden).items():
            check_cancelled()
            self._hidden[position] = message = self.scope.hidden_part(position, whole)
            header = header_of(message)
            if header and self._filters.passes(header):
                message = self._filters.their_parts(message)
                self._selected[position] = message, _text(message)
        return {position: self._selected[position] for position in wanted if position in self._selected}

    def text(self, position: int) -> str:
        """Of a message that has been read."""
        return self._selected[position][1]

    def quote(self, position: int, passage: str, offset: int) -> Quote:
        """A one-line passage from that offset in the message's text, with the page on which its handle will show it."""
        message, text = self._selected[position]
        if message != self._hidden[position]:  # Pages run over the parts that a filter left out, too.
            landmark = text[offset : offset + _LANDMARK_CHARS].partition("\n")[0]
            text = _text(self._hidden[position])
            offset = max(text.find(landmark), 0)
        page = offset // PAGE_CHARS + 1
        if page < _page_count(text) and offset >= _page_start(text, page + 1):
            page += 1
        return Quote(position + 1, message, printable(passage).replace("\n", " "), page)

    def page(self, position: int, page: int = 1) -> Quote | None:
        """That page of the message, if it is hidden, has something to show, and has such a page."""
        if not self.read([position]):
            return None
        message, text = self._selected[position]
        pages = _page_count(text)
        if not 1 <= page <= pages:
            return None
        on_page = text[_page_start(text, page) : _page_start(text, page + 1)]
        return Quote(position + 1, message, printable(on_page), page, pages)


def printable(text: str) -> str:
    """Valid UTF-8 with no control character but the line feed, and no longer than it was."""
    if text.isprintable():
        return text
    text = _LINE_BREAK.sub("\n", text)
    return _SURROGATE.sub("\ufffd", _UNPRINTABLE.sub(" ", text))


def _text(message: Message) -> str:
    """Not `printable` yet: that is slow on a huge text, so it is left for the passage that gets quoted."""
    return message_text(message).replace("\t", "    ").strip()


def _page_count(text: str) -> int:
    return max(ceil(len(text) / PAGE_CHARS), 1)


def _page_start(text: str, page: int) -> int:
    """Near a multiple of the page size, so that any page is found without cutting those before it."""
    at = (page - 1) * PAGE_CHARS
    if not 0 < at < len(text):
        return min(at, len(text))
    for separator in "\n ":
        found = text.rfind(separator, at - _BREAK_CHARS, at)
        if found >= 0:
            return found + 1
    return at


def excerpt(hidden: HiddenMessages, request: Read) -> Excerpt:
    """The hidden messages that fill one reply to a handle."""
    if request.first is None:
        return _last(hidden)
    if request.last is None:
        return _message(hidden, request.first - 1, request.page)
    return _range(hidden, request.first - 1, request.last)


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
        later = Read(main.number, page=page + 1)
    elif unread:
        later = Read(unread.number, hidden.scope.stop)
    return Excerpt(quotes=[*reversed(before), main, *after], hits=[main], total=1, later=later)


def _range(hidden: HiddenMessages, start: int, stop: int) -> Excerpt:
    stop = min(stop, hidden.scope.stop)
    pages = _first_pages(hidden, range(max(start, 0), stop))
    quotes, unread = _fitting(pages, _RANGE_CHARS, _MAX_MESSAGES)
    if unread and not quotes:  # A page of very short lines is over the limit by itself, so it goes alone.
        quotes, unread = [unread], next(pages, None)
    return Excerpt(quotes=quotes, hits=quotes, total=len(quotes), later=Read(unread.number, stop) if unread else None)


def _last(hidden: HiddenMessages) -> Excerpt:
    whole = _first_pages(hidden, reversed(range(hidden.scope.stop)))
    brief = (quote if len(quote.text) <= _OVERVIEW_CHARS else _start(hidden, quote, _OVERVIEW_CHARS) for quote in whole)
    quotes, unread = _fitting(brief, _RANGE_CHARS, _MAX_MESSAGES)
    quotes.reverse()
    earlier = Read(max(unread.number - len(quotes) + 1, 1), unread.number) if unread else None
    return Excerpt(quotes=quotes, hits=quotes, total=len(quotes), earlier=earlier)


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
