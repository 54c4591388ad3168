"""Async callers of sync code, and their cancellation. asyncio is imported late: it is a third of the start-up time."""

from __future__ import annotations

import os
import threading
from collections.abc import Awaitable, Callable, Coroutine
from contextvars import ContextVar, copy_context
from functools import cache, partial, wraps
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from ..errors import InvalidInput

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from concurrent.futures import ThreadPoolExecutor

_P = ParamSpec("_P")
_S = TypeVar("_S")
_R = TypeVar("_R")

_callers_loop: ContextVar[AbstractEventLoop | None] = ContextVar("history_search_callers_loop", default=None)

_THREADS = 32

POLL_SECONDS = 0.02
"""How soon a thread that waits for the app's code notices a cancellation."""


async def run_in_thread(work: Callable[[], _R], *, may_wait_for_loop: bool) -> _R:
    """Run `work` on a thread. If this task is cancelled, `check_cancelled` raises there.

    The threads are ours, so a store that hangs never takes the app's. Work that may call `resolve` gets one of its
    own: enough such calls at once would fill a pool, and then wait for coroutines that need it too.
    """
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    loop, context, abandoned = asyncio.get_running_loop(), copy_context(), threading.Event()
    context.run(_callers_loop.set, loop)
    context.run(cancelled.set, abandoned)
    executor = ThreadPoolExecutor(1, "history-search") if may_wait_for_loop else _pool(os.getpid())
    try:
        return await loop.run_in_executor(executor, context.run, work)
    except asyncio.CancelledError:
        abandoned.set()
        raise
    finally:
        if may_wait_for_loop:
            executor.shutdown(wait=False)


def resolve(value: _R | Awaitable[_R]) -> _R:
    """The result of an app's function, plain or async. Under `run_in_thread`, it is awaited on the caller's loop."""
    if not isinstance(value, Awaitable):
        return value
    import asyncio
    from concurrent.futures import wait

    if _is_on_a_loop():
        if isinstance(value, Coroutine):
            value.close()
        raise InvalidInput("the source or rerank= is async and a loop is running: use `await tool.acall` or `asearch`")
    loop = _callers_loop.get()
    if loop is None:
        return asyncio.run(_awaited(value))
    future = asyncio.run_coroutine_threadsafe(_awaited(value), loop)
    try:
        while wait([future], POLL_SECONDS).not_done and not future.cancelled():
            check_cancelled()
        return future.result()
    finally:
        future.cancel()


async def finish_in_thread(work: Callable[[], _R]) -> _R:
    """Run `work` on one of our threads. Once begun, it runs to its end even if this task is cancelled."""
    import asyncio

    return await asyncio.get_running_loop().run_in_executor(_pool(os.getpid()), copy_context().run, work)


def threaded(method: Callable[Concatenate[_S, _P], _R]) -> Callable[Concatenate[_S, _P], Coroutine[Any, Any, _R]]:
    """The method as a coroutine that runs it with `finish_in_thread`."""

    @wraps(method)
    async def twin(self: _S, /, *args: _P.args, **kwargs: _P.kwargs) -> _R:
        work: Callable[[], _R] = partial(getattr(self, method.__name__), *args, **kwargs)
        return await finish_in_thread(work)

    return twin


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One for each process, since a forked child has none of its parent's threads."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(_THREADS, "history-search")


async def _awaited(awaitable: Awaitable[_R]) -> _R:
    return await awaitable


def _is_on_a_loop() -> bool:
    import asyncio

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


cancelled: ContextVar[threading.Event | None] = ContextVar("history_search_cancelled", default=None)
"""On a worker thread: an event that is set when nobody waits for the result any more."""


class Cancelled(BaseException):
    """Like asyncio's own, not an `Exception`, so that no handler takes it for a failure of the store."""


def check_cancelled() -> None:
    """Call this in long loops: once for each block or message, not for each word. It takes about 50 ns."""
    event = cancelled.get()
    if event is not None and event.is_set():
        raise Cancelled
