"""HistorySearch: joins the steps from a store or source to the reply."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from . import engine
from ._util.cache import Cache
from ._util.threads import Call, call_here, call_in_thread, run_now, threaded
from .chat.history import History
from .chat.messages import Id, id_text
from .chat.turn import Turn
from .errors import HistorySearchError, InvalidInput
from .limits import MAX_RESULTS, MAX_SNIPPET_CHARS
from .retrieval import answer, sources
from .retrieval.prepared import PreparedHistory
from .retrieval.results import SearchResult, Status
from .stores import Store, open_store
from .stores.address import Address, database_at
from .stores.codec import id_column
from .stores.reading import StoredHistory
from .tool import reply
from .tool.search_tool import SearchTool, parameters, query_text
from .tool.wording import WORDING

if TYPE_CHECKING:
    from .recording import Redact

logger = logging.getLogger("history_search")


class HistorySearch:
    """Finds exact details in the part of a chat that the model can no longer see.

        search = HistorySearch("chats.db")
        tool = search.track("chat-1", messages)     # each turn, with the list that you send
        tool("staging server")                      # the reply for the model

    `source` is a store, a store's address, or an app's own Source. Make one and share it: it holds the cache of
    prepared text, at most `cache_bytes` (0 turns it off). `language`, "en" or "ru", is that of the tool's texts and
    never affects matching. `redact` is applied to every text that `track` is given, before anything is stored.
    """

    def __init__(
        self,
        source: Store | Address | sources.Source,
        *,
        max_results: int = 5,
        snippet_chars: int = 300,
        language: str = "en",
        cache_bytes: int = 256 * 2**20,
        redact: Redact | None = None,
    ) -> None:
        _check_range("max_results", max_results, 1, MAX_RESULTS)
        _check_range("snippet_chars", snippet_chars, 1, MAX_SNIPPET_CHARS)
        _check_range("cache_bytes", cache_bytes, 0, 2**63)
        if not isinstance(language, str) or language not in WORDING:
            raise InvalidInput(f"language must be one of {', '.join(WORDING)}, not {language!r}")
        self.max_results, self.snippet_chars, self.language = max_results, snippet_chars, language
        self.instructions = WORDING[language].instructions
        self.description = WORDING[language].description
        self.parameters = parameters(language)
        self._cache = Cache(cache_bytes)
        self._redact = redact
        self._opening = threading.Lock()
        self._store: Store | None = None
        self._source: sources.Source | None = None
        self._address: Address | None = None
        if isinstance(source, Store):
            self._store = source
        elif hasattr(source, "branch"):
            self._source = cast(sources.Source, source)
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

    def search(self, chat_id: Id, query: str, *, head_id: Id | None = None) -> SearchResult:
        """Search the hidden part of the chat's current branch, or of the one that ends at `head_id`."""
        return self._search(self._turn(chat_id, head_id), query_text(query))

    async def asearch(self, chat_id: Id, query: str, *, head_id: Id | None = None) -> SearchResult:
        return await self._asearch(self._turn(chat_id, head_id), query_text(query))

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

    def _record(self, /, chat_id: Id, held: Any, sent: Any = None, **options: Any) -> SearchTool:
        return self.track(chat_id, held, sent=sent, **options)

    def _open_store(self) -> Store:
        assert self.store
        return self.store

    atrack = threaded(track)
    _arecord = threaded(_record)

    def _turn(self, chat_id: Id, head_id: Id | None) -> Turn:
        (id_column if self._source is None else id_text)(chat_id, "the chat id")
        return Turn(chat_id, head_id)

    def _tool(self, turn: Turn) -> SearchTool:
        return SearchTool(self.language, turn.head_id, partial(self._search, turn), partial(self._asearch, turn))

    def _search(self, turn: Turn, query: str) -> SearchResult:
        return run_now(self._run(turn, query, call_here))

    async def _asearch(self, turn: Turn, query: str) -> SearchResult:
        return await self._run(turn, query, call_in_thread)

    async def _run(self, turn: Turn, query: str, call: Call) -> SearchResult:
        """One search, for sync and async callers alike: all that blocks goes through `call`."""
        wording, started, erasures = WORDING[self.language], time.perf_counter(), self._cache.erasures
        failure = None
        try:
            wanted = answer.parse_handle(query) or await call(engine.parse, query)
            if isinstance(wanted, engine.Query) and not wanted.terms:
                result = SearchResult(status=Status.EMPTY_QUERY, text=reply.notice(wording.empty_query))
            else:
                reading = None
                if self._source is not None:
                    reading = await sources.read(self._source, turn.chat_id, turn.head_id, self._cache, call)
                result = await call(self._answer, turn, wanted, reading, erasures)
        except Exception as error:
            failure = error
            result = SearchResult(status=Status.UNAVAILABLE, text=reply.notice(wording.unavailable))
        _log(turn.chat_id, result, time.perf_counter() - started, failure)
        return result

    def _answer(
        self, turn: Turn, wanted: engine.Query | tuple[int, int], reading: sources.Reading | None, erasures: int
    ) -> SearchResult:
        wording, chat_id = WORDING[self.language], str(turn.chat_id)
        with self._history(turn, reading) as history:
            if not history.scope.hidden_count():
                self._cache.discard(chat_id, "text")
                return SearchResult(status=Status.NOT_COMPACTED, text=reply.notice(wording.not_compacted))
            if isinstance(wanted, tuple):
                return answer.read(history, *wanted, wording)
            corpus = PreparedHistory(history, self._cache, chat_id, erasures)
            return answer.search(history, corpus, wanted, wording, self.max_results, self.snippet_chars)

    @contextmanager
    def _history(self, turn: Turn, reading: sources.Reading | None) -> Iterator[History]:
        if reading:
            yield sources.history_of(reading, turn.view)
            return
        if turn.retry:
            turn = turn.retry()
        assert self.store
        with self.store._chat(turn.chat_id) as chat:
            head = chat.seq_of(turn.head_id) if turn.head_id is not None and chat.last_seq else chat.head
            yield StoredHistory(chat, head, turn.scope if chat.last_seq else None)


def _log(chat_id: Id, result: SearchResult, seconds: float, failure: Exception | None) -> None:
    """One record for each search, with no chat text: neither the query nor the message of an app's exception."""
    facts = {"status": result.status.value, "hits": len(result.hits), "total": result.total, "seconds": seconds}
    cause = ""
    if isinstance(failure, HistorySearchError):
        cause = f": {failure}"
    elif failure:
        import traceback

        cause = f": {type(failure).__name__}\n{''.join(traceback.format_tb(failure.__traceback__))}".rstrip()
    logger.log(
        logging.ERROR if failure else logging.INFO,
        "Search of chat %r: %s, %d of %d in %.1f ms%s",
        *(chat_id, result.status.value, len(result.hits), result.total, seconds * 1000, cause),
        extra={"history_search": {"chat_id": str(chat_id), **facts}},
    )


def _check_range(name: str, value: object, least: int, most: int) -> None:
    if not isinstance(value, int) or isinstance(value, bool) or not least <= value <= most:
        raise InvalidInput(f"{name} must be a whole number from {least} to {most:,}, not {value!r}")
