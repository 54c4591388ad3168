"""What the benchmarks share: seeded chat text, tool results and a server."""

import json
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


def _json_rows(numbers: range) -> str:
    rows = [{"id": number, "name": f"user {number}", "status": "active"} for number in numbers]
    return json.dumps(rows, separators=(",", ":"))


def _escaped_json_rows(numbers: range) -> str:
    return json.dumps([{"id": number, "note": f'user "{number}"\nstatus: active'} for number in numbers])


def _log(numbers: range) -> str:
    return "".join(f"2026-02-01T14:{n // 60 % 60:02}:{n % 60:02}Z INFO user {n} status active\n" for n in numbers)


def _csv(numbers: range) -> str:
    return "".join(f"{number},user {number},status,active,{number % 997}.50\n" for number in numbers)


def _minified(numbers: range) -> str:
    return "".join(f"function f{n}(user){{return user.status===Active?getUser({n}):null}};" for n in numbers)


RESULTS = {"JSON": _json_rows, "JSON with escapes": _escaped_json_rows, "log": _log, "CSV": _csv, "minified": _minified}
"""Tool results of so many rows, each of which has the words user, status and active."""
