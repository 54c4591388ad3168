"""Near spellings: words that a corpus holds, for the query words that it lacks."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, Protocol, TypeVar

from .._util.encoding import shared_start
from .._util.fast_bytes import find
from . import alphabet, languages
from .blocks import GAP, Block
from .query.terms import Span, Views
from .vocabulary import MAX_WORD_CHARS, NewWords, sounds, stems, walk

_TYPO, _OTHER_FORM, _LONGER_NAME, _PART = 1.0, 1.5, 2.0, 3.0
"""Costs, by how likely it is that the model meant this word. 0 is the same word in another spelling."""

_ONE_TYPO_LETTERS, _TWO_TYPOS_LETTERS = 4, 8
"""From these lengths on. One letter away from a shorter word, there is always another word."""
_MIN_STEM = 4
_MIN_START = 2
"""Forms of one word share at least so many first letters. A stem's worth is enough to forgive a typo besides."""
_ENDING, _MAX_ENDING = 2, 3
"""In letters: a usual ending, and a long one."""
_MIN_INSIDE = 4
"""Shorter words are inside too many others. A Korean syllable counts as two letters."""
_MIN_PART = 5
"""A shorter end of a word is seldom a word that it was made of."""
_MIN_PREFIX = 3
"""With fewer letters before it, the end of a word only rhymes with it: brother, other."""

_NUMBER = re.compile(r"[0-9]+(?:\.[0-9]+)*")
_Text = TypeVar("_Text", str, bytes)

_PER_WORD = 3
_MAX_WORDS = 8
"""A query that lacks more is about something else, and a reply has no room for more."""
_COST_SPREAD = 1.0
"""Beside a near word, one that is this much further off is only noise."""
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
    vocabulary = []
    for block, new in walk(corpus.blocks(), corpus.vocabulary()):
        vocabulary.append(new)
        views, listed = Views({None: block.text}), _Listed.of(new)
        for seeker in seekers.values():
            seeker.look_in(block, views, listed)
    corpus.keep_vocabulary(vocabulary)
    best = {label: seeker.best() for label, seeker in seekers.items()}
    texts = corpus.texts({found.position for nearest in best.values() for found in nearest})
    suggestions = {}
    for label, nearest in best.items():
        spelled = (" ".join(alphabet.spelling(texts[found.position], *found.span).split()) for found in nearest)
        if words := [word for word in dict.fromkeys(spelled) if len(word) <= MAX_WORD_CHARS]:
            suggestions[label] = words
    return suggestions


def _may_have_near_words(label: str) -> bool:
    """Not a phrase, a time, a grouped number, an emoji or a sentence of an unspaced script."""
    if not 1 < len(label) <= MAX_WORD_CHARS or re.search(r'["\s]|[0-9]:[0-9]', label):
        return False
    return not any(alphabet.is_unspaced(char) or alphabet.is_emoji(char) for char in label)


class _Word(NamedTuple):
    text: str
    sound: str
    stem: str

    @classmethod
    def of(cls, text: str) -> _Word:
        sound = sounds(text)
        return cls(text, sound, stems(sound))


class _Listed(NamedTuple):
    """One block's new words as lists, which RapidFuzz needs. All the missing words share them."""

    new: NewWords
    words: list[bytes]
    sounds: list[str]
    stems: list[str]

    @classmethod
    def of(cls, new: NewWords) -> _Listed:
        if not new.words:
            return cls(new, [], [], [])
        return cls(new, new.words.split(), new.sounds.split(" "), new.stems.split(" "))


