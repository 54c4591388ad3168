"""An app's own storage as the source."""

import asyncio
import threading
import uuid

import pytest

from history_search import Branch, HistorySearch, Message, ToolResult
from tests.helpers import chat_of, compacted, ids


class App:
    def __init__(self, *texts):
        self.messages, self.calls = chat_of(*texts), []

    def branch(self, chat_id, head_id):
        self.calls.append((chat_id, head_id, threading.current_thread()))
        return Branch(self.messages, self.messages[-1].id)


class AsyncApp(App):
    async def branch(self, chat_id, head_id):
        await asyncio.sleep(0)
        return super().branch(chat_id, head_id)


def test_a_source_gives_the_same_reply_as_every_store(store):
    texts = ["otter\0 \ud83d", ("tool", [ToolResult("sh", {"b": "Выдра", "a": ["otter"]})]), ("system", "otter")]
    stored = compacted(*texts, store=store)
    for query in ("otter выдры", "read:2"):
        assert HistorySearch(App(*texts)).search("c", query) == stored.search("c", query)


def test_the_apps_ids_come_and_go_unchanged():
    app, chat_id, message_id = App("x"), uuid.uuid4(), uuid.uuid4()
    app.messages = [Message(0, "user", "otter one"), Message(message_id, "user", "otter two")]
    assert set(ids(HistorySearch(app).search(chat_id, "otter", head_id=7))) == {0, message_id}
    assert app.calls[0][:2] == (chat_id, 7)


@pytest.mark.parametrize(("kind", "on_the_loop"), [(AsyncApp, True), (App, False)])
def test_only_an_async_source_runs_on_the_callers_loop(kind, on_the_loop):
    app = kind("otter")
    assert ids(asyncio.run(HistorySearch(app).asearch("c", "otter"))) == ["1"]
    assert (app.calls[0][2] is threading.current_thread()) == on_the_loop


def test_a_sync_call_of_an_async_source_works_unless_it_would_block_a_loop(caplog):
    search = HistorySearch(AsyncApp("otter"))
    assert ids(search.search("c", "otter")) == ["1"]

    async def inside_a_loop():
        return search.search("c", "otter")

    assert asyncio.run(inside_a_loop()).status == "unavailable" and "acall" in caplog.text


def test_a_source_is_reread_unless_its_revision_is_the_same():
    app = App("otter")
    search = HistorySearch(app)
    search.search("c", "otter")
    app.messages = chat_of("badger")
    assert search.search("c", "otter").status == "no_match"
    app.revision = lambda chat_id: 1
    assert [search.search("c", "badger").status for _ in range(3)] == ["found"] * 3 and len(app.calls) == 3
    app.messages, app.revision = chat_of("stoat"), lambda chat_id: 2
    assert (search.search("c", "badger").status, search.search("c", "stoat").status) == ("no_match", "found")
    search.search("c", "stoat", head_id="1")
    assert len(app.calls) == 5


def test_a_chat_that_the_app_deleted_leaves_the_cache():
    app = App("otter")
    app.revision = lambda chat_id: 1
    search = HistorySearch(app)
    assert search.search("c", "otter from:user").hits and search._cache.size
    app.branch, app.revision = lambda *_: Branch([]), lambda chat_id: None
    assert search.search("c", "otter").status == "not_compacted" and search._cache.size == 0


@pytest.mark.parametrize(
    ("branch", "logged"),
    [
        (lambda *_: {}["private words".upper()], "KeyError"),
        (lambda *_: [], "must return a Branch"),
        (lambda *_: Branch([{"role": "user"}]), "Message objects"),
        (lambda *_: Branch(chat_of("otter"), "9"), "not on the branch"),
    ],
)
def test_a_failing_source_is_unavailable_and_logged(branch, logged, caplog):
    app = App("otter")
    app.branch = branch
    assert HistorySearch(app).search("c", "otter").status == "unavailable"
    assert logged in caplog.text and "PRIVATE" not in caplog.text
