"""Searching one reading of a branch: a request → ranked positions → quotes."""

from dataclasses import dataclass, replace
from math import ceil

from .. import engine
from .._util.cache import Cache
from ..chat.history import History
from ..engine import near
from . import filters, neighbours
from .findings import Matches
from .headers import Headers, hidden_headers
from .hidden import HiddenMessages
from .prepared import PreparedHistory
from .requests import Search


@dataclass(frozen=True, slots=True)
class Ranked:
    """The hits of a search, before they are quoted."""

    ranking: engine.Ranking
    matches: Matches
    """All else that the reply will say."""


class Searcher:
    """Valid while its History is. `erasures` is the cache's count from before that was read."""

    def __init__(self, history: History, cache: Cache, chat_id: str, erasures: int) -> None:
        self.hidden = HiddenMessages(history)
        self._history, self._cache, self._chat_id, self._erasures = history, cache, chat_id, erasures
        self._headers: Headers | None = None

    def rank(self, search: Search, query: engine.Query, limit: int) -> Ranked:
        """`query` is the search's words and phrases, parsed."""
        selection = filters.Selection()
        if search.senders or search.after or search.before:
            selection = filters.select(self._hidden_headers(), search)
        if selection.unknown_senders:
            query = engine.parse(" ".join([search.words, *selection.unknown_senders]), search.phrases)
        if query.terms or (selection.unknown_senders and selection.positions is None):
            corpus = self._corpus()
            ranking = self._by_words(corpus, query, limit, search, selection.positions)
            suggestions = near.suggest(corpus, ranking.missing) if ranking.missing else {}
        else:
            ranking, suggestions = self._listing(search, selection.positions, limit), {}
        matches = Matches(
            total=ranking.total,
            page=search.page or 1,
            pages=ranking.pages,
            is_listing=not query.terms,
            was_cut=query.was_cut,
            filtered_out=not ranking.total and (bool(ranking.weights) or not query.terms),
            missing=ranking.missing,
            near=suggestions,
            unknown_senders=selection.unknown_senders,
            known_senders=selection.known_senders,
            undated=selection.undated,
        )
        return Ranked(ranking, matches)

    def rank_words(self, query: engine.Query, limit: int) -> engine.Ranking:
        """With no filters, and no suggestions for missing words."""
        return self._by_words(self._corpus(), query, limit, Search(), None)

    def quote(self, ranked: Ranked, snippet_chars: int) -> Matches:
        ranking = ranked.ranking
        snippets = {
            position: engine.snippet(text, ranking.weights, snippet_chars)
            for position, (_, text) in self.hidden.read(ranking.positions).items()
        }
        hits = [self.hidden.quote(position, snippet) for position, snippet in snippets.items()]
        if ranked.matches.is_listing:
            return replace(ranked.matches, hits=hits)
        chosen = neighbours.choose(snippets, ranking.weights, self.hidden.with_text, snippet_chars)
        beside = {
            position + 1: [self.hidden.quote(one.position, one.snippet) for one in around]
            for position, around in chosen.items()
        }
        return replace(ranked.matches, hits=hits, neighbours=beside)

    def _by_words(
        self, corpus: engine.Corpus, query: engine.Query, limit: int, search: Search, among: list[int] | None
    ) -> engine.Ranking:
        dates = [term for term in query.terms if term.days]
        return engine.rank(
            corpus,
            query,
            limit,
            allowed=None if among is None else set(among),
            order=search.order or "relevance",
            page=search.page or 1,
            also_matching=filters.sent_on(self._hidden_headers(), dates) if dates else None,
        )

    def _listing(self, search: Search, among: list[int] | None, limit: int) -> engine.Ranking:
        positions = self._hidden_headers().where(lambda _: True) if among is None else among
        if search.order != "oldest":
            positions = positions[::-1]
        start = ((search.page or 1) - 1) * limit
        return engine.Ranking(positions[start : start + limit], len(positions), ceil(len(positions) / limit), {}, [])

    def _corpus(self) -> PreparedHistory:
        return PreparedHistory(self._history, self._cache, self._chat_id, self._erasures)

    def _hidden_headers(self) -> Headers:
        if self._headers is None:
            self._headers = hidden_headers(self._history, self._cache, self._chat_id, self._erasures)
        return self._headers
