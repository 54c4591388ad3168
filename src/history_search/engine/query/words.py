"""Terms for words and for names in code, which match at the start of a word, and for exact phrases."""

import re
from dataclasses import replace
from functools import cache
from itertools import groupby, pairwise

from ..._util.encoding import shared_start
from ...limits import MAX_QUERY_WORDS
from .. import alphabet, languages
from ..blocks import CAMEL_LETTERS
from . import numbers, values
from .terms import Needle, Span, Term, Views, loose, matching_around, matching_at, word_span

OTHER_FORM = 0.85
"""The quality of a match that is the same word with another ending: nearly as good, but the typed form wins a tie."""
LONGER_WORD = 0.4
"""The quality of a word that merely starts the same. Two of them count for less than the word itself."""
_PART_OF_NAME = 0.8
"""Invoice in loadInvoiceTotals is the word itself, but in code that may be about something else."""
_OTHER_CASE = 0.35
"""For a name typed with capitals or underscores, any other spelling counts for less than even a longer word."""
_ACRONYM_LETTERS = 4
_LONGEST_FORM = 200
"""In bytes. A longer run of letters is not worth stemming."""

# Where a part of a name starts: load|Invoice, HTTP|Server.
_CAMEL_BOUNDARY = re.compile(r"(?<=[a-zа-яё0-9])(?=[A-ZА-ЯЁ])|(?<=[A-ZА-ЯЁ])(?=[A-ZА-ЯЁ][a-zа-яё]{2})")
_CAMEL_PART = matching_at(
    "(?:(?<=[a-zа-яё])|(?<=[A-ZА-ЯЁ0-9])(?=.[a-zа-яё]))"  # After load, or after HTTP or utf8 if small letters follow.
    "(?:[A-ZА-ЯЁ]{2,}(?![a-zа-яё])|.[a-zа-яё]*+)",  # URL or Invoice.
    table=None,
)
_THAI_LETTER = r"[\u0e40-\u0e44]?.[\u0e30-\u0e3a\u0e47-\u0e4e]*"  # A consonant with its vowels: เสี้

_IN_BOTH_SCRIPTS = loose(alphabet.fold("".join(alphabet.LOOK_ALIKES))) + b"i "
"""A word of only these may be another word in the other script: "bot" and «вот». The i is Ukrainian too."""
_SAME_BY_CHANCE = 4
"""More letters than this don't spell a word in both, so a longer word is spared the check."""
_LATIN_LETTER = alphabet.regex("[a-hj-zA-HJ-Z]")
_RUSSIAN_LETTER = alphabet.regex("[а-яёА-ЯЁ]")

_PHRASE_GAP = 16
"""The most spaces and punctuation between two words of a phrase: enough for a line break and an indent."""


def word(text: str, language: languages.Language) -> Term:
    typed = alphabet.bare(text)
    if len(text) == 1 and not languages.is_korean(text):
        return Term(text, (_needle(b" %b " % typed),))
    forms = language.forms(text)
    starts = _shortest_starts({alphabet.bare(start) for start in forms.starts}, typed)
    bases = {alphabet.bare(base) for base in forms.bases}
    whole = {base + ending for base in bases for ending in _folded(forms.endings)}
    if forms.proclitics:
        needles = _after_proclitics(starts, [alphabet.bare(proclitic) for proclitic in forms.proclitics])
    else:
        needles = [_needle(b" " + start) for start in starts]
    other_bases = sorted(base for base in bases if not base.startswith(tuple(starts)))
    if forms.endings == {""}:
        needles += [_needle(b" %b " % base) for base in other_bases]
    else:
        needles += _whole_words(other_bases, whole)
    parts = [alphabet.bare(part) for part in _CAMEL_BOUNDARY.split(text)]
    if len(parts) > 1:
        needles += [_needle(b" " + b" ".join(parts)), *_inside_names(parts)]
    else:
        needles += _inside_names(starts[:1])
    known = {loose(typed): 1.0, loose(b" ".join(parts)): 1.0}

    def quality(found: bytes) -> float:
        key = loose(found)
        if key not in known:
            is_form = found in whole or (len(found) < _LONGEST_FORM and forms.includes(alphabet.decode(found)))
            known[key] = OTHER_FORM if is_form else LONGER_WORD
        return known[key]

    return Term(text, tuple(needles), stem=starts[0], exact=_needle(b" %b " % typed), quality=quality)


