"""Whatever arguments a model sent → the text of one query."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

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


def _text(value: object, depth: int, *, is_query: bool = False) -> str:
    """`is_query`: the value came under the name `query`, so JSON in it may be what the model is looking for."""
    if not depth or value is None or isinstance(value, bool):
        return ""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, str):
        return _decoded(value, depth - 1, is_query=is_query)
    if isinstance(value, Mapping):
        # The filters go first, so that they outlast the cut of a very long query.
        return " ".join([*_filters(value), _query(value, depth)]).strip()
    if isinstance(value, list | tuple):
        return ", ".join(filter(None, (_text(item, depth - 1, is_query=is_query) for item in value)))
    with suppress(Exception):  # An int too long to print, or any object at all.
        return str(int(value) if isinstance(value, float) and value.is_integer() else value)
    return ""


def _decoded(text: str, depth: int, *, is_query: bool) -> str:
    """JSON is the tool's arguments, as in {"q": "port"}, or else words to look for, as in {"retry": true}."""
    if text.lstrip()[:1] not in ("{", "["):
        return text
    try:
        value = json.loads(text, parse_float=_Number, parse_int=_Number, strict=False)
    except (ValueError, RecursionError):
        return text
    if not isinstance(value, dict) or any(_name(key) == "query" for key in value):
        return _text(value, depth)
    if is_query or all(isinstance(item, bool) for item in value.values()):
        return " ".join(_words(value, depth))
    return _text(value, depth)


def _words(value: object, depth: int) -> Iterator[str]:
    """The keys and values of decoded JSON."""
    if isinstance(value, dict):
        value = [item for pair in value.items() for item in pair]
    if isinstance(value, list):
        for item in value if depth else ():
            yield from _words(item, depth - 1)
    else:
        yield value if isinstance(value, str) else json.dumps(value)


def _query(arguments: Mapping[Any, object], depth: int) -> str:
    """The value of `query`, or if the model named it otherwise, the values that may be it."""
    named = [value for key, value in arguments.items() if _name(key) == "query"]
    if named:
        return _text(named, depth, is_query=True)
    others = [value for key, value in arguments.items() if _name(key) not in FILTERS]
    # Beside a misnamed query or a filter, a number is some `limit` that the model made up.
    worded = [value for value in others if not isinstance(value, int | float | _Number)]
    has_filters = len(others) < len(arguments)
    return _text(worded if worded or has_filters else others, depth)


def _filters(arguments: Mapping[Any, object]) -> Iterator[str]:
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
