"""Speed and memory as ratios from one run: `python -m benchmarks.speed [FOLDER]`.

Chats are distinct messages of about 1 KB of UTF-8, a minute apart, drawn sentence by sentence from the recall sets in
FOLDER. The queries are those sets' questions; in a misspelled one, two letters of its longest word change places.
All but the last 300 messages are behind a summary. Cold is the first search of a chat in a process, and warm the
median of later ones. FTS5 is in memory and drops function words; in Russian it is given stems, to find word forms.
The worst cases are first searches of 10 MB in SQLite.
Each measurement is made in a fresh process (`benchmarks.probes`), and the best of three counts; harness has one.
"""

import argparse
import compileall
import json
import random
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import history_search
from benchmarks import data, report
from benchmarks._chats import RESULTS
from benchmarks.probes import FILTERS
from history_search import Message, ToolResult, open_store
from tests.postgres_server import PostgresServer

SETS = {"en": "longmemeval", "ru": "xquad-ru"}
SCRIPTS = {"English": "xquad-en", "Chinese": "xquad-zh", "Arabic": "xquad-ar"}
QUERIES = 30
TAIL = 300
START = datetime(2026, 1, 1, tzinfo=UTC)
SMALL_CHAT = """
from history_search import HistorySearch
assert HistorySearch({address!r}).search("chat", {query!r}).status == "found"
"""


@dataclass
class Run:
    folder: Path
    rounds: int
    clock: str

    def probe(self, name, **arguments):
        command = [sys.executable, "-m", "benchmarks.probes", name, self.clock, json.dumps(arguments)]
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)

    def first_searches(self, chats):
        """By name, the time for (messages, query). The chats take turns, so that a slow spell falls on all."""
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            addresses = {name: f"{folder}/{number}.db" for number, name in enumerate(chats)}
            for name, (messages, _) in chats.items():
                fill(addresses[name], messages)
                compact(addresses[name], len(messages))
            return best(
                {name: self.probe("first_search", address=addresses[name], query=chats[name][1]) for name in chats}
                for _ in range(self.rounds)
            )


def best(rounds):
    rounds = list(rounds)
    return {key: min(figures[key] for figures in rounds) for key in rounds[0]}


def make_texts(chats, count):
    rng = random.Random(0)
    found = (re.split(r"(?<=[.!?]) +|(?<=。)", message["text"]) for chat in chats for message in chat["messages"])
    sentences = [(one, size) for many in found for one in many if 0 < (size := len(one.encode())) < 500]
    texts = []
    for number in range(count):
        parts, size = [f"#{number}"], 0
        while size < 900:
            sentence, length = rng.choice(sentences)
            parts.append(sentence)
            size += length + 1
        texts.append(" ".join(parts))
    return texts


def make_queries(chats):
    return random.Random(0).sample([question["query"] for chat in chats for question in chat["questions"]], QUERIES)


def misspell(query):
    word = max(re.findall(r"\w+", query), key=len)
    return query.replace(word, word[0] + word[2] + word[1] + word[3:])


def dialogue(texts):
    return [
        Message(at, ("user", "assistant")[at % 2], text, created_at=START + timedelta(minutes=at))
        for at, text in enumerate(texts)
    ]


def fill(address, messages):
    with open_store(address) as store:
        for start in range(0, len(messages), 5_000):
            store.append("chat", messages[start : start + 5_000])


def compact(address, hidden):
    with open_store(address) as store:
        store.compact("chat", through_id=hidden - 1)


