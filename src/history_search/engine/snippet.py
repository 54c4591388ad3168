"""The passage of a text that best covers the query, in the original spelling."""

import re
from collections.abc import Iterable, Mapping
from math import sqrt
from typing import NamedTuple, TypeAlias

from . import alphabet, passages
from .blocks import GAP, prepare_one
from .query.parser import parse
from .query.terms import Match, Term, Views
from .scan import holding
from .window import best_window, word_edge

Weights: TypeAlias = Mapping[Term, float]

ELLIPSIS = "…"

_BLANKS = re.compile(r"\s{2,}")
"""Such as the indentation of code, which would use up the room."""
_SURROUNDINGS = 5
"""In snippets, on each side of the best passage. The rest of a long text takes no further part."""


class Snippet(NamedTuple):
    text: str
    anchor: int
    """Where in the whole text its first match stands, or its start if it has none."""
    start: int = 0
    stop: int = 0
    """The part of the whole text that it shows."""
    terms: frozenset[Term] = frozenset()
    """Those that it shows."""


def snippet(text: str, weights: Weights, size: int, start: int = 0, stop: int | None = None) -> Snippet:
    """One line of at most `size` characters from text[start:stop], cut at word edges and marked with … where cut.

    With no match, it is the beginning.
    """
    # A word's rarity in the chat has picked the message. Inside it, a common word points to the place nearly as well.
    weights = {term: sqrt(weight) for term, weight in weights.items()}
    stop = len(text) if stop is None else stop
    if stop - start > _SURROUNDINGS * size:
        passage, weights = _best_passage(text[start:stop], weights, size)
        start, stop = _surroundings(text, start + passage.start, start + passage.stop, size, start, stop)
    part = text[start:stop]
    near = _BLANKS.sub(lambda blanks: "\n" if "\n" in blanks[0] else " ", part)
    terms = list(weights)
    matches = _in_characters(near, passages.find_matches(prepare_one(near), terms, size))
    first, last = 0, len(near)
    if len(_marked(near, start > 0, stop < len(text))) > size:
        first, last = best_window(near, matches, list(weights.values()), _room(size))
    shown = [match for match in matches if first <= match.start < last]
    anchor = shown[0].start if shown else first
    anchor, start, stop = (start + _before_collapsing(part, offset) for offset in (anchor, first, last))
    line = _marked(near[first:last], start > 0, stop < len(text))
    return Snippet(line[:size], anchor, start, stop, frozenset(terms[match.term] for match in shown))


def snippet_before(text: str, stop: int, size: int) -> Snippet:
    """As `snippet`, of what comes just before `stop`."""
    start = word_edge(text, max(stop - _room(size), 0), stop)
    return snippet(text, {}, size, start, stop)


def ending(text: str, size: int) -> str:
    """One line of the text's last `size` characters."""
    return snippet_before(text, len(text), size).text


def terms_in(text: str, terms: Iterable[Term]) -> list[Term]:
    """Those that the text holds anywhere. Much quicker than a snippet."""
    prepared = prepare_one(text)
    views = Views({None: prepared})
    return [term for term in terms if any(holding(views, [len(prepared)], term))]


def matched_spans(text: str, query: str) -> list[tuple[int, int]]:
    """Where the text holds the query's words, in order and not overlapping."""
    terms = [term for whole in parse(query).terms for term in (whole, *whole.pieces)]
    spans: list[tuple[int, int]] = []
    for start, stop, _, _ in _in_characters(text, passages.find_matches(prepare_one(text), terms, 0)):
        if spans and start < spans[-1][1]:
            spans[-1] = (spans[-1][0], max(stop, spans[-1][1]))
        else:
            spans.append((start, stop))
    return spans


def _best_passage(text: str, weights: Weights, size: int) -> tuple[passages.Passage, Weights]:
    """And the weights by which it is the best."""
    if not weights:
        return passages.Passage(0.0, 0, 0), weights
    matches, local_weights = passages.likely_matches(prepare_one(text), weights, size)
    passage = passages.best_passage(_in_characters(text, matches), local_weights, size)
    return passage, dict(zip(weights, local_weights, strict=True))


def _surroundings(text: str, first: int, last: int, size: int, start: int, stop: int) -> tuple[int, int]:
    """The part of text[start:stop] that is near text[first:last]."""
    reach = _SURROUNDINGS * size
    if first - reach > start:
        start = word_edge(text, first - reach, first)
    if last + reach < stop:
        stop = word_edge(text, last + reach, last)
    return start, stop


def _in_characters(text: str, matches: list[Match]) -> list[Match]:
    """Matches in the prepared text, with offsets into the text itself."""
    # A match ends by its last byte, since the byte after it may be padding of the same character.
    edges = [(match.start - len(GAP), match.stop - 1 - len(GAP)) for match in matches]
    offsets = alphabet.character_offsets(text, (edge for pair in edges for edge in pair))
    return [
        Match(offsets[first], offsets[last] + 1, match.term, match.quality)
        for match, (first, last) in zip(matches, edges, strict=True)
    ]


def _before_collapsing(text: str, offset: int) -> int:
    """For an offset into the text with each run of blanks as one, the offset into the text itself."""
    for blanks in _BLANKS.finditer(text):
        if blanks.start() >= offset:
            break
        offset += len(blanks[0]) - 1
    return offset


def _room(size: int) -> int:
    """What is left for the text when it is cut at both ends."""
    return max(size - 2 * len(ELLIPSIS), 1)


def _marked(text: str, is_cut_before: bool, is_cut_after: bool) -> str:
    line = text.strip().replace("\n", " ")
    if is_cut_before:
        line = ELLIPSIS + line
    if is_cut_after:
        line += ELLIPSIS
    return line
