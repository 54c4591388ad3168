"""SQLite: a file in WAL mode, which is the embedded default, or a database in memory."""

from __future__ import annotations

import json
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any
from weakref import WeakSet

from ..errors import ErasureIncomplete, InvalidInput, StoreUnavailable
from .database import WAIT_SECONDS, Database, Row, Transaction, placeholders

_MAX_IDLE = 8
"""Connections kept open between calls. Each holds three files and a page cache."""

_LOG_BYTES = 64 * 2**20
"""What the log shrinks back to after a large import."""

_TYPES = {"key": "TEXT", "bytes": "BLOB"}

_ADVICE = {
    "SQLITE_BUSY": "another connection holds its lock; try again",
    "SQLITE_CANTOPEN": "check the path and its permissions",
    "SQLITE_CORRUPT": "restore it from a backup",
    "SQLITE_FULL": "free some space and repeat the call",
    "SQLITE_IOERR": "check the disk and its free space",
    "SQLITE_NOTADB": "check the path, or restore it from a backup",
    "SQLITE_READONLY": "it needs write access to the file and its folder",
}


class SQLiteDatabase(Database):
    types = _TYPES

    def __init__(self, path: str, *, read_only: bool, create: bool) -> None:
        self.name = path
        self._path = os.path.realpath(os.path.expanduser(path))
        self._read_only = read_only
        self._idle: list[sqlite3.Connection] = []
        self._closed = False
        if os.path.isdir(self._path):
            raise InvalidInput(f"{path} is a folder: name a file in it, such as chats.db")
        if not os.path.exists(self._path):
            if not create:
                raise InvalidInput(f"{path}: no such file; check the path")
            self._create()
        _gate.close_at_fork(self)

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[SQLiteTransaction]:
        if write and self._read_only:
            raise StoreUnavailable(f"{self.name}: the store was opened read-only")
        with self._connection() as connection:
            # This switch ignores the busy timeout, so processes that open a new file together must retry it.
            if write and not _keep_trying(lambda: _use_wal(connection), WAIT_SECONDS):
                raise StoreUnavailable(f"{self.name} is locked by another connection: try again")
            with _transact(connection, write=write) as transaction:
                yield transaction

    def erase(self, seconds: float) -> None:
        # This needs room for a copy, and a full disk must not stand in the way of forgetting.
        with suppress(StoreUnavailable), self.transaction(write=True) as transaction:
            transaction.reclaim_space()
        with self._connection() as connection:
            # In short tries: a checkpoint keeps writers out while it waits, and won't wait for another checkpoint.
            _set_timeout(connection, seconds / 10)
            done = _keep_trying(lambda: _empty_log(connection), seconds)
            _set_timeout(connection, WAIT_SECONDS)
        if not done:
            raise ErasureIncomplete(
                f"{self.name}: the text is forgotten, but an open reader keeps its bytes in the file or its log; "
                "repeat the call when that reader is done"
            )

    def close(self) -> None:
        self._closed = True
        with _gate.no_fork():
            self.close_idle()

    def close_idle(self) -> None:
        while connection := self._take_idle():
            connection.close()

    def _take_idle(self) -> sqlite3.Connection | None:
        with suppress(IndexError):
            return self._idle.pop()
        return None

    def _create(self) -> None:
        """Made here for its mode, which SQLite copies to the log."""
        # Closing a file drops all of the process's locks on it, so it gets its name only once it is closed.
        draft = f"{self._path}-{os.urandom(4).hex()}"
        try:
            _touch(draft)
            try:
                os.link(draft, self._path)
            except OSError:  # Another process was first, or this file system has no hard links.
                with suppress(FileExistsError):
                    _touch(self._path)
            finally:
                os.unlink(draft)
        except OSError as error:
            raise StoreUnavailable(f"{self.name}: {error.strerror} (check the path and its permissions)") from None

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        if self._closed:
            raise StoreUnavailable(f"{self.name}: the store is closed")
        with _gate.no_fork(), _explained(self.name):
            connection = self._take_idle()
            if connection is None:
                has_log = os.path.exists(f"{self._path}-wal")
                if not has_log and not self._is_writable():
                    yield from self._without_locks()
                    return
                # Where there was no log, only a connection that may write removes the one that it makes.
                connection = _connect(self._path, "mode=ro" if self._read_only and has_log else "mode=rw")
            try:
                yield connection
            except InvalidInput:  # The caller's mistake: the connection is sound.
                self._give_back(connection)
                raise
            except BaseException:
                connection.close()
                raise
            self._give_back(connection)

    def _give_back(self, connection: sqlite3.Connection) -> None:
        self._idle.append(connection)  # Before the check, so that a `close` in another thread cannot miss it.
        is_spare = self._closed or len(self._idle) > _MAX_IDLE
        if is_spare and (spare := self._take_idle()):
            spare.close()

    def _is_writable(self) -> bool:
        return os.access(self._path, os.W_OK) and os.access(os.path.dirname(self._path), os.W_OK)

    def _without_locks(self) -> Iterator[sqlite3.Connection]:
        """Read without the side files: we can't make them, or would make ones that lock the file's owner out."""
        before = _stamp(self._path)
        with closing(_connect(self._path, "immutable=1")) as connection:
            yield connection
        if _stamp(self._path) != before:
            raise StoreUnavailable(f"{self.name} changed while it was read without a lock: try again")


