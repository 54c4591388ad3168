"""Terms for words and for names in code, which match at the start of a word."""

import re
from dataclasses import replace
from functools import cache
from itertools import groupby, pairwise

from ..._util.encoding import shared_start
from ...limits import MAX_QUERY_WORDS
from .. import alphabet
from ..blocks import HUMP_LETTERS
from ..languages import language as languages
from .terms import Needle, Term, confirmed_by

_HUMP = re.compile(r"(?<=[a-zа-яё0-9])(?=[A-ZА-ЯЁ])|(?<=[A-ZА-ЯЁ])(?=[A-ZА-ЯЁ][a-zа-яё]{2})")
_THAI_LETTER = re.compile(r"[\u0e40-\u0e44]?.[\u0e30-\u0e3a\u0e47-\u0e4e]*")

OTHER_FORM = 0.85
"""The quality of a match that is the same word with another ending."""
LONGER_WORD = 0.4
"""The quality of a word that merely starts the same."""
_PART_OF_NAME = 0.8
_RESPELLED = 0.35
_ACRONYM_LETTERS = 4
_SMALL, _CAPITAL = (b"%b-%b%b-%b%b" % tuple(map(alphabet.encode, ends)) for ends in ("azаяё", "AZАЯЁ"))
_PART = rb"(?:[%b]{2,}(?![%b])|.[%b]*+)" % (_CAPITAL, _SMALL, _SMALL)
_confirm_hump = confirmed_by(rb"(?:(?<=[%b])|(?<=[%b0-9])(?=.[%b]))%b" % (_SMALL, _CAPITAL, _SMALL, _PART))


def word(text: str, language: languages.Language) -> Term:
    typed = alphabet.bare(text)
    if len(text) == 1 and not _is_syllable(text):
        return Term(text, (Needle(b" %b " % typed),))
    forms = language.forms(text)
    starts = sorted(
        {alphabet.bare(start) for start in forms.starts}, key=lambda start: (not typed.startswith(start), start)
    )
    starts = [start for start in starts if not any(start != other and start.startswith(other) for other in starts)]
    bases, endings = {alphabet.bare(base) for base in forms.bases}, _folded(forms.endings)
    needles = [Needle(b" " + start) for start in starts]
    whole = {base + ending for base in bases for ending in endings}
    needles += _whole_words(sorted(base for base in bases if not base.startswith(tuple(starts))), whole)
    parts = [alphabet.bare(part) for part in _HUMP.split(text)]
    if len(parts) > 1:
        needles += [Needle(b" " + b" ".join(parts)), *_inside_names(parts)]
    else:
        needles += _inside_names(starts[:1])
    known: dict[bytes, float] = {typed: 1.0, b" ".join(parts): 1.0}

    def quality(found: bytes) -> float:
        if found not in known:
            is_form = found in whole or (len(found) < 200 and forms.includes(alphabet.decode(found)))
            known[found] = OTHER_FORM if is_form else LONGER_WORD
        return known[found]

    return Term(text, tuple(needles), b" %b " % typed, quality)


def name(text: str) -> Term:
    """max_retry_count, QX-4471 or a hash: its parts in order, however they are joined, and with no ending trimmed."""
    parts = alphabet.bare(text).split()
    # With parts, a last number is whole: QX-4471 is not QX-44710.
    end = b" " if len(parts) > 1 and parts[-1][-1:].isdigit() else b""
    spaced, joined = b" ".join(parts), b"".join(parts)
    needles = [Needle(b" " + spaced + end)]
    if len(parts) > 1 and not any(a[-1:].isdigit() and b[:1].isdigit() for a, b in pairwise(parts)):
        needles.append(Needle(b" " + joined + end))
    if not end:
        needles += _inside_names(parts)
    return Term(text, tuple(needles), b" %b " % spaced, lambda found: 1.0 if found in (spaced, joined) else LONGER_WORD)


def phrase(text: str) -> Term:
    """These words in this order, with no ending trimmed."""
    return Term(f'"{text}"', (Needle(b" %b " % alphabet.bare(text)),))


