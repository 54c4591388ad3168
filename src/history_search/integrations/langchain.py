"""LangChain's `create_agent`: one middleware adds the tool, the instructions and the recording."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, NotRequired
from weakref import WeakKeyDictionary

from ..chat.messages import SUMMARY, Id, Message, Part, Text, ToolCall, ToolResult, id_text
from ..errors import InvalidInput
from ..formats.attachments import attachment
from ..formats.fields import readable
from ..labels import TOOL_NAME
from ..recording import Redact
from ..tool.search_tool import SearchTool, parameters, query_text
from ..tool.wording import WORDING
from ._common import as_search, name_taken, needs_extra, report

with needs_extra("langchain"):
    from langchain.agents.middleware import (
        AgentMiddleware,
        AgentState,
        ExtendedModelResponse,
        ModelRequest,
        ModelResponse,
        RedactionRule,
    )
    from langchain.agents.middleware.types import PrivateStateAttr
    from langchain.tools import ToolRuntime
    from langchain_core.callbacks import BaseCallbackHandler
    from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
    from langchain_core.tools import StructuredTool
    from langchain_core.tracers.context import register_configure_hook
    from langgraph.config import get_config
    from langgraph.constants import CONFIG_KEY_CHECKPOINTER
    from langgraph.runtime import Runtime, get_runtime
    from langgraph.types import Command

__all__ = ["HistorySearchMiddleware"]

_PII_CHECKED = "pii_input_fingerprints"
"""The state key under which each `PIIMiddleware` lists the messages that it has checked."""


class _State(AgentState[Any]):
    # Checkpointed, so it follows forks and resumed runs. Streams show private keys too: no text may go here.
    history_search_head: NotRequired[Annotated[Id | None, PrivateStateAttr]]


@dataclass
class _Run:
    """The messages as one run last showed them, before other middleware could redact or drop any."""

    messages: Sequence[BaseMessage] = ()
    pii_checked: Mapping[str, Any] = field(default_factory=dict)
    sent: Sequence[BaseMessage] | None = None
    """What the model got last, and its response."""


class HistorySearchMiddleware(AgentMiddleware[_State, Any]):
    """Lets an agent search the part of its thread that it can no longer see.

        agent = create_agent(model, middleware=[..., HistorySearchMiddleware("chats.db")], checkpointer=...)

    `search` is an address, a store, an app's own source or a `HistorySearch`. `chat_id` takes the `Runtime` and names
    the chat; by default that is the thread id. `redact` is applied to every text before it is stored.
    """

    state_schema = _State

    def __init__(
        self, search: Any, *, chat_id: Callable[[Runtime[Any]], Id] | None = None, redact: Redact | None = None
    ) -> None:
        self.search = as_search(search, chat_id=chat_id, redact=redact)
        self._chat_id = chat_id
        self._redact = redact
        # Keyed by something that lives as long as a run, so that a failed one leaves no text behind.
        self._runs: WeakKeyDictionary[object, dict[str, _Run]] = WeakKeyDictionary()
        self.tools = [
            StructuredTool(
                name=TOOL_NAME,
                description=WORDING[self.search.language].description,
                args_schema=parameters(self.search.language),
                func=self._answer,
                coroutine=self._aanswer,
            )
        ]

    # The hooks. Each async one runs the same step as its twin, on a worker thread.

    def before_agent(self, state: _State, runtime: Runtime[Any]) -> None:
        self._chat(runtime)
        self._runs.setdefault(runtime.stream_writer, {})[_namespace(runtime)] = _Run(
            list(state["messages"]), _pii_checked(state)
        )

    async def abefore_agent(self, state: _State, runtime: Runtime[Any]) -> None:
        self.before_agent(state, runtime)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ExtendedModelResponse[Any]:
        request, head = self._before_call(request)
        with _ModelInput.watch(request.messages) as got:
            response = handler(request)
        return self._after_call(request, got.messages, response, head)

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ExtendedModelResponse[Any]:
        request, head = await asyncio.to_thread(self._before_call, request)
        with _ModelInput.watch(request.messages) as got:
            response = await handler(request)
        return await asyncio.to_thread(self._after_call, request, got.messages, response, head)

    def after_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        run = self._run(runtime)
        head = self._rescue(run, state, runtime)
        if run.sent is not None:  # Else the input may be unredacted yet; the next run records it.
            head = self._record(runtime, state["messages"], _view(run, state["messages"]), head).head_id
        self._runs[runtime.stream_writer].pop(_namespace(runtime), None)
        return {"history_search_head": head}

    async def aafter_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        return await asyncio.to_thread(self.after_agent, state, runtime)

    def _answer(self, runtime: ToolRuntime[Any, Any], **arguments: Any) -> str:
        return self._tool(runtime.state)(arguments)

    async def _aanswer(self, runtime: ToolRuntime[Any, Any], **arguments: Any) -> str:
        tool = await asyncio.to_thread(self._tool, runtime.state)
        return await tool.acall(arguments)

    # The steps

    def _before_call(self, request: ModelRequest[Any]) -> tuple[ModelRequest[Any], Id | None]:
        for tool in request.tools:
            name = tool.get("function", tool).get("name") if isinstance(tool, dict) else tool.name
            if name == TOOL_NAME and getattr(tool, "func", None) != self._answer:
                raise name_taken()
        head = self._rescue(self._run(request.runtime), request.state, request.runtime)
        return request.override(system_message=_extended(request.system_message, self.search.instructions)), head

    def _after_call(
        self, request: ModelRequest[Any], got: Sequence[BaseMessage], response: ModelResponse[Any], head: Id | None
    ) -> ExtendedModelResponse[Any]:
        if got and not any(self.search.instructions in message.text for message in got):
            report("a later middleware replaced the system prompt: list HistorySearchMiddleware after it")
        for message in response.result:
            if isinstance(message, AIMessage):
                _mend_our_calls(message)
        run, held = self._run(request.runtime), request.state["messages"]
        run.messages, run.pii_checked = [*held, *response.result], _pii_checked(request.state)
        run.sent = _after_provider_compaction([*(got or request.messages), *response.result])
        # The response is recorded by the next step, after middleware has redacted or edited it.
        head = self._record(request.runtime, held, run.sent, head).head_id
        return ExtendedModelResponse(response, Command(update={"history_search_head": head}))

    def _rescue(self, run: _Run, state: Mapping[str, Any], runtime: Runtime[Any]) -> Id | None:
        """Record what was dropped from the state since we last saw it, and return the head of the branch."""
        seen, run.messages = run.messages, state["messages"]
        now = {message.id: message for message in state["messages"]}
        head: Id | None = state.get("history_search_head")
        if all(message.id in now for message in seen):
            return head
        rules = _pii_checked(state)
        held = [now.get(message.id) or self._without_pii(message, rules, run.pii_checked) for message in seen]
        return self._record(runtime, held, None, head).head_id

    def _without_pii(self, message: BaseMessage, rules: Mapping[str, Any], checked: Mapping[str, Any]) -> BaseMessage:
        """Input that was summarised at once never shows us its redacted form, so apply the same rules here."""
        for rule in rules if isinstance(message, HumanMessage) else ():
            if message.id in checked.get(rule, ()):
                continue
            try:
                text, found = RedactionRule(rule.partition("[")[2][:-1]).resolve().apply(message.text)
            except ValueError:  # The app's own detector, which is out of our reach.
                if self._redact:
                    continue
                report(f"input summarised before the first model call is not recorded: pass {rule}'s rule as redact=")
                text, found = "", []
            if found or not text:
                message = message.model_copy(update={"content": text})
        return message

    def _tool(self, state: Mapping[str, Any]) -> SearchTool:
        runtime: Runtime[Any] = get_runtime()
        run, head = self._run(runtime), state.get("history_search_head")
        if run.sent is None and head is not None:  # Resumed after an interrupt: the view is the one stored there.
            return self.search.tool(self._chat(runtime), head_id=head)
        return self._record(runtime, state["messages"], _view(run, state["messages"]), head)

    def _record(
        self, runtime: Runtime[Any], held: Sequence[BaseMessage], sent: Sequence[BaseMessage] | None, after: Id | None
    ) -> SearchTool:
        # With no checkpointer the app passes the whole history each turn, and LangGraph may make up new ids for it.
        with_ids = get_config()["configurable"].get(CONFIG_KEY_CHECKPOINTER) is not None
        view = None if sent is None else _translate(sent, with_ids)
        chat_id = self._chat(runtime)
        return self.search._record(chat_id, _translate(held, with_ids), view, after=after, redact=self._redact)

    def _chat(self, runtime: Runtime[Any]) -> str:
        thread_id = runtime.execution_info and runtime.execution_info.thread_id
        if self._chat_id is None and thread_id is None:
            raise InvalidInput(
                'HistorySearchMiddleware needs to know the chat: pass config={"configurable": {"thread_id": ...}}, '
                "or give it a chat_id= function"
            )
        chat_id = id_text(self._chat_id(runtime) if self._chat_id else thread_id, "the chat id")
        # An agent run by a tool inherits its parent's thread, but has a conversation of its own.
        tool_calls = [node for node in _namespace(runtime).split("|") if node.partition(":")[0] == "tools"]
        return "|".join([chat_id, *tool_calls])

    def _run(self, runtime: Runtime[Any]) -> _Run:
        return self._runs.setdefault(runtime.stream_writer, {}).setdefault(_namespace(runtime), _Run())


class _ModelInput(BaseCallbackHandler):
    """Sees what the model really gets, whatever the middleware listed after ours does to the request."""

    run_inline = True

    def __init__(self, offered: Sequence[BaseMessage]) -> None:
        self._ids = {message.id for message in offered}
        self.messages: Sequence[BaseMessage] = ()

    @classmethod
    @contextmanager
    def watch(cls, offered: Sequence[BaseMessage]) -> Iterator[_ModelInput]:
        token = _watcher.set(watcher := cls(offered))
        try:
            yield watcher
        finally:
            _watcher.reset(token)

    def on_chat_model_start(self, serialized: Any, messages: list[list[BaseMessage]], **details: Any) -> None:
        # Middleware may ask a model of its own, but it does not offer that one our tool.
        got, offered = messages[0], str(details.get("invocation_params"))
        if TOOL_NAME in offered or (not self.messages and any(message.id in self._ids for message in got)):
            self.messages = got


_watcher: ContextVar[_ModelInput | None] = ContextVar("history_search_model_input", default=None)
register_configure_hook(_watcher, inheritable=False)


def _namespace(runtime: Runtime[Any]) -> str:
    """The agent's place among nested graphs; empty at the top."""
    return runtime.execution_info.checkpoint_ns.rpartition("|")[0] if runtime.execution_info else ""


