"""A message as a row or as JSON, and back."""

import json
import os
import re
from dataclasses import fields
from datetime import datetime
from hashlib import blake2b
from typing import Any, NamedTuple
from uuid import UUID

from .._util.encoding import from_bytes, to_bytes, to_json
from ..chat.identity import digest, part_keys, without_own_reply
from ..chat.messages import FORGOTTEN, Attachment, Id, Message, Part, Reasoning, Text, ToolCall, ToolResult, id_text
from ..errors import InvalidInput, StoreUnavailable
from ..limits import MAX_ID_BYTES, MAX_MESSAGE_BYTES

_PARTS: dict[str, type[Part]] = {
    "text": Text,
    "reasoning": Reasoning,
    "call": ToolCall,
    "result": ToolResult,
    "attachment": Attachment,
}
_ESCAPE = "\x1f"
_UNSTORABLE = re.compile(r"^\x1f|[\0\ud800-\udfff]")

MAX_HOST_ID_CHARS = 200
"""A recorded id holds the host's, and must fit in an index entry at four bytes to a character."""

# "3f9c0a1b2d4e5f60", or with the host's own id "msg_1~3f9c0a1b2d4e5f60".
_RECORDED_ID = re.compile(r"(?:(.*)~)?[0-9a-f]{16}", re.DOTALL)


class MessageRow(NamedTuple):
    id: str
    id_type: str | None
    role: str
    author: str | None
    created_at: str | None
    digest: int
    is_json: int
    body: bytes


def to_column(text: str) -> str:
    """The text itself, unless a TEXT column would refuse it: then a marker and its bytes in hex."""
    return _ESCAPE + to_bytes(text).hex() if _UNSTORABLE.search(text) else text


def from_column(text: str) -> str:
    return from_bytes(bytes.fromhex(text[1:])) if text.startswith(_ESCAPE) else text


def id_column(value: object, what: str) -> str:
    column = to_column(id_text(value, what))
    if len(column.encode()) > MAX_ID_BYTES:
        raise InvalidInput(f"{what} is longer than {MAX_ID_BYTES:,} bytes: use a hash of it")
    return column


def new_recorded_id(host_id: str) -> str:
    """Random, so that it says nothing of the content once that is forgotten."""
    suffix = os.urandom(8).hex()
    return f"{host_id}~{suffix}" if host_id else suffix


def is_recorded_id(id: str) -> bool:
    return _RECORDED_ID.fullmatch(id) is not None


def host_id_of(id: str) -> str:
    """The host's own id in a recorded one, or ""."""
    match = _RECORDED_ID.fullmatch(id)
    return (match[1] or "") if match else ""


def is_derived_id(id: str, parent_id: str, content_digest: int) -> bool:
    """Whether this id was made as format 1 made them: from the parent's id ("" for a root) and the message's digest."""
    return id.endswith(blake2b(to_bytes(f"{parent_id}\0{content_digest}"), digest_size=8).hexdigest())


def id_type(value: Id) -> str | None:
    return "int" if isinstance(value, int) else "uuid" if isinstance(value, UUID) else None


def typed_id(text: str, kind: str | None) -> Id:
    return int(text) if kind == "int" else UUID(text) if kind == "uuid" else text


def to_row(message: Message, known_digest: int | None = None) -> MessageRow:
    if not isinstance(message, Message):
        raise InvalidInput(f"expected a Message, not {type(message).__name__}; history_search.formats converts those")
    id = id_column(message.id, "a message id")
    try:
        keys = part_keys(message)  # First, because this checks the nesting.
        match message.parts:
            case (Text(text),):
                is_json, body = 0, to_bytes(text)
            case parts:
                is_json, body = 1, to_bytes(f"[{', '.join(map(_part_json, parts))}]")
        if len(body) > MAX_MESSAGE_BYTES:
            raise InvalidInput(f"it is larger than {MAX_MESSAGE_BYTES >> 20} MiB; split or shorten it")
    except InvalidInput as error:
        raise InvalidInput(f"message {message.id!r} cannot be stored: {error}") from None
    return MessageRow(
        id,
        id_type(message.id),
        to_column(message.role),
        message.author and to_column(message.author),
        message.created_at.isoformat() if message.created_at else None,
        digest(message.role, keys) if known_digest is None else known_digest,
        is_json,
        body,
    )


def from_row(row: MessageRow) -> Message:
    try:
        text = from_bytes(row.body)
        return Message(
            typed_id(from_column(row.id), row.id_type),
            from_column(row.role),
            [part_from_dict(part) for part in json.loads(text)] if row.is_json else text,
            author=row.author and from_column(row.author),
            created_at=datetime.fromisoformat(row.created_at) if row.created_at else None,
        )
    except (AttributeError, KeyError, TypeError, ValueError):
        raise StoreUnavailable(f"stored message {row.id!r} is damaged: forget it, or restore a backup") from None


def marker(row: MessageRow) -> MessageRow:
    """What a forgotten message leaves."""
    return row._replace(role=FORGOTTEN, author=None, created_at=None, is_json=1, body=b"[]")


def same_content(one: MessageRow, other: MessageRow) -> bool:
    """The time doesn't count, since a retry may stamp it anew; nor does the order of JSON keys."""
    if (one.role, one.author, one.is_json) != (other.role, other.author, other.is_json):
        return False
    return one.body == other.body or (
        bool(one.is_json) and json.loads(from_bytes(one.body)) == json.loads(from_bytes(other.body))
    )


def part_to_dict(part: Part) -> dict[str, Any]:
    kind = next(name for name, cls in _PARTS.items() if isinstance(part, cls))
    part = without_own_reply(part)
    values = ((field, getattr(part, field.name)) for field in fields(_PARTS[kind]))
    return {"type": kind, **{field.name: value for field, value in values if value is not field.default}}


def part_from_dict(data: dict[str, Any]) -> Part:
    return _PARTS[data["type"]](**{name: value for name, value in data.items() if name != "type"})


def _part_json(part: Part) -> str:
    # Field by field, so that the limit on nesting counts the tool's own value alone.
    return "{" + ", ".join(f'"{name}": {to_json(value)}' for name, value in part_to_dict(part).items()) + "}"
