"""The user's own model helps choose among the matches: what it is given, how long it has, and how it counts."""

import threading
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextvars import copy_context
from math import hypot, isfinite, sqrt
from typing import SupportsFloat, TypeAlias

from .. import engine
from .._util.threads import POLL_SECONDS, cancelled, check_cancelled, resolve
from ..errors import HistorySearchError
from .hidden import HiddenMessages, printable

Rerank: TypeAlias = Callable[[str, list[str]], Iterable[SupportsFloat] | Awaitable[Iterable[SupportsFloat]]]
"""Given the query's words and some passages, a score for each: the higher, the more relevant. Plain or async."""

_PASSAGES = 24
"""The most relevant matches that the function sees. Its time grows with their number, and recall hardly does."""
_PASSAGE_CHARS = 300
"""What a default snippet shows, so that the function judges what the model would read."""
_THEIR_WEIGHT = 0.7
"""Beside 1 for our own score, which knows what the function doesn't see: the rest of the message and of the chat."""


def passages(ranking: engine.Ranking, hidden: HiddenMessages) -> list[str]:
    """What the user's function is to score. If there are none, there is nothing to choose: don't call it."""
    positions = list(ranking.scores())[:_PASSAGES]
    if len(positions) < 2:
        return []
    found = []
    for message, text in hidden.read(positions).values():
        passage = engine.snippet(text, ranking.weights, _PASSAGE_CHARS).text
        found.append(printable(f"{message.author}: {passage}" if message.author else passage))
    return found


def scores_in_time(score: Rerank, words: str, passages: list[str], seconds: float) -> list[float]:
    """Raises what the function raises, or if it takes longer than that.

    It runs on a thread of its own, since a plain function cannot be interrupted: a late one is left to finish there,
    and doesn't keep the process from exiting. An async one is cancelled on the caller's loop.
    """
    from concurrent.futures import Future, wait

    result: Future[list[float]] = Future()
    abandoned, context = threading.Event(), copy_context()
    context.run(cancelled.set, abandoned)

    def run() -> None:
        try:
            result.set_result([float(one) for one in resolve(score(words, passages))])
        except BaseException as error:  # Also the cancellation, which nobody waits for.
            result.set_exception(error)

    deadline = time.monotonic() + seconds
    threading.Thread(target=context.run, args=[run], name="history-search-rerank", daemon=True).start()
    try:
        while wait([result], POLL_SECONDS).not_done:
            check_cancelled()
            if time.monotonic() > deadline:
                raise HistorySearchError(f"it took longer than rerank_timeout, {seconds:g} s")
        return result.result()
    finally:
        abandoned.set()


def apply(ranking: engine.Ranking, theirs: Sequence[float]) -> None:
    """Mix the function's scores into the ranking. Raises if they are not one finite number for each passage."""
    ours = dict(list(ranking.scores().items())[:_PASSAGES])
    if len(theirs) != len(ours) or not all(map(isfinite, theirs)):
        raise HistorySearchError(f"it must return {len(ours)} finite numbers, one for each passage")
    pairs = zip(ours, _standardised(list(ours.values())), _standardised(theirs), strict=True)
    mixed = {position: our + _THEIR_WEIGHT * their for position, our, their in pairs}
    ranking.prefer(sorted(mixed, key=mixed.__getitem__, reverse=True))


def _standardised(scores: Sequence[float]) -> list[float]:
    """With a mean of 0 and a deviation of 1, so that logits, probabilities and marks out of ten all count alike."""
    if min(scores) == max(scores):
        return [0.0] * len(scores)
    mean = sum(scores) / len(scores)
    deviation = hypot(*(score - mean for score in scores)) / sqrt(len(scores))
    return [(score - mean) / deviation for score in scores]
