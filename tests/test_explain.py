"""What a developer can see: `explain`, `on_search=` and the log. And what `skip_tools=` keeps out of a search."""

import asyncio
import logging
from types import SimpleNamespace

import pytest

from history_search import Branch, HistorySearch, Message, Text, ToolCall, ToolResult
from history_search.host import Integration
from tests.helpers import chat_of, compacted, ids


def over(branch, **options):
    return HistorySearch(SimpleNamespace(branch=lambda *_: branch), **options)


def test_each_matching_message_has_its_state_rank_and_words(store):
    search = compacted("otter and badger", "secret otter", "an otter", "nothing", "an otter", store=store)
    store.append("c", [Message("old", "assistant", "otter, regenerated")])
    store.append("c", [Message("new", "assistant", "a badger in view")], parent_id="5")
    store.forget_message("c", "2")
    explained = search.explain("c", "the otter badger zebra")
    assert [(one.message_id, one.state, one.position, one.rank, one.words) for one in explained.matches] == [
        ("1", "hidden", 1, 1, ("otter", "badger")),
        ("5", "hidden", 5, 2, ("otter",)),
        ("3", "hidden", 3, None, ("otter",)),
        ("new", "visible", 6, None, ("badger",)),
        ("old", "abandoned", None, None, ("otter",)),
    ]
    assert (explained.words, explained.missing) == (("otter", "badger", "zebra"), ("zebra",))
    assert (explained.stored, explained.forgotten, explained.gaps) == (7, (2,), {})
    assert explained.result == search.search("c", "the otter badger zebra")
    text = str(explained)
    assert "rank 1 · message 1 · id 1 · user · hit · holds: otter, badger\n> otter and badger" in text
    assert "a copy takes its slot" in text and "Forgotten messages: 2" in text and "secret" not in text
    other = asyncio.run(search.aexplain("c", "regenerated", "old"))
    assert [one.state for one in other.matches] == ["visible"]


def test_ranks_are_the_order_of_the_real_pages():
    texts = [f"otter {number} " + "badger " * (number % 3) + "pad " * number for number in range(33)]
    search = compacted(*texts, rerank=lambda query, passages: list(map(len, passages)))
    paged = [one for page in range(1, 8) for one in ids(search.search("c", f"otter badger page:{page}"))]
    assert [one.message_id for one in search.explain("c", "otter badger").matches] == paged


def test_a_filter_and_a_message_that_is_visible_in_part():
    chat = chat_of("otter", ("assistant", [Text("an otter in view"), ToolCall("feed", "otter")]))
    explained = over(Branch(chat, "2", kept={"2": [0]})).explain("c", "otter from:assistant after:soon")
    assert explained.filters == ("from:assistant",)
    assert [(one.state, one.snippet, one.note) for one in explained.matches] == [
        ("hidden", "feed otter", "hit"),
        ("hidden", "otter", "left out by a filter"),
        ("visible", "an otter in view", ""),
    ]


def test_gaps_are_listed_with_their_reason():
    search = HistorySearch("memory:")
    search.track("c", [Message("s", "summary", "We spoke."), Message("1", "user", "otter")])
    explained = search.explain("c", "otter")
    assert list(explained.gaps) == [1] and "Gap before message 1: a summary" in str(explained)


@pytest.mark.parametrize("query", ["", "read:1", "from:user", "otter\x1b[2J", "天气很好"])
@pytest.mark.parametrize("chat_id", ["c", "unknown"])
def test_any_query_is_explained_in_plain_text(chat_id, query):
    search = compacted(Message("a\nb\x1b", "user", "otter \x07\x1b]0;x\nStatus: forged 天气"))
    lines = str(search.explain(chat_id, query)).split("\n")
    assert all(map(str.isprintable, lines)) and sum(line.startswith("Status: ") for line in lines) == 1


def test_on_search_hears_of_each_search_and_recall_and_of_no_explain():
    calls = []
    search = compacted("The staging port is 5433", on_search=lambda *call: calls.append(call))
    tool = search.tool("c")
    texts = [tool({"q": "port"}), asyncio.run(tool.arecall("Which staging port?")), tool.recall("Thanks")]
    search.explain("c", "port")
    assert [(chat, query, kind, result.status, ids(result)) for chat, query, kind, result in calls] == [
        ("c", "port", "search", "found", ["1"]),
        ("c", "Which staging port?", "recall", "found", ["1"]),
        ("c", "Thanks", "recall", "empty_query", []),
    ]
    assert [call[-1].text or None for call in calls] == texts


def test_on_search_may_be_async_and_may_fail(caplog):
    async def fail(chat_id, query, kind, result):
        raise KeyError(query)

    assert asyncio.run(compacted("otter", on_search=fail).asearch("c", "otter")).status == "found"
    assert "on_search= failed" in caplog.text and "KeyError" in caplog.text and "otter" not in caplog.text


def test_the_log_tells_a_recall_from_a_call_and_names_a_gap(caplog):
    with caplog.at_level(logging.INFO, "history_search"):
        compacted("otter").tool("c")("otter")
        over(Branch(chat_of("otter"), "1", unrecorded=True)).tool("c").recall("Where is the stoat?")
    assert [(one.history_search["kind"], one.history_search["unrecorded"]) for one in caplog.records] == [
        ("search", False),
        ("recall", True),
    ]
    assert ["has a gap" in one.message for one in caplog.records] == [False, True]


def test_a_recall_that_is_repeated_for_a_later_request_is_reported_once_and_follows_forgetting():
    calls = []
    search = HistorySearch("memory:", on_search=lambda *call: calls.append(call))
    said = [
        "The staging port is 5433",
        "Noted.",
        "Lunch is at noon",
        "Enjoy.",
        "Which staging port?",
        "5433.",
        "Thanks",
    ]
    history = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(said)]
    chat = Integration(search, recall=True).chat("c")
    chat.request(history[:3], history[:3])
    texts = [chat.request(history[:stop], history[2:stop]) for stop in (5, 7, 7)]
    assert texts[0] == texts[1] == texts[2] and "5433" in texts[0][2]
    assert [query for _, query, _, _ in calls].count(said[4]) == 1
    search.store.forget_message("c", search.search("c", "staging").hits[0].message_id)
    assert chat.request(history, history[2:]) == {}


@pytest.mark.parametrize("query", ["otter", "vault", "hunter", "read:1-3", "from:vault", "huntre", "from:assistant"])
def test_skipped_tools_affect_no_reply_though_they_are_stored(store, query):
    def chat(*secrets):
        return chat_of(
            "Where is the otter?", ("assistant", [Text("Otter check."), *secrets[:1]]), ("tool", secrets[1:])
        )

    held = chat(ToolCall("vault", "otter"), ToolResult("vault", "otter hunter"))
    expected = over(Branch(chat(), "3")).tool("c")(query)
    for search in (compacted(*held, store=store, skip_tools=["vault"]), over(Branch(held, "3"), skip_tools=["vault"])):
        assert search.tool("c")(query) == expected
        assert not [one for one in search.explain("c", query).matches if "hunter" in one.snippet]


def test_recalled_text_inside_a_prompt_is_not_searched(store):
    quotes = compacted("The staging port is 5433").tool("c").recall("Which staging port?")
    search = compacted(f"Which staging port?\n\n{quotes}", store=store)
    assert [search.search("c", query).total for query in ("5433", "port")] == [0, 1]
    assert "5433" not in search.tool("c")("read:1")
