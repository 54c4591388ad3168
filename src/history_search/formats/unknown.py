"""The warning for a message or a part in a shape that we don't read."""

import logging
import re
from functools import lru_cache

from .fields import fields, string

logger = logging.getLogger("history_search")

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
