"""Google ADK. A state is a session's events. An edit or a regeneration is a real rewind."""

import asyncio
from typing import NamedTuple

from google.adk.agents import LlmAgent
from google.adk.apps.app import App, EventsCompactionConfig
from google.adk.apps.llm_event_summarizer import LlmEventSummarizer
from google.adk.events import get_active_events
from google.adk.plugins.context_filter_plugin import ContextFilterPlugin
from google.adk.runners import Runner
from google.genai import types

from history_search import HistorySearch
from history_search.integrations.google_adk import SessionHistory, with_history_search
from tests.integrations.hosts.google_adk import (
    TOKENS_EACH,
    USER,
    Scripted,
    clear_old_results,
    parts_of,
    service_with,
    text_of,
)

from ..world import MASK, markers

SESSION = {"user_id": USER, "session_id": "chat"}


class State(NamedTuple):
    events: tuple = ()
    rewound_prompt: str | None = None


class Host:
    hides = ("summary", "interval", "window", "clear")
    empty = State()

    def __init__(self, world):
        self.world = world
        self.restart()

    def restart(self):
        self.search = HistorySearch(SessionHistory(), max_results=100)

    def turn(self, state, text):
        return asyncio.run(self.run(state, text or state.rewound_prompt))

    async def run(self, state, text):
        runner = await self.runner(state)
        async for _ in runner.run_async(**SESSION, new_message=types.UserContent(text)):
            pass
        return State(await events_of(runner))

    async def runner(self, state):
        world, hides, keep = self.world, self.world.config["hides"], self.world.config["keep"]

        async def lookup(key: str) -> str:
            return world.tool_result()

        summarizer = LlmEventSummarizer(Scripted(decide=lambda request: world.summary()))
        triggers = {
            "summary": {"token_threshold": TOKENS_EACH * (keep + 3), "event_retention_size": keep},
            "interval": {"compaction_interval": keep // 2, "overlap_size": keep % 2},
        }
        plugins = {
            "window": [ContextFilterPlugin(num_invocations_to_keep=keep // 2)],
            "clear": [ContextFilterPlugin(custom_filter=clear_old_results)],
        }
        agent = LlmAgent(name="a", model=Scripted(decide=self.decide), tools=[lookup])
        app = App(
            name="app",
            root_agent=with_history_search(agent, self.search),
            plugins=plugins.get(hides, []),
            events_compaction_config=(
                EventsCompactionConfig(summarizer=summarizer, **triggers[hides]) if hides in triggers else None
            ),
        )
        return Runner(app=app, session_service=await service_with(state.events, "chat"))

    def decide(self, request):
        parts = parts_of(request.contents)
        last = parts[-1].function_response
        step = self.world.model([text_of(part) for part in parts], last and last.response["result"])
        return step if isinstance(step, str) else [step]

    def cut(self, state, n, keep_prompt=False):
        prompt = [event for event in get_active_events(list(state.events)) if event.author == "user" and event.content][
            -n
        ]
        events = asyncio.run(self.rewind(state, prompt.invocation_id))
        return State(events, prompt.content.parts[0].text if keep_prompt else None)

    async def rewind(self, state, invocation_id):
        runner = await self.runner(state)
        await runner.rewind_async(**SESSION, rewind_before_invocation_id=invocation_id)
        return await events_of(runner)

    def mask(self, state, marker):
        """A session service cannot change an event, so the app edits a copy of the session."""
        if marker not in markers(state.events):
            return None
        events = [event.model_copy(deep=True) for event in state.events]
        for event in events:
            if event.content:
                event.content.parts = [masked(part, marker) for part in event.content.parts]
        return state._replace(events=tuple(events))


def masked(part, marker):
    return types.Part.model_validate_json(part.model_dump_json(exclude_none=True).replace(marker, MASK))


async def events_of(runner):
    session = await runner.session_service.get_session(app_name="app", **SESSION)
    return tuple(session.events)
