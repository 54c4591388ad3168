"""What a release stored opens whole, and its chats go on. `releases_write.py` made the fixtures."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from history_search import HistorySearch, StoreUnavailable, open_store
from history_search.stores import schema
from tests.postgres_server import execute
from tests.stores.releases_write import ABANDONED, CHAT, MASKED, SUMMARISED, SUMMARY, WHOLE
from tests.stores.support import Child, exported, path, restore_dump, user

FILES = Path(__file__).parent
FRUIT = "apple banana cherry damson elder fig grape".split()


@pytest.fixture(params=["format_1_links", "format_2"])
def folder(request):
    return FILES / request.param


def restored(folder, kind, request, tmp_path):
    if kind == "sqlite":
        return str(shutil.copyfile(folder / "chats.db", tmp_path / "chats.db"))
    if kind == "export":
        with open_store(tmp_path / "chats.db") as store:
            store.import_chats(map(json.loads, (folder / "export.jsonl").read_text().splitlines()))
        return str(tmp_path / "chats.db")
    return restore_dump(request.getfixturevalue("postgres_address"), folder / "postgres.sql")


@pytest.fixture(params=["sqlite", "postgres", "export"])
def release(folder, request, tmp_path):
    tokens = json.loads((folder / "tokens.json").read_text())[request.param]
    with HistorySearch(restored(folder, request.param, request, tmp_path)) as search:
        yield search, tokens


@pytest.fixture(params=["sqlite", "postgres"])
def old_address(request, tmp_path):
    return restored(FILES / "format_1_links", request.param, request, tmp_path)


def found(tool):
    return [word for word in FRUIT if f" is {word}" in tool(word)]


def everything(store):
    return [record for chat in store.chat_ids() for record in exported(store, chat)], store.chats()


def version(address):
    with open_store(address) as store, store._database.transaction(write=False) as transaction:
        return transaction.run("SELECT max(version) FROM history_search_format")[0][0]


def test_it_opens_whole(release):
    search, tokens = release
    counts = [(info.id, info.messages, info.hidden, info.gaps) for info in search.store.chats()]
    assert counts == [(CHAT, 8, 6, ()), ("helper", 1, 0, ()), ("late", 2, 0, ("summary",))]
    assert found(search.tool(CHAT)) == found(search.tool(CHAT, head_id=tokens["head"])) == ["apple", "banana"]
    assert "recorded" in search.search("late", "apple").text
    assert search.store.would_forget(user_id="ann") == [CHAT, "helper"]
    assert len(search.store.would_forget(CHAT, "m1")) == 1


@pytest.mark.parametrize("has_token", [True, False])
def test_a_chat_goes_on_with_nothing_doubled_lost_or_brought_back(release, has_token):
    search, tokens = release
    after, messages = tokens["head"] if has_token else None, [*SUMMARISED, user("Go on")]
    after = search.track(CHAT, messages, summary=SUMMARY, after=after).head_id
    assert found(search.track(CHAT, messages[-1:], after=after)) == ["apple", "banana", "elder", "fig"]
    assert sum("message" in record for record in exported(search.store, CHAT)) == 10


def test_another_tab_goes_on_from_its_own_token(release):
    search, tokens = release
    held = [*WHOLE[:6], ABANDONED, user("Go on")]
    tool = search.track(CHAT, held, sent=held[-1:], after=tokens["other tab"])
    assert found(tool) == ["apple", "banana", "grape"]


def test_an_edit_straight_after_the_stored_summary_abandons_what_followed_it(release):
    search, tokens = release
    tool = search.track(CHAT, [SUMMARISED[0], user("Instead")], summary=SUMMARY, after=tokens["head"])
    assert found(tool) == ["apple", "banana"]


def test_a_mask_that_the_host_still_applies_is_not_stored_again(release):
    search, _ = release
    search.track(CHAT, WHOLE, sent=MASKED)
    assert str(exported(search.store, CHAT)).count("My card is") == 1


def test_the_user_is_forgotten_with_the_sub_agent(release):
    search, _ = release
    assert search.store.forget_user("ann") == 2
    assert search.store.chat_ids() == ["late"]


def test_reading_migrates_nothing_and_migrating_changes_nothing(old_address):
    with open_store(old_address) as reader, open_store(old_address) as writer:
        before = everything(reader)
        assert version(old_address) == 1
        assert [writer.migrate(), writer.migrate(), reader.migrate()] == [True, False, False]
        assert (version(old_address), everything(reader)) == (2, before)


def test_a_migration_that_fails_leaves_format_1(old_address, monkeypatch):
    with open_store(old_address) as store:
        before = everything(store)
        with monkeypatch.context() as patch, pytest.raises(StoreUnavailable, match="history-search migrate"):
            patch.setitem(schema.TABLES, "history_search_recalls", "not a column,")
            store.forget("late")
        assert (version(old_address), everything(store)) == (1, before)
        store.forget("late")
        assert (version(old_address), store.chat_ids()) == (2, [CHAT, "helper"])


def test_processes_that_start_at_once_all_record(old_address):
    def record(number):
        with HistorySearch(old_address) as search:
            return search.track(f"new-{number}", [user("Hello")]).head_id

    assert all("missed" not in child.result() for child in [Child(record, number) for number in range(4)])
    with open_store(old_address) as store:
        assert len(store.chat_ids()) == 7


def test_a_read_only_database_is_searched_and_a_write_names_the_cure(old_address):
    with open_store(old_address, read_only=True) as store:
        assert found(HistorySearch(store).tool(CHAT)) == ["apple", "banana"]
        with pytest.raises(StoreUnavailable, match=r"read-only.*history-search migrate"):
            store.forget(CHAT)


def test_a_role_that_may_not_alter_tables_searches_and_writes_once_the_owner_has_migrated(request, tmp_path):
    address = restored(FILES / "format_1_links", "postgres", request, tmp_path)
    name = address.rpartition("%3D")[2]  # Of the schema, and now of a role.
    execute(address, f"CREATE ROLE {name}; GRANT USAGE ON SCHEMA {name} TO {name}")
    execute(address, f"GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA {name} TO {name}")
    with open_store(f"{address}%20-crole%3D{name}") as store, open_store(address) as owner:
        assert found(HistorySearch(store).tool(CHAT)) == ["apple", "banana"]
        with pytest.raises(StoreUnavailable, match="history-search migrate"):
            store.forget(CHAT)
        owner.migrate()
        store.forget(CHAT)
        assert store.chat_ids() == ["late"]


def test_the_new_tables_stand_beside_the_old_ones_whoever_migrates(request, tmp_path):
    address = restored(FILES / "format_1_links", "postgres", request, tmp_path)
    with open_store(address.replace("%3D", "%3Dpublic,")) as owner:
        assert owner.migrate()
    with open_store(address) as store:
        assert found(HistorySearch(store).tool(CHAT)) == ["apple", "banana"]


def test_an_export_has_no_id_that_format_1_made_from_a_forgotten_text(old_address, other_store):
    tokens = json.loads((FILES / "format_1_links" / "tokens.json").read_text())
    with HistorySearch(old_address) as search:
        store, messages = search.store, [*SUMMARISED, user("Go on")]
        search.track(CHAT, SUMMARISED, summary=SUMMARY)
        ids = path(store, CHAT)
        earlier = exported(store, CHAT)
        store.forget_message(CHAT, "m3")
        records = exported(store, CHAT)
        # Each id was made from the one before, so any later one would confirm a guess.
        assert [id for id in ids if id[-16:] in str(records)] == ids[:2]
        assert [store.import_chats(each) for each in (records, earlier)] == [0, 0]
        assert exported(store, CHAT) == records
    other_store.import_chats(records)
    after = tokens["postgres" if "://" in old_address else "sqlite"]["head"]
    assert found(HistorySearch(other_store).track(CHAT, messages, summary=SUMMARY, after=after)) == ["apple"]


def test_format_2_is_as_it_was_pinned(tmp_path):
    def tables(path):
        with closing(sqlite3.connect(f"file:{path}?immutable=1", uri=True)) as connection:
            return sorted(connection.execute("SELECT sql FROM sqlite_master WHERE sql NOT NULL"))

    open_store(tmp_path / "new.db").close()
    with open_store(shutil.copyfile(FILES / "format_1_links" / "chats.db", tmp_path / "migrated.db")) as store:
        store.migrate()
    assert tables(tmp_path / "new.db") == tables(tmp_path / "migrated.db") == tables(FILES / "format_2" / "chats.db")
