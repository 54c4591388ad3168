"""A transaction on a psycopg connection. Nothing outlives it, so PgBouncer may stand in between."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any, Self, cast

import psycopg
from psycopg.rows import tuple_row

from .base import WAIT_SECONDS, Row, Transaction, placeholders
from .postgres_watch import WatchedConnection

_SCHEMA_LOCK = int.from_bytes(b"histsrch")
"""The key of our advisory lock: any number that the app is unlikely to use."""

_STATEMENT_SECONDS = 120
_MIGRATION_SECONDS = 3600

# Each statement stays short, so that a busy server is not taken for a silent one.
_INSERT_ROWS = 200
_INSERT_BYTES = 32 * 2**20
_DELETE_ROWS = 10_000

_STREAM_ROWS = 64
"""Rows fetched at a time, where libpq can: far quicker than one by one, and still little memory."""

# Every statement has one right index, named by its ORDER BY. For a chat that the statistics have not seen, the
# planner would take any other that starts with the chat, and read the whole chat each time.
_PLANS = "".join(f"; SET LOCAL {name} = off" for name in ("enable_seqscan", "enable_bitmapscan", "enable_sort", "jit"))


class PostgresTransaction(Transaction):
    for_update = " FOR UPDATE"

    def __init__(self, connection: psycopg.Connection[Any], *, write: bool, timeout: float) -> None:
        """`timeout` is how long the server may take to begin the transaction."""
        self._write = write
        self._watched = WatchedConnection(connection, timeout)
        self._connection = cast("psycopg.Connection[Any]", self._watched)
        self._cursor = psycopg.Cursor(self._connection, row_factory=tuple_row)

    def __enter__(self) -> Self:
        # Writers queue on the chat's row, and must then see what the one before them wrote.
        isolation = "READ COMMITTED" if self._write else "REPEATABLE READ, READ ONLY"
        with ExitStack() as stack:
            stack.enter_context(psycopg.Transaction(self._connection))
            self._cursor.execute(
                f"SET TRANSACTION ISOLATION LEVEL {isolation}; SET LOCAL lock_timeout = '{WAIT_SECONDS:g}s'; "
                f"SET LOCAL statement_timeout = '{_STATEMENT_SECONDS}s'{_PLANS}",
                prepare=False,
            )
            self._stack = stack.pop_all()
        self._watched.timeout = WAIT_SECONDS * 1.2  # Longer than the wait for a lock, so that the server reports that.
        return self

    def __exit__(self, *failure: Any) -> None:
        self._stack.__exit__(*failure)

    def run(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        self._cursor.execute(self._with_stand_ins(sql).replace("?", "%s"), parameters, prepare=False, binary=True)
        return self._cursor.fetchall() if self._cursor.description else []

    def stream(self, sql: str, parameters: Sequence[Any]) -> Iterator[Row]:
        size = _STREAM_ROWS if psycopg.capabilities.has_stream_chunked() else 1
        rows = self._cursor.stream(sql.replace("?", "%s"), parameters, binary=True, size=size)
        # An unfinished stream holds the connection's lock, and the rollback would wait for it for ever.
        self._stack.callback(rows.close)  # type: ignore[attr-defined]
        return rows

    def has_table(self, name: str) -> bool:
        # Not `to_regclass`, whose cache can miss a table made while this transaction waited for the lock.
        sql = """SELECT 1 FROM pg_class JOIN pg_namespace space ON space.oid = relnamespace
                 WHERE relname = ? AND nspname = ANY(current_schemas(false))"""
        return bool(self.run(sql, (name,)))

    def lock_schema(self) -> None:
        self.run("SELECT pg_advisory_xact_lock(?)", (_SCHEMA_LOCK,))

    def begin_migration(self) -> None:
        self.run("LOCK TABLE history_search_chats IN EXCLUSIVE MODE")
        self.run(f"SET LOCAL statement_timeout = '{_MIGRATION_SECONDS}s'")
        self.run("SET LOCAL enable_seqscan = on")
        self._watched.timeout = _MIGRATION_SECONDS

    def copy_grants(self, source: str, table: str) -> None:
        sql = """SELECT privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
                 FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner)))
                 WHERE pg_class.oid = ?::text::regclass"""
        for privilege, role in self.run(sql, (source,)):
            self._cursor.execute(f"GRANT {privilege} ON {table} TO {role}", prepare=False)

    # These two say BETWEEN for "equals", or the planner would drop the column from the ORDER BY.

    def select(self, table: str, chat: str, columns: str, by: str, values: Sequence[Any]) -> list[Row]:
        sql = f"""SELECT found.* FROM unnest(?::{_array_type(values)}) wanted, LATERAL (
                  SELECT {columns} FROM {table} WHERE chat_id = ? AND {by} BETWEEN wanted AND wanted
                  ORDER BY {by} LIMIT 1) found"""
        return self.run(sql, (list(values), chat))

    def newest(self, table: str, chat: str, by: str, values: Sequence[Any], limit: int) -> list[Row]:
        sql = f"""SELECT wanted, seq FROM unnest(?::{_array_type(values)}) wanted, LATERAL (
                  SELECT seq FROM {table} WHERE chat_id = ? AND {by} BETWEEN wanted AND wanted
                  ORDER BY {by} DESC, seq DESC LIMIT ?) newest"""
        return self.run(sql, (list(values), chat, limit))

    def insert(self, table: str, rows: Sequence[Row]) -> None:
        # Not `executemany`, which prepares its statement on the server.
        for batch in _batches(rows):
            values = ", ".join(f"({placeholders(row)})" for row in batch)
            self.run(f"INSERT INTO {table} VALUES {values}", [field for row in batch for field in row])

    def delete_messages(self, chat: str, first: int, last: int) -> None:
        sql = "DELETE FROM history_search_messages WHERE chat_id = ? AND seq BETWEEN ? AND ?"
        for start in range(first, last + 1, _DELETE_ROWS):
            self.run(sql, (chat, start, min(start + _DELETE_ROWS - 1, last)))


def _array_type(values: Sequence[Any]) -> str:
    return "text[]" if isinstance(values[0], str) else "bigint[]"


def _batches(rows: Sequence[Row]) -> Iterator[list[Row]]:
    batch: list[Row] = []
    size = 0
    for row in rows:
        if len(batch) == _INSERT_ROWS or size > _INSERT_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(row)
        size += sum(len(field) for field in row if isinstance(field, bytes | str))
    yield batch
