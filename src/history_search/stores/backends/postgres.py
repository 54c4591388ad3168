"""PostgreSQL through psycopg 3 and its pool: getting a live connection, or failing fast with the cause."""

import inspect
import os
import time
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import MappingProxyType
from typing import Any, TypeAlias

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.errors import ConnectionTimeout
from psycopg_pool import ConnectionPool, PoolTimeout

from ...errors import InvalidInput, StoreUnavailable
from .base import WAIT_SECONDS, Database
from .postgres_transaction import PostgresTransaction, Silence

Target: TypeAlias = dict[str, Any] | ConnectionPool[Any]
"""The settings for a pool of our own, or the app's pool."""

_MAX_CONNECTIONS = 10
_CURES = {
    "25006": "write to the primary, with a role that may",
    "42501": "grant the role access to the history_search_ tables",
    "53100": "free some space and repeat the call",
    "55P03": "another connection holds a lock; try again",
}


class PostgresDatabase(Database):
    # Ids compare as bytes: that is faster, and no upgrade of the system's locales can break an index.
    types = MappingProxyType({"key": 'TEXT COLLATE "C"', "bytes": "BYTEA"})

    def __init__(self, target: Target, *, read_only: bool, create: bool) -> None:
        self._target = target
        self._read_only = read_only
        self._closed = False
        self._pools: dict[int, ConnectionPool[Any]] = {}
        self._suspect = True
        """The server may be down: nothing has connected yet, or a connection was lost."""
        self._silent = False
        """The last call ran out of time, so the next ones wait only briefly, while the pool keeps trying."""
        if isinstance(target, dict):
            where = ":".join(str(target[key]) for key in ("host", "port") if key in target)
            self.name = f"PostgreSQL at {where or 'the local socket'}"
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
                yield self._begin(stack, write)
        except psycopg.Error as error:
            self._silent = isinstance(error, Silence | PoolTimeout | ConnectionTimeout)
            raise StoreUnavailable(f"{self.name}: {self._explain(error)}") from None

    def erase(self) -> None:
        """Dead rows stay until the server's own vacuum."""

    def close(self) -> None:
        self._closed = True
        _close_own(self._pools)

    def _begin(self, stack: ExitStack, write: bool) -> PostgresTransaction:
        """No statement has run yet, so trying again is safe for a write too."""
        moment = WAIT_SECONDS / 10
        patience = moment if self._silent else WAIT_SECONDS
        deadline = time.monotonic() + patience
        while True:
            if self._suspect and not self._silent and isinstance(self._target, dict) and not self._has_idle():
                # A pool can only time out. A plain connection fails at once, and says why.
                psycopg.connect(**self._target).close()
            connection = None
            try:
                with ExitStack() as attempt:
                    connection = attempt.enter_context(self._pool().connection(moment))
                    transaction = attempt.enter_context(PostgresTransaction(connection, write=write, patience=patience))
                    stack.push(attempt.pop_all())
                    self._suspect = self._silent = False
                    return transaction
            except psycopg.OperationalError as error:
                # After a restart, every pooled connection is dead and fails at once.
                was_stale = connection is not None and connection.closed
                if not (was_stale or isinstance(error, PoolTimeout)) or time.monotonic() >= deadline:
                    if isinstance(error, Silence) and isinstance(self._target, dict):
                        self._pool().drain()  # After a failover, the others lead nowhere too.
                    raise
                self._suspect = True

    def _has_idle(self) -> bool:
        pool = self._pools.get(os.getpid())
        return pool is not None and pool.get_stats()["pool_available"] > 0

    def _pool(self) -> ConnectionPool[Any]:
        if not isinstance(self._target, dict):
            return self._target
        # One for each process: a child must neither use nor close the connections that it inherited.
        if (pid := os.getpid()) not in self._pools:
            pool: ConnectionPool[Any] = ConnectionPool(
                kwargs={**self._target, "autocommit": True, "prepare_threshold": None},
                min_size=1,
                max_size=_MAX_CONNECTIONS,
                name="history-search",
                reconnect_timeout=0,  # Any longer, and it would sleep through the server's return. Calls wake it.
                open=False,
            )
            self._pools.setdefault(pid, pool)
        self._pools[pid].open()
        return self._pools[pid]

    def _explain(self, error: psycopg.Error) -> str:
        # Only the first line: the detail can quote a row.
        cause = (error.diag.message_primary or str(error)).strip().partition("\n")[0]
        if isinstance(self._target, dict) and self._target.get("password"):
            cause = cause.replace(self._target["password"], "***")
        if isinstance(error, PoolTimeout):
            return "no connection came in time (check that the server is running, and the pool is large enough)"
        if isinstance(error, psycopg.OperationalError) and not error.sqlstate:
            return f"{cause} (check the address, and that the server is running)"
        return f"{cause} ({_CURES[error.sqlstate]})" if error.sqlstate in _CURES else cause


def checked(address: str | ConnectionPool[Any]) -> Target:
    if not isinstance(address, str):
        if inspect.iscoroutinefunction(address.getconn) or not hasattr(address, "connection"):
            raise InvalidInput(
                "pass a psycopg 3 ConnectionPool that is not async, or the address; async calls use it from a thread"
            )
        return address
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
    defaults = {
        "client_encoding": "utf8",
        "connect_timeout": round(WAIT_SECONDS / 2),
        "fallback_application_name": "history-search",
        "keepalives_idle": 30,  # So that no firewall drops an idle connection unannounced.
    }
    return {**defaults, **settings}


def _close_own(pools: dict[int, ConnectionPool[Any]]) -> None:
    if pool := pools.pop(os.getpid(), None):
        pool.close(timeout=1)
