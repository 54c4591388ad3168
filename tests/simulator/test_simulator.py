"""A few seeds of each host. `python -m tests.simulator` runs any number of them."""

import pytest

from .hosts import NAMES
from .script import STOCK_SHARE, make, play
from .world import FAULTS


@pytest.mark.parametrize("words", STOCK_SHARE)
@pytest.mark.parametrize("host", [name for name in NAMES if name != "track"])
def test_a_host_that_knows_its_branch_gets_exactly_what_is_hidden(host, words):
    check(host, words, range(60 if host == "track_after" else 8))


def test_a_bare_list_of_distinct_messages_gets_exactly_what_is_hidden():
    check("track", "unique", range(100))


def check(host, words, seeds):
    worlds = {seed: play(*make(seed, host, words)) for seed in seeds}
    assert {seed: world.faults for seed, world in worlds.items() if any(world.faults.values())} == {}
    assert [kind for kind in FAULTS if not any(world.checks[kind] for world in worlds.values())] == []
