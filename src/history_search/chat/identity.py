"""When two messages are the same one. Stored digests come from here, so these rules are part of the format."""

from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple

from .._util.encoding import to_json
from .messages import Attachment, Message, Part, Text, ToolCall, ToolResult
from .own import drop_replies, is_own_tool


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
