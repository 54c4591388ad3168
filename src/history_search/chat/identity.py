"""When two messages are the same one, and which calls and replies are this tool's own.

Stored digests come from here, so these rules are part of the format. Our own replies are never searched or stored.
"""

import re
from dataclasses import replace
from functools import lru_cache
from hashlib import blake2b
from typing import Any, NamedTuple

from .._util.encoding import to_json
from ..labels import TOOL_NAME
from .messages import Attachment, Message, Part, Text, ToolCall, ToolResult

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


class PartKey(NamedTuple):
    kind: str
    call_id: str
    content: str


def part_key(part: Part) -> PartKey | None:
    """What a part is compared by, or None for one that hosts drop at will: reasoning, an image, empty text."""
    if isinstance(part, Text):
        return PartKey("text", "", text) if (text := part.text.strip()) else None
    if isinstance(part, ToolCall):
        return PartKey("call", part.call_id or "", f"{part.name} {_canonical(part.arguments)}")
    if isinstance(part, ToolResult):
        # Without the tool's name: a result loses it when a window cuts off its call.
        content = "" if is_own_tool(part.name) else drop_replies(_canonical(part.content))
        return PartKey("result", part.call_id or "", content)
    if isinstance(part, Attachment) and (part.name or part.text):
        return PartKey("file", "", f"{part.name or ''}\n{part.text or ''}")
    return None


def part_keys(message: Message) -> list[PartKey]:
    return [key for part in message.parts if (key := part_key(part))]


def digest(role: str, keys: list[PartKey], host_id: str = "") -> int:
    """A signed 64-bit fingerprint of a message's content, and of the host's id for it if that is given."""
    data = _start(host_id, role)
    for kind, call_id, content in keys:
        data += _start(kind, call_id) + _field(content)
    return int.from_bytes(blake2b(data, digest_size=8).digest(), signed=True)


def message_digest(message: Message) -> int:
    return digest(message.role, part_keys(message))


def text_digest(role: str, text: str) -> int:
    """The `digest` of a message that is one text with no space around it, as most are, in a third of the time."""
    data = text.encode("utf-8", "surrogatepass")
    return int.from_bytes(
        blake2b(b"%b4:text0:%d:%b" % (_start("", role), len(data), data), digest_size=8).digest(), signed=True
    )


@lru_cache(maxsize=64)
def _start(first: str, second: str) -> bytes:
    return _field(first) + _field(second)


def _field(text: str) -> bytes:
    data = text.encode("utf-8", "surrogatepass")
    return b"%d:%b" % (len(data), data)


def _canonical(value: object) -> str:
    return value.strip() if isinstance(value, str) else to_json(value, sort_keys=True)
