"""Pydantic AI with the harness's compactions. Between turns the history goes through JSON, or through a browser."""

from pydantic_ai import Agent
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelResponse, TextPart, ToolCallPart, UserPromptPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.ui.vercel_ai import VercelAIAdapter
from pydantic_ai_harness.compaction import ClearToolResults, SlidingWindowCompaction, SummarizingCompaction

from history_search.integrations.pydantic_ai import HistorySearchCapability

from ..world import MASK


class CompactOnCue(AbstractCapability):
    def __init__(self, world):
        self.world = world

    async def prepare_model_request(self, ctx, request_context):
        if self.world.must_hide():
            ctx.request_compaction()
        return request_context


class Host:
    hides = ("summary", "summary", "window", "clear")
    empty = ()

    @staticmethod
    def limits(config):
        # Drawn for another host, `checkpointer` is as good a coin as any. The UI adapter needs distinct call ids.
        behind_ui = not config["checkpointer"]
        return {"behind_ui": behind_ui, "same_call_id": config["same_call_id"] and not behind_ui}

    def __init__(self, world):
        self.world, self.config = world, world.config
        self.restart()

    def restart(self):
        capabilities = [CompactOnCue(self.world), self.strategy(), HistorySearchCapability(self.world.new_search())]
        self.agent = Agent(FunctionModel(self.respond), tools=[self.lookup], capabilities=capabilities)

    def strategy(self):
        keep, pin = self.config["keep"], self.config["pin"]
        if self.config["hides"] == "summary":
            return SummarizingCompaction(FunctionModel(self.summarise), keep_messages=keep)
        if self.config["hides"] == "window":
            return SlidingWindowCompaction(keep_messages=keep, preserve_first_user_message=pin)
        return ClearToolResults(keep_pairs=1)

    async def respond(self, messages, info):
        parts = [part for message in messages for part in message.parts]
        sent = [str(getattr(part, "content", "") or getattr(part, "tool_call_id", "")) for part in parts]
        step = self.world.model(sent, sent[-1])
        return ModelResponse([TextPart(step) if isinstance(step, str) else ToolCallPart(*step)])

    async def summarise(self, messages, info):
        return ModelResponse([TextPart(self.world.summary())])

    async def lookup(self, key: str) -> str:
        return self.world.tool_result()

    def turn(self, state, text):
        history = ModelMessagesTypeAdapter.validate_json(ModelMessagesTypeAdapter.dump_json(list(state)))
        if self.config["behind_ui"]:
            history = VercelAIAdapter.load_messages(VercelAIAdapter.dump_messages(history))
        return tuple(self.agent.run_sync(text, message_history=history, conversation_id="chat").all_messages())

    def cut(self, state, n, keep_prompt=False):
        prompts = [at for at, message in enumerate(state) if isinstance(message.parts[-1], UserPromptPart)]
        if n > len(prompts):
            return None
        at = prompts[-n]
        # A prompt that does not stand alone after an answer may be the first one, which a window has kept.
        if not at or len(state[at].parts) > 1 or not isinstance(state[at - 1], ModelResponse):
            return None
        return state[: at + 1] if keep_prompt else state[:at]

    def mask(self, state, marker):
        saved = ModelMessagesTypeAdapter.dump_json(list(state)).decode()
        if marker not in saved:
            return None
        return tuple(ModelMessagesTypeAdapter.validate_json(saved.replace(marker, MASK)))
