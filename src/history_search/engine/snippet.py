"""The passage of a text that best covers the query, in the original spelling."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from . import alphabet
from .blocks import GAP, prepare_one
from .passages import best_passage, find_matches
from .query import parse
from .terms import Match, Term

ELLIPSIS = "…"

_SENTENCE_END = re.compile(r"(?<=\w\w|[)\"»”%]\W|.[)\"»”%])[.!?]\s(?![a-zа-я])|[。！？।؟\n]")
_UNSPACED = re.compile(f"[{alphabet.UNSPACED}]")
_SPACES = re.compile(r"\s{2,}")
_SLACK = 6
T = {"lead": 0.35, "tight": 0.5, "w": 0.9}


class Snippet(NamedTuple):
    text: str
    anchor: int
    """Where in the whole text its first match is."""


def snippet(text: str, weights: Mapping[Term, float], size: int) -> Snippet:
    """One line of at most `size` characters, cut at word edges and marked with … where cut. No terms: the start."""
    passage = best_passage(_matches(text, list(weights), size), list(weights.values()), round(size * T["w"]))
    # Only the surroundings lose their line breaks and indents, so a huge text costs no more than finding the passage.
    floor, ceiling = max(passage.start - _SLACK * size, 0), passage.stop + _SLACK * size
    before, core, after = (
        _SPACES.sub(_one_space, text[start:stop])
        for start, stop in pairwise((floor, passage.start, passage.stop, ceiling))
    )
    near = (before + core + after).rstrip()
    start, stop = 0, len(near)
    if len(near) > size or floor or ceiling < len(text):
        start, stop = _window(near, len(before), len(before + core), max(size - 2 * len(ELLIPSIS), 1))
    cut = near[start:stop].strip().replace("\n", " ")
    cut = ELLIPSIS * bool(start or floor) + cut + ELLIPSIS * (stop < len(near) or ceiling < len(text))
    return Snippet(cut[:size], passage.start)


def ending(text: str, size: int) -> str:
    """As `snippet` with no terms, from the other end."""
    start = _edge(text, max(len(text) - size + len(ELLIPSIS), 0), len(text))
    return ELLIPSIS * bool(start) + " ".join(text[start:].split())


def _one_space(run: re.Match[str]) -> str:
    return "\n" if "\n" in run[0] else " "


def matched_spans(text: str, query: str) -> list[tuple[int, int]]:
    """Where the text holds the query's words, in order and not overlapping."""
    terms = [term for whole in parse(query).terms for term in (whole, *whole.pieces)]
    spans: list[tuple[int, int]] = []
    for start, stop, _, _ in _matches(text, terms, 0):
        if spans and start < spans[-1][1]:
            spans[-1] = (spans[-1][0], max(stop, spans[-1][1]))
        else:
            spans.append((start, stop))
    return spans


def _matches(text: str, terms: Sequence[Term], width: int) -> list[Match]:
    matches = find_matches(prepare_one(text), terms, width) if terms else []
    # By the last byte, since the byte after it may be padding of the same character.
    at = alphabet.character_offsets(text, (edge - len(GAP) for m in matches for edge in (m.start, m.stop - 1)))
    return [Match(at[start - len(GAP)], at[stop - 1 - len(GAP)] + 1, *rest) for start, stop, *rest in matches]


def _window(text: str, first: int, last: int, room: int) -> tuple[int, int]:
    last = min(last, first + room)
    # The answer is most often in the sentences that hold the words, so those come before any other context.
    floor = max(last - room, 0)
    ends = [end.end() for end in _SENTENCE_END.finditer(text, floor, first + room)]
    opening = max((end for end in ends if end <= first), default=floor)
    closing = min((end for end in ends if end >= last), default=min(first + room, len(text)))
    if closing - opening <= room:
        start = opening - round((room - closing + opening) * T["lead"])
    else:
        spare = room - (last - first)
        start = first - min(first - opening, max(round(spare * T["tight"]), spare - (closing - last)))
    start = max(min(start, len(text) - room), 0)
    start = _edge(text, start, first)
    return start, _edge(text, min(start + room, len(text)), last)


def _edge(text: str, at: int, limit: int) -> int:
    """The nearest word edge from `at` towards `limit`. A value such as 84.20 is split only if it fills the room."""
    places = range(at, limit, 1 if limit > at else -1)
    if at in (0, len(text)):
        return at
    for place in places[:60]:
        if (
            text[place].isspace()
            or text[place - 1].isspace()
            or (_UNSPACED.match(text, place) and text[place].isalpha())
        ):
            return place
    if len(places) < 60:
        return limit
    return next((place for place in places[:60] if not (text[place].isalnum() and text[place - 1].isalnum())), at)
