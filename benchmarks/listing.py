"""What listing many chats costs, against listing their ids: `python -m benchmarks.listing [--tiny]`.

Each chat has its own length. Half are compacted, up to five times; one in five has a second branch, which for half of
those leaves the last compaction behind. Times are the best of five rounds, by the clock, since PostgreSQL's are in
another process.
"""

import argparse
import random
import tempfile
import time
from pathlib import Path

from benchmarks.report import print_table
from history_search import make_chat_id, open_store
from history_search.chat.scope import Scope
from history_search.stores.turns import RecordedTurn, to_row
from tests.postgres_server import PostgresServer, execute

ROUNDS = 5
PAGE = 100


def fill(store, count):
    """Listing reads no message, so only the other tables are written, and directly: that takes seconds."""
    rng = random.Random(0)
    tables = {"chats": [], "forks": [], "turns": []}
    for number in range(count):
        chat, length = make_chat_id(f"user-{rng.randrange(count // 5)}", f"thread-{number}"), rng.randint(20, 400)
        tables["chats"].append((chat, length, length, "epoch", time.time() - rng.random() * 1e7))
        heads = sorted(rng.sample(range(5, length - 2), rng.randint(1, 5))) if rng.random() < 0.5 else []
        for index, head in enumerate(heads, 1):
            turn = RecordedTurn(head, Scope(head - 2, rng.choice([{}, {0: None}])))
            tables["turns"].append((chat, *to_row(turn, None, index)))
        if rng.random() < 0.2:
            tables["forks"].append((chat, length, heads[-1] - 1 if heads and rng.random() < 0.5 else length - 2))
    with store._database.transaction(write=True) as transaction:
        for table, rows in tables.items():
            transaction.insert(f"history_search_{table}", rows)


def measure(store, count):
    middle = store.chat_ids()[count // 2]
    calls = [store.chat_ids, store.chats, lambda: store.chats(after=middle, limit=PAGE)]
    best = [float("inf")] * len(calls)
    for _ in range(ROUNDS):
        for index, call in enumerate(calls):
            start = time.perf_counter()
            call()
            best[index] = min(best[index], time.perf_counter() - start)
    assert [info.id for info in store.chats()] == store.chat_ids()
    ids, chats, page = (seconds * 1000 for seconds in best)
    return f"{ids:.0f} ms", f"{chats:.0f} ms", f"{chats / ids:.1f}×", f"{page:.1f} ms"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="500 chats, to see that it runs")
    count = 500 if parser.parse_args().tiny else 50_000
    rows = []
    with tempfile.TemporaryDirectory() as folder, open_store(Path(folder, "chats.db")) as store:
        fill(store, count)
        rows.append(("SQLite", *measure(store, count)))
    with PostgresServer() as server, open_store(server.address) as store:
        fill(store, count)
        execute(server.address, "VACUUM ANALYZE")
        rows.append(("PostgreSQL", *measure(store, count)))
    print_table(f"Listing {count:,} chats", ["Store", "`chat_ids()`", "`chats()`", "Ratio", f"A page of {PAGE}"], rows)


if __name__ == "__main__":
    main()
