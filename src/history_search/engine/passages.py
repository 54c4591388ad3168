"""Where one document holds the query's terms, and the stretch of it that covers them best."""

from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from .query.terms import Match, Term, Views


class Passage(NamedTuple):
    score: float
    start: int
    stop: int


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
        latest[match.term] = [*(old for old in latest.get(match.term, ()) if old.quality > match.quality), match]
        score, start, floor = 0.0, match.start, min(match.stop - width, match.start)
        for term, candidates in latest.items():
            for candidate in candidates:
                if candidate.start >= floor:
                    score += weights[term] * candidate.quality
                    start = min(start, candidate.start)
                    break
        if score > best.score + 1e-9 or (score > best.score - 1e-9 and match.stop - start < best.stop - best.start):
            best = Passage(score, start, match.stop)
    return best
