"""A host's list, read one item at a time, each by the first shape that matches it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Protocol

from ..chat.messages import Message, ToolCall, ToolResult
from ..errors import InvalidInput
from . import (
    agent_framework,
    ai_sdk,
    anthropic,  # noqa: F401
    bedrock,
    gemini,
    google_adk,
    langchain,
    openai_chat,
    pydantic_ai,
    responses,
)
from .entry import Entry, Piece, valid_id
from .fields import Fields, fields, keyword
from .unknown import describe, warn_once


class Shape(Protocol):
    """A module that reads one shape of message. It registers its content blocks, if any, with `blocks.reads`."""

    def matches(self, source: Fields, /) -> bool: ...

    def read(self, source: Fields, /) -> list[Entry]: ...


SHAPES: tuple[Shape, ...] = (
    google_adk,
    agent_framework,
    pydantic_ai,
    langchain,
    responses,
    gemini,
    bedrock,
    ai_sdk,
    openai_chat,
)
"""The most particular first. Anthropic's messages are `openai_chat`'s, with the blocks that `anthropic` registers."""

SHAPE_NAMES = "OpenAI, Anthropic, Gemini, Bedrock, LangChain, Pydantic AI or AI SDK messages"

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
    entries = [entry for item in as_list(items) for entry in _read_item(item)]
    name_results(entry.pieces for entry in entries)
    return entries


def warn_of_unknown(entries: Iterable[Entry]) -> None:
    for entry in entries:
        if entry.unknown:
            warn_once(f"A message {entry.unknown}")


def name_results(messages: Iterable[list[Piece]]) -> None:
    """Name each nameless result, in place, after the nearest earlier call with its id: ids repeat."""
    names: dict[str | None, str] = {}
    for pieces in messages:
        for index, piece in enumerate(pieces):
            if isinstance(piece, ToolCall):
                names[piece.call_id] = piece.name
            elif isinstance(piece, ToolResult) and not piece.name and piece.call_id in names:
                pieces[index] = replace(piece, name=names[piece.call_id])


def is_pair(item: object) -> bool:
    """Whether this is LangChain's short form of a message: ("human", "Hello")."""
    return isinstance(item, tuple | list) and not fields(item) and len(item) == 2 and item[0] in _PAIR_ROLES


def _read_item(item: object) -> list[Entry]:
    if isinstance(item, Message):
        return [_own_entry(item)]
    source = _as_fields(item)
    for shape in SHAPES:
        if shape.matches(source):
            return shape.read(source)
    return [Entry(keyword(source, "role") or "system", [], id=valid_id(source.get("id")), unknown=describe(item))]


def _as_fields(item: object) -> Fields:
    if isinstance(item, str):  # LangChain and Gemini take bare text for the user's message.
        return {"role": "user", "content": item}
    if isinstance(item, tuple | list) and is_pair(item):
        return {"role": item[0], "content": item[1]}
    return fields(item)


def _own_entry(message: Message) -> Entry:
    return Entry(
        message.role,
        list(message.parts),
        id=valid_id(message.id),
        live_id="" if isinstance(message.id, Position) else message.id,
        author=message.author,
        created_at=message.created_at,
        is_ours=True,
    )
