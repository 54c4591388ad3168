"""Prepared text: many documents in one buffer, which a needle crosses in a single pass."""

from __future__ import annotations

from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import exp2, log2
from typing import TypeAlias

from .._util.cancellation import check_cancelled
from .._util.fast_bytes import find, translate
from . import alphabet

BLOCK_BYTES = 512 * 1024
"""Small enough to stay in the processor's cache while every word of a query is looked for."""

GAP = b"\0\0"
"""Before and after each document. Two bytes, so that no phrase runs from one into the next."""

CAMEL_LETTERS = 3
"""Enough of a part of a name to rule out nearly every word of a query."""

OWN_WORDS, ASKS = 1, 2
"""The low bits of a document's traits: the user wrote it; it ends with a question. The rest give its length."""
_LENGTH_SHIFT = 2
_QUESTION_CHARS = 80
"""A question may be followed by a short sentence, such as "Thanks!"."""

_BYTES_PER_DOCUMENT = 60
_BYTES_PER_BLOCK = 500
"""What Python's objects take beside the text, by tracemalloc."""

Entry: TypeAlias = tuple[int, bytes, int, int]
"""A document's position, text, fingerprint and traits."""


@dataclass(frozen=True, slots=True)
class Block:
    """`text` keeps case and punctuation. A search drops them as it goes, which costs less than holding two copies."""

    text: bytes
    ends: list[int]
    """Where each document ends, and the next one's leading gap starts."""
    positions: Sequence[int]
    fingerprints: bytes
    """Eight bytes each, equal for identical documents."""
    traits: bytes
    camel_starts: bytes
    """How the inner parts of its names start, such as "Inv" of loadInvoice. Most words then need no pass for them."""

    @classmethod
    def of(cls, entries: Sequence[Entry], camel_starts: bytes | None = None) -> Block:
        positions, texts, fingerprints, traits = zip(*entries, strict=True)
        text = GAP.join([b"", *texts, b""])
        return cls(
            text,
            ends=list(accumulate([len(GAP) + len(one) for one in texts])),
            positions=array("q", positions),
            fingerprints=array("q", fingerprints).tobytes(),
            traits=bytes(traits),
            camel_starts=_camel_starts(text) if camel_starts is None else camel_starts,
        )

    @property
    def size(self) -> int:
        return len(self.text) + len(self.camel_starts) + _BYTES_PER_DOCUMENT * len(self.ends) + _BYTES_PER_BLOCK

    @property
    def identity(self) -> int:
        """Equal for blocks of the same documents."""
        return hash(self.fingerprints)

    def start_of(self, number: int) -> int:
        """Where the leading gap of the document with this index starts."""
        return self.ends[number - 1] if number else 0

    def document(self, position: int) -> bytes:
        """One document, with a gap on each side."""
        number = bisect_left(self.positions, position)
        return self.text[self.start_of(number) : self.ends[number] + len(GAP)]

    def entries(self) -> list[Entry]:
        texts = (self.text[start + len(GAP) : end] for start, end in zip([0, *self.ends], self.ends, strict=False))
        return list(zip(self.positions, texts, array("q", self.fingerprints), self.traits, strict=True))


def prepare(documents: Iterable[tuple[int, tuple[str, bool]]]) -> Iterator[Block]:
    """Blocks from (position, (text, whether it is the user's own words)). Empty documents take no part."""
    entries: list[Entry] = []
    size = 0
    for position, (text, own_words) in documents:
        if not text:
            continue
        encoded = alphabet.encode(text)
        traits = int(2 * log2(len(encoded) + 1)) << _LENGTH_SHIFT
        if own_words:
            traits |= OWN_WORDS
        if asks(text):
            traits |= ASKS
        entries.append((position, encoded, hash(text), traits))
        size += len(encoded) + _BYTES_PER_DOCUMENT
        if size >= BLOCK_BYTES:
            check_cancelled()
            yield Block.of(entries)
            entries, size = [], 0
    if entries:
        yield Block.of(entries)


def asks(text: str) -> bool:
    """Whether it ends with a question."""
    return "?" in text[-_QUESTION_CHARS:]


def prepare_one(text: str) -> bytes:
    return GAP + alphabet.encode(text) + GAP


def rough_length(traits: int) -> float:
    """To within a fifth: the traits hold twice its logarithm, rounded down."""
    return exp2((traits >> _LENGTH_SHIFT) / 2 + 0.25)


def _camel_starts(text: bytes) -> bytes:
    shapes = translate(text, alphabet.SHAPES)
    found = set()
    # loadInvoice, HTTPServer, utf8Decode: the capital is the second character of each.
    for shape in (b"aA", b"AAa", b"0Aa"):
        check_cancelled()
        at = find(shapes, shape)
        while at >= 0:
            found.add(text[at + 1 : at + 1 + CAMEL_LETTERS])
            at = find(shapes, shape, at + 2)
    return b" ".join(found)
