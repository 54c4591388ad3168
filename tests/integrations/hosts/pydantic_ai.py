"""Pydantic AI with the harness's compaction. A chat's state is its history, which goes through JSON after each run."""

import contextvars
import json
from dataclasses import dataclass, replace
from itertools import groupby

from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, Tool
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.messages import (
    CompactionPart,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models.function import DeltaToolCall, FunctionModel
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.ui.vercel_ai import VercelAIAdapter
from pydantic_ai_harness.compaction import ClearToolResults, SlidingWindowCompaction, SummarizingCompaction

from history_search.integrations.pydantic_ai import HistorySearchCapability
from history_search.testing import NAME, TURN, Item, Request, respond

from ..script import APP_PROMPT
from ..wire import spelled
from .base import Host, run_tool, wait_for


async def lookup(key: str) -> str:
    return await run_tool(key)


def items_of(message):
    items = []
    for part in message.parts:
        match part:
            case UserPromptPart():
                content = [part.content] if isinstance(part.content, str) else part.content
                texts = [getattr(each, "content", each) for each in content]
                items.append(Item("user", "\n".join(text for text in texts if isinstance(text, str))))
            case TextPart() if items and items[-1].kind == "assistant":
                items[-1] = Item("assistant", f"{items[-1].text}\n{part.content}")
            case TextPart():
                items.append(Item("assistant", part.content))
            case ToolCallPart():
                items.append(Item("call", part.args_as_json_str(), part.tool_call_id, part.tool_name))
            case ToolReturnPart():
                items.append(Item("result", part.model_response_str(), part.tool_call_id, part.tool_name))
            case CompactionPart():
                items.append(Item("summary", part.content or ""))
            case SystemPromptPart():
                items.append(Item("system", part.content))
    return items


def unmerged(message):
    if isinstance(message, ModelResponse):
        return [message]
    groups = groupby(message.parts, lambda part: isinstance(part, UserPromptPart | CompactionPart) and id(part))
    return [replace(message, parts=list(parts)) for _, parts in groups]


def next_step(messages, info):
    ours = [tool for tool in info.function_tools if tool.name == NAME]
    definition = [(tool.name, tool.description, tool.parameters_json_schema, tool.strict) for tool in ours]
    items = [item for message in messages for item in items_of(message)]
    return respond(Request(items, info.instructions, json.dumps(definition) if ours else "", messages))


async def answer(messages, info):
    if isinstance(step := next_step(messages, info), str):
        return ModelResponse([TextPart(step)])
    return ModelResponse([ToolCallPart(call.name, spelled(call), call.id) for call in step])


async def stream(messages, info):
    if isinstance(step := next_step(messages, info), str):
        yield step[:1]
        yield step[1:]
    else:
        yield {index: DeltaToolCall(call.name, spelled(call), tool_call_id=call.id) for index, call in enumerate(step)}


@dataclass
class CompactWhenLong(AbstractCapability):
    """`CompactionThreshold`, but counting messages, and with no hook on the request."""

    limit: int

    async def before_node_run(self, ctx, *, node):
        if Agent.is_model_request_node(node) and len(ctx.messages) >= self.limit:
            ctx.request_compaction()
        return node


@dataclass
class Hook(AbstractCapability):
    edit: object


class BeforeRequest(Hook):
    async def before_model_request(self, ctx, request_context):
        return replace(request_context, messages=self.edit(request_context.messages))


class PrepareRequest(Hook):
    def get_ordering(self):
        return CapabilityOrdering(position="innermost")

    async def prepare_model_request(self, ctx, request_context):
        return replace(request_context, messages=self.edit(request_context.messages))


class WrapRequest(Hook):
    async def wrap_model_request(self, ctx, *, request_context, handler):
        return await handler(replace(request_context, messages=self.edit(request_context.messages)))


class WrapModel(Hook):
    def get_wrapper_model(self, model):
        edit = self.edit

        class Edited(WrapperModel):
            def request(self, messages, *arguments):
                return super().request(edit(messages), *arguments)

            def request_stream(self, messages, *arguments):
                return super().request_stream(edit(messages), *arguments)

        return Edited(model)


HOOKS = {"before": BeforeRequest, "prepare": PrepareRequest, "wrap": WrapRequest, "model": WrapModel}


class PydanticAI(Host):
    modes = ("async", "sync", "stream")
    hook_places = tuple(HOOKS)
    erases_emptied = False

    def build(self):
        ours = [HistorySearchCapability(self.search, **self.options)] if self.search else []
        hooks = [HOOKS[self.hook_at](self.hook)] if self.hook_at else []
        self.agent = self.agent_with(*ours, *self.compaction(), *hooks)

    def compaction(self):
        async def summarise(messages, info):
            return ModelResponse([TextPart(self.summarise())])

        async def stream_summary(messages, info):
            yield self.summarise()

        match self.hides:
            case "summary":
                model = FunctionModel(summarise, stream_function=stream_summary)
                strategy = SummarizingCompaction(model, keep_messages=self.keep)
            case "window":
                strategy = SlidingWindowCompaction(keep_messages=self.keep, preserve_first_user_message=self.pin)
            case "clear":
                strategy = ClearToolResults(keep_pairs=1)
            case _:
                return ()
        return CompactWhenLong(self.limit), strategy

    def agent_with(self, *capabilities, tools=()):
        return Agent(
            FunctionModel(answer, stream_function=stream),
            name="assistant",
            instructions=APP_PROMPT,
            output_type=[str, DeferredToolRequests],
            tools=[lookup, Tool(lookup, name="deploy", requires_approval=True), *tools],
            capabilities=capabilities,
        )

    def read(self, message):
        return items_of(message)

    def new_message(self, role, *texts):
        if role == "user":
            return ModelRequest([UserPromptPart(texts[0] if len(texts) == 1 else list(texts))])
        return ModelResponse([TextPart(text) for text in texts])

    def history(self, chat):
        """A run merges requests that follow each other. Here each prompt and summary is a message again."""
        return [piece for message in chat.state or () for piece in unmerged(message)]

    def set_history(self, chat, messages):
        chat.state = messages

    def run_sync(self, chat, text, **options):
        result = self.agent.run_sync(text, message_history=chat.state, conversation_id=chat.id, **options)
        chat.state = self.carried(result)

    async def run_async(self, chat, text, **options):
        options |= {"message_history": chat.state, "conversation_id": chat.id}
        if self.mode == "stream":
            async with self.agent.run_stream(text, **options) as result:
                await result.get_output()
                chat.state = self.carried(result)
        else:
            chat.state = self.carried(await self.agent.run(text, **options))

    def carried(self, result):
        return ModelMessagesTypeAdapter.validate_json(result.all_messages_json())

    def approve(self, chat):
        answered = {part.tool_call_id for part in chat.state[-1].parts if isinstance(part, ToolReturnPart)}
        results = DeferredToolResults(approvals={call.id: True for call in chat.turn.calls if call.id not in answered})
        if self.mode == "sync":
            self.run_sync(chat, None, deferred_tool_results=results)
        else:
            wait_for(self.run_async(chat, None, deferred_tool_results=results))

    def delegate(self, script):
        """Run this agent again from inside one of its tools, with no chat id, as a sub-agent is run."""

        def run():
            history = None
            for text, turn in script:
                TURN.set(turn)
                history = wait_for(self.agent.run(text, message_history=history)).all_messages()

        contextvars.copy_context().run(run)


class PydanticAIBehindUI(PydanticAI):
    """The browser holds the history, so every turn it loses its ids and its message boundaries move."""

    modes = ("async",)
    has_ids = False

    def carried(self, result):
        return VercelAIAdapter.load_messages(VercelAIAdapter.dump_messages(result.all_messages()))


HOSTS = [PydanticAI]
VARIANTS = [PydanticAIBehindUI]
