"""The program as a whole, mostly as a real process on real terminals and pipes."""

import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import history_search
from tests.formats.samples import assistant, user

PROGRAM = [sys.executable, "-m", "history_search"]


def on_a_terminal(*arguments, **environment):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **environment}
    with subprocess.Popen([*PROGRAM, *arguments], stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # How a terminal says that its other end has closed.
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    return shown.decode(environment.get("PYTHONIOENCODING", "utf-8"))


def test_version_and_help(run, refused):
    assert run("--version").stdout == f"history-search {history_search.__version__}\n"
    listed = run("--help").stdout.partition("Commands:")[2].split()
    assert {
        "search",
        "eval",
        "explain",
        "migrate",
        "demo",
        "status",
        "import",
        "export",
        "forget",
        "labels",
        "mcp",
        "hook",
    } <= set(listed)
    assert "Commands:" in run().stderr
    assert "serach" in refused("serach")


def test_labels(run):
    assert json.loads(run("labels").stdout) == {
        "en": history_search.ENGLISH_HISTORY_SEARCH_TITLES,
        "ru": history_search.HISTORY_SEARCH_TITLES,
    }
    assert json.loads(run("labels", "--lang", "ru").stdout) == history_search.HISTORY_SEARCH_TITLES


@pytest.mark.parametrize("language", ["en", "ru"])
def test_the_demo_finds_what_its_summary_lost(run, language):
    result = run("demo", "--lang", language)
    chat, summary, *_ = result.stdout.split("\n\n")
    reply = result.stdout.partition("<earlier_conversation>")[2]
    assert result.exit_code == 0
    assert ["billing_7f3a9c.dump" in scene for scene in (chat, summary, reply)] == [True, False, True]
    assert os.listdir() == ["chat.json"]


def test_matches_are_highlighted_on_a_terminal_only(run):
    arguments = "search", "chat.json", "сервера", "--all"
    assert "\x1b[31m\x1b[1mсервер\x1b[0m" in on_a_terminal(*arguments)
    assert "\x1b" not in on_a_terminal(*arguments, NO_COLOR="1") + run(*arguments).stdout


def test_import_shows_progress_on_a_terminal_only(run):
    assert "100%" in on_a_terminal("import", "chat.json", "chats.db")
    assert run("import", "chat.json", "chats.db").stderr == ""


def test_eval_shows_progress_on_a_terminal(run):
    assert "100%" in on_a_terminal("eval", "chat.json")


def test_chat_text_and_ids_stay_text(run):
    codes = "\x1b]0;title\x07\x1b[2J\x9b2J\u202e\x08"
    Path("codes.json").write_text(json.dumps([{**user(f"needle [red] {codes}"), "id": codes, "name": codes}]))
    run("import", "codes.json", "chats.db", "--chat", codes, "--all")
    for arguments in [
        ("search", "chats.db", f"needle {codes}"),
        ("search", "chats.db", "needle", "--json"),
        ("search", codes, "needle"),
        ("explain", "chats.db", f"needle {codes}"),
        ("explain", "chats.db", "needle", "--json"),
        ("forget", "chats.db", "--chat", codes, "--dry-run"),
        ("status", "chats.db"),
        ("export", "chats.db"),
        ("forget", "chats.db", "--chat", codes),
    ]:
        result = run(*arguments)
        shown = result.stdout + result.stderr
        assert shown
        assert not set(shown) & set("\x1b\x07\x9b\u202e\x08")


def test_a_files_name_stays_text_in_the_report_of_eval(run):
    Path("a\x1b[2J.json").write_text(json.dumps([user("OPS-4471"), assistant("OPS-4471")]))
    Path("b\x1b[2J.txt").write_text("No chat")
    result = run("eval", ".", "--keep-last", "0")
    assert "a\\u001b[2J" in result.stdout
    assert "b\\u001b[2J" in result.stderr


@pytest.mark.parametrize("encoding", ["ascii", "cp1251"])
def test_a_pipe_gets_utf_8_under_any_code_page(run, encoding):
    def piped(*arguments):
        done = subprocess.run(
            [*PROGRAM, *arguments], env={**os.environ, "PYTHONIOENCODING": encoding}, capture_output=True
        )
        return (done.stdout + done.stderr).decode()

    assert "Проверь" in piped("search", "chat.json", "сервер", "--all", "--lang", "ru")
    assert "нет.json" in piped("status", "нет.json")


def test_a_terminal_keeps_its_own_encoding(run):
    assert "\\u041f" in on_a_terminal("search", "chat.json", "сервер", "--all", PYTHONIOENCODING="cp1252")


@pytest.mark.parametrize("arguments", [("search", "chats.db", "ticket"), ("export", "chats.db")])
def test_a_closed_pipe_ends_it_quietly(run, arguments):
    run("import", "chat.json", "chats.db", "--all")
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*PROGRAM, *arguments], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_a_closed_output_still_gives_the_exit_code(run):
    command = ["sh", "-c", '"$@" >&-', "sh", *PROGRAM, "search", "chat.json", "ticket", "--all"]
    done = subprocess.run(command, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_russian_query_under_an_ascii_locale(run):
    locale = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    assert "Проверь" in on_a_terminal("search", "chat.json", "сервера", "--all", **locale)


def test_a_damaged_transcript_line_is_one_warning(run):
    def line(id, parent):
        return json.dumps({"type": "user", "uuid": id, "parentUuid": parent, "sessionId": "s", "message": user("hi")})

    Path("session.jsonl").write_text(f"{line('a', None)}\n{{damaged\n{line('b', 'a')}\n")
    result = run("search", "session.jsonl", "hi", "--all")
    [warning] = result.stderr.splitlines()
    assert result.exit_code == 0
    assert "line 2" in warning


def test_a_missing_extra_is_named():
    code = "import sys; sys.modules['psycopg'] = None; from history_search.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", code, "status", "postgresql://"], capture_output=True, text=True)
    [line] = done.stderr.splitlines()
    assert done.returncode == 2
    assert "history-search[postgres]" in line


def test_help_loads_no_search_code():
    done = subprocess.run([sys.executable, "-v", *PROGRAM[1:], "--help"], capture_output=True, text=True, check=True)
    loaded = {line.split("'")[1] for line in done.stderr.splitlines() if line.startswith("import '")}
    assert "history_search.cli" in loaded
    assert not loaded & {"Stemmer", "stringzilla", "psycopg", "mcp", "history_search.engine"}
