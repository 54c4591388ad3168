"""A transaction on a SQLite connection, be it to a file or to memory."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from ...errors import StoreUnavailable
from .base import Row, Transaction, placeholders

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


class SQLiteTransaction(Transaction):
    """A writer has the whole database to itself, and there are no roles, so locks and grants need nothing."""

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

    def lock_schema(self) -> None:
        pass

    def begin_migration(self) -> None:
        pass

    def copy_grants(self, source: str, table: str) -> None:
        pass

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