def _pii_checked(state: Mapping[str, Any]) -> Mapping[str, Any]:
    return state.get(_PII_CHECKED) or {}


def _extended(system: SystemMessage | None, instructions: str) -> SystemMessage:
    """Blocks stay blocks, or they would lose their cache markers."""
    if system is None or not system.content:
        return SystemMessage(instructions)
    if isinstance(system.content, str):
        return system.model_copy(update={"content": f"{system.content}\n\n{instructions}"})
    return system.model_copy(update={"content": [*system.content, {"type": "text", "text": instructions}]})


def _mend_our_calls(message: AIMessage) -> None:
    """Arguments that are not a JSON object would end the run, and a key such as "self" would fail the call."""
    for call in [call for call in message.invalid_tool_calls if call["name"] == TOOL_NAME]:
        message.invalid_tool_calls.remove(call)
        arguments = {"query": query_text(call["args"])}
        message.tool_calls.append({"type": "tool_call", "id": call["id"], "name": TOOL_NAME, "args": arguments})
    for valid in message.tool_calls:
        if valid["name"] == TOOL_NAME and valid["args"].keys() != {"query"}:
            valid["args"] = {"query": query_text(valid["args"])}


def _view(run: _Run, held: Sequence[BaseMessage]) -> Sequence[BaseMessage]:
    """What the model got last, then its response as the state now has it, and all that came after."""
    if run.sent is None:
        return _after_provider_compaction(held)
    responses = [at for at, message in enumerate(held) if isinstance(message, AIMessage)]
    since = held[responses[-1] :] if responses else ()
    ids = {message.id for message in since}
    return _after_provider_compaction([*(message for message in run.sent if message.id not in ids), *since])


