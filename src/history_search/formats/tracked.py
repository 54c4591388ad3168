"""A live list, as `track` reads it: a message is the same however the host spelled it."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from hashlib import sha256

from .._util.encoding import to_bytes, to_json
from ..chat.messages import SUMMARY, Message, Part, Reasoning, ToolCall, ToolResult
from .entry import Compaction, Entry
from .registry import Position, as_list, read_entries, warn_of_unknown

_FAKE_ID = "__fake_id__"
"""What the OpenAI Agents SDK gives every item of a model that has no ids."""


def as_tracked(messages: Iterable[object]) -> list[Message]:
    """The list as `track` reads it. Tracking the result is the same as tracking the list, so you can adjust it first.

    An id is the host's own or "", and may repeat. Reasoning and empty messages are left out. A summary is a message
    of the role "summary"; if a provider wrote it, it has an `author`, and `track` hides what stands before it.
    A message or part in an unknown shape is left out, with one warning in the log.
    """
    items = as_list(messages)
    ready = [item for item in items if isinstance(item, Message) and _is_ready(item)]
    if len(ready) == len(items):
        return ready
    entries = read_entries(items)
    warn_of_unknown(entries)
    return [message for entry in entries for message in _split(entry)]


def _is_ready(message: Message) -> bool:
    """Whether reading it would change nothing that counts."""
    for part in message.parts:
        if isinstance(part, ToolCall) and isinstance(part.arguments, str) and part.arguments.lstrip().startswith("{"):
            return False
        if isinstance(part, ToolResult) and not part.name:
            return False
    return not isinstance(message.id, Position)


def _split(entry: Entry) -> Iterator[Message]:
    """A compaction splits its message in two."""
    id = "" if entry.live_id == _FAKE_ID else entry.live_id

    def message(parts: list[Part]) -> Message:
        return Message(id, entry.role, parts, author=entry.author, created_at=entry.created_at)

    parts: list[Part] = []
    for piece in entry.pieces:
        if isinstance(piece, Compaction):
            if parts:
                yield message(parts)
                parts = []
            # Hosts strip an item's id, but must send an opaque summary back unchanged.
            summary_id = sha256(to_bytes(piece.token)).hexdigest() if piece.token else id
            yield Message(summary_id, SUMMARY, piece.text, author=piece.author)
        elif entry.is_ours or not isinstance(piece, Reasoning):
            parts.append(respelled(piece))
    if parts or entry.is_ours or entry.role == SUMMARY:
        yield message(parts)


def respelled(part: Part) -> Part:
    """A call with its JSON arguments as data, so that their spacing and escapes do not count."""
    if not isinstance(part, ToolCall) or not isinstance(part.arguments, str):
        return part
    try:
        arguments = json.loads(part.arguments, parse_float=_number, parse_constant=str)
        to_json(arguments)  # What is too deep to store as data stays text.
    except (ValueError, RecursionError):
        return part
    return replace(part, arguments=arguments) if isinstance(arguments, dict) else part


def _number(text: str) -> float | str:
    """A float would turn version 3.10 into 3.1, and a search for it would miss."""
    return float(text) if repr(float(text)) == text else text
