"""The nearest words for each missing one, found in the corpus and given in their own spelling."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple, Protocol

from ..._util.fast_bytes import find
from .. import alphabet
from ..blocks import GAP, Block
from ..query.terms import Span, Views
from .vocabulary import MAX_WORD_CHARS, NewWords, walk

if TYPE_CHECKING:
    from .likeness import Listed

_PER_WORD = 3
_MAX_WORDS = 8
"""A query that lacks more is about something else, and a reply has no room for more."""
_COST_SPREAD = 1.0
"""Beside a near word, one that is this much further off is only noise."""
_MAX_ENDING = 3
_LATIN_KEYS, _RUSSIAN_KEYS = "qwertyuiop[]asdfghjkl;'zxcvbnm,.`", "йцукенгшщзхъфывапролджэячсмитьбюё"
_OTHER_LAYOUT = str.maketrans(_LATIN_KEYS + _RUSSIAN_KEYS, _RUSSIAN_KEYS + _LATIN_KEYS)


class Corpus(Protocol):
    def blocks(self) -> Iterable[Block]: ...

    def texts(self, positions: Iterable[int]) -> dict[int, str]:
        """The documents from which the blocks were prepared."""

    def vocabulary(self) -> Sequence[NewWords]:
        """What `keep_vocabulary` was last given, if it is still at hand."""

    def keep_vocabulary(self, vocabulary: Sequence[NewWords]) -> None: ...


class _Found(NamedTuple):
    cost: float
    word: bytes
    position: int
    span: Span
    """In the encoded document."""

    def is_part_of(self, other: _Found) -> bool:
        """As "env" is of .env.local, where that is its first place. The whole name says more."""
        is_inside = other.span[0] <= self.span[0] and self.span[1] <= other.span[1]
        return self.position == other.position and is_inside and self.span != other.span


def suggest(corpus: Corpus, missing: Iterable[str], query: str = "") -> dict[str, list[str]]:
    """For the label of each missing term, up to three near words in their own spelling, if there are any."""
    seekers = {label: _Seeker(label, query) for label in islice(filter(_may_have_near_words, missing), _MAX_WORDS)}
    if not seekers:
        return {}
    from .likeness import Listed

    vocabulary = []
    for block, new in walk(corpus.blocks(), corpus.vocabulary()):
        vocabulary.append(new)
        views, listed = Views({None: block.text}), Listed(new)
        for seeker in seekers.values():
            seeker.look_in(block, views, listed)
    corpus.keep_vocabulary(vocabulary)
    best = {label: seeker.best() for label, seeker in seekers.items()}
    texts = corpus.texts({found.position for nearest in best.values() for found in nearest})
    suggestions = {}
    for label, nearest in best.items():
        spelled = dict.fromkeys(_own_spelling(texts[found.position], found.span) for found in nearest)
        if words := [word for word in spelled if len(word) <= MAX_WORD_CHARS]:
            suggestions[label] = words
    return suggestions


def _may_have_near_words(label: str) -> bool:
    """Not a phrase, a time, a grouped number, an emoji or a sentence of an unspaced script."""
    if not 1 < len(label) <= MAX_WORD_CHARS or re.search(r'["\s]|[0-9]:[0-9]', label):
        return False
    return not any(alphabet.is_unspaced(char) or alphabet.is_emoji(char) for char in label)


class _Seeker:
    """Keeps the nearest words for one missing word, while the blocks go by."""

    def __init__(self, label: str, query: str) -> None:
        from .likeness import Missing  # RapidFuzz takes as long to load as a search of 20,000 messages.

        name = re.sub(r"^[vV](?=[0-9]+\.)|^.*[/\\](?=.*\.)", "", label)  # Of v3.12 the version, and of a path the file.
        folded = alphabet.fold(name)
        retyped = _retyped(label, query)
        self._missing = Missing(folded, [word for word in retyped if " " not in word])
        self._as_two = [alphabet.fold(word) for word in retyped if " " in word]
        letters = alphabet.decode(folded)
        cuts = range(1, len(letters)) if letters.isalpha() else ()
        self._halves = [(alphabet.fold(letters[:cut]), alphabet.fold(letters[cut:])) for cut in cuts]
        self._nearest: dict[bytes, _Found] = {}

    def look_in(self, block: Block, views: Views, listed: Listed) -> None:
        for cost, word in sorted(self._missing.candidates(listed)):
            if self._is_among_best(cost, word):
                self._add(cost, word, block, _place_of(word, views))
        for pair in self._pairs(listed):
            if self._is_among_best(0.0, pair):
                self._add(0.0, pair, block, _place_of_pair(pair, views))

    def best(self) -> list[_Found]:
        nearest = sorted(self._nearest.values())[:_PER_WORD]
        nearest = [found for found in nearest if found.cost <= nearest[0].cost + _COST_SPREAD]
        return [found for found in nearest if not any(map(found.is_part_of, nearest))]

    def _pairs(self, listed: Listed) -> Iterator[bytes]:
        """The word as two, such as "health check" or I/O, where the first is a letter or a word that has been met."""
        words = b" %b " % listed.new.words
        for first, second in list(self._halves):
            if len(first) == 1 or b" %b " % first in words:
                self._halves.remove((first, second))
                self._as_two.append(first + b" " + second)
        return iter(self._as_two)

    def _is_among_best(self, cost: float, word: bytes) -> bool:
        if word in self._nearest:
            return False
        return sum(1 for found in self._nearest.values() if (found.cost, found.word) < (cost, word)) < _PER_WORD

    def _add(self, cost: float, word: bytes, block: Block, span: Span | None) -> None:
        if span:
            number = bisect_right(block.ends, span[0])
            start = block.start_of(number) + len(GAP)
            self._nearest[word] = _Found(cost, word, block.positions[number], (span[0] - start, span[1] - start))


def _retyped(label: str, query: str) -> list[str]:
    """What the same keys give in the other layout. Some Russian letters are on punctuation keys: hf,jnf is «работа»."""
    typed = [label, *(chunk for chunk in query.split() if label in re.split(r"[\[\];',.`]", chunk))][:2]
    retyped = [text.lower().translate(_OTHER_LAYOUT) for text in typed]
    if label.isupper() and all(char in alphabet.TWINS for char in label.lower()):
        retyped.append(label.lower().translate(str.maketrans(alphabet.TWINS)))  # CTO, and СТО in Russian letters.
    words = dict.fromkeys(alphabet.decode(alphabet.bare(text)) for text in retyped)
    return [word for word in words if len(word) > 2 and word != alphabet.decode(alphabet.bare(label))]


def _place_of(word: bytes, views: Views) -> Span | None:
    """The first place where it is no part of a longer run of letters, or of digits."""
    plain, shapes = views[alphabet.PLAIN], views[alphabet.WORDS]
    at = find(plain, word)
    while at >= 0:
        stop = at + len(word)
        if not _runs_on(shapes[at - 1 : at + 1]) and not _runs_on(shapes[stop - 1 : stop + 1]):
            return at, stop
        at = find(plain, word, at + 1)
    return None


def _runs_on(pair: bytes) -> bool:
    return b" " not in pair and pair[:1].isdigit() == pair[1:].isdigit()


def _place_of_pair(pair: bytes, views: Views) -> Span | None:
    """A second word of some length may have an ending: "health checks"."""
    words = views[alphabet.WORDS]
    needle = b" " + pair if len(pair.split()[-1]) > _MAX_ENDING else b" %b " % pair
    at = find(words, needle)
    while at >= 0:
        stop = words.find(b" ", at + 1 + len(pair))
        if stop - (at + 1) <= len(pair) + _MAX_ENDING:
            return at + 1, stop
        at = find(words, needle, stop)
    return None


def _own_spelling(text: str, span: Span) -> str:
    offsets = alphabet.character_offsets(text, span)
    return " ".join(text[offsets[span[0]] : offsets[span[1]]].split())
