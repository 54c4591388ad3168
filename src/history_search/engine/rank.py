"""Which documents to show, and in what order."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from math import log
from typing import Protocol

from .blocks import Block
from .passages import best_passage, find_matches
from .query import Query
from .scan import Scan, scan
from .terms import Term


@dataclass(frozen=True, slots=True)
class Signals:
    """How much each sign of relevance counts. The recall benchmark turns each off to show what it is worth."""

    passage: float = 1.0
    """The terms that stand together in the best passage, beside BM25 over the whole document."""
    phrase: float = 0.3
    """Terms that follow each other as they do in the query."""
    neighbours: float = 0.5
    """Terms that the document lacks and those around it hold."""
    own_words: float = 0.2
    """The user's own words."""
    length: float = 0.6
    """BM25's b: a long document holds words by chance."""
    repeats: float = 1.2
    """BM25's k1: a word said often is the topic."""
    rarity: float = 1.0
    context: float = 0.1
    decay: float = 0.7
    before: float = 1.0
    reach: int = 2
    width: int = 300
    shortlist: int = 25


SIGNALS = Signals()


class Corpus(Protocol):
    def blocks(self) -> Iterable[Block]: ...

    def document(self, position: int) -> bytes:
        """One document of the blocks again, as `Block.document` gives it."""


@dataclass(frozen=True, slots=True)
class Ranking:
    positions: list[int]
    """Of the documents to show, best first."""
    total: int
    weights: dict[Term, float]
    """The terms that were found."""
    missing: list[str]


def rank(corpus: Corpus, query: Query, limit: int) -> Ranking:
    found = scan(corpus.blocks(), query.terms)
    terms = [term for whole in query.terms for term in (whole.pieces if not found.holders[whole] else (whole,))]
    terms = [term for term in terms if found.holders[term]]
    missing = [
        term.label
        for term in query.terms
        if not found.holders[term] and not (term.pieces and term.is_phrase and any(map(found.holders.get, term.pieces)))
    ]
    if not terms:
        return Ranking([], 0, {}, missing)
    ranker = _Ranker(corpus, found, terms, query.width)
    return Ranking([found.positions[n] for n in ranker.choose(limit)], len(ranker.counts), ranker.weights, missing)


class _Ranker:
    """A rough score for every matching document picks a shortlist, and a close look at its text orders that."""

    def __init__(self, corpus: Corpus, found: Scan, terms: list[Term], width: float) -> None:
        self._corpus, self._found, self._width = corpus, found, width
        size = len(found.positions)
        self._average = sum(found.lengths) / size
        self._holders = [found.holders[term] for term in terms]
        self.weights = {
            term: term.weight * log(1 + (size - len(holders) + 0.5) / (len(holders) + 0.5)) ** SIGNALS.rarity
            for term, holders in zip(terms, self._holders, strict=True)
        }
        self.counts: Counter[int] = Counter()
        self._held: dict[int, float] = {}
        held = self._held.get
        for holders, weight in zip(self._holders, self.weights.values(), strict=True):
            self.counts.update(holders.keys())
            self._held.update({number: held(number, 0.0) + weight * match for number, match in holders.items()})

    def choose(self, limit: int) -> list[int]:
        found, counts = self._found, self.counts
        latest_copies = {found.fingerprints[number]: number for number in sorted(counts)}.values()
        rough = {number: self._rough(number) for number in latest_copies}
        ordered = sorted(sorted(rough, reverse=True), key=rough.__getitem__, reverse=True)
        most = max(counts.values())
        top = [number for number in ordered if counts[number] == most]
        size = SIGNALS.shortlist + limit
        near = sorted(ordered[: 4 * size], key=lambda number: rough[number] + self._around(number), reverse=True)
        scores = {number: (self._close(number), number) for number in {*near[:size], *top[:limit], max(top)}}
        relevant = sorted(scores, key=scores.__getitem__, reverse=True)
        first = next(number for number in relevant if counts[number] == most)
        chosen = islice(dict.fromkeys([first, max(top), *relevant]), limit)
        return sorted(chosen, key=lambda number: (counts[number], scores[number]), reverse=True)

    def _rough(self, number: int) -> float:
        score = self._held[number] * (self._saturated(1, self._stretch(number)) + SIGNALS.passage * 0.7)
        return score * (1 + SIGNALS.own_words * self._found.own_words[number])

    def _close(self, number: int) -> float:
        own = [
            (term, weight) for (term, weight), holders in zip(self.weights.items(), self._holders) if number in holders
        ]
        terms, weights = zip(*own, strict=True)
        width = round(SIGNALS.width * self._width)
        matches = find_matches(self._corpus.document(self._found.positions[number]), terms, width)
        times, best = [0.0] * len(terms), [0.0] * len(terms)
        for match in matches:
            times[match.term] += match.quality
            best[match.term] = max(best[match.term], match.quality)
        stretch = self._stretch(number)
        score = sum(w * q * self._saturated(t / q, stretch) for w, t, q in zip(weights, times, best, strict=True) if q)
        score += SIGNALS.passage * best_passage(matches, weights, width).score
        pairs = {a.term for a, b in pairwise(matches) if b.term == a.term + 1 and b.start - a.stop <= 5 * self._width}
        score += SIGNALS.phrase * sum(min(weights[term], weights[term + 1]) for term in pairs)
        return (score + self._around(number)) * (1 + SIGNALS.own_words * self._found.own_words[number])

    def _around(self, number: int) -> float:
        score = 0.0
        for holders, weight in zip(self._holders, self.weights.values(), strict=True):
            for distance in range(1, SIGNALS.reach + 1):
                if number - distance in holders or number + distance in holders:
                    share = SIGNALS.context if number in holders else SIGNALS.neighbours
                    score += (
                        weight
                        * share
                        * SIGNALS.decay ** (distance - 1)
                        * (1 if number - distance in holders else SIGNALS.before)
                    )
                    break
        return score

    def _stretch(self, number: int) -> float:
        return 1 + SIGNALS.length * (self._found.lengths[number] / self._average - 1)

    @staticmethod
    def _saturated(times: float, stretch: float) -> float:
        return times * (SIGNALS.repeats + 1) / (times + SIGNALS.repeats * stretch)
