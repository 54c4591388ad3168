"""Chat ids that name their user, and sub-agents' chats: what is forgotten together, and what is not."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from uuid import UUID, uuid4

import pytest

from history_search import HistorySearch, InvalidInput, Message, make_chat_id, open_store
from history_search.recording import recorder
from history_search.stores.schema import TABLES
from tests.stores.support import everywhere, exported, found, hide, path, said


def sub_agent(store, chat_id, parent):
    hide(store, "walrus", chat_id=chat_id)
    HistorySearch(store).track(chat_id, [], parent_chat_id=parent)


def rows(store):
    with store._database.transaction(write=False) as transaction:
        return {row for table in TABLES for row in transaction.run(f"SELECT * FROM {table} WHERE chat_id IS NOT NULL")}


@pytest.mark.parametrize("parts", [("ann", "t1"), ("Аня", 'a", "b'), (7, 8), ("ann",), ("a", "b", "c")])
def test_a_chat_id_is_the_json_list_of_its_parts(parts):
    assert make_chat_id(*parts) == json.dumps(list(parts))


def test_a_uuid_is_its_text():
    id = uuid4()
    assert make_chat_id(id, id) == make_chat_id(str(id), str(id))


@pytest.mark.parametrize("missing", [None, "", " ", True, ["ann"]])
def test_a_missing_part_is_refused(missing, other_store):
    with pytest.raises(InvalidInput, match="user id"):
        make_chat_id(missing, "t1")
    with pytest.raises(InvalidInput, match="part of a chat id"):
        make_chat_id("ann", missing)
    with pytest.raises(InvalidInput, match="user id"):
        other_store.forget_user(missing)


def test_forgetting_a_user_takes_all_their_chats_and_no_other(store):
    users = ["ann", "anna", "Ann", "ann ", 'ann", "t1', "ann\\", "an%", "an_", "Аня", "nul\0\ud83d", 7, 70, "07"]
    users.append(UUID(int=7))
    chats = {user: [make_chat_id(user, *parts) for parts in [(), ("t1",), ("ann", 2)]] for user in users}
    left = {"ann", "ann:t1", *(chat for own in chats.values() for chat in own)}
    for chat in left:
        store.append(chat, said("walrus"))
    for user, own in chats.items():
        assert [info.id for info in store.chats(user_id=user)] == sorted(own)
        assert store.forget_user(user) == 3
        left -= {*own}
        assert {*store.chat_ids()} == left
    assert store.forget_user("ann") == 0


def test_a_number_and_its_text_are_one_user(store):
    for user in (7, "7"):
        store.append(make_chat_id(user, "t1"), said("walrus"))
    assert asyncio.run(store.aforget_user("7")) == 2


@pytest.mark.parametrize("how", ["chat", "user", "idle"])
def test_sub_agents_go_with_their_chat_at_any_depth(store, how):
    parent, search = make_chat_id("ann", "t1"), HistorySearch(store)
    hide(store, "walrus", chat_id=parent)
    cutoff = datetime.now(UTC)
    hide(store, "walrus", chat_id="other")
    sub_agent(store, "other's child", "other")
    before = rows(store)
    for child, its_parent in [("child", parent), ("nul\0", parent), ("grandchild", "nul\0")]:
        sub_agent(store, child, its_parent)
    assert found(search, "walrus", "grandchild") == path(store, "grandchild") == path(store, parent) == ["walrus"]

    if how == "chat":
        store.forget(parent)
    else:
        assert (store.forget_user("ann") if how == "user" else store.forget_idle(cutoff)) == 4
    assert found(search, "walrus", "grandchild") == []
    assert rows(store) == {row for row in before if row[0] != parent}


def test_no_chat_id_or_message_id_imitates_a_link(store):
    lookalikes = [f"c|tools:{uuid4()}", "c/child", "\x1f>c", "\x1f<c", make_chat_id("c", "child")]
    for chat in lookalikes:
        store.append(chat, [Message("\x1f<c", "link", "")])
    store.append("c", [Message(f"\x1f>{chat}", "link", "") for chat in lookalikes])
    store.forget("c")
    assert store.chat_ids() == sorted(lookalikes)


def test_a_sub_agent_forgotten_alone_leaves_its_parent_and_frees_its_id(store):
    hide(store, "walrus")
    before = rows(store)
    sub_agent(store, "child", "c")
    store.forget("child")
    assert rows(store) == before
    store.append("child", said("unrelated"))
    store.forget("c")
    assert store.chat_ids() == ["child"]


def test_version_1_0s_sub_agent_chats_go_with_their_user_and_not_by_their_name(store):
    parent = make_chat_id("ann", "t1")
    for chat in (parent, f"{parent}|tools:{uuid4()}"):
        store.append(chat, said("walrus"))
    store.forget(parent)
    assert store.forget_user("ann") == 1


def test_a_parent_that_was_never_recorded(store):
    sub_agent(store, "child", make_chat_id("ann", "t1"))
    assert store.chat_ids() == ["child"]
    assert store.forget_user("ann") == 1
    assert rows(store) == set()


def test_a_chat_that_has_only_a_note_is_listed_exported_and_counted(store, other_store):
    chat = make_chat_id("ann", "t1")
    recorder.note_refusal(lambda: store, chat, "encrypted")
    assert store.would_forget(user_id="ann") == store.would_forget(chat) == [chat]
    other_store.import_chats(exported(store, chat))
    assert [info.gaps for info in other_store.chats(unrecorded=True)] == [("encrypted",)]
    assert store.forget_user("ann") == 1
    assert rows(store) == set()


def test_a_recall_that_comes_after_its_chat_was_forgotten_leaves_nothing(store):
    recorder.note_recall(lambda: store, "c", 1, "token")
    assert rows(store) == set()


@everywhere
def test_links_in_a_circle_and_to_two_parents(store):
    for child, parent in ["aa", "ab", "ba", "cb", "cd"]:
        sub_agent(store, child, parent)
    store.forget("a")
    assert rows(store) == set()


def test_a_link_is_stored_as_the_format_says(store):
    sub_agent(store, "child", "c")
    assert rows(store) >= {("child", "parent", "c"), ("c", "child", "child")}


def test_links_survive_an_export(store, other_store):
    hide(store, "walrus")
    sub_agent(store, "a child", "c")
    sub_agent(store, "grandchild", "a child")
    records = [record for chat in store.chat_ids() for record in exported(store, chat)]
    for _ in range(2):
        other_store.import_chats(records)
    assert [record for chat in other_store.chat_ids() for record in exported(other_store, chat)] == records
    other_store.forget("c")
    assert other_store.chat_ids() == []


def test_sub_agents_that_run_side_by_side(shared_address):
    with open_store(shared_address) as store, ThreadPoolExecutor(6) as threads:
        hide(store, "walrus")
        list(threads.map(lambda number: sub_agent(store, number % 12, "c"), range(24)))
        list(threads.map(store.forget, [0, 1, 2, "c", 3, "c"]))
        assert rows(store) == set()
