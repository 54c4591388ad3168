"""The headers of a branch's hidden messages: what filters are applied to. Cached while they stay true."""

from array import array
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import compress
from sys import getsizeof

from .._util.cache import Cache
from .._util.cancellation import check_cancelled
from ..chat.header import Header, header_of
from ..chat.history import History

CACHED_AS = "headers"

_HEADER_BYTES = 250
"""What one distinct header takes besides its names: its tuples, its date and its entry in the dictionary."""


class Headers:
    """A header for each position. Few are distinct, so each is kept once, and a question is put to it once."""

    def __init__(self) -> None:
        self._codes: dict[Header | None, int] = {None: 0}
        self._by_position = array("I")

    def __len__(self) -> int:
        return len(self._by_position)

    def extend(self, headers: Iterable[Header | None]) -> None:
        codes = self._codes
        for header in headers:
            check_cancelled()
            self._by_position.append(codes.setdefault(header, len(codes)))

    def put(self, position: int, header: Header | None) -> None:
        self._by_position[position] = self._codes.setdefault(header, len(self._codes))

    def first(self, count: int) -> "Headers":
        """A copy of the first `count`."""
        copy = Headers()
        copy._codes, copy._by_position = dict(self._codes), self._by_position[:count]
        return copy

    def where(self, passes: Callable[[Header], bool]) -> list[int]:
        """The positions whose header passes, in order."""
        verdicts = [header is not None and passes(header) for header in self._codes]
        return list(compress(range(len(self)), map(verdicts.__getitem__, self._by_position)))

    def counts(self) -> dict[Header, int]:
        """How many positions have each header."""
        distinct = list(self._codes)
        return {header: count for code, count in Counter(self._by_position).items() if (header := distinct[code])}

    def size(self) -> int:
        names = (name for header in self._codes if header for name in (header.role, header.author or "", *header.tools))
        return self._by_position.itemsize * len(self) + _HEADER_BYTES * len(self._codes) + sum(map(getsizeof, names))


def hidden_headers(history: History, whole: Headers) -> Headers:
    """Those of the hidden parts alone, given those of the whole messages."""
    scope = history.scope
    headers = whole.first(scope.stop)
    for position in scope.kept:
        headers.put(position, None)
    for position, message in history.messages(filter(scope.hides, scope.kept)).items():
        headers.put(position, header_of(scope.hidden_part(position, message)))
    return headers


def cached_headers(history: History, cache: Cache, chat_id: str, erasures: int) -> Headers:
    """Of whole messages, from the root to the end of the scope or further. They outlast a change of the scope."""
    stop = history.scope.stop
    stamp, headers = cache.get(chat_id, CACHED_AS) or (None, Headers())
    if stamp is None or stamp != history.stamp(len(headers)):
        cache.discard(chat_id, CACHED_AS)
        headers = Headers()
    if len(headers) < stop:
        headers = headers.first(len(headers))  # Other threads may be reading the cached one.
        headers.extend(history.headers(len(headers), stop))
        stamp = history.stamp(stop)
        if stamp is not None:
            cache.put(chat_id, CACHED_AS, (stamp, headers), headers.size(), erasures=erasures)
    return headers
