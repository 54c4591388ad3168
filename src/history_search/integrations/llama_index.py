"""LlamaIndex: `with_history_search(agent)`. See docs/frameworks-in-place.md.

LlamaIndex has no hooks, so the public `init_run`, `take_step` and `finalize` are wrapped. Its messages have no ids, and
their `additional_kwargs` may reach the provider, so what we note of a chat is kept beside it, in its memory's store.
"""

# No postponed annotations here: `FunctionTool` finds the `Context` parameter by its class.
import ast
import json
import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial, wraps
from hashlib import sha256
from inspect import isawaitable
from types import MethodType
from typing import Any, TypeVar
from uuid import uuid4

from .. import Attachment, InvalidInput, Message, Text, ToolCall, ToolResult
from ..formats import as_tracked
from ..host import (
    SUMMARY,
    TOOL_NAME,
    Id,
    Integration,
    Part,
    Redact,
    Searchable,
    name_taken,
    needs_extra,
    query_text,
    warn,
)
from ._in_place import InPlaceChat, SessionHistory, digest

with needs_extra("llama-index"):
    from llama_index.core.agent.workflow import AgentOutput, AgentWorkflow, FunctionAgent, ReActAgent
    from llama_index.core.base.llms import types as blocks
    from llama_index.core.llms import LLM, ChatMessage, TextBlock
    from llama_index.core.memory import BaseMemory, ChatSummaryMemoryBuffer, Memory
    from llama_index.core.memory.types import DEFAULT_CHAT_STORE_KEY
    from llama_index.core.tools import FunctionTool, ToolMetadata, ToolOutput
    from llama_index.core.workflow import Context
    from pydantic import Field, create_model

__all__ = ["SessionHistory", "with_history_search"]

_Agent = FunctionAgent | ReActAgent
_Runnable = TypeVar("_Runnable", bound=_Agent | AgentWorkflow)

_STATE = "history_search"
_START = "history_search_start"
"""In the context, from a run's start until its first request: what `_watch_start` saw."""

# A step of a ReAct agent, which saves a whole turn as one text. What stands between two steps is a tool's result.
_REACT_STEP = re.compile(
    r"^Thought: (?P<thought>(?:(?!^Thought: ).)*?)\n"
    r"(?:Action: (?P<tool>[^\n]*)\nAction Input: (?P<arguments>[^\n]*)|Answer: (?=(?P<answer>.*)))",
    re.DOTALL | re.MULTILINE,
)
_OBSERVATION = "Observation: "


def with_history_search(
    agent: _Runnable,
    search: "Searchable | None" = None,
    *,
    chat_id: Callable[[Context], Id | Awaitable[Id]] | None = None,
    redact: Redact | None = None,
    recall: bool = False,
) -> _Runnable:
    """Let an agent, or each agent of a workflow, search what it can no longer see. Changes `agent` and returns it.

    search: leave it out to read the memory in place, or pass `HistorySearch(SessionHistory(), ...)` for other
        settings. With an address or a store the chat is recorded, for a memory that deletes old messages.
    chat_id: takes the run's `Context`, and may be async. By default, the memory's session id or key.
    redact: applied to every text before it is stored or searched.
    recall: add quotes that bear on the user's prompt to the request, without waiting for the model to search.
    """
    options: dict[str, Any] = {"chat_id": chat_id, "redact": redact, "recall": recall}
    integration = Integration(SessionHistory() if search is None else search, **options)
    members = list(agent.agents.values()) if isinstance(agent, AgentWorkflow) else [agent]
    for hooks in [_Hooks(integration, member, agent) for member in members]:
        hooks.install()
    if not integration.reads_own_source:
        vars(agent)["init_run"] = MethodType(_watch_start(type(agent).init_run, is_named=chat_id is not None), agent)
    return agent


