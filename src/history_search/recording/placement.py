"""Which stored message a list's new messages follow, if it is not the last one that the list holds.

These are the last three rules of docs/recording.md. Each returns None if it does not apply.
"""

from ..stores.tree import ROOT
from .comparison import Comparison
from .reading import NEARBY, Reading


def parent_of_new(comparison: Comparison, reading: Reading) -> int:
    for rule in (_summary_with_no_tail, _dropped_reminder, _nothing_shared):
        parent = rule(comparison, reading)
        if parent is not None:
            return _before_a_masked_message(comparison, reading, parent)
    return reading.seq


def _before_a_masked_message(comparison: Comparison, reading: Reading, parent: int) -> int:
    """A list only seems to lack a tail if all of that was masked. The originals must not end up hidden."""
    tree = comparison.tree
    stop = tree.depth(parent)
    first_new = comparison.messages_after(max([reading.end, *comparison.summaries]))[:1]
    for seq in tree.path(parent, max(stop - NEARBY, tree.depth(reading.seq), comparison.last_scope.stop), stop):
        if any(comparison.is_masked(at, seq) for at in first_new):
            return tree.parent(seq)
    return parent


def _summary_with_no_tail(comparison: Comparison, reading: Reading) -> int | None:
    """Such a summary stands for messages that came after all those that the list holds."""
    if not comparison.summaries:
        return None
    # Of several, it is the last one that stands before the new messages.
    first_new = min(comparison.messages_after(reading.end), default=len(comparison.entries))
    summary = max((at for at in comparison.summaries if reading.end < at < first_new), default=comparison.summaries[-1])
    if _has_a_tail(comparison, reading, summary):
        return None
    # A host may write the same summary twice. A new prompt alone after it is read as an edit, which shows less.
    may_be_repeated = comparison.is_told and not comparison.entries[summary].host_id
    if comparison.links(summary) and (_is_only_a_prompt(comparison, reading) or not may_be_repeated):
        return _known_place(comparison, reading, comparison.links(summary))
    if not comparison.tree.leads_to(reading.seq, comparison.last_turn):
        return None
    return max(_last_turn_unless_rivalled(comparison), reading.seq)


def _has_a_tail(comparison: Comparison, reading: Reading, summary: int) -> bool:
    """Whether the list's last known message is the last that was said, and not one kept from earlier."""
    if not reading.places:
        return False
    entries = comparison.entries
    new = comparison.messages_after(reading.end)
    is_answered = bool(new) and not entries[new[0]].is_prompt
    if summary < reading.end:
        known = [at for at in comparison.messages_after(summary) if at <= reading.end]
        is_at_its_place = comparison.tree.parent(reading.seq) in comparison.links(summary)
        return is_answered or is_at_its_place or not all(entries[at].is_prompt for at in known)
    if new and new[0] < summary:  # Unless these are more kept prompts, the list goes on from its known end.
        return not all(entries[at].is_prompt for at in range(reading.end, summary))
    # A provider that compacts while it answers leaves the list whole.
    ends_with_an_exchange = entries[reading.end].is_prompt and reading.end > reading.tail_start
    return ends_with_an_exchange and (is_answered or not new)


def _known_place(comparison: Comparison, reading: Reading, links: list[int]) -> int:
    """Where a summary has stood. Of several places, the host's branch decides; if it is not named, none is taken."""
    tree = comparison.tree
    links = [seq for seq in links if tree.leads_to(reading.seq, seq)]
    on_branch = [seq for seq in links if tree.leads_to(seq, comparison.last_turn)]
    distinct_places = {(tree.depth(seq), comparison.header(seq).digest) for seq in links}
    if not links or (len(distinct_places) > 1 and not comparison.is_told):
        return reading.seq
    return max(on_branch or links)


def _last_turn_unless_rivalled(comparison: Comparison) -> int:
    """A head that is an unanswered prompt beside another may be another tab's, so both are left out."""
    head = comparison.last_turn
    if comparison.is_told or head == ROOT or comparison.header(head).role != "user":
        return head
    parent = comparison.tree.parent(head)
    return parent if len(comparison.children(parent)) > 1 else head


def _dropped_reminder(comparison: Comparison, reading: Reading) -> int | None:
    """The last list had one more prompt at its end. That is gone, and the rest was answered: the host had added it."""
    entries, last = comparison.entries, comparison.last_turn
    new = comparison.messages_after(reading.end)
    if not reading.places or not new or comparison.tree.parent(last) != reading.seq or last == ROOT:
        return None
    if entries[reading.end].message.role == "assistant" or entries[new[0]].message.role != "assistant":
        return None
    if comparison.header(last).role != "user" or comparison.children(reading.seq) != [last]:
        return None
    return last if all(key.kind == "text" for key in comparison.keys(last)) else None


def _nothing_shared(comparison: Comparison, reading: Reading) -> int | None:
    """Only the host's word places a list that shares nothing, or only a pinned first prompt. Else it starts anew."""
    if not comparison.is_told or not comparison.entries:
        return None
    if reading.places and not _is_pinned(comparison, reading):
        return None
    last = comparison.last_turn
    if not _is_only_a_prompt(comparison, reading) or comparison.a_window_began_after(last, last):
        return last
    # The oldest prompt that the model saw was edited.
    return max(comparison.tree.ancestor(last, comparison.last_scope.stop), reading.seq)


def _is_pinned(comparison: Comparison, reading: Reading) -> bool:
    """Whether the one known message is the branch's first prompt, and another prompt follows it."""
    if reading.seq != comparison.tree.ancestor(comparison.last_turn, 1):
        return False
    new = comparison.messages_after(reading.end)
    return bool(new) and comparison.entries[reading.end].is_prompt and comparison.entries[new[0]].is_prompt


def _is_only_a_prompt(comparison: Comparison, reading: Reading) -> bool:
    new = [at for at in comparison.messages_after(reading.end) if not comparison.is_acknowledgement(at)]
    return bool(new) and all(comparison.entries[at].is_prompt for at in new)
