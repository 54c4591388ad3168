"""What each shape's reader returns."""

from dataclasses import KW_ONLY, dataclass
from datetime import datetime
from typing import TypeAlias
from uuid import UUID

from ..chat.messages import Id, Part, Text, ToolResult
from .fields import Fields, fields, first, keyword, moment, string

PROVIDER = "provider"
"""The `author` of a summary that a provider's server wrote. Its model gets nothing from before such a summary."""

RESPONSES_API = "responses-api"
"""The `author` of OpenAI's compaction item.

It hides what precedes it if the server compacted on its own, and hides nothing in the output of `responses.compact`.
"""


@dataclass(frozen=True, slots=True)
class Compaction:
    """A summary among a message's parts. OpenAI's has no readable `text`, only an opaque `token`.

    `author` is None for a summary that the host wrote, and put in place of the messages that it stands for.
    """

    text: str = ""
    token: str = ""
    author: str | None = PROVIDER


Piece: TypeAlias = Part | Compaction


@dataclass(slots=True)
class Entry:
    """A message as the host has it: it may lack an id, and hold a summary among its parts."""

    role: str
    pieces: list[Piece]
    _: KW_ONLY
    id: Id | None = None
    """The message's own id, which a converter keeps."""
    live_id: Id = ""
    """What tells it from an equal message, and is the same each time that the host shows it. Need not be unique."""
    author: str | None = None
    created_at: datetime | None = None
    is_ours: bool = False
    """Whether it was given as a `Message`, and so passes through whole."""
    unknown: str = ""
    """For a message that we can't read, the description of its shape."""


_ROLE_ALIASES = {"human": "user", "ai": "assistant", "model": "assistant", "function": "tool"}
_TIME_KEYS = ("created_at", "createdAt", "timestamp")


def make_entry(source: Fields, pieces: list[Piece], role: str = "") -> Entry:
    """An entry with the role, id, author and time that `source` has under their usual keys."""
    role = role or keyword(source, "role")
    role = _ROLE_ALIASES.get(role, role)
    author = None if role == "tool" else string(source, "name", "author") or None
    if role == "user":
        kinds = set(map(type, pieces))
        if ToolResult in kinds and Text not in kinds:
            role = "tool"
    id = valid_id(source.get("id"))
    created_at = time_of(source) or time_of(fields(source.get("metadata")))
    return Entry(role, pieces, id=id, live_id="" if id is None else id, author=author, created_at=created_at)


def time_of(source: Fields) -> datetime | None:
    return moment(first(source, *_TIME_KEYS)) if source else None


def valid_id(value: object) -> Id | None:
    if isinstance(value, bool) or not isinstance(value, str | int | UUID) or not str(value).strip():
        return None
    return value
