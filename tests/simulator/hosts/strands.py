"""Strands Agents. A state is what a snapshot holds of the agent: its messages and its conversation manager's state."""

import asyncio
import json
from dataclasses import replace

from strands import Agent, tool
from strands.agent.conversation_manager import SlidingWindowConversationManager, SummarizingConversationManager
from strands.context_manager import ContextManager, Offload
from strands.hooks import AfterInvocationEvent, BeforeModelCallEvent

from history_search.integrations.strands import HistorySearchPlugin
from tests.integrations.hosts.strands import Scripted, results_of, texts_of

from ..world import MASK


class WhenDue:
    """A real strategy that runs when the script says, and not at a number of tokens."""

    name = "when due"

    def __init__(self, world, strategy):
        self.world, self.strategy = world, strategy

    async def apply(self, context):
        return self.world.must_hide() and await self.strategy.apply(context)


class Host:
    hides = ("summary", "summary", "window", "clear", "older summary", "older window")
    empty = None

    def __init__(self, world):
        self.world = world
        self.restart()

    def restart(self):
        self.plugin = HistorySearchPlugin(self.world.new_search(), chat_id=lambda agent: "chat")

    def new_agent(self):
        world, config = self.world, self.world.config
        hides, keep, pin = config["hides"], config["keep"], 1 if config["pin"] else None
        summarizer = Scripted(lambda *request: world.summary())

        @tool
        async def lookup(key: str) -> str:
            """Look something up."""
            return world.tool_result()

        def summarise_when_due(event: BeforeModelCallEvent):
            if len(event.agent.messages) > keep + 2 and world.must_hide():
                event.agent.conversation_manager.reduce_context(event.agent)

        if hides == "older summary":
            manager = SummarizingConversationManager(0.8, keep, pin_first=pin)
            settings = {"conversation_manager": manager, "aux_model": summarizer, "hooks": [summarise_when_due]}
        elif hides == "older window":
            manager = SlidingWindowConversationManager(keep, pin_first=pin, per_turn=config["track_often"])
            settings = {"conversation_manager": manager}
        else:
            strategy = {
                "summary": Offload.summarize("*", {"model": summarizer}).when(preserve_recent=keep),
                "window": Offload.drop("*").when(preserve_recent=keep),
                "clear": Offload.drop("tool_results").when(preserve_recent=1),
            }[hides]
            settings = {"context_manager": ContextManager(strategies=[WhenDue(world, strategy)], archive=False)}
        return Agent(Scripted(self.decide), tools=[lookup], plugins=[self.plugin], callback_handler=None, **settings)

    def decide(self, messages, tool_specs, system_prompt):
        last_result = next(iter(results_of(messages[-1:]).values()), None)
        step = self.world.model(texts_of(messages), last_result)
        return step if isinstance(step, str) else [(step[0], json.dumps(step[1]), step[2])]

    def turn(self, state, text):
        agent, snapshots = self.new_agent(), []
        if state:
            agent.load_snapshot(state)

        def save(event=None):
            snapshots.append(agent.take_snapshot(include=["messages", "conversation_manager_state"]))

        agent.add_hook(save, AfterInvocationEvent)  # Where a session manager saves, before the last recording.
        asyncio.run(agent.invoke_async(text))
        save()
        return snapshots[0] if self.world.config["checkpointer"] else snapshots[-1]

    def cut(self, state, n, keep_prompt=False):
        messages = state.data["messages"]
        summary = state.data["conversation_manager_state"].get("summary_message") or {}
        prompts = []
        for at, message in enumerate(messages):
            is_summary = message["tracking_id"] == summary.get("tracking_id")
            if is_summary or any("offloaded" in block for block in message["content"]):
                prompts = []
            elif message["role"] == "user" and "text" in message["content"][0] and at > 0:
                prompts.append(at)
        if n > len(prompts):
            return None
        if prompts[-n] == 1:
            return None  # Only a pinned prompt would be left, with no sign of what the window dropped after it.
        kept = messages[: prompts[-n] + 1 if keep_prompt else prompts[-n]]
        return replace(state, data={**state.data, "messages": kept})

    def mask(self, state, marker):
        data = json.dumps(state.data)
        return replace(state, data=json.loads(data.replace(marker, MASK))) if marker in data else None
