"""One call of the model: what we add to the request, what the model really gets, and what we mend in its response."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage, SystemMessage
from langchain_core.tracers.context import register_configure_hook

from ...host import TOOL_NAME, query_text

_M = TypeVar("_M", bound=BaseMessage)


def with_instructions(system: SystemMessage | None, instructions: str) -> SystemMessage:
    if system is None or not system.content:
        return SystemMessage(instructions)
    return with_text(system, instructions)


def with_text(message: _M, text: str) -> _M:
    """A copy with the text at its end. Blocks stay blocks, or they would lose their cache markers."""
    if isinstance(message.content, str):
        return message.model_copy(update={"content": f"{message.content}\n\n{text}"})
    return message.model_copy(update={"content": [*message.content, {"type": "text", "text": text}]})


def without_text(message: _M, text: str) -> _M:
    """Undo `with_text`."""
    if isinstance(message.content, str):
        return message.model_copy(update={"content": message.content.replace(f"\n\n{text}", "")})
    blocks = [block for block in message.content if isinstance(block, str) or block.get("text") != text]
    return message.model_copy(update={"content": blocks})


def mend_our_calls(message: BaseMessage) -> list[str | None]:
    """Give each call of our tool a plain query, and return the ids of those calls.

    Arguments that are not a JSON object would end the run, and a key such as "self" would fail the call.
    """
    if not isinstance(message, AIMessage):
        return []
    for invalid in [call for call in message.invalid_tool_calls if call["name"] == TOOL_NAME]:
        message.invalid_tool_calls.remove(invalid)
        arguments = {"query": query_text(invalid["args"])}
        message.tool_calls.append({"type": "tool_call", "id": invalid["id"], "name": TOOL_NAME, "args": arguments})
    calls = [call for call in message.tool_calls if call["name"] == TOOL_NAME]
    for call in calls:
        if call["args"].keys() != {"query"}:
            call["args"] = {"query": query_text(call["args"])}
    return [call["id"] for call in calls]


def may_compact(response: BaseMessage) -> bool:
    """Whether it may hold a provider's compaction block, which hides from the model what the request held."""
    kinds = [block.get("type") for block in response.content if isinstance(block, dict)]
    return "compaction" in kinds or "non_standard" in kinds


class ModelInput(BaseCallbackHandler):
    """Sees what the model really gets, whatever later middleware or a chain does to the messages that we offer."""

    run_inline = True

    def __init__(self, offered: Sequence[BaseMessage]) -> None:
        self._ids = {message.id for message in offered}
        self.messages: Sequence[BaseMessage] = ()

    @classmethod
    @contextmanager
    def watch(cls, offered: Sequence[BaseMessage]) -> Iterator[ModelInput]:
        watcher = cls(offered)
        token = _watcher.set(watcher)
        try:
            yield watcher
        finally:
            _watcher.reset(token)

    def on_chat_model_start(self, serialized: Any, messages: list[list[BaseMessage]], **details: Any) -> None:
        # Middleware may ask a model of its own, but it does not offer that one our tool.
        has_our_tool = TOOL_NAME in str(details.get("invocation_params"))
        # Some models don't report their tools. Then the first call with any of our messages counts.
        is_first = not self.messages and any(message.id in self._ids for message in messages[0])
        if has_our_tool or is_first:
            self.messages = messages[0]


_watcher: ContextVar[ModelInput | None] = ContextVar("history_search_model_input", default=None)
register_configure_hook(_watcher, inheritable=False)
