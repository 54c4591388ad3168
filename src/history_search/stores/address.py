"""From an address to an open Store. What is not plainly a path is understood or refused, and never becomes a file."""

from __future__ import annotations

import os
import re
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias
from urllib.parse import parse_qsl, unquote

from ..errors import InvalidInput
from . import schema
from .database import Database
from .sqlite import MemoryDatabase, SQLiteDatabase, is_sqlite_file
from .store import Store

if TYPE_CHECKING:
    from psycopg_pool import ConnectionPool

Address: TypeAlias = "str | os.PathLike[str] | ConnectionPool[Any]"

_MEMORY = ("memory:", "memory://", ":memory:")

_URL = re.compile(r"(?P<scheme>[a-z][a-z0-9]+)(?:\+(?P<driver>\w+))?://(?P<rest>.*)", re.IGNORECASE | re.DOTALL)
"""postgresql+asyncpg://host/db"""

_LIBPQ_KEYWORDS = re.compile(r"(?:^|\s)(?:host|hostaddr|port|dbname|user|password|service|options|sslmode)\s*=")
"""host=db dbname=app, or service=app"""

_OPTIONS = re.compile(r"\?(?=\w+=)")
"""The question mark in chats.db?timeout=30, but not the one in why?.db"""

_SETTING = re.compile(
    r"""\s*(?:
        [a-z][a-z0-9+]+:        # A scheme, as in jdbc:sqlite:chats.db. One letter is a Windows drive.
      | :memory                 # A misspelled :memory:
      | [\w.-]+:\d+(?:/|$)      # db.internal:5432/app
      | [a-z_][\w ]*=           # Data Source=chats.db
      | ["'] | \$[{(A-Z] | %\w+%  # Quotes or a variable that nothing expanded: "chats.db", ${DB}, %DB%
    )""",
    re.IGNORECASE | re.VERBOSE,
)

_MISTYPED_URL = re.compile(r"..://|^[^/\\]{2,}:.*@|^postgres(ql)?(:|.*@)|password\s*=", re.IGNORECASE | re.DOTALL)
"""postgresql:/ann:secret@db, or ann:secret@db/app. Errors quote paths, so this must never pass for one."""

_SQLITE_DRIVERS = (None, "pysqlite", "aiosqlite")

_CONNECTION_OPTIONS = {"cache", "cached_statements", "check_same_thread", "detect_types", "isolation_level", "timeout"}
"""These tune the app's own SQLite connections, and say nothing about which database is meant."""


class Opener(Protocol):
    def __call__(self, *, read_only: bool, create: bool) -> Database: ...


def open_store(address: Address, *, read_only: bool = False, create: bool = True) -> Store:
    """Open a SQLite file, "memory:", "postgresql://…" or a psycopg pool that the app already has.

    The file and the tables are made if they are missing, unless `create` is false or `read_only` is true.
    """
    create = create and not read_only
    database = database_at(address)(read_only=read_only, create=create)
    try:
        schema.prepare(database, create=create)
    except BaseException:
        database.close()
        raise
    return Store(database)


def database_at(address: Address) -> Opener:
    """Check the address without connecting to it, and return what opens it."""
    if isinstance(address, os.PathLike):
        return _file(os.fsdecode(address))
    if hasattr(address, "getconn"):
        return _postgres(address)
    if not isinstance(address, str) or not address.strip():
        what = "an empty string" if isinstance(address, str) else type(address).__name__
        raise InvalidInput(f'a store\'s address is a file path, "memory:", "postgresql://…" or a pool, not {what}')
    if address.strip() in _MEMORY:
        return MemoryDatabase
    if url := _URL.fullmatch(address.strip()):
        return _url(url["scheme"].lower(), url["driver"], url["rest"])
    if _is_plain_path(address):
        return _file(address)
    if address.startswith("file:"):
        return _file_uri(address)
    if _LIBPQ_KEYWORDS.search(address):
        return _postgres(address)
    raise _not_an_address()


