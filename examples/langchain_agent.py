"""A LangChain agent gets back a detail that its summary dropped.

python examples/langchain_agent.py                  a scripted model, no key
python examples/langchain_agent.py PROVIDER:MODEL   a real one; needs that provider's LangChain package
"""

import sys

import scripted
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langgraph.checkpoint.memory import InMemorySaver

from history_search.integrations.langchain import HistorySearchMiddleware

model = sys.argv[1] if len(sys.argv) > 1 else scripted.langchain_model()
agent = create_agent(
    model,
    system_prompt="Answer in one sentence.",
    middleware=[
        SummarizationMiddleware(model, trigger=("messages", 7), keep=("messages", 2)),
        HistorySearchMiddleware("memory:"),  # In an app: "chats.db" or "postgresql://…".
    ],
    checkpointer=InMemorySaver(),
)

for text in scripted.CHAT:
    state = agent.invoke({"messages": [{"role": "user", "content": text}]}, {"configurable": {"thread_id": "chat-1"}})
    print(f"user: {text}\nagent: {state['messages'][-1].text}")
