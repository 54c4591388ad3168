"""Many processes on one database: started together, killed, and forked."""

import gc
import itertools
import multiprocessing
import os
import random
import threading
import time
from collections import Counter

from history_search import HistorySearch, Message, open_store
from tests.stores.support import Child, found, hide, path, said

FORK = multiprocessing.get_context("fork")


def test_eight_processes_open_a_new_database_together_then_append_and_search(shared_address):
    start = FORK.Barrier(8)

    def work(worker):
        start.wait()
        with open_store(shared_address) as store:
            hide(store, "walrus", chat_id="shared")
            search = HistorySearch(store)
            for number in range(12):
                if worker < 5:
                    store.append("shared", said(f"{worker}-{number}-a", f"{worker}-{number}-b"))
                    store.append(f"chat-{number}", said(str(worker)))
                    store.compact("shared", f"{worker}-{number}-b")
                else:
                    assert found(search, "walrus", "shared") == ["walrus"]
                    assert len(path(store, "shared")) % 2 == 1

    for child in [Child(work, worker) for worker in range(8)]:
        child.result()
    with open_store(shared_address) as store:
        ids = path(store, "shared")[1:]
        for worker in "01234":
            assert [id for id in ids if id[0] == worker] == [f"{worker}-{n}-{end}" for n in range(12) for end in "ab"]
        assert [id[:-1] for id in ids[::2]] == [id[:-1] for id in ids[1::2]]
        assert all(sorted(path(store, f"chat-{number}")) == list("01234") for number in range(12))


def test_a_writer_killed_at_any_moment_leaves_each_append_whole_or_absent(shared_address):
    def write(run, acknowledgements):
        store = open_store(shared_address)
        for number in itertools.count():
            store.append(run % 10, [Message(f"{run}-{number}-{at}", "user", "x" * 2000) for at in range(5)])
            os.write(acknowledgements, b".")

    rng, acknowledged = random.Random(0), []
    for run in range(30):
        ours, theirs = os.pipe()
        child = Child(write, run, theirs)
        os.close(theirs)
        with open(ours, "rb", buffering=0) as pipe:
            first = pipe.read(1) if run % 5 else b""  # Every fifth dies while it opens or creates the database.
            assert first or not run % 5
            time.sleep(rng.uniform(0, 0.01))
            child.kill()
            acknowledged += [f"{run}-{number}" for number in range(len(first + pipe.read()))]
    with open_store(shared_address) as store:
        ids = [id for chat_id in store.chat_ids() for id in path(store, chat_id)]
    appends = Counter(id.rpartition("-")[0] for id in ids)
    assert set(appends.values()) == {5}
    assert set(acknowledged) <= set(appends)


def test_a_store_opened_before_a_fork_serves_the_children_and_the_parent(shared_address):
    def work(worker):
        for number in range(5):
            store.append("c", said(f"{worker}-{number}"))
            assert found(search, "walrus") == ["walrus"]
        store.close()
        gc.collect()

    with open_store(shared_address) as store:
        hide(store, "walrus")
        search = HistorySearch(store)
        assert found(search, "walrus") == ["walrus"]
        for child in [Child(work, worker) for worker in range(3)]:
            child.result()
        work("parent")
    with open_store(shared_address) as store:
        assert len(path(store)) == 21


def test_a_child_loses_nothing_when_its_parent_closes_the_store(shared_address):
    step = FORK.Barrier(2)

    def work():
        store.append("c", said("before"))
        step.wait(30)
        step.wait(30)
        store.append("c", said("after"))

    with open_store(shared_address) as store:
        hide(store, "walrus")
        child = Child(work)
        step.wait(30)
    step.wait(30)
    child.result()
    with open_store(shared_address) as store:
        assert path(store) == ["walrus", "before", "after"]


def test_a_fork_while_other_threads_are_at_work(store):
    def keep_busy(thread):
        for number in itertools.takewhile(lambda _: not done.is_set(), itertools.count()):
            store.append("busy", said(f"{thread}-{number}"))
            search.search("c", "walrus")

    def work(number):
        hide(store, "penguin", chat_id=number)
        return found(search, "walrus") + found(search, "penguin", number)

    hide(store, "walrus")
    search, done = HistorySearch(store), threading.Event()
    assert found(search, "walrus") == ["walrus"]
    threads = [threading.Thread(target=keep_busy, args=(thread,)) for thread in range(2)]
    for thread in threads:
        thread.start()
    try:
        assert [Child(work, number).result() for number in range(4)] == [["walrus", "penguin"]] * 4
    finally:
        done.set()
        for thread in threads:
            thread.join()
