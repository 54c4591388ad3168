"""Recall sets from a folder, and made-up ones for a run that has no data."""

import gzip
import json
import random
from pathlib import Path

_SYLLABLES = {"en": "ba ko mi ter lun pa dor vi sen ra", "ru": "ба ко ми тер лун па дор ви сен ра"}


def read_sets(folder):
    """By name, the chats of each .jsonl or .jsonl.gz file in the folder, read when asked for."""
    paths = sorted([*Path(folder).glob("*.jsonl"), *Path(folder).glob("*.jsonl.gz")])
    if not paths:
        raise SystemExit(f"{folder} holds no .jsonl or .jsonl.gz sets: name their folder, or pass --tiny")
    return {path.name.partition(".jsonl")[0]: lambda path=path: _read(path) for path in paths}


def _read(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
        return [json.loads(line) for line in file if line.strip()]


def made_up_set(language, size=60):
    rng, syllables = random.Random(0), _SYLLABLES[language].split()

    def sentence():
        return " ".join("".join(rng.choices(syllables, k=rng.randint(2, 4))) for _ in range(12)).capitalize() + "."

    texts = [" ".join(sentence() for _ in range(5)) for _ in range(size)]
    questions = [
        {"query": " ".join(text.split()[30:33]), "evidence": [at], "answer": text.split()[34]}
        for at, text in enumerate(texts)
    ]
    messages = [{"role": ("user", "assistant")[at % 2], "text": text} for at, text in enumerate(texts)]
    return [{"name": language, "messages": messages, "questions": questions}]


def made_up_run():
    messages = []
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
    return messages
