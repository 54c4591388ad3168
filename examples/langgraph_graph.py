"""A hand-built LangGraph graph gets back a detail that its own summary node dropped.

python examples/langgraph_graph.py                  a scripted model, no key
python examples/langgraph_graph.py PROVIDER:MODEL   a real one; needs that provider's LangChain package
"""

import sys

import scripted
from langchain.chat_models import init_chat_model
from langchain_core.messages import HumanMessage, RemoveMessage, SystemMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.prebuilt import ToolNode, tools_condition

from history_search.integrations.langchain import GraphHistorySearch, HistorySearchState

history = GraphHistorySearch("memory:")  # In an app: "chats.db" or "postgresql://…".
model = init_chat_model(sys.argv[1]) if len(sys.argv) > 1 else scripted.langchain_model()
model_with_tools = model.bind_tools([history.tool])


class State(MessagesState, HistorySearchState):
    pass


def summarise(state: State):
    *old, prompt = state["messages"]
    if len(old) < 6:
        return {}
    summary = model.invoke([*old, HumanMessage("Summarise this chat in one line.")]).text
    return history.compaction(state, {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), HumanMessage(summary), prompt]})


def call_model(state: State):
    return history.invoke(model_with_tools, state, [SystemMessage("Answer in one sentence."), *state["messages"]])


builder = StateGraph(State)
builder.add_sequence([summarise, call_model])
builder.add_node("tools", ToolNode([history.tool]))
builder.add_edge(START, "summarise")
builder.add_conditional_edges("call_model", tools_condition)
builder.add_edge("tools", "call_model")
graph = builder.compile(checkpointer=InMemorySaver())

for text in scripted.CHAT:
    state = graph.invoke({"messages": [{"role": "user", "content": text}]}, {"configurable": {"thread_id": "chat-1"}})
    print(f"user: {text}\nagent: {state['messages'][-1].text}")
