"""Microsoft Agent Framework. A state is a session, as JSON."""

import asyncio
import json

import agent_framework as af

from history_search import HistorySearch
from history_search.integrations.agent_framework import HistorySearchProvider, SessionHistory
from tests.integrations.hosts.agent_framework import Scripted, texts_of

from ..world import MASK


class Host:
    hides = ("summary", "summary", "window", "truncate", "clear", "clip")
    empty = json.dumps(af.AgentSession(session_id="chat").to_dict())

    # The framework takes a result for the answer to an earlier call with the same id.
    limits = staticmethod(lambda config: {"same_call_id": False})

    def __init__(self, world):
        self.world = world
        self.restart()

    def restart(self):
        world, config = self.world, self.world.config

        async def lookup(key: str) -> str:
            return world.tool_result()

        strategy = self.strategy()
        # Compaction has three places: the saved history, what is loaded from it, and each request.
        if config["checkpointer"]:
            provider = af.CompactionProvider(after_strategy=strategy)
        else:
            provider = af.CompactionProvider(before_strategy=strategy)
        search = HistorySearchProvider(HistorySearch(SessionHistory(), max_results=100))
        self.agent = af.Agent(
            Scripted(self.decide),
            tools=[lookup],
            context_providers=[af.InMemoryHistoryProvider(skip_excluded=True), provider, search],
            compaction_strategy=strategy if config["track_often"] else None,
        )

    def strategy(self):
        keep = self.world.config["keep"]
        summarizer = Scripted(lambda messages, options: self.world.summary())
        return {
            "summary": af.SummarizationStrategy(client=summarizer, target_count=keep, threshold=3),
            "window": af.SlidingWindowStrategy(keep_last_groups=keep),
            "truncate": af.TruncationStrategy(max_n=keep + 3, compact_to=keep),
            "clear": af.SelectiveToolCallCompactionStrategy(keep_last_tool_call_groups=1),
            "clip": af.ToolResultCompactionStrategy(keep_last_tool_call_groups=1),
        }[self.world.config["hides"]]

    def decide(self, messages, options):
        step = self.world.model(texts_of(messages), messages[-1].contents[-1].result)
        return step if isinstance(step, str) else [step]

    def turn(self, state, text):
        session = af.AgentSession.from_dict(json.loads(state))
        asyncio.run(self.agent.run(text, session=session))
        return json.dumps(session.to_dict())

    def cut(self, state, n, keep_prompt=False):
        session = af.AgentSession.from_dict(json.loads(state))
        messages = session.state["in_memory"]["messages"]
        start = [at for at, message in enumerate(messages) if message.role == "user"][-n]
        if messages[start].additional_properties.get(af.EXCLUDED_KEY):
            return None
        del messages[start + 1 if keep_prompt else start :]
        return json.dumps(session.to_dict())

    def mask(self, state, marker):
        return state.replace(marker, MASK) if marker in state else None
