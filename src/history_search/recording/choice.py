"""Which earlier list a new one came from: that of its token or, without one, the one that fits it best."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ..chat.messages import Id
from ..chat.scope import LAST_TURN
from ..stores.chat import Chat
from ..stores.turns import RecordedTurn, TurnRow
from . import earlier, lineup
from .comparison import Comparison
from .earlier import Earlier
from .items import Listing

_RESUMED = 1.6
"""What it costs that the user has gone back to another turn than the last."""

_AS_GOOD = 0.5
"""Fits that differ by no more than this are equal."""

_SURE = 3
"""A fit that is no coincidence: two messages from the start, or three in a window."""


def compare(chat: Chat, listing: Listing, name: Id | None, last_row: TurnRow | None) -> Comparison:
    """The comparison with the list that this one came from."""
    items = listing.held
    against = partial(Comparison, chat, listing=listing)
    # A token that the chat lacks is ignored: the chat may have been forgotten since.
    if name is not None and name != LAST_TURN and (named := earlier.named(chat, name, items)):
        named = earlier.with_later_masks(chat, named, last_row)
        return against(replace(named, is_last_seen=listing.missed is None))
    is_one_line = name == LAST_TURN and chat.last_seq > 0
    last = against(replace(earlier.last(chat, last_row, items), is_named=is_one_line))
    lacks_its_token = name != LAST_TURN and (name is not None or listing.missed is not None)
    if lacks_its_token and not last.pairing.has_ids and _fit(last) < _SURE:
        return afresh(chat, listing)  # No summary or equal message may lead it into the chat's new life.
    summaries = [items[at] for at in last.pairing.new_summaries]
    if not chat.last_seq or _begins_alike(last):
        return last

    end = next((slot.seq for slot in reversed(last.pairing.old) if slot), 0)
    # A tab that is taken up again holds what the last turn had hidden. Its own last list says more.
    is_other_tab = end != chat.head and bool(summaries or last.earlier.optional)
    found = earlier.others(chat, items, 0 if is_other_tab else end, summaries)
    return _best(chat, last, [each for each in map(against, found) if not each.is_fresh_start])


def afresh(chat: Chat, listing: Listing) -> Comparison:
    comparison = Comparison(chat, Earlier(RecordedTurn(), []), listing)
    comparison.is_fresh_start = True
    return comparison


def _begins_alike(comparison: Comparison) -> bool:
    """Whether the list is the earlier one, grown or cut at its end, and that is more than a coincidence."""
    pairing = comparison.pairing
    length = min(len(comparison.earlier.slots), len(pairing.places) - 1)
    old, new = comparison.earlier.slots, pairing.listing.held
    if length <= 0 or pairing.places[:length] != [*range(length)]:
        return False
    if not pairing.is_placed and length < len(old):  # Any tab may begin with the pinned messages.
        return False
    if pairing.has_ids:
        return True
    is_same = all(old[at].digest == new[at].digest for at in range(length))
    return is_same and (not comparison.earlier.turn.scope.stop or length >= lineup.SURE_RUN)


def _best(chat: Chat, last: Comparison, others: Sequence[Comparison]) -> Comparison:
    """The one that fits best. If others fit as well, it keeps only the messages that all their branches share."""
    if older := [each for each in others if _knows_the_summary(each, last)]:
        return max(older, key=_fit)
    resumed = [
        each for each in others if each.pairing.evidence > last.pairing.evidence and _fit(each) - _RESUMED > _fit(last)
    ]
    # A change, or a compaction, just as the user goes back to another turn is less likely than either alone.
    best = max(resumed, key=lambda each: _fit(each) - 1.5 * each.pairing.cost, default=last)
    rivals = [last, *(each for each in others if each is best or not each.pairing.new_summaries)]

    fitting = [
        each
        for each in rivals
        if each.pairing.evidence == best.pairing.evidence and _fit(each) + _AS_GOOD >= _fit(best)
    ]
    best, *equals = sorted(fitting, key=lambda each: bool(each.earlier.optional))
    for other in [] if last.earlier.is_named else equals:
        head, other_head = (chat.tree.ancestor(each.earlier.turn.head, each.depth) for each in (best, other))
        shared = chat.tree.shared_depth(head, other_head)
        if shared < best.depth:
            best.depth, best.gap = shared, "untracked"
    return best


def _knows_the_summary(other: Comparison, last: Comparison) -> bool:
    """Whether another turn had a summary that is new to the last one. That says as much as an id."""
    if other.pairing.new_summaries or not last.pairing.new_summaries:
        return False
    if last.is_same_turn or other.pairing.evidence < last.pairing.evidence:  # A host may write the same summary again.
        return False
    return _fit(other) + lineup.ID_GAIN > _fit(last)


def _fit(comparison: Comparison) -> float:
    return comparison.pairing.evidence - comparison.pairing.cost
