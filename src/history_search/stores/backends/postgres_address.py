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

_URL = re.compile(r"postgresql(?P<driver>\+\w+)?://(?P<place>(?:[^@/]*@)?[^?]*)\??(?P<query>.*)", re.DOTALL)
"""postgresql+asyncpg://ann:why?@db/app?ssl=require, cut at the question mark that follows the password."""

_HOST_AND_PORT = re.compile(r"host=([^:]*):(\d*)")
"""host=db:5433, but not the IPv6 address in host=::1."""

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
    hosts, ports, others = [], [], []
    for option in options:
        if both := _HOST_AND_PORT.fullmatch(option.replace("%3A", ":")):
            hosts.append(both[1])
            ports.append(both[2])
        elif option.startswith("host="):
            hosts.append(option.removeprefix("host="))
            ports.append("")
        else:
            others.append(option)
    if hosts:
        others.append(f"host={','.join(hosts)}")
    if any(ports):
        others.append(f"port={','.join(ports)}")
    return others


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
