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
from .hidden import HiddenMessages, excerpt
from .quotes import LEADS_PER_HIT, Quoter
from .requests import Filters, Read, Request, Search
from .results import Findings, Matches, Status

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
        if isinstance(request, Search) and not request.query.terms and not request.has_filters:
            return Findings(Status.EMPTY_QUERY)
        erasures, open_history = self.cache.erasures, self.opener(turn)
        with open_history() as history:
            if not history.scope.hidden_count():
                return self._nothing_hidden(turn, history)
            if isinstance(request, Read):
                return _with_status(history, excerpt(HiddenMessages(history), request))
            corpus = Corpus(history, self.cache, str(turn.chat_id), erasures)
            if request.is_recall:
                return _with_status(history, self._recall(history, corpus, request))
            matches = self._rank(corpus, request)
            hidden = HiddenMessages(history, matches.filters)
            passages = rerank.passages(matches.ranking, hidden) if self.rerank else []
            if not self.rerank or not passages:
                return _with_status(history, self._quote(hidden, matches))
            state = state_of(history)

        # The app's model may be slow, or use the store itself, so no transaction is open while it runs.
        words = " ".join([request.words, *request.phrases]).strip()
        try:
            rerank.apply(matches.ranking, rerank.scores_in_time(self.rerank, words, passages, self.rerank_timeout))
        except Exception as error:
            logger.warning("rerank= failed, so the hits are the ordinary ones: %s", without_chat_text(error))
        with open_history() as history:
            if state_of(history) == state:
                return _with_status(history, self._quote(HiddenMessages(history, matches.filters), matches))
        # Meanwhile the hidden part has changed, and may have lost the very text that was scored.
        return replace(self, rerank=None).answer(turn, request)

    def opener(self, turn: Turn) -> Callable[[], AbstractContextManager[History]]:
        """Opens the turn's branch. For a store each call is a transaction, and a source is read just once."""
        if self.source is not None:
            history = sources.SourceHistory(self.source, turn, self.cache, self.skip_tools)
            return lambda: nullcontext(history)
        if turn.retry:
            turn = turn.retry()
        return partial(stored_history, self.open_store(), turn, self.skip_tools)

    def _rank(self, corpus: Corpus, search: Search) -> Matches:
        """All that the reply will say besides its quotes."""
        headers = list(engine.Scan(corpus.blocks()).headers()) if search.names_more_than_roles else []
        filters, query = Filters(search, headers), search.query
        if filters.unknown:
            query = engine.parse(" ".join([search.words, *filters.unknown]), search.phrases)
        if filters.names_a_tool:
            corpus = NarrowedCorpus(corpus, filters)
        passes = filters.passes if filters.is_applied else None
        ranking = engine.Ranking(corpus, query, self.max_results, order=search.order or "relevance", passes=passes)
        headers = headers or list(ranking.scan.headers())
        days = [day for (_, _, _, day), _ in headers if day]
        return Matches(
            total=ranking.total,
            ranking=ranking,
            filters=filters,
            page=search.page or 1,
            near=near.suggest(corpus, ranking.missing, query.text),
            undated=filters.undated(headers),
            span=(min(days), max(days)) if days else None,
        )

    def _quote(self, hidden: HiddenMessages, matches: Matches) -> Matches:
        return Quoter(hidden, matches, self.snippet_chars).quote(LEADS_PER_HIT * self.max_results)

    def _recall(self, history: History, corpus: Corpus, search: Search) -> Findings:
        """The best few hits if they plainly bear on the prompt, and otherwise none."""
        ranking = engine.Ranking(corpus, search.query, min(self.max_results, _RECALLED_HITS))
        if not recall.passes(search.words, ranking):
            return Findings()
        matches = Matches(total=ranking.total, ranking=ranking, filters=Filters(search))
        return Quoter(HiddenMessages(history), matches, min(self.snippet_chars, _RECALLED_SNIPPET_CHARS)).quote(leads=0)

    def _nothing_hidden(self, turn: Turn, history: History) -> Findings:
        if self.source is None:  # Another process may have forgotten the chat: then its text must leave this one too.
            self.cache.discard(str(turn.chat_id))
        if history.scope.unrecorded:
            return Findings(Status.NO_MATCH, unrecorded=True)
        return Findings(Status.NOT_COMPACTED)


def state_of(history: History) -> object:
    """Equal for two readings only if the same text is hidden in both."""
    return history.scope, history.stamp(history.scope.stop)


def _with_status(history: History, findings: Findings) -> Findings:
    status = Status.FOUND if findings.hits else Status.NO_MATCH
    return replace(findings, status=status, unrecorded=history.scope.unrecorded)
