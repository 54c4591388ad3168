"""Drawing a chat from a seed, and shrinking one that failed."""

import random
from typing import NamedTuple

from .texts import STYLES

_STOCK_PROMPTS = ("yes", "continue", "continue", "Please run the whole test suite again and tell me what fails.")


class Setup(NamedTuple):
    """What stays the same for a whole chat. The defaults are the simplest."""

    hides: str
    limit: int = 8
    keep: int = 3
    pin: bool = False
    recall: bool = False
    same_summary: bool = False
    same_call_id: bool = False
    hook_at: str | None = None
    send_turns: int = 0
    """The hook sends only so many of the last turns."""
    own_summary: bool = False
    """The hook puts a summary in the place of what it leaves out."""
    clock: str | None = None
    """Where the hook adds a message that is new in each request: "first" or "last"."""


class Say(NamedTuple):
    """A turn. Each text is one of `STYLES` or a stock phrase. With no result there is no call of `lookup`."""

    seed: int
    prompt: str = "plain"
    answer: str = "plain"
    result: str | None = None
    key: str = "status"
    searches: bool = False
    """The model itself searches. Otherwise the search is made beside the run, and leaves no trace in the chat."""
    guard: tuple | None = None
    """What the hook does on arrival, as (to which text, how)."""
    regenerates: bool = False


class Event(NamedTuple):
    """Something between turns. `name` is a method of `Player`, and `seed` picks its message and its words."""

    name: str
    seed: int


EVENTS = {  # Each with the step that a host must be able to do, and its weight.
    "cut": ("cut", 4),
    "delete": ("delete", 4),
    "drop_calls": ("delete", 1),
    "replace": ("replace", 3),
    "shorten": ("replace", 3),
    "append": ("append", 2),
    "empty": ("empty", 1),
    "go_back": ("restore", 3),
    "switch_tab": ("restore", 4),
    "mask_in_request": (None, 2),
    "shorten_in_request": (None, 2),
    "drop_in_request": (None, 1),
    "restart": (None, 1),
    "outage": (None, 3),
    "pause_compaction": (None, 1),
}
_GUARDS = [
    *(("prompt", how) for how in ("mask", "cut", "withhold", "rebuild")),
    *(("result", how) for how in ("mask", "cut", "withhold", "drop")),
]


def draw(seed, kind):
    """The setup and the steps of one chat."""
    rng = random.Random(seed)
    setup = _draw_setup(rng, kind)
    stock_share = rng.choice([0, 0.25, 0.6])
    search_share = rng.choice([0, 0.3, 1])
    call_share = 0.7 if setup.hides == "clear" else 0.3

    def words(*stock):
        return rng.choice(stock if rng.random() < stock_share else STYLES)

    def say():
        return Say(
            rng.getrandbits(16),
            prompt=words(*_STOCK_PROMPTS),
            answer=words("Done.", "ok"),
            result=words("OK", "3 passed") if rng.random() < call_share else None,
            key=rng.choice(["status", "plain"]),
            searches=rng.random() < search_share,
            guard=rng.choice(_GUARDS) if setup.hook_at and rng.random() < 0.5 else None,
            regenerates="regenerate" not in kind.cannot and rng.random() < 0.08,
        )

    def event(name):
        return Event(name, rng.getrandbits(16))

    names = [name for name, (needs, _) in EVENTS.items() if needs not in kind.cannot]
    names = [name for name in names if setup.hook_at or not name.endswith("_in_request")]
    names = [name for name in names if kind.records or name != "outage"]
    is_older = rng.random() < 0.12
    is_paused = rng.random() < 0.4  # A list must grow before anything can be done to its middle.
    steps = [event("uninstall")] * is_older + [event("pause_compaction")] * is_paused
    turns = rng.randint(6, 9)
    for turn in range(turns):
        steps.append(say())
        if is_older and turn == 1:
            steps.append(event("install"))
        if is_paused and turn == turns - 4:
            steps.append(event("resume_compaction"))
        while 0 < turn < turns - 1 and rng.random() < 0.45:
            steps.append(event(rng.choices(names, [EVENTS[name][1] for name in names])[0]))
    return setup, steps


def _draw_setup(rng, kind):
    limit, keep = rng.choice([(4, 1), (4, 2), (5, 3), (8, 3), (8, 5)])
    setup = Setup(
        rng.choice([kind.can_hide[0], *kind.can_hide]),
        limit,
        keep,
        pin=rng.random() < 0.3,
        recall=rng.random() < 0.2,
        same_summary=rng.random() < 0.25,
        same_call_id="repeat_call_id" not in kind.cannot and rng.random() < 0.15,
    )
    if rng.random() < 0.4:
        return setup
    setup = setup._replace(hook_at=rng.choice(kind.hook_places), clock=rng.choice([None] * 6 + ["first", "last"]))
    if rng.random() < 0.5:
        return setup
    hides = rng.choice(["nothing", "nothing", setup.hides])
    return setup._replace(hides=hides, send_turns=rng.randint(1, 2), own_summary=rng.random() < 0.25)


def described(fields):
    """A setup or a step, without its seed and its defaults."""
    shown = [name for name, value in fields._asdict().items() if value != fields._field_defaults.get(name, ())]
    return " ".join(f"{name}={getattr(fields, name)!r}" for name in shown if name != "seed")


def shrink(setup, steps, still_fails):
    """A simpler chat for which `still_fails(setup, steps)` holds. It takes a few dozen plays."""
    for at in [*reversed(range(len(steps)))] * 2:
        if at < len(steps) and still_fails(setup, shorter := steps[:at] + steps[at + 1 :]):
            steps = shorter
    setup = _with_defaults(setup, lambda simpler: still_fails(simpler, steps))
    steps = list(steps)
    for at, step in enumerate(steps):
        steps[at] = _with_defaults(
            step, lambda simpler, at=at: still_fails(setup, [*steps[:at], simpler, *steps[at + 1 :]])
        )
    return setup, steps


def _with_defaults(fields, still_fails):
    for name, default in fields._field_defaults.items():
        simpler = fields._replace(**{name: default})
        if simpler != fields and name not in ("limit", "keep") and still_fails(simpler):
            fields = simpler
    return fields
