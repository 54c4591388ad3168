import gc
import itertools
import os
from uuid import uuid4

import pytest
from hypothesis import settings

import history_search
from tests.offline import ENVIRONMENT
from tests.postgres_server import HOW_TO_GET, PostgresServer, find_programs

os.environ.update(ENVIRONMENT)

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")

_PRIVATE = tuple("CLAUDE CODEX ANTHROPIC_ OPENAI_ XDG_ AWS_ GOOGLE_ GEMINI_ AZURE_ OTEL_EXPORTER".split())
_database_numbers = itertools.count()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _no_skips_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _no_skips_in_ci((yield))


def pytest_collection_finish():
    gc.freeze()  # Otherwise each full collection searches all seven frameworks for garbage.


def _no_skips_in_ci(report):
    if report.skipped and os.environ.get("HISTORY_SEARCH_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"a skip is a failure in CI: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """No test may see the real home folder, or the settings of a coding agent that runs it."""
    folder = tmp_path_factory.mktemp(f"home-{uuid4().hex}", numbered=False)  # Numbering lists the whole folder.
    monkeypatch.setenv("HOME", str(folder))
    for name in list(os.environ):
        if name.startswith(_PRIVATE) and name not in ENVIRONMENT:
            monkeypatch.delenv(name)
    return folder


@pytest.fixture(scope="session")
def postgres():
    if find_programs() is None:
        pytest.skip(HOW_TO_GET)
    with PostgresServer() as server:
        yield server


@pytest.fixture
def postgres_address(postgres):
    """The address of a new, empty schema."""
    return postgres.new_schema(f"test_{next(_database_numbers)}")


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def address(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("postgres_address")
    return "memory:" if request.param == "memory" else str(tmp_path / "chats.db")


@pytest.fixture
def store(address):
    with history_search.open_store(address) as opened:
        yield opened