def name(text: str) -> Term:
    """max_retry_count, QX-4471 or a hash: its parts in order, however they are joined, and with no ending trimmed."""
    parts = alphabet.bare(text).split()
    spaced, joined = b" ".join(parts), b"".join(parts)
    exact = None
    if re.search(rb"[0-9]", joined) and not numbers.HASH.fullmatch(text):
        needles = values.code_needles(text)
    else:
        needles = [_needle(b" " + spelling) for spelling in dict.fromkeys([spaced, joined])]
        exact = _needle(b" %b " % spaced)
    if numbers.HASH.fullmatch(text):
        needles.append(values.short_hash_needle(text))
    needles += values.serial_needles(text)
    if len(parts) == 1 or not joined[-1:].isdigit():
        needles += _inside_names(parts)

    def quality(found: bytes) -> float:
        return 1.0 if loose(found).replace(b" ", b"") == loose(joined) else LONGER_WORD

    return Term(text, tuple(needles), stem=spaced, exact=exact, quality=quality)


def phrase(text: str) -> tuple[Needle, ...]:
    """These words in this order, with no ending trimmed. A comma may come between them, but no end of a sentence."""
    chunks = [chunk for chunk in alphabet.fold(text).split() if chunk.translate(alphabet.WORDS).strip()]
    words = [chunk.lstrip(b"\"'([{").rstrip(b"\"')]}.,;:!?") for chunk in chunks]
    pattern = rf"(?<![0-9{alphabet.LETTER}])(?!(?<=[0-9]\.)[0-9]){alphabet.escape(words[0])}"
    for before, following in zip(chunks, words[1:], strict=False):
        sentence_end = "" if re.search(rb"[.!?]\W*$", before) else ".!?"
        pattern += rf"[^0-9{alphabet.LETTER}\0{sentence_end}]{{1,{_PHRASE_GAP}}}{alphabet.escape(following)}"
    pattern += rf"(?![0-9{alphabet.LETTER}]|(?<=[0-9])\.[0-9])"
    # The longest of the first few words is likely the rarest, and leaves little to read before it.
    opening = words[:4]
    anchor = max(opening, key=len)
    hint = b"".join(opening).translate(alphabet.WORDS).replace(b" ", b"")
    confirm = matching_around(pattern, sum(len(word) + _PHRASE_GAP for word in opening), hint=hint)
    return (Needle(b" %b " % loose(anchor).strip(), confirm),)


def exact_first(term: Term) -> Term:
    """With few words in a query there are many equals, and "cat" must not drown among a thousand "category"."""
    if not term.exact:
        return term
    others = (needle._replace(expected=LONGER_WORD) for needle in term.needles)
    return replace(term, needles=(term.exact, *others))


def verbatim_first(term: Term) -> Term:
    """For a name typed with capitals or underscores: `__str__` and `Meta` come well before "str" and "meta"."""
    if not term.quality or not re.search("[_A-ZА-ЯЁ]", term.label) or term.label[0].isdigit():
        return term
    typed = alphabet.encode(term.label)
    edge = "[a-zа-яёA-ZА-ЯЁ0-9_]"
    verbatim = Needle(typed, matching_at(f"(?<!{edge}){alphabet.escape(typed)}(?!{edge})", table=None), table=None)
    others = (needle._replace(quality=needle.quality * _OTHER_CASE) for needle in term.needles)
    return replace(term, needles=(verbatim, *others))


def emoji(text: str) -> Term:
    """An emoji, a flag of two, or a family of several."""
    signs = alphabet.bare(text).split()
    # A skin tone between them is one more space.
    spellings = dict.fromkeys(b" %b " % gap.join(signs) for gap in (b"  ", b"   "))
    return Term(text, tuple(map(Needle, spellings)))


