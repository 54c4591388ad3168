"""Which messages of a list an earlier list held, as they are or in another form."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import takewhile
from math import inf

from ..chat.identity import part_keys
from ..chat.messages import FORGOTTEN, SUMMARY, Message
from ..stores.chat import Chat
from ..stores.turns import NO_DIGEST, Slot, shared_length
from . import changes, lineup, outage
from .earlier import Earlier, with_hidden
from .items import ANSWER, CALL, PROMPT, RESULT, ROLES, Item, Listing


def pair(chat: Chat, earlier: Earlier, listing: Listing) -> Pairing:
    """A list may also hold messages that the earlier one had left out, as when a window slides back after an edit."""
    went_on = outage.went_on(listing.missed, earlier.slots, listing.held)
    if went_on and all(item.digest != earlier.slots[-1].digest for item in listing.held):
        # The window has passed the earlier list. What it still begins with is pinned, or as good as that.
        opening = next((item.digest for item in listing.held if item.kind != SUMMARY), None)
        slots = [slot._replace(is_pinned=True) if slot.digest == opening else slot for slot in earlier.slots]
        earlier = replace(earlier, slots=slots)
    first = Pairing(chat, earlier, listing)
    known = first.known
    end = known[-1] if known else len(listing.held) - 1
    unknown = [at for at in range(end) if first.places[at] is None and listing.held[at].kind != SUMMARY]
    if not unknown or (not known and (len(unknown) < 2 or first.missed or first.new_summaries)):
        return first
    last = first.old[end]
    longer = with_hidden(chat, earlier, last.position if last else chat.tree.depth(earlier.turn.head), len(first.old))
    if longer is None:
        return first
    second = Pairing(chat, longer, listing)
    if known:
        is_better = second.old[end] == last and len(second.known) > len(known)
    else:  # All of it but the prompt must be there, in a row.
        start = second.places[0] or 0
        is_better = second.places[:end] == [*range(start, start + end)]
    return second if is_better else first


class Pairing:
    def __init__(self, chat: Chat, earlier: Earlier, listing: Listing) -> None:
        self.earlier, self.listing = earlier, listing
        self.missed = listing.missed is not None
        """Writes have failed since the earlier list."""
        self.went_on = outage.went_on(listing.missed, earlier.slots, listing.held)
        """And meanwhile the chat has only gone on, with no edit or regeneration."""
        self._chat, self._items, self._slots = chat, listing.held, earlier.slots
        old_ids, new_ids = [slot.host_id for slot in self._slots], [item.host_id for item in self._items]
        has_summary_id = earlier.knows_summaries and any(item.host_id and item.kind == SUMMARY for item in self._items)
        self.has_ids = has_summary_id or not set(old_ids).isdisjoint(filter(None, new_ids))
        """Whether the two lists share an id."""
        self.edited: int | None = None
        """The place of the message of which the list's end is an edit, if an id or a mask says so."""

        length = len(self._slots)
        old_digests, new_digests = [slot.digest for slot in self._slots], [item.digest for item in self._items]
        has_grown = shared_length(old_digests, new_digests) == length
        is_unchanged = has_grown and old_ids == new_ids[:length]
        self.ids_change = earlier.turn.ids_change if is_unchanged else self._ids_change(has_grown=has_grown)
        """The host gives its messages other ids in each list, so they say nothing."""
        self.has_ids = self.has_ids and not self.ids_change

        self.places: lineup.Places = [*range(length), *[None] * (len(self._items) - length)]
        if not is_unchanged and not (has_grown and self.ids_change):
            if self.ids_change:
                self._slots = [slot._replace(host_id="") for slot in self._slots]
            self._slots = _in_held_forms(self._slots, set(new_digests))
            old, new = lineup.keys(self._slots, self._items)
            self.places = lineup.same(old, new, _ListCosts(self, old, new))
            self._pair_changed()
            if not self.went_on:
                self._unpair_edits()

    @cached_property
    def old(self) -> list[Slot | None]:
        """For each message of the list, its slot in the earlier one."""
        slots = self.earlier.slots
        return [None if place is None else slots[place] for place in self.places]

    @cached_property
    def known(self) -> list[int]:
        return [at for at, place in enumerate(self.places) if place is not None]

    @cached_property
    def new_summaries(self) -> list[int]:
        return [] if self.earlier.knows_summaries else self.unpaired_summaries

    @cached_property
    def unpaired_summaries(self) -> list[int]:
        return [at for at, place in enumerate(self.places) if place is None and self._items[at].kind == SUMMARY]

    @property
    def is_placed(self) -> bool:
        """Whether a message says where the list's end belongs. A pinned one does not: anything may follow it."""
        places = (place for place in reversed(self.places) if place is not None)
        return self.edited is not None or any(not self._slots[place].is_pinned for place in places)

    @cached_property
    def holds_whole_branch(self) -> bool:
        return sum(bool(slot and slot.seq) for slot in self.old) == self._chat.tree.depth(self.earlier.turn.head)

    def _ids_change(self, *, has_grown: bool) -> bool:
        old = {slot.digest: slot.host_id for slot in self._slots if slot.host_id}
        new = {item.digest: item.host_id for item in self._items if item.host_id}
        moved = [(old[digest], new[digest]) for digest in old.keys() & new.keys() if old[digest] != new[digest]]
        stayed = len(old.keys() & new.keys()) - len(moved)
        if self.earlier.turn.ids_change and not stayed:
            return True
        if self.has_ids:  # Ids by position: most known words are now under the id of another message.
            shared = set(old.values()) & set(new.values())
            return sum(map(shared.issuperset, moved)) > stayed
        # The earlier list under new ids is the same list. With no token, that must not show what it had hidden.
        if self.earlier.is_named:
            answers = [slot.digest for slot in self._slots if slot.kind == ANSWER]
            is_most = (
                len(moved) > 1 and 2 * len(moved) >= len(self._slots) and all(each in new for each in answers[-1:])
            )
            return is_most or (bool(moved) and has_grown)
        return bool(moved) and has_grown and not self.earlier.turn.scope.stop

    def _pair_changed(self) -> None:
        slots, items = self._slots, self._items
        *middle, (old_end, new_end) = lineup.stretches(self.places, len(slots))
        stretches = [(lineup.near_ends(old, lineup.NEAR + len(new)), new) for old, new in middle if old and new]
        lacking = lineup.near_ends(old_end, lineup.NEAR + len(new_end)) if new_end else []
        messages = self._messages([*lacking, *(place for old, _ in stretches for place in old)])
        for old, new in stretches:
            ids = {place: slots[place].host_id for place in old}
            pairs = lineup.versions({place: messages[place] for place in old}, {at: items[at] for at in new}, ids)
            for at, place in pairs.items():
                self.places[at] = place

        # After the last known message, a changed one must show that it is not simply a new one.
        def is_version(at: int, place: int) -> bool:
            return _is_version(slots[place], messages[place], items[at])

        said = [at for at in new_end if items[at].kind != SUMMARY]
        if said and not self.is_placed and (not said[0] or items[said[0] - 1].kind == SUMMARY):
            # The list may begin anywhere. If its window has passed the earlier one, only a pinned message is left.
            starts = [place for place in lacking if not self.went_on or slots[place].is_pinned or place == lacking[-1]]
            start = next((place for place in reversed(starts) if is_version(said[0], place)), None)
            lacking = [] if start is None else lacking[lacking.index(start) :]
        if self.missed or not (
            self.earlier.is_named or self.has_ids
        ):  # Then the list may hold turns that we never saw, and their order is no sign.
            lacking = lacking[:1]
        in_place = list(
            takewhile(lambda pair: _may_be(slots[pair[1]], items[pair[0]]), zip(said, lacking, strict=False))
        )
        while in_place and not is_version(*in_place[-1]):
            in_place.pop()
        for at, place in in_place:
            self.places[at] = place

    def _unpair_edits(self) -> None:
        """A changed end is an edit, unless it was only shortened, or the chat has gone on from it."""
        for at in reversed(range(len(self.places))):
            place, item = self.places[at], self._items[at]
            if place is None:
                continue
            slot = self._slots[place]
            if slot.digest in (item.digest, NO_DIGEST) or not slot.seq or self.listing.compacted:
                return
            stored = self._messages([place])[place]
            if part_keys(stored) == part_keys(item.message):  # The first release made digests in another way.
                return
            goes_on = at + 1 < len(self.places)
            keeps_end = place + 1 == len(self._slots) or (goes_on and self._items[at + 1].kind == SUMMARY)
            is_masked = changes.is_masked(stored, item.message)
            if self.missed and not keeps_end:  # The edit that dropped what follows may have been of this one.
                pass
            elif changes.is_shortened(stored, item.message):
                is_result = slot.kind == RESULT and changes.is_much_shorter(stored, item.message)
                if is_result or (goes_on and (keeps_end or slot.kind != CALL)):
                    return
            elif keeps_end and (goes_on or is_masked):
                return
            self.places[at] = None
            if slot.host_id or is_masked:  # Words that are merely alike don't say where a list belongs.
                self.edited = place

    def _messages(self, places: Sequence[int]) -> dict[int, Message]:
        """By their places. One that is not stored has only its role."""
        slots = {place: self._slots[place] for place in places}
        stored = self._chat.messages(slot.seq for slot in slots.values())
        return {place: stored.get(slot.seq) or Message("", ROLES[slot.kind], []) for place, slot in slots.items()}


