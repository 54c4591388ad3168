"""Which words of a query are function words, and what other forms each of the rest has."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import snowballstemmer  # It hands the work to PyStemmer's C code, where that is installed.

from ..._util.encoding import shared_start
from .. import alphabet
from . import english, function_words, korean, russian

UNSPACED_FUNCTION_WORDS = re.compile("|".join(function_words.UNSPACED.split()))

_MIN_START = 3
"""A stem shorter than this would start too many other words."""

_SCRIPTS = {
    "ARABIC": "arabic",
    "ARMENIAN": "armenian",
    "CYRILLIC": "russian",
    "DEVANAGARI": "hindi",
    "GREEK": "greek",
    "TAMIL": "tamil",
}
_TELLING_LETTERS = {"turkish": "ğışİ", "german": "ßäöü", "spanish": "ñ¿", "vietnamese": "đơư", "polish": "łążę"}
# Written as one word with the next: "and", "in", "the" and their like.
_PROCLITICS = {"ARABIC": ("ال", "وال", "بال", "لل", "و", "ب", "ل"), "HEBREW": ("ה", "וה", "ו", "ב", "ל", "מ", "ש")}
_ARTICLE = re.compile("^(?:[وب]?ال|لل)(?=...)")  # The start of والكتاب, "and the book".
# The "van der" of van der Waals. It says nothing about the language of the words around the name.
_NAME_PARTICLES = re.compile(r"\b(?:(?:van|von|de|del|della|di|da|du|dos) )(?:(?:der|den|la|las|los|le) )?(?=[A-Z])")


class Forms(NamedTuple):
    starts: Collection[str]
    """Any word that starts so matches."""
    bases: Collection[str]
    """So does exactly one of these with one of the endings."""
    endings: frozenset[str]
    includes: Callable[[str], bool]
    """Whether a word that matched is truly a form of this one."""
    proclitics: Collection[str] = ()
    """What may stand before a start, as a part of the same word."""


@dataclass(frozen=True, slots=True)
class Language:
    """The language of a query's Latin words. A word of another script tells its own."""

    latin: str

    def is_function_word(self, word: str) -> bool:
        if _script(word) == "LATIN":
            return _lower(word, self.latin) in _latin_function_words(self.latin)
        return alphabet.fold(word) in _other_function_words()

    def split_at_apostrophes(self, word: str) -> list[str]:
        """Drops the 's, 'll and l' that lean on a word, and in Turkish a name's ending."""
        pieces = word.split("'")
        if self.latin == "turkish":
            return pieces[:1]
        return [piece for piece in pieces if len(piece) > 2] or pieces[:1]

    def forms(self, word: str) -> Forms:
        script = _script(word)
        if script == "HANGUL":
            return _korean_forms(word)
        algorithm = self._of_latin_word(word) if script == "LATIN" else _SCRIPTS.get(script, "")
        word = _lower(word, algorithm)
        if script != "LATIN":
            word = alphabet.decode(alphabet.fold(word))
        # A stemmer must not be shared between threads, and takes under a microsecond to make.
        stem: Callable[[str], str] = snowballstemmer.stemmer(algorithm).stemWord if algorithm in _algorithms() else str
        if algorithm == "russian":
            starts, bases, is_form = russian.forms(word, stem)
            return Forms(starts, bases, russian.ENDINGS, is_form)
        root = stem(word)
        start, proclitics = _start(word, root), _PROCLITICS.get(script, ())
        if proclitics:
            start = root if root in word and len(root) >= _MIN_START else _start(_ARTICLE.sub("", word), root)
        whole = english.other_forms(word, root) if algorithm == "english" else ()
        folded_root = alphabet.fold(root)

        def includes(other: str) -> bool:
            return alphabet.fold(stem(other)) == folded_root

        return Forms({start, _start(word, root)}, whole, frozenset([""]), includes, proclitics)

    def _of_latin_word(self, word: str) -> str:
        """In an English query, a word with a letter of another language is of that language: Müller."""
        if self.latin != "english":
            return self.latin
        return next((language for language in _TELLING_LETTERS if _has_telling_letter(word, language)), "english")


def detect(query: str) -> Language:
    """English, unless two words show another language, as its function words or by a letter of its own."""
    words = set(re.findall(r"[^\W\d_]+|¿", _NAME_PARTICLES.sub("", query)))
    lower = {word.lower() for word in words}
    english_words = _latin_function_words("english")

    def evidence(language: str) -> int:
        found = lower & _latin_function_words(language)
        if language == "english":
            return max(len(found), 1)
        # Names are foreign in any language, so they count only beside a function word that English lacks.
        telling = [word for word in words if _has_telling_letter(word, language)]
        if not found - english_words:
            return len({word for word in telling if not word[0].isupper()})
        return len(found | {word.lower() for word in telling})

    return Language(max(function_words.LATIN, key=evidence))  # English is the first, so it wins a tie.


def _has_telling_letter(word: str, language: str) -> bool:
    return any(letter in word for letter in _TELLING_LETTERS.get(language, ""))


def _korean_forms(word: str) -> Forms:
    noun = korean.noun(word)
    # One syllable starts too many words, so it is found only alone or with a particle.
    starts, bases = ([noun], []) if len(noun) > 1 else ([word], [noun])
    return Forms(starts, bases, korean.PARTICLES | {""}, lambda other: korean.noun(other) == noun)


def _start(word: str, stem: str) -> str:
    """What the word and its stem share: "polic" for policy, whose stem is "polici"."""
    shared = shared_start(alphabet.decode(alphabet.fold(word)), alphabet.decode(alphabet.fold(stem)))
    return shared if len(shared) >= _MIN_START else word


def _lower(word: str, language: str) -> str:
    return word.replace("İ", "i").replace("I", "ı" if language == "turkish" else "i").lower()


def _script(word: str) -> str:
    return unicodedata.name(word[-1:] or " ", "").partition(" ")[0].replace("COMBINING", "CYRILLIC")


@cache
def _algorithms() -> frozenset[str]:
    return frozenset(snowballstemmer.algorithms())


@cache
def _latin_function_words(language: str) -> frozenset[str]:
    return frozenset(function_words.LATIN[language].split())


@cache
def _other_function_words() -> frozenset[bytes]:
    return frozenset(alphabet.fold(" ".join(function_words.OTHER_SCRIPTS.values())).split())
