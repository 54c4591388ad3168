"""A Google ADK agent gets back a detail that its summary dropped, from the session's own events.

python examples/google_adk_agent.py         a scripted model, no key
python examples/google_adk_agent.py MODEL   a real one
"""

import asyncio
import sys

import scripted
from google.adk.agents import LlmAgent
from google.adk.apps.app import App, EventsCompactionConfig
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import InMemoryRunner
from google.genai import types

from history_search.integrations.google_adk import with_history_search


class ScriptedModel(BaseLlm):
    async def generate_content_async(self, llm_request, stream=False):
        last = llm_request.contents[-1].parts[0]
        step = scripted.decide(last.text or last.function_response.response["result"])
        part = {"text": step} if isinstance(step, str) else {"function_call": {"name": scripted.TOOL, "args": step}}
        yield LlmResponse(content={"role": "model", "parts": [part]}, usage_metadata={})


model = sys.argv[1] if len(sys.argv) > 1 else ScriptedModel(model="scripted")
agent = with_history_search(LlmAgent(name="assistant", model=model, instruction="Answer in one sentence."))
compaction = EventsCompactionConfig(compaction_interval=3, overlap_size=0)  # Tiny, so that this chat is compacted.


async def main():
    runner = InMemoryRunner(app=App(name="example", root_agent=agent, events_compaction_config=compaction))
    session = await runner.session_service.create_session(app_name="example", user_id="ann")
    for text in scripted.CHAT:
        run = runner.run_async(user_id="ann", session_id=session.id, new_message=types.UserContent(text))
        events = [event async for event in run if event.content]
        print(f"user: {text}\nagent: {events[-1].content.parts[-1].text}")


asyncio.run(main())