def keeps_first_prompt(slots: Sequence[Slot], lacking: range) -> bool:
    """Whether the list's first prompt has stayed without its answer, and later turns are gone: the host pins it."""
    return lacking.start == 1 and slots[0].kind == PROMPT and any(slots[place].kind == PROMPT for place in lacking)


def is_window(earlier: Earlier, old: range) -> bool:
    """Whether these messages begin the earlier list, or follow something that it had hidden."""
    if not old.start:
        return True
    before, first = earlier.slots[old.start - 1 : old.start + 1]
    return first.position in earlier.optional or not before.seq or first.position > before.position + 1


def keeps_prompts(items: Sequence[Item], summaries: Sequence[int]) -> bool:
    """Whether the list has only prompts before the last of these new summaries, and some."""
    return summaries[-1] > 0 and is_among_kept_prompts(items, 0, summaries[-1:])


def is_among_kept_prompts(items: Sequence[Item], at: int, summaries: Sequence[int]) -> bool:
    """Whether only prompts stand between this index and a new summary. Hosts keep some on either side of one."""
    near = (range(min(at, summary + 1), max(at, summary)) for summary in summaries)
    return any(all(items[each].kind in (PROMPT, SUMMARY) for each in between) for between in near)


def _in_held_forms(slots: Sequence[Slot], digests: set[int]) -> list[Slot]:
    """A host may go on to hold a message in the form in which a hook had it sent."""
    return [
        slot._replace(digest=slot.sent_digest) if slot.sent_digest in digests and slot.digest not in digests else slot
        for slot in slots
    ]


