"""LlamaIndex. A chat's state is its memory's store, and each run gets a new memory and context, as in a web app."""

import json

from llama_index.core.agent.workflow import AgentWorkflow, FunctionAgent
from llama_index.core.base.llms.types import ToolCallBlock
from llama_index.core.llms import ChatMessage, ChatResponse, LLMMetadata, MockLLM, TextBlock
from llama_index.core.llms.function_calling import FunctionCallingLLM
from llama_index.core.memory import ChatMemoryBuffer, ChatSummaryMemoryBuffer, Memory
from llama_index.core.storage.chat_store import SimpleChatStore
from llama_index.core.storage.chat_store.sql import MessageStatus, SQLAlchemyChatStore
from llama_index.core.tools import FunctionTool, ToolSelection
from llama_index.core.workflow import Context, HumanResponseEvent, InputRequiredEvent

from history_search.integrations.llama_index import SessionHistory, with_history_search
from history_search.testing import NAME, TURN, Item, Request, respond

from ..script import APP_PROMPT
from .base import Host, InPlaceHost, run_tool, wait_for

UNLIMITED = 10**9


async def lookup(key: str) -> str:
    return await run_tool(key)


async def deploy(ctx: Context, key: str) -> str:
    await ctx.wait_for_event(HumanResponseEvent, waiter_event=InputRequiredEvent(), waiter_id=key)
    return await run_tool(key)


TOOLS = [FunctionTool.from_defaults(lookup), FunctionTool.from_defaults(deploy)]


def items_of(message):
    if message.role == "tool":
        return [Item("result", message.content or "", message.additional_kwargs["tool_call_id"])]
    calls = [block for block in message.blocks if isinstance(block, ToolCallBlock)]
    said = [Item(message.role.value, message.content)] if message.content else []
    return said + [Item("call", json.dumps(it.tool_kwargs), it.tool_call_id, it.tool_name) for it in calls]


class Model(MockLLM, FunctionCallingLLM):
    @property
    def metadata(self):
        return LLMMetadata(is_function_calling_model=True, context_window=UNLIMITED)

    def _prepare_chat_with_tools(self, tools, chat_history=None, tool_required=False, **options):
        return {"messages": chat_history, "tools": tools}

    async def achat(self, messages, tools=()):
        items = [item for message in messages for item in items_of(message)]
        ours = {item.call_id for item in items if item.tool == NAME}
        items = [item._replace(tool=NAME) if item.call_id in ours else item for item in items]
        definition = [json.dumps(tool.metadata.to_openai_tool()) for tool in tools if tool.metadata.name == NAME]
        has_instructions = items[0].kind == "system"
        instructions = items.pop(0).text if has_instructions else ""
        step = respond(Request(items, instructions, "".join(definition), messages))
        if not isinstance(step, str):
            step = [ToolCallBlock(tool_call_id=it.id, tool_name=it.name, tool_kwargs=it.arguments) for it in step]
        return ChatResponse(message=ChatMessage(role="assistant", content=step))

    async def astream_chat(self, messages, **options):
        async def stream():
            yield await self.achat(messages, **options)

        return stream()

    def get_tool_calls_from_response(self, response, **options):
        calls = [block for block in response.message.blocks if isinstance(block, ToolCallBlock)]
        return [
            ToolSelection(tool_id=it.tool_call_id, tool_name=it.tool_name, tool_kwargs=it.tool_kwargs) for it in calls
        ]


class Summariser(MockLLM):
    write: object = None

    def chat(self, messages):
        return ChatResponse(message=ChatMessage(role="assistant", content=self.write()))


def hooked(messages):
    """The system prompt is no message of the chat."""
    return [messages[0], *TURN.get().hook(list(messages[1:]))]


class HookInStep(FunctionAgent):
    """The public way to change a request. This turn's calls and results are not in `llm_input`."""

    async def take_step(self, ctx, llm_input, tools, memory):
        scratchpad = await ctx.store.get(self.scratchpad_key, default=[])
        await ctx.store.set(self.scratchpad_key, [])
        try:
            return await super().take_step(ctx, hooked([*llm_input, *scratchpad]), tools, memory)
        finally:
            await ctx.store.set(self.scratchpad_key, [*scratchpad, *await ctx.store.get(self.scratchpad_key)])


