"""What is quoted beside and below the hits."""

import random
import re

import pytest

from history_search import ToolCall, ToolResult
from tests.helpers import compacted, ids

PAD = "and so on " * 100


def handles(text):
    return [int(number) for number in re.findall(r"read:(\d+)", text)]


def reply(query, *chat, **options):
    return compacted(*chat, **options).search("c", query).text


@pytest.mark.parametrize(
    "asking",
    [
        ("user", "Which region hosts staging?"),
        ("assistant", [ToolCall("lookup", {"env": "staging"})]),
        ("assistant", f"{PAD} Let me check.\n```bash\ncat staging.yml\n```"),
    ],
)
def test_an_answer_that_holds_no_query_word_is_shown(asking):
    assert "eu-north-1" in reply("staging", asking, ("assistant" if asking[0] == "user" else "user", "eu-north-1"))


def test_a_long_result_is_shown_where_it_holds_the_words_that_its_call_lacks():
    call = ("assistant", [ToolCall("get_order", {"id": "QX4471", "owner": "Ivanova"})])
    result = ("tool", [ToolResult("get_order", f"{PAD * 3} refund: 84.20 {PAD * 3}")])
    assert "refund: 84.20" in reply("Ivanova QX4471 refund", call, result, max_results=1)


def test_a_hit_gets_a_second_passage_for_words_that_its_snippet_lacks_and_is_no_neighbour():
    call = ("assistant", [ToolCall("get_user", {"name": "Mia Li"})])
    result = ("tool", [ToolResult("get_user", f"name: Mia Li, {PAD} membership: gold")])
    found = compacted(call, result).search("c", "Mia Li membership")
    assert ids(found) == ["2", "1"] and "name: Mia Li" in found.hits[0].snippet
    assert "membership: gold" in found.text.partition("Elsewhere in it")[2] and handles(found.text) == [2, 1]


def test_the_prompt_of_a_reply_is_shown_and_the_thanks_after_it_is_not():
    text = reply("kiln", "I fire stoneware at cone six", ("assistant", f"{PAD} the kiln {PAD}"), "Thanks, bye")
    assert "cone six" in text and "Thanks" not in text


@pytest.mark.parametrize("seed", range(10))
def test_replies_keep_to_their_budget_and_quote_nothing_twice(seed):
    rng = random.Random(seed)
    chat = []
    for number in range(30):
        words = [f"w{rng.randrange(10**6)}" for _ in range(rng.choice([3, 40, 400]))]
        text = " ".join([*words, rng.choice(["otter", "otter?", "nothing"])])
        chat.append(
            [("user", text), ("assistant", [ToolCall("f", text)]), ("tool", [ToolResult("f", text)])][number % 3]
        )
    text = reply("otter", *chat)
    quotes = [line for line in text.splitlines() if line.startswith("> ")]
    assert len(set(quotes)) == len(quotes) > 5
    assert len(text) <= 3_700


@pytest.mark.parametrize(
    ("result", "is_shown"),
    [
        ("Transfer successful", False),
        ("OK", False),
        ("Transfer not successful", True),
        ("ok 4471", True),
        ("done", True),
    ],
)
def test_a_result_that_only_acknowledges_is_left_out(result, is_shown):
    call = ("assistant", [ToolCall("transfer_to_human", {"why": "refund"})])
    assert (handles(reply("refund", call, ("tool", [ToolResult("transfer_to_human", result)]))) == [1, 2]) == is_shown


def test_ok_is_an_answer_to_a_question():
    assert "> OK" in reply("backup", ("assistant", "May I delete the backup?"), "OK")


def test_a_neighbour_that_repeats_the_hit_is_left_out():
    said = "the otter is fed at nine and at five, and never at night"
    assert handles(reply("otter sort:oldest", f"Is it true that {said}?", ("assistant", said), max_results=1)) == [1]


def test_hits_with_the_same_passage_quote_it_once():
    text = reply("walnut", *(f"run {number} {PAD} walnut failed {PAD}" for number in range(3)))
    assert text.count("walnut failed") == 1 and text.count("The same passage as in message 3.") == 2


@pytest.mark.parametrize(("language", "title"), [("en", "More matches"), ("ru", "Другие совпадения")])
@pytest.mark.parametrize("query", ["otter", "otter sort:oldest"])
def test_further_matches_are_leads_that_later_pages_show_as_hits(language, title, query):
    chat = [text for n in range(30) for text in (f"{PAD} otter n{n}x {PAD}", *[("system", "rules")] * 2)]
    search = compacted(*chat, language=language)
    earlier = set()
    for page in (1, 2):
        found = search.search("c", f"{query} page:{page}")
        leads = found.text.partition(title)[2]
        earlier |= {hit.position for hit in found.hits}
        assert len(found.hits) == 5 and len(handles(leads)) >= 6 and earlier.isdisjoint(handles(leads))
        for number, words in re.findall(r"read:(\d+)\n> (.*)", leads):
            assert f"otter n{number and int(number) // 3}x" in words and len(words) <= 80
    assert title not in search.tool("c")("otter page:6") + search.tool("c")("from:user")


def test_a_result_that_echoes_its_call_and_adds_a_value_is_shown():
    asked = "count the open invoices of the northern warehouse"
    chat = ("assistant", f"{asked}?"), ("tool", [ToolResult("sql", f"{asked}? 17")])
    assert "? 17" in reply("northern invoices sort:oldest", *chat, max_results=1)
