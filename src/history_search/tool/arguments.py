"""Whatever arguments a model sent → the text of one query."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from .syntax import FILTERS

_MAX_DEPTH = 8
"""Of lists, dicts and JSON inside each other. No host wraps arguments so often."""


def query_text(*args: object, **kwargs: object) -> str:
    """The query in whatever a model sent: text, a dict or its JSON, a list of words, a number, misnamed keys.

    Filters sent as keys become part of it: `{"query": "port", "from": "user"}` gives "from:user port".
    """
    if args and "query" not in kwargs:
        return " ".join([*_filters(kwargs), _text(args, _MAX_DEPTH)])
    return _text(kwargs, _MAX_DEPTH)


class _Number(str):
    """A JSON number as it was written: 84.20 must not become 84.2."""


def _text(value: object, depth: int) -> str:
    if not depth or value is None or isinstance(value, bool):
        return ""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, str):
        if value.lstrip()[:1] in ("{", "["):
            with suppress(ValueError, RecursionError):
                return _text(json.loads(value, parse_float=_Number, parse_int=_Number, strict=False), depth - 1)
        return value
    if isinstance(value, Mapping):
        # The filters go first, so that they outlast the cut of a very long query.
        return " ".join([*_filters(value), _text(_query_values(value), depth)]).strip()
    if isinstance(value, list | tuple):
        return ", ".join(filter(None, (_text(item, depth - 1) for item in value)))
    with suppress(Exception):  # An int too long to print, or any object at all.
        return str(int(value) if isinstance(value, float) and value.is_integer() else value)
    return ""


def _query_values(arguments: Mapping[object, object]) -> list[object]:
    """The value of `query`, or if the model named it otherwise, the values that may be it."""
    named = [value for key, value in arguments.items() if _name(key) == "query"]
    others = [value for key, value in arguments.items() if _name(key) not in FILTERS]
    # Beside a misnamed query or a filter, a number is some `limit` that the model made up.
    worded = [value for value in others if not isinstance(value, int | float | _Number)]
    if named or worded or len(others) < len(arguments):
        return named or worded
    return others


def _filters(arguments: Mapping[object, object]) -> Iterator[str]:
    for key, given in arguments.items():
        if _name(key) in FILTERS:
            for one in given if isinstance(given, list | tuple) else [given]:
                value = _text(one, 1).replace('"', " ").strip()
                if re.search(r"[\s,;()]", value):
                    yield f'{_name(key)}:"{value}"'
                elif value:
                    yield f"{_name(key)}:{value}"


def _name(key: object) -> str:
    """`from` is a keyword in Python, so some hosts' models write `from_`."""
    return key.lower().strip("_: ") if isinstance(key, str) else ""
