"""What the first reply holds, beside two peers: `python -m benchmarks.recall FOLDER`.

A set is a .jsonl(.gz) file with one chat a line:
{"messages": [{"role", "text", "time"}], "questions": [{"query", "evidence": [positions], "answer"}]}.
Every message is put behind a summary, and each question is searched as it stands, with default settings.
"Evidence in the reply" counts an evidence message among a reply's first 20 handles: hits, neighbours and leads.
"Answer in the reply" counts the answer's own text, so that a lead which says nothing cannot pass for progress.
Tune on the 1st, 3rd, 5th… question of each file only. The tables give the figure on the others first.
"""

import argparse
import random
import re
from collections import defaultdict
from dataclasses import fields, replace
from pathlib import Path

from benchmarks import data, report
from benchmarks.ours import Ours
from benchmarks.peers import Fts5, Harness
from history_search.engine import relevance
from history_search.formats import from_openai

SYSTEMS = {
    "history-search": Ours.of,
    "harness": Harness,
    "FTS5": lambda messages: Fts5(message["text"] for message in messages),
}
VALUES = {
    "codes": r"\b(?=[A-Z]*\d)(?=\d*[A-Z])[A-Z0-9]{6}\b",
    "ids": r"\b[a-z]+(?:_[a-z]+)+_\d+\b|\b[a-z]+_\d{4,}\b|[\w.]+@\w+(?:\.\w+)+",
    "paths": r"(?<![\w./-])/?(?:[\w.-]+/)+[\w-]+\.[a-z]{1,4}\b(?![./-]?\w)",
    "function names": r"(?<=def )\w{4,}|(?<=class )[A-Z]\w{3,}",
    "amounts": r"(?<=\$)\d+(?:,\d{3})*(?:\.\d\d)?|(?<=\"amount\": )\d+|(?<=\"total\": )[\d.]+",
}
VALUES_OF_A_KIND = 300
HANDLES = 20
SIGNAL_SETS = ["beam", "locomo", "longmemeval", "russian-word-forms", "xquad-ru"]


def normal(text):
    return " ".join(text.lower().split())


def quoted_positions(reply):
    """Of the messages whose handles it shows, in their order."""
    return list(dict.fromkeys(int(number) - 1 for number in re.findall(r"\bread:(\d+)", reply)))


def measure(chats, searchers):
    """By measure, (is held out, outcome) for each question. Those of the whole reply are for ours alone."""
    outcomes = defaultdict(list)
    for chat, searcher in zip(chats, searchers, strict=True):
        for question in chat["questions"]:
            hits = searcher.search(question["query"])[:5]
            found = [position in question["evidence"] for position, _ in hits]
            outcomes["hit@1"].append((question["held_out"], any(found[:1])))
            outcomes["hit@5"].append((question["held_out"], any(found)))
            answer = str(question.get("answer") or "").lower()
            holders = [at for at in question["evidence"] if answer in chat["messages"][at]["text"].lower()]
            has_literal_answer = holders and answer not in question["query"].lower()
            if has_literal_answer:
                shown = any(position in holders and answer in snippet.lower() for position, snippet in hits)
                outcomes["answer shown"].append((question["held_out"], shown))
            if isinstance(searcher, Ours):
                reply = searcher.replies[-1]
                is_quoted = not set(quoted_positions(reply)[:HANDLES]).isdisjoint(question["evidence"])
                outcomes["evidence in the reply"].append((question["held_out"], is_quoted))
                outcomes["characters"].append(len(reply))
                if has_literal_answer:
                    outcomes["answer in the reply"].append((question["held_out"], normal(answer) in normal(reply)))
    return outcomes


def compare(sets):
    """By set and system, what `measure` gives."""
    scores = {}
    for name, read in sets.items():
        chats = read()
        scores[name] = {
            system: measure(chats, (make(chat["messages"]) for chat in chats)) for system, make in SYSTEMS.items()
        }
    for title in ("hit@5", "answer shown", "hit@1"):
        rows = [
            [name, *(report.halves(outcomes[title]) for outcomes in systems.values())]
            for name, systems in scores.items()
            if systems["history-search"][title]
        ]
        report.print_table(f"{title}: held-out half (whole set)", ["set", *SYSTEMS], rows)
    titles = ["evidence in the reply", "answer in the reply"]
    ours = {name: systems["history-search"] for name, systems in scores.items()}
    rows = [
        [name, *(report.halves(outcomes[title]) for title in titles), f"{report.mean(outcomes['characters']):,.0f}"]
        for name, outcomes in ours.items()
    ]
    report.print_table("Our whole reply: held-out half (whole set)", ["set", *titles, "characters"], rows)
    return scores


def plain(run):
    """A run's messages as the peers take them: a call's name and arguments are part of its text."""
    messages = []
    for message in run:
        calls = [
            f"{call['function']['name']} {call['function']['arguments']}" for call in message.get("tool_calls") or ()
        ]
        messages.append({"role": message["role"], "text": " ".join([message["content"] or "", *calls])})
    return messages