class _Seeker:
    """Keeps the nearest words for one missing word, while the blocks go by."""

    def __init__(self, label: str, query: str) -> None:
        name = re.sub(r"^[vV](?=[0-9]+\.)|^.*[/\\](?=.*\.)", "", label)  # Of v3.12 the version, and of a path the file.
        folded = alphabet.fold(name)
        retyped = _retyped(label, query)
        self._missing = _Missing(folded, [word for word in retyped if " " not in word])
        self._as_two = [alphabet.fold(word) for word in retyped if " " in word]
        letters = alphabet.decode(folded)
        cuts = range(1, len(letters)) if letters.isalpha() else ()
        self._halves = [(alphabet.fold(letters[:cut]), alphabet.fold(letters[cut:])) for cut in cuts]
        self._itself = alphabet.fold(label)
        self._nearest: dict[bytes, _Found] = {}

    def look_in(self, block: Block, views: Views, listed: _Listed) -> None:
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

    def _pairs(self, listed: _Listed) -> Iterator[bytes]:
        """The word as two, such as "health check" or I/O, where the first is a letter or a word that has been met."""
        words = b" %b " % listed.new.words
        for first, second in list(self._halves):
            if len(first) == 1 or b" %b " % first in words:
                self._halves.remove((first, second))
                self._as_two.append(first + b" " + second)
        return iter(self._as_two)

    def _is_among_best(self, cost: float, word: bytes) -> bool:
        if word in self._nearest or word == self._itself:  # The model would search for it again, and again.
            return False
        return sum(1 for found in self._nearest.values() if (found.cost, found.word) < (cost, word)) < _PER_WORD

    def _add(self, cost: float, word: bytes, block: Block, span: Span | None) -> None:
        if span:
            number = bisect_right(block.ends, span[0])
            start = block.start_of(number) + len(GAP)
            self._nearest[word] = _Found(cost, word, block.positions[number], (span[0] - start, span[1] - start))


