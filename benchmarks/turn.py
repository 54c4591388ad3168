"""What recording adds to a turn: `python -m benchmarks.turn [--tiny] [--only lists|windows|growth|hosts]`.

Messages have about 400 bytes. A turn adds an answer and a question and tracks the list; a figure is the median wall
time of that call, with the commit. What is compared takes turns, so that both share the machine's noise.

lists: the host passes its whole list, beside a `json.dumps` of the same list. Statements are counted in one turn.
windows: it passes the last 41 messages. In the second kind of chat the model always answers "ok", and in the third
    every other answer is regenerated.
growth: every turn of a chat is recorded, with a window as `sent=` or with old results cleared, at two lengths.
hosts: a turn of each framework's own agent with a scripted model, in a chat of 40 messages, with and without us.
"""

import argparse
import json
import os
import random
import statistics
import tempfile
import time
from contextlib import contextmanager
from itertools import count
from unittest.mock import patch

from benchmarks._chats import server, text
from benchmarks.report import print_table
from history_search import HistorySearch
from tests.offline import ENVIRONMENT

WINDOW = 41


class Chat:
    def __init__(self, address, *, ids=False, token=True):
        self.search, self.messages, self.head = HistorySearch(address), [], None
        self._ids, self._token, self._random, self._numbers = ids, token, random.Random(0), count()

    def new(self, role, content=None, **more):
        message = {"role": role, "content": content or text(self._random, 60), **more}
        return {**message, "id": f"msg_{next(self._numbers)}"} if self._ids else message

    def grow(self, length):
        while len(self.messages) < length:
            self.messages.append(self.new("assistant" if len(self.messages) % 2 else "user"))

    def track(self, messages, **options):
        started = time.perf_counter()
        tool = self.search.track("chat", messages, after=self.head if self._token else None, **options)
        self.head = tool.head_id
        return time.perf_counter() - started

    def check(self, messages, hidden):
        [info] = self.search.store.chats()
        assert (info.messages, info.hidden, info.gaps) == (messages, hidden, ()), info
        self.search.close()


@contextmanager
def counted_statements(store):
    statements = []
    with store._database.transaction(write=False) as transaction:
        kind = type(transaction)

    def counted(method):
        return lambda *arguments: statements.append(arguments) or method(*arguments)

    with patch.object(kind, "run", counted(kind.run)):
        yield statements


def timed(function, *arguments):
    started = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - started


def whole_lists(stores, lengths, turns):
    rows = []
    for store, new_address in stores:
        for name, options in (("token", {}), ("ids", {"ids": True, "token": False}), ("neither", {"token": False})):
            for length in lengths:
                chat, times = Chat(new_address(), **options), []
                for turn in range(turns + 2):
                    chat.grow(length - 1 + 2 * turn)
                    times.append((chat.track(chat.messages), timed(json.dumps, chat.messages)))
                chat.grow(len(chat.messages) + 2)
                with counted_statements(chat.search.store) as statements:
                    chat.track(chat.messages)
                chat.check(len(chat.messages), 0)
                ours, dumps = map(statistics.median, zip(*times[2:], strict=True))
                rows.append([store, name, f"{length:,}", f"{ours * 1000:.1f}", f"{ours / dumps:.1f}×", len(statements)])
    print_table("A whole list", ["Store", "Placed by", "Messages", "ms", "To json.dumps", "Statements"], rows)


def window_turn(chat, kind, exchanges=1):
    for _ in range(exchanges):
        if kind == "regenerated" and len(chat.messages) % 4 == 1:
            chat.track([*chat.messages[-WINDOW:], chat.new("assistant")])
        chat.messages += [chat.new("assistant", "ok" if kind == 'always "ok"' else None), chat.new("user")]
    return chat.track(chat.messages[-WINDOW:])


