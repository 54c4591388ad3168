"""The OpenAI Agents SDK. Every turn gets a new session with the saved items, so nothing is carried in memory."""

import asyncio
import json
from types import SimpleNamespace
from uuid import uuid4

from agents import (
    Agent,
    OpenAIResponsesCompactionSession,
    RunConfig,
    Runner,
    SessionSettings,
    SQLiteSession,
    function_tool,
)
from agents.extensions import ToolOutputTrimmer
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

from history_search.integrations.openai_agents import with_history_search

from ..world import MASK


class Host:
    hides = ("summary", "summary", "window", "clear")
    empty = ()

    @staticmethod
    def limits(config):
        return {"same_call_id": False}  # The SDK itself drops a repeated id.

    def __init__(self, world):
        self.world, self.config = world, world.config
        self.tool = function_tool(self.lookup)
        self.restart()

    def restart(self):
        self.search = self.world.new_search()

    def respond(self, call):
        texts = [text_of(item) for item in call.input]
        step = self.world.model(texts, call.input[-1].get("output"))
        if isinstance(step, str):
            return [assistant_message(step, item_id=f"msg_{uuid4().hex}")]
        name, arguments, call_id = step
        return [function_call(name, arguments, call_id=call_id)]

    async def lookup(self, key: str) -> str:
        return self.world.tool_result()

    async def compact(self, input, **options):
        """As the API does: the last few prompts, then the item."""
        prompts = [item for item in input if item.get("role") == "user"][-self.config["keep"] :]
        item = {"type": "compaction", "id": "cmp", "encrypted_content": uuid4().hex}
        return SimpleNamespace(output=[*prompts, item], usage=None)

    def turn(self, state, text):
        return asyncio.run(self.run(state, text))

    async def run(self, state, text):
        session = saved = SQLiteSession("chat")
        await saved.add_items(list(state))
        run_config = RunConfig(tracing_disabled=True)
        if self.config["hides"] == "summary":
            session = OpenAIResponsesCompactionSession(
                "chat",
                saved,
                client=SimpleNamespace(responses=SimpleNamespace(compact=self.compact)),
                compaction_mode="input",
                should_trigger_compaction=lambda context: self.world.hide_at is not None,
            )
        elif self.config["hides"] == "window":
            run_config.session_settings = SessionSettings(limit=self.config["keep"])
        else:
            run_config.call_model_input_filter = ToolOutputTrimmer(1, max_output_chars=60, preview_chars=5)
        model = ScriptedModel([ModelStep.respond(self.respond)] * 2)
        agent, session = with_history_search(Agent("a", model=model, tools=[self.tool]), session, self.search)
        await Runner.run(agent, text or [], session=session, run_config=run_config)
        items = await saved.get_items()
        saved.close()
        return tuple(items)

    def cut(self, state, n, keep_prompt=False):
        start = max((at for at, item in enumerate(state) if item.get("type") == "compaction"), default=0)
        prompts = [at for at in range(start, len(state)) if state[at].get("role") == "user"]
        if n > len(prompts):
            return None
        return state[: prompts[-n] + 1] if keep_prompt else state[: prompts[-n]]

    def mask(self, state, marker):
        saved = json.dumps(state)
        return tuple(json.loads(saved.replace(marker, MASK))) if marker in saved else None


def text_of(item):
    content = item.get("content") or item.get("output") or item["type"]
    return content if isinstance(content, str) else content[0]["text"]
