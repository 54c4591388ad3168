"""A branch as one search reads it, from a store or a source: each message's text, and what a filter asks about it."""

from collections.abc import Collection, Hashable, Iterable, Iterator
from dataclasses import replace
from datetime import UTC, date, datetime
from typing import Protocol, TypeAlias

from .identity import is_own_tool
from .messages import UNSEARCHED_ROLES, Attachment, Message, Part, Text, ToolCall, ToolResult
from .readable import message_text, searched_parts
from .scope import Gap, Scope

Header: TypeAlias = tuple[str, str | None, tuple[str, ...], date | None]
"""A message's role and author, the tools whose calls or results it holds, and its day in UTC.

A plain tuple, because a first search makes one for each message.
"""

Searched: TypeAlias = tuple[str, bool, Header | None]
"""All that a search needs of a message: its text, whether those are the user's own words, and its header."""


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


def searched(message: Message) -> Searched:
    text = message_text(message, tidy=False)
    if message.author and searched_parts(message):
        text = f"{message.author}\n{text}"
    own_words = message.role == "user" and not any(isinstance(part, ToolResult) for part in message.parts)
    return text, own_words, header_of(message)


def header_of(message: Message) -> Header | None:
    """None for a message of which no reply shows anything, such as a system prompt or a call of this very tool."""
    parts = [part for part in message.parts if _is_shown(part)]
    if not parts or message.role in UNSEARCHED_ROLES:
        return None
    tools = [part.name for part in parts if isinstance(part, (ToolCall, ToolResult))]
    return message.role, message.author, tuple(tools), utc_day(message.created_at)


def in_utc(moment: datetime | None) -> datetime | None:
    try:
        return moment.astimezone(UTC) if moment else None
    except OverflowError:  # In the calendar's first or last hours.
        return None


def utc_day(moment: datetime | None) -> date | None:
    moment = in_utc(moment)
    return moment.date() if moment else None


def _is_shown(part: Part) -> bool:
    if isinstance(part, Text):
        return bool(part.text)
    if isinstance(part, (ToolCall, ToolResult)):
        return not is_own_tool(part.name)
    return isinstance(part, Attachment)


def is_skipped(part: Part, names: Collection[str]) -> bool:
    """Whether it is of one of these tools. A result loses its name when a window cuts off its call, so it may be."""
    return isinstance(part, ToolCall | ToolResult) and (not part.name or part.name in names)


def without_tools(message: Message, names: Collection[str]) -> Message:
    """With empty text in place of those tools' calls and results, so that the other parts keep their positions."""
    if not names:
        return message
    return replace(message, parts=tuple(Text("") if is_skipped(part, names) else part for part in message.parts))
