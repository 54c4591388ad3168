"""What a filter asks about a message: who sent it, and on which day."""

from datetime import UTC, date, datetime
from typing import TypeAlias

from .identity import is_own_tool
from .messages import UNSEARCHED_ROLES, Attachment, Message, Part, Text, ToolCall, ToolResult

Header: TypeAlias = tuple[str, str | None, tuple[str, ...], date | None]
"""A message's role and author, the tools whose calls or results it holds, and its day in UTC.

A plain tuple, because a first search makes one for each message.
"""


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
