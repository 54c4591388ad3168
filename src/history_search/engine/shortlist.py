"""The matching documents, and the few of them that are worth reading.

A loop in Python over all the matches of a long chat takes half as long as the scan. So each document has one byte in
an array, and arrays are mapped with `translate` and added as big integers. The invariant: no document's sum exceeds
255, so nothing carries over into the next one's byte.
"""

from collections.abc import Container, Iterable, Mapping
from heapq import nlargest
from itertools import compress
from operator import mul

from .query.terms import Term
from .relevance import ONE_IF_HELD, Scorer
from .scan import FULL_QUALITY, Scan

MAX_TERMS = 200
"""Their count must fit in a byte, and leave some of it for their weights."""

_SPARE = 20
"""How many more documents than a page holds are read. Each costs as much as scanning a hundred."""


class Shortlist:
    """Documents go by their number in the scan."""

    def __init__(self, found: Scan, weights: Mapping[Term, float], allowed: Container[int] | None) -> None:
        self._found, self._weights = found, weights
        self.counts = self._sum(found.qualities[term].translate(ONE_IF_HELD) for term in weights)
        """How many of the terms each document holds."""
        matching = list(compress(range(len(self.counts)), self.counts))
        if allowed is not None:
            matching = [number for number in matching if found.positions[number] in allowed]
        self.total = len(matching)
        if any(term.days for term in weights):
            # A date matches by the day too, so identical texts may differ in count. The copy from that day wins.
            matching.sort(key=self.counts.__getitem__)
        fingerprints = memoryview(found.fingerprints).cast("q")
        latest = {fingerprints[number]: number for number in matching}
        self.distinct = sorted(latest.values(), reverse=True)
        """The allowed matches, newest first. Of identical ones, only the latest."""

    def by_place(self, *, newest_first: bool) -> list[int]:
        """Those with more words first."""
        in_order = self.distinct if newest_first else reversed(self.distinct)
        return sorted(in_order, key=self.counts.__getitem__, reverse=True)

    def by_weight(self, scorer: Scorer) -> list[int]:
        """A rough order of relevance. Of equals, the newest first."""
        return sorted(self.distinct, key=self._rough_scores(scorer).__getitem__, reverse=True)

    def likeliest(self, scorer: Scorer, limit: int) -> set[int]:
        """Those that may earn a slot on the first page: by relevance, by their count of words, or as the newest."""
        size, counts, score = _SPARE + limit, self.counts, self._rough_scores(scorer).__getitem__
        heaviest = nlargest(2 * size, self.distinct, key=score)
        # An answer may hold few of the words, and owe its place to the question before it.
        following = {number + 1 for number in heaviest}.intersection(self.distinct)
        relevant = nlargest(size, dict.fromkeys([*heaviest, *sorted(following)]), key=scorer.rough)
        most = max(map(counts.__getitem__, self.distinct))
        with_most = [number for number in self.distinct if counts[number] == most]
        return {with_most[0], *relevant, *nlargest(2 * limit, with_most, key=score)}

    def _rough_scores(self, scorer: Scorer) -> list[int]:
        """The weight of the terms that each document holds, times what a term is worth at its length."""
        # Each term that is held counts at least 1, and the terms share the rest of the byte by their weights.
        scale = (255 - len(self._weights)) / sum(self._weights.values()) / FULL_QUALITY
        arrays = []
        for term, weight in self._weights.items():
            values = [0, *(1 + quality * weight * scale for quality in range(1, FULL_QUALITY + 1))]
            arrays.append(self._found.qualities[term].translate(_table(values)))
        priors = [scorer.prior(traits) for traits in range(256)]
        best = max(priors)
        by_length = self._found.traits.translate(_table(255 * prior / best for prior in priors))
        return list(map(mul, self._sum(arrays), by_length))

    def _sum(self, arrays: Iterable[bytearray]) -> bytes:
        return sum(map(int.from_bytes, arrays)).to_bytes(len(self._found.positions))


def _table(values: Iterable[float]) -> bytes:
    """For `translate`: the byte n becomes the nth value, rounded down."""
    return bytes(map(int, values)).ljust(256, b"\0")
