"""Whether the hidden part plainly bears on a prompt, so that quoting it unasked helps more than it misleads."""

from .. import engine


def query_for(prompt: str) -> engine.Query | None:
    """What to search for, or None if the prompt names nothing to look up. A prompt has no filters or handles."""
    query = engine.parse(prompt)
    return query if len(query.terms) > 1 else None


def passes(query: engine.Query, ranking: engine.Ranking) -> bool:
    """`ranking` is the first page for `query`, by relevance."""
    return ranking.coverage >= 1.0
