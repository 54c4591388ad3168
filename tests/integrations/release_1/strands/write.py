"""Wrote the files beside it. Run it with release 1.1.0 of the library installed, the first with this plugin."""

import json
import tempfile
from pathlib import Path

from strands import Agent, tool
from strands.agent.conversation_manager import SlidingWindowConversationManager, SummarizingConversationManager
from strands.context_manager import Offload
from strands.models import Model
from strands.session import FileSessionManager

from history_search import open_store
from history_search.integrations.strands import HistorySearchPlugin

FOLDER = Path(__file__).parent


class Scripted(Model):
    """Answers "asked3x" with a call, and its result with "answered3x". Anything else gets a summary."""

    update_config = structured_output = None

    def get_config(self):
        return {"context_window_limit": 100_000}

    async def count_tokens(self, messages, *arguments, **options):
        return sum(max(100, len(str(message["content"])) // 4) for message in messages)

    async def stream(self, messages, *arguments, **options):
        last = messages[-1]["content"][-1]
        is_prompt = last.get("text", "").startswith("asked")
        yield {"messageStart": {"role": "assistant"}}
        if is_prompt:
            n = last["text"][5]
            yield {"contentBlockDelta": {"delta": {"text": f"Checking{n}x"}}}
            yield {"contentBlockStop": {}}
            yield {"contentBlockStart": {"start": {"toolUse": {"name": "lookup", "toolUseId": n}}}}
            yield {"contentBlockDelta": {"delta": {"toolUse": {"input": json.dumps({"key": f"called{n}x"})}}}}
        else:
            text = f"answered{last['toolResult']['toolUseId']}x" if "toolResult" in last else "Small talk."
            yield {"contentBlockDelta": {"delta": {"text": text}}}
        yield {"contentBlockStop": {}}
        yield {"messageStop": {"stopReason": "tool_use" if is_prompt else "end_turn"}}


@tool
def lookup(key: str) -> str:
    """Look something up."""
    padding = "Nothing new. " * 40
    return f"{padding}{key.replace('called', 'returned')} {padding}"


def compactions():
    clip = Offload.truncate("tool_results", {"preview_tokens": 20}).when(block_threshold=150)
    summarizing = SummarizingConversationManager(0.8, 3, proactive_compression={"compression_threshold": 0.01})
    return {
        "summary": {"context_manager": {"strategies": [Offload.summarize("*").when(preserve_recent=4)]}},
        "clipped": {"context_manager": {"strategies": [clip]}},
        "manager": {"conversation_manager": summarizing},
        "pinned": {"conversation_manager": SlidingWindowConversationManager(5, pin_first=1)},
    }


def talk(plugin, **settings):
    agent = Agent(Scripted(), tools=[lookup], plugins=[plugin], callback_handler=None, **settings)
    for n in range(4):
        agent(f"asked{n}x")
    return agent


with open_store(str(FOLDER / "chats.db")) as store, tempfile.TemporaryDirectory() as sessions:
    snapshots = {}
    for name, settings in compactions().items():
        plugin = HistorySearchPlugin(store, chat_id=lambda agent, name=name: name)
        snapshots[name] = talk(plugin, **settings).take_snapshot(preset="session").to_dict()
    for name, state in {"guest": {}, "member": {"user_id": "ann"}}.items():
        settings = {"state": state, "conversation_manager": SlidingWindowConversationManager(4)}
        talk(HistorySearchPlugin(store), session_manager=FileSessionManager(name, sessions), **settings)
    files = {str(path.relative_to(sessions)): json.loads(path.read_text()) for path in Path(sessions).rglob("*.json")}
    (FOLDER / "states.json").write_text(json.dumps({"snapshots": snapshots, "files": files}) + "\n")
