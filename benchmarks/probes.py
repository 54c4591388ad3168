"""Single measurements for `benchmarks.speed`, each in a process of its own. Times are in seconds."""

import gc
import json
import resource
import sqlite3
import statistics
import sys
import time
import tracemalloc
from pathlib import Path

from history_search import HistorySearch, Message, open_store

FILTERS = ["from:user", "after:2026-01-05", "from:assistant before:2026-01-10", "sort:newest", "page:2"]

clock = time.perf_counter


def timed(function, *arguments):
    start = clock()
    function(*arguments)
    return clock() - start


def peak_bytes():
    if (status := Path("/proc/self/status")).exists():  # On Linux, ru_maxrss starts from the parent's.
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def searcher(store):
    search = HistorySearch(store)

    def find(query):
        assert search.search("chat", query).status in ("found", "no_match")

    return find


def first_search(address, query):
    with open_store(address) as store:
        return timed(searcher(store), query)


def later_searches(address, queries, misspelled, size, tail):
    """After the first search, the median of later ones. Each has a query not seen before."""
    with open_store(address) as store:
        find = searcher(store)
        before = peak_bytes()
        find(queries[0])
        find(f"{FILTERS[1]} {queries[0]}")
        first_missing = timed(find, misspelled[0])
        times = {"warm": [], "warm_filtered": [], "warm_missing": []}
        for number in range(1, len(queries)):
            times["warm"].append(timed(find, queries[number]))
            times["warm_filtered"].append(timed(find, f"{FILTERS[number % len(FILTERS)]} {queries[number]}"))
            times["warm_missing"].append(timed(find, misspelled[number]))
        medians = {name: statistics.median(seconds) for name, seconds in times.items()}
        slowdowns = []
        for step in range(1, 4):
            store.compact("chat", through_id=size - tail - 1 + step * tail // 3)
            slowdowns.append(timed(find, queries[step]) / timed(find, queries[step]))
        memory = peak_bytes() - before
    compacted = medians["warm"] * statistics.median(slowdowns)
    return medians | {"first_missing": first_missing, "compacted": compacted, "memory": memory}


def select(address, hidden):
    sql = f"SELECT * FROM history_search_messages WHERE chat_id = 'chat' AND seq <= {hidden} ORDER BY seq"
    if address.startswith("postgresql:"):
        import psycopg

        cursor = psycopg.connect(address).cursor(binary=True)
    else:
        cursor = sqlite3.connect(address).cursor()
    return timed(lambda: cursor.execute(sql).fetchall())


def fts5(address, language, queries, hidden):
    from snowballstemmer import stemmer

    from benchmarks.peers import Fts5
    from history_search.engine.word_lists import LATIN_FUNCTION_WORDS, OTHER_FUNCTION_WORDS

    texts = [message["text"] for message in _messages(address, hidden)]
    drop = frozenset((LATIN_FUNCTION_WORDS["english"] if language == "en" else OTHER_FUNCTION_WORDS["russian"]).split())
    start = clock()
    index = Fts5(texts, drop=drop, stem=None if language == "en" else stemmer("russian").stemWord)
    build = clock() - start
    warm = min(statistics.median(timed(index.search, query) for query in queries[1:]) for _ in range(3))
    return {"fts5": warm, "fts5_build": build}


def harness(address, query, hidden):
    from benchmarks.peers import Harness

    return timed(Harness(_messages(address, hidden)).search, query)


def utf8_against_alphabet(address, queries, hidden):
    """The time and the bytes to scan Russian for word starts as UTF-8, over the same in the one-byte alphabet.

    The UTF-8 is folded beforehand, as a cache would hold it, and its original is not counted.
    """
    from history_search._util.fast_bytes import count, translate
    from history_search.engine import alphabet
    from history_search.engine.blocks import BLOCK_BYTES

    text = " ".join(message["text"] for message in _messages(address, hidden))
    stems = [[f" {word[:5]}" for word in query.lower().split() if len(word) > 4] for query in queries]

    def scan(encoded, encode, table):
        blocks = [encoded[start : start + BLOCK_BYTES] for start in range(0, len(encoded), BLOCK_BYTES)]

        def one_query(needles):
            for block in blocks:
                view = translate(block, table) if table else block
                for needle in needles:
                    count(view, needle)

        return statistics.median(timed(one_query, list(map(encode, words))) for words in stems)

    utf8, ours = text.lower().encode(), alphabet.encode(text)
    return {
        "time": scan(utf8, str.encode, None) / scan(ours, alphabet.encode, alphabet.WORDS),
        "bytes": len(utf8) / len(ours),
    }


def tiny_chats(count, cache_bytes):
    """The memory that a full cache holds, over `cache_bytes`. The queries are plain, filtered or misspelled."""
    store = open_store("memory:")
    for number in range(count):
        store.append(f"chat-{number}", [Message("1", "user", f"The order number is {number}")])
        store.compact(f"chat-{number}", through_id="1")
    queries = ["order", "from:user order", "ordre"]
    for query in queries:
        HistorySearch(store).search("chat-0", query)  # Loads what is loaded once.
    tracemalloc.start()
    search = HistorySearch(store, cache_bytes=cache_bytes)
    for number in range(count):
        search.search(f"chat-{number}", queries[number % len(queries)])
    gc.collect()
    with_cache = tracemalloc.get_traced_memory()[0]
    del search
    gc.collect()
    return (with_cache - tracemalloc.get_traced_memory()[0]) / cache_bytes


def _messages(address, count):
    rows = sqlite3.connect(address).execute(
        "SELECT role, body FROM history_search_messages ORDER BY seq LIMIT ?", [count]
    )
    return [{"role": role, "text": body.decode()} for role, body in rows]


if __name__ == "__main__":
    name, clock_name, arguments = sys.argv[1:]
    clock = getattr(time, clock_name)
    print(json.dumps(globals()[name](**json.loads(arguments))))
