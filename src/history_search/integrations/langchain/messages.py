"""Reading, labelling and translating the messages in a graph's state."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage, convert_to_messages

from ... import InvalidInput, Message
from ...formats import as_tracked

_SUMMARY_LABEL = {"lc_source": "summarization"}
"""What LangChain and deepagents put in a summary's `additional_kwargs`."""

_GENERATED_ID = re.compile(r"(lc_)?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
"""The id of a message that was given none: "6f1c0d52-8a3e-4c1b-9d77-0b5e2f4a9c10", with or without "lc_" before it."""


def state_value(state: object, key: str) -> Any:
    """A state is a dict, a dataclass or a Pydantic model. A missing key gives None."""
    return state.get(key) if isinstance(state, Mapping) else getattr(state, key, None)


def state_messages(state: object, key: str) -> list[BaseMessage]:
    messages = state_value(state, key)
    if messages is None:
        raise InvalidInput(f"the graph's state has no {key!r}: name the key of its messages with messages_key=")
    return convert_to_messages(messages)


def is_summary(message: BaseMessage) -> bool:
    return _SUMMARY_LABEL.items() <= message.additional_kwargs.items()


def as_summary(message: BaseMessage) -> BaseMessage:
    return message.model_copy(update={"additional_kwargs": message.additional_kwargs | _SUMMARY_LABEL})


def conversation(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """The messages without the system prompts."""
    return [message for message in messages if is_summary(message) or not isinstance(message, SystemMessage)]


def since_last_response(messages: Sequence[BaseMessage]) -> Sequence[BaseMessage]:
    """The prompts and tool results that the model has not answered yet."""
    for at in reversed(range(len(messages))):
        if isinstance(messages[at], AIMessage):
            return messages[at + 1 :]
    return messages


def translate(message: BaseMessage, *, keep_generated_id: bool = True) -> list[Message]:
    id = message.id or ""
    if not keep_generated_id and _GENERATED_ID.fullmatch(id):
        id = ""
    return [replace(translated, id=id) for translated in as_tracked([message])]


def translate_call(
    held: Sequence[BaseMessage], sent: Sequence[BaseMessage] | None, lasting_ids: Collection[str | None]
) -> tuple[list[Message], list[Message] | None]:
    """The `messages` and `sent` for `track`. A message that both lists hold is translated once.

    A generated id is left out unless it is among `lasting_ids`, or a message that was built anew would count as new.
    """
    translations = [translate(message, keep_generated_id=message.id in lasting_ids) for message in held]
    messages = list(chain.from_iterable(translations))
    if sent is None or conversation(sent) == conversation(held):
        return messages, None
    by_id = {message.id: (message, translated) for message, translated in zip(held, translations, strict=True)}
    view = []
    for message in sent:
        original, translated = by_id.get(message.id, (None, []))
        view += translated if message == original else translate(message, keep_generated_id=message.id in lasting_ids)
    return messages, view


def lasting_ids(held: Sequence[BaseMessage], *, is_checkpointed: bool) -> set[str | None]:
    """With no checkpointer, the app may build its history anew each turn, and so give old messages new ids.

    The ids of what is new in this request still help: they tell a prompt from an earlier one in the same words.
    """
    if is_checkpointed:
        return {message.id for message in held}
    newest = [*since_last_response(held[:-1]), *held[-1:]]  # The last message may be the response to them.
    return {message.id for message in (*filter(is_summary, held), *newest)}
