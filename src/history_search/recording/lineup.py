"""Lines two lists up, as a diff does: first the messages that are the same, then those that changed.

Here and in its callers, `at` is an index in the new list and `place` one in the old. The result, `places`, gives each
new message's place, or None. A stretch is what the two lists hold between two pairs.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol, TypeAlias

from ..chat.messages import FORGOTTEN, SUMMARY, Message, ToolCall, ToolResult
from . import changes
from .items import ROLES, Item

Places: TypeAlias = list[int | None]

_BEAM = 24
"""The most ways of pairing that are followed at once."""

_HOPELESS = 8
"""A way that has fallen so far behind the best is given up."""

SURE_RUN = 8
"""So many equal messages in a row are no coincidence."""

ID_GAIN = 10
"""What a pair with the same id is worth."""

WORDS_GAIN = 1.5
"""And a pair of equal messages. It is 1 if the old list repeats those words."""

NEAR = 32
"""At each end of a stretch, the messages that are tried for a repeated or a changed one."""


class Listed(Protocol):
    """A message of a list: an `Item`, or a stored turn's `Slot`."""

    @property
    def host_id(self) -> str: ...

    @property
    def digest(self) -> int: ...

    @property
    def kind(self) -> str: ...


def keys(old: Sequence[Listed], new: Sequence[Listed]) -> tuple[list[Hashable], list[Hashable]]:
    """For each message of the two lists, a key that is equal only for the same message, whether changed or not.

    An id that each list holds once is enough. Otherwise the content must be equal, and the ids if both have one.
    """
    if not any(each.host_id for side in (old, new) for each in side):
        return [each.digest for each in old], [each.digest for each in new]
    # One id may serve a whole run, so the speaker counts too.
    old_names, new_names = ([(each.host_id, ROLES.get(each.kind)) for each in side] for side in (old, new))
    old_counts, new_counts = Counter(old_names), Counter(new_names)
    shared = old_counts.keys() & new_counts.keys()

    def keys_of(side: Sequence[Listed], names: list[tuple[str, str | None]], other: Sequence[Listed]) -> list[Hashable]:
        without_id = {each.digest for each in other if not each.host_id}
        found: list[Hashable] = []
        for each, name in zip(side, names, strict=True):
            id = each.host_id
            if id and old_counts[name] == new_counts[name] == 1:
                found.append(name)
            elif not id or (each.digest in without_id and name not in shared):
                found.append(each.digest)
            else:
                found.append((id, each.digest))
        return found

    return keys_of(old, old_names, new), keys_of(new, new_names, old)


def is_by_id(key: Hashable) -> bool:
    return not isinstance(key, int)


class Costs(Protocol):
    """What a diff pays for each difference."""

    def between(self, old: range, new: range) -> float:
        """For passing over these messages between two pairs, or before the first."""

    def after(self, old: range, new: range) -> float:
        """For leaving these after the last pair."""


class _Pair(NamedTuple):
    score: float
    at: int
    place: int
    run: int
    """How many pairs in a row end with this one."""
    previous: "_Pair | None"


