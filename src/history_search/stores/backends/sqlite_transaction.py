"""A transaction on a SQLite connection, be it to a file or to memory."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from ...errors import StoreUnavailable
from .base import MAX_PARAMETERS, Row, placeholders

TYPES = {"key": "TEXT", "bytes": "BLOB"}

_ADVICE = {
    "SQLITE_BUSY": "another connection holds its lock; try again",
    "SQLITE_CANTOPEN": "check the path and its permissions",
    "SQLITE_CORRUPT": "restore it from a backup",
    "SQLITE_FULL": "free some space and repeat the call",
    "SQLITE_IOERR": "check the disk and its free space",
    "SQLITE_NOTADB": "check the path, or restore it from a backup",
    "SQLITE_READONLY": "it needs write access to the file and its folder",
}


class SQLiteTransaction:
    for_update = ""  # A writer already has the whole database to itself.

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._streams: list[sqlite3.Cursor] = []

    def run(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        return self._connection.execute(sql, parameters).fetchall()

    def stream(self, sql: str, parameters: Sequence[Any]) -> Iterator[Row]:
        rows = self._connection.execute(sql, parameters)
        self._streams.append(rows)
        return rows

    def has_table(self, name: str) -> bool:
        return bool(self.run("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)))

    def lock_schema(self) -> None:
        pass

    def newest_by_digest(self, table: str, chat: str, digests: Sequence[int], limit: int) -> list[Row]:
        sql = f"SELECT digest, seq FROM {table} WHERE chat_id = ? AND digest = ? ORDER BY seq DESC LIMIT ?"
        return [row for digest in digests for row in self.run(sql, (chat, digest, limit))]

    def select_messages(self, chat: str, columns: str, by: str, values: Sequence[Any]) -> list[Row]:
        rows = []
        for start in range(0, len(values), MAX_PARAMETERS):
            batch = values[start : start + MAX_PARAMETERS]
            sql = f"SELECT {columns} FROM history_search_messages WHERE chat_id = ? AND {by} IN ({placeholders(batch)})"
            rows += self.run(sql, (chat, *batch))
        return rows

    def insert_messages(self, columns: str, rows: Sequence[Row]) -> None:
        sql = f"INSERT INTO history_search_messages ({columns}) VALUES ({placeholders(rows[0])})"
        self._connection.executemany(sql, rows)

    def delete_messages(self, chat: str, first: int, last: int) -> None:
        # Deleting or growing a row makes SQLite move its neighbours to other pages, and `secure_delete` misses the
        # copies that stay behind. Appending and shrinking move nothing, so the row becomes an empty one of no chat.
        self.run(
            """UPDATE history_search_messages SET chat_id = NULL, seq = 0, id = '', id_type = NULL, role = '',
               author = NULL, created_at = NULL, digest = 0, is_json = 0, body = x''
               WHERE chat_id = ? AND seq BETWEEN ? AND ?""",
            (chat, first, last),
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

    def end(self, statement: str) -> None:
        for rows in self._streams:  # An unfinished one would keep its snapshot, and block every erasure.
            rows.close()
        self.run(statement)


@contextmanager
def transact(connection: sqlite3.Connection, *, write: bool) -> Iterator[SQLiteTransaction]:
    # IMMEDIATE, because a reader that turns writer fails at once and doesn't wait for the lock.
    connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
    transaction = SQLiteTransaction(connection)
    try:
        yield transaction
        transaction.end("COMMIT")
    except BaseException:
        with suppress(sqlite3.Error):  # Some errors have rolled it back already.
            transaction.end("ROLLBACK")
        raise


@contextmanager
def explained(name: str) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        # Python's own error about a damaged TEXT value has no code, and quotes the value.
        cause = str(error).partition(" with text ")[0]
        if advice := _ADVICE.get(error_code(error)):
            cause += f" ({advice})"
        raise StoreUnavailable(f"{name}: {cause}") from None


def error_code(error: sqlite3.Error) -> str:
    """The primary code's name, such as "SQLITE_BUSY"."""
    return "_".join(getattr(error, "sqlite_errorname", "SQLITE_CORRUPT").split("_")[:2])
