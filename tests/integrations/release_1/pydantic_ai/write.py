"""Adds one release's chats to chats.db and histories.json. Run it with that release's `src` on PYTHONPATH."""

import json
import sys
from pathlib import Path

from pydantic_ai import Agent
from pydantic_ai.capabilities import CompactionThreshold, ProcessHistory
from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.ui.vercel_ai import VercelAIAdapter
from pydantic_ai_harness.compaction import SummarizingCompaction
from pydantic_ai_harness.tool_output_limits import Band, ToolOutputLimits, Truncate

from history_search import open_store
from history_search.integrations.pydantic_ai import HistorySearchCapability

ANSWERS = {
    "The password is walrus": TextPart("Filed under zephyr"),
    "Take the road north": TextPart("Past the lighthouse"),
    "Take the road south": TextPart("Past the windmill"),
    "Who paid?": ToolCallPart("lookup", {"key": "INV7731"}, "call_old"),
}


def answer(messages, info):
    return ModelResponse([ANSWERS.get(messages[-1].parts[-1].content, TextPart("ok"))])


def lookup(key: str) -> str:
    return "Nothing new. " * 20 + "Paid by Okonkwo. " + "Nothing old. " * 20


def write_chat(store, chat_id, hides):
    summariser = FunctionModel(lambda messages, info: ModelResponse([TextPart("Small talk.")]))
    hiding = [CompactionThreshold(tokens=1), SummarizingCompaction(summariser, keep_messages=5)]
    if hides == "processor":
        hiding = [ProcessHistory(lambda messages: messages[-5:])]
    limits = ToolOutputLimits(bands=[Band(over=300, action=Truncate(max_chars=200))])
    agent = Agent(FunctionModel(answer), tools=[lookup], capabilities=[*hiding, limits, HistorySearchCapability(store)])

    def say(history, *prompts):
        for prompt in prompts:
            history = agent.run_sync(prompt, message_history=history, conversation_id=chat_id).all_messages()
            if hides == "ui":
                history = VercelAIAdapter.load_messages(VercelAIAdapter.dump_messages(history))
        return history

    at_fork = say([], "The password is walrus")
    say(at_fork, "Take the road north")
    history = say(at_fork, "Take the road south", "Go on", "Go on", "Who paid?", "And the quokka?")
    return ModelMessagesTypeAdapter.dump_python(history, mode="json", exclude_none=True)


path = Path(__file__).with_name("histories.json")
histories = json.loads(path.read_text()) if path.exists() else {}
with open_store(path.with_name("chats.db")) as store:
    for hides in "summary", "processor", "ui":
        chat_id = f"{sys.argv[1]}-{hides}"
        histories[chat_id] = write_chat(store, chat_id, hides)
path.write_text(json.dumps(histories) + "\n")
