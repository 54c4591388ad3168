"""A Microsoft Agent Framework agent gets back a detail that its summary dropped, from the session's own history.

python examples/agent_framework_agent.py   a scripted model, no key; put your own chat client in its place
"""

import asyncio
from uuid import uuid4

import scripted
from agent_framework import (
    Agent,
    BaseChatClient,
    ChatMiddlewareLayer,
    ChatResponse,
    Content,
    FunctionInvocationLayer,
    Message,
    SummarizationStrategy,
)

from history_search.integrations.agent_framework import HistorySearchProvider


class ScriptedClient(FunctionInvocationLayer, ChatMiddlewareLayer, BaseChatClient):
    async def _inner_get_response(self, *, messages, **options):
        last = messages[-1].contents[-1]
        step = scripted.decide(last.text or last.result)
        if not isinstance(step, str):
            step = Content.from_function_call(uuid4().hex, scripted.TOOL, arguments=step)
        return ChatResponse(messages=[Message("assistant", [step])])


client = ScriptedClient()
agent = Agent(
    client,
    "Answer in one sentence.",
    compaction_strategy=SummarizationStrategy(client=client, target_count=4),  # Tiny, so that this chat is compacted.
    context_providers=[HistorySearchProvider()],
)


async def main():
    session = agent.create_session()
    for text in scripted.CHAT:
        response = await agent.run(text, session=session)
        print(f"user: {text}\nagent: {response.messages[-1].text}")


asyncio.run(main())
