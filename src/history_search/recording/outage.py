"""What a token remembers of the lists that could not be recorded: whether the chat only went on.

A list that lacks the end of the last recorded one may have been edited, or its window may have passed that end. After
an outage the two look alike. But each list in between was seen, and with no edit each held the end of the one before.
So the token carries a trail: a few bits for the last messages of the first missed list and for those of the latest, and
the latest's length for as long as the lists have only grown.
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
"""The messages of a list, from its end, that the trail holds."""

_RESULT = "aa"
"""The fingerprint of any result, since a host may clear them."""

_OPENING = 2
"""So many messages may stand before a window: the first exchange."""


class Outage(NamedTuple):
    """What the trail says of the lists between an earlier one and a new one."""

    has_edits: bool = False
    """Some list did not simply go on from the one before."""
    has_slid: bool = False
    """There were no edits, but messages have left the list, so its window may have passed the earlier one."""


class Cut(NamedTuple):
    length: int
    """How many of the earlier list's slots stay."""
    depth: int
    """How many of its branch's messages stay."""


def extended(trail: str | None, listing: Listing) -> str:
    """The trail after one more missed list. It is empty if it can say nothing."""
    prints = _fingerprints(listing.held)
    latest = "".join(prints[-_LAST:])
    if trail is None:
        return f".{latest}." if listing.compacted else f"{latest}.{latest}.{len(prints) or ''}"
    if not (match := _TRAIL.fullmatch(trail)):
        return ""
    first, before, length = match[1], wrap(match[2], 2), match[3]
    is_within_turn = listing.compacted or prints[-1:] == [_RESULT]  # A user's edit would have begun a new one.
    if not is_within_turn and not _goes_on(before, prints):
        return extended(None, listing) if length else ""  # If no window has slid, it shows what the edit has left.
    has_grown = length and len(prints) >= int(length) and prints[: int(length)][-4:] == before[-4:]
    return f"{first}.{latest}.{len(prints) if has_grown else ''}"


def cut(earlier: Sequence[Slot], listing: Listing) -> Cut | None:
    """What is left of the earlier list, if the trail's first list had lost its end."""
    if listing.missed is None:
        return None
    old, first = _fingerprints(earlier), wrap(extended(listing.missed, listing).partition(".")[0], 2)
    if not first or _goes_on(old, first):
        return None
    *blocks, _ = SequenceMatcher(None, old, first).get_matching_blocks()
    kept = blocks[-1].a + blocks[-1].size if blocks else 0
    is_sure = blocks[-1].size > 1 or len(first) < _LAST if blocks else len(first) == 1
    if kept == len(old) or not is_sure:
        return None
    length = [place for place, slot in enumerate(earlier) if slot.kind != SUMMARY][kept]
    ids = {item.host_id for item in listing.held}
    if any(slot.host_id and slot.host_id in ids for slot in earlier[length:]):
        return None
    is_regeneration = bool(blocks) and blocks[-1].b + blocks[-1].size == len(first)
    return Cut(length, earlier[length - 1].next_position if is_regeneration else earlier[length].position)


def since(earlier: Sequence[Listed], listing: Listing) -> Outage:
    if listing.missed is None:
        return Outage()
    match = _TRAIL.fullmatch(extended(listing.missed, listing))
    if not match or not earlier or (match[1] and not _goes_on(_fingerprints(earlier), wrap(match[1], 2))):
        return Outage(has_edits=True)
    return Outage(has_slid=not match[3])


def _fingerprints(messages: Sequence[Listed]) -> list[str]:
    """Two letters each. That is too little to test a guess at its text against."""
    return [
        _RESULT if each.kind == RESULT else ascii_letters[each.digest % 52] + ascii_letters[each.digest // 52 % 52]
        for each in messages
        if each.kind != SUMMARY
    ]


def _goes_on(old: list[str], new: list[str]) -> bool:
    """Whether the new list holds the old one's end, with no more before it than a window leaves."""
    old = old[-_LAST:]
    for stop in range(len(new), 0, -1):
        kept = shared_length(old[::-1], new[max(stop - _LAST, 0) : stop][::-1])
        opening, lacking = new[: stop - kept], old[: len(old) - kept]
        if not lacking:
            return True
        is_cut = stop < len(new) and new[:stop] == old[:stop]  # The end's words are there only as a repeat.
        is_sure = len(old) == _LAST and (kept > 1 or stop == len(new))  # The trail lacks a longer list's opening.
        is_window = len(opening) <= _OPENING and (is_sure or opening == lacking[: len(opening)])
        if kept and is_window and not is_cut:
            return True
    return not old
