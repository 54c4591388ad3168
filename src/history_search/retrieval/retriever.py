"""A turn and a request → findings. All of it blocks; an async caller runs it on a thread."""

import logging
from collections.abc import Awaitable, Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import SupportsFloat, TypeAlias

from .. import engine
from .._util.cache import Cache
from .._util.failures import without_chat_text
from .._util.threads import resolve
from ..chat.history import History
from ..chat.turn import Turn
from ..stores import Store
from ..stores.reading import stored_history
from . import recall_gate, rerank, sources
from .excerpts import excerpt
from .findings import Excerpt, Findings, Matches
from .hidden import HiddenMessages
from .requests import Read, Request, Search
from .results import Status
from .searcher import Ranked, Searcher, quoted

logger = logging.getLogger("history_search")

Rerank: TypeAlias = Callable[[str, list[str]], Iterable[SupportsFloat] | Awaitable[Iterable[SupportsFloat]]]
"""Given the query's words and some passages, a score for each: the higher, the more relevant. Plain or async."""

_Reading: TypeAlias = Callable[[], AbstractContextManager[History]]
"""Opens a turn's branch. For a store, each call is a transaction."""

_RECALLED_HITS = 3
_RECALLED_SNIPPET_CHARS = 300
"""With their headings, three such hits fit in `limits.MAX_RECALL_CHARS`."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Retriever:
    source: sources.Source | None
    """An app's own. If there is none, `open_store` is used."""
    open_store: Callable[[], Store]
    cache: Cache
    max_results: int
    snippet_chars: int
    rerank: Rerank | None

    @property
    def calls_the_app(self) -> bool:
        """Whether a request may have to wait for an async function of the app's."""
        return self.source is not None or self.rerank is not None

    def answer(self, turn: Turn, request: Request) -> Findings:
        """Raises if the branch cannot be read."""
        return self._search(turn, request) if isinstance(request, Search) else self._read(turn, request)

    def recall(self, turn: Turn, prompt: str) -> Findings:
        """The best few hits if they plainly bear on the prompt, and otherwise no match."""
        query = recall_gate.query_for(prompt)
        if query is None:
            return Findings(Status.EMPTY_QUERY)
        erasures = self.cache.erasures
        with self._reading(turn)() as history:
            if not history.scope.hidden_count():
                return self._nothing_hidden(turn, history)
            searcher = Searcher(history, self.cache, str(turn.chat_id), erasures)
            ranked = searcher.rank(Search(), query, min(self.max_results, _RECALLED_HITS), suggest=False)
            if not recall_gate.passes(prompt, ranked.ranking):
                return Findings(Status.NO_MATCH)
            snippet_chars = min(self.snippet_chars, _RECALLED_SNIPPET_CHARS)
            return _findings(history, quoted(HiddenMessages(history), ranked, snippet_chars))

    def _read(self, turn: Turn, request: Read) -> Findings:
        with self._reading(turn)() as history:
            if not history.scope.hidden_count():
                return self._nothing_hidden(turn, history)
            return _findings(history, excerpt(HiddenMessages(history), request))

    def _search(self, turn: Turn, search: Search) -> Findings:
        query = engine.parse(search.words, search.phrases)
        if not query.terms and not search.has_filters:
            return Findings(Status.EMPTY_QUERY)
        erasures, reading = self.cache.erasures, self._reading(turn)
        with reading() as history:
            if not history.scope.hidden_count():
                return self._nothing_hidden(turn, history)
            ranked = Searcher(history, self.cache, str(turn.chat_id), erasures).rank(search, query, self.max_results)
            hidden = HiddenMessages(history, ranked.selection)
            passages = rerank.passages(ranked.ranking, hidden.with_text) if self.rerank else []
            if not self.rerank or not passages:
                return _findings(history, quoted(hidden, ranked, self.snippet_chars))
            state = _state(history)
        # The app's model may be slow, or use the store itself, so no transaction is open while it runs.
        ranked = _reranked(self.rerank, ranked, " ".join([search.words, *search.phrases]).strip(), passages)
        with reading() as history:
            if _state(history) == state:
                hidden = HiddenMessages(history, ranked.selection)
                return _findings(history, quoted(hidden, ranked, self.snippet_chars))
        # Meanwhile the hidden part has changed, and may have lost the very text that was scored.
        return replace(self, rerank=None).answer(turn, search)

    def _reading(self, turn: Turn) -> _Reading:
        if self.source is not None:
            history = sources.read(self.source, turn, self.cache)
            return lambda: nullcontext(history)
        if turn.retry:
            turn = turn.retry()
        return partial(stored_history, self.open_store(), turn)

    def _nothing_hidden(self, turn: Turn, history: History) -> Findings:
        if self.source is None:  # Another process may have forgotten the chat: then its text must leave this one too.
            self.cache.discard(str(turn.chat_id))
        if history.scope.unrecorded:
            return Findings(Status.NO_MATCH, unrecorded=True)
        return Findings(Status.NOT_COMPACTED)


def _state(history: History) -> object:
    """Equal for two readings only if the same text is hidden in both."""
    return history.scope, history.stamp(history.scope.stop)


def _reranked(score: Rerank, ranked: Ranked, words: str, passages: list[str]) -> Ranked:
    try:
        return replace(ranked, ranking=rerank.apply(ranked.ranking, resolve(score(words, passages))))
    except Exception as error:
        logger.warning("rerank= failed, so the hits are the ordinary ones: %s", without_chat_text(error))
        return ranked


def _findings(history: History, content: Matches | Excerpt) -> Findings:
    return Findings(Status.FOUND if content.hits else Status.NO_MATCH, content, history.scope.unrecorded)