def over_runs(runs):
    """By system and run, a searcher."""
    searchers = {"history-search": {name: Ours(from_openai(run)) for name, run in runs.items()}}
    searchers["harness"] = {name: Harness(plain(run)) for name, run in runs.items()}
    searchers["FTS5"] = {name: Fts5(message["text"] for message in plain(run)) for name, run in runs.items()}
    return searchers


def answers_in_replies(by_run, questions):
    """(is held out, whether the reply holds the answer) for each question, and the replies' average length."""

    replies = [by_run[question["run"]].reply(question["query"]) for question in questions]
    outcomes = [
        (question["held_out"], normal(question["answer"]) in normal(reply))
        for question, reply in zip(questions, replies, strict=True)
    ]
    return outcomes, report.mean([len(reply) for reply in replies])


def agents_questions(runs, searchers, questions):
    as_shipped = {name: Harness(plain(run), results=10, context=5) for name, run in runs.items()}
    systems = {**searchers, "harness, its own defaults": as_shipped}
    results = {system: answers_in_replies(by_run, questions) for system, by_run in systems.items()}
    rows = [[system, report.halves(outcomes), f"{size:,.0f}"] for system, (outcomes, size) in results.items()]
    header = ["system", "answer in the reply", "characters"]
    report.print_table("Agents' questions: held-out half (whole set)", header, rows)
    return {system: {"answer shown": results[system][0]} for system in SYSTEMS}


def exact_values(runs, searchers):
    rows = []
    for name, run in runs.items():
        texts = [message["text"] for message in plain(run) if message["role"] != "system"]
        for kind, pattern in VALUES.items():
            values = sorted({value for text in texts for value in re.findall(pattern, text)})
            if values := random.Random(0).sample(values, min(len(values), VALUES_OF_A_KIND)):
                shares = [
                    report.share([shows(by_run[name], value) for value in values]) for by_run in searchers.values()
                ]
                rows.append([name, kind, len(values), *shares])
    report.print_table("Exact values shown in a snippet", ["run", "kind", "queries", *SYSTEMS], rows)


def shows(searcher, value):
    whole = re.compile(rf"(?<![^\W_]){re.escape(value)}(?![^\W_])")
    return any(whole.search(snippet) for _, snippet in searcher.search(value))


def ablate(sets):
    """Each ranking signal turned off in turn."""
    every = relevance.SIGNALS
    variants = {"nothing": every, **{field.name: replace(every, **{field.name: 0}) for field in fields(every)}}
    rows = {variant: [variant.replace("_", " ")] for variant in variants}
    for read in sets.values():
        chats = read()
        searchers = [Ours.of(chat["messages"]) for chat in chats]
        for variant, signals in variants.items():
            relevance.SIGNALS = signals
            outcomes = measure(chats, searchers)
            titles = ("hit@5", "hit@1", "evidence in the reply")
            shares = [report.share([outcome for _, outcome in outcomes[title]]) for title in titles]
            rows[variant].append(" / ".join(shares))
    relevance.SIGNALS = every
    report.print_table(
        "hit@5 / hit@1 / evidence in the reply with one signal off, on whole sets", ["off", *sets], rows.values()
    )


def draw(path, scores):
    panels = []
    for title in ("hit@5", "answer shown"):
        names = [name for name, systems in scores.items() if systems["history-search"].get(title)]
        series = {
            system: [report.mean(report.held_out(scores[name][system][title])) for name in names] for system in SYSTEMS
        }
        if names:
            panels.append((f"{title}, held-out half", names, series))
    report.draw(path, panels)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", default="../shared/recall", type=Path)
    parser.add_argument("--sets", nargs="+", help="only the sets of these names")
    parser.add_argument("--agent-runs", type=Path, help="a folder of OpenAI chats as .json (default: beside FOLDER)")
    parser.add_argument("--signals", action="store_true", help="turn each ranking signal off in turn, and do no more")
    parser.add_argument("--tiny", action="store_true", help="a quick run of both on made-up data")
    parser.add_argument("--chart", default="build/recall.png")
    options = parser.parse_args()
    if options.tiny:
        sets, (runs, questions) = data.made_up_sets(), data.made_up_runs()
        ablate(sets)
    elif options.signals:
        ablate(data.read_sets(options.folder, options.sets or SIGNAL_SETS))
        return
    else:
        sets = data.read_sets(options.folder, options.sets)
        runs, questions = data.read_runs(options.agent_runs or options.folder.parent / "agent-runs")
    scores = compare(sets)
    searchers = over_runs(runs)
    if questions:
        scores = {"agents (whole reply)": agents_questions(runs, searchers, questions), **scores}
    if runs:
        exact_values(runs, searchers)
    draw(options.chart, scores)


if __name__ == "__main__":
    main()
