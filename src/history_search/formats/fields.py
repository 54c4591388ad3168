"""Forgiving access to loose data: a field of the wrong type reads as absent."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, TypeAlias

from ..limits import MAX_NESTING

Fields: TypeAlias = Mapping[str, Any]

_YEAR_5138 = 10**11
"""In seconds. A larger Unix time is JavaScript's, in milliseconds."""


def fields(value: Any) -> Fields:
    """The fields of a dict, an SDK object or a database row."""
    if value is None or isinstance(value, type):
        return {}
    if isinstance(value, (dict, Mapping)):
        return value
    if hasattr(value, "model_dump") or hasattr(value, "keys"):
        return dict(value)
    if hasattr(value, "_asdict"):
        return dict(value._asdict())
    return getattr(value, "__dict__", {})


def listed(value: object) -> Sequence[Any]:
    return value if isinstance(value, (list, tuple)) else ()


def string(source: Fields, *keys: str) -> str:
    """The first of these fields that holds any text, or ""."""
    for key in keys:
        if isinstance(value := source.get(key), str) and value:
            return value
    return ""


def keyword(source: Fields, key: str) -> str:
    """A role or a type, however a database or an ORM's enum spelled it."""
    value = source.get(key)
    value = getattr(value, "value", value)
    return value.strip().lower() if isinstance(value, str) else ""


def first(source: Fields, *keys: str) -> Any:
    """The first of these fields that is not null."""
    for key in keys:
        if (value := source.get(key)) is not None:
            return value
    return None


def call_id(source: Fields, *keys: str) -> str | None:
    value = first(source, *keys)
    return str(value) if isinstance(value, str | int) and value != "" else None


def readable(value: Any, depth: int = 0) -> Any:
    """A provider's structure as plain JSON, without nulls, type tags, cache markers and encrypted or binary data."""
    if value is None or isinstance(value, str | int | float) or depth > MAX_NESTING:
        return value
    if isinstance(value, list | tuple):
        return [readable(item, depth + 1) for item in value]
    source = fields(value)
    if source.get("type") == "base64":
        return {}
    return {
        key: readable(item, depth + 1)
        for key, item in source.items()
        if item is not None and key not in ("type", "cache_control") and not str(key).startswith("encrypted_")
    }


def moment(value: object) -> datetime | None:
    """A datetime, ISO 8601 text or a Unix time, in UTC. Anything else is an unknown time."""
    if value is None:
        return None
    try:
        if isinstance(value, str):
            value = float(value) if value.replace(".", "", 1).isdigit() else datetime.fromisoformat(value.strip())
        if isinstance(value, datetime):
            return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
        if isinstance(value, int | float) and value >= 10**8:  # Less is a counter or a date's digits.
            return datetime.fromtimestamp(value if value < _YEAR_5138 else value / 1000, UTC)
    except (ValueError, OverflowError, OSError):
        pass
    return None