def windows(stores, lengths, turns):
    rows = []
    for store, new_address in stores:
        for kind in ("varied", 'always "ok"', "regenerated"):
            chats = [Chat(new_address()) for _ in lengths]
            for chat, length in zip(chats, lengths, strict=True):
                chat.grow(1)
                while len(chat.messages) < length + WINDOW:
                    window_turn(chat, kind, exchanges=10)
            times = [[window_turn(chat, kind) for chat in chats] for _ in range(turns)]
            for chat in chats:
                chat.check(len(chat.messages), len(chat.messages) - WINDOW)
            short, long = map(statistics.median, zip(*times, strict=True))
            rows.append([store, kind, f"{short * 1000:.2f}", f"{long * 1000:.2f}", f"{long / short:.2f}×"])
    print_table("A window", ["Store", "Answers", *(f"ms at {length:,} hidden" for length in lengths), "Ratio"], rows)


def grown(address, kind, length):
    """The time of the last turns, and the bytes of all the chat's turns."""
    chat, times = Chat(address), []
    while len(chat.messages) < length:
        call = {"id": f"call_{len(times)}", "type": "function", "function": {"name": "look", "arguments": "{}"}}
        result = chat.new("tool", tool_call_id=call["id"])
        chat.messages += [chat.new("assistant", tool_calls=[call]), result, chat.new("assistant"), chat.new("user")]
        if kind == "cleared results" and len(times) >= 3:
            chat.messages[-15] = {**chat.messages[-15], "content": "[cleared]"}
        times.append(chat.track(chat.messages, sent=chat.messages[-40:] if kind == "a view" else None))
    with chat.search.store._database.transaction(write=False) as transaction:
        [(size,)] = transaction.run("SELECT sum(length(kept) + length(slots)) FROM history_search_turns")
    chat.check(length, length - 40 if kind == "a view" else len(times) - 3)
    return statistics.median(times[-9:]), size


def growth(new_address, lengths):
    rows = []
    for kind in ("a view", "cleared results"):
        (short, small), (long, large) = (grown(new_address(), kind, length) for length in lengths)
        times, sizes = f"{short * 1000:.1f} / {long * 1000:.1f}", f"{small // 1000:,} / {large // 1000:,}"
        rows.append([kind, times, f"{long / short:.1f}×", sizes, f"{large / small:.1f}×"])
    title = f"A chat of {lengths[0]:,} and of {lengths[1]:,} messages, on SQLite"
    print_table(title, ["The host hides by", "ms a turn", "Ratio", "kB of turns", "Ratio"], rows)


def hosts(new_address, turns):
    from tests.integrations.hosts import adapters

    rows, rng = [], random.Random(0)
    for kind in adapters("HOSTS"):
        chats = [kind(target, None, "nothing").chat() for target in (None, new_address())]
        times = []
        for _ in range(20 + turns):
            prompt, answer = text(rng, 60), text(rng, 60)
            times.append([timed(lambda chat=chat: chat.say(prompt, answer=answer)) for chat in chats])  # noqa: B023
        alone, with_us = map(statistics.median, zip(*times[20:], strict=True))
        rows.append([kind.__name__, f"{alone * 1000:.1f}", f"{with_us * 1000:.1f}", f"{(with_us - alone) * 1000:.1f}"])
    print_table("A turn of each host, on SQLite", ["Host", "ms alone", "ms with us", "Added"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true")
    parser.add_argument("--only", choices=["lists", "windows", "growth", "hosts"])
    options = parser.parse_args()
    tiny, numbers = options.tiny, count()
    with server() as postgres, tempfile.TemporaryDirectory() as folder:
        os.environ.update(ENVIRONMENT, HOME=folder)
        stores = [
            ("SQLite", lambda: f"{folder}/{next(numbers)}.db"),
            ("PostgreSQL", lambda: postgres.new_schema(f"chat_{next(numbers)}")),
        ]
        parts = {
            "lists": lambda: whole_lists(stores, [20] if tiny else [100, 1_000, 10_000], 3 if tiny else 15),
            "windows": lambda: windows(stores, [20, 100] if tiny else [100, 10_000], 3 if tiny else 50),
            "growth": lambda: growth(stores[0][1], [48, 96] if tiny else [400, 4_000]),
            "hosts": lambda: hosts(stores[0][1], 1 if tiny else 15),
        }
        for name, run in parts.items():
            if options.only in (None, name):
                run()


if __name__ == "__main__":
    main()
