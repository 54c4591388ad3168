"""Which documents match a query, and which of them each page shows.

A loop in Python over all the matches of a long chat takes half as long as the scan. So each document has one byte in
an array, and arrays are mapped with `translate` and added as big integers. The invariant: no document's sum exceeds
255, so nothing carries over into the next one's byte.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from heapq import nlargest
from itertools import chain, compress, filterfalse, islice
from math import ceil, log
from typing import Literal, TypeAlias

from .._util.threads import check_cancelled
from .blocks import ASKS, FULL_QUALITY, Header, Scan, terms_in
from .query.parser import Query
from .query.terms import Term
from .relevance import ONE_IF_HELD, Corpus, Scorer, absent_weight, weight

Order: TypeAlias = Literal["relevance", "newest", "oldest"]
"""What decides among documents with equally many of the query's words."""

_MAX_TERMS = 200
"""Their count must fit in a byte, and leave some of it for their weights."""
_SPARE = 20
"""How many more documents than a page holds are read closely. Each costs as much as scanning a hundred."""
_RARE = 0.01
"""A word is rare if this share of the documents hold it at most, or no more of them than a page shows."""
_CHOSEN_WORDS = 6
"""In a query of up to so many words, each was chosen. In a longer one, a rare word is often just its wording."""
_WEIGHTY = 0.25
"""So there it needs this share of the query's weight to claim a slot."""
_STEPS = 32
"""Of a rough score, for each unit of its logarithm. The weights and the length then share a byte."""
_LOGARITHMS = bytes([0, *(1 + int(_STEPS * log(number)) for number in range(1, 256))])


