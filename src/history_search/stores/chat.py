"""One chat inside one transaction: all the SQL that reads or changes a chat. Each statement names its chat."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from .._util.cache import Cache
from ..chat.messages import FORGOTTEN, Message, Part
from ..chat.scope import Scope
from ..errors import InvalidInput, NotFound, StoreUnavailable
from . import codec
from .backends.base import Row, Transaction
from .codec import MessageRow
from .schema import TABLES
from .tree import ROOT, Tree

_COLUMNS = ", ".join(MessageRow._fields)

_UNRECORDED = 0
"""In place of a summary's digest, beside a branch's first message: what came before that was never recorded."""

_FORKS_WORTH_CACHING = 100
"""Fewer are read in less time than it takes to check the cache."""

_trees = Cache(32 * 2**20)
"""By a chat's epoch, which no other chat has. A tree holds numbers and no text."""


class Chat:
    """Messages go by `seq`, their number in the chat. An unknown chat is an empty one."""

    def __init__(self, transaction: Transaction, chat_id: object, *, lock: bool = False) -> None:
        self._transaction = transaction
        self.key = codec.id_column(chat_id, "the chat id")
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
        self._changed = False
        self._changed_at: float | None = None
        self._tree: Tree | None = None
        self._has_own_tree = False

    # Reading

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
        key = codec.id_column(message_id, "a message id")
        if seq := self.find([key]).get(key):
            return seq
        if not self.last_seq:
            raise NotFound(f"there is no chat {codec.from_column(self.key)!r}: check its id")
        raise NotFound(f"chat {codec.from_column(self.key)!r} has no message {message_id!r}: check its id")

    def find(self, keys: Iterable[str]) -> dict[str, int]:
        return dict(self._select("id, seq", "id", keys))

    def find_by_prefix(self, prefix: str) -> dict[str, int]:
        sql = "SELECT id, seq FROM history_search_messages WHERE chat_id = ? AND id >= ? AND id < ? ORDER BY id"
        return dict(self._run(sql, prefix, prefix[:-1] + chr(ord(prefix[-1]) + 1)))

    def find_versions(self, host_id: str) -> list[int]:
        """The messages that were appended or recorded under this id of the host's."""
        recorded = self.find_by_prefix(codec.to_column(f"{host_id}~"))
        seqs = [seq for id, seq in recorded.items() if codec.host_id_of(codec.from_column(id)) == host_id]
        return [*self.find([codec.to_column(host_id)]).values(), *seqs]

    def rows(self, seqs: Iterable[int]) -> dict[int, MessageRow]:
        return {seq: MessageRow(*row) for seq, row in self._by_seq(_COLUMNS, seqs).items()}

    def messages(self, seqs: Iterable[int]) -> dict[int, Message]:
        return {seq: codec.from_row(row) for seq, row in self.rows(seqs).items()}

    def headers(self, seqs: Iterable[int]) -> dict[int, tuple[str, str, int]]:
        """The id column, role and digest, without the cost of the body."""
        return self._by_seq("id, role, digest", seqs)

    def stream(self, columns: str, first: int, last: int) -> Iterator[Row]:
        sql = f"SELECT {columns} FROM history_search_messages WHERE chat_id = ? AND seq BETWEEN ? AND ? ORDER BY seq"
        return self._transaction.stream(sql, (self.key, first, last))

    def with_digests(self, table: str, digests: Iterable[int], limit: int) -> dict[int, list[int]]:
        """The newest messages that have each digest ("messages"), or that each summary replaced ("summaries")."""
        found: dict[int, list[int]] = {}
        rows = self._transaction.newest_by_digest(f"history_search_{table}", self.key, sorted({*digests}), limit)
        for digest, seq in rows:
            found.setdefault(digest, []).append(seq)
        return found

    def summaries(self) -> list[Row]:
        return self._run("SELECT digest, seq FROM history_search_summaries WHERE chat_id = ? ORDER BY digest, seq")

    def views(self) -> Iterator[tuple[int, Scope]]:
        """Each view with the head at which it applied, newest first. The first is nearly always the one wanted."""
        sql = """SELECT number, head, stop, kept FROM history_search_views WHERE chat_id = ? AND number < ?
                 ORDER BY number DESC LIMIT ?"""
        before, count = 2**62, 1
        while rows := self._run(sql, before, count):
            for _, head, stop, kept in rows:
                try:
                    scope = codec.checked_scope(stop, json.loads(kept), self.tree.depth(head))
                except (LookupError, TypeError, ValueError):
                    raise self.damaged() from None
                yield head, scope
            before, count = rows[-1][0], 256

    def scope(self, head: int) -> Scope:
        """The last view recorded on the branch that ends at `head`."""
        scope = next((scope for at, scope in self.views() if self.tree.leads_to(at, head)), Scope())
        return replace(scope, unrecorded=self.is_unrecorded(head))

    def heads_of_views(self, *, stop: int) -> list[int]:
        return [
            head for (head,) in self._run("SELECT head FROM history_search_views WHERE chat_id = ? AND stop = ?", stop)
        ]

    def is_unrecorded(self, head: int) -> bool:
        """Whether a summary stands for messages from before this branch's first one."""
        sql = "SELECT seq FROM history_search_summaries WHERE chat_id = ? AND digest = ? AND seq = ?"
        return head != ROOT and bool(self._run(sql, _UNRECORDED, self.tree.ancestor(head, 1)))

    def damaged(self) -> StoreUnavailable:
        return StoreUnavailable(
            f"stored chat {codec.from_column(self.key)!r} is damaged: forget it, or restore a backup"
        )

    # Writing

    def add(self, rows: Sequence[MessageRow], parent: int | None) -> int:
        """Store a chain of messages after `parent`, and return the last one's number. Known ones are only checked.

        With no parent, the chain follows the head, or stays where it is if its first message is known.
        """
        if len({row.id for row in rows}) < len(rows):
            raise InvalidInput("two of these messages have the same id: give each its own")
        known = self.find(row.id for row in rows)
        stored = self.rows(known.values())
        new = []
        for row in rows:
            if seq := known.get(row.id):
                self._check_repeat(row, stored[seq], in_place=parent in (None, self.tree.parent(seq)))
            else:
                parent = self.head if parent is None else parent
                self.last_seq = seq = self.last_seq + 1
                if parent != seq - 1:
                    self._own_tree().fork(seq, parent)
                    self._run("INSERT INTO history_search_forks VALUES (?, ?, ?)", seq, parent)
                new.append((seq, row))
            parent = seq
        if new:
            self._insert(new)
        return self.head if parent is None else parent

    def _own_tree(self) -> Tree:
        """The tree to add forks to. The one that was read may be in the cache, and this transaction may fail."""
        if not self._has_own_tree:
            self._tree, self._has_own_tree = self.tree.copy(), True
        return self.tree

    def move_head(self, seq: int) -> None:
        self._changed |= seq != self.head
        self.head = seq

    def add_view(self, head: int, scope: Scope) -> None:
        sql = "SELECT number FROM history_search_views WHERE chat_id = ? ORDER BY number DESC LIMIT 1"
        [(last,)] = self._run(sql) or [(0,)]
        kept = json.dumps(codec.kept_to_list(scope.kept), separators=(",", ":"))
        self._run("INSERT INTO history_search_views VALUES (?, ?, ?, ?, ?)", last + 1, head, scope.stop, kept)
        self._changed = True

    def add_summary(self, digest: int, seq: int) -> None:
        self._run("INSERT INTO history_search_summaries VALUES (?, ?, ?) ON CONFLICT DO NOTHING", digest, seq)

    def mark_unrecorded(self, head: int) -> None:
        self.add_summary(_UNRECORDED, self.tree.ancestor(head, 1))

    def date_change(self, moment: datetime) -> None:
        """Date this change by when its messages were sent, so that loading an old chat does not make it a new one."""
        self._changed_at = max(self.updated_at, min(moment.timestamp(), time.time()))

    def overwrite(self, seq: int, parts: Sequence[Part]) -> None:
        """Replace a message's text on every branch. Its id and digest stay, so recording still knows it."""
        row = self.rows([seq])[seq]
        self._replace(seq, codec.to_row(replace(codec.from_row(row), parts=tuple(parts)), row.digest))

    def blank(self, seq: int) -> None:
        """Leave a marker: the id and digest stay, so that neither `append` nor recording brings the text back."""
        marker = self.rows([seq])[seq]._replace(role=FORGOTTEN, author=None, created_at=None, is_json=1, body=b"[]")
        self._replace(seq, marker)

    def _replace(self, seq: int, row: MessageRow) -> None:
        self._transaction.delete_messages(self.key, seq, seq)
        self._insert([(seq, row)])
        self.epoch = _new_epoch()

    def delete(self) -> None:
        self._transaction.delete_messages(self.key, 1, self.last_seq)
        for table in TABLES:
            self._run(f"DELETE FROM {table} WHERE chat_id = ?")
        self._changed = False

    def save(self) -> None:
        if not self.last_seq:  # Only taking the lock made its row.
            self._run("DELETE FROM history_search_chats WHERE chat_id = ?")
        elif self._changed:
            self._transaction.run(
                "UPDATE history_search_chats SET head = ?, last_seq = ?, epoch = ?, updated_at = ? WHERE chat_id = ?",
                (self.head, self.last_seq, self.epoch, self._changed_at or time.time(), self.key),
            )

    def _check_repeat(self, row: MessageRow, stored: MessageRow, *, in_place: bool) -> None:
        if not in_place:
            problem = "after another message"
        elif FORGOTTEN in (row.role, stored.role) or codec.same_content(row, stored):
            return
        else:
            problem = "with other content"
        raise InvalidInput(
            f"chat {codec.from_column(self.key)!r} already has message {codec.from_column(row.id)!r} {problem}: "
            "give the new one its own id, or use another chat"
        )

    def _run(self, sql: str, *parameters: Any) -> list[Row]:
        return self._transaction.run(sql, (self.key, *parameters))

    def _select(self, columns: str, by: str, values: Iterable[Any]) -> list[Row]:
        wanted = sorted(values)
        return self._transaction.select_messages(self.key, columns, by, wanted) if wanted else []

    def _by_seq(self, columns: str, seqs: Iterable[int]) -> dict[int, Row]:
        wanted = {seq for seq in seqs if ROOT < seq <= self.last_seq}
        rows = {row[0]: row[1:] for row in self._select(f"seq, {columns}", "seq", wanted)}
        if len(rows) < len(wanted):
            raise self.damaged()
        return rows

    def _insert(self, rows: Iterable[tuple[int, MessageRow]]) -> None:
        self._transaction.insert_messages(f"chat_id, seq, {_COLUMNS}", [(self.key, seq, *row) for seq, row in rows])
        self._changed = True


def _new_epoch() -> str:
    return os.urandom(12).hex()
