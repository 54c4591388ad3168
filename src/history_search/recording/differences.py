"""The entries before a list's last known message that are not stored as they stand: what each of them is."""

from dataclasses import dataclass, field
from itertools import pairwise, takewhile

from ..chat.scope import Scope
from ..stores.tree import ROOT
from . import changes
from .comparison import Comparison
from .reading import NEARBY, Reading

_VERSIONS_OF_A_CLOCK = 3
"""A prompt that has been rewritten in place so often is one that the host writes anew for each request."""


@dataclass(slots=True)
class Differences:
    """Stored messages go by their number, and entries by their index."""

    places: dict[int, int]
    """By entry, the message that it is or stands for."""
    replaced: dict[int, int] = field(default_factory=dict)
    """By message, the entry that is its new version."""
    inserted: dict[int, list[int]] = field(default_factory=dict)
    """By message, the new entries that stand just before it."""
    summaries: list[int] = field(default_factory=list)
    """Entries that stand where messages were left out: unmarked summaries, or a host's preamble."""
    clocks: set[int] = field(default_factory=set)
    """Entries that the host writes anew for each request. They are not stored."""


def find_differences(comparison: Comparison, reading: Reading, parent: int) -> Differences:
    """`parent` is the message that the list's new ones follow."""
    tree = comparison.tree
    found = Differences(dict(reading.places))
    for (left, left_seq), (right, right_seq) in pairwise([(-1, ROOT), *sorted(reading.places.items())]):
        between = range(left + 1, right)
        unknown = [at for at in between if not comparison.is_summary[at] and comparison.entries[at].keys]
        gap = range(tree.depth(left_seq), tree.depth(right_seq) - 1)
        if unknown and not gap:
            found.inserted[right_seq] = unknown
        elif unknown:
            vanished = _vanished(comparison, gap, parent, len(unknown))
            is_one_for_one = len(vanished) == len(unknown) == len(between)
            if is_one_for_one and all(map(comparison.has_same_role, unknown, vanished)):
                pairs = dict(zip(unknown, vanished, strict=True))
            else:
                pairs = _pair_by_likeness(comparison, unknown, vanished)
            found.summaries += [at for at in unknown if at not in pairs]
            _sort_out(comparison, found, pairs)

    # Prompts that were kept before a summary with no tail may have changed too.
    kept = [at for at in comparison.messages_after(reading.end) if at < max(comparison.summaries, default=0)]
    kept = list(takewhile(lambda at: comparison.entries[at].is_prompt, kept))
    gap = range(tree.depth(reading.seq), tree.depth(parent))
    if kept and gap:
        _sort_out(comparison, found, _pair_by_likeness(comparison, kept, _vanished(comparison, gap, parent, 0)))
    return found


def _vanished(comparison: Comparison, gap: range, end: int, count: int) -> list[int]:
    """The gap's messages that the list held before: all if there are only `count`, and of many those at its edges."""
    positions = list(gap[:count])
    if len(gap) > count:
        before = _scope_before(comparison, gap, end)
        kept = sorted(position for position in before.kept if position in gap)
        window = range(max(gap.start, before.stop), gap.stop)
        positions = sorted({*kept[:NEARBY], *kept[-NEARBY:], *window[:NEARBY], *window[-NEARBY:]} or {gap[-1]})
    return [comparison.tree.ancestor(end, position + 1) for position in positions]


def _scope_before(comparison: Comparison, gap: range, end: int) -> Scope:
    """That of a turn whose window began where the gap ends. Else the last turn's, if the list can come from it."""
    for head in comparison.chat.heads_of_views(stop=gap.stop):
        if comparison.tree.leads_to(end, head) and (scope := comparison.chat.scope(head)).stop == gap.stop:
            return scope
    is_in_window = comparison.is_on_last_branch(end) and comparison.tree.depth(end) >= comparison.last_scope.stop
    return comparison.last_scope if comparison.is_told or is_in_window else comparison.chat.scope(end)


def _pair_by_likeness(comparison: Comparison, unknown: list[int], vanished: list[int]) -> dict[int, int]:
    """Each entry with the latest message left that it is a version of. If there are more of those, equal ones first."""
    vanished = [seq for seq in vanished if any(_is_version_of(comparison, at, seq) for at in unknown)]
    has_a_choice = len(vanished) > len(unknown)
    pairs = {}
    for at in reversed(unknown):
        versions = [seq for seq in vanished if _is_version_of(comparison, at, seq)]
        equals = [seq for seq in versions if has_a_choice and comparison.is_same(at, seq)]
        if versions:
            pairs[at] = (equals or versions)[-1]
            vanished = [seq for seq in vanished if seq < pairs[at]]
    return pairs


def _is_version_of(comparison: Comparison, at: int, seq: int) -> bool:
    if not comparison.has_same_role(at, seq):
        return False
    if comparison.has_same_id(at, seq) or comparison.is_shortened(at, seq, was_answered=True):
        return True
    return comparison.is_masked(at, seq) or changes.resembles(comparison.entries[at].keys, comparison.keys(seq))


def _sort_out(comparison: Comparison, found: Differences, pairs: dict[int, int]) -> None:
    found.places.update(pairs)
    for at, seq in pairs.items():
        if comparison.is_same(at, seq) or comparison.is_shortened(at, seq, was_answered=True):
            continue
        if _is_a_clock(comparison, at, seq):
            found.clocks.add(at)
        else:
            found.replaced[seq] = at


def _is_a_clock(comparison: Comparison, at: int, seq: int) -> bool:
    entry, chat = comparison.entries[at], comparison.chat
    if not entry.is_prompt or entry.host_id or comparison.looks_masked(at):
        return False
    # A version that was written in place is followed by a copy of what followed the one before it.
    followers = [comparison.children(version)[-1:] for version in comparison.children(chat.tree.parent(seq))[:NEARBY]]
    digests = [comparison.header(child).digest for children in followers for child in children]
    return any(digests.count(digest) >= _VERSIONS_OF_A_CLOCK for digest in digests)