def is_sqlite_file(path: str) -> bool:
    # Through SQLite, which knows not to close a file while this process holds locks on it. `open()` would drop them.
    try:
        with _gate.no_fork(), closing(_connect(os.path.realpath(path), "immutable=1")) as connection:
            connection.execute("PRAGMA schema_version").fetchall()
    except sqlite3.Error as error:
        return _error_code(error) == "SQLITE_CORRUPT"
    return os.path.getsize(path) > 1  # SQLite takes a file of no bytes, or of one, for a new database.


def _connect(path: str, option: str) -> sqlite3.Connection:
    connection = sqlite3.connect(
        f"{_uri(path)}?{option}", uri=True, timeout=WAIT_SECONDS, isolation_level=None, check_same_thread=False
    )
    connection.execute("PRAGMA secure_delete = ON")
    connection.execute(f"PRAGMA journal_size_limit = {_LOG_BYTES}")
    return connection


def _uri(path: str) -> str:
    escaped = path.replace(os.sep, "/").replace("%", "%25").replace("?", "%3f").replace("#", "%23")
    if escaped.startswith("//"):  # A Windows UNC path. SQLite would take its server for the URI's host, and refuse it.
        return f"file://{escaped}"
    return f"file:{escaped}"


def _use_wal(connection: sqlite3.Connection) -> bool:
    try:
        connection.execute("PRAGMA journal_mode = WAL").fetchall()
    except sqlite3.Error as error:
        if _error_code(error) != "SQLITE_BUSY":
            raise
        return False
    return True


def _set_timeout(connection: sqlite3.Connection, seconds: float) -> None:
    connection.execute(f"PRAGMA busy_timeout = {seconds * 1000:.0f}")


def _empty_log(connection: sqlite3.Connection) -> bool:
    [(blocked, _, _)] = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
    return not blocked


def _keep_trying(attempt: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not attempt():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.11)  # Just over the longest nap of a connection that waits for a lock, so that it gets its turn.
    return True


def _touch(path: str) -> None:
    os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))


def _stamp(path: str) -> tuple[int, int] | None:
    with suppress(OSError):
        status = os.stat(path)
        return status.st_mtime_ns, status.st_size
    return None


class MemoryDatabase(Database):
    """A store that lasts as long as the process: the same SQL, on one connection."""

    name = "memory:"
    types = _TYPES

    def __init__(self, *, read_only: bool, create: bool) -> None:
        self._connection = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        self._connection.execute("PRAGMA secure_delete = ON")
        self._lock = threading.RLock()
        self._closed = False

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[SQLiteTransaction]:
        with _gate.no_fork(), self._lock, _explained(self.name):
            if self._closed:
                raise StoreUnavailable("the store in memory is closed")
            if self._connection.in_transaction and not write:  # An import's records may come from this very store.
                yield SQLiteTransaction(self._connection)
                return
            with _transact(self._connection, write=write) as transaction:
                yield transaction

    def erase(self, seconds: float) -> None:
        with self.transaction(write=True) as transaction:
            transaction.reclaim_space()

    def close(self) -> None:
        with _gate.no_fork(), self._lock:
            self._closed = True
            self._connection.close()


