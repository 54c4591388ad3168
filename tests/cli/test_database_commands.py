import json
import os
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from history_search import HistorySearch, Message, Store, StoreUnavailable, Text, make_chat_id, open_store
from history_search.chat.scope import GAP_REASONS
from history_search.host import Integration
from tests.formats.samples import OPENAI, assistant, user

on_both_databases = pytest.mark.parametrize("database", ["sqlite", "postgres"], indirect=True)
"""For one test of each command. The rest differ only in what the stores' own tests cover."""


@pytest.fixture
def database(request):
    is_postgres = getattr(request, "param", None) == "postgres"
    return request.getfixturevalue("postgres_address") if is_postgres else "chats.db"


@pytest.fixture
def counts(run):
    def counts(source):
        chats = json.loads(run("status", source, "--json").stdout)
        return {chat["id"]: (chat["messages"], chat["hidden"]) for chat in chats}

    return counts


@on_both_databases
def test_the_same_hits_after_import(run, database):
    expected = run("search", "chat.json", "ticket 10.0.0.5 server", "--keep-last", "2", "--json").stdout
    assert json.loads(expected)["total"] == 2
    assert "5 new messages" in run("import", "chat.json", database, "--keep-last", "2").stdout
    for flags in (), ("--keep-last", "2"), ("--chat", "chat"):
        assert run("search", database, "ticket 10.0.0.5 server", "--json", *flags).stdout == expected


def test_repeating_an_import_adds_nothing_but_applies_its_flag(run, counts, database):
    run("import", "chat.json", database)
    assert counts(database) == {"chat": (5, 0)}
    for flags, hidden in [("--keep-last=2", 3), ("--all", 5), ("--keep-last=2", 3), ("--chat=chat", 3)]:
        assert "0 new messages" in run("import", "chat.json", database, flags).stdout
        assert counts(database) == {"chat": (5, hidden)}
    assert "keeps the compaction" in run("import", "chat.json", database, "--keep-last=9").stderr
    Path("chat.json").write_text(json.dumps([*OPENAI, user("more")]))
    assert "1 new message " in run("import", "chat.json", database).stdout


def test_search_flags_write_nothing(run, found, counts, database):
    run("import", "chat.json", database, "--keep-last", "4")
    assert found(database, "ticket") == "no_match"
    assert found(database, "ticket", "--all") == ["3"]
    assert counts(database) == {"chat": (5, 1)}


def test_a_failed_import_stores_nothing(run, refused, counts, database):
    run("import", "chat.json", database, "--chat", "set-2")
    Path("set.jsonl").write_text("\n".join(json.dumps({"messages": [user(word)]}) for word in ["new", "clash"]))
    assert "other content" in refused("import", "set.jsonl", database)
    assert "leave out --chat" in refused("import", "set.jsonl", database, "--chat", "one")
    assert counts(database) == {"set-2": (5, 0)}


@pytest.mark.parametrize(
    "arguments",
    [
        ("import", "typo.json", "typo.db"),
        ("import", "chat.json", "typo.db", "--chat", ""),
        ("import", "chat.json", "chat.json"),
        ("status", "typo.db"),
        ("export", "typo.db", "-o", "out.jsonl"),
        ("export", "chat.json"),
        ("forget", "typo.db", "--chat", "chat"),
        ("forget", "chat.json", "--chat", "chat"),
        ("forget", "typo.db", "--chat", "chat", "--dry-run"),
        ("migrate", "typo.db"),
        ("migrate", "chat.json"),
    ],
)
def test_a_mistake_makes_and_changes_no_file(refused, arguments):
    refused(*arguments)
    assert os.listdir() == ["chat.json"]
    assert json.loads(Path("chat.json").read_text()) == OPENAI


def test_status(run, refused, counts):
    assert counts("chat.json") == {"chat": (5, 0)}
    for chat in "b", "a":
        run("import", "chat.json", "chats.db", "--chat", chat, "--keep-last", "1")
    rows = [line.split()[:3] for line in run("status", "chats.db").stdout.splitlines()]
    assert rows == [["chat", "messages", "hidden"], ["a", "5", "4"], ["b", "5", "4"]]
    assert len(json.loads(run("status", "chats.db", "--chat", "b", "--json").stdout)) == 1
    assert "no chat 'c'" in refused("status", "chats.db", "--chat", "c")
    assert "--chat" in refused("search", "chats.db", "ticket")


@on_both_databases
def test_status_pages_a_database_and_a_file(run, refused, database):
    chats = [make_chat_id(user, thread) for user in ("ann", "bob") for thread in (1, 2)]
    for chat in chats:
        run("import", "chat.json", database, "--chat", chat)
    run("export", database, "-o", "all.jsonl")
    for source in database, "all.jsonl":
        first = run("status", source, "--limit", "3", "--json")
        last = run("status", source, "--limit", "1", "--after", chats[2], "--json")
        assert [chat["id"] for page in (first, last) for chat in json.loads(page.stdout)] == chats
        assert (first.stderr.partition("--after ")[2], last.stderr) == (f"'{chats[2]}'\n", "")
        assert [chat["id"] for chat in json.loads(run("status", source, "--user", "bob", "--json").stdout)] == chats[2:]
        assert "no more" in run("status", source, "--after", chats[3]).stdout
        assert "leave out" in refused("status", source, "--chat", chats[0], "--after", chats[0])


