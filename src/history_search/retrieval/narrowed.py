"""A branch with only some senders' parts, so that `from:ping` misses another tool's result in the same message."""

from collections.abc import Hashable, Iterable, Iterator

from ..chat.header import Header, header_of
from ..chat.history import History
from ..chat.messages import Message
from ..chat.readable import Document, document
from .filters import Senders
from .headers import Headers

_BATCH = 100
"""Positions read at once: enough to spare round trips, and few enough to hold even if the messages are large."""


class NarrowedHistory:
    """A History in which every other message and part keeps its place, but is empty."""

    def __init__(self, history: History, senders: Senders, headers: Headers) -> None:
        """`headers` are those of the whole messages."""
        self.scope = history.scope
        self._history, self._senders, self._headers = history, senders, headers

    def stamp(self, stop: int) -> Hashable | None:
        return self._history.stamp(stop)

    def documents(self, start: int, stop: int) -> Iterator[Document]:
        theirs = self._headers.where(self._senders.sent)
        for first in range(start, stop, _BATCH):
            batch = range(first, min(first + _BATCH, stop))
            messages = self.messages(theirs.intersection(batch))
            for position in batch:
                yield document(messages[position]) if position in messages else ("", False)

    def headers(self, start: int, stop: int) -> Iterator[Header]:
        return map(header_of, self.messages(range(start, stop)).values())

    def messages(self, positions: Iterable[int]) -> dict[int, Message]:
        messages = self._history.messages(positions)
        return {position: self._senders.their_parts(message) for position, message in messages.items()}
