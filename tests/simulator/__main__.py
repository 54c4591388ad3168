"""Count the faults of one host over many seeds."""

import argparse
import json
import logging
import os
import sys
import tempfile
import warnings
from collections import Counter, defaultdict

from tests.offline import ENVIRONMENT

from .hosts import NAMES
from .script import STOCK_SHARE, make, play, shrink
from .world import FAULTS


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.simulator", description=__doc__)
    parser.add_argument("host", choices=NAMES)
    parser.add_argument("--words", choices=STOCK_SHARE, help="how many are stock phrases; by default each in turn")
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--shrink", type=int, default=0, help="print this many shrunk failures of each kind")
    parser.add_argument("--set", nargs="*", default=[], help="fixed options, as in keep=4 hides=window pin=false")
    options = parser.parse_args()
    fixed = {name: _value(text) for name, text in (setting.split("=") for setting in options.set)}
    logging.getLogger("history_search").setLevel(logging.CRITICAL)
    warnings.simplefilter("ignore")

    checks, faults, failing = Counter(), Counter(), defaultdict(dict)
    for seed in range(options.first, options.first + options.seeds):
        chat = make(seed, options.host, options.words or list(STOCK_SHARE)[seed % 3], **fixed)
        world = play(*chat)
        checks += world.checks
        for kind in filter(world.faults.get, FAULTS):
            faults[kind] += len(world.faults[kind])
            failing[kind][seed] = chat
    print(f"{options.host}: {options.seeds} chats from seed {options.first}")
    for kind in FAULTS:
        seeds = list(failing[kind])
        print(f"  {kind}: {faults[kind]} of {checks[kind]} checks, in {len(seeds)} chats {seeds[:8] or ''}", flush=True)
    for kind in FAULTS:
        for seed, chat in list(failing[kind].items())[: options.shrink]:
            config, script = shrink(*chat, kind)
            play(config, script, trace := [])
            stop = next(at for at, line in enumerate(trace) if line.startswith(f"!! {kind}"))
            print(f"\nseed {seed}: {config}", *trace[: stop + 1], sep="\n", flush=True)
    return 1 if faults else 0


def _value(text):
    return json.loads(text) if text in ("true", "false") or text.isdigit() else text


with tempfile.TemporaryDirectory() as home:
    os.environ.update(ENVIRONMENT, HOME=home)
    sys.exit(main())
