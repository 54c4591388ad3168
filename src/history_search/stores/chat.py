"""One chat inside one transaction: all the SQL that reads or changes a chat. Each statement names its chat."""

from __future__ import annotations

import os
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from .._util.cache import Cache
from ..chat.messages import FORGOTTEN, Message
from ..chat.scope import Gap, Scope
from ..errors import InvalidInput, NotFound, StoreUnavailable
from . import codec, turns
from .codec import MessageRow
from .database import Row, Transaction
from .schema import TABLES
from .tree import ROOT, Tree
from .turns import DELETED, RecordedTurn, TurnRow

_COLUMNS = ", ".join(MessageRow._fields)
_TURN_COLUMNS = ", ".join(TurnRow._fields)

_FORKS_WORTH_CACHING = 100
"""Fewer are read in less time than it takes to check the cache."""

_trees = Cache(32 * 2**20)
"""By a chat's epoch, which no other chat has. A tree holds numbers and no text."""


class Chat:
    """Messages go by `seq`, their number in the chat. An unknown chat is an empty one."""

    def __init__(self, transaction: Transaction, chat_id: object, *, lock: bool = False) -> None:
        self.transaction = transaction
        self.key = codec.id_column(chat_id, "the chat id")
        self.id = str(chat_id)
        # Writers queue on this row and number messages under it: an identity column can commit out of order.
        select = "SELECT head, last_seq, epoch, updated_at FROM history_search_chats WHERE chat_id = ?"
        if lock:
            select += transaction.for_update
        while not (rows := self._run(select)) and lock:
            self._run("INSERT INTO history_search_chats VALUES (?, 0, 0, ?, 0) ON CONFLICT DO NOTHING", _new_epoch())
        self.head: int
        self.last_seq: int
        self.epoch: str
        self.updated_at: float
        self.head, self.last_seq, self.epoch, self.updated_at = rows[0] if rows else (ROOT, 0, "", 0.0)
        self.erased: set[str] = set()
        """The ids of the chats of which this transaction has erased text. It must leave caches and files too."""
        self._changed = False
        self._changed_at: float | None = None
        self._tree: Tree | None = None
        self._has_own_tree = False
        self._staged: defaultdict[str, list[Row]] = defaultdict(list)
        self._repeats: list[tuple[int, MessageRow]] = []

    # Reading

    @property
    def exists(self) -> bool:
        """A chat of which nothing was recorded may still have a note that says why."""
        return bool(self.last_seq or self.updated_at)

    @property
    def tree(self) -> Tree:
        # Not `cached_property`: in Python 3.11 all instances share its lock, so every thread would wait for this query.
        if self._tree is None:
            self._tree = self._read_tree()
        return self._tree

    def _read_tree(self) -> Tree:
        """Forks are only ever added, so of a tree that is in the cache only the newer ones are read."""
        sql = "SELECT seq, parent FROM history_search_forks WHERE chat_id = ? AND seq >= ? ORDER BY seq"
        tree, stamp = _trees.get(self.epoch, "tree") or (Tree(), None)
        forks = self._run(sql, tree.last_fork)
        if stamp is None:
            tree = Tree(forks)
        elif stamp != self._stamp(forks[:1]):  # A restored backup, or an older snapshot.
            tree = Tree(forks := self._run(sql, ROOT))
        elif len(forks) > 1:
            tree = tree.copy()
            for fork in forks[1:]:
                tree.fork(*fork)
        else:
            return tree
        if len(tree) >= _FORKS_WORTH_CACHING:
            _trees.put(self.epoch, "tree", (tree, self._stamp(forks[-1:])), tree.size, erasures=_trees.erasures)
        return tree

    def _stamp(self, forks: list[Row]) -> tuple[Any, ...]:
        return forks, self.headers(seq for seq, _ in forks)

    def seq_of(self, message_id: object) -> int:
        """The message with this id, or the last one of the turn with this token."""
        key = codec.id_column(message_id, "a message id")
        if seq := self.find([key]).get(key):
            return seq
        if (row := self.turn_named(message_id)) and row.head:
            return row.head
        if not self.last_seq:
            raise NotFound(f"there is no chat {self.id!r}: check its id")
        raise NotFound(f"chat {self.id!r} has no message {message_id!r}: check its id")

    def find(self, keys: Iterable[str]) -> dict[str, int]:
        return dict(self._select("messages", "id, seq", "id", keys))

    def newest(self, table: str, by: str, values: Iterable[Any], limit: int) -> dict[Any, list[int]]:
        """For each value of the column `by` in this table, the numbers of the newest messages that have it."""
        found: dict[Any, list[int]] = {}
        if wanted := sorted({*values}):
            for value, seq in self.transaction.newest(f"history_search_{table}", self.key, by, wanted, limit):
                found.setdefault(value, []).append(seq)
        return found

    def host_ids(self, seqs: Iterable[int]) -> dict[int, str]:
        return {seq: codec.from_column(id) for seq, id in self._select("host_ids", "seq, host_id", "seq", seqs)}

    def with_copies(self, seqs: Iterable[int]) -> set[int]:
        """These messages, and the other recorded versions and copies of each that stand on other branches."""
        rows = self.rows(seqs)
        recorded = {seq: row for seq, row in rows.items() if codec.is_recorded_id(codec.from_column(row.id))}
        alike = self.newest("messages", "digest", (row.digest for row in recorded.values()), self.last_seq)
        others = self.rows(seq for same in alike.values() for seq in same)
        host_ids = self.host_ids(others)

        def origin(seq: int) -> tuple[bool, str | None]:
            """What tells a copy from the same words said again: the host's id or, without one, the time."""
            row = others[seq]
            return codec.is_recorded_id(codec.from_column(row.id)), host_ids.get(seq, row.created_at)

        found = set(rows)
        for seq, row in recorded.items():
            for other in alike[row.digest]:
                if origin(other) == origin(seq) and not self.tree.leads_to(min(seq, other), max(seq, other)):
                    found.add(other)
        return found

    def columns(self, columns: str, seqs: Iterable[int]) -> dict[int, Row]:
        wanted = {seq for seq in seqs if ROOT < seq <= self.last_seq}
        rows = {row[0]: row[1:] for row in self._select("messages", f"seq, {columns}", "seq", wanted)}
        if len(rows) < len(wanted):
            raise self.damaged()
        return rows

    def rows(self, seqs: Iterable[int]) -> dict[int, MessageRow]:
        return {seq: MessageRow(*row) for seq, row in self.columns(_COLUMNS, seqs).items()}

    def messages(self, seqs: Iterable[int]) -> dict[int, Message]:
        return {seq: codec.from_row(row) for seq, row in self.rows(seqs).items()}

    def headers(self, seqs: Iterable[int]) -> dict[int, tuple[str, str, int]]:
        """The id column, role and digest, without the cost of the body."""
        return self.columns("id, role, digest", seqs)

    def stream(self, columns: str, first: int, last: int) -> Iterator[Row]:
        sql = f"SELECT {columns} FROM history_search_messages WHERE chat_id = ? AND seq BETWEEN ? AND ? ORDER BY seq"
        return self.transaction.stream(sql, (self.key, first, last))

    def branch_messages(self, seqs: Sequence[int], versions: Mapping[int, int]) -> list[Message]:
        """These messages as a turn with these versions reads them. A deleted one is a marker."""
        messages = self.messages(versions.get(seq) or seq for seq in seqs)
        return [
            Message(messages[seq].id, FORGOTTEN, [])
            if versions.get(seq) == DELETED
            else messages[versions.get(seq, seq)]
            for seq in seqs
        ]

    def summaries(self) -> list[Row]:
        """Those that stand for stored messages."""
        sql = "SELECT digest, seq FROM history_search_summaries WHERE chat_id = ? AND seq > 0 ORDER BY digest, seq"
        return [(digest, seq) for digest, seq in self._run(sql) if digest]  # In format 1, digest 0 noted a gap.

    def all_gaps(self) -> list[Row]:
        return self._run("SELECT seq, reason FROM history_search_gaps WHERE chat_id = ? ORDER BY seq, reason")

    def gaps(self, head: int) -> list[Gap]:
        return gaps_on(self.tree, head, self.all_gaps())

    def recalls(self, seqs: Iterable[int]) -> dict[int, str]:
        return {seq: codec.from_column(token) for seq, token in self._select("recalls", "seq, token", "seq", seqs)}

    # Reading turns

    def turn_rows(self) -> Iterator[TurnRow]:
        """Newest first. The first is nearly always the one wanted."""
        sql = f"""SELECT {_TURN_COLUMNS} FROM history_search_turns WHERE chat_id = ? AND number < ?
                  ORDER BY number DESC LIMIT ?"""
        before, count = 2**62, 1
        while rows := self._run(sql, before, count):
            yield from map(TurnRow._make, rows)
            before, count = rows[-1][0], min(16 * count, 4096)

    def last_turn_on(self, head: int) -> TurnRow | None:
        """The last turn recorded on the branch that ends at `head`."""
        return next((row for row in self.turn_rows() if not row.is_late and self.tree.leads_to(row.head, head)), None)

    def turn_ending_at(self, head: int) -> TurnRow | None:
        # BETWEEN, or PostgreSQL would drop `head` from the ORDER BY and might take another index.
        sql = f"""SELECT {_TURN_COLUMNS} FROM history_search_turns WHERE chat_id = ? AND head BETWEEN ? AND ?
                  ORDER BY head DESC, number DESC LIMIT 1"""
        return next(map(TurnRow._make, self._run(sql, head, head)), None)

    def turn_named(self, token: object) -> TurnRow | None:
        rows = self._select("turns", _TURN_COLUMNS, "token", [codec.to_column(str(token))])
        return TurnRow(*rows[0]) if rows else None

    def turn(self, row: TurnRow | None, *, with_slots: bool = False) -> RecordedTurn:
        """With no row, a turn that hides nothing."""
        if row is None:
            return RecordedTurn()
        sql = f"""SELECT number, base, kept, versions, {"slots" if with_slots else "NULL"} FROM history_search_turns
                  WHERE chat_id = ? AND number BETWEEN ? AND ? ORDER BY number"""
        earlier = {each[0]: each[1:] for each in self._run(sql, row.snapshot, row.base)} if row.base else {}
        try:
            return turns.from_rows(row if with_slots else row._replace(slots=None), earlier, self.tree.depth(row.head))
        except (LookupError, TypeError, ValueError):
            raise self.damaged() from None

    def view(self, head_id: object | None) -> RecordedTurn:
        """The branch that a token or a message's id names, or else the current one, and what is hidden of it."""
        row = None if head_id is None else self.turn_named(head_id)
        if row is not None:
            head = row.head
        else:
            head = self.seq_of(head_id) if head_id is not None and self.last_seq else self.head
            row = self.last_turn_on(head)
        turn = self.turn(row)
        return replace(turn, head=head, scope=replace(turn.scope, unrecorded=bool(self.gaps(head))))

    def damaged(self) -> StoreUnavailable:
        return StoreUnavailable(f"stored chat {self.id!r} is damaged: forget it, or restore a backup")

    # Writing

    def add(self, rows: Sequence[MessageRow], parent: int | None) -> int:
        """Store a chain of messages after `parent`, and return the last one's number. Known ones are only checked.

        With no parent, the chain follows the head, or stays where it is if its first message is known.
        """
        if len({row.id for row in rows}) < len(rows):
            raise InvalidInput("two of these messages have the same id: give each its own")
        known = self.find(row.id for row in rows)
        for row in rows:
            if seq := known.get(row.id):
                self.repeat(seq, row, parent)
            else:
                seq = self.stage(row, self.head if parent is None else parent)
            parent = seq
        self.flush()
        return self.head if parent is None else parent

    def repeat(self, seq: int, row: MessageRow, parent: int | None) -> None:
        """A known message is given again. It must have the same place and, as `flush` checks, the same content."""
        if parent not in (None, self.tree.parent(seq)):
            raise self._taken(row, "after another message")
        self._repeats.append((seq, row))

    def stage(self, row: MessageRow, parent: int, host_id: str = "") -> int:
        """Give a new message its number and its place in the tree. `flush` then stores all such at once."""
        seq = self.last_seq + 1
        if parent != self.last_seq:
            self._own_tree().fork(seq, parent)
            self._staged["forks"].append((self.key, seq, parent))
        self._staged["messages"].append((self.key, seq, *row))
        if host_id:
            self._staged["host_ids"].append((self.key, seq, codec.to_column(host_id)))
        self.last_seq = seq
        return seq

    def flush(self) -> None:
        for table, rows in self._staged.items():
            self.transaction.insert(f"history_search_{table}", rows)
            self._changed = True
        self._staged.clear()
        stored = self.rows(seq for seq, _ in self._repeats)
        for seq, row in self._repeats:
            if FORGOTTEN not in (row.role, stored[seq].role) and not codec.same_content(row, stored[seq]):
                raise self._taken(row, "with other content")
        self._repeats.clear()

    def _own_tree(self) -> Tree:
        """The tree to add forks to. The one that was read may be in the cache, and this transaction may fail."""
        if not self._has_own_tree:
            self._tree, self._has_own_tree = self.tree.copy(), True
        return self.tree

    def move_head(self, seq: int) -> None:
        self._changed |= seq != self.head
        self.head = seq

    def next_turn_number(self) -> int:
        sql = "SELECT number FROM history_search_turns WHERE chat_id = ? ORDER BY number DESC LIMIT 1"
        [(last,)] = self._run(sql) or [(0,)]
        return int(last) + 1

    def add_turn(self, row: TurnRow) -> None:
        self.transaction.insert("history_search_turns", [(self.key, *row)])
        self._changed = True

    def add_view(self, head: int, scope: Scope) -> None:
        """Note what is hidden from `head` on, with no list."""
        versions = self.turn(self.last_turn_on(self.head if self.tree.leads_to(head, self.head) else head)).versions
        self.add_turn(turns.to_row(RecordedTurn(head, scope, versions), None, self.next_turn_number()))

    def release_token(self, row: TurnRow) -> None:
        """So that a later turn can take it over."""
        self._run("UPDATE history_search_turns SET token = NULL WHERE chat_id = ? AND number = ?", row.number)

    def add_summary(self, digest: int, seq: int) -> None:
        self._run("INSERT INTO history_search_summaries VALUES (?, ?, ?) ON CONFLICT DO NOTHING", digest, seq)

    def add_gap(self, seq: int, reason: str) -> None:
        self._run("INSERT INTO history_search_gaps VALUES (?, ?, ?) ON CONFLICT DO NOTHING", seq, reason)
        self._changed = True

    def add_recall(self, seq: int, token: str) -> None:
        if seq <= self.last_seq:  # The chat may have been forgotten since the turn was recorded.
            sql = "INSERT INTO history_search_recalls VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
            self._run(sql, seq, codec.to_column(token))

    def date_change(self, moment: datetime) -> None:
        """Date this change by when its messages were sent, so that loading an old chat does not make it a new one."""
        self._changed_at = max(self.updated_at, min(moment.timestamp(), time.time()))

    def blank(self, seqs: Iterable[int]) -> None:
        """Leave markers: the ids and digests stay, so that neither `append` nor recording brings the text back."""
        if rows := self.rows(seqs):
            self.transaction.delete_messages(self.key, sorted(rows))
            self._staged["messages"] += [(self.key, seq, *codec.marker(row)) for seq, row in rows.items()]
            self.epoch = _new_epoch()
            self.erased.add(self.id)
        self.flush()

    def delete(self, *, keep_lock: bool = False) -> None:
        """With `keep_lock` its own row stays, and this transaction may go on to write the chat anew."""
        self.transaction.delete_messages(self.key, range(1, self.last_seq + 1))
        for table in TABLES:
            if table != "history_search_chats" or not keep_lock:
                self._run(f"DELETE FROM {table} WHERE chat_id = ?")
        self._changed = keep_lock
        if keep_lock:
            self.head, self.last_seq, self.epoch, self._tree = ROOT, 0, _new_epoch(), Tree()

    def save(self) -> None:
        if self._changed:
            self.transaction.run(
                "UPDATE history_search_chats SET head = ?, last_seq = ?, epoch = ?, updated_at = ? WHERE chat_id = ?",
                (self.head, self.last_seq, self.epoch, self._changed_at or time.time(), self.key),
            )
        elif not self.exists:  # Only taking the lock made its row.
            self._run("DELETE FROM history_search_chats WHERE chat_id = ?")

    def _taken(self, row: MessageRow, problem: str) -> InvalidInput:
        return InvalidInput(
            f"chat {self.id!r} already has message {codec.from_column(row.id)!r} {problem}: "
            "give the new one its own id, or use another chat"
        )

    def _run(self, sql: str, *parameters: Any) -> list[Row]:
        return self.transaction.run(sql, (self.key, *parameters))

    def _select(self, table: str, columns: str, by: str, values: Iterable[Any]) -> list[Row]:
        wanted = sorted(values)
        return self.transaction.select(f"history_search_{table}", self.key, columns, by, wanted) if wanted else []


def gaps_on(tree: Tree, head: int, rows: Iterable[Row]) -> list[Gap]:
    """Those of the branch that ends at `head`. One at the root itself holds only while nothing is recorded."""
    on_branch = [(seq, reason) for seq, reason in rows if tree.leads_to(seq, head)]
    return [Gap(max(tree.depth(seq) - 1, 0), reason) for seq, reason in on_branch if seq != ROOT or head == ROOT]


def _new_epoch() -> str:
    return os.urandom(12).hex()
