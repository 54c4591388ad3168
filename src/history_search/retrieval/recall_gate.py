"""Whether the hidden part plainly bears on a prompt, so that quoting it unasked helps more than it misleads."""

import re
from math import sqrt

from .. import engine
from ..limits import MAX_QUERY_CHARS
from .small_talk import without_small_talk

_COVERAGE = 0.8
"""What a question needs: about two fifths of its weight in one passage. `benchmarks.unasked` shows the trade."""
_NOT_A_QUESTION = 1.25
"""A statement or an order needs this much more. It seldom wants a detail back, even if its subject came up before."""
_SHORT_PROMPT_WORDS = 10
"""A question about the past is short. A longer prompt brings its own context, so it needs more the longer it is."""

_QUESTION = re.compile(
    r"""[?？؟]
      | ^\W* (?: what | which | who | whose | when | where | why | how | remind | recall
               | что | как\w{0,3} | кто | чей | когда | где | куда | почему | сколько | напомни\w* ) \b
    """,
    re.VERBOSE | re.IGNORECASE,
)
"""A question mark anywhere, or an opening such as "which port was it" or «напомни адрес»."""


def query_for(prompt: str) -> engine.Query | None:
    """What to search for, or None if the prompt names nothing to look up. A prompt has no filters or handles."""
    query = engine.parse(_substance(prompt))
    return query if query.terms else None


def passes(prompt: str, ranking: engine.Ranking) -> bool:
    """`ranking` is the first page for the prompt's query, by relevance."""
    if not ranking.positions:
        return False
    is_question = _QUESTION.search(_substance(prompt)) is not None
    words = len(ranking.weights) + len(ranking.missing)
    most_held = max(candidate.words for candidate in ranking.candidates)
    # One shared word is chance, or a "splendid" that no list of small talk holds, unless it is what was asked about.
    if most_held == 1 and (words > 2 or not is_question):
        return False
    needed = _COVERAGE * sqrt(max(words / _SHORT_PROMPT_WORDS, 1))
    if not is_question:
        needed *= _NOT_A_QUESTION
    return ranking.coverage >= needed


def _substance(prompt: str) -> str:
    return without_small_talk(prompt[:MAX_QUERY_CHARS])
