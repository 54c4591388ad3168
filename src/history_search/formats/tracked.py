"""A host's list as `Message`s: live, as `track` reads it, or saved, as the converters and the file reader give it."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from hashlib import sha256
from itertools import groupby
from typing import Any, TypeAlias

from .._util.encoding import to_bytes, to_json
from ..chat.messages import SUMMARY, Id, Message, Part, Reasoning, ToolCall, ToolResult
from ..errors import InvalidInput
from ..limits import MAX_NESTING
from . import agent_framework, ai_sdk, bedrock, google, langchain, openai, pydantic_ai
from .entry import Compaction, Entry, Piece, parts_of
from .fields import Fields, describe, fields, keyword, valid_id, warn_once

Reader: TypeAlias = Callable[[Iterable[Fields]], Iterable[Entry]]
"""Reads neighbouring messages of one shape. Most shapes read each by itself."""

_read_plain = partial(map, openai.read_message)

SHAPES: tuple[tuple[Callable[[Fields], bool], Reader], ...] = (
    (openai.is_item, partial(map, openai.read_item)),
    (google.is_event, google.read_events),
    (agent_framework.is_message, partial(map, agent_framework.read_message)),
    (pydantic_ai.is_message, pydantic_ai.read_messages),
    (langchain.is_message, partial(map, langchain.read_message)),
    (google.is_step, partial(map, google.read_step)),
    (google.is_content, google.read_contents),
    (bedrock.is_strands_message, partial(map, bedrock.read_strands_message)),
    (ai_sdk.is_message, partial(map, ai_sdk.read_message)),
    (openai.is_message, _read_plain),
)
"""How to tell each shape, and how to read it. The most particular first."""

_USUAL_ROLES = ("user", "assistant", "tool")
_PARTICULAR_KEYS = frozenset(
    {"parts", "contents", "message_id", "tracking_id", "toolInvocations", "experimental_attachments"}
)
"""What marks a message with a `role` and a `content` as one of another shape than the last."""

SHAPE_NAMES = "OpenAI, Anthropic, Gemini, Bedrock, LangChain, Pydantic AI, ADK, Agent Framework or AI SDK messages"

_complete = object.__setattr__
"""Sets a field of a frozen part that a reader has just built, and nobody else holds. Building it again is slow."""

_PAIR_ROLES = ("system", "developer", "human", "user", "ai", "assistant")


class Position(str):
    """The id that a converter gives a message without one. It shifts when the list does, so `track` ignores it."""

    __slots__ = ()


def as_list(items: Iterable[object]) -> list[object]:
    if isinstance(items, str | bytes | Mapping) or hasattr(items, "model_dump") or not isinstance(items, Iterable):
        raise InvalidInput(f"expected a list of messages, not one {type(items).__name__}")
    return list(items)


def read_entries(items: Iterable[object]) -> list[Entry]:
    """An entry for each message. One in an unknown shape gives an empty entry, which says so."""
    entries: list[Entry] = []
    for reader, run in groupby(as_list(items), _reader_of):
        if reader is None:
            entries += map(_read_shapeless, run)
        else:
            entries += reader(map(_as_fields, run))
    name_results(entry.pieces for entry in entries)
    return entries


def _reader_of(item: object) -> Reader | None:
    source = item if isinstance(item, dict) else _as_fields(item)
    # Most messages are a usual role and a content. No other shape would take one, and asking them all is slow.
    is_usual = "content" in source and source.get("role") in _USUAL_ROLES and source.get("type") in (None, "message")
    if is_usual and _PARTICULAR_KEYS.isdisjoint(source):
        return _read_plain
    if not isinstance(item, Message):
        for matches, reader in SHAPES:
            if matches(source):
                return reader
    return None


def _as_fields(item: object) -> Fields:
    if isinstance(item, dict):
        return item
    if isinstance(item, str):  # LangChain and Gemini take bare text for the user's message.
        return {"role": "user", "content": item}
    if isinstance(item, tuple | list) and is_pair(item):
        return {"role": item[0], "content": item[1]}
    return fields(item)


def is_pair(item: object) -> bool:
    """Whether this is LangChain's short form of a message: ("human", "Hello")."""
    return isinstance(item, tuple | list) and not fields(item) and len(item) == 2 and item[0] in _PAIR_ROLES


def _read_shapeless(item: object) -> Entry:
    """One of our own messages, or one that we can't read."""
    if not isinstance(item, Message):
        source = fields(item)
        return Entry(keyword(source, "role") or "system", [], id=valid_id(source.get("id")), unknown=describe(item))
    return Entry(
        item.role,
        [replace(part) if isinstance(part, (ToolCall, ToolResult)) else part for part in item.parts],
        id=valid_id(item.id),
        live_id="" if isinstance(item.id, Position) else item.id,
        author=item.author,
        created_at=item.created_at,
        is_ours=True,
    )


def warn_of_unknown(entries: Iterable[Entry]) -> None:
    for entry in entries:
        if entry.unknown:
            warn_once(f"A message {entry.unknown}")


