"""Text and a query → ranked passages. Knows no chat, store or host.

alphabet → query → blocks (prepared text, and its scan) → rank (with relevance and passages) → snippet
"""

from .blocks import Block as Block, Scan as Scan, prepare as prepare, terms_in as terms_in
from .query.parser import Query as Query, parse as parse
from .query.terms import Term as Term
from .rank import Order as Order, Ranking as Ranking
from .snippet import (
    Snippet as Snippet,
    Weights as Weights,
    ending as ending,
    few_words as few_words,
    matched_spans as matched_spans,
    snippet as snippet,
)
