"""Which messages of a list an earlier list held, as they are or in another form."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import takewhile

from ..chat.identity import part_keys
from ..chat.messages import FORGOTTEN, SUMMARY, Message
from ..stores.chat import Chat
from ..stores.turns import NO_DIGEST, Slot, shared_length
from . import changes, lineup
from .costs import ListCosts, is_next_turn
from .earlier import Earlier, with_hidden
from .items import ANSWER, CALL, PROMPT, RESULT, ROLES, Item, Listing
from .outage import Outage, since

_FEW = 2
"""So many equal messages in a row may be a coincidence."""


def pair(chat: Chat, earlier: Earlier, listing: Listing) -> Pairing:
    """A list may also hold messages that the earlier one had left out, as when a window slides back after an edit."""
    missed = since(earlier.slots, listing)
    if missed.kept is not None:
        earlier = replace(earlier, slots=earlier.slots[: missed.kept])
    if missed.has_slid and earlier.slots:
        earlier = _with_opening_pinned(earlier, listing)
    first = Pairing(chat, earlier, listing, missed)
    known = first.known
    end = known[-1] if known else len(listing.held) - 1
    unknown = [at for at in range(end) if first.places[at] is None and listing.held[at].kind != SUMMARY]
    if not unknown or (not known and (len(unknown) < 2 or first.missed or first.new_summaries)):
        return first
    last = first.old[end]
    longer = with_hidden(chat, earlier, last.position if last else chat.tree.depth(earlier.turn.head), len(first.old))
    if longer is None:
        return first
    second = Pairing(chat, longer, listing, missed)
    if known:
        is_better = second.old[end] == last and second.sure_pairs > first.sure_pairs
    else:  # All of it but the prompt must be there, in a row.
        start = second.places[0] or 0
        is_better = second.places[:end] == [*range(start, start + end)]
    return second if is_better else first


def _with_opening_pinned(earlier: Earlier, listing: Listing) -> Earlier:
    """If the window has passed the earlier list in an outage, what it still begins with is as good as pinned."""
    if any(item.digest == earlier.slots[-1].digest for item in listing.held):
        return earlier
    opening = next((item.digest for item in listing.held if item.kind != SUMMARY), None)
    slots = [slot._replace(is_pinned=True) if slot.digest == opening else slot for slot in earlier.slots]
    return replace(earlier, slots=slots)


class Pairing:
    def __init__(self, chat: Chat, earlier: Earlier, listing: Listing, outage: Outage) -> None:
        self.earlier, self.listing, self.outage = earlier, listing, outage
        self.missed = listing.missed is not None
        """Writes have failed since the earlier list."""
        self._chat, self._items, self._slots = chat, listing.held, earlier.slots
        old_ids, new_ids = [slot.host_id for slot in self._slots], [item.host_id for item in self._items]
        has_summary_id = earlier.knows_summaries and any(item.host_id and item.kind == SUMMARY for item in self._items)
        self.has_ids = has_summary_id or not set(old_ids).isdisjoint(filter(None, new_ids))
        """Whether the two lists share an id."""
        self.edited: int | None = None
        """The place of the message of which the list's end is an edit, if an id, a time or a mask says so."""
        self.is_edit_certain = False
        """An id or a time says so, and not only the words."""

        length = len(self._slots)
        old_digests, new_digests = [slot.digest for slot in self._slots], [item.digest for item in self._items]
        has_grown = shared_length(old_digests, new_digests) == length
        is_unchanged = has_grown and old_ids == new_ids[:length]
        self.ids_change = earlier.turn.ids_change if is_unchanged else self._ids_change(has_grown=has_grown)
        """The host gives its messages other ids in each list, so they say nothing."""
        self.has_ids = self.has_ids and not self.ids_change
        self.is_bare = not self.has_ids and not earlier.is_named
        """Only words connect the two lists."""

        self.places: lineup.Places = [*range(length), *[None] * (len(self._items) - length)]
        self.cost = 0.0
        """Of the differences between the lists."""
        if not is_unchanged and not (has_grown and self.ids_change):
            if self.ids_change:
                self._slots = [slot._replace(host_id="") for slot in self._slots]
            self._slots = _in_held_forms(self._slots, set(new_digests))
            old, new = lineup.keys(self._slots, self._items)
            costs = ListCosts(earlier, listing, old, new, is_bare=self.is_bare, outage=self.outage)
            self.places = lineup.same(old, new, costs)
            if recognised := self._recognised():
                for at, place, has_its_time in recognised:
                    # A time is as sure as an id. A copy counts only as equal words do.
                    old[place] = new[at] = (place,) if has_its_time else old[place]
                self.places = lineup.same(old, new, costs)
            while self.is_bare and (chance := self._coincidence()):
                self.places[chance.start : chance.stop] = [None] * len(chance)
            self.cost = lineup.cost(self.places, length, costs)
            self._pair_changed()
            if self.outage.has_edits or not self.missed:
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
    def sure_pairs(self) -> int:
        """How many messages are known by their words or their ids, and not only by their places."""
        pairs = ((item, slot) for item, slot in zip(self._items, self.old, strict=True) if slot)
        return sum(item.digest == slot.digest or item.host_id == slot.host_id != "" for item, slot in pairs)

    @cached_property
    def evidence(self) -> float:
        """How much of the list the earlier one knows. A changed message counts for less than an equal one."""
        evidence = 0.0
        for item, slot in zip(self._items, self.old, strict=True):
            if slot and self.has_ids and item.host_id and item.host_id == slot.host_id:
                evidence += lineup.ID_GAIN
            elif slot and item.kind != SUMMARY:
                evidence += lineup.WORDS_GAIN if item.digest == slot.digest else lineup.WORDS_GAIN / 3
        return evidence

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
            keeps_last_answer = not answers or answers[-1] in new
            is_most = keeps_last_answer and len(moved) > 1 and 2 * len(moved) >= len(self._slots)
            return is_most or (bool(moved) and has_grown)
        return bool(moved) and has_grown and not self.earlier.turn.scope.stop

    def _recognised(self) -> list[tuple[int, int, bool]]:
        """Unknown messages that have a lacking one's exact time or are its shortened copy: index, place and which."""
        known = set(self.places)
        first = min((place for place in known if place is not None), default=len(self._slots))
        unknown = lineup.near_ends([at for at, place in enumerate(self.places[:-1]) if place is None], lineup.SURE_RUN)
        start = 0 if any(lineup.has_exact_time(self._items[at].message) for at in unknown) else first
        lacking = [place for place in range(start, len(self._slots)) if place not in known] if unknown else []
        messages = self._messages(lineup.near_ends(lacking))
        found = []
        for at in unknown:
            item = self._items[at]
            originals = [
                place
                for place, old in messages.items()
                if lineup.is_same_time(old, item.message) or (place >= first and changes.is_copy(old, item.message))
            ]
            if len(originals) == 1 and _may_be(item, self._slots[originals[0]]):
                found.append((at, originals[0], lineup.is_same_time(messages[originals[0]], item.message)))
        return found

    def _coincidence(self) -> range | None:
        """The last few equal messages, if they follow a difference and may well have been said again."""
        items = self._items
        *middle, (old_end, new_end) = lineup.stretches(self.places, len(self._slots))
        # A result that was cleared in its place does not end a run.
        middle = [(old, new) for old, new in middle if not (len(old) == len(new) == 1 and items[new[0]].kind == RESULT)]
        if not middle or (new_end and items[new_end.start].kind == SUMMARY):
            return None
        old, new = middle[-1]
        run = range(new.stop, new_end.start)
        said = [items[at].message for at in run if items[at].kind not in (CALL, RESULT)]
        says_little = len(said) < 2 and all(map(changes.is_one_word, said))
        if len(run) > _FEW and not says_little:
            return None
        answers_another = items[run.start].kind != PROMPT and self._asks_anew(old[-_FEW:], new[-_FEW:])
        # Unless it is the next turn, the list is from a tab or an outage that we know nothing of.
        if self._has_answer_after(old_end.start) and any(items[at].kind == ANSWER for at in new_end):
            is_chance = answers_another or (not new and len(run) <= _FEW)
        elif is_next_turn(self._slots[old_end.start - 1], items[new_end.start :]):
            is_chance = answers_another and says_little and len(run) <= _FEW
        elif len(run) > _FEW:
            is_chance = answers_another
        else:
            is_chance = answers_another or (not new and not (said and self.earlier.is_window_at(old.start)))
        return run if is_chance else None

    def _has_answer_after(self, place: int) -> bool:
        """Whether one is recorded from this place on. Another answer there would have needed a request of its own."""
        head, last_head = self.earlier.turn.head, self._chat.head
        if self._slots[-1].kind != ANSWER and head != last_head and self._chat.tree.leads_to(head, last_head):
            return True
        return any(slot.kind == ANSWER for slot in self._slots[place:])

    def _asks_anew(self, old: range, new: range) -> bool:
        """Whether these unknown messages hold another prompt or call than those in whose place they stand."""
        stored, items = self._messages(old).values(), [self._items[at] for at in new]
        if any(message.role == FORGOTTEN for message in stored) or any(changes.has_mask(it.message) for it in items):
            return False
        old_calls = {id for message in stored for id in lineup.call_ids(message)}
        calls = (lineup.call_ids(item.message) for item in items if item.kind == CALL)
        return any(item.kind == PROMPT for item in items) or any(map(old_calls.isdisjoint, calls))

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
        self._pair_changed_end(lacking, [at for at in new_end if items[at].kind != SUMMARY], messages)

    def _pair_changed_end(self, lacking: list[int], said: list[int], messages: Mapping[int, Message]) -> None:
        """After the last known message, a changed one must show that it is not simply a new one."""
        slots, items = self._slots, self._items
        is_edited = self._must_have_changed(said)

        def is_version(at: int, place: int) -> bool:
            return _is_version(slots[place], messages[place], items[at], is_edited=is_edited)

        is_sure = not (self.missed or self.is_bare)  # Otherwise the list may hold turns that we never saw.
        follows_pin = bool(said) and said[0] > 0 and items[said[0] - 1].kind != SUMMARY
        if said and not self.is_placed and (is_sure or not follows_pin):
            # The list may begin anywhere, and a window most likely begins late.
            starts = lacking[::-1] if lacking and self.earlier.is_window_at(lacking[0]) else lacking
            start = next((place for place in starts if is_version(said[0], place)), None)
            if start is not None:
                lacking = lacking[lacking.index(start) :]
            elif not follows_pin:
                lacking = []
        row = list(takewhile(lambda pair: _may_be(items[pair[0]], slots[pair[1]]), zip(said, lacking, strict=False)))
        # Where that is sure, one that shows it speaks for those before it too.
        pairs = row[: len(row) if is_sure else 1]
        while pairs and not is_version(*pairs[-1]):
            pairs.pop()
        if pairs:  # Equal words that follow it, short of the new prompt, are no coincidence.
            following = (pair for pair in row[len(pairs) :] if pair[0] < len(items) - 1)
            pairs += takewhile(lambda pair: items[pair[0]].digest == slots[pair[1]].digest, following)
        for at, place in pairs:
            self.places[at] = place

    def _must_have_changed(self, unknown: Sequence[int]) -> bool:
        """Whether the token says that these are not all new: it has seen an edit, or no list that brought them."""
        if self.earlier.is_last_seen and self._slots:
            return not is_next_turn(self._slots[-1], (self._items[at] for at in unknown))
        return self.outage.has_edits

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
            if not self._is_edit(at, place, stored):
                return
            self.places[at] = None
            # Alike words alone don't say where a list belongs.
            is_sure = self.edited is not None or self._must_have_changed(range(at, len(self.places)))
            is_named = bool(slot.host_id) or lineup.is_same_time(stored, item.message)
            if is_sure or is_named or changes.is_masked(stored, item.message):
                self.edited, self.is_edit_certain = place, is_named

    def _is_edit(self, at: int, place: int, stored: Message) -> bool:
        """For the last message that both lists hold, which has changed."""
        message, kind = self._items[at].message, self._slots[place].kind
        if part_keys(stored) == part_keys(message):  # Format 1 made digests in another way.
            return False
        goes_on = at + 1 < len(self.places)
        keeps_end = place + 1 == len(self._slots) or (goes_on and self._items[at + 1].kind == SUMMARY)
        if not changes.is_shortened(stored, message):
            return not (keeps_end and (goes_on or changes.is_masked(stored, message)))
        if kind == RESULT and changes.is_much_shorter(stored, message):
            return False
        return not goes_on or (kind == CALL and not keeps_end)

    def _messages(self, places: Sequence[int]) -> dict[int, Message]:
        """By their places. One that is not stored has only its role."""
        slots = {place: self._slots[place] for place in places}
        stored = self._chat.messages(slot.seq for slot in slots.values())
        return {place: stored.get(slot.seq) or Message("", ROLES[slot.kind], []) for place, slot in slots.items()}


