"""Compares a list with one earlier list, and says what became of each message that it lacks.

This is the table "Where a list belongs" of docs/recording.md.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from math import inf

from ..chat.identity import part_keys
from ..chat.messages import SUMMARY, Message
from ..stores.chat import Chat
from ..stores.turns import NO_DIGEST, Slot, shared_length
from . import changes, earlier as earlier_lists, lineup
from .earlier import Earlier
from .items import ANSWER, CALL, PROMPT, RESULT, ROLES, Item

_MAX_NOTES = 2
"""So many unknown messages may be an unmarked summary and its acknowledgement. More are messages of the chat."""


class Comparison:
    """`has_token`: the host has said that the list came from this earlier one.

    `missed`: writes have failed since. `compacted`: the host has said that it hid all that the list lacks.
    """

    def __init__(
        self, chat: Chat, earlier: Earlier, items: Sequence[Item], *, has_token: bool, missed: bool, compacted: bool
    ) -> None:
        self.chat, self.earlier, self.items = chat, earlier, items
        self._has_token, self.missed, self._compacted = has_token, missed, compacted
        self._messages: dict[int, Message] = {}
        self.has_ids = False
        """Whether the two lists share an id."""
        self.ids_change = False
        self._edited: int | None = None
        """The index of the first earlier message of which the list's end is an edit."""
        self.places = self._line_up(earlier)
        """For each message of the list, its index in the earlier one."""
        self._look_further_back()

        self.depth = chat.tree.depth(earlier.turn.head)
        """How many messages of the earlier branch this list's branch begins with."""
        self.deleted: list[Slot] = []
        self.hidden: list[Slot] = []
        self.notes: set[int] = set()
        """The indexes of unknown messages that are the host's own, such as an unmarked summary."""
        self.pinned = 0
        """So many messages at the list's start have stayed while later ones were hidden."""
        self.gap: str | None = None
        """Why something is missing before the list's new messages."""
        self.is_fresh_start = False
        self._read()

    @property
    def paired(self) -> list[tuple[Item, Slot]]:
        slots = self.earlier.slots
        return [(self.items[at], slots[place]) for at, place in enumerate(self.places) if place is not None]

    @property
    def new_summaries(self) -> list[int]:
        unknown = [] if self.earlier.knows_summaries else _unknown(self.places)
        return [at for at in unknown if self.items[at].message.role == SUMMARY]

    def messages(self, slots: Iterable[Slot]) -> dict[int, Message]:
        """Stored messages by their numbers, among them those of these slots."""
        self._messages |= self.chat.messages({slot.seq for slot in slots} - self._messages.keys())
        return self._messages

    def start_afresh(self) -> None:
        self.places = [None] * len(self.items)
        self.depth, self.pinned, self.gap, self.is_fresh_start = 0, 0, None, True
        self.deleted, self.hidden, self.notes = [], [], set()

    # Which messages are known

    def _line_up(self, earlier: Earlier) -> lineup.Places:
        slots, items = earlier.slots, self.items
        old_ids, new_ids = [slot.host_id for slot in slots], [item.host_id for item in items]
        self.has_ids = not set(old_ids).isdisjoint(filter(None, new_ids))
        self.has_ids |= earlier.knows_summaries and any(item.host_id and item.kind == SUMMARY for item in items)
        self._edited = None
        if shared_length([slot.digest for slot in slots], [item.digest for item in items]) == len(slots):
            # The whole earlier list under new ids is the same list, unless that would show what it had hidden.
            is_renamed = not self.has_ids and any(map(all, zip(old_ids, new_ids, strict=False)))
            self.ids_change = is_renamed and (self._has_token or not earlier.turn.scope.stop)
            if self.ids_change or old_ids == new_ids[: len(slots)]:
                return [*range(len(slots)), *[None] * (len(items) - len(slots))]
        if earlier.turn.ids_change and not self.has_ids:
            self.ids_change = True
            slots = [slot._replace(host_id="") for slot in slots]

        old, new = lineup.keys(slots, items)
        places = lineup.same(old, new, _ListCosts(earlier, items, old, new, missed=self.missed))
        self._pair_changed(slots, places)
        return places

    def _pair_changed(self, slots: Sequence[Slot], places: lineup.Places) -> None:
        *middle, end = lineup.stretches(places, len(slots))
        changed = [(lineup.near_ends(old, 32 + len(new)), new) for old, new in [*middle, end] if old and new]
        stored = self.messages(slots[place] for old, _ in changed for place in old)

        def message(place: int) -> Message:
            slot = slots[place]
            return stored[slot.seq] if slot.seq else Message("", ROLES[slot.kind], [])

        for old, new in changed:
            if new is not end[1]:
                ids = {place: slots[place].host_id for place in old}
                pairs = lineup.versions({each: message(each) for each in old}, {at: self.items[at] for at in new}, ids)
                for at, place in pairs.items():
                    places[at] = place
                continue
            # After the last known message, a changed one must show that it is not simply a new one.
            is_placed = any(place is not None and not slots[place].is_pinned for place in places)
            for at in new:
                item = self.items[at]
                candidates = old[:1] if is_placed else old[::-1]
                found = next((each for each in candidates if _is_version(slots[each], message(each), item)), None)
                if found is None and item.kind != SUMMARY:
                    break
                if found is not None:
                    places[at], old, is_placed = found, [each for each in old if each > found], True
        self._unpair_edits(slots, places)

    def _unpair_edits(self, slots: Sequence[Slot], places: lineup.Places) -> None:
        """A changed end is an edit, unless it was only shortened, or the chat has gone on from it."""
        for at in reversed(range(len(places))):
            place, item = places[at], self.items[at]
            if place is None:
                continue
            slot = slots[place]
            if slot.digest in (item.digest, NO_DIGEST) or not slot.seq or self._compacted:
                return
            stored = self.messages([slot])[slot.seq]
            if part_keys(stored) == part_keys(item.message):  # The first release made digests in another way.
                return
            goes_on = at + 1 < len(places)
            if changes.after_change(stored, item.message, in_request=False) is stored:
                is_cleared = slot.kind == RESULT and changes.is_much_shorter(stored, item.message)
                if goes_on or is_cleared:
                    return
            elif place + 1 == len(slots) and (goes_on or changes.is_masked(stored, item.message)):
                return
            places[at] = None
            if slot.host_id or changes.is_masked(stored, item.message):  # Alike words don't say where a list belongs.
                self._edited = place

    def _look_further_back(self) -> None:
        """A list may hold messages that the earlier one had left out, as when a window slides back after an edit."""
        known = [place for place in self.places if place is not None]
        end = max((at for at, place in enumerate(self.places) if place is not None), default=len(self.items) - 1)
        unknown = [at for at in _unknown(self.places[:end]) if self.items[at].kind != SUMMARY]
        if not unknown or (not known and (len(unknown) < 2 or self.missed or self.new_summaries)):
            return
        stop = self.earlier.slots[known[-1]].position if known else self.chat.tree.depth(self.earlier.turn.head)
        longer = earlier_lists.with_hidden(self.chat, self.earlier, stop, 2 * len(self.items) + 64)
        if longer is None:
            return
        before = self._edited, self.has_ids, self.ids_change
        places = self._line_up(longer)
        if known:
            ends_alike = places[end] is not None and longer.slots[places[end] or 0] == self.earlier.slots[known[-1]]
            is_better = ends_alike and places[:end].count(None) < self.places[:end].count(None)
        else:  # All of it but the prompt must be there, in a row.
            is_better = None not in places[:end] and (places[end - 1] or 0) - (places[0] or 0) == end - 1
        if is_better:
            self.earlier, self.places = longer, places
        else:
            self._edited, self.has_ids, self.ids_change = before

    # What became of the others

    def _read(self) -> None:
        slots, items = self.earlier.slots, self.items
        last_summary = max(self.new_summaries, default=-1)
        *middle, (old, new) = lineup.stretches(self.places, len(slots))
        is_start, checked = True, 0
        for old_stretch, new_stretch in middle:
            # Before a new summary, a host may keep the user's prompts too.
            for at in range(checked, new_stretch.start if is_start else 0):
                place = self.places[at]
                is_kept_prompt = last_summary >= 0 and items[at].kind == PROMPT
                is_start = is_start and (place is None or slots[place].is_pinned or is_kept_prompt)
            checked = new_stretch.start
            is_start = is_start or _keeps_first_prompt(slots, old_stretch)
            self._read_stretch(old_stretch, new_stretch, is_start=is_start)
        self._read_end(old, new)

    def _read_stretch(self, old: range, new: range, *, is_start: bool) -> None:
        lacking = self._held(old)
        around = self.earlier.slots[max(old.start - 1, 0) : old.stop + 1]
        if old.start and all(slot.position in self.earlier.optional for slot in around):
            lacking = list(around[1:-1])  # The list holds their neighbours, so it is no window that lacks them.
        unknown = [at for at in new if self.items[at].kind != SUMMARY]
        has_summary = len(unknown) < len(new)
        is_summarised = has_summary or (len(new) == 1 and (len(old) > 1 or any(s.kind == SUMMARY for s in lacking)))
        if (
            is_start
            or is_summarised
            or self._compacted
            or all(slot.kind in (CALL, RESULT, SUMMARY) for slot in lacking)
        ):
            self.hidden += lacking
        else:
            self.deleted += lacking
        if (is_start or self._compacted) and (has_summary or any(slot.kind not in (CALL, RESULT) for slot in lacking)):
            self.pinned = new.start
        is_opening = not new.start and not self._is_loading_its_start()
        if (
            (is_summarised or is_opening)
            and len(unknown) <= _MAX_NOTES
            and not (is_start and self._is_loading_its_start())
        ):
            self.notes.update(unknown)

    def _read_end(self, old: range, new: range) -> None:
        slots = self.earlier.slots
        lacking = self._held(old)
        kinds = [self.items[at].kind for at in new]
        said = [kind for kind in kinds if kind != SUMMARY]
        is_placed = self._edited is not None or self._has_unpinned_pair()
        summaries = self.new_summaries
        # A new summary stands for the end if it is in the end's place, or if nothing else says where the list belongs.
        is_summarised = bool(summaries) and (
            summaries[-1] == new.start or (not is_placed and self._opens(summaries[0]))
        )

        if not old.start and not is_placed and not (self._has_token or is_summarised or self.earlier.knows_summaries):
            self.start_afresh()
            return
        if not lacking and self._edited is None:
            return
        only_prompts = set(said) <= {PROMPT} and (len(said) < 2 or old.start > 0)
        # A list that has grown, in a chat that has never hidden anything, is no window.
        has_grown = len(self.items) > len(slots) and not self.earlier.turn.scope.stop
        is_edit = (only_prompts or has_grown) and not self.missed and not self.earlier.ends_exactly
        has_jumped = not old.start or self.earlier.ends_exactly or self._follows_hidden(old.start)
        if self.missed:  # A window may have begun meanwhile, which keeps the first prompt.
            has_jumped = has_jumped or _keeps_first_prompt(slots, old)
        follows = not is_placed and has_jumped and not is_edit
        if is_summarised or follows or self._compacted or self._lacks_a_reminder(old, kinds):
            self.hidden += lacking
            if not is_placed:
                self.pinned = new.start
            if self.missed:
                self.gap = "outage"
            elif lacking and lacking[-1].kind in (PROMPT, RESULT) and said[:1] in ([PROMPT], [RESULT]):
                self.gap = "untracked"  # The answer to the earlier list came and went.
            elif not is_placed and len(said) > 2 and not self._has_token and not self._compacted:
                self.gap = "untracked"  # So may other turns have, unseen.
            return

        if self._edited is not None:
            self.hidden += self._held(range(old.start, self._edited))
            lacking = list(slots[self._edited :])
        self.depth = min(self.depth, *(slot.position for slot in lacking))
        if old.start and self._edited is None:
            # What was hidden after a pinned message stays, unless that is a prompt which is answered again.
            last = slots[old.start - 1]
            is_answered_again = last.kind == PROMPT and not said and all(item.kind != SUMMARY for item in self.items)
            if not last.is_pinned or is_answered_again:
                self.depth = min(self.depth, last.position + bool(last.seq))
        if self.missed:
            self.gap = "outage"

    def _held(self, places: range) -> list[Slot]:
        slots = self.earlier.slots[places.start : places.stop]
        return [slot for slot in slots if not slot.seq or slot.position not in self.earlier.optional]

    def _has_unpinned_pair(self) -> bool:
        slots = self.earlier.slots
        return any(place is not None and not slots[place].is_pinned for place in reversed(self.places))

    def _opens(self, summary: int) -> bool:
        """Whether the summary at this index opens the list. A provider's may stand in the middle of another chat."""
        if self.items[summary].message.author is None:
            return True
        return all(self.places[at] is not None or self.items[at].kind == PROMPT for at in range(summary))

    def _follows_hidden(self, place: int) -> bool:
        """Whether the earlier list lacked something just before this message of it."""
        before, slot = self.earlier.slots[place - 1 : place + 1]
        is_optional = slot.position in self.earlier.optional
        return is_optional or not before.seq or slot.position > before.position + 1

    def _lacks_a_reminder(self, old: range, kinds: list[str]) -> bool:
        """A second prompt that ended the earlier list, and is gone when the first is answered, was the host's own."""
        slots = self.earlier.slots
        if not old.start or len(old) > _MAX_NOTES or kinds[:1] not in ([ANSWER], [CALL]):
            return False
        return slots[old.start - 1].kind in (PROMPT, RESULT) and all(slots[place].kind == PROMPT for place in old)

    def _is_loading_its_start(self) -> bool:
        """Whether the list holds the whole branch, which lacks its start, and no summary of that."""
        if any(item.message.role == SUMMARY for item in self.items) or not self.holds_whole_branch():
            return False
        return any(not gap.position for gap in self.chat.gaps(self.earlier.turn.head))

    def holds_whole_branch(self) -> bool:
        return sum(bool(slot.seq) for _, slot in self.paired) == self.chat.tree.depth(self.earlier.turn.head)


