"""Near spellings: words that the corpus holds, for query words that it lacks."""

from collections.abc import Iterable

from .rank import Corpus


def suggest(corpus: Corpus, missing: Iterable[str]) -> dict[str, list[str]]:
    """For the label of each missing term, up to three near words in their own spelling, if there are any."""
    return {}
