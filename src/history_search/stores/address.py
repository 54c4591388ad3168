"""From an address to an open Store."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

from ..errors import InvalidInput
from . import schema
from .backends.base import Database
from .backends.memory import MemoryDatabase
from .backends.sqlite import SQLiteDatabase, is_sqlite_file
from .store import Store

if TYPE_CHECKING:
    from psycopg_pool import ConnectionPool

Address: TypeAlias = "str | os.PathLike[str] | ConnectionPool[Any]"

_MEMORY = ("memory:", "memory://", ":memory:")
_URL = re.compile(r"([a-z][a-z0-9]+)(?:\+\w+)?://(.*)", re.IGNORECASE | re.DOTALL)
_LIBPQ_KEYWORDS = re.compile(r"(?:^|\s)(?:host|dbname|password)\s*=")
_MANGLED_URL = re.compile(r"..://|^[^/\\]{2,}:.*@|^postgres(ql)?(:|.*@)|password\s*=", re.IGNORECASE | re.DOTALL)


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


def database_at(address: Address) -> Callable[..., Database]:
    """Check the address, with no I/O, and return what opens it."""
    if isinstance(address, os.PathLike):
        return _sqlite(os.fsdecode(address))
    if hasattr(address, "getconn"):
        return _postgres(address)
    if not isinstance(address, str) or not address.strip():
        what = "an empty string" if isinstance(address, str) else type(address).__name__
        raise InvalidInput(f'a store\'s address is a file path, "memory:", "postgresql://…" or a pool, not {what}')
    if address in _MEMORY:
        return MemoryDatabase
    if _LIBPQ_KEYWORDS.search(address) and "://" not in address:
        return _postgres(address)
    if not (url := _URL.fullmatch(address.strip())):
        return _sqlite(address)
    scheme, rest = url[1].lower(), url[2]
    if scheme in ("postgres", "postgresql"):
        return _postgres(f"postgresql://{rest}")
    if scheme == "sqlite":
        return database_at(rest.removeprefix("/"))
    raise InvalidInput(f'there is no store for {scheme}:// addresses: use a file path or "postgresql://…"')


def is_database(address: str) -> bool:
    """Whether this names a store and not a chat file."""
    if address in _MEMORY or _URL.match(address) or _LIBPQ_KEYWORDS.search(address):
        return True
    return os.path.isfile(address) and is_sqlite_file(address)


def _sqlite(path: str) -> Callable[..., Database]:
    # Errors name the path, so a mistyped server address must not pass for one.
    if "\0" in path or _MANGLED_URL.search(path):
        raise InvalidInput("this address is neither a file path nor postgresql://user:password@host:5432/database")
    return partial(SQLiteDatabase, path)


def _postgres(target: str | ConnectionPool[Any]) -> Callable[..., Database]:
    try:
        from .backends.postgres import PostgresDatabase, checked
    except ImportError as error:
        raise InvalidInput(
            f'PostgreSQL needs the "postgres" extra ({error.name or "psycopg"} is missing): '
            "pip install 'history-search[postgres]'"
        ) from None
    return partial(PostgresDatabase, checked(target))
