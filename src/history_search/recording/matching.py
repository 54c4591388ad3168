"""Which stored messages a list holds. These are the first four rules of docs/recording.md."""

from collections.abc import Iterator
from itertools import islice

from ..stores.tree import ROOT
from .comparison import Comparison
from .reading import NEARBY, Reading, read_back

_ENDS_TRIED = 32
"""Of a list's last known entries. So many stock phrases in a row cannot be placed by trying more of them."""


def match(comparison: Comparison) -> Reading:
    """The best reading of the list. It is empty if the list shares nothing with the chat."""
    continued = max(_continuations(comparison), key=lambda reading: _merit(comparison, reading), default=None)
    if continued and _is_beyond_doubt(comparison, continued):
        return continued

    others = list(_other_readings(comparison))
    if comparison.is_told:
        on_branch = [reading for reading in others if comparison.is_on_last_branch(reading.seq)]
        if on_branch or continued:
            others = on_branch
    if continued:
        others = [reading for reading in others if _beats(comparison, reading, continued)]
    return max(others, key=lambda reading: _merit(comparison, reading), default=continued or Reading())


def _read(comparison: Comparison, end: int, seq: int) -> Reading | None:
    """A summary with an id never moves, so what stands before it in the list was said before it."""
    for summary in comparison.summaries:
        links = comparison.links(summary) if end < summary and comparison.entries[summary].host_id else []
        if links and not any(comparison.tree.leads_to(seq, link) for link in links):
            return None
    return read_back(comparison, end, seq)


# Readings in which the list holds the last turn's last message


def _continuations(comparison: Comparison) -> Iterator[Reading]:
    ends = (at for at in reversed(comparison.messages) if comparison.stands_for(at, comparison.last_turn))
    for at in islice(ends, _ENDS_TRIED):
        reading = _read(comparison, at, comparison.last_turn)
        if reading and reading.tail_evidence:
            yield reading
            if not reading.surprises:
                return
        elif reading and _opens_the_list(comparison, reading):
            is_behind_the_summary = (
                comparison.last_turn in _summary_places(comparison) and comparison.summaries[-1] < at
            )
            if not is_behind_the_summary and not _may_be_a_new_chat(comparison):
                yield reading


def _may_be_a_new_chat(comparison: Comparison) -> bool:
    """A list that is only "go on", in a chat where that was said before."""
    if comparison.is_told or len(comparison.entries) > 1:
        return False
    return len(comparison.copies(0)) > 1


def _is_beyond_doubt(comparison: Comparison, reading: Reading) -> bool:
    """The usual turn, for which no other reading is tried: the last list or a distinct end of it, and then more."""
    if reading.surprises:
        return False
    start = _tail_position(comparison, reading)
    if comparison.is_told and start <= comparison.last_scope.stop:
        return True
    # A distinct message among the new ones may belong to another branch that has the same start.
    if any(map(comparison.is_distinct, comparison.messages_after(reading.end))):
        return False
    return reading.tail_evidence > 0 or start == 0


# Readings that end elsewhere: after an edit, a regeneration, a resumed history or a change of tab


def _other_readings(comparison: Comparison) -> Iterator[Reading]:
    covered: set[tuple[int, int]] = set()
    for end in _ends_to_try(comparison):
        reading = None if end in covered else _read(comparison, *end)
        if reading and (reading.tail_evidence or _is_in_a_likely_place(comparison, reading)):
            # With `after=`, a reading on another branch may be dropped, and must not take its shorter forms with it.
            may_be_dropped = comparison.is_told and not comparison.is_on_last_branch(reading.seq)
            if not reading.surprises and not may_be_dropped:
                covered.update(place for place in reading.places.items() if place[0] >= reading.tail_start)
            yield reading


def _ends_to_try(comparison: Comparison) -> Iterator[tuple[int, int]]:
    known = (at for at in reversed(comparison.messages) if comparison.copies(at))
    for at in islice(known, _ENDS_TRIED):
        yield from ((at, seq) for seq in comparison.copies(at))
    # Old copies of stock phrases are not looked up, so also walk on from where lists have begun.
    last_start = comparison.tree.ancestor(comparison.last_turn, comparison.last_scope.stop)
    for start in {ROOT, last_start, *_summary_places(comparison)}:
        for first in comparison.messages[:NEARBY]:
            yield from _walk_on(comparison, first, start)


def _walk_on(comparison: Comparison, first: int, start: int) -> Iterator[tuple[int, int]]:
    """The last entry, if any, that is reached by following the list from `first` through the children of `start`."""
    end = None
    for at in comparison.messages_after(first - 1):
        children = [seq for seq in comparison.children(start) if comparison.stands_for(at, seq)]
        if not children:
            break
        start = max(children, key=comparison.is_on_last_branch)
        end = at, start
    if end:
        yield end


