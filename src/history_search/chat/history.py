"""A branch as one search reads it: from a store's transaction, or from the messages that a source returned."""

from collections.abc import Collection, Hashable, Iterable, Iterator
from dataclasses import replace
from typing import Protocol, TypeAlias

from .header import Header, header_of
from .messages import Branch, Message, Part, Text, ToolCall, ToolResult
from .readable import document
from .scope import Gap, Scope

Searched: TypeAlias = tuple[str, bool, Header | None]
"""All that a search needs of a message: its text, whether those are the user's own words, and its header."""


def searched(message: Message) -> Searched:
    return *document(message), header_of(message)


def is_skipped(part: Part, names: Collection[str]) -> bool:
    """Whether it is of one of these tools. A result loses its name when a window cuts off its call, so it may be."""
    return isinstance(part, ToolCall | ToolResult) and (not part.name or part.name in names)


def without_tools(message: Message, names: Collection[str]) -> Message:
    """With empty text in place of those tools' calls and results, so that the other parts keep their positions."""
    if not names:
        return message
    return replace(message, parts=tuple(Text("") if is_skipped(part, names) else part for part in message.parts))


class History(Protocol):
    """One consistent reading of one branch. Positions count from 0 at the root."""

    scope: Scope
    length: int

    def stamp(self, stop: int) -> Hashable | None:
        """A token that is equal only if the first `stop` messages are, or None if that cannot be known."""

    def documents(self, start: int, stop: int) -> Iterator[Searched]: ...

    def messages(self, positions: Iterable[int]) -> dict[int, Message]: ...

    def gaps(self) -> list[Gap]: ...

    def abandoned(self) -> list[Message]:
        """The chat's messages that are not on this branch, as far as they are known."""


class BranchHistory:
    """A Branch held in memory. `version` is a token for its whole content, if the source gave one."""

    def __init__(self, branch: Branch, scope: Scope, version: Hashable | None, skip_tools: Collection[str]) -> None:
        self._messages = branch.messages
        self._version, self._skip_tools = version, skip_tools
        self.scope, self.length = scope, len(branch.messages)

    def stamp(self, stop: int) -> Hashable | None:
        return self._version

    def documents(self, start: int, stop: int) -> Iterator[Searched]:
        return (searched(self._message(position)) for position in range(start, stop))

    def messages(self, positions: Iterable[int]) -> dict[int, Message]:
        return {position: self._message(position) for position in positions}

    def gaps(self) -> list[Gap]:
        return [Gap(0, "the source lacks a part of the chat, and doesn't say where")] if self.scope.unrecorded else []

    def abandoned(self) -> list[Message]:
        return []

    def _message(self, position: int) -> Message:
        return without_tools(self._messages[position], self._skip_tools)
