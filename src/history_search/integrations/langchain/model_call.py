"""One call of the model: what the state holds, what the model really gets and writes, and what we add to that."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, convert_to_messages
from langchain_core.outputs import ChatGeneration, LLMResult
from langchain_core.tracers.context import register_configure_hook

from ... import InvalidInput, Message, ToolCall, ToolResult
from ...formats import after_context_editing, as_tracked
from ...host import TOOL_NAME, Chat, Integration, query_text

Summary: TypeAlias = str | Sequence[str] | None

SUMMARY_LABEL = {"lc_source": "summarization"}
"""What LangChain and deepagents put in a summary's `additional_kwargs`."""

_GENERATED_ID = re.compile(r"(lc_)?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
"""The id of a message that was given none: a UUID, with or without "lc_" before it."""


# Messages


def state_value(state: object, key: str) -> Any:
    """A state is a dict, a dataclass or a Pydantic model. A missing key gives None."""
    return state.get(key) if isinstance(state, Mapping) else getattr(state, key, None)


def state_messages(state: object, key: str) -> list[BaseMessage]:
    messages = state_value(state, key)
    if messages is None:
        raise InvalidInput(f"the graph's state has no {key!r}: name the key of its messages with messages_key=")
    return convert_to_messages(messages)


def is_summary(message: BaseMessage) -> bool:
    return SUMMARY_LABEL.items() <= message.additional_kwargs.items()


def is_system_prompt(message: BaseMessage) -> bool:
    return isinstance(message, SystemMessage) and not is_summary(message)


def translate(messages: Sequence[BaseMessage], *, is_checkpointed: bool = True) -> list[Message]:
    """With no checkpointer, the app may build its history anew each turn, so a generated id says nothing."""
    translated = []
    for message in messages:
        id = message.id or ""
        if not is_checkpointed and _GENERATED_ID.fullmatch(id):
            id = ""
        translated += [replace(each, id=id) for each in as_tracked([message])]
    return translated


def with_instructions(system: BaseMessage | None, instructions: str) -> BaseMessage:
    if system is None or not system.content:
        return SystemMessage(instructions)
    return system.model_copy(update={"content": _content_with(system, instructions)})


def _content_with(message: BaseMessage, text: str) -> str | list[Any]:
    """The content with the text in it once. Blocks stay blocks, or they would lose their cache markers."""
    if text in message.text:
        return message.content
    if isinstance(message.content, str):
        return f"{message.content}\n\n{text}"
    return [*message.content, {"type": "text", "text": text}]


def _mend_our_calls(message: BaseMessage) -> None:
    """Arguments that are not a JSON object would end the run, and a key such as "self" would fail the call."""
    if not isinstance(message, AIMessage):
        return
    for invalid in [call for call in message.invalid_tool_calls if call["name"] == TOOL_NAME]:
        message.invalid_tool_calls.remove(invalid)
        arguments = {"query": query_text(invalid["args"])}
        message.tool_calls.append({"type": "tool_call", "id": invalid["id"], "name": TOOL_NAME, "args": arguments})
    for call in message.tool_calls:
        if call["name"] == TOOL_NAME and call["args"].keys() != {"query"}:
            call["args"] = {"query": query_text(call["args"])}


@dataclass
class Run:
    """What one run of one agent keeps between its steps. It holds chat text, so it must stay out of the state."""

    integration: Integration
    chat: Chat
    is_checkpointed: bool
    held: Sequence[BaseMessage] = ()
    """What the state held when we last saw it."""
    compacted: bool = False
    """Whether the app has said that a compaction took what the state has lost since."""
    wrote: Sequence[Message] = ()
    """The model's last response, while it waits to be recorded: output hooks may yet mask or refuse it."""
    _translated: dict[int, tuple[BaseMessage, object, list[Message]]] = field(default_factory=dict)
    """By the object's identity: the message, what it said then, and its translation."""

    def translate(self, messages: Sequence[BaseMessage], *, keep: bool = True) -> list[Message]:
        """Each message is read once in a run, unless a hook changes it in place. A request's copies are not kept."""
        translated = []
        for message in messages:
            _, said, translation = self._translated.get(id(message), (None, None, []))
            if said != _written(message):
                translation = translate([message], is_checkpointed=self.is_checkpointed)
                if keep:
                    self._translated[id(message)] = message, deepcopy(_written(message)), translation
            translated += translation
        return translated

    def record_response(self, held: Sequence[BaseMessage], sent: Sequence[Message] = ()) -> None:
        """Record the waiting response, unless the request `sent` will, or a guard has removed it."""
        if all(message in sent for message in self.wrote):
            return
        ids = {message.id for message in held}
        if any(message.id in ids for message in self.wrote):
            self.chat.observe(self.translate(held), wrote=self.wrote)
        elif any(map(is_summary, held)) and not any(message.id in ids for message in self.held[-1:]):
            # A summary took it, with results that we never saw. These stand for them, so that replies admit the gap.
            calls = [part for message in self.wrote for part in message.parts if isinstance(part, ToolCall)]
            results = [Message("", "tool", [ToolResult(call.name, "unsent", call_id=call.call_id)]) for call in calls]
            self.chat.observe([*self.translate(self.held), *self.wrote, *results], wrote=self.wrote)

    # With `search_unsent`, what a compaction takes is stored even if no request held it. That needs the next request.

    def defers_compaction(self, held: Sequence[BaseMessage]) -> bool:
        """Keep the list for that request, if one is due."""
        if not self.integration.search.search_unsent or not held or isinstance(held[-1], AIMessage):
            return False
        self.held, self.compacted = self.before_compaction(held) or held, True
        return True

    def before_compaction(self, held: Sequence[BaseMessage]) -> list[BaseMessage]:
        """The state's messages with those put back that it has lost since we saw it. Empty if there is no need."""
        before, now = {each.id: each for each in self.held}, {each.id: each for each in held}
        if not self.integration.search.search_unsent or before.keys() <= now.keys():
            return []
        if self.held[-1].id not in now and not any(map(is_summary, held)):  # A guard has removed the end.
            return []
        return list((before | {id: each for id, each in now.items() if id in before or not is_summary(each)}).values())


# The last point before the model


class ModelCall(BaseCallbackHandler):
    """Sees the chat model's own input and output, whatever later middleware or a chain does to either.

    A callback is the only public hook that runs after all of those, on whichever model they choose.
    """

    run_inline = True
    raise_error = True

    def __init__(self, run: Run, held: Sequence[BaseMessage], summary: Summary = None) -> None:
        self.run = run
        self.held = held
        self.summary = summary
        self.sent: list[Message] | None = None
        """None until the agent's model is called. A hook may answer in its place, or ask a model of its own."""
        self._certainty = 0
        self._recorded: list[Message] | None = None
        self._context_management: Any = None
        self._outputs: list[tuple[object, object]] | None = None
        self._chain_id: object = None
        self._copies: dict[str | None, BaseMessage] = {}

    @contextmanager
    def watching(self) -> Iterator[None]:
        token = _watcher.set(self)
        try:
            yield
        finally:
            _watcher.reset(token)

    # The request

    def on_chat_model_start(self, serialized: Any, messages: list[list[BaseMessage]], **details: Any) -> None:
        if self._take(messages[0], details):
            self._add_recalled(self.record(), messages[0])

    def on_chain_start(self, serialized: Any, inputs: Any, **details: Any) -> None:
        if self._stands_for_model(inputs, details):
            self.on_chat_model_start(serialized, [inputs])

    def _stands_for_model(self, inputs: object, details: Mapping[str, Any]) -> bool:
        """A model's `bind_tools` may return a plain runnable, which reports as a chain."""
        if self.sent is not None or not isinstance(inputs, list) or not self._has_instructions(inputs):
            return False
        self._chain_id = details["run_id"]
        return True

    def _has_instructions(self, messages: Sequence[Any]) -> bool:
        instructions = self.run.integration.search.instructions
        return any(instructions in each.text for each in messages if is_system_prompt(each))

    def _take(self, messages: Sequence[BaseMessage], details: Mapping[str, Any]) -> bool:
        """Keep this input if it is the likeliest so far to be the agent's request, and say whether to record it now."""
        self._outputs = self._outputs or []
        options = details.get("invocation_params") or {}
        has_tool = TOOL_NAME in str(options)  # Some models don't report their tools.
        has_instructions = self._has_instructions(messages)
        certainty = 2 * has_tool + has_instructions
        if certainty < self._certainty or (not certainty and self.sent is None):
            return False
        self._certainty = certainty
        self.sent = self.run.translate(messages, keep=False)  # At once: a hook may change them in place afterwards.
        self._context_management = options.get("context_management")
        # In doubt it waits for the response, as a likelier one may follow. Recall cannot wait.
        return has_tool or (has_instructions and self.run.integration.recall)

    def record(self) -> dict[int, str]:
        """Record the request, unless that is done, and return what is recalled for its prompts."""
        if self.sent is None or self.sent is self._recorded:
            return {}
        self.run.record_response(self.held, self.sent)
        before = self.run.before_compaction(self.held)
        texts = self.run.chat.request(self.run.translate(before or self.held), self.sent, summary=self.summary)
        if before:
            self.run.chat.observe(self.run.translate(self.held), summary=self.summary, compacted=self.run.compacted)
        self._recorded, self.run.held = self.sent, self.held
        return texts

    # Recall. A callback cannot replace a message, so it changes the prompt in place, and the model must get a copy.

    def with_prompts_copied(self, messages: Sequence[BaseMessage]) -> list[Any]:
        if not self.run.integration.recall:
            return list(messages)
        copies = [each.model_copy() if isinstance(each, HumanMessage) else each for each in messages]
        self._copies |= {each.id: each for each in copies}
        return copies

    def _add_recalled(self, texts: Mapping[int, str], messages: Sequence[BaseMessage]) -> None:
        if not texts:
            return
        origins = [message for message in messages for _ in as_tracked([message])]
        for index, text in texts.items():
            prompt = origins[index]
            prompt.content = _content_with(prompt, text)
            # Of a prompt that holds an image or a file, callbacks get one more copy.
            if isinstance(prompt.content, list) and (copy := self._copies.get(prompt.id)):
                copy.content = _content_with(copy, text)

    # The response

    def on_llm_end(self, response: LLMResult, **details: Any) -> None:
        messages = [each.message for each in response.generations[0] if isinstance(each, ChatGeneration)]
        self._outputs = [*(self._outputs or ()), *deepcopy([_written(message) for message in messages])]

    def on_chain_end(self, outputs: Any, **details: Any) -> None:
        if details["run_id"] == self._chain_id:
            self._outputs = [*(self._outputs or ()), deepcopy(_written(outputs))]

    def finish(self, response: Sequence[BaseMessage]) -> list[Message]:
        """Read the response, mend it, record the request, and return what of the response the model wrote just so.

        A hook may have put back into it what it had masked in the request.
        """
        own = [message for message in response if self._outputs is None or _written(message) in self._outputs]
        for message in response:
            report = message.response_metadata.get("context_management")
            if self.sent and isinstance(report, dict) and report.get("applied_edits"):  # By Anthropic's server.
                self.sent = after_context_editing(self.sent, message.response_metadata, self._context_management)
            _mend_our_calls(message)
        self.record()
        return [] if self.sent is None else self.run.translate(own)


class AsyncModelCall(ModelCall):
    async def on_chat_model_start(  # type: ignore[override]
        self, serialized: Any, messages: list[list[BaseMessage]], **details: Any
    ) -> None:
        if self._take(messages[0], details):
            self._add_recalled(await self.run.integration.in_thread(self.record), messages[0])

    async def on_chain_start(self, serialized: Any, inputs: Any, **details: Any) -> None:  # type: ignore[override]
        if self._stands_for_model(inputs, details):
            await self.on_chat_model_start(serialized, [inputs])


def _written(message: BaseMessage) -> tuple[object, object]:
    return message.content, getattr(message, "tool_calls", None)


_watcher: ContextVar[ModelCall | None] = ContextVar("history_search_model_call", default=None)
register_configure_hook(_watcher, inheritable=False)
