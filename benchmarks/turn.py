"""What `track` adds to a turn, in a long chat against a short one: `python -m benchmarks.turn [--tiny]`.

Two chats, each in a database of its own, are recorded with `track` up to 200 and 20,000 messages of about 400 bytes.
Then both go on, taking turns so that they share the machine's noise. A turn adds an answer and a question, and tracks
the last 41 messages, as a sliding window does. The figure is the median wall time of that call over 50 turns, with the
commit. In the second kind of chat the model always answers "ok", so half of all messages are the same.
In the third, every other answer is regenerated, so the long chat has 5,000 forks.
"""

import argparse
import random
import statistics
import tempfile
import time

from benchmarks._chats import server, text
from benchmarks.report import print_table
from history_search import HistorySearch

WINDOW = 41


class Chat:
    def __init__(self, search: HistorySearch, length: int, kind: str) -> None:
        self._search, self._kind, self._random = search, kind, random.Random(0)
        self._messages = [{"role": "user", "content": text(self._random, 60)}]
        while len(self._messages) < length - 1:
            self.turn(exchanges=min(10, (length - len(self._messages)) // 2))

    def turn(self, exchanges: int = 1) -> float:
        for _ in range(exchanges):
            if self._kind == "regenerated" and len(self._messages) % 4 == 1:
                self._search.track("chat", [*self._messages[-WINDOW:], self._answer()])
            self._messages.append(self._answer())
            self._messages.append({"role": "user", "content": text(self._random, 60)})
        started = time.perf_counter()
        self._search.track("chat", self._messages[-WINDOW:])
        return time.perf_counter() - started

    def _answer(self) -> dict[str, str]:
        return {"role": "assistant", "content": "ok" if self._kind == 'always "ok"' else text(self._random, 60)}

    def check(self) -> None:
        [info] = self._search.store.chats()
        assert (info.messages, info.hidden) == (len(self._messages), len(self._messages) - WINDOW), info


def measure(addresses: list[str], lengths: list[int], kind: str, turns: int) -> list[float]:
    with HistorySearch(addresses[0]) as short, HistorySearch(addresses[1]) as long:
        chats = [Chat(short, lengths[0], kind), Chat(long, lengths[1], kind)]
        times = [[chat.turn() for chat in chats] for _ in range(turns)]
        for chat in chats:
            chat.check()
    return [statistics.median(column) for column in zip(*times, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true")
    tiny = parser.parse_args().tiny
    lengths, turns = ([60, 200], 5) if tiny else ([200, 20_000], 50)
    rows = []
    with server() as postgres, tempfile.TemporaryDirectory() as folder:
        for store, new in (("SQLite", lambda name: f"{folder}/{name}.db"), ("PostgreSQL", postgres.new_schema)):
            for kind in ("varied", 'always "ok"', "regenerated"):
                addresses = [new(f"chat_{len(rows)}_{length}") for length in lengths]
                short, long = measure(addresses, lengths, kind, turns)
                rows.append([store, kind, f"{short * 1000:.2f}", f"{long * 1000:.2f}", f"{long / short:.2f}×"])
    sizes = [f"ms at {length:,} messages" for length in lengths]
    print_table("A turn", ["Store", "Answers", *sizes, "Ratio"], rows)


if __name__ == "__main__":
    main()
