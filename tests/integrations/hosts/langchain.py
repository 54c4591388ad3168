import contextvars
import json
from collections.abc import Callable

from langchain.agents import create_agent
from langchain.agents.middleware import (
    ClearToolUsesEdit,
    ContextEditingMiddleware,
    HumanInTheLoopMiddleware,
    SummarizationMiddleware,
    before_model,
)
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage, RemoveMessage, SystemMessage, ToolMessage
from langchain_core.output_parsers.openai_tools import make_invalid_tool_call
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.tools import tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from history_search.integrations.langchain import HistorySearchMiddleware

from ..script import APP_PROMPT, NAME, TURN, Request, Turn
from ..wire import COMPACT_ABOVE, spelled
from .base import Host, wait_for

CACHED_PROMPT = {"type": "text", "text": APP_PROMPT, "cache_control": {"type": "ephemeral"}}


class ScriptedModel(BaseChatModel):
    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self.bind(tools=[json.dumps(convert_to_openai_tool(tool)) for tool in tools])

    def next_step(self, messages, tools):
        calls = [call for message in messages for call in getattr(message, "tool_calls", []) if call["name"] != NAME]
        text = "\n".join([*(message.text for message in messages if message.name != NAME), str(calls)])
        results = {message.tool_call_id: message.text for message in messages if isinstance(message, ToolMessage)}
        instructions = json.dumps(messages[0].content, ensure_ascii=False)
        definition = "".join(tool for tool in tools if NAME in tool)
        return TURN.get().respond(Request(text, instructions, definition, results, messages))

    def _generate(self, messages, stop=None, run_manager=None, tools=()):
        step = self.next_step(messages, tools)
        message = AIMessage(step if isinstance(step, str) else "")
        for call in [] if isinstance(step, str) else step:
            if isinstance(call.arguments, dict):
                message.tool_calls.append(
                    {"type": "tool_call", "id": call.id, "name": call.name, "args": call.arguments}
                )
            else:
                raw = {"id": call.id, "function": {"name": call.name, "arguments": spelled(call)}}
                message.invalid_tool_calls.append(make_invalid_tool_call(raw, "not a JSON object"))
        return ChatResult(generations=[ChatGeneration(message=message)])

    def _stream(self, messages, stop=None, run_manager=None, tools=()):
        if isinstance(step := self.next_step(messages, tools), str):
            chunks = [AIMessageChunk(step[:1]), AIMessageChunk(step[1:])]
        else:
            calls = [
                {"id": call.id, "name": call.name, "args": spelled(call), "index": index}
                for index, call in enumerate(step)
            ]
            chunks = [AIMessageChunk("", tool_call_chunks=calls)]
        return (ChatGenerationChunk(message=chunk) for chunk in chunks)


class Summariser(ScriptedModel):
    write: Callable[[], str] = lambda: "Small talk."

    def next_step(self, messages, tools):
        return self.write()


@tool
def lookup(key: str) -> str:
    """Look something up."""
    return TURN.get().run_tool(key)


@before_model
def sliding_window(state, runtime):
    messages = state["messages"]
    if len(messages) <= COMPACT_ABOVE:
        return None
    start = max(index for index, message in enumerate(messages) if not isinstance(message, ToolMessage))
    return {"messages": [RemoveMessage(message.id) for message in messages[:start]]}


def send(chat, messages, *steps):
    chat.turn = Turn(steps, "ok")
    return chat.go_on(chat.host.invoke, {"messages": messages})


def old_history(first):
    return [
        HumanMessage(first),
        AIMessage("ok"),
        *(kind(f"more {n}") for n in range(5) for kind in (HumanMessage, AIMessage)),
    ]


class LangChain(Host):
    checkpointer = InMemorySaver()  # Shared by the workers, as a database would be.

    def build(self):
        approval = HumanInTheLoopMiddleware({"deploy": True})
        self.agent = self.agent_with(approval, self.compaction(), HistorySearchMiddleware(self.target, **self.options))

    def compaction(self):
        if self.hides == "window":
            return sliding_window
        if self.hides == "clear":
            return ContextEditingMiddleware(edits=[ClearToolUsesEdit(trigger=1, keep=1)])
        limits = {"trigger": ("messages", COMPACT_ABOVE + 1), "keep": ("messages", 2)}
        return SummarizationMiddleware(Summariser(write=self.summarise), **limits)

    def agent_with(self, *middleware, tools=(), **options):
        tools = [lookup, lookup.model_copy(update={"name": "deploy"}), *tools]
        options = {"checkpointer": self.checkpointer, "system_prompt": SystemMessage([CACHED_PROMPT]), **options}
        return create_agent(options.pop("model", ScriptedModel()), tools, middleware=middleware, **options)

    def config(self, chat):
        """After `restore`, the next run starts from that checkpoint."""
        config, chat.state = chat.state or {"configurable": {"thread_id": chat.id}}, None
        return config

    def run(self, chat, text):
        self.invoke(chat, text and {"messages": [{"role": "user", "content": text}]})

    def invoke(self, chat, value):
        config = self.config(chat)

        async def stream():
            async for _ in self.agent.astream(value, config, stream_mode=["messages", "updates"]):
                pass

        if self.mode == "sync":
            return self.agent.invoke(value, config)
        return wait_for(stream() if self.mode == "stream" else self.agent.ainvoke(value, config))

    def save(self, chat):
        return self.agent.get_state(self.config(chat)).config

    def restore(self, chat, saved):
        chat.state = saved

    def retry(self, chat, text):
        self.invoke(chat, None)

    def approve(self, chat):
        self.invoke(chat, Command(resume={"decisions": [{"type": "approve"}]}))

    def delegate(self, script):
        """Run a sub-agent from inside a tool. It inherits the parent's thread id."""
        agent = self.agent_with(self.compaction(), HistorySearchMiddleware(self.target), checkpointer=None)

        def run():
            messages = []
            for text, turn in script:
                TURN.set(turn)
                messages = agent.invoke({"messages": [*messages, {"role": "user", "content": text}]})["messages"]

        contextvars.copy_context().run(run)
