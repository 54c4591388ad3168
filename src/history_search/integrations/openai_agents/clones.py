"""An agent's clone for one chat: the same agent, with the tool, the instructions and the hooks."""

from __future__ import annotations

import inspect
import weakref
from copy import copy
from dataclasses import dataclass
from typing import Any, TypeAlias

from agents import Agent, FunctionTool, FunctionToolResult, Handoff, ToolsToFinalOutputResult
from agents.extensions.handoff_filters import remove_all_tools
from agents.tool_context import ToolContext

from ...host import TOOL_NAME
from .._common import name_taken, report
from .chat import Chat, Context, without_history
from .hooks import Hooks
from .private import private_attribute

_AnyHandoff: TypeAlias = Handoff[Any, Any]

_FILTERED = (
    "a handoff's target cannot search, as it could find what your input filter keeps from it. "
    "To let it, pass search_past_handoff_filters=True"
)


class Clones:
    """The agents of one chat. A handoff's target continues the chat, so it is cloned too."""

    def __init__(self, chat: Chat, *, past_filters: bool) -> None:
        self._chat = chat
        self._past_filters = past_filters
        self._made: dict[int, Agent[Any]] = {}

    def equip(self, agent: Agent[Any]) -> Agent[Any]:
        """`agent` may be a clone from an earlier turn, such as `result.last_agent`, or the app's clone of that."""
        if isinstance(agent.hooks, Hooks):
            agent = agent.hooks.original_of(agent)
        if id(agent) in self._made:
            return self._made[id(agent)]
        tools = [tool for tool in agent.tools if not isinstance(tool, _SearchTool)]
        if any(tool.name == TOOL_NAME for tool in tools):
            raise name_taken()
        hooks = Hooks(self._chat, agent)
        clone = agent.clone(
            tools=[*tools, self._tool(is_handoff_target=bool(self._made))],
            instructions=_with_instructions(agent.instructions, self._chat.search.instructions),
            tool_use_behavior=_not_stopped_by_search(agent.tool_use_behavior),
            hooks=hooks,
        )
        self._made[id(agent)] = clone  # Before its handoffs, which may lead back to it.
        clone.handoffs = [self.equip(to) if isinstance(to, Agent) else self._redirect(to) for to in agent.handoffs]
        hooks.remember(clone)
        return clone

    def _tool(self, *, is_handoff_target: bool) -> FunctionTool:
        search = self._chat.search

        async def answer(context: ToolContext[Any], arguments: str) -> str:
            # A filter for all of a run's handoffs is in its config, which only a tool is shown.
            run_filter = context.run_config and context.run_config.handoff_input_filter
            if is_handoff_target and self._is_barrier(run_filter):
                report(_FILTERED)
                return await without_history(search).tool(self._chat.id).acall(arguments)
            return await self._chat.answer(context, arguments)

        return _SearchTool(TOOL_NAME, search.description, search.parameters, answer, strict_json_schema=False)

    def _redirect(self, handoff: _AnyHandoff) -> _AnyHandoff:
        handoff = copy(handoff)
        if isinstance(handoff.on_invoke_handoff, _Redirect):  # Made for an earlier turn.
            handoff.on_invoke_handoff.undo(handoff)
        if self._is_barrier(handoff.input_filter):
            report(_FILTERED)
            return handoff
        # A saved run finds its current agent again through this reference. The SDK has no public way to read it.
        target = private_attribute(handoff, "_agent_ref")
        handoff.on_invoke_handoff = _Redirect(self, handoff.on_invoke_handoff, target)
        if target and isinstance(agent := target(), Agent):
            handoff._agent_ref = weakref.ref(self.equip(agent))
        return handoff

    def _is_barrier(self, input_filter: object) -> bool:
        """The SDK's own filter only saves tokens. An app's may be there to keep something from the target."""
        return input_filter not in (None, remove_all_tools) and not self._past_filters


class _SearchTool(FunctionTool):
    """A class of its own tells our tool from an app's tool of the same name."""


@dataclass
class _Redirect:
    """A handoff's function, which leads to the clone of the agent that the app's function returns."""

    clones: Clones
    own: Any
    own_target: weakref.ref[Any] | None

    async def __call__(self, context: Context, arguments: str) -> Agent[Any]:
        return self.clones.equip(await self.own(context, arguments))

    def undo(self, handoff: _AnyHandoff) -> None:
        handoff.on_invoke_handoff = self.own
        handoff._agent_ref = self.own_target


def _with_instructions(own: Any, ours: str) -> Any:
    if isinstance(own, _Instructions):
        own = own.own
    if callable(own):
        return _Instructions(own, ours)
    if not own:
        return ours
    return own if ours in own else f"{own}\n\n{ours}"


@dataclass
class _Instructions:
    own: Any
    ours: str

    async def __call__(self, context: Context, agent: Agent[Any]) -> Any:
        return _with_instructions(await _awaited(self.own(context, agent)), self.ours)


def _not_stopped_by_search(behavior: Any) -> Any:
    """With a list of names to stop at, or with "run_llm_again", a search ends no run as it is."""
    if isinstance(behavior, _StopAtOwnTools):
        return behavior
    if behavior == "stop_on_first_tool" or callable(behavior):
        return _StopAtOwnTools(behavior)
    return behavior


@dataclass
class _StopAtOwnTools:
    """The agent's `tool_use_behavior`, shown only the results of its own tools: our reply is never the final output."""

    own: Any

    async def __call__(self, context: Context, results: list[FunctionToolResult]) -> Any:
        results = [result for result in results if not isinstance(result.tool, _SearchTool)]
        if not results:
            return ToolsToFinalOutputResult(is_final_output=False)
        if self.own == "stop_on_first_tool":
            return ToolsToFinalOutputResult(is_final_output=True, final_output=results[0].output)
        return await _awaited(self.own(context, results))


async def _awaited(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value
