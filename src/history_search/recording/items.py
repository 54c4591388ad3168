"""A host's list, read: summaries marked, texts redacted, and each message given the digest that it is compared by."""

import logging
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

from .._util.encoding import plain_value
from ..chat.history import is_skipped
from ..chat.identity import OPEN, PartKey, digest, drop_replies, part_key, part_keys, text_digest
from ..chat.messages import SUMMARY, UNSEARCHED_ROLES, Attachment, Message, Part, Text, ToolCall, ToolResult
from ..errors import InvalidInput
from ..formats import as_tracked
from ..stores.codec import MAX_HOST_ID_CHARS

Redact: TypeAlias = Callable[[str], str]

logger = logging.getLogger("history_search")

EARLIER = Message("", "earlier", [])
"""Opens a list that is only the end of what the host holds. Unless it continues the record, it is not recorded."""

# The kinds of message. With SUMMARY, they are part of the stored format.
PROMPT = "prompt"
ANSWER = "answer"
CALL = "call"
RESULT = "result"

ROLES = {PROMPT: "user", ANSWER: "assistant", CALL: "assistant", RESULT: "tool", SUMMARY: SUMMARY}
"""The usual role of each kind."""

# What introduces a summary: the start of its line, and a line before it such as "So far:", "## Summary" or "<summary>".
_LABEL = re.compile(r"(?:^(?:[^\n]*:|#[^\n]*|<[^<>\n]+>|\[[^\n]*)\s*)?^[^\n]*\Z", re.MULTILINE)
# What closes it: "</summary>", "]" or a rule of dashes.
_CLOSING = re.compile(r"(?:</[^<>\n]+>|-{3,}|[\s\])\".])*")


@dataclass(slots=True)
class Item:
    """One message of a list."""

    message: Message
    host_id: str
    digest: int
    index: int
    """Its place in the list as `as_tracked` gives it."""

    @property
    def kind(self) -> str:
        return kind_of(self.message)

    @property
    def summary_digest(self) -> int:
        """What a summary is known by in the store. Its id counts, since a summary may have no readable text."""
        return digest(SUMMARY, part_keys(self.message), self.host_id)


@dataclass(frozen=True, slots=True)
class Listing:
    """What a host has told us at one moment."""

    held: Sequence[Item]
    sent: Sequence[Item] | None = None
    """None if the model gets what is held."""
    wrote: Sequence[Item] | None = None
    """Set between requests, when nothing is sent: the model's own response."""
    vouches: Literal["all", "earlier", "nothing"] = "nothing"
    """For which of the messages that no request has held: "earlier" is those before the window that is sent."""
    compacted: bool = False
    """The host has hidden all that the list lacks."""
    missed: str | None = None
    """Set if writes have failed since the token's turn: the trail that `outage` has kept of their lists."""
    started: float = 0.0
    """When the host called, which may be well before the write."""


def kind_of(message: Message) -> str:
    """A result beside the user's words is a prompt. A call beside the model's, such as "Let me look", is a call."""
    if message.role == SUMMARY:
        return SUMMARY
    types = set(map(type, message.parts))
    if ToolResult in types and Text not in types:
        return RESULT
    if message.role == "user":
        return PROMPT
    return CALL if ToolCall in types else ANSWER


