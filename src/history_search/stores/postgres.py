"""PostgreSQL through psycopg 3 and its pool. Nothing outlives a transaction, so PgBouncer may stand in between."""

import inspect
import os
import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import tuple_row
from psycopg_pool import ConnectionPool

from ..errors import InvalidInput, StoreUnavailable
from .database import WAIT_SECONDS, Database, Row

_SCHEMA_LOCK = 0x68697374_73726368
_MAX_CONNECTIONS = 10
_STATEMENT_SECONDS = 120
_TIMEOUTS = f"SET LOCAL lock_timeout = '{WAIT_SECONDS:g}s'; SET LOCAL statement_timeout = '{_STATEMENT_SECONDS}s'"
_READ = f"SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY; {_TIMEOUTS}"
# Writers queue on the chat's row, and must then see what the one before them wrote.
_WRITE = f"SET TRANSACTION ISOLATION LEVEL READ COMMITTED; {_TIMEOUTS}"
_DEFAULTS = {
    "client_encoding": "utf8",
    "connect_timeout": int(WAIT_SECONDS / 2),
    "fallback_application_name": "history-search",
    "keepalives_idle": int(WAIT_SECONDS / 2),
    "keepalives_interval": 1,
    "tcp_user_timeout": int(WAIT_SECONDS * 1000),
}


