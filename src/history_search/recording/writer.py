"""Writes one turn, in its chat's transaction: the new messages as the model got them, and what is hidden."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import pairwise
from typing import Literal

from ..chat.identity import part_keys
from ..chat.messages import FORGOTTEN, SUMMARY, Message
from ..chat.scope import Scope
from ..errors import InvalidInput
from ..formats.compaction import RESPONSES_API, last_cut
from ..stores import codec
from ..stores.codec import MessageRow
from ..stores.tree import ROOT
from ..stores.turns import ALL_PARTS, DELETED, RecordedTurn, Slot
from . import changes, lineup
from .comparison import Comparison
from .items import ANSWER, PROMPT, RESULT, Item

logger = logging.getLogger("history_search")

_MAX_REWRITES = 2
"""A message that is replaced more often is the host's own, such as a clock or a pinned note, and is not stored."""

_MAX_GAPS = 8
"""Noted in one turn. One is enough for a reply to admit it."""


@dataclass(frozen=True, slots=True)
class Listing:
    """What a host has told us at one moment."""

    held: Sequence[Item]
    sent: Sequence[Item] | None = None
    """None if the model gets what is held."""
    wrote: Sequence[Item] | None = None
    """Set between requests, when nothing is sent: the model's own response."""
    vouches: Literal["all", "earlier", "nothing"] = "nothing"
    """For which of the messages that no request has held."""
    compacted: bool = False
    started: float = 0.0


