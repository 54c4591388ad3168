"""Which documents to show, and in what order."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice, pairwise
from math import log
from typing import Protocol

from .blocks import ASKS, OWN_WORDS, Block
from .passages import best_passage, find_matches
from .query import Query
from .scan import Scan, scan
from .terms import Term


@dataclass(frozen=True, slots=True)
class Signals:
    """How much each sign of relevance counts. The recall benchmark turns each off to show what it is worth."""

    rarity: float = 1.0
    """A word that few documents hold says more."""
    repeats: float = 1.2
    """BM25's k1: a word said often is the topic."""
    length: float = 0.75
    """BM25's b: a long document holds words by chance."""
    word_form: float = 1.0
    """The word itself beats another form of it, and that beats a word that merely starts the same."""
    passage: float = 1.0
    """Words that stand together beat words scattered over a log."""
    phrase: float = 0.3
    """Words that follow each other as they do in the query."""
    neighbours: float = 1.0
    """Words that the document lacks and those around it hold."""
    questions: float = 0.5
    """A question only names the topic, and the detail is in its answer: this share of the credit moves there."""
    own_words: float = 0.15
    """The user's own words."""


SIGNALS = Signals()

_SHORTLIST = 20
_PASSAGE_CHARS = 300
_SHORT_CHARS = 200
_PHRASE_GAP_CHARS = 5
_SCATTERED = 0.7
_NEIGHBOURS = ((-1, 0.9), (-2, 0.6), (1, 0.5), (-3, 0.35), (2, 0.35), (-4, 0.35), (3, 0.35), (4, 0.35))
"""What a word counts for, by how far away the document that holds it is. What comes before tells more."""
_REST_OF_QUESTION = re.compile(rb"[^.!?\n]{0,300}+\?(?![a-z=])")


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
    terms, missing = [], []
    for term in query.terms:
        held = [term] if found.holders[term] else [piece for piece in term.pieces if found.holders[piece]]
        terms += held
        if term.label and not found.holders[term] and not (held and term.is_phrase):
            missing.append(term.label)
    if not terms:
        return Ranking([], 0, {}, missing)
    ranker = _Ranker(corpus, found, terms, query.width)
    return Ranking([found.positions[n] for n in ranker.choose(limit)], len(ranker.counts), ranker.weights, missing)


