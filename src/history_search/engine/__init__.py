"""Text and a query → ranked passages. Knows no chat, store or host.

alphabet → blocks → query → scan → shortlist → relevance → pages (all three run by rank) → snippet
"""

from .blocks import Block as Block, prepare as prepare
from .pages import Candidate as Candidate
from .query.parser import Query as Query, parse as parse
from .query.terms import Term as Term
from .rank import Order as Order, Ranking as Ranking, rank as rank
from .relevance import Corpus as Corpus
from .snippet import (
    Snippet as Snippet,
    Weights as Weights,
    ending as ending,
    matched_spans as matched_spans,
    snippet as snippet,
    snippet_before as snippet_before,
    terms_in as terms_in,
)
