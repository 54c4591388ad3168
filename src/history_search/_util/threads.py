"""Sync and async from one piece of code. asyncio is imported late: it would be a third of the start-up time."""

import inspect
from collections.abc import Awaitable, Callable, Coroutine
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeAlias, TypeVar

from ..errors import InvalidInput

_P = ParamSpec("_P")
_S = TypeVar("_S")
_R = TypeVar("_R")

Call: TypeAlias = Callable[..., Awaitable[Any]]
"""Calls a function that blocks or is async: `call_in_thread` for an async caller, `call_here` for a sync one."""


async def call_in_thread(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    import asyncio

    if inspect.iscoroutinefunction(function):
        return await function(*args, **kwargs)
    result = await asyncio.to_thread(function, *args, **kwargs)
    return await result if isinstance(result, Awaitable) else result


async def call_here(function: Callable[..., Any], /, *args: Any) -> Any:
    """Never suspends, so a coroutine that awaits nothing else can be given to `run_now`."""
    result = function(*args)
    if not isinstance(result, Awaitable):
        return result
    import asyncio

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        getattr(result, "close", str)()
        raise InvalidInput("this source is async and a loop is running: use `await tool.acall` or `asearch`")

    async def wait() -> Any:
        return await result

    return asyncio.run(wait())


def run_now(coroutine: Coroutine[Any, Any, _R]) -> _R:
    try:
        coroutine.send(None)
    except StopIteration as done:
        result: _R = done.value
        return result
    raise AssertionError("a sync call suspended")


def threaded(method: Callable[Concatenate[_S, _P], _R]) -> Callable[Concatenate[_S, _P], Coroutine[Any, Any, _R]]:
    """The method as a coroutine that runs it on a worker thread."""

    @wraps(method)
    async def twin(self: _S, /, *args: _P.args, **kwargs: _P.kwargs) -> _R:
        result: _R = await call_in_thread(getattr(self, method.__name__), *args, **kwargs)
        return result

    return twin
