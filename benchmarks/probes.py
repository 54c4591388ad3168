"""Single measurements for `benchmarks.speed`, each in a process of its own. Times are in seconds."""

import json
import resource
import sqlite3
import statistics
import sys
import time
from pathlib import Path

from history_search import HistorySearch, open_store


def timed(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def peak_bytes():
    if (status := Path("/proc/self/status")).exists():  # On Linux, ru_maxrss starts from the parent's.
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def ours(address, queries, size, tail):
    """Cold: the first search of the chat. Warm: the median of later ones, each with a query not seen before."""
    with open_store(address) as store:
        store.compact("chat", through_id=size - tail - 1)
        search = HistorySearch(store)

        def find(query):
            assert search.search("chat", query).status in ("found", "no_match")

        before = peak_bytes()
        cold = timed(find, queries[0])
        warm = statistics.median(timed(find, query) for query in queries[1:])
        compacted = []
        for step in range(1, 4):
            store.compact("chat", through_id=size - tail - 1 + step * tail // 3)
            compacted.append(timed(find, queries[step]) / timed(find, queries[step]))
        memory = peak_bytes() - before
    return {"cold": cold, "warm": warm, "compacted": warm * statistics.median(compacted), "memory": memory}


def select(address, queries, size, tail):
    sql = f"SELECT * FROM history_search_messages WHERE chat_id = 'chat' AND seq <= {size - tail} ORDER BY seq"
    if address.startswith("postgresql:"):
        import psycopg

        cursor = psycopg.connect(address).cursor(binary=True)
    else:
        cursor = sqlite3.connect(address).cursor()
    return {"select": timed(lambda: cursor.execute(sql).fetchall())}


def _messages(address, count):
    rows = sqlite3.connect(address).execute(
        "SELECT role, body FROM history_search_messages ORDER BY seq LIMIT ?", [count]
    )
    return [{"role": role, "text": body.decode()} for role, body in rows]


def fts5(address, language, queries, size, tail):
    from snowballstemmer import stemmer

    from benchmarks.peers import Fts5
    from history_search.engine.languages.function_words import LATIN, OTHER_SCRIPTS

    texts = [message["text"] for message in _messages(address, size - tail)]
    drop = frozenset((LATIN["english"] if language == "en" else OTHER_SCRIPTS["russian"]).split())
    start = time.perf_counter()
    index = Fts5(texts, drop=drop)
    build = time.perf_counter() - start
    with_forms = index if language == "en" else Fts5(texts, drop=drop, stem=stemmer("russian").stemWord)

    def warm(peer):
        return min(statistics.median(timed(peer.search, query) for query in queries[1:]) for _ in range(3))

    return {"fts5": warm(index), "fts5_forms": warm(with_forms), "fts5_build": build}


def harness(address, queries, size, tail):
    from benchmarks.peers import Harness

    return {"harness": timed(Harness(_messages(address, size - tail)).search, queries[0])}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](**json.loads(sys.argv[2]))))
