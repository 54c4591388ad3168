"""Which words of a query are function words, and what other forms each of the rest has."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import snowballstemmer  # It hands the work to PyStemmer's C code, where that is installed.

from .._util.encoding import shared_start
from . import alphabet, word_lists

UNSPACED_FUNCTION_WORDS = re.compile("|".join(word_lists.UNSPACED_FUNCTION_WORDS.split()))
_LATIN_FUNCTION_WORDS = {language: set(words.split()) for language, words in word_lists.LATIN_FUNCTION_WORDS.items()}
_ALGORITHMS = frozenset(snowballstemmer.algorithms())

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
_ABBREVIATION_PLURAL = re.compile("([A-Z]{2,})e?s|((?:[bcdfghj-np-tv-xz]{2,3}u?|id)(?<!s))s")  # VMs, cpus
# The "van der" of van der Waals. It says nothing about the language of the words around the name.
_NAME_PARTICLES = re.compile(r"\b(?:(?:van|von|de|del|della|di|da|du|dos) )(?:(?:der|den|la|las|los|le) )?(?=[A-Z])")

# Russian. Snowball trims endings; fleeting vowels, short stems, verb suffixes and changing roots are ours.
_NOUN_ENDINGS = ["", *"а я у ю е и ы о ь й ом ем ой ей ою ею ью ов ев ам ям ах ях ами ями ьми".split()]
RUSSIAN_ENDINGS = frozenset(
    _NOUN_ENDINGS
    + "ый ий ая яя ое ее ые ие ого его ому ему ым им ую юю ых их ыми ими".split()
    + "ть ти л ла ло ли ет ешь ете ут ют ит ишь ите ат ят".split()
)
_CONSONANT = "[бвгджзклмнпрстфхцчшщ]"
_ADJECTIVAL = "(?:[ыио]й|[ая]я|[оеыи]е|[ое]го|[ое]му?|[ыи]м|[ыи]х|[ыи]ми|[ую]ю|ей)"  # нов-ый, нов-ого
# A verb's stem without the suffix that changes between its forms: требовал and требует, получил and получен.
_VERB = (
    rf"(.{{4,}}?)(?:(?:[ое]ва|[аеия])(?:ть|л[аои]?|в|вш{_ADJECTIVAL})|(?:[ое]ва|[аея])(?:нн{_ADJECTIVAL}|н[оы])"
    rf"|[уаея]?(?:ет|ете|ешь|ют|(?:ющ|ем){_ADJECTIVAL})|ит|ите|ишь|[ая]т|[уая]щ{_ADJECTIVAL})(?:с[яь])?"
)
_ALTERNATIONS = {"ст": "щ", "т": "ч", "д": "ж", "з": "ж", "с": "ш"}
"""How a verb's stem changes before -ен: оплатить and оплачен."""
# Up to two of them: во-шёл, пред-о-ставить.
_PREFIXES = re.compile("(?:во?|вы|воз|до|за|изо?|на|о|обо?|ото?|пере|по|подо?|пред?|при|про|ра[зс]|со?|у){0,2}")