@dataclass(frozen=True, slots=True)
class Reader:
    """Reads lists as they may be recorded: with no system prompt, reasoning, skipped tool or reply of ours."""

    redactors: Sequence[Redact] = ()
    skip_tools: Collection[str] = ()

    def read_both(
        self, held: Iterable[object], sent: Iterable[object] | None, summary: str | Sequence[str] | None
    ) -> tuple[list[Item], list[Item] | None]:
        """What the host holds and, if it is something else, what the model gets."""
        lists = [as_tracked(each) for each in ([held] if sent is None else [held, sent])]
        texts = _summary_texts(summary)
        items = list(map(self._read, _with_summaries(lists, texts) if texts else map(enumerate, lists)))
        return items[0], None if sent is None else items[1]

    def read(self, messages: Iterable[Message]) -> list[Item]:
        return self._read(enumerate(messages))

    def _read(self, messages: Iterable[tuple[int, Message]]) -> list[Item]:
        items: list[Item] = []
        last_has_keys = True
        for index, message in messages:
            role = message.role
            if role in UNSEARCHED_ROLES and role != SUMMARY:
                continue
            if last_has_keys and not self.redactors and (text := _plain_text(message)):
                items.append(Item(message, str(message.id)[:MAX_HOST_ID_CHARS], text_digest(role, text), index))
                continue
            message, keys = self._recordable(message)
            if not message.parts and role != SUMMARY:
                continue
            host_id = str(message.id)[:MAX_HOST_ID_CHARS]
            is_opaque = role == SUMMARY and not keys  # Only its id tells it from another such summary.
            item = Item(message, host_id, digest(role, keys, host_id if is_opaque else ""), index)
            # Some hosts give an image a message of its own. With nothing to be compared by, it joins its neighbour.
            if not (keys and last_has_keys) and items and items[-1].message.role == role != SUMMARY:
                first = items.pop()
                item = first if last_has_keys else item
                item.message = replace(item.message, parts=first.message.parts + message.parts)
                last_has_keys = last_has_keys or bool(keys)
            else:
                last_has_keys = bool(keys)
            items.append(item)
        return items

    def _recordable(self, message: Message) -> tuple[Message, list[PartKey]]:
        parts, keys = [], []
        is_changed = False
        for original in message.parts:
            part = original
            try:
                if self.skip_tools and is_skipped(part, self.skip_tools):
                    continue
                if type(part) is Text and OPEN in part.text:
                    part = Text(drop_replies(part.text).strip())
                key = part_key(part)
            except InvalidInput as error:
                # One value that can't be stored must not end the run, or the recording of all that follows it.
                logger.warning("A part of a message is not recorded: %s", error)
                continue
            if self.redactors and key:
                part = self._redacted_part(part)
                key = part_key(part)
            if key:
                keys.append(key)
            if key or isinstance(part, Attachment):
                parts.append(part)
                is_changed = is_changed or part is not original
        if is_changed or len(parts) < len(message.parts):
            message = replace(message, parts=tuple(parts))
        if self.redactors and message.author and message.role != SUMMARY:
            message = replace(message, author=self._redacted(message.author))
        return message, keys

    def _redacted_part(self, part: Part) -> Part:
        match part:
            case Text():
                return Text(self._redacted(part.text))
            case Attachment():
                return replace(part, name=self._redacted(part.name), text=self._redacted(part.text))
            case ToolCall():
                return replace(part, arguments=self._redacted(plain_value(part.arguments)))
            case ToolResult():
                return replace(part, content=self._redacted(plain_value(part.content)))
        return part

    def _redacted(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self._redacted(key): self._redacted(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._redacted(item) for item in value]
        if value is None or isinstance(value, bool):
            return value
        text = str(value)  # A number too: a card's may be one.
        for redact in self.redactors:
            text = redact(text)
            if not isinstance(text, str):
                raise InvalidInput(f"redact= must take text and return text, but it returned {type(text).__name__}")
        return value if text == str(value) else text


def _plain_text(message: Message) -> str:
    """The text of a message that has nothing else, and needs no more work. Otherwise ""."""
    if len(message.parts) != 1 or type(part := message.parts[0]) is not Text or OPEN in part.text:
        return ""
    return part.text.strip()


def _summary_texts(summary: str | Sequence[str] | None) -> list[str]:
    texts = []
    for text in summary if isinstance(summary, list | tuple) else [summary]:
        if not isinstance(text, str | None):
            raise InvalidInput(f"summary must be the summary's text or a list of them, not a {type(text).__name__}")
        if text and text.strip():
            texts.append(text)
    return texts


def _with_summaries(lists: Sequence[Sequence[Message]], texts: Sequence[str]) -> list[list[tuple[int, Message]]]:
    """The lists with each summary as a message of its own, and each message with its index from before that."""
    numbered = [list(enumerate(messages)) for messages in lists]
    elsewhere = []
    for text in texts:
        found = [_mark_summary(messages, text) for messages in numbered]
        if not any(found):  # It is passed to the model in some other way, such as a `system` argument.
            elsewhere.append((-1, Message("", SUMMARY, text)))
    return [elsewhere + messages for messages in numbered]


def _mark_summary(messages: list[tuple[int, Message]], summary: str) -> bool:
    """Split the summary out of the message that holds it, in place, and say whether there was one."""
    wanted = summary.strip()
    places = [
        (at, place, part.text)
        for at, (_, message) in enumerate(messages)
        for place, part in enumerate(message.parts)
        if isinstance(part, Text) and wanted in part.text
    ]
    if not places:
        return False
    at, place, text = next((each for each in places if each[2].strip() == wanted), places[0])
    index, message = messages[at]
    if message.role != SUMMARY:
        before, _, after = text.partition(wanted)
        before, after = _LABEL.sub("", before, count=1).strip(), _CLOSING.sub("", after, count=1)
        has_more = before or after or len(message.parts) > 1  # Then the id stays with that.
        pieces = [
            replace(message, parts=(*message.parts[:place], Text(before))),
            Message("" if has_more else message.id, SUMMARY, summary),
            replace(message, parts=(Text(after), *message.parts[place + 1 :])),
        ]
        messages[at : at + 1] = [(index, piece) for piece in pieces]
    return True
