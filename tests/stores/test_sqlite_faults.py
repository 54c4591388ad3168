"""A full disk, and a locked, read-only or corrupt file: a clear error, and never "nothing found"."""

import os
import pwd
import random
import resource
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from history_search import HistorySearch, Message, StoreUnavailable, open_store
from history_search.stores import sqlite
from tests.stores.support import Child, found, hide, path, said, user


@pytest.fixture
def file():
    """A closed database, in a folder that another user can reach."""
    with tempfile.TemporaryDirectory() as folder:
        with open_store(file := Path(folder) / "chats.db") as store:
            hide(store, "walrus")
            assert found(store, "walrus") == ["walrus"]  # Also loads the modules that another user may not read.
        yield file


def unprivileged(function):
    """Root ignores permissions."""

    def run():
        if os.geteuid() == 0:
            os.setuid(pwd.getpwnam("nobody").pw_uid)
        return function()

    return Child(run).result()


def test_a_full_disk(file):
    def fill():
        large = [Message(number, "user", "x" * 50_000) for number in range(100)]
        _, most = resource.getrlimit(resource.RLIMIT_FSIZE)
        with open_store(file) as store:
            resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, most))
            with pytest.raises(StoreUnavailable, match=r"free (some )?space"):
                store.append("c", large)
            assert path(store) == found(store, "walrus") == ["walrus"]
            resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))
            store.append("c", large)
            return len(path(store))

    assert Child(fill).result() == 101


def test_a_writers_lock_stops_only_writes(file, short_waits):
    with open_store(file) as store, closing(sqlite3.connect(file)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert found(store, "walrus") == ["walrus"]
        with pytest.raises(StoreUnavailable, match=r"locked.*try again"):
            store.append("c", said("more"))
        other.rollback()
        store.append("c", said("more"))


def test_an_exclusive_lock_makes_a_search_unavailable(file, short_waits, caplog):
    search = HistorySearch(file)
    with closing(sqlite3.connect(file)) as other:
        other.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")
        assert search.search("c", "walrus").status == "unavailable"
    assert "locked" in caplog.text
    assert found(search, "walrus") == ["walrus"]


@pytest.mark.parametrize(("folder_mode", "file_mode"), [(0o555, 0o444), (0o777, 0o444), (0o555, 0o666)])
def test_a_read_only_file_or_folder_is_searched_and_left_as_it_was(file, folder_mode, file_mode):
    def use():
        with open_store(file) as store:
            with pytest.raises(StoreUnavailable, match="needs write access"):
                store.append("c", said("more"))
            return found(store, "walrus")

    file.chmod(file_mode)
    file.parent.chmod(folder_mode)
    assert unprivileged(use) == ["walrus"]
    assert os.listdir(file.parent) == [file.name]


def test_a_file_that_may_not_be_read(file):
    def use():
        with pytest.raises(StoreUnavailable, match="permissions"):
            open_store(file)
        return HistorySearch(file).search("c", "walrus").status

    file.chmod(0)
    file.parent.chmod(0o755)
    assert unprivileged(use) == "unavailable"


def test_a_reader_without_locks_notices_a_writer(file, monkeypatch):
    with open_store(file) as writer:
        hide(writer, "penguin")
    monkeypatch.setattr(sqlite.SQLiteDatabase, "_is_writable", lambda self: not self._read_only)
    reader = open_store(file, read_only=True)
    with pytest.raises(StoreUnavailable, match="changed while"), reader._chat("c"), open_store(file) as writer:
        writer.append("c", [Message("large", "user", "x" * 10_000)])
    assert path(reader)[-1] == "large"


@pytest.mark.parametrize("damage", [lambda data: b"not a database" * 100, lambda data: data[: len(data) // 2]])
def test_a_file_that_is_no_database_or_is_cut_short(file, damage):
    file.write_bytes(content := damage(file.read_bytes()))
    with pytest.raises(StoreUnavailable, match="backup"):
        open_store(file)
    search = HistorySearch(file)
    search.track("c", [user("hello")])
    assert search.search("c", "walrus").status == "unavailable"
    assert file.read_bytes() == content


def test_whichever_page_is_ruined_a_search_is_right_or_unavailable(file):
    with open_store(file) as store:
        store.append("c", [Message(number, "user", f"word{number} " * 40) for number in range(150)])
        store.compact("c", 149)
        right = HistorySearch(store).search("c", "word77 walrus")
    whole, outcomes = file.read_bytes(), set()
    for start in range(0, len(whole), 4096):
        for page in (bytes(4096), random.Random(start).randbytes(4096)):
            file.write_bytes(whole[:start] + page + whole[start + 4096 :])
            with closing(HistorySearch(file)) as search:
                result = search.search("c", "word77 walrus")
            assert result == right or result.status == "unavailable"
            outcomes.add(result.status)
    assert outcomes == {"found", "unavailable"}


@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM history_search_messages",
        "UPDATE history_search_messages SET is_json = 1",
        "UPDATE history_search_messages SET body = x'ff'",
        "UPDATE history_search_messages SET author = CAST(x'77616c727573ff' AS TEXT)",
        "UPDATE history_search_turns SET kept = 'nonsense'",
        "UPDATE history_search_turns SET stop = 5",
    ],
)
def test_a_damaged_row_is_reported_without_its_text_and_can_be_forgotten(file, damage, caplog):
    with closing(sqlite3.connect(file)) as other:
        other.executescript(f"{damage}; UPDATE history_search_messages SET id = 'm'")
    with open_store(file) as store:
        assert HistorySearch(store).search("c", "walrus").status == "unavailable"
        for read in (store.branch, store.export_chat):
            with pytest.raises(StoreUnavailable, match="backup"):
                read("c")
        store.forget("c")
        assert store.chat_ids() == []
    assert "unavailable" in caplog.text
    assert "walrus" not in caplog.text
