"""A host's list, read one item at a time: no item's meaning depends on what else the list holds."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from uuid import UUID

from ..chat.messages import SUMMARY, Id, Message, Part, Text, ToolCall, ToolResult
from ..errors import InvalidInput
from .attachments import attachment
from .blocks import Compaction, Piece, read_content, read_invocation, read_result, words
from .fields import Fields, call_id, fields, first, keyword, listed, moment, string
from .responses import read_item

_SHAPES = "OpenAI chat messages, OpenAI Responses items, Anthropic messages or AI SDK UI messages"
_PLAIN_KEYS = frozenset({"id", "role", "content", "name", "created_at"})


@dataclass(slots=True)
class Entry:
    """A message as the host has it: it may lack an id, and hold a compaction among its parts."""

    id: Id | None
    role: str
    pieces: list[Piece]
    author: str | None = None
    created_at: datetime | None = None

    def message(self, id: Id, parts: Sequence[Part]) -> Message:
        return Message(id, self.role, parts, author=self.author, created_at=self.created_at)


def read_entries(items: Iterable[object]) -> list[Entry]:
    """One entry for each item. An item of an unknown kind gives an empty one."""
    if isinstance(items, str | bytes | Mapping) or hasattr(items, "model_dump") or not isinstance(items, Iterable):
        raise InvalidInput(f"expected a list of messages, not one {type(items).__name__}")
    entries = []
    strangers = 0
    for position, item in enumerate(items, 1):
        if isinstance(item, Message):
            entries.append(Entry(item.id, item.role, list(item.parts), item.author, item.created_at))
            continue
        if not (source := fields(item)) and not isinstance(item, Mapping):
            raise InvalidInput(f"message {position} is a {type(item).__name__}; expected {_SHAPES}")
        entries.append(_read_entry(source))
        if not entries[-1].pieces and not keyword(source, "role"):
            strangers += "content" in source or "type" not in source  # Otherwise, a Responses item of a new kind.
    if entries and strangers == len(entries):
        raise InvalidInput(f'no message has a "role"; expected {_SHAPES}')
    _name_results(entries)
    return entries


def as_messages(entries: Sequence[Entry]) -> list[Message]:
    """One message for each entry, under ids that are unique as text."""
    messages = []
    for id, entry in zip(_unique_ids(entries), entries, strict=True):
        parts = [piece for piece in entry.pieces if not isinstance(piece, Compaction)]
        summaries = [piece.text for piece in entry.pieces if isinstance(piece, Compaction)]
        messages.append(Message(id, SUMMARY, summaries[-1]) if summaries and not parts else entry.message(id, parts))
    return messages


def _read_entry(source: Fields) -> Entry:
    role, author = keyword(source, "role"), None
    if role in ("tool", "function"):
        role, pieces = "tool", _read_tool_message(source)
    elif role:
        pieces, author = _read_message(source), string(source, "name", "author") or None
        kinds = set(map(type, pieces))
        if role == "user" and ToolResult in kinds and Text not in kinds:
            role = "tool"
    else:
        role, pieces = read_item(source) or ("system", [])
    id = source.get("id")
    if isinstance(id, bool) or not isinstance(id, str | int | UUID) or not str(id).strip():
        id = None
    times = ("created_at", "createdAt", "timestamp")
    created_at = moment(first(source, *times) or first(fields(source.get("metadata")), *times))
    return Entry(id, role, pieces, author, created_at)


def _read_tool_message(source: Fields) -> list[Piece]:
    content, key = source.get("content"), call_id(source, "tool_call_id")
    if key is None and any(fields(block).get("type") in ("tool-result", "tool_result") for block in listed(content)):
        return list(read_content(content))
    return [*read_result(string(source, "name"), content, key)]


def _read_message(source: Fields) -> list[Piece]:
    content = source.get("content")
    if isinstance(content, str) and source.keys() <= _PLAIN_KEYS:  # Most messages, and several times faster.
        return [*words(content)]
    # Version 4 of the AI SDK repeats its parts in `content` and `toolInvocations`.
    pieces = list(read_content(listed(source.get("parts"))))
    kinds = set(map(type, pieces))
    if Text not in kinds:
        pieces[:0] = read_content(content)
    if ToolCall not in kinds:
        for invocation in listed(source.get("toolInvocations")):
            pieces += read_invocation(fields(invocation))
    pieces += (attachment(fields(file)) for file in listed(source.get("experimental_attachments")))
    pieces += words(string(source, "refusal") or string(fields(source.get("audio")), "transcript"))
    for call in map(fields, [*listed(source.get("tool_calls")), source.get("function_call")]):
        tool = fields(call.get("function") or call.get("custom") or call)
        name, arguments = string(tool, "name"), first(tool, "arguments", "input", "args")
        if name or arguments:
            pieces.append(ToolCall(name, arguments, call_id=call_id(call, "id")))
    return pieces


def _name_results(entries: list[Entry]) -> None:
    """Name each result after the nearest earlier call with its id: ids repeat."""
    names: dict[str | None, str] = {}
    for entry in entries:
        for index, piece in enumerate(entry.pieces):
            if isinstance(piece, ToolCall):
                names[piece.call_id] = piece.name
            elif isinstance(piece, ToolResult) and not piece.name and piece.call_id in names:
                entry.pieces[index] = replace(piece, name=names[piece.call_id])


def _unique_ids(entries: Sequence[Entry]) -> Iterator[Id]:
    unclaimed = {str(entry.id) for entry in entries if entry.id is not None}
    taken = set(unclaimed)
    for position, entry in enumerate(entries, 1):
        if entry.id is not None and str(entry.id) in unclaimed:
            unclaimed.remove(str(entry.id))
            yield entry.id
            continue
        id = str(position)
        while id in taken:
            id = f"#{id}"
        yield id
