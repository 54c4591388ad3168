"""Pydantic AI: one capability adds the tool, the instructions and the recording.

The capability stands last, and wraps the model, so it sees each request after every hook and compaction. Its token is
kept in the metadata of messages and summaries, which survives JSON and the Vercel AI adapter and reaches no model.
"""

from __future__ import annotations

from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from copy import copy
from dataclasses import replace
from datetime import datetime
from typing import Any, Self, TypeAlias

from .. import Message
from ..formats import as_tracked
from ..host import (
    SUMMARY,
    TOOL_NAME,
    Id,
    Integration,
    Redact,
    Searchable,
    calling_chat,
    id_text,
    is_own_tool,
    needs_extra,
    query_text,
)

with needs_extra("pydantic-ai"):
    from pydantic_ai import AgentRunResult, FunctionToolset, ModelSettings, RunContext, Tool, ToolDefinition
    from pydantic_ai.capabilities import (
        AbstractCapability,
        CapabilityOrdering,
        Hooks,
        ProcessHistory,
        WrapModelRequestHandler,
        WrapperCapability,
        WrapToolExecuteHandler,
    )
    from pydantic_ai.messages import (
        CompactionPart,
        InstructionPart,
        ModelMessage,
        ModelRequest,
        ModelResponse,
        ToolCallPart,
        UserPromptPart,
    )
    from pydantic_ai.models import Model, ModelRequestContext, ModelRequestParameters, StreamedResponse
    from pydantic_ai.models.batch import BatchRequest, EncodedBatchRequest
    from pydantic_ai.models.wrapper import WrapperModel

__all__ = ["HistorySearchCapability"]

_History: TypeAlias = Sequence[ModelMessage]

_KEY = "history_search"
"""Our note in metadata has `head`, the token, and `run`, which counts up. It may also have:

`prompt`, `recalled`: the id of the prompt before this response, and the text that recall added to it.
`streaming`: the token is the request's, as the response had only begun.
"""

_REQUEST_HOOKS = (
    "process_history",
    "before_model_request",
    "prepare_model_request",
    "wrap_model_request",
    "get_wrapper_model",
)

_MASKING_NOTHING = ("pydantic_ai.", "pydantic_ai_harness.compaction.", __name__)
"""The modules whose request hooks keep no secret from the model, unless they call a function of the app's."""


