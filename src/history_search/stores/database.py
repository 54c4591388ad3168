"""What a back end owes the Store. The SQL itself is written once, with `?` for parameters."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeAlias

Row: TypeAlias = tuple[Any, ...]

WAIT_SECONDS = 10.0
"""How long a call waits for a lock, a free connection or a silent server before it is "unavailable"."""


class Transaction(Protocol):
    def run(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]: ...

    def run_many(self, sql: str, rows: Sequence[Row]) -> None: ...

    def stream(self, sql: str, parameters: Sequence[Any]) -> Iterator[Row]:
        """Rows as they come. No other statement may run until the last is read."""

    def has_table(self, name: str) -> bool: ...

    def lock_schema(self) -> None:
        """Wait until no other process is creating the tables."""

    def newest_by_digest(self, table: str, chat: str, digests: Sequence[int], limit: int) -> list[Row]:
        """(digest, seq) rows: at most `limit` for each digest, without reading the rest."""


class Database(ABC):
    name: str
    """For error messages; never holds a password."""

    bytes_type: str

    @abstractmethod
    def transaction(self, *, write: bool) -> AbstractContextManager[Transaction]:
        """A reader sees one snapshot. The driver's errors come out as StoreUnavailable."""

    @abstractmethod
    def erase(self) -> None:
        """Remove what was deleted from the files too, as far as this back end can."""

    @abstractmethod
    def close(self) -> None: ...
