"""The matching documents, and the few of them that are worth reading."""

from collections.abc import Container, Mapping
from heapq import nlargest
from itertools import compress, islice

from .query.terms import Term
from .relevance import Scorer
from .scan import Scan

_SPARE = 20
"""How many more documents than a page holds are read. Each costs as much as scanning a hundred."""


class Shortlist:
    """Documents go by their number in the scan."""

    def __init__(self, found: Scan, weights: Mapping[Term, float], allowed: Container[int] | None) -> None:
        self._traits = found.traits
        numbers = range(len(found.positions))
        self.counts = counts = [0] * len(numbers)
        """How many of the terms each document holds."""
        self._weights = held = [0.0] * len(numbers)
        for term, weight in weights.items():
            marks = found.marks[term]
            for number in compress(numbers, marks):
                counts[number] += 1
                held[number] += weight * marks[number]
        matching = list(compress(numbers, counts))
        if allowed is not None:
            matching = [number for number in matching if found.positions[number] in allowed]
        self.total = len(matching)
        # Only a date can give identical texts different counts. Then the copy from that day is the one to show.
        matching.sort(key=counts.__getitem__)
        fingerprints = memoryview(found.fingerprints).cast("q")
        latest = {fingerprints[number]: number for number in matching}
        self.distinct = sorted(latest.values(), reverse=True)
        """The allowed matches, newest first. Of identical ones, only the latest."""

    def by_place(self, *, newest_first: bool) -> list[int]:
        """Those with more words first."""
        in_order = self.distinct if newest_first else reversed(self.distinct)
        return sorted(in_order, key=self.counts.__getitem__, reverse=True)

    def by_weight(self, scorer: Scorer) -> list[int]:
        """A rough order of relevance, from the terms that each holds and its length. Of equals, the newest first."""
        traits, weights = self._traits, self._weights
        priors = {one: scorer.prior(one) for one in set(traits)}
        return sorted(self.distinct, key=lambda number: weights[number] * priors[traits[number]], reverse=True)

    def likeliest(self, by_weight: list[int], scorer: Scorer, limit: int) -> set[int]:
        """Those that may earn a slot on the first page: by relevance, by their count of words, or as the newest."""
        size = _SPARE + limit
        heaviest = by_weight[: 2 * size]
        # An answer may hold few of the words, and owe its place to the question before it.
        following = {number + 1 for number in heaviest}.intersection(self.distinct)
        relevant = nlargest(size, dict.fromkeys([*heaviest, *sorted(following)]), key=scorer.rough)
        newest = max(self.distinct, key=self.counts.__getitem__)
        with_most = (number for number in by_weight if self.counts[number] == self.counts[newest])
        return {newest, *relevant, *islice(with_most, 2 * limit)}
