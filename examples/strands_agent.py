"""A Strands agent gets back a detail that its summary dropped.

python examples/strands_agent.py         a scripted model, no key
python examples/strands_agent.py MODEL   a real one, on Amazon Bedrock
"""

import json
import sys
from uuid import uuid4

import scripted
from strands import Agent
from strands.context_manager import Offload
from strands.models import Model
from strands.session import SnapshotSessionManager
from strands.storage import InMemoryStorage

from history_search.integrations.strands import HistorySearchPlugin


class ScriptedModel(Model):
    async def stream(self, messages, *arguments, **options):
        last = messages[-1]["content"][-1]
        step = scripted.decide(last.get("text") or last["toolResult"]["content"][0]["text"])
        yield {"messageStart": {"role": "assistant"}}
        if isinstance(step, str):
            yield {"contentBlockDelta": {"delta": {"text": step}}}
        else:
            yield {"contentBlockStart": {"start": {"toolUse": {"name": scripted.TOOL, "toolUseId": uuid4().hex}}}}
            yield {"contentBlockDelta": {"delta": {"toolUse": {"input": json.dumps(step)}}}}
        yield {"contentBlockStop": {}}
        yield {"messageStop": {"stopReason": "end_turn" if isinstance(step, str) else "tool_use"}}

    def get_config(self):
        return {"context_window_limit": 200_000}

    def update_config(self, **config):
        raise NotImplementedError

    def structured_output(self, *arguments, **options):
        raise NotImplementedError


agent = Agent(
    sys.argv[1] if len(sys.argv) > 1 else ScriptedModel(),
    system_prompt="Answer in one sentence.",
    state={"user_id": "ann"},
    session_manager=SnapshotSessionManager("chat-1", storage=InMemoryStorage()),
    # Tiny, so that this short chat is compacted. In an app: context_manager="auto".
    context_manager={"strategies": [Offload.summarize("*").when(preserve_recent=4)]},
    plugins=[HistorySearchPlugin("memory:")],  # In an app: "chats.db" or "postgresql://…".
    callback_handler=None,
)

agent("Hello.")  # Strands never compacts the first message.
for text in scripted.CHAT:
    print(f"user: {text}\nagent: {str(agent(text)).strip()}")
