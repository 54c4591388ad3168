"""PostgreSQL through psycopg 3 and its pool: getting a live connection, or failing fast with the cause."""

import os
import time
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import MappingProxyType
from typing import Any

import psycopg
from psycopg.errors import ConnectionTimeout
from psycopg_pool import ConnectionPool, PoolTimeout

from ...errors import StoreUnavailable
from .base import WAIT_SECONDS, Database
from .postgres_address import Target
from .postgres_transaction import PostgresTransaction
from .postgres_watch import ServerSilent

_MAX_CONNECTIONS = 10
_ADVICE = {  # By SQLSTATE.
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
        self._maybe_down = True
        """Nothing has connected yet, or a connection was lost."""
        self._timed_out = False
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
            self._timed_out = isinstance(error, ServerSilent | PoolTimeout | ConnectionTimeout)
            raise StoreUnavailable(f"{self.name}: {self._explain(error)}") from None

    def erase(self, seconds: float) -> None:
        """Dead rows stay until the server's own vacuum."""

    def close(self) -> None:
        self._closed = True
        _close_own(self._pools)

    def _begin(self, stack: ExitStack, write: bool) -> PostgresTransaction:
        """Begin a transaction that ends with `stack`. No statement has run yet, so even a write may try again."""
        one_try = WAIT_SECONDS / 10
        timeout = one_try if self._timed_out else WAIT_SECONDS
        deadline = time.monotonic() + timeout
        while True:
            if self._maybe_down and not self._timed_out:
                self._check_server()
            connection = None
            try:
                with ExitStack() as attempt:
                    connection = attempt.enter_context(self._pool().connection(one_try))
                    transaction = attempt.enter_context(PostgresTransaction(connection, write=write, timeout=timeout))
                    stack.push(attempt.pop_all())
                    self._maybe_down = self._timed_out = False
                    return transaction
            except ServerSilent:
                _close_own(self._pools)  # After a failover, its other connections lead nowhere too.
                raise
            except psycopg.OperationalError as error:
                # After a restart, every pooled connection is dead and fails at once.
                was_dead = connection is not None and connection.closed
                worth_retrying = was_dead or isinstance(error, PoolTimeout)
                if not worth_retrying or time.monotonic() >= deadline:
                    raise
                self._maybe_down = True

    def _check_server(self) -> None:
        """A pool that cannot connect only times out. A plain connection fails at once, and says why."""
        if not isinstance(self._target, dict):
            return
        pool = self._pools.get(os.getpid())
        if pool is None or not pool.get_stats()["pool_available"]:
            psycopg.connect(**self._target).close()

    def _pool(self) -> ConnectionPool[Any]:
        if not isinstance(self._target, dict):
            return self._target
        # One for each process: a child must neither use nor close the connections that it inherited.
        pool = self._pools.get(os.getpid())
        if pool is None:
            new: ConnectionPool[Any] = ConnectionPool(
                kwargs={**self._target, "autocommit": True, "prepare_threshold": None},
                min_size=1,
                max_size=_MAX_CONNECTIONS,
                name="history-search",
                reconnect_timeout=0,  # Any longer, and it would sleep through the server's return. Calls wake it.
                open=False,
            )
            pool = self._pools.setdefault(os.getpid(), new)
        pool.open()
        return pool

    def _explain(self, error: psycopg.Error) -> str:
        # Only the first line: the detail can quote a row.
        cause = (error.diag.message_primary or str(error)).strip().partition("\n")[0]
        if isinstance(self._target, dict) and self._target.get("password"):
            cause = cause.replace(self._target["password"], "***")
        if isinstance(error, PoolTimeout):
            return "no connection came in time (check that the server is running, and the pool is large enough)"
        if isinstance(error, psycopg.OperationalError) and not error.sqlstate:
            return f"{cause} (check the address, and that the server is running)"
        return f"{cause} ({_ADVICE[error.sqlstate]})" if error.sqlstate in _ADVICE else cause


def _close_own(pools: dict[int, ConnectionPool[Any]]) -> None:
    if pool := pools.pop(os.getpid(), None):
        pool.close(timeout=1)
