"""Filters, phrases, dates and pages inside the one query, and reading on by handles."""

import json
import re
from datetime import UTC, date, datetime, timedelta, timezone

import pytest
from hypothesis import given, strategies as st

from history_search import Attachment, HistorySearch, Message, Reasoning, Text, ToolCall, ToolResult
from history_search.host import TOOL_NAME, query_text
from history_search.retrieval.requests import Read, Search
from history_search.tool.syntax import parse
from tests.helpers import compacted


def march(day, hour=12):
    return datetime(2026, 3, day, hour, tzinfo=UTC)


CHAT = [
    Message(1, "user", "Is the otter fed?", author="Anna Lee", created_at=march(9)),
    Message(
        2, "assistant", [Text("The otter? A moment, badger."), ToolCall("Ping", "otter a")], created_at=march(10, 0)
    ),
    Message(3, "tool", [ToolResult("Ping", "otter b"), ToolResult("dig", "otter stoat")], created_at=march(12, 23)),
    Message(
        4, "assistant", "The otter is fed.", created_at=datetime(2026, 3, 13, 1, tzinfo=timezone(timedelta(hours=3)))
    ),
    Message(5, "user", "Good otter.", author="Пётр", created_at=march(13, 0)),
    Message(6, "user", "An otter with no time."),
    Message(7, "system", "otter", author="Root", created_at=march(11)),
    Message(8, "assistant", [Reasoning("otter"), ToolCall(TOOL_NAME, "otter")], created_at=march(11)),
]


def places(search, query):
    return [hit.position for hit in search.search("c", query).hits]


def quoted_places(reply):
    return [int(number) for number in re.findall(r"(?m)^(?!> ).* · read:(\d+)", reply)]


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ("from:user", [1, 5, 6]),
        ("FROM:Assistant", [2, 4]),
        ("from:tool", [3]),
        ("from:пользователь", [1, 5, 6]),
        ("from:ping", [2, 3]),
        ('from:"anna lee"', [1]),
        ("from:ПЕТР,", [5]),
        ("from:dig from:user", [1, 3, 5, 6]),
        ("after:2026-03-10", [2, 3, 4, 5]),
        ("before:2026-03-13", [1, 2, 3, 4]),
        ("after:2026-03-10 before:2026-03-13 from:assistant", [2, 4]),
        ("after:2026-03-13 after:2026-03-01", [5]),
        ("after:2026-03-14", []),
    ],
)
def test_a_filter_narrows_a_search_and_alone_lists_newest_first(store, filters, expected):
    search = compacted(*CHAT, store=store)
    assert places(search, filters) == expected[::-1]
    assert places(search, f"{filters} sort:oldest") == expected
    result = search.search("c", f"otter {filters}")
    assert sorted(hit.position for hit in result.hits) == sorted(set(quoted_places(result.text))) == expected
    assert (result.status, result.total) == ("found" if expected else "no_match", len(expected))


def test_a_tools_name_selects_only_its_own_calls_and_results(store):
    search = compacted(*CHAT, store=store)
    assert places(search, "from:dig stoat") == [3] and places(search, "from:tool stoat") == [3]
    missed = search.search("c", "from:ping stoat badger")
    assert missed.status == "no_match" and "Not in the earlier" not in missed.text
    assert [hit.snippet for hit in search.search("c", "from:ping").hits] == ["otter b", "Ping otter a"]


def test_the_handle_of_a_passage_counts_the_parts_that_a_filter_left_out():
    tool = compacted(("tool", [ToolResult("cat", "pad " * 3_000), ToolResult("dig", "otter")])).tool("c")
    (handle,) = re.findall(r"read:1:\d+", tool("from:dig otter"))
    assert "otter" in tool(handle)


@pytest.mark.parametrize("name", ["badger", "Root", TOOL_NAME])
def test_an_unknown_name_is_read_as_words_and_the_reply_says_so(name):
    search = compacted(*CHAT)
    result = search.search("c", f"from:{name}")
    assert result.hits == search.search("c", name).hits
    assert f"read as words: {name}." in result.text
    assert "from:Ping" in result.text and 'from:"Anna Lee"' in result.text and "from:Root" not in result.text


