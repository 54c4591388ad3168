"""What every store owes, whatever is behind it."""

import asyncio
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta, timezone
from uuid import UUID

import pytest

from history_search import (
    Attachment,
    Branch,
    HistorySearch,
    InvalidInput,
    Message,
    NotFound,
    Reasoning,
    StoreUnavailable,
    Text,
    ToolCall,
    ToolResult,
)
from history_search.stores.postgres import PostgresTransaction
from history_search.stores.sqlite import SQLiteTransaction
from tests.stores.support import assistant, everywhere, exported, found, hide, path, said, user

ODD = [
    "nul\0inside",
    "\0",
    "half \ud83d a pair",
    "\udc00",
    "\x1f",
    "\x1f6869",
    "'; DROP TABLE history_search_messages; --",
    "100% ? %s %(x)s $1 \\ {a,b}",
    "NULL",
    '["json"]',
    " Ёж 😀 中文 e\u0301\r\n\u2028\uffff ",
]


def with_text_everywhere(text):
    parts = [
        Text(text),
        Reasoning(text),
        ToolCall(text, {text: [text, 1, 2.5, None, True, 10**30]}, call_id=text),
        ToolResult(text, text, call_id=text, is_error=True),
        Attachment(text, name=text, text=text),
    ]
    return [Message(f"a{text}", text, parts, author=text), Message(f"{text}b", "user", text)]


@everywhere
def test_any_text_round_trips_in_every_field_and_id(store, other_store):
    for text in ODD:
        chat_id, messages = f"{text}c", with_text_everywhere(text)
        store.append(chat_id, messages)
        store.append(chat_id, messages)
        store.compact(chat_id, messages[0].id)
        assert store.branch(chat_id) == Branch(messages, messages[0].id)
        other_store.import_chats(exported(store, chat_id))
        assert other_store.branch(chat_id) == Branch(messages, messages[0].id)
        store.forget_message(chat_id, messages[1].id)
        assert store.branch(chat_id).messages == [messages[0], Message(messages[1].id, "forgotten", [])]
    assert store.chat_ids() == sorted(f"{text}c" for text in ODD)


def test_empty_values_and_times_round_trip(store):
    moscow = datetime(2026, 3, 1, 12, 0, 0, 123456, timezone(timedelta(hours=3)))
    messages = [
        Message("1", "", "", author="", created_at=moscow),
        Message("2", "user", []),
        Message("3", "user", [Text(""), ToolCall("", "", call_id=""), ToolResult("", 0), ToolResult("", False)]),
        Message("4", "user", "\ud83d" + "\ude00", created_at=datetime(2026, 1, 1)),
    ]
    store.append("c", messages)
    assert store.branch("c").messages == messages
    assert store.branch("c").messages[0].created_at.utcoffset() == timedelta(hours=3)


def test_ids_keep_their_types(store):
    chat_id, uuid = UUID(int=7), UUID(int=9)
    store.append(chat_id, [Message(0, "user", "zero"), Message(uuid, "user", "nine"), Message("007", "user", "bond")])
    store.append(chat_id, [Message(-(2**70), "user", "large")], parent_id=0)
    assert path(store, chat_id) == [0, -(2**70)]
    store.select_branch(str(chat_id), "007")
    store.compact(chat_id, str(uuid))
    assert path(store, chat_id) == [0, uuid, "007"]
    assert found(store, "nine", chat_id) == [uuid]
    assert found(store, "zero", chat_id) == [0]


def test_the_longest_ids_fit_and_longer_ones_are_refused(store):
    longest = random.Random(0).randbytes(500).hex()  # It does not compress.
    store.append(longest, said(longest[::-1]))
    assert path(store, longest) == [longest[::-1]]
    with pytest.raises(InvalidInput, match="longer than 1,000 bytes"):
        store.append("c", said(longest + "x"))


