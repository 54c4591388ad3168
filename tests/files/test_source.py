import json

import pytest

from history_search import HistorySearch, InvalidInput, Message, StoreUnavailable, open_store
from history_search.files.source import choose_chat, open_source
from tests.formats.samples import assistant, compaction, user


def test_a_file_is_read_again_when_it_changes(tmp_path):
    path = tmp_path / "notes.json"

    def write(code):
        path.write_text(json.dumps([user(f"the code is {code}"), assistant(compaction("gist"), "ok")]))

    write(1000)
    source = open_source(str(path))
    search, chat = HistorySearch(source), choose_chat(source, "any name")
    assert chat == "notes"
    for code in range(1001, 1020):  # The same size, within one tick of the file's clock.
        write(code)
        assert search.search(chat, str(code)).status == "found"
    path.unlink()
    assert search.search(chat, "code").status == "unavailable"


def test_a_database_opens_read_only_at_the_chat_that_is_meant(tmp_path):
    address = str(tmp_path / "chats.db")
    with open_store(address) as store, open_source(address) as source:
        with pytest.raises(InvalidInput, match="no chats"):
            choose_chat(source, None)
        store.append("a", [Message("1", "user", "hi")])
        with pytest.raises(StoreUnavailable, match="read-only"):
            source.forget("a")
        assert choose_chat(source, None) == "a"
        store.append("b", [Message("1", "user", "hi")])
        with pytest.raises(InvalidInput, match=r"2 chats.*--chat"):
            choose_chat(source, None)
        with pytest.raises(InvalidInput, match="no chat 'c'"):
            choose_chat(source, "c")
