"""Prepared text: many documents in one buffer, to be scanned in a single pass for each query word."""

from __future__ import annotations

from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import TypeAlias

import stringzilla

from . import alphabet

BLOCK_BYTES = 256 * 1024
"""Small enough to stay in the processor's cache while every word of a query is looked for."""

GAP = b"\0\0"
"""Before and after each document. Two bytes, so that no phrase runs from one into the next."""

OWN_WORDS, ASKS = 1, 2
"""A document's flags: the user wrote it; it ends with a question."""

find: Callable[..., int] = stringzilla.find
translate: Callable[[bytes, bytes], bytes] = stringzilla.translate


Entry: TypeAlias = tuple[int, bytes, int, int]
"""A document's position, text, fingerprint and flags."""


@dataclass(frozen=True, slots=True)
class Block:
    """`text` keeps case and punctuation. A search drops them as it goes, which costs less than holding two copies."""

    text: bytes
    starts: Sequence[int]
    """Where each document's leading gap is, and last where the closing one is."""
    positions: Sequence[int]
    lengths: Sequence[int]
    fingerprints: Sequence[int]
    """Equal for identical documents."""
    flags: bytes

    @classmethod
    def of(cls, entries: Sequence[Entry]) -> Block:
        positions, texts, fingerprints, flags = zip(*entries, strict=True)
        lengths = array("q", [len(text) + len(GAP) for text in texts])
        return cls(
            GAP.join([b"", *texts, b""]),
            array("q", accumulate(lengths, initial=0)),
            array("q", positions),
            lengths,
            array("q", fingerprints),
            bytes(flags),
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
            (at, self.text[start + len(GAP) : start + length], fingerprint, flags)
            for at, start, length, fingerprint, flags in zip(
                self.positions, self.starts, self.lengths, self.fingerprints, self.flags, strict=False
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
            flags = own_words | ASKS * ("?" in text[-80:])
            entries.append((position, encode(text), hash(text), flags))
            size += len(text) + 32
            if size >= BLOCK_BYTES:
                yield Block.of(entries)
                entries, size = [], 0
    if entries:
        yield Block.of(entries)


def prepare_one(text: str) -> bytes:
    return GAP + alphabet.encode(text) + GAP