class Ranking:
    """The matches of one query, in pages of `size`. Over the same corpus, pages neither repeat nor skip a match.

    Only documents that `passes` may be shown. The others still count for the words' weights and as context. For a
    query with no terms, all that pass are listed. Inside, documents go by their number in the scan.
    """

    def __init__(
        self,
        corpus: Corpus,
        query: Query,
        size: int,
        *,
        order: Order = "relevance",
        passes: Callable[[Header], bool] | None = None,
    ) -> None:
        self.query = query
        self.scan = found = Scan(corpus.blocks(), query.terms)
        terms, self.missing = _found_and_missing(found, query)
        """The words that no document holds, whether it passes or not."""
        self.weights = {term: weight(term, found) for term in terms[:_MAX_TERMS]}
        """The terms that some document holds."""
        self._size, self._order = size, order
        self._counts = self._sum(found.qualities[term].translate(ONE_IF_HELD) for term in self.weights)
        """How many of the terms each document holds."""

        is_match = self._counts if query.terms else b"\1" * len(found.positions)
        if passes:
            is_match = _where(found.each(passes), is_match)
        self.total = len(is_match) - is_match.count(0)
        """With each copy of identical documents."""
        self._matches = self._latest_copies(is_match) if query.terms else set(_numbers(is_match))
        self._by_name = self._matching_by_name_alone()
        """These fill pages of their own, after all the others."""
        self._matches.difference_update(self._by_name)
        self.page_count = ceil(len(self._matches) / size) + ceil(len(self._by_name) / size)

        self._scores: dict[int, float] = {}
        """Of the documents that were read closely, most relevant first."""
        self.coverage = 0.0
        """The best score for each unit of the query's weight, missing words too. All in one passage gives about 2."""
        if self._matches and self.weights and order == "relevance":
            scorer = Scorer(corpus, found, self.weights, query.width)
            self._rough = self._rough_scores(scorer)
            self._scores = self._read_closely(self._likeliest(scorer), scorer)
            whole_query = sum(self.weights.values()) + absent_weight(query, self.weights, len(found.positions))
            self.coverage = max(self._scores.values()) / whole_query

    @property
    def most_words(self) -> int:
        """How many of the terms the best match holds."""
        return max(map(self._counts.__getitem__, self._scores), default=0)

    def scores(self) -> dict[int, float]:
        """By position, of the likeliest few dozen matches, most relevant first. Empty in an order by place."""
        return {self.scan.positions[number]: score for number, score in self._scores.items()}

    def prefer(self, positions: Sequence[int]) -> None:
        """Take these of the `scores` as the most relevant, in this order."""
        numbers = {self.scan.positions[number]: number for number in self._scores}
        self._scores = dict.fromkeys(map(numbers.__getitem__, positions), 0.0) | self._scores

    def pages(self) -> Iterator[list[int]]:
        """The positions on each page, those with more words first."""
        return ([self.scan.positions[number] for number in page] for page in self._pages())

    def page(self, number: int, further: int = 0) -> tuple[list[int], list[int]]:
        """The positions on one page, counted from 1, and of the best `further` matches that later pages have."""
        if number > self.page_count:
            return [], []
        pages = list(islice(self._pages(), number))
        shown = set(chain(*pages))
        later = list(islice(filterfalse(shown.__contains__, self._in_order()), further))
        position = self.scan.positions.__getitem__
        return list(map(position, pages[-1])), list(map(position, later))

    # Which documents take part.

    def _latest_copies(self, is_match: bytes) -> set[int]:
        """Of identical matches, only the latest."""
        fingerprints = self.scan.fingerprints
        if any(term.days for term in self.weights):
            # A date matches by the day too, so identical texts may differ in count. The copy from that day wins.
            best_last = sorted(_numbers(is_match), key=self._counts.__getitem__)
            return set({fingerprints[number]: number for number in best_last}.values())
        return set(dict(zip(compress(fingerprints, is_match), _numbers(is_match), strict=True)).values())

    def _matching_by_name_alone(self) -> list[int]:
        """The matches that hold no word but their author's name, if other words match too. Newest first."""
        authors = {author for (_, author, _, _), _ in self.scan.headers() if author}
        in_name = {author: terms_in(author, self.weights) for author in authors}
        names = set(chain(*in_name.values()))
        if not names or names == self.weights.keys():
            return []
        from_name, counts = self.scan.each(lambda header: len(in_name.get(header[1] or "", ()))), self._counts

        def says_more(number: int) -> bool:
            return counts[number] > from_name[number]

        def answers_a_match(number: int) -> bool:
            return number > 0 and bool(self.scan.traits[number - 1] & ASKS) and says_more(number - 1)

        matches = sorted(self._matches, reverse=True)
        most_of_others = max((counts[number] for number in matches if says_more(number)), default=0)
        if not most_of_others:
            return []
        by_name = [number for number in matches if not says_more(number) and not answers_a_match(number)]
        # A name may be two words, and the first hit is always a match with the most.
        longest = max(by_name, key=counts.__getitem__, default=None)
        if longest is not None and counts[longest] > most_of_others:
            by_name.remove(longest)
        return by_name

    # Which of them are read closely.

    def _rough_scores(self, scorer: Scorer) -> bytes:
        """The logarithm of the weight of the terms that each document holds, times a term's worth at its length."""
        # Each term that is held counts at least 1, and the terms share the rest of the byte by their weights.
        scale = (255 - len(self.weights)) / sum(self.weights.values()) / FULL_QUALITY
        arrays = []
        for term, term_weight in self.weights.items():
            values = [0, *(1 + quality * term_weight * scale for quality in range(1, FULL_QUALITY + 1))]
            arrays.append(self.scan.qualities[term].translate(_table(values)))
        best = max(scorer.priors)
        steps = [max(_STEPS * (2 + log(prior / best)), 0) for prior in scorer.priors]
        by_length = self.scan.traits.translate(_table(steps))
        return _where(self._counts, self._sum([self._sum(arrays).translate(_LOGARITHMS), by_length]))

    def _by_rough_score(self, among: bytes | bytearray | None = None) -> Iterator[int]:
        """The matches, or those for which `among` is not 0. Of equals, the newest first."""
        scores = self._rough if among is None else _where(among, self._rough)
        return chain.from_iterable(self._matches_with(score, scores) for score in range(255, 0, -1) if score in scores)

    def _matches_with(self, value: int, array: bytes) -> Iterator[int]:
        """Those whose byte has this value, newest first."""
        number = len(array)
        while (number := array.rfind(value, 0, number)) >= 0:
            if number in self._matches:
                yield number

    def _likeliest(self, scorer: Scorer) -> set[int]:
        """Those that may earn a slot on the first page: by relevance, by their count of words, or by a rare word."""
        size = _SPARE + self._size
        heaviest = list(islice(self._by_rough_score(), 2 * size))
        # An answer may hold few of the words, and owe its place to the question before it.
        following = [number + 1 for number in heaviest if number + 1 in self._matches]
        likeliest = set(nlargest(size, dict.fromkeys([*heaviest, *following]), key=scorer.rough))

        for count in range(len(self.weights), 0, -1):
            if newest := list(islice(self._matches_with(count, self._counts), 1)):
                has_most = self._counts.translate(_table([0] * count + [1]))
                likeliest.update(newest, islice(self._by_rough_score(has_most), 2 * self._size))
                break
        for term in self._rare_terms():
            likeliest.update(islice(self._by_rough_score(self.scan.qualities[term]), 1))
        return likeliest

    def _read_closely(self, numbers: Iterable[int], scorer: Scorer) -> dict[int, float]:
        """The documents' scores, most relevant first.

        The same lines in several logs would fill every slot, so all but their latest copy go last, with a score of 0.
        """
        scores, latest = {}, {}
        for number in sorted(numbers):
            check_cancelled()
            scores[number], passage = scorer.close(number)
            latest[self._counts[number], passage] = number
        kept = set(latest.values())
        best_first = sorted(scores, key=lambda number: (number in kept, scores[number], number), reverse=True)
        return {number: scores[number] if number in kept else 0.0 for number in best_first}

    def _rare_terms(self) -> list[Term]:
        """Those that the first page must cover, the rarest first."""
        most = max(_RARE * len(self.scan.positions), self._size)
        least = _WEIGHTY * sum(self.weights.values()) if len(self.weights) > _CHOSEN_WORDS else 0
        holders = {term: self.scan.holders[term] for term in self.weights if term.label and self.weights[term] >= least}
        return sorted((term for term, count in holders.items() if count <= most), key=holders.__getitem__)

    # Which page each is on.

    def _in_order(self) -> Iterator[int]:
        """By relevance, which is rough for those not read closely; or by their count of words and then by place."""
        if self._scores:
            return chain(self._scores, filterfalse(self._scores.__contains__, self._by_rough_score()))
        return iter(self._most_words_first(sorted(self._matches, reverse=self._order != "oldest")))

    def _pages(self) -> Iterator[list[int]]:
        yield from self._pages_by_relevance() if self._scores else _batches(self._in_order(), self._size)
        by_place = sorted(self._by_name, reverse=self._order != "oldest")
        yield from _batches(iter(self._most_words_first(by_place)), self._size)

    def _pages_by_relevance(self) -> Iterator[list[int]]:
        """After the first, a page takes the most relevant of those with the most words, then the most relevant."""
        first = self._first_page()
        yield self._most_words_first(number for number in self._scores if number in first)
        places = {number: place for place, number in enumerate(self._in_order())}
        shown = set(first)
        by_relevance = filterfalse(shown.__contains__, places)
        for top in filterfalse(shown.__contains__, self._most_words_first(places)):
            shown.add(top)
            page = [top, *islice(by_relevance, self._size - 1)]
            shown.update(page)
            yield self._most_words_first(sorted(page, key=places.__getitem__))

    def _first_page(self) -> set[int]:
        by_relevance, counts = list(self._scores), self._counts
        page = {max(by_relevance, key=counts.__getitem__)}
        if self._size > 1:  # The newest of those with the most words may be a correction.
            page.add(max(by_relevance, key=lambda number: (counts[number], number)))
        # Each rare word keeps the best match that holds it, even at the cost of a more relevant one.
        for term in self._rare_terms():
            holds = self.scan.qualities[term].__getitem__
            if len(page) < self._size and not any(map(holds, page)):
                page.update(islice(filter(holds, by_relevance), 1))
        return page.union([number for number in by_relevance if number not in page][: self._size - len(page)])

    def _most_words_first(self, numbers: Iterable[int]) -> list[int]:
        return sorted(numbers, key=self._counts.__getitem__, reverse=True)

    def _sum(self, arrays: Iterable[bytes | bytearray]) -> bytes:
        return sum(map(int.from_bytes, arrays)).to_bytes(len(self.scan.positions))


def _found_and_missing(found: Scan, query: Query) -> tuple[list[Term], list[str]]:
    """The terms that count, where a term's pieces stand in for it if need be; and the words to report as missing."""
    terms, missing = [], []
    for term in query.terms:
        if found.holders[term]:
            terms.append(term)
            continue
        pieces = [piece for piece in term.pieces if found.holders[piece]]
        terms += pieces
        if term.label and not (pieces and term.is_phrase):
            missing.append(term.label)
    return terms, missing


def _numbers(array: bytes) -> Iterator[int]:
    """Of the documents whose byte is not 0."""
    return compress(range(len(array)), array)


def _where(condition: bytes | bytearray, array: bytes) -> bytes:
    """The array, with 0 for each document whose byte in `condition` is 0."""
    mask = int.from_bytes(condition.translate(b"\0" + b"\xff" * 255))
    return (mask & int.from_bytes(array)).to_bytes(len(array))


def _table(values: Iterable[float]) -> bytes:
    """For `translate`: the byte n becomes the nth value, rounded down."""
    return bytes(map(int, values)).ljust(256, b"\0")


def _batches(numbers: Iterator[int], size: int) -> Iterator[list[int]]:
    while batch := list(islice(numbers, size)):
        yield batch
