"""Makes `fork()` wait for a quiet moment. A child inherits SQLite's record of its locks, but not the locks."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol
from weakref import WeakSet

from .base import WAIT_SECONDS


class Pool(Protocol):
    def close_idle(self) -> None: ...


class _Gate:
    """Threads use SQLite inside `no_fork()`. A fork shuts the gate, waits for them to leave and closes idle files."""

    def __init__(self) -> None:
        self._reset()
        self._pools: WeakSet[Pool] = WeakSet()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(before=self._shut, after_in_parent=self._open, after_in_child=self._reset)

    def close_at_fork(self, pool: Pool) -> None:
        with self._changed:
            self._pools.add(pool)

    @contextmanager
    def no_fork(self) -> Iterator[None]:
        thread = threading.get_ident()
        with self._changed:
            self._changed.wait_for(lambda: not self._forks or thread in self._inside)
            inside = self._inside  # If this very thread forks, the child gets a new list.
            inside.append(thread)
        try:
            yield
        finally:
            with self._changed:
                inside.remove(thread)
                self._changed.notify_all()

    def _shut(self) -> None:
        self._changed.acquire()
        self._forks += 1
        self._changed.wait_for(lambda: {*self._inside} <= {threading.get_ident()}, WAIT_SECONDS)
        for pool in self._pools:
            pool.close_idle()

    def _open(self) -> None:
        self._forks -= 1
        self._changed.notify_all()
        self._changed.release()

    def _reset(self) -> None:
        self._changed = threading.Condition()
        self._inside: list[int] = []
        self._forks = 0


gate = _Gate()