_KOREAN_PARTICLES = frozenset(word_lists.KOREAN_PARTICLES.split())
_KOREAN_ENDING = f"(?:{'|'.join(sorted(_KOREAN_PARTICLES))}){{1,3}}"  # They stack: 에서는.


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
            return _lower(word, self.latin) in _LATIN_FUNCTION_WORDS[self.latin]
        return alphabet.fold(word) in _other_function_words()

    def split_at_apostrophes(self, word: str) -> list[str]:
        """Drops the 's, 'll and l' that lean on a word, and in Turkish a name's ending."""
        pieces = word.split("'")
        if self.latin == "turkish":
            return pieces[:1]
        return [piece for piece in pieces if len(piece) > 2] or pieces[:1]

    def forms(self, typed: str) -> Forms:
        script = _script(typed)
        if script == "HANGUL":
            return _korean_forms(typed)
        algorithm = self._of_latin_word(typed) if script == "LATIN" else _SCRIPTS.get(script, "")
        word = _lower(typed, algorithm)
        if script != "LATIN":
            word = alphabet.decode(alphabet.fold(word))
        stem = _stemmer(algorithm)
        if algorithm == "russian":
            return _russian_forms(word, stem)
        root = stem(word)
        starts, proclitics = {_start(word, root)}, _PROCLITICS.get(script, ())
        if proclitics:
            starts.add(root if root in word and len(root) >= _MIN_START else _start(_ARTICLE.sub("", word), root))
        whole = _english_forms(typed, root) if algorithm == "english" else []
        if typed.isascii():  # It may be English in any query: what showed another language may have been a name.
            starts |= _english_starts(typed.lower())
        folded_root = alphabet.fold(root)

        def includes(other: str) -> bool:
            return alphabet.fold(stem(other)) == folded_root

        return Forms(starts, whole, frozenset([""]), includes, proclitics)

    def _of_latin_word(self, word: str) -> str:
        """In an English query, a word with a letter of another language is of that language: Müller."""
        if self.latin != "english":
            return self.latin
        return next((language for language in _TELLING_LETTERS if _has_telling_letter(word, language)), "english")


def detect(query: str) -> Language:
    """English, unless two words show another language, as its function words or by a letter of its own."""
    words = set(re.findall(r"[^\W\d_]+|¿", _NAME_PARTICLES.sub("", query)))
    lower = {word.lower() for word in words}
    english_words = _LATIN_FUNCTION_WORDS["english"]

    def evidence(language: str) -> int:
        found = lower & _LATIN_FUNCTION_WORDS[language]
        if language == "english":
            return max(len(found), 1)
        telling = [word for word in words if _has_telling_letter(word, language)]
        # Names are foreign in any language, so they count only beside a function word that English lacks.
        # That has to be in lower case, or it may be a part of the name: El Niño.
        if not (found & words) - english_words:
            return len({word for word in telling if not word[0].isupper()})
        return len(found | {word.lower() for word in telling})

    return Language(max(_LATIN_FUNCTION_WORDS, key=evidence))  # English is the first, so it wins a tie.


def _has_telling_letter(word: str, language: str) -> bool:
    return any(letter in word for letter in _TELLING_LETTERS.get(language, ""))


def is_korean(char: str) -> bool:
    return "가" <= char <= "힣"


def is_korean_ending(text: str) -> bool:
    return re.fullmatch(_KOREAN_ENDING, text) is not None


def _korean_forms(word: str) -> Forms:
    noun = _korean_noun(word)
    # One syllable starts too many words, so it is found only alone or with a particle.
    starts, bases = ([noun], []) if len(noun) > 1 else ([word], [noun])
    return Forms(starts, bases, _KOREAN_PARTICLES | {""}, lambda other: _korean_noun(other) == noun)


def _korean_noun(word: str) -> str:
    """The word without its particles: 서버 for 서버에서는, and 책 for 책을. Two syllables stay if they can."""
    found = re.fullmatch(f"(..+?){_KOREAN_ENDING}", word) or re.fullmatch(f"(.){_KOREAN_ENDING}", word)
    return found[1] if found else word


def _english_starts(word: str) -> set[str]:
    starts = {_start(word, _stemmer("english")(word))}
    if plural := re.fullmatch("(.{3,})ie[sd]", word):
        starts.add(f"{plural[1]}y")  # The stem of "policies" is "polici".
    return starts


def _english_forms(typed: str, stem: str) -> list[str]:
    """Those that trimming an ending cannot reach."""
    if plural := _ABBREVIATION_PLURAL.fullmatch(typed):
        return [plural[1] or plural[2]]
    families = _families(word_lists.ENGLISH_FORMS)
    return families.get(typed.lower()) or families.get(stem, [])


