"""Wrote the files beside it. Run it once with release 1.0.0 of the library installed, and once with 1.1.0."""

import json
from pathlib import Path

from langchain.agents import create_agent
from langchain.agents.middleware import (
    ClearToolUsesEdit,
    ContextEditingMiddleware,
    SummarizationMiddleware,
    before_model,
)
from langchain_core.language_models import FakeListChatModel, FakeMessagesListChatModel
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, messages_to_dict
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from history_search import __version__, open_store
from history_search.integrations.langchain import HistorySearchMiddleware

FOLDER = Path(__file__).parent
NOTES = {"type": "text-plain", "mime_type": "text/plain", "title": "notes.txt", "text": "The code is file0x"}


class Model(FakeMessagesListChatModel):
    def bind_tools(self, tools, **options):
        return self


@tool
def lookup(key: str) -> str:
    """Look something up."""
    return f"It is {key.replace('called', 'returned')}"


@before_model
def window(state, runtime):
    if state["messages"][-1].type == "human":
        return {"messages": [RemoveMessage(message.id) for message in state["messages"][:-5]]}
    return None


def responses():
    for n in range(5):
        call = {"name": "lookup", "args": {"key": f"called{n}x"}, "id": f"c{n}"}
        yield AIMessage("", tool_calls=[call], id=f"call-{n}")
        yield AIMessage(f"It is answered{n}x", id=f"answer-{n}")


def record(store, chat_id, compaction, checkpointer):
    """Four turns are kept. A fifth is recorded too, but the state that is returned abandons it."""
    middleware = [compaction, HistorySearchMiddleware(store)]
    agent = create_agent(Model(responses=list(responses())), [lookup], middleware=middleware, checkpointer=checkpointer)
    config, states = {"configurable": {"thread_id": chat_id}}, [{"messages": []}]
    for n in range(5):
        prompt = HumanMessage([f"It is asked{n}x", NOTES] if n == 3 else f"It is asked{n}x")
        output = agent.invoke({"messages": [prompt] if checkpointer else [*states[-1]["messages"], prompt]}, config)
        states.append(agent.get_state(config).values if checkpointer else output)
    return {**states[4], "messages": messages_to_dict(states[4]["messages"])}


summariser = FakeListChatModel(responses=[f"Small talk, part {n}" for n in range(50)])
compactions = {
    "summary": SummarizationMiddleware(summariser, trigger=("messages", 9), keep=("messages", 2)),
    "window": window,
    "clear": ContextEditingMiddleware(edits=[ClearToolUsesEdit(trigger=1, keep=1)]),
}
database = FOLDER / f"{__version__}.db"
database.unlink(missing_ok=True)
with open_store(str(database)) as store:
    states = {
        f"{name}, {kept}": record(store, f"{name}, {kept}", compaction, checkpointer)
        for name, compaction in compactions.items()
        for kept, checkpointer in [("checkpointed", InMemorySaver()), ("passed back", None)]
    }
(FOLDER / f"{__version__}.json").write_text(json.dumps(states) + "\n")
