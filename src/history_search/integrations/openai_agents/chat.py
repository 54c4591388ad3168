"""One chat: what its session holds, what its model got last, and the recording of both."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any, TypeAlias

from agents import ModelResponse, RunContextWrapper, Session
from agents.tool_context import ToolContext

from ... import Branch, HistorySearch, InvalidInput, SearchTool
from ...formats import from_openai
from ...host import EARLIER, Id, Redact
from .items import Item, is_answer, is_prompt, since_prompt
from .protection import is_routed
from .recall import Recalled

Context: TypeAlias = RunContextWrapper[Any]

CALLER: ContextVar[str | None] = ContextVar("history_search_caller", default=None)
"""Inside a tool, the id of the chat whose agent called it."""

_ALL_ITEMS = 2**31 - 1
"""A limit that takes everything. With none, a session applies its own."""

_MARGIN = 50
"""Items read from before the model's window, so that what is read overlaps what was recorded."""

_WAITING_RUNS = 16
"""Runs of one chat that may have saved a prompt and still wait for the model. It only bounds the memory."""


class Chat:
    def __init__(
        self, search: HistorySearch, chat_id: str, session: Session, *, redact: Redact | None, recall: bool
    ) -> None:
        self.search = search
        self.id = chat_id
        self.session = session
        self.sent: list[Item] | None = None
        """What the model got last, and what has been added since."""
        self.was_read = False
        """Whether the runner has read this session since the last run began."""
        self._redact = redact
        self._recall = recall
        self._recalled: Recalled | None = None
        self._is_routed = is_routed(session)
        self._run: Context | None = None
        self._is_session_checked = True
        self._saved_prompts: deque[Item] = deque(maxlen=_WAITING_RUNS)
        self._parent: str | None = None
        self._head: Id | None = None
        self._tool: SearchTool | None = None
        """The last request's. It serves the calls in the response, unless the server has compacted meanwhile."""

    @property
    def may_have_recalled(self) -> bool:
        """Whether the chat's last request may hold recalled text. Before this pair's first run, that is unknown."""
        return self._recall and (self._run is None or self._recalled is not None)

    # What the agents report

    async def before_model(self, context: Context, agent: object, request: list[Item]) -> None:
        """`request` is the very list that the model is about to get, after the app's filters."""
        self.sent = list(request)
        is_new_prompt = context is not self._run and since_prompt(request) == []
        if context is not self._run:
            self._begin_run(context, is_resumed=not is_new_prompt and _has_called_the_model(context, request))
        tool = self._tool = await self.record(context)
        # The session is checked only after the response. Until then, `was_read` keeps this chat from another's model.
        if self._recall and is_new_prompt and self.was_read:
            self._recalled = await Recalled.search(tool, agent, request, context.turn_input)
        if self._recalled:
            self._recalled.add_to(request, agent)

    def _begin_run(self, context: Context, *, is_resumed: bool) -> None:
        self._run = context
        self._is_session_checked = is_resumed  # A resumed run neither reads the session nor saves a prompt.
        self._recalled = None
        self._head = None  # The app may have switched branch in its own session.
        if CALLER.get() != self.id:
            self._parent = CALLER.get()

    async def after_model(self, context: Context, response: ModelResponse) -> None:
        if not self._is_session_checked:  # Not sooner: a streamed run saves its prompt only after `before_model`.
            await self._check_session(context)
        self.sent = [*(self.sent or ()), *response.to_input_items()]
        if any(item.type == "compaction" for item in response.output):
            self._tool = None

    async def _check_session(self, context: Context) -> None:
        """Run with another session, these agents would search the wrong chat."""
        was_read, self.was_read = self.was_read, False
        self._is_session_checked = True
        for prompt in reversed(self._saved_prompts):
            if prompt in context.turn_input or prompt in (self.sent or ()):
                self._saved_prompts.remove(prompt)
                return
        # A run with no new prompt answers the session as it stands.
        if was_read and _content(await self.read(1, context)) == _content(context.turn_input[-1:]):
            return
        raise InvalidInput(
            "this agent belongs to another session: call with_history_search for each chat, "
            "and give Runner both the agent and the session that it returns"
        )

    async def answer(self, context: ToolContext[Any], arguments: str) -> str:
        if self.sent is None and context.turn_input:
            # Resumed after an approval: the model got the run's input, and what the run has added.
            added = since_prompt(await self.read(_ALL_ITEMS, context))
            self.sent = [*context.turn_input, *(added or ())]
        tool = self._tool or await self.record(context)
        return await tool.acall(arguments)

    # What the session reports

    async def added(self, items: list[Item], context: Context | None) -> None:
        """A prompt or a result is recorded with the next request, when the app's filters have masked it."""
        if items and is_prompt(items[-1]):
            self._saved_prompts.append(items[-1])
        if self.sent is not None:
            self.sent += [item for item in items if item not in self.sent]
            if items and is_answer(items[-1]):
                await self.record(context)

    async def rewritten(self, context: Context | None) -> None:
        """The session was compacted, or lost its last item, so the last request no longer tells what is in view."""
        self.sent = None
        self._tool = None
        await self.record(context)

    # Recording

    async def read(self, limit: int, context: Context | None) -> list[Item]:
        if self._is_routed:
            return await self.session.get_items(limit, wrapper=context)  # type: ignore[call-arg]
        return await self.session.get_items(limit)

    async def record(self, context: Context | None) -> SearchTool:
        """A session may be far longer than the model's window, so its end is tried first."""
        if self._is_routed and context is None:  # Read outside a run, the session may show another tenant's items.
            return without_history(self.search).tool(self.id)
        limit = _ALL_ITEMS if self.sent is None else len(self.sent) + _MARGIN
        items = await self.read(limit, context)
        if len(items) >= limit:
            first_prompt = next((at for at, item in enumerate(items[:_MARGIN]) if is_prompt(item)), 0)
            tool = await self._track([EARLIER, *items[first_prompt:]])
            if tool.head_id is not None:
                return tool
            items = await self.read(_ALL_ITEMS, context)
        return await self._track(items)

    async def _track(self, held: list[Item]) -> SearchTool:
        sent = None if self.sent == held else self.sent
        tool = await self.search.atrack(
            self.id, held, sent=sent, after=self._head, parent_chat_id=self._parent, redact=self._redact
        )
        self._head = tool.head_id or self._head
        return tool


class _NoHistory:
    def branch(self, chat_id: Id, head_id: Id | None) -> Branch:
        return Branch([], unrecorded=True)


def without_history(search: HistorySearch) -> HistorySearch:
    """A search with the same texts that stores nothing, and answers that the earlier messages were not recorded."""
    return HistorySearch(_NoHistory(), language=search.language)


def _has_called_the_model(context: Context, request: list[Item]) -> bool:
    """Not every model counts its requests, but a tool call that the run was not given shows it too."""
    calls = {item.get("call_id") for item in request} - {item.get("call_id") for item in context.turn_input}
    return context.usage.requests > 0 or any(calls)


def _content(items: Sequence[Item]) -> list[object]:
    """The runner respells a session's items as it reads them, so they are compared by what they say."""
    return [message.parts for message in from_openai(items)]
