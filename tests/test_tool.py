"""The tool as a model and a host meet it."""

import asyncio
import json
import logging
import re
import subprocess
import sys
from importlib import metadata

import httpx2
import openai
import pytest

import history_search
from history_search import INSTRUCTIONS, HistorySearch, InvalidInput, ToolCall, ToolResult
from history_search.host import query_text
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


def test_json_as_the_query_is_read_as_its_words():
    search = compacted("retry", "84.20 Ж", "other")
    wanted = json.dumps({"retry": {"from": ["Ж", "84.20"]}}).replace('"84.20"', "84.20")
    assert search.search("c", wanted).total == 2
    assert (
        search.tool("c")(query=wanted)
        == search.tool("c")(query_text({"query": wanted}))
        == search.search("c", wanted).text
    )
    assert "> retry" in search.tool("c")('{"retry": true}')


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
    specification = {"name": NAME, "description": tool.description, "inputSchema": {"json": tool.parameters}}
    assert tool.definition("bedrock") == {"toolSpec": specification}
    with pytest.raises(InvalidInput, match="anthropic"):
        tool.definition("gemini")


@pytest.mark.parametrize("shape", ["openai", "responses"])
def test_the_strict_definition_passes_openais_parse(shape):
    arguments = '{"query": "otter"}'
    call = {"id": "1", "type": "function", "function": {"name": NAME, "arguments": arguments}}
    item = {"type": "function_call", "call_id": "1", "name": NAME, "arguments": arguments}
    body = {"choices": [{"message": {"role": "assistant", "tool_calls": [call]}}], "output": [item]}
    transport = httpx2.MockTransport(lambda request: httpx2.Response(200, json=body))
    client = openai.OpenAI(
        api_key="none", base_url="http://model.invalid", http_client=httpx2.Client(transport=transport)
    )
    tool = compacted("otter").tool("c")
    tools = [tool.definition(shape, strict=True)]
    if shape == "openai":
        message = client.chat.completions.parse(model="m", messages=[], tools=tools).choices[0].message
        parsed = message.tool_calls[0].function.parsed_arguments
    else:
        parsed = client.responses.parse(model="m", input=[], tools=tools).output[0].parsed_arguments
    assert "> otter" in tool(parsed)
    assert tools[0].get("function", tools[0])["parameters"] == {**tool.parameters, "additionalProperties": False}


@pytest.mark.parametrize(("language", "words_without_steering"), [("en", 91), ("ru", 73)])
def test_the_description_teaches_steering_in_few_words(language, words_without_steering):
    tool = HistorySearch("memory:", language=language).tool("c")
    text = f"{tool.description} {tool.parameters['properties']['query']['description']}"
    assert all(syntax in text for syntax in ("from:", "after:", "before:", "sort:", "page:", "read:last", "read:20-29"))
    assert len(text.split()) <= words_without_steering + 60


@pytest.mark.parametrize("prefix", ["", "hs_", "mcp__history-search__", "history.", "history/", "re"])
def test_our_own_calls_are_known_under_a_hosts_prefix(prefix):
    search = compacted(
        ("assistant", [ToolCall(prefix + NAME, "otter")]), ("tool", [ToolResult(prefix + NAME, "otter")])
    )
    assert search.search("c", "otter").total == (2 if prefix == "re" else 0)


def test_it_closes_the_store_that_it_opened_and_no_other(store):
    async def use_and_leave():
        async with HistorySearch("memory:") as search:
            await search.atrack("c", [])
        return search

    with HistorySearch("memory:") as opened, HistorySearch(store) as borrowed:
        assert opened.search("c", "otter").status == "not_compacted"
    statuses = [search.search("c", "otter").status for search in (opened, asyncio.run(use_and_leave()), borrowed)]
    assert statuses == ["unavailable", "unavailable", "not_compacted"]


def test_russian_changes_the_texts_and_not_the_hits():
    english, russian = (compacted("порт 8080", "the port", language=language) for language in ("en", "ru"))
    assert english.search("c", "порт port").hits == russian.search("c", "порт port").hits
    assert "переписк" in russian.instructions and "чата" in russian.tool("c").description
    assert "Сообщение 1 · пользователь" in russian.tool("c")("порт")


@pytest.mark.parametrize(
    "option",
    [
        {"max_results": 0},
        {"max_results": 101},
        {"snippet_chars": "9"},
        {"language": "de"},
        {"cache_bytes": -1},
        {"rerank": "a model's name"},
        {"rerank_timeout": 0},
        {"on_search": "log"},
    ],
)
def test_a_wrong_option_is_named(option):
    with pytest.raises(InvalidInput, match=next(iter(option))):
        HistorySearch("memory:", **option)


def test_each_search_leaves_one_log_record_with_no_chat_text(caplog):
    with caplog.at_level(logging.DEBUG):
        compacted("otter").tool("c")("otter")
    (record,) = caplog.records
    assert record.history_search.keys() == {"chat_id", "kind", "status", "hits", "total", "unrecorded", "seconds"}
    assert "found, 1 of 1" in record.message and "otter" not in str(vars(record))


SPANS = """
import asyncio, json
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from history_search import HistorySearch, Message

search = HistorySearch("memory:")
search.store.append("c", [Message(1, "user", "otter one"), Message(2, "user", "otter two")])
search.store.compact("c", 2)
provider, exporter = TracerProvider(), InMemorySpanExporter()
provider.add_span_processor(SimpleSpanProcessor(exporter))
trace.set_tracer_provider(provider)
with trace.get_tracer("app").start_as_current_span("turn"):
    asyncio.run(search.asearch("c", "otter"))
    search.tool("c").recall("Where is the stoat?")
    HistorySearch(type("App", (), {"branch": lambda *_: {}["otter"]})()).search("c", "otter")
print(json.dumps([json.loads(span.to_json()) for span in exporter.get_finished_spans()]))
"""


def test_each_search_makes_a_span_with_counts_and_no_chat_text(monkeypatch):
    monkeypatch.delenv("OTEL_SDK_DISABLED")  # In a process of its own, since a tracer provider cannot be unset.
    printed = subprocess.run([sys.executable, "-c", SPANS], capture_output=True, text=True, check=True).stdout
    found, recalled, failed, turn = json.loads(printed)
    assert [span["name"] for span in (found, recalled)] == ["history_search.search", "history_search.recall"]
    assert found["attributes"] == {
        "history_search.status": "found",
        "history_search.hits": 2,
        "history_search.total": 2,
    }
    assert found["parent_id"] == turn["context"]["span_id"]
    assert (failed["status"]["status_code"], failed["attributes"]["history_search.error"]) == ("ERROR", "KeyError")
    assert "otter" not in printed and "stoat" not in printed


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
        "cachetools",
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
    assert packages - optional == {"history_search", "cachetools", "snowballstemmer"}
