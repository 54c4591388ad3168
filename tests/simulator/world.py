"""The scripted model, and the truth about the branch."""

import itertools
import random
import re
from collections import Counter

from history_search import HistorySearch, open_store

NAME = "search_earlier_conversation"
PADDING = "row of ordinary tool output. " * 3
MASK = "[REDACTED]"
FAULTS = ("abandoned", "missed", "visible")

_MARKER = re.compile(r"zq\d+x")
_PROSE = [
    "I looked at {} and it seems fine to me, so nothing needs changing.",
    "I think that {} is the one we want.",
    "It is {}, as in the notes from last week.",
    "The answer is {}.",
    "I removed {}.",
    "I wonder... maybe {}.",
    "Hold on… {} was truncated, I think.",
]


def markers(value):
    return set(_MARKER.findall(str(value)))


class World:
    """`config` is what `script.make` chose. With a `trace` list, all that happens is written to it."""

    def __init__(self, config, trace=None):
        self.config, self.trace = config, trace
        self.store = open_store("memory:")
        self.faults = {kind: set() for kind in FAULTS}
        self.checks = Counter()
        self.live, self.said = set(), set()
        self._numbers = itertools.count(1)

    def new_search(self):
        return HistorySearch(self.store, max_results=100)

    def text(self, words, padding=""):
        """The words themselves, or for "*" a text with a fresh marker."""
        if words != "*":
            return words
        marker = f"zq{next(self._numbers)}x"
        self.live.add(marker)
        self.said.add(marker)
        sentence = random.Random(marker).choice(_PROSE) if self.config["prose"] else "{}"
        return padding + sentence.format(f"marker {marker}")

    def begin(self, result, answer, hide_at, *, probe=False):
        """Script one turn: a call of `lookup` if there is a result, then the answer. A probe searches instead."""
        self.result, self.answer, self.hide_at, self.probe = result, answer, hide_at, probe
        self.step = 0

    def must_hide(self):
        """Whether the host compacts before this model call. True at most once a turn."""
        is_due = self.hide_at == self.step
        if is_due:
            self.hide_at = None
        return is_due

    def summary(self):
        return "Summary of the chat so far." if self.config["same_summary"] else f"Summary {next(self._numbers)}."

    def tool_result(self):
        return self.text(self.result, PADDING)

    def model(self, sent, last_result=None):
        """Given the texts that the model got, return a tool call as (name, arguments, id), or the answer."""
        self.step += 1
        self.note("model", sent)
        if self.step == 1 and (self.probe or self.result):
            self.visible = markers(sent)
            call_id = "call_0" if self.config["same_call_id"] else f"call_{next(self._numbers)}"
            return (NAME, {"query": "marker"}, call_id) if self.probe else ("lookup", {"key": "status"}, call_id)
        if self.probe:
            self.judge(last_result, self.visible, self.live)
        return self.text(self.answer)

    def judge(self, reply, visible, owed):
        """`owed` are the markers that must be found unless they are visible."""
        assert "<earlier_conversation>" in reply, reply
        found = markers(reply)
        assert len(found) < 100, "the reply is full, so it cannot show whether anything is missed"
        wrong = {"abandoned": found - self.live, "missed": owed - visible - found, "visible": found & visible}
        self.checks.update(abandoned=len(self.said - self.live), missed=len(owed - visible), visible=len(visible))
        for kind, these in wrong.items():
            self.faults[kind] |= these
            if these:
                self.note(f"!! {kind}", sorted(these))

    def note(self, what, texts):
        if self.trace is not None:
            short = (str(text).replace(PADDING, "").replace("marker ", "")[-32:] for text in texts)
            self.trace.append(f"{what}: {' | '.join(short)}".replace("\n", " "))