class HookBeforeModel(FunctionAgent):
    async def _get_response(self, messages, tools):
        return await super()._get_response(hooked(messages), tools)

    async def _get_streaming_response(self, ctx, messages, tools):
        return await super()._get_streaming_response(ctx, hooked(messages), tools)


AGENTS = {None: FunctionAgent, "step": HookInStep, "model": HookBeforeModel}


def one_token(text):
    """For a memory that counts each message by itself, this makes its limit one of messages."""
    return [text]


class Base(Host):
    modes = ("async", "stream")
    hook_places = ("step", "model")
    has_ids = False
    # A turn's calls and results reach the memory only when it ends, and a call's arguments must be a dict.
    cannot = ("compact_in_run", "json_values", "bare_arguments")

    def build(self):
        streaming = self.mode == "stream"
        agent = AGENTS[self.hook_at](llm=Model(), tools=TOOLS, system_prompt=APP_PROMPT, streaming=streaming)
        self.agent = self.runnable(agent)
        if self.search:
            with_history_search(self.agent, self.search, **self.options)

    def runnable(self, agent):
        return agent

    def place(self, chat):
        chat.state = chat.state or SimpleChatStore()
        return {"chat_store": chat.state, **({"chat_store_key": chat.id} if chat.id else {})}

    def whole_memory(self, chat):
        return ChatMemoryBuffer(token_limit=UNLIMITED, tokenizer_fn=one_token, **self.place(chat))

    def memory(self, chat, text):
        if self.hides != "window" and self.records:
            llm, limit = Summariser(), self.limit if self.hides == "summary" else UNLIMITED
            llm.write = self.summarise
            return ChatSummaryMemoryBuffer(llm=llm, token_limit=limit, tokenizer_fn=one_token, **self.place(chat))
        memory = self.whole_memory(chat)
        if self.hides == "window":  # This buffer counts the joined text, so the limit is the last messages' length.
            last = [*(str(it.content) for it in memory.get_all()), *([text] if text else [])][-self.limit :]
            memory.tokenizer_fn, memory.token_limit = list, len(" ".join(last))
        return memory

    def read(self, message):
        return items_of(message)

    def new_message(self, role, *texts):
        return ChatMessage(role=role, blocks=[TextBlock(text=text) for text in texts])

    def history(self, chat):
        return list(self.whole_memory(chat).get_all())

    def set_history(self, chat, messages):
        memory = self.whole_memory(chat)
        memory.set(list(messages)) if messages else memory.reset()

    async def run_async(self, chat, text):
        memory = self.memory(chat, text)
        handler = self.agent.run(text, memory=memory, chat_history=None if text else await memory.aget_all())
        async for event in handler.stream_events():
            if isinstance(event, InputRequiredEvent):
                chat.paused = handler
                return
        await handler

    def retry(self, chat, text):
        self.run(chat, None)

    def approve(self, chat):
        async def resume():
            chat.paused.ctx.send_event(HumanResponseEvent())
            await chat.paused

        wait_for(resume())


class LlamaIndex(Base, InPlaceHost):
    source = SessionHistory
    can_hide = ("window",)


class LlamaIndexRecorded(Base):
    can_hide = ("summary", "window")


class LlamaIndexWorkflowWithMemory(LlamaIndex):
    """`Memory` on one SQLite database for all chats."""

    database = SQLAlchemyChatStore("chats")

    def runnable(self, agent):
        return AgentWorkflow([agent])

    def memory(self, chat, text=None):
        limit = UNLIMITED if self.hides == "nothing" else self.limit
        options = {"token_limit": limit, "token_flush_size": self.limit - self.keep, "chat_history_token_ratio": 1}
        return Memory(session_id=chat.id, sql_store=self.database, tokenizer_fn=one_token, **options)

    def history(self, chat):
        return wait_for(self.memory(chat).aget_all())

    def set_history(self, chat, messages):
        wait_for(self.memory(chat).aset(messages))

    def save(self, chat):
        rows = [(key, status) for key in (chat.id, f"{chat.id}:history_search") for status in reversed(MessageStatus)]
        return {row: wait_for(self.database.get_messages(*row)) for row in rows}

    def restore(self, chat, saved):
        for key in {key for key, _ in saved}:
            wait_for(self.database.delete_messages(key))
        for (key, status), messages in saved.items():
            if messages:
                wait_for(self.database.add_messages(key, messages, status))


HOSTS = [LlamaIndex, LlamaIndexRecorded]
VARIANTS = [LlamaIndexWorkflowWithMemory]
