"""Which stored messages a host's list holds.

Each entry may equal several stored messages, on several branches. Of all the ways to read the list as one branch
with stretches left out, the one with the best evidence wins. Leaving a stretch out makes it searchable, so that
costs evidence: when unsure, we show less.
"""

from __future__ import annotations

from collections.abc import Container, Sequence
from heapq import nlargest
from itertools import accumulate
from math import inf
from typing import NamedTuple

from ..stores.tree import ROOT, Tree
from .entries import Entry

# What a match is worth: the less likely by chance, the more.
_HAS_HOST_ID = 4.0
_GENERATED = 2.0
_TYPED = 1.0
_KNOWN_SUMMARY = 1.7
_NEW_SUMMARY = 1.0
_COMMONPLACE = 0.2
_GOES_ON_FROM_HEAD = 1.5
_TOLD_BY_HOST = 4.0
"""In place of that, where the host says which message the list goes on from."""

# What a break in the line costs.
_EXPLAINED = 0.1
"""A summary stands there, or the same number of other messages: cleared, clipped or edited ones."""
_WINDOW = 1.1
"""More than one typed message is worth, because an edit may repeat words that were said later."""
_UNKNOWN_MESSAGES = 1.0
"""On top of a gap, where the list has messages there that we don't know."""

_SHORT = 30
_BEAM = 6


class Step(NamedTuple):
    """The entry at `at` is message `seq` or, if it is a summary, replaced all through `seq`."""

    score: float
    at: int
    seq: int
    previous: Step | None
    is_shaky: bool = False
    """Only commonplace words have matched since a break of a kind that hosts seldom make."""


def align(
    entries: Sequence[Entry],
    candidates: Sequence[Sequence[int]],
    summaries: Sequence[bool],
    known: Container[int],
    tree: Tree,
    head: int,
    *,
    head_is_sure: bool,
) -> list[Step]:
    """The best chain of matches, in order.

    `candidates` and `summaries` run parallel to `entries`; `known` holds the digests of the summaries seen before.
    """
    messages_before = list(accumulate((not is_summary for is_summary in summaries), initial=0))
    last_summary = max((at for at, is_summary in enumerate(summaries) if is_summary), default=-1)
    # Around its summary a host may keep the user's prompts, without the answers.
    opening = next((at for at, entry in enumerate(entries) if not (entry.is_typed or summaries[at])), len(entries))

    def cost(step: Step, at: int, seq: int) -> tuple[float, bool]:
        """What it costs to go on from `step` to this match, and whether that is an odd break."""
        unknown = messages_before[at] - messages_before[step.at + 1]
        skipped = tree.depth(seq) - tree.depth(step.seq) - 1
        after_first = step.at >= 0 and not summaries[step.at] and not messages_before[step.at]
        if summaries[at]:
            return 0.0, skipped >= 0 and messages_before[at] > 1 and at > opening
        if unknown == skipped:
            return _EXPLAINED * bool(unknown), bool(unknown)
        # The very next stored message has these words, so they are no sign of a gap.
        if step.at == at - 1 and (at or len(entries) == 1) and step.seq in map(tree.parent, candidates[at]):
            return inf, True
        after_kept = 0 <= last_summary < step.at and (after_first or step.at < opening)
        explained = unknown < at - step.at - 1 or at < last_summary or after_kept
        is_odd = not (explained or after_first or step.at < 0)
        return (_EXPLAINED if explained else _WINDOW) + _UNKNOWN_MESSAGES * bool(unknown), is_odd or bool(unknown)

    def go_on(step: Step, at: int, seq: int, worth: float) -> Step:
        price, is_odd = cost(step, at, seq)
        is_shaky = (is_odd or step.is_shaky) and (summaries[at] or worth <= _COMMONPLACE)
        return Step(step.score + worth - price, at, seq, step, is_shaky)

    def final_score(step: Step) -> float:
        if step.seq != head or not step.previous:
            return step.score
        if summaries[step.at]:
            return step.score + _GOES_ON_FROM_HEAD * (entries[step.at].digest in known and not step.is_shaky)
        if head_is_sure:
            return step.score + _TOLD_BY_HOST - _GOES_ON_FROM_HEAD * step.is_shaky
        before = step.previous
        could_be_edit = (
            step.at == len(entries) - 1
            and entries[step.at].is_typed
            and 0 <= before.at == step.at - 1
            and not (entries[before.at].is_typed or summaries[before.at])
            and tree.parent(step.seq) != before.seq
        )
        return step.score + _GOES_ON_FROM_HEAD * (not could_be_edit and not step.is_shaky)

    def preference(step: Step) -> tuple[float, bool, int]:
        # Of equals: the current branch; then the newest message, but the summary that replaced the least.
        is_summary = step.at >= 0 and summaries[step.at]
        return round(final_score(step), 6), tree.leads_to(step.seq, head), -step.seq if is_summary else step.seq

    start = Step(0.0, -1, ROOT, None)
    steps, beam, latest = [start], [start], [start]
    for at, seqs in enumerate(candidates):
        if summaries[at]:
            worth = _KNOWN_SUMMARY if entries[at].digest in known else _NEW_SUMMARY
        else:
            worth = _worth(entries[at], len(seqs))
        reached = []
        for seq in seqs:
            ways = [
                go_on(step, at, seq, worth)
                for step in (*latest, *beam, start)
                if (step.seq < seq or summaries[at]) and tree.leads_to(step.seq, seq)
            ]
            best = max(ways, key=lambda step: (step.score, not step.is_shaky))
            reached.append(best)
            if best.is_shaky:  # It may never be borne out, so keep the best sound way too.
                reached += nlargest(1, (way for way in ways if not way.is_shaky), key=lambda step: step.score)
        if reached:
            steps += reached
            latest, beam = reached, nlargest(_BEAM, reached + beam, key=lambda step: step.score)
    chain = []
    step = max(steps, key=preference)
    while step.previous:
        chain.append(step)
        step = step.previous
    return chain[::-1]


def _worth(entry: Entry, copies: int) -> float:
    if entry.message.id:
        return _HAS_HOST_ID
    if copies > 1 and sum(len(key.call_id) + len(key.content) for key in entry.keys) < _SHORT:
        return _COMMONPLACE
    return max((_TYPED if entry.is_typed else _GENERATED) / max(copies, 1), _COMMONPLACE)
