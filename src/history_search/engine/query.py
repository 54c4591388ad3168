"""A query's text → its terms. No character is syntax, and nothing here raises."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from ..limits import MAX_QUERY_CHARS, MAX_QUERY_WORDS
from . import alphabet, languages, values, words
from .terms import Term

_UNSPACED_RUN = re.compile(f"[{alphabet.UNSPACED}]+")
_TOKEN = re.compile(
    rf"""(?P<number> (?<![\w.:/@-]) (?: \+?\d+ | \(\+?\d+\) ) (?: (?:\ ?-\ ?|\ |\ ?\(|\)[ -]?|(?<=\))) \d+ )+ (?:[.,]\d\d)?
                    (?![^\W{alphabet.UNSPACED}]|[.:/@,-]\w) )
      | (?P<unspaced> [{alphabet.UNSPACED}]+ (?![{alphabet.UNSPACED}]|[\w-]*\.[a-zA-Z]) )
      | (?: (?<![\w./]) (?:\.|/) )? WORD+ (?: (?: [.@/\\:'+-] | /\. | (?<=\d),(?=\d) ) WORD+ )* (?: \+\+ | (?<=\b[a-zA-Z])\# )?
    """.replace("WORD", f"(?:[^\\W{alphabet.UNSPACED}]|[{alphabet.UNSPACED}](?=[\\w-]*\\.[a-zA-Z]))"),
    re.VERBOSE,
)
_AMOUNT = re.compile(
    r"(\d{1,3}(?:([ ,'])\d{3})(?:\2\d{3})*|\d{1,3}(?:\.\d{3}){2}|\d{4,}|\d{1,3}\.\d{3}(?=,))(?:[.,](\d\d))?"
)


@dataclass(frozen=True, slots=True)
class Query:
    terms: tuple[Term, ...]
    was_cut: bool
    width: float
    """Bytes of prepared text to a character, in the query's script."""


def parse(text: str) -> Query:
    was_cut = len(text) > MAX_QUERY_CHARS
    text = _normal(text[:MAX_QUERY_CHARS])
    # Python's \w leaves out the marks that Indic and Arabic words are made with, so they are masked as letters.
    masked = "".join("x" if _is_spaced_mark(char) else char for char in text)
    tokens = [(match.lastgroup, text[match.start() : match.end()]) for match in _TOKEN.finditer(masked)]
    language = languages.detect(text)
    candidates = [pair for kind, token in tokens for pair in _terms(kind, token, language, shouting=text.isupper())]
    counted = [term for term, is_function in candidates if not is_function] or [term for term, _ in candidates]
    unique = {(term.needles[0].text, term.needles[0].confirm and term.label.casefold()): term for term in counted[::-1]}
    terms, budget = [], 4 * MAX_QUERY_WORDS
    for term in [term for term in counted if term in unique.values()]:
        budget -= 1 + len(term.pieces)
        if len(terms) == MAX_QUERY_WORDS or (terms and budget < 0):
            was_cut = True
            break
        term = words.exact_first(term) if len(counted) <= 2 else term
        # A capital in a sentence says little; in a name in code, or in a word on its own, it is meant.
        is_meant = len(counted) == 1 or re.search("_|[a-zа-я][A-ZА-Я]", term.label)
        terms.append(words.verbatim_first(term) if is_meant else term)
    if language.latin == "vietnamese":
        terms += words.compounds(text, language)
    return Query(tuple(terms), was_cut, len(alphabet.encode(text)) / max(len(text), 1))


def _normal(text: str) -> str:
    """Composed, with typographic and full-width punctuation and foreign digits as ASCII."""
    chars = []
    for char in unicodedata.normalize("NFC", text):
        folded = alphabet.fold(char)
        if unicodedata.category(char)[0] in "LM" and folded != b"'":
            chars.append(char)
        else:
            chars.append(folded.decode() if folded.isascii() else char)
    return " ".join("".join(chars).split())


def _is_spaced_mark(char: str) -> bool:
    return unicodedata.category(char)[0] == "M" and not _UNSPACED_RUN.match(char)


def _terms(
    kind: str | None, token: str, language: languages.Language, *, shouting: bool
) -> Iterator[tuple[Term, bool]]:
    """Each term of a token, and whether it is a function word."""
    if not alphabet.encode(token).translate(alphabet.WORDS).strip():
        return
    if kind == "unspaced":
        yield from words.unspaced(token)
    elif value := _value(token, language):
        yield value, False
    else:
        for word in re.split(r"[-/\\:+,]", token):
            for piece in language.split_at_apostrophes(word):
                if value := _value(piece, language):
                    yield value, False
                elif alphabet.encode(piece).translate(alphabet.WORDS).strip():
                    # US and IT are names, unless the whole query is in capitals.
                    is_name = len(piece) > 1 and piece.isupper() and not shouting and piece not in ("AND", "OR", "NOT")
                    yield words.word(piece, language), language.is_function_word(piece) and not is_name


def _value(token: str, language: languages.Language) -> Term | None:
    """The term for a token that is not plain words."""
    if token.isdecimal():
        return values.number(token, token)
    groups = re.findall(r"\d+", token)
    if amount := _AMOUNT.fullmatch(token):
        apart = " " in token and not any(group.startswith("0") for group in groups) and not amount[3]
        return values.number(token, re.sub(r"\D", "", amount[1]), amount[3] or "", _numbers(groups) if apart else ())
    if re.fullmatch(r"[\d ()+-]+", token) and not re.fullmatch(r"\d{4}-\d\d(-\d\d)?|\d\d?-\d\d?-\d{4}", token):
        # Digits with only spaces between them may be several numbers, and two years a range.
        apart = re.fullmatch(r"[\d ]+|\d{4}-\d{4}", token) is not None
        if apart or len("".join(groups)) >= 6:
            return values.number(token, "".join(groups), pieces=_numbers(groups) if apart else ())
    if " " in token or "(" in token:
        pieces = [term for part in re.split(r"[ ()]+", token) if part and (term := _value(part.strip("+-"), language))]
        return values.whole(token, token, tuple(pieces))
    if re.fullmatch(r"\d+,\d\d?", token):
        return values.number(token, *token.split(","), _numbers(groups))
    if re.search(r"[.@]|^/|[/\\].*[/\\]|\d[:/]\d|[+#]$|^[\d-]+$", token) and "," not in token:
        # With no such path or host:port in the chat, the file or the host alone is worth showing.
        parts = [re.split(r"[/\\]", token)[-1]] if re.search(r"[/\\]", token) else token.split(":")
        pieces = [term for part in parts if part != token and "." in part and (term := _value(part, language))]
        return values.whole(token, token, tuple(pieces))
    is_code = re.fullmatch(r"[\w-]+", token) and groups and not re.fullmatch(r"\d+(-[^\W\d]+)+", token)
    if is_code or re.fullmatch(r"\w*_\w*", token):
        return words.name(token) if re.search(r"[^\W_]", token) else None
    return None


def _numbers(groups: list[str]) -> tuple[Term, ...]:
    return tuple(values.number(group, group) for group in list(dict.fromkeys(groups))[:MAX_QUERY_WORDS])
