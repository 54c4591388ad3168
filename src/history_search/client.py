"""HistorySearch: wires a store or a source to recording and to the tool."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Self, cast

from ._util.cache import Cache
from ._util.threads import finish_in_thread, run_in_thread
from .chat.messages import Id, id_text
from .chat.scope import Turn
from .errors import InvalidInput
from .limits import MAX_RESULTS, MAX_SNIPPET_CHARS
from .retrieval.rerank import Rerank
from .retrieval.results import SearchResult
from .retrieval.searcher import Searcher
from .retrieval.sources import Source
from .stores import Store, open_store
from .stores.address import Address, database_at
from .stores.codec import id_column
from .tool import reply, syntax
from .tool.arguments import query_text
from .tool.search_tool import OnSearch, SearchTool, parameters
from .tool.wording import WORDING

if TYPE_CHECKING:
    from .recording.items import Listing, Reader, Redact
    from .recording.recorder import Recorded
    from .retrieval.explain import Explanation


class HistorySearch:
    """Finds exact details in the part of a chat that the model can no longer see.

        search = HistorySearch("chats.db")
        tool = search.track("chat-1", messages)     # each turn, with the list that you send
        tool("staging server")                      # the reply for the model

    `source` is a store, a store's address, or an app's own Source. Make one and share it: it holds the cache of
    prepared text, at most `cache_bytes` (0 turns it off). `language`, "en" or "ru", is that of the tool's texts and
    never affects matching. `redact` is applied to every text that `track` is given, before anything is stored.
    `rerank(query, passages)` scores a few dozen passages with a model of yours, to help choose among the matches;
    after `rerank_timeout` seconds the search goes on without it. `on_search(chat_id, query, kind, result)` is called
    after each "search" and "recall", for your own logs. Unlike ours, it carries chat text.
    `search_unsent` vouches for all that a host holds, so that messages which no request held are searched too.
    `skip_tools` names tools whose calls and results are neither stored nor searched.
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
        rerank_timeout: float = 5,
        on_search: OnSearch | None = None,
        search_unsent: bool = False,
        skip_tools: Collection[str] = (),
    ) -> None:
        _check_range("max_results", max_results, 1, MAX_RESULTS)
        _check_range("snippet_chars", snippet_chars, 1, MAX_SNIPPET_CHARS)
        _check_range("cache_bytes", cache_bytes, 0, 2**63)
        if not isinstance(language, str) or language not in WORDING:
            raise InvalidInput(f"language must be one of {', '.join(WORDING)}, not {language!r}")
        check_functions(rerank=rerank, on_search=on_search)
        if not isinstance(rerank_timeout, int | float) or not rerank_timeout > 0:
            raise InvalidInput(f"rerank_timeout must be a number of seconds above 0, not {rerank_timeout!r}")
        if (
            isinstance(skip_tools, str)
            or not isinstance(skip_tools, Collection)
            or not all(isinstance(name, str) for name in skip_tools)
        ):
            raise InvalidInput(f"skip_tools= takes a list of tools' names, not {skip_tools!r}")
        self.search_unsent, self.skip_tools = search_unsent, frozenset(skip_tools)
        self.max_results, self.snippet_chars, self.language = max_results, snippet_chars, language
        self.instructions = WORDING[language].instructions
        self.description = WORDING[language].description
        self.parameters = parameters(WORDING[language])
        self._cache = Cache(cache_bytes)
        self._redact, self._on_search = redact, on_search
        self._rerank, self._rerank_timeout = rerank, rerank_timeout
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
        return self.tool(chat_id, head_id=head_id)._search(query_text(query=query))

    async def asearch(self, chat_id: Id, query: str, *, head_id: Id | None = None) -> SearchResult:
        return await self.tool(chat_id, head_id=head_id)._asearch(query_text(query=query))

    def explain(self, chat_id: Id, query: str, head_id: Id | None = None) -> Explanation:
        """Run `search`, and show how the query was read and what became of each stored message that matches.

        It shows visible and abandoned messages too, so never give it to the model. If the chat cannot be read, it
        raises. It is not logged, and `on_search` is not called.
        """
        from .retrieval.explain import explain

        searcher, turn = self._searcher(), self._turn(chat_id, head_id)
        parsed = syntax.parse(query_text(query=query))
        findings = searcher.answer(turn, parsed.request)
        result = findings.result(reply.reply(WORDING[self.language], parsed, findings))
        with searcher.opener(turn)() as history:
            return explain(history, parsed.request, findings, result)

    async def aexplain(self, chat_id: Id, query: str, head_id: Id | None = None) -> Explanation:
        return await run_in_thread(lambda: self.explain(chat_id, query, head_id), may_wait_for_loop=True)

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
        sent: what the model gets, if that is something else. A message is stored as the model first got it.
        after: the `head_id` of the tool of the turn that this list came from. With it, no branch is guessed.
        parent_chat_id: for a sub-agent, the chat that started it. Forgetting that chat forgets this one.
        redact: applied to every text, after the one that this `HistorySearch` was given.
        """
        return self._prepare_track(chat_id, messages, summary, sent, after, parent_chat_id, redact)()

    async def atrack(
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
        return await finish_in_thread(
            self._prepare_track(chat_id, messages, summary, sent, after, parent_chat_id, redact)
        )

    def _prepare_track(
        self,
        chat_id: Id,
        messages: Iterable[object],
        summary: str | Sequence[str] | None,
        sent: Iterable[object] | None,
        after: Id | None,
        parent_chat_id: Id | None,
        redact: Redact | None,
    ) -> Callable[[], SearchTool]:
        """Take the lists and the time now: the work may run later, when the app has gone on."""
        from .recording.items import Listing

        self._check_chat_id(chat_id)
        for what, id in (("after=", after), ("the parent chat's id", parent_chat_id)):
            if id is not None:
                id_column(id, what)
        started = time.time()
        held = messages[:] if isinstance(messages, list) else messages
        got = sent[:] if isinstance(sent, list) else sent

        def work() -> SearchTool:
            items, sent_items = self._reader(redact).read_both(held, got, summary)
            listing = Listing(items, sent_items, vouches="all" if self.search_unsent else "earlier", started=started)
            parents = [] if parent_chat_id is None else [parent_chat_id]
            return self._tool(self._record(chat_id, listing, after, parents, held).turn)

        return work

    # For `track` and `history_search.host`. Recording is imported late, since a search needs none of it.

    def _reader(self, redact: Redact | None) -> Reader:
        from .recording.items import Reader

        return Reader([each for each in (self._redact, redact) if each], self.skip_tools)

    def _record(
        self, chat_id: Id, listing: Listing, token: Id | None, parents: Sequence[Id], held: Iterable[object]
    ) -> Recorded:
        from .recording import recorder
        from .recording.items import EARLIER

        is_partial = isinstance(held, Sequence) and len(held) > 0 and held[0] is EARLIER
        open_store = None if self._has_own_source else self._open_store
        return recorder.record(open_store, chat_id, listing, token, parents=parents, is_partial=is_partial)

    @property
    def _has_own_source(self) -> bool:
        return self._source is not None

    def _check_chat_id(self, chat_id: Id) -> None:
        check = id_text if self._has_own_source else id_column
        check(chat_id, "the chat id")

    def _open_store(self) -> Store:
        assert self.store
        return self.store

    def _turn(self, chat_id: Id, head_id: Id | None) -> Turn:
        self._check_chat_id(chat_id)
        return Turn(chat_id, head_id)

    def _tool(self, turn: Turn) -> SearchTool:
        return SearchTool(self._searcher(), WORDING[self.language], turn, self._on_search)

    def _searcher(self) -> Searcher:
        return Searcher(
            source=self._source,
            open_store=self._open_store,
            cache=self._cache,
            max_results=self.max_results,
            snippet_chars=self.snippet_chars,
            rerank=self._rerank,
            rerank_timeout=self._rerank_timeout,
            skip_tools=self.skip_tools,
        )


def check_functions(**options: object) -> None:
    for name, function in options.items():
        if function is not None and not callable(function):
            raise InvalidInput(f"{name}= takes a function, not a {type(function).__name__}")


def _check_range(name: str, value: object, least: int, most: int) -> None:
    if not isinstance(value, int) or isinstance(value, bool) or not least <= value <= most:
        raise InvalidInput(f"{name} must be a whole number from {least} to {most:,}, not {value!r}")
