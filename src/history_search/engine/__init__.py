"""Text and a query → ranked passages. Knows no chat, store or host.

alphabet → blocks → (query, words, values) → scan → rank → snippet
"""

from .blocks import Block as Block, prepare as prepare
from .query.parser import Query as Query, parse as parse
from .rank import Corpus as Corpus, rank as rank
from .snippet import ending as ending, matched_spans as matched_spans, snippet as snippet
