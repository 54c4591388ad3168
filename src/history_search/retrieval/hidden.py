"""The hidden messages of a branch, as text to quote. Positions count from 0."""

import re
from collections.abc import Iterable
from math import ceil

from .._util.cancellation import check_cancelled
from ..chat.header import sender_of
from ..chat.history import History
from ..chat.messages import Message
from ..chat.readable import message_text
from .filters import Selection
from .findings import Quote

PAGE_CHARS = 3_000
"""Of one message, when reading on: about as much as a reply with hits."""

_BREAK_CHARS = 200
"""How far back from its full size a page may end, to end with a line or a word."""

_LANDMARK_CHARS = 200
"""Of a passage, to find it again in a longer text."""

_LINE_BREAK = re.compile("\r\n?|[\v\f\x1c-\x1e\x85\u2028\u2029]")
_UNPRINTABLE = re.compile("[\0-\t\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufeff\U000e0000-\U000e007f]")
"""Control characters, those that change the direction of text, and the invisible tag characters."""
_SURROGATE = re.compile("[\ud800-\udfff]")


class HiddenMessages:
    """Reads each message once. Whatever is quoted comes through here, so nothing outside the scope can be."""

    def __init__(self, history: History, selection: Selection | None = None) -> None:
        self.scope = history.scope
        self._history = history
        self._selection = selection or Selection()
        self._hidden: dict[int, Message] = {}
        self._selected: dict[int, tuple[Message, str]] = {}

    def read(self, positions: Iterable[int]) -> dict[int, tuple[Message, str]]:
        """Of those messages that are hidden and selected, the parts that are so, and their text."""
        allowed, senders = self._selection.positions, self._selection.by_part
        wanted = [at for at in positions if self.scope.hides(at) and (allowed is None or at in allowed)]
        for position, whole in self._history.messages(at for at in wanted if at not in self._hidden).items():
            check_cancelled()
            self._hidden[position] = message = self.scope.hidden_part(position, whole)
            message = senders.their_parts(message) if senders else message
            self._selected[position] = message, _text(message)
        return {position: self._selected[position] for position in wanted}

    def with_text(self, positions: Iterable[int]) -> dict[int, tuple[Message, str]]:
        return {position: (message, text) for position, (message, text) in self.read(positions).items() if text}

    def text(self, position: int) -> str:
        return self._entry(position)[1]

    def quote(self, position: int, passage: str, offset: int) -> Quote:
        """A one-line passage from that offset in the message's text, with the page on which its handle will show it."""
        message, text = self._entry(position)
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
        if not self.scope.hides(position):
            return None
        message, text = self._entry(position)
        pages = _page_count(text)
        if sender_of(message) is None or not 1 <= page <= pages:
            return None
        on_page = text[_page_start(text, page) : _page_start(text, page + 1)]
        return Quote(position + 1, message, printable(on_page), page, pages)

    def _entry(self, position: int) -> tuple[Message, str]:
        return self.read([position])[position]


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
