"""What a back end owes the Store. The SQL itself is written once, with `?` for parameters."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from types import MappingProxyType
from typing import Any, TypeAlias

Row: TypeAlias = tuple[Any, ...]

WAIT_SECONDS = 10.0
"""How long a call waits for a lock or a free connection before it is "unavailable"."""


def placeholders(values: Sequence[object]) -> str:
    """`?, ?, ?` for three values."""
    return ", ".join("?" * len(values))


def prefix_range(prefix: str) -> tuple[str, str]:
    """The bounds for `key >= ? AND key < ?` that select the keys with this prefix through an index."""
    return prefix, prefix[:-1] + chr(ord(prefix[-1]) + 1)


class Transaction(ABC):
    for_update = ""
    """Ends a SELECT that must keep other writers off its rows."""

    stand_ins: Mapping[str, str] = MappingProxyType({})
    """For a database in an older format: the query to read in the place of each table that it lacks."""

    @abstractmethod
    def run(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]: ...

    @abstractmethod
    def stream(self, sql: str, parameters: Sequence[Any]) -> Iterator[Row]:
        """Rows as they come. No other statement may run until the last is read."""

    @abstractmethod
    def select(self, table: str, chat: str, columns: str, by: str, values: Sequence[Any]) -> list[Row]:
        """The rows whose unique column `by` is one of these values, without reading the rest."""

    @abstractmethod
    def newest(self, table: str, chat: str, by: str, values: Sequence[Any], limit: int) -> list[Row]:
        """(value, seq) rows: the newest `limit` for each value of the column `by`, without reading the rest."""

    @abstractmethod
    def insert(self, table: str, rows: Sequence[Row]) -> None: ...

    @abstractmethod
    def delete_messages(self, chat: str, seqs: Sequence[int]) -> None:
        """The only way in which a stored message may change: see the SQLite one. `seqs` is in order."""

    @abstractmethod
    def has_table(self, name: str) -> bool: ...

    # The next three have nothing to do where a writer has the whole database to itself and there are no roles.

    def lock_schema(self) -> None:  # noqa: B027
        """Wait until no other process is creating or migrating the tables."""

    def begin_migration(self) -> None:  # noqa: B027
        """Keep all other writers out, and let statements take as long as a large database needs."""

    def copy_grants(self, source: str, table: str) -> None:  # noqa: B027
        """Let whoever may use the table `source` use the new one in the same ways."""

    def _with_stand_ins(self, sql: str) -> str:
        for name, query in self.stand_ins.items():
            sql = sql.replace(f"FROM {name}", f"FROM ({query}) {name}")
        return sql


class Database(ABC):
    name: str
    """For error messages; never holds a password."""

    types: Mapping[str, str]
    """What the schema's {key} and {bytes} are called here."""

    @abstractmethod
    def transaction(self, *, write: bool) -> AbstractContextManager[Transaction]:
        """A reader sees one snapshot. The driver's errors come out as StoreUnavailable."""

    @abstractmethod
    def erase(self, seconds: float) -> None:
        """Remove what was deleted from the files too, as far as this back end can. Wait so long for readers."""

    @abstractmethod
    def close(self) -> None: ...