def same(old: Sequence[Hashable], new: Sequence[Hashable], costs: Costs) -> Places:
    """Pair equal keys, in order, so that the differences cost least. Of equal ways, that with the first places wins."""
    places: Places = [None] * len(new)
    occurrences = defaultdict(list)
    for place, key in enumerate(old):
        occurrences[key].append(place)
    # Nearly always the new list simply begins with the old one, or with much of its end.
    for place in near_ends(occurrences.get(new[0], []) if new else []):
        overlap = len(old) - place
        if (not place or overlap >= SURE_RUN) and old[place:] == new[:overlap]:
            places[:overlap] = range(place, len(old))
            return places

    def total(pair: _Pair) -> tuple[float, int]:
        return pair.score - costs.after(range(pair.place + 1, len(old)), range(pair.at + 1, len(new))), -pair.place

    def extended(pair: _Pair, at: int, place: int) -> _Pair:
        words_gain = WORDS_GAIN if len(occurrences[new[at]]) == 1 else 1
        gain = ID_GAIN if is_by_id(new[at]) else words_gain
        if (at, place) == (pair.at + 1, pair.place + 1):
            return _Pair(pair.score + gain, at, place, pair.run + 1, pair)
        cost = costs.between(range(pair.place + 1, place), range(pair.at + 1, at))
        return _Pair(pair.score + gain - cost, at, place, 1, pair)

    # A beam search: `beam` has the best ways to pair the messages so far, each given by its last pair.
    best = _Pair(0, -1, -1, 0, None)
    beam = [best]
    at = 0
    while at < len(new):
        found = occurrences.get(new[at], [])
        found = near_ends(found[bisect_left(found, min(pair.place for pair in beam) + 1) :], _BEAM // 2)
        following = (pair.place + at - pair.at for pair in beam)
        pairs = []
        for place in {*found, *(each for each in following if each < len(old) and old[each] == new[at])}:
            ways = [extended(pair, at, place) for pair in beam if pair.place < place]
            pairs.append(max(ways, key=_rank))
        if pairs:
            leader = max(pairs, key=_rank)
            if leader.run >= SURE_RUN:
                while at + 1 < len(new) and leader.place + 1 < len(old) and old[leader.place + 1] == new[at + 1]:
                    at += 1
                    leader = extended(leader, at, leader.place + 1)
                pairs, beam = [leader], []
            best = max([best, *pairs], key=total)
            beam = sorted([*beam, *pairs], key=_rank, reverse=True)[:_BEAM]
            beam = [pair for pair in beam if pair.score >= beam[0].score - _HOPELESS]
        at += 1
    for at, place in _pairs_to(best):
        places[at] = place
    return places


def cost(places: Places, length: int, costs: Costs) -> float:
    """Of all differences from an old list of this length."""
    *middle, end = stretches(places, length)
    return sum(costs.between(*stretch) for stretch in middle) + costs.after(*end)


def _rank(pair: _Pair) -> tuple[float, int]:
    return pair.score, -pair.place


def stretches(places: Places, length: int) -> Iterator[tuple[range, range]]:
    """What the old list, of this length, and the new one hold between two pairs. The last is what follows all pairs."""
    old_start = new_start = 0
    for at, place in enumerate(places):
        if place is not None:
            if place > old_start or at > new_start:
                yield range(old_start, place), range(new_start, at)
            old_start, new_start = place + 1, at + 1
    yield range(old_start, length), range(new_start, len(places))


def versions(
    old: Mapping[int, Message],
    new: Mapping[int, Item],
    old_ids: Mapping[int, str],
    *,
    by_place: bool = True,
    arriving: Collection[int] = (),
) -> dict[int, int]:
    """In one stretch, pair each new message with the old one that it is a version of. All go by their indexes.

    If both sides have equally many, the place decides: without `by_place`, only if there is some likeness. Otherwise
    the calls' ids do, or else the text. The old ones in `arriving` are in their first request, where a hook may have
    rewritten them beyond recognition: for them the same role is enough.
    """

    def may_pair(at: int, place: int) -> bool:
        item, message = new[at], old[place]
        ids_differ = bool(item.host_id and old_ids[place]) and item.host_id != old_ids[place]
        if ids_differ or item.kind == SUMMARY:
            return False
        if message.role == FORGOTTEN:
            return True
        calls, old_calls = call_ids(item.message), call_ids(message)
        return item.message.role == message.role and (not calls or not old_calls or bool(calls & old_calls))

    def likeness(at: int, place: int) -> float:
        if not may_pair(at, place):
            return 0.0
        is_same_call = not call_ids(new[at].message).isdisjoint(call_ids(old[place]))
        return is_same_call + is_same_time(old[place], new[at].message) + changes.likeness(old[place], new[at].message)

    def gain(at: int, place: int) -> float:
        if place in arriving and new[at].message.role == old[place].role != SUMMARY:
            return 0.2 + 0.2 * changes.kept_ends(old[place], new[at].message) + 2 * likeness(at, place)
        return likeness(at, place)

    if len(old) == len(new) and all(map(may_pair, new, old)):
        pairs = dict(zip(new, old, strict=True))
        if by_place or all(changes.likeness(old[place], new[at].message) for at, place in pairs.items()):
            return pairs
    return _best_pairs(list(old), list(new), gain)


def _best_pairs(old: list[int], new: list[int], gain: Callable[[int, int], float]) -> dict[int, int]:
    """The pairs, in order, that gain most in all. Of equal ones, that with the later old message."""
    # The best way to pair the messages so far that ends at each place, where that beats all that end earlier.
    ways = [_Pair(0, -1, -1, 0, None)]
    for index, at in enumerate(new):
        from_end = len(old) - len(new) + index
        near = {place for middle in (index, from_end) for place in old[max(middle - NEAR, 0) : max(middle + NEAR, 0)]}
        found = []
        for place in near:
            if score := gain(at, place):
                before = ways[bisect_left(ways, place, key=lambda way: way.place) - 1]
                found.append(_Pair(before.score + score, at, place, 0, before))
        ways, later = ways[:1], sorted(ways[1:][-4 * NEAR :] + found, key=lambda way: way.place)
        for way in later:
            if way.score >= ways[-1].score:
                ways.append(way)
    return dict(_pairs_to(ways[-1]))


def _pairs_to(last: _Pair) -> Iterator[tuple[int, int]]:
    while last.previous:
        yield last.at, last.place
        last = last.previous


def near_ends(indexes: Sequence[int], count: int = NEAR) -> list[int]:
    """The first and the last few, so that a long hidden stretch costs no more than a short one."""
    return [*indexes[:count], *indexes[max(count, len(indexes) - count) :]]


def is_same_time(old: Message, new: Message) -> bool:
    return has_exact_time(new) and new.created_at == old.created_at


def has_exact_time(message: Message) -> bool:
    """In whole seconds, many messages may have the same."""
    return message.created_at is not None and message.created_at.microsecond > 0


def call_ids(message: Message) -> set[str]:
    return {part.call_id for part in message.parts if isinstance(part, ToolCall | ToolResult) and part.call_id}