def exact_first(term: Term) -> Term:
    """With few words in a query there are many equals, and "cat" must not drown among a thousand "category"."""
    if not term.exact:
        return term
    others = (needle._replace(promise=LONGER_WORD) for needle in term.needles)
    return replace(term, needles=(Needle(term.exact), *others))


def verbatim_first(term: Term) -> Term:
    """For a name typed with capitals or underscores: `__str__` and `Meta` come well before "str" and "meta"."""
    typed = alphabet.encode(term.label)
    if not term.quality or not re.search(rb"[_%b]" % _CAPITAL, typed):
        return term
    edge = _SMALL + _CAPITAL + b"0-9_"
    whole = Needle(typed, None, confirmed_by(rb"(?<![%b])%b(?![%b])" % (edge, re.escape(typed), edge)))
    others = (needle._replace(quality=needle.quality * _RESPELLED) for needle in term.needles)
    return replace(term, needles=(whole, *others))


def unspaced(text: str) -> tuple[Term, bool]:
    """The term for a run of an unspaced script, and whether the run is only function words.

    If the chat doesn't hold it whole, its pairs of letters stand in for its words.
    """
    phrases = languages.UNSPACED_FUNCTION_WORDS.sub(" ", text).split()
    pairs = {}
    for phrase in phrases:
        letters = _THAI_LETTER.findall(phrase)
        for first, second in zip(letters, letters[1:] or [""], strict=False):
            pairs[first + second] = _phrase(first + second)
    pieces = tuple(term for pair, term in pairs.items() if pair != text)[: 3 * MAX_QUERY_WORDS]
    return _phrase(text, pieces), not phrases


def compounds(text: str, language: languages.Language) -> list[Term]:
    """Vietnamese writes a word's syllables apart, so each pair of neighbours may be a word."""
    pairs = [pair for pair in pairwise(re.findall(r"\w+", text)) if not all(map(language.is_function_word, pair))]
    needles = dict.fromkeys(
        b" %b %b " % (alphabet.bare(first), alphabet.bare(second)) for first, second in pairs[:MAX_QUERY_WORDS]
    )
    return [Term("", (Needle(needle),)) for needle in needles]


def _phrase(text: str, pieces: tuple[Term, ...] = ()) -> Term:
    return Term(text, (Needle(alphabet.encode(text).translate(alphabet.WORDS)),), pieces=pieces, is_phrase=True)


def _is_syllable(char: str) -> bool:
    return "\uac00" <= char <= "\ud7a3"


def _inside_names(parts: list[bytes]) -> list[Needle]:
    """Invoice in loadInvoiceTotals and Server in HTTPServer; and, if short enough for an acronym, URL in parseURL."""
    title = b"".join(part[:1].translate(alphabet.UPPER) + part[1:] for part in parts)
    if title[:1] == parts[0][:1]:
        return []
    needles = [Needle(title, None, _confirm_hump, _PART_OF_NAME, hump=title[:HUMP_LETTERS])]
    if len(title) <= _ACRONYM_LETTERS:
        upper = title.translate(alphabet.UPPER)
        needles.append(Needle(upper, None, _confirm_hump, _PART_OF_NAME, hump=upper[:HUMP_LETTERS]))
    return needles


def _whole_words(bases: list[bytes], whole: set[bytes]) -> list[Needle]:
    """Needles for the whole words that begin with these bases. Bases that start alike share one pass."""

    def confirm(view: bytes, at: int) -> tuple[int, int] | None:
        stop = view.find(b" ", at + 1)
        return (at + 1, stop) if view[at + 1 : stop] in whole else None

    if all(form in bases for form in whole if form.startswith(tuple(bases))):
        return [Needle(b" %b " % base) for base in bases]
    groups = [list(group) for _, group in groupby(bases, key=lambda base: base[:3])]
    return [Needle(b" " + shared_start(group[0], group[-1]), confirm=confirm) for group in groups]


@cache
def _folded(endings: frozenset[str]) -> frozenset[bytes]:
    return frozenset(map(alphabet.bare, endings))
