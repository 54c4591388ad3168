"""An agent of the OpenAI Agents SDK gets back a detail that its compaction session deleted.

python examples/openai_agents_sdk.py         a scripted model, no key
python examples/openai_agents_sdk.py MODEL   a real one; needs OPENAI_API_KEY
"""

import asyncio
import sys

import scripted
from agents import (
    Agent,
    OpenAIResponsesCompactionSession,
    OpenAIResponsesModel,
    Runner,
    SQLiteSession,
    set_tracing_disabled,
)
from openai import AsyncOpenAI

from history_search.integrations.openai_agents import with_history_search


async def main(client: AsyncOpenAI, model: str) -> None:
    assistant = Agent("assistant", instructions="Answer in one sentence.", model=OpenAIResponsesModel(model, client))
    session = OpenAIResponsesCompactionSession(
        "chat-1",
        SQLiteSession("chat-1"),
        client=client,
        model=model,
        should_trigger_compaction=lambda context: len(context["session_items"]) > 6,
    )
    agent, session = with_history_search(assistant, session, "memory:")  # In an app: "chats.db" or "postgresql://…".

    for text in scripted.CHAT:
        result = await Runner.run(agent, text, session=session)
        print(f"user: {text}\nagent: {result.final_output}")


set_tracing_disabled(True)
if len(sys.argv) > 1:
    asyncio.run(main(AsyncOpenAI(), sys.argv[1]))
else:
    asyncio.run(main(AsyncOpenAI(**scripted.client_options(asynchronous=True)), "gpt-scripted"))
