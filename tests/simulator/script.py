"""Making, playing and shrinking a script: a list of these operations.

("turn", prompt, result, answer, hide_at)   "*" is a fresh marker; no result, no tool call; compact before that call
("regenerate", result, answer)              answer the last prompt again
("cut", n)                                  drop the last n turns from the list, so that the next turn is an edit
("back", n)                                 resume from the history that was saved n turns ago
("mask", n)                                 mask the n-th newest marker that the host holds
("tab",)                                    switch to the other tab, which starts as a copy of this one
("restart",)                                a new process on the same store
"""

import random
from typing import NamedTuple

from .hosts import host_class
from .world import World

STOCK_SHARE = {"unique": 0, "mild": 0.25, "heavy": 0.6}
_LONG_PROMPT = "Please run the whole test suite again and tell me what fails."


class Tab(NamedTuple):
    state: object
    live: frozenset = frozenset()
    turns: tuple = ()


class Played(NamedTuple):
    before: Tab
    asked: frozenset
    answered: frozenset


def make(seed, host, words, **fixed):
    rng = random.Random(seed)
    kind = host_class(host)
    config = {
        "host": host,
        "hides": rng.choice(kind.hides),
        "keep": rng.choice([3, 4, 5, 6, 8]),
        "pin": rng.random() < 0.3,
        "same_summary": rng.random() < 0.25,
        "same_call_id": rng.random() < 0.15,
        "track_often": rng.random() < 0.5,
        "checkpointer": rng.random() < 0.7,
        "prose": rng.random() < 0.5,
        "masks": rng.random() < 0.5,
        "resumes": True,
    }
    config.update(getattr(kind, "limits", lambda config: {})(config))
    config.update(fixed)

    def phrase(*stock):
        return rng.choice(stock) if rng.random() < STOCK_SHARE[words] else "*"

    script = [("turn", "*", None, "*", None)]
    for _ in range(rng.randint(4, 22)):
        calls_tool = rng.random() < (0.7 if config["hides"] in ("clear", "clip") else 0.3)
        result = phrase("OK", "3 passed") if calls_tool else None
        answer = phrase("Done.", "ok")
        if rng.random() < 0.7:
            hide_at = rng.choice([0, 0, 1] if calls_tool else [0]) if rng.random() < 0.35 else None
            script.append(("turn", phrase("yes", "continue", "continue", _LONG_PROMPT), result, answer, hide_at))
            continue
        others = [("cut", rng.randint(1, 3)), ("cut", 1), ("regenerate", result, answer), ("restart",)]
        if config["resumes"]:
            others += [("back", rng.randint(1, 7)), ("back", rng.randint(1, 3)), ("tab",), ("tab",)]
        if config["masks"]:
            others += [("mask", rng.randint(1, 8)), ("mask", rng.randint(1, 3))]
        script.append(rng.choice(others))
    return config, script


def play(config, script, trace=None):
    """Play the script and a last turn that searches, and return the world with its faults."""
    world = World(config, trace)
    host = host_class(config["host"])(world)
    tab, other = Tab(host.empty), None
    for operation in [*script, ("probe",)]:
        world.note("--", operation)
        world.live = set(tab.live)
        match operation:
            case ("turn", prompt, *steps):
                world.begin(*steps)
                tab = _turn(world, host, tab, prompt)
            case ("probe",):
                world.begin(None, "*", None, probe=True)
                tab = _turn(world, host, tab, "*")
            case ("regenerate", result, answer) if (state := host.cut(tab.state, 1, keep_prompt=True)) is not None:
                last = tab.turns[-1]
                world.live -= last.answered
                kept = frozenset(world.live)
                world.begin(result, answer, None)
                state = host.turn(state, None)
                tab = Tab(state, frozenset(world.live), (*tab.turns[:-1], last._replace(answered=world.live - kept)))
            case ("cut", n) if n < len(tab.turns) and (state := host.cut(tab.state, n)) is not None:
                dropped = [marker for turn in tab.turns[-n:] for marker in turn.asked | turn.answered]
                tab = Tab(state, tab.live.difference(dropped), tab.turns[:-n])
            case ("back", n) if n < len(tab.turns):
                tab = tab.turns[-n].before
            case ("mask", n) if n <= len(tab.live):
                marker = sorted(tab.live, key=lambda marker: int(marker[2:-1]))[-n]
                world.live.remove(marker)
                if (state := host.mask(tab.state, marker)) is not None:
                    tab = Tab(state, frozenset(world.live), tab.turns)
            case ("tab",):
                tab, other = other or tab, tab
            case ("restart",):
                host.restart()
    world.store.close()
    return world


def _turn(world, host, tab, prompt):
    text = world.text(prompt)
    asked = frozenset(world.live)
    state = host.turn(tab.state, text)
    return Tab(state, frozenset(world.live), (*tab.turns, Played(tab, asked - tab.live, world.live - asked)))


def shrink(config, script, kind):
    """A short script with the same kind of fault."""
    while simpler := next((pair for pair in _simpler(config, script) if play(*pair).faults[kind]), None):
        config, script = simpler
    return config, script


def _simpler(config, script):
    for size in (8, 4, 2, 1):
        for at in range(len(script) - size, 0, -size):
            yield config, script[:at] + script[at + size :]
    for option in ("same_summary", "same_call_id", "pin", "prose"):
        if config[option]:
            yield {**config, option: False}, script
    for at, operation in enumerate(script):
        for field, plain in enumerate(["*", None, "*", None] if operation[0] == "turn" else [], 1):
            if operation[field] != plain:
                yield config, [*script[:at], (*operation[:field], plain, *operation[field + 1 :]), *script[at + 1 :]]