def test_a_role_with_no_hidden_message_is_still_a_filter():
    result = compacted("the tool is here").search("c", "from:tool")
    assert result.status == "no_match" and "with these filters" in result.text


def test_the_reply_says_when_messages_have_no_time():
    tool = compacted(*CHAT).tool("c")
    assert "no time were left out by the date filter: 1." in tool("otter after:2026-03-01")
    assert "left out" not in tool("otter after:2026-03-01 from:assistant") + tool("otter from:user")
    assert "no time" in compacted("otter").tool("c")("before:2030-01-01")


@pytest.mark.parametrize("language", ["en", "ru"])
@pytest.mark.parametrize(
    ("wrong", "advice"),
    [
        ("after:soon", "after:2026-03-10"),
        ("before:2026-02-30", "before:2026-03-13"),
        ("sort:best", "sort:newest"),
        ("page:0", "page:2"),
        ("page:two", "page:2"),
    ],
)
def test_a_wrong_filter_says_what_would_work(language, wrong, advice):
    search = compacted(*CHAT, language=language)
    result = search.search("c", f"stoat {wrong}")
    assert advice in result.text and result.hits == search.search("c", "stoat").hits
    assert advice in search.search("c", wrong).text


def test_sort_decides_only_among_messages_with_equally_many_words():
    search = compacted("otter one", "otter badger two", "otter three otter otter", "badger otter four", "otter five")
    assert places(search, "otter badger sort:newest") == [4, 2, 5, 3, 1]
    assert places(search, "otter badger sort:oldest") == [2, 4, 1, 3, 5]


@pytest.mark.parametrize("query", ["otter badger", "otter sort:oldest", 'from:user "the otter"', "from:user", "page:1"])
def test_the_offered_queries_page_through_every_match_once(query):
    texts = [f"the otter {number} " + "badger " * (number % 3) + "pad " * (number * 7 % 40) for number in range(63)]
    search, seen = compacted(*texts), []
    for _ in range(13):
        result = search.search("c", query)
        seen += [hit.position for hit in result.hits]
        query = "".join(re.findall("For more, send the query: (.*)", result.text))
    assert sorted(seen) == list(range(1, 64)) and not query
    past = search.search("c", "otter page:14")
    assert past.status == "no_match" and "page:13" in past.text


def test_a_query_too_long_to_repeat_still_gets_its_next_page():
    search = compacted(*(f"otter {number}" for number in range(7)))
    query = "otter " + "x" * 3_000
    assert "put page:2 before the same query" in search.tool("c")(query)
    assert len(places(search, f"page:2 {query}")) == 2


@pytest.mark.parametrize("marks", ['""', "«»", "“”", "„“", "„”", "''", "‘’", "「」", "»«"])
def test_a_phrase_counts_as_one_more_word(marks):
    search = compacted("Please do not delete the backup", "Delete, delete! Why not? Do delete.", "delete")
    assert places(search, f"{marks[0]}do not delete{marks[1]} sort:newest")[0] == 1
    assert places(search, "do not delete sort:newest")[0] == 3


@pytest.mark.parametrize("day", ["2026-03-12", "12.03.2026", "March 12", "12 марта 2026"])
def test_a_date_among_the_words_also_matches_what_was_sent_that_day(store, day):
    result = compacted(*CHAT, Message(9, "user", "It is due on 2026-03-12."), store=store).search("c", day)
    assert sorted(hit.position for hit in result.hits) == [3, 4, 9]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("otter, from:user, (page:2)", Search(words="otter, , ( )", senders=("user",), page=2)),
        ("page:2 otter page:3", Search(words="otter", page=3)),
        ("otter after:2026/3/1.", Search(words="otter .", after=date(2026, 3, 1))),
        ('"from:user page:2"', Search(phrases=("from:user page:2",))),
        ("'don't go' now", Search(words="now", phrases=("don't go",))),
        ("page:home", Search(words="page:home")),
        ("page:home page:2", Search(words="page:home", page=2)),
        *(
            (text, Search(words=text))
            for text in [
                "the user's and the admins' keys",
                'a 27" or 32" screen',
                'an "open quote',
                "valid-from:2026 page::new",
                "https://example.org/sort:asc",
                "from: to:",
                "please read:1",
            ]
        ),
        (" `read:12` ", Read(12)),
        ('"READ: 12:3"', Read(12, page=3)),
        ("page:3 read:12", Read(12, page=3)),
        ("read:29–20", Read(20, 29)),
        ("«read:last»", Read()),
    ],
)
def test_what_is_syntax(text, expected):
    assert parse(text).request == expected


