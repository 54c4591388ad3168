"""The cache of prepared text: bounded, optional and never stale."""

import subprocess
import sys
import tracemalloc

import pytest

from benchmarks.probes import tiny_chats
from history_search import HistorySearch, Message, open_store
from history_search.engine import blocks
from history_search.engine.vocabulary import NewWords
from tests.helpers import compacted, ids


@pytest.mark.parametrize("address", ["sqlite", "postgres"], indirect=True)
def test_it_follows_what_another_process_does(address):
    def found_after(code):
        script = f"from history_search import *; store = open_store({address!r}); {code}"
        subprocess.run([sys.executable, "-c", script], check=True)
        return sorted(hit.snippet for hit in search.search("c", "note").hits)

    def append(id, text, options=""):
        return f"store.append('c', [Message({id!r}, 'user', 'note {text}')], {options});"

    with open_store(address) as store:
        search = compacted("note a", store=store)
        assert found_after(append("2", "b")) == ["note a"]
        assert found_after("store.compact('c', '2')") == ["note a", "note b"]
        assert found_after(append("3", "c", "parent_id='1'") + "store.compact('c', '3')") == ["note a", "note c"]
        assert found_after("store.select_branch('c', '2')") == ["note a", "note b"]
        assert found_after("store.forget_message('c', '1')") == ["note b"]
        again = append("1", "z") + append("2", "b") + "store.compact('c', '2')"
        assert found_after(f"store.forget('c'); {again}") == ["note b", "note z"]
        assert found_after("store.forget('c')") == [] and search._cache.size == 0


def test_any_size_of_cache_gives_the_same_replies(store, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 600)
    store.append("c", [Message(at, "user", f"note {at % 7} item{at}x " + "pad " * (at % 30)) for at in range(200)])
    searches = [HistorySearch(store, cache_bytes=size) for size in (0, 5_000, 10**7)]
    for through in (20, 21, 120, 50, 199):
        store.compact("c", through)
        for query in ("note 3", f"item{through}x item{through + 1}x", "item1x"):
            results = [search.search("c", query) for search in searches]
            assert results[0] == results[1] == results[2] and results[0].status == "found"
    assert 0 == searches[0]._cache.size < searches[1]._cache.size <= 5_000 < searches[2]._cache.size


def test_a_chat_larger_than_the_cache_is_not_held_whole(tmp_path):
    with open_store(tmp_path / "chats.db") as store:
        search = compacted(*(f"item{at}x " + "pad " * 25_000 for at in range(300)), store=store, cache_bytes=2**20)
        tracemalloc.start()
        try:
            assert ids(search.search("c", "item250x")) == ["251"]
            assert tracemalloc.get_traced_memory()[1] < 10 * 2**20
        finally:
            tracemalloc.stop()


def test_forgetting_empties_every_cache_of_the_process():
    searches = [compacted("otter", "badger")]
    searches.append(HistorySearch(searches[0].store))
    assert all(search.search("c", "otter").hits and search._cache.size for search in searches)
    searches[0].store.forget_message("c", "1")
    assert [search._cache.size for search in searches] == [0, 0]


def test_many_tiny_chats_stay_within_the_cache():
    assert 0.3 < tiny_chats(count=300, cache_bytes=100_000) <= 1


def test_a_full_cache_keeps_the_vocabulary(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 2_000)
    search = compacted(*(f"Kubernetes note {at} " + "pad " * 100 for at in range(100)), cache_bytes=30_000)
    first = search.search("c", "kuberntes").text
    made = []
    monkeypatch.setattr(NewWords, "__init__", lambda *args, **kwargs: made.append(args))
    assert [search.search("c", "kuberntes").text for _ in range(3)] == [first] * 3 and "Kubernetes" in first
    assert not made and 20_000 < search._cache.size <= 30_000