def _is_in_a_likely_place(comparison: Comparison, reading: Reading) -> bool:
    """Stock phrases are found all over a chat, so a tail of nothing else counts only where a list may well begin."""
    if comparison.summaries and comparison.summaries[-1] > reading.end:  # They were kept before the summary.
        places = _summary_places(comparison)
        if comparison.is_told or not places:
            places = [*places, comparison.last_turn]
        return any(comparison.tree.leads_to(reading.seq, seq) for seq in places)
    if not _opens_the_list(comparison, reading) or comparison.is_acknowledgement(reading.end):
        return False
    start = comparison.tree.parent(reading.places[reading.tail_start])
    if start == ROOT:
        return reading.tail_start == comparison.messages[0]
    if places := _summary_places(comparison):
        return start in places
    if reading.end > reading.tail_start:
        return True
    fits_many_places = not comparison.is_told and len(comparison.copies(reading.end)) > 1
    if comparison.summaries or fits_many_places:
        return False
    return comparison.a_window_began_after(start, reading.seq)


def _summary_places(comparison: Comparison) -> list[int]:
    """Where the list's last summary has stood. If the host names its turn, only where it stood in that turn."""
    links = comparison.links(comparison.summaries[-1]) if comparison.summaries else []
    on_branch = [seq for seq in links if comparison.tree.leads_to(seq, comparison.last_turn)]
    if not comparison.is_told or not on_branch:
        return links
    # A later turn may have used the same text further on.
    in_that_turn = [seq for seq in on_branch if comparison.tree.depth(seq) == comparison.last_scope.stop]
    return in_that_turn or on_branch[:1]


def _opens_the_list(comparison: Comparison, reading: Reading) -> bool:
    """Whether all that stands before the tail is what hosts put there: a preamble, or prompts that they kept."""
    for at in comparison.messages:
        if at >= reading.tail_start:
            break
        answers_a_known_prompt = at - 1 in reading.places and not comparison.entries[at].is_prompt
        is_preamble = not comparison.copies(at) and not answers_a_known_prompt
        if is_preamble or comparison.is_acknowledgement(at) or comparison.looks_masked(at):
            continue
        if not comparison.entries[at].is_prompt or at not in reading.places:
            return False
        if not comparison.summaries and comparison.tree.parent(reading.places[at]) != ROOT:
            return False  # With no summary, hosts keep only the first prompt.
    return True


# Choosing


def _beats(comparison: Comparison, other: Reading, continued: Reading) -> bool:
    """Whether another reading is better than going on from the last turn."""
    is_in_its_place = _follows_its_summary(comparison, continued) and not continued.surprises
    if is_in_its_place and not _follows_its_summary(comparison, other):
        return False
    # Some providers repeat call ids, so one call that is known from elsewhere may well be new.
    is_one_call = other.end == other.tail_start and any(
        key.kind == "call" for key in comparison.entries[other.end].keys
    )
    if is_one_call and continued.tail_evidence:
        return False
    if other.evidence != continued.evidence:
        return other.evidence > continued.evidence and len(other.places) > len(continued.places)
    if other.surprises != continued.surprises:
        return other.surprises < continued.surprises
    if len(other.places) < len(continued.places):
        return False
    if not comparison.is_told and _anchors(comparison, other) > _anchors(comparison, continued):
        return True
    if not comparison.messages_after(continued.end) or not _is_a_cut(comparison, other):
        return False
    # The host may have named the message that it cut back to. Then a later list began where this one does.
    start = comparison.tree.parent(continued.places[continued.tail_start])
    return not (comparison.is_told and comparison.a_window_began_after(start, continued.seq))


def _anchors(comparison: Comparison, reading: Reading) -> tuple[bool, int]:
    """What ties the tail to its place: a summary that is known to stand before it, and its own distinct messages."""
    return _follows_its_summary(comparison, reading), reading.tail_evidence


def _follows_its_summary(comparison: Comparison, reading: Reading) -> bool:
    start = comparison.tree.parent(reading.places[reading.tail_start])
    return start in _summary_places(comparison) and comparison.summaries[-1] < reading.tail_start


def _is_a_cut(comparison: Comparison, reading: Reading) -> bool:
    """Whether this is the last list with its end cut off, and at most a new prompt in its place."""
    if reading.seq == comparison.last_turn or not comparison.tree.leads_to(reading.seq, comparison.last_turn):
        return False
    is_new_prompt = all(comparison.entries[at].is_prompt for at in comparison.messages_after(reading.end))
    return is_new_prompt and _begins_as_before(comparison, reading)


def _begins_as_before(comparison: Comparison, reading: Reading) -> bool:
    if any(not comparison.links(at) for at in comparison.summaries):
        return False
    return _tail_position(comparison, reading) in (0, comparison.last_scope.stop)


def _merit(comparison: Comparison, reading: Reading) -> tuple[int, int, tuple[bool, int], bool, int, int, bool, int]:
    return (
        reading.evidence,
        -reading.surprises,
        _anchors(comparison, reading),
        _begins_as_before(comparison, reading),
        len(reading.places),
        -reading.end,
        comparison.is_on_last_branch(reading.seq),
        reading.seq,
    )


def _tail_position(comparison: Comparison, reading: Reading) -> int:
    return comparison.tree.depth(reading.places[reading.tail_start]) - 1