class HistorySearchCapability(AbstractCapability[Any]):
    """Lets an agent search the part of its conversation that it can no longer see.

        agent = Agent(model, capabilities=[..., HistorySearchCapability("chats.db")])

    The options are those of `history_search.host.Integration`. `chat_id` takes the `RunContext`. By default the chat
    is named by the conversation id.
    """

    def __init__(
        self,
        search: Searchable,
        *,
        chat_id: Callable[[RunContext[Any]], Id] | None = None,
        redact: Redact | None = None,
        recall: bool = False,
    ) -> None:
        self._integration = Integration(search, chat_id=chat_id, redact=redact, recall=recall)
        self.search = self._integration.search
        self._run: _Run | None = None

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost", wrapped_by=[AbstractCapability])

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        return copy(self)

    def _run_of(self, ctx: RunContext[Any]) -> _Run:
        self._run = self._run or _Run(self._integration, ctx)
        return self._run

    # The tool

    def get_instructions(self) -> str:
        return self.search.instructions

    def get_toolset(self) -> FunctionToolset[Any]:
        search = self.search
        tool = Tool.from_schema(self._answer, TOOL_NAME, search.description, search.parameters, takes_ctx=True)
        return FunctionToolset([tool], id="history_search")

    async def before_tool_validate(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: str | dict[str, Any]
    ) -> str | dict[str, Any]:
        return {"query": query_text(args)} if is_own_tool(tool_def.name) else args

    async def _answer(self, ctx: RunContext[Any], /, **arguments: Any) -> str:
        run = self._run_of(ctx)
        # A run that resumes after an approval has made no request, and a provider may compact as it answers.
        if not run.has_requested or _summaries(run.wrote):
            await run.observe(ctx.messages)
        return await run.chat.tool.acall(arguments)

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: WrapToolExecuteHandler,
    ) -> Any:
        with self._run_of(ctx).chat.running_tool():
            return await handler(args)

    # Recording, in the order of the calls

    async def wrap_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, handler: WrapModelRequestHandler
    ) -> ModelResponse:
        run = self._run_of(ctx)
        run.begin_step(ctx.messages)
        try:
            response = await handler(request_context)
        except BaseException:  # `agent.compact_history` ends so too.
            await run.end_step(ctx.messages, None)
            raise
        await run.end_step(ctx.messages, response)
        return response

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        self._run_of(ctx).prepare(request_context.messages, request_context.model)
        # A hook that replaces the instructions drops ours with them.
        parameters, ours = request_context.model_request_parameters, self.search.instructions
        parts = parameters.instruction_parts or []
        if not any(ours in part.content for part in parts):
            parameters = replace(parameters, instruction_parts=[*parts, InstructionPart(ours)])
        return replace(request_context, model_request_parameters=parameters)

    def get_wrapper_model(self, model: Model) -> Model | None:
        return _RecordedModel(model, self._run) if self._run else None

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        run = self._run_of(ctx)
        await run.record_request()  # If the model's wrapper was passed over, as in durable execution.
        run.wrote = [response]
        return response

    async def after_run(self, ctx: RunContext[Any], *, result: AgentRunResult[Any]) -> AgentRunResult[Any]:
        run, history = self._run_of(ctx), result.all_messages()
        await run.observe(history)
        # Any one may be all that an edit leaves of this run. Older ones may be shared with another branch.
        own = [message for message in history if message.run_id == ctx.run_id]
        for message in own:
            run.keep_token(message)
        for response in _responses(own)[-1:]:
            run.keep_token(response, **run.recall_note())
        return result


class _RecordedModel(WrapperModel):
    """Records what the model gets, and adds recalled text here, where no history or summary can take it in."""

    def __init__(self, wrapped: Model, run: _Run) -> None:
        super().__init__(wrapped)
        self._run = run
        self._prepared: list[object] | None = None

    def prepare_messages(
        self, messages: list[ModelMessage], model_request_parameters: ModelRequestParameters | None = None
    ) -> list[ModelMessage]:
        # The framework respells messages for each provider, so they are recorded as they stand before that.
        self._run.prepare(messages, self.wrapped)
        prepared = super().prepare_messages(messages, model_request_parameters)
        if self._run.has_hooks:
            self._prepared = [copy(part) for part in _parts(prepared)]
        return prepared

    async def _outgoing(self, messages: list[ModelMessage]) -> list[ModelMessage]:
        prepared, self._prepared = self._prepared, None
        if prepared is not None and prepared != _parts(messages):  # The app's own wrapper has changed them.
            self._run.prepare(messages, self.wrapped)
        await self._run.record_request()
        return [_with_recalled(message, self._run.recalled) for message in messages]

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        return await super().request(await self._outgoing(messages), model_settings, model_request_parameters)

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncGenerator[StreamedResponse]:
        messages = await self._outgoing(messages)
        async with super().request_stream(messages, model_settings, model_request_parameters, run_context) as stream:
            # In `run_stream`, the app reads the history before any hook has seen the response.
            self._run.keep_token(stream, streaming=True, **self._run.recall_note())
            yield stream

    async def batch_encode(self, request: BatchRequest) -> EncodedBatchRequest:
        return await super().batch_encode(replace(request, messages=await self._outgoing(list(request.messages))))


