"""The OpenAI Agents SDK: one call gives an agent the tool and the instructions, and its session the recording."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Coroutine
from copy import copy
from dataclasses import dataclass, fields
from functools import cache
from typing import Any, TypeAlias, TypeVar, cast

from ... import HistorySearch, InvalidInput
from ...host import TOOL_NAME, Id, Integration, Redact, Searchable, name_taken, needs_extra, warn

with needs_extra("openai-agents"):
    from agents import (
        Agent,
        AgentHookContext,
        AgentHooks,
        FunctionTool,
        FunctionToolResult,
        Handoff,
        ModelResponse,
        Session,
        Tool,
        ToolsToFinalOutputResult,
        handoff,
    )
    from agents.extensions.handoff_filters import remove_all_tools
    from agents.tool_context import ToolContext

from .session import Context, Item, RecordedSession, Recorder

__all__ = ["with_history_search"]

_Context = TypeVar("_Context")
_Session = TypeVar("_Session", bound=Session)
_Handoff: TypeAlias = Handoff[Any, Any]

_FILTERED = (
    "a handoff's target cannot search, as it could find what your input filter keeps from it. "
    "To let it, pass search_past_handoff_filters=True"
)


def with_history_search(
    agent: Agent[_Context],
    session: _Session,
    search: Searchable,
    *,
    chat_id: Callable[[_Session], Id] | None = None,
    redact: Redact | None = None,
    recall: bool = False,
    record_encrypted: bool = False,
    record_expiring: bool = False,
    search_past_handoff_filters: bool = False,
) -> tuple[Agent[_Context], _Session]:
    """Return the agent and the session to run one chat with. The originals are not changed.

        chat_agent, session = with_history_search(agent, session, "chats.db")
        result = await Runner.run(chat_agent, text, session=session)

    The options are those of `history_search.host.Integration`, and:

    chat_id: takes the session and names the chat. The default is the session's id.
    record_encrypted: record an `EncryptedSession`, though our copy is plain text and does not expire.
    search_past_handoff_filters: let a handoff's target search the chat, whatever your input filter keeps from it.
    """
    if not hasattr(session, "get_items"):
        raise InvalidInput(f"with_history_search needs the chat's session, not {type(session).__name__}")
    if isinstance(session, RecordedSession):
        session = session.__wrapped__
    if isinstance(search, str | os.PathLike):
        search = _shared(os.fspath(search), os.getcwd())
    integration = Integration(
        search,
        chat_id=chat_id,
        redact=redact,
        recall=recall,
        record_encrypted=record_encrypted,
        record_expiring=record_expiring,
    )
    recorder = Recorder(integration, session)
    clones = _Clones(recorder, past_filters=search_past_handoff_filters)
    return clones.clone(agent, can_search=True), cast(_Session, RecordedSession(recorder))


@cache
def _shared(address: str, folder: str) -> HistorySearch:
    """The call is made for each turn, so an address is opened only once. A relative path depends on `folder`."""
    return HistorySearch(address)


class _Clones:
    """The agents of one chat. A handoff's target continues the chat, so it is cloned too."""

    def __init__(self, recorder: Recorder, *, past_filters: bool) -> None:
        self._recorder = recorder
        self._past_filters = past_filters
        self._made: dict[tuple[int, bool], Agent[Any]] = {}

    def clone(self, agent: Agent[Any], *, can_search: bool) -> Agent[Any]:
        """`agent` may be a clone from an earlier turn, such as `result.last_agent`, or the app's clone of that."""
        if isinstance(agent.hooks, _Hooks):
            agent = agent.hooks.original_of(agent)
        key = (id(agent), can_search)
        if key in self._made:
            return self._made[key]

        hooks = _Hooks(self._recorder, agent, can_search=can_search)
        clone = agent.clone(hooks=hooks, tools=[tool for tool in agent.tools if not isinstance(tool, _SearchTool)])
        if can_search:
            if any(tool.name == TOOL_NAME for tool in clone.tools):
                raise name_taken()
            clone.tools.append(self._tool(is_handoff_target=bool(self._made)))
            clone.instructions = _with_instructions(agent.instructions, self._recorder.search.instructions)
            clone.tool_use_behavior = _not_stopped_by_search(agent.tool_use_behavior)
        self._made[key] = clone  # Before its handoffs, which may lead back to it.
        clone.handoffs = [self._redirect(link, can_search=can_search) for link in agent.handoffs]
        hooks.clone_as_made = _settings(clone)
        return clone

    def _tool(self, *, is_handoff_target: bool) -> FunctionTool:
        async def answer(context: ToolContext[Any], arguments: str) -> str:
            # A filter for all of a run's handoffs is in its config, which only a tool is shown.
            run_filter = context.run_config and context.run_config.handoff_input_filter
            refusal = _FILTERED if is_handoff_target and self._is_barrier(run_filter) else None
            return await self._recorder.answer(arguments, refusal=refusal)

        search = self._recorder.search
        return _SearchTool(TOOL_NAME, search.description, search.parameters, answer, strict_json_schema=False)

    def _redirect(self, link: Agent[Any] | _Handoff, *, can_search: bool) -> Agent[Any] | _Handoff:
        """The same handoff, to the clone of its target."""
        if isinstance(link, Agent):
            return self.clone(link, can_search=can_search)
        if self._is_barrier(link.input_filter):
            warn(_FILTERED)
            can_search = False

        # A saved run finds its current agent again through the reference that `handoff()` keeps. It has no public name.
        reference = getattr(link, "_agent_ref", None)
        target = reference and reference()
        redirected = handoff(self.clone(target, can_search=can_search)) if target else copy(link)
        for field in fields(link):
            if not field.name.startswith("_"):
                setattr(redirected, field.name, getattr(link, field.name))
        redirected.on_invoke_handoff = _ToClone(_own(link.on_invoke_handoff), self, can_search)
        return redirected

    def _is_barrier(self, input_filter: object) -> bool:
        """The SDK's own filter only saves tokens. An app's may be there to keep something from the target."""
        return input_filter not in (None, remove_all_tools) and not self._past_filters


