"""A SQLite file in WAL mode: the embedded default."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress

from ...errors import ErasureIncomplete, InvalidInput, StoreUnavailable
from .base import WAIT_SECONDS, Database
from .forking import gate
from .sqlite_transaction import TYPES, SQLiteTransaction, error_code, explained, transact

_MAX_IDLE = 8
"""Connections kept open between calls. Each holds three files and a page cache."""

_LOG_BYTES = 64 * 2**20
"""What the log shrinks back to after a large import."""


class SQLiteDatabase(Database):
    types = TYPES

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
        gate.close_at_fork(self)

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[SQLiteTransaction]:
        if write and self._read_only:
            raise StoreUnavailable(f"{self.name}: the store was opened read-only")
        with self._connection() as connection:
            # This switch ignores the busy timeout, so processes that open a new file together must retry it.
            if write and not _keep_trying(lambda: _use_wal(connection), WAIT_SECONDS):
                raise StoreUnavailable(f"{self.name} is locked by another connection: try again")
            with transact(connection, write=write) as transaction:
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
        with gate.no_fork():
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
        with gate.no_fork(), explained(self.name):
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
        with gate.no_fork(), closing(_connect(os.path.realpath(path), "immutable=1")) as connection:
            connection.execute("PRAGMA schema_version").fetchall()
    except sqlite3.Error as error:
        return error_code(error) == "SQLITE_CORRUPT"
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
        if error_code(error) != "SQLITE_BUSY":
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
