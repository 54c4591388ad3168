import pytest

from history_search import open_store


@pytest.fixture
def path(tmp_path):
    return str(tmp_path / "chats.db")


@pytest.fixture
def sqlite(path):
    with open_store(path) as store:
        yield store
