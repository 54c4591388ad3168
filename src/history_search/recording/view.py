"""What the model cannot see of the branch that a list was recorded on, and where that branch has gaps."""

import logging
from collections.abc import Collection, Sequence
from itertools import pairwise

from ..chat.messages import SUMMARY
from ..chat.scope import Scope
from ..formats.compaction import RESPONSES_API, last_cut
from ..stores import codec
from ..stores.chat import Chat
from ..stores.turns import ALL_PARTS, RecordedTurn, Slot
from .comparison import Comparison
from .items import PROMPT, Item

logger = logging.getLogger("history_search")

_MAX_GAPS = 8
"""Noted in one turn. One is enough for a reply to admit it."""


def scope_of(items: Sequence[Item], slots: Sequence[Slot], length: int, deleted: Collection[int]) -> Scope:
    """`length` is the branch's, and `deleted` has positions on it."""
    # A deleted message is not hidden: there is nothing of it to find.
    in_view: dict[int, frozenset[int] | None] = {}
    for slot in slots[_provider_cut(items, slots) :]:
        if slot.seq and slot.is_sent:
            in_view[slot.position] = None if slot.seen == ALL_PARTS else _bits(slot.seen)
    in_view |= dict.fromkeys(deleted)
    return Scope.behind(length, in_view)


def note_gaps(
    chat: Chat, comparison: Comparison, turn: RecordedTurn, unsent: Collection[Slot], partial: Collection[Slot]
) -> None:
    """`unsent` are the messages that a request has just passed over. `partial` are those that were stored just
    now, though the model may have had more of them before: in a backlog, or during an outage.
    """
    pairing, length = comparison.pairing, chat.tree.depth(turn.head)
    items = pairing.listing.held
    # By the position of the message after each.
    gaps = {slot.position: "unsent" for slot in unsent}
    for slot in comparison.hidden:  # A branch that is stored anew has none of the old one's gaps.
        if is_waiting(slot) or (comparison.is_fresh_start and slot.kind != SUMMARY and not slot.seq):
            gaps[slot.position] = "unsent"
    for slot in partial:
        gaps[slot.position] = "outage" if pairing.missed else "unsent"
    if comparison.gap:
        gaps[comparison.depth] = comparison.gap
    first = next((at for at, item in enumerate(items) if item.kind != PROMPT), 0)
    if not comparison.depth and items[first].kind == SUMMARY and not (first and turn.scope.hidden_count()):
        gaps[0] = "summary"
    # A gap is noted at the message after it, and that one may be abandoned now, or not have come yet.
    old_head = comparison.earlier.turn.head
    if not comparison.is_fresh_start and (not old_head or comparison.depth < chat.tree.depth(old_head)):
        gaps |= {gap.position: gap.reason for gap in chat.gaps(old_head) if gap.position == comparison.depth}

    if "unsent" in gaps.values() and all(gap.reason != "unsent" for gap in chat.gaps(turn.head)):
        logger.warning(
            "Chat %r holds messages that no recorded request held, so they are not searched: a hook may have kept "
            "them from the model. If all that the host holds may be shown, use HistorySearch(..., "
            "search_unsent=True), with redact= for any mask.",
            codec.from_column(chat.key),
        )
    for position, reason in sorted(gaps.items())[:_MAX_GAPS]:
        chat.add_gap(chat.tree.ancestor(turn.head, min(position + 1, length)), reason)


def is_waiting(slot: Slot) -> bool:
    """Whether it is a message that no request has held or passed over yet. Once one has, `seen` is 0."""
    return slot.kind != SUMMARY and not slot.seq and slot.seen != 0


def follows_all_before_it(comparison: Comparison, at: int) -> bool:
    """Whether the list lacks nothing between this new summary and the one before it.

    OpenAI ends the items that `responses.compact` keeps in view with the same item as a compaction on its server,
    which hides all before it. Only this tells them apart: what `compact` keeps has holes.
    """
    items, places = comparison.pairing.listing.held, comparison.pairing.places
    start = next((each for each in reversed(range(at)) if items[each].kind == SUMMARY), -1)
    chain = [-1] if start < 0 else []
    chain += [place for place in places[start + 1 : at] if place is not None]
    chain.append(next((place for place in places[at:] if place is not None), len(comparison.earlier.slots)))
    return all(later == place + 1 for place, later in pairwise(chain))


def _provider_cut(items: Sequence[Item], slots: Sequence[Slot]) -> int:
    """A provider that has compacted shows its model nothing from before that, even if it is sent again."""
    if all(slot.kind != SUMMARY for slot in slots):
        return 0
    cut = last_cut((item.message.role, item.message.author) for item in items)
    if cut is None or (items[cut].message.author == RESPONSES_API and slots[cut].seen):
        return 0
    return cut


def _bits(number: int) -> frozenset[int]:
    return frozenset(at for at in range(number.bit_length()) if number >> at & 1)