def test_chats_are_apart_however_alike_their_ids(store):
    chat_ids = ["a", "A", "a ", "a%", "a_", "a\0", "а", "é", "e\u0301"]
    for number, chat_id in enumerate(chat_ids):
        store.append(chat_id, [Message("m", "user", f"word {number}")])
    store.forget("a%")
    texts = [[message.parts[0].text for message in store.branch(chat_id).messages] for chat_id in chat_ids]
    assert texts == [[] if number == 3 else [f"word {number}"] for number in range(len(chat_ids))]


def test_a_missing_chat_id_never_means_all(store):
    hide(store, "one")
    for chat_id in (None, "", "  ", True, 1.5, ["c"]):
        for call in (store.forget, store.branch, store.export_chat, lambda id: store.append(id, said("x"))):
            with pytest.raises(InvalidInput, match="chat id"):
                call(chat_id)
    assert store.chat_ids() == ["c"]


def test_a_failed_append_stores_nothing(store):
    hide(store, "one")
    before = exported(store)
    deep = []
    for _ in range(300):
        deep = [deep]
    bad_ones = [user("x"), Message("", "user", "x"), Message("x", "user", [ToolResult("t", deep)]), *said("two", "one")]
    for bad in bad_ones:
        with pytest.raises(InvalidInput):
            store.append("c", [*said("two"), bad])
    with pytest.raises(InvalidInput, match="list of messages"):
        store.append("c", said("two")[0])
    with pytest.raises(NotFound):
        store.append("new", said("two"), parent_id="absent")
    store.append("empty", [])
    assert exported(store) == before
    assert store.chat_ids() == ["c"]


def test_repeating_an_append_changes_nothing_not_even_the_head(store):
    store.append("c", said("a", "b"))
    store.append("c", said("b2"), parent_id="a")
    before = exported(store), store.chats()
    store.append("c", said("a", "b"))
    store.append("c", said("a", "b"), parent_id=None)
    store.append("c", [Message("b", "user", "b", created_at=datetime.now(UTC))], parent_id="a")
    assert (exported(store), store.chats()) == before


def test_an_append_may_repeat_some_and_add_more(store):
    store.append("c", said("a", "b"))
    store.append("c", iter(said("a", "b", "c")))
    assert path(store) == ["a", "b", "c"]


def test_the_same_id_with_other_content_or_in_another_place_is_an_error(store):
    call = Message("call", "assistant", [ToolCall("t", {"a": 1, "b": 2})])
    store.append("c", [*said("a", "b"), call])
    store.append("c", [Message("call", "assistant", [ToolCall("t", {"b": 2, "a": 1})])])
    others = [
        Message("a", "user", "changed"),
        Message("a", "assistant", "a"),
        Message("a", "user", "a", author="Ann"),
        Message("call", "assistant", [ToolCall("t", {"a": 1, "b": 3})]),
    ]
    for other in others:
        with pytest.raises(InvalidInput, match="with other content"):
            store.append("c", [other])
    with pytest.raises(InvalidInput, match="after another message"):
        store.append("c", said("b"), parent_id=None)
    assert store.branch("c").messages == [*said("a", "b"), call]


def test_a_long_append_is_whole(store):
    messages = said(*(f"m{number}" for number in range(1_100)))
    store.append("c", messages)
    store.append("c", messages)
    assert store.branch("c").messages == messages


@everywhere
def test_branches(store):
    store.append("c", said("a", "b", "c"))
    store.append("c", said("b2", "c2"), parent_id="a")
    assert path(store) == ["a", "b2", "c2"]
    assert path(store, head_id="c") == ["a", "b", "c"]
    store.select_branch("c", "b")
    assert path(store) == ["a", "b"]
    store.append("c", said("c3"))
    assert path(store) == ["a", "b", "c3"]
    store.append("c", said("root"), parent_id=None)
    assert path(store) == ["root"]


def test_what_is_unknown_is_named(store):
    hide(store, "a")
    for call in (store.select_branch, store.compact, store.forget_message):
        with pytest.raises(NotFound, match="no message 'x'"):
            call("c", "x")
        with pytest.raises(NotFound, match="no chat 'other'"):
            call("other", "a")
    assert store.branch("other") == Branch([])
    assert HistorySearch(store).search("other", "word").status == "not_compacted"
    assert store.chat_ids() == ["c"]


