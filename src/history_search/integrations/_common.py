"""What every framework integration needs and no framework provides."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from .. import HistorySearch, InvalidInput
from ..host import TOOL_NAME, Searchable


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import of the framework into one line that says what to install."""
    try:
        yield
    except ImportError as error:
        raise ImportError(f"{error}: run `pip install 'history-search[{extra}]'`", name=error.name) from None


def as_search(target: Searchable, **functions: object) -> HistorySearch:
    """Accept an address, a store, a source or a `HistorySearch`, and refuse a wrong option before the first run."""
    for name, function in functions.items():
        if function is not None and not callable(function):
            raise InvalidInput(f"{name}= takes a function, not a {type(function).__name__}")
    return target if isinstance(target, HistorySearch) else HistorySearch(target)


def report(problem: str) -> None:
    """A set-up that works but misses something. Python shows each such warning once, not on every turn."""
    warnings.warn(f"history-search: {problem}", stacklevel=2)


def name_taken() -> InvalidInput:
    return InvalidInput(
        f"the agent has another tool named {TOOL_NAME!r}: remove or rename it, as history-search adds its own"
    )
