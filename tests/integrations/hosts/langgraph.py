"""A hand-built `StateGraph`. It is run, saved and resumed as a LangChain agent is."""

import contextvars

from langchain_core.messages import HumanMessage, RemoveMessage, SystemMessage, ToolMessage
from langchain_core.runnables import RunnableLambda
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.prebuilt import ToolNode
from langgraph.types import interrupt

from history_search.integrations.langchain import GraphHistorySearch, HistorySearchState

from ..script import NAME, TURN
from .langchain import CACHED_PROMPT, LangChain, ScriptedModel, lookup


class State(MessagesState, HistorySearchState):
    pass


def approve(state):
    if any(call["name"] == "deploy" for call in state["messages"][-1].tool_calls):
        interrupt("Deploy?")


def with_old_results_cleared(messages):
    results = [message for message in messages if isinstance(message, ToolMessage) and message.name != NAME]
    return [it.model_copy(update={"content": "[cleared]"}) if it in results[:-1] else it for it in messages]


class LangGraph(LangChain):
    hook_places = ("node", "chain")

    def build(self):
        self.history_search = self.search and GraphHistorySearch(self.search, **self.options)
        self.agent = self.graph_with(self.history_search, self.checkpointer)

    def compacted(self, messages):
        old = self.too_old(messages) if self.hides in ("summary", "window") else []
        if not old:
            return {}
        start = next(at for at, message in enumerate(messages) if message is old[0])
        summary = [HumanMessage(self.summarise())] if self.hides == "summary" else []
        kept = [*messages[:start], *summary, *messages[start + len(old) :]]
        return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), *kept]}

    def request(self, state):
        messages = with_old_results_cleared(state["messages"]) if self.hides == "clear" else state["messages"]
        return [SystemMessage([CACHED_PROMPT]), *(self.hook(messages) if self.hook_at == "node" else messages)]

    def graph_with(self, history, checkpointer, schema=State):
        """With no `history`, the graph as it was before the library."""
        tools = [lookup, lookup.model_copy(update={"name": "deploy"}), *([history.tool] if history else [])]
        model = ScriptedModel().bind_tools(tools)
        if self.hook_at == "chain":
            model = RunnableLambda(lambda messages: [messages[0], *self.hook(messages[1:])]) | model

        def compact(state):
            update = self.compacted(state["messages"])
            return history.compaction(state, update) if history else update

        async def acompact(state):
            return await history.acompaction(state, self.compacted(state["messages"])) if history else compact(state)

        def call_model(state):
            request = self.request(state)
            return history.invoke(model, state, request) if history else {"messages": [model.invoke(request)]}

        async def acall_model(state):
            return await history.ainvoke(model, state, self.request(state)) if history else call_model(state)

        graph = StateGraph(schema)
        graph.add_sequence(
            [("compact", RunnableLambda(compact, acompact)), ("model", RunnableLambda(call_model, acall_model))]
        )
        graph.add_sequence([approve, ("tools", ToolNode(tools))])
        graph.add_edge(START, "compact")
        graph.add_conditional_edges("model", lambda state: "approve" if state["messages"][-1].tool_calls else END)
        graph.add_edge("tools", "compact")
        return graph.compile(checkpointer)

    def delegate(self, script):
        agent = self.graph_with(GraphHistorySearch(self.search), None)

        def run():
            state = {"messages": []}
            for text, turn in script:
                TURN.set(turn)
                state = agent.invoke({**state, "messages": [*state["messages"], ("user", text)]})

        contextvars.copy_context().run(run)


HOSTS = [LangGraph]
