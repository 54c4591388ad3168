"""Prepared text: many documents in one buffer, to be scanned in a single pass for each query word."""

from __future__ import annotations

from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

import stringzilla

from . import alphabet

BLOCK_BYTES = 256 * 1024
"""Small enough to stay in the processor's cache while every word of a query is looked for."""

GAP = b"\0\0"
"""Before and after each document. Two bytes, so that no phrase runs from one into the next."""

find: Callable[..., int] = stringzilla.find
translate: Callable[[bytes, bytes], bytes] = stringzilla.translate


class Entry(NamedTuple):
    position: int
    text: bytes
    fingerprint: int
    own_words: bool


@dataclass(frozen=True, slots=True)
class Block:
    """`text` is in lower case, except where a capital starts a part of a name: `loadInvoiceTotals`."""

    text: bytes
    starts: Sequence[int]
    """Where each document's leading gap is, and last where the closing one is."""
    positions: Sequence[int]
    lengths: Sequence[int]
    fingerprints: Sequence[int]
    """Equal for identical documents."""
    own_words: bytes

    @classmethod
    def of(cls, entries: Sequence[Entry], finish: Callable[[bytes], bytes] = bytes) -> Block:
        positions, texts, fingerprints, own_words = zip(*entries, strict=True)
        lengths = array("q", [len(text) + len(GAP) for text in texts])
        return cls(
            finish(GAP.join([b"", *texts, b""])),
            array("q", accumulate(lengths, initial=0)),
            array("q", positions),
            lengths,
            array("q", fingerprints),
            bytes(own_words),
        )

    @property
    def size(self) -> int:
        return len(self.text) + 33 * len(self.positions) + 500

    def document(self, position: int) -> bytes:
        """One document, with a gap on each side."""
        index = bisect_left(self.positions, position)
        return self.text[self.starts[index] : self.starts[index + 1] + len(GAP)]

    def only(self, keep: Callable[[int], bool] = lambda _: True) -> list[Entry]:
        return [
            Entry(at, self.text[start + len(GAP) : start + length], fingerprint, bool(own))
            for at, start, length, fingerprint, own in zip(
                self.positions, self.starts, self.lengths, self.fingerprints, self.own_words, strict=False
            )
            if keep(at)
        ]


def prepare(documents: Iterable[tuple[int, tuple[str, bool]]]) -> Iterator[Block]:
    """Blocks from (position, (text, whether it is the user's own words)). Empty documents take no part."""
    entries: list[Entry] = []
    size = 0
    encode = alphabet.encode
    for position, (text, own_words) in documents:
        if text:
            entries.append((position, encode(text), hash(text), own_words))  # type: ignore[arg-type]  # For speed.
            size += len(text) + 32
            if size >= BLOCK_BYTES:
                yield Block.of(entries, _lower_but_humps)
                entries, size = [], 0
    if entries:
        yield Block.of(entries, _lower_but_humps)


def prepare_one(text: str) -> bytes:
    return _lower_but_humps(GAP + alphabet.encode(text) + GAP)


def _lower_but_humps(text: bytes) -> bytes:
    shapes = translate(text, alphabet.SHAPES)
    lower = bytearray(translate(text, alphabet.PLAIN))
    # loadInvoice, HTTPServer, utf8Decode: the capital is the second character of each.
    for hump in (b"aA", b"AAa", b"0Aa"):
        at = find(shapes, hump)
        while at >= 0:
            at += 1
            lower[at] = alphabet.UPPER[lower[at]]
            at = find(shapes, hump, at)
    return bytes(lower)
