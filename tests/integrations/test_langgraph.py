"""Hand-built graphs of other shapes than the one in the shared scenarios."""

import operator
from dataclasses import dataclass, field
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import HumanMessage, RemoveMessage, SystemMessage, trim_messages
from langchain_core.runnables import RunnableLambda
from langgraph.graph import END, START, MessagesState, StateGraph, add_messages
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.prebuilt import ToolNode, tools_condition
from pydantic import BaseModel

from history_search import INSTRUCTIONS, InvalidInput
from history_search.integrations.langchain import GraphHistorySearch

from .checks import compact, found, quoted, stored, talk
from .hosts.langchain import ScriptedModel, lookup
from .hosts.langgraph import LangGraph, State
from .script import lookup as look_up, search


@pytest.fixture
def host(sqlite):
    return LangGraph(sqlite, limit=5)


@pytest.fixture
def model(host):
    return ScriptedModel().bind_tools([lookup, host.history_search.tool])


def chat_on(host, *nodes, schema=State):
    """The nodes in a row, the last of which calls the model, and then the tools."""
    graph = StateGraph(schema).add_sequence(nodes).add_node("tools", ToolNode([lookup, host.history_search.tool]))
    graph.add_edge(START, nodes[0].__name__).add_edge("tools", nodes[0].__name__)
    host.agent = graph.add_conditional_edges(nodes[-1].__name__, tools_condition).compile(host.checkpointer)
    return host.chat()


def test_a_summary_with_no_tail_in_the_middle_of_a_run(host, model):
    def summarise(state):
        if state["messages"][-1].name != "lookup":
            return {}
        return host.history_search.compaction(
            state, {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), ("user", "So far")]}
        )

    def call_model(state):
        return host.history_search.invoke(model, state)

    chat = chat_on(host, summarise, call_model)
    turn = chat.say("Who paid?", look_up("x", "Paid by Okonkwo"), search("paid"), search("Okonkwo far"))
    assert "Okonkwo" not in turn.requests[1].text
    assert "Who paid" in quoted(turn.replies[0])
    assert not quoted(turn.replies[1]) and "record" in turn.replies[1]


def test_a_summary_in_a_key_of_its_own(host, model, sqlite):
    class WithSummary(State):
        summary: str

    def summarise(state):
        if len(state["messages"]) < 5 or state["messages"][-1].type == "tool":
            return {}
        removals = [RemoveMessage(message.id) for message in state["messages"][:-1]]
        return host.history_search.compaction(state, {"summary": host.summarise(), "messages": removals})

    def call_model(state):
        messages = [SystemMessage(f"So far: {state.get('summary')}"), *state["messages"]]
        return host.history_search.invoke(model, state, messages, summary=state.get("summary"))

    chat = chat_on(host, summarise, call_model, schema=WithSummary)
    chat.say("The password is walrus")
    compact(chat, 3)
    assert found(chat, "walrus", "quokka", question="And the quokka?") == {"walrus"}
    assert "Small talk" not in stored(sqlite, chat.id)


class Appended(TypedDict):
    messages: Annotated[list, operator.add]


class Validated(BaseModel):
    messages: Annotated[list, add_messages]
    history_search_head: str | None = None
    history_search_ends: list[str] | None = None


@dataclass
class Plain:
    messages: Annotated[list, add_messages] = field(default_factory=list)


@pytest.mark.parametrize("schema", [State, MessagesState, Appended, Validated, Plain])
@pytest.mark.parametrize("trimmed_by", ["the node", "a chain"])
def test_trimming_only_the_request_with_any_kind_of_state(host, model, schema, trimmed_by, sqlite):
    trim = trim_messages(max_tokens=3, token_counter=len)

    def call_model(state):
        if trimmed_by == "a chain":
            return host.history_search.invoke(trim | model, state)
        return host.history_search.invoke(
            model, state, (state["messages"] if isinstance(state, dict) else state.messages)[-3:]
        )

    chat = chat_on(host, call_model, schema=schema)
    chat.say("The password is walrus")
    talk(chat, 2)
    assert found(chat, "walrus", "quokka", question="And the quokka?") == {"walrus"}
    assert chat.turn.requests[0].raw[0] == SystemMessage(INSTRUCTIONS)
    assert stored(sqlite, chat.id).count("walrus") == 1


def test_a_graph_without_our_keys_still_keeps_its_branches_apart(host):
    host.agent = host.graph_with(host.history_search, host.checkpointer, MessagesState)
    chat = host.chat()
    chat.say("The trunk is oak")
    at_fork = chat.save()
    chat.say("Take the road north")
    compact(chat, 2)
    chat.restore(at_fork)
    chat.say("Take the road south")
    compact(chat, 2)
    assert found(chat, "oak", "north", "south") == {"oak", "south"}


def test_messages_under_another_key(sqlite):
    class Dialogue(TypedDict):
        dialogue: Annotated[list, add_messages]

    def run(history):
        model = RunnableLambda(lambda messages: HumanMessage("ok"))
        graph = StateGraph(Dialogue).add_node("model", lambda state: history.invoke(model, state))
        graph = graph.add_edge(START, "model").add_edge("model", END).compile()
        return graph.invoke({"dialogue": "The password is walrus"}, {"configurable": {"thread_id": "chat"}})

    with pytest.raises(InvalidInput, match="messages_key="):
        run(GraphHistorySearch(sqlite))
    assert len(run(GraphHistorySearch(sqlite, messages_key="dialogue"))["dialogue"]) == 2
    assert "walrus" in stored(sqlite, "chat")
