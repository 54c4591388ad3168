"""The passage of a text that best covers the query, in the original spelling."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from . import alphabet
from .blocks import GAP, prepare_one
from .passages import best_passage, find_matches
from .query.parser import parse
from .query.terms import Match, Term

ELLIPSIS = "…"

_SENTENCE_END = re.compile(r"[.!?](?<=\w\w.|.[)\"»”%].)\s(?![a-zа-я])|[。！？।؟\n]|\}\]*+,\s*+(?=\[*+\{)")
"""A record in a JSON list is a sentence too: the fields of the one before it would only mislead."""
_BLANKS = re.compile(r"\s{3,}|\s\n|\n\s")
_SURROUNDINGS = 5
"""In snippets, on each side of the best passage. The rest of a long text takes no further part."""
_BEFORE, _AFTER = 40, 80
"""The characters that a match wants around it. A value more often follows its name than precedes it."""
_LONGEST_WORD = 80


class Snippet(NamedTuple):
    text: str
    anchor: int
    """About where in the whole text it stands."""


def snippet(text: str, weights: Mapping[Term, float], size: int) -> Snippet:
    """One line of at most `size` characters, cut at word edges and marked with … where cut. No terms: the start."""
    terms, reach = list(weights), _SURROUNDINGS * size
    floor, ceiling, anchor = 0, len(text), 0
    if len(text) > reach:
        _, anchor, stop = best_passage(_matches(text, terms, size), list(weights.values()), size)
        floor = _edge(text, max(anchor - reach, 0), anchor)
        ceiling = _edge(text, min(stop + reach, len(text)), stop)
    near = _BLANKS.sub(lambda blanks: "\n" if "\n" in blanks[0] else " ", text[floor:ceiling]).strip()
    start, stop = 0, len(near)
    if len(near) > size - bool(floor) - (ceiling < len(text)):
        start, stop = _window(near, _matches(near, terms, size), list(weights.values()), max(size - 2, 1))
    cut = near[start:stop].strip().replace("\n", " ")
    cut = ELLIPSIS * bool(start or floor) + cut + ELLIPSIS * (stop < len(near) or ceiling < len(text))
    return Snippet(cut[:size], anchor)


def ending(text: str, size: int) -> str:
    """As `snippet` with no terms, from the other end."""
    start = _edge(text, max(len(text) - size + 1, 0), len(text))
    return ELLIPSIS * bool(start) + " ".join(text[start:].split())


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
    """With offsets in characters."""
    matches = find_matches(prepare_one(text), terms, width) if terms else []
    # By the last byte, since the byte after it may be padding of the same character.
    at = alphabet.character_offsets(text, (edge - len(GAP) for m in matches for edge in (m.start, m.stop - 1)))
    return [Match(at[m.start - len(GAP)], at[m.stop - 1 - len(GAP)] + 1, m.term, m.quality) for m in matches]


def _window(text: str, matches: list[Match], weights: list[float], room: int) -> tuple[int, int]:
    if not matches:
        return 0, _edge(text, min(room, len(text)), 0) or room
    edges = [0, *(end.end() for end in _SENTENCE_END.finditer(text, 0, len(text) - 1)), len(text)]
    shares = _sentence_shares(matches, weights, edges)
    _, first, last = best_passage(matches, weights, room)
    spare = max(room - (last - first), 0)
    # Around the best passage, or flush with a sentence that matters: from its start, or up to its end.
    starts = [first - spare // 3, first - spare // 2]
    for opening, closing, share in sorted(shares, key=lambda sentence: -sentence[2])[:5]:
        starts += [opening, closing - room] * (share > 0)
    score = _scorer(text, matches, weights, shares, room)
    start = max(dict.fromkeys(max(min(start, len(text) - room), 0) for start in starts), key=score)
    inside = [match for match in matches if start <= match.start < start + room] or [Match(first, last, 0, 1.0)]
    start = _edge(text, start, inside[0].start)
    stop = min(start + room, len(text))
    return start, _edge(text, stop, max((m.stop for m in inside if m.stop <= stop), default=stop))


def _sentence_shares(matches: list[Match], weights: list[float], edges: list[int]) -> list[tuple[int, int, float]]:
    """Each sentence, with how likely it is to hold the answer: up to 1, for the one with most of the query."""
    held = {(bisect_right(edges, m.start) - 1, m.term): m.quality for m in sorted(matches, key=lambda m: m.quality)}
    spread = Counter(term for _, term in held)
    scores = [0.0] * (len(edges) - 1)
    for (sentence, term), quality in held.items():
        scores[sentence] += quality * (weights[term] / spread[term]) ** 0.5
    best = max(scores)
    peaks = [0.0, *((score / best) ** 3 for score in scores), 0.0]
    # "It was built in 1850" names nothing, so a sentence shares in what its neighbours hold.
    return [(*span, peaks[at + 1] + (peaks[at] + peaks[at + 2]) / 10) for at, span in enumerate(pairwise(edges))]


def _scorer(
    text: str, matches: list[Match], weights: list[float], shares: list[tuple[int, int, float]], room: int
) -> Callable[[int], float]:
    """A window's worth by its start: the query's words, with room around them, and then whole sentences."""
    total = sum(weights[term] for term in {match.term for match in matches})

    def score(start: int) -> float:
        stop = start + room
        covered: dict[int, float] = {}
        for first, last, term, quality in matches:
            if start <= first and last <= stop:
                before = (first - start) / _BEFORE if start else 1
                after = (stop - last) / _AFTER if stop < len(text) else 1
                covered[term] = max(covered.get(term, 0.0), quality * (2 + min(before, after, 1)))
        result = sum(weights[term] * value for term, value in covered.items()) / total
        for opening, closing, share in shares:
            if opening < stop and start < closing:
                shown = (min(closing, stop) - max(opening, start)) / (closing - opening)
                result += share * (shown + (shown == 1) / 2)
        return result if covered else 0.0

    return score


def _edge(text: str, at: int, limit: int) -> int:
    """The nearest word edge from `at` towards `limit`. A value such as 84.20 is split only if it fills the room."""
    if at in (0, len(text)):
        return at
    places = range(at, limit, 1 if limit > at else -1)[:_LONGEST_WORD]
    for place in places:
        if text[place].isspace() or text[place - 1].isspace() or _starts_unspaced_letter(text[place]):
            return place
    if len(places) < _LONGEST_WORD:
        return limit
    return next((place for place in places if not (text[place].isalnum() and text[place - 1].isalnum())), at)


def _starts_unspaced_letter(char: str) -> bool:
    return char.isalpha() and alphabet.is_unspaced(char)
