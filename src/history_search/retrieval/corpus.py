"""The hidden part of a branch as the engine's corpus: prepared once, and kept in the cache while it stays true."""

from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import compress
from typing import NamedTuple

from .._util.cache import Cache
from ..chat.history import History, Searched, searched
from ..chat.messages import Message
from ..engine import Block, prepare
from ..engine.blocks import BLOCK_BYTES
from ..engine.vocabulary import NewWords
from .requests import Filters

_BATCH = 100
"""Messages read at once: enough to spare round trips, and few enough to hold even if they are large."""


class _Prepared(NamedTuple):
    """The whole messages of a branch from its root up to `stop`. Each search applies its own scope to them."""

    stamp: Hashable | None = None
    stop: int = 0
    blocks: tuple[Block, ...] = ()
    vocabulary: tuple[NewWords, ...] = ()


class Corpus:
    """`erasures` is the cache's count from before the history was read. `purpose` tells apart histories of one chat."""

    def __init__(self, history: History, cache: Cache, chat_id: str, erasures: int, *, purpose: str = "text") -> None:
        self._history, self._cache, self._erasures = history, cache, erasures
        self._key = chat_id, purpose
        self._prepared: _Prepared = cache.get(*self._key) or _Prepared()
        if self._prepared.stamp is None or self._prepared.stamp != history.stamp(self._prepared.stop):
            cache.discard(*self._key)
            self._prepared = _Prepared()
        partly_seen = [position for position, parts in history.scope.kept.items() if parts is not None]
        self._remainders = {
            position: block
            for position, text in self._documents(partly_seen).items()
            for block in prepare([(position, text)])
        }
        """The hidden parts of the messages that the model sees in part."""

    def blocks(self) -> Iterator[Block]:
        scope = self._history.scope
        kept = sorted(scope.kept)
        for block in self._whole_messages():
            first, last = block.positions[0], block.positions[-1]
            kept_inside = kept[bisect_left(kept, first) : bisect_right(kept, last)]
            if last < scope.stop and not kept_inside:
                yield block
            elif first < scope.stop and (hidden := self._hidden_part(block, kept_inside)):
                yield hidden

    def document(self, position: int) -> bytes:
        if position in self._remainders:
            return self._remainders[position].document(position)
        blocks = self._prepared.blocks
        if blocks and position <= blocks[-1].positions[-1]:
            index = bisect_right(blocks, position, key=lambda block: block.positions[0])
            return blocks[index - 1].document(position)
        return next(prepare(self._documents([position]).items())).document(position)

    def texts(self, positions: Iterable[int]) -> dict[int, str]:
        return {position: text for position, (text, _, _) in self._documents(positions).items()}

    def vocabulary(self) -> Sequence[NewWords]:
        return self._prepared.vocabulary

    def keep_vocabulary(self, vocabulary: Sequence[NewWords]) -> None:
        """In a full cache it takes the room of the last blocks, which cost less to make again."""
        room = self._cache.room - _size(vocabulary)
        if room < 0:
            return
        stamp, stop, blocks, _ = self._prepared
        while _size(blocks) > room:
            stop, blocks = blocks[-1].positions[0], blocks[:-1]
        if stop != self._prepared.stop:
            stamp = self._history.stamp(stop)
        self._keep(_Prepared(stamp, stop, blocks, tuple(vocabulary)))

    def _stream(self, start: int, stop: int) -> Iterator[tuple[int, Searched]]:
        return enumerate(self._history.documents(start, stop), start)

    def _messages(self, positions: Iterable[int]) -> dict[int, Message]:
        return self._history.messages(positions)

    def _documents(self, positions: Iterable[int]) -> dict[int, Searched]:
        hidden_part = self._history.scope.hidden_part
        messages = self._messages(positions)
        return {position: searched(hidden_part(position, message)) for position, message in messages.items()}

    def _hidden_part(self, block: Block, kept_inside: list[int]) -> Block | None:
        scope = self._history.scope
        entries = [entry for entry in block.entries() if entry[0] < scope.stop and entry[0] not in scope.kept]
        remainders = [self._remainders[position] for position in kept_inside if position in self._remainders]
        entries += [entry for remainder in remainders for entry in remainder.entries()]
        camel_starts = b" ".join(one.camel_starts for one in (block, *remainders))
        return Block.of(sorted(entries), camel_starts) if entries else None

    def _whole_messages(self) -> Iterator[Block]:
        start, stop = self._prepared.stop, self._history.scope.stop
        held = list(self._prepared.blocks)
        if start >= stop:
            yield from held
            return
        if held and held[-1].size < BLOCK_BYTES // 2:
            start = held.pop().positions[0]  # Or a sliding window would add a tiny block on every turn.
        yield from list(held)
        # Of a chat larger than the cache, the beginning is kept and the rest is streamed.
        room = self._cache.room - _size(held) - _size(self._prepared.vocabulary)
        covered = stop
        for block in prepare(self._stream(start, stop)):
            room -= block.size
            if room >= 0:
                held.append(block)
            else:
                covered = min(covered, block.positions[0])
            yield block
        self._keep(_Prepared(self._history.stamp(covered), covered, tuple(held), self._prepared.vocabulary))

    def _keep(self, prepared: _Prepared) -> None:
        self._prepared = prepared
        size = _size(prepared.blocks) + _size(prepared.vocabulary)
        if size and prepared.stamp is not None:
            self._cache.put(*self._key, prepared, size, erasures=self._erasures)


class NarrowedCorpus(Corpus):
    """With only the named senders' parts, so that `from:ping` misses another tool's result in the same message."""

    def __init__(self, whole: Corpus, filters: Filters) -> None:
        self._whole, self._filters = whole, filters
        chat_id, _ = whole._key
        purpose = f"text from {sorted(filters.senders)}"
        super().__init__(whole._history, whole._cache, chat_id, whole._erasures, purpose=purpose)

    def _stream(self, start: int, stop: int) -> Iterator[tuple[int, Searched]]:
        theirs: list[int] = []
        for block in self._whole._whole_messages():
            theirs += compress(block.positions, block.headers.each(self._filters.is_sender))
        theirs = [position for position in theirs if start <= position < stop]
        for first in range(0, len(theirs), _BATCH):
            for position, message in self._messages(theirs[first : first + _BATCH]).items():
                yield position, searched(message)

    def _messages(self, positions: Iterable[int]) -> dict[int, Message]:
        messages = self._history.messages(positions)
        return {position: self._filters.their_parts(message) for position, message in messages.items()}


def _size(pieces: Iterable[Block | NewWords]) -> int:
    return sum(piece.size for piece in pieces)
