"""The earlier list that a new one is compared with, and how it is found."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from heapq import merge
from itertools import islice

from ..chat.identity import message_digest
from ..chat.messages import FORGOTTEN, SUMMARY, UNSEARCHED_ROLES, Id, Message
from ..chat.scope import Scope
from ..stores import codec
from ..stores.chat import Chat
from ..stores.codec import MessageRow
from ..stores.turns import DELETED, RecordedTurn, Slot, TurnRow
from .items import ANSWER, PROMPT, Item, kind_of

_LOOKED_UP = 64
"""The last messages of a list by which its earlier turn is looked for."""

_COPIES = 8
"""The newest stored copies of a message that are considered."""

_TRIED = 4
"""The most earlier lists that are tried for one without a token."""


@dataclass(frozen=True, slots=True)
class Earlier:
    turn: RecordedTurn
    slots: Sequence[Slot]
    optional: frozenset[int] = frozenset()
    """Positions of hidden messages that the host may not have held. To lack one of them says nothing."""
    is_named: bool = False
    """The host has said that its list came from this one."""
    knows_summaries: bool = False
    """The new list's summaries are not new, though `slots` lacks them."""
    ends_exactly: bool = False
    """The host has named the last message that stays."""
    is_last_seen: bool = False
    """A token says that no list came between this one and the new one."""
    later_masks: Mapping[int, int] = field(default_factory=dict)
    """As `turn.versions`, for messages that a hook has begun to mask since that turn."""

    def is_window_at(self, place: int) -> bool:
        """Whether the list begins at this place, or goes on there after something that it had hidden."""
        if not place:
            return True
        before, first = self.slots[place - 1 : place + 1]
        return first.position in self.optional or before.kind == SUMMARY or first.position > before.next_position


def named(chat: Chat, name: Id, items: Sequence[Item]) -> Earlier | None:
    """The list of the turn with this token, or the branch through the message with this id."""
    if row := chat.turn_named(name):
        return replace(_of_turn(chat, row, row.head, items), is_named=True)
    key = codec.to_column(str(name))
    seqs = [*chat.find([key]).values()] or chat.newest("host_ids", "host_id", [key], 1).get(key)
    if not seqs:
        return None
    # Tokens of format 1 were ids too. Such a one names a turn, and so a list from which the host may since have cut.
    earlier = _ending_at(chat, seqs[0], items)
    is_answer = bool(earlier.slots) and earlier.slots[-1].kind == ANSWER
    return replace(earlier, is_named=True, ends_exactly=is_answer and seqs[0] != chat.head)


def last(chat: Chat, row: TurnRow | None, items: Sequence[Item]) -> Earlier:
    """The list of the chat's last turn, which is `row`."""
    return _of_turn(chat, row, chat.head, items)


def others(chat: Chat, items: Sequence[Item], tried: int, new_summaries: Sequence[Item]) -> list[Earlier]:
    """The lists that end with this one's last known message, unless that is `tried`, or with one of these summaries."""
    end = items[-_LOOKED_UP:]
    by_digest = chat.newest("messages", "digest", (item.digest for item in end), _COPIES)
    by_id = chat.newest("host_ids", "host_id", (codec.to_column(item.host_id) for item in end if item.host_id), _COPIES)
    covered = chat.newest("summaries", "digest", (item.summary_digest for item in new_summaries[-1:]), 1)
    # For each stored copy of a message: in how long a row of the list's messages it is the last.
    rows: dict[int, int] = {}
    previous: dict[int, int] = {}
    # The last message that is stored only once, and the best copy of the last that is stored at all.
    said_once: list[int] = []
    said_last: list[int] = []
    for item in end:
        copies = (
            by_id.get(codec.to_column(item.host_id), []) if item.host_id and by_id else by_digest.get(item.digest, [])
        )
        previous = {seq: previous.get(chat.tree.parent(seq), 0) + 1 for seq in copies}
        # A request ends with a new prompt, so that one's words say nothing, unless a known summary is beside it.
        is_new_prompt = item is end[-1] and item.kind == PROMPT and not (item.host_id and by_id)
        least = 2 if is_new_prompt and not covered else 1
        rows |= {seq: max(length, rows.get(seq, 0)) for seq, length in previous.items() if length >= least}
        if copies and not is_new_prompt:
            said_last = [max(copies, key=previous.__getitem__)]
            said_once = copies if len(copies) == 1 else said_once
    longest = max(rows.values(), default=0)
    ends = sorted((seq for seq, length in rows.items() if length == longest and seq != tried), reverse=True)
    found = [_ending_at(chat, seq, items) for seq in {*ends[:_TRIED], *said_once, *said_last} - {tried}]
    for [seq] in covered.values():
        ending = _ending_at(chat, seq, items)
        if all(slot.digest != new_summaries[-1].digest for slot in ending.slots):  # Its first list had a tail too.
            ending = _of_branch(chat, RecordedTurn(seq, Scope(chat.tree.depth(seq)), ending.turn.versions), items)
        found.append(ending)
    return found


