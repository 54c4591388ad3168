"""A store that lasts as long as the process: the same SQL, on one in-memory SQLite connection."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ...errors import StoreUnavailable
from .base import Database
from .forking import gate
from .sqlite_transaction import TYPES, SQLiteTransaction, explained, transact


class MemoryDatabase(Database):
    name = "memory:"
    types = TYPES

    def __init__(self, *, read_only: bool, create: bool) -> None:
        self._connection = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        self._connection.execute("PRAGMA secure_delete = ON")
        self._lock = threading.RLock()
        self._closed = False

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[SQLiteTransaction]:
        with gate.no_fork(), self._lock, explained(self.name):
            if self._closed:
                raise StoreUnavailable("the store in memory is closed")
            if self._connection.in_transaction and not write:  # An import's records may come from this very store.
                yield SQLiteTransaction(self._connection)
                return
            with transact(self._connection, write=write) as transaction:
                yield transaction

    def erase(self, seconds: float) -> None:
        with self.transaction(write=True) as transaction:
            transaction.reclaim_space()

    def close(self) -> None:
        with gate.no_fork(), self._lock:
            self._closed = True
            self._connection.close()
