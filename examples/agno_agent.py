"""An Agno agent gets back a detail that has left its history window, from the session's own runs.

python examples/agno_agent.py   a scripted model, no key; put your own model in its place
"""

import json
from uuid import uuid4

import scripted
from agno.agent import Agent
from agno.db.in_memory import InMemoryDb
from agno.models.base import Model
from agno.models.response import ModelResponse

from history_search.integrations.agno import with_history_search


class ScriptedModel(Model):
    def invoke(self, messages, **options):
        step = scripted.decide(messages[-1].content)
        if isinstance(step, str):
            return ModelResponse(role="assistant", content=step)
        function = {"name": scripted.TOOL, "arguments": json.dumps(step)}
        call = {"id": uuid4().hex, "type": "function", "function": function}
        return ModelResponse(role="assistant", tool_calls=[call])

    # Agno asks for these too, and this chat needs none of them.
    ainvoke = invoke_stream = ainvoke_stream = _parse_provider_response = _parse_provider_response_delta = None


agent = Agent(
    model=ScriptedModel(id="scripted"),
    instructions="Answer in one sentence.",
    db=InMemoryDb(),
    add_history_to_context=True,
    num_history_runs=2,
    telemetry=False,
)
agent = with_history_search(agent)

for text in scripted.CHAT:
    response = agent.run(text, session_id="chat-1")
    print(f"user: {text}\nagent: {response.content}")
