"""The capability: which of a run's hooks records what."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from copy import copy
from typing import Any, Self

from pydantic_ai import AgentRunResult, FunctionToolset, RunContext, Tool, ToolDefinition
from pydantic_ai.capabilities import AbstractCapability, WrapModelRequestHandler, WrapToolExecuteHandler
from pydantic_ai.messages import ModelResponse, ToolCallPart
from pydantic_ai.models import Model, ModelRequestContext

from ...host import TOOL_NAME, Id, Redact, Searchable, id_text, is_own_tool, query_text
from .._common import as_search
from .model import WatchedModel
from .outputs import WholeOutputs, may_keep_whole_outputs
from .run import Run

_CALLER: ContextVar[str | None] = ContextVar("history_search_caller", default=None)
"""Inside a tool, the id of the chat whose agent called it."""


class HistorySearchCapability(AbstractCapability[Any]):
    """Lets an agent search the part of its conversation that it can no longer see.

        agent = Agent(model, capabilities=[..., HistorySearchCapability("chats.db")])

    search: an address, a store, an app's own source or a `HistorySearch`.
    chat_id: takes the `RunContext` and names the chat. The default is the conversation id.
    redact: applied to every text before it is stored.
    recall: search with each prompt, and add what plainly bears on it to the request.
    """

    def __init__(
        self,
        search: Searchable,
        *,
        chat_id: Callable[[RunContext[Any]], Id] | None = None,
        redact: Redact | None = None,
        recall: bool = False,
    ) -> None:
        self.search = as_search(search, chat_id=chat_id, redact=redact)
        self._chat_id = chat_id
        self._redact = redact
        self._recall = recall
        self._run = self._new_run()

    def _new_run(self) -> Run:
        return Run(self.search, self._name_chat, parent=_CALLER.get(), redact=self._redact, recall=self._recall)

    def _name_chat(self, ctx: RunContext[Any]) -> str:
        return id_text(self._chat_id(ctx) if self._chat_id else ctx.conversation_id, "the chat id")

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        own = copy(self)
        own._run = self._new_run()
        return own

    def get_instructions(self) -> str:
        return self.search.instructions

    # The tool

    def get_toolset(self) -> FunctionToolset[Any]:
        search = self.search
        tool = Tool.from_schema(self._answer, TOOL_NAME, search.description, search.parameters, takes_ctx=True)
        return FunctionToolset([tool], id="history_search")

    async def before_tool_validate(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: str | dict[str, Any]
    ) -> str | dict[str, Any]:
        return {"query": query_text(args)} if is_own_tool(tool_def.name) else args

    async def _answer(self, ctx: RunContext[Any], /, **arguments: Any) -> str:
        tool = await self._run.tool(ctx)
        return await tool.acall(arguments)

    # Requests, in the order of the calls

    async def wrap_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, handler: WrapModelRequestHandler
    ) -> ModelResponse:
        # This runs before every history processor and compaction, wherever the capability is listed.
        request = self._run.begin_request(ctx)
        try:
            response = await handler(request_context)
        except BaseException:
            if ctx.messages != request.held:  # There is no response, but the history has lost messages all the same.
                await self._run.record_request()
            raise
        await self._run.record_request()
        return response

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        self._run.note_processed(request_context.messages)
        return request_context

    def get_wrapper_model(self, model: Model) -> Model:
        return WatchedModel(model, self._run)

    async def after_run(self, ctx: RunContext[Any], *, result: AgentRunResult[Any]) -> AgentRunResult[Any]:
        await self._run.record(ctx, result.all_messages())
        return result

    # Other tools

    async def before_run(self, ctx: RunContext[Any]) -> None:
        if may_keep_whole_outputs(ctx, HistorySearchCapability):
            self._run.outputs = WholeOutputs()

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: WrapToolExecuteHandler,
    ) -> Any:
        token = _CALLER.set(self._name_chat(ctx))
        try:
            result = await handler(args)
        finally:
            _CALLER.reset(token)
        if self._run.outputs:
            self._run.outputs.after_limits(call, result)
        return result

    async def after_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: dict[str, Any], result: Any
    ) -> Any:
        if self._run.outputs and not is_own_tool(call.tool_name):
            self._run.outputs.before_limits(call, result)
        return result
