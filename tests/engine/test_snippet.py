"""Which passage of a message is shown, and where it is cut."""

import json
import random

import pytest

from history_search import ToolResult, engine
from history_search.engine import passages
from tests.helpers import compacted


@pytest.mark.parametrize("size", [1, 2, 10, 40, 300])
@pytest.mark.parametrize("filler", ["word ", "слово, ", "天气很好", "line\n    ", "Ünïcödé. "])
def test_a_snippet_keeps_to_its_size_and_holds_the_match(size, filler):
    (hit,) = compacted(f"{filler * 900} Zürich 84.20 {filler * 900}", snippet_chars=size).search("c", "zurich").hits
    assert 0 < len(hit.snippet) <= size
    assert size < 40 or ("Zürich 84.20" in hit.snippet and hit.snippet[0] == hit.snippet[-1] == "…")


@pytest.mark.parametrize("seed", range(10))
def test_a_snippet_is_cut_at_word_edges(seed):
    rng = random.Random(seed)
    words = ["w" * rng.randint(1, 12) + rng.choice(["", ".", "-x"]) for _ in range(400)]
    words[rng.randrange(400)] = "walnut"
    text = " ".join(words)
    (hit,) = compacted(text).search("c", "walnut").hits
    assert f" {hit.snippet.strip('…')} " in f" {text} " and len(hit.snippet) > 270
    assert hit.snippet.startswith("…") != text.startswith(hit.snippet[:200])


def test_the_snippet_is_where_frequent_words_finally_meet():
    log = ("invoice " + "pad " * 100 + "overdue " + "pad " * 100) * 300 + "invoice 7731 overdue " + "pad " * 999
    assert "7731" in compacted(("tool", [ToolResult("sh", log)])).search("c", "invoice overdue").hits[0].snippet


ROWS = 20_000
HUGE = {
    "json": json.dumps([{"id": n, "name": f"user {n}", "status": "active"} for n in range(ROWS)]),
    "log": "".join(f"12:00:{n % 60:02} user {n} has status active\n" for n in range(ROWS)),
    "csv": "".join(f"{n},user,status,active\n" for n in range(ROWS)),
    "minified": "".join(f"function f{n}(user){{return user.status==active}};" for n in range(ROWS)),
}


@pytest.mark.parametrize("kind", HUGE)
def test_a_rare_word_deep_in_a_huge_result_is_shown_after_reading_little_of_it(kind, monkeypatch):
    read, find_matches = [], passages.find_matches
    monkeypatch.setattr(
        passages, "find_matches", lambda text, *rest: read.append(len(text)) or find_matches(text, *rest)
    )
    cut = HUGE[kind].index("user", len(HUGE[kind]) * 2 // 3)
    gap = " - " * 200
    text = f"{HUGE[kind][:cut]}{gap}walrus 7731{gap}{HUGE[kind][cut:]}"
    (hit,) = compacted(("tool", [ToolResult("sh", text)])).search("c", "user status active walrus").hits
    assert "walrus 7731" in hit.snippet
    assert 0 < sum(read) < len(text) / 5


@pytest.mark.parametrize("shift", range(0, 160, 20))
def test_a_huge_text_is_not_cut_into_false_matches(shift):
    text = "x " * shift + "10.0.0.50 110.0.0.5 " * 3000 + "really 10.0.0.5 " + "10.0.0.50 " * 3000
    assert "really 10.0.0.5 " in compacted(text).search("c", "10.0.0.5").hits[0].snippet


@pytest.mark.parametrize("seed", range(30))
def test_a_snippet_knows_which_part_of_the_text_it_shows(seed):
    rng = random.Random(seed)
    words = rng.choices(["walnut", "слово", "pad.", "x" * 30, "{a: 1},"], [1, 20, 20, 3, 3], k=rng.choice([5, 90, 900]))
    text = "".join(word + rng.choice([" ", "  ", "\n", " \n    "]) for word in [*words, "walnut"]).strip()
    snippet = engine.snippet(text, dict.fromkeys(engine.parse("walnut").terms, 1.0), 200)
    assert snippet.text.strip("…") == " ".join(text[snippet.start : snippet.stop].split())
    assert text[snippet.anchor :].startswith("walnut") and len(snippet.text) <= 200


@pytest.mark.parametrize("at", [0, 7, 20, 39])
@pytest.mark.parametrize(
    ("piece", "joiner"),
    [
        ("Item {} went to the {} shelf of the shop.", " "),
        ("row {} status {} size 120", "\n"),
        ("Заказ {} ушёл в {}.", " "),
    ],
)
def test_a_snippet_starts_and_ends_with_a_sentence_or_line(piece, joiner, at):
    pieces = [piece.format(number + 100, "walnut" if number == at else "usual") for number in range(40)]
    (hit,) = compacted(joiner.join(pieces)).search("c", "walnut").hits
    shown = hit.snippet.strip("…")
    assert shown == " ".join(one for one in pieces if one in shown) and pieces[at] in shown


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("keyed", [False, True])
@pytest.mark.parametrize("at", [0, 4, 9])
def test_a_snippet_shows_which_record_its_value_belongs_to(indent, keyed, at):
    fields = {f"field_{letter}": "some usual value" for letter in "abcdefg"}
    records = {f"card_{n}": {**fields, "note": "walnut" if n == at else "none", "size": {"x": 1}} for n in range(10)}
    value = records if keyed else [{"id": name, **record} for name, record in records.items()]
    (hit,) = compacted(("tool", [ToolResult("list", json.dumps(value, indent=indent))])).search("c", "walnut").hits
    assert f"card_{at}" in hit.snippet.partition("walnut")[0] and "walnut" in hit.snippet
