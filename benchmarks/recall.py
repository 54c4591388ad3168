"""What the first reply holds, beside two peers: `python -m benchmarks.recall FOLDER`.

A set is a .jsonl(.gz) file with one chat a line:
{"messages": [{"role", "text"}], "questions": [{"query", "evidence": [positions], "answer"}]}.
Every message is put behind a summary, and each question is searched as it stands, with default settings.
"""

import argparse
import json
import random
import re
from dataclasses import fields, replace
from importlib import import_module
from pathlib import Path

from benchmarks import data, report
from benchmarks.peers import Fts5, Harness
from history_search import HistorySearch, Message, open_store
from history_search.formats import from_openai

VALUES = {
    "codes": r"\b(?=[A-Z]*\d)(?=\d*[A-Z])[A-Z0-9]{6}\b",
    "ids": r"\b[a-z]+(?:_[a-z]+)+_\d+\b|\b[a-z]+_\d{4,}\b|[\w.]+@\w+(?:\.\w+)+",
    "paths": r"(?<![\w./-])/?(?:[\w.-]+/)+[\w-]+\.[a-z]{1,4}\b(?![./-]?\w)",
    "function names": r"(?<=def )\w{4,}|(?<=class )[A-Z]\w{3,}",
    "amounts": r"(?<=\$)\d+(?:,\d{3})*(?:\.\d\d)?|(?<=\"amount\": )\d+|(?<=\"total\": )[\d.]+",
}
VALUES_OF_A_KIND = 300


class Ours:
    def __init__(self, messages):
        store = open_store("memory:")
        store.append("chat", messages)
        store.compact("chat", through_id=messages[-1].id)
        self._search = HistorySearch(store)

    def search(self, query):
        result = self._search.search("chat", query)
        assert result.status != "unavailable"
        return [(hit.position - 1, hit.snippet) for hit in result.hits]


def ours(messages):
    return Ours([Message(at, message["role"], message["text"]) for at, message in enumerate(messages)])


SYSTEMS = {"history-search": ours, "harness": Harness, "FTS5": lambda messages: Fts5(m["text"] for m in messages)}


def measure(chats, searchers):
    """hit@1, hit@5 and answer shown."""
    first, top, shown = [], [], []
    for chat, searcher in zip(chats, searchers, strict=True):
        for question in chat["questions"]:
            hits = searcher.search(question["query"])[:5]
            found = [position in question["evidence"] for position, _ in hits]
            first.append(any(found[:1]))
            top.append(any(found))
            answer = str(question.get("answer") or "").lower()
            holders = [at for at in question["evidence"] if answer in chat["messages"][at]["text"].lower()]
            if holders and answer not in question["query"].lower():
                shown.append(any(position in holders and answer in snippet.lower() for position, snippet in hits))
    return [sum(marks) / len(marks) if marks else None for marks in (first, top, shown)]


def compare(sets):
    scores = {}
    for name, read in sets.items():
        chats = read()
        scores[name] = [measure(chats, (make(chat["messages"]) for chat in chats)) for make in SYSTEMS.values()]
    rows = [
        [name, *(" / ".join(_share(system[at]) for system in systems) for at in (1, 2, 0))]
        for name, systems in scores.items()
    ]
    report.print_table(f"Recall: {' / '.join(SYSTEMS)}", ["set", "hit@5", "answer shown", "hit@1"], rows)
    return scores


def exact_values(runs):
    rows = []
    for name, run in runs.items():
        texts = [
            " ".join([m["content"] or "", *(call["function"]["arguments"] for call in m.get("tool_calls") or ())])
            for m in run
        ]
        plain = [{"role": message["role"], "text": text} for message, text in zip(run, texts, strict=True)]
        searchers = [Ours(from_openai(run)), Harness(plain), Fts5(texts)]
        for kind, pattern in VALUES.items():
            searched = (text for message, text in zip(run, texts, strict=True) if message["role"] != "system")
            values = sorted({value for text in searched for value in re.findall(pattern, text)})
            if values := random.Random(0).sample(values, min(len(values), VALUES_OF_A_KIND)):
                shares = (sum(shows(searcher, value) for value in values) / len(values) for searcher in searchers)
                rows.append([name, kind, len(values), *map(_share, shares)])
    report.print_table("Exact values shown in a snippet", ["run", "kind", "queries", *SYSTEMS], rows)


def shows(searcher, value):
    whole = re.compile(rf"(?<![^\W_]){re.escape(value)}(?![^\W_])")
    return any(whole.search(snippet) for _, snippet in searcher.search(value))


def ablate(sets):
    """Each ranking signal turned off in turn. The xquad sets count as one."""
    rank = import_module("history_search.engine.relevance")
    every = rank.SIGNALS
    variants = {"nothing": every, **{field.name: replace(every, **{field.name: 0}) for field in fields(every)}}
    groups = {}
    for name, read in sets.items():
        chats = read()
        searchers = [ours(chat["messages"]) for chat in chats]
        group = groups.setdefault("xquad, mean" if name.startswith("xquad-") else name, {})
        for variant, rank.SIGNALS in variants.items():
            group.setdefault(variant, []).append(measure(chats, searchers))
        rank.SIGNALS = every

    def cell(scores):
        return " / ".join(_share(sum(score[at] for score in scores) / len(scores)) for at in (1, 0))

    rows = [[variant.replace("_", " "), *(cell(group[variant]) for group in groups.values())] for variant in variants]
    report.print_table("hit@5 / hit@1 with one signal off", ["off", *groups], rows)


def _share(value):
    return "–" if value is None else f"{value:.3f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", default="../shared/recall", type=Path)
    parser.add_argument("--agent-runs", type=Path, help="a folder of OpenAI chats as .json (default: beside FOLDER)")
    parser.add_argument("--signals", action="store_true", help="also turn each ranking signal off in turn")
    parser.add_argument("--tiny", action="store_true", help="a quick run on made-up data")
    parser.add_argument("--chart", default="build/recall.png")
    options = parser.parse_args()
    if options.tiny:
        sets = {language: lambda language=language: data.made_up_set(language) for language in ("en", "ru")}
        runs = {"orders": data.made_up_run()}
    else:
        sets = data.read_sets(options.folder)
        paths = sorted((options.agent_runs or options.folder.parent / "agent-runs").glob("*.json"))
        runs = {path.stem: json.loads(path.read_bytes()) for path in paths}
    scores = compare(sets)
    if runs:
        exact_values(runs)
    if options.signals or options.tiny:
        ablate(sets)
    panels = []
    for title, at in (("hit@5", 1), ("answer shown", 2)):
        if names := [name for name in scores if scores[name][0][at] is not None]:
            series = {system: [scores[name][number][at] for name in names] for number, system in enumerate(SYSTEMS)}
            panels.append((title, names, series))
    report.draw(options.chart, panels)


if __name__ == "__main__":
    main()
