"""What a reply quotes: a snippet of each hit, the neighbours that earn their place, and a few words of each lead."""

import re
from collections.abc import Container, Iterator, Mapping
from dataclasses import replace
from math import sqrt
from operator import attrgetter
from typing import NamedTuple

from .. import engine
from ..chat.messages import Message, Part, ToolCall, ToolResult
from ..engine import Snippet, Weights
from ..engine.blocks import asks
from .hidden import HiddenMessages
from .results import Matches, Quote

LEADS_PER_HIT = 2
"""At most. A reply that lists more than its first twenty handles gains next to nothing."""
_SURE_LEADS = 8
"""In a full reply, so many get their room before the neighbours do. The others get what is left."""
_LEADS_SHARE = 0.7
"""But no more than this of what the hits leave, which is little if `snippet_chars` is small."""
_LEAD_CHARS = 80
"""A clause: enough to tell whether the message is worth reading."""
_LEAD_HEADING_CHARS = 25

_SNIPPETS_PER_HIT = 1.92
"""All that a full reply quotes. With the defaults and the reply's own words, it averages under 3,500 characters."""
_DATES_CHARS = 40
"""For each hit, what the times in the headings and the span of dates take, in a chat that has them."""
_FULL_REPLY_HITS = 5
"""With fewer hits than this there is room to spare, so each may have a whole result beside it."""

_NEARNESS = {0: 4.0, 1: 1.0, -1: 0.5, 2: 0.4}
"""By its place from the hit, how likely a message is to hold the answer. What follows a hit responds to it.

0 is a second passage of the hit itself, with words of the query that its snippet could not reach.
"""
_NEXT_HIT = 0.8
"""How likely the answer is to be near a hit, beside the hit before it."""
_ANSWER = 0.4
"""Being a hit's result or answer is as good a sign as holding this share of the query."""
_CONTEXT = 0.05
"""The prompt of a reply, or the reply to a prompt, mostly explains the hit: it gets what room is left."""
_ALREADY_SHOWN = 0.1
"""What a word that the hit shows counts for in choosing a neighbour's passage. The other words are what is wanted."""
_RESULT_SNIPPETS = 2
"""How many snippets long a result's passage may be. Records and tracebacks are longer than sentences."""
_PER_HIT = 2
_HEADING_CHARS = 45
"""About what a neighbour's heading takes of the room."""

_REPEAT_CHARS = 40
"""A shorter text may stand inside another by chance, as "Paris" does in the question that it answers."""
_ACKNOWLEDGEMENTS = frozenset(
    """ok okay noted got it sure thanks thank you success successful successfully
    ок окей хорошо понял поняла понятно принято спасибо успешно""".split()
)
_WORD = re.compile(r"[^\W_]+")


class _Offer(NamedTuple):
    """A neighbour that a hit might have."""

    worth: float
    hit: int
    position: int
    size: int
    """The most characters that its passage may have."""