def _may_be(slot: Slot, item: Item) -> bool:
    ids_differ = bool(slot.host_id and item.host_id) and slot.host_id != item.host_id
    return not ids_differ and (slot.kind == FORGOTTEN or ROLES[slot.kind] == ROLES[item.kind])


def _is_version(slot: Slot, stored: Message, item: Item) -> bool:
    if slot.digest == item.digest:  # The same words, which did not fit there.
        return False
    if slot.digest == NO_DIGEST:
        return slot.kind == item.kind
    if stored.role != item.message.role or (slot.host_id and item.host_id and slot.host_id != item.host_id):
        return False
    if calls := lineup.call_ids(item.message):
        if calls.isdisjoint(lineup.call_ids(stored)):
            return False
        if slot.kind == item.kind == RESULT:
            return True
    if changes.is_masked(stored, item.message) or changes.is_nearly_same(stored, item.message):
        return True
    is_alike = item.kind != RESULT and changes.likeness(stored, item.message) >= changes.ALIKE
    return is_alike and changes.after_change(stored, item.message) is stored


class _ListCosts:
    """Where the same words stand in several places, the fewest and most usual changes decide which is meant."""

    EXPECTED = 0.2
    """What a new summary stands for."""
    DROPPED_CALLS = 0.5
    STRETCH = 0.01
    """Any difference at all, so that messages in a row are preferred."""
    WINDOW = CUT = 1.5
    CHANGED_END = 1.2
    FIRST_PIN = 1.8
    """A window that keeps the list's opening, where the host has not done that before."""
    DELETION = 1.9
    NOTHING_NEW = 1.8
    """Nearly every list has a new message. Repeated words that moved on may look like a change in their midst."""
    NOTHING_SHARED = 2.6

    def __init__(self, pairing: Pairing, old: Sequence[Hashable], new: Sequence[Hashable]) -> None:
        self._earlier, self._slots, self._items = pairing.earlier, pairing.earlier.slots, pairing.listing.held
        self._went_on, self._compacted = pairing.went_on, pairing.listing.compacted
        self._old, self._missed = old, pairing.missed
        self._is_bare = not pairing.has_ids and not pairing.earlier.is_named
        self._ends_with_new_prompt = self._items[-1].kind == PROMPT and not lineup.is_by_id(new[-1])
        summaries = [at for at, item in enumerate(self._items) if item.message.role == SUMMARY]
        self._summaries = [at for at in summaries if new[at] not in old and not self._earlier.knows_summaries]

    def gain(self, at: int, *, is_once: bool) -> float:
        if (
            (self._missed or self._is_bare)
            and at
            and (self._items[at - 1].kind, self._items[at].kind) == (CALL, RESULT)
        ):
            return 0.25  # A call that is repeated often has the same result.
        return 1.5 if is_once else 1

    def between(self, old: range, new: range) -> float:
        if self._takes_new_prompt_for_old(old, new) or self._is_plain_edit(old, new):
            return inf
        unknown = len(new) - sum(at in new for at in self._summaries)
        replaced = sum(bool(slot.seq) for slot in self._slots[old.start : min(old.stop, old.start + unknown)])
        is_masked = any(changes.has_mask(self._items[at].message) for at in new[:3])
        # After an outage, or with no token, the equal words after a changed message may well be a coincidence.
        is_doubtful = self._missed or (self._is_bare and replaced and old.start)
        doubt = 2.5 if is_doubtful and not is_masked else 1
        changed = min(doubt * unknown, 6 if replaced or self._missed else 3)  # A load may bring any number.
        if len(old) <= unknown:
            is_all_that_is_new = old == new and len(self._slots) == len(self._items)
            is_odd = is_all_that_is_new and not is_masked
            return changed + self.NOTHING_NEW * (is_odd or 0 < replaced < unknown) + self.STRETCH
        is_start = not old.start or self._slots[old.start - 1].is_pinned
        is_summarised = unknown < len(new) or is_among_kept_prompts(self._items, new.start, self._summaries)
        if self._compacted or is_summarised or (self._summaries and is_start):
            return changed + self.EXPECTED
        if not any(map(self._is_said, old)):
            is_known_hidden = all(self._slots[place].position in self._earlier.optional for place in old)
            return changed + (self.EXPECTED if is_known_hidden or is_start else self.DROPPED_CALLS)
        if not is_start:
            return changed + self.DELETION * (2 if self._missed else 1)
        return changed + (self.WINDOW if is_window(self._earlier, old) else self.FIRST_PIN)

    def after(self, old: range, new: range) -> float:
        if not new.start:
            is_expected = self._summaries or self._went_on
            return self.WINDOW + self.EXPECTED * self._went_on if is_expected else self.NOTHING_SHARED + self._missed
        if not old:
            return 0
        is_pinned = self._slots[old.start - 1].is_pinned
        if new.start in self._summaries or (
            self._summaries and (is_pinned or keeps_prompts(self._items, self._summaries))
        ):
            return self.EXPECTED
        cost = self.CUT
        kind = self._items[new.start].kind if new else PROMPT
        may_be_changed = len(old) == 1 and self._slots[old.start].kind == kind
        if kind != PROMPT and may_be_changed:
            cost = self.CHANGED_END if self._earlier.is_named else self.CUT
        elif kind != PROMPT:  # That would follow a request that we never saw.
            cost += 1.05
        elif kind == PROMPT and not self._went_on and any(self._items[at].kind == ANSWER for at in new[:2]):
            cost += self.EXPECTED
        opens_alike = old.start == new.start and self._slots[0].digest == self._items[0].digest
        if (self._earlier.ends_exactly or (self._went_on and not opens_alike)) and not is_pinned:
            cost += self.CUT
        return cost

    def _is_plain_edit(self, old: range, new: range) -> bool:
        """Whether a pair after these would be the list's last but its prompt, and could as well go on without them."""
        is_last_but_one = self._ends_with_new_prompt and new.start == len(self._items) - 2
        return is_last_but_one and not new and old.start > 0 and self._old[old.start] == self._old[old.stop]

    def _is_said(self, place: int) -> bool:
        """Whether it is a prompt or an answer that the earlier list surely held."""
        slot = self._slots[place]
        return slot.kind in (PROMPT, ANSWER) and slot.position not in self._earlier.optional

    def _takes_new_prompt_for_old(self, old: range, new: range) -> bool:
        """Whether a pair after these would take the request's new prompt for an earlier one, by its words alone.

        It is the earlier one only where it stood, or if that was last and no other prompt stood in its place.
        """
        if new.stop < len(self._items) - 1 or not self._ends_with_new_prompt:
            return False
        is_in_place = len(old) == len(new) and not any(at in new for at in self._summaries)
        if new and self._items[new[-1]].kind == ANSWER:
            return not (is_in_place and old.start)
        is_edit = bool(old) and old.start > 0 and not new and self._slots[old.start].kind == PROMPT
        return not is_in_place and (old.stop < len(self._slots) - 1 or is_edit)