def _watch_start(init_run: Callable[..., Awaitable[Any]], *, is_named: bool) -> Callable[..., Awaitable[Any]]:
    """Only a run's first step sees how the history came, and what a summary buffer held before it was read."""

    @wraps(init_run)
    async def watched(self: object, ctx: Context, ev: Any) -> Any:
        memory = await ctx.store.get("memory", default=None) or ev.get("memory")
        history, prompt = ev.get("chat_history"), ev.get("user_msg")
        if history and not (memory or is_named):
            warn("a `chat_history` names no chat, so each run is stored anew: pass chat_id=, or leave the store out")
        start: dict[str, Any] = {"is_from_memory": not history}
        if isinstance(getattr(memory, "primary_memory", memory), ChatSummaryMemoryBuffer):
            prompts = [ChatMessage(prompt) if isinstance(prompt, str) else prompt] if prompt else []
            start["messages"] = [*(history or await memory.aget_all()), *prompts]
        await ctx.store.set(_START, start)
        return await init_run(self, ctx, ev)

    return watched


class _Hooks:
    """What is added to one agent."""

    def __init__(self, integration: Integration, agent: object, workflow: object) -> None:
        if not isinstance(agent, _Agent):
            raise InvalidInput(f"expected a FunctionAgent, ReActAgent or AgentWorkflow, not a {type(agent).__name__}")
        if any(tool.metadata.name == TOOL_NAME for tool in agent.tools or () if hasattr(tool, "metadata")):
            raise name_taken()
        self.integration, self.agent, self.workflow = integration, agent, workflow

    def install(self) -> None:
        search = self.integration.search
        query = Field(description=search.parameters["properties"]["query"].get("description"))
        metadata = ToolMetadata(search.description, TOOL_NAME, create_model(TOOL_NAME, query=(str, query)))
        self.agent.tools = [*(self.agent.tools or ()), _SearchTool(async_fn=self.answer, metadata=metadata)]
        vars(self.agent).update(take_step=self.take_step, finalize=self.finalize)

    async def take_step(self, ctx: Context, llm_input: list[ChatMessage], tools: Any, memory: Any) -> AgentOutput:
        step = await _Step.load(self, ctx)
        # On a copy, since other chats run on this agent meanwhile.
        agent = self.agent.model_copy(update={"llm": _WatchedLLM(self.agent.llm, partial(step.request, llm_input))})
        try:
            output = await type(agent).take_step(agent, ctx, llm_input, tools, memory)  # type: ignore[arg-type]
            await step.note_response(output)
        finally:
            await step.save()
        return output

    async def finalize(self, ctx: Context, output: AgentOutput, memory: BaseMemory) -> AgentOutput:
        step = None if self.integration.reads_own_source else await _Step.load(self, ctx)
        output = await type(self.agent).finalize(self.agent, ctx, output, memory)  # type: ignore[arg-type]
        if step:
            await step.record_end()
            await step.save()
        return output

    async def answer(self, run_context: Context, query: str) -> str:
        """All comes from the saved state, as the run may have been resumed elsewhere since the model asked."""
        step = await _Step.load(self, run_context)
        if isinstance(step.chat, InPlaceChat):
            step.chat.resume(step.held)
        return await step.chat.tool.acall(query)


class _SearchTool(FunctionTool):
    """Takes whatever arguments the model sent."""

    async def acall(self, /, *_: Any, **arguments: Any) -> ToolOutput:
        context = arguments.pop("run_context")
        return await super().acall(run_context=context, query=query_text(arguments))


class _WatchedLLM:
    """The agent's LLM, with a last look at each of the agent's requests."""

    def __init__(self, llm: LLM, request: Callable[[Sequence[ChatMessage]], Awaitable[list[ChatMessage]]]) -> None:
        self._llm, self._request = llm, request

    def __getattr__(self, name: str) -> Any:
        method = getattr(self._llm, name)

        async def with_tools(*arguments: Any, chat_history: Sequence[ChatMessage], **options: Any) -> Any:
            return await method(*arguments, chat_history=await self._request(chat_history), **options)

        async def react(messages: Sequence[ChatMessage], **options: Any) -> Any:
            # An app's own call, such as a guard's, does not list the tools.
            lists_tools = any(it.role == "system" and TOOL_NAME in (it.content or "") for it in messages)
            return await method(await self._request(messages) if lists_tools else messages, **options)

        if name in ("achat_with_tools", "astream_chat_with_tools"):
            return with_tools
        return react if name in ("achat", "astream_chat") else method


