"""The matching documents, and the few of them that are worth reading."""

from collections.abc import Callable, Container, Mapping
from heapq import nlargest
from itertools import compress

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
            qualities = found.qualities[term]
            for number in compress(numbers, qualities):
                counts[number] += 1
                held[number] += weight * qualities[number]
        matching = list(compress(numbers, counts))
        if allowed is not None:
            matching = [number for number in matching if found.positions[number] in allowed]
        self.total = len(matching)
        if any(term.days for term in weights):
            # A date matches by the day too, so identical texts may differ in count. The copy from that day wins.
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
        return sorted(self.distinct, key=self._worth(scorer), reverse=True)

    def likeliest(self, scorer: Scorer, limit: int) -> set[int]:
        """Those that may earn a slot on the first page: by relevance, by their count of words, or as the newest."""
        size, counts, worth = _SPARE + limit, self.counts, self._worth(scorer)
        heaviest = nlargest(2 * size, self.distinct, key=worth)
        # An answer may hold few of the words, and owe its place to the question before it.
        following = {number + 1 for number in heaviest}.intersection(self.distinct)
        relevant = nlargest(size, dict.fromkeys([*heaviest, *sorted(following)]), key=scorer.rough)
        most = max(map(counts.__getitem__, self.distinct))
        with_most = [number for number in self.distinct if counts[number] == most]
        return {with_most[0], *relevant, *nlargest(2 * limit, with_most, key=worth)}

    def _worth(self, scorer: Scorer) -> Callable[[int], float]:
        traits, weights = self._traits, self._weights
        priors = [scorer.prior(one) for one in range(256)]
        return lambda number: weights[number] * priors[traits[number]]
