"""What a back end owes the Store. The SQL itself is written once, with `?` for parameters."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeAlias

Row: TypeAlias = tuple[Any, ...]

WAIT_SECONDS = 10.0
"""How long a call waits for a lock or a free connection before it is "unavailable"."""


MAX_PARAMETERS = 500
"""Values in one `IN (…)`. SQLite before 3.32 takes at most 999 parameters."""


def placeholders(values: Sequence[object]) -> str:
    """`?, ?, ?` for three values."""
    return ", ".join("?" * len(values))


def prefix_range(prefix: str) -> tuple[str, str]:
    """The bounds for `key >= ? AND key < ?` that select the keys with this prefix through an index."""
    return prefix, prefix[:-1] + chr(ord(prefix[-1]) + 1)


class Transaction(Protocol):
    for_update: str
    """Ends a SELECT that must keep other writers off its rows."""

    def run(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]: ...

    def stream(self, sql: str, parameters: Sequence[Any]) -> Iterator[Row]:
        """Rows as they come. No other statement may run until the last is read."""

    def has_table(self, name: str) -> bool: ...

    def lock_schema(self) -> None:
        """Wait until no other process is creating the tables."""

    def newest_by_digest(self, table: str, chat: str, digests: Sequence[int], limit: int) -> list[Row]:
        """(digest, seq) rows: at most `limit` for each digest, without reading the rest."""

    def select_messages(self, chat: str, columns: str, by: str, values: Sequence[Any]) -> list[Row]:
        """The messages whose "seq" or "id" is one of these values, without reading the rest."""

    def insert_messages(self, columns: str, rows: Sequence[Row]) -> None: ...

    def delete_messages(self, chat: str, first: int, last: int) -> None:
        """The only way in which a stored message may change: see the SQLite one."""


class Database(ABC):
    name: str
    """For error messages; never holds a password."""

    types: Mapping[str, str]
    """What the schema's {key} and {bytes} are called here."""

    @abstractmethod
    def transaction(self, *, write: bool) -> AbstractContextManager[Transaction]:
        """A reader sees one snapshot. The driver's errors come out as StoreUnavailable."""

    @abstractmethod
    def erase(self) -> None:
        """Remove what was deleted from the files too, as far as this back end can."""

    @abstractmethod
    def close(self) -> None: ...