class _Step:
    """A chat as its memory and the run's context hold it now."""

    @classmethod
    async def load(cls, hooks: _Hooks, ctx: Context) -> "_Step":
        state = _State(ctx, await ctx.store.get("memory"))
        if state.is_summary_buffer and isinstance(hooks.integration.source, SessionHistory):
            raise InvalidInput('a summary buffer deletes old messages: use with_history_search(agent, "chats.db")')
        await state.load()
        state.note_opening((await ctx.store.get(_START, default={})).get("messages", []))
        name_chat = hooks.integration.name_chat
        chat_id = name_chat(ctx) if name_chat else state.default_chat_id()
        step = cls(hooks, ctx, state, await chat_id if isawaitable(chat_id) else chat_id)
        await step._hold(await state.memory.aget_all())
        return step

    def __init__(self, hooks: _Hooks, ctx: Context, state: "_State", chat_id: Id) -> None:
        self._hooks, self._ctx, self._state = hooks, ctx, state
        self._saved: list[ChatMessage] = []
        self._summary: str | None = None
        self._has_requested = False
        self.held: list[Message] = []
        self.chat = (
            InPlaceChat(hooks.integration, chat_id, state.values.setdefault("notes", {}), lambda: self.held)
            if hooks.integration.reads_own_source
            else hooks.integration.chat(chat_id, token=state.values.get("token"))
        )

    async def _hold(self, saved: Sequence[ChatMessage]) -> None:
        self._saved, self._summary = list(saved), self._state.summary_in(saved)
        self.held = self._read([*saved, *await self._unsaved()])
        if isinstance(self.chat, InPlaceChat):
            self.held = list(_with_prompt_ids(self.held))
            self.chat.begin(self.held)

    async def _unsaved(self) -> list[ChatMessage]:
        """This turn's calls and results, which the memory gets only when the turn ends."""
        agent = self._hooks.agent
        if isinstance(agent, FunctionAgent):
            return list(await self._ctx.store.get(agent.scratchpad_key, default=[]))
        steps = await self._ctx.store.get(agent.reasoning_key, default=[])
        return [ChatMessage(role="assistant", content="\n".join(it.get_content() for it in steps))] if steps else []

    def _read(self, messages: Sequence[ChatMessage]) -> list[Message]:
        return [message for _, message in _read(messages, self._state.summary_in(messages))]

    async def request(self, from_memory: Sequence[ChatMessage], messages: Sequence[ChatMessage]) -> list[ChatMessage]:
        """Note what the model gets, and return that with our instructions and any recalled text."""
        self._has_requested = True
        view = list(_read(self._without_memory_blocks(messages, from_memory), self._summary))
        texts = await self._note_request([message for _, message in view])
        messages = list(messages)
        for index, text in texts.items():
            at = view[index][0]
            messages[at] = _with_text(messages[at], text)
        if not messages or messages[0].role != "system":
            messages.insert(0, ChatMessage(role="system"))
        messages[0] = _with_text(messages[0], self._hooks.integration.search.instructions)
        return messages

    async def _note_request(self, sent: list[Message]) -> dict[int, str]:
        vouched = not self._has_hooks()
        if isinstance(self.chat, InPlaceChat):
            return await self.chat.arequest(self.held, sent, vouched=vouched)
        start = await self._ctx.store.get(_START, default={})
        await self._ctx.store.set(_START, {})
        before = self._read(start.get("messages", []))
        is_compacted = self.held[: len(before)] != before
        held = before if is_compacted else self.held
        if start and [message.role for message in held] == ["user"]:
            was_reset = start["is_from_memory"] and "token" in self._state.values and not self._state.may_empty_itself
            self.chat.began_empty(erase=was_reset)
        texts = await self.chat.arequest(held, sent, vouched=vouched)
        if is_compacted:
            await self.chat.aobserve(self.held, compacted=True)
        return texts

    async def note_response(self, output: AgentOutput) -> None:
        """A hook may drop a call before any request holds it. An answer is recorded when the turn ends."""
        held = self._read([*self._saved, *await self._unsaved()])
        if not self._has_requested:
            warn("the agent's take_step did not call the agent's LLM, so what its model gets is not searched")
        elif isinstance(self.chat, InPlaceChat):
            self.chat.response(_last_response(held[len(self.held) :]))
        elif output.tool_calls:
            await self.chat.aobserve(held, wrote=_last_response(held))

    async def record_end(self) -> None:
        """A summary may take the last answer's place before any request holds it."""
        assert not isinstance(self.chat, InPlaceChat)
        held = self._read(await self._state.memory.aget_all())
        await self.chat.aobserve(held, wrote=_last_response(self.held))
        if self._state.is_summary_buffer:  # It compacts when it is read, as the workflow is about to do.
            await self._state.memory.aget()
            await self.chat.aobserve(self._read(await self._state.memory.aget_all()), compacted=True)

    def _without_memory_blocks(
        self, messages: Sequence[ChatMessage], from_memory: Sequence[ChatMessage]
    ) -> Sequence[ChatMessage]:
        """`Memory` may put its blocks' text before that of the last prompt. The user did not say it."""
        given, typed = ([it.blocks for it in each if it.role == "user"] for each in (from_memory, self._saved))
        if not (given and typed and getattr(self._state.primary, "memory_blocks", None)):
            return messages
        inserted = given[-1][: -len(typed[-1])]
        return [it.model_copy(update={"blocks": [b for b in it.blocks if b not in inserted]}) for it in messages]

    def _has_hooks(self) -> bool:
        """An app changes requests with a class of its own in any of these places."""
        agent, state = self._hooks.agent, self._state
        places = [agent, self._hooks.workflow, getattr(agent, "formatter", agent), state.memory, state.primary]
        places += getattr(state.primary, "memory_blocks", [])
        return any(not type(place).__module__.startswith("llama_index.") for place in places)

    async def save(self) -> None:
        if not isinstance(self.chat, InPlaceChat):
            self._state.values["token"] = self.chat.token
        await self._state.save()


