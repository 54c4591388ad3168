"""A host's list, redacted and fingerprinted."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from .._util.encoding import plain_value
from ..chat.identity import PartKey, digest, part_key
from ..chat.messages import SUMMARY, UNSEARCHED_ROLES, Attachment, Message, Part, Text, ToolCall, ToolResult
from ..errors import InvalidInput
from ..stores.codec import MAX_HOST_ID_CHARS

Redact: TypeAlias = Callable[[str], str]

logger = logging.getLogger("history_search")

EARLIER = Message("", "earlier", [])
"""Opens a list that is only the end of what the host holds. Unless it continues the record, it is not recorded."""


@dataclass(frozen=True, slots=True)
class Entry:
    """One message of the list, with what it is compared by."""

    message: Message
    keys: list[PartKey]
    digest: int
    is_masked: bool = False
    """The model got it masked. Then `message` has the masked text, and `digest` is that of the text that is held."""

    @property
    def host_id(self) -> str:
        return str(self.message.id)[:MAX_HOST_ID_CHARS]

    @property
    def digest_with_id(self) -> int:
        """What a summary is known by, and a message that release 1.0 stored under the host's id."""
        return digest(self.message.role, self.keys, str(self.message.id)) if self.host_id else self.digest

    @property
    def is_summary(self) -> bool:
        return self.message.role == SUMMARY

    @property
    def is_prompt(self) -> bool:
        return self.message.role == "user" and all(key.kind != "result" for key in self.keys)


def to_entries(messages: Iterable[Message], redact: Redact | None) -> list[Entry]:
    """What may be recorded, and the summaries: no system prompt and no reasoning."""
    entries: list[Entry] = []
    for message in messages:
        if message.role in UNSEARCHED_ROLES and message.role != SUMMARY:
            continue
        entry = _entry(_redacted(message, redact) if redact else message)
        if entry.is_summary or entry.message.parts:
            entries.append(entry)
        if len(entries) > 1 and _is_image_and_its_text(*entries[-2:]):
            entries[-2:] = [_joined(*entries[-2:])]
    return entries


def _entry(message: Message) -> Entry:
    parts, keys = [], []
    for part in message.parts:
        try:
            key = part_key(part)
        except InvalidInput as error:
            # One value that can't be stored must not end the run, or the recording of all that follows it.
            logger.warning("A part of a message is not recorded: %s", error)
            continue
        if key:
            keys.append(key)
        if key or isinstance(part, Attachment):
            parts.append(part)
    if len(parts) < len(message.parts):
        message = replace(message, parts=tuple(parts))
    return Entry(message, keys, digest(message.role, keys))


def _is_image_and_its_text(first: Entry, second: Entry) -> bool:
    """Some hosts give an image a message of its own. It has nothing to be compared by, so it joins its neighbour."""
    if first.is_summary or first.message.role != second.message.role:
        return False
    return not first.keys or not second.keys


def _joined(first: Entry, second: Entry) -> Entry:
    worded = first if first.keys else second
    return replace(worded, message=replace(worded.message, parts=first.message.parts + second.message.parts))


def _redacted(message: Message, redact: Redact) -> Message:
    parts = tuple(_redacted_part(part, redact) for part in message.parts)
    author = message.author if message.role == SUMMARY else _redacted_value(message.author, redact)
    return replace(message, parts=parts, author=author)


def _redacted_part(part: Part, redact: Redact) -> Part:
    match part:
        case Text():
            return Text(_redacted_value(part.text, redact))
        case Attachment():
            return replace(part, name=_redacted_value(part.name, redact), text=_redacted_value(part.text, redact))
        case ToolCall() if _can_be_stored(part):
            return replace(part, arguments=_redacted_value(plain_value(part.arguments), redact))
        case ToolResult() if _can_be_stored(part):
            return replace(part, content=_redacted_value(plain_value(part.content), redact))
    return part  # It is left out of its entry.


def _can_be_stored(part: Part) -> bool:
    try:
        part_key(part)
    except InvalidInput:
        return False
    return True


def _redacted_value(value: Any, redact: Redact) -> Any:
    if isinstance(value, dict):
        return {_redacted_value(key, redact): _redacted_value(item, redact) for key, item in value.items()}
    if isinstance(value, list):
        return [_redacted_value(item, redact) for item in value]
    if value is None or isinstance(value, bool):
        return value
    text = redact(str(value))  # A number too: a card's may be one.
    if not isinstance(text, str):
        raise InvalidInput(f"redact= must take text and return text, but it returned {type(text).__name__}")
    return value if text == str(value) else text
