"""`create_agent` with the middleware, and LangChain's own summarising and clearing."""

from typing import Any, NamedTuple

from langchain.agents import create_agent
from langchain.agents.middleware import (
    ClearToolUsesEdit,
    ContextEditingMiddleware,
    SummarizationMiddleware,
    before_model,
)
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver

from history_search.integrations.langchain import HistorySearchMiddleware, HistorySearchState

from ..world import MASK

THREAD = {"configurable": {"thread_id": "chat"}}


class Model(BaseChatModel):
    world: Any

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None):
        sent = [message.text for message in messages if message.type != "system"]
        match self.world.model(sent, sent[-1]):
            case (name, arguments, call_id):
                response = AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": call_id}])
            case answer:
                response = AIMessage(answer)
        return ChatResult(generations=[ChatGeneration(message=response)])


class Summariser(Model):
    def _generate(self, messages, stop=None, run_manager=None):
        return ChatResult(generations=[ChatGeneration(message=AIMessage(self.world.summary()))])


class State(NamedTuple):
    values: dict
    """What the last run returned, with the app's changes made."""
    checkpoint: dict = THREAD
    changes: tuple = ()
    """The same changes, as the input that makes them in a checkpointed thread."""


class Host:
    """With a checkpointer, the app resumes from a checkpoint. With none, it passes back what the last run returned."""

    hides = ("summary", "summary", "window", "clear")
    empty = State({"messages": []})

    def __init__(self, world):
        self.world, self.config = world, world.config
        self.checkpointer = InMemorySaver() if world.config["checkpointer"] else None
        self.model = Model(world=world)
        self.lookup = StructuredTool.from_function(
            lambda key: world.tool_result(), name="lookup", description="Look it up."
        )
        self.restart()

    def restart(self):
        passes_keys_back = not self.checkpointer and self.config["track_often"]
        middleware = [self.compaction(), HistorySearchMiddleware(self.world.new_search())]
        self.agent = create_agent(
            self.model,
            [self.lookup],
            middleware=middleware,
            checkpointer=self.checkpointer,
            state_schema=HistorySearchState if passes_keys_back else None,
        )

    def compaction(self):
        if self.config["hides"] == "clear":
            return ContextEditingMiddleware(edits=[ClearToolUsesEdit(trigger=1, keep=1)])
        summaries = SummarizationMiddleware(
            Summariser(world=self.world),
            trigger=("messages", 1),
            keep=("messages", self.config["keep"]),
        )

        @before_model
        def compact(state, runtime):
            if not self.world.must_hide():
                return None
            if self.config["hides"] == "summary":
                return summaries.before_model(state, runtime)
            return {"messages": [RemoveMessage(message.id) for message in self.behind_window(state["messages"])]}

        return compact

    def behind_window(self, held):
        start = max(len(held) - self.config["keep"], 0)
        while start and held[start].type == "tool":
            start -= 1
        return held[1 if self.config["pin"] else 0 : start]

    def turn(self, state, text):
        prompt = [HumanMessage(text)] if text else []
        if not self.checkpointer:
            return State(self.agent.invoke({**state.values, "messages": [*state.values["messages"], *prompt]}, THREAD))
        values = self.agent.invoke({"messages": [*state.changes, *prompt]}, state.checkpoint, durability="exit")
        return State(values, self.agent.get_state(THREAD).config)

    def cut(self, state, n, keep_prompt=False):
        held = state.values["messages"]
        prompts = [at for at, it in enumerate(held) if it.type == "human" and "lc_source" not in it.additional_kwargs]
        if self.config["pin"]:
            prompts = prompts[1:]
        if n > len(prompts):
            return None
        stop = prompts[-n] + 1 if keep_prompt else prompts[-n]
        empties_window = self.config["hides"] == "window" and stop <= (1 if self.config["pin"] else 0)
        if empties_window and not self.checkpointer and "history_search_head" not in state.values:
            return None  # Nothing would name the branch: the next list could as well be the start of the chat.
        return changed(state, held[:stop], [RemoveMessage(message.id) for message in held[stop:]])

    def mask(self, state, marker):
        held = state.values["messages"]
        for at, message in enumerate(held):
            if marker in message.text:
                masked = message.model_copy(update={"content": message.text.replace(marker, MASK)})
                return changed(state, [*held[:at], masked, *held[at + 1 :]], [masked])
        return None


def changed(state, messages, changes):
    return State({**state.values, "messages": messages}, state.checkpoint, (*state.changes, *changes))