class _Run:
    """One run of an agent. Each of its steps is one request, which may take several attempts."""

    def __init__(self, integration: Integration, ctx: RunContext[Any]) -> None:
        name_chat = integration.name_chat
        chat_id = id_text(name_chat(ctx) if name_chat else ctx.conversation_id, "the chat id")
        self._count, token = _latest_token(ctx.messages)
        self.chat = integration.chat(chat_id, token=token, parent_chat_id=calling_chat())
        if token is None:  # A fresh start, unless the history has the chat's ids or plainly goes on from its last turn.
            self.chat.began_empty()
        # A UI adapter drops the runs' ids, so a history that has them has not been in a client's hands.
        self._is_servers = any(response.run_id for response in _responses(ctx.messages))
        self._integration = integration
        self._model: object = ctx.model
        self.has_hooks = _has_request_hooks(ctx)
        last = _responses(ctx.messages)[-1:]
        self.wrote: _History = [response for response in last if response.run_id and _note(response).get("streaming")]
        """The last response as the model gave it, if the token's turn may lack it."""
        self.recalled: dict[datetime | None, str] = {}
        """For the last request: by a prompt's time, the text to add to it."""
        self._new_text: str | None = None
        self._held: _History = []
        self._waiting: _History | None = None
        """What the model is about to get, until that is recorded."""
        self.has_requested = False
        """Whether a request of this step is recorded."""

    def begin_step(self, history: _History) -> None:
        """The history is still as the app left it: no history processor or compaction has run."""
        self._held, self._waiting, self.has_requested = list(history), None, False

    def prepare(self, messages: _History, model: Model) -> None:
        self._waiting, self._model = list(messages), model

    async def record_request(self) -> None:
        sent, self._waiting = self._waiting, None
        if sent is None:
            return
        if not self.has_requested and any(response not in sent for response in self.wrote):
            # What the model wrote is stored whole, though it does not get that back.
            await self.observe(_through_last_response(self._held))
        ids = self._prompt_ids(self._held)
        held = self._read(self._held, ids)
        view = held if _parts(sent) == _parts(self._held) else self._read(sent, ids)
        texts = await self.chat.arequest(held, view, vouched=not self.has_hooks)
        self.recalled = {view[at].created_at: text for at, text in texts.items()}
        asked = _waiting_prompt(sent)
        self._new_text = self.recalled.get(asked.timestamp) if asked else None
        self.has_requested = True

    async def end_step(self, history: _History, response: ModelResponse | None) -> None:
        if history != self._held:
            # The app's own changes come first, since all that the history has lost after them is only hidden.
            if not self.has_requested and self.has_hooks:
                await self.observe(self._held)
            elif not self.has_requested:
                self._waiting = history
                await self.record_request()
            await self.observe(history, compacted=True)
        # A summary is younger than the messages after it, and may be all that an edit leaves of this run.
        known = {id(summary) for summary in _summaries(self._held)}
        for summary in _summaries(history):
            if id(summary) not in known:
                self.keep_token(summary)
        if response:
            self.keep_token(response, **self.recall_note())

    async def observe(self, history: _History, *, compacted: bool = False) -> None:
        messages = self._read(history, self._prompt_ids(history))
        await self.chat.aobserve(messages, wrote=self._read(self.wrote, {}), compacted=compacted)

    def keep_token(self, holder: ModelMessage | StreamedResponse | CompactionPart, **more: object) -> None:
        self._count += 1
        note = {key: value for key, value in _note(holder).items() if key != "streaming"}
        note |= {"run": self._count, "head": self.chat.token, **more}
        holder.metadata = {**(holder.metadata or {}), _KEY: note}

    def recall_note(self) -> dict[str, str]:
        """No text is kept where a client could read or change it. The store can work it out again."""
        prompt = _waiting_prompt(self._held)
        if prompt and self._new_text and self._is_servers:
            return {"prompt": prompt.timestamp.isoformat(), "recalled": self._new_text}
        return {}

    def _prompt_ids(self, history: _History) -> dict[datetime | None, str]:
        """By their times now, the ids of the prompts that recall speaks for. It also gives the chat their texts."""
        if not self._integration.recall:
            return {}
        ids: dict[datetime | None, str] = {}
        prompt = None
        for message in history:
            if isinstance(message, ModelRequest):
                prompt = _waiting_prompt([message]) or prompt
                continue
            match _note(message):
                case {"prompt": str(prompt_id), "recalled": str(text)} if prompt and message.run_id:
                    # An older one is a pinned prompt: the window has dropped the one that this response answered.
                    if prompt.timestamp.isoformat() >= prompt_id:
                        ids[prompt.timestamp] = prompt_id
                        self.chat.recalled[prompt_id] = text
            prompt = None
        # With no store to say that a prompt is new, an id must. A stored prompt has none, so a retry is the same one.
        if self._integration.reads_own_source and (prompt := _waiting_prompt(self._held)):
            ids.setdefault(prompt.timestamp, prompt.timestamp.isoformat())
        return ids

    def _read(self, history: _History, prompt_ids: Mapping[datetime | None, str]) -> list[Message]:
        """A prompt's time is not its id, since a hook that builds it anew gives it a new one."""
        messages = as_tracked([_without_foreign_summaries(message, self._model) for message in history])
        for at, message in enumerate(messages):
            if message.role == "user":
                messages[at] = replace(message, id=prompt_ids.get(message.created_at, ""))
            elif message.role == SUMMARY and not message.author:
                messages[at] = replace(message, id="")
        return messages