def with_hidden(chat: Chat, earlier: Earlier, stop: int, length: int) -> Earlier | None:
    """With the last messages before position `stop` that it did not hold, enough for a new list of this length."""
    held = {slot.position for slot in earlier.slots if slot.seq}
    deleted = (seq for seq, version in earlier.turn.versions.items() if version == DELETED)
    held |= {chat.tree.depth(seq) - 1 for seq in deleted}
    positions = sorted(islice((at for at in reversed(range(stop)) if at not in held), 2 * length + _LOOKED_UP))
    if not positions:
        return None
    # From the end, since a message that was first sent late is stored after those that follow it in the list.
    hidden = _slots(chat, earlier.turn, positions)
    slots = list(merge(earlier.slots[::-1], hidden[::-1], key=lambda slot: slot.position, reverse=True))[::-1]
    return replace(earlier, slots=slots, optional=earlier.optional.union(positions))


def with_later_masks(chat: Chat, earlier: Earlier, last_row: TurnRow | None) -> Earlier:
    """To go back to a turn does not undo a mask that the chat's last turn has on one of its messages."""
    turn = earlier.turn
    if turn.row == last_row:
        return earlier
    later = chat.turn(last_row, with_slots=False).versions
    later = {seq: new for seq, new in later.items() if new != DELETED and seq not in turn.versions}
    rows = chat.rows([*later, *later.values()])
    # A row has the digest of what the host holds. So the host's message is the same, and here it is not masked yet.
    masks = {seq: new for seq, new in later.items() if rows[new].digest == rows[seq].digest == _sent_digest(rows[seq])}
    slots = [
        slot._replace(seq=new, sent_digest=_sent_digest(rows[new])) if (new := masks.get(slot.seq)) else slot
        for slot in earlier.slots
    ]
    return replace(earlier, slots=slots, later_masks=masks)


def _sent_digest(row: MessageRow) -> int:
    return message_digest(codec.from_row(row))


def _ending_at(chat: Chat, head: int, items: Sequence[Item]) -> Earlier:
    return _of_turn(chat, chat.turn_ending_at(head) or chat.last_turn_on(head), head, items)


def _of_turn(chat: Chat, row: TurnRow | None, head: int, items: Sequence[Item]) -> Earlier:
    is_its_list = row is not None and row.head == head
    turn = chat.turn(row, with_slots=is_its_list)
    if turn.slots is not None:
        return Earlier(turn, turn.slots)
    return _of_branch(chat, RecordedTurn(head, turn.scope, turn.versions), items)


def _of_branch(chat: Chat, turn: RecordedTurn, items: Sequence[Item]) -> Earlier:
    """Where no list was recorded, as for messages that were appended or recorded in format 1, the branch stands for it.

    Its end, its start and what is in view are enough.
    """
    head, length = turn.head, chat.tree.depth(turn.head)
    end = range(max(length - 2 * len(items) - _LOOKED_UP, 0), length)
    slots = _slots(chat, turn, sorted({*range(min(length, _COPIES)), *turn.scope.kept, *end}))
    optional = frozenset(slot.position for slot in slots if turn.scope.hides(slot.position))

    dropped = [slot.position for slot in slots if slot.position in optional and slot.kind in (PROMPT, ANSWER)]
    prompts = [slot.position for slot in slots if slot.kind == PROMPT]
    first_exchange = min([*prompts[1:2], length])
    last_dropped = max((at for at in dropped if at not in turn.scope.kept), default=0)
    for at, slot in enumerate(slots):
        if slot.position < first_exchange or (slot.position < last_dropped and slot.position not in optional):
            slots[at] = slot._replace(is_pinned=True)

    summaries = [item.summary_digest for item in items if item.message.role == SUMMARY]
    covered = chat.newest("summaries", "digest", summaries[-1:], _COPIES)
    is_known = any(chat.tree.leads_to(seq, head) for seqs in covered.values() for seq in seqs)
    return Earlier(turn, slots, optional, knows_summaries=is_known)


def _slots(chat: Chat, turn: RecordedTurn, positions: Iterable[int]) -> list[Slot]:
    """The branch's messages at these positions, as a list would have held them."""
    nodes = {position: chat.tree.ancestor(turn.head, position + 1) for position in positions}
    seqs = {position: turn.versions.get(seq) or seq for position, seq in nodes.items()}
    rows, host_ids = chat.rows(seqs.values()), chat.host_ids(seqs.values())
    slots = []
    for position, seq in seqs.items():
        message = codec.from_row(rows[seq])
        if message.role in UNSEARCHED_ROLES and message.role != FORGOTTEN:
            continue
        held = rows[seq].digest
        sent = held if message.role == FORGOTTEN else message_digest(message)
        slot = Slot(
            kind=FORGOTTEN if message.role == FORGOTTEN else kind_of(message),
            host_id=host_ids.get(seq) or _own_id(message),
            digest=held,
            seq=seq,
            position=position,
            is_sent=not turn.scope.hides(position),
            sent_digest=0 if sent == held else sent,
        )
        slots.append(slot)
    return slots


def _own_id(message: Message) -> str:
    """An appended message has the host's id as its own."""
    id = str(message.id)
    return "" if codec.is_recorded_id(id) else id[: codec.MAX_HOST_ID_CHARS]
