"""One pass over prepared text: which documents hold which terms."""

from array import array
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from . import alphabet
from .blocks import Block, find
from .terms import Term, Views

INEXACT = 0.8
"""What a match counts for, until it is looked at closely, in a document that lacks the word just as it was typed."""


@dataclass(slots=True)
class Scan:
    """Documents go by number, from 0 in their order."""

    holders: dict[Term, dict[int, float]]
    positions: "array[int]" = field(default_factory=lambda: array("q"))
    lengths: "array[int]" = field(default_factory=lambda: array("q"))
    fingerprints: "array[int]" = field(default_factory=lambda: array("q"))
    flags: bytearray = field(default_factory=bytearray)
    length: int = 0


def scan(blocks: Iterable[Block], terms: Sequence[Term]) -> Scan:
    """Look for the terms, and for the pieces of those not found yet."""
    result = Scan({term: {} for whole in terms for term in (whole, *whole.pieces)})
    for block in blocks:
        views = Views({None: block.text})
        for term in terms:
            _scan(block, views, term, len(result.positions) - 1, result.holders[term])
            for piece in () if result.holders[term] else term.pieces:
                _scan(block, views, piece, len(result.positions) - 1, result.holders[piece])
        result.positions.extend(block.positions)
        result.lengths.extend(block.lengths)
        result.fingerprints.extend(block.fingerprints)
        result.flags += block.flags
        result.length += block.starts[-1]
    return result


def _scan(block: Block, views: Views, term: Term, base: int, holders: dict[int, float]) -> None:
    # The hot loop: it turns once for each matching document, however often the document repeats the word.
    starts, exact, words = block.starts, term.exact, views[alphabet.WORDS]
    for text, table, confirm, share in term.needles:
        view = views[table]
        at = find(view, text)
        while at >= 0:
            after = bisect_right(starts, at)
            stop = starts[after]
            if base + after not in holders:
                if confirm and not confirm(view, at):
                    stop = at + 1
                elif not exact or not table or words.startswith(exact, at) or find(words, exact, at, stop + 1) >= 0:
                    holders[base + after] = share
                else:
                    holders[base + after] = share * INEXACT
            at = find(view, text, stop)
