"""What became of each message that a list lacks: the table "Where a list belongs" of docs/recording.md."""

from collections.abc import Sequence
from functools import cached_property

from ..chat.messages import FORGOTTEN, SUMMARY
from ..formats.compaction import PROVIDER
from ..stores.chat import Chat
from ..stores.turns import Slot
from . import changes, lineup
from .costs import is_among_kept_prompts, is_next_turn, keeps_only_prompts
from .earlier import Earlier
from .items import ANSWER, CALL, PROMPT, RESULT, Listing
from .pairing import pair

_MAX_NOTES = 2
"""So many unknown messages may be an unmarked summary and its acknowledgement. More are messages of the chat."""

_MAX_REPEATS = 3
"""So many messages in a row may be said again in the same words."""


class Comparison:
    """A list against one earlier list."""

    def __init__(self, chat: Chat, earlier: Earlier, listing: Listing) -> None:
        self.pairing = pair(chat, earlier, listing)
        self.earlier, outage = self.pairing.earlier, self.pairing.outage
        self.depth = chat.tree.depth(earlier.turn.head) if outage.depth is None else outage.depth
        """How many messages of the earlier branch stay on this one. The rest are abandoned."""
        self.hidden: list[Slot] = []
        self.deleted: list[Slot] = []
        self.notes: set[int] = set()
        """The indexes of unknown messages that are the host's own, such as an unmarked summary."""
        self.pinned = 0
        """So many messages at the list's start have stayed while later ones were hidden."""
        self.gap: str | None = None
        """Why something is missing before the list's new messages."""
        self.is_fresh_start = False
        self.is_at_head = earlier.turn.head == chat.head
        """Whether the earlier list ends where the chat now does."""

        self._chat, self._items, self._slots = chat, listing.held, self.earlier.slots
        self._compacted, self._missed = listing.compacted, self.pairing.missed
        *middle, (old_end, new_end) = lineup.stretches(self.pairing.places, len(self._slots))
        for old, new in middle:
            self._read_middle(old, new)
        self._read_end(old_end, new_end)

    def _read_middle(self, old: range, new: range) -> None:
        """The list lacks the `old` messages and holds the `new` ones there, and both go on with the same one."""
        lacking = self._held(old)
        around = self._slots[max(old.start - 1, 0) : old.stop + 1]
        if old.start and all(slot.position in self.earlier.optional for slot in around):
            lacking = list(around[1:-1])  # The list holds their neighbours, so it is no window that lacks them.
        unknown = [at for at in new if self._items[at].kind != SUMMARY]

        is_start = self._is_start(old, new)
        is_one_for_several = len(new) == 1 and (len(old) > 1 or any(slot.kind == SUMMARY for slot in lacking))
        is_unmarked_summary = is_one_for_several and self._items[new.start].digest not in self._stored
        has_summary = len(unknown) < len(new) or is_unmarked_summary
        is_summarised = has_summary or is_among_kept_prompts(self._items, new.start, self.pairing.unpaired_summaries)
        lacks_only_tools = all(slot.kind in (CALL, RESULT) for slot in lacking)
        lacks_words = any(slot.kind in (PROMPT, ANSWER, FORGOTTEN) for slot in lacking)
        if is_summarised or self._compacted or is_start or not lacks_words:
            self.hidden += lacking
        else:
            self.deleted += lacking

        if (is_start or self._compacted) and (len(unknown) < len(new) or not lacks_only_tools):
            self.pinned = new.start
        if not new.stop and any(slot.is_pinned and slot.digest == self._items[0].digest for slot in lacking):
            self.pinned = 1  # It begins with the words of the chat's opening, so the host may be pinning that.
        may_be_notes = (has_summary or not new.start) and 0 < len(unknown) <= _MAX_NOTES
        may_be_missed = self._missed and not old  # Then they may have come in the outage.
        if may_be_notes and not may_be_missed and not (is_start and self._fills_in_start):
            self.notes.update(unknown)

    def _is_start(self, old: range, new: range) -> bool:
        """Whether only what a host may pin stands before this stretch."""
        if not old.start or self._slots[old.start - 1].kind == SUMMARY:
            return True
        if is_among_kept_prompts(self._slots, old.start, [at for at in self._known_summaries if at >= old.stop]):
            return False  # No window takes the prompts that a known summary has kept before it.
        # A host pins the first message that it holds, whichever that is. Users delete between turns, hosts within one.
        return new.start <= self._opening or (old.start == 1 and self.is_same_turn)

    def _read_end(self, old: range, new: range) -> None:
        """The same, after the last message that both lists hold."""
        lacking = self._held(old)
        said = [self._items[at].kind for at in new if self._items[at].kind != SUMMARY]
        is_placed = self.pairing.is_placed
        is_summarised = self._is_end_summarised(new)
        is_linked = self.earlier.is_named or self.earlier.knows_summaries or is_summarised
        # Without a token, one message's words alone place only a list that goes straight on, or has a summary.
        lacks_the_answer = any(slot.kind in (ANSWER, CALL) for slot in lacking)
        would_place = is_placed or (old.start > 1 and not self.is_at_head)  # A pinned one may lead to an older turn.
        is_one_message = self.pairing.is_bare and would_place and len(self.pairing.known) == 1
        goes_straight_on = is_one_message and self.is_at_head and self._is_next_turn
        is_chance = is_one_message and (lacks_the_answer or not (goes_straight_on or self.pairing.new_summaries))
        if not is_linked and (is_chance or not (old.start or is_placed)):
            self.depth, self.is_fresh_start = 0, True
            return
        if not lacking and self.pairing.edited is None:
            return
        if self._missed:
            self.gap = "outage"

        if is_placed:  # After an outage with no edit, a window that lacks the end only repeats some of its words.
            follows = self.pairing.outage.has_slid and bool(self.hidden) and self._may_be_said_again(old.start)
        else:
            follows = self._has_moved_on(old, said)
        if not (is_summarised or follows or self._compacted or self._lacks_a_reminder(old, new)):
            self._abandon(old, lacking, said)
            return
        self.hidden += lacking
        if not is_placed:
            self.pinned = new.start
        lacks_an_answer = bool(lacking) and lacking[-1].kind in (PROMPT, RESULT) and said[:1] in ([PROMPT], [RESULT])
        may_lack_turns = not is_placed and len(said) > 2 and not self.earlier.is_named and not self._compacted
        if lacks_an_answer or may_lack_turns:
            self.gap = self.gap or "untracked"

    def _may_be_said_again(self, stop: int) -> bool:
        """Whether the last known messages, which end at this place, are few enough to be equal by chance."""
        run = range(stop - _MAX_REPEATS - 1, stop)
        return not self._slots[stop - 1].host_id and not set(run).issubset(self.pairing.places)

    def _abandon(self, old: range, lacking: Sequence[Slot], said: list[str]) -> None:
        edited = self.pairing.edited
        if edited is not None:
            self.hidden += self._held(range(old.start, edited))
            lacking = self._slots[edited:]
        self.depth = min(self.depth, *(slot.position for slot in lacking))
        # What was hidden between the last message that stays and the first that goes may have to go too.
        kept = self._slots[: old.start]
        if not kept:
            if any(slot.kind == SUMMARY for slot in lacking):  # With it goes all that it stood for.
                self.depth = 0
        elif not kept[-1].is_pinned:
            # Not simply the last one's place: a message that was first sent late is stored after later ones.
            self.depth = min(self.depth, max(slot.next_position for slot in self.pairing.old if slot))
        elif self._is_back_at_start(kept[-1], said):
            self.depth = min(self.depth, kept[-1].next_position)
            # By words alone, only what another tab holds in a row from the chat's start is sure.
            if self._is_unknown_tab() and (self.pairing.is_bare or not kept[-1].host_id):
                self.depth = min(self.depth, sum(slot.seq > 0 and slot.position < len(kept) for slot in kept))
                self.gap = self.gap or "untracked"
        if self.pairing.is_bare and not self.pairing.is_placed and said == [PROMPT]:
            self._go_back_to_same_prompt()

    def _go_back_to_same_prompt(self) -> None:
        """What looks like an edit to a stored prompt's very words may be an older tab that has it answered again."""
        prompt, tree = self._items[-1], self._chat.tree
        if changes.is_one_word(prompt.message):
            return
        for seq in self._chat.newest("messages", "digest", [prompt.digest], 1).get(prompt.digest, ()):
            self.depth = min(self.depth, tree.shared_depth(tree.parent(seq), self.earlier.turn.head))

    def _is_back_at_start(self, pinned: Slot, said: list[str]) -> bool:
        """Whether the list may be the chat's start, taken up again, and not an edit of what followed its pins."""
        is_request = self.pairing.listing.wrote is None
        asks_again = pinned.kind == PROMPT and not said
        if asks_again and is_request and not pinned.position and self._items[-1].kind == PROMPT:
            return True
        summaries = [each for each in (*self._items, *self.pairing.old) if each and each.kind == SUMMARY]
        if summaries or self.pairing.edited is not None:
            return False
        return asks_again or self._is_unknown_tab() or (pinned.kind != PROMPT and not self.earlier.is_named)

    def _is_unknown_tab(self) -> bool:
        return not (self.earlier.is_named or self.pairing.is_placed or self._is_next_turn)

    def _is_end_summarised(self, new: range) -> bool:
        """A new summary stands for the end if it is in the end's place, or if nothing says where the list belongs."""
        summaries = self.pairing.new_summaries
        if not summaries or self.pairing.is_edit_certain:
            return False
        author = self._items[summaries[-1]].message.author
        # One that came in a response stands only for what the list holds before it.
        if author == PROVIDER and 0 < new.start <= summaries[-1]:
            return summaries[-1] == new.start and not self.pairing.is_placed
        if summaries[-1] == new.start or (summaries[-1] > new.start and keeps_only_prompts(self._items, summaries)):
            return True
        if summaries[-1] < new.start and self._is_unknown_tab():  # It may be only a notice of cleared results.
            return False
        # A provider's own may also stand in the middle of another chat's list.
        opens = all(self.pairing.old[at] or self._items[at].kind == PROMPT for at in range(summaries[0]))
        return not self.pairing.is_placed and (author is None or opens)

    def _has_moved_on(self, old: range, said: list[str]) -> bool:
        """For a list that shares at most pinned messages: whether its window has passed the earlier one's."""
        if self.earlier.ends_exactly or self.pairing.outage.has_slid:
            return True
        # A token links a list that shares nothing. But a host that had a summary would still have one.
        is_linked = self.earlier.is_named and not old.start and all(slot.kind != SUMMARY for slot in self._slots)
        if (self._missed or not self._is_next_turn) and self._repeats(old):
            self.gap = self.gap or "untracked"  # It may have been a window after all.
            return False
        if self._missed:
            return is_linked
        if not (is_linked or self._is_next_turn):
            return False
        if self._answers_last_request(said):
            return True
        if self._hides_in_requests_only:
            return False
        # A host that kept the chat's first message before one window would keep it before the next.
        has_pin = old.start > 0 or self._pins_opening
        is_edit = set(said) <= {PROMPT} and (len(said) < 2 or has_pin or self._repeats(old))
        return self.earlier.is_window_at(old.start) and not is_edit

    def _repeats(self, old: range) -> bool:
        """Whether the list may hold any of these messages, though the diff has found no place for them."""
        old_keys, new_keys = lineup.keys(self._slots, self._items)
        return not set(new_keys).isdisjoint(old_keys[old.start : old.stop])

    def _answers_last_request(self, said: list[str]) -> bool:
        """A new answer to a pinned prompt would have needed a request of its own, and a token would name that one."""
        is_last = self.earlier.is_named and self.is_at_head
        return is_last and self._slots[-1].kind in (PROMPT, RESULT) and said[:1] in ([CALL], [ANSWER])

    def _lacks_a_reminder(self, old: range, new: range) -> bool:
        """A second prompt that ended the earlier list, and is gone when the first is answered, was the host's own."""
        if not old.start or len(old) > _MAX_NOTES or not new or self._items[new.start].kind not in (ANSWER, CALL):
            return False
        is_second = self._slots[old.start - 1].kind in (PROMPT, RESULT)
        return is_second and all(self._slots[place].kind == PROMPT for place in old)

    def _held(self, places: range) -> list[Slot]:
        """Those of them that the earlier list surely held."""
        slots = self._slots[places.start : places.stop]
        return [slot for slot in slots if not slot.seq or slot.position not in self.earlier.optional]

    @cached_property
    def _is_next_turn(self) -> bool:
        """Whether what follows the last known message is no more than a turn after the earlier list."""
        return is_next_turn(self._slots[-1], self._items[max(self.pairing.known, default=-1) + 1 :])

    @cached_property
    def is_same_turn(self) -> bool:
        """Whether the chat's last list was within a turn, and this one goes on from it with no new prompt."""
        places, end = self.pairing.places, len(self._slots) - 1
        if self._missed or not self.is_at_head or end not in places or self._slots[end].kind == ANSWER:
            return False
        return all(item.kind != PROMPT for item in self._items[places.index(end) + 1 :])

    @cached_property
    def _hides_in_requests_only(self) -> bool:
        """Whether the earlier list held the whole branch and sent less. Such a host's own list does not slide."""
        stored = [slot for slot in self._slots if slot.seq]
        is_whole = len(stored) == self.depth and not self.earlier.optional
        return is_whole and not all(slot.is_sent for slot in stored)

    @cached_property
    def _pins_opening(self) -> bool:
        """Whether the earlier list holds the chat's first message, and skips the next."""
        first, *rest = self._slots[:2]
        return first.seq > 0 and not first.position and any(second.position > 1 for second in rest)

    @cached_property
    def _stored(self) -> set[int]:
        """The digests of unknown messages that another turn has stored. These are no summaries."""
        unknown = (item.digest for item, slot in zip(self._items, self.pairing.old, strict=True) if not slot)
        return set(self._chat.newest("messages", "digest", unknown, 1))

    @cached_property
    def _known_summaries(self) -> list[int]:
        """Their places in the earlier list."""
        return [place for place in self.pairing.places if place is not None and self._slots[place].kind == SUMMARY]

    @cached_property
    def _opening(self) -> int:
        """How many of the first messages may stay while the start is dropped. With a new summary, prompts may."""
        has_only_prompts = bool(self.pairing.new_summaries)
        for at, slot in enumerate(self.pairing.old):
            has_only_prompts &= self._items[at].kind in (PROMPT, SUMMARY)
            if slot and not slot.is_pinned and not has_only_prompts:
                return at
        return len(self._items)

    @cached_property
    def _fills_in_start(self) -> bool:
        """Whether the list holds the whole branch, which lacks its start, and no summary of that."""
        if any(item.message.role == SUMMARY for item in self._items) or not self.pairing.holds_whole_branch:
            return False
        return any(not gap.position for gap in self._chat.gaps(self.earlier.turn.head))
