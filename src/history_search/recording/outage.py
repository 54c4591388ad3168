"""What a token remembers of the lists that could not be recorded.

A list that lacks the end of the last recorded one may have been edited, or its window may have passed that end. After
an outage the two look alike. But each list in between was seen, and with no edit each held the end of the one before.
So the token carries a trail, "witness.latest.length": fingerprints of a few messages of two lists, and the latest's
length for as long as the lists have only grown. The witness is the first missed list or, after an edit, the edited one.
"""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from string import ascii_letters
from textwrap import wrap
from typing import NamedTuple

from ..chat.messages import SUMMARY
from ..stores.turns import Slot, shared_length
from .items import RESULT, Listing
from .lineup import Listed

_TRAIL = re.compile(r"(\w*)\.(\w*)\.([1-9]\d{0,8}|)")

_LAST = 8
"""The messages of the witness, from its end, that the trail holds."""

_FIRST = 3
"""Those of the latest list, from its start: one more than may stand before a window."""

_ENOUGH = 7
"""And from its end. A list that holds so many in a row has gone on from them."""

_RESULT = "aa"
"""The fingerprint of any result, since a host may clear them."""

_OPENING = 2
"""So many messages may stand before a window: the first exchange."""


class Outage(NamedTuple):
    """What the trail says of the lists between an earlier one and a new one."""

    has_edits: bool = False
    """The earlier list may have lost more than `kept` says."""
    has_slid: bool = False
    """It has not, but messages have left the list since, so a window may have passed the earlier one."""
    kept: int | None = None
    """If the earlier list's end was cut off, how many of its slots stay."""
    depth: int | None = None
    """And how many messages of its branch."""


def extended(trail: str | None, listing: Listing) -> str:
    """The trail after one more missed list. It is empty if it can say nothing."""
    prints = _fingerprints(listing.held)
    latest = "".join(prints[:_FIRST] + prints[_FIRST:][-_ENOUGH:])
    if trail is None:
        return f".{latest}." if listing.compacted else f"{''.join(prints[-_LAST:])}.{latest}.{len(prints) or ''}"
    if not (match := _TRAIL.fullmatch(trail)):
        return ""
    witness, before, length = match[1], wrap(match[2], 2), match[3]
    is_within_turn = listing.compacted or prints[-1:] == [_RESULT]  # A user's edit would have begun a new one.
    has_grown = length and len(prints) >= int(length) and prints[: int(length)][-4:] == before[-4:]
    if not (has_grown or is_within_turn or _goes_on(before, prints)):
        return extended(None, listing) if length else ""
    return f"{witness}.{latest}.{len(prints) if has_grown else ''}"


def since(earlier: Sequence[Slot], listing: Listing) -> Outage:
    if listing.missed is None:
        return Outage()
    match = _TRAIL.fullmatch(extended(listing.missed, listing))
    if not match or not earlier:
        return Outage(has_edits=True)
    old, witness, went_on = _fingerprints(earlier), wrap(match[1], 2), Outage(has_slid=not match[3])
    # A full witness lacks its list's start, so its own start is no window's, and may match there by chance.
    is_chance = len(witness) == _LAST and set(old[-1:]).isdisjoint(witness[_OPENING:])
    if not witness or (_goes_on(old, witness) and not is_chance):
        return went_on

    # The last run of messages that both lists hold. With none, a lone prompt is an edit of the oldest one.
    *runs, _ = SequenceMatcher(None, old, witness).get_matching_blocks()
    runs = [run for run in runs if run.size > 1 or old[run.a] != _RESULT]
    start, at, size = runs[-1] if runs else (0, 0, 0)
    is_in_place = len(witness) < _LAST and at in (0, start)  # Otherwise one equal message may be chance.
    if not (size > 1 or len(runs) > 1 or (size and is_in_place) or len(witness) == 1):
        return Outage(has_edits=True)
    if start + size == len(old):  # Only earlier messages have changed.
        return went_on if size > 1 or start == at else Outage(has_edits=True)
    kept = [place for place, slot in enumerate(earlier) if slot.kind != SUMMARY][start + size]
    ids = {item.host_id for item in listing.held if item.host_id}
    # A long list's end may lie wholly after the earlier list, and match it by chance.
    is_still_held = len(witness) == _LAST and shared_length(old, _fingerprints(listing.held)) > start + size
    if is_still_held or any(slot.host_id in ids for slot in earlier[kept:]):
        return Outage(has_edits=True)
    is_regeneration = size > 0 and at + size == len(witness)
    depth = earlier[kept - 1].next_position if is_regeneration else earlier[kept].position
    is_all = witness[: at + size] == old[: start + size][-(at + size) :]
    return (went_on if is_all else Outage(has_edits=True))._replace(kept=kept, depth=depth)


def _fingerprints(messages: Sequence[Listed]) -> list[str]:
    """Two letters each. That is too little to test a guess at its text against."""
    return [
        _RESULT if each.kind == RESULT else ascii_letters[each.digest % 52] + ascii_letters[each.digest // 52 % 52]
        for each in messages
        if each.kind != SUMMARY
    ]


def _goes_on(old: list[str], new: list[str]) -> bool:
    """Whether the new list holds the old one's end, with no more before it than a window leaves."""
    end, alike = old[-_ENOUGH:][::-1], shared_length(old, new)
    for stop in range(len(new), 0, -1):
        kept = shared_length(end, new[max(stop - _ENOUGH, 0) : stop][::-1])
        if kept == len(end):
            return True
        opening = stop - kept
        is_cut = stop < len(new) and alike >= min(stop, _FIRST)  # The end's words are there only as a repeat.
        is_window = opening <= min(_OPENING, alike, len(old) - kept)
        if kept and is_window and not is_cut:
            return True
    return not old
