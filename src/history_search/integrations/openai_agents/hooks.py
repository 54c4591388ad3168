"""The hooks of an agent's clone: they report to the chat, and pass every event on to the agent's own hooks."""

from __future__ import annotations

from collections.abc import Coroutine
from typing import Any

from agents import Agent, AgentHookContext, AgentHooks, FunctionTool, ModelResponse, Tool

from ...host import TOOL_NAME
from .chat import CALLER, Chat, Context
from .items import Item


class Hooks(AgentHooks[Any]):
    def __init__(self, chat: Chat, original: Agent[Any]) -> None:
        self._chat = chat
        self._original = original
        self._clone_as_made: list[object] = []
        self._has_called_own_tool = True  # A resumed run skips `on_start`, and it did stop at a call.
        self._keeps_tool_choice = False
        own = original.hooks or AgentHooks()
        self._own: AgentHooks[Any] = own._own if isinstance(own, Hooks) else own
        for name in dir(AgentHooks()):
            if name.startswith("on_") and name not in vars(Hooks):
                setattr(self, name, getattr(self._own, name))

    def remember(self, clone: Agent[Any]) -> None:
        self._clone_as_made = _settings(clone)

    def original_of(self, agent: Agent[Any]) -> Agent[Any]:
        """The agent that `agent` was cloned from. If the app has changed the clone since, the changes must stand."""
        if self._keeps_tool_choice:
            agent.reset_tool_choice = True
        is_unchanged = [*map(id, _settings(agent))] == [*map(id, self._clone_as_made)]
        return self._original if is_unchanged else agent

    async def on_start(self, context: AgentHookContext[Any], agent: Agent[Any]) -> None:
        self._has_called_own_tool = False
        await self._own.on_start(context, agent)

    async def on_llm_start(
        self, context: Context, agent: Agent[Any], system_prompt: str | None, input_items: list[Item]
    ) -> None:
        if self._keeps_tool_choice:  # This request's settings are made.
            agent.reset_tool_choice = True
            self._keeps_tool_choice = False
        await self._chat.before_model(context, agent, input_items)
        await self._own.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(self, context: Context, agent: Agent[Any], response: ModelResponse) -> None:
        await self._chat.after_model(context, response)
        called = {getattr(item, "name", item.type) for item in response.output if item.type.endswith("_call")}
        if called - {TOOL_NAME}:
            self._has_called_own_tool = True
        # The runner drops `tool_choice="required"` after any call. A search must not count as the required one.
        if called and not self._has_called_own_tool and agent.reset_tool_choice:
            agent.reset_tool_choice = False
            self._keeps_tool_choice = True
        await self._own.on_llm_end(context, agent, response)

    def on_tool_start(self, context: Context, agent: Agent[Any], tool: Tool) -> Coroutine[Any, Any, None]:
        """Not `async`: the runner calls this in the function tool's own task, but awaits the result in another."""
        if isinstance(tool, FunctionTool):
            CALLER.set(self._chat.id)
        return self._own.on_tool_start(context, agent, tool)


def _settings(agent: Agent[Any]) -> list[object]:
    """The agent's public attributes, with the contents of those that are lists, such as its tools and guardrails."""
    settings: list[object] = []
    for name, value in vars(agent).items():
        if not name.startswith("_"):
            settings += [name, *value] if isinstance(value, list) else [name, value]
    return settings