class Writer:
    """`may_erase`: the comparison rests on ids or a token, so what the host has erased is erased here too."""

    def __init__(self, comparison: Comparison, listing: Listing, *, may_erase: bool) -> None:
        self._comparison, self._listing, self._may_erase = comparison, listing, may_erase
        self._chat, self._items = comparison.chat, listing.held
        earlier = comparison.earlier
        self._old = [None if place is None else earlier.slots[place] for place in comparison.places]
        self.forms = self._sent_forms()
        """For each message of the list, the form in which the model gets it now, or has just written it."""
        self.added: list[int] = []
        """The indexes of the messages that the branch has gained."""
        self.is_reloaded = False
        """The list has filled in the branch's start, so the whole branch was stored anew."""
        self._versions = dict(earlier.turn.versions)
        self._erased: set[int] = set()
        self._gaps: list[tuple[int, str]] = []
        self._head = ROOT
        self._last_stored = self._chat.last_seq
        self._alike: dict[int, list[int]] = {}
        self._rows: dict[int, MessageRow] = {}
        self._host_ids: dict[int, str] = {}

    @property
    def is_load(self) -> bool:
        """Whether the list has brought old messages: only such, or ones that the app has vouched for."""
        deciding = self.added[:1] if self._listing.vouches == "all" else self.added[-1:]
        return self.is_reloaded or any(at < self._last_known for at in deciding)

    def write(self) -> RecordedTurn:
        """Store the messages, and return the turn, which is not stored yet."""
        comparison, chat, tree = self._comparison, self._chat, self._chat.tree
        arrivals = self._arrivals()
        first_stored = next((at for at, slot in enumerate(self._old) if slot and slot.seq), -1)
        self.is_reloaded = min(arrivals, default=first_stored) < first_stored and comparison.holds_whole_branch()
        depth = 0 if self.is_reloaded else comparison.depth
        self._head = tree.ancestor(comparison.earlier.turn.head, depth)
        self._versions = {seq: new for seq, new in self._versions.items() if tree.leads_to(seq, self._head)}
        for slot in comparison.deleted:
            if slot.seq and slot.position < depth:
                self._replace(slot, DELETED, erase=True)

        # Most messages are as they were. Only the others are looked at, and only their rows are read.
        is_request = self._listing.wrote is None
        slots: list[Slot] = []
        pending = []
        for at, (item, slot, form) in enumerate(zip(self._items, self._old, self.forms, strict=True)):
            if slot and slot.seq and slot.position < depth and slot.digest == item.digest:
                if form is None:
                    slot = slot._replace(is_sent=False) if slot.is_sent and is_request else slot
                elif form.digest != (slot.sent_digest or slot.digest):
                    pending.append(at)
                elif not slot.is_sent:
                    slot = slot._replace(is_sent=True)
                if slot.host_id != item.host_id:
                    slot = slot._replace(host_id=item.host_id or slot.host_id)
                slots.append(slot)
            else:
                pending.append(at)
                slots.append(Slot(item.kind, item.host_id, item.digest, 0, 0, False, False, 0, ALL_PARTS, 0))
        self._read_rows(pending, depth)
        backlog = self._backlog(arrivals)
        for at in pending:
            old = self._old[at]
            if old and old.seq and old.position < depth:
                slots[at] = self._changed(at, old)
            elif old and old.seq:
                slots[at] = self._copied(at, old)
            elif at in arrivals:
                slots[at] = self._arrived(at, slots[at], arrivals[at], has_time=at not in backlog)
            else:
                slots[at] = self._unstored(at, slots)
        chat.flush()
        self._pin(slots, pending)
        self._note_summaries(slots, pending)
        if self._erased:
            chat.blank(chat.with_copies(self._erased))
        scope = self._scope(slots)
        self._note_gaps(slots, pending, backlog, scope)
        return RecordedTurn(self._head, scope, self._versions, slots, comparison.ids_change)

    # What the model got

    def _sent_forms(self) -> Sequence[Item | None]:
        sent, wrote = self._listing.sent, self._listing.wrote
        if wrote is not None:
            written = {item.digest for item in wrote}
            # Only at the list's end: the same words further up are an older message.
            start = len(self._items) - _count_from_last_prompt(self._items)
            is_new = [at >= start and not (slot and slot.seq) for at, slot in enumerate(self._old)]
            return [
                item if new and item.digest in written else None for item, new in zip(self._items, is_new, strict=True)
            ]
        if sent is None:
            return self._items
        known = {at: slot.sent_digest or slot.digest for at, slot in enumerate(self._old) if slot and slot.seq}
        changed = [at for at, slot in enumerate(self._old) if slot and slot.digest != self._items[at].digest]
        return lineup.sent_forms(self._items, sent, known | {at: self._items[at].digest for at in changed})

    def _arrivals(self) -> dict[int, Item]:
        """By their indexes, the messages to store for the first time, each in the form to store."""
        unstored = [at for at, slot in enumerate(self._old) if not (slot and slot.seq) and not self._is_hosts_own(at)]
        vouched = self._vouched() if any(self.forms[at] is None for at in unstored) else range(0)
        arrivals = {}
        for at in unstored:
            # A message that a hook kept from the model does not become an "earlier" one when the window passes it.
            is_vouched = at in vouched and (self._listing.vouches == "all" or self._old[at] is None)
            if form := self.forms[at] or (self._items[at] if is_vouched else None):
                arrivals[at] = form
        return arrivals

    def _is_hosts_own(self, at: int) -> bool:
        old = self._old[at]
        return (
            self._items[at].kind == SUMMARY or at in self._comparison.notes or (old is not None and old.kind == SUMMARY)
        )

    def _vouched(self) -> range:
        """The indexes of the messages that may be stored though they are not sent."""
        items, forms = self._items, self.forms
        sent = [at for at, form in enumerate(forms) if form and items[at].kind != SUMMARY]
        if self._listing.vouches == "all":
            # Between requests, the newest ones wait for the next: a hook may yet mask them.
            return range(len(items) if self._listing.wrote is None else max(sent, default=0))
        if self._listing.vouches == "nothing":
            return range(0)
        # The earlier ones are those before the window. The first exchange may stand before them.
        stop = sent[0] if sent else len(items)
        for before, after in pairwise([] if any(item.kind != SUMMARY for item in items[:stop]) else sent):
            if after > before + 1:
                is_first_exchange = sum(item.kind == PROMPT for item in items[: before + 1]) <= 1
                has_answer = any(item.kind == ANSWER for item in items[before + 1 : after])
                stop = after if is_first_exchange and has_answer else 0
                break
        # A hook may have joined the window's first message with those before it, and masked them.
        if stop < len(items) and (form := forms[stop]) and form.digest != items[stop].digest:
            while stop and items[stop - 1].message.role == form.message.role:
                stop -= 1
        return range(stop)

    def _backlog(self, arrivals: dict[int, Item]) -> set[int]:
        """What was said at an unknown time: of a list seen for the first time, all but a lone turn or a last prompt."""
        last_known = max((at for at, slot in enumerate(self._old) if slot and slot.seq), default=-1)
        if last_known >= 0 or self._comparison.depth:
            return {at for at in arrivals if at < last_known}
        answers = [at for at in arrivals if self._items[at].kind != PROMPT]
        has_second_turn = any(self._items[at].kind == PROMPT for at in arrivals if answers and at > answers[0])
        return {at for at in arrivals if at <= answers[-1]} if has_second_turn else set()

    # One message

    def _read_rows(self, pending: Sequence[int], depth: int) -> None:
        """All that the steps below need, in a few statements."""
        old = [slot for at in pending if (slot := self._old[at]) and slot.seq]
        self._comparison.messages(slot for slot in old if slot.position < depth)
        if self._head < self._last_stored:  # Another branch may have these messages: a retry's, or another tab's.
            self._alike = self._chat.newest("messages", "digest", (self._items[at].digest for at in pending), 8)
        later = {seq for seqs in self._alike.values() for seq in seqs if seq > self._head}
        self._rows = self._chat.rows(later.union(slot.seq for slot in old if slot.position >= depth))
        self._host_ids = self._chat.host_ids(later)

    def _changed(self, at: int, slot: Slot) -> Slot:
        """A stored message that the host holds, or sends, in another form than before."""
        item, form = self._items[at], self.forms[at]
        stored = self._comparison.messages([slot])[slot.seq]
        is_between_requests = self._listing.wrote is not None
        new = slot._replace(
            host_id=item.host_id or slot.host_id,
            digest=item.digest,
            is_sent=slot.is_sent if is_between_requests else form is not None,
            sent_digest=form.digest if form and form.digest != item.digest else 0,
        )
        if stored.role == FORGOTTEN:
            return new
        shown = (form or item).message
        # The hooks may still give the very form that is stored, whatever the host holds now.
        is_new = item.digest != slot.digest and part_keys(shown) != part_keys(stored)
        held = changes.after_change(stored, item.message, in_request=False) if is_new else stored
        version, is_erased = stored, held is not stored
        if is_erased:
            new = new._replace(rewrites=slot.rewrites + 1)
            if new.rewrites > _MAX_REWRITES and slot.kind == PROMPT:
                self._replace(slot, DELETED, erase=True)
                return new._replace(kind=SUMMARY, seq=0, is_pinned=True)
            is_vouched = at in self._vouched() and not slot.sent_digest
            if form is None and not is_vouched:
                self._replace(slot, DELETED, erase=True)
                return new._replace(seq=0, is_sent=False, seen=ALL_PARTS)
            version = held if changes.only_adds_to(item.message, shown) else shown
        elif item.digest == slot.digest and all(changes.only_adds_to(item.message, each) for each in (stored, shown)):
            return new._replace(seen=ALL_PARTS)  # Only what a hook adds to it differs.
        elif form:
            version = changes.after_change(stored, shown)
        if version is not stored:
            row = self._row(item, replace(version, created_at=stored.created_at))
            new = new._replace(seq=self._add_version(slot, row, item.host_id, erase=is_erased))
        return new._replace(seen=changes.seen_parts(version, shown))

    def _copied(self, at: int, slot: Slot) -> Slot:
        """A stored message that stands beyond the point where this branch leaves the earlier one."""
        item, form = self._items[at], self.forms[at]
        row = self._rows[slot.seq]
        stored = codec.from_row(row)
        # A load vouches for what was never sent, but does not undo a mask.
        if item.digest != slot.digest and form and not slot.sent_digest and stored.role != FORGOTTEN:
            stored = changes.after_change(stored, form.message, in_request=False)
            row = self._row(item, stored)
        seq = self._append(row, item.host_id or slot.host_id)
        seen = changes.seen_parts(stored, form.message) if form else slot.seen
        position = self._chat.tree.depth(seq) - 1
        return slot._replace(digest=item.digest, seq=seq, position=position, is_sent=form is not None, seen=seen)

    def _arrived(self, at: int, slot: Slot, form: Item, *, has_time: bool) -> Slot:
        item, old = self._items[at], self._old[at]
        now = datetime.fromtimestamp(self._listing.started, UTC) if has_time else None
        message = replace(item.message, parts=form.message.parts, created_at=item.message.created_at or now)
        row = self._row(item, message)
        slot = slot._replace(
            is_sent=self.forms[at] is not None, sent_digest=0 if form.digest == item.digest else form.digest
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
        if old and not self.is_reloaded:
            return old._replace(host_id=slot.host_id, digest=slot.digest, position=min(old.position, self._length))
        before = slots[at - 1] if at else None
        position = before.position + bool(before.seq) if before else 0
        if self._is_hosts_own(at):
            return slot._replace(kind=SUMMARY, position=position, is_pinned=True)
        is_last = not any(later and later.seq for later in self._old[at + 1 : at + 2])
        return slot._replace(position=max(position, self._length) if is_last and at > self._last_known else position)

    @property
    def _length(self) -> int:
        return self._chat.tree.depth(self._head)

    @property
    def _deleted(self) -> list[int]:
        """The positions of the messages that were deleted on this branch."""
        return [self._chat.tree.depth(seq) - 1 for seq, version in self._versions.items() if version == DELETED]

    @property
    def _last_known(self) -> int:
        return next((at for at in reversed(range(len(self._old))) if self._old[at]), -1)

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
            other, other_id = self._rows.get(seq), self._host_ids.get(seq, "")
            if other is None or (other_id != host_id and other_id and host_id):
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

    def _pin(self, slots: list[Slot], pending: Sequence[int]) -> None:
        """Mark what a host may keep while it drops later messages."""
        pinned = set(range(self._comparison.pinned))
        # The chat's first exchange, and what follows a summary, which may be a fixed acknowledgement.
        prompts = 0
        for at, slot in enumerate(slots):
            prompts += slot.kind == PROMPT
            if prompts > 1 or slot.position > at or slot.kind == SUMMARY:
                break
            pinned.add(at)
        pinned.update(
            at
            for at in pending
            if at and slots[at].kind == ANSWER and slots[at - 1].kind == SUMMARY and at in self.added
        )
        for at in pinned:
            if not slots[at].is_pinned:
                slots[at] = slots[at]._replace(is_pinned=True)

    def _note_summaries(self, slots: Sequence[Slot], pending: Sequence[int]) -> None:
        """Note the last message that each new summary stands for, so that a list with nothing else can be placed."""
        for at in self._comparison.new_summaries[-2:]:
            tail = (slot.position for slot in slots[at + 1 :] if slot.seq and not slot.is_pinned)
            if through := self._chat.tree.ancestor(self._head, next(tail, self._length)):
                self._chat.add_summary(self._items[at].summary_digest, through)

    def _scope(self, slots: Sequence[Slot]) -> Scope:
        in_view: dict[int, frozenset[int] | None] = {}
        for slot in slots[self._provider_cut(slots) :]:
            if slot.seq and slot.is_sent:
                in_view[slot.position] = None if slot.seen == ALL_PARTS else _bits(slot.seen)
        # A deleted message is not hidden: there is nothing of it to find.
        in_view |= dict.fromkeys(self._deleted)
        return Scope.behind(self._length, in_view)

    def _provider_cut(self, slots: Sequence[Slot]) -> int:
        """A provider that has compacted shows its model nothing from before that, even if it is sent again."""
        summaries = [at for at, slot in enumerate(slots) if slot.kind == SUMMARY]
        if not summaries:
            return 0
        cut = last_cut((item.message.role, item.message.author) for item in self._items)
        if cut is None or self._items[cut].message.author != RESPONSES_API:
            return cut or 0
        # OpenAI ends the items that `responses.compact` keeps in view with the same item as a compaction on its
        # server. The server's follows all that was said since the summary before it. What `compact` keeps has gaps.
        start = max((at for at in summaries if at < cut), default=-1)
        before = [slot.position for slot in slots[start + 1 : cut] if slot.seq]
        after = next((slot.position for slot in slots[cut:] if slot.seq), self._length)
        chain = [*([-1] if start < 0 else []), *before, after]
        chain = sorted({*chain, *(at for at in self._deleted if chain[0] < at < after)})
        return cut if all(later == position + 1 for position, later in pairwise(chain)) else 0

    def _note_gaps(self, slots: list[Slot], pending: Sequence[int], backlog: set[int], scope: Scope) -> None:
        comparison, chat = self._comparison, self._chat
        gaps: dict[int, str] = {}
        """By the position of the message after each."""
        last_stored = next((at for at in reversed(range(len(slots))) if slots[at].seq), -1)
        for at in pending:
            slot = slots[at]
            # Between requests, the newest messages are only waiting. `seen` is 0 once the gap is noted.
            is_passed_over = self._listing.wrote is None or at < last_stored
            if slot.kind != SUMMARY and not slot.seq and slot.seen and is_passed_over:
                gaps[slot.position] = "unsent"
                slots[at] = slot._replace(seen=0)
        for slot in comparison.hidden:
            if slot.kind != SUMMARY and not slot.seq and slot.seen:
                gaps[slot.position] = "unsent"
        gaps |= {slots[at].position: "unsent" for at in backlog if slots[at].sent_digest and slots[at].kind == RESULT}
        if comparison.missed:  # The model may have got these before they were shortened.
            gaps |= {
                slots[at].position: "outage"
                for at in self.added[:-1]
                if slots[at].sent_digest or slots[at].kind == RESULT
            }
        if comparison.gap:
            gaps[comparison.depth] = comparison.gap
        if not comparison.depth or self.is_reloaded:
            first = next((at for at, item in enumerate(self._items) if item.kind != PROMPT), -1)
            if first >= 0 and self._items[first].kind == SUMMARY and (not first or not scope.hidden_count()):
                gaps[0] = "summary"
        # A gap is noted at the message after it, and that one may be abandoned now, or not have come yet.
        old_head = comparison.earlier.turn.head
        if not comparison.is_fresh_start and (not old_head or comparison.depth < chat.tree.depth(old_head)):
            gaps |= {gap.position: gap.reason for gap in chat.gaps(old_head) if gap.position == comparison.depth}

        if "unsent" in gaps.values() and all(gap.reason != "unsent" for gap in chat.gaps(self._head)):
            logger.warning(
                "Chat %r holds messages that no recorded request held, so they are not searched: a hook may have kept "
                "them from the model. If all that the host holds may be shown, use HistorySearch(..., "
                "search_unsent=True), with redact= for any mask.",
                codec.from_column(chat.key),
            )
        for position, reason in sorted(gaps.items())[:_MAX_GAPS]:
            chat.add_gap(chat.tree.ancestor(self._head, min(position + 1, self._length)), reason)


def _count_from_last_prompt(items: Sequence[Item]) -> int:
    return next((count for count, item in enumerate(reversed(items)) if item.kind == PROMPT), len(items))


def _bits(number: int) -> frozenset[int]:
    return frozenset(at for at in range(number.bit_length()) if number >> at & 1)
