"""The shape of a chat. Messages are numbered from 1 as they arrive, and each follows the last unless it forks."""

from bisect import bisect_right
from collections.abc import Iterable

ROOT = 0
"""The parent of every first message."""


class Tree:
    """Answers from the forks alone, so the cost doesn't grow with the number of messages."""

    def __init__(self, forks: Iterable[tuple[int, int]] = ()) -> None:
        # A run is a stretch of consecutive numbers: its first message, that one's parent, and the parent's depth.
        self._starts = [1]
        self._parents = [ROOT]
        self._depths = [0]
        for seq, parent in forks:
            self.fork(seq, parent)

    def fork(self, seq: int, parent: int) -> None:
        self._depths.append(self.depth(parent))
        self._starts.append(seq)
        self._parents.append(parent)

    def parent(self, seq: int) -> int:
        run = self._run(seq)
        return self._parents[run] if seq == self._starts[run] else seq - 1

    def children(self, seq: int, last: int) -> list[int]:
        """Newest first, of the messages up to number `last`."""
        forks = {start for start, parent in zip(self._starts, self._parents, strict=True) if parent == seq}
        return sorted(
            (child for child in {*forks, seq + 1} if child <= last and self.parent(child) == seq), reverse=True
        )

    def depth(self, seq: int) -> int:
        """The message's place on its branch, counted from 1."""
        run = self._run(seq)
        return self._depths[run] + seq - self._starts[run] + 1

    def ancestor(self, seq: int, depth: int) -> int:
        """The message at that depth on the way from the root to `seq`."""
        run = self._run(seq)
        while run and depth <= self._depths[run]:
            run = self._run(self._parents[run])
        return self._starts[run] + depth - self._depths[run] - 1

    def leads_to(self, earlier: int, later: int) -> bool:
        """Whether `earlier` is on the branch that ends at `later`, the end included."""
        depth = self.depth(earlier)
        return depth <= self.depth(later) and self.ancestor(later, depth) == earlier

    def path(self, head: int, start: int, stop: int) -> list[int]:
        """The messages at positions `start` to `stop` (from 0, `stop` left out) of the branch that ends at `head`."""
        runs = []
        seq = self.ancestor(head, stop)
        while stop > start:
            run = self._run(seq)
            count = min(seq - self._starts[run] + 1, stop - start)
            runs.append(range(seq - count + 1, seq + 1))
            stop, seq = stop - count, self._parents[run]
        return [seq for run in reversed(runs) for seq in run]

    def _run(self, seq: int) -> int:
        return max(bisect_right(self._starts, seq) - 1, 0)