def _after_provider_compaction(messages: Sequence[BaseMessage]) -> Sequence[BaseMessage]:
    """The state stays whole, but the provider shows its model nothing from before its last compaction block."""
    for at in reversed(range(len(messages))):
        if isinstance(messages[at], AIMessage) and any(map(_is_compaction, messages[at].content)):
            return messages[at:]
    return messages


def _is_compaction(block: Any) -> bool:
    if isinstance(block, dict) and block.get("type") == "non_standard":
        block = block.get("value")
    # An empty block is a compaction that failed.
    is_block = isinstance(block, dict) and block.get("type") == "compaction"
    return is_block and bool(block.get("content") or block.get("encrypted_content"))


def _translate(messages: Sequence[BaseMessage], with_ids: bool) -> list[Message]:
    translated = []
    tools: dict[str | None, str] = {}
    for message in messages:
        parts = list(_read_blocks(message))
        if message.additional_kwargs.get("lc_source") == "summarization":
            role = SUMMARY
        elif isinstance(message, AIMessage):
            role = "assistant"
            for call in message.tool_calls:
                parts.append(ToolCall(call["name"], call["args"], call_id=call["id"]))
                tools[call["id"]] = call["name"]
        elif isinstance(message, ToolMessage):
            role, call_id = "tool", message.tool_call_id
            text = "\n".join(part.text for part in parts if isinstance(part, Text))
            name, failed = message.name or tools.get(call_id, ""), message.status == "error"
            parts = [part for part in parts if not isinstance(part, Text)]
            parts.insert(0, ToolResult(name, text, call_id=call_id, is_error=failed))
        else:
            role = "user" if isinstance(message, HumanMessage) else getattr(message, "role", "system")
        author = None if role == "tool" else message.name
        translated.append(Message((with_ids and message.id) or "", role, parts, author=author))
    return translated


def _read_blocks(message: BaseMessage) -> Iterator[Part]:
    blocks: Sequence[Any] = message.content_blocks
    for block in blocks:
        match block["type"]:
            case "text":
                yield Text(block.get("text") or "")
            case "server_tool_call":
                yield ToolCall(block.get("name") or "", block.get("args"), call_id=block.get("id"))
            case "server_tool_result":
                yield ToolResult("", readable(block.get("output")), call_id=block.get("tool_call_id"))
            case "text-plain" | "file":
                extras = block.get("extras") or {}
                extras = extras.get("extras", extras)  # In the copy that callbacks get, they are nested once more.
                name = block.get("title") or block.get("filename") or extras.get("filename")
                file = attachment({"title": name, "media_type": block.get("mime_type"), "data": block.get("base64")})
                yield replace(file, name=file.name or block.get("url"), text=block.get("text") or file.text)
            case "non_standard" if isinstance(message, ToolMessage):
                yield Text(json.dumps(readable(block["value"]), ensure_ascii=False, default=str))
