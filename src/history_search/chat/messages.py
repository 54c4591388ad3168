"""A message and its parts, and the ids of messages and chats: frozen, typed, knowing no host."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import UTC, datetime
from types import UnionType
from typing import Any, TypeAlias
from uuid import UUID

from ..errors import InvalidInput

Id: TypeAlias = str | int | UUID

SUMMARY = "summary"
"""The role of a host's summary. It stands for the messages it replaced, and is neither searched nor recorded."""

FORGOTTEN = "forgotten"
"""The role of the marker that a forgotten message leaves."""

UNSEARCHED_ROLES = frozenset({"system", "developer", SUMMARY, FORGOTTEN})


def _refuse(owner: object, **kinds: type | UnionType) -> None:
    """Name the field of a wrong type. Callers check first, inline, because a transcript makes very many of these."""
    for name, kind in kinds.items():
        if not isinstance(value := getattr(owner, name), kind):
            wanted = getattr(kind, "__name__", kind)
            raise InvalidInput(f"{type(owner).__name__}.{name} must be {wanted}, not {type(value).__name__}")


_MAYBE_STR = str | None


@dataclass(frozen=True, slots=True)
class Text:
    """Words of the user or the agent."""

    text: str

    def __post_init__(self) -> None:
        if not isinstance(self.text, str):
            _refuse(self, text=str)


@dataclass(frozen=True, slots=True)
class Reasoning:
    """The model's thinking. Never searched."""

    text: str

    def __post_init__(self) -> None:
        if not isinstance(self.text, str):
            _refuse(self, text=str)


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A call of a tool. `arguments` is text or any JSON value."""

    name: str
    arguments: Any = None
    _: KW_ONLY
    call_id: str | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and isinstance(self.call_id, _MAYBE_STR)):
            _refuse(self, name=str, call_id=_MAYBE_STR)


@dataclass(frozen=True, slots=True)
class ToolResult:
    """What a tool returned. `content` is text or any JSON value; `name` is "" when the tool is not known."""

    name: str
    content: Any = None
    _: KW_ONLY
    call_id: str | None = None
    is_error: bool = False

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and isinstance(self.call_id, _MAYBE_STR)):
            _refuse(self, name=str, call_id=_MAYBE_STR)


@dataclass(frozen=True, slots=True)
class Attachment:
    """An image or a file. Its name and text are searched; its bytes are never kept."""

    media_type: str
    _: KW_ONLY
    name: str | None = None
    text: str | None = None

    def __post_init__(self) -> None:
        _refuse(self, media_type=str, name=_MAYBE_STR, text=_MAYBE_STR)


Part: TypeAlias = Text | Reasoning | ToolCall | ToolResult | Attachment


@dataclass(frozen=True, slots=True, init=False)
class Message:
    """One message of a chat: `Message("m1", "user", "Hello")`, or with a list of parts in place of the text.

    Any role may hold any part. Messages of the roles "system", "developer" and "summary" are never searched.
    A `created_at` without a time zone is taken as UTC.
    """

    id: Id
    role: str
    parts: tuple[Part, ...]
    _: KW_ONLY
    author: str | None = None
    created_at: datetime | None = None

    def __init__(
        self,
        id: Id,
        role: str,
        parts: str | Sequence[Part],
        *,
        author: str | None = None,
        created_at: datetime | None = None,
    ) -> None:
        if isinstance(parts, str):
            parts = (Text(parts),)
        elif not isinstance(parts, (list, tuple)):
            raise _not_parts(id)
        for part in parts:
            if not isinstance(part, Part):
                raise _not_parts(id)
        if isinstance(created_at, datetime) and created_at.tzinfo is None:
            created_at = created_at.replace(tzinfo=UTC)
        _set_id(self, id)
        _set_role(self, role)
        _set_parts(self, tuple(parts))
        _set_author(self, author)
        _set_created_at(self, created_at)
        author_is_valid = author is None or isinstance(author, str)
        time_is_valid = created_at is None or isinstance(created_at, datetime)
        if not (isinstance(id, Id) and isinstance(role, str) and author_is_valid and time_is_valid):
            _refuse(self, id=Id, role=str, author=_MAYBE_STR, created_at=datetime | None)


# The slots' own setters. They are twice as fast as `object.__setattr__`, and each turn builds a host's whole list.
_set_id, _set_role, _set_parts, _set_author, _set_created_at = (
    vars(Message)[name].__set__ for name in ("id", "role", "parts", "author", "created_at")
)


def _not_parts(id: Id) -> InvalidInput:
    return InvalidInput(
        f"message {id!r} must hold text or a list of Text, Reasoning, ToolCall, ToolResult and Attachment; "
        "history_search.formats converts other shapes"
    )


@dataclass(frozen=True, slots=True)
class Branch:
    """The path from a chat's root to its head, and which of it the model can no longer see.

    Everything from the root through `through_id` is hidden, except what `kept` names: a message id maps to the
    positions of its parts that are still in view, or to None if all of them are. `unrecorded` says that a
    summary stands for still earlier messages, which are not here.
    """

    messages: Sequence[Message]
    through_id: Id | None = None
    _: KW_ONLY
    kept: Mapping[Id, Collection[int] | None] = field(default_factory=dict)
    unrecorded: bool = False


def id_text(value: object, what: str) -> str:
    """An id as text. A missing one is an error: it must never come to mean "all" or a shared "None"."""
    if isinstance(value, bool) or not isinstance(value, Id) or not str(value).strip():
        raise InvalidInput(f"{what} must be a non-empty str, an int or a UUID, not {value!r}")
    return str(value)


_INTEGER = re.compile(r"0|-?[1-9][0-9]*")
"""An int as Python writes it: 42, but not 042."""


def make_chat_id(user_id: Id, *parts: Id) -> str:
    """A chat id from the authenticated user and whatever else names the chat, such as a thread id.

        make_chat_id("ann", "t1") == '["ann", "t1"]'

    It is a JSON list, because with a plain separator ("a:b", "c") and ("a", "b:c") would be one chat.
    `store.forget_user(user_id)` erases every chat whose id was made here.
    """
    id_text(user_id, "the user id")
    for part in parts:
        id_text(part, "each part of a chat id")
    return json.dumps([user_id, *parts], default=str)


def user_prefixes(user_id: Id) -> list[str]:
    """The ways in which this user's chat ids begin, and no other user's do: `["ann",` and `["ann"]`.

    Ids are compared as text, so 7 and "7" are one user.
    """
    text = id_text(user_id, "the user id")
    spellings = [json.dumps(text)]
    if _INTEGER.fullmatch(text):
        spellings.append(text)
    return [f"[{spelling}{end}" for spelling in spellings for end in ",]"]
