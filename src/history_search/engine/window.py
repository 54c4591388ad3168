"""Where to cut a snippet out of the text around the best passage."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from heapq import nlargest
from itertools import pairwise
from math import sqrt
from operator import attrgetter
from typing import NamedTuple

from . import alphabet
from .passages import best_passage
from .query.terms import Match

_SENTENCE_END = re.compile(
    r"""[.!?] (?<= \w\w. | .[)"»”%]. ) \s (?![a-zа-я])  # "It rained. Then", but not "J. Smith" or "approx. ten"
      | [。！？।؟\n]
      | \} \]*+ , \s*+ (?= \[*+ \{ )                    # between records, "{id: 1}, {id: 2}": each is a sentence
    """,
    re.VERBOSE,
)
_FULL_STOP = re.compile(r"[.!?。！？।؟]\s*$")
"""What ends "It rained." and not "x = f(y)"."""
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


class _Sentence(NamedTuple):
    start: int
    stop: int
    share: float
    """How likely it is to hold the answer: about 1 for the one with most of the query."""
    is_prose: bool
    """Not a line of a log or of code, nor a record."""


def best_window(text: str, matches: Sequence[Match], weights: Sequence[float], room: int) -> tuple[int, int]:
    """The start and stop, at word edges, of at most `room` characters. With no match, the beginning."""
    if not matches:
        stop = min(room, len(text))
        return 0, word_edge(text, stop, 0) or stop
    sentences = _sentences(text, matches, weights)
    passage = best_passage(matches, weights, room)
    spare = max(room - (passage.stop - passage.start), 0)
    starts = [passage.start - spare // 3, passage.start - spare // 2]
    for sentence in nlargest(_SENTENCES_TRIED, sentences, key=attrgetter("share")):
        starts += [sentence.start, sentence.stop - room]
    starts = [max(min(start, len(text) - room), 0) for start in starts]

    def worth(start: int) -> float:
        words = _words_shown(matches, weights, start, start + room, len(text))
        return _WORDS * words + _sentences_shown(sentences, start, start + room) if words else 0.0

    start = max(dict.fromkeys(starts), key=worth)
    inside = [match for match in matches if start <= match.start < start + room]
    start = word_edge(text, start, inside[0].start if inside else passage.start)
    stop = min(start + room, len(text))
    last_match = max((match.stop for match in inside if match.stop <= stop), default=stop)
    stop = word_edge(text, stop, last_match)
    if all(sentence.start != start for sentence in sentences):
        # The room that a long last word would have taken, such as a link, goes to the sentence that is cut.
        start = word_edge(text, max(stop - room, 0), start)
    return start, stop


def word_edge(text: str, at: int, limit: int) -> int:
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


def _sentences(text: str, matches: Sequence[Match], weights: Sequence[float]) -> list[_Sentence]:
    """Those that hold a match, or stand beside one that does."""
    edges = [0, *(end.end() for end in _SENTENCE_END.finditer(text, 0, len(text) - 1)), len(text)]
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
