"""Lines two lists up, as a diff does: first the messages that are the same, then those that changed.

The result, `places`, gives for each message of the new list its index in the old one, or None.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Protocol, TypeAlias

from ..chat.identity import part_keys
from ..chat.messages import FORGOTTEN, SUMMARY, Message, ToolCall, ToolResult
from ..stores.turns import shared_length
from . import changes
from .items import ROLES, Item

Places: TypeAlias = list[int | None]

_LOOK_AHEAD = 64
"""Messages compared to choose among equal ones."""

_NEAR = 32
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
    old_ids, new_ids = {each.host_id for each in old}, {each.host_id for each in new}
    if old_ids | new_ids <= {""}:
        return [each.digest for each in old], [each.digest for each in new]
    # One id may serve a whole run, so the speaker counts too.
    old_names, new_names = ([(each.host_id, ROLES.get(each.kind)) for each in side] for side in (old, new))
    old_counts, new_counts = Counter(old_names), Counter(new_names)
    shared_ids = old_ids & new_ids

    def keys_of(side: Sequence[Listed], names: list[tuple[str, str | None]], other: Sequence[Listed]) -> list[Hashable]:
        without_id = {each.digest for each in other if not each.host_id}
        found: list[Hashable] = []
        for each, name in zip(side, names, strict=True):
            id = each.host_id
            if id and old_counts[name] == new_counts[name] == 1:
                found.append(name)
            elif not id or (each.digest in without_id and id not in shared_ids):
                found.append(each.digest)
            else:
                found.append((id, each.digest))
        return found

    return keys_of(old, old_names, new), keys_of(new, new_names, old)


def same(
    old: Sequence[Hashable],
    new: Sequence[Hashable],
    *,
    prefer_last: bool = False,
    old_end: int | None = None,
    pinned: int = 0,
    summaries: Collection[int] = (),
) -> Places:
    """Pair equal keys, in order. A repeated one goes where most of those after it agree too.

    A place that needs only one change to explain, a window or a cut, counts for more than one that needs both. Of
    equally good places the first is taken, which shows less, or with `prefer_last` the last.

    old_end: the new list reaches the old one's end if it ends here. pinned: how many of the old keys may be followed
    by a window. summaries: the indexes of new summaries, each of which means that something was dropped.
    """
    places: Places = [None] * len(new)
    if shared_length(old, new) == len(old):
        places[: len(old)] = range(len(old))
        return places
    occurrences = defaultdict(list)
    for place, key in enumerate(old):
        occurrences[key].append(place)

    def best(at: int, start: int, stop: int, in_place: int | None) -> tuple[float, int]:
        """The best place from `start` to `stop` for the new key at `at`, after its score. That is 0 if there is none."""
        found = occurrences.get(new[at], []) if at < len(new) else []
        ranks = []
        for index in near_ends(range(bisect_left(found, start), bisect_left(found, stop))):
            place = found[index]
            agreement = _agreement(old, new, place, at)
            goes_on = place + agreement == len(old) and at + agreement < len(new)
            ends_alike = at + agreement == len(new) and place + agreement in (len(old), old_end)
            score = agreement + 1.5 * (goes_on or ends_alike or place == in_place)
            ranks.append((score, goes_on, place if prefer_last else -place))
        score, _, place = max(ranks, default=(0, False, 0))
        return score, abs(place)

    at = start = 0
    in_place: int | None = 0
    while at < len(new):
        in_place = None if at in summaries or (prefer_last and not at) else in_place
        score, place = best(at, start, len(old), in_place)
        following = None if in_place is None else in_place + 1
        # A message may happen to equal a later one. Going there must not pass over the place of the next message.
        next_score, next_place = best(at + 1, start, len(old), following) if score else (0, 0)
        if next_place <= place and next_score >= score > 0 and next_score > best(at + 1, place + 1, len(old), None)[0]:
            score, place = best(at, start, next_place, in_place)
        if not score:
            at, in_place = at + 1, following
            continue
        _close_up(old, new, places, at, place)
        run = 1 if place < pinned else _run(old, new, place, at)
        places[at : at + run] = range(place, place + run)
        at, start = at + run, place + run
        in_place = None if summaries and at - run <= max(summaries) + 1 and run == 1 else start
    return places


def stretches(places: Places, length: int) -> Iterator[tuple[range, range]]:
    """What the old list, of this length, and the new one hold between two pairs. The last is what follows all pairs."""
    old_start = new_start = 0
    for at, place in enumerate(places):
        if place is not None:
            if place > old_start or at > new_start:
                yield range(old_start, place), range(new_start, at)
            old_start, new_start = place + 1, at + 1
    yield range(old_start, length), range(new_start, len(places))


def versions(old: Mapping[int, Message], new: Mapping[int, Item], old_ids: Mapping[int, str]) -> dict[int, int]:
    """In one stretch, pair each new message with the old one that it is a version of. All go by their indexes.

    If both sides have equally many, the place decides. Otherwise the calls' ids do, or else the text.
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
        if call_ids(new[at].message) & call_ids(old[place]):
            return 1.0
        return changes.likeness(old[place], new[at].message)

    if len(old) == len(new) and all(map(may_pair, new, old)):
        return dict(zip(new, old, strict=True))
    pairs = {}
    remaining = list(old)
    for at in reversed(list(new)):
        score, place = max(((likeness(at, place), place) for place in near_ends(remaining)), default=(0.0, 0))
        if score:
            pairs[at] = place
            del remaining[remaining.index(place) :]
    return pairs