class SQLiteTransaction(Transaction):
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._streams: list[sqlite3.Cursor] = []

    def run(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        return self._connection.execute(self._with_stand_ins(sql), parameters).fetchall()

    def stream(self, sql: str, parameters: Sequence[Any]) -> Iterator[Row]:
        rows = self._connection.execute(sql, parameters)
        self._streams.append(rows)
        return rows

    def has_table(self, name: str) -> bool:
        return bool(self.run("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)))

    def select(self, table: str, chat: str, columns: str, by: str, values: Sequence[Any]) -> list[Row]:
        sql = f"SELECT {columns} FROM {table} WHERE chat_id = ? AND {by} IN (SELECT value FROM json_each(?))"
        return self.run(sql, (chat, json.dumps(values)))

    def newest(self, table: str, chat: str, by: str, values: Sequence[Any], limit: int) -> list[Row]:
        sql = f"""SELECT wanted.value, found.value FROM json_each(?) wanted, json_each((
                  SELECT json_group_array(seq) FROM (SELECT seq FROM {table}
                  WHERE chat_id = ? AND {by} = wanted.value ORDER BY seq DESC LIMIT ?))) found"""
        return self.run(sql, (json.dumps(values), chat, limit))

    def insert(self, table: str, rows: Sequence[Row]) -> None:
        self._connection.executemany(f"INSERT INTO {table} VALUES ({placeholders(rows[0])})", rows)

    def delete_messages(self, chat: str, seqs: Sequence[int]) -> None:
        # Deleting or growing a row makes SQLite move its neighbours to other pages, and `secure_delete` misses the
        # copies that stay behind. Appending and shrinking move nothing, so the row becomes an empty one of no chat.
        self.run(
            """UPDATE history_search_messages SET chat_id = NULL, seq = 0, id = '', id_type = NULL, role = '',
               author = NULL, created_at = NULL, digest = 0, is_json = 0, body = x''
               WHERE chat_id = ? AND seq IN (SELECT value FROM json_each(?))""",
            (chat, json.dumps(list(seqs))),
        )

    def reclaim_space(self) -> None:
        """Once most rows are empty, write the rest anew. The deletions since the last time have paid for that."""
        [(empty, total)] = self.run(
            """SELECT count(*), (SELECT max(rowid) FROM history_search_messages)
               FROM history_search_messages WHERE chat_id IS NULL"""
        )
        if empty * 2 > (total or 0):
            live = "SELECT * FROM history_search_messages WHERE chat_id NOT NULL ORDER BY chat_id, seq"
            self.run(f"CREATE TABLE history_search_live AS {live}")
            self.run("DELETE FROM history_search_messages")
            self.run("INSERT INTO history_search_messages SELECT * FROM history_search_live")
            self.run("DROP TABLE history_search_live")

    def close(self) -> None:
        for rows in self._streams:  # An unfinished one would keep its snapshot, and block every erasure.
            rows.close()


@contextmanager
def _transact(connection: sqlite3.Connection, *, write: bool) -> Iterator[SQLiteTransaction]:
    # IMMEDIATE, because a reader that turns writer fails at once and doesn't wait for the lock.
    connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
    with connection, closing(SQLiteTransaction(connection)) as transaction:
        yield transaction


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        # Python's own error about a damaged TEXT value has no code, and quotes the value.
        cause = str(error).partition(" with text ")[0]
        if advice := _ADVICE.get(_error_code(error)):
            cause += f" ({advice})"
        raise StoreUnavailable(f"{name}: {cause}") from None


def _error_code(error: sqlite3.Error) -> str:
    """The primary code's name, such as "SQLITE_BUSY"."""
    return "_".join(getattr(error, "sqlite_errorname", "SQLITE_CORRUPT").split("_")[:2])


class _Gate:
    """Makes `fork()` wait for a quiet moment. A child inherits SQLite's record of its locks, but not the locks.

    Threads use SQLite inside `no_fork()`. A fork shuts the gate, waits for them to leave and closes idle files.
    """

    def __init__(self) -> None:
        self._reset()
        self._pools: WeakSet[SQLiteDatabase] = WeakSet()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(before=self._shut, after_in_parent=self._open, after_in_child=self._reset)

    def close_at_fork(self, pool: SQLiteDatabase) -> None:
        with self._changed:
            self._pools.add(pool)

    @contextmanager
    def no_fork(self) -> Iterator[None]:
        thread = threading.get_ident()
        with self._changed:
            self._changed.wait_for(lambda: not self._forks or thread in self._inside)
            inside = self._inside  # If this very thread forks, the child gets a new list.
            inside.append(thread)
        try:
            yield
        finally:
            with self._changed:
                inside.remove(thread)
                self._changed.notify_all()

    def _shut(self) -> None:
        self._changed.acquire()
        self._forks += 1
        self._changed.wait_for(lambda: {*self._inside} <= {threading.get_ident()}, WAIT_SECONDS)
        for pool in self._pools:
            pool.close_idle()

    def _open(self) -> None:
        self._forks -= 1
        self._changed.notify_all()
        self._changed.release()

    def _reset(self) -> None:
        self._changed = threading.Condition()
        self._inside: list[int] = []
        self._forks = 0


_gate = _Gate()
