import asyncio
import json

from strands import Agent, Snapshot, tool
from strands.agent.conversation_manager import SlidingWindowConversationManager, SummarizingConversationManager
from strands.context_manager import ContextManager, Offload
from strands.hooks import BeforeModelCallEvent, BeforeToolsEvent
from strands.middleware import InvokeModelStage
from strands.models import Model

from history_search.integrations.strands import HistorySearchPlugin
from history_search.testing import NAME, TURN, Item, Request, respond

from ..script import APP_PROMPT
from ..wire import spelled
from .base import Host, run_tool

TOKENS_EACH = 1000
"""What the scripted model counts for any but a huge message, so that a token threshold counts messages."""


class Scripted(Model):
    """`decide` takes the request, and gives the answer or a list of calls as (name, JSON arguments, id)."""

    def __init__(self, decide, window=1000 * TOKENS_EACH):
        self.decide, self.config = decide, {"context_window_limit": window}

    def get_config(self):
        return self.config

    def update_config(self, **config):
        self.config |= config

    def structured_output(self, *arguments, **options):
        raise NotImplementedError

    async def count_tokens(self, messages, *arguments, **options):
        return sum(max(TOKENS_EACH, len(str(message)) // 4) for message in messages)

    async def stream(self, messages, tool_specs=None, system_prompt=None, **options):
        step = self.decide(messages, tool_specs, system_prompt)
        yield {"messageStart": {"role": "assistant"}}
        if isinstance(step, dict):  # An event of the provider's, such as a guardrail's redaction.
            yield step
            step = "Blocked."
        if isinstance(step, str):
            yield {"contentBlockDelta": {"delta": {"text": step}}}
            yield {"contentBlockStop": {}}
        else:
            for name, arguments, id in step:
                yield {"contentBlockStart": {"start": {"toolUse": {"name": name, "toolUseId": id}}}}
                yield {"contentBlockDelta": {"delta": {"toolUse": {"input": arguments}}}}
                yield {"contentBlockStop": {}}
        yield {"messageStop": {"stopReason": "end_turn" if isinstance(step, str) else "tool_use"}}
        tokens = await self.count_tokens(messages)
        usage = {"inputTokens": tokens, "outputTokens": TOKENS_EACH, "totalTokens": tokens + TOKENS_EACH}
        yield {"metadata": {"usage": usage, "metrics": {"latencyMs": 0}}}


def read(message):
    items, texts = [], []
    for block in message["content"]:
        if call := block.get("toolUse"):
            items.append(Item("call", json.dumps(call["input"], ensure_ascii=False), call["toolUseId"], call["name"]))
        elif result := block.get("toolResult"):
            items.append(Item("result", "\n".join(it["text"] for it in result["content"]), result["toolUseId"]))
        elif "offloaded" in block:
            items.append(Item("summary", block["text"]))
        elif "text" in block:
            texts.append(block["text"])
    notes = [item for item in items if item.kind == "summary"]
    words = [Item(message["role"], "\n".join(texts))] if texts else []
    others = [item for item in items if item.kind != "summary"]
    return [*notes, *words, *others] if message["role"] == "assistant" else [*notes, *others, *words]


def follow_the_script(messages, tool_specs, system_prompt):
    definition = json.dumps([spec for spec in tool_specs or [] if spec["name"] == NAME])
    step = respond(
        Request([item for message in messages for item in read(message)], system_prompt, definition, messages)
    )
    return step if isinstance(step, str | dict) else [(call.name, spelled(call), call.id) for call in step]


@tool
async def lookup(key: str) -> str:
    """Look something up."""
    return await run_tool(key)


@tool
async def deploy(key: str) -> str:
    """Deploy something."""
    return await run_tool(key)


def ask_before_deploying(event: BeforeToolsEvent):
    if any(block.get("toolUse", {}).get("name") == "deploy" for block in event.message["content"]):
        event.interrupt("approval")


class Strands(Host):
    """Builds an agent for each turn, as a web app does. A chat's state is its snapshot, as JSON."""

    modes = ("async", "sync", "stream")
    hook_places = ("input", "wrap", "late")
    records_before_model = False  # A provider's guardrail may yet redact the prompt.
    always_pins = True
    cannot = ("bare_arguments",)  # Strands drops arguments that are not JSON.

    def build(self):
        self.plugins, self.settings = [], {}
        if self.search:
            self.plugins = [HistorySearchPlugin(self.search, chat_id=lambda it: it.state.get("chat"), **self.options)]

    def compaction(self):
        summarizer = Scripted(lambda *request: self.summarise())
        when_long = {"context_utilization": TOKENS_EACH * (self.limit + 1), "preserve_recent": self.keep}
        strategies = {
            "summary": [Offload.summarize("*", {"model": summarizer}).when(**when_long)],
            "window": [Offload.drop("*").when(**when_long)],
            "clear": [Offload.drop("tool_results").when(preserve_recent=1)],
            "nothing": [],
        }
        return {"context_manager": ContextManager(strategies=strategies[self.hides], archive=False)}

    def new_agent(self, chat_id):
        settings = {"model": Scripted(follow_the_script), "tools": [lookup, deploy], "hooks": [ask_before_deploying]}
        settings |= self.compaction() | self.settings
        plugins = [*settings.pop("plugins", []), *self.plugins]
        agent = Agent(system_prompt=APP_PROMPT, plugins=plugins, callback_handler=None, **settings)
        agent.state.set("chat", chat_id)
        if self.hook_at:
            self.add_request_hook(agent)
        return agent

    def add_request_hook(self, agent):
        def change(context):
            return context.replace(messages=self.hook(context.messages))

        async def wrap(context, call_next):
            async for event in call_next(change(context)):
                yield event

        def add_once(event: BeforeModelCallEvent):
            if not added:
                added.append(agent.add_middleware(InvokeModelStage, wrap))

        added = []
        if self.hook_at == "input":
            agent.add_middleware(InvokeModelStage.Input, change)
        elif self.hook_at == "wrap":
            agent.add_middleware(InvokeModelStage, wrap)
        else:
            agent.add_hook(add_once)

    def resumed(self, chat):
        agent = self.new_agent(chat.id)
        if chat.state:
            snapshot = Snapshot.from_dict(json.loads(chat.state))
            # A chat may come from a worker with another manager.
            manager = snapshot.data["conversation_manager_state"]
            manager["__name__"] = type(agent.conversation_manager).__name__
            agent.load_snapshot(snapshot)
        return agent

    def keep_snapshot(self, chat, agent):
        chat.state = json.dumps(agent.take_snapshot(preset="session").to_dict())

    def run_sync(self, chat, text):
        agent = self.resumed(chat)
        try:
            chat.result = agent(text)
        finally:
            self.keep_snapshot(chat, agent)

    async def run_async(self, chat, text):
        agent = await asyncio.to_thread(self.resumed, chat)
        try:
            if self.mode == "stream":
                chat.result = [event async for event in agent.stream_async(text)][-1]["result"]
            else:
                chat.result = await agent.invoke_async(text)
        finally:
            self.keep_snapshot(chat, agent)

    def read(self, message):
        return read(message)

    def new_message(self, role, *texts):
        return {"role": role, "content": [{"text": text} for text in texts]}

    def history(self, chat):
        return json.loads(chat.state)["data"]["messages"] if chat.state else []

    def set_history(self, chat, messages):
        agent = self.resumed(chat)
        agent.messages = messages
        self.keep_snapshot(chat, agent)

    def retry(self, chat, text):
        self.run(chat, None)

    def approve(self, chat):
        self.run(
            chat, [{"interruptResponse": {"interruptId": it.id, "response": "yes"}} for it in chat.result.interrupts]
        )

    def delegate(self, script):
        """Run another agent from inside a tool. It names the same chat as its parent does."""
        agent = self.new_agent("the same as any other")
        for text, turn in script:
            TURN.set(turn)
            agent(text)


class StrandsWithConversationManager(Strands):
    """The older managers, of which the sliding window is still the default."""

    modes = ("async",)
    can_hide = ("summary", "window")
    always_pins = False

    def compaction(self):
        pin_first = 1 if self.pin else None
        if self.hides == "summary":
            threshold = {"compression_threshold": (self.limit + 1) / 1000}
            manager = SummarizingConversationManager(
                0.8, self.keep, pin_first=pin_first, proactive_compression=threshold
            )
        else:
            manager = SlidingWindowConversationManager(
                self.limit if self.hides == "window" else 1000, pin_first=pin_first
            )
        return {"conversation_manager": manager, "aux_model": Scripted(lambda *request: self.summarise())}


HOSTS = [Strands]
VARIANTS = [StrandsWithConversationManager]
