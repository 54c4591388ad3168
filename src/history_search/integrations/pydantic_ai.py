"""Pydantic AI: one capability adds the tool, the instructions and the recording."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from datetime import datetime
from hashlib import sha256
from itertools import groupby
from typing import Any, Self, TypeAlias, TypeGuard

from ..chat.messages import SUMMARY, Attachment, Id, Message, Part, Text, ToolCall, ToolResult, id_text
from ..chat.own import is_own_tool
from ..formats.attachments import attachment
from ..labels import TOOL_NAME
from ..recording import Redact
from ..tool.search_tool import SearchTool, parameters, query_text
from ..tool.wording import WORDING
from ._common import as_search, needs_extra, report

with needs_extra("pydantic-ai"):
    from pydantic_ai import AgentRunResult, FunctionToolset, RunContext, Tool, ToolDefinition, messages as host
    from pydantic_ai.capabilities import AbstractCapability, WrapModelRequestHandler
    from pydantic_ai.models import Model, ModelRequestContext

__all__ = ["HistorySearchCapability"]

_DATA_FORMATS = ("json", "/xml", "yaml")

_History: TypeAlias = Sequence[host.ModelMessage]
_Outputs: TypeAlias = Mapping[tuple[str, datetime], Any]


class HistorySearchCapability(AbstractCapability[Any]):
    """Lets an agent search the part of its conversation that it can no longer see.

        agent = Agent(model, capabilities=[..., HistorySearchCapability("chats.db")])

    `search` is an address, a store, an app's own source or a `HistorySearch`. `chat_id` takes the `RunContext` and
    names the chat; by default that is the conversation id. `redact` is applied to every text before it is stored.
    """

    def __init__(
        self, search: Any, *, chat_id: Callable[[RunContext[Any]], Id] | None = None, redact: Redact | None = None
    ) -> None:
        self.search = as_search(search, chat_id=chat_id, redact=redact)
        self._chat_id = chat_id
        self._redact = redact
        self._start_run()

    def _start_run(self) -> None:
        self._head: Id | None = None
        self._sent: list[Message] | None = None  # What the model got last, and its response.
        self._keeps_outputs = False
        self._new_outputs: dict[str, Any] = {}
        self._outputs: dict[tuple[str, datetime], Any] = {}

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        run = copy(self)
        run._start_run()
        return run

    def get_instructions(self) -> str:
        return self.search.instructions

    # The tool

    def get_toolset(self) -> FunctionToolset[Any]:
        language = self.search.language
        description = WORDING[language].description
        tool = Tool.from_schema(self._answer, TOOL_NAME, description, parameters(language), takes_ctx=True)
        return FunctionToolset([tool], id="history_search")

    async def before_tool_validate(
        self, ctx: RunContext[Any], *, call: host.ToolCallPart, tool_def: ToolDefinition, args: str | dict[str, Any]
    ) -> str | dict[str, Any]:
        return {"query": query_text(args)} if tool_def.name == TOOL_NAME else args

    async def _answer(self, ctx: RunContext[Any], /, **arguments: Any) -> str:
        tool = await self._record(ctx, ctx.messages)
        return await tool.acall(arguments)

    # Recording

    async def wrap_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, handler: WrapModelRequestHandler
    ) -> host.ModelResponse:
        # This runs before every history processor and compaction, wherever the capability is listed.
        before = _translate(ctx.messages)
        await self._record(ctx, ctx.messages)
        self._sent = None
        try:
            return await handler(request_context)
        finally:
            # Shown a compaction before anything new follows it, the store knows exactly where it belongs.
            if _translate(ctx.messages) != before:
                await self._record(ctx, ctx.messages, answered=False)

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: host.ModelResponse
    ) -> host.ModelResponse:
        # `messages` is already respelled for the provider (results quoted, tokens escaped) and may not match.
        sent = getattr(request_context, "_hooked_messages", None) or request_context.messages
        self._sent = _translate(_after_provider_compaction([*sent, response], request_context.model))
        return response

    async def after_run(self, ctx: RunContext[Any], *, result: AgentRunResult[Any]) -> AgentRunResult[Any]:
        await self._record(ctx, result.all_messages())
        return result

    async def _record(self, ctx: RunContext[Any], history: _History, *, answered: bool = True) -> SearchTool:
        since_response = _since_last_response(history)
        self._claim_outputs(since_response)
        if self._sent is None:  # No model call yet, as when a run resumes after an approval.
            sent = _translate(_after_provider_compaction(history, ctx.model))
        else:
            sent = self._sent + (_translate(since_response) if answered else [])
        chat_id = id_text(self._chat_id(ctx) if self._chat_id else ctx.conversation_id, "the chat id")
        held = _translate(history, self._outputs)
        tool = await self.search._arecord(chat_id, held, sent, after=self._head, redact=self._redact)
        self._head = tool.head_id or self._head
        return tool

    # The harness's `ToolOutputLimits` shortens a result before any history holds it, so we catch it on the way.

    async def before_run(self, ctx: RunContext[Any]) -> None:
        listed: list[AbstractCapability[Any]] = []
        if ctx.root_capability:
            ctx.root_capability.apply(listed.append)
        rewriters = [type(each) for each in listed if _rewrites_results(each)]
        names = ["" if issubclass(kind, HistorySearchCapability) else kind.__name__ for kind in rewriters]
        if "ToolOutputLimits" not in names or "" not in names:
            return
        # Results pass the list backwards. A guard listed before us would take out what we had already stored.
        earlier = names[: names.index("")]
        self._keeps_outputs = earlier == ["ToolOutputLimits"]
        if not self._keeps_outputs:
            guards = [name for name in names if name not in ("", "ToolOutputLimits")]
            order = ", ".join(["ToolOutputLimits", "HistorySearchCapability", *guards])
            report(f"what ToolOutputLimits cuts off is not recorded: list the capabilities in the order {order}")

    async def after_tool_execute(
        self, ctx: RunContext[Any], *, call: host.ToolCallPart, tool_def: ToolDefinition, args: Any, result: Any
    ) -> Any:
        if self._keeps_outputs and not is_own_tool(call.tool_name):
            self._new_outputs[call.tool_call_id] = (
                result.return_value if isinstance(result, host.ToolReturn) else result
            )
        return result

    def _claim_outputs(self, requests: _History) -> None:
        """Tie each whole output to its part. The call's id alone would not do: some providers repeat them."""
        for part in (part for request in requests for part in request.parts):
            if isinstance(part, host.ToolReturnPart) and part.tool_call_id in self._new_outputs:
                self._outputs[part.tool_call_id, part.timestamp] = self._new_outputs.pop(part.tool_call_id)


