"""A host's list, redacted and fingerprinted."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from .._util.encoding import plain_value
from ..chat.identity import PartKey, digest, part_key, part_keys
from ..chat.messages import SUMMARY, UNSEARCHED_ROLES, Attachment, Message, Part, Text, ToolCall, ToolResult
from ..errors import InvalidInput

Redact: TypeAlias = Callable[[str], str]

logger = logging.getLogger("history_search")

EARLIER = Message("", "earlier", [])
"""Opens a list that is only the end of what the host holds. Unless that continues the record, no head comes back."""


@dataclass(frozen=True, slots=True)
class Entry:
    """One message of the list. `message.id` is the host's own, or ""."""

    message: Message
    keys: list[PartKey]
    digest: int

    @property
    def is_summary(self) -> bool:
        return self.message.role == SUMMARY

    @property
    def is_typed(self) -> bool:
        """Whether a person wrote it, and so may well write the same again."""
        return self.message.role == "user" and not self.message.id and all(key.kind != "result" for key in self.keys)


def to_entries(messages: Iterable[Message], redact: Redact | None) -> list[Entry]:
    entries = []
    for message in to_view(messages, redact):
        keys = part_keys(message)
        entries.append(Entry(message, keys, digest(message.role, keys, str(message.id))))
    return entries


def to_view(messages: Iterable[Message], redact: Redact | None) -> list[Message]:
    """Only what can ever be searched, and the summaries: no system prompt, reasoning or image."""
    view = []
    for message in messages:
        if message.role == SUMMARY or message.role not in UNSEARCHED_ROLES:
            parts = tuple(_searched_parts(message, redact))
            author = _checked(redact(message.author)) if redact and message.author else message.author
            if parts or message.role in (SUMMARY, EARLIER.role):
                view.append(replace(message, parts=parts, author=author))
    return view


def _searched_parts(message: Message, redact: Redact | None) -> Iterator[Part]:
    for part in message.parts:
        try:
            if part_key(part) is None:
                continue
        except InvalidInput as error:
            # One value that can't be stored must not end the run, or the recording of all that follows it.
            logger.warning("A part of a message is not recorded: %s", error)
            continue
        yield _redacted(part, redact) if redact else part


def _redacted(part: Part, redact: Redact) -> Part:
    def walk(value: Any) -> Any:
        if isinstance(value, dict):
            return {walk(key): walk(item) for key, item in value.items()}
        if isinstance(value, list):
            return [walk(item) for item in value]
        if isinstance(value, int | float) and not isinstance(value, bool):  # A card number may be a JSON number.
            return value if (text := walk(str(value))) == str(value) else text
        return _checked(redact(value)) if isinstance(value, str) else value

    match part:
        case Text():
            return Text(walk(part.text))
        case ToolCall():
            return replace(part, arguments=walk(plain_value(part.arguments)))
        case ToolResult():
            return replace(part, content=walk(plain_value(part.content)))
        case Attachment():
            return replace(part, name=walk(part.name), text=walk(part.text))
    return part


def _checked(text: object) -> str:
    if not isinstance(text, str):
        raise InvalidInput(f"redact= must take text and return text, but it returned {type(text).__name__}")
    return text