def _in_held_forms(slots: Sequence[Slot], digests: set[int]) -> list[Slot]:
    """A host may go on to hold a message in the form in which a hook had it sent."""
    return [
        slot._replace(digest=slot.sent_digest) if slot.sent_digest in digests and slot.digest not in digests else slot
        for slot in slots
    ]


def _may_be(item: Item, slot: Slot) -> bool:
    ids_differ = bool(slot.host_id and item.host_id) and slot.host_id != item.host_id
    return not ids_differ and (slot.kind == FORGOTTEN or ROLES[slot.kind] == ROLES[item.kind])


def _is_version(slot: Slot, stored: Message, item: Item, *, is_edited: bool) -> bool:
    """`is_edited`: the list is known to have been changed, so less likeness is enough."""
    if slot.digest == item.digest:  # The same words, which did not fit there.
        return False
    if slot.digest == NO_DIGEST:
        return slot.kind == item.kind
    if stored.role != item.message.role or not _may_be(item, slot):
        return False
    if calls := lineup.call_ids(item.message):
        if calls.isdisjoint(lineup.call_ids(stored)):
            return False
        if slot.kind == item.kind == RESULT:
            return True
    if changes.is_masked(stored, item.message) or changes.is_nearly_same(stored, item.message):
        return True
    if is_edited and changes.kept_ends(stored, item.message) >= 0.5:
        return True
    is_alike = item.kind != RESULT and changes.likeness(stored, item.message) > 0
    return is_alike and changes.after_change(stored, item.message) is stored