def test_the_last_compaction_on_the_branch_applies(store):
    store.append("c", said("a", "b", "c", "d"))
    store.compact("c", "a")
    store.compact("c", "c")
    store.append("c", said("c2"), parent_id="b")
    assert store.branch("c").through_id == "a"
    assert store.branch("c", "d").through_id == "c"
    store.compact("c", "b")
    assert store.branch("c", "d").through_id == "b"
    assert [(info.id, info.messages, info.hidden) for info in store.chats()] == [("c", 3, 2)]


def test_a_tracked_view_is_stored(store):
    chat = [user("first"), assistant("walrus"), user("penguin"), assistant("fourth"), user("fifth")]
    HistorySearch(store).track("c", chat)
    HistorySearch(store).track("c", [chat[0], *chat[3:]])
    ids, branch = path(store), store.branch("c")
    assert (branch.through_id, branch.kept) == (ids[2], {ids[0]: None})
    assert sorted(found(store, "first walrus penguin fifth")) == sorted(ids[1:3])


@everywhere
def test_a_forgotten_message_leaves_a_marker_and_never_returns(store):
    secret = Message("b", "user", "walrus", author="Walrus", created_at=datetime.now(UTC))
    store.append("c", [*said("a"), secret, *said("b~", "penguin")])
    store.compact("c", "penguin")
    search, old_export = HistorySearch(store), exported(store)
    assert found(search, "walrus") == ["b"]
    for _ in range(2):
        store.forget_message("c", "b")
        store.append("c", [secret])
        store.import_chats(old_export)
        assert found(search, "walrus") == []
    assert store.branch("c").messages == [*said("a"), Message("b", "forgotten", []), *said("b~", "penguin")]
    assert search.search("c", "penguin").hits[0].position == 4


@pytest.mark.parametrize("host_id", ["m2", "m\0"])
def test_a_hosts_id_forgets_every_recorded_version(store, host_id):
    search = HistorySearch(store)
    for text in ("walrus one", "walrus two"):
        search.track("c", [Message("m20", "user", "penguin"), Message(host_id, "user", text)])
    store.forget_message("c", host_id)
    assert "walrus" not in str(exported(store))
    assert "penguin" in str(exported(store))


@everywhere
def test_forgetting_a_recorded_message_reaches_its_copies_on_other_branches(store):
    search = HistorySearch(store)
    whole = [user("hello"), assistant("hi"), user("Where is it?"), assistant("the walrus is in room 12")]
    search.track("c", [user("So far"), *whole[2:]], summary="So far")
    search.track("c", whole)  # A late load stores the branch anew, from its real start.
    assert str(exported(store)).count("walrus") == 2
    store.forget_message("c", path(store)[-1])
    assert "walrus" not in str(exported(store))


def test_a_turn_that_erases_many_messages_takes_no_more_statements(store, monkeypatch):
    def statements_to_erase(count):
        chat = [Message(f"m{at}", ("user", "assistant")[at % 2], f"walrus number {at}") for at in range(60)]
        token = search.track(count, chat).head_id
        statements.clear()
        search.track(count, chat[:4] + chat[4 + count :], after=token)
        made = len(statements)
        assert [record.get("role") for record in exported(store, count)].count("forgotten") == count
        return made

    search, statements = HistorySearch(store), []
    for kind in (SQLiteTransaction, PostgresTransaction):
        monkeypatch.setattr(kind, "run", lambda *call, run=kind.run: statements.append(call) or run(*call))
    statements_to_erase(4)  # The first calls also check the format.
    assert statements_to_erase(20) == statements_to_erase(2)