class _Missing:
    """A word that the corpus lacks. `retyped` is how it would stand if typed in the other keyboard layout."""

    def __init__(self, folded: bytes, retyped: Sequence[str]) -> None:
        self._folded = folded
        self._word = _Word.of(alphabet.decode(folded))
        self._retyped = retyped
        self._trimmed = _trimmed(self._word.text)
        self._numbers = _NUMBER.findall(self._word.text)
        letters = sum(char.isalpha() for char in self._word.text)
        self._typos = sum(1 for length in (_ONE_TYPO_LETTERS, _TWO_TYPOS_LETTERS) if letters >= length)
        syllables = sum(1 for char in self._word.text if languages.is_korean(char))
        self._may_be_inside = letters + syllables >= _MIN_INSIDE or not self._word.text.isalpha()

    def candidates(self, listed: _Listed) -> Iterator[tuple[float, bytes]]:
        """The near words of one block, with their costs. A word may come twice."""
        yield from self._longer_names(listed.new)
        if self._numbers:
            yield from self._misspelled_codes(listed.new.codes.split())
            return
        indexes = set(_within(self._folded, listed.words, self._typos))
        indexes.update(_within(self._word.sound, listed.sounds, self._typos))
        indexes.update(_within(self._word.stem, listed.stems, min(self._typos, 1)))
        for index in indexes:
            cost = self._cost(_Word(alphabet.decode(listed.words[index]), listed.sounds[index], listed.stems[index]))
            if cost is not None:
                yield cost, listed.words[index]
        yield from self._retyped_forms(listed.new)
        yield from self._parts(listed.new)

    def _cost(self, other: _Word) -> float | None:
        word = self._word
        by_sound = _distance(word.sound, other.sound)
        if by_sound == 0:
            return 0.0
        if word.text.isascii() != other.text.isascii() and word.text[0] != other.text[0]:
            distance = by_sound  # Another script: Гитхаб for GitHub.
            same_start = len(shared_start(word.sound, other.sound))
        else:
            distance = _distance(word.text, other.text)
            same_start = len(shared_start(word.text, other.text))
        # A short word is one letter away from many, and a typo is seldom in the first sound: singer, finger.
        is_long = len(word.text) >= _TWO_TYPOS_LETTERS
        if distance <= self._typos and (is_long or _first_sound(word) == _first_sound(other)):
            return _TYPO * distance
        if self._typos and by_sound == 1 and not word.text.isascii() and same_start >= _MIN_START:
            return _OTHER_FORM  # A vowel changes with the ending: Києві for Київ.
        if word.stem == other.stem and len(word.stem) >= _MIN_STEM and same_start >= _MIN_START:
            return _OTHER_FORM
        if same_start >= _MIN_STEM and _distance(word.stem, other.stem) == 1:
            return _OTHER_FORM + _TYPO  # Реквезитов for реквизиты.
        return None

    def _retyped_forms(self, new: NewWords) -> Iterator[tuple[float, bytes]]:
        """Договор and договора for ljujdjh. The layout garbles endings too, so any last two letters may differ."""
        for text in self._retyped:
            start = text[: max(len(text) - _ENDING, _MIN_STEM)]
            for word in _starting(start, len(text) + _ENDING if len(text) > _MIN_STEM else len(text), new):
                yield 0.0 if alphabet.decode(word) == text else _OTHER_FORM, word

    def _longer_names(self, new: NewWords) -> Iterator[tuple[float, bytes]]:
        """Stromrechnung for Rechnung, .env.local for .env, 3.12.4 for 3.12. The shorter, the nearer."""
        if not self._may_be_inside:
            return
        if self._word.text.isalpha():
            yield from self._compounds(new)
            return
        # With punctuation or digits, it is not inside another name by chance.
        for name in (*_holding(self._folded, new.words), *_holding(self._folded, new.codes)):
            if not self._numbers or self._has_same_numbers(alphabet.decode(name)):
                yield _TYPO - len(self._folded) / len(name), name

    def _compounds(self, new: NewWords) -> Iterator[tuple[float, bytes]]:
        """Whole inside a word, or in another form at its end: автостраховку for страховка."""
        is_short = len(self._word.text) < _TWO_TYPOS_LETTERS
        trimmed = alphabet.fold(self._trimmed)
        for word in _holding(trimmed, new.words):
            before, _, ending = word.partition(trimmed)
            # "Train" is not made of "rain", but "email" is of "mail".
            if is_short and len(before) == 1 and before != b"e":
                continue
            if self._folded in word or (before and len(alphabet.decode(ending)) <= _MAX_ENDING):
                yield _LONGER_NAME - len(trimmed) / len(word), word

    def _has_same_numbers(self, name: str) -> bool:
        """Or a longer version: 3.12.4 for 3.12, but neither 3.120 nor 13.12, and not 417.5 for 417."""
        numbers = _NUMBER.findall(name)
        if numbers == self._numbers:
            return True
        *firsts, last = self._numbers
        return not self._word.text.isdigit() and numbers[:-1] == firsts and numbers[-1].startswith(f"{last}.")

    def _misspelled_codes(self, codes: list[bytes]) -> Iterator[tuple[float, bytes]]:
        """reprot_v2.pdf for report_v2.pdf, and never report_v3.pdf."""
        for index in _within(self._folded, codes, self._typos):
            if _NUMBER.findall(alphabet.decode(codes[index])) == self._numbers:
                yield _TYPO * _distance(self._folded, codes[index]), codes[index]

    def _parts(self, new: NewWords) -> Iterator[tuple[float, bytes]]:
        """A word that is at least half of the missing one: its start, or its end in any form (страховку)."""
        text = self._word.text
        for length in range(max(_MIN_PART, len(text) // 2), len(text) - 1):
            found = _starting(text[:length], length, new)
            cut = len(text) - length
            if cut >= _MIN_PREFIX:
                last = max(self._trimmed[cut:], text[cut : cut + _MIN_PART], key=len)
                found += _starting(last, len(self._trimmed) - cut + _ENDING, new) + _starting(text[cut:], length, new)
            yield from ((_PART - length / len(text), word) for word in found)


def _first_sound(word: _Word) -> str:
    return word.sound[: 2 if word.sound.startswith(("sh", "zh")) else 1]


def _trimmed(word: str) -> str:
    """Without its ending, if enough is left to be no part of other words by chance."""
    start = min(languages.Language("english").forms(word).starts, key=len) if word.isalpha() else word
    return start if len(start) >= _MIN_PART else word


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


def _distance(one: _Text, other: _Text) -> int:
    """In edits. A swap of two neighbours is one."""
    from rapidfuzz.distance import OSA  # It takes as long to load as a search of 20,000 messages.

    return OSA.distance(one, other)


def _within(text: _Text, choices: Sequence[_Text], distance: int) -> list[int]:
    """The indexes of the choices that are so many edits away, or fewer."""
    from rapidfuzz import process
    from rapidfuzz.distance import OSA

    found = process.extract(text, choices, scorer=OSA.distance, score_cutoff=distance, limit=None) if text else []
    return [index for _, _, index in found]


def _starting(start: str, longest: int, new: NewWords) -> list[bytes]:
    """The words that start so, and have no more letters than that."""
    folded = alphabet.fold(start)
    found = (word for word in _holding(folded, new.words) if word.startswith(folded))
    return [word for word in found if len(alphabet.decode(word)) <= longest]


def _holding(part: bytes, joined: bytes) -> Iterator[bytes]:
    """Of words joined by spaces, those that hold this part."""
    at = joined.find(part)
    while at >= 0:
        stop = joined.find(b" ", at)
        if stop < 0:
            stop = len(joined)
        yield joined[joined.rfind(b" ", 0, at) + 1 : stop]
        at = joined.find(part, stop)
