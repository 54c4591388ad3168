"""A store that lasts as long as the process: the same SQL, on one in-memory SQLite connection."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from .database import Database
from .sqlite import SQLiteTransaction, explained, transact


class MemoryDatabase(Database):
    name = "memory:"
    bytes_type = "BLOB"

    def __init__(self, *, read_only: bool, create: bool) -> None:
        self._connection = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        self._connection.execute("PRAGMA secure_delete = ON")
        self._lock = threading.Lock()

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[SQLiteTransaction]:
        with self._lock, explained(self.name), transact(self._connection, write=write) as transaction:
            yield transaction

    def erase(self) -> None:
        """There is no file."""

    def close(self) -> None:
        with self._lock:
            self._connection.close()
