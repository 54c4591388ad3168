"""A cache bounded in bytes, from which a chat can be struck out in the whole process."""

import os
import threading
from collections import OrderedDict
from typing import Any
from weakref import WeakSet

ENTRY_BYTES = 1_000
"""What an entry takes beside its value's own size: its key, its place in the order, and the token that dates it."""


class Cache:
    """Holds one value for each chat and purpose; the least recently used go first."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.size = 0
        self.erasures = 0
        self._entries: OrderedDict[tuple[str, str], tuple[Any, int]] = OrderedDict()
        self._purposes: dict[str, list[str]] = {}
        with _lock:
            _caches.add(self)

    @property
    def room(self) -> int:
        """The size of the largest value that it can hold."""
        return self.limit - ENTRY_BYTES

    def get(self, chat_id: str, purpose: str) -> Any:
        with _lock:
            if (chat_id, purpose) not in self._entries:
                return None
            self._entries.move_to_end((chat_id, purpose))
            return self._entries[chat_id, purpose][0]

    def put(self, chat_id: str, purpose: str, value: Any, size: int, *, erasures: int) -> None:
        """Keep the value, unless something was forgotten since `erasures` was read: it may hold that text."""
        with _lock:
            self._remove(chat_id, purpose)
            if size > self.room or erasures != self.erasures:
                return
            self._entries[chat_id, purpose] = (value, size + ENTRY_BYTES)
            self._purposes.setdefault(chat_id, []).append(purpose)
            self.size += size + ENTRY_BYTES
            while self.size > self.limit:
                self._remove(*next(iter(self._entries)))

    def discard(self, chat_id: str, purpose: str | None = None) -> None:
        """With no purpose, all that it holds of the chat."""
        with _lock:
            if purpose is None:
                self._remove_chat(chat_id)
            else:
                self._remove(chat_id, purpose)

    def _remove_chat(self, chat_id: str) -> None:
        for purpose in list(self._purposes.get(chat_id, ())):
            self._remove(chat_id, purpose)

    def _remove(self, chat_id: str, purpose: str) -> None:
        if (chat_id, purpose) not in self._entries:
            return
        _, size = self._entries.pop((chat_id, purpose))
        self.size -= size
        self._purposes[chat_id].remove(purpose)
        if not self._purposes[chat_id]:
            del self._purposes[chat_id]


def erase_everywhere(chat_id: str) -> None:
    """Drop the chat from every cache of this process. Other processes notice when they next search it."""
    with _lock:
        for cache in _caches:
            cache.erasures += 1
            cache._remove_chat(chat_id)


def _after_fork() -> None:
    global _lock
    if _lock.locked():  # By a thread that the child doesn't have, in the middle of a change.
        _lock = threading.Lock()
        for cache in _caches:
            cache._entries, cache._purposes, cache.size = OrderedDict(), {}, 0


_caches: WeakSet[Cache] = WeakSet()
_lock = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
