"""Stores a list's new messages as the model got them, and new versions of those that the host has replaced."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property

from ..chat.identity import message_digest, part_keys
from ..chat.messages import FORGOTTEN, SUMMARY, Message
from ..errors import InvalidInput
from ..stores import codec
from ..stores.chat import Chat
from ..stores.codec import MessageRow
from ..stores.tree import ROOT
from ..stores.turns import ALL_PARTS, DELETED, RecordedTurn, Slot
from . import changes, sending, view
from .comparison import Comparison
from .items import ANSWER, CALL, PROMPT, RESULT, Item
from .sending import is_stored

logger = logging.getLogger("history_search")

_MAX_REWRITES = 2
"""A pinned prompt that is replaced more often is the host's own, such as a clock or a note, and is not stored."""

_COPIES = 8
"""The newest stored messages with a digest, among which a retry or another tab may have stored this very one."""


class Writer:
    """`may_erase`: the comparison rests on ids or a token, so what the host has erased is erased here too."""

    def __init__(self, chat: Chat, comparison: Comparison, *, may_erase: bool) -> None:
        self._chat, self._comparison, self._may_erase = chat, comparison, may_erase
        self._listing, self._old = comparison.pairing.listing, comparison.pairing.old
        self._items = self._listing.held
        self.forms = sending.forms_of(self._listing, self._old)
        self.added: list[int] = []
        """The indexes of the messages that the branch has gained."""
        self._arrivals = self._find_arrivals()

        # A list that fills in the branch's start is stored anew from there, since a root can't be given a parent.
        first_stored = next((at for at, slot in enumerate(self._old) if is_stored(slot)), -1)
        is_filled_in = min(self._arrivals, default=first_stored) < first_stored
        self._is_reloaded = is_filled_in and comparison.pairing.holds_whole_branch
        if self._is_reloaded:
            comparison.depth, comparison.is_fresh_start = 0, True
        self._depth = comparison.depth
        self._head = chat.tree.ancestor(comparison.earlier.turn.head, self._depth)
        versions = {**comparison.earlier.turn.versions, **comparison.earlier.later_masks}
        self._versions = {seq: new for seq, new in versions.items() if chat.tree.leads_to(seq, self._head)}
        self._erased: set[int] = set()
        self._first_sent: list[int] = []  # Vouched for before, and now sent in another form.
        self._alike: dict[int, list[int]] = {}
        self._rows: dict[int, MessageRow] = {}
        self._host_ids: dict[int, str] = {}

    @property
    def is_load(self) -> bool:
        """Whether the list has brought old messages: only such, or ones that the app has vouched for."""
        if len(self._comparison.earlier.slots) - 1 not in self._comparison.pairing.places:
            return False  # It has lost the earlier list's end, which another tab may still hold.
        if self._comparison.pairing.missed:
            return self._is_reloaded  # Any other message came in the outage, wherever it seems to stand.
        deciding = self.added[:1] if self._listing.vouches == "all" else self.added[-1:]
        return self._is_reloaded or any(at < self._last_stored for at in deciding)

    def write(self) -> RecordedTurn:
        """Store the messages, and return the turn, which is not stored yet."""
        chat = self._chat
        for slot in self._comparison.deleted:
            if slot.seq and slot.position < self._depth:
                self._replace(slot, DELETED, erase=slot.position not in self._comparison.earlier.optional)
        slots, pending = self._unchanged()
        self._read_rows(pending)
        backlog = self._backlog()
        for at in pending:
            old = self._old[at]
            if old and old.seq:
                slots[at] = self._changed(at, old) if old.position < self._depth else self._copied(at, old)
            elif at in self._arrivals:
                slots[at] = self._arrived(at, slots[at], has_time=at not in backlog)
            else:
                slots[at] = self._unstored(at, slots)
        chat.flush()
        chat.blank(chat.with_copies(self._erased))
        self._pin(slots)
        self._note_summaries(slots)

        unsent = self._pass_over(slots, pending)
        deleted = [chat.tree.depth(seq) - 1 for seq, version in self._versions.items() if version == DELETED]
        scope = view.scope_of(self._items, slots, self._length, deleted)
        turn = RecordedTurn(self._head, scope, self._versions, slots, self._comparison.pairing.ids_change)
        # What the model has answered already, it got in a request that we did not see.
        answered = max((at for at in self.added if slots[at].kind in (CALL, ANSWER)), default=-1)
        unseen = backlog.union(at for at in self.added if at <= answered)
        waiting = [at for at in pending if view.is_waiting(slots[at])]
        late = [*self.added, *waiting][:-1] if self._comparison.pairing.missed else unseen
        partial = [slots[at] for at in [*late, *self._first_sent] if self._may_be_shortened(at, slots[at])]
        view.note_gaps(chat, self._comparison, turn, unsent, partial)
        return turn

    # What there is to do

    def _find_arrivals(self) -> dict[int, Item]:
        """By their indexes, the messages to store for the first time, each in the form to store."""
        arrivals = {}
        for at, slot in enumerate(self._old):
            if (slot and slot.seq) or self._is_hosts_own(at):
                continue
            # A message that a hook kept from the model does not become an "earlier" one when the window passes it.
            may_be_vouched = slot is None or self._listing.vouches == "all"
            if form := self.forms[at]:
                arrivals[at] = form
            elif may_be_vouched and at in self._vouched:
                arrivals[at] = self._items[at]
        return arrivals

    def _unchanged(self) -> tuple[list[Slot], list[int]]:
        """The list's slots, and the indexes of the few that need a closer look. The others are as they were."""
        is_request = self._listing.wrote is None
        slots: list[Slot] = []
        pending = []
        for at, (item, slot, form) in enumerate(zip(self._items, self._old, self.forms, strict=True)):
            if not (slot and slot.seq and slot.position < self._depth and slot.digest == item.digest):
                slot = Slot(item.kind, item.host_id, item.digest)
                pending.append(at)
            elif form and (form.digest != (slot.sent_digest or slot.digest) or not (slot.seen or slot.is_sent)):
                pending.append(at)
            elif is_request and slot.is_sent != (form is not None):
                slot = slot._replace(is_sent=form is not None)
            if item.host_id != slot.host_id and item.host_id:
                slot = slot._replace(host_id=item.host_id)
            slots.append(slot)
        return slots, pending

    def _read_rows(self, pending: Sequence[int]) -> None:
        """All that the steps below need, in a few statements."""
        is_vouching = any(self.forms[at] is None for at in self._arrivals)
        if self._head < self._chat.last_seq or (self._head and is_vouching):  # These may be stored elsewhere.
            self._alike = self._chat.newest("messages", "digest", (self._items[at].digest for at in pending), _COPIES)
        later = {seq for seqs in self._alike.values() for seq in seqs}
        self._rows = self._chat.rows(later.union(slot.seq for at in pending if (slot := self._old[at])))
        self._host_ids = self._chat.host_ids(later)

    def _backlog(self) -> set[int]:
        """What was said at an unknown time: of a list seen for the first time, all but a lone turn or a last prompt."""
        if self._last_stored >= 0 or self._depth:
            return {at for at in self._arrivals if at < self._last_stored}
        answers = [at for at in self._arrivals if self._items[at].kind != PROMPT]
        has_second_turn = any(self._items[at].kind == PROMPT for at in self._arrivals if answers and at > answers[0])
        return {at for at in self._arrivals if at <= answers[-1]} if has_second_turn else set()

    def _may_be_shortened(self, at: int, slot: Slot) -> bool:
        """For a message that the model may have got before it was stored: whether it had more text then."""
        if self._comparison.pairing.missed:
            return bool(slot.sent_digest) or slot.kind == RESULT
        held, form = self._items[at].message, self.forms[at]
        if not (form and slot.sent_digest):
            return False
        return slot.kind == RESULT or changes.after_change(held, form.message) is held

    def _is_hosts_own(self, at: int) -> bool:
        old = self._old[at]
        is_note = at in self._comparison.notes and (self.forms[at] is not None or self._listing.wrote is not None)
        return SUMMARY in (self._items[at].kind, old and old.kind) or is_note

    @cached_property
    def _vouched(self) -> range:
        # Where a message that a hook had changed is abandoned, what stands in its place may be that one, unmasked.
        slots = self._comparison.earlier.slots
        has_lost_a_mask = any(slot.sent_digest and slot.position >= self._comparison.depth for slot in slots)
        if has_lost_a_mask and self._listing.vouches == "earlier":
            return range(0)
        return sending.vouched(self._listing, self._old, self.forms)

    @cached_property
    def _last_stored(self) -> int:
        """The index of the last message that was stored before, or -1."""
        return next((at for at in reversed(range(len(self._old))) if is_stored(self._old[at])), -1)

    # One message

    def _changed(self, at: int, slot: Slot) -> Slot:
        """A stored message that the host holds, or sends, in another form than before."""
        item, form = self._items[at], self.forms[at]
        row = self._rows[slot.seq]
        stored = codec.from_row(row)
        is_between_requests = self._listing.wrote is not None
        new = slot._replace(
            host_id=item.host_id or slot.host_id,
            digest=item.digest,
            is_sent=slot.is_sent if is_between_requests else form is not None,
            sent_digest=form.digest if form and form.digest != item.digest else 0,
        )
        if stored.role == FORGOTTEN:
            # An earlier turn may have seen this change, and erased the original.
            parent = self._chat.tree.parent(self._node(slot))
            versions = [seq for seq in self._alike.get(item.digest, ()) if self._chat.tree.parent(seq) == parent]
            if item.digest == slot.digest or not versions:
                return new
            self._replace(slot, versions[0], erase=False)
            return self._changed(at, slot._replace(seq=versions[0], digest=item.digest))
        shown = (form or item).message
        # The hooks may still give the very form that is stored, whatever the host holds now.
        is_new = item.digest not in (slot.digest, row.digest) and part_keys(shown) != part_keys(stored)
        is_new &= not (self._listing.compacted and item.digest == slot.sent_digest)  # The host keeps its hook's work.
        held = changes.after_change(stored, item.message, in_request=False) if is_new else stored
        version, is_erased = stored, held is not stored
        if is_erased:
            new = new._replace(rewrites=slot.rewrites + 1)
            if new.rewrites > _MAX_REWRITES and slot.kind == PROMPT and slot.is_pinned:
                self._replace(slot, DELETED, erase=True)
                return new._replace(kind=SUMMARY, seq=0, is_pinned=True)
            # Nobody vouches for a new version of a message that a hook has had to change.
            is_vouched = at in self._vouched and not slot.sent_digest and row.digest == message_digest(stored)
            if form is None and not is_vouched:
                self._replace(slot, DELETED, erase=True)
                return new._replace(seq=0, is_sent=False, seen=ALL_PARTS)
            version = held if changes.only_adds_to(item.message, shown) else shown
        elif item.digest == slot.digest and all(changes.only_adds_to(item.message, each) for each in (stored, shown)):
            return new._replace(seen=ALL_PARTS)  # Only what a hook adds to it differs.
        elif form and form.digest == row.digest != message_digest(stored):
            version = shown  # The model gets the original at last.
        elif form and not (slot.seen or slot.sent_digest) and row.digest == slot.digest == item.digest:
            version = shown  # It was only vouched for, and a hook changes it in its first request.
            self._first_sent.append(at)
        elif form:
            version = changes.after_change(stored, shown, in_request=not is_new)
        if version is not stored:
            row = self._row(item, replace(version, created_at=stored.created_at))
            new = new._replace(seq=self._add_version(slot, row, item.host_id, erase=is_erased))
        return new._replace(seen=changes.seen_parts(version, shown))

    def _copied(self, at: int, slot: Slot) -> Slot:
        """A stored message that stands beyond the point where this branch leaves the earlier one."""
        item, form = self._items[at], self.forms[at]
        row = self._rows[slot.seq]
        stored = codec.from_row(row)
        if form is None and item.digest != slot.digest and not changes.is_shortened(stored, item.message):
            return Slot(item.kind, item.host_id, item.digest, position=self._length)  # It waits for a request.
        # A load vouches for what was never sent, but does not undo a mask.
        if form and form.digest != slot.digest and not slot.sent_digest and stored.role != FORGOTTEN:
            stored = changes.after_change(stored, form.message, in_request=item.digest == slot.digest)
            row = self._row(item, stored)
        seq = self._append(row, item.host_id or slot.host_id)
        seen = changes.seen_parts(stored, form.message) if form else slot.seen
        position = self._chat.tree.depth(seq) - 1
        return slot._replace(digest=item.digest, seq=seq, position=position, is_sent=form is not None, seen=seen)

    def _arrived(self, at: int, slot: Slot, *, has_time: bool) -> Slot:
        item, old, form = self._items[at], self._old[at], self._arrivals[at]
        now = datetime.fromtimestamp(self._listing.started, UTC) if has_time else None
        message = replace(item.message, parts=form.message.parts, created_at=item.message.created_at or now)
        row = self._row(item, message)
        if self.forms[at] is None and (copies := self._alike.get(item.digest)):
            row = self._rows[copies[0]]._replace(created_at=row.created_at)  # To vouch for it does not undo a mask.
        slot = slot._replace(
            is_sent=self.forms[at] is not None,
            sent_digest=0 if form.digest == item.digest else form.digest,
            seen=0 if self.forms[at] is None and self._listing.vouches == "earlier" else ALL_PARTS,
        )
        if old and self._versions.get(self._node(old)) == DELETED:  # Its new version waited for a request.
            seq = self._add_version(old, row, item.host_id, erase=False)
            return slot._replace(seq=seq, position=old.position, is_pinned=old.is_pinned)
        seq = self._append(row, item.host_id)
        self.added.append(at)
        return slot._replace(seq=seq, position=self._chat.tree.depth(seq) - 1)

    def _unstored(self, at: int, slots: Sequence[Slot]) -> Slot:
        """A summary, or a message that no request has held."""
        slot, old = slots[at], self._old[at]
        if old and not self._is_reloaded:
            return old._replace(host_id=slot.host_id, digest=slot.digest, position=min(old.position, self._length))
        before = slots[at - 1] if at else None
        position = before.next_position if before else 0
        if self._is_hosts_own(at):
            seen = 0 if view.follows_all_before_it(self._comparison, at) else ALL_PARTS
            return slot._replace(kind=SUMMARY, position=position, is_pinned=True, seen=seen)
        return slot._replace(position=max(position, self._length) if at > self._last_stored else position)

    @property
    def _length(self) -> int:
        return self._chat.tree.depth(self._head)

    def _node(self, slot: Slot) -> int:
        """The message that the tree has in the slot's place, whatever version is read there."""
        return self._chat.tree.ancestor(self._head, slot.position + 1) if slot.position < self._length else ROOT

    def _replace(self, slot: Slot, version: int, *, erase: bool) -> None:
        node = self._node(slot)
        self._versions[node] = version
        if erase and self._may_erase:
            self._erased |= {node, slot.seq}

    def _add_version(self, slot: Slot, row: MessageRow, host_id: str, *, erase: bool) -> int:
        """It is stored beside the original, and only this branch reads it in the original's place."""
        parent = self._chat.tree.parent(self._node(slot))
        seq = self._chat.stage(row._replace(id=codec.to_column(codec.new_recorded_id(host_id))), parent, host_id)
        self._replace(slot, seq, erase=erase)
        return seq

    def _append(self, row: MessageRow, host_id: str) -> int:
        """Go on from the head to this message, which is stored unless it is there already."""
        for seq in self._alike.get(row.digest, ()):
            other, other_id = self._rows[seq], self._host_ids.get(seq, "")
            if seq <= self._head or (other_id and host_id and other_id != host_id):
                continue
            is_child = self._chat.tree.parent(seq) == self._head
            if is_child and (other.role == FORGOTTEN or codec.same_content(row, other)):
                self._head = seq
                return seq
            if other.role == FORGOTTEN and host_id and other_id:
                row = codec.marker(row)
        row = row._replace(id=codec.to_column(codec.new_recorded_id(host_id)), id_type=None)
        self._head = self._chat.stage(row, self._head, host_id)
        return self._head

    def _row(self, item: Item, message: Message) -> MessageRow:
        """With the digest of the message as it is held, since that is what the next list will hold."""
        message = replace(message, id="new")  # It gets its id when it is stored.
        try:
            return codec.to_row(message, item.digest)
        except InvalidInput as error:
            logger.warning("A message is recorded without its text: %s", error)
            return codec.to_row(replace(message, parts=()), item.digest)

    # The whole list

    def _pin(self, slots: list[Slot]) -> None:
        """Mark what a host may keep while it drops later messages."""
        pinned = set(range(self._comparison.pinned))
        # The chat's first exchange, and what follows a summary, which may be a fixed acknowledgement.
        prompts = 0
        for at, slot in enumerate(slots):
            prompts += slot.kind == PROMPT
            if prompts > 1 or slot.position > at or slot.kind == SUMMARY:
                break
            pinned.add(at)
        pinned.update(at for at in self.added if at and (slots[at - 1].kind, slots[at].kind) == (SUMMARY, ANSWER))
        for at in pinned:
            if not slots[at].is_pinned:
                slots[at] = slots[at]._replace(is_pinned=True)

    def _note_summaries(self, slots: Sequence[Slot]) -> None:
        """Note the last message that each new summary stands for, so that a list with nothing else can be placed."""
        is_first = not self._depth  # An earlier list may have held the summary, but nothing that was stored.
        summaries = [at for at, item in enumerate(self._items) if item.kind == SUMMARY] if is_first else []
        for at in (summaries or self._comparison.pairing.new_summaries)[-2:]:
            tail = (slot.position for slot in slots[at + 1 :] if slot.seq and not slot.is_pinned)
            through = self._chat.tree.ancestor(self._head, next(tail, self._length))
            self._chat.add_summary(self._items[at].summary_digest, through)

    def _pass_over(self, slots: list[Slot], pending: Sequence[int]) -> list[Slot]:
        """Mark and return the messages that have waited in vain. Between requests, the newest ones wait on."""
        stop = len(slots)
        while self._listing.wrote is not None and stop and not slots[stop - 1].seq:
            stop -= 1
        passed = [at for at in pending if at < stop and view.is_waiting(slots[at])]
        for at in passed:
            slots[at] = slots[at]._replace(seen=0)
        return [slots[at] for at in passed]
