"""One search, from a turn and a request to findings. All of it blocks; an async caller runs it on a thread."""

import logging
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial

from .. import engine
from .._util.cache import Cache
from .._util.failures import without_chat_text
from ..chat.history import History
from ..chat.scope import Turn
from ..engine import near
from ..stores import Store
from ..stores.reading import stored_history
from . import recall, rerank, sources
from .corpus import Corpus, NarrowedCorpus
from .filters import Filters, names_more_than_roles
from .hidden import HiddenMessages, excerpt
from .quotes import LEADS_PER_HIT, Quoter
from .requests import Request, Search
from .results import Excerpt, Findings, Matches, Status

logger = logging.getLogger("history_search")

_RECALLED_HITS = 3
_RECALLED_SNIPPET_CHARS = 300
"""With their headings, three such hits fit in `limits.MAX_RECALL_CHARS`."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Searcher:
    source: sources.Source | None
    """An app's own. If there is none, `open_store` is used."""
    open_store: Callable[[], Store]
    cache: Cache
    max_results: int
    snippet_chars: int
    rerank: rerank.Rerank | None
    rerank_timeout: float
    skip_tools: Collection[str]

    def answer(self, turn: Turn, request: Request) -> Findings:
        """Raises if the branch cannot be read."""
        if isinstance(request, Search):
            return self._search(turn, request)
        with self.opener(turn)() as history:
            if not history.scope.hidden_count():
                return self._nothing_hidden(turn, history)
            return _findings(history, excerpt(HiddenMessages(history), request))

    def recall(self, turn: Turn, prompt: str) -> Findings:
        """The best few hits if they plainly bear on the prompt, and otherwise no match."""
        query = recall.query_for(prompt)
        if query is None:
            return Findings(Status.EMPTY_QUERY)
        erasures = self.cache.erasures
        with self.opener(turn)() as history:
            if not history.scope.hidden_count():
                return self._nothing_hidden(turn, history)
            corpus = Corpus(history, self.cache, str(turn.chat_id), erasures)
            ranking = engine.Ranking(corpus, query, min(self.max_results, _RECALLED_HITS))
            if not recall.passes(prompt, ranking):
                return _findings(history, Matches())
            quoter = Quoter(HiddenMessages(history), ranking.weights, min(self.snippet_chars, _RECALLED_SNIPPET_CHARS))
            return _findings(history, quoter.quote(Matches(total=ranking.total), *ranking.page(1)))

    def opener(self, turn: Turn) -> Callable[[], AbstractContextManager[History]]:
        """Opens the turn's branch. For a store each call is a transaction, and a source is read just once."""
        if self.source is not None:
            history = sources.read(self.source, turn, self.cache, self.skip_tools)
            return lambda: nullcontext(history)
        if turn.retry:
            turn = turn.retry()
        return partial(stored_history, self.open_store(), turn, self.skip_tools)

    def _search(self, turn: Turn, search: Search) -> Findings:
        query = engine.parse(search.words, search.phrases)
        if not query.terms and not search.has_filters:
            return Findings(Status.EMPTY_QUERY)
        erasures, open_history = self.cache.erasures, self.opener(turn)
        with open_history() as history:
            if not history.scope.hidden_count():
                return self._nothing_hidden(turn, history)
            ranking, matches = self._rank(Corpus(history, self.cache, str(turn.chat_id), erasures), search, query)
            hidden = HiddenMessages(history, matches.filters)
            passages = rerank.passages(ranking, hidden) if self.rerank else []
            if not self.rerank or not passages:
                return _findings(history, self._quote(hidden, ranking, matches))
            state = state_of(history)

        # The app's model may be slow, or use the store itself, so no transaction is open while it runs.
        words = " ".join([search.words, *search.phrases]).strip()
        try:
            rerank.apply(ranking, rerank.scores_in_time(self.rerank, words, passages, self.rerank_timeout))
        except Exception as error:
            logger.warning("rerank= failed, so the hits are the ordinary ones: %s", without_chat_text(error))
        with open_history() as history:
            if state_of(history) == state:
                return _findings(history, self._quote(HiddenMessages(history, matches.filters), ranking, matches))
        # Meanwhile the hidden part has changed, and may have lost the very text that was scored.
        return replace(self, rerank=None).answer(turn, search)

    def _rank(self, corpus: Corpus, search: Search, query: engine.Query) -> tuple[engine.Ranking, Matches]:
        """And all that the reply will say besides its quotes."""
        headers = list(engine.scan(corpus.blocks()).headers()) if names_more_than_roles(search) else []
        filters = Filters.of(search, headers)
        if filters.unknown:
            query = engine.parse(" ".join([search.words, *filters.unknown]), search.phrases)
        if filters.names_a_tool:
            corpus = NarrowedCorpus(corpus, filters)
        passes = filters.passes if filters.is_applied else None
        ranking = engine.Ranking(corpus, query, self.max_results, order=search.order or "relevance", passes=passes)
        headers = headers or list(ranking.scan.headers())
        days = [day for (_, _, _, day), _ in headers if day]
        matches = Matches(
            total=ranking.total,
            page=search.page or 1,
            pages=ranking.page_count,
            is_listing=not query.terms,
            filters=filters,
            was_cut=query.was_cut,
            missing=ranking.missing,
            near=near.suggest(corpus, ranking.missing, query.text),
            undated=filters.undated(headers),
            span=(min(days), max(days)) if days else None,
            ranking=ranking,
        )
        return ranking, matches

    def _quote(self, hidden: HiddenMessages, ranking: engine.Ranking, matches: Matches) -> Matches:
        leads = 0 if matches.is_listing else LEADS_PER_HIT * self.max_results
        return Quoter(hidden, ranking.weights, self.snippet_chars).quote(matches, *ranking.page(matches.page, leads))

    def _nothing_hidden(self, turn: Turn, history: History) -> Findings:
        if self.source is None:  # Another process may have forgotten the chat: then its text must leave this one too.
            self.cache.discard(str(turn.chat_id))
        if history.scope.unrecorded:
            return Findings(Status.NO_MATCH, unrecorded=True)
        return Findings(Status.NOT_COMPACTED)


def state_of(history: History) -> object:
    """Equal for two readings only if the same text is hidden in both."""
    return history.scope, history.stamp(history.scope.stop)


def _findings(history: History, content: Matches | Excerpt) -> Findings:
    return Findings(Status.FOUND if content.hits else Status.NO_MATCH, content, history.scope.unrecorded)
