"""How relevant one document is to a query."""

import re
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from math import log
from typing import Protocol

from . import passages
from .blocks import ASKS, FULL_QUALITY, GAP, OWN_WORDS, ROUGH_LENGTHS, Block, Scan
from .query.parser import Query
from .query.terms import Match, Term


@dataclass(frozen=True, slots=True)
class Signals:
    """How much each sign of relevance counts; 0 turns it off. The recall benchmark shows what each is worth."""

    rarity: float = 1.0
    """A word that few documents hold says more: the power of its inverse document frequency."""
    topic: float = 0.75
    """A word that the next message takes up is what the talk is about, unlike "total" or "last", which come alone."""
    repeats: float = 1.2
    """A word said often is the message's subject: BM25's k1, at its usual value."""
    length: float = 0.75
    """A long document holds words by chance: BM25's b, at its usual value."""
    word_form: float = 1.0
    """The word itself beats another form of it, and that beats a word that merely starts the same."""
    passage: float = 1.0
    """Words that stand together beat words scattered over a log: they count this much again."""
    speaker: float = 3.0
    """The weight added for the name of a message's own author or tool: what Ann said beats what was said to Ann."""
    neighbours: float = 0.9
    """What a word counts for if the document lacks it and the one before holds it. Further off, it is 1 / distance."""
    questions: float = 0.33
    """A question only names the topic, and the detail is in its answer: this share of the credit moves there."""
    long_replies: float = 0.3
    """A long reply echoes its prompt, and one of its many passages wins by chance: the power of the discount."""


SIGNALS = Signals()

ONE_IF_HELD = bytes([0] + [1] * 255)
"""Translates a term's qualities to 0 and 1."""

_PASSAGE_CHARS = 300
"""A few sentences, and what a default snippet shows."""
_REACH = 4
"""Two exchanges. A word further away than this many messages is worth too little to look for."""
_LATER = 0.66
"""What follows a message says less about it than what it answers."""
_LEAST_RARITY = 0.5
"""In a small chat, BM25 would give a word that most messages hold no weight at all."""
_GUESSED = 0.5
"""What a compound that we guessed counts for, since its parts are terms too."""
_ABSENT = 1.5
"""A word that a long chat lacks says more against it than its rarest word says for it, which may be there by chance."""
_FEW_DOCUMENTS = 10
"""A chat of this size lacks most words whatever it is about, so there they count half."""
_REST_OF_QUESTION = re.compile(rb"[^.,!?\n]{0,300}+\?(?![a-z=])")
"""What follows "port" in "Which port is it?", but not in "The port is 80, can you check?" nor in "/port?id=1"."""
_SPEAKER = re.compile(rb"[^\s:]{1,40}+(?: [^\s:]{1,40}+)?(?=:|\n| \{)")
"""One or two words that open a document: an author on a line of its own, "Ann: hello", or "get_order {id: 7}"."""


class Corpus(Protocol):
    def blocks(self) -> Iterable[Block]: ...

    def document(self, position: int) -> bytes:
        """One document of the blocks again, as `Block.document` gives it."""


def _rarity(holders: int, documents: int) -> float:
    """BM25's inverse document frequency."""
    return max(log(1 + (documents - holders + 0.5) / (holders + 0.5)), _LEAST_RARITY)


def weight(term: Term, found: Scan) -> float:
    qualities, holders = found.qualities[term], found.holders[term]
    # In each run of documents that hold the term, all but the first take it up.
    runs = (qualities.translate(ONE_IF_HELD) + b"\0").count(b"\1\0")
    taken_up = holders - runs
    result: float = _rarity(holders, len(qualities)) ** SIGNALS.rarity
    result *= 1 + SIGNALS.topic * taken_up / (holders + 1)
    return result if term.label else _GUESSED * result


def absent_weight(query: Query, found: Container[Term], documents: int) -> float:
    """How much the words that no document holds say that the query is about something else."""
    words = 0.0
    for term in query.terms:
        if term in found or not term.label:
            continue
        if term.is_phrase and term.pieces:
            # In an unspaced script, pairs of letters stand in for words, and half of the pairs span two words.
            words += sum(0.5 for pair in term.pieces if pair not in found)
        else:
            words += 1
    return words * _ABSENT * _rarity(1, documents) * documents / (documents + _FEW_DOCUMENTS)


