"""The tool as a model and a host meet it."""

import asyncio
import json
import logging
import re
import subprocess
import sys
from importlib import metadata

import pytest

import history_search
from history_search import INSTRUCTIONS, HistorySearch, InvalidInput
from history_search.labels import ENGLISH_HISTORY_SEARCH_TITLES, HISTORY_SEARCH_TITLES, with_history_search_titles
from tests.helpers import compacted

NAME = "search_earlier_conversation"


@pytest.mark.parametrize(
    ("args", "kwargs"),
    [
        (["417"], {}),
        ([], {"query": "417"}),
        ([417], {}),
        ([417.0], {}),
        ([b"417"], {}),
        ([{"query": "417", "limit": 9}], {}),
        (['{"query": "417", "chat": "other"}'], {}),
        ([json.dumps(json.dumps({"query": 417}))[1:-1].replace("\\", "")], {}),
        ([{"arguments": {"query": ["417", None]}}], {}),
        ([["417", "418"]], {}),
        ([], {"q": "417"}),
        ([], {"number": 417}),
        ([], {"self": "417", "limit": 9}),
        ([], {"Query": "417", "why": "other"}),
    ],
)
def test_odd_arguments(args, kwargs):
    tool = compacted("Locker 417", "x", "9 other").tool("c")
    assert "Showing 1 of 1" in (reply := tool(*args, **kwargs)) and "> Locker 417" in reply
    assert asyncio.run(tool.acall(*args, **kwargs)) == reply


class Unprintable:
    def __str__(self):
        raise RuntimeError


@pytest.mark.parametrize("args", [[], [None], [{}], ["{}"], [[]], [{"query": None}], ["[" * 10**5], [Unprintable()]])
def test_arguments_with_no_query(args):
    assert "query is empty" in compacted("otter").tool("c")(*args)


def test_the_definition_never_changes(store):
    search = HistorySearch(store)
    before = search.tool("new").definition()
    search.tool("new").definition()["function"]["parameters"]["properties"].clear()
    assert compacted("otter", store=store).tool("c").definition() == before == search.tool("new").definition()
    assert before["function"]["name"] == NAME
    assert list(before["function"]["parameters"]["properties"]) == ["query"]
    assert search.instructions == INSTRUCTIONS


def test_the_definition_in_each_shape():
    tool = HistorySearch("memory:").tool("c")
    bare = {"name": NAME, "description": tool.description, "parameters": tool.parameters}
    assert tool.definition("bare") == bare
    assert tool.definition("openai") == {"type": "function", "function": bare}
    assert tool.definition("responses") == {"type": "function", "strict": False, **bare}
    assert tool.definition("anthropic")["input_schema"] == tool.parameters
    with pytest.raises(InvalidInput, match="anthropic"):
        tool.definition("gemini")


def test_russian_changes_the_texts_and_not_the_hits():
    english, russian = (compacted("порт 8080", "the port", language=language) for language in ("en", "ru"))
    assert english.search("c", "порт port").hits == russian.search("c", "порт port").hits
    assert "переписк" in russian.instructions and "чата" in russian.tool("c").description
    assert "Сообщение 1 · пользователь" in russian.tool("c")("порт")


@pytest.mark.parametrize(
    "option",
    [{"max_results": 0}, {"max_results": 101}, {"snippet_chars": "9"}, {"language": "de"}, {"cache_bytes": -1}],
)
def test_a_wrong_option_is_named(option):
    with pytest.raises(InvalidInput, match=next(iter(option))):
        HistorySearch("memory:", **option)


def test_each_search_leaves_one_log_record_with_no_chat_text(caplog):
    with caplog.at_level(logging.DEBUG):
        compacted("otter").tool("c")("otter")
    (record,) = caplog.records
    assert record.history_search.keys() == {"chat_id", "status", "hits", "total", "seconds"}
    assert "found, 1 of 1" in record.message and "otter" not in str(vars(record))


def test_labels():
    assert HISTORY_SEARCH_TITLES == {NAME: "Поиск по старой переписке"} == history_search.HISTORY_SEARCH_TITLES
    apps = {"ping": "Ping"}
    assert with_history_search_titles(apps) == {"ping": "Ping", **HISTORY_SEARCH_TITLES} and len(apps) == 1
    assert with_history_search_titles({}, ENGLISH_HISTORY_SEARCH_TITLES) == history_search.ENGLISH_HISTORY_SEARCH_TITLES


def loaded_by(code):
    script = f"import sys; before = set(sys.modules); {code}; print(*set(sys.modules) - before)"
    names = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    return {name for name in names if name.partition(".")[0] not in sys.stdlib_module_names}


def test_labels_load_no_search_code():
    code = "import history_search.labels; from history_search import HISTORY_SEARCH_TITLES"
    assert loaded_by(code) == {"history_search", "history_search.labels"}


def test_no_framework_or_driver_is_required_or_loaded():
    required = [re.split("[<>]", line)[0] for line in metadata.requires("history-search") if "extra ==" not in line]
    assert sorted(required) == [
        "anyascii",
        "click",
        "msgspec",
        "pystemmer",
        "rapidfuzz",
        "snowballstemmer",
        "stringzilla",
    ]
    loaded = loaded_by("from history_search import *; HistorySearch('memory:').track('c', [])('otter')")
    packages = {name.partition(".")[0] for name in loaded if "cython" not in name}
    optional = {"Stemmer", "stringzilla", "opentelemetry", "typing_extensions", "_missing_stdlib_info"}
    assert packages - optional == {"history_search", "snowballstemmer"}
