import os
import subprocess
import sys

import pytest

COMMAND = [sys.executable, "-m", "history_search", "hook"]
COMPACT = b'{"hook_event_name": "SessionStart", "source": "compact", "transcript_path": null}'


def hook(*options, event=COMPACT, **env):
    done = subprocess.run([*COMMAND, *options], input=event, capture_output=True, env=os.environ | env)
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout.decode()


def test_it_reminds_after_a_compaction_and_at_no_other_start():
    assert "search_earlier_conversation" in hook()
    assert hook(event=b'{"source": "startup"}') == ""


def test_it_speaks_russian_in_any_locale():
    assert "вызови инструмент search_earlier_conversation" in hook("--lang", "ru", PYTHONIOENCODING="ascii")


@pytest.mark.parametrize("event", [b"", b"\xff{", b"[1]", b"null", b"[" * 100_000], ids=range(5))
def test_no_input_fails_it(event):
    assert "search_earlier_conversation" in hook(event=event)


@pytest.mark.parametrize("options", [["--lang"], ["--lang", "de"], ["--new", "x"]])
def test_no_option_fails_it(options):
    assert "compacted" in hook(*options)


def test_it_ends_though_the_host_neither_writes_nor_reads():
    with subprocess.Popen(COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as running:
        running.stdout.close()
        assert running.wait(timeout=60) == 0


def test_it_loads_no_search_code():
    done = subprocess.run([sys.executable, "-v", *COMMAND[1:]], input=COMPACT, capture_output=True)
    assert b"import 'history_search.cli.hosts'" in done.stderr
    assert not any(f"import '{name}'".encode() in done.stderr for name in ("mcp", "stringzilla", "sqlite3"))
