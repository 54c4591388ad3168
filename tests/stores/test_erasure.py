"""Forgetting really erases."""

import gc
import random
import re
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime

import pytest

from history_search import ErasureIncomplete, HistorySearch, Message, open_store
from history_search.stores import sqlite
from tests.stores.support import Child, found, hide, path, said

FORGETTINGS = {
    "message": lambda store: store.forget_message("c", "m"),
    "chat": lambda store: store.forget("c"),
    "idle": lambda store: store.forget_idle(datetime.now(UTC)),
}
forgettings = pytest.mark.parametrize("forget", FORGETTINGS.values(), ids=FORGETTINGS)


def on_disk(folder):
    """Read by another process: closing a file here would drop SQLite's locks on it."""
    return subprocess.check_output(["cat", *folder.iterdir()])


def keep_a_secret(store):
    store.append("c", [Message("m", "user", "the walrus " * 2000, author="Walrus"), *said("after")])
    store.compact("c", "after")
    search = HistorySearch(store)
    assert found(search, "walrus") == ["m"]
    return search


def cached(search):
    pending, seen = [search._cache._entries], []
    while pending:
        seen.append(value := pending.pop())
        pending += [inner for inner in gc.get_referents(value) if not isinstance(inner, type)]
    return b" ".join(value for value in seen if isinstance(value, bytes))


@forgettings
def test_no_cache_of_this_process_keeps_the_text(shared_address, forget):
    with open_store(shared_address) as store, open_store(shared_address) as another:
        search = keep_a_secret(store)
        assert b"walrus" in cached(search)
        forget(another)
        assert b"walrus" not in cached(search)


@forgettings
def test_another_process_drops_the_text_at_its_next_search(shared_address, forget):
    with open_store(shared_address) as store:
        search = keep_a_secret(store)
        Child(forget, store).result()
        assert found(search, "walrus") == found(search, "read:1") == []
        assert b"walrus" not in cached(search)


@forgettings
def test_an_open_reader_blocks_the_erasure_until_it_is_repeated(tmp_path, forget, short_waits):
    with open_store(tmp_path / "chats.db") as store:
        search = keep_a_secret(store)
        with closing(sqlite3.connect(tmp_path / "chats.db")) as reader:
            reader.executescript("BEGIN; SELECT count(*) FROM history_search_messages")
            with pytest.raises(ErasureIncomplete, match="repeat the call"):
                forget(store)
            assert found(search, "walrus") == []
            store.append("other", said("writers go on"))
        assert b"walrus" in on_disk(tmp_path)
        forget(store)
        assert b"walrus" not in on_disk(tmp_path).lower()


def test_forgetting_in_many_threads_is_not_taken_for_an_open_reader(tmp_path):
    def work(chat_id):
        hide(store, "walrus", chat_id=chat_id)
        assert found(store, "walrus", chat_id) == ["walrus"]
        store.forget(chat_id)

    with open_store(tmp_path / "chats.db") as store, ThreadPoolExecutor(6) as threads:
        list(threads.map(work, range(24)))
        assert store.chat_ids() == []


@pytest.fixture
def no_fsync(monkeypatch):
    def connect(*args, real=sqlite._connect):
        (connection := real(*args)).execute("PRAGMA synchronous = OFF")
        return connection

    monkeypatch.setattr(sqlite, "_connect", connect)


def test_no_byte_is_left_after_long_mixed_use(tmp_path, no_fsync):
    """With plain DELETEs, SQLite's rebalancing leaves copies of some of these messages in its pages."""
    rng, live, numbers = random.Random(2), {}, iter(range(10**6))
    with open_store(tmp_path / "chats.db") as store:
        for step in range(1, 6001):
            chat = live.setdefault(chat_id := rng.randrange(40), [])
            if (choice := rng.random()) < 0.9 or not chat:
                new = [next(numbers) for _ in range(rng.randint(1, 3))]
                sizes = rng.choices([1, 3, 10, 30, 60, 200, 900], k=3)
                store.append(chat_id, [Message(n, "user", f"<{n:06}>" * sizes[n % 3]) for n in new])
                chat += new
            elif choice < 0.97:
                store.forget_message(chat_id, chat.pop(rng.randrange(len(chat))))
            else:
                store.forget(chat_id)
                chat.clear()
            if step % 500 == 0:
                present = {int(number) for number in set(re.findall(rb"<(\d{6})>", on_disk(tmp_path)))}
                assert present == {number for chat in live.values() for number in chat}
        for chat_id, chat in live.items():
            assert [message.id for message in store.branch(chat_id).messages if message.parts] == chat


def test_the_space_of_forgotten_chats_is_used_again(tmp_path, no_fsync):
    sizes = []
    with open_store(tmp_path / "chats.db") as store:
        hide(store, "walrus")
        for _ in range(20):
            store.append("passing", [Message(number, "user", "x" * 500) for number in range(200)])
            store.forget("passing")
            sizes.append((tmp_path / "chats.db").stat().st_size)
        assert path(store) == ["walrus"]
    assert sizes[-1] < 1.5 * sizes[0]