class PostgresTransaction:
    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._cursor = psycopg.Cursor(connection, row_factory=tuple_row)
        self._streams = ExitStack()

    def run(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        self._cursor.execute(sql.replace("?", "%s"), parameters, prepare=False, binary=True)
        return self._cursor.fetchall() if self._cursor.description else []

    def run_many(self, sql: str, rows: Sequence[Row]) -> None:
        # Not `executemany`, which prepares its statement on the server.
        head, _, values = sql.partition(" VALUES ")
        values, _, tail = values.partition(")")
        for start in range(0, len(rows), 200):
            batch = rows[start : start + 200]
            statement = f"{head} VALUES {', '.join([f'{values})'] * len(batch))}{tail}"
            self.run(statement, [field for row in batch for field in row])

    def stream(self, sql: str, parameters: Sequence[Any]) -> Iterator[Row]:
        size = 64 if psycopg.capabilities.has_stream_chunked() else 1
        rows = self._cursor.stream(sql.replace("?", "%s"), parameters, binary=True, size=size)
        # An unfinished stream holds the connection's lock, and the rollback would wait for it for ever.
        self._streams.callback(rows.close)  # type: ignore[attr-defined]
        return rows

    def has_table(self, name: str) -> bool:
        # Not `to_regclass`, whose cache can miss a table made while this transaction waited for the lock.
        sql = """SELECT 1 FROM pg_class JOIN pg_namespace space ON space.oid = relnamespace
                 WHERE relname = ? AND nspname = ANY(current_schemas(false))"""
        return bool(self.run(sql, (name,)))

    def lock_schema(self) -> None:
        self.run("SELECT pg_advisory_xact_lock(?)", (_SCHEMA_LOCK,))

    def newest_by_digest(self, table: str, chat: str, digests: Sequence[int], limit: int) -> list[Row]:
        sql = f"""SELECT wanted, seq FROM unnest(?::bigint[]) wanted, LATERAL (
                  SELECT seq FROM {table} WHERE chat_id = ? AND digest = wanted ORDER BY seq DESC LIMIT ?) newest"""
        return self.run(sql, (list(digests), chat, limit))

    def close(self) -> None:
        self._streams.close()


class PostgresDatabase(Database):
    bytes_type = "BYTEA"

    def __init__(self, target: str | ConnectionPool[Any], *, read_only: bool, create: bool) -> None:
        self._read_only = read_only
        self._closed = False
        self._pools: dict[int, ConnectionPool[Any]] = {}
        self._apps_pool = None if isinstance(target, str) else target
        self._settings: dict[str, Any] = {}
        self._suspect = True
        if isinstance(target, str):
            self._settings = {**_DEFAULTS, **_parse(target)}
            where = ":".join(str(self._settings[key]) for key in ("host", "port") if key in self._settings)
            self.name = f"PostgreSQL at {where or 'the local socket'}"
        elif inspect.iscoroutinefunction(target.getconn):
            raise InvalidInput("pass a psycopg ConnectionPool or the address; async calls use it from a worker thread")
        else:
            self.name = "the app's PostgreSQL pool"
        weakref.finalize(self, _close_own, self._pools)

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[PostgresTransaction]:
        if self._closed:
            raise StoreUnavailable(f"{self.name}: the store is closed")
        if write and self._read_only:
            raise StoreUnavailable(f"{self.name}: the store was opened read-only")
        try:
            with ExitStack() as stack:
                transaction = PostgresTransaction(self._begin(stack, _WRITE if write else _READ))
                stack.callback(transaction.close)
                yield transaction
        except psycopg.Error as error:
            self._suspect |= isinstance(error, psycopg.OperationalError)
            raise StoreUnavailable(f"{self.name}: {self._explain(error)}") from None

    def erase(self) -> None:
        """Dead rows stay until the server's own vacuum."""

    def close(self) -> None:
        self._closed = True
        _close_own(self._pools)

    def _begin(self, stack: ExitStack, setup: str, *, retry: bool = True) -> psycopg.Connection[Any]:
        if self._suspect and self._settings:
            # A pool can only time out. A plain connection fails at once, and says why.
            psycopg.connect(**self._settings).close()
        self._suspect = False
        connection = None
        try:
            with ExitStack() as attempt:
                connection = attempt.enter_context(self._pool().connection(WAIT_SECONDS))
                attempt.enter_context(connection.transaction())
                connection.execute(setup, prepare=False)
                stack.push(attempt.pop_all())
                return connection
        except psycopg.OperationalError:
            if not (retry and connection and connection.broken):
                raise
        # After a restart every pooled connection is dead. Nothing has run yet, so a retry is safe for a write too.
        self._suspect = True
        self._pool().check()
        return self._begin(stack, setup, retry=False)

    def _pool(self) -> ConnectionPool[Any]:
        if self._apps_pool is not None:
            return self._apps_pool
        # One for each process: a child must neither use nor close the connections that it inherited.
        if (pid := os.getpid()) not in self._pools:
            pool: ConnectionPool[Any] = ConnectionPool(
                kwargs={**self._settings, "autocommit": True, "prepare_threshold": None},
                min_size=1,
                max_size=_MAX_CONNECTIONS,
                reconnect_timeout=1,  # Longer, and the pool would sleep through the server's return.
                open=False,
            )
            self._pools.setdefault(pid, pool)
        self._pools[pid].open()
        return self._pools[pid]

    def _explain(self, error: psycopg.Error) -> str:
        # Only the first line: the detail can quote a row.
        cause = (error.diag.message_primary or str(error)).strip().partition("\n")[0]
        if password := self._settings.get("password"):
            cause = cause.replace(password, "***")
        if isinstance(error, psycopg.OperationalError) and not error.sqlstate:
            return f"{cause} (check the address, and that the server is running)"
        return cause


def _parse(address: str) -> dict[str, Any]:
    try:
        settings = conninfo_to_dict(address)
    except (psycopg.Error, UnicodeError):
        settings = None
    # With a bare @ or / in the password, libpq takes pieces of it for the host, port or database, and quotes them.
    if (
        settings is None
        or any("@" in str(settings.get(key, "")) for key in ("host", "dbname"))
        or str(settings.get("port", "")).strip("0123456789,")
    ):
        raise InvalidInput(
            "the PostgreSQL address cannot be read: write postgresql://user:password@host:5432/database, "
            "with special characters percent-encoded"
        )
    return settings


def _close_own(pools: dict[int, ConnectionPool[Any]]) -> None:
    if pool := pools.pop(os.getpid(), None):
        pool.close(timeout=1)