class Quoter:
    """Spends the room of one reply. No passage is quoted twice, and no message in two places."""

    def __init__(self, hidden: HiddenMessages, matches: Matches, snippet_chars: int) -> None:
        self._hidden, self._matches, self._snippet_chars = hidden, matches, snippet_chars
        self._weights = matches.ranking.weights
        self._positions: set[int] = set()
        self._passages: list[str] = []
        self._room = 0.0

    def quote(self, leads: int) -> Matches:
        """The matches with their page's hits. Unless they are a listing, with neighbours and at most so many leads."""
        matches = self._matches
        positions, further = matches.ranking.page(matches.page, 0 if matches.is_listing else leads)
        places = [0] if matches.is_listing else list(_NEARNESS)
        messages = self._hidden.read([*(hit + place for hit in positions for place in places), *further])
        snippets = {hit: engine.snippet(messages[hit][1], self._weights, self._snippet_chars) for hit in positions}
        in_snippets = min(
            (1 + _RESULT_SNIPPETS) * len(positions), _SNIPPETS_PER_HIT * max(len(positions), _FULL_REPLY_HITS)
        )
        self._room = in_snippets * self._snippet_chars + _HEADING_CHARS
        if matches.span:
            self._room -= _DATES_CHARS * len(positions)
        hits = [self._take(position, snippet, 0) for position, snippet in snippets.items()]
        if matches.is_listing:
            return replace(matches, hits=hits)
        lead_chars = min(_LEAD_CHARS, self._snippet_chars)
        sure_leads = min(len(further), _SURE_LEADS * len(positions) // _FULL_REPLY_HITS)
        reserved = min(sure_leads * (lead_chars + _LEAD_HEADING_CHARS), int(_LEADS_SHARE * self._room))
        neighbours = self._neighbours(snippets, messages, reserved)
        return replace(matches, hits=hits, neighbours=neighbours, leads=list(self._leads(further, lead_chars)))

    def _neighbours(
        self, hits: Mapping[int, Snippet], messages: Mapping[int, tuple[Message, str]], reserved: int
    ) -> dict[int, list[Quote]]:
        """By each hit's number, at most two, its own second passage first. They leave `reserved` of the room."""
        chosen: dict[int, dict[int, Quote]] = {hit: {} for hit in hits}
        for _, hit, position, size in sorted(self._offers(hits, messages), key=attrgetter("worth"), reverse=True):
            _, text = messages[position]
            if (position != hit and position in self._positions) or len(chosen[hit]) == _PER_HIT:
                continue
            size = min(size, int(self._room) - reserved - _HEADING_CHARS)
            if size < min(len(text), self._snippet_chars // 2):
                continue
            if position == hit:
                passage = _elsewhere(text, hits[hit], self._weights, size)
            else:
                passage = engine.snippet(text, _beyond(hits[hit], self._weights), size)
            if self._is_new(passage):
                chosen[hit][position - hit] = self._take(position, passage, _HEADING_CHARS)
        places = (0, -1, 1, 2)
        return {hit + 1: [beside[place] for place in places if place in beside] for hit, beside in chosen.items()}

    def _offers(self, hits: Mapping[int, Snippet], messages: Mapping[int, tuple[Message, str]]) -> Iterator[_Offer]:
        for rank, (hit, shown) in enumerate(hits.items()):
            for place, nearness in _NEARNESS.items():
                position = hit + place
                if position not in messages or (place and position in hits):
                    continue
                (hit_message, hit_text), (message, text) = messages[hit], messages[position]
                is_answer = place == 1 and _expects_answer(hit_message, hit_text)
                # "OK" and "Sure" do say something, after a question.
                if not text or (_only_acknowledges(text, shown.text) and not (is_answer and asks(hit_text))):
                    continue
                wanted = self._weights if place else _cut_off(text, shown, self._weights)
                likelihood = _share(engine.terms_in(text, wanted), self._weights) if wanted else 0.0
                if is_answer:
                    likelihood += _ANSWER
                elif _is_exchange(hit_message, place):
                    likelihood += _CONTEXT
                # Some agents send a command's output back as the user's message.
                is_result = place and (_holds(message, ToolResult) or (is_answer and message.role == "user"))
                size = _RESULT_SNIPPETS * self._snippet_chars if is_result else self._snippet_chars
                # A passage twice as long takes the room of two, and is somewhat likelier to hold the answer.
                cost = min(len(text), size) + _HEADING_CHARS
                if likelihood:
                    yield _Offer(likelihood * nearness * _NEXT_HIT**rank / sqrt(cost), hit, position, size)

    def _leads(self, positions: list[int], size: int) -> Iterator[Quote]:
        for position in positions:
            if self._room >= size and position not in self._positions:
                words = engine.few_words(self._hidden.text(position), self._weights, size)
                if self._is_new(words):
                    yield self._take(position, words, _LEAD_HEADING_CHARS)

    def _is_new(self, passage: Snippet) -> bool:
        text = passage.text.strip("…")
        if len(text) < _REPEAT_CHARS:
            return bool(text) and text not in self._passages
        return not any(text in quoted for quoted in self._passages)

    def _take(self, position: int, passage: Snippet, heading_chars: int) -> Quote:
        self._positions.add(position)
        self._passages.append(passage.text.strip("…"))
        self._room -= len(passage.text) + heading_chars
        return self._hidden.quote(position, passage.text, passage.anchor)


def _only_acknowledges(text: str, hit_text: str) -> bool:
    """Such as "Noted, thanks", or "Transfer successful" after a call of `transfer`."""
    if len(text) > _REPEAT_CHARS:
        return False
    words = set(_WORD.findall(text.lower()))
    if words.isdisjoint(_ACKNOWLEDGEMENTS):
        return False
    return words <= _ACKNOWLEDGEMENTS.union(_WORD.findall(hit_text.lower()))


def _holds(message: Message, kind: type[Part]) -> bool:
    return any(isinstance(part, kind) for part in message.parts)


def _expects_answer(message: Message, text: str) -> bool:
    """It calls a tool, ends with a block of code to be run, or asks a question."""
    return _holds(message, ToolCall) or text.endswith("```") or asks(text)


def _is_exchange(hit: Message, place: int) -> bool:
    """That place holds the hit's prompt or call, or the reply to it. What follows a reply is mostly thanks."""
    if place == -1:
        return hit.role != "user"
    return place == 1 and hit.role != "assistant"


def _cut_off(text: str, shown: Snippet, weights: Weights) -> Weights:
    """The terms that a hit may hold outside its snippet."""
    is_whole = (shown.start, shown.stop) == (0, len(text))
    return {} if is_whole else {term: weight for term, weight in weights.items() if term not in shown.terms}


def _elsewhere(text: str, shown: Snippet, weights: Weights, size: int) -> Snippet:
    """The passage, before or after the shown one, with most of the words that it lacks."""
    sides = [(start, stop) for start, stop in [(shown.stop, len(text)), (0, shown.start)] if start < stop]
    passages = [engine.snippet(text, _cut_off(text, shown, weights), size, start, stop) for start, stop in sides]
    return max(passages, key=lambda passage: _share(passage.terms, weights))


def _beyond(shown: Snippet, weights: Weights) -> Weights:
    return {term: _ALREADY_SHOWN * weight if term in shown.terms else weight for term, weight in weights.items()}


def _share(terms: Container[engine.Term], weights: Weights) -> float:
    """Of the query."""
    return sum(weight for term, weight in weights.items() if term in terms) / (sum(weights.values()) or 1)