def test_a_chat_begun_again_shares_nothing_with_the_forgotten_one(store):
    search = HistorySearch(store)
    hide(store, "walrus", chat_id="other")
    store.append("c", [Message("m", "user", "walrus")])
    store.append("c", said("fork"), parent_id=None)
    store.select_branch("c", "m")
    store.compact("c", "m")
    assert found(search, "walrus") == ["m"]
    store.forget("c")
    store.forget("c")
    assert store.chat_ids() == ["other"]
    store.append("c", [Message("m", "user", "penguin"), *said("next")])
    assert store.branch("c").through_id is None
    assert path(store) == ["m", "next"]
    store.compact("c", "m")
    assert (found(search, "walrus"), found(search, "penguin")) == ([], ["m"])
    assert found(search, "walrus", "other") == ["walrus"]


@everywhere
def test_idle_chats_are_forgotten(store):
    for chat_id in ("idle", "searched", "woken"):
        hide(store, "walrus", chat_id=chat_id)
    since = datetime.now(UTC)
    assert found(store, "walrus", "searched") == ["walrus"]
    store.append("woken", said("more"))
    assert store.forget_idle(since - timedelta(hours=1)) == 0
    assert store.forget_idle(since.replace(tzinfo=None)) == 2
    assert store.chat_ids() == ["woken"]
    with pytest.raises(InvalidInput, match="datetime"):
        store.forget_idle("2026-01-01")


def test_our_own_replies_are_never_stored(store):
    hide(store, "walrus")
    reply = HistorySearch(store).tool("c")("walrus")
    parts = [ToolResult("search_earlier_conversation", reply), ToolResult("shell", {"out": f"before {reply} after"})]
    store.append("other", [Message("r", "tool", parts)])
    assert [part.content for part in store.branch("other").messages[0].parts] == ["", {"out": "before  after"}]


def test_a_store_is_a_source_too(store):
    class Wrapped:
        branch = store.branch

    hide(store, "walrus", "penguin")
    assert HistorySearch(Wrapped()).search("c", "walrus") == HistorySearch(store).search("c", "walrus")


@everywhere
def test_many_threads_write_and_search_at_once(store):
    hide(store, "walrus")
    search = HistorySearch(store)

    def work(thread):
        for number in range(5):
            store.append("c", said(f"{thread}-{number}-a", f"{thread}-{number}-b"))
            store.append("same", said("x", "y"))
            assert found(search, "walrus") == ["walrus"]

    with ThreadPoolExecutor(16) as threads:
        list(threads.map(work, range(16)))
    ids = path(store)[1:]
    assert len(set(ids)) == len(ids) == 160
    assert [id[:-1] for id in ids[::2]] == [id[:-1] for id in ids[1::2]]
    assert path(store, "same") == ["x", "y"]


def test_async_twins_leave_the_loop_free_while_they_wait(store):
    hide(store, "a", "b")
    search, holding, release = HistorySearch(store), threading.Event(), threading.Event()

    def hold_the_chat():
        def records():
            yield from exported_before
            holding.set()
            assert release.wait(8), "the loop was blocked"

        store.import_chats(records())

    async def main():
        calls = [
            store.aappend("c", said("c"), parent_id="b"),
            store.aselect_branch("c", "b"),
            store.acompact("c", "b"),
            store.aforget_message("c", "a"),
            store.aforget("other"),
            store.aforget_idle(datetime(2000, 1, 1)),
            store.abranch("c"),
            search.asearch("c", "b"),
            search.atrack("tracked", [user("hello")]),
        ]
        waiting = asyncio.gather(*calls)
        await asyncio.sleep(0.05)
        assert not waiting.done()
        release.set()
        await waiting

    exported_before = exported(store)
    with ThreadPoolExecutor(1) as thread:
        holder = thread.submit(hold_the_chat)
        holding.wait(8)
        asyncio.run(main())
        holder.result()
    assert [message.role for message in store.branch("c", "c").messages] == ["forgotten", "user", "user"]


def test_a_closed_store_says_so(store):
    hide(store, "walrus")
    store.close()
    store.close()
    with pytest.raises(StoreUnavailable, match="closed"):
        store.append("c", said("more"))
    assert HistorySearch(store).search("c", "walrus").status == "unavailable"
