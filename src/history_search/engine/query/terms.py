"""A query word as the byte strings that find it in prepared text."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ..._util.fast_bytes import find, translate
from .. import alphabet
from .dates import Day

LETTER = rb"a-z\x80-\xff"
"""In lower-case prepared text, for a regular expression's character class."""


class Views(dict[bytes | None, bytes]):
    """Prepared text through each of the alphabet's tables, made when first needed. None is the text as it is."""

    def __missing__(self, table: bytes) -> bytes:
        self[table] = view = translate(self[None], table)
        return view


class Needle(NamedTuple):
    """Bytes to find in one view. In the WORDS view, a leading space means "at the start of a word"."""

    text: bytes
    table: bytes | None = alphabet.WORDS
    confirm: Callable[[bytes, int], tuple[int, int] | None] | None = None
    """Given the view and where `text` was found, the span of the match, or None if it is not one."""
    quality: float = 1.0
    promise: float = 1.0
    """How likely its match is to be of high quality, for choosing which documents to look at closely."""
    hump: bytes = b""
    """For an inner part of a name: what a block's `humps` must hold."""


def confirmed_by(pattern: bytes) -> Callable[[bytes, int], tuple[int, int] | None]:
    """A needle's `confirm`: the pattern must match there. The span is its group's, if it has one."""
    match = re.compile(pattern).match

    def confirm(view: bytes, at: int) -> tuple[int, int] | None:
        found = match(view, at)
        return found.span(found.lastindex or 0) if found else None

    return confirm


class Match(NamedTuple):
    start: int
    stop: int
    term: int
    quality: float


@dataclass(frozen=True, slots=True, eq=False)
class Term:
    """One word of the query. A document holds it if any needle matches."""

    label: str
    """How a reply names it as missing; empty for a term that is only a guess of ours."""
    needles: tuple[Needle, ...]
    exact: bytes = b""
    """The word just as it was typed, between spaces, where the needles also find other words."""
    quality: Callable[[bytes], float] | None = None
    """How well a matched word, in lower case, stands for this one: up to 1."""
    pieces: tuple[Term, ...] = ()
    """What is looked for in its place when no document holds it."""
    is_phrase: bool = False
    """Several words of an unspaced script, so it is not missing if its pieces are found."""
    days: tuple[Day, ...] = ()
    """For a date, the days that it may mean: 03/04/2026 has two."""

    def matches(self, views: Views, number: int, spacing: int) -> Iterator[Match]:
        """Where one document holds it. Of a word that fills a log, one match in every `spacing` bytes is enough."""
        words = views[alphabet.WORDS]
        for text, table, confirm, share, _, _ in self.needles:
            view = views[table]
            at, count = find(view, text), 0
            while at >= 0:
                span = confirm(view, at) if confirm else (at + (text[0] == 32), words.find(b" ", at + len(text) - 1))
                if span:
                    count += 1
                    quality = self.quality(words[span[0] : span[1]].strip()) if self.quality else 1.0
                    yield Match(*span, number, share * quality)
                at = find(view, text, max(at + 1, span[1] - 1) + (count > 100) * spacing if span else at + 1)
