"""Which documents to show, and in what order."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from heapq import nlargest
from itertools import islice, pairwise
from math import log, pow
from typing import Protocol

from .blocks import ASKS, OWN_WORDS, Block, rough_length
from .passages import best_passage, find_matches
from .query.parser import Query
from .query.terms import Term
from .scan import FULL_MARK, Scan, scan
from .shortlist import MAX_TERMS, Shortlist


@dataclass(frozen=True, slots=True)
class Signals:
    """How much each sign of relevance counts. The recall benchmark turns each off to show what it is worth."""

    rarity: float = 1.25
    """A word that few documents hold says more: the power that its inverse document frequency is raised to."""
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
_GUESSED = 0.5
"""What a compound that we guessed counts for, since its parts are terms too."""
_NEIGHBOURS = {-1: 0.9, -2: 0.6, 1: 0.5, -3: 0.35, 2: 0.35, -4: 0.35, 3: 0.35, 4: 0.35}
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
        held = [term] if found.holders(term) else [piece for piece in term.pieces if found.holders(piece)]
        terms += held
        if term.label and held != [term] and not (held and term.is_phrase):
            missing.append(term.label)
    if not terms:
        return Ranking([], 0, {}, missing)
    size = len(found.positions)
    weights = {term: _weight(term, found.holders(term), size) for term in terms[:MAX_TERMS]}
    scorer = _Scorer(corpus, found, weights, query.width)
    shortlist = Shortlist(found, weights, scorer.prior)
    chosen = _choose(shortlist, scorer, limit)
    return Ranking([found.positions[number] for number in chosen], shortlist.total, weights, missing)


def _choose(shortlist: Shortlist, scorer: _Scorer, limit: int) -> list[int]:
    """One with the most words, the newest of those, then the most relevant; in the order of their word counts."""
    counts, newest = shortlist.counts, shortlist.newest_with_most()
    likely = shortlist.best(2 * (_SHORTLIST + limit))
    replies = [number + 1 for number in likely if number + 1 < len(counts) and counts[number + 1]]
    near = nlargest(_SHORTLIST + limit, dict.fromkeys(likely + replies), key=scorer.rough)
    scores, passages = {}, {}
    for number in sorted({newest, *map(shortlist.latest_copy, near + shortlist.best_with_most(2 * limit))}):
        score, passages[number] = scorer.close(number)
        scores[number] = (score, number)
    # The same lines in several logs would fill every slot, so all but their latest copy go last.
    latest = {(counts[number], passage): number for number, passage in passages.items()}.values()
    relevant = sorted(scores, key=lambda number: (number in latest, scores[number]), reverse=True)
    first = next(number for number in relevant if counts[number] == shortlist.most)
    chosen = islice(dict.fromkeys([first, newest, *relevant]), limit)
    return sorted(chosen, key=lambda number: (counts[number], scores[number]), reverse=True)


class _Scorer:
    """Relevance in three degrees of care: from a document's traits, from the terms near it, and from its text."""

    def __init__(self, corpus: Corpus, found: Scan, weights: dict[Term, float], width: float) -> None:
        self._corpus, self._found, self._width = corpus, found, width
        self._average = found.length / len(found.positions)
        self._terms = [(term, weight, found.marks[term]) for term, weight in weights.items()]

    def prior(self, traits: int) -> float:
        """What a term is worth in such a document, if it stands there once."""
        return (self._bm25(1, rough_length(traits)) + SIGNALS.passage * _SCATTERED) * _speaker(traits)

    def rough(self, number: int) -> float:
        held = sum([weight * marks[number] for _, weight, marks in self._terms]) / FULL_MARK
        return held * self.prior(self._found.traits[number]) + self._around(number)

    def close(self, number: int) -> tuple[float, bytes]:
        """The document's score, and its best passage."""
        own = [(term, weight) for term, weight, marks in self._terms if marks[number]]
        text = self._corpus.document(self._found.positions[number])
        width = round(_PASSAGE_CHARS * self._width)
        matches = find_matches(text, [term for term, _ in own], width)
        if not SIGNALS.word_form:
            matches = [match._replace(quality=1.0) for match in matches]
        times, best, asked = [0.0] * len(own), [0.0] * len(own), [b"?" in text] * len(own)
        for _, stop, term, quality in matches:
            times[term] += quality
            best[term] = max(best[term], quality)
            asked[term] = asked[term] and _REST_OF_QUESTION.match(text, stop) is not None
        weights = [weight * (1 - SIGNALS.questions * asked[term]) for term, (_, weight) in enumerate(own)]
        passage = best_passage(matches, weights, width)
        inside = {match.term for match in matches if passage.start <= match.start < passage.stop}
        score = SIGNALS.passage * passage.score
        for term, quality in enumerate(best):
            share = 1 if term in inside or not SIGNALS.passage else _SCATTERED
            score += quality and share * weights[term] * quality * self._bm25(times[term] / quality, len(text))
        gap = _PHRASE_GAP_CHARS * self._width
        pairs = {a.term for a, b in pairwise(matches) if b.term == a.term + 1 and b.start - a.stop <= gap}
        score += SIGNALS.phrase * sum(weights[term] + weights[term + 1] for term in pairs) / 2
        score = (score + self._around(number)) * _speaker(self._found.traits[number])
        return score, text[max(passage.start - width // 2, 0) : passage.stop + width // 2]

    def _around(self, number: int) -> float:
        traits = self._found.traits
        answers = SIGNALS.questions if number and traits[number - 1] & ASKS else 0
        score = 0.0
        for _, weight, marks in self._terms:
            if not marks[number] and any(marks[max(number - 4, 0) : number + 5]):
                offset = next(at for at in _NEIGHBOURS if 0 <= number + at < len(marks) and marks[number + at])
                score += weight * (_NEIGHBOURS[offset] + answers * (offset == -1))
        # A short message leans on those around it; a long one carries its own context.
        return SIGNALS.neighbours * score * min(_SHORT_CHARS * self._width / rough_length(traits[number]), 1)

    def _bm25(self, times: float, length: float) -> float:
        stretch = 1 + SIGNALS.length * (length / self._average - 1)
        return times * (SIGNALS.repeats + 1) / (times + SIGNALS.repeats * stretch)


def _speaker(traits: int) -> float:
    return 1 + SIGNALS.own_words * (traits & OWN_WORDS)


def _weight(term: Term, holders: int, documents: int) -> float:
    """BM25's inverse document frequency, but never so near zero that a word stops counting in a small chat."""
    rarity = max(log(1 + (documents - holders + 0.5) / (holders + 0.5)), 0.5)
    return pow(rarity, SIGNALS.rarity) * (1 if term.label else _GUESSED)