class _SearchTool(FunctionTool):
    """A class of its own tells our tool from an app's tool of the same name."""


class _Hooks(AgentHooks[Any]):
    """A clone's hooks. They report to the recorder, and pass every event on to the agent's own hooks."""

    def __init__(self, recorder: Recorder, original: Agent[Any], *, can_search: bool) -> None:
        self.own: AgentHooks[Any] = _own(original.hooks) or AgentHooks()
        self.clone_as_made: list[object] = []
        self._recorder = recorder
        self._original = original
        self._can_search = can_search
        self._has_called_own_tool = True  # A resumed run skips `on_start`, and it did stop at a call.
        self._keeps_tool_choice = False
        for name in dir(AgentHooks):
            if name.startswith("on_") and name not in vars(_Hooks):
                setattr(self, name, getattr(self.own, name))

    def original_of(self, agent: Agent[Any]) -> Agent[Any]:
        """The agent that `agent` was cloned from. If the app has changed the clone since, the changes must stand."""
        if self._keeps_tool_choice:
            agent.reset_tool_choice = True
        return self._original if _settings(agent) == self.clone_as_made else agent

    async def on_start(self, context: AgentHookContext[Any], agent: Agent[Any]) -> None:
        self._has_called_own_tool = False
        await self.own.on_start(context, agent)

    async def on_llm_start(
        self, context: Context, agent: Agent[Any], system_prompt: str | None, input_items: list[Item]
    ) -> None:
        if self._keeps_tool_choice:  # This request's settings are made.
            agent.reset_tool_choice = True
            self._keeps_tool_choice = False
        await self.own.on_llm_start(context, agent, system_prompt, input_items)

        # An input filter may have replaced the instructions. Only the items can still be changed.
        instructions = self._recorder.search.instructions
        if self._can_search and instructions not in (system_prompt or ""):
            input_items.insert(0, {"role": "system", "content": instructions})
        await self._recorder.before_model(context, input_items, can_recall=self._can_search)

    async def on_llm_end(self, context: Context, agent: Agent[Any], response: ModelResponse) -> None:
        await self._recorder.after_model(context, response)

        # The runner drops `tool_choice="required"` after any call. A search must not count as the required one.
        called = {getattr(item, "name", item.type) for item in response.output if item.type.endswith("_call")}
        if called - {TOOL_NAME}:
            self._has_called_own_tool = True
        if called and not self._has_called_own_tool and agent.reset_tool_choice:
            agent.reset_tool_choice = False
            self._keeps_tool_choice = True
        await self.own.on_llm_end(context, agent, response)

    async def on_handoff(self, context: Context, agent: Agent[Any], source: Agent[Any]) -> None:
        self._recorder.handed_off(agent.name)
        await self.own.on_handoff(context, agent=agent, source=source)

    def on_tool_start(self, context: Context, agent: Agent[Any], tool: Tool) -> Coroutine[Any, Any, None]:
        """Not `async`: the runner calls this in the function tool's own task, but awaits the result in another."""
        if isinstance(tool, FunctionTool):
            self._recorder.chat.enter_tool()
        return self.own.on_tool_start(context, agent, tool)


def _settings(agent: Agent[Any]) -> list[object]:
    """The agent's fields as they are now. Lists, such as its tools and guardrails, can be changed in place."""
    values = (getattr(agent, field.name) for field in fields(agent))
    return [list(value) if isinstance(value, list) else value for value in values]


# The app's own functions, wrapped


@dataclass
class _Wrapper:
    own: Any

    async def call_own(self, *arguments: object) -> Any:
        result = self.own(*arguments)
        return await result if inspect.isawaitable(result) else result


def _own(value: Any) -> Any:
    """What the app gave, so that wrappers do not pile up from turn to turn."""
    return value.own if isinstance(value, _Wrapper | _Hooks) else value


@dataclass
class _ToClone(_Wrapper):
    """A handoff's function, which leads to the clone of the agent that the app's function returns."""

    clones: _Clones
    can_search: bool

    async def __call__(self, context: Context, arguments: str) -> Agent[Any]:
        return self.clones.clone(await self.call_own(context, arguments), can_search=self.can_search)


def _with_instructions(own: Any, ours: str) -> Any:
    if callable(own):
        return _Instructions(_own(own), ours)
    if not own:
        return ours
    return own if ours in own else f"{own}\n\n{ours}"


@dataclass
class _Instructions(_Wrapper):
    ours: str

    async def __call__(self, context: Context, agent: Agent[Any]) -> Any:
        return _with_instructions(await self.call_own(context, agent), self.ours)


def _not_stopped_by_search(behavior: Any) -> Any:
    """With a list of names to stop at, or with "run_llm_again", a search ends no run as it is."""
    if behavior == "stop_on_first_tool" or callable(behavior):
        return _StopAtOwnTools(_own(behavior))
    return behavior


class _StopAtOwnTools(_Wrapper):
    """The agent's `tool_use_behavior`, shown only the results of its own tools: our reply is never the final output."""

    async def __call__(self, context: Context, results: list[FunctionToolResult]) -> Any:
        results = [result for result in results if not isinstance(result.tool, _SearchTool)]
        if not results:
            return ToolsToFinalOutputResult(is_final_output=False)
        if self.own == "stop_on_first_tool":
            return ToolsToFinalOutputResult(is_final_output=True, final_output=results[0].output)
        return await self.call_own(context, results)
