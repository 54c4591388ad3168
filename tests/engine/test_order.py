"""Which hits get the slots, in what order, and what their snippets hold."""

import random

import pytest

from history_search import ToolResult
from tests.helpers import compacted, ids


@pytest.mark.parametrize("seed", range(20))
def test_more_of_the_words_come_first_and_the_newest_of_those_has_a_slot(seed):
    rng, query = random.Random(seed), ["amber", "birch", "cedar", "dune"]
    texts = [
        " ".join([f"n{at}", *rng.choices([*query, *["filler"] * 12], k=rng.choice([2, 5, 200]))]) for at in range(120)
    ]
    counts = [len(set(query) & set(text.split())) for text in texts]
    result = compacted(*texts).search("c", " ".join(query))
    shown = [counts[hit.position - 1] for hit in result.hits]
    assert shown == sorted(shown, reverse=True) and shown[0] == max(counts) and len(shown) == 5
    assert max(at for at, count in enumerate(counts, 1) if count == max(counts)) in [h.position for h in result.hits]
    assert result.total == sum(map(bool, counts))


def test_identical_texts_take_one_slot_as_their_latest_copy():
    assert ids(compacted(*["port 80"] * 300, ("assistant", "port 80"), "nothing").search("c", "port")) == ["301"]


def test_the_word_itself_does_not_drown_among_longer_ones():
    others = [f"category {number}" for number in range(300)]
    assert ids(compacted("We took in a stray cat from the yard last week", *others).search("c", "cat"))[0] == "1"


@pytest.mark.parametrize("name", ["__str__", "Meta", "run_tests", "setUp"])
def test_a_name_as_typed_beats_its_other_spellings(name):
    others = [f"str meta runtests setup {number} " * 5 for number in range(100)]
    assert ids(compacted(f"{'x ' * 300} def {name}(self)", *others).search("c", name))[0] == "1"


def test_the_same_lines_in_several_logs_leave_slots_for_others():
    lines = "pad " * 60 + "walnut failed " + "pad " * 60
    logs = [f"run {number} {lines}" for number in range(8)]
    assert "1" in ids(compacted("walnut was renamed " + "later " * 400, *logs).search("c", "walnut"))


def test_an_answer_is_preferred_to_a_passing_mention():
    mentions = [text for n in range(8) for text in (f"Sam has painting {n}", *[f"Weather {n} {k}" for k in range(5)])]
    chat = ["How did you get into painting?", ("assistant", "Sam: a friend gave me brushes"), *mentions]
    assert "2" in ids(compacted(*chat).search("c", "Sam get painting"))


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
