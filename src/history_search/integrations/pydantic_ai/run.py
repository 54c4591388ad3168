"""One run of an agent: what its history holds, what its model got last, and the recording of both."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.messages import ModelMessage, UserPromptPart
from pydantic_ai.models import Model

from ... import HistorySearch, SearchTool
from ...host import Id, Redact
from . import history, pointer
from .history import History
from .outputs import WholeOutputs


@dataclass
class Request:
    """One call of the model. It is recorded only once it is known what the app's hooks have masked or left out."""

    ctx: RunContext[Any]
    held: History
    """The history before any hook changed it."""
    processed: History | None = None
    """What the history processors and request hooks made of it."""
    sent: History | None = None
    """What was left of that after any compaction: what the model got."""
    tool: SearchTool | None = None
    """Set once the request is recorded."""


class Run:
    def __init__(
        self,
        search: HistorySearch,
        name_chat: Callable[[RunContext[Any]], str],
        *,
        parent: str | None,
        redact: Redact | None,
        recall: bool,
    ) -> None:
        self._search = search
        self._name_chat = name_chat
        self._parent = parent
        self._redact = redact
        self._recall = recall
        self._head: Id | None = None
        self._given: History = ()
        self._model: Model | None = None
        self._request: Request | None = None
        self._recalled: tuple[UserPromptPart, str | None] | None = None
        self.outputs: WholeOutputs | None = None

    def begin_request(self, ctx: RunContext[Any]) -> Request:
        self._name_chat(ctx)  # A bad id is an error before the model is called.
        self._request = Request(ctx, list(ctx.messages))
        self._given = self._given or self._request.held
        return self._request

    def note_processed(self, messages: History) -> None:
        if self._request:
            self._request.processed = list(messages)

    def note_sent(self, messages: History, model: Model) -> None:
        self._model = model
        if self._request:
            self._request.sent = list(messages)
            self._request.tool = None  # A fallback model, or a second try after a compaction, may get something else.

    async def record_request(self) -> SearchTool:
        request = self._request
        assert request
        if request.tool:
            return request.tool
        processed = request.held if request.processed is None else request.processed
        if self.outputs:
            self.outputs.match(request.held, processed)
        if request.sent is None or history.has_new_summary(processed, request.sent):
            # What a compaction has replaced may have been masked first, and only `processed` shows that.
            request.tool = await self._track(request.ctx, request.held, processed)
        if request.sent is not None:
            request.tool = await self._track(request.ctx, request.held, request.sent)
        assert request.tool
        return request.tool

    async def tool(self, ctx: RunContext[Any]) -> SearchTool:
        """The tool for a call in the last response. It hides what the request did, unless it holds a compaction."""
        request = self._request
        if request and request.tool and not history.summaries(history.from_last_response(ctx.messages)):
            return request.tool
        return await self.record(ctx, ctx.messages)

    async def record(self, ctx: RunContext[Any], held: History) -> SearchTool:
        """Record the history between two requests."""
        request = self._request
        view = held  # If no model was called: the run was resumed after an approval, or a hook answered in its place.
        if request and request.sent is not None:
            view = [*request.sent, *history.from_last_response(held)]
        if self.outputs:
            self.outputs.match(held, held)
        tool = await self._track(ctx, held, view)
        if tool.head_id is not None:
            pointer.write(held, tool.head_id, ctx.run_id, self._given or held)
        return tool

    async def _track(self, ctx: RunContext[Any], held: History, sent: History) -> SearchTool:
        chat_id = self._name_chat(ctx)
        model = self._model or ctx.model
        messages = history.as_messages(held, model)
        view = messages if history.same_parts(held, sent) else history.as_messages(sent, model)
        if self.outputs:
            messages = self.outputs.added_to(messages)
        tool = await self._search.atrack(
            chat_id,
            messages,
            sent=None if view is messages else view,
            after=self._head or pointer.read(held),
            parent_chat_id=None if self._parent == chat_id else self._parent,
            redact=self._redact,
        )
        self._head = tool.head_id or self._head
        return tool

    async def with_recall(self, messages: list[ModelMessage]) -> list[ModelMessage]:
        """The request as it goes to the provider, with any recalled text after its prompt."""
        request = self._request
        if not (self._recall and request and request.sent):
            return messages
        # A later step brings a prompt too if a tool returned content for the model, but that is not the user's.
        prompt = history.new_prompt(request.held, request.sent) if request.ctx.run_step == 1 else None
        if prompt and not self._recalled:
            tool = await self.record_request()
            self._recalled = prompt, await tool.arecall(history.text_of(prompt))
        return history.with_text_after(messages, *self._recalled) if self._recalled else messages
