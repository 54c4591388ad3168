"""Prepared text, and which of its documents hold which terms.

A block is many documents in one buffer, which a needle crosses in a single pass.
"""

from __future__ import annotations

from array import array
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from itertools import accumulate
from math import exp2, log2
from sys import getsizeof
from typing import NamedTuple, TypeAlias

from .._util.fast_bytes import find, translate
from .._util.threads import check_cancelled
from . import alphabet
from .query.terms import Needle, Span, Term, Views

BLOCK_BYTES = 512 * 1024
"""Small enough to stay in the processor's cache while every word of a query is looked for."""

GAP = b"\0\0"
"""Before and after each document. Two bytes, so that no phrase runs from one into the next."""

CAMEL_LETTERS = 3
"""Enough of a part of a name to rule out nearly every word of a query."""

FULL_QUALITY = 20
"""A quality of 1, as the whole number that a byte holds."""

OWN_WORDS, ASKS = 1, 2
"""The low bits of a document's traits: the user wrote it; it ends with a question. The rest give its length."""
_LENGTH_SHIFT = 2
ROUGH_LENGTHS = [exp2((traits >> _LENGTH_SHIFT) / 2 + 0.25) for traits in range(256)]
"""By a document's traits, its length to within a fifth: they hold twice its logarithm, rounded down."""
_QUESTION_CHARS = 80
"""A question may be followed by a short sentence, such as "Thanks!"."""

_BYTES_PER_DOCUMENT = 60
_BYTES_PER_HEADER = 200
_BYTES_PER_BLOCK = 800
"""What Python's objects take beside the text, by tracemalloc."""

Header: TypeAlias = tuple[str, str | None, tuple[str, ...], date | None]
"""Who sent a document, and when: a role, an author, the tools that it calls or answers for, and a day."""

Document: TypeAlias = tuple[str, bool, Header | None]
"""A text, whether it is the user's own words, and its header. With no header it takes no part."""

_Entry: TypeAlias = tuple[int, bytes, int, int, Header]
"""A document's position, text, fingerprint, traits and header."""


class Headers(NamedTuple):
    """Those of a block's documents. Few are distinct, so each is kept once, and a question is put to it once."""

    counts: dict[Header, int]
    codes: Sequence[int]
    """For each document, the place of its header in `counts`."""

    @classmethod
    def of(cls, headers: Sequence[Header]) -> Headers:
        distinct: dict[Header, int] = {}
        codes = array("I", [distinct.setdefault(header, len(distinct)) for header in headers])
        return cls(dict(zip(distinct, Counter(codes).values(), strict=True)), codes)

    def each(self, value: Callable[[Header], int]) -> bytes:
        """A byte for each document."""
        by_code = list(map(value, self.counts))
        if min(by_code) == max(by_code):
            return bytes(by_code[:1]) * len(self.codes)
        return bytes(map(by_code.__getitem__, self.codes))

    @property
    def size(self) -> int:
        names = (name for role, author, tools, _ in self.counts for name in (role, author, *tools))
        return _BYTES_PER_HEADER * len(self.counts) + sum(map(getsizeof, names))


@dataclass(frozen=True, slots=True)
class Block:
    """`text` keeps case and punctuation. A search drops them as it goes, which costs less than holding two copies."""

    text: bytes
    ends: list[int]
    """Where each document ends, and the next one's leading gap starts."""
    positions: Sequence[int]
    fingerprints: array[int]
    """Equal for identical documents."""
    traits: bytes
    headers: Headers
    camel_starts: bytes
    """How the inner parts of its names start, such as "Inv" of loadInvoice. Most words then need no pass for them."""

    @classmethod
    def of(cls, entries: Sequence[_Entry], camel_starts: bytes | None = None) -> Block:
        positions, texts, fingerprints, traits, headers = zip(*entries, strict=True)
        text = GAP.join([b"", *texts, b""])
        return cls(
            text,
            ends=list(accumulate([len(GAP) + len(one) for one in texts])),
            positions=array("q", positions),
            fingerprints=array("q", fingerprints),
            traits=bytes(traits),
            headers=Headers.of(headers),
            camel_starts=_camel_starts(text) if camel_starts is None else camel_starts,
        )

    @property
    def size(self) -> int:
        objects = self.headers.size + _BYTES_PER_DOCUMENT * len(self.ends) + _BYTES_PER_BLOCK
        return len(self.text) + len(self.camel_starts) + objects

    @property
    def identity(self) -> int:
        """Equal for blocks of the same texts."""
        return hash(self.fingerprints.tobytes())

    def start_of(self, number: int) -> int:
        """Where the leading gap of the document with this index starts."""
        return self.ends[number - 1] if number else 0

    def document(self, position: int) -> bytes:
        """One document, with a gap on each side."""
        number = bisect_left(self.positions, position)
        return self.text[self.start_of(number) : self.ends[number] + len(GAP)]

    def entries(self) -> list[_Entry]:
        texts = (self.text[start + len(GAP) : end] for start, end in zip([0, *self.ends], self.ends, strict=False))
        headers = map(list(self.headers.counts).__getitem__, self.headers.codes)
        return list(zip(self.positions, texts, self.fingerprints, self.traits, headers, strict=True))


