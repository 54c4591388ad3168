"""What a turn may cost, and what it leaves in the file."""

import asyncio
import json
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime

import pytest

from history_search import HistorySearch, Message


def user(text):
    return {"role": "user", "content": text}


class Chat:
    """A plain loop that keeps the token with its list. With `ids`, its messages have ids that never change."""

    def __init__(self, search, *, ids=None, token=True):
        self.search, self.ids, self.token = search, ids, token
        self.messages, self.head, self.count = [], None, 0

    def add(self, role, text):
        self.count += 1
        plain = {"role": role, "content": text}
        self.messages.append(Message(f"{self.ids}-{self.count}", role, text) if self.ids else plain)

    def track(self, **options):
        tool = self.search.track("chat", self.messages, after=self.head if self.token else None, **options)
        self.head = tool.head_id
        return tool

    def say(self, *prompts, window=None, **options):
        for prompt in prompts:
            self.add("user", prompt)
            self.messages = self.messages[-window:] if window else self.messages
            tool = self.track(**options)
            self.add("assistant", f"That is note {self.count}.")
        return tool


class Database:
    """A SQLite file whose connections can be watched and stalled from outside."""

    def __init__(self, path):
        self.path = path
        self.on_statement = lambda sql: None

    def bytes(self):
        return b"".join(file.read_bytes() for file in self.path.parent.iterdir())


@pytest.fixture
def database(tmp_path, monkeypatch):
    database, real_connect = Database(tmp_path / "chats.db"), sqlite3.connect

    def connect(*arguments, **options):
        connection = real_connect(*arguments, **options)
        connection.set_trace_callback(lambda sql: database.on_statement(sql))
        return connection

    monkeypatch.setattr(sqlite3, "connect", connect)
    return database


@pytest.fixture
def search(database):
    with HistorySearch(database.path) as search:
        yield search


def exported(search):
    return json.dumps(list(search.store.export_chat("chat")))


def chat_with_a_secret_in_the_middle(search, ids):
    chat = Chat(search, ids=ids)
    chat.say("The parking spot is B12", "Lunch is at 12", "The door code is tangerine", "We ship on day 4", "Thanks")
    return chat


@pytest.mark.parametrize("change", ["deleted", "replaced"])
@pytest.mark.parametrize("place", ["export", "file"])
def test_what_the_host_erased_is_erased(search, database, change, place):
    """A message that the host deleted or replaced in its own list leaves the exports and the file's bytes."""
    chat = chat_with_a_secret_in_the_middle(search, "m")
    if change == "deleted":
        del chat.messages[4:6]
    else:
        chat.messages[4] = Message(chat.messages[4].id, "user", "The door code is [REDACTED]")
    chat.say("Go on")
    stored = exported(search).encode() if place == "export" else database.bytes()
    assert b"parking spot" in stored
    assert stored.count(b"tangerine") == 0


def test_an_export_cannot_confirm_a_forgotten_pin():
    """The export of a chat has no more in common with a right guess at a forgotten message than with a wrong one."""

    def values_in_export(pin):
        texts = [("user", f"My PIN is {pin}"), ("assistant", "Noted."), ("user", "The parking spot is B12")]
        time = datetime(2026, 3, 10, tzinfo=UTC)
        with HistorySearch("memory:") as search:
            search.track("chat", [Message(f"m{n}", *each, created_at=time) for n, each in enumerate(texts)])
            search.store.forget_message("chat", search.store.branch("chat").messages[0].id)
            assert "B12" in exported(search)
            return {json.dumps(value) for record in search.store.export_chat("chat") for value in record.values()}

    export, right_guess, wrong_guess = values_in_export(4417), values_in_export(4417), values_in_export(9052)
    assert export & right_guess == export & wrong_guess


