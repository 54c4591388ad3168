"""PostgreSQL through psycopg 3 and its pool: addresses, live connections, transactions and timeouts."""

from __future__ import annotations

import inspect
import os
import re
import selectors
import time
import weakref
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from types import MappingProxyType
from typing import Any, Self, TypeAlias, cast

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.errors import ConnectionTimeout
from psycopg.rows import tuple_row
from psycopg_pool import ConnectionPool, PoolTimeout

from ..errors import InvalidInput, StoreUnavailable
from .database import WAIT_SECONDS, Database, Row, Transaction, placeholders

_MAX_CONNECTIONS = 10
_ADVICE = {  # By SQLSTATE.
    "25006": "write to the primary, with a role that may",
    "42501": "grant the role access to the history_search_ tables",
    "53100": "free some space and repeat the call",
    "55P03": "another connection holds a lock; try again",
}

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

_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)
"""`select` fails on a descriptor above 1,023, and Windows has no `poll`."""

Target: TypeAlias = dict[str, Any] | ConnectionPool[Any]
"""The settings for a pool of our own, or the app's pool."""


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


class PostgresTransaction(Transaction):
    """Nothing outlives it, so PgBouncer may stand in between."""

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
        # The new tables belong beside the old ones, which need not be in this role's first schema.
        self.run(
            """SELECT set_config('search_path', relnamespace::regnamespace::text, true) FROM pg_class
               WHERE oid = 'history_search_chats'::regclass"""
        )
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

    def delete_messages(self, chat: str, seqs: Sequence[int]) -> None:
        # The list only filters a range: on the wrong index, each of its numbers would cost a scan of the chat.
        sql = """DELETE FROM history_search_messages
                 WHERE chat_id = ? AND seq BETWEEN ? AND ? AND seq + 0 = ANY(?::bigint[])"""
        for start in range(0, len(seqs), _DELETE_ROWS):
            batch = list(seqs[start : start + _DELETE_ROWS])
            self.run(sql, (chat, batch[0], batch[-1], batch))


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


class ServerSilent(psycopg.OperationalError):
    """The server, or the way to it, has stopped without closing the connection."""


class WatchedConnection:
    """A timeout for a silent server. psycopg has none, and TCP's don't fire while the server's kernel lives.

    It stands for a connection before our own cursor and transaction, which do all their I/O through `wait`.
    The connection may be the app's, so it is wrapped and never changed.
    """

    def __init__(self, connection: psycopg.Connection[Any], timeout: float) -> None:
        self._connection = connection
        self.timeout = timeout

    def __getattr__(self, name: str) -> Any:
        return getattr(self._connection, name)

    def wait(self, steps: Generator[int, int, Any], **_: object) -> Any:
        """Run one of psycopg's operations. It yields the events that it waits for, and is sent those that came."""
        try:
            wanted = next(steps)
            while True:
                wanted = steps.send(self._wait_for(wanted))
        except StopIteration as done:
            return done.value

    def _wait_for(self, events: int) -> int:
        try:
            with _Selector() as selector:
                selector.register(self._connection.pgconn.socket, events)
                for _, ready in selector.select(self.timeout):
                    return int(ready)
            raise ServerSilent("the server does not answer")
        except BaseException:  # Ctrl-C too. The connection is in the middle of a statement, so its pool must drop it.
            self._connection.pgconn.finish()
            raise


# An address as libpq's settings, also when it was written for one of SQLAlchemy's drivers

_DEFAULTS = {
    "client_encoding": "utf8",
    "connect_timeout": round(WAIT_SECONDS / 2),
    "fallback_application_name": "history-search",
    "keepalives_idle": 30,  # So that no firewall drops an idle connection unannounced.
}

_URL = re.compile(r"postgresql(?P<driver>\+\w+)?://(?P<place>(?:[^@/]*@)?[^?]*)\??(?P<query>.*)", re.DOTALL)
"""postgresql+asyncpg://ann:why?@db/app?ssl=require, cut at the question mark that follows the password."""

