"""The headers of a branch's hidden messages: what filters are applied to. Cached while they stay true."""

from __future__ import annotations

from array import array
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from datetime import date
from itertools import compress
from sys import getsizeof
from typing import Generic, TypeVar

from .._util.cache import Cache
from .._util.cancellation import check_cancelled
from ..chat.header import Header, Sender, sender_of
from ..chat.history import History

_PURPOSE = "headers"

_VALUE_BYTES = 200
"""About what a distinct sender or day takes besides its names: its objects, and its entry in the dictionary."""

_T = TypeVar("_T", bound=Hashable)


@dataclass(slots=True)
class _Column(Generic[_T]):
    """A value for each position. Few are distinct, so each is kept once, and a question is put to it once."""

    codes: dict[_T, int] = field(default_factory=dict)
    by_position: array[int] = field(default_factory=lambda: array("I"))

    def code(self, value: _T) -> int:
        return self.codes.setdefault(value, len(self.codes))

    def first(self, count: int) -> _Column[_T]:
        return _Column(dict(self.codes), self.by_position[:count])

    def verdicts(self, passes: Callable[[_T], bool]) -> int:
        """A byte for each position, 1 where its value passes; as one number, so that two can be combined with `&`."""
        by_code = [passes(value) for value in self.codes]
        if all(by_code) or not any(by_code):
            return int.from_bytes(bytes(by_code[:1]) * len(self.by_position))
        return int.from_bytes(bytes([by_code[code] for code in self.by_position]))

    def size(self) -> int:
        return getsizeof(self.by_position) + _VALUE_BYTES * len(self.codes)


@dataclass(slots=True)
class Headers:
    """A header for each position from the root on."""

    _senders: _Column[Sender | None] = field(default_factory=_Column)
    _days: _Column[date | None] = field(default_factory=_Column)

    def __len__(self) -> int:
        return len(self._days.by_position)

    def extend(self, headers: Iterable[Header]) -> None:
        for sender, day in headers:
            check_cancelled()
            self._senders.by_position.append(self._senders.code(sender))
            self._days.by_position.append(self._days.code(day))

    def set_sender(self, position: int, sender: Sender | None) -> None:
        self._senders.by_position[position] = self._senders.code(sender)

    def first(self, count: int) -> Headers:
        """A copy of the first `count`."""
        return Headers(self._senders.first(count), self._days.first(count))

    def where(
        self, sender: Callable[[Sender], bool] = lambda _: True, day: Callable[[date | None], bool] = lambda _: True
    ) -> frozenset[int]:
        """The positions that have something to show, and whose sender and day both pass."""
        passing = self._days.verdicts(day)
        if passing:
            passing &= self._senders.verdicts(lambda one: one is not None and sender(one))
        return frozenset(compress(range(len(self)), passing.to_bytes(len(self)))) if passing else frozenset()

    def senders(self) -> dict[Sender, int]:
        """With how many messages each has."""
        distinct = list(self._senders.codes)
        return {one: count for code, count in Counter(self._senders.by_position).items() if (one := distinct[code])}

    def size(self) -> int:
        names = (name for sender in self._senders.codes if sender for name in sender.names)
        return self._senders.size() + self._days.size() + sum(map(getsizeof, names))


def hidden_headers(history: History, whole: Headers) -> Headers:
    """Those of the hidden parts alone, given those of the whole messages."""
    scope = history.scope
    headers = whole.first(scope.stop)
    for position in scope.kept:
        headers.set_sender(position, None)
    for position, message in history.messages(filter(scope.hides, scope.kept)).items():
        headers.set_sender(position, sender_of(scope.hidden_part(position, message)))
    return headers


def cached_headers(history: History, cache: Cache, chat_id: str, erasures: int) -> Headers:
    """Of whole messages, from the root to the end of the scope or further. They outlast a change of the scope."""
    stop = history.scope.stop
    stamp, headers = cache.get(chat_id, _PURPOSE) or (None, Headers())
    if stamp is None or stamp != history.stamp(len(headers)):
        cache.discard(chat_id, _PURPOSE)
        headers = Headers()
    if len(headers) < stop:
        headers = headers.first(len(headers))  # Other threads may be reading the cached one.
        headers.extend(history.headers(len(headers), stop))
        stamp = history.stamp(stop)
        if stamp is not None:
            cache.put(chat_id, _PURPOSE, (stamp, headers), headers.size(), erasures=erasures)
    return headers
