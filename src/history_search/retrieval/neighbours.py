"""Which hidden messages to quote beside the hits, and which passage of each."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from itertools import product
from math import sqrt
from operator import attrgetter
from typing import NamedTuple, TypeAlias

from .. import engine
from ..chat.messages import Message, Part, ToolCall, ToolResult
from ..engine import Weights
from ..engine.blocks import asks

Read: TypeAlias = Callable[[Iterable[int]], Mapping[int, tuple[Message, str]]]
"""For those of the positions that are hidden and have text: the message's hidden part, and its text as quoted."""

_NEARNESS = {1: 1.0, -1: 0.5, 2: 0.4}
"""By its place from the hit, how likely a message is to hold the answer. What follows a hit responds to it."""

_ANSWER = 0.4
"""Being a hit's result or answer is as good a sign as holding this share of the query."""
_CONTEXT = 0.05
"""The prompt of a reply, or the reply to a prompt, mostly explains the hit: it gets what room is left."""
_ALREADY_SHOWN = 0.1
"""What a word that the hit shows counts for in choosing a further passage. The other words are what is wanted."""
_RESULT_SNIPPETS = 2
"""How many snippets long a result's passage may be. Records and tracebacks are longer than sentences."""
_PER_HIT = 2
_SNIPPETS_PER_HIT = 1.9
"""All that a full reply quotes. With the defaults and the reply's own words, it averages under 3,500 characters."""
_FULL_REPLY_HITS = 5
"""With fewer hits than this there is room to spare, so each may have a whole result beside it."""
_HEADING_CHARS = 50
"""About what a neighbour's heading takes of the budget."""


class Neighbour(NamedTuple):
    position: int
    message: Message
    snippet: engine.Snippet


class _Offer(NamedTuple):
    worth: float
    hit: int
    position: int
    size: int
    """The most characters that its passage may have."""


def choose(
    hits: Mapping[int, engine.Snippet], weights: Weights, read: Read, snippet_chars: int
) -> dict[int, list[Neighbour]]:
    """For each hit, given by its position, at most two neighbours in the order of the chat.

    No passage is quoted twice. A hit that is the result of another may be its neighbour too, with a further passage.
    """
    snippets = min((1 + _RESULT_SNIPPETS) * len(hits), _SNIPPETS_PER_HIT * max(len(hits), _FULL_REPLY_HITS))
    room = snippets * snippet_chars + _HEADING_CHARS - sum(len(snippet.text) for snippet in hits.values())
    chosen: dict[int, list[Neighbour]] = {hit: [] for hit in hits}
    messages = read([hit + place for hit in hits for place in (0, *_NEARNESS)])
    taken: set[int] = set()
    quoted = {snippet.text for snippet in hits.values()}
    offers = _offers(hits, weights, messages, snippet_chars)
    for _, hit, position, size in sorted(offers, key=attrgetter("worth"), reverse=True):
        if position in taken or len(chosen[hit]) == _PER_HIT:
            continue
        message, text = messages[position]
        if _cost(text, size) > room:
            continue
        if position in hits:
            passage = _further(text, hits[position], weights, size)
        else:
            passage = engine.snippet(text, _beyond(hits[hit], weights), size)
        if passage and passage.text not in quoted:
            chosen[hit].append(Neighbour(position, message, passage))
            quoted.add(passage.text)
            taken.add(position)
            room -= _cost(passage.text, size)
    return {hit: sorted(beside, key=attrgetter("position")) for hit, beside in chosen.items()}


def _offers(
    hits: Mapping[int, engine.Snippet],
    weights: Weights,
    messages: Mapping[int, tuple[Message, str]],
    snippet_chars: int,
) -> Iterator[_Offer]:
    for hit, place in product(hits, _NEARNESS):
        position = hit + place
        if hit not in messages or position not in messages:
            continue
        (hit_message, hit_text), (message, text) = messages[hit], messages[position]
        is_answer = place == 1 and _expects_answer(hit_message, hit_text)
        # Some agents send a command's output back as the user's message.
        is_result = _holds(message, ToolResult) or (is_answer and message.role == "user")
        if position in hits and not (is_answer and is_result):
            continue
        likelihood = _share(engine.terms_in(text, weights), weights)
        if is_answer:
            likelihood += _ANSWER
        elif _is_exchange(hit_message, place):
            likelihood += _CONTEXT
        if likelihood:
            size = _RESULT_SNIPPETS * snippet_chars if is_result and position not in hits else snippet_chars
            # A passage twice as long takes the room of two, and is somewhat likelier to hold the answer.
            yield _Offer(likelihood * _NEARNESS[place] / sqrt(_cost(text, size)), hit, position, size)


def _cost(text: str, size: int) -> int:
    return min(len(text), size) + _HEADING_CHARS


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


def _further(text: str, shown: engine.Snippet, weights: Weights, size: int) -> engine.Snippet | None:
    """The passage with the words that the shown one lacks. If it lacks none, the text beside it, where it was cut."""
    lacking = {term: weight for term, weight in weights.items() if term not in shown.terms}
    sides = [(start, stop) for start, stop in [(shown.stop, len(text)), (0, shown.start)] if start < stop]
    passages = [engine.snippet(text, lacking, size, start, stop) for start, stop in sides]
    best = max(passages, key=lambda passage: _share(passage.terms, weights), default=None)
    if best is None or best.terms or not shown.start:
        return best
    # With a match in its first third, the shown passage was cut too close to it on that side.
    is_cut_near_match = shown.anchor - shown.start < size / 3
    if is_cut_near_match or shown.stop == len(text):
        return engine.snippet_before(text, shown.start, size)
    return best


def _beyond(shown: engine.Snippet, weights: Weights) -> Weights:
    return {term: _ALREADY_SHOWN * weight if term in shown.terms else weight for term, weight in weights.items()}


def _share(terms: Container[engine.Term], weights: Weights) -> float:
    """Of the query."""
    return sum(weight for term, weight in weights.items() if term in terms) / (sum(weights.values()) or 1)
