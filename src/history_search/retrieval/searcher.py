"""Searching one reading of a branch: a request → ranked positions → quotes."""

from dataclasses import dataclass, replace
from math import ceil

from .. import engine
from .._util.cache import Cache
from ..chat.history import History
from ..engine import near
from . import filters, neighbours
from .filters import Selection
from .findings import Matches
from .headers import Headers, cached_headers, hidden_headers
from .hidden import HiddenMessages
from .narrowed import NarrowedHistory
from .prepared import PreparedHistory
from .requests import Search


@dataclass(frozen=True, slots=True)
class Ranked:
    """The hits of a search, before they are quoted."""

    ranking: engine.Ranking
    selection: Selection
    matches: Matches
    """All that the reply will say besides its quotes."""


class Searcher:
    """Valid while its History is. `erasures` is the cache's count from before that was read."""

    def __init__(self, history: History, cache: Cache, chat_id: str, erasures: int) -> None:
        self._history, self._cache, self._chat_id, self._erasures = history, cache, chat_id, erasures
        self._headers: tuple[Headers, Headers] | None = None

    def rank(self, search: Search, query: engine.Query, limit: int, *, suggest: bool = True) -> Ranked:
        """`query` is the search's words and phrases, parsed. `suggest` looks for near spellings of missing words."""
        selection = Selection()
        if search.senders or search.after or search.before:
            selection = filters.select(self._hidden_headers(), search)
        if selection.unknown_senders:
            query = engine.parse(" ".join([search.words, *selection.unknown_senders]), search.phrases)
        suggestions = {}
        if query.terms:
            corpus = self._corpus(selection)
            ranking = self._by_words(corpus, query, search, selection, limit)
            if suggest and ranking.missing:
                suggestions = near.suggest(corpus, ranking.missing, query.text)
        else:
            ranking = self._listing(search, selection, limit)
        is_listing = not query.terms
        matches = Matches(
            total=ranking.total,
            page=search.page or 1,
            pages=ranking.pages,
            is_listing=is_listing,
            is_filtered=selection.positions is not None,
            was_cut=query.was_cut,
            missing=ranking.missing,
            missing_only_here=selection.by_part is not None,
            near=suggestions,
            unknown_senders=selection.unknown_senders,
            known_senders=selection.known_senders,
            undated=selection.undated,
        )
        return Ranked(ranking, selection, matches)

    def _by_words(
        self, corpus: engine.Corpus, query: engine.Query, search: Search, selection: Selection, limit: int
    ) -> engine.Ranking:
        dates = [term for term in query.terms if term.days]
        return engine.rank(
            corpus,
            query,
            limit,
            allowed=selection.positions,
            order=search.order or "relevance",
            page=search.page or 1,
            also_matching=filters.sent_on(self._hidden_headers(), dates) if dates else None,
        )

    def _listing(self, search: Search, selection: Selection, limit: int) -> engine.Ranking:
        passing = self._hidden_headers().where() if selection.positions is None else selection.positions
        positions = sorted(passing, reverse=search.order != "oldest")
        start = ((search.page or 1) - 1) * limit
        pages = ceil(len(positions) / limit)
        return engine.Ranking(positions[start : start + limit], len(positions), pages, weights={}, missing=[])

    def _corpus(self, selection: Selection) -> PreparedHistory:
        senders = selection.by_part
        if senders is None:
            return PreparedHistory(self._history, self._cache, self._chat_id, self._erasures)
        narrowed = NarrowedHistory(self._history, senders, self._both_headers()[0])
        purpose = f"text from {sorted(senders.folded)}"
        return PreparedHistory(narrowed, self._cache, self._chat_id, self._erasures, purpose=purpose)

    def _hidden_headers(self) -> Headers:
        return self._both_headers()[1]

    def _both_headers(self) -> tuple[Headers, Headers]:
        """Of the whole messages, and of their hidden parts."""
        # Not `cached_property`: in Python 3.11 all instances share its lock, so every search would wait for this one.
        if self._headers is None:
            whole = cached_headers(self._history, self._cache, self._chat_id, self._erasures)
            self._headers = whole, hidden_headers(self._history, whole)
        return self._headers


def quoted(hidden: HiddenMessages, ranked: Ranked, snippet_chars: int) -> Matches:
    """The matches with a snippet of each hit and, unless they are a listing, of some neighbours."""
    weights = ranked.ranking.weights
    texts = hidden.read(ranked.ranking.positions)
    snippets = {position: engine.snippet(text, weights, snippet_chars) for position, (_, text) in texts.items()}
    hits = [hidden.quote(position, snippet.text, snippet.anchor) for position, snippet in snippets.items()]
    if ranked.matches.is_listing:
        return replace(ranked.matches, hits=hits)
    chosen = neighbours.choose(snippets, weights, hidden.with_text, snippet_chars)
    beside = {
        position + 1: [hidden.quote(one.position, one.snippet.text, one.snippet.anchor) for one in others]
        for position, others in chosen.items()
    }
    return replace(ranked.matches, hits=hits, neighbours=beside)
