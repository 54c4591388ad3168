"""Which hidden messages to quote beside the hits, and which passage of each."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple, TypeAlias

from .. import engine
from ..chat.messages import Message

Read: TypeAlias = Callable[[Iterable[int]], Mapping[int, tuple[Message, str]]]
"""For those of the positions that are hidden and have text: the message's hidden part, and its text as quoted."""

REACH = 3
"""No message further than this from a hit is read."""


class Neighbour(NamedTuple):
    position: int
    message: Message
    snippet: engine.Snippet


def choose(
    hits: Mapping[int, str], weights: Mapping[engine.Term, float], read: Read, snippet_chars: int
) -> dict[int, list[Neighbour]]:
    """For each hit, given as position and snippet, its neighbours in the order of the chat.

    A hit has at most two, no message is quoted twice, and all together have at most 2 * `snippet_chars` for each hit.
    """
    following = read([position + 1 for position in hits if position + 1 not in hits])
    chosen: dict[int, list[Neighbour]] = {position: [] for position in hits}
    for position, (message, text) in following.items():
        chosen[position - 1].append(Neighbour(position, message, engine.snippet(text, weights, snippet_chars)))
    return chosen