class _State:
    """Our notes or token. They go in the memory's own store, under a second key, since a context may last one run."""

    def __init__(self, ctx: Context, memory: BaseMemory) -> None:
        primary: Any = getattr(memory, "primary_memory", memory)
        self.memory, self.primary = memory, primary
        self.is_summary_buffer = isinstance(primary, ChatSummaryMemoryBuffer)
        self.may_empty_itself = self.is_summary_buffer and primary.llm is None
        self.values: dict[str, Any] = {}
        if isinstance(primary, Memory):
            self._name = primary.session_id
            self._get, self._set = primary.sql_store.get_messages, primary.sql_store.set_messages
        elif hasattr(primary, "chat_store"):
            self._name = primary.chat_store_key
            self._get, self._set = primary.chat_store.aget_messages, primary.chat_store.aset_messages
        else:
            self._name = DEFAULT_CHAT_STORE_KEY
            self._get, self._set = partial(ctx.store.get, default=[]), ctx.store.set  # type: ignore[assignment]

    async def load(self) -> None:
        saved = await self._get(f"{self._name}:{_STATE}")
        self.values = json.loads(saved[-1].content or "{}") if saved else {}

    async def save(self) -> None:
        await self._set(f"{self._name}:{_STATE}", [ChatMessage(role="system", content=json.dumps(self.values))])

    def default_chat_id(self) -> str:
        """All buffers that were given no key have the same one, so that names no chat."""
        return self.values.setdefault("id", uuid4().hex) if self._name == DEFAULT_CHAT_STORE_KEY else self._name

    def summary_in(self, saved: Sequence[ChatMessage]) -> str | None:
        """A buffer's summary is a plain system message at the start, unless the app opened the chat with that one."""
        if not (self.is_summary_buffer and saved and saved[0].role == "system"):
            return None
        return None if digest(Text(saved[0].content or "")) == self.values.get("opening") else saved[0].content

    def note_opening(self, start: Sequence[ChatMessage]) -> None:
        """`start` is the list with which a run began, before the buffer could compact it."""
        if self.is_summary_buffer and "token" not in self.values and [it.role for it in start] == ["system", "user"]:
            self.values["opening"] = digest(Text(start[0].content or ""))


