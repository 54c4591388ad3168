"""The user's own model helps choose among the matches: what it is given, and how its scores count."""

from collections.abc import Iterable, Sequence
from math import hypot, isfinite, sqrt
from typing import SupportsFloat

from .. import engine
from .hidden import printable
from .neighbours import Read

_PASSAGES = 24
"""The most relevant matches that the function sees. Its time grows with their number, and recall hardly does."""
_PASSAGE_CHARS = 300
"""What a default snippet shows, so that the function judges what the model would read."""
_THEIR_WEIGHT = 0.7
"""Beside 1 for our own score, which knows what the function doesn't see: the rest of the message and of the chat."""


def passages(ranking: engine.Ranking, read: Read) -> list[str]:
    """What the user's function is to score. If there are none, there is nothing to choose: don't call it."""
    positions = [candidate.position for candidate in ranking.candidates[:_PASSAGES]]
    if len(positions) < 2:
        return []
    found = dict.fromkeys(positions, "")
    for position, (message, text) in read(positions).items():
        passage = engine.snippet(text, ranking.weights, _PASSAGE_CHARS).text
        found[position] = printable(f"{message.author}: {passage}" if message.author else passage)
    return list(found.values())


def apply(ranking: engine.Ranking, scores: Iterable[SupportsFloat]) -> engine.Ranking:
    """The ranking with the function's scores mixed in. Raises if they are not one finite number for each passage."""
    scored, rest = ranking.candidates[:_PASSAGES], ranking.candidates[_PASSAGES:]
    theirs = [float(score) for score in scores]
    if len(theirs) != len(scored) or not all(map(isfinite, theirs)):
        raise ValueError(f"rerank must return {len(scored)} finite numbers, one for each passage")
    ours = _standardised([candidate.score for candidate in scored])
    mixed = {
        candidate: our + _THEIR_WEIGHT * their
        for candidate, our, their in zip(scored, ours, _standardised(theirs), strict=True)
    }
    return ranking.reordered([*sorted(scored, key=mixed.__getitem__, reverse=True), *rest])


def _standardised(scores: Sequence[float]) -> list[float]:
    """With a mean of 0 and a deviation of 1, so that logits, probabilities and marks out of ten all count alike."""
    if min(scores) == max(scores):
        return [0.0] * len(scores)
    mean = sum(scores) / len(scores)
    deviation = hypot(*(score - mean for score in scores)) / sqrt(len(scores))
    return [(score - mean) / deviation for score in scores]