PIECES = [
    "from:",
    "after:",
    "sort:",
    "page:",
    "read:",
    "ſort:",
    "last",
    "user",
    "2026-03-10",
    "9" * 30,
    "0",
    "1",
    "otter",
]


@given(st.lists(st.sampled_from([*PIECES, *" \"'«»-:,\n\0\ud83d"]), max_size=12).map("".join))
def test_no_query_fails(query):
    assert compacted(*CHAT).search("c", query).status != "unavailable"


@pytest.mark.parametrize(
    ("arguments", "same_as"),
    [
        ({"query": "otter", "from": "user"}, "otter from:user"),
        ({"q": "otter", "From": ["Anna Lee", "dig"], "limit": 3}, 'otter from:"Anna Lee" from:dig'),
        ({"query": "otter", "after": "2026-03-10", "before": "2026-03-13"}, "otter after:2026-03-10 before:2026-03-13"),
        ({"query": "otter", "sort": "oldest", "page": 2.0}, "otter sort:oldest page:2"),
        ({"query": "otter", "from": None, "after": ""}, "otter"),
        ({"query": '{"query": "otter"}', "from_": "tool"}, "otter from:tool"),
        ({"from": "user", "limit": 1}, "from:user"),
        ({"arguments": {"query": "", "from": "user"}}, "from:user"),
    ],
)
def test_filters_sent_as_keys(arguments, same_as):
    tool = compacted(*CHAT, max_results=4).tool("c")
    reply = tool(arguments)
    assert reply == tool(**arguments) == tool(json.dumps(arguments)) == tool(query=query_text(arguments))
    assert quoted_places(reply) == quoted_places(tool(same_as)) != []


def test_a_filter_may_be_a_keyword_beside_plain_text():
    assert quoted_places(compacted(*CHAT).tool("c")("otter", **{"from": "tool"})) == [3]


def test_filters_follow_the_store(store):
    search = compacted(*CHAT, store=store)
    assert places(search, "otter from:ping sort:oldest") == [2, 3] and places(search, "from:user") == [6, 5, 1]
    store.append("c", [Message(9, "user", [ToolResult("ping", "otter c")])], parent_id=2)
    store.compact("c", 9)
    assert [hit.message_id for hit in search.search("c", "otter from:ping sort:oldest").hits] == [2, 9]
    assert places(search, "from:user") == [3, 1]
    store.forget_message("c", 1)
    assert places(search, "from:user") == [3] and "Anna" not in search.tool("c")("from:nobody")


def test_any_size_of_cache_gives_the_same_filtered_replies(store):
    searches = [HistorySearch(store, cache_bytes=size) for size in (0, 2_000, 10**7)]
    store.append("c", CHAT)
    for through in (2, 5, 3, 8):
        store.compact("c", through)
        for query in ("otter from:user", "otter from:ping", "after:2026-03-10"):
            assert len({search.search("c", query) for search in searches}) == 1
    assert 0 == searches[0]._cache.size <= searches[1]._cache.size <= 2_000 < searches[2]._cache.size


def numbered(count, pad=0):
    return compacted(*(f"note {number}" + " pad" * pad for number in range(1, count + 1)))