def tail_of(size):
    return min(TAIL, size // 4)


def one_round(run, addresses, language, queries, size, *, is_main):
    """By (store, figure). Ours and the peers' are taken side by side, so that a slow spell falls on all."""
    tail = tail_of(size)
    hidden, misspelled = size - tail, list(map(misspell, queries))
    peers = run.probe("fts5", address=addresses["SQLite"], language=language, queries=queries, hidden=hidden)
    cold = {"cold": queries[0]}
    if is_main:
        cold |= {"cold_filtered": f"{FILTERS[2]} {queries[0]}", "cold_missing": misspelled[0]}
    result = {}
    for store, address in addresses.items():
        compact(address, hidden)
        figures = {name: run.probe("first_search", address=address, query=query) for name, query in cold.items()}
        figures["select"] = run.probe("select", address=address, hidden=hidden)
        later = {"queries": queries, "misspelled": misspelled, "size": size, "tail": tail}
        figures |= run.probe("later_searches", address=address, **later)
        result |= {(store, name): value for name, value in (figures | peers).items()}
    return result


def measure_chats(run, sets, sizes, server):
    """By (language, store, size), the seconds and bytes."""
    results = {}
    for language, chats in sets.items():
        queries, all_texts = make_queries(chats), make_texts(chats, sizes[-1])
        for size in sizes:
            addresses = {
                "SQLite": str(run.folder / f"{language}-{size}.db"),
                "PostgreSQL": server.new_schema(f"{language}_{size}"),
            }
            for address in addresses.values():
                fill(address, dialogue(all_texts[:size]))
            figures = best(
                one_round(run, addresses, language, queries, size, is_main=size == sizes[-1]) for _ in range(run.rounds)
            )
            if size == sizes[-1]:  # It takes seconds, so once is enough.
                hidden = size - tail_of(size)
                harness = run.probe("harness", address=addresses["SQLite"], query=queries[0], hidden=hidden)
                figures |= {(store, "harness"): harness for store in addresses}
            text_bytes = sum(len(text.encode()) for text in all_texts[:size])
            for (store, name), value in figures.items():
                results.setdefault((language, store, size), {"text": text_bytes})[name] = value
    return results


def print_chats(results, sizes):
    times = {"select": "bare SELECT", "cold": "cold", "warm": "warm", "fts5": "FTS5", "fts5_build": "FTS5's build"}
    rows = [
        [f"{language}, {store}", f"{size:,}", *(f"{result[key] * 1000:,.1f}" for key in times)]
        for (language, store, size), result in sorted(results.items())
    ]
    report.print_table("Milliseconds", ["chat", "messages", *times.values()], rows)
    cases = list(dict.fromkeys(key[:2] for key in results))

    def row(what, top, bottom, bottom_size=sizes[-1]):
        ratios = (results[*case, sizes[-1]][top] / results[*case, bottom_size][bottom] for case in cases)
        return [what, *(f"{ratio:.1f}" for ratio in ratios)]

    rows = [
        row("cold / bare SELECT", "cold", "select"),
        row("harness / cold", "harness", "cold"),
        row("warm / FTS5", "warm", "fts5"),
        row("with filters, cold / cold", "cold_filtered", "cold"),
        row("with filters, warm / warm", "warm_filtered", "warm"),
        row("the first missing word, after a search that had none / cold", "first_missing", "cold"),
        row("a missing word in the very first search / cold", "cold_missing", "cold"),
        row("later missing words / warm", "warm_missing", "warm"),
        row("after a compaction / warm", "compacted", "warm"),
        row(f"cold / cold at {sizes[-2]:,}", "cold", "cold", sizes[-2]),
        row(f"warm / warm at {sizes[-2]:,}", "warm", "warm", sizes[-2]),
        row("peak memory / text", "memory", "text"),
    ]
    report.print_table(f"Ratios at {sizes[-1]:,} messages", ["", *map(", ".join, cases)], rows)


def huge_results(run, size):
    """One tool result that repeats the query's words, and the same rows as results of 1 KB."""
    for name, make in RESULTS.items():
        rows_in_1_kb = 100 * 1_000 // len(make(range(100_000, 100_100)))
        rows = size // 1_000 * rows_in_1_kb
        small = (make(range(start, start + rows_in_1_kb)) for start in range(0, rows, rows_in_1_kb))
        chats = {
            kind: (
                [Message(at, "tool", [ToolResult("run", text)]) for at, text in enumerate(texts)],
                "user status active",
            )
            for kind, texts in (("one", [make(range(rows))]), ("many", small))
        }
        seconds = run.first_searches(chats)
        yield f"one result / results of 1 KB: {name}", seconds["one"], seconds["many"]


def scripts(run, sets, size):
    """The sets are translations of each other, so all get the same question."""
    chats = {name: (dialogue(make_texts(chats, size // 1_000)), make_queries(chats)[0]) for name, chats in sets.items()}
    seconds = run.first_searches(chats)
    english = seconds.pop("English")
    for name, own in seconds.items():
        yield f"{name} / English", own, english


def start_up(run, address, query):
    def seconds(code):
        start = time.perf_counter()
        subprocess.run([sys.executable, "-c", code], check=True)
        return time.perf_counter() - start

    programs = {"search": SMALL_CHAT.format(address=address, query=query), "pass": "pass"}
    times = best({name: seconds(code) for name, code in programs.items()} for _ in range(5 * run.rounds))
    return times["search"] / times["pass"]


def others(run, sets, sizes):
    word = max(make_texts(sets["en"], 1)[0].split(), key=len)
    yield "import and a first search / python -c pass", start_up(run, str(run.folder / f"en-{sizes[0]}.db"), word)
    chats = sizes[-1] // 20
    yield (
        "memory of a cache full of tiny chats / cache_bytes",
        run.probe("tiny_chats", count=chats, cache_bytes=chats * 500),
    )
    russian = str(run.folder / f"ru-{sizes[-1]}.db")
    utf8 = run.probe("utf8_against_alphabet", address=russian, queries=make_queries(sets["ru"]), hidden=sizes[-1])
    yield "Russian as UTF-8 / in the one-byte alphabet: time to scan", utf8["time"]
    yield "Russian as UTF-8 / in the one-byte alphabet: bytes", utf8["bytes"]


def draw(path, results, size):
    cases = {f"{language}, {store}": result for (language, store, at), result in results.items() if at == size}

    def panel(title, keys, scale):
        return title, list(cases), {name: [one[key] * scale for one in cases.values()] for key, name in keys.items()}

    first = {"cold": "history-search", "fts5_build": "FTS5 (the first search builds its index)", "harness": "harness"}
    later = {"warm": "history-search", "fts5": "FTS5"}
    messages = f"{size:,} messages"
    report.draw(path, [panel(f"First search, {messages} (s)", first, 1), panel(f"Later, {messages} (ms)", later, 1000)])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", default="../shared/recall", type=Path)
    parser.add_argument("--sizes", nargs="+", type=int, default=[200, 2_000, 20_000], help="two or more, ascending")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine; leaves out PostgreSQL's own work")
    parser.add_argument("--tiny", action="store_true", help="a quick run on made-up data")
    parser.add_argument("--chart", default="build/speed.png")
    options = parser.parse_args()
    if options.tiny:
        sizes, worst_bytes, rounds = [40, 400], 50_000, 1
        sets = {language: data.made_up_set(language) for language in SETS}
        script_sets = {"English": sets["en"], "Russian": sets["ru"]}
    else:
        sizes, worst_bytes, rounds = options.sizes, 10_000_000, 3
        available = data.read_sets(options.folder)
        sets = {language: available[name]() for language, name in SETS.items()}
        script_sets = {script: available[name]() for script, name in SCRIPTS.items()}
    compileall.compile_dir(Path(history_search.__file__).parent, quiet=1)  # As pip does, but not with --editable.
    with tempfile.TemporaryDirectory() as folder:
        run = Run(Path(folder), rounds, "process_time" if options.cpu_time else "perf_counter")
        with PostgresServer() as server:
            results = measure_chats(run, sets, sizes, server)
        print_chats(results, sizes)
        worst = [*huge_results(run, worst_bytes), *scripts(run, script_sets, worst_bytes)]
        rows = [
            [what, f"{top * 1000:,.0f} / {bottom * 1000:,.0f}", f"{top / bottom:.1f}"] for what, top, bottom in worst
        ]
        report.print_table(f"The worst cases: first search of {worst_bytes / 1e6:g} MB", ["", "ms", "ratio"], rows)
        report.print_table("Other ratios", ["", "ratio"], [[what, f"{x:.1f}"] for what, x in others(run, sets, sizes)])
    draw(options.chart, results, sizes[-1])


if __name__ == "__main__":
    main()