class Scorer:
    """Relevance in three degrees of care: from a document's length, from the terms near it, and from its text.

    Documents go by their number in the scan.
    """

    def __init__(self, corpus: Corpus, found: Scan, weights: dict[Term, float], width: float) -> None:
        self._corpus, self._found, self._weights = corpus, found, weights
        self._terms = [
            (weight, found.qualities[term], found.qualities[term].translate(ONE_IF_HELD))
            for term, weight in weights.items()
        ]
        self._average_length = found.length / len(found.positions)
        self._passage_bytes = round(_PASSAGE_CHARS * width)
        self.priors = [self._bm25(1, length) + SIGNALS.passage for length in ROUGH_LENGTHS]
        """By a document's traits, what a term is worth at that length if it stands there once."""

    def rough(self, number: int) -> float:
        traits = self._found.traits[number]
        held = sum([weight * qualities[number] for weight, qualities, _ in self._terms]) / FULL_QUALITY
        return self._in_context(number, held * self.priors[traits], ROUGH_LENGTHS[traits])

    def close(self, number: int) -> tuple[float, bytes]:
        """The score, and the document's best passage with some text around it."""
        held = {term: weight for term, weight in self._weights.items() if self._found.qualities[term][number]}
        text = self._corpus.document(self._found.positions[number])
        matches, _ = passages.likely_matches(text, held, self._passage_bytes)
        if not SIGNALS.word_form:
            matches = [match._replace(quality=1.0) for match in matches]
        weights = _as_used(list(held.values()), matches, text)
        passage = passages.best_passage(matches, weights, self._passage_bytes)
        score = self._words(matches, weights, len(text))
        score += SIGNALS.passage * passage.score
        # A date also matches by the day that a message was sent. That counts as a word of its best passage.
        in_text = {match.term for match in matches}
        for index, term in enumerate(held):
            if term.days and index not in in_text:
                score += (1 + SIGNALS.passage) * weights[index]
        margin = self._passage_bytes // 2
        shown = text[max(passage.start - margin, 0) : passage.stop + margin]
        return self._in_context(number, score, len(text)), shown

    def _words(self, matches: Sequence[Match], weights: Sequence[float], length: int) -> float:
        """BM25, where each word counts by its best form."""
        times, best = [0.0] * len(weights), [0.0] * len(weights)
        for _, _, term, quality in matches:
            times[term] += quality
            best[term] = max(best[term], quality)
        return sum(
            weights[term] * quality * self._bm25(times[term] / quality, length)
            for term, quality in enumerate(best)
            if quality
        )

    def _bm25(self, times: float, length: float) -> float:
        stretch = 1 + SIGNALS.length * (length / self._average_length - 1)
        return times * (SIGNALS.repeats + 1) / (times + SIGNALS.repeats * stretch)

    def _in_context(self, number: int, score: float, length: float) -> float:
        """A document's own score, with what the messages around it say."""
        traits = self._found.traits
        before = traits[number - 1] if number else 0
        shortness = min(self._passage_bytes / length, 1)
        is_reply = before & OWN_WORDS and not traits[number] & OWN_WORDS
        for weight, _, is_held in self._terms:
            if is_held[number]:
                continue
            share = SIGNALS.neighbours * _nearness(is_held, number)
            if before & ASKS and is_held[number - 1]:
                share += SIGNALS.questions
            # A short message leans on those around it; a long one carries its own context.
            score += weight * share * shortness
        if is_reply:
            score *= shortness**SIGNALS.long_replies
        return score


def _as_used(weights: list[float], matches: Sequence[Match], text: bytes) -> list[float]:
    """The terms' weights in one document: less for one that is only asked about, more for its speaker."""
    result = list(weights)
    if b"?" in text:
        stated = {match.term for match in matches if not _REST_OF_QUESTION.match(text, match.stop)}
        for term in {match.term for match in matches} - stated:
            result[term] *= 1 - SIGNALS.questions
    speaker = _SPEAKER.match(text, len(GAP))
    if speaker and matches and matches[0].stop <= speaker.end():
        result[matches[0].term] += SIGNALS.speaker * matches[0].quality
    return result


def _nearness(is_held: bytearray, number: int) -> float:
    """1 if the document before holds the term, less if a further or a later one does, and 0 if none in reach."""
    earlier = is_held.rfind(1, max(number - _REACH, 0), number)
    later = is_held.find(1, number + 1, number + _REACH + 1)
    from_earlier = 1 / (number - earlier) if earlier >= 0 else 0.0
    from_later = _LATER / (later - number) if later >= 0 else 0.0
    return max(from_earlier, from_later)
