"""Lets work on a thread stop once the task that awaits it has been cancelled."""

import threading
from contextvars import ContextVar

cancelled: ContextVar[threading.Event | None] = ContextVar("history_search_cancelled", default=None)
"""On a worker thread: an event that is set when nobody waits for the result any more."""


class Cancelled(BaseException):
    """Like asyncio's own, not an `Exception`, so that no handler takes it for a failure of the store."""


def check_cancelled() -> None:
    """Call this in long loops: once for each block or message, not for each word. It takes about 50 ns."""
    event = cancelled.get()
    if event is not None and event.is_set():
        raise Cancelled
