"""How relevant one document is to a query."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from math import log, pow
from typing import Protocol

from .blocks import ASKS, OWN_WORDS, Block, rough_length
from .passages import best_passage, find_matches
from .query.terms import Term
from .scan import FULL_MARK, Scan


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


class Scorer:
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


def weight(term: Term, holders: int, documents: int) -> float:
    """BM25's inverse document frequency, but never so near zero that a word stops counting in a small chat."""
    rarity = max(log(1 + (documents - holders + 0.5) / (holders + 0.5)), 0.5)
    return pow(rarity, SIGNALS.rarity) * (1 if term.label else _GUESSED)
