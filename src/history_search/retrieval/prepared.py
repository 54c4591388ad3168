"""The hidden part of a branch as the engine's corpus: prepared once, and kept in the cache while it stays true."""

from bisect import bisect_right
from collections.abc import Iterator

from .._util.cache import Cache
from ..chat.history import History
from ..chat.readable import document
from ..engine import Block, prepare
from ..engine.blocks import BLOCK_BYTES


class PreparedHistory:
    """The cache holds whole messages from the root on. The scope is applied to them anew by each search."""

    def __init__(self, history: History, cache: Cache, chat_id: str, erasures: int) -> None:
        self._history, self._cache, self._chat_id, self._erasures = history, cache, chat_id, erasures
        self._held: list[Block] = []
        scope = history.scope
        partly_seen = history.messages(position for position, parts in scope.kept.items() if parts is not None)
        self._remainders = {
            position: block
            for position, message in partly_seen.items()
            for block in prepare([(position, document(scope.hidden_part(position, message)))])
        }

    def blocks(self) -> Iterator[Block]:
        scope = self._history.scope
        kept = sorted(scope.kept)
        for block in self._whole_messages():
            first, last = block.positions[0], block.positions[-1]
            inside = kept[bisect_right(kept, first - 1) : bisect_right(kept, last)]
            if last < scope.stop and not inside:
                yield block
            elif first < scope.stop:
                entries = [entry for entry in block.entries() if entry[0] < scope.stop and entry[0] not in scope.kept]
                entries += [
                    entry for at in inside if at in self._remainders for entry in self._remainders[at].entries()
                ]
                if entries:
                    yield Block.of(sorted(entries))

    def document(self, position: int) -> bytes:
        if position in self._remainders:
            return self._remainders[position].document(position)
        if self._held and position <= self._held[-1].positions[-1]:
            index = bisect_right(self._held, position, key=lambda block: block.positions[0])
            return self._held[index - 1].document(position)
        return next(prepare([(position, document(self._history.messages([position])[position]))])).document(position)

    def _whole_messages(self) -> Iterator[Block]:
        history, stop = self._history, self._history.scope.stop
        stamp, start, cached = self._cache.get(self._chat_id, "text") or (None, 0, ())
        if stamp is None or stamp != history.stamp(start):
            self._cache.discard(self._chat_id, "text")
            start, cached = 0, ()
        self._held = held = list(cached)
        del cached
        if start < stop and held and held[-1].size < BLOCK_BYTES // 2:
            start = held.pop().positions[0]  # Or a sliding window would add a tiny block on every turn.
        yield from list(held)
        if start >= stop:
            return
        # Of a chat larger than the cache, the beginning is kept and the rest is streamed.
        size, covered = sum(block.size for block in held), stop
        for block in prepare(enumerate(history.documents(start, stop), start)):
            if covered == stop and size + block.size <= self._cache.limit:
                held.append(block)
                size += block.size
            else:
                covered = min(covered, block.positions[0])
            yield block
        if held and (stamp := history.stamp(covered)) is not None:
            self._cache.put(self._chat_id, "text", (stamp, covered, tuple(held)), size, erasures=self._erasures)
