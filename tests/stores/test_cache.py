from history_search._util import cache as module
from history_search._util.cache import ENTRY_BYTES, Cache, erase_everywhere
from tests.stores.support import Child

ONE = 10 + ENTRY_BYTES


def held(cache):
    return [chat for chat in "abcd" if cache.get(chat, "text")]


def test_the_least_recently_used_go_first_and_the_limit_holds():
    cache = Cache(3 * ONE)
    for chat in "abc":
        cache.put(chat, "text", chat, 10, erasures=0)
    cache.get("a", "text")
    cache.put("d", "text", "d", 10, erasures=0)
    assert (held(cache), cache.size) == (["a", "c", "d"], 3 * ONE)
    cache.put("a", "text", "too large", cache.room + 1, erasures=0)
    assert (held(cache), cache.size) == (["c", "d"], 2 * ONE)


def test_an_erasure_reaches_every_cache_and_a_search_under_way():
    caches = [Cache(3 * ONE), Cache(3 * ONE)]
    for cache in caches:
        cache.put("a", "text", "a", 10, erasures=0)
        cache.put("b", "text", "b", 10, erasures=0)
    erase_everywhere("a")
    caches[0].put("a", "text", "read before the erasure", 10, erasures=0)
    assert [held(cache) for cache in caches] == [["b"], ["b"]]


def test_all_that_is_held_of_one_chat_can_be_discarded():
    cache = Cache(3 * ONE)
    for chat, purpose in [("a", "text"), ("a", "headers"), ("b", "text")]:
        cache.put(chat, purpose, chat, 10, erasures=0)
    cache.discard("a")
    assert (held(cache), cache.size, cache.erasures) == (["b"], ONE, 0)


def test_a_fork_in_the_middle_of_a_change_leaves_the_child_an_empty_cache():
    cache = Cache(3 * ONE)
    cache.put("a", "text", "a", 10, erasures=0)
    assert Child(held, cache).result() == ["a"]
    with module._lock:
        child = Child(held, cache)
    assert child.result() == []