def test_forget_a_user(run, refused, counts, database):
    chats = [make_chat_id(user, thread) for user in ("Аня", "bob") for thread in (1, 2)]
    for chat in chats:
        run("import", "chat.json", database, "--chat", chat)
    assert "say what to forget" in refused("forget", database, "--user", "bob", "--chat", chats[0])
    assert "user id" in refused("forget", database, "--user", "")
    assert run("forget", database, "--user", "Аня").stdout == "Forgot 2 chats of user 'Аня'.\n"
    assert list(counts(database)) == chats[2:]


ANN, ANNA = make_chat_id("ann", 1), make_chat_id("anna", 1)


@pytest.fixture
def family(database):
    """Two users' chats. Ann's has a sub-agent, which has one too, and one more of hers has only a sub-agent."""
    parents = {ANN: None, ANNA: None, "child": ANN, "grandchild": "child", "orphan": make_chat_id("ann", 2)}
    with HistorySearch(database) as search:
        for chat, parent in parents.items():
            search.track(
                chat, [Message("m1", "user", "hello"), Message("m2", "assistant", "hi")], parent_chat_id=parent
            )
    return database


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (("--chat", ANN), {ANN, "child", "grandchild"}),
        (("--chat", "child"), {"child", "grandchild"}),
        (("--chat", make_chat_id("ann", 2)), {"orphan"}),
        (("--user", "ann"), {ANN, "child", "grandchild", "orphan"}),
        (("--idle-since", "2999-01-01"), {ANN, ANNA, "child", "grandchild", "orphan"}),
        (("--idle-since", "2001-01-01"), set()),
    ],
)
def test_a_dry_run_lists_the_chats_that_then_go(run, counts, family, options, expected):
    before, exported = set(counts(family)), run("export", family).stdout
    heading, *listed = run("forget", family, *options, "--dry-run").stdout.splitlines()
    assert heading.startswith(f"Would forget {len(expected)} chat")
    assert run("export", family).stdout == exported
    assert run("forget", family, *options).exit_code == 0
    assert {line.strip() for line in listed} == before - set(counts(family)) == expected


@on_both_databases
def test_a_dry_run_lists_every_version_of_a_message(run, database):
    def forgotten():
        return run("export", database).stdout.count('"role": "forgotten"')

    with HistorySearch(database) as search:
        for answer in "first", "second":
            search.track("c", [Message("m1", "user", "hello"), Message("m2", "assistant", answer)])
    heading, *listed = run("forget", database, "--chat", "c", "--message", "m2", "--dry-run").stdout.splitlines()
    assert (heading, forgotten()) == ("Would forget 2 messages of chat 'c':", 0)
    with open_store(database) as store:
        assert [store.branch("c", id.strip()).messages[-1].parts for id in listed] == [
            (Text("first"),),
            (Text("second"),),
        ]
    run("forget", database, "--chat", "c", "--message", "m2")
    assert forgotten() == 2


def test_export_a_user(run, refused, counts, family):
    run("export", family, "--user", "ann", "-o", "ann.jsonl")
    assert set(counts("ann.jsonl")) == {ANN, "child", "grandchild", "orphan"}
    assert "not both" in refused("export", family, "--user", "ann", "--chat", ANN)


def test_status_pages_a_users_chats_with_their_sub_agents(run, family):
    def page(*options):
        return [chat["id"] for chat in json.loads(run("status", family, "--user=ann", "--json", *options).stdout)]

    assert page("--limit=2") + page("--after=child") == page() == [ANN, "child", "grandchild", "orphan"]


def test_a_chat_that_is_not_recorded_is_listed_and_can_be_forgotten(run, refused, counts, database):
    with HistorySearch(database) as search, pytest.warns(UserWarning, match="nothing is recorded"):
        Integration(search).chat("secret", is_encrypted=True).request([user("Hello")], [user("Hello")])
    assert f"  not recorded (encrypted): {GAP_REASONS['encrypted']}" in run("status", database).stdout
    for command in ("search", "explain"):
        assert "chat 'secret' is not recorded" in refused(command, database, "hello", "--chat", "secret")
    assert run("forget", database, "--chat", "secret").stdout == "Forgot chat 'secret'.\n"
    assert counts(database) == {}


def test_what_is_unknown_is_refused(refused, family):
    for command in ("status",), ("export", "-o", "out.jsonl"), ("forget",), ("forget", "--dry-run"):
        assert "no chat of user 'an'" in refused(*command, family, "--user", "an")
        assert "no chat 'an'" in refused(*command, family, "--chat", "an")
    assert "no message 'm9'" in refused("forget", family, "--chat", ANN, "--message", "m9", "--dry-run")
    assert not Path("out.jsonl").exists()


