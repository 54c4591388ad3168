"""A query's text → its terms. No character is syntax, and nothing here raises."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ...limits import MAX_QUERY_CHARS, MAX_QUERY_WORDS
from .. import alphabet
from ..languages import language as languages
from . import values, words
from .dates import Day
from .terms import Term

# Unspaced letters are masked as § and combining marks as x, which keeps this readable and quick to compile.
_TOKEN = re.compile(
    r"""(?<![\w.:/@-]) (?: \+?\d+ | \(\+?\d+\) )
        (?: (?: \ ?-\ ? | \ ?\( | \)[ -]? | (?<=\)) | \ ) \d+ )+ (?:[.,]\d\d)? (?! \w | [.:/@,-]\w )  # grouped digits
      | [\w-]*+§[\w§-]*+ (?:\.\w++)*? \.[a-z][a-z0-9]{1,3}\b (?:\.\w++)*      # a file name in an unspaced script
      | §+
      | (?: (?<![\w./]) [./] )? \w+ (?: (?: [.@/\\:'+-] | /\. | (?<=\d),(?=\d) ) \w+ )*
        (?: \+\+ | (?<=\b[a-zA-Z])\# )?                                       # words, names, paths, C++ and C#
    """,
    re.VERBOSE,
)


@dataclass(frozen=True, slots=True)
class Query:
    terms: tuple[Term, ...]
    was_cut: bool
    width: float
    """Bytes of prepared text to a character, in the query's script."""


def parse(text: str, phrases: Sequence[str] = ()) -> Query:
    """Each phrase gives its words as terms, and one more term for the exact phrase."""
    text = " ".join([text, *phrases]) if phrases else text
    was_cut = len(text) > MAX_QUERY_CHARS
    text = _normal(text[:MAX_QUERY_CHARS])
    language = languages.detect(text)
    tokens = dict.fromkeys(text[token.start() : token.end()] for token in _TOKEN.finditer("".join(map(_mask, text))))
    candidates = [pair for token in tokens for pair in _terms(token, language, shouting=text.isupper())]
    counted = [term for term, is_function in candidates if not is_function] or [term for term, _ in candidates]
    distinct: dict[object, Term] = {}
    for term in counted:  # Two forms of one word are one word.
        first = term.needles[0]
        distinct.setdefault(alphabet.fold(term.label) if first.confirm else first.text, term)
    terms: list[Term] = []
    passes = 0
    for term in distinct.values():
        passes += 1 + len(term.pieces)
        if len(terms) == MAX_QUERY_WORDS or (terms and passes > 4 * MAX_QUERY_WORDS):
            was_cut = True
            break
        term = words.exact_first(term) if len(distinct) <= 2 else term
        # A capital in a sentence says little; in a name in code, or in a word on its own, it is meant.
        is_meant = len(distinct) == 1 or re.search("_|[a-zа-я][A-ZА-Я]", term.label)
        terms.append(words.verbatim_first(term) if is_meant else term)
    terms += [words.phrase(phrase) for phrase in phrases[:MAX_QUERY_WORDS] if alphabet.bare(phrase)]
    if language.latin == "vietnamese":
        terms += words.compounds(text, language)
    return Query(tuple(terms), was_cut, len(alphabet.encode(text)) / max(len(text), 1))


def _normal(text: str) -> str:
    """Composed, with typographic and full-width punctuation and foreign digits as ASCII."""
    chars = []
    for char in unicodedata.normalize("NFC", text):
        folded = alphabet.fold(char)
        is_letter = unicodedata.category(char)[0] in "LM" and folded != b"'"
        chars.append(char if is_letter or not folded.isascii() else folded.decode())
    return " ".join("".join(chars).split())


def _mask(char: str) -> str:
    if char.isascii():
        return char
    return "§" if alphabet.is_unspaced(char) else "x" if unicodedata.category(char)[0] == "M" else char


def _terms(token: str, language: languages.Language, *, shouting: bool) -> Iterator[tuple[Term, bool]]:
    """Each term of a token, and whether it is a function word."""
    if not alphabet.bare(token):
        return
    if all(map(alphabet.is_unspaced, token)):
        yield words.unspaced(token)
    elif value := _value(token):
        yield value, language.is_function_word(token)
    elif re.search("[ (]", token):  # Not one number after all: 2024-05-20 14.
        for part in re.split("[ ()]+", token):
            yield from _terms(part.strip("+-"), language, shouting=shouting)
    else:
        for word in re.split(r"[-/\\:+,]", token):
            for piece in filter(alphabet.bare, language.split_at_apostrophes(word)):
                # US and IT are names, unless the whole query is in capitals.
                is_name = len(piece) > 1 and piece.isupper() and not shouting and piece not in ("AND", "OR", "NOT")
                # The ending of 5-го or 1990-х goes with its number.
                is_ending = len(piece) <= 2 and piece.isalpha() and re.match(r"\d+-", token) is not None
                is_function = is_ending or (language.is_function_word(piece) and not is_name)
                yield _value(piece) or words.word(piece, language), is_function


def _value(token: str) -> Term | None:
    """The term for a token that is not plain words."""
    if iso := re.fullmatch(r"(\d{4})-(\d\d)-(\d\d)", token):
        date = values.whole(token)
        return date and replace(date, days=(Day(*map(int, iso.groups())),))
    if term := values.number(token) or values.whole(token):
        return term
    is_code = re.fullmatch(r"[\w-]*\d[\w-]*", token) and not re.fullmatch(r"\d+(-[^\W\d]+)+", token)
    return words.name(token) if is_code or re.fullmatch(r"\w*_\w*", token) else None
