"""What a filter asks about a message: who sent it, and on which day."""

from datetime import UTC, date, datetime
from typing import NamedTuple

from .messages import UNSEARCHED_ROLES, Attachment, Message, Part, Text, ToolCall, ToolResult
from .own import is_own_tool


class Header(NamedTuple):
    role: str
    author: str | None
    tools: tuple[str, ...]
    """The tools whose calls or results it holds."""
    day: date | None
    """In UTC."""


def header_of(message: Message) -> Header | None:
    """None for a message of which no reply shows anything, such as a system prompt or a call of this very tool."""
    if message.role in UNSEARCHED_ROLES:
        return None
    parts = [part for part in message.parts if _is_shown(part)]
    if not parts:
        return None
    tools = tuple([part.name for part in parts if isinstance(part, (ToolCall, ToolResult))])
    return Header(message.role, message.author, tools, utc_day(message.created_at))


def in_utc(moment: datetime | None) -> datetime | None:
    """None also in the first and the last year of the calendar, where the same moment in UTC may not exist."""
    if moment is None or not 1 < moment.year < 9999:
        return None
    return moment.astimezone(UTC)


def utc_day(moment: datetime | None) -> date | None:
    moment = in_utc(moment)
    return moment.date() if moment else None


def _is_shown(part: Part) -> bool:
    if isinstance(part, Text):
        return bool(part.text)
    if isinstance(part, (ToolCall, ToolResult)):
        return not is_own_tool(part.name)
    return isinstance(part, Attachment)
