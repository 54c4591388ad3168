"""The OpenAI Agents SDK. A chat's state is its session, and the pair is made anew for each turn."""

import asyncio
import contextvars
import json
from copy import copy
from types import SimpleNamespace

from agents import (
    Agent,
    AgentHooks,
    ModelSettings,
    OpenAIResponsesCompactionSession,
    OpenAIResponsesModel,
    RunConfig,
    RunHooks,
    Runner,
    RunState,
    SessionSettings,
    SQLiteSession,
    function_tool,
)
from agents.extensions import ToolOutputTrimmer
from agents.run import ModelInputData
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

from history_search.integrations.openai_agents import with_history_search
from history_search.testing import NAME, TURN, Request, new_id, respond

from .. import wire
from ..script import APP_PROMPT
from .base import Host, run_tool, wait_for


async def lookup(key: str) -> str:
    return await run_tool(key)


TOOLS = [function_tool(lookup), function_tool(lookup, name_override="deploy", needs_approval=True)]


class Model(ScriptedModel):
    """Each call is scripted when it comes, by a model of its own: a `ScriptedModel` keeps all the calls that it got."""

    def get_response(self, *arguments, **options):
        return ScriptedModel([ModelStep.respond(answer)]).get_response(*arguments, **options)

    def stream_response(self, *arguments, **options):
        return ScriptedModel([ModelStep.respond(answer)]).stream_response(*arguments, **options)


def answer(call):
    items = [item for message in call.input for item in wire.read(message)]
    instructions = "\n\n".join([call.system_instructions or "", *(it.text for it in items if it.kind == "system")])
    ours = [[tool.name, tool.description, tool.params_json_schema] for tool in call.tools if tool.name == NAME]
    raw = {"input": call.input, "tool_choice": call.model_settings.tool_choice}
    step = respond(Request(items, instructions, json.dumps(ours) if ours else "", raw))
    if isinstance(step, str):
        return ModelStep(output=[assistant_message(step, item_id=new_id("msg"))], response_id=new_id("resp"))
    calls = [function_call(it.name, wire.spelled(it), call_id=it.id, item_id=new_id("fc")) for it in step]
    return ModelStep(output=calls, response_id=new_id("resp"))


