import json
from pathlib import Path
from uuid import uuid4

import pytest

from history_search import Branch, HistorySearch, Message, open_store
from history_search.formats import from_openai
from tests.formats.samples import OPENAI, SHAPES, assistant, compaction, user
from tests.postgres_server import free_port


def test_it_prints_what_the_model_would_get(run):
    class Source:
        def branch(self, chat_id, head_id):
            return Branch(from_openai(OPENAI), "3")

    result = run("search", "chat.json", "ticket", "сервера", "--keep-last", "2", "--lang", "ru", "--max-results", "1")
    expected = HistorySearch(Source(), language="ru", max_results=1).tool("chat")("ticket сервера")
    assert (result.exit_code, result.stdout, result.stderr) == (0, expected + "\n", "")


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape(found, shape):
    Path("chat").write_text(json.dumps(SHAPES[shape]))
    for query in "сервера", "10.0.0.5", "OPS-4471":
        assert len(found("chat", query, "--keep-last", "1")) == 1
    assert found("chat", "secret thanks", "--keep-last", "1") == "no_match"
    assert len(found("chat", "thanks", "--all")) == len(found("chat", "thanks", "--keep-last", "0")) == 1


def test_json(run):
    Path("one.json").write_text(json.dumps([{**user("Ёжик"), "id": 7, "name": "Ann", "created_at": 1738324800}]))
    hit = {"message_id": "7", "position": 1, "role": "user", "author": "Ann", "created_at": "2025-01-31T12:00:00+00:00"}
    printed = json.loads(run("search", "one.json", "ежик", "--all", "--json").stdout)
    assert printed == {"status": "found", "total": 1, "hits": [{**hit, "snippet": "Ёжик"}]}


def test_snippet_length_and_reading_on(run):
    Path("long.json").write_text(json.dumps([user("needle " + "hay " * 100 + "end")]))
    [hit] = json.loads(run("search", "long.json", "needle", "--all", "--json", "--snippet-chars", "50").stdout)["hits"]
    assert 20 < len(hit["snippet"]) <= 52
    assert "hay end" in run("search", "long.json", "read:1", "--all").stdout
    assert run("search", "long.json", "read:2", "--all").exit_code == 1


def test_no_match_exits_1(run):
    result = run("search", "chat.json", "zebra", "--all")
    assert (result.exit_code, result.stderr) == (1, "")


@pytest.mark.parametrize("flags", [(), ("--keep-last", "5"), ("--keep-last", "99"), ("--json",)])
def test_when_nothing_is_hidden_it_names_the_flags(run, flags):
    result = run("search", "chat.json", "ticket", *flags)
    assert result.exit_code == 1
    assert "--keep-last" in result.stderr
    assert "--all" in result.stderr


def test_a_providers_compaction_needs_no_flag(found):
    Path("c.json").write_text(json.dumps([user("alpha"), assistant("beta", compaction("gist"), "gamma")]))
    assert sorted(found("c.json", "alpha beta")) == ["1", "2"]
    assert found("c.json", "gist gamma") == "no_match"
    assert found("c.json", "gamma", "--all") == ["2"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("chat.json", " ", "--all"), "query is empty"),
        (("chat.json",), "QUERY"),
        (("chat.json", "x", "--keep-last", "-1"), "--keep-last"),
        (("chat.json", "x", "--keep-last", "many"), "--keep-last"),
        (("chat.json", "x", "--keep-last", "1", "--all"), "not both"),
        (("chat.json", "x", "--max-results", "101"), "--max-results"),
        (("chat.json", "x", "--snippet-chars", "0"), "--snippet-chars"),
        (("chat.json", "x", "--lang", "de"), "'ru'"),
        (("chat.json", "x", "--keep", "1"), "--keep-last"),
        (("typo.db", "x"), "typo.db does not exist"),
        (("mysql://127.0.0.1/chats", "x"), "postgresql://"),
    ],
)
def test_a_mistake_gets_one_line_and_makes_no_file(refused, arguments, cause):
    assert cause in refused("search", *arguments)
    assert [path.name for path in Path().iterdir()] == ["chat.json"]


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://ann:hunter2@127.0.0.1:{port}/chats",
        "postgresql://ann@127.0.0.1:{port}/chats?password=hunter2",
        "postgresql:/ann:hunter2@127.0.0.1:{port}/chats",
        "postgersql://ann:hunter2@127.0.0.1:{port}/chats",
        "ann:hunter2@127.0.0.1:{port}/chats",
        "host=127.0.0.1 port={port} password=hunter2",
    ],
)
def test_no_message_shows_a_password(refused, address):
    address = address.format(port=free_port())
    for arguments in (
        ("search", address, "x"),
        ("status", "chat.json", address),
        ("import", address, "a.db"),
        (address,),
    ):
        assert "hunter2" not in refused(*arguments)


def test_explain(run, refused):
    with open_store("chats.db") as store:
        store.append("c", [Message(1, "user", "port 1111"), Message(2, "user", "x"), Message(3, "user", "port 2222")])
        store.append("c", [Message(uuid4(), "user", "port 3333")], parent_id=2)
        store.compact("c", 2)
        store.forget_message("c", 2)
        expected = HistorySearch(store).explain("c", "port zebra")
    result = run("explain", "chats.db", "port", "zebra")
    assert (result.exit_code, result.stdout) == (0, f"{expected}\n")

    printed = json.loads(run("explain", "chats.db", "port zebra", "--json").stdout)
    assert [match["state"] for match in printed["matches"]] == ["hidden", "visible", "abandoned"]
    assert (printed["missing"], printed["forgotten"]) == (["zebra"], [2])
    assert printed["result"] == json.loads(run("search", "chats.db", "port zebra", "--json").stdout)

    assert [run("explain", "chats.db", "3333", *flags).exit_code for flags in ([], ["--all"])] == [1, 0]
    assert "no chat 'd'" in refused("explain", "chats.db", "port", "--chat", "d")
    assert "query is empty" in refused("explain", "chats.db", " ")


def test_explain_on_a_file_with_nothing_hidden_shows_the_visible_match(run):
    result = run("explain", "chat.json", "OPS-4471")
    assert result.exit_code == 1
    assert "OPS-4471" in result.stdout.partition("Visible")[2]


def test_a_database_that_breaks_is_an_error_not_a_miss(run, refused):
    import sqlite3

    run("import", "chat.json", "chats.db", "--all")
    with sqlite3.connect("chats.db") as connection:
        connection.execute("DELETE FROM history_search_messages WHERE seq = 2")
    connection.close()
    assert "restore a backup" in refused("search", "chats.db", "ticket")
    assert "restore a backup" in refused("search", "chats.db", "ticket", "--all")
