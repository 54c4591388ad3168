"""A Pydantic AI agent gets back a detail that its summary dropped. Needs pydantic-ai-harness for the compaction.

python examples/pydantic_ai_agent.py                  a scripted model, no key
python examples/pydantic_ai_agent.py PROVIDER:MODEL   a real one
"""

import sys

import scripted
from pydantic_ai import Agent
from pydantic_ai.capabilities import CompactionThreshold
from pydantic_ai_harness.compaction import SummarizingCompaction

from history_search.integrations.pydantic_ai import HistorySearchCapability

agent = Agent(
    sys.argv[1] if len(sys.argv) > 1 else scripted.pydantic_ai_model(),
    instructions="Answer in one sentence.",
    capabilities=[
        CompactionThreshold(tokens=100),  # Tiny, so that this short chat is compacted.
        SummarizingCompaction(keep_messages=3),
        HistorySearchCapability("memory:"),  # In an app: "chats.db" or "postgresql://…".
    ],
)

history = None
for text in scripted.CHAT:
    result = agent.run_sync(text, message_history=history, conversation_id="chat-1")
    history = result.all_messages()
    print(f"user: {text}\nagent: {result.output}")
