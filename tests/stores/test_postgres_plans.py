"""One chat's cost depends neither on the others nor on what the statistics say."""

import re
from collections import Counter

import pytest

from history_search import HistorySearch, Message, open_store
from history_search.stores.postgres import PostgresTransaction
from history_search.stores.schema import TABLES
from tests.postgres_server import execute
from tests.stores.support import assistant, found, partition, said, user


def use(store):
    """An append, a compaction, a search, and tracking with a window, an edit and a summary."""
    search = HistorySearch(store)
    store.append("c", [Message(1500, "user", "word1500"), *said("walrus")], parent_id=1499)
    store.compact("c", "walrus")
    assert found(search, "walrus") == found(search, "read:1502")[:1] == ["walrus"]
    chat = [speaker(f"text{number}x") for number in range(4) for speaker in (user, assistant)]
    for sent in (chat[:6], chat[2:], [*chat[2:6], user("edited")]):
        search.track("c", sent)
    assert "text0x" in search.track("c", [user("So far"), user("next")], summary="So far")("text0x")


def load(store, chat_id, count=2000):
    store.append(chat_id, [Message(number, "user", f"word{number}") for number in range(count)])


def watch(monkeypatch, look):
    """Calls `look(run, sql, parameters)` before each statement, inside its transaction."""
    run = PostgresTransaction.run
    for name in ("run", "stream"):

        def watched(self, sql, parameters=(), real=getattr(PostgresTransaction, name)):  # noqa: B008
            look(lambda *statement: run(self, *statement), sql, parameters)
            return real(self, sql, parameters)

        monkeypatch.setattr(PostgresTransaction, name, watched)


def nodes(plan):
    yield plan
    for inner in plan.get("Plans", ()):
        yield from nodes(inner)


@pytest.mark.parametrize("analyzed", ["never", "when empty", "before this chat", "now"])
def test_every_read_is_a_range_of_the_right_index(postgres_address, monkeypatch, analyzed):
    def analyze(moment):
        if analyzed == moment:
            execute(postgres_address, f"ANALYZE {', '.join(TABLES)}")

    def look(run, sql, parameters):
        if sql.startswith("SELECT"):
            for node in nodes(run(f"EXPLAIN (FORMAT JSON) {sql}", parameters)[0][0][0]["Plan"]):
                assert "Sort" not in node["Node Type"], sql
                if "Relation Name" in node:
                    assert node["Node Type"] in ("Index Scan", "Index Only Scan"), sql
                    assert "Filter" not in node, sql
                    indexes.add(node["Index Name"])
                    # A condition on a later column alone would be checked on the whole chat's entries.
                    assert "digest" not in node["Index Name"] or "digest" in node["Index Cond"], sql

    indexes = set()
    with open_store(postgres_address) as store:
        execute(postgres_address, ";".join(f"ALTER TABLE {name} SET (autovacuum_enabled = off)" for name in TABLES))
        analyze("when empty")
        for chat_id in range(3):
            load(store, chat_id, 300)
        analyze("before this chat")
        load(store, "c")
        analyze("now")
        watch(monkeypatch, look)
        use(store)
    assert len(indexes) >= 10


def test_each_transaction_touches_one_partition_of_a_table(postgres_address, monkeypatch):
    def leave(self, *failure, real=PostgresTransaction.__exit__):
        # Whatever a statement plans, reads or writes stays locked until the end.
        locked = self.run("SELECT DISTINCT relation::regclass::text FROM pg_locks WHERE pid = pg_backend_pid()")
        partitions = [match for (name,) in locked if (match := re.fullmatch(r"(\w+)_\d", name or ""))]
        touched.append(Counter(match[1] for match in partitions))
        real(self, *failure)

    touched = []
    with open_store(partition(postgres_address)) as store:
        monkeypatch.setattr(PostgresTransaction, "__exit__", leave)
        load(store, "c")
        use(store)
        store.forget_message("c", 7)
        store.forget("c")
        assert {count for tables in touched for count in tables.values()} == {1}
        assert {name for tables in touched for name in tables} == set(TABLES)
        store.chat_ids()
        assert touched[-1] == {"history_search_chats": 4}
