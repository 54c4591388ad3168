"""Export and import, on every store."""

import copy

import pytest

from history_search import Branch, HistorySearch, InvalidInput, Message, NotFound, Text
from history_search.stores.exchange import branch_records
from tests.stores.support import assistant, everywhere, exported, found, hide, on, path, said, user


def grow_a_tree(store):
    store.append("c", said("a", "b", "c"))
    store.compact("c", "b")
    store.append("c", [Message(7, "user", "b2", author="Ann"), *said("c2")], parent_id="a")
    store.compact("c", 7)
    store.append("c", said("root"), parent_id=None)
    store.forget_message("c", "a")
    store.select_branch("c", "c2")


def test_every_branch_and_view_goes_out_and_comes_back(store, other_store):
    grow_a_tree(other_store)
    records = exported(other_store)
    assert store.import_chats(records) == 6
    assert store.import_chats(records) == 0
    assert exported(store) == records
    for head in (None, "c", "c2", "root"):
        assert store.branch("c", head) == other_store.branch("c", head)


def test_kept_parts_survive(store):
    messages = [Message("a", "user", "first"), Message("b", "user", [Text("walrus"), Text("penguin")]), *said("c", "d")]
    branch = Branch(messages, "c", kept={"a": None, "b": frozenset({1})})
    store.import_chats(branch_records("c", branch))
    store.import_chats(store.export_chat("c"), chat_id="copy")
    assert store.branch("copy") == branch
    assert (found(store, "walrus", "copy"), found(store, "first penguin", "copy")) == (["b"], [])


def test_a_later_export_adds_what_is_new_and_an_earlier_one_undoes_nothing(store, other_store):
    hide(other_store, "a")
    hide(other_store, "b")
    earlier = exported(other_store)
    other_store.append("c", said("c"))
    other_store.compact("c", "a")
    assert [store.import_chats(records) for records in (earlier, exported(other_store), earlier)] == [2, 1, 0]
    assert store.branch("c") == other_store.branch("c")


def test_several_chats_come_in_together_but_not_under_one_id(store):
    hide(store, "a", chat_id="one")
    hide(store, "b", chat_id="two")
    both = exported(store, "one") + exported(store, "two")
    with pytest.raises(InvalidInput, match="several chats"):
        store.import_chats(both, chat_id="three")
    assert store.import_chats(record for id in ("one", "two") for record in store.export_chat(id)) == 0
    store.forget("one")
    store.forget("two")
    assert store.import_chats(both) == 2
    assert store.chat_ids() == ["one", "two"]


@everywhere
def test_a_recorded_chat_goes_on_being_tracked_after_an_import(store, other_store):
    chat = [user("the walrus is in room 12"), assistant("noted"), user("password swordfish"), assistant("kept")]
    later = [user("Summary: a zoo"), user("and the penguin?")]
    before = HistorySearch(other_store)
    before.track("c", chat)
    other_store.forget_message("c", path(other_store)[2])
    before.track("c", later, summary="Summary: a zoo")
    store.import_chats(exported(other_store))
    assert exported(store) == exported(other_store)

    search = HistorySearch(store)
    search.track("c", chat)
    tool = search.track("c", [*later, assistant("in the pool")], summary="Summary: a zoo")
    assert "room 12" in tool("walrus")
    assert sum("message" in record for record in exported(store)) == len(path(store)) == 6
    assert "swordfish" not in str(exported(store))


@on("memory", "postgres")
def test_whatever_is_damaged_an_import_is_whole_or_refused(store, other_store):
    grow_a_tree(other_store)
    records = [*exported(other_store), {"summary": "5", "through": "b"}]
    refused = 0
    for at in (0, 1, 4, 7, len(records) - 1):
        for key in records[at]:
            for value in (..., None, -1, 2**70, 1.5, "x", [[]], {"x": 1}):
                damaged = copy.deepcopy(records)
                damaged[at][key] = value
                if value is ...:
                    del damaged[at][key]
                try:
                    store.import_chats(damaged, chat_id="c")
                except InvalidInput:
                    refused += 1
                    assert store.chat_ids() == []
                else:
                    assert sum("message" in record for record in exported(store)) == 6
                    found(store, "b2")
                    store.forget("c")
    assert refused > 100


@on("memory")
def test_a_refusal_names_its_cause(store, other_store):
    hide(other_store, "a", "b", "c")
    header, a, b, c, view = exported(other_store)
    causes = {
        "upgrade history-search": [{**header, "history_search": 3}, a],
        "starts with": [a, b],
        "record 3 of the export is damaged": [header, a, "text"],
        "names message 'c' but lacks it": [header, a, b],
        "names message 'b' but lacks it": [header, a, c],
        "record 5 of the export is damaged": [header, a, b, c, {**view, "stop": 4}],
    }
    for cause, records in causes.items():
        with pytest.raises(InvalidInput, match=cause):
            store.import_chats(records)
    with pytest.raises(NotFound, match="no chat 'c'"):
        store.export_chat("c")


def test_an_error_in_the_callers_records_is_its_own_and_stores_nothing(store, other_store):
    def records():
        yield from other_store.export_chat("c")
        yield {"history_search": 1, "chat": "next", "head": None}
        raise OSError("the network share is gone")

    hide(other_store, "a")
    with pytest.raises(OSError, match="network share"):
        store.import_chats(records())
    assert store.chat_ids() == []
