"""Forgiving access to loose data: a field of the wrong type reads as absent."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, TypeAlias

from ..limits import MAX_NESTING
from .opaque import without_opaque

Fields: TypeAlias = Mapping[str, Any]

_YEAR_5138 = 10**11
"""In seconds. A larger Unix time is JavaScript's, in milliseconds."""

_YEAR_1973 = 10**8
"""In seconds. A smaller number is a counter, or the digits of a date."""


def fields(value: Any) -> Fields:
    """The fields of a dict, an SDK object or a database row."""
    if isinstance(value, dict):
        return value
    if value is None or isinstance(value, str | type):
        return {}
    if isinstance(value, Mapping):
        return value
    if hasattr(value, "__pydantic_extra__"):  # Several times faster than `dict(value)`.
        return {**vars(value), **(value.__pydantic_extra__ or {})}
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


def readable(value: Any) -> Any:
    """A provider's structure as plain JSON, without nulls, type tags, cache markers and opaque data."""
    return without_opaque(_plain(value, 0))


def _plain(value: Any, depth: int) -> Any:
    if value is None or isinstance(value, str | int | float) or depth > MAX_NESTING:
        return value
    if isinstance(value, list | tuple):
        return [_plain(item, depth + 1) for item in value]
    source = {key: item for key, item in fields(value).items() if item is not None and key != "cache_control"}
    if source.get("type") == "base64":
        return {}
    if len(source) > 1:  # A tag that stands alone is the whole fact: {"type": "timeout"}.
        source.pop("type", None)
    return {key: _plain(item, depth + 1) for key, item in source.items() if not str(key).startswith("encrypted_")}


def moment(value: object) -> datetime | None:
    """A datetime, ISO 8601 text or a Unix time, in UTC. Anything else is an unknown time."""
    if value is None:
        return None
    try:
        if isinstance(value, str):
            value = float(value) if value.replace(".", "", 1).isdigit() else datetime.fromisoformat(value.strip())
        if isinstance(value, datetime):
            return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
        if isinstance(value, int | float) and value >= _YEAR_1973:
            return datetime.fromtimestamp(value if value < _YEAR_5138 else value / 1000, UTC)
    except (ValueError, OverflowError, OSError):
        pass
    return None
