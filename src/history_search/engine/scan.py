"""Which documents hold which terms: one pass over the prepared text for each needle."""

from array import array
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from .._util.cancellation import check_cancelled
from .._util.fast_bytes import find
from .blocks import Block
from .query.terms import Term, Views

FULL_QUALITY = 20
"""A quality of 1, as the whole number that a byte holds."""


@dataclass(slots=True)
class Scan:
    """Documents go by number, from 0 in their order, and each array has an item for each."""

    qualities: dict[Term, bytearray]
    """0 where the document doesn't hold the term; else the quality of the needle that found it."""
    positions: "array[int]" = field(default_factory=lambda: array("q"))
    fingerprints: bytearray = field(default_factory=bytearray)
    traits: bytearray = field(default_factory=bytearray)
    length: int = 0

    def holders(self, term: Term) -> int:
        return len(self.positions) - self.qualities[term].count(0)


def scan(blocks: Iterable[Block], terms: Sequence[Term]) -> Scan:
    """Look for the terms, and for the pieces of those not found yet."""
    result = Scan({term: bytearray() for whole in terms for term in (whole, *whole.pieces)})
    unfound = {term for term in terms if term.pieces}
    for block in blocks:
        views = Views({None: block.text})
        for term in terms:
            qualities = holding(views, block.ends, term, block.camel_starts)
            result.qualities[term] += qualities
            if term in unfound and any(qualities):
                unfound.remove(term)
            if term in unfound:
                for piece in term.pieces:
                    result.qualities[piece] += holding(views, block.ends, piece, block.camel_starts)
        result.positions.extend(block.positions)
        result.fingerprints += block.fingerprints
        result.traits += block.traits
        result.length += len(block.text)
    return result


def holding(views: Views, ends: Sequence[int], term: Term, camel_starts: bytes | None = None) -> bytearray:
    """How well each stretch of a text holds the term. The stretches stop at `ends`, and may cut words."""
    check_cancelled()
    qualities = bytearray(len(ends))
    for needle in term.needles:
        if camel_starts is not None and needle.camel_start not in camel_starts:
            continue
        text, confirm, view = needle.text, needle.confirm, views[needle.table]
        quality = round(needle.quality * needle.expected * FULL_QUALITY)
        number = 0
        at = find(view, text)
        # The hot loop. It turns once for each matching document, however often the document repeats the word.
        while at >= 0:
            number = bisect_right(ends, at, number)
            if not qualities[number]:
                if confirm and not confirm(views, at):
                    at = find(view, text, at + 1)
                    continue
                qualities[number] = quality
            at = find(view, text, ends[number])
    return qualities
