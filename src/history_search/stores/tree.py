"""The shape of a chat. Messages are numbered from 1 as they arrive, and each follows the last unless it forks."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from typing import NamedTuple

ROOT = 0
"""The parent of every first message."""


class _Run(NamedTuple):
    """A stretch of consecutive numbers, from one fork to the next."""

    start: int
    parent: int
    """The message that `start` follows."""
    depth: int
    """That message's depth."""
    above: int
    """The run that holds that message."""
    level: int
    """How many runs lie above."""
    jump: int
    """A run further above. These are skew-binary jump pointers: any run above is O(log n) steps away."""


class Tree:
    """Answers from the forks alone, so the cost doesn't grow with the number of messages."""

    def __init__(self, forks: Iterable[tuple[int, int]] = ()) -> None:
        self._starts = [1]
        self._runs = [_Run(1, ROOT, 0, 0, 0, 0)]
        for seq, parent in forks:
            self.fork(seq, parent)

    def __len__(self) -> int:
        return len(self._runs) - 1

    @property
    def size(self) -> int:
        """In bytes, roughly."""
        return 400 * len(self._runs)

    @property
    def last_fork(self) -> int:
        return self._starts[-1]

    def copy(self) -> Tree:
        tree = Tree()
        tree._starts, tree._runs = self._starts.copy(), self._runs.copy()
        return tree

    def fork(self, seq: int, parent: int) -> None:
        index = self._index(parent)
        above = self._runs[index]
        far = self._runs[above.jump]
        has_equal_jumps = above.level - far.level == far.level - self._runs[far.jump].level
        jump = far.jump if has_equal_jumps else index
        self._runs.append(_Run(seq, parent, self.depth(parent), index, above.level + 1, jump))
        self._starts.append(seq)

    def parent(self, seq: int) -> int:
        run = self._runs[self._index(seq)]
        return run.parent if seq == run.start else seq - 1

    def depth(self, seq: int) -> int:
        """The message's place on its branch, counted from 1."""
        run = self._runs[self._index(seq)]
        return run.depth + seq - run.start + 1

    def ancestor(self, seq: int, depth: int) -> int:
        """The message at that depth on the way from the root to `seq`."""
        if depth <= 0:
            return ROOT
        run = self._runs[self._index(seq)]
        while depth <= run.depth:
            far = self._runs[run.jump]
            run = far if depth <= far.depth else self._runs[run.above]
        return run.start + depth - run.depth - 1

    def leads_to(self, earlier: int, later: int) -> bool:
        """Whether `earlier` is on the branch that ends at `later`, the end included."""
        return earlier <= later and self.ancestor(later, min(self.depth(earlier), self.depth(later))) == earlier

    def shared_depth(self, one: int, other: int) -> int:
        """How many messages the branches that end at these two have in common."""
        depths = range(1, min(self.depth(one), self.depth(other)) + 1)
        return bisect_left(depths, True, key=lambda depth: self.ancestor(one, depth) != self.ancestor(other, depth))

    def path(self, head: int, start: int, stop: int) -> list[int]:
        """The messages at positions `start` to `stop` (from 0, `stop` left out) of the branch that ends at `head`."""
        stretches = []
        seq = self.ancestor(head, stop)
        while stop > start:
            run = self._runs[self._index(seq)]
            count = min(seq - run.start + 1, stop - start)
            stretches.append(range(seq - count + 1, seq + 1))
            stop, seq = stop - count, run.parent
        return [seq for stretch in reversed(stretches) for seq in stretch]

    def _index(self, seq: int) -> int:
        return max(bisect_right(self._starts, seq) - 1, 0)
