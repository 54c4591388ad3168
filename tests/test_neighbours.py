"""What is quoted beside the hits."""

import random

import pytest

from history_search import ToolCall, ToolResult
from tests.helpers import compacted, ids

PAD = "and so on " * 100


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


def test_a_result_that_is_itself_a_hit_gets_a_further_passage_beside_its_call():
    call = ("assistant", [ToolCall("get_user", {"name": "Mia Li"})])
    result = ("tool", [ToolResult("get_user", f"name: Mia Li, {PAD} membership: gold")])
    found = compacted(call, result).search("c", "Mia Li membership")
    assert ids(found) == ["2", "1"] and "name: Mia Li" in found.hits[0].snippet
    assert "membership: gold" in found.text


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
    quotes = [line for line in reply("otter", *chat).splitlines() if line.startswith("> ")]
    assert len(set(quotes)) == len(quotes) > 5
    assert sum(map(len, quotes)) <= 2_900