def test_status_says_why_a_part_was_not_recorded(run, database):
    with HistorySearch(database) as search:
        search.track(
            "late", [user("We spoke of servers."), assistant("OK"), user("Go on")], summary="We spoke of servers."
        )
        search.track("whole", [user("Hello")])
    run("export", database, "-o", "all.jsonl")
    for source in database, "all.jsonl":
        assert [chat["gaps"] for chat in json.loads(run("status", source, "--json").stdout)] == [["summary"], []]
        assert run("status", source).stdout.splitlines()[2] == f"  gap (summary): {GAP_REASONS['summary']}"


def test_migrate(run, counts):
    def version():
        with closing(sqlite3.connect("old.db")) as connection:
            return connection.execute("SELECT version FROM history_search_format").fetchone()

    shutil.copy(Path(__file__).parents[1] / "stores/format_1/chats.db", "old.db")
    before = counts("old.db")
    assert run("forget", "old.db", "--idle-since", "2999-01-01", "--dry-run").exit_code == 0
    assert version() == (1,)
    for state in ("now", "already"):
        assert f"{state} in format 2" in run("migrate", "old.db").stdout
        assert (version(), counts("old.db")) == ((2,), before)


@on_both_databases
def test_an_export_can_be_searched_and_imported(run, refused, found, database):
    with open_store(database) as store:
        store.append("a", [Message(1, "user", "kept \0 \ud83d \x9b\u2028"), Message(2, "assistant", "abandoned")])
        store.append("a", [Message(3, "assistant", "retried")], parent_id=1)
        store.compact("a", 3)
        store.append("b", [Message(1, "user", "other")])
    assert run("export", database, "-o", "all.jsonl").exit_code == 0
    assert Path("all.jsonl").stat().st_mode & 0o777 == 0o600
    assert found("all.jsonl", "retried abandoned other", "--chat", "a") == ["3"]
    assert "no chat 'c'" in refused("search", "all.jsonl", "x", "--chat", "c")
    assert "4 new messages into 2 chats" in run("import", "all.jsonl", "copy.db").stdout
    assert run("export", "copy.db").stdout_bytes == Path("all.jsonl").read_bytes()
    with open_store("copy.db") as copy, open_store(database) as store:
        assert copy.branch("a") == store.branch("a")

    Path("a.jsonl").write_bytes(run("export", database, "--chat", "a").stdout_bytes)
    run("import", "a.jsonl", "copy.db", "--chat", "renamed", "--keep-last", "1")
    assert found("copy.db", "kept retried", "--chat", "renamed") == ["1"]


def test_an_export_is_never_half_written(run, refused, monkeypatch):
    def failing(store, chat_id):
        yield {"history_search": 1}
        raise StoreUnavailable("the connection broke")

    run("import", "chat.json", "chats.db")
    assert "names a database" in refused("export", "chats.db", "-o", "chats.db")
    assert "cannot write" in refused("export", "chats.db", "-o", "missing/out.jsonl")
    assert "no chat 'x'" in refused("export", "chats.db", "--chat", "x")
    monkeypatch.setattr(Store, "export_chat", failing)
    Path("out").mkdir()
    Path("out/old.jsonl").write_text("yesterday's")
    for name in "old.jsonl", "new.jsonl":
        assert "broke" in refused("export", "chats.db", "-o", f"out/{name}")
    assert {path.name: path.read_text() for path in Path("out").iterdir()} == {"old.jsonl": "yesterday's"}


@on_both_databases
def test_forget(run, refused, found, counts, database):
    for chat in "abc":
        run("import", "chat.json", database, "--chat", chat, "--all")
    assert "say what to forget" in refused("forget", database)
    assert "say what to forget" in refused("forget", database, "--chat", "a", "--idle-since", "2999-01-01")
    assert "--chat" in refused("forget", database, "--message", "3")
    assert "2025-01-31" in refused("forget", database, "--idle-since", "01/02/2999")
    assert "no chat 'x'" in refused("forget", database, "--chat", "x")
    assert "no message '9'" in refused("forget", database, "--chat", "a", "--message", "9")
    refused("forget", database, "--chat", "a", "--message", "")

    assert run("forget", database, "--chat", "a", "--message", "3").exit_code == 0
    run("import", "chat.json", database, "--chat", "a")
    assert found(database, "ticket", "--chat", "a") == "no_match"
    assert found(database, "ticket", "--chat", "b") == ["3"]

    assert run("forget", database, "--chat", "b").stdout == "Forgot chat 'b'.\n"
    assert "0 idle chats" in run("forget", database, "--idle-since", "2001-01-01").stdout
    assert list(counts(database)) == ["a", "c"]
    soon = datetime.now(UTC) + timedelta(minutes=1)
    assert "2 idle chats" in run("forget", database, "--idle-since", soon.isoformat()).stdout
    assert counts(database) == {}
