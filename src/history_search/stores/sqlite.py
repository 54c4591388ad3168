"""SQLite in WAL mode: the embedded default."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any
from weakref import WeakSet

from ..errors import ErasureIncomplete, InvalidInput, StoreUnavailable
from .database import WAIT_SECONDS, Database, Row

_CURES = {
    "SQLITE_BUSY": "another connection holds its lock; try again",
    "SQLITE_CANTOPEN": "check the path and its permissions",
    "SQLITE_CORRUPT": "restore it from a backup",
    "SQLITE_FULL": "free some space and repeat the call",
    "SQLITE_IOERR": "check the disk and its free space",
    "SQLITE_NOTADB": "check the path, or restore it from a backup",
    "SQLITE_READONLY": "it needs write access to the file and its folder",
}
_MAX_IDLE = 8


class SQLiteTransaction:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def run(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        return self._connection.execute(sql, parameters).fetchall()

    def run_many(self, sql: str, rows: Sequence[Row]) -> None:
        self._connection.executemany(sql, rows)

    def stream(self, sql: str, parameters: Sequence[Any]) -> Iterator[Row]:
        return self._connection.execute(sql, parameters)

    def has_table(self, name: str) -> bool:
        return bool(self.run("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)))

    def lock_schema(self) -> None:
        """A writer already has the whole database to itself."""

    def newest_by_digest(self, table: str, chat: str, digests: Sequence[int], limit: int) -> list[Row]:
        sql = f"SELECT digest, seq FROM {table} WHERE chat_id = ? AND digest = ? ORDER BY seq DESC LIMIT ?"
        return [row for digest in digests for row in self.run(sql, (chat, digest, limit))]


@contextmanager
def transact(connection: sqlite3.Connection, *, write: bool) -> Iterator[SQLiteTransaction]:
    # IMMEDIATE, because a reader that turns writer fails at once and doesn't wait for the lock.
    connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
    try:
        yield SQLiteTransaction(connection)
        connection.execute("COMMIT")
    except BaseException:
        with suppress(sqlite3.Error):
            connection.execute("ROLLBACK")
        raise


@contextmanager
def explained(name: str) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        code = "_".join(getattr(error, "sqlite_errorname", "SQLITE_CANTOPEN").split("_")[:2])
        cause = error.strerror if isinstance(error, OSError) else error
        raise StoreUnavailable(f"{name}: {cause}" + (f" ({_CURES[code]})" if code in _CURES else "")) from error


class SQLiteDatabase(Database):
    bytes_type = "BLOB"

    def __init__(self, path: str, *, read_only: bool, create: bool) -> None:
        self.name = path
        self._path = os.path.realpath(os.path.expanduser(path))
        self._read_only = read_only
        self._idle: list[sqlite3.Connection] = []
        self._closed = False
        if not os.path.exists(self._path):
            if not create:
                raise InvalidInput(f"{path}: no such file; check the path")
            # Made here for its mode, which SQLite copies to the log.
            with explained(path), _pool, suppress(FileExistsError):
                os.close(os.open(self._path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        with _pool:
            _databases.add(self)

    @staticmethod
    def has_header(path: str) -> bool:
        # Closing a file drops all of the process's locks on it, those of our open connections too.
        with _pool:
            if any(database._path == os.path.realpath(path) for database in _databases):
                return True
        with suppress(OSError), open(path, "rb") as file:
            return file.read(16) == b"SQLite format 3\0"
        return False

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[SQLiteTransaction]:
        with self._connection() as connection:
            if write:
                _use_wal(connection)
            with transact(connection, write=write) as transaction:
                yield transaction

    def erase(self) -> None:
        with self._connection() as connection:
            if connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise ErasureIncomplete(
                    f"{self.name}: the text is forgotten, but an open reader keeps its bytes in the file or its log; "
                    "repeat the call when that reader is done"
                )

    def close(self) -> None:
        with _pool:
            self._closed = True
            _databases.discard(self)
            self._close_idle()

    def _close_idle(self) -> None:
        while self._idle:
            self._idle.pop().close()

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        with _pool:
            if self._closed:
                raise StoreUnavailable(f"{self.name}: the store is closed")
            connection = self._idle.pop() if self._idle else None
            _in_use.add(token := object())
        reusable = False
        try:
            with explained(self.name):
                if connection is None and self._is_frozen():
                    with closing(self._connect("immutable=1")) as frozen:
                        yield frozen
                    return
                connection = connection or self._connect("mode=ro" if self._read_only else "mode=rw")
                yield connection
                reusable = True
        finally:
            with _pool:
                if connection and reusable and not self._closed and len(self._idle) < _MAX_IDLE:
                    self._idle.append(connection)
                elif connection:
                    connection.close()
                _in_use.discard(token)
                _pool.notify_all()

    def _is_frozen(self) -> bool:
        """A reader of a WAL file must make its side files. Where it can't, and no writer has, it reads without."""
        return not os.access(os.path.dirname(self._path), os.W_OK) and not os.path.exists(f"{self._path}-wal")

    def _connect(self, option: str) -> sqlite3.Connection:
        path = self._path.replace(os.sep, "/").replace("%", "%25").replace("?", "%3f").replace("#", "%23")
        connection = sqlite3.connect(
            f"file:{path}?{option}", uri=True, timeout=WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )
        connection.execute("PRAGMA secure_delete = ON")
        return connection


def _use_wal(connection: sqlite3.Connection) -> None:
    # The switch ignores the busy timeout, so processes that open a new file together must retry it themselves.
    deadline = time.monotonic() + WAIT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL").fetchall()
            return
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _before_fork() -> None:
    # A child inherits SQLite's record of its locks but not the locks, so no connection may be open at a fork.
    _pool.acquire()
    _pool.wait_for(lambda: not _in_use, WAIT_SECONDS)
    for database in _databases:
        database._close_idle()


def _after_fork_in_child() -> None:
    global _pool
    _pool = threading.Condition()
    _in_use.clear()


_pool = threading.Condition()
_in_use: set[object] = set()
_databases: WeakSet[SQLiteDatabase] = WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=lambda: _pool.release(), after_in_child=_after_fork_in_child
    )
