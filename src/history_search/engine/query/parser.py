"""A query's text → its terms. Nothing here raises."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from urllib.parse import unquote

from ...limits import MAX_QUERY_CHARS, MAX_QUERY_WORDS
from .. import alphabet
from ..languages import language as languages
from . import dates, numbers, tokens, values, words
from .terms import Term

_MAX_TERMS_AND_PIECES = 4 * MAX_QUERY_WORDS
"""Each piece is a pass over the chat too."""
_OPERATORS = ("AND", "OR", "NOT")

_CODE = re.compile(r"(?![0-9]+(?:-[^\W\d]+)+$)[\w-]*[0-9][\w-]*|\w*_\w*")  # QX-4471 and max_count, but not 10-day.
_ABBREVIATED = re.compile(r"[A-Za-z]+(?:\.(?:[A-Z][a-z]+|[0-9]+))+")  # St.Petersburg, fig.3
_MEANT_CASE = re.compile("_|[a-zа-я][A-ZА-Я]")  # __str__, loadInvoice
_NUMBER_THEN_WORD = re.compile(r"[0-9., ]*[0-9]\n[^\W\d_]+")  # 512 MB
_WORD_THEN_NUMBER = re.compile(r"[^\W\d_]+\n[0-9][\w.]*")  # LH 0456, GPT 4o


@dataclass(frozen=True, slots=True)
class Query:
    terms: tuple[Term, ...]
    was_cut: bool
    width: float
    """Bytes of prepared text to a character, in the query's script."""
    text: str
    """As it was typed, up to the limit."""


@dataclass(frozen=True, slots=True)
class _Word:
    term: Term
    is_function_word: bool = False


def parse(text: str, phrases: Sequence[str] = ()) -> Query:
    """Each phrase gives its words as terms, and one more term for the exact phrase."""
    missing_phrases = [phrase for phrase in phrases if phrase not in text]
    typed = " | ".join([text, *missing_phrases])
    was_cut = len(typed) > MAX_QUERY_CHARS
    typed = typed[:MAX_QUERY_CHARS]
    text = tokens.clean(typed)
    language = languages.detect(text)
    distinct = _distinct(_joined_neighbours(list(_words(text, language))))
    terms = _within_limits(distinct)
    was_cut = was_cut or len(terms) < len(distinct)
    terms = [_best_spelling_first(term, len(distinct)) for term in terms]
    kept_phrases = (phrase for phrase in dict.fromkeys(phrases) if phrase in typed and alphabet.bare(phrase))
    terms += [_phrase(phrase, language) for phrase in islice(kept_phrases, MAX_QUERY_WORDS)]
    if language.latin == "vietnamese":
        terms += words.compounds(text, language)
    return Query(tuple(terms), was_cut, len(alphabet.encode(text)) / max(len(text), 1), typed)


def _distinct(found: list[_Word]) -> list[Term]:
    """Function words count only if there are no others, and two forms of one word are one word."""
    counted = [word for word in found if not word.is_function_word] or found
    distinct: dict[object, Term] = {}
    for word in counted:
        term = word.term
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


def _phrase(text: str, language: languages.Language) -> Term:
    label, cleaned = f'"{text}"', tokens.clean(text)
    found = [word.term for word in islice(_words(cleaned, language), 2)]
    # One value in quotes keeps its own edges: "report.pdf" is not in old_report.pdf.
    if len(found) == 1 and not found[0].exact:
        return Term(label, found[0].needles)
    return Term(label, words.phrase(text))


def _joined_neighbours(found: list[_Word]) -> list[_Word]:
    """For "512 MB" and "LH 0456", lets each word be found in a text that has them as one."""
    result = found[:1]
    for word in found[1:]:
        previous = result[-1]
        first, second = previous.term.label, word.term.label
        pair = f"{first}\n{second}"
        can_join = _NUMBER_THEN_WORD.fullmatch(pair) or _WORD_THEN_NUMBER.fullmatch(pair)
        may_be_code = first.isupper() or not previous.is_function_word  # A 320, but not "in 2026".
        if can_join and may_be_code and len(result) <= MAX_QUERY_WORDS:
            word = _with_glued_needle(word, first, second, finds_first=False)
            if len(first) == 1 and first.isalpha():  # One letter is not found as the start of a word.
                result[-1] = _with_glued_needle(previous, first, second, finds_first=True)
        result.append(word)
    return result


def _with_glued_needle(word: _Word, first: str, second: str, *, finds_first: bool) -> _Word:
    needle = values.glued_needle(first, second, finds_first=finds_first)
    return replace(word, term=replace(word.term, needles=(*word.term.needles, needle)))


def _words(text: str, language: languages.Language) -> Iterator[_Word]:
    is_shouted = text.isupper()
    known: dict[str, list[_Word]] = {}
    for part in dates.split(text, lambda month: words.word(month, language)):
        if isinstance(part, Term):
            yield _Word(part)
            continue
        for token in tokens.split(part):
            if token not in known:
                known[token] = list(_words_of_token(token, language, is_shouted))
            yield from known[token]


def _words_of_token(token: str, language: languages.Language, is_shouted: bool) -> Iterator[_Word]:
    if alphabet.is_emoji(token[0]):
        yield _Word(words.emoji(token))
    elif all(map(alphabet.is_unspaced, token)):
        yield _Word(*words.unspaced(token))
    elif token.startswith("-"):
        yield _Word(_flag(token, language))
    elif value := _value(token, language):
        yield _Word(value, language.is_function_word(token))
    elif re.search("[ (%]", token):  # Not one number after all, as in 2024-05 14; or encoded words.
        for part in re.split(r"[^\w.,-]+", unquote(token)):
            if alphabet.bare(part):
                yield from _words_of_token(part.strip("-"), language, is_shouted)
    else:
        for part in re.split(r"[-/\\:+,]", token):
            for text in filter(alphabet.bare, language.split_at_apostrophes(part)):
                term = _value(text, language) or replace(words.word(tokens.in_one_script(text), language), label=text)
                # US and IT are names, unless the whole query is in capitals.
                is_name = len(text) > 1 and text.isupper() and not is_shouted and text not in _OPERATORS
                # The ending of 5-м goes with its number.
                is_ending = len(text) <= 2 and text.isalpha() and re.match("[0-9]+-", token) is not None
                yield _Word(term, is_ending or (language.is_function_word(text) and not is_name))


def _flag(token: str, language: languages.Language) -> Term:
    term = values.flag(token)
    if re.fullmatch("-[a-zA-Z]{4,}", token):  # It may be a flag, such as -name, or a word after a dash.
        return replace(term, pieces=(words.word(token[1:], language),))
    return term


def _value(token: str, language: languages.Language) -> Term | None:
    """The term for a token that is not plain words."""
    if numbers.HASH.fullmatch(token):  # 1234567ab is no number with a unit.
        return words.name(token)
    term = numbers.number(token) or values.whole(token)
    if term is None:
        return words.name(token) if _CODE.fullmatch(token) else None
    if _ABBREVIATED.fullmatch(token):
        return replace(
            term, pieces=tuple(numbers.number(part) or words.word(part, language) for part in token.split("."))
        )
    return replace(term, needles=(*term.needles, *dates.short_date_needles(token)))
