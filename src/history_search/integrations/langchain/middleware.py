"""LangChain's `create_agent`, and deepagents: one middleware adds the tool, the instructions and the recording."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import AgentMiddleware, AgentState, ExtendedModelResponse, ModelRequest, ModelResponse
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import BaseMessage
from langchain_core.tools import BaseTool
from langgraph.runtime import Runtime
from langgraph.types import Command

from ...host import TOOL_NAME, Id
from .._common import name_taken, report
from . import offloaded
from .base import Call, ThreadSearch
from .dropped import Sighting
from .messages import since_last_response
from .model_call import ModelInput, with_instructions
from .position import continued_from, head_of, update_for


class _State(AgentState[Any]):
    """`HistorySearchState`, kept out of the agent's input and output. Streams still show it: no text may go here."""

    history_search_head: NotRequired[Annotated[Id | None, PrivateStateAttr]]
    history_search_ends: NotRequired[Annotated[list[str], PrivateStateAttr]]


class HistorySearchMiddleware(ThreadSearch, AgentMiddleware[_State, Any]):
    """Lets an agent search the part of its thread that it can no longer see.

    agent = create_agent(model, middleware=[..., HistorySearchMiddleware("chats.db")], checkpointer=...)
    """

    state_schema = _State

    @cached_property
    def tools(self) -> Sequence[BaseTool]:  # type: ignore[override]
        return [self.tool]

    def before_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        held = state["messages"]
        head = continued_from(state, held, self.search, self._chat_ids()[0])
        self._runs.current().sighting = Sighting.now(
            held, unchecked=held if head is None else since_last_response(held)
        )
        return update_for(head)

    async def abefore_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        return await asyncio.to_thread(self.before_agent, state, runtime)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ExtendedModelResponse[Any]:
        call = self._before_call(request)
        request = self._with_instructions(request, self._with_recall(call))
        with ModelInput.watch(call.offered) as got:
            response = handler(request)
        return self._after_call(request, call, got.messages, response)

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ExtendedModelResponse[Any]:
        call = await asyncio.to_thread(self._before_call, request)
        request = self._with_instructions(request, await self._awith_recall(call))
        with ModelInput.watch(call.offered) as got:
            response = await handler(request)
        return await asyncio.to_thread(self._after_call, request, call, got.messages, response)

    def after_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        held, sent = state["messages"], self._runs.current().sent
        head = self._record_dropped(state)
        if sent is not None:  # With no model call, the input may not be masked yet. The next run records it.
            head = self._record(head, held, _in_view(held, sent)).head_id or head
        self._runs.end_current()
        return update_for(head, held)

    async def aafter_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        return await asyncio.to_thread(self.after_agent, state, runtime)

    def _before_call(self, request: ModelRequest[Any]) -> Call:
        for tool in request.tools:
            name = tool.get("function", tool).get("name") if isinstance(tool, dict) else tool.name
            if name == TOOL_NAME and getattr(tool, "func", None) != self._answer:
                raise name_taken()
        read_file = partial(offloaded.read_as_the_agent, request.tools, request.state)
        held = offloaded.with_originals(request.state["messages"], read_file)
        return Call(self._record_dropped(request.state), held, request.messages)

    def _with_instructions(self, request: ModelRequest[Any], messages: list[Any]) -> ModelRequest[Any]:
        system = with_instructions(request.system_message, self.search.instructions)
        return request.override(system_message=system, messages=messages)

    def _after_call(
        self, request: ModelRequest[Any], call: Call, got: Sequence[BaseMessage], response: ModelResponse[Any]
    ) -> ExtendedModelResponse[Any]:
        if got and not any(self.search.instructions in message.text for message in got):
            report("a later middleware replaced the system prompt: list HistorySearchMiddleware after it")
        # The response is recorded at the next step, when middleware has masked or edited it.
        update = self._finish(call, got, response.result, record_response=False)
        self._runs.current().sighting = Sighting.now(
            [*request.state["messages"], *response.result], unchecked=response.result
        )
        return ExtendedModelResponse(response, Command(update=update))

    def _record_dropped(self, state: Mapping[str, Any]) -> Id | None:
        """Record what was dropped from the state since we last saw it, and return the head of the branch."""
        head, sighting = head_of(state), self._runs.current().sighting
        messages = sighting and sighting.before_dropping(state, has_redact=self._redact is not None)
        if not messages:
            return head
        return self._record(head, messages).head_id or head


def _in_view(held: Sequence[BaseMessage], sent: Sequence[BaseMessage]) -> list[BaseMessage]:
    """Of the messages at the end of a run, those that the model got whole, its last response, and all after that."""
    whole = {(message.id, message.text) for message in sent}
    last_response = len(held) - len(since_last_response(held)) - 1
    return [message for at, message in enumerate(held) if at >= last_response or (message.id, message.text) in whole]
