"""Where one document holds the query's terms, and the stretch of it that covers them best."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from heapq import nlargest
from itertools import compress
from math import log
from operator import attrgetter
from typing import NamedTuple

from .blocks import GAP, holding
from .query.terms import Match, Term, Views

_READ_WHOLE = 40
"""A document of up to this many passages is read match by match. Of a longer one, only the likeliest places are."""
_PLACES = 12
"""How many such places. With their margins they come to about as much text as a document that is read whole."""
_MAX_CELLS = 8_000
"""To find the places, a document is cut into cells of half a passage, or into this many if that is fewer."""
_MARGIN = 300
"""Read on each side of a place, so that a word which the cut runs through is not taken for a whole one."""
_TIE = 1e-9
"""Sums of the same weights in another order differ by less."""


class Passage(NamedTuple):
    score: float
    start: int
    stop: int


def likely_matches(prepared: bytes, weights: Mapping[Term, float], width: int) -> tuple[list[Match], list[float]]:
    """The matches that may be in the best passage of `width` bytes, and the terms' weights for choosing it.

    A short document gives all its matches. A long one gives those in its likeliest places, so that the work in Python
    is bounded at any length. There a term weighs less the more often it stands: a word on every line of a log points
    to none of them.
    """
    terms = list(weights)
    if len(prepared) <= _READ_WHOLE * max(width, _MARGIN):
        return find_matches(prepared, terms, width), list(weights.values())
    cell = max(width // 2, len(prepared) // _MAX_CELLS, 1)
    qualities = _cell_qualities(prepared, terms, cell)
    holders = [len(cells) - cells.count(0) for cells in qualities]
    local_weights = [weight / (1 + log(count or 1)) for weight, count in zip(weights.values(), holders, strict=True)]
    matches = []
    for start, stop in _stretches(_likeliest_places(qualities, local_weights), cell, width):
        floor = max(start - _MARGIN, 0)
        shift = floor - len(GAP)
        for match in find_matches(GAP + prepared[floor : stop + _MARGIN] + GAP, terms, width):
            if start <= match.start + shift < stop:
                matches.append(match._replace(start=match.start + shift, stop=match.stop + shift))
    return matches, local_weights


def find_matches(prepared: bytes, terms: Sequence[Term], width: int) -> list[Match]:
    """In order. A term's match at one place counts once, whichever needles found it."""
    views = Views({None: prepared})
    found = (match for number, term in enumerate(terms) for match in term.matches(views, number, width // 3))
    best_last = sorted(found, key=attrgetter("quality"))
    return sorted({(match.start, match.term): match for match in best_last}.values())


def best_passage(matches: Sequence[Match], weights: Sequence[float], width: int) -> Passage:
    """The stretch of at most `width` whose distinct terms weigh the most; of equals the tightest, then the first."""
    best = Passage(0.0, 0, 0)
    latest: dict[int, list[Match]] = {}
    for match in matches:
        # For each term, its matches that a later one of the same quality or better has not outdone.
        better = [old for old in latest.get(match.term, ()) if old.quality > match.quality]
        latest[match.term] = [*better, match]
        floor = min(match.stop - width, match.start)
        score, start = 0.0, match.start
        for term, candidates in latest.items():
            for candidate in candidates:
                if candidate.start >= floor:
                    score += weights[term] * candidate.quality
                    start = min(start, candidate.start)
                    break
        is_tighter = match.stop - start < best.stop - best.start
        if score > best.score + _TIE or (score > best.score - _TIE and is_tighter):
            best = Passage(score, start, match.stop)
    return best


def _cell_qualities(prepared: bytes, terms: Sequence[Term], cell: int) -> list[bytearray]:
    """For each term, how well each cell of the document holds it."""
    ends = [*range(cell, len(prepared), cell), len(prepared)]
    views = Views({None: prepared})
    return [holding(views, ends, term.needles) for term in terms]


def _likeliest_places(qualities: Sequence[bytearray], weights: Sequence[float]) -> list[int]:
    """The cells that, together with the one before, hold the most weight. Of equals, the first."""
    scores: dict[int, float] = defaultdict(float)
    for cells, weight in zip(qualities, weights, strict=True):
        pairs = bytes(map(max, cells, b"\0" + cells))
        for number in compress(range(len(pairs)), pairs):
            scores[number] += weight * pairs[number]
    return nlargest(_PLACES, sorted(scores), key=scores.__getitem__)


def _stretches(places: Sequence[int], cell: int, around: int) -> list[tuple[int, int]]:
    """The offsets of each place's two cells and of `around` more bytes on each side, joined where they overlap."""
    stretches: list[tuple[int, int]] = []
    for place in sorted(places):
        start, stop = (place - 1) * cell - around, (place + 1) * cell + around
        if stretches and start <= stretches[-1][1]:
            start = stretches.pop()[0]
        stretches.append((start, stop))
    return stretches
