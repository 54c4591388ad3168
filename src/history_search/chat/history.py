"""A branch as one search reads it: from a store's transaction, or from the messages that a source returned."""

from collections.abc import Hashable, Iterable, Iterator
from typing import Protocol

from .header import Header, header_of
from .messages import Branch, Message
from .readable import Document, document
from .scope import Scope


class History(Protocol):
    """One consistent reading of one branch. Positions count from 0 at the root."""

    scope: Scope

    def stamp(self, stop: int) -> Hashable | None:
        """A token that is equal only if the first `stop` messages are, or None if that cannot be known."""

    def documents(self, start: int, stop: int) -> Iterator[Document]: ...

    def headers(self, start: int, stop: int) -> Iterator[Header]: ...

    def messages(self, positions: Iterable[int]) -> dict[int, Message]: ...


class BranchHistory:
    """A Branch held in memory. `version` is a token for its whole content, if the source gave one."""

    def __init__(self, branch: Branch, scope: Scope, version: Hashable | None = None) -> None:
        self._messages = branch.messages
        self._version = version
        self.scope = scope

    def stamp(self, stop: int) -> Hashable | None:
        return self._version

    def documents(self, start: int, stop: int) -> Iterator[Document]:
        return (document(self._messages[position]) for position in range(start, stop))

    def headers(self, start: int, stop: int) -> Iterator[Header]:
        return map(header_of, self._messages[start:stop])

    def messages(self, positions: Iterable[int]) -> dict[int, Message]:
        return {position: self._messages[position] for position in positions}
