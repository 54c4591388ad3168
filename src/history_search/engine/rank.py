"""Which documents match, and which of them to show."""

from __future__ import annotations

from collections.abc import Collection, Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress, islice
from typing import Literal, TypeAlias

from .pages import Candidate, page_by_relevance
from .query.parser import Query
from .query.terms import Term
from .relevance import Corpus, Scorer, rarity, weight
from .scan import FULL_MARK, Scan, scan

Order: TypeAlias = Literal["relevance", "newest", "oldest"]
"""What decides among documents with equally many of the query's words."""

_SHORTLIST = 20
"""How many more documents than a page holds are scored by their text. Reading one costs as much as scanning 200."""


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
    candidates: Sequence[Candidate] = field(default=(), repr=False)
    """Most relevant first, and enough to fill the pages up to this one. Empty in an order by place."""
    limit: int = 0
    page: int = 1

    def reordered(self, candidates: Sequence[Candidate]) -> Ranking:
        """The same page, if the candidates' order of relevance were this one."""
        positions = [candidate.position for candidate in page_by_relevance(candidates, self.limit, self.page)]
        return replace(self, positions=positions, candidates=candidates)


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
    size = len(found.positions)
    weights = {term: weight(term, found) for term in terms}
    counts, held = _tally(found, weights)
    matching = list(compress(range(size), counts))
    if allowed is not None:
        matching = [number for number in matching if found.positions[number] in allowed]
    distinct = _without_copies(found, matching, counts)
    pages = -(-len(distinct) // limit)
    ranking = Ranking([], len(matching), pages, weights, missing, limit=limit, page=page)
    if page > pages:
        return ranking
    if order != "relevance":
        distinct.sort(reverse=order == "newest")
        distinct.sort(key=counts.__getitem__, reverse=True)
        on_page = distinct[(page - 1) * limit : page * limit]
        return replace(ranking, positions=[found.positions[number] for number in on_page])

    scorer = Scorer(corpus, found, weights, query.width)
    priors = {traits: scorer.prior(traits) for traits in set(found.traits)}
    traits = found.traits
    distinct.sort(reverse=True)
    most = max(map(counts.__getitem__, distinct))
    newest = next(number for number in distinct if counts[number] == most)
    distinct.sort(key=lambda number: held[number] * priors[traits[number]], reverse=True)
    likely = distinct[: 2 * (_SHORTLIST + limit)]
    eligible = set(distinct)
    replies = [number + 1 for number in likely if number + 1 in eligible]
    near = sorted(dict.fromkeys(likely + replies), key=scorer.rough, reverse=True)[: _SHORTLIST + limit]
    with_most = islice((number for number in distinct if counts[number] == most), 2 * limit)
    scores, passages = {}, {}
    for number in sorted({newest, *near, *with_most}):
        scores[number], passages[number] = scorer.close(number)
    # The same lines in several logs would fill every slot, so all but their latest copy go last.
    latest = {(counts[number], passage): number for number, passage in passages.items()}.values()
    relevant = sorted(scores, key=lambda number: (number in latest, scores[number], number), reverse=True)
    if page > 1:
        relevant += [number for number in distinct if number not in scores]
    candidates = [Candidate(found.positions[number], counts[number], scores.get(number, 0.0)) for number in relevant]
    possible = sum(weights.values()) + len(missing) * rarity(0, size)
    return replace(ranking, coverage=max(scores.values()) / possible).reordered(candidates)


def _add_holders(found: Scan, term: Term, positions: Collection[int]) -> None:
    marks = found.marks[term]
    for number in compress(range(len(marks)), map(set(positions).__contains__, found.positions)):
        marks[number] = FULL_MARK


def _found_and_missing(found: Scan, query: Query) -> tuple[list[Term], list[str]]:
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


def _tally(found: Scan, weights: Mapping[Term, float]) -> tuple[list[int], list[float]]:
    """For each document, how many of the terms it holds, and their weight."""
    numbers = range(len(found.positions))
    counts, held = [0] * len(numbers), [0.0] * len(numbers)
    for term, term_weight in weights.items():
        marks = found.marks[term]
        for number in compress(numbers, marks):
            counts[number] += 1
            held[number] += term_weight * marks[number]
    return counts, held


def _without_copies(found: Scan, numbers: list[int], counts: list[int]) -> list[int]:
    """Of identical documents, the latest. Only a date can make their counts differ, and then the higher one wins."""
    fingerprints = memoryview(found.fingerprints).cast("q")
    return list({fingerprints[number]: number for number in sorted(numbers, key=counts.__getitem__)}.values())
