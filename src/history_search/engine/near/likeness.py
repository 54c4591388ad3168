"""How near a word of the corpus is to a missing one. A cost of 0 is the same word in another spelling."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple, TypeVar

from rapidfuzz import process
from rapidfuzz.distance import OSA, Prefix

from .. import alphabet
from ..languages import korean
from .sounds import sounds, stems
from .vocabulary import NewWords

TYPO, OTHER_FORM, LONGER_NAME, PART = 1.0, 1.5, 2.0, 3.0
"""The costs, in the order of how likely it is that the model meant this word."""

_ONE_TYPO_LETTERS, _TWO_TYPOS_LETTERS = 4, 8
"""From these lengths on. One letter away from a shorter word, there is always another word."""
_MIN_STEM = 4
_MIN_START = 2
"""Forms of one word share at least so many first letters. A stem's worth is enough to forgive a typo besides."""
_ENDING = 2
_MIN_INSIDE = 4
"""Shorter words are inside too many others. A Korean syllable counts as two letters."""
_MIN_PART = 5
"""A shorter end of a word is seldom a word that it was made of."""

_NUMBER = re.compile(r"[0-9]+(?:\.[0-9]+)*")
_Text = TypeVar("_Text", str, bytes)


class Word(NamedTuple):
    text: str
    sound: str
    stem: str

    @classmethod
    def of(cls, text: str) -> Word:
        sound = sounds(text)
        return cls(text, sound, stems(sound))


class Listed:
    """One block's new words as lists, made when first needed."""

    def __init__(self, new: NewWords) -> None:
        self.new = new

    @cached_property
    def words(self) -> list[bytes]:
        return self.new.words.split()

    @cached_property
    def sounds(self) -> list[str]:
        return self.new.sounds.split(" ") if self.new.words else []

    @cached_property
    def stems(self) -> list[str]:
        return self.new.stems.split(" ") if self.new.words else []

    @cached_property
    def codes(self) -> list[bytes]:
        return self.new.codes.split()

    def word(self, index: int) -> Word:
        return Word(alphabet.decode(self.words[index]), self.sounds[index], self.stems[index])