def _unknown(places: lineup.Places) -> list[int]:
    return [at for at, place in enumerate(places) if place is None]


def _keeps_first_prompt(slots: Sequence[Slot], lacking: range) -> bool:
    """Whether the list's first prompt has stayed without its answer, and later turns are gone: the host pins it."""
    return lacking.start == 1 and slots[0].kind == PROMPT and any(slots[place].kind == PROMPT for place in lacking)


def _is_version(slot: Slot, stored: Message, item: Item) -> bool:
    if slot.digest == item.digest:  # The same words, which did not fit there.
        return False
    if slot.digest == NO_DIGEST:
        return slot.kind == item.kind
    if stored.role != item.message.role or (slot.host_id and item.host_id and slot.host_id != item.host_id):
        return False
    if slot.kind == item.kind == RESULT and lineup.call_ids(stored) & lineup.call_ids(item.message):
        return True
    if changes.is_masked(stored, item.message):
        return True
    is_alike = item.kind in (PROMPT, ANSWER) and changes.likeness(stored, item.message) >= changes.ALIKE
    return is_alike and changes.after_change(stored, item.message, in_request=False) is stored


class _ListCosts:
    """Where the same words stand in several places, the fewest and most usual changes decide which is meant."""

    WINDOW = CUT = 1.5
    DELETION = 1.9
    EXPECTED = 0.2
    """For what a new summary stands for, and for dropped calls and results."""
    NOTHING_SHARED = 2.6

    def __init__(
        self, earlier: Earlier, items: Sequence[Item], old: Sequence[object], new: Sequence[object], *, missed: bool
    ) -> None:
        self._earlier, self._items, self._old, self._new = earlier, items, old, new
        self._missed = missed

    @cached_property
    def _summaries(self) -> list[int]:
        """The indexes of the new ones."""
        summaries = [at for at, item in enumerate(self._items) if item.message.role == SUMMARY]
        return [at for at in summaries if self._new[at] not in self._old and not self._earlier.knows_summaries]

    def between(self, old: range, new: range) -> float:
        slots, items = self._earlier.slots, self._items
        summaries = sum(at in new for at in self._summaries)
        doubt = 2 if self._missed else 1  # After an outage, equal words are more likely to be a coincidence.
        changed = doubt * min(len(new) - summaries, 3)
        is_start = not old or not old.start or slots[old.start - 1].is_pinned or _keeps_first_prompt(slots, old)
        if self._is_new_prompt(old, new):
            return inf
        if len(old) <= len(new) - summaries:
            return changed
        is_kept_prompt = bool(self._summaries) and all(
            item.kind in (PROMPT, SUMMARY) for item in items[: min(new.start, 64)]
        )
        if summaries or is_kept_prompt or (self._summaries and is_start) or not any(map(self._is_turn, old)):
            return changed + self.EXPECTED
        return changed + (self.WINDOW if is_start else doubt * self.DELETION)

    def after(self, old: range, new: range) -> float:
        if not new.start:
            return self.WINDOW if self._summaries else self.NOTHING_SHARED
        if not old:
            return 0
        if new.start in self._summaries or (self._summaries and self._earlier.slots[old.start - 1].is_pinned):
            return self.EXPECTED
        # A cut is followed by a new prompt. An answer there would be to a request that we never saw.
        is_answered = bool(new) and self._items[new.start].kind in (ANSWER, CALL)
        is_unlikely = self._missed or self._earlier.ends_exactly
        return self.CUT + 1.05 * is_answered + 1.5 * (is_unlikely and not self._earlier.slots[old.start - 1].is_pinned)

    def _is_turn(self, place: int) -> bool:
        """Whether it is a prompt or an answer that the earlier list surely held."""
        slot = self._earlier.slots[place]
        return slot.kind in (PROMPT, ANSWER) and slot.position not in self._earlier.optional

    def _is_new_prompt(self, old: range, new: range) -> bool:
        """Whether a pair after these would take the request's new prompt for an earlier one, by its words alone.

        It is the earlier one only where it stood, or if that was last and no other prompt stood in its place.
        """
        slots, items = self._earlier.slots, self._items
        if new.stop < len(items) - 1 or items[-1].kind != PROMPT or not isinstance(self._new[-1], int):
            return False
        is_in_place = len(old) == len(new) and not any(at in new for at in self._summaries)
        if new and items[new[-1]].kind == ANSWER:
            return not (is_in_place and old.start)
        is_edit = bool(old) and old.start > 0 and not new and slots[old.start].kind == PROMPT
        return not is_in_place and (old.stop < len(slots) - 1 or is_edit)