def _with_prompt_ids(messages: Sequence[Message]) -> Iterator[Message]:
    """Recalled text is noted under its prompt's id. That covers the chat so far, so no other branch has the same."""
    so_far = sha256()
    for message in messages:
        so_far.update(" ".join([message.role, *map(digest, message.parts)]).encode())
        yield replace(message, id=so_far.hexdigest()[:16]) if message.role == "user" else message


def _last_response(messages: Sequence[Message]) -> list[Message]:
    return [message for message in messages if message.role == "assistant"][-1:]


def _with_text(message: ChatMessage, text: str) -> ChatMessage:
    return message.model_copy(update={"blocks": [*message.blocks, TextBlock(text=text)]})


def _read(messages: Sequence[ChatMessage], summary: str | None) -> Iterator[tuple[int, Message]]:
    """Our messages, each with the index of the one that it came from."""
    tools: dict[str | None, str] = {}
    awaits_observation = False
    for at, source in enumerate(messages):
        role, text, call_id = source.role.value, source.content or "", source.additional_kwargs.get("tool_call_id")
        if role in ("system", "developer"):
            read = [Message("", SUMMARY, text)] if text == summary else []
        elif awaits_observation and text.startswith(_OBSERVATION):
            read = [_observation(tools[None], text)]
        elif role == "assistant" and _REACT_STEP.match(text):
            read = list(_react_turn(text))
        elif role == "tool":
            parts = list(_parts(source.blocks))
            result = "\n".join(part.text for part in parts if isinstance(part, Text))
            files = [part for part in parts if isinstance(part, Attachment)]
            read = [Message("", role, [ToolResult(tools.get(call_id, ""), result, call_id=call_id), *files])]
        else:  # With a call's id, it only repeats the result of a `return_direct` tool.
            read = [] if call_id else [Message("", role, _said(source))]
        calls = [part for message in read for part in message.parts if isinstance(part, ToolCall)]
        tools |= {call.call_id: call.name for call in calls}
        awaits_observation = bool(calls) and calls[-1].call_id is None and read[-1].role == "assistant"
        yield from ((at, message) for message in read if message.parts)


def _said(message: ChatMessage) -> list[Part]:
    """Some LLM classes, and histories saved by earlier versions, have the calls only in the provider's own format."""
    parts = list(_parts(message.blocks))
    calls = message.additional_kwargs.get("tool_calls")
    if calls and not any(isinstance(part, ToolCall) for part in parts):
        parts += [part for it in as_tracked([{"role": "assistant", "tool_calls": calls}]) for part in it.parts]
    return parts


def _parts(content: Sequence[object]) -> Iterator[Part]:
    for block in content:
        match block:
            case TextBlock():
                yield Text(block.text)
            case blocks.ToolCallBlock():
                yield ToolCall(block.tool_name, block.tool_kwargs, call_id=block.tool_call_id)
            case blocks.CitableBlock():
                yield from _parts(block.content)
            case blocks.CitationBlock():
                yield from _parts([block.cited_content])
            case blocks.DocumentBlock():
                yield Attachment(block.document_mimetype or "", name=block.title)


def _react_turn(text: str) -> Iterator[Message]:
    """The calls, results and answer, without the thoughts."""
    steps = list(_REACT_STEP.finditer(text))
    steps = [step for step in steps if step["tool"] is not None or step is steps[-1]]  # A result may quote an answer.
    for step, end in zip(steps, [*(step.start() for step in steps[1:]), len(text)], strict=True):
        if step["tool"] is not None:
            arguments = step["arguments"]
            with suppress(ValueError, SyntaxError):
                arguments = ast.literal_eval(arguments)
            yield Message("", "assistant", [ToolCall(step["tool"], arguments)])
            if result := text[step.end() : end].strip("\n"):
                yield _observation(step["tool"], result)
        elif step["answer"] != step["thought"]:  # Otherwise both repeat the result of a `return_direct` tool.
            yield Message("", "assistant", step["answer"])


def _observation(tool: str, text: str) -> Message:
    return Message("", "tool", [ToolResult(tool, text.removeprefix(_OBSERVATION).strip())])
