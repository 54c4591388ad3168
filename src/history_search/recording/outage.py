"""What a token remembers of the lists that could not be recorded: whether the chat only went on.

A list that lacks the end of the last recorded one may have been edited, or its window may have passed that end. After
an outage the two look alike. But each list in between was seen, and with no edit each held the end of the one before.
So the token carries a trail: a few bits for the last messages of the first missed list, and for those of the latest.
"""

from collections.abc import Sequence
from textwrap import wrap

from ..chat.messages import SUMMARY
from .items import PROMPT
from .lineup import Listed

_FIRST = 8
"""The messages of the first missed list, from its end, among which the end of the recorded list is looked for."""

_DIGITS = 3
"""For each message, in hex. That is too little to test a guess at its text against."""


def extended(trail: str | None, items: Sequence[Listed]) -> str:
    """The trail after one more missed list. It is empty from the first list that did not simply go on."""
    prints = _fingerprints(items)
    if trail is None:
        return f"{''.join(prints[-_FIRST:])}.{''.join(_end(prints))}"
    first, _, end = trail.partition(".")
    opens_with_last_prompt = bool(items) and items[0].kind == PROMPT and end.endswith(prints[0])
    goes_on = opens_with_last_prompt or _holds(prints, wrap(end, _DIGITS))
    return f"{first}.{''.join(_end(prints))}" if first and goes_on else ""


def went_on(trail: str | None, earlier: Sequence[Listed], items: Sequence[Listed]) -> bool:
    """Whether the trail leads from the earlier list to this one."""
    if not trail or not earlier:
        return False
    first = extended(trail, items).partition(".")[0]
    return _holds(wrap(first, _DIGITS), _end(_fingerprints(earlier)))


def _fingerprints(messages: Sequence[Listed]) -> list[str]:
    return [f"{each.digest % 16**_DIGITS:0{_DIGITS}x}" for each in messages if each.kind != SUMMARY]


def _end(prints: list[str]) -> list[str]:
    """The last message and, if that is a repeated one such as "ok", the one before it."""
    return prints[-2:] if prints and prints[-1] in prints[:-1] else prints[-1:]


def _holds(prints: list[str], end: list[str]) -> bool:
    """Whether a list holds that end, or still ends as it did."""
    return bool(prints) and (" ".join(end) in " ".join(prints) or prints[-1:] == end[-1:])
