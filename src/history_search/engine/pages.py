"""Which of the matches each page shows, and in what order."""

from collections.abc import Iterator, Sequence
from itertools import islice
from operator import attrgetter
from typing import NamedTuple


class Candidate(NamedTuple):
    """A matching document."""

    position: int
    words: int
    """How many of the query's words it holds."""
    score: float


def page_by_relevance(candidates: Sequence[Candidate], size: int, page: int) -> list[Candidate]:
    """One page, counted from 1, of candidates that are given most relevant first.

    Each page takes, of what the pages before it left, the most relevant of those with the most words, and then the
    most relevant of all. The first page also takes the newest of those with the most words: it may be a correction.
    """
    shown: set[Candidate] = set()

    def left(ordered: Sequence[Candidate]) -> Iterator[Candidate]:
        return (candidate for candidate in ordered if candidate not in shown)

    by_words = left(sorted(candidates, key=attrgetter("words"), reverse=True))
    by_relevance = left(candidates)
    chosen: set[Candidate] = set()
    for number in range(1, page + 1):
        chosen = set(islice(by_words, 1))
        if not chosen:
            break
        if number == 1 and size > 1:
            chosen.add(max(candidates, key=attrgetter("words", "position")))
        shown.update(chosen)
        chosen.update(islice(by_relevance, size - len(chosen)))
        shown.update(chosen)
    on_page = [candidate for candidate in candidates if candidate in chosen]
    return sorted(on_page, key=attrgetter("words"), reverse=True)
