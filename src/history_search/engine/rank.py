"""Which documents match, and which of them to show."""

from __future__ import annotations

from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from math import ceil
from typing import Literal, TypeAlias

from .._util.cancellation import check_cancelled
from .pages import Candidate, page_by_relevance
from .query.parser import Query
from .query.terms import Term
from .relevance import Corpus, Scorer, absent_weight, weight
from .scan import FULL_QUALITY, Scan, scan
from .shortlist import MAX_TERMS, Shortlist

Order: TypeAlias = Literal["relevance", "newest", "oldest"]
"""What decides among documents with equally many of the query's words."""


@dataclass(frozen=True, slots=True)
class Ranking:
    positions: list[int]
    """Of the documents on the page, best first. Empty if nothing matches, or past the last page."""
    total: int
    """How many allowed documents match, counting each copy of identical ones."""
    pages: int
    """How many pages they fill. Identical documents take one slot."""
    weights: dict[Term, float]
    """The terms that were found, in any document, allowed or not."""
    missing: list[str]
    """The words that no document holds, allowed or not."""
    coverage: float = 0.0
    """The best score for each unit of the query's weight, missing words too. All in one passage gives about 2."""
    candidates: Sequence[Candidate] = field(default=(), repr=False)
    """Those that were read closely, most relevant first: the same for every page. None in an order by place."""
    unread: Sequence[Candidate] = field(default=(), repr=False)
    """The other matches, in a rough order. The first page has no need of them."""
    limit: int = 0
    page: int = 1

    def reordered(self, candidates: Sequence[Candidate]) -> Ranking:
        """The same page, if the candidates' order of relevance were this one."""
        on_page = page_by_relevance([*candidates, *self.unread], self.limit, self.page)
        return replace(self, positions=[candidate.position for candidate in on_page], candidates=candidates)


def rank(
    corpus: Corpus,
    query: Query,
    limit: int,
    *,
    allowed: Container[int] | None = None,
    order: Order = "relevance",
    page: int = 1,
    also_matching: Mapping[Term, Collection[int]] | None = None,
) -> Ranking:
    """One page of `limit` matches. Over the same corpus, pages neither repeat nor skip a match.

    allowed: the only positions that may be shown. The others still count for the words' weights and as context.
    also_matching: for terms of the query, the positions that count as holding them, whatever their text.
    """
    found = scan(corpus.blocks(), query.terms)
    for term, positions in (also_matching or {}).items():
        _add_holders(found, term, positions)
    terms, missing = _found_and_missing(found, query)
    weights = {term: weight(term, found) for term in terms[:MAX_TERMS]}
    shortlist = Shortlist(found, weights, allowed)
    pages = ceil(len(shortlist.distinct) / limit)
    ranking = Ranking([], shortlist.total, pages, weights, missing, limit=limit, page=page)
    if page > pages:
        return ranking
    if order != "relevance":
        on_page = shortlist.by_place(newest_first=order == "newest")[(page - 1) * limit : page * limit]
        return replace(ranking, positions=[found.positions[number] for number in on_page])

    scorer = Scorer(corpus, found, weights, query.width)
    scores = _scored_closely(shortlist.likeliest(scorer, limit), scorer, shortlist.counts)

    def candidate(number: int) -> Candidate:
        return Candidate(found.positions[number], shortlist.counts[number], scores.get(number, 0.0))

    unread = [candidate(number) for number in shortlist.by_weight(scorer) if number not in scores] if page > 1 else []
    whole_query = sum(weights.values()) + absent_weight(query, weights, len(found.positions))
    ranking = replace(ranking, unread=unread, coverage=max(scores.values()) / whole_query)
    return ranking.reordered([candidate(number) for number in scores])


def _scored_closely(numbers: Iterable[int], scorer: Scorer, counts: Sequence[int]) -> dict[int, float]:
    """The documents' scores, most relevant first.

    The same lines in several logs would fill every slot, so all but their latest copy go last, with a score of 0.
    """
    scores, latest = {}, {}
    for number in sorted(numbers):
        check_cancelled()
        scores[number], passage = scorer.close(number)
        latest[counts[number], passage] = number
    kept = set(latest.values())
    best_first = sorted(scores, key=lambda number: (number in kept, scores[number], number), reverse=True)
    return {number: scores[number] if number in kept else 0.0 for number in best_first}


def _add_holders(found: Scan, term: Term, positions: Collection[int]) -> None:
    qualities = found.qualities[term]
    for number in compress(range(len(qualities)), map(set(positions).__contains__, found.positions)):
        qualities[number] = FULL_QUALITY


def _found_and_missing(found: Scan, query: Query) -> tuple[list[Term], list[str]]:
    """The terms that count, where a term's pieces stand in for it if need be; and the words to report as missing."""
    terms, missing = [], []
    for term in query.terms:
        if found.holders(term):
            terms.append(term)
            continue
        pieces = [piece for piece in term.pieces if found.holders(piece)]
        terms += pieces
        if term.label and not (pieces and term.is_phrase):
            missing.append(term.label)
    return terms, missing