def near_ends(indexes: Sequence[int], count: int = _NEAR) -> list[int]:
    """The first and the last few, so that a long hidden stretch costs no more than a short one."""
    return [*indexes[:count], *indexes[max(count, len(indexes) - count) :]]


def sent_forms(held: Sequence[Item], sent: Sequence[Item], known: Mapping[int, int]) -> list[Item | None]:
    """For each held message, the form in which it is sent, or None.

    `known` has, by its index, the digest in which each message that was sent before was last sent.
    """
    held_ids = {item.host_id for item in held}
    sent_digests = {item.digest for item in sent}
    # A hook that builds a message anew gives it another id, which says nothing.
    listed = [item if item.host_id in held_ids else replace(item, host_id="") for item in sent]
    expected = list(held)
    for at, digest in known.items():
        if digest != held[at].digest and digest in sent_digests:
            expected[at] = replace(held[at], digest=digest)
    places = same(*keys(expected, listed), prefer_last=True)

    forms: list[Item | None] = [None] * len(held)
    for old, new in list(stretches(places, len(held))):
        if not old or not new:
            continue
        near = near_ends(old, _NEAR + len(new))
        ids = {at: held[at].host_id for at in near}
        pairs = versions({at: held[at].message for at in near}, {at: listed[at] for at in new}, ids)
        for at, place in pairs.items():
            places[at] = place
        # A hook may join messages. Each whose parts are all there is sent as it is.
        parts = {key for at in new for key in part_keys(sent[at].message)}
        for at in near:
            if held[at].kind != SUMMARY and parts.issuperset(part_keys(held[at].message) or [None]):
                forms[at] = held[at]
    for old, new in list(stretches(places, len(held))):
        arriving = [at for at in near_ends(old, len(new)) if at not in known and forms[at] is None]
        for at, place in _by_role(held, arriving, listed, new, from_end=len(old) > len(new)):
            places[at] = place
    for at, paired in enumerate(places):
        if paired is not None:
            own = forms[paired]
            forms[paired] = sent[at] if own is None else replace(own, index=sent[at].index)
    return forms


def _by_role(
    held: Sequence[Item], arriving: Sequence[int], sent: Sequence[Item], unknown: Sequence[int], *, from_end: bool
) -> Iterator[tuple[int, int]]:
    """A hook may rewrite an arriving message beyond recognition. What it sends there in the same role is that one."""
    remaining = list(reversed(arriving) if from_end else arriving)
    for at in reversed(unknown) if from_end else unknown:
        roles = [held[place].message.role for place in remaining]
        if sent[at].message.role in roles and sent[at].kind != SUMMARY:
            found = roles.index(sent[at].message.role)
            yield at, remaining[found]
            del remaining[: found + 1]


def _agreement(old: Sequence[Hashable], new: Sequence[Hashable], place: int, at: int) -> int:
    """Going on from these two, the most by which the equal pairs ever outnumber the unequal ones."""
    most = balance = 0
    for step in range(min(len(old) - place, len(new) - at, _LOOK_AHEAD)):
        balance += 1 if old[place + step] == new[at + step] else -1
        if balance < 0:
            break
        most = max(most, balance)
    return most


def _run(old: Sequence[Hashable], new: Sequence[Hashable], place: int, at: int) -> int:
    """How many keys are equal from these two on."""
    most = min(len(old) - place, len(new) - at)
    return next((step for step in range(most) if old[place + step] != new[at + step]), most)


def _close_up(old: Sequence[Hashable], new: Sequence[Hashable], places: Places, at: int, place: int) -> None:
    """Move the pairs before this one up to it while they fit there too, so that what the list lacks is at its start."""
    for step in range(1, min(at, place) + 1):
        earlier = places[at - step]
        if earlier is None:
            continue
        if earlier >= place - step or new[at - step] != old[place - step]:
            return
        places[at - step] = place - step


def call_ids(message: Message) -> set[str]:
    return {part.call_id for part in message.parts if isinstance(part, ToolCall | ToolResult) and part.call_id}
