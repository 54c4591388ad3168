"""A LlamaIndex agent gets back a detail that its memory flushed. The model is scripted, so no key is needed."""

import asyncio
from uuid import uuid4

import scripted
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.base.llms.types import ToolCallBlock
from llama_index.core.llms import ChatMessage, MockFunctionCallingLLM
from llama_index.core.memory import Memory

from history_search.integrations.llama_index import with_history_search


def respond(messages, **options):
    step = scripted.decide(messages[-1].content)
    if not isinstance(step, str):
        step = [ToolCallBlock(tool_call_id=uuid4().hex, tool_name=scripted.TOOL, tool_kwargs=step)]
    return ChatMessage(role="assistant", content=step)


async def main():
    llm = MockFunctionCallingLLM(response_generator=respond)  # Your model goes here.
    agent = with_history_search(FunctionAgent(llm=llm, system_prompt="Answer in one sentence."))
    memory = Memory.from_defaults(token_limit=80)  # Tiny, so that this short chat is flushed.
    for text in scripted.CHAT:
        print(f"user: {text}\nagent: {await agent.run(text, memory=memory)}")


asyncio.run(main())
