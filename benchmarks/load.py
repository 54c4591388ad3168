"""PostgreSQL under load, and a chat beside many others: `python -m benchmarks.load [--tiny]`.

The server runs on this machine with its default settings. It is filled with 1,000 chats of 200 messages of about
400 bytes, all compacted, in rounds of 20 messages so that a chat's rows lie scattered as they do in life.

Load: four worker processes, each with its own store and cache, work for 20 seconds with no pause. Each picks a chat
at random, appends two messages, and searches it for two words; one time in ten it also compacts it. Times are wall
times of single calls. Memory is a worker's peak resident size. Afterwards every append must be in the store.

Neighbours: one more chat of the same size lies among those, and alone in a second schema. It is searched in both by
turns, with the cache off and on. The figure is the median of 300 searches, and the replies must be equal.
The exit status is 1 if a ratio is above 1.5; `--tiny` only shows that the script works.
"""

import argparse
import multiprocessing
import random
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

from benchmarks._chats import WORDS, server, text
from benchmarks.probes import peak_bytes
from benchmarks.report import print_table
from history_search import HistorySearch, Message, Store, open_store

TARGET = 1.5
ROUND = 20


class Size(NamedTuple):
    chats: int = 1_000
    messages: int = 200
    workers: int = 4
    seconds: float = 20
    searches: int = 300


def fill(store: Store, chat_ids: list[Any], length: int) -> None:
    for start in range(0, length, ROUND):
        for chat_id in chat_ids:
            rng = random.Random(f"{chat_id} {start}")
            numbers = range(start, start + ROUND)
            store.append(chat_id, [Message(n, "assistant" if n % 2 else "user", text(rng, 60)) for n in numbers])
    for chat_id in chat_ids:
        store.compact(chat_id, length - 1)


def query(rng: random.Random) -> str:
    return f"{rng.choice(WORDS[:10])} {rng.choice(WORDS[10:2000])}"


def timed(times: list[float], call: Callable[..., Any], *args: Any) -> Any:
    started = time.perf_counter()
    result = call(*args)
    times.append(time.perf_counter() - started)
    return result


def work(address: str, worker: int, size: Size) -> tuple[list[float], list[float], int]:
    rng, appends, searches = random.Random(worker), [], []
    with open_store(address) as store:
        search, deadline = HistorySearch(store), time.monotonic() + size.seconds
        while time.monotonic() < deadline:
            chat_id = rng.randrange(size.chats)
            new = [Message(f"{worker}-{len(appends)}-{role}", role, text(rng, 60)) for role in ("user", "assistant")]
            timed(appends, store.append, chat_id, new)
            if rng.random() < 0.1:
                store.compact(chat_id, new[-1].id)
            assert timed(searches, search.search, chat_id, query(rng)).status == "found"
    return appends, searches, peak_bytes()


def load(address: str, store: Store, size: Size) -> None:
    with ProcessPoolExecutor(size.workers, multiprocessing.get_context("spawn")) as processes:
        workers = [processes.submit(work, address, worker, size) for worker in range(size.workers)]
        appends, searches, peaks = zip(*(worker.result() for worker in workers), strict=True)
    stored = sum(info.messages for info in store.chats())
    assert stored == (size.chats + 1) * size.messages + 2 * sum(map(len, appends))
    rows = []
    for name, lists in (("Append of two messages", appends), ("Search", searches)):
        times = [seconds * 1000 for one in lists for seconds in one]
        percentiles = statistics.quantiles(times, n=100, method="inclusive")
        rows.append([name, f"{len(times) / size.seconds:,.0f}", f"{percentiles[49]:.1f}", f"{percentiles[98]:.1f}"])
    title = f"{size.workers} workers of at most {max(peaks) / 2**20:.0f} MiB each, {size.chats:,} chats"
    print_table(title, ["Call", "Calls a second", "p50, ms", "p99, ms"], rows)


def neighbours(alone: Store, crowded: Store, size: Size) -> float:
    rows, ratios = [], []
    for name, options in (("Cache off", {"cache_bytes": 0}), ("Cache on", {})):
        rng, searches = random.Random(0), {HistorySearch(store, **options): [] for store in (alone, crowded)}
        for _ in range(size.searches):
            words = query(rng)
            one, other = (timed(times, search.search, "measured", words) for search, times in searches.items())
            assert one == other and one.status == "found"
        by_itself, beside = (statistics.median(times) * 1000 for times in searches.values())
        ratios.append(beside / by_itself)
        rows.append([name, f"{by_itself:.2f}", f"{beside:.2f}", f"{ratios[-1]:.2f}×"])
    header = ["Search", "Alone, ms", f"Beside {size.chats:,} chats, ms", "Ratio"]
    print_table("Neighbours", header, rows)
    return max(ratios)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true")
    tiny = parser.parse_args().tiny
    size = Size(chats=10, messages=40, workers=2, seconds=1, searches=5) if tiny else Size()
    with server() as postgres:
        address = postgres.new_schema("crowded")
        with open_store(address) as crowded, open_store(postgres.new_schema("alone")) as alone:
            fill(crowded, [*range(size.chats), "measured"], size.messages)
            fill(alone, ["measured"], size.messages)
            load(address, crowded, size)
            ratio = neighbours(alone, crowded, size)
    return int(not tiny and ratio > TARGET)


if __name__ == "__main__":
    raise SystemExit(main())