def is_database(address: str) -> bool:
    """Whether this names a store and not a chat file."""
    if os.path.isfile(address):
        return is_sqlite_file(address)
    return not _is_plain_path(address)


def _is_plain_path(address: str) -> bool:
    if _OPTIONS.search(address) or address.endswith(("\n", "\r")):
        return False
    if os.path.isdir(os.path.dirname(address)):  # Such as year=2026/chats.db, or ./tenant:7.db.
        return True
    return not _SETTING.match(address) and not _LIBPQ_KEYWORDS.search(address)


def _url(scheme: str, driver: str | None, rest: str) -> Opener:
    if scheme in ("postgres", "postgresql"):
        return _postgres(f"postgresql+{driver}://{rest}" if driver else f"postgresql://{rest}")
    if scheme == "file":
        return _file_uri(f"file://{rest}")
    if scheme == "sqlite" and driver in _SQLITE_DRIVERS:
        return _sqlalchemy_path(rest.removeprefix("/"))
    name = f"{scheme}+{driver}" if driver else scheme
    raise InvalidInput(f'there is no store for {name}:// addresses: use a file path or "postgresql://…"')


def _sqlalchemy_path(rest: str) -> Opener:
    """What follows sqlite:///, such as chats.db?timeout=30, or file:chats.db?mode=ro&uri=true."""
    quoted, *query = _OPTIONS.split(rest, maxsplit=1)
    path = unquote(quoted)
    if path.startswith("file:"):
        return _file_uri("?".join([path, *query]))
    if path in _MEMORY:
        return MemoryDatabase
    return _file_with_options(path, "".join(query))


def _file_uri(uri: str) -> Opener:
    """SQLite's own form: file:chats.db?mode=rwc, file:///data/chats.db or file:///C:/data/chats.db."""
    path, _, query = uri.removeprefix("file:").partition("#")[0].partition("?")
    if path.startswith("//"):
        host, _, path = path.removeprefix("//").partition("/")
        if host not in ("", "localhost"):
            raise InvalidInput("a file:// address cannot name another machine: write the file's path")
        has_drive = os.path.splitdrive(path)[0]
        path = path if has_drive else f"/{path}"
    return _file_with_options(unquote(path), query)


def _file_with_options(path: str, query: str) -> Opener:
    open_file = _file(path)
    options = dict(parse_qsl(query, keep_blank_values=True))
    mode = options.pop("mode", "rwc")
    if path in ("", *_MEMORY) or mode == "memory":
        raise InvalidInput('this SQLite address names no file: write a path, or "memory:" for a store in memory')
    if mode not in ("ro", "rw", "rwc"):
        raise InvalidInput("a SQLite address's mode is ro, rw or rwc")
    if unknown := options.keys() - _CONNECTION_OPTIONS - {"uri"}:
        raise InvalidInput(f"the SQLite option {min(unknown)!r} is not supported: leave it out, or write {path!r}")

    def open_in_mode(*, read_only: bool, create: bool) -> Database:
        return open_file(read_only=read_only or mode == "ro", create=create and mode == "rwc")

    return open_in_mode


def _file(path: str) -> Opener:
    if "\0" in path or _MISTYPED_URL.search(path):
        raise _not_an_address()
    return partial(SQLiteDatabase, path)


def _postgres(target: str | ConnectionPool[Any]) -> Opener:
    try:
        from .postgres import PostgresDatabase, checked
    except ImportError as error:
        raise InvalidInput(
            f'PostgreSQL needs the "postgres" extra ({error.name or "psycopg"} is missing): '
            "pip install 'history-search[postgres]'"
        ) from None
    return partial(PostgresDatabase, checked(target))


def _not_an_address() -> InvalidInput:
    """It doesn't quote the address, which may hold a password."""
    return InvalidInput(
        'this address is not a plain file path, "memory:" or postgresql://user:password@host:5432/database. '
        "Write a path with no options or quotes; if a file's name only looks like an address, put ./ before it"
    )
