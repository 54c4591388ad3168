"""From the list that a host shows to what it holds and what its model gets."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from ..chat.messages import SUMMARY, Message, Text
from ..errors import InvalidInput
from ..formats import as_tracked
from ..formats.compaction import is_providers_summary, is_reply, last_cut


def translate(items: Iterable[object], summary: str | None = None) -> tuple[list[Message], list[Message] | None]:
    """Return what the host holds and, if a provider's compaction hides some of that, what its model gets."""
    messages = as_tracked(items)
    if summary is not None and not isinstance(summary, str):
        raise InvalidInput(f"summary must be the summary's text, not a {type(summary).__name__}")
    if summary and summary.strip():
        _mark_summary(messages, summary)
    cut = last_cut((message.role, message.author) for message in messages)
    if not cut:
        return messages, None
    return list(_held(messages)), messages[cut:]


def _held(messages: list[Message]) -> Iterator[Message]:
    """A provider's summary after replies replaces nothing in the list, so it must not suggest that any are missing."""
    has_replies = False
    for message in messages:
        has_replies = has_replies or is_reply(message.role)
        if not (has_replies and is_providers_summary(message.role, message.author)):
            yield message


def _mark_summary(messages: list[Message], summary: str) -> None:
    marker = Message("", SUMMARY, summary)
    for position, message in enumerate(messages):
        for index, part in enumerate(message.parts):
            if isinstance(part, Text) and summary.strip() in part.text:
                if message.role != SUMMARY:
                    before = replace(message, parts=message.parts[:index])
                    after = replace(message, parts=message.parts[index + 1 :])
                    messages[position : position + 1] = [it for it in (before, marker, after) if it.parts]
                return
    messages.insert(0, marker)
