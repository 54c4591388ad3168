import random

import pytest

from history_search import HistorySearch, InvalidInput, Message, make_chat_id
from history_search.chat.scope import Scope
from history_search.stores.postgres import PostgresTransaction
from history_search.stores.sqlite import SQLiteTransaction
from tests.stores.support import assistant, everywhere, on, said, user


def grow(store, chat_id, rng):
    """Random branches and compactions, with the head anywhere."""
    store.append(chat_id, [Message(0, "user", "start")])
    count = rng.randint(1, 9)
    for number in range(1, count):
        parent = rng.choice([..., ..., rng.randrange(number), None])
        store.append(chat_id, [Message(number, "user", "more")], parent_id=parent)
        if rng.random() < 0.4:
            store.compact(chat_id, rng.randint(0, number))
    store.select_branch(chat_id, rng.randrange(count))


@on("memory", "postgres")
def test_the_counts_are_those_of_each_chats_branch(store):
    rng = random.Random(0)
    for number in range(40):
        grow(store, number, rng)
    chat = [speaker(f"text {number}") for number in range(4) for speaker in (user, assistant)]
    HistorySearch(store).track("pinned", chat, sent=[chat[0], *chat[-2:]])

    branches = {chat_id: store.branch(chat_id) for chat_id in store.chat_ids()}
    expected = [(id, len(branch.messages), Scope.of_branch(branch).hidden_count()) for id, branch in branches.items()]
    assert [(info.id, info.messages, info.hidden) for info in store.chats()] == expected
    assert expected[-1] == ("pinned", 8, 5)


@pytest.mark.parametrize("size", [1, 3, 100])
def test_pages_neither_repeat_nor_skip_a_chat(store, size):
    ids = [
        "\ta",
        "\x1fa",
        "10",
        "9",
        "B",
        "a",
        "a\0",
        "a\0b",
        "a\x01",
        "a b",
        "a\ud7ffb",
        "a\ud800",
        "a\ue000",
        "я",
        "😀",
    ]
    for chat_id in ids:
        store.append(chat_id, said("walrus"))
    listed, after = [], None
    while page := store.chats(after=after, limit=size):
        assert len(page) == min(size, len(ids) - len(listed))
        listed += page
        after = page[-1].id
    assert listed == store.chats()
    assert [info.id for info in listed] == store.chat_ids() == sorted(ids)


@everywhere
def test_a_page_may_follow_a_forgotten_chat_and_be_of_one_user(store):
    ids = [make_chat_id(name, number) for name in ("ann", "bob", "cid") for number in range(3)]
    for chat_id in ids:
        store.append(chat_id, said("walrus"))
    store.forget(ids[3])
    assert [info.id for info in store.chats(after=ids[3], limit=3)] == ids[4:7]
    assert [info.id for info in store.chats(after=ids[4], limit=3, user_id="bob")] == ids[5:6]


@pytest.mark.parametrize("options", [{"limit": 0}, {"limit": True}, {"limit": "5"}, {"after": []}, {"user_id": ""}])
def test_a_wrong_argument_is_refused(other_store, options):
    with pytest.raises(InvalidInput):
        other_store.chats(**options)


@on("memory", "postgres")
def test_the_number_of_statements_does_not_follow_the_number_of_chats(store, monkeypatch):
    rng, statements = random.Random(1), []
    for number in range(30):
        grow(store, number, rng)
    for kind in (SQLiteTransaction, PostgresTransaction):
        monkeypatch.setattr(kind, "run", lambda *call, run=kind.run: statements.append(call) or run(*call))
    assert len(store.chats()) == 30
    assert len(statements) <= 6
