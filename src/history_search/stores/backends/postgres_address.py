"""A PostgreSQL address as libpq's settings, also when it was written for one of SQLAlchemy's drivers."""

import inspect
import re
from typing import Any, TypeAlias

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool

from ...errors import InvalidInput
from .base import WAIT_SECONDS

Target: TypeAlias = dict[str, Any] | ConnectionPool[Any]
"""The settings for a pool of our own, or the app's pool."""

_DEFAULTS = {
    "client_encoding": "utf8",
    "connect_timeout": round(WAIT_SECONDS / 2),
    "fallback_application_name": "history-search",
    "keepalives_idle": 30,  # So that no firewall drops an idle connection unannounced.
}

_URL_WITH_OPTIONS = re.compile(r"(postgresql://(?:[^@/]*@)?[^?]*)\?(.*)", re.DOTALL)
"""postgresql://ann:why?@db/app?ssl=require, cut at the question mark that follows the password."""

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
    if url := _URL_WITH_OPTIONS.fullmatch(address):
        options = filter(None, map(_for_libpq, url[2].split("&")))
        address = f"{url[1]}?{'&'.join(options)}"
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


def _for_libpq(option: str) -> str | None:
    """One `name=value` of a URL as libpq spells it, or None if it can be left out."""
    name, _, value = option.partition("=")
    if name in _DRIVER_OPTIONS:
        return None
    if name == "ssl":
        return f"sslmode={_SSL_MODES.get(value.lower(), value)}"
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
