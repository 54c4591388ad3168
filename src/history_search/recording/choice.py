"""Which earlier list a new one came from: that of its token or, without one, the one that fits it best."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ..chat.messages import SUMMARY, Id
from ..chat.scope import LAST_TURN
from ..stores.chat import Chat
from ..stores.turns import RecordedTurn, TurnRow
from . import earlier, lineup
from .comparison import Comparison
from .earlier import Earlier
from .items import Listing


def compare(chat: Chat, listing: Listing, name: Id | None, last_row: TurnRow | None) -> Comparison:
    """The comparison with the list that this one came from."""
    items = listing.held
    against = partial(Comparison, chat, listing=listing)
    # A token that the chat lacks is ignored: the chat may have been forgotten since.
    if name is not None and name != LAST_TURN and (named := earlier.named(chat, name, items)):
        return against(named)
    is_one_line = name == LAST_TURN and chat.last_seq > 0
    last = against(replace(earlier.last(chat, last_row, items), is_named=is_one_line))
    if name is None and listing.missed is not None:  # The host keeps tokens, and has had none for this list.
        is_stranger = not last.pairing.went_on
    else:
        is_stranger = name not in (None, LAST_TURN) and len(last.pairing.known) <= 1
    if is_stranger and not last.pairing.has_ids:
        return afresh(chat, listing)  # No summary or equal message may lead it into the chat's new life.
    summaries = [items[at] for at in last.pairing.new_summaries]
    may_be_restored = bool(summaries) or any(item.host_id for item in items)
    if not chat.last_seq or _begins_alike(last) or (is_one_line and not may_be_restored):
        return last

    end = next((slot.seq for slot in reversed(last.pairing.old) if slot), 0)
    # A tab that is taken up again holds what the last turn had hidden. Its own last list says more.
    is_other_tab = end != chat.head and bool(summaries or last.earlier.optional)
    found = earlier.others(chat, items, 0 if is_other_tab else end, summaries)
    others = [each for each in map(against, found) if _may_have_resumed(each)]
    if is_one_line:  # The app may have restored a saved history. Only an id or an older summary proves that.
        if summaries and (older := [each for each in others if not each.pairing.new_summaries]):
            return max(older, key=_fit)
        return max([last, *(each for each in others if each.pairing.has_ids)], key=_fit)
    return _best(chat, last, others) if others else last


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


def _may_have_resumed(comparison: Comparison) -> bool:
    """Without ids, a list that is not the last one's must be known to its earlier one."""
    has_ids, _, balance = _fit(comparison)
    if has_ids:
        return True
    pins_anew = comparison.pinned and not comparison.pairing.new_summaries and not comparison.earlier.turn.scope.stop
    if pins_anew:  # Just as the user goes back? An edit to repeated words is more likely.
        return False
    if comparison.deleted:  # Equal words are then more likely a coincidence, unless all is known up to the very end.
        places = comparison.pairing.places
        return balance == len(comparison.pairing.known) > 2 and len(comparison.earlier.slots) - 1 in places
    return balance > 0 or comparison.earlier.knows_summaries


def _best(chat: Chat, last: Comparison, others: Sequence[Comparison]) -> Comparison:
    """The one that knows most of the list. If several do, it keeps only the messages that all their branches share."""
    # A compaction just as the user goes back to another turn is less likely than a compaction alone.
    fits = {each: (_fit(each), each is last or not each.pairing.new_summaries) for each in [last, *others]}
    fitting = [each for each, fit in fits.items() if fit == max(fits.values())]
    best, *equals = sorted(fitting, key=lambda each: bool(each.earlier.optional))
    for other in equals:
        head, other_head = (chat.tree.ancestor(each.earlier.turn.head, each.depth) for each in (best, other))
        shared = chat.tree.shared_depth(head, other_head)
        if shared < best.depth:
            best.depth, best.gap = shared, "untracked"
    return best


def _fit(comparison: Comparison) -> tuple[bool, int, int]:
    """Whether ids connect the lists, how many messages are known as they are, and how few before those are not."""
    pairing = comparison.pairing
    pairs = list(zip(pairing.listing.held, pairing.old, strict=True))[: max(pairing.known, default=-1) + 1]
    same = sum(slot is not None and slot.digest == item.digest for item, slot in pairs)
    unknown = sum(slot is None and item.kind != SUMMARY for item, slot in pairs)
    return pairing.has_ids, same + comparison.earlier.knows_summaries, len(pairing.known) - unknown
