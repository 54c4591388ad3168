"""A query word as the byte strings that find it in prepared text."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from . import alphabet
from .blocks import find, translate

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


class Match(NamedTuple):
    start: int
    stop: int
    term: int
    quality: float


@dataclass(frozen=True, slots=True, eq=False)
class Term:
    """One word of the query. A document holds it if any needle matches."""

    label: str
    needles: tuple[Needle, ...]
    exact: bytes = b""
    """The word just as it was typed, between spaces, where the first needle also finds other words."""
    quality: Callable[[bytes], float] | None = None
    """How well a matched word, in lower case, stands for this one: up to 1."""
    pieces: tuple[Term, ...] = ()
    """What is looked for in its place when no document holds it."""
    weight: float = 1.0
    is_phrase: bool = False
    """Several words of an unspaced script, so it is not missing if its pieces are found."""

    def matches(self, views: Views, number: int, spacing: int) -> Iterator[Match]:
        """Where one document holds it. Of a word that fills a log, one match in every `spacing` bytes is enough."""
        words = views[alphabet.WORDS]
        for text, table, confirm in self.needles:
            view = views[table]
            at, count = find(view, text), 0
            while at >= 0:
                span = confirm(view, at) if confirm else (at + (text[0] == 32), words.find(b" ", at + len(text) - 1))
                if span:
                    count += 1
                    yield Match(*span, number, self.quality(words[span[0] : span[1]]) if self.quality else 1.0)
                at = find(view, text, max(at + 1, span[1] - 1) + (count > 100) * spacing if span else at + 1)
