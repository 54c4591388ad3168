"""A cache bounded in bytes, from which a chat can be struck out in the whole process."""

import os
import threading
from typing import Any, TypeAlias
from weakref import WeakSet

from cachetools import LRUCache

ENTRY_BYTES = 1_000
"""What an entry takes beside its value's own size: its key, its place in the order, and the token that dates it."""

_Entries: TypeAlias = dict[str, tuple[Any, int]]
"""By purpose, a value and its size, the oldest first."""


class _ByChat(LRUCache[str, _Entries]):
    @staticmethod
    def getsizeof(value: _Entries) -> int:
        return sum(size for _, size in value.values())


class Cache:
    """Holds one value for each chat and purpose. The least recently used chats go first."""

    def __init__(self, limit: int) -> None:
        self.room = limit - ENTRY_BYTES
        """The size of the largest value that it can hold."""
        self.erasures = 0
        self._entries = _ByChat(limit)
        with _lock:
            _caches.add(self)

    @property
    def size(self) -> int:
        return int(self._entries.currsize)

    def get(self, chat_id: str, purpose: str) -> Any:
        with _lock:
            value, _ = self._entries.get(chat_id, {}).get(purpose, (None, 0))
            return value

    def put(self, chat_id: str, purpose: str, value: Any, size: int, *, erasures: int) -> None:
        """Keep the value, unless something was forgotten since `erasures` was read: it may hold that text."""
        with _lock:
            entries = self._entries.pop(chat_id, {})
            entries.pop(purpose, None)
            if size <= self.room and erasures == self.erasures:
                entries[purpose] = value, size + ENTRY_BYTES
            while _ByChat.getsizeof(entries) > self._entries.maxsize:
                del entries[next(iter(entries))]
            if entries:
                self._entries[chat_id] = entries

    def discard(self, chat_id: str, purpose: str | None = None) -> None:
        """With no purpose, all that it holds of the chat."""
        with _lock:
            entries = self._entries.pop(chat_id, {})
            if purpose is not None:
                entries.pop(purpose, None)
                if entries:
                    self._entries[chat_id] = entries


def erase_everywhere(chat_id: str) -> None:
    """Drop the chat from every cache of this process. Other processes notice when they next search it."""
    with _lock:
        for cache in _caches:
            cache.erasures += 1
            cache._entries.pop(chat_id, None)


def _after_fork() -> None:
    global _lock
    if _lock.locked():  # By a thread that the child doesn't have, in the middle of a change.
        _lock = threading.Lock()
        for cache in _caches:
            cache._entries = _ByChat(cache._entries.maxsize)


_caches: WeakSet[Cache] = WeakSet()
_lock = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
