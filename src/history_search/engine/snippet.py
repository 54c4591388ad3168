"""The passage of a text that best covers the query, in the original spelling, and where to cut it."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from heapq import nlargest
from itertools import pairwise
from math import sqrt
from operator import attrgetter
from typing import NamedTuple, TypeAlias

from . import alphabet, passages
from .blocks import GAP, prepare_one
from .query.parser import parse
from .query.terms import Match, Span, Term

Weights: TypeAlias = Mapping[Term, float]

ELLIPSIS = "…"

_BLANKS = re.compile(r"\s{2,}")
"""Such as the indentation of code, which would use up the room."""
_SURROUNDINGS = 5
"""In snippets, on each side of the best passage. The rest of a long text takes no further part."""
_SENTENCE_END = re.compile(
    r"""[.!?] (?<= \w\w. | .[)"»”%]. ) \s (?![a-zа-я])  # "It rained. Then", but not "J. Smith" or "approx. ten"
      | [。！？।؟\n]
      | \} \]*+ , \s*+ (?= \[*+ \{ )                    # between records, "{id: 1}, {id: 2}": each is a sentence
    """,
    re.VERBOSE,
)
_FULL_STOP = re.compile(r"[.!?。！？।؟]\s*$")
"""What ends "It rained." and not "x = f(y)"."""
_BRACE = re.compile("[{}]")
_KEY = re.compile(r"(?<![^\s{\[,])[\w.-]+: \[*$")
"""What names the record that follows: "card_17: " or "flights: [". """
_NEAR = 4
"""A cut moves by up to the room divided by this, to fall at the edge of a sentence, line or record."""
_RECORD = 3
"""What it is worth to show the start of the record that the words stand in: it says what they belong to."""
_LINE_CHARS = 100
"""Logs and code have shorter lines than this on average, even where some end with a full stop."""
_CONTEXT_BEFORE, _CONTEXT_AFTER = 40, 80
"""The characters that a match wants around it. A value more often follows its name than precedes it."""
_SENTENCES_TRIED = 3
"""A window is tried flush with each of this many best sentences. The others have too small a share to win."""
_SHARPNESS = 3
"""A sentence with half as much of the query as the best one is about an eighth as likely to hold the answer."""
_NEXT_SENTENCE = 0.1
"""The share of a sentence that goes to those beside it: "It was built in 1850" names nothing itself."""
_PROSE = 3
"""Beside 1 for a line of code or a record: in prose, the answer is more often in the sentence with the words."""
_WHOLE_PROSE = 4.5
"""Half as much again for a sentence that is shown whole, since any cut may fall on the answer."""
_WORDS = 12
"""What showing all the words is worth, beside those: the words count for more than the cut."""
_CONTEXT = 1 / 3
"""The share of a word's worth that depends on the room around it."""
_LONGEST_WORD = 80
"""Anything longer without a space, such as minified code, is cut between its letters and its punctuation."""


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
    """One line of at most `size` characters from text[start:stop], marked with … where cut.

    With no match, it is the beginning.
    """
    # A word's rarity in the chat has picked the message. Inside it, a common word points to the place nearly as well.
    weights = {term: sqrt(weight) for term, weight in weights.items()}
    stop, reach = len(text) if stop is None else stop, _SURROUNDINGS * size
    if stop - start > reach:
        passage, weights = _best_passage(text[start:stop], weights, size)
        first, last = start + passage.start, start + passage.stop
        if first - reach > start:
            start = _word_edge(text, first - reach, first)
        if last + reach < stop:
            stop = _word_edge(text, last + reach, last)
    part = text[start:stop]
    near = _BLANKS.sub(lambda blanks: "\n" if "\n" in blanks[0] else " ", part)
    terms = list(weights)
    matches = _in_characters(near, passages.find_matches(prepare_one(near), terms, size))
    first, last = 0, len(near)
    if len(_marked(near, start > 0, stop < len(text))) > size:
        first, last = _best_window(near, matches, list(weights.values()), _room(size))
    shown = [match for match in matches if first <= match.start < last]
    anchor = shown[0].start if shown else first
    anchor, start, stop = (start + _before_collapsing(part, offset) for offset in (anchor, first, last))
    line = _marked(near[first:last], start > 0, stop < len(text))
    return Snippet(line[:size], anchor, start, stop, frozenset(terms[match.term] for match in shown))


def few_words(text: str, weights: Weights, size: int) -> Snippet:
    """As `snippet`, but quicker, for a size that holds no whole sentence: the matches with a few words around them."""
    passage, _ = _best_passage(text, weights, _room(size))
    spare = max(_room(size) - (passage.stop - passage.start), 0)
    start = max(min(passage.start - spare // 3, len(text) - _room(size)), 0)
    start = _word_edge(text, start, passage.start)
    stop = min(start + _room(size), len(text))
    stop = _word_edge(text, stop, min(passage.stop, stop)) or stop
    line = _marked(" ".join(text[start:stop].split()), start > 0, stop < len(text))
    return Snippet(line[:size], passage.start)


def ending(text: str, size: int) -> str:
    """One line of the text's last `size` characters."""
    start = _word_edge(text, max(len(text) - _room(size), 0), len(text))
    return _marked(" ".join(text[start:].split()), start > 0, False)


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


# Where to cut.


class _Sentence(NamedTuple):
    start: int
    stop: int
    share: float
    """How likely it is to hold the answer: about 1 for the one with most of the query."""
    is_prose: bool
    """Not a line of a log or of code, nor a record."""


def _best_window(text: str, matches: Sequence[Match], weights: Sequence[float], room: int) -> Span:
    """The start and stop of at most `room` characters. With no match, the beginning."""
    edges = [0, *(end.end() for end in _SENTENCE_END.finditer(text, 0, len(text) - 1)), len(text)]
    if not matches:
        return 0, _stop_at_edge(text, edges, room, 1, room) or room
    sentences = _sentences(text, edges, matches, weights)
    passage = passages.best_passage(matches, weights, room)
    spare = max(room - (passage.stop - passage.start), 0)
    starts = [passage.start - spare // 3, passage.start - spare // 2]
    best = nlargest(_SENTENCES_TRIED, sentences, key=attrgetter("share"))
    for sentence in best:
        starts += [sentence.start, sentence.stop - room]
    # The passage may run from one record into the next, so the record is that of the best sentence.
    anchor = next((match for match in matches if match.start >= max(best[0].start, passage.start)), matches[-1])
    records = _records_around(text, anchor.start, room - (anchor.stop - anchor.start))
    starts = records + [max(min(start, len(text) - room), 0) for start in starts]

    def worth(start: int) -> float:
        words = _words_shown(matches, weights, start, start + room, len(text))
        if not words:
            return 0.0
        is_named = bool(records) and anchor.stop - room <= start <= records[0]
        return _WORDS * words + _sentences_shown(sentences, start, start + room) + _RECORD * is_named

    start = max(dict.fromkeys(starts), key=worth)
    inside = [match for match in matches if start <= match.start < start + room]
    first_match = inside[0].start if inside else passage.start
    last_match = max((match.stop for match in inside if match.stop <= start + room), default=start + room)
    # An edge a little before the start will do too, if the last match keeps some text after it.
    earliest = max(start - room // _NEAR, min(last_match + _CONTEXT_AFTER, len(text), start + room) - room)
    latest = min(start + room // _NEAR, first_match, *(record for record in records if record >= start))
    near = [edge for edge in (*edges, *records) if earliest <= edge <= latest]
    if near:
        start = min(near, key=lambda edge: abs(edge - start))
        return start, _stop_at_edge(text, edges, start + room, last_match, room)
    start = _word_edge(text, start, first_match)
    stop = _stop_at_edge(text, edges, start + room, last_match, room)
    # The room that is left, say by a long last word such as a link, goes to the sentence that is cut.
    floor = max(stop - room, 0)
    return next((edge for edge in edges if floor <= edge <= start), _word_edge(text, floor, start)), stop


def _stop_at_edge(text: str, edges: Sequence[int], stop: int, last_match: int, room: int) -> int:
    """Back from `stop` to the end of a sentence, line or record if one is near, and else of a word."""
    edge = edges[bisect_right(edges, stop) - 1]
    if edge == len(text) or edge >= max(stop - room // _NEAR, last_match):
        return edge
    return _word_edge(text, stop, last_match)


def _records_around(text: str, at: int, reach: int) -> list[int]:
    """The starts of the records that `at` stands in, the innermost first, up to `reach` characters before it."""
    starts: list[int] = []
    floor = max(at - reach, 0)
    for brace in _BRACE.finditer(text, floor, at):
        if brace[0] == "}":
            del starts[-1:]
        else:
            key = _KEY.search(text, max(brace.start() - _LONGEST_WORD, floor), brace.start())
            starts.append(key.start() if key else brace.start())
    return starts[::-1]


def _word_edge(text: str, at: int, limit: int) -> int:
    """The nearest word edge from `at` towards `limit`. A value such as 84.20 is split only if it fills the room."""
    if at in (0, len(text)):
        return at
    places = range(at, limit, 1 if limit > at else -1)[:_LONGEST_WORD]
    for place in places:
        if text[place].isspace() or text[place - 1].isspace() or _is_unspaced_letter(text[place]):
            return place
    if len(places) < _LONGEST_WORD:
        return limit
    return next((place for place in places if not text[place - 1 : place + 1].isalnum()), at)


def _is_unspaced_letter(char: str) -> bool:
    return char.isalpha() and alphabet.is_unspaced(char)


def _sentences(text: str, edges: Sequence[int], matches: Sequence[Match], weights: Sequence[float]) -> list[_Sentence]:
    """Those that hold a match, or stand beside one that does."""
    best_last = sorted(matches, key=attrgetter("quality"))
    qualities = {(bisect_right(edges, match.start) - 1, match.term): match.quality for match in best_last}
    sentences_with = Counter(term for _, term in qualities)
    scores = [0.0] * (len(edges) - 1)
    for (number, term), quality in qualities.items():
        # A word that every sentence holds picks out none of them.
        scores[number] += quality * weights[term] / sqrt(sentences_with[term])
    best = max(scores)
    own = [(score / best) ** _SHARPNESS for score in scores]
    has_paragraphs = len(text) > _LINE_CHARS * text.count("\n")
    sentences = []
    for (start, stop), share, before, after in zip(pairwise(edges), own, [0.0, *own], [*own[1:], 0.0], strict=False):
        if share or before or after:
            is_prose = has_paragraphs and _FULL_STOP.search(text, start, stop) is not None
            sentences.append(_Sentence(start, stop, share + _NEXT_SENTENCE * (before + after), is_prose))
    return sentences


def _words_shown(matches: Sequence[Match], weights: Sequence[float], start: int, stop: int, length: int) -> float:
    """The share of the text's query words that the window shows, each with room around it."""
    shown: dict[int, float] = {}
    for match in matches:
        if start <= match.start and match.stop <= stop:
            before = (match.start - start) / _CONTEXT_BEFORE if start else 1
            after = (stop - match.stop) / _CONTEXT_AFTER if stop < length else 1
            value = match.quality * (1 - _CONTEXT + _CONTEXT * min(before, after, 1))
            shown[match.term] = max(shown.get(match.term, 0.0), value)
    total = sum(weights[term] for term in {match.term for match in matches})
    return sum(weights[term] * value for term, value in shown.items()) / total


def _sentences_shown(sentences: Sequence[_Sentence], start: int, stop: int) -> float:
    worth = 0.0
    for sentence in sentences:
        overlap = min(sentence.stop, stop) - max(sentence.start, start)
        shown = max(overlap, 0) / (sentence.stop - sentence.start)
        if sentence.is_prose:
            shown = _WHOLE_PROSE if shown == 1 else _PROSE * shown
        worth += sentence.share * shown
    return worth
