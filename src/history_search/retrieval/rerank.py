"""The user's own model helps choose among the matches: what it is given, and how its scores count."""

from collections.abc import Iterable
from math import isfinite
from statistics import fmean, pstdev
from typing import SupportsFloat

from .. import engine
from .neighbours import Read

PASSAGES = 24
_PASSAGE_CHARS = 300


def passages(ranking: engine.Ranking, read: Read) -> list[str]:
    """What the user's function is to score. If there are none, there is nothing to choose: don't call it."""
    positions = [candidate.position for candidate in ranking.candidates[:PASSAGES]]
    if len(positions) < 2 or not ranking.positions:
        return []
    messages = read(positions)
    texts = [messages[position][1] if position in messages else "" for position in positions]
    return [engine.snippet(text, ranking.weights, _PASSAGE_CHARS).text for text in texts]


def apply(ranking: engine.Ranking, scores: Iterable[SupportsFloat]) -> engine.Ranking:
    """The ranking with the function's scores mixed in. Raises if they are not one finite number for each passage."""
    scored, rest = ranking.candidates[:PASSAGES], ranking.candidates[PASSAGES:]
    theirs = [float(score) for score in scores]
    if len(theirs) != len(scored) or not all(map(isfinite, theirs)):
        raise ValueError(f"rerank must return {len(scored)} finite numbers, one for each passage")
    ours = _standardised([candidate.score for candidate in scored])
    mixed = {one: our + 2 * their for one, our, their in zip(scored, ours, _standardised(theirs), strict=True)}
    return ranking.reordered([*sorted(scored, key=mixed.__getitem__, reverse=True), *rest])


def _standardised(scores: list[float]) -> list[float]:
    mean, spread = fmean(scores), pstdev(scores) or 1.0
    return [(score - mean) / spread for score in scores]