def name_results(messages: Iterable[Iterable[Piece]]) -> None:
    """Name each nameless result, in place, after the nearest earlier call with its id: ids repeat."""
    names: dict[str | None, str] = {}
    for pieces in messages:
        for piece in pieces:
            if type(piece) is ToolCall:
                names[piece.call_id] = piece.name
            elif type(piece) is ToolResult and not piece.name and piece.call_id in names:
                _complete(piece, "name", names[piece.call_id])


# A live list: a message is the same however the host spelled it

_FAKE_ID = "__fake_id__"
"""What the OpenAI Agents SDK gives every item of a model that has no ids."""


def as_tracked(messages: Iterable[object]) -> list[Message]:
    """The list as `track` reads it. Tracking the result is the same as tracking the list, so you can adjust it first.

    An id is the host's own or "", and may repeat. Reasoning and empty messages are left out. A summary is a message
    of the role "summary"; if a provider wrote it, it has an `author`, and `track` hides what stands before it.
    A message or part in an unknown shape is left out, with one warning in the log.
    """
    items: list[Any] = as_list(messages)
    if _are_tracked(items):
        return items
    entries = read_entries(items)
    warn_of_unknown(entries)
    tracked: list[Message] = []
    for entry in entries:
        _add_tracked(entry, tracked)
    return tracked


def _are_tracked(items: list[object]) -> bool:
    """Whether these are our own messages, and reading them would change nothing."""
    call_ids = set()
    for item in items:
        if not isinstance(item, Message) or isinstance(item.id, Position):
            return False
        for part in item.parts:
            if isinstance(part, ToolCall):
                call_ids.add(part.call_id)
                if _parsed(part.arguments) is not part.arguments:
                    return False
            elif isinstance(part, ToolResult) and not part.name and part.call_id in call_ids:
                return False
    return True


def _add_tracked(entry: Entry, tracked: list[Message]) -> None:
    id = "" if entry.live_id == _FAKE_ID else entry.live_id
    parts: list[Part] = []
    for piece in entry.pieces:
        if type(piece) is ToolCall:
            _complete(piece, "arguments", _parsed(piece.arguments))
            parts.append(piece)
        elif isinstance(piece, Compaction):  # It splits its message in two.
            if parts:
                tracked.append(Message(id, entry.role, parts, author=entry.author, created_at=entry.created_at))
                parts = []
            # Hosts strip an item's id, but must send an opaque summary back unchanged.
            summary_id = sha256(to_bytes(piece.token)).hexdigest() if piece.token else id
            tracked.append(Message(summary_id, SUMMARY, piece.text, author=piece.author))
        elif type(piece) is not Reasoning or entry.is_ours:
            parts.append(piece)
    if parts or entry.is_ours or entry.role == SUMMARY:
        tracked.append(Message(id, entry.role, parts, author=entry.author, created_at=entry.created_at))


def _number(text: str) -> float | str:
    """A float would turn version 3.10 into 3.1, and a search for it would miss."""
    return float(text) if repr(float(text)) == text else text


_decode_arguments = json.JSONDecoder(parse_float=_number, parse_constant=str).raw_decode


def _parsed(arguments: object) -> object:
    """A call's JSON arguments as data, so that their spacing and escapes do not count. Any others stay as they are."""
    if not isinstance(arguments, str) or not (text := arguments.strip(" \t\r\n")).startswith("{"):
        return arguments
    try:
        data, end = _decode_arguments(text)
        if len(text) > MAX_NESTING and text.count("{") + text.count("[") > MAX_NESTING:
            to_json(data)  # What is too deep to store as data stays text.
    except (ValueError, RecursionError):
        return arguments
    return data if end == len(text) else arguments


# A saved list: every message keeps its place, under a unique id


def convert(messages: Iterable[object], *, takes_text: bool = False) -> list[Message]:
    """Refuse a list that holds no messages at all. `takes_text` says that bare text is a message in this shape."""
    items = as_list(messages)
    for position, item in enumerate(items, 1):
        is_object = isinstance(item, dict | Message) or bool(fields(item))
        if not (is_object or is_pair(item) or (takes_text and isinstance(item, str))):
            raise InvalidInput(f"message {position} is a {type(item).__name__}; expected {SHAPE_NAMES}")
    entries = read_entries(items)
    # An item with a `type` and no `content` may be a Responses item of a new kind.
    has_new_kind = any("type" in fields(item) and "content" not in fields(item) for item in items)
    if entries and all(entry.unknown for entry in entries) and not has_new_kind:
        raise InvalidInput(f"cannot read a message {entries[0].unknown}; expected {SHAPE_NAMES}")
    warn_of_unknown(entries)
    return as_messages(entries)


def as_messages(entries: Sequence[Entry]) -> list[Message]:
    messages = []
    for id, entry in zip(_unique_ids(entries), entries, strict=True):
        parts = parts_of(entry.pieces)
        summaries = [piece for piece in entry.pieces if isinstance(piece, Compaction)]
        if summaries and not parts:
            messages.append(Message(id, SUMMARY, summaries[-1].text))
        else:
            messages.append(Message(id, entry.role, parts, author=entry.author, created_at=entry.created_at))
    return messages


def _unique_ids(entries: Sequence[Entry]) -> Iterator[Id]:
    """Each entry's own id if no earlier one has it, as text; else its position."""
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
        yield Position(id)
