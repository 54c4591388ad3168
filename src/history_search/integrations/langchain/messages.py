"""Reading and labelling the messages in a graph's state."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, convert_to_messages

from ... import InvalidInput

_SUMMARY_LABEL = {"lc_source": "summarization"}
"""What LangChain and deepagents put in a summary's `additional_kwargs`."""

_GENERATED_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
"""The id that LangGraph gives a message that has none, such as "6f1c0d52-8a3e-4c1b-9d77-0b5e2f4a9c10"."""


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


def since_last_response(messages: Sequence[BaseMessage]) -> Sequence[BaseMessage]:
    """The prompts and tool results that the model has not answered yet."""
    for at in reversed(range(len(messages))):
        if isinstance(messages[at], AIMessage):
            return messages[at + 1 :]
    return messages


def without_generated_ids(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """For a history that the app passes anew each turn: a generated id would be another one each time."""
    return [
        message.model_copy(update={"id": None}) if _GENERATED_ID.fullmatch(message.id or "") else message
        for message in messages
    ]
