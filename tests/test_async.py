"""Async callers, async functions of the app's, and cancellation."""

import asyncio
import contextvars
import threading

import pytest

from history_search import Branch, HistorySearch, Message
from tests.helpers import chat_of, compacted, ids

OTTERS = [f"otter {number}" for number in range(12)]


def prefer_the_third(query, passages):
    return [float(passage == "otter 2") for passage in passages]


def test_an_async_source_and_rerank_run_on_the_callers_loop_with_its_context():
    tenant, seen = contextvars.ContextVar("tenant"), []

    class App:
        async def branch(self, chat_id, head_id):
            seen.append((asyncio.get_running_loop(), tenant.get()))
            return Branch(chat_of(*OTTERS), "12")

    async def rerank(query, passages):
        seen.append((asyncio.get_running_loop(), tenant.get()))
        return prefer_the_third(query, passages)

    async def main():
        tenant.set("acme")
        result = await HistorySearch(App(), rerank=rerank).asearch("c", "otter")
        assert ids(result)[0] == "3" and seen == [(asyncio.get_running_loop(), "acme")] * 2

    asyncio.run(main())


def test_many_searches_at_once_leave_the_loops_threads_to_the_app():
    async def main():
        everyone = asyncio.Barrier(50)

        class App:
            async def branch(self, chat_id, head_id):
                await everyone.wait()
                return await asyncio.to_thread(Branch, chat_of("otter"), "1")

        search = HistorySearch(App())
        return await asyncio.wait_for(asyncio.gather(*(search.asearch("c", "otter") for _ in range(50))), 60)

    assert {result.status for result in asyncio.run(main())} == {"found"}


def test_rerank_gets_the_words_alone_and_may_be_async_under_a_sync_call():
    queries = []

    async def rerank(query, passages):
        queries.append(query)
        return prefer_the_third(query, passages)

    assert ids(compacted(*OTTERS, rerank=rerank).search("c", "from:user otter"))[0] == "3" and queries == ["otter"]


@pytest.mark.parametrize("rerank", [lambda query, passages: {}[passages[0]], lambda *_: [1], lambda *_: None])
def test_if_rerank_fails_the_reply_is_the_ordinary_one(rerank, caplog):
    assert compacted(*OTTERS, rerank=rerank).search("c", "otter") == compacted(*OTTERS).search("c", "otter")
    assert "rerank= failed" in caplog.text and "otter" not in caplog.text


def test_what_is_forgotten_while_rerank_runs_is_not_quoted(store):
    async def rerank(query, passages):
        store.forget_message("c", "3")  # On the loop's thread, so it would block if a transaction were open.
        return prefer_the_third(query, passages)

    result = asyncio.run(compacted(*OTTERS, store=store, rerank=rerank).asearch("c", "otter"))
    assert result.total == 11 and "otter 2" not in result.text


def test_cancelling_a_search_cancels_the_source_that_it_waits_for():
    async def main():
        started, stopped = asyncio.Event(), asyncio.Event()

        class App:
            async def branch(self, chat_id, head_id):
                started.set()
                try:
                    await asyncio.Event().wait()
                finally:
                    stopped.set()

        task = asyncio.create_task(HistorySearch(App()).tool("c").acall("otter"))
        await started.wait()
        task.cancel()
        await asyncio.wait_for(stopped.wait(), 60)
        return task

    assert asyncio.run(main()).cancelled()


@pytest.mark.parametrize("query", ["otter", "from:user"])
def test_a_cancelled_search_stops_reading(query):
    reached, go_on, read, workers = threading.Event(), threading.Event(), set(), []

    class Watched(Message):
        def __getattribute__(self, name):
            if name == "parts":
                read.add(self.id)
                workers.append(threading.current_thread())
                reached.set()
                go_on.wait(60)
            return super().__getattribute__(name)

    branch = Branch([Watched(number, "user", "otter " * 2_000) for number in range(1_000)], 999)

    async def main():
        task = asyncio.create_task(HistorySearch(type("App", (), {"branch": lambda *_: branch})()).asearch("c", query))
        await asyncio.to_thread(reached.wait, 60)
        task.cancel()
        await asyncio.wait([task])
        go_on.set()

    asyncio.run(main())
    workers[0].join(60)
    assert 0 < len(read) < 200


def test_a_plain_rerank_that_outlasts_its_time_gives_the_ordinary_reply(caplog):
    released = threading.Event()

    def stuck(query, passages):
        released.wait(60)
        return prefer_the_third(query, passages)

    result = compacted(*OTTERS, rerank=stuck, rerank_timeout=0.05).search("c", "otter")
    released.set()
    assert result == compacted(*OTTERS).search("c", "otter") and "rerank_timeout, 0.05 s" in caplog.text


def test_an_async_rerank_that_outlasts_its_time_is_cancelled():
    async def main():
        stopped = asyncio.Event()

        async def stuck():
            try:
                await asyncio.Event().wait()
            finally:
                stopped.set()

        # As a task that is under way, however late the search's thread gets to run.
        task = asyncio.create_task(stuck())
        result = await compacted(*OTTERS, rerank=lambda *_: task, rerank_timeout=0.5).asearch("c", "otter")
        await asyncio.wait_for(stopped.wait(), 60)
        return result

    assert asyncio.run(main()) == compacted(*OTTERS).search("c", "otter")
