from history_search._util import cache as module
from history_search._util.cache import Cache, erase_everywhere
from tests.stores.support import Child


def held(cache):
    return [chat for chat in "abcd" if cache.get(chat, "text")]


def test_the_least_recently_used_go_first_and_the_limit_holds():
    cache = Cache(30)
    for chat in "abc":
        cache.put(chat, "text", chat, 10, erasures=0)
    cache.get("a", "text")
    cache.put("d", "text", "d", 10, erasures=0)
    assert (held(cache), cache.size) == (["a", "c", "d"], 30)
    cache.put("a", "text", "too large", 31, erasures=0)
    assert (held(cache), cache.size) == (["c", "d"], 20)


def test_an_erasure_reaches_every_cache_and_a_search_under_way():
    caches = [Cache(30), Cache(30)]
    for cache in caches:
        cache.put("a", "text", "a", 10, erasures=0)
        cache.put("b", "text", "b", 10, erasures=0)
    erase_everywhere("a")
    caches[0].put("a", "text", "read before the erasure", 10, erasures=0)
    assert [held(cache) for cache in caches] == [["b"], ["b"]]


def test_a_fork_in_the_middle_of_a_change_leaves_the_child_an_empty_cache():
    cache = Cache(30)
    cache.put("a", "text", "a", 10, erasures=0)
    assert Child(held, cache).result() == ["a"]
    with module._lock:
        child = Child(held, cache)
    assert child.result() == []
