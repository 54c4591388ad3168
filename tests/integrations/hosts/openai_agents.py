import asyncio
import contextvars

from agents import (
    Agent,
    ModelSettings,
    OpenAIResponsesCompactionSession,
    OpenAIResponsesModel,
    RunConfig,
    Runner,
    RunState,
    SessionSettings,
    SQLiteSession,
    function_tool,
)
from agents.extensions import ToolOutputTrimmer

from history_search.integrations.openai_agents import with_history_search

from ..script import APP_PROMPT, TURN, new_id
from ..wire import COMPACT_ABOVE, Provider
from .base import Host, wait_for


def lookup(key: str) -> str:
    return TURN.get().run_tool(key)


class OpenAIAgents(Host):
    """Compacts with the compaction session, which deletes the originals after a run."""

    server_side = False

    def build(self):
        self.client = Provider(self.summarise).client("openai", asynchronous=True)
        self.agent = Agent(
            "assistant",
            instructions=APP_PROMPT,
            model=OpenAIResponsesModel("gpt-scripted", self.client),
            tools=[function_tool(lookup), function_tool(lookup, name_override="deploy", needs_approval=True)],
        )

    def run_config(self):
        if self.hides == "window":
            return RunConfig(session_settings=SessionSettings(limit=4))
        if self.hides == "clear":
            return RunConfig(call_model_input_filter=ToolOutputTrimmer(1, max_output_chars=20, preview_chars=5))
        if self.server_side:
            settings = ModelSettings(context_management=[{"type": "compaction", "compact_threshold": 1000}])
            return RunConfig(model_settings=settings)
        return RunConfig()

    def session(self, chat):
        chat.state = chat.state or SQLiteSession(chat.id)
        if self.hides != "summary" or self.server_side:
            return chat.state
        return OpenAIResponsesCompactionSession(
            chat.id,
            chat.state,
            client=self.client,
            compaction_mode="input",
            should_trigger_compaction=lambda context: len(context["session_items"]) > COMPACT_ABOVE,
        )

    def attach(self, chat):
        return with_history_search(self.agent, self.session(chat), self.target, **self.options)

    def run_sync(self, chat, text):
        agent, session = self.attach(chat)
        chat.result = Runner.run_sync(agent, text or [], session=session, run_config=self.run_config())

    async def run_async(self, chat, text, saved_run=None):
        agent, session = self.attach(chat)
        if saved_run:
            text = await RunState.from_string(agent, saved_run)
            for interruption in text.get_interruptions():
                text.approve(interruption)
        options = {"session": session, "run_config": self.run_config()}
        if self.mode == "stream":
            chat.result = Runner.run_streamed(agent, text or [], **options)
            async for _ in chat.result.stream_events():
                pass
        else:
            chat.result = await Runner.run(agent, text or [], **options)

    def save(self, chat):
        return wait_for(chat.state.get_items())

    def restore(self, chat, saved):
        chat.state = SQLiteSession(chat.id)
        wait_for(chat.state.add_items(saved))

    def retry(self, chat, text):
        self.run(chat, None)  # The failed run left its input in the session.

    def approve(self, chat):
        wait_for(self.run_async(chat, None, chat.result.to_state().to_string()))

    def delegate(self, script):
        """A sub-agent that should search gets a session of its own."""
        chat = self.chat(new_id("sub-agent"))

        def run():
            for text, turn in script:
                TURN.set(turn)
                asyncio.run(self.run_async(chat, text))

        contextvars.copy_context().run(run)


class OpenAIAgentsServerSide(OpenAIAgents):
    """The server compacts, in the middle of a run too, and the session keeps everything."""

    modes = ("async", "stream")
    server_side = True
