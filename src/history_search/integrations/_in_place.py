"""Searching a host that keeps its own originals, so that nothing is recorded."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Any, TypeAlias

from .. import Attachment, Branch, HistorySearch, InvalidInput, Message, SearchTool, Source, ToolCall, ToolResult
from ..host import Id, Part, Redact, masked_on_the_way, redacted
from ._common import as_search

InPlace: TypeAlias = HistorySearch | Source | None
"""What such an integration takes as `search`."""

_MASK_KEY = "history_search_masked_"

_current: ContextVar[Callable[[], Awaitable[Branch]]] = ContextVar("history_search_in_place")


class SessionHistory:
    """The source that reads the running agent's own session. Name it to choose a language, limits or a reranker.

    search = HistorySearch(SessionHistory(), language="ru")
    """

    async def branch(self, chat_id: Id, head_id: Id | None, /) -> Branch:
        read = _current.get(None)
        if read is None:
            raise InvalidInput("SessionHistory can be searched only by its integration, while the agent runs")
        return await read()


def in_place_search(target: InPlace, **functions: object) -> HistorySearch:
    """Refuse a store: a second copy would outlive the session that the app deletes or lets expire."""
    target = SessionHistory() if target is None else target
    if isinstance(target, HistorySearch) or hasattr(target, "branch"):
        search = as_search(target, **functions)
        if search.store is None:
            return search
    raise InvalidInput(
        "this framework keeps the originals itself, so no store is needed: leave `search` out, "
        'or pass HistorySearch(SessionHistory(), language="ru") for other settings'
    )


@dataclass(frozen=True)
class ModelCall:
    """One request to the model. Each of its messages has one part."""

    search: HistorySearch
    chat_id: Id
    redact: Redact | None
    built: Sequence[Message]
    """The request as the host built it."""
    sent: Sequence[Message]
    """The request after the app's callbacks and the host's compaction."""
    read_originals: Callable[[], Awaitable[list[Message]]]
    """Gives the chat up to this request, with nothing compacted."""
    state: Mapping[str, Any]
    """Where the host keeps what `find_masks` returned."""

    async def answer(self, arguments: object) -> str:
        tool = await self._tool()
        with self._reading():
            return await tool.acall(arguments)

    async def recall(self, prompt: str) -> str | None:
        tool = await self._tool()
        with self._reading():
            return await tool.arecall(prompt)

    async def _tool(self) -> SearchTool:
        return await self.search.atrack(self.chat_id, self.built, sent=self.sent, redact=self.redact)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        token = _current.set(self._read_branch)
        try:
            yield
        finally:
            _current.reset(token)

    async def _read_branch(self) -> Branch:
        return await asyncio.to_thread(self._branch, await self.read_originals())

    def _branch(self, originals: Sequence[Message]) -> Branch:
        masked = [_masked(message, self.state) for message in originals]
        messages = [replace(message, id=at) for at, message in enumerate(redacted(self.search, masked, self.redact))]
        return Branch(messages, messages[-1].id if messages else None)


def find_masks(built: Sequence[Message], sent: Sequence[Message]) -> dict[str, Any]:
    """State entries for the parts that the app masked in this request: the original's digest, and the masked value.

    The host keeps the raw text. Once that is compacted no callback sees it again, so the mask has to be remembered.
    """
    if built == sent:
        return {}
    if len(built) == len(sent):  # Nothing was dropped, so a message's place identifies it.
        built = [replace(message, id=at + 1) for at, message in enumerate(built)]
        sent = [replace(message, id=at + 1) for at, message in enumerate(sent)]
    pairs = [(original.parts[0], copy.parts[0]) for original, copy in masked_on_the_way(built, sent)]
    masks = {_MASK_KEY + digest(original): [_value(copy)] for original, copy in pairs}  # A value may be None.
    return dict(json.loads(json.dumps(masks, default=str)))  # The host saves its state as JSON.


def digest(part: Part) -> str:
    """Identifies a part by its content."""
    content = json.dumps([type(part).__name__, _value(part)], default=str)
    return sha256(content.encode()).hexdigest()[:32]


def _masked(message: Message, state: Mapping[str, Any]) -> Message:
    [part] = message.parts
    entry = state.get(_MASK_KEY + digest(part))
    if not entry:
        return message
    return replace(message, parts=(replace(part, **{_field(part): entry[0]}),))


def _value(part: Part) -> Any:
    return getattr(part, _field(part))


def _field(part: Part) -> str:
    if isinstance(part, ToolCall):
        return "arguments"
    if isinstance(part, ToolResult):
        return "content"
    if isinstance(part, Attachment) and part.text is None:
        return "name"
    return "text"