def test_a_cancelled_atrack_does_not_move_the_head_back(search, database):
    """A write that was cancelled, and reaches the store after the next turn's, leaves the head at that turn."""
    chat = Chat(search)
    chat.say("The parking spot is B12")
    stalled, released = threading.Event(), threading.Event()

    def stall_once(sql):
        if not stalled.is_set():
            stalled.set()
            released.wait(10)

    async def main():
        database.on_statement = stall_once
        first = [*chat.messages, user("Lunch is at 12")]
        cancelled = asyncio.create_task(search.atrack("chat", first, after=chat.head))
        assert await asyncio.to_thread(stalled.wait, 10)
        cancelled.cancel()
        second = [*first, user("We ship on day 4")]
        next_turn = asyncio.create_task(search.atrack("chat", second, after=chat.head))
        await asyncio.wait([next_turn], timeout=2)
        released.set()
        await next_turn
        await asyncio.sleep(0.5)

    asyncio.run(main())
    assert search.store.branch("chat").messages[-1].parts[0].text == "We ship on day 4"


@pytest.mark.parametrize("ids", [None, "m"], ids=["token", "ids"])
def test_a_turn_costs_a_fixed_number_of_statements(search, database, ids):
    """A turn at 1,000 messages runs about as many SQL statements as one at 100."""
    chat = Chat(search, ids=ids)

    def statements_of_a_turn_at(size):
        while len(chat.messages) < size:
            chat.add("user", f"Question {chat.count}")
            chat.add("assistant", f"Answer {chat.count}")
        chat.say(f"Warming up at {size}")
        statements = []
        database.on_statement = statements.append
        chat.say(f"One more at {size}")
        database.on_statement = lambda sql: None
        return len(statements)

    at_100, at_1000 = statements_of_a_turn_at(100), statements_of_a_turn_at(1000)
    assert 0 < at_1000 <= at_100 + 10


def test_a_pinned_note_that_is_rewritten_each_turn_does_not_copy_the_chat(search):
    """A first message that the host rewrites for each request costs at most one more stored message a turn."""
    chat, turns = Chat(search, ids="m"), 40
    for turn in range(turns):
        chat.messages[:1] = [Message("note", "user", f"Pinned note: {turn} tasks are open")]
        chat.say(f"Question {turn}")
    stored = sum("message" in record for record in search.store.export_chat("chat"))
    assert turns <= stored <= 3 * turns


def test_a_stalled_store_leaves_the_default_thread_pool_free(search, database):
    """While writes wait for a locked store, the app's own `asyncio.to_thread` still runs."""
    Chat(search).say("The parking spot is B12")

    async def main(lock):
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(4))
        lock.execute("BEGIN IMMEDIATE")
        turns = [asyncio.create_task(search.atrack(f"chat-{n}", [user("Hello")])) for n in range(8)]
        await asyncio.sleep(0.3)
        own_work = asyncio.create_task(asyncio.to_thread(lambda: None))
        done, _ = await asyncio.wait([own_work], timeout=2)
        lock.execute("ROLLBACK")
        await asyncio.gather(own_work, *turns)
        return bool(done)

    with closing(sqlite3.connect(database.path, isolation_level=None)) as lock:
        own_work_ran = asyncio.run(main(lock))
    assert own_work_ran


def test_what_the_turns_take_grows_with_the_chat_and_not_with_its_square(search):
    def size_at(length):
        while len(chat.messages) < length:
            chat.say(f"Question {chat.count}", sent=[])
        with search.store._database.transaction(write=False) as transaction:
            return transaction.run("SELECT sum(length(kept) + length(slots)) FROM history_search_turns")[0][0]

    chat = Chat(search)
    small, large = size_at(100), size_at(400)
    assert large < 8 * small


def test_a_forgotten_messages_digest_is_in_no_export(search):
    Chat(search, ids="m").say("My PIN is 4417", "Lunch is at 12")
    with search.store._chat("chat") as chat:
        digest = str(chat.rows([1])[1].digest)
    assert digest in exported(search)
    search.store.forget_message("chat", "m-1")
    assert digest not in exported(search)
