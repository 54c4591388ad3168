"""Other people's loose data: forgiving access to its fields, what of it is opaque, and the warning for a shape that
we don't read. A field of the wrong type reads as absent.
"""

import json
import logging
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, TypeAlias
from uuid import UUID

from ..chat.messages import Id
from ..limits import MAX_NESTING

logger = logging.getLogger("history_search")

Fields: TypeAlias = Mapping[str, Any]

_YEAR_5138 = 10**11
"""In seconds. A larger Unix time is JavaScript's, in milliseconds."""

_YEAR_1973 = 10**8
"""In seconds. A smaller number is a counter, or the digits of a date."""

_CAPITAL = re.compile(r"(?<=[a-z])[A-Z]")
"""Matches the C of `functionCall`."""


def fields(value: Any) -> Fields:
    """The fields of a dict, an SDK object or a database row."""
    if isinstance(value, dict):
        return value
    if value is None or isinstance(value, str | type):
        return {}
    if isinstance(value, Mapping):
        return value
    if hasattr(value, "__pydantic_extra__"):  # Several times faster than `dict(value)`.
        return {**vars(value), **value.__pydantic_extra__} if value.__pydantic_extra__ else vars(value)
    if hasattr(value, "model_dump") or hasattr(value, "keys"):
        return dict(value)
    if hasattr(value, "_asdict"):
        return dict(value._asdict())
    return getattr(value, "__dict__", {})


def snake_case(value: object) -> Fields:
    """The fields that are set, under Python's names. Not deeply: a tool's arguments keep their own spelling."""
    return {_snake_key(str(key)): item for key, item in fields(value).items() if item is not None}


@lru_cache(maxsize=256)
def _snake_key(key: str) -> str:
    return _CAPITAL.sub(r"_\g<0>", key).lower()


def listed(value: object) -> Sequence[Any]:
    return value if isinstance(value, (list, tuple)) else ()


def from_json(value: object) -> object:
    """JSON text as data. Any other value stays as it is."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def string(source: Fields, *keys: str) -> str:
    """The first of these fields that holds any text, or ""."""
    for key in keys:
        if isinstance(value := source.get(key), str) and value:
            return value
    return ""


def keyword(source: Fields, key: str) -> str:
    """A role or a type, however a database or an ORM's enum spelled it."""
    value = source.get(key)
    if isinstance(value, str):
        return value.strip().lower()
    value = getattr(value, "value", None)
    return value.strip().lower() if isinstance(value, str) else ""


def first(source: Fields, *keys: str) -> Any:
    """The first of these fields that is not null."""
    for key in keys:
        if (value := source.get(key)) is not None:
            return value
    return None


def call_id(source: Fields, *keys: str) -> str | None:
    value = first(source, *keys)
    return str(value) if isinstance(value, (str, int)) and value != "" else None


def valid_id(value: object) -> Id | None:
    if isinstance(value, bool) or not isinstance(value, (str, int, UUID)) or not str(value).strip():
        return None
    return value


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


# Data that no model reads as text, and that is never stored: encrypted state, and the bytes of files

_TEXT_SUBTYPES = frozenset("json jsonl ndjson xml yaml toml sql javascript typescript sh".split())
_ENCRYPTED_KEYS = frozenset(
    {"encrypted_content", "encrypted_index", "encrypted_stdout", "thought_signature"}
    | {"encryptedContent", "encryptedIndex", "encryptedStdout", "thoughtSignature"}
)
_PAYLOAD_KEYS = frozenset({"data", "base64", "blob", "bytes", "content"})
_MEDIA_TYPE_KEYS = ("media_type", "mediaType", "mime_type", "mimeType")

_DATA_URI = re.compile(r"data:[\w.+/;=-]*;base64,[\w+/=-]*")
"""Matches `data:image/png;base64,iVBORw0K`."""

_BASE64 = re.compile(r"[A-Za-z0-9+/_\r\n-]*=*")
"""Matches `iVBORw0KGgo=`, in either alphabet, and no sentence."""


def is_text(media_type: str) -> bool:
    """True for `text/csv; charset=utf-8`, `application/x-yaml` and `application/ld+json`; false for any image."""
    family, _, subtype = media_type.partition(";")[0].strip().lower().partition("/")
    syntax = subtype.rpartition("+")[2].removeprefix("x-")
    return family == "text" or (family == "application" and syntax in _TEXT_SUBTYPES)


def without_opaque(value: Any, depth: int = 0) -> Any:
    """A JSON value less its opaque data. All else stays, since a tool's own data may have any keys."""
    if isinstance(value, str):
        return "" if value.startswith("data:") and _DATA_URI.fullmatch(value) else value
    if depth > MAX_NESTING:
        return value
    if isinstance(value, list):
        return [without_opaque(item, depth + 1) for item in value]
    if isinstance(value, dict):
        return {key: without_opaque(item, depth + 1) for key, item in value.items() if not _is_opaque(value, key)}
    return value


def _is_opaque(owner: dict[Any, Any], key: object) -> bool:
    if key in _PAYLOAD_KEYS and isinstance(owner[key], str):
        return _describes_bytes(owner) and _BASE64.fullmatch(owner[key]) is not None
    return key in _ENCRYPTED_KEYS


def _describes_bytes(owner: dict[Any, Any]) -> bool:
    if owner.get("__bytes_encoded__") is True:  # Bytes as Strands saves them.
        return True
    if owner.get("file_type") in ("image", "pdf"):  # What Anthropic's text editor viewed.
        return True
    # For example MCP's image: {"type": "image", "mimeType": "image/png", "data": "iVBORw0K"}.
    media_types = (owner.get(name) for name in _MEDIA_TYPE_KEYS)
    return any(isinstance(media_type, str) and not is_text(media_type) for media_type in media_types)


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


# Shapes that we don't read

_NAME = re.compile(r"[A-Za-z_][\w.-]{0,63}", re.ASCII)
"""Matches `tool_use` or `source-url`. Any other key or tag may be chat text, and is not logged."""

_KEYS_SHOWN = 6


def describe(item: object) -> str:
    """Name a shape by its tag, class or keys: `of type 'hologram'`, `of class Event`, `with the keys sender, text`."""
    source = fields(item)
    if _NAME.fullmatch(tag := string(source, "part_kind", "type", "kind")):
        return f"of type {tag!r}"
    if source is not item:
        return f"of class {type(item).__name__}"
    keys = sorted(key for key, value in source.items() if value is not None and _NAME.fullmatch(str(key)))
    return f"with the keys {', '.join(keys[:_KEYS_SHOWN])}" if keys else "of class dict"


def warn_of_part(part: object) -> None:
    warn_once(f"A part {describe(part)}")


@lru_cache(maxsize=1024)
def warn_once(what: str) -> None:
    """A host shows the same list on every turn, so a process warns once for each shape."""
    logger.warning("%s is in a shape that history-search does not read, so it will not be found", what)
