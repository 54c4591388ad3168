import json

import pytest
from click.testing import CliRunner

from history_search.cli import main
from tests.formats.samples import OPENAI


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run the command in a folder that holds chat.json. As on a terminal, click strips no escape code."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "chat.json").write_text(json.dumps(OPENAI))
    runner = CliRunner(catch_exceptions=False)
    return lambda *arguments: runner.invoke(main, arguments, prog_name="history-search", color=True)


@pytest.fixture
def found(run):
    """The ids that a search finds, or its status if there are none."""

    def found(*arguments):
        result = json.loads(run("search", *arguments, "--json").stdout)
        return [hit["message_id"] for hit in result["hits"]] or result["status"]

    return found


@pytest.fixture
def refused(run):
    """The one line that a failing command prints."""

    def refused(*arguments):
        result = run(*arguments)
        assert (result.exit_code, result.stdout) == (2, "")
        [line] = result.stderr.splitlines()
        return line

    return refused
