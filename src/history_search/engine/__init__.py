"""Text and a query → ranked passages. Knows no chat, store or host.

alphabet → blocks → (query, words, values) → scan → rank → snippet
"""

from .blocks import Block, prepare
from .query import Query, parse
from .rank import Corpus, Ranking, rank
from .snippet import ending, matched_spans, snippet

__all__ = ["Block", "Corpus", "Query", "Ranking", "ending", "matched_spans", "parse", "prepare", "rank", "snippet"]