def test_a_range_returns_its_hidden_messages():
    search = numbered(40)
    search.store.append("c", [Message("41", "user", "in view")])
    search.store.forget_message("c", "22")
    assert quoted_places(search.tool("c")("read:20-29")) == places(search, "read:20-29") == [20, 21, *range(23, 30)]
    assert places(search, "read:39-999999999999") == [39, 40] and places(search, "read:0-1") == [1]
    assert {search.search("c", query).status for query in ("read:41-50", "read:22-22", "read:0")} == {"no_match"}


@pytest.mark.parametrize("pad", [0, 200, 2_000])
def test_a_long_range_goes_on_where_its_page_ended(pad):
    search, query, seen = numbered(70, pad), "read:3-60", []
    while query and len(seen) < 70:
        seen += places(search, query)
        query = "".join(re.findall(r"next page, send the query (.*)", search.tool("c")(query)))
    assert seen == list(range(3, 61))


def test_a_range_stays_a_range_when_one_message_fills_the_reply():
    tool = compacted("before", "x" + "\n" * 2_900 + "x", "last", "after").tool("c")
    assert quoted_places(tool("read:2-3")) == [2] and "send the query read:3-3" in tool("read:2-3")


def test_read_last_gives_the_last_hidden_messages_and_the_way_back():
    search = numbered(70)
    search.store.append("c", [Message("log", "tool", "line\n" * 9_000), Message("live", "user", "in view")])
    search.store.compact("c", "log")
    reply = search.tool("c")("read:last")
    assert quoted_places(reply) == list(range(47, 72)) and "in view" not in reply
    (earlier,) = re.findall("before these, send the query (.*)", reply)
    assert places(search, earlier) == list(range(22, 47))


def test_the_page_of_a_short_message_fills_with_its_neighbours():
    result = numbered(70).search("c", "read:30")
    assert [hit.position for hit in result.hits] == [30] and quoted_places(result.text) == list(range(18, 43))
    assert "send the query read:43-70" in result.text
    assert quoted_places(numbered(70, pad=150).tool("c")("read:30")) == [29, 30, 31, 32]
    assert quoted_places(numbered(70, pad=700).tool("c")("read:30")) == [29, 30, 31]


def test_a_message_that_held_an_image_says_so():
    image = Attachment("image/png")
    tool = compacted(("user", [Text("otter"), image]), ("user", [image]), ("user", [Attachment("audio/ogg")])).tool("c")
    assert "Message 1 · user · held an image · read:1" in tool("otter")
    for query in ("read:2", "from:user"):
        assert "Message 2 · user · held an image · read:2" in tool(query) and "held a file · read:3" in tool(query)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("September 2023", [2, 3]),
        ("в сентябре 2023", [2, 3]),
        ("с 3 по 30 сентября 2023", [3]),
        ("after:2023-09", [2, 3, 4]),
        ("after:2023-09 before:2023/10", [2, 3]),
        ("before:2024", [1, 2, 3, 4]),
    ],
)
def test_months_and_ranges(query, expected):
    days = ["2023-08-31", "2023-09-01", "2023-09-30", "2023-10-01"]
    chat = [Message(day, "user", "x" * at, created_at=datetime.fromisoformat(day)) for at, day in enumerate(days, 1)]
    assert sorted(places(compacted(*chat), query)) == expected


@pytest.mark.parametrize("language", ["en", "ru"])
@pytest.mark.parametrize("query", ["otter", "zebra", "from:user", "from:ping otter", "otter after:2026-03-11"])
def test_the_reply_gives_the_dates_of_the_hidden_part_alone(language, query):
    search = compacted(
        Message(1, "system", "rules", created_at=march(1)),
        Message(2, "user", "undated otter"),
        Message(3, "user", "otter", created_at=march(20)),
        Message(4, "user", "out of order", created_at=march(5)),
        Message(5, "tool", [ToolResult("ping", "otter b")], created_at=march(12)),
        language=language,
    )
    search.store.append("c", [Message(6, "user", "in view", created_at=march(30))])
    assert re.search(r"2026-03-05 \w+ 2026-03-20\.", search.tool("c")(query))
