"""Speed and memory as ratios from one run: `python -m benchmarks.speed [FOLDER]`.

Chats are distinct messages of about 1 KB of UTF-8, drawn sentence by sentence from the English and Russian recall
sets in FOLDER, and the queries are those sets' questions. All but the last 300 messages are behind a summary.
Each measurement is made in a fresh process (`benchmarks.probes`), and the best of three counts.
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
from pathlib import Path

import history_search
from benchmarks import data, report, transcripts
from history_search import Message, open_store
from tests.postgres_server import PostgresServer

SETS = {"en": "longmemeval", "ru": "xquad-ru"}
QUERIES = 30
TAIL = 300
SMALL_CHAT = """
from history_search import HistorySearch
assert HistorySearch({address!r}).search("chat", {query!r}).status == "found"
"""


def make_texts(chats, count):
    rng = random.Random(0)
    found = (re.split(r"(?<=[.!?]) +", message["text"]) for chat in chats for message in chat["messages"])
    sentences = [(one, size) for many in found for one in many if (size := len(one.encode())) < 500]
    texts = []
    for number in range(count):
        parts, size = [f"#{number}"], 0
        while size < 900:
            sentence, length = rng.choice(sentences)
            parts.append(sentence)
            size += length + 1
        texts.append(" ".join(parts))
    return texts


def fill(address, texts):
    with open_store(address) as store:
        for start in range(0, len(texts), 5_000):
            batch = enumerate(texts[start : start + 5_000], start)
            store.append("chat", [Message(at, ("user", "assistant")[at % 2], text) for at, text in batch])


def probe(name, **arguments):
    command = [sys.executable, "-m", "benchmarks.probes", name, json.dumps(arguments)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def one_round(addresses, language, with_harness, **shared):
    """By store, our figures and the peers'. They are taken side by side, so that a slow spell falls on all."""
    peers = probe("fts5", address=addresses["SQLite"], language=language, **shared)
    if with_harness:
        peers |= probe("harness", address=addresses["SQLite"], **shared)
    return {
        store: peers | probe("ours", address=address, **shared) | probe("select", address=address, **shared)
        for store, address in addresses.items()
    }


def start_up(code):
    def once():
        start = time.perf_counter()
        subprocess.run([sys.executable, "-c", code], check=True)
        return time.perf_counter() - start

    return min(once() for _ in range(15))


def measure(sets, sizes, main_size, rounds, folder, server):
    """By (language, store, size), the seconds and bytes; and the ratio for start-up."""
    compileall.compile_dir(Path(history_search.__file__).parent, quiet=1)  # As pip does, but not with --editable.
    results, start_ratio = {}, None
    for language, chats in sets.items():
        questions = [question["query"] for chat in chats for question in chat["questions"]]
        queries = random.Random(0).sample(questions, QUERIES)
        all_texts = make_texts(chats, max(sizes))
        for size in sizes:
            texts = all_texts[:size]
            addresses = {
                "SQLite": str(folder / f"{language}-{size}.db"),
                "PostgreSQL": server.new_schema(f"{language}_{size}"),
            }
            shared = {"queries": queries, "size": size, "tail": min(TAIL, size // 4)}
            for address in addresses.values():
                fill(address, texts)
            runs = [one_round(addresses, language, size == main_size, **shared) for _ in range(rounds)]
            for store in addresses:
                best = {key: min(run[store][key] for run in runs) for key in runs[0][store]}
                results[language, store, size] = {**best, "text": sum(len(text.encode()) for text in texts)}
            if start_ratio is None:
                code = SMALL_CHAT.format(address=addresses["SQLite"], query=" ".join(texts[0].split()[1:6]))
                start_ratio = start_up(code) / start_up("pass")
    return results, start_ratio


def ratios(results, sizes, main_size):
    """(what, target, {(language, store): ratio})"""
    cases = list(dict.fromkeys(key[:2] for key in results))

    def row(top, bottom, top_size=main_size):
        return {case: results[*case, top_size][top] / results[*case, main_size][bottom] for case in cases}

    return [
        ("cold / bare SELECT", "≤ 6 (ru: 8)", row("cold", "select")),
        ("harness / cold", "≥ 10", row("harness", "cold")),
        ("warm / FTS5", "≤ 2", row("warm", "fts5")),
        ("warm / FTS5 that finds word forms too", "", row("warm", "fts5_forms")),
        ("after a compaction / warm", "≤ 3", row("compacted", "warm")),
        ("ten times the messages, cold", "≤ 12", row("cold", "cold", sizes[-1])),
        ("ten times the messages, warm", "≤ 12", row("warm", "warm", sizes[-1])),
        ("peak memory / text", "≤ 4", row("memory", "text")),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", default="../shared/recall", type=Path)
    parser.add_argument("--sizes", nargs="+", type=int, default=[200, 2_000, 20_000, 200_000])
    parser.add_argument("--tiny", action="store_true", help="a quick run on made-up data")
    parser.add_argument("--chart", default="build/speed.png")
    options = parser.parse_args()
    sizes = [40, 400] if options.tiny else options.sizes
    main_size = sizes[-2]
    if options.tiny:
        sets = {language: data.made_up_set(language) for language in SETS}
    else:
        available = data.read_sets(options.folder)
        sets = {language: available[name]() for language, name in SETS.items()}
    with tempfile.TemporaryDirectory() as folder, PostgresServer() as server:
        results, start_ratio = measure(sets, sizes, main_size, 1 if options.tiny else 3, Path(folder), server)

    times = {"select": "bare SELECT", "cold": "cold", "warm": "warm", "fts5": "FTS5", "fts5_build": "FTS5's build"}
    rows = [
        [f"{language}, {store}", f"{size:,}", *(f"{result[key] * 1000:,.1f}" for key in times)]
        for (language, store, size), result in sorted(results.items())
    ]
    report.print_table("Milliseconds", ["chat", "messages", *times.values()], rows)
    table = ratios(results, sizes, main_size)
    cases = [", ".join(case) for case in table[0][2]]
    rows = [[what, target, *(f"{ratio:.1f}" for ratio in by_case.values())] for what, target, by_case in table]
    report.print_table(f"Ratios at {main_size:,} messages", ["", "target", *cases], rows)
    others = [("import and a first search / python -c pass", start_ratio, 10)]
    others += transcripts.measure(1 if options.tiny else 200)
    rows = [[what, f"≤ {target:g}", f"{ratio:.1f}"] for what, ratio, target in others]
    report.print_table("Start-up and transcripts", ["", "target", "ratio"], rows)

    at_main = [result for key, result in results.items() if key[2] == main_size]

    def panel(title, keys, scale):
        return title, cases, {name: [result[key] * scale for result in at_main] for key, name in keys.items()}

    first = {"cold": "history-search", "fts5_build": "FTS5 (the first search builds its index)", "harness": "harness"}
    later = {"warm": "history-search", "fts5": "FTS5"}
    size = f"{main_size:,} messages"
    report.draw(
        options.chart, [panel(f"First search, {size} (s)", first, 1), panel(f"Later, {size} (ms)", later, 1000)]
    )


if __name__ == "__main__":
    main()