def _rewrites_results(capability: AbstractCapability[Any]) -> bool:
    return type(capability).after_tool_execute is not AbstractCapability.after_tool_execute


def _since_last_response(history: _History) -> _History:
    responses = (at for at in reversed(range(len(history))) if isinstance(history[at], host.ModelResponse))
    return history[next(responses, -1) + 1 :]


def _after_provider_compaction(history: _History, model: object) -> _History:
    """The history stays whole, but the model gets nothing from before its own provider's last compaction."""
    for at, message in reversed(list(enumerate(history))):
        if isinstance(message, host.ModelResponse) and isinstance(model, Model):
            for index, part in reversed(list(enumerate(message.parts))):
                if _is_compaction(part) and model.accepts_stateless_artifacts(message, part):
                    return [replace(message, parts=message.parts[index:]), *history[at + 1 :]]
    return history


def _is_compaction(part: object) -> TypeGuard[host.CompactionPart]:
    """An empty part is a compaction that failed."""
    return isinstance(part, host.CompactionPart) and bool(part.content or part.encrypted_content)


def _translate(history: _History, outputs: _Outputs | None = None) -> list[Message]:
    """One message for each part, with no id: requests get merged, and a UI adapter regroups parts and restamps them."""
    translated = []
    for message in history:
        for is_text, run in groupby(message.parts, lambda part: isinstance(part, host.TextPart)):
            parts: list[Any] = list(run)
            for part in [host.TextPart("".join(part.content for part in parts))] if is_text else parts:
                when = getattr(part, "timestamp", None) or message.timestamp
                if _is_compaction(part):
                    token = part.encrypted_content and sha256(part.encrypted_content.encode()).hexdigest()
                    translated.append(Message(token or "", SUMMARY, part.content or ""))
                else:
                    translated += [Message("", role, [it], created_at=when) for role, it in _read(part, outputs or {})]
    return translated


def _read(part: object, outputs: _Outputs) -> Iterator[tuple[str, Part]]:
    match part:
        case host.UserPromptPart():
            items = [part.content] if isinstance(part.content, str) else part.content
            yield from (("user", content) for item in items for content in _read_content(item))
        case host.TextPart() | host.FilePart():
            yield from (("assistant", content) for content in _read_content(part.content))
        case host.SpeechPart():
            yield from ((part.speaker, content) for content in _read_content(part.content))
        case host.BaseToolCallPart():
            yield "assistant", ToolCall(part.tool_name, part.args_as_dict(), call_id=part.tool_call_id)
        case host.BaseToolReturnPart():
            if (key := (part.tool_call_id, part.timestamp)) in outputs:
                part = replace(part, content=outputs[key])
            text, failed = part.model_response_str(wrap_if_error=False), part.outcome != "success"
            yield "tool", ToolResult(part.tool_name, text, call_id=part.tool_call_id, is_error=failed)
            yield from (("tool", content) for file in part.files for content in _read_content(file))


def _read_content(item: object) -> Iterator[Part]:
    match item:
        case str() if item.strip():
            yield Text(item)
        case host.TextContent():
            yield from _read_content(item.content)
        case host.DocumentUrl():
            yield attachment({"url": item.url})
        case host.BinaryContent() if item.media_type.startswith("text/") or item.media_type.endswith(_DATA_FORMATS):
            yield Attachment(item.media_type, text=item.data.decode("utf-8-sig", "replace"))
