"""A recorded turn: the host's list as references to stored messages, and what the model could not see of them.

A turn is stored as its difference from the one that it came from, so it costs what is new in it. Now and then one is
stored whole, as a snapshot, so that reading a turn takes one short range of rows.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress, count
from operator import ne
from typing import Any, NamedTuple

from ..chat.scope import InView, Scope

DELETED = 0
"""In `versions`: the message has no version on this branch."""

NO_DIGEST = 0
"""In a slot that came from an export, for a forgotten message."""

ALL_PARTS = -1
"""In `Slot.seen`."""


class Slot(NamedTuple):
    """One message of a host's list. It holds no text."""

    kind: str
    """See `recording.items.Item.kind`."""
    host_id: str
    digest: int
    """Of the message as the host holds it."""
    seq: int = 0
    """The stored message, or 0 if there is none: it is a summary, or was never sent."""
    position: int = 0
    """On the branch, from 0. With no stored message, that of the first one that may follow."""
    is_pinned: bool = False
    """The host keeps it while it drops later messages."""
    is_sent: bool = False
    sent_digest: int = 0
    """Of the form in which it was last sent, or 0 if that is the held one."""
    seen: int = ALL_PARTS
    """The stored message's parts that this form shows, as bits. One that was only vouched for has shown none.

    For a summary, 0 if it came with nothing dropped before it. For an unsent message, 0 once its gap is noted.
    """
    rewrites: int = 0
    """How often the host has replaced it."""

    @property
    def next_position(self) -> int:
        """Of the first stored message that may follow it."""
        return self.position + bool(self.seq)


class TurnRow(NamedTuple):
    number: int
    token: str | None
    head: int
    stop: int
    hidden: int | None
    """How many messages are hidden, for listings. Rows from format 1 lack it."""
    started: float
    is_late: int
    """A turn that began after this one was stored before it. So this one is never the chat's last turn."""
    ids_change: int
    snapshot: int
    """The number of the snapshot that this row builds on, or its own."""
    base: int | None
    """If there is one, the next three hold edits of that turn's lists. Otherwise they hold the lists."""
    kept: str
    versions: str
    slots: str | None


@dataclass(frozen=True, slots=True)
class RecordedTurn:
    head: int = 0
    scope: Scope = field(default_factory=Scope)
    versions: Mapping[int, int] = field(default_factory=dict)
    """For a message that was replaced or deleted on this branch, the one that is read in its place."""
    slots: Sequence[Slot] | None = None
    """None if no list was recorded, as for `compact`, or if it was not asked for."""
    ids_change: bool = False
    """The host gives its messages new ids in each list, so they say nothing."""
    row: TurnRow | None = None
    """Where it is stored."""


def to_row(turn: RecordedTurn, base: RecordedTurn | None, number: int) -> TurnRow:
    """The turn as the row with this number: a difference from `base` where that pays."""
    lists: list[Any] = _lists(turn)
    snapshot, base_number = number, None
    # The longer the list, the more a snapshot costs and the rarer it is, so that all of them grow with the chat.
    rows_to_a_snapshot = 8 + len(turn.slots or ()) // 16
    if base and base.row and base.slots is not None and number - base.row.snapshot < rows_to_a_snapshot:
        snapshot, base_number = base.row.snapshot, base.row.number
        lists = list(map(_edits, _lists(base), lists))
    kept, versions, slots = map(dumps, lists)
    return TurnRow(
        number=number,
        token=None,
        head=turn.head,
        stop=turn.scope.stop,
        hidden=turn.scope.hidden_count(),
        started=0.0,
        is_late=0,
        ids_change=int(turn.ids_change),
        snapshot=snapshot,
        base=base_number,
        kept=kept,
        versions=versions,
        slots=None if turn.slots is None else slots,
    )


def from_rows(row: TurnRow, earlier: Mapping[int, Sequence[Any]], length: int) -> RecordedTurn:
    """`earlier` has the `base`, `kept`, `versions` and `slots` of the rows since the snapshot, by number.

    `length` is that of the turn's branch. Raises LookupError, TypeError or ValueError if the rows are damaged.
    """
    chain: list[Sequence[Any]] = [row[-4:]]
    while (base := chain[-1][0]) is not None:
        if len(chain) > len(earlier):
            raise ValueError("the turns form a circle")
        chain.append(earlier[base])
    _, kept, versions, slots = zip(*reversed(chain), strict=True)
    return RecordedTurn(
        row.head,
        checked_scope(row.stop, _edited(kept), length),
        dict(_edited(versions)),
        None if row.slots is None else list(map(Slot._make, _edited(slots))),
        bool(row.ids_change),
        row,
    )


def map_items(row: TurnRow, text: str, change: Callable[[Any], Any]) -> list[Any]:
    """One of the row's lists, or its edits, with `change` applied to each item that it spells out."""
    value = json.loads(text)
    if row.base is None:
        return list(map(change, value))
    return [[start, stop, list(map(change, items))] for start, stop, items in value]


def kept_to_list(kept: InView) -> list[Any]:
    """A position for a whole message; `[position, [parts]]` for some of its parts."""
    return [at if (parts := kept[at]) is None else (at, tuple(sorted(parts))) for at in sorted(kept)]


def checked_scope(stop: int, items: list[Any], length: int) -> Scope:
    """A stored or imported view of a branch that has `length` messages."""
    pairs = ((item, None) if isinstance(item, int) else (item[0], frozenset(map(int, item[1]))) for item in items)
    scope = Scope(int(stop), {int(at): parts for at, parts in pairs})
    if not 0 <= scope.stop <= length or any(not 0 <= at < scope.stop for at in scope.kept):
        raise ValueError("the view is not on its branch")
    return scope


def dumps(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def shared_length(one: Sequence[object], other: Sequence[object]) -> int:
    """How many items at the start of both are equal."""
    return next(compress(count(), map(ne, one, other)), min(len(one), len(other)))


def _lists(turn: RecordedTurn) -> list[Sequence[Hashable]]:
    return [kept_to_list(turn.scope.kept), sorted(turn.versions.items()), turn.slots or []]


def _edits(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[tuple[int, int, list[Hashable]]]:
    """Each `(start, stop, items)` says that the items stand in the place of `old[start:stop]`."""
    at = shared_length(old, new)
    places = {item: place for place, item in enumerate(old[at:], at)}
    edits = []
    added: list[Hashable] = []
    for item in new[at:]:
        place = places.get(item, -1)
        if place < at:
            added.append(item)
            continue
        if added or place > at:
            edits.append((at, place, added))
            added = []
        at = place + 1
    if added or at < len(old):
        edits.append((at, len(old), added))
    return edits


def _edited(texts: Sequence[str]) -> list[Any]:
    """Given a snapshot's list and then each later turn's edits, the last turn's list."""
    items, *turns = json.loads(f"[{','.join(texts)}]")
    for edits in turns:
        for start, stop, added in reversed(edits):
            items[start:stop] = added
    return list(items)
