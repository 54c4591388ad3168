"""A query's text → its tokens → its terms. Nothing here raises."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from urllib.parse import unquote

from ..._util import escapes
from ...limits import MAX_QUERY_CHARS, MAX_QUERY_WORDS
from .. import alphabet, languages
from . import dates, numbers, values, words
from .terms import Needle, Term

_MAX_TERMS_AND_PIECES = 4 * MAX_QUERY_WORDS
"""Each piece is a pass over the chat too."""
_OPERATORS = ("AND", "OR", "NOT")

_CODE = re.compile(r"(?![0-9]+(?:-[^\W\d]+)+$)[\w-]*[0-9][\w-]*|\w*_\w*")  # QX-4471 and max_count, but not 10-day.
_ABBREVIATED = re.compile(r"[A-Za-z]+(?:\.(?:[A-Z][a-z]+|[0-9]+))+")  # St.Petersburg, fig.3
_MEANT_CASE = re.compile("_|[a-zа-я][A-ZА-Я]")  # __str__, loadInvoice
_NUMBER_THEN_WORD = re.compile(r"[0-9., ]*[0-9]\n[^\W\d_]+")  # 512 MB
_WORD_THEN_NUMBER = re.compile(r"[^\W\d_]+\n[0-9][\w.]*")  # LH 0456, GPT 4o

# It runs on a masked copy, which keeps it readable and quick to compile: § stands for an unspaced letter, ¶ for an
# emoji, ¤ for half a flag, ¦ for what colours an emoji, and x for a combining mark or a link's percent escape.
_TOKEN = re.compile(
    r"""(?<![\w.:/@-]) (?![A-Z]{4}\ ) (?= (?:[A-Z\d]{4,5}\ ){0,3} (?:[A-Z]{1,4}\d|\d{1,4}[A-Z]) )
        [A-Z\d]{4,5} (?:\ [A-Z\d]{4,5}){2,9} (?:\ \d[A-Z\d]{0,2})?
        (?! [.:/@-]?\w )                                                    # GB00 TEST 1234 5600 78
      | \b [a-z]{2}\d\d \ [a-z\d]{4} (?:\ \d{4}){2,6} (?:\ \d{1,3})? \b     # An IBAN in small letters.
      | (?<![\w.:/@-]) (?: \+?\d+ | \(\+?\d+\) )
        (?: (?: \ ?-\ ? | \ ?\( | \)[ -]? | (?<=\)) | \ ) \d+ )+ (?:[.,]\d\d?)?
        (?! \w | [.:/@,-]\w )                                               # +7 (900) 555-01-42, 1 250,50
      | [\w-]*+§[\w§-]*+ (?:\.\w++)*? \.[a-z][a-z0-9]{1,3}\b (?:\.\w++)*    # 报告.pdf
      | §+                                                                  # 发票
      | ¤{1,2} | ¶ (?: ¦* \u200d ¶ )*                                       # 🇩🇪, 🚀
      | (?<![\w)\]-]) --? [a-zA-Z] [a-zA-Z0-9]*+ (?:[_-][a-zA-Z0-9]++)*+ (?![\w@/]|\.\w)     # --dry-run
      | (?<!\w) \+ \d{7,} \b                                                # +12025550143
      | (?: (?<![\w./]) [./] )? \w+ (?: (?: [.@/\\:'+-] | /\. | (?<=\d),(?=\d) ) \w+ )*
        (?: \+\+ | (?<=\b[a-zA-ZсС])\# )?                                   # words, names, paths, C++ and C#
    """,
    re.VERBOSE,
)
_EMOJI_JOINER = "\u200d"
_REGIONAL_LETTERS = range(0x1F1E6, 0x1F200)
_SKIN_TONES = range(0x1F3FB, 0x1F400)

# https:// or C:\, but not postgres://, which names a thing.
_SCHEME_OR_DRIVE = re.compile(r"\b(?:(?:https?|s?ftps?|wss?|ssh|git)://|[a-z]:(?:/|\\+))(?=\w)", re.IGNORECASE)
_WINDOWS_PATH = re.compile(r"\W?(?:[a-zA-Z]:|\\|\.{1,2}|~|%\w+%)\\")  # C:\data, .\build
_REGEX_SIGN = re.compile(r"^\W*\\b|\\[bdswBDSW](?!\w)|\\[.(\[]|\(\?|\[\^?\w-\w")  # \bword, \d+, 10\.0, (?i), [a-z]
# The same signs, with a count after them: \d{3}, [a-z]{2,}.
_REGEX_SYNTAX = re.compile(r"(?:\\[bdswntBDSW]|\[\^?(?:\w-\w)+[^\]]*\])(?:\{[0-9,]+\})?|\(\?(?:[aimsx]+|P?<\w+>)")

# A Latin name or a number with an ending in another script or after an apostrophe: Dockerом, 8080입니다, main.py's.
_GLUED = re.compile(
    r"(?P<value>.*[0-9A-Za-z])(?P<mark>['-]?)(?P<tail>(?:[^\W\x00-\u024f\u1e00-\u1eff]+|(?<=')[^\W\d]+))"
)
_NUMERAL_ENDINGS = frozenset("го му ом ой ый ая ое ые ых ми ти й я е х ю".split())  # 5го, 1990х
_LONGEST_UNIT = 3
"""More letters after a number are a word of their own: 1500руб is a quantity, 1500рублей a number and a word."""
# A full stop with no space after it: ул.Садовая, д.5. The dot of пример.рф is a part of the name.
_UNSPACED_STOP = re.compile(r"[а-яё]+(?:\.(?!(?:рф|рус|бел|укр)$)(?:[а-яё]+|[0-9]+[а-я]?))+", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Query:
    terms: tuple[Term, ...]
    was_cut: bool
    width: float
    """Bytes of prepared text to a character, in the query's script."""
    text: str
    """As it was typed, up to the limit."""


@dataclass(frozen=True, slots=True)
class _Reader:
    """Reads each token in the light of the whole query."""

    language: languages.Language
    is_shouted: bool
    is_about_money: bool

    def terms(self, text: str) -> Iterator[Term]:
        for part in dates.split(text, self._word):
            if isinstance(part, Term):
                yield part
            else:
                for token in _tokens(part):
                    yield from self._terms_of_token(token)

    def _terms_of_token(self, token: str) -> Iterator[Term]:
        if alphabet.is_emoji(token[0]):
            yield words.emoji(token)
        elif all(map(alphabet.is_unspaced, token)):
            yield words.unspaced(token)
        elif token.startswith("-"):
            may_be_word = re.fullmatch("-[a-zA-Z]{4,}", token)  # A flag, such as -name, or a word after a dash.
            yield replace(values.flag(token), pieces=(self._word(token[1:]),) if may_be_word else ())
        elif value := self._value(token):
            yield replace(value, is_function_word=self.language.is_function_word(token))
        elif re.search("[ (%]", token):  # Not one number after all, as in 2024-05 14; or encoded words.
            for part in filter(alphabet.bare, re.split(r"[^\w.,-]+", unquote(token))):
                yield from self._terms_of_token(part.strip("-"))
        else:
            for part in re.split(r"[-/\\:+,]", token):
                for text in filter(alphabet.bare, self.language.split_at_apostrophes(part)):
                    term = self._value(text) or self._word(text)
                    yield replace(term, is_function_word=self._is_function_word(text, token))

    def _is_function_word(self, text: str, token: str) -> bool:
        # US and IT are names, unless the whole query is in capitals.
        is_name = len(text) > 1 and text.isupper() and not self.is_shouted and text not in _OPERATORS
        # The ending of 5-м goes with its number.
        is_ending = len(text) <= 2 and text.isalpha() and re.match("[0-9]+-", token) is not None
        return is_ending or (self.language.is_function_word(text) and not is_name)

    def _word(self, text: str) -> Term:
        return replace(words.word(_in_one_script(text), self.language), label=text)

    def _value(self, token: str) -> Term | None:
        """The term for a token that is not plain words."""
        if token.isalpha():
            return None
        if values.is_mac_or_uuid(token):
            return Term(token, tuple(values.serial_needles(token)))
        if numbers.HASH.fullmatch(token):  # 1234567ab is no number with a unit.
            return words.name(token)
        if " " in token and re.search("[a-zA-Z]", token):  # One code in groups, or several codes.
            pieces = (self._value(group) or self._word(group) for group in dict.fromkeys(token.split()))
            return Term(token, tuple(values.serial_needles(token)), pieces=tuple(pieces))
        term = numbers.number(token, is_money=self.is_about_money) or values.whole(token)
        if term is None:
            return words.name(token) if _CODE.fullmatch(token) else None
        if _ABBREVIATED.fullmatch(token):
            return replace(term, pieces=tuple(numbers.number(part) or self._word(part) for part in token.split(".")))
        return _with_needles(term, *dates.short_date_needles(token))


def parse(text: str, phrases: Sequence[str] = ()) -> Query:
    """Each phrase gives its words as terms, and one more term for the exact phrase."""
    missing_phrases = [phrase for phrase in phrases if phrase not in text]
    typed = " | ".join([text, *missing_phrases])
    was_cut = len(typed) > MAX_QUERY_CHARS
    typed = typed[:MAX_QUERY_CHARS]
    text = _clean(typed)
    language = languages.detect(text)
    reader = _Reader(language, is_shouted=text.isupper(), is_about_money=numbers.MONEY.search(typed) is not None)
    distinct = _distinct(_joined_neighbours(list(reader.terms(text))))
    terms = _within_limits(distinct)
    was_cut = was_cut or len(terms) < len(distinct)
    terms = [_best_spelling_first(term, len(distinct)) for term in terms]
    quoted = (phrase for phrase in dict.fromkeys(phrases) if phrase in typed)
    kept_phrases = (phrase for phrase in quoted if alphabet.bare(escapes.decode(phrase)))
    terms += [_phrase(phrase, reader) for phrase in islice(kept_phrases, MAX_QUERY_WORDS)]
    if language.latin == "vietnamese":
        terms += words.compounds(text, language)
    return Query(tuple(terms), was_cut, len(alphabet.encode(text)) / max(len(text), 1), typed)


def _distinct(found: list[Term]) -> list[Term]:
    """Function words count only if there are no others, and two forms of one word are one word."""
    distinct: dict[object, Term] = {}
    for term in [term for term in found if not term.is_function_word] or found:
        distinct.setdefault(term.days or term.stem or alphabet.fold(term.label), term)
    return list(distinct.values())


def _within_limits(terms: list[Term]) -> list[Term]:
    size = 0
    for count, term in enumerate(terms):
        size += 1 + len(term.pieces)
        if count == MAX_QUERY_WORDS or (count and size > _MAX_TERMS_AND_PIECES):
            return terms[:count]
    return terms


def _best_spelling_first(term: Term, terms_in_query: int) -> Term:
    if terms_in_query <= 2:
        term = words.exact_first(term)
    # A capital in a sentence says little; in a name in code, or in a word on its own, it is meant.
    if terms_in_query == 1 or _MEANT_CASE.search(term.label):
        term = words.verbatim_first(term)
    return term


def _phrase(text: str, reader: _Reader) -> Term:
    label = f'"{text}"'
    found = list(islice(reader.terms(_clean(text)), 2))
    # One value in quotes keeps its own edges: "report.pdf" is not in old_report.pdf.
    if len(found) == 1 and not found[0].exact:
        return Term(label, found[0].needles)
    return Term(label, words.phrase(escapes.decode(text)))


def _joined_neighbours(found: list[Term]) -> list[Term]:
    """For "512 MB" and "LH 0456", lets each word be found in a text that has them as one."""
    result = found[:1]
    for word in found[1:]:
        previous = result[-1]
        first, second = previous.label, word.label
        pair = f"{first}\n{second}"
        can_join = _NUMBER_THEN_WORD.fullmatch(pair) or _WORD_THEN_NUMBER.fullmatch(pair)
        may_be_code = first.isupper() or not previous.is_function_word  # A 320, but not "in 2026".
        if can_join and may_be_code and len(result) <= MAX_QUERY_WORDS:
            word = _with_needles(word, values.glued_needle(first, second, finds_first=False))
            if len(first) == 1 and first.isalpha():  # One letter is not found as the start of a word.
                result[-1] = _with_needles(previous, values.glued_needle(first, second, finds_first=True))
        result.append(word)
    return result


def _with_needles(term: Term, *needles: Needle) -> Term:
    return replace(term, needles=(*term.needles, *needles))


def _clean(text: str) -> str:
    """Composed, with ASCII punctuation and digits, and without escapes, a regular expression's syntax or a scheme."""
    text = _SCHEME_OR_DRIVE.sub(" ", " ".join(map(_without_regex_syntax, escapes.decode(text, links=False).split())))
    text = re.sub("(?<=[0-9]) ?— ?(?=[0-9])", "-", text)  # 3—10 марта
    text = re.sub("(?<=[0-9])(?: ?× ?| [xх] |[*])(?=[0-9])", "x", text)  # 160 × 200
    text = "".join(map(_plain, unicodedata.normalize("NFC", text)))
    return " ".join(re.sub(r"(?<=[^\W\d])\^(?=[0-9])", "", text).split())  # м²


def _tokens(text: str) -> Iterator[str]:
    masked = list(map(_mask, text))
    for start, stop, _ in escapes.in_links(text):
        masked[start:stop] = "x" * (stop - start)
    for found in _TOKEN.finditer("".join(masked)):
        token = text[found.start() : found.end()]
        if not alphabet.bare(token):
            continue
        if _UNSPACED_STOP.fullmatch(token) and not re.fullmatch(r"(?:\w\.)+[^\W\d]", token):  # But not т.е.
            yield from token.split(".")
        else:
            yield from _without_ending(token)


def _in_one_script(word: str) -> str:
    """A word that has stray look-alikes of the other script, such as «cчет» with a Latin c, without them."""
    latin, cyrillic = re.findall("[a-z]", word.lower()), re.findall("[а-яё]", word.lower())
    if not latin or not cyrillic:
        return word
    for strays in sorted((latin, cyrillic), key=len):
        if all(letter in alphabet.TWINS for letter in strays):
            old, new = "".join(strays), "".join(alphabet.TWINS[letter] for letter in strays)
            return word.translate(str.maketrans(old + old.upper(), new + new.upper()))
    return word


@lru_cache(maxsize=4_096)
def _plain(char: str) -> str:
    folded = alphabet.fold(char)
    is_letter = unicodedata.category(char)[0] in "LM" and folded != b"'"
    if is_letter or not folded.isascii() or char == _EMOJI_JOINER or ord(char) in _SKIN_TONES:
        return char
    return folded.decode()


@lru_cache(maxsize=4_096)
def _mask(char: str) -> str:
    if char.isascii():
        return char
    if alphabet.is_unspaced(char):
        return "§"
    if alphabet.is_emoji(char):
        return "¤" if ord(char) in _REGIONAL_LETTERS else "¶"
    if char == "\ufe0f" or ord(char) in _SKIN_TONES:
        return "¦"
    return "x" if unicodedata.category(char)[0] == "M" else char


def _without_regex_syntax(chunk: str) -> str:
    if _WINDOWS_PATH.match(chunk) or not _REGEX_SIGN.search(chunk):
        return chunk
    return re.sub(r"\\(?=\W)", "", _REGEX_SYNTAX.sub(" ", chunk))


def _without_ending(token: str) -> list[str]:
    glued = _GLUED.fullmatch(token)
    if not glued:
        return [token]
    value, mark, tail = glued.groups()
    if mark == "'":
        is_ending = re.search("[0-9._]", value) is not None or not tail.isascii()  # Not O'Brien.
    elif value[-1].isdigit():
        is_ending = tail in _NUMERAL_ENDINGS or languages.is_korean_ending(tail)
    else:
        is_ending = (tail in languages.RUSSIAN_ENDINGS and len(value) > len(tail)) or languages.is_korean_ending(tail)
    if is_ending:
        return [value]
    is_unit = len(tail) <= _LONGEST_UNIT and not languages.is_korean(tail[0])
    return [value, tail] if re.fullmatch("[0-9.,]+", value) and not is_unit else [token]