def prepare(documents: Iterable[tuple[int, Document]]) -> Iterator[Block]:
    """Blocks from documents by position."""
    entries: list[_Entry] = []
    size = 0
    for position, (text, own_words, header) in documents:
        if header is None:
            continue
        encoded = alphabet.encode(text)
        traits = int(2 * log2(len(encoded) + 1)) << _LENGTH_SHIFT
        if own_words:
            traits |= OWN_WORDS
        if asks(text):
            traits |= ASKS
        entries.append((position, encoded, hash(text), traits, header))
        size += len(encoded) + _BYTES_PER_DOCUMENT
        if size >= BLOCK_BYTES:
            check_cancelled()
            yield Block.of(entries)
            entries, size = [], 0
    if entries:
        yield Block.of(entries)


def prepare_one(text: str) -> bytes:
    return GAP + alphabet.encode(text) + GAP


def asks(text: str) -> bool:
    """Whether it ends with a question."""
    return "?" in text[-_QUESTION_CHARS:]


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


class Scan:
    """Which documents hold the terms, and the pieces of those not found yet. A date is also held by what was sent then.

    Documents go by number, from 0 in their order, and each array has an item for each.
    """

    def __init__(self, blocks: Iterable[Block], terms: Sequence[Term] = ()) -> None:
        self.qualities = {term: bytearray() for whole in terms for term in (whole, *whole.pieces)}
        """0 where the document doesn't hold the term; else the quality of the needle that found it."""
        self.positions, self.fingerprints, self.traits = array("q"), array("q"), bytearray()
        self.length = 0
        self._headers: list[Headers] = []
        unfound = {term for term in terms if term.pieces}
        needles = {term: _in_fewer_passes(term.needles) for term in self.qualities}
        for block in blocks:
            views = Views({None: block.text})
            for term in terms:
                qualities = holding(views, block.ends, needles[term], block.camel_starts)
                if term.days:
                    qualities = bytearray(map(max, qualities, block.headers.each(partial(_sent_then, term))))
                self.qualities[term] += qualities
                if term in unfound and any(qualities):
                    unfound.remove(term)
                for piece in term.pieces if term in unfound else ():
                    self.qualities[piece] += holding(views, block.ends, needles[piece], block.camel_starts)
            self.positions.extend(block.positions)
            self.fingerprints.extend(block.fingerprints)
            self.traits += block.traits
            self.length += len(block.text)
            self._headers.append(block.headers)
        self.holders = {term: len(held) - held.count(0) for term, held in self.qualities.items()}
        """How many documents hold each term."""

    def headers(self) -> Iterator[tuple[Header, int]]:
        """With how many documents have each. One may come several times."""
        return (pair for headers in self._headers for pair in headers.counts.items())

    def each(self, value: Callable[[Header], int]) -> bytes:
        """A byte for each document, from its header."""
        return b"".join([headers.each(value) for headers in self._headers])


def _in_fewer_passes(needles: Sequence[Needle]) -> list[Needle]:
    """A needle that starts with the next one's text is found on that one's pass: «заявк», and «заяв» for «заявок»."""
    joined: list[Needle] = []
    for needle in needles:
        longer = joined[-1] if joined else None
        is_alike = longer == needle._replace(text=longer.text, confirm=None) if longer else False
        if longer and is_alike and longer.text.startswith(needle.text):
            joined[-1] = _either(longer, needle)
        else:
            joined.append(needle)
    return joined


def _either(longer: Needle, shorter: Needle) -> Needle:
    """For a scan, which asks only whether there is a match, and not where it ends."""
    text, table, confirm = longer.text, longer.table, shorter.confirm

    def confirm_either(views: Views, at: int) -> Span | None:
        return (at, at) if not confirm or views[table].startswith(text, at) else confirm(views, at)

    return shorter._replace(confirm=confirm_either)


def _sent_then(term: Term, header: Header) -> int:
    *_, day = header
    return FULL_QUALITY if day and any(period.matches(day) for period in term.days) else 0


def holding(
    views: Views, ends: Sequence[int], needles: Iterable[Needle], camel_starts: bytes | None = None
) -> bytearray:
    """How well each stretch of a text holds a term. The stretches stop at `ends`, and may cut words."""
    check_cancelled()
    qualities = bytearray(len(ends))
    for needle in needles:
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


def terms_in(text: str, terms: Iterable[Term]) -> list[Term]:
    """Those that one text holds anywhere."""
    prepared = prepare_one(text)
    views = Views({None: prepared})
    return [term for term in terms if any(holding(views, [len(prepared)], term.needles))]