class OpenAIAgents(Host):
    """Compacts with the compaction session, which deletes the originals after a run."""

    modes = ("async", "stream", "sync")
    hook_places = ("input_filter", "agent_hooks", "run_hooks")
    has_ids = False  # Prompts and results have none.
    has_token = False
    records_before_model = False
    cannot = (
        "compact_in_run",  # The compaction session waits for the answer.
        "repeat_call_id",  # The SDK itself drops an item whose id is repeated.
        "omit_chat_id",  # A session always has one.
    )

    def build(self):
        self.client = SimpleNamespace(responses=SimpleNamespace(compact=self.compact))
        hooks = self.hooks(AgentHooks) if self.hook_at == "agent_hooks" else None
        self.agent = Agent("assistant", instructions=APP_PROMPT, model=Model(), tools=[*map(copy, TOOLS)], hooks=hooks)

    async def compact(self, input, **options):
        """As the API does: the last few prompts, under new ids, and then the item."""
        prompts = [item for item in input if item.get("role") == "user"][-max(self.keep - 2, 1) :]
        kept = [{**item, "type": "message", "id": new_id("msg")} for item in prompts]
        self.summarise()
        item = {"type": "compaction", "id": new_id("cmp"), "encrypted_content": new_id("summary")}
        return SimpleNamespace(output=[*kept, item], usage=None)

    def hooks(self, kind):
        async def on_llm_start(context, agent, system_prompt, input_items):
            input_items[:] = self.hook(input_items)

        hooks = kind()
        hooks.on_llm_start = on_llm_start
        return hooks

    def run_config(self):
        def input_filter(data):
            if self.hides == "clear":
                data.model_data = ToolOutputTrimmer(1, max_output_chars=20, preview_chars=0)(data)
            if self.hook_at == "input_filter":
                return ModelInputData(self.hook(data.model_data.input), data.model_data.instructions)
            return data.model_data

        return RunConfig(
            tracing_disabled=True,
            session_settings=SessionSettings(limit=self.keep + 1) if self.hides == "window" else None,
            call_model_input_filter=input_filter if self.hides == "clear" or self.hook_at == "input_filter" else None,
        )

    def own_session(self, chat):
        chat.state = chat.state or SQLiteSession(chat.id)
        return chat.state

    def session(self, chat):
        if self.hides != "summary":
            return self.own_session(chat)
        return OpenAIResponsesCompactionSession(
            chat.id,
            self.own_session(chat),
            client=self.client,
            compaction_mode="input",
            should_trigger_compaction=lambda context: not self.hook_at and len(context["session_items"]) > self.limit,
        )

    def attach(self, chat):
        if self.search is None:
            return self.agent, self.session(chat)
        return with_history_search(self.agent, self.session(chat), self.search, **self.options)

    def run_options(self, session):
        hooks = self.hooks(RunHooks) if self.hook_at == "run_hooks" else None
        return {"session": session, "run_config": self.run_config(), "hooks": hooks}

    def run_sync(self, chat, text):
        agent, session = self.attach(chat)
        chat.result = Runner.run_sync(agent, text or [], **self.run_options(session))
        wait_for(self.compact_behind_a_hook(chat, session))

    async def run_async(self, chat, text, saved_run=None):
        agent, session = self.attach(chat)
        if saved_run:
            text = await RunState.from_string(agent, saved_run)
            for interruption in text.get_interruptions():
                text.approve(interruption)
        if self.mode == "stream":
            chat.result = Runner.run_streamed(agent, text or [], **self.run_options(session))
            async for _ in chat.result.stream_events():
                pass
        else:
            chat.result = await Runner.run(agent, text or [], **self.run_options(session))
        await self.compact_behind_a_hook(chat, session)

    async def compact_behind_a_hook(self, chat, session):
        """The SDK never compacts by itself what a hook has changed, so such an app has to ask for it."""
        may_compact = self.hook_at and hasattr(session, "run_compaction") and not chat.result.interruptions
        if may_compact and len(await session.get_items()) > self.limit:
            await session.run_compaction({"force": True})

    def read(self, message):
        return wire.read(message)

    def new_message(self, role, *texts):
        if len(texts) == 1:
            return {"role": role, "content": texts[0]}
        kind = "input_text" if role == "user" else "output_text"
        return {"role": role, "content": [{"type": kind, "text": text} for text in texts]}

    def history(self, chat):
        return wait_for(self.own_session(chat).get_items())

    def set_history(self, chat, messages):
        """A session can only pop its last item, add items, and be cleared."""
        held, (_, session) = self.history(chat), self.attach(chat)

        async def change():
            if messages and messages == held[: len(messages)]:
                for _ in held[len(messages) :]:
                    await session.pop_item()
            elif messages[: len(held)] == held:
                await session.add_items(messages[len(held) :])
            else:
                await session.clear_session()
                await session.add_items(messages)

        wait_for(change())

    def save(self, chat):
        return self.history(chat)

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
    """On the real client. The server compacts, in the middle of a run too, and the session keeps everything."""

    can_hide = ("summary",)
    cannot = ("repeat_call_id", "omit_chat_id")  # As above.

    def build(self):
        super().build()
        client = wire.Provider(self.summarise, self.limit).client("openai", asynchronous=True)
        self.agent.model = OpenAIResponsesModel("gpt-scripted", client)
        if self.hides == "summary":
            compaction = {"type": "compaction", "compact_threshold": 1000}
            self.agent.model_settings = ModelSettings(context_management=[compaction])

    def session(self, chat):
        return self.own_session(chat)


HOSTS = [OpenAIAgents]
VARIANTS = [OpenAIAgentsServerSide]
