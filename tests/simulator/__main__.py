"""Play random chats on a host, and count those with a fault."""

import argparse
import gc
import logging
import os
import sys
import tempfile
import time
import warnings
from collections import Counter, defaultdict

from tests.offline import ENVIRONMENT

from ..integrations.hosts import MODULES, adapters
from .oracle import FAULTS
from .player import Player, Workers
from .script import EVENTS, described, draw, shrink


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.simulator", description=__doc__)
    parser.add_argument("hosts", nargs="+", help=f"a module ({', '.join(MODULES)}), or one adapter, as in loops.Loop")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--seconds", type=float, default=float("inf"), help="stop each adapter after so long")
    parser.add_argument("--shrink", type=int, default=0, help="print this many shrunk chats for each kind of fault")
    parser.add_argument("--variants", action="store_true", help="play a module's VARIANTS as well as its HOSTS")
    options = parser.parse_args()
    logging.disable(logging.ERROR)
    warnings.simplefilter("ignore")

    kinds = []
    for module, _, name in (host.partition(".") for host in options.hosts):
        found = adapters("HOSTS", [module]) if module in MODULES else []
        found += adapters("VARIANTS", [module]) if found and (name or options.variants) else []
        found = [kind for kind in found if name in ("", kind.__name__)]
        kinds += found or parser.error(f"no such host: {module} {name}")
    gc.freeze()  # The frameworks' modules need not be searched for garbage again and again.
    return int(sum(run(kind, options) for kind in kinds) > 0)


def run(kind, options):
    """Returns how many kinds of fault there were."""
    checks, pairs, failing, chats = Counter(), Counter(), defaultdict(list), 0
    started, cpu = time.monotonic(), time.process_time()
    with Workers(kind) as workers:
        while chats < options.seeds and time.monotonic() - started < options.seconds:
            setup, steps = draw(seed := options.first + chats, kind)
            oracle = Player(workers, setup).play(steps)
            chats += 1
            checks += oracle.checks
            pairs.update(oracle.pairs)
            for fault in oracle.faults:
                failing[fault].append(seed)
        cost = (time.process_time() - cpu) / max(chats, 1)
        print(f"{kind.__name__}: {chats} chats from seed {options.first}, {checks['turns']} searches judged")
        print(f"  {cost:.3f} CPU seconds a chat; {', '.join(f'{name} {checks[name]}' for name in EVENTS)}")
        for fault in FAULTS:
            seeds = failing.get(fault, [])
            among = f" ({checks[fault]} checks)" if fault != "error" else ""
            print(f"  {fault}: {len(seeds)} chats{among} {seeds[:12] or ''}")
        for pair, count in pairs.most_common():
            print(f"  same lists, {count} chats: {pair}")
        sys.stdout.flush()
        for fault, seeds in failing.items():
            for seed in seeds[: options.shrink]:
                print_shrunk(workers, seed, fault)
    return len(failing)


def print_shrunk(workers, seed, fault):
    def still_fails(setup, steps):
        return fault in Player(workers, setup).play(steps, until=fault).faults

    setup, steps = shrink(*draw(seed, workers.kind), still_fails)
    Player(workers, setup, trace := []).play(steps)
    stop = next((at for at, line in enumerate(trace) if line.startswith(f"!! {fault}")), len(trace))
    print(f"\n{workers.kind.__name__}, seed {seed}: {described(setup)}", *trace[: stop + 1], sep="\n", flush=True)


with tempfile.TemporaryDirectory() as home:
    os.environ.update(ENVIRONMENT, HOME=home)
    sys.exit(main())
