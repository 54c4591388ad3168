"""One suite for every host: the real framework or SDK, its real compaction, and a scripted model."""

import pytest

from history_search.testing import Scenarios

from .hosts import adapters

MAIN = adapters("HOSTS")
ALL = [*MAIN, *adapters("VARIANTS")]


@pytest.mark.parametrize("kind", ALL)
class TestCore(Scenarios):
    @pytest.fixture(autouse=True)
    def choose(self, kind):
        self.host = kind
