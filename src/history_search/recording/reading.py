"""One way to read a list: given the stored message that some entry is, which ones are the entries before it?"""

from __future__ import annotations

from dataclasses import dataclass, field

from ..stores.tree import ROOT
from .comparison import Comparison

NEARBY = 8
"""How many stored messages beside a known one are tried for an entry that is not found by its content."""


@dataclass(slots=True)
class Reading:
    """Entry `end` is stored message `seq`, and the entries after it are new."""

    end: int = -1
    seq: int = ROOT
    places: dict[int, int] = field(default_factory=dict)
    """By an entry's index, the stored message that it is, or is a shortened copy of."""
    tail_start: int = 0
    """The entries from here to `end` follow each other in the store too: the host has left out no answer."""
    evidence: int = 0
    """How many of the placed entries have their own id or are distinct, less the distinct ones that found no place."""
    tail_evidence: int = 0
    """The same for the tail alone."""
    surprises: int = 0
    """How often the reading needs something rare: known words in place of others, or two prompts in a row."""


def read_back(comparison: Comparison, end: int, seq: int) -> Reading | None:
    """Walk the list and the branch backwards together. None if a distinct message shows the start to be wrong."""
    tree = comparison.tree
    reading = Reading(end, seq, tail_start=end)
    if [entry.is_prompt for entry in comparison.entries[end : end + 2]] == [True, True]:
        reading.surprises += 1
    expected = seq
    unplaced = 0
    is_tail = True
    for at in range(end, -1, -1):
        if comparison.is_summary[at]:
            continue
        place = _place(comparison, at, expected)
        if place is None:
            unplaced += 1
            if comparison.copies(at) and not (comparison.is_acknowledgement(at) or comparison.looks_masked(at)):
                reading.surprises += 1
            if comparison.is_distinct(at):
                if not reading.evidence:
                    return None
                reading.evidence -= 1
            continue
        is_tail = is_tail and _is_unbroken(comparison, place, expected, unplaced)
        reading.places[at] = place
        weight = 1 if _is_evidence(comparison, at, place) else 0
        reading.evidence += weight
        if is_tail:
            reading.tail_start = at
            reading.tail_evidence += weight
        expected, unplaced = tree.parent(place), 0
    return reading


def _is_evidence(comparison: Comparison, at: int, seq: int) -> bool:
    if not comparison.is_same(at, seq):
        return False
    if comparison.has_same_id(at, seq):
        return True
    # The prompt that ends the list was just typed, and a person may type anything twice.
    was_just_typed = at == len(comparison.entries) - 1 and comparison.entries[at].is_prompt
    return not was_just_typed and comparison.is_distinct(at)


def _is_unbroken(comparison: Comparison, place: int, expected: int, unplaced: int) -> bool:
    """Whether the messages skipped were changed in place, or are one prompt, such as a reminder that was dropped."""
    tree = comparison.tree
    skipped = tree.depth(expected) - tree.depth(place)
    return skipped <= unplaced or (skipped == 1 and comparison.header(expected).role == "user")


def _place(comparison: Comparison, at: int, expected: int) -> int | None:
    """The message at `expected`, or the nearest one before it that is this entry."""
    if expected == ROOT:
        return None
    if comparison.is_same(at, expected) or comparison.is_shortened(at, expected, was_answered=True):
        return expected
    entry = comparison.entries[at]
    if comparison.looks_masked(at) and sum(other.digest == entry.digest for other in comparison.entries) > 1:
        return None  # Equal masks can only be told apart by their order, once the rest is placed.
    tree = comparison.tree
    depth = tree.depth(expected)
    nearby = tree.path(expected, max(depth - NEARBY, 0), depth)[::-1]
    places = [seq for seq in [*nearby, tree.ancestor(expected, 1)] if comparison.is_same(at, seq)]
    places += [seq for seq in comparison.copies(at) if tree.leads_to(seq, expected)]
    if not places or _was_changed_in_place(comparison, at, expected, max(places)):
        return None
    return max(places)


def _was_changed_in_place(comparison: Comparison, at: int, expected: int, earlier: int) -> bool:
    """Whether the entry is a new version of a later message that only happens to have an earlier message's words."""
    tree = comparison.tree
    if comparison.has_same_id(at, earlier):
        return False
    if at and comparison.is_distinct(at - 1):  # The entry before it shows how far back this one can be.
        previous = [seq for seq in comparison.copies(at - 1) if tree.leads_to(seq, expected)]
        if previous and previous[0] > earlier:
            return True
    if not comparison.has_same_role(at, expected):
        return False
    if (
        at
        and comparison.is_same(at - 1, tree.parent(expected))
        and not comparison.is_same(at - 1, tree.parent(earlier))
    ):
        return True
    # A message that had left the list does not come back.
    return comparison.last_scope.hides(tree.depth(earlier) - 1) and comparison.is_masked(at, expected)
