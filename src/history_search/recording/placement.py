"""Where a list goes on from: the named rules of docs/recording.md, in their order."""

from collections.abc import Iterator

from ..stores.tree import ROOT
from .comparison import Comparison
from .reading import NEARBY, Reading, read_back

_ENTRIES_TRIED = 32
"""Of the known entries at a list's end. A list that cannot be placed by these is all stock phrases."""


class Placement:
    """`after` is the message that the host named, if any. Otherwise the last turn is the chat's head."""

    def __init__(self, comparison: Comparison, after: int | None) -> None:
        self._comparison, self._entries = comparison, comparison.entries
        self._chat, self._tree = comparison.chat, comparison.chat.tree
        self._is_told = after is not None
        self.last_turn = self._chat.head if after is None else after
        self._before = self._chat.scope(self.last_turn)
        self._messages = [at for at, is_summary in enumerate(comparison.is_summary) if not is_summary]
        self._summaries = [at for at, is_summary in enumerate(comparison.is_summary) if is_summary]

    def find(self) -> tuple[Reading, int]:
        """The stored messages that the list holds, and the one that its new messages follow."""
        reading = self._known_messages()
        for rule in (self._behind_a_summary, self._dropped_reminder, self._nothing_shared):
            if (parent := rule(reading)) is not None:
                return reading, parent
        return reading, reading.seq

    # Which stored messages the list holds

    def _known_messages(self) -> Reading:
        continued = max(self._continuations(), key=self._merit, default=None)
        if continued and self._holds_all_of_the_last_turn(continued):
            return continued
        others = list(self._other_readings())
        if self._is_told:
            others = [reading for reading in others if self._is_on_last_branch(reading.seq)] or (
                [] if continued else others
            )
        if continued:
            others = [reading for reading in others if self._beats(reading, continued)]
        return max(others, key=self._merit, default=continued or Reading())

    def _continuations(self) -> Iterator[Reading]:
        """Readings in which the list holds the last turn's last message."""
        ends = [at for at in self._messages[::-1] if self._is_or_shortens(at, self.last_turn)]
        for at in ends[:_ENTRIES_TRIED]:
            reading = read_back(self._comparison, at, self.last_turn, self._before)
            if reading and (reading.tail_evidence or self._opens_the_list(reading)):
                yield reading
                if reading.tail_evidence:
                    return

    def _other_readings(self) -> Iterator[Reading]:
        """Readings that end elsewhere: after an edit, a regeneration, a resumed history or a change of tab."""
        tried: set[tuple[int, int]] = set()
        for at, seq in self._ends_to_try():
            reading = None if (at, seq) in tried else read_back(self._comparison, at, seq, self._before)
            if reading and self._is_believable(reading):
                tried.update((at, seq) for at, seq in reading.places.items() if at >= reading.tail_start)
                yield reading

    def _ends_to_try(self) -> Iterator[tuple[int, int]]:
        known = (at for at in self._messages[::-1] if self._comparison.copies(at))
        for _, at in zip(range(_ENTRIES_TRIED), known, strict=False):
            yield from ((at, seq) for seq in self._comparison.copies(at))
        # Old copies of stock phrases are not looked up, so also walk on from where the last list began.
        for start in self._messages[:NEARBY]:
            for position in {0, self._before.stop}:
                if end := self._walk_on(start, position):
                    yield end

    def _walk_on(self, start: int, position: int) -> tuple[int, int] | None:
        end = None
        stop = min(position + len(self._entries) - start, self._tree.depth(self.last_turn))
        for at, seq in enumerate(self._tree.path(self.last_turn, position, stop), start):
            if not self._is_or_shortens(at, seq):
                break
            end = at, seq
        return end

    def _is_or_shortens(self, at: int, seq: int) -> bool:
        if self._comparison.is_same(at, seq):
            return True
        is_result = any(key.kind == "result" for key in self._entries[at].keys)
        return is_result and self._comparison.is_shortened(at, seq, was_answered=False)

    def _is_believable(self, reading: Reading) -> bool:
        """Stock phrases are found all over a chat, so on their own they must open the list, in a likely place."""
        if reading.tail_evidence:
            return True
        if not self._opens_the_list(reading) or self._comparison.is_acknowledgement(reading.end):
            return False
        if reading.end > reading.tail_start:
            return True
        parent = self._tree.parent(reading.seq)
        if parent == ROOT or any(parent in self._comparison.links(at) for at in self._summaries):
            return True
        return not self._has_new_summary() and self._a_window_began_after(parent, reading.seq)

    def _opens_the_list(self, reading: Reading) -> bool:
        """Whether only what hosts put before a window stands before the tail: a summary, kept prompts, a preamble."""
        comparison = self._comparison
        for at in self._messages:
            if at >= reading.tail_start:
                break
            if comparison.is_acknowledgement(at) or (at and comparison.is_summary[at - 1] and at < reading.tail_start):
                continue
            if at not in reading.places:
                if comparison.copies(at) and not comparison.is_masked(
                    at, self._tree.parent(reading.places[reading.tail_start]) or reading.seq
                ):
                    return False
            elif not self._entries[at].is_prompt or (
                not self._summaries and self._tree.parent(reading.places[at]) != ROOT
            ):
                return False
        return True

    def _holds_all_of_the_last_turn(self, reading: Reading) -> bool:
        """The usual turn: the last list, and then more."""
        start = self._tree.depth(reading.places[reading.tail_start]) - 1
        if any(self._comparison.copies(at) and self._comparison.is_distinct(at) for at in self._after(reading)):
            return (
                self._is_told
                and start <= self._before.stop < self._tree.depth(reading.seq)
                and self._opens_the_list(reading)
            )
        return start <= self._before.stop

    def _beats(self, other: Reading, continued: Reading) -> bool:
        """Whether another reading is better than going on from the last turn."""
        if other.evidence != continued.evidence:
            return other.evidence > continued.evidence and len(other.places) > len(continued.places)
        if not self._after(continued) or not self._is_a_cut(other):
            return False
        return len(other.places) >= len(continued.places)

    def _is_a_cut(self, reading: Reading) -> bool:
        """Whether this is the last list with its end cut off, and at most a new prompt in its place."""
        start = self._tree.depth(reading.places[reading.tail_start]) - 1
        if self._has_new_summary() or start not in (0, self._before.stop):
            return False
        is_earlier = reading.seq != self.last_turn and self._tree.leads_to(reading.seq, self.last_turn)
        return is_earlier and all(self._entries[at].is_prompt for at in self._after(reading))

    def _merit(self, reading: Reading) -> tuple[int, ...]:
        tail = reading.end - reading.tail_start
        skips_nothing = all(
            at >= reading.tail_start or self._tree.depth(seq) == 1 for at, seq in reading.places.items()
        )
        is_on_last_branch = self._is_on_last_branch(reading.seq)
        return (
            reading.evidence,
            self._is_a_cut(reading),
            skips_nothing,
            len(reading.places),
            tail,
            is_on_last_branch,
            reading.seq,
        )

    # What the new messages follow

    def _behind_a_summary(self, reading: Reading) -> int | None:
        """With no tail after it, a summary stands for more than the list shows: all that came before it."""
        summary = self._summaries[-1] if self._summaries else None
        if summary is None or not self._has_no_tail(reading, summary):
            return None
        links = self._comparison.links(summary)
        if links and not self._is_used_again(reading, summary):
            return self._linked_place(links, reading)
        if not self._tree.leads_to(reading.seq, self.last_turn):
            return None
        return max(self._unrivalled_last_turn(), reading.seq)

    def _has_no_tail(self, reading: Reading, summary: int) -> bool:
        following = self._after(reading)
        if summary > reading.end:  # Only more kept prompts may stand between the known messages and the summary.
            is_mid_turn = self._entries[reading.end].is_prompt and reading.end > reading.tail_start
            if is_mid_turn and following and not self._entries[following[0]].is_prompt:
                return False  # A provider compacted while it answered, and the list is whole.
            between = [at for at in following if at < summary]
            return not between or all(
                self._entries[at].is_prompt for at in [*between, max(reading.end, between[0] - 1, 0)]
            )
        kept = [at for at in self._messages if summary < at <= reading.end]
        if not all(self._entries[at].is_prompt for at in [*kept, *following[:1]]):
            return False
        return self._tree.parent(reading.seq) not in self._comparison.links(summary)

    def _is_used_again(self, reading: Reading, summary: int) -> bool:
        """A host may write the same summary twice. A new prompt alone after it is read as an edit, which shows less."""
        return self._is_told and not self._entries[summary].host_id and not self._is_lone_prompt(reading)

    def _linked_place(self, links: list[int], reading: Reading) -> int | None:
        """Where a known summary stood. If that is several places, the host's branch decides, or else what they share."""
        links = [seq for seq in links if self._tree.leads_to(reading.seq, seq)]
        if not links:
            return None
        on_branch = [seq for seq in links if self._tree.leads_to(seq, self.last_turn)]
        are_copies = len({(self._tree.depth(seq), self._comparison.header(seq).digest) for seq in links}) == 1
        if self._is_told or are_copies:
            return max(on_branch or links)
        return reading.seq

    def _unrivalled_last_turn(self) -> int:
        """If the head is an unanswered prompt beside another, it may be another tab's, and both are left out."""
        if self._is_told or self.last_turn == ROOT or self._comparison.header(self.last_turn).role != "user":
            return self.last_turn
        parent = self._tree.parent(self.last_turn)
        return parent if len(self._comparison.children(parent)) > 1 else self.last_turn

    def _dropped_reminder(self, reading: Reading) -> int | None:
        """The last list ended with a second prompt. It is gone, and the first is answered: the host had added it."""
        following = self._after(reading)
        if not reading.places or not following or self._entries[following[0]].message.role != "assistant":
            return None
        if self._entries[reading.end].message.role == "assistant" or self._tree.parent(self.last_turn) != reading.seq:
            return None
        is_unanswered = self._comparison.children(reading.seq) == [self.last_turn]
        is_prompt = all(key.kind == "text" for key in self._comparison.keys(self.last_turn))
        if is_unanswered and is_prompt and self._comparison.header(self.last_turn).role == "user":
            return self.last_turn
        return None

    def _nothing_shared(self, reading: Reading) -> int | None:
        """With no tail and no summary, only the host's word places a list. Without that it is a fresh start."""
        if reading.end > 0 or not self._is_told:
            return None
        if reading.places and not self._is_pinned(reading):
            return None
        if not self._is_lone_prompt(reading) or self._a_window_began_after(self.last_turn, self.last_turn):
            return None if reading.places and not self._after(reading) else self.last_turn
        # The oldest prompt that the model saw was edited.
        return max(self._tree.ancestor(self.last_turn, self._before.stop), reading.seq)

    def _is_pinned(self, reading: Reading) -> bool:
        """Whether the one known message is the chat's first prompt, with no answer after it."""
        is_first = self._tree.parent(reading.seq) == ROOT and self._tree.leads_to(reading.seq, self.last_turn)
        return is_first and all(self._entries[at].is_prompt for at in [reading.end, *self._after(reading)[:1]])

    # Small questions

    def _after(self, reading: Reading) -> list[int]:
        return [at for at in self._messages if at > reading.end]

    def _is_lone_prompt(self, reading: Reading) -> bool:
        new = [at for at in self._after(reading) if not self._comparison.is_acknowledgement(at)]
        return bool(new) and all(self._entries[at].is_prompt for at in new)

    def _has_new_summary(self) -> bool:
        return any(not self._comparison.links(at) for at in self._summaries)

    def _is_on_last_branch(self, seq: int) -> bool:
        return self._tree.leads_to(seq, self.last_turn) or self._tree.leads_to(self.last_turn, seq)

    def _a_window_began_after(self, seq: int, through: int) -> bool:
        """Whether a turn on a branch through `through` saw all that followed `seq`, and not `seq` itself."""
        heads = self._chat.heads_of_views(stop=self._tree.depth(seq))
        return any(self._tree.leads_to(through, head) for head in heads)
