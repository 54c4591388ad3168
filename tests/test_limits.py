"""Input within the limits is handled under a cap on processor time and memory, whatever it holds."""

import json

import pytest

from history_search.limits import MAX_QUERY_CHARS
from tests.helpers import capped


@pytest.mark.parametrize("filler", ["the order was shipped. ", "заявка ушла на склад. ", "a.b-c_"])
def test_a_chat_file_of_one_50_mb_line_is_searched(filler, tmp_path):
    path = tmp_path / "chat.json"
    text = filler * (50_000_000 // len(filler.encode())) + " kiwi"
    path.write_text(json.dumps([{"role": "user", "content": text}], ensure_ascii=False), "utf-8")
    assert b"kiwi" in capped("-m", "history_search", "search", path, "kiwi", "--all")
    path.unlink()


@pytest.mark.parametrize("unit", ["a报", "000 ", "00-"])
def test_the_longest_query_of_one_repeated_piece_finds_itself_each_time(unit):
    code = """
import sys
from history_search import HistorySearch
search, query = HistorySearch("memory:"), sys.argv[1]
chat = [{"role": "user", "content": f"{query} " * 20}, {"role": "assistant", "content": "Noted."}]
search.track("c", chat)
search.track("c", chat[1:])
print(*{search.search("c", query).status for _ in range(30)})
"""
    assert capped("-c", code, (unit * MAX_QUERY_CHARS)[:MAX_QUERY_CHARS]).strip() == b"found"
