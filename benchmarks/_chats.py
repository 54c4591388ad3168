"""What the store benchmarks share: seeded chat text and a server."""

import random
from itertools import accumulate

from tests.postgres_server import PostgresServer

_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
WORDS = ["".join(random.Random(rank).choices(_SYLLABLES, k=2 + rank % 3)) for rank in range(20_000)]
_WEIGHTS = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


def text(rng: random.Random, words: int) -> str:
    """Made-up words, as unevenly frequent as real ones."""
    return " ".join(rng.choices(WORDS, cum_weights=_WEIGHTS, k=words))


def server() -> PostgresServer:
    """With PostgreSQL's default settings, so each commit waits for the disk."""
    return PostgresServer(settings="")
