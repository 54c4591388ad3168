"""A query word as the byte strings that find it in prepared text."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple, TypeAlias

from ..._util.fast_bytes import find, translate
from .. import alphabet

_SPACE = ord(" ")
_PUNCTUATION = bytes(byte for byte in range(256) if alphabet.WORDS[byte] == _SPACE)
_DENSE_MATCHES = 100
"""More matches than this in one document, and the word fills a log."""

_LOOK_ALIKE = re.compile(rf"\\x..|\\.|([{''.join(alphabet.TWINS)}])", re.DOTALL)
r"""A letter that has a twin, but not the x or the a of \xea."""


class Views(dict[bytes | None, bytes]):
    """Prepared text through each of the alphabet's tables, made when first needed. None is the text as it is."""

    def __missing__(self, table: bytes) -> bytes:
        self[table] = view = translate(self[None], table)
        return view


Span: TypeAlias = tuple[int, int]
Confirm: TypeAlias = Callable[[Views, int], Span | None]
"""Given where a needle's text was found, the span of the match, or None if it is not one."""


class Needle(NamedTuple):
    """Bytes to find in one view. In the LOOSE view, a leading space means "at the start of a word"."""

    text: bytes
    confirm: Confirm | None = None
    table: bytes | None = alphabet.LOOSE
    quality: float = 1.0
    expected: float = 1.0
    """What a scan takes the term's own `quality` to be, since it doesn't read the words that it finds."""
    camel_start: bytes = b""
    """For an inner part of a camelCase name: what a block's `camel_starts` must hold."""


def loose(encoded: bytes) -> bytes:
    return encoded.translate(alphabet.LOOSE)


def either(*alternatives: str) -> str:
    return f"(?:{'|'.join(alternatives)})"


def literal(folded: bytes) -> str:
    """A pattern for these bytes, in which a Latin letter and its Russian look-alike are the same: 1C and 1С."""
    return _LOOK_ALIKE.sub(
        lambda found: f"[{found[1]}{alphabet.TWINS[found[1]]}]" if found[1] else found[0], alphabet.escape(folded)
    )


def matching_at(pattern: str, offset: int = 0, table: bytes | None = alphabet.PLAIN) -> Confirm:
    """The pattern must match `offset` bytes into the needle's text. The span is its group's, if it has one."""
    match = alphabet.regex(pattern).match

    def confirm(views: Views, at: int) -> Span | None:
        found = match(views[table], at + offset)
        return found.span(found.lastindex or 0) if found else None

    return confirm


def matching_around(pattern: str, reach: int, *, hint: bytes = b"") -> Confirm:
    """The pattern must match in the PLAIN view over the needle's start, from at most `reach` bytes before it.

    For any match, `hint` is within that reach once punctuation is dropped. That rules out most places at once.
    """
    # A search that gives up after `reach` bytes, and one more for a needle that starts with a space.
    next_match = alphabet.regex(f"(?s:.{{0,{reach + 1}}}?)({pattern})").match

    def confirm(views: Views, at: int) -> Span | None:
        view = views[alphabet.PLAIN]
        first = max(at - reach, 0)
        if hint not in view[first : at + reach].translate(None, _PUNCTUATION):
            return None
        found = next_match(view, first)
        while found and found.start(1) <= at + 1:
            if found.end(1) > at + 1:
                return found.span(1)
            found = next_match(view, found.start(1) + 1)
        return None

    return confirm


class Match(NamedTuple):
    start: int
    stop: int
    term: int
    quality: float


class Day(NamedTuple):
    """A day as someone wrote it. "March 14" has the year 0, and stands for that day of any year."""

    year: int
    month: int
    day: int


class Period(NamedTuple):
    """A day, a month or a range, with both its ends."""

    first: Day
    last: Day

    def matches(self, other: date) -> bool:
        day = Day(other.year if self.first.year else 0, other.month, other.day)
        if self.first > self.last:  # December 28 to January 3
            return day >= self.first or day <= self.last
        return self.first <= day <= self.last


@dataclass(frozen=True, slots=True, eq=False)
class Term:
    """One word of the query. A document holds it if any needle matches."""

    label: str
    """How a reply names it as missing; empty for a term that is only a guess of ours."""
    needles: tuple[Needle, ...]
    stem: bytes = b""
    """For a word, what its forms share. Two forms of one word count once."""
    exact: Needle | None = None
    """Finds the word just as it was typed, where the needles also find other words."""
    quality: Callable[[bytes], float] | None = None
    """How well a matched word, as the WORDS view has it, stands for this one: up to 1."""
    pieces: tuple[Term, ...] = ()
    """What is looked for in its place when no document holds it."""
    is_phrase: bool = False
    """Several words of an unspaced script, so it is not missing if its pieces are found."""
    is_function_word: bool = False
    days: tuple[Period, ...] = ()
    """For a date, a month or a range, what it may mean: 03/04/2026 has two readings."""

    def matches(self, views: Views, number: int, spacing: int) -> Iterator[Match]:
        """Where one document holds it. Of a word that fills a log, one match in every `spacing` bytes is enough."""
        for needle in self.needles:
            for start, stop in _spans(needle, views, spacing):
                quality = needle.quality
                if self.quality:
                    quality *= self.quality(views[None][start:stop].translate(alphabet.WORDS).strip())
                yield Match(start, stop, number, quality)


def word_span(views: Views, at: int, text: bytes) -> Span:
    """From a needle's text, found at this place in the LOOSE view, to the end of the word that it stops in."""
    start = at + 1 if text[0] == _SPACE else at
    return start, views[alphabet.LOOSE].find(b" ", at + len(text) - 1)


def _spans(needle: Needle, views: Views, spacing: int) -> Iterator[Span]:
    text, confirm, view = needle.text, needle.confirm, views[needle.table]
    count = 0
    at = find(view, text)
    while at >= 0:
        span = confirm(views, at) if confirm else word_span(views, at, text)
        resume = at + 1
        if span:
            yield span
            count += 1
            resume = max(resume, span[1] - 1)
            if count > _DENSE_MATCHES:
                resume += spacing
        at = find(view, text, resume)
