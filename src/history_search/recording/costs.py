"""What each difference between two lists costs in their diff.

Without ids, the same words may stand in several places. The fewest and most usual changes decide which is meant.
A changed message costs 1.
"""

from collections.abc import Hashable, Iterable, Sequence
from functools import cache
from itertools import chain, groupby, islice
from math import inf

from ..chat.messages import SUMMARY
from ..stores.turns import NO_DIGEST, Slot
from . import changes, lineup
from .earlier import Earlier
from .items import ANSWER, CALL, PROMPT, RESULT, Item, Listing
from .outage import Outage

ANY = 0.01
"""Any difference at all, so that messages in a row are preferred."""
EXPECTED = 0.2
"""What a new summary stands for, or what was hidden already."""
DROPPED_CALLS = 0.5
UNSEEN_REQUEST = 1.05
"""The model has answered anew, and we did not see it asked."""
WINDOW = CUT = 1.5
FIRST_PIN = 1.8
"""A window that keeps the list's opening, where the host has not done that before."""
ODD = 1.8
"""A list with no new message, which nearly every list has."""
DELETION = 1.9
NOTHING_SHARED = 2.6

DOUBTFUL_CHANGE = 3.3
"""After an outage, or with no token, the equal words after a changed message may well be a coincidence."""

_LOOKED_AT = 8
"""Messages of a stretch, so that a long one takes no more time than a short one."""


