"""What each summary in a recorded list stands for."""

from ..chat.scope import Scope
from ..stores.tree import ROOT
from .comparison import Comparison
from .differences import Differences


def link_summaries(
    comparison: Comparison, places: dict[int, int], differences: Differences, end: int, known_end: int
) -> None:
    """Note the last message that each summary stands for, so that a list with nothing else can be placed.

    `end` is the list's last known entry, and `known_end` the message that its new ones follow.
    """
    chat, entries = comparison.chat, comparison.entries
    for summary in comparison.summaries + differences.summaries:
        if summary > end:
            through = max([known_end, *(seq for at, seq in places.items() if at < summary)])
        else:
            through = _before_the_tail(comparison, places, summary, end, known_end)
        linked = [summary]
        # An answer that comes with a summary, and not before it, may be the host's fixed acknowledgement.
        if end < summary < len(entries) - 1 and entries[summary + 1].message.role == "assistant":
            linked.append(summary + 1)
        if through != ROOT and through not in comparison.links(summary):
            for at in linked:
                chat.add_summary(entries[at].digest_with_id, through)


def _before_the_tail(comparison: Comparison, places: dict[int, int], summary: int, end: int, known_end: int) -> int:
    """The message before the first one after the summary that is not a prompt kept without its answer."""
    tree = comparison.tree
    for at in sorted(at for at in places if summary < at <= end):
        follower = places.get(at + 1)
        is_followed = places[at] == known_end or (follower is not None and tree.parent(follower) == places[at])
        if is_followed or not comparison.entries[at].is_prompt:
            return tree.parent(places[at])
    return known_end


def lacks_its_start(comparison: Comparison, differences: Differences, parent: int, scope: Scope) -> bool:
    """Whether the branch that was just written begins after messages that only a summary stands for."""
    first = min(comparison.summaries, default=None)
    opens_with_summary = first is not None and all(entry.is_prompt for entry in comparison.entries[:first])
    if parent == ROOT:
        return opens_with_summary and (first == 0 or not scope.hidden_count())
    was_filled_in = comparison.tree.ancestor(parent, 1) in differences.inserted and not opens_with_summary
    return comparison.chat.is_unrecorded(parent) and not was_filled_in
