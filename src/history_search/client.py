"""HistorySearch: wires a store or a source to recording and to the tool."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Self, cast

from ._util.cache import Cache
from ._util.threads import run_in_thread, threaded
from .chat.messages import Id, id_text
from .chat.turn import Turn
from .errors import InvalidInput
from .limits import MAX_RESULTS, MAX_SNIPPET_CHARS
from .retrieval.results import SearchResult
from .retrieval.retriever import Rerank, Retriever
from .retrieval.sources import Source
from .stores import Store, open_store
from .stores.address import Address, database_at
from .stores.codec import id_column
from .tool.arguments import query_text
from .tool.responder import Responder
from .tool.search_tool import SearchTool, parameters
from .tool.wording import WORDING

if TYPE_CHECKING:
    from .recording import Redact


class HistorySearch:
    """Finds exact details in the part of a chat that the model can no longer see.

        search = HistorySearch("chats.db")
        tool = search.track("chat-1", messages)     # each turn, with the list that you send
        tool("staging server")                      # the reply for the model

    `source` is a store, a store's address, or an app's own Source. Make one and share it: it holds the cache of
    prepared text, at most `cache_bytes` (0 turns it off). `language`, "en" or "ru", is that of the tool's texts and
    never affects matching. `redact` is applied to every text that `track` is given, before anything is stored.
    `rerank(query, passages)` scores a few dozen passages with a model of yours, to help choose among the matches.
    """

    def __init__(
        self,
        source: Store | Address | Source,
        *,
        max_results: int = 5,
        snippet_chars: int = 300,
        language: str = "en",
        cache_bytes: int = 256 * 2**20,
        redact: Redact | None = None,
        rerank: Rerank | None = None,
    ) -> None:
        _check_range("max_results", max_results, 1, MAX_RESULTS)
        _check_range("snippet_chars", snippet_chars, 1, MAX_SNIPPET_CHARS)
        _check_range("cache_bytes", cache_bytes, 0, 2**63)
        if not isinstance(language, str) or language not in WORDING:
            raise InvalidInput(f"language must be one of {', '.join(WORDING)}, not {language!r}")
        if rerank is not None and not callable(rerank):
            raise InvalidInput(f"rerank= takes a function, not a {type(rerank).__name__}")
        self.max_results, self.snippet_chars, self.language = max_results, snippet_chars, language
        self.instructions = WORDING[language].instructions
        self.description = WORDING[language].description
        self.parameters = parameters(WORDING[language])
        self._cache = Cache(cache_bytes)
        self._redact, self._rerank = redact, rerank
        self._opening = threading.Lock()
        self._store: Store | None = None
        self._source: Source | None = None
        self._address: Address | None = None
        if isinstance(source, Store):
            self._store = source
        elif hasattr(source, "branch"):
            self._source = cast(Source, source)
        else:
            self._address = source
            database_at(self._address)  # A wrong address is an error now; a database that is down is not.

    @property
    def store(self) -> Store | None:
        """The store, opened on first use; None for an app's own source."""
        if self._store is None and self._address is not None:
            opened = open_store(self._address)
            with self._opening:
                self._store = self._store or opened
            if opened is not self._store:
                opened.close()
        return self._store

    def close(self) -> None:
        """Close the store, if it was opened here from an address."""
        if self._store and self._address is not None:
            self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await run_in_thread(self.close, may_wait_for_loop=False)

    def search(self, chat_id: Id, query: str, *, head_id: Id | None = None) -> SearchResult:
        """Search the hidden part of the chat's current branch, or of the one that ends at `head_id`."""
        return self._responder().search(self._turn(chat_id, head_id), query_text(query=query))

    async def asearch(self, chat_id: Id, query: str, *, head_id: Id | None = None) -> SearchResult:
        return await self._responder().asearch(self._turn(chat_id, head_id), query_text(query=query))

    def tool(self, chat_id: Id, *, head_id: Id | None = None) -> SearchTool:
        """The tool for one turn. With `head_id`, it keeps that branch even if the chat's head moves."""
        return self._tool(self._turn(chat_id, head_id))

    def track(
        self,
        chat_id: Id,
        messages: Iterable[object],
        *,
        summary: str | Sequence[str] | None = None,
        sent: Iterable[object] | None = None,
        after: Id | None = None,
        parent_chat_id: Id | None = None,
        redact: Redact | None = None,
    ) -> SearchTool:
        """Record the list that the host holds, and get the tool for this turn.

        The tool searches what earlier lists held and the model no longer gets. `messages` may be our own `Message`s
        or any shape that `history_search.formats` reads. A store that is down raises nothing here: the tool says so.

        summary: the text of each summary of your own that the list holds.
        sent: what the model gets, if that is less than `messages`. It is compared, and never recorded.
        after: the `head_id` of the tool of the turn that this list came from. With it, no branch is guessed.
        parent_chat_id: for a sub-agent, the chat that started it. Forgetting that chat forgets this one.
        redact: applied to every text, after the one that this `HistorySearch` was given.
        """
        from . import recording

        self._turn(chat_id, None)
        turn = recording.track(
            None if self._source is not None else self._open_store,
            chat_id,
            messages,
            summary=summary,
            sent=sent,
            after=after,
            parent_chat_id=parent_chat_id,
            redactors=[redactor for redactor in (self._redact, redact) if redactor],
        )
        return self._tool(turn)

    atrack = threaded(track)

    def _open_store(self) -> Store:
        assert self.store
        return self.store

    def _turn(self, chat_id: Id, head_id: Id | None) -> Turn:
        check = id_column if self._source is None else id_text
        check(chat_id, "the chat id")
        return Turn(chat_id, head_id)

    def _tool(self, turn: Turn) -> SearchTool:
        return SearchTool(self._responder(), turn)

    def _responder(self) -> Responder:
        retriever = Retriever(
            source=self._source,
            open_store=self._open_store,
            cache=self._cache,
            max_results=self.max_results,
            snippet_chars=self.snippet_chars,
            rerank=self._rerank,
        )
        return Responder(retriever, WORDING[self.language])


def _check_range(name: str, value: object, least: int, most: int) -> None:
    if not isinstance(value, int) or isinstance(value, bool) or not least <= value <= most:
        raise InvalidInput(f"{name} must be a whole number from {least} to {most:,}, not {value!r}")