class ListCosts:
    """`old` and `new` are the keys of the two lists."""

    def __init__(
        self,
        earlier: Earlier,
        listing: Listing,
        old: Sequence[Hashable],
        new: Sequence[Hashable],
        *,
        is_bare: bool,
        outage: Outage,
    ) -> None:
        self._earlier, self._slots, self._items = earlier, earlier.slots, listing.held
        self._missed, self._compacted = listing.missed is not None, listing.compacted
        self._has_mask = cache(lambda at: changes.has_mask(listing.held[at].message))
        self._is_bare, self._has_slid, self._has_edits = is_bare, outage.has_slid, outage.has_edits
        self._last_prompt = max((place for place, slot in enumerate(self._slots) if slot.kind == PROMPT), default=-1)
        self._ends_with_new_prompt = self._items[-1].kind == PROMPT and not lineup.is_by_id(new[-1])
        summaries = [at for at, item in enumerate(self._items) if item.message.role == SUMMARY]
        self._summaries = [at for at in summaries if new[at] not in old and not earlier.knows_summaries]

    def between(self, old: range, new: range) -> float:
        if not self._compacted and self._takes_new_prompt_for_old(old, new):
            return inf
        if old and len(old) == len(new) and all(self._slots[place].digest == NO_DIGEST for place in old):
            return ANY  # Forgotten messages, which may have been any.
        unknown = len(new) - sum(at in new for at in self._summaries)
        replaced = sum(self._slots[place].seq > 0 for place in old[: min(unknown, _LOOKED_AT)])
        is_masked = any(map(self._has_mask, new[:3]))
        is_doubtful = self._missed or (self._is_bare and old.start > 0 and (replaced > 0 or unknown > 1))
        kinds = [self._items[at].kind for at in new[:_LOOKED_AT]] if len(old) == len(new) else None
        is_in_place = kinds is not None and kinds == [self._slots[place].kind for place in old[:_LOOKED_AT]]
        may_be_regenerated = self._has_edits and old.start > self._last_prompt
        if is_in_place and old.start and kinds and set(kinds) <= {CALL, RESULT} and not may_be_regenerated:
            return EXPECTED  # They were cleared.
        each = DOUBTFUL_CHANGE if is_doubtful and not is_masked else 1
        changed = min(each * unknown, DOUBTFUL_CHANGE)  # A load or a mask may touch many.
        if len(old) > unknown:
            return changed + 2 * ANY * bool(unknown) + self._lacking(old, new, has_summary=unknown < len(new))
        has_nothing_new = old == new and len(self._slots) == len(self._items) and not is_masked
        return changed + ANY + (ODD if has_nothing_new else 0)

    def _lacking(self, old: range, new: range, *, has_summary: bool) -> float:
        """For a stretch in which the list has fewer messages than the earlier one had."""
        is_start = not old.start or self._slots[old.start - 1].is_pinned
        is_summarised = has_summary or is_among_kept_prompts(self._items, new.start, self._summaries)
        if self._compacted or is_summarised or (self._summaries and is_start):
            return EXPECTED
        held = (self._slots[place] for place in old if self._slots[place].position not in self._earlier.optional)
        first = next(held, None)
        if first is None:
            return EXPECTED
        if all(slot.kind not in (PROMPT, ANSWER) for slot in chain([first], held)):
            return EXPECTED if is_start else DROPPED_CALLS
        if is_start:
            return WINDOW if self._earlier.is_window_at(old.start) else FIRST_PIN
        return DELETION

    def after(self, old: range, new: range) -> float:
        if not new.start:
            return self._nothing_shared()
        if not old:
            return UNSEEN_REQUEST * self._skips_a_request(new)
        is_pinned = self._slots[old.start - 1].is_pinned
        is_after_pins = bool(self._summaries) and (is_pinned or keeps_only_prompts(self._items, self._summaries))
        if new.start in self._summaries or is_after_pins:
            return EXPECTED
        if is_pinned and self._has_slid:
            return WINDOW
        return self._cut(old, new) + (CUT if self._earlier.ends_exactly and not is_pinned else 0)

    def _nothing_shared(self) -> float:
        if self._has_slid:
            return WINDOW + EXPECTED
        if self._summaries and not self._has_edits:
            return WINDOW
        # After an edit in an outage, any pair shows less than none, with which the whole earlier list would stay.
        is_doubtful = self._missed or self._skips_a_request(range(len(self._items)))
        return 2 * NOTHING_SHARED if is_doubtful else NOTHING_SHARED

    def _skips_a_request(self, new: range) -> bool:
        """Whether these would be more than a turn on, though the token says that no list was missed."""
        items = (self._items[at] for at in new)
        return self._earlier.is_last_seen and bool(self._slots) and not is_next_turn(self._slots[-1], items)

    def _cut(self, old: range, new: range) -> float:
        """For a list that lacks the earlier one's end."""
        if self._has_edits:
            return EXPECTED
        if not new and self._items[-1].kind == RESULT:  # No user goes back to there.
            return CUT + EXPECTED
        kinds = [self._items[at].kind for at in new[:2]]
        if not kinds or (len(old) == 1 and self._slots[old.start].kind == kinds[0]):
            return CUT
        if kinds[0] != PROMPT:
            return CUT + UNSEEN_REQUEST
        if ANSWER in kinds:
            return CUT + (UNSEEN_REQUEST if self._earlier.is_last_seen else EXPECTED)
        return CUT

    def _takes_new_prompt_for_old(self, old: range, new: range) -> bool:
        """Whether a pair after these would take the request's new prompt for an earlier one, by its words alone.

        It is the earlier one only where it stood, or if that was last and no other prompt stood in its place.
        """
        if new.stop < len(self._items) - 1 or not self._ends_with_new_prompt:
            return False
        is_in_place = len(old) == len(new) and not any(at in new for at in self._summaries)
        if new and self._items[new[-1]].kind == ANSWER:
            return not (is_in_place and (old.start or self._slots[-1].kind == ANSWER))
        is_edit = bool(old) and old.start > 0 and not new and self._slots[old.start].kind == PROMPT
        return not is_in_place and (old.stop < len(self._slots) - 1 or is_edit)


def is_next_turn(last: Slot, items: Iterable[Item]) -> bool:
    """Whether these messages take a list that ended with `last` no more than one turn on."""
    said = (item.kind == PROMPT for item in items if item.kind != SUMMARY)
    runs = [is_prompt for is_prompt, _ in islice(groupby(said), 3)]
    if last.kind == ANSWER:
        return runs in ([], [True], [True, False])
    return runs in ([], [True], [False], [False, True])


def keeps_only_prompts(items: Sequence[Item], summaries: Sequence[int]) -> bool:
    """Whether the list has only prompts before the last of these new summaries, and some."""
    return summaries[-1] > 0 and is_among_kept_prompts(items, 0, summaries[-1:])


def is_among_kept_prompts(items: Sequence[lineup.Listed], at: int, summaries: Sequence[int]) -> bool:
    """Whether only prompts stand between this index and one of these summaries. Hosts keep some around one."""
    near = (range(min(at, summary + 1), max(at, summary)) for summary in summaries)
    return any(all(items[each].kind in (PROMPT, SUMMARY) for each in between) for between in near)
