"""Recognises this tool's own calls and replies, which are never searched and whose text is never stored."""

import re
from dataclasses import replace
from typing import Any

from ..labels import TOOL_NAME
from .messages import Part, ToolResult

OPEN, CLOSE = "<earlier_conversation>", "</earlier_conversation>"
"""Every reply stands between these, so it is known even when another tool, such as a shell, prints it."""

_OWN_NAME = re.compile(rf"(?<![^\W_]){TOOL_NAME}$")
"""After `mcp__history__`, `hs_` or `history.`, but not after a letter: research_earlier_conversation is not ours."""


def is_own_tool(name: str) -> bool:
    """True for our tool's name, with or without a prefix that a host gives it."""
    return name.endswith(TOOL_NAME) and _OWN_NAME.search(name) is not None


def without_own_reply(part: Part) -> Part:
    """The part with the text of any reply of ours taken out."""
    if not isinstance(part, ToolResult):
        return part
    return replace(part, content="" if is_own_tool(part.name) else _scrub(part.content))


def _scrub(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _scrub(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_scrub(item) for item in value]
    return drop_replies(value) if isinstance(value, str) else value


def drop_replies(text: str) -> str:
    """The text less every whole reply of ours that it holds."""
    if OPEN not in text:
        return text
    first, *pieces = text.split(OPEN)
    return first + "".join(piece.partition(CLOSE)[2] if CLOSE in piece else OPEN + piece for piece in pieces)
