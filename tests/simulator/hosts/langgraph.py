"""A hand-built `StateGraph`, whose own node summarises or trims, or which trims only the request."""

from langchain_core.messages import HumanMessage, RemoveMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.prebuilt import ToolNode, tools_condition

from history_search.integrations.langchain import GraphHistorySearch, HistorySearchState

from . import langchain


class State(MessagesState, HistorySearchState):
    pass


class Host(langchain.Host):
    hides = ("summary", "summary_alone", "window", "request")

    def restart(self):
        history = GraphHistorySearch(self.world.new_search())

        def compact(state):
            return history.compaction(state, {"messages": self.compacted(state["messages"])})

        def call_model(state):
            hidden = self.behind_window(state["messages"]) if self.config["hides"] == "request" else []
            ids = {message.id for message in hidden}
            return history.invoke(self.model, state, [it for it in state["messages"] if it.id not in ids])

        graph = StateGraph(State).add_sequence([compact, call_model])
        graph.add_node("tools", ToolNode([self.lookup, history.tool]))
        graph.add_edge(START, "compact").add_conditional_edges("call_model", tools_condition)
        self.agent = graph.add_edge("tools", "compact").compile(self.checkpointer)

    def compacted(self, held):
        if not self.world.must_hide() or self.config["hides"] == "request":
            return []
        hidden = self.behind_window(held)
        if self.config["hides"] == "window" or not hidden:
            return [RemoveMessage(message.id) for message in hidden]
        first = 1 if self.config["pin"] else 0
        tail = held[first + len(hidden) :] if self.config["hides"] == "summary" else []
        return [RemoveMessage(REMOVE_ALL_MESSAGES), *held[:first], HumanMessage(self.world.summary()), *tail]