class _Ranker:
    """A rough score for every matching document picks a shortlist, and a close look at its text orders that."""

    def __init__(self, corpus: Corpus, found: Scan, terms: list[Term], width: float) -> None:
        self._corpus, self._found, self._width = corpus, found, width
        size = len(found.positions)
        self._average = found.length / size
        self.weights = {term: _rarity(len(found.holders[term]), size) ** SIGNALS.rarity for term in terms}
        self._terms = [(term, weight, found.holders[term]) for term, weight in self.weights.items()]
        self.counts: Counter[int] = Counter()
        self._held: dict[int, float] = {}
        held = self._held.get
        for _, weight, holders in self._terms:
            self.counts.update(holders.keys())
            self._held.update({number: held(number, 0.0) + weight * match for number, match in holders.items()})

    def choose(self, limit: int) -> list[int]:
        """One with the most words, the newest of those, then the most relevant; in the order of their word counts."""
        counts, fingerprints = self.counts, self._found.fingerprints
        latest_copies = {fingerprints[number]: number for number in sorted(counts)}
        rough = self._rough(sorted(latest_copies.values(), reverse=True))
        ordered = sorted(rough, key=rough.__getitem__, reverse=True)
        most = max(counts.values())
        top = [number for number in ordered if counts[number] == most]
        size = _SHORTLIST + limit
        likely = ordered[: 2 * size]
        replies = [number + 1 for number in likely if number + 1 in rough]
        around = {number: self._around(number) for number in (*likely, *replies, *top[: 2 * limit], max(top))}
        shortlist = sorted(around, key=lambda number: rough[number] + around[number], reverse=True)[:size]
        scores, passages = {}, {}
        for number in sorted({*shortlist, *top[: 2 * limit], max(top)}):
            score, passages[number] = self._close(number)
            scores[number] = ((score + around[number]) * self._speaker(number), number)
        # The same lines in several logs would fill every slot, so all but their latest copy go last.
        latest = {(counts[number], passage): number for number, passage in passages.items()}.values()
        relevant = sorted(scores, key=lambda number: (number in latest, scores[number]), reverse=True)
        first = next(number for number in relevant if counts[number] == most)
        chosen = islice(dict.fromkeys([first, max(top), *relevant]), limit)
        return sorted(chosen, key=lambda number: (counts[number], scores[number]), reverse=True)

    def _rough(self, numbers: list[int]) -> dict[int, float]:
        """`_close` as if each word were there once, and the words of a long document were spread over it."""
        held, lengths, flags = self._held, self._found.lengths, self._found.flags
        top, k = SIGNALS.repeats + 1, SIGNALS.repeats * SIGNALS.length / self._average
        base, together = top - SIGNALS.repeats * SIGNALS.length, SIGNALS.passage * 0.7
        speaker = [1 + SIGNALS.own_words * bool(flag & OWN_WORDS) for flag in range(4)]
        return {n: held[n] * (top / (base + k * lengths[n]) + together) * speaker[flags[n]] for n in numbers}

    def _close(self, number: int) -> tuple[float, bytes]:
        """The document's score, and its best passage."""
        own = [(term, weight) for term, weight, holders in self._terms if number in holders]
        text = self._corpus.document(self._found.positions[number])
        width = round(_PASSAGE_CHARS * self._width)
        matches = find_matches(text, [term for term, _ in own], width)
        if not SIGNALS.word_form:
            matches = [match._replace(quality=1.0) for match in matches]
        weights = [weight for _, weight in own]
        times, best = [0.0] * len(own), [0.0] * len(own)
        asked = [b"?" in text] * len(own)
        for _, stop, term, quality in matches:
            times[term] += quality
            best[term] = max(best[term], quality)
            asked[term] = asked[term] and _REST_OF_QUESTION.match(text, stop) is not None
        weights = [weight * (1 - SIGNALS.questions * is_asked) for weight, is_asked in zip(weights, asked, strict=True)]
        passage = best_passage(matches, weights, width)
        inside = {match.term for match in matches if passage.start <= match.start < passage.stop}
        stretch = 1 + SIGNALS.length * (self._found.lengths[number] / self._average - 1)
        score = SIGNALS.passage * passage.score
        for term, (weight, count, quality) in enumerate(zip(weights, times, best, strict=True)):
            bm25 = count * (SIGNALS.repeats + 1) / (count / quality + SIGNALS.repeats * stretch) if count else 0.0
            score += weight * bm25 * (1 if term in inside or not SIGNALS.passage else _SCATTERED)
        gap = _PHRASE_GAP_CHARS * self._width
        pairs = {a.term for a, b in pairwise(matches) if b.term == a.term + 1 and b.start - a.stop <= gap}
        score += SIGNALS.phrase * sum(weights[term] + weights[term + 1] for term in pairs) / 2
        return score, text[max(passage.start - width // 2, 0) : passage.stop + width // 2]

    def _around(self, number: int) -> float:
        answers = number > 0 and self._found.flags[number - 1] & ASKS
        score = 0.0
        for _, weight, holders in self._terms:
            if number not in holders:
                for offset, share in _NEIGHBOURS:
                    if number + offset in holders:
                        score += weight * (share + (SIGNALS.questions if answers and offset == -1 else 0))
                        break
        # A short message leans on those around it; a long one carries its own context.
        return SIGNALS.neighbours * score * min(_SHORT_CHARS * self._width / self._found.lengths[number], 1)

    def _speaker(self, number: int) -> float:
        return 1 + SIGNALS.own_words * bool(self._found.flags[number] & OWN_WORDS)


def _rarity(holders: int, documents: int) -> float:
    """BM25's inverse document frequency, but never so near zero that a word stops counting in a small chat."""
    return max(log(1 + (documents - holders + 0.5) / (holders + 0.5)), 0.5)