class Missing:
    """A word that the corpus lacks. `retyped` is how it would stand if typed in the other keyboard layout."""

    def __init__(self, folded: bytes, retyped: Sequence[str]) -> None:
        self._folded = folded
        self._word = Word.of(alphabet.decode(folded))
        self._retyped = retyped
        self._numbers = _NUMBER.findall(self._word.text)
        letters = sum(char.isalpha() for char in self._word.text)
        self._typos = sum(1 for length in (_ONE_TYPO_LETTERS, _TWO_TYPOS_LETTERS) if letters >= length)
        syllables = sum(1 for char in self._word.text if korean.is_syllable(char))
        self._may_be_inside = letters + syllables >= _MIN_INSIDE or not self._word.text.isalpha()

    def candidates(self, listed: Listed) -> Iterator[tuple[float, bytes]]:
        """The near words of one block, with their costs. A word may come twice."""
        yield from self._longer_names(listed.new)
        if self._numbers:
            yield from self._misspelled_codes(listed)
            return
        indexes = set(_within(self._folded, listed.words, self._typos))
        indexes.update(_within(self._word.sound, listed.sounds, self._typos))
        indexes.update(_within(self._word.stem, listed.stems, min(self._typos, 1)))
        for index in indexes:
            cost = self._cost(listed.word(index))
            if cost is not None:
                yield cost, listed.words[index]
        yield from self._retyped_forms(listed.new)
        yield from self._parts(listed)

    def _cost(self, other: Word) -> float | None:
        word = self._word
        by_sound = OSA.distance(word.sound, other.sound)
        if by_sound == 0:
            return 0.0
        if word.text.isascii() != other.text.isascii() and word.text[0] != other.text[0]:
            distance = by_sound  # Another script: Гитхаб for GitHub.
            same_start = Prefix.similarity(word.sound, other.sound)
        else:
            distance = OSA.distance(word.text, other.text)
            same_start = Prefix.similarity(word.text, other.text)
        # A short word is one letter away from many, and a typo is seldom in the first letter.
        if distance <= self._typos and (len(word.text) > _ONE_TYPO_LETTERS or word.sound[:1] == other.sound[:1]):
            return TYPO * distance
        if self._typos and by_sound == 1 and not word.text.isascii() and same_start >= _MIN_START:
            return OTHER_FORM  # A vowel changes with the ending: Києві for Київ.
        if word.stem == other.stem and len(word.stem) >= _MIN_STEM and same_start >= _MIN_START:
            return OTHER_FORM
        if same_start >= _MIN_STEM and OSA.distance(word.stem, other.stem) == 1:
            return OTHER_FORM + TYPO  # Реквезитов for реквизиты.
        return None

    def _retyped_forms(self, new: NewWords) -> Iterator[tuple[float, bytes]]:
        """Договор and договора for ljujdjh. The layout garbles endings too, so any last two letters may differ."""
        for text in self._retyped:
            start = text[: max(len(text) - _ENDING, _MIN_STEM)]
            for word in _holding(alphabet.fold(start), new.words):
                other = alphabet.decode(word)
                if other == text:
                    yield 0.0, word
                elif len(text) > _MIN_STEM and other.startswith(start) and len(other) <= len(text) + _ENDING:
                    yield OTHER_FORM, word

    def _longer_names(self, new: NewWords) -> Iterator[tuple[float, bytes]]:
        """Stromrechnung for Rechnung, .env.local for .env, 3.12.4 for 3.12. The shorter, the nearer."""
        if not self._may_be_inside:
            return
        if self._word.text.isalpha():
            cost, lists = LONGER_NAME, [new.words]
        else:  # With punctuation or digits, it is not inside another name by chance.
            cost, lists = TYPO, [new.words, new.codes]
        for name in (name for joined in lists for name in _holding(self._folded, joined)):
            if not self._numbers or self._has_same_numbers(alphabet.decode(name)):
                yield cost - len(self._folded) / len(name), name

    def _has_same_numbers(self, name: str) -> bool:
        """Or a longer version: 3.12.4 for 3.12, but neither 3.120 nor 13.12, and not 417.5 for 417."""
        numbers = _NUMBER.findall(name)
        if numbers == self._numbers:
            return True
        *firsts, last = self._numbers
        return not self._word.text.isdigit() and numbers[:-1] == firsts and numbers[-1].startswith(f"{last}.")

    def _misspelled_codes(self, listed: Listed) -> Iterator[tuple[float, bytes]]:
        """reprot_v2.pdf for report_v2.pdf, and never report_v3.pdf."""
        for index in _within(self._folded, listed.codes, self._typos) if self._typos else ():
            code = listed.codes[index]
            if _NUMBER.findall(alphabet.decode(code)) == self._numbers:
                yield TYPO * OSA.distance(self._folded, code), code

    def _parts(self, listed: Listed) -> Iterator[tuple[float, bytes]]:
        """Rechnung for Stromrechnung: a word that is at least half of the missing one, at either end."""
        text = self._word.text
        for length in range(max(_MIN_PART, len(text) // 2), len(text) - 1):
            for part in map(alphabet.fold, (text[:length], text[-length:])):
                if part in listed.new.words and part in listed.words:
                    yield PART - length / len(text), part


def _within(text: _Text, choices: Sequence[_Text], distance: int) -> list[int]:
    """The indexes of the choices that are so many edits away, or fewer. A swap of two neighbours is one edit."""
    if not text:
        return []
    return [
        index for _, _, index in process.extract(text, choices, scorer=OSA.distance, score_cutoff=distance, limit=None)
    ]


def _holding(part: bytes, joined: bytes) -> Iterator[bytes]:
    """Of words joined by spaces, those that hold this part."""
    at = joined.find(part)
    while at >= 0:
        stop = joined.find(b" ", at)
        if stop < 0:
            stop = len(joined)
        yield joined[joined.rfind(b" ", 0, at) + 1 : stop]
        at = joined.find(part, stop)
