"""What a token remembers of the lists that could not be recorded: whether the chat only went on.

A list that lacks the end of the last recorded one may have been edited, or its window may have passed that end. After
an outage the two look alike. But each list in between was seen, and with no edit each held the end of the one before.
So the token carries a trail: a few bits for the last messages of the first missed list, and for those of the latest.
"""

from collections.abc import Sequence

from ..chat.messages import SUMMARY
from .lineup import Listed

_END = 6
"""Messages. The end of the list before must be among the last so many."""

_DIGITS = 3
"""For each message, in hex. That is too little to test a guess at its text against."""


def extended(trail: str | None, items: Sequence[Listed]) -> str:
    """The trail after one more missed list. It is empty from the first list that did not simply go on."""
    end = _end_of(items)
    first, _, latest = (f"{end}." if trail is None else trail).partition(".")
    return f"{first}.{_last_two(end)}" if first and _holds(end, latest) else ""


def went_on(trail: str | None, earlier: Sequence[Listed], items: Sequence[Listed]) -> bool:
    """Whether the trail leads from the earlier list to this one."""
    first = extended(trail or "", items).partition(".")[0]
    return bool(first and earlier) and _holds(first, _last_two(_end_of(earlier)))


def _end_of(messages: Sequence[Listed]) -> str:
    last = [each for each in messages[-_END:] if each.kind != SUMMARY]
    return "".join(f"{each.digest % 16**_DIGITS:0{_DIGITS}x}" for each in last)


def _last_two(end: str) -> str:
    return end[-2 * _DIGITS :]


def _holds(end: str, last_two: str) -> bool:
    """One message alone may be a repeated "ok". It is enough only if it is still the last."""
    return last_two in end or end.endswith(last_two[-_DIGITS:])
