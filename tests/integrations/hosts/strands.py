import asyncio
import json

from strands import Agent, Snapshot, tool
from strands.agent.conversation_manager import SlidingWindowConversationManager, SummarizingConversationManager
from strands.context_manager import ContextManager, Offload
from strands.hooks import BeforeToolsEvent
from strands.models import Model

from history_search.integrations.strands import HistorySearchPlugin

from ..script import APP_PROMPT, NAME, TURN, Request
from ..wire import COMPACT_ABOVE, spelled
from .base import Host, StateAsText, run_tool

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


def blocks_of(messages):
    return [block for message in messages for block in message["content"]]


def results_of(messages):
    results = [block["toolResult"] for block in blocks_of(messages) if "toolResult" in block]
    return {result["toolUseId"]: result["content"][0].get("text") for result in results}


def texts_of(messages):
    """What the model reads, less the search tool's own calls and replies."""
    texts = [json.dumps(block, ensure_ascii=False) for block in blocks_of(messages)]
    return [text for text in texts if NAME not in text and "<earlier_conversation>" not in text]


def follow_the_script(messages, tool_specs, system_prompt):
    definition = json.dumps([spec for spec in tool_specs or [] if spec["name"] == NAME])
    request = Request("\n".join(texts_of(messages)), system_prompt, definition, results_of(messages), messages)
    step = TURN.get().respond(request)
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


class Strands(StateAsText, Host):
    """Builds an agent for each turn, as a web app does. A chat's state is its snapshot, as JSON."""

    def build(self):
        self.plugin = HistorySearchPlugin(self.target, chat_id=lambda agent: agent.state.get("chat"), **self.options)
        self.settings = {}
        self.prepare = lambda agent: None

    def compaction(self):
        summarizer = Scripted(lambda *request: self.summarise())
        when_long = {"context_utilization": TOKENS_EACH * (COMPACT_ABOVE + 1), "preserve_recent": 3}
        strategy = {
            "summary": Offload.summarize("*", {"model": summarizer}).when(**when_long),
            "window": Offload.drop("*").when(**when_long),
            "clear": Offload.drop("tool_results").when(preserve_recent=1),
        }[self.hides]
        return {"context_manager": ContextManager(strategies=[strategy], archive=False)}

    def new_agent(self, chat_id):
        settings = {"model": Scripted(follow_the_script), "tools": [lookup, deploy], "hooks": [ask_before_deploying]}
        settings |= self.compaction() | self.settings
        plugins = [*settings.pop("plugins", []), self.plugin]
        agent = Agent(system_prompt=APP_PROMPT, plugins=plugins, callback_handler=None, **settings)
        agent.state.set("chat", chat_id)
        self.prepare(agent)
        return agent

    def resumed(self, chat):
        agent = self.new_agent(chat.id)
        if chat.state:
            agent.load_snapshot(Snapshot.from_dict(json.loads(chat.state)))
        else:
            agent.messages = self.opening_messages()
        return agent

    def opening_messages(self):
        """The context manager never drops the first message, so a scenario's own first words come after these."""
        return [{"role": "user", "content": [{"text": "Hi"}]}, {"role": "assistant", "content": [{"text": "Hi there"}]}]

    def run_sync(self, chat, text):
        agent = self.resumed(chat)
        try:
            chat.result = agent(text)
        finally:
            chat.state = json.dumps(agent.take_snapshot(preset="session").to_dict())

    async def run_async(self, chat, text):
        agent = await asyncio.to_thread(self.resumed, chat)
        try:
            if self.mode == "stream":
                chat.result = [event async for event in agent.stream_async(text)][-1]["result"]
            else:
                chat.result = await agent.invoke_async(text)
        finally:
            chat.state = json.dumps(agent.take_snapshot(preset="session").to_dict())

    def pieces(self, request):
        """Each block of the request, with its role."""
        return [f"{message['role']} {block}" for message in request.raw for block in message["content"]]

    def retry(self, chat, text):
        self.run(chat, None)

    def approve(self, chat):
        self.run(
            chat, [{"interruptResponse": {"interruptId": it.id, "response": "yes"}} for it in chat.result.interrupts]
        )

    def delegate(self, script):
        """Run another agent from inside a tool. It names the same chat as its parent does."""
        agent = self.new_agent("the same as any other")
        agent.messages = self.opening_messages()
        for text, turn in script:
            TURN.set(turn)
            agent(text)


class StrandsWithConversationManager(Strands):
    """The older managers, of which the sliding window is still the default."""

    modes = ("async",)

    def opening_messages(self):
        return []

    def compaction(self):
        if self.hides == "window":
            return {"conversation_manager": SlidingWindowConversationManager(4)}
        threshold = {"compression_threshold": (COMPACT_ABOVE + 1) / 1000}
        manager = SummarizingConversationManager(0.8, 3, proactive_compression=threshold)
        return {"conversation_manager": manager, "aux_model": Scripted(lambda *request: self.summarise())}
