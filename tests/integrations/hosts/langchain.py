import contextvars
import json
from collections.abc import Callable
from uuid import uuid4

from langchain.agents import create_agent
from langchain.agents.middleware import (
    ClearToolUsesEdit,
    ContextEditingMiddleware,
    HumanInTheLoopMiddleware,
    SummarizationMiddleware,
    before_model,
    wrap_model_call,
)
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage, RemoveMessage, SystemMessage, ToolMessage
from langchain_core.output_parsers.openai_tools import make_invalid_tool_call
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.tools import tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.types import Command

from history_search.integrations.langchain import HistorySearchMiddleware
from history_search.testing import NAME, TURN, Item, Request, Turn, respond, run_tool

from ..script import APP_PROMPT
from ..wire import spelled
from .base import Host, wait_for

CACHED_PROMPT = {"type": "text", "text": APP_PROMPT, "cache_control": {"type": "ephemeral"}}


def read(message):
    if isinstance(message, ToolMessage):
        return [Item("result", message.text, message.tool_call_id)]
    kind = {"human": "user", "ai": "assistant", "system": "system"}[message.type]
    if message.additional_kwargs.get("lc_source") == "summarization":
        kind = "summary"
    blocks = [message.content] if isinstance(message.content, str) else message.content
    text = "\n".join(block if isinstance(block, str) else block.get("text", "") for block in blocks)
    calls = getattr(message, "tool_calls", [])
    calls = [Item("call", json.dumps(call["args"], ensure_ascii=False), call["id"], call["name"]) for call in calls]
    return [Item(kind, text), *calls] if text else calls


class ScriptedModel(BaseChatModel):
    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self.bind(tools=[json.dumps(convert_to_openai_tool(tool)) for tool in tools])

    def next_step(self, messages, tools):
        items = [item for message in messages for item in read(message)]
        instructions = "\n".join(item.text for item in items if item.kind == "system")
        return respond(Request(items, instructions, "".join(tool for tool in tools if NAME in tool), messages))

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
    return run_tool(key)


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
    """`chat.state` is None, or the checkpoint from which the next run starts."""

    hook_places = ("before", "after")
    checkpointer = InMemorySaver()  # Shared by the workers, as a database would be.

    def build(self):
        @wrap_model_call
        def hook(request, handler):
            return handler(request.override(messages=self.hook(request.messages)))

        async def ahook(request, handler):
            return await handler(request.override(messages=self.hook(request.messages)))

        if self.mode != "sync":
            hook = wrap_model_call(ahook)
        middleware = [HumanInTheLoopMiddleware({"deploy": True})]
        middleware += [] if self.hides == "nothing" else [self.compaction()]
        middleware += [hook] if self.hook_at == "before" else []
        middleware += [HistorySearchMiddleware(self.search, **self.options)] if self.search else []
        middleware += [hook] if self.hook_at == "after" else []
        self.agent = self.agent_with(*middleware)

    def compaction(self):
        @before_model
        def window(state, runtime):
            return {"messages": [RemoveMessage(message.id) for message in self.too_old(state["messages"])]}

        if self.hides == "window":
            return window
        if self.hides == "clear":
            return ContextEditingMiddleware(edits=[ClearToolUsesEdit(trigger=1, keep=1, exclude_tools=[NAME])])
        limits = {"trigger": ("messages", self.limit + 1), "keep": ("messages", self.keep)}
        return SummarizationMiddleware(Summariser(write=self.summarise), **limits)

    def too_old(self, messages):
        """What a window drops. It never parts a call from its result."""
        if len(messages) <= self.limit:
            return []
        start = len(messages) - self.keep
        while start > 0 and isinstance(messages[start], ToolMessage):
            start -= 1
        return messages[self.pin and not getattr(messages[0], "tool_calls", None) : start]

    def agent_with(self, *middleware, tools=(), **options):
        tools = [lookup, lookup.model_copy(update={"name": "deploy"}), *tools]
        options = {"checkpointer": self.checkpointer, "system_prompt": SystemMessage([CACHED_PROMPT]), **options}
        return create_agent(options.pop("model", ScriptedModel()), tools, middleware=middleware, **options)

    def config(self, chat):
        """After `restore`, the next run starts from that checkpoint."""
        config, chat.state = chat.state or {"configurable": {"thread_id": chat.id}}, None
        return config

    def run(self, chat, text):
        self.invoke(chat, {"messages": [{"role": "user", "content": text}] if text else []})

    def invoke(self, chat, value):
        config = self.config(chat)

        async def stream():
            async for _ in self.agent.astream(value, config, stream_mode=["messages", "updates"]):
                pass

        if self.mode == "sync":
            return self.agent.invoke(value, config)
        return wait_for(stream() if self.mode == "stream" else self.agent.ainvoke(value, config))

    def read(self, message):
        return read(message)

    def new_message(self, role, *texts):
        content = texts[0] if len(texts) == 1 else [{"type": "text", "text": text} for text in texts]
        return (HumanMessage if role == "user" else AIMessage)(content, id=str(uuid4()))

    def snapshot(self, chat):
        return self.agent.get_state(chat.state or {"configurable": {"thread_id": chat.id}})

    def history(self, chat):
        return self.snapshot(chat).values.get("messages", [])

    def set_history(self, chat, messages):
        update = {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), *messages]}
        self.agent.update_state(self.config(chat), update, as_node=START)

    def save(self, chat):
        if not self.snapshot(chat).created_at:  # A new thread has no checkpoint to come back to.
            self.set_history(chat, [])
        return self.snapshot(chat).config

    def restore(self, chat, saved):
        chat.state = saved

    def retry(self, chat, text):
        self.invoke(chat, None)

    def approve(self, chat):
        self.invoke(chat, Command(resume={"decisions": [{"type": "approve"}]}))

    def delegate(self, script):
        """Run a sub-agent from inside a tool. It inherits the parent's thread id."""
        agent = self.agent_with(self.compaction(), HistorySearchMiddleware(self.search), checkpointer=None)

        def run():
            messages = []
            for text, turn in script:
                TURN.set(turn)
                messages = agent.invoke({"messages": [*messages, {"role": "user", "content": text}]})["messages"]

        contextvars.copy_context().run(run)


HOSTS = [LangChain]