def unspaced(text: str) -> Term:
    """A run of an unspaced script. If the chat doesn't hold it whole, its pairs of letters stand in for its words."""
    phrases = languages.UNSPACED_FUNCTION_WORDS.sub(" ", text).split()
    pairs = {}
    for run in phrases:
        letters = re.findall(_THAI_LETTER, run)
        for first, second in zip(letters, letters[1:] or [""], strict=False):
            pairs[first + second] = _unspaced_run(first + second)
    pieces = tuple(term for pair, term in pairs.items() if pair != text)[: 3 * MAX_QUERY_WORDS]
    return replace(_unspaced_run(text), pieces=pieces, is_function_word=not phrases)


def compounds(text: str, language: languages.Language) -> list[Term]:
    """Vietnamese writes a word's syllables apart, so each pair of neighbours may be a word."""
    pairs = [pair for pair in pairwise(re.findall(r"\w+", text)) if not all(map(language.is_function_word, pair))]
    spellings = dict.fromkeys(
        b" %b %b " % (alphabet.bare(first), alphabet.bare(second)) for first, second in pairs[:MAX_QUERY_WORDS]
    )
    return [Term("", (_needle(spelling),)) for spelling in spellings]


def _needle(text: bytes) -> Needle:
    """For text as the WORDS view has it. It also finds a word with look-alikes in it: «cчет» with a Latin c."""
    if len(text.strip()) > _SAME_BY_CHANCE or loose(text).strip(_IN_BOTH_SCRIPTS):
        return Needle(loose(text))
    scripts = [script for script in (_LATIN_LETTER, _RUSSIAN_LETTER) if script.search(text)]

    def confirm(views: Views, at: int) -> Span | None:
        """It could be a word of the other script, so a true match has at least one letter of its own."""
        start, stop = word_span(views, at, text)
        return (start, stop) if scripts[0].search(views[None], start, stop) else None

    return Needle(loose(text), confirm if len(scripts) == 1 else None)


def _after_proclitics(starts: list[bytes], proclitics: list[bytes]) -> list[Needle]:
    """One pass for كتاب and والكتاب, and not one for each proclitic."""
    befores = tuple(b" " + proclitic for proclitic in (b"", *proclitics))
    bare, *others = sorted(starts, key=len)

    def confirm(views: Views, at: int) -> Span | None:
        view = views[alphabet.LOOSE]
        if not view.endswith(befores, 0, at):
            return None
        return view.rfind(b" ", 0, at) + 1, view.find(b" ", at)

    typed = [start for start in others if not (b" " + start).startswith(tuple(before + bare for before in befores))]
    return [Needle(loose(bare), confirm), *(_needle(b" " + start) for start in typed)]


def _shortest_starts(starts: set[bytes], typed: bytes) -> list[bytes]:
    """Without those that another one covers, and with the typed word's own first."""
    needed = [start for start in starts if not start.startswith(tuple(starts - {start}))]
    return sorted(needed, key=lambda start: (not typed.startswith(start), start))


def _unspaced_run(text: str) -> Term:
    return Term(text, (Needle(loose(alphabet.encode(text))),), is_phrase=True)


def _inside_names(parts: list[bytes]) -> list[Needle]:
    """Invoice in loadInvoiceTotals and Server in HTTPServer; and, if short enough for an acronym, URL in parseURL."""
    title = b"".join(part[:1].translate(alphabet.UPPER) + part[1:] for part in parts)
    if title[:1] == parts[0][:1]:
        return []
    spellings = [title]
    if len(title) <= _ACRONYM_LETTERS:
        spellings.append(title.translate(alphabet.UPPER))
    return [
        Needle(spelling, _CAMEL_PART, table=None, quality=_PART_OF_NAME, camel_start=spelling[:CAMEL_LETTERS])
        for spelling in spellings
    ]


def _whole_words(bases: list[bytes], whole: set[bytes]) -> list[Needle]:
    """Needles for the whole words that begin with these bases. Bases that start alike share one pass."""

    def confirm(views: Views, at: int) -> Span | None:
        start, stop = at + 1, views[alphabet.LOOSE].find(b" ", at + 1)
        return (start, stop) if views[None][start:stop].translate(alphabet.WORDS) in whole else None

    groups = [list(group) for _, group in groupby(bases, key=lambda base: base[:3])]
    return [Needle(b" " + loose(shared_start(group[0], group[-1])), confirm) for group in groups]


@cache
def _folded(endings: frozenset[str]) -> frozenset[bytes]:
    return frozenset(map(alphabet.bare, endings))