_HOST = re.compile(r"host=(?:(?P<name>[^:]*):(?P<port>\d*)|(?P<alone>.*))")
"""host=db:5433 has a port, but the IPv6 address in host=::1 has none."""

_SSL_MODES = {"true": "require", "1": "require", "false": "disable", "0": "disable"}
"""asyncpg's `ssl` is one of these, or one of libpq's own modes."""

_DRIVER_OPTIONS = (
    "async_fallback",
    "pgbouncer",
    "prepare_threshold",
    "prepared_statement_cache_size",
    "statement_cache_size",
)
"""These tune another driver, mostly its prepared statements. The store prepares none."""


def checked(address: str | ConnectionPool[Any]) -> Target:
    """Refuse what cannot work. No error quotes the address, which may hold a password."""
    if isinstance(address, str):
        return {**_DEFAULTS, **_settings(address)}
    if inspect.iscoroutinefunction(address.getconn) or not hasattr(address, "connection"):
        raise InvalidInput(
            "pass a psycopg 3 ConnectionPool that is not async, or the address; async calls use it from a thread"
        )
    return address


def _settings(address: str) -> dict[str, Any]:
    if url := _URL.fullmatch(address):
        # SQLAlchemy writes a space as a plus sign, which libpq takes as it stands. Only SQLAlchemy names a driver.
        query = url["query"].replace("+", " ") if url["driver"] else url["query"]
        options = filter(None, map(_for_libpq, _with_hosts_joined(query.split("&"))))
        address = f"postgresql://{url['place']}?{'&'.join(options)}".replace(" ", "%20")
    try:
        settings = conninfo_to_dict(address)
    except (psycopg.Error, UnicodeError):
        raise _unreadable() from None
    # With a bare @ or / in the password, libpq takes pieces of it for the host, port or database, and quotes them.
    if "@" in f"{settings.get('host')}{settings.get('dbname')}":
        raise _unreadable()
    if not re.fullmatch("[0-9,]*", str(settings.get("port", ""))):
        raise _unreadable()
    return settings


def _with_hosts_joined(options: list[str]) -> list[str]:
    """SQLAlchemy's host=a:1&host=b:2 as host=a,b&port=1,2. Of a repeated option, libpq would keep only the last."""
    hosts = [host for option in options if (host := _HOST.fullmatch(option.replace("%3A", ":")))]
    joined = [option for option in options if not option.startswith("host=")]
    if hosts:
        joined.append("host=" + ",".join(host["name"] or host["alone"] or "" for host in hosts))
    if any(host["port"] for host in hosts):
        joined.append("port=" + ",".join(host["port"] or "" for host in hosts))
    return joined


def _for_libpq(option: str) -> str | None:
    """One `name=value` of a URL as libpq spells it, or None if it can be left out."""
    name, _, value = option.partition("=")
    if name in _DRIVER_OPTIONS:
        return None
    if name == "ssl":
        return f"sslmode={_SSL_MODES.get(value.lower(), value)}"
    if name == "options":  # Command-line words, so a plus sign is SQLAlchemy's space even if no driver is named.
        return option.replace("+", " ")
    if name == "timeout":
        return f"connect_timeout={value}"
    if name in ("schema", "currentSchema"):
        raise InvalidInput(f"PostgreSQL has no option {name!r}: write options=-csearch_path%3Dmy_schema in its place")
    known = [default.keyword.decode() for default in psycopg.pq.Conninfo.get_defaults()]
    if name not in known and re.fullmatch(r"\w+=[^@]*", option):  # With an @, this may be the end of a password.
        raise InvalidInput(f"PostgreSQL has no option {name!r}: leave it out, or use libpq's name, such as sslmode")
    return option


def _unreadable() -> InvalidInput:
    return InvalidInput(
        "the PostgreSQL address cannot be read: write postgresql://user:password@host:5432/database, "
        "with special characters percent-encoded, or libpq's host=… dbname=…"
    )