def _russian_forms(word: str, stem: Callable[[str], str]) -> Forms:
    own_stem = stem(word)
    root = shared_start(word, own_stem)
    starts = {root if len(root) >= _MIN_START else word}
    verb = _verb_stem(word)
    if verb:
        starts.add(verb)
        starts.update(verb.removesuffix(old) + new + "ен" for old, new in _ALTERNATIONS.items() if verb.endswith(old))
    # Snowball can take a noun for a verb and trim too much, so what a plain ending leaves counts as well.
    bases = {root, *(word.removesuffix(ending) for ending in _NOUN_ENDINGS if word.endswith(ending))}
    bases |= {other for base in bases for other in _with_fleeting_vowel(base, word in (base, f"{base}ь"))}
    bases = {base for base in (*bases, *_irregular_russian(word)) if len(base) > 1}

    def includes(other: str) -> bool:
        return stem(other) == own_stem or (verb is not None and _verb_stem(other) == verb)

    return Forms(starts, bases, RUSSIAN_ENDINGS, includes)


def _verb_stem(word: str) -> str | None:
    return match[1] if (match := re.fullmatch(_VERB, word)) else None


def _with_fleeting_vowel(base: str, has_no_ending: bool) -> list[str]:
    """The base with that vowel dropped or put in: заявок and заявк-, палец and пальц-, боец and бойц-."""
    found: list[str] = []
    # In a longer word, the vowel comes and goes only before these: заявок, палец, хребет.
    if len(base) > 4 and not re.search("(?:[кцнлрмб]|[бгкп][ое]?т)$", base):
        return found
    if re.search(rf"(?:{_CONSONANT}|ь)ск$|(.)\1$", base):  # Nor in город-ск-ой, or between doubled letters.
        return found
    if has_no_ending and (match := re.fullmatch(f"(.+)[ое]({_CONSONANT})", base)):  # пал-е-ц
        found += [match[1] + filler + match[2] for filler in ("", "ь", "й")]
    if match := re.fullmatch(f"(.*{_CONSONANT}|.+(?=й))[ьй]?({_CONSONANT})", base):  # пал-ь-ц, бо-й-ц
        found += [match[1] + vowel + match[2] for vowel in "ое"]
    return found


def _irregular_russian(word: str) -> list[str]:
    found = []
    for form, family in _families(word_lists.RUSSIAN_FORMS).items():
        if word.startswith(form) and word[len(form) :] in RUSSIAN_ENDINGS:
            found += family
    for root, family in _families(word_lists.RUSSIAN_ROOTS).items():
        if root in word:
            prefix, _, ending = word.rpartition(root)
            if re.sub("с[яь]$", "", ending) in RUSSIAN_ENDINGS and _PREFIXES.fullmatch(prefix):
                found += [prefix + other for other in family]
    return found


def _stemmer(algorithm: str) -> Callable[[str], str]:
    """A stemmer must not be shared between threads, and takes under a microsecond to make."""
    return snowballstemmer.stemmer(algorithm).stemWord if algorithm in _ALGORITHMS else str


def _start(word: str, stem: str) -> str:
    """What the word and its stem share: "polic" for policy, whose stem is "polici"."""
    shared = shared_start(alphabet.decode(alphabet.fold(word)), alphabet.decode(alphabet.fold(stem)))
    return shared if len(shared) >= _MIN_START else word


def _lower(word: str, language: str) -> str:
    return word.replace("İ", "i").replace("I", "ı" if language == "turkish" else "i").lower()


def _script(word: str) -> str:
    return unicodedata.name(word[-1:] or " ", "").partition(" ")[0].replace("COMBINING", "CYRILLIC")


@cache
def _other_function_words() -> frozenset[bytes]:
    return frozenset(alphabet.fold(" ".join(word_lists.OTHER_FUNCTION_WORDS.values())).split())


@cache
def _families(listing: str) -> dict[str, list[str]]:
    return {form: family for family in map(str.split, listing.split(",")) for form in family}
