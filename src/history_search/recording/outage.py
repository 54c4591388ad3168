"""What a token remembers of the lists that could not be recorded: whether the chat only went on.

A list that lacks the end of the last recorded one may have been edited, or its window may have passed that end. After
an outage the two look alike. But each list in between was seen, and with no edit each held the end of the one before.
So the token carries a trail: a few bits for the last messages of the first missed list and for those of the latest, and
the latest's length for as long as the lists have only grown.
"""

import re
from collections.abc import Sequence
from textwrap import wrap
from typing import NamedTuple

from ..chat.messages import SUMMARY
from .items import PROMPT
from .lineup import Listed

_TRAIL = re.compile(r"(\w+)\.(\w+)\.([1-9]\d{0,8}|)")

_FIRST = 8
"""The messages of the first missed list, from its end, among which the end of the recorded list is looked for."""

_DIGITS = 3
"""For each message, in hex. That is too little to test a guess at its text against."""


class Outage(NamedTuple):
    """What the trail says of the lists between an earlier one and a new one."""

    went_on: bool = False
    """The chat has only gone on, with no edit or regeneration."""
    has_slid: bool = False
    """And messages have left the list meanwhile, so its window may have passed the earlier one."""


def extended(trail: str | None, items: Sequence[Listed]) -> str:
    """The trail after one more missed list. It is empty from the first list that did not simply go on."""
    prints = _fingerprints(items)
    end = "".join(_end(prints))
    if trail is None:
        return f"{''.join(prints[-_FIRST:])}.{end}.{len(prints)}"
    if not (match := _TRAIL.fullmatch(trail)) or not prints:
        return ""
    first, last_end, length = match.groups()
    opens_with_last_prompt = items[0].kind == PROMPT and last_end.endswith(prints[0])
    if not (opens_with_last_prompt or _holds(prints, wrap(last_end, _DIGITS))):
        return ""
    has_grown = length and last_end.endswith(prints[: int(length)][-1]) and len(prints) >= int(length)
    return f"{first}.{end}.{len(prints) if has_grown else ''}"


def since(earlier: Sequence[Listed], trail: str | None, items: Sequence[Listed]) -> Outage:
    match = _TRAIL.fullmatch(extended(trail, items)) if trail and earlier else None
    if not match or not _holds(wrap(match[1], _DIGITS), _end(_fingerprints(earlier))):
        return Outage()
    return Outage(went_on=True, has_slid=not match[3])


def _fingerprints(messages: Sequence[Listed]) -> list[str]:
    return [f"{each.digest % 16**_DIGITS:0{_DIGITS}x}" for each in messages if each.kind != SUMMARY]


def _end(prints: list[str]) -> list[str]:
    """The last message and, if that is a repeated one such as "ok", the one before it."""
    return prints[-2:] if prints and prints[-1] in prints[:-1] else prints[-1:]


def _holds(prints: list[str], end: list[str]) -> bool:
    """Whether a list holds that end, or still ends as it did."""
    return bool(prints) and (" ".join(end) in " ".join(prints) or prints[-1:] == end[-1:])
