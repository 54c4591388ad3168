import pytest

from history_search import open_store
from history_search.stores import postgres, sqlite, store as store_module
from tests.stores.support import partition


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def address(request, tmp_path):
    """With `on`, a test may ask for other stores: "partitioned" has its tables hash-partitioned by chat."""
    if request.param in ("memory", "sqlite"):
        return "memory:" if request.param == "memory" else str(tmp_path / "chats.db")
    address = request.getfixturevalue("postgres_address")
    return partition(address) if request.param == "partitioned" else address


@pytest.fixture(params=["sqlite", "postgres"])
def shared_address(request, tmp_path):
    """A new database that several processes can open."""
    return str(tmp_path / "chats.db") if request.param == "sqlite" else request.getfixturevalue("postgres_address")


@pytest.fixture
def other_store():
    with open_store("memory:") as opened:
        yield opened


@pytest.fixture
def short_waits(monkeypatch):
    """SQLite's timeouts run only while a lock is held. PostgreSQL's must also leave a busy server time to answer."""
    for module, seconds in ((sqlite, 0.1), (store_module, 0.1), (postgres, 1.0)):
        monkeypatch.setattr(module, "WAIT_SECONDS", seconds)
