import json
import multiprocessing
import re
import time
import traceback
from pathlib import Path

import pytest

from history_search import HistorySearch, Message, open_store
from tests.postgres_server import execute

DOCS = Path(__file__).parents[2] / "docs" / "storage.md"


def on(*stores):
    """Run a test on these stores. "memory" runs SQLite's statements, and so stands for it where no file matters."""
    return pytest.mark.parametrize("address", stores, indirect=True)


everywhere = on("memory", "sqlite", "postgres", "partitioned")


def restore_dump(address, file):
    """Load a dump of the public schema into the address's own: a new database for each test would be slow."""
    schema = address.rpartition("%3D")[2]
    execute(address, file.read_text("utf-8").replace(" public.", f" {schema}."))
    return address


def said(*words):
    """User messages, each with its text for an id."""
    return [Message(word, "user", word) for word in words]


def path(store, chat_id="c", head_id=None):
    return [message.id for message in store.branch(chat_id, head_id).messages]


def hide(store, *words, chat_id="c"):
    store.append(chat_id, said(*words))
    store.compact(chat_id, words[-1])


def found(search, query, chat_id="c"):
    search = search if isinstance(search, HistorySearch) else HistorySearch(search)
    result = search.search(chat_id, query)
    assert result.status != "unavailable"
    return [hit.message_id for hit in result.hits]


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def exported(store, chat_id="c"):
    """The records as they come back from a file."""
    return [json.loads(json.dumps(record)) for record in store.export_chat(chat_id)]


def partition(address):
    """Hash-partition the tables with the very SQL that the manual gives."""
    open_store(address).close()
    execute(address, re.search(r"```sql\n(DO .*?)```", DOCS.read_text(), re.DOTALL)[1])
    return address


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)


class Child:
    """A function in a forked process. `result()` gives what it returned, or fails with its traceback."""

    def __init__(self, function, *args):
        context = multiprocessing.get_context("fork")
        self._pipe, theirs = context.Pipe(duplex=False)

        def run():
            try:
                theirs.send((True, function(*args)))
            except BaseException:
                theirs.send((False, traceback.format_exc()))

        self.process = context.Process(target=run, daemon=True)
        self.process.start()
        theirs.close()

    def result(self):
        try:
            assert self._pipe.poll(60), "the child hangs"
            succeeded, value = self._pipe.recv()
        finally:
            self.kill()
        assert succeeded, value
        return value

    def kill(self):
        self.process.kill()
        self.process.join()
