"""A rough order of all the matching documents, at a cost that doesn't grow with their number in Python.

Each document has one byte in an array. Arrays are mapped with `translate`, and added as big integers.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from math import log

from .query.terms import Term
from .scan import FULL_MARK, Scan

MAX_TERMS = 200
"""Their count must fit in a byte, and leave some of it for their weights."""

_STEPS = 24
"""A score is a logarithm, so that a product is a sum; this many steps make a factor of e."""
_MAX_PRIOR = 60
_LOGARITHMS = bytes([0, *(_MAX_PRIOR + 1 + round(_STEPS * log(held)) for held in range(1, 256))])
_ONES = bytes([0, *[1] * 255])
_FINGERPRINT = 8


class Shortlist:
    def __init__(self, found: Scan, weights: Mapping[Term, float], prior: Callable[[int], float]) -> None:
        """A document's score is the weight of the terms that it holds, times the `prior` of its traits."""
        self._found = found
        self.counts = self._sum(found.marks[term].translate(_ONES) for term in weights)
        """How many of the terms each document holds."""
        self.total = len(self.counts) - self.counts.count(0)
        self.most = next(count for count in range(len(weights), 0, -1) if count in self.counts)
        scale = (255 - len(weights)) / sum(weights.values()) / FULL_MARK
        held = self._sum(
            found.marks[term].translate(_table(mark and 1 + mark * weight * scale for mark in range(FULL_MARK + 1)))
            for term, weight in weights.items()
        )
        priors = [prior(traits) if traits in found.traits else 0 for traits in range(256)]
        best = max(priors)
        steps = _table(value and max(_MAX_PRIOR + _STEPS * log(value / best), 0) for value in priors)
        self._scores = self._sum([held.translate(_LOGARITHMS), found.traits.translate(steps)])

    def best(self, limit: int) -> list[int]:
        return self._first(self._scores, limit)

    def best_with_most(self, limit: int) -> list[int]:
        mask = self.counts.translate(_table(255 * (count == self.most) for count in range(self.most + 1)))
        return self._first((int.from_bytes(self._scores) & int.from_bytes(mask)).to_bytes(len(mask)), limit)

    def newest_with_most(self) -> int:
        return self.counts.rindex(self.most)

    def latest_copy(self, number: int) -> int:
        return self._found.fingerprints.rindex(self._fingerprint(number)) // _FINGERPRINT

    def _fingerprint(self, number: int) -> bytes:
        return bytes(self._found.fingerprints[number * _FINGERPRINT : (number + 1) * _FINGERPRINT])

    def _first(self, scores: bytes, limit: int) -> list[int]:
        """Of identical documents, only one."""
        chosen: dict[bytes, int] = {}
        for number in _descending(scores):
            chosen.setdefault(self._fingerprint(number), number)
            if len(chosen) == limit:
                break
        return list(chosen.values())

    def _sum(self, arrays: Iterable[bytes | bytearray]) -> bytes:
        return sum(map(int.from_bytes, arrays)).to_bytes(len(self._found.positions))


def _descending(scores: bytes) -> Iterator[int]:
    """Of equals, the newest first."""
    for score in range(255, _MAX_PRIOR, -1):
        number = len(scores)
        while (number := scores.rfind(score, 0, number)) >= 0:
            yield number


def _table(values: Iterable[float]) -> bytes:
    return bytes(map(int, values)).ljust(256, b"\0")