def _has_request_hooks(ctx: RunContext[Any]) -> bool:
    """Whether the app may be keeping something from its model."""
    capabilities: list[AbstractCapability[Any]] = []
    if ctx.root_capability:
        ctx.root_capability.apply(capabilities.append)
    for capability in capabilities:
        modules = [getattr(capability, hook).__module__ for hook in _REQUEST_HOOKS]
        if isinstance(capability, ProcessHistory | Hooks) or not all(it.startswith(_MASKING_NOTHING) for it in modules):
            return True
        if isinstance(capability, WrapperCapability):
            capabilities.append(capability.wrapped)
    return not capabilities


def _latest_token(history: _History) -> tuple[int, str | None]:
    """With its count. A client may have written it, so one that would erase the chat is passed over."""
    tokens = []
    holders: list[ModelMessage | CompactionPart] = [*_summaries(history), *history]
    for holder in holders:
        match _note(holder):
            case {"run": int(count), "head": str(token)} if "~erase" not in token:
                tokens.append((count, token))
    return max(tokens, default=(0, None))


def _note(holder: ModelMessage | StreamedResponse | CompactionPart) -> dict[str, Any]:
    note = (holder.metadata or {}).get(_KEY)
    return note if isinstance(note, dict) else {}


def _parts(history: _History) -> list[object]:
    return [part for message in history for part in message.parts]


def _summaries(history: _History) -> list[CompactionPart]:
    return [part for part in _parts(history) if isinstance(part, CompactionPart)]


def _responses(history: _History) -> list[ModelResponse]:
    return [message for message in history if isinstance(message, ModelResponse)]


def _through_last_response(history: _History) -> _History:
    ends = (at + 1 for at in reversed(range(len(history))) if isinstance(history[at], ModelResponse))
    return history[: next(ends, 0)]


def _waiting_prompt(history: _History) -> UserPromptPart | None:
    """The last prompt, unless a response follows it."""
    waiting = _parts(history[len(_through_last_response(history)) :])
    return next((part for part in reversed(waiting) if isinstance(part, UserPromptPart)), None)


def _without_foreign_summaries(message: ModelMessage, model: object) -> ModelMessage:
    """Another provider's compaction hides nothing from this model."""
    if not isinstance(message, ModelResponse) or not _summaries([message]):
        return message
    parts = []
    for part in message.parts:
        is_accepted = isinstance(model, Model) and model.accepts_stateless_artifacts(message, part)
        if is_accepted or not isinstance(part, CompactionPart):
            parts.append(part)
    return replace(message, parts=parts)


def _with_recalled(message: ModelMessage, texts: Mapping[datetime | None, str]) -> ModelMessage:
    """A prompt is known by its time, as its text may be respelled."""
    if not texts or not isinstance(message, ModelRequest):
        return message
    parts = list(message.parts)
    for at, part in enumerate(parts):
        if isinstance(part, UserPromptPart) and (text := texts.get(part.timestamp)):
            content = f"{part.content}\n\n{text}" if isinstance(part.content, str) else [*part.content, text]
            parts[at] = replace(part, content=content)
    return replace(message, parts=parts)
