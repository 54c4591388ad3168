"""Finding one's way in a list of Pydantic AI's messages."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

from pydantic_ai.messages import (
    CompactionPart,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    TextContent,
    UserPromptPart,
)
from pydantic_ai.models import Model

from ... import Message
from ...formats import as_tracked
from ...host import SUMMARY

History: TypeAlias = Sequence[ModelMessage]


def as_messages(history: History, model: object) -> list[Message]:
    """The history as it is for this model: another provider's compaction hides nothing from it."""
    messages = as_tracked([_without_foreign_compactions(message, model) for message in history])
    # A harness summary's id is its request's time, which changes when requests are merged.
    return [replace(it, id="") if it.role == SUMMARY and not it.author else it for it in messages]


def _without_foreign_compactions(message: ModelMessage, model: object) -> ModelMessage:
    if not isinstance(message, ModelResponse) or not summaries([message]):
        return message
    parts = []
    for part in message.parts:
        is_accepted = isinstance(model, Model) and model.accepts_stateless_artifacts(message, part)
        if is_accepted or not isinstance(part, CompactionPart):
            parts.append(part)
    return replace(message, parts=parts)


def parts_of(history: History) -> list[object]:
    return [part for message in history for part in message.parts]


def same_parts(one: History, other: History) -> bool:
    """Consecutive requests are merged before they are sent, so the messages themselves may differ."""
    return parts_of(one) == parts_of(other)


def summaries(history: History) -> list[CompactionPart]:
    return [part for part in parts_of(history) if isinstance(part, CompactionPart)]


def has_new_summary(before: History, after: History) -> bool:
    known = summaries(before)
    return any(summary not in known for summary in summaries(after))


def from_last_response(history: History) -> History:
    for at in reversed(range(len(history))):
        if isinstance(history[at], ModelResponse):
            return history[at:]
    return history


def new_prompt(held: History, sent: History) -> UserPromptPart | None:
    """The user's words that wait for an answer, as the model gets them: a hook may have masked them, or added more."""
    if not (waiting := _waiting_prompts(held)):
        return None
    candidates = _waiting_prompts(sent)
    copies = [part for part in candidates if part.timestamp == waiting[-1].timestamp]
    return next(reversed(copies or candidates), None)


def _waiting_prompts(history: History) -> list[UserPromptPart]:
    return [part for part in parts_of(from_last_response(history)) if isinstance(part, UserPromptPart)]


def text_of(prompt: UserPromptPart) -> str:
    if isinstance(prompt.content, str):
        return prompt.content
    items = [item.content if isinstance(item, TextContent) else item for item in prompt.content]
    return "\n".join(item for item in items if isinstance(item, str))


def with_text_after(messages: list[ModelMessage], prompt: UserPromptPart, text: str | None) -> list[ModelMessage]:
    """The prompt is known by its time, as its text may be respelled. If a compaction took it, nothing is added."""
    for at, message in reversed(list(enumerate(messages))):
        if not (text and isinstance(message, ModelRequest)):
            continue
        for index, part in reversed(list(enumerate(message.parts, 1))):
            if isinstance(part, UserPromptPart) and part.timestamp == prompt.timestamp:
                parts = [*message.parts[:index], UserPromptPart(text, timestamp=part.timestamp), *message.parts[index:]]
                return [*messages[:at], replace(message, parts=parts), *messages[at + 1 :]]
    return messages
