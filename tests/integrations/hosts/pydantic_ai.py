import asyncio
import contextvars
import json

from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, Tool
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import (
    ModelMessagesTypeAdapter,
    ModelResponse,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
)
from pydantic_ai.models.function import DeltaToolCall, FunctionModel
from pydantic_ai.ui.vercel_ai import VercelAIAdapter
from pydantic_ai_harness.compaction import ClearToolResults, SlidingWindowCompaction, SummarizingCompaction

from history_search.integrations.pydantic_ai import HistorySearchCapability

from ..script import APP_PROMPT, NAME, TURN, Request
from ..wire import COMPACT_ABOVE, spelled
from .base import Host, wait_for


def next_step(messages, info):
    parts = [part for message in messages for part in message.parts]
    others = [part for part in parts if getattr(part, "tool_name", None) != NAME]
    text = "\n".join(str(getattr(part, "content", None) or getattr(part, "args", "")) for part in others)
    ours = [tool for tool in info.function_tools if tool.name == NAME]
    definition = json.dumps([(tool.name, tool.description, tool.parameters_json_schema, tool.strict) for tool in ours])
    results = {part.tool_call_id: part.content for part in parts if isinstance(part, ToolReturnPart)}
    return TURN.get().respond(Request(text, info.instructions, definition, results, messages))


async def respond(messages, info):
    if isinstance(step := next_step(messages, info), str):
        return ModelResponse([TextPart(step)])
    return ModelResponse([ToolCallPart(call.name, spelled(call), call.id) for call in step])


async def stream(messages, info):
    if isinstance(step := next_step(messages, info), str):
        yield step[:1]
        yield step[1:]
    else:
        yield {index: DeltaToolCall(call.name, spelled(call), tool_call_id=call.id) for index, call in enumerate(step)}


def lookup(key: str) -> str:
    return TURN.get().run_tool(key)


class CompactWhenLong(AbstractCapability):
    """`CompactionThreshold`, but counting messages."""

    async def prepare_model_request(self, ctx, request_context):
        if len(request_context.messages) > COMPACT_ABOVE:
            ctx.request_compaction()
        return request_context


class PydanticAI(Host):
    def build(self):
        self.agent = self.agent_with(*self.compaction(), HistorySearchCapability(self.target, **self.options))

    def compaction(self):
        async def summarise(messages, info):
            return ModelResponse([TextPart(self.summarise())])

        async def stream_summary(messages, info):
            yield self.summarise()

        strategies = {
            "summary": SummarizingCompaction(FunctionModel(summarise, stream_function=stream_summary), keep_messages=3),
            "window": SlidingWindowCompaction(keep_messages=3),
            "clear": ClearToolResults(keep_pairs=1),
        }
        return CompactWhenLong(), strategies[self.hides]

    def agent_with(self, *capabilities, tools=()):
        return Agent(
            FunctionModel(respond, stream_function=stream),
            instructions=APP_PROMPT,
            output_type=[str, DeferredToolRequests],
            tools=[lookup, Tool(lookup, name="deploy", requires_approval=True), *tools],
            capabilities=capabilities,
        )

    def run_sync(self, chat, text, **options):
        result = self.agent.run_sync(text, message_history=chat.state, conversation_id=chat.id, **options)
        chat.state = self.carried(result)

    async def run_async(self, chat, text, **options):
        options |= {"message_history": chat.state, "conversation_id": chat.id}
        if self.mode == "stream":
            async with self.agent.run_stream(text, **options) as result:
                await result.get_output()
        else:
            result = await self.agent.run(text, **options)
        chat.state = self.carried(result)

    def carried(self, result):
        return ModelMessagesTypeAdapter.validate_json(result.all_messages_json())

    def unanswered(self, chat):
        answered = {part.tool_call_id for part in chat.state[-1].parts if isinstance(part, ToolReturnPart)}
        return {call.id for call in chat.turn.calls} - answered

    def approve(self, chat):
        results = DeferredToolResults(approvals=dict.fromkeys(self.unanswered(chat), True))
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
                history = asyncio.run(self.agent.run(text, message_history=history)).all_messages()

        contextvars.copy_context().run(run)


class PydanticAIBehindUI(PydanticAI):
    """The browser holds the history, so every turn it loses its timestamps and its message boundaries move."""

    modes = ("async",)

    def carried(self, result):
        return VercelAIAdapter.load_messages(VercelAIAdapter.dump_messages(result.all_messages()))
