"""Recall sets from a folder, and made-up ones for a run that has no data."""

import gzip
import json
import random
from functools import partial
from pathlib import Path

_SYLLABLES = {"en": "ba ko mi ter lun pa dor vi sen ra", "ru": "ба ко ми тер лун па дор ви сен ра"}


def read_sets(folder, names=None):
    """By name, a function that reads the chats of each .jsonl or .jsonl.gz file in the folder, or of those named."""
    paths = sorted([*Path(folder).glob("*.jsonl"), *Path(folder).glob("*.jsonl.gz")])
    if not paths:
        raise SystemExit(f"{folder} holds no .jsonl or .jsonl.gz sets: name their folder, or pass --tiny")
    sets = {path.name.partition(".jsonl")[0]: partial(_read_set, path) for path in paths}
    if absent := set(names or ()) - set(sets):
        raise SystemExit(f"{folder} has no set named {', '.join(sorted(absent))}")
    return {name: sets[name] for name in names or sets}


def read_runs(folder):
    """By name, each .json file's OpenAI messages; and the questions about them, from questions.jsonl."""
    runs = {path.stem: json.loads(path.read_bytes()) for path in sorted(Path(folder).glob("*.json"))}
    path = Path(folder, "questions.jsonl")
    questions = _read_lines(path) if path.exists() else []
    _split(questions)
    return runs, questions


def _read_set(path):
    chats = _read_lines(path)
    _split(question for chat in chats for question in chat["questions"])
    return chats


def _read_lines(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
        return [json.loads(line) for line in file if line.strip()]


def _split(questions):
    """The 1st, 3rd, 5th… question of a file may be used for tuning. The others are held out."""
    for number, question in enumerate(questions):
        question["held_out"] = number % 2 == 1


def held_out_half(chats):
    """The chats that have held-out questions, with only those."""
    halves = [{**chat, "questions": [one for one in chat["questions"] if one["held_out"]]} for chat in chats]
    return [chat for chat in halves if chat["questions"]]


def made_up_sets():
    return {language: partial(made_up_set, language) for language in _SYLLABLES}


def made_up_set(language, size=60):
    rng, syllables = random.Random(0), _SYLLABLES[language].split()

    def sentence():
        return " ".join("".join(rng.choices(syllables, k=rng.randint(2, 4))) for _ in range(12)).capitalize() + "."

    texts = [" ".join(sentence() for _ in range(5)) for _ in range(size)]
    questions = [
        {"query": " ".join(text.split()[30:33]), "evidence": [at], "answer": text.split()[34]}
        for at, text in enumerate(texts)
    ]
    _split(questions)
    messages = [{"role": ("user", "assistant")[at % 2], "text": text} for at, text in enumerate(texts)]
    return [{"name": language, "messages": messages, "questions": questions}]


def made_up_runs():
    messages, questions = [], []
    for number in range(20):
        call = {
            "id": "c",
            "type": "function",
            "function": {"name": "get_order", "arguments": f'{{"id": "AB{number}CD9"}}'},
        }
        order = {"user_id": f"user_no_{1000 + number}", "file": f"/srv/orders/{number}.json", "total": 120.25 + number}
        messages += [
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "c", "content": json.dumps(order)},
        ]
        questions.append({"run": "orders", "query": f"AB{number}CD9 total", "answer": str(order["total"])})
    _split(questions)
    return {"orders": messages}, questions
