"""How the scores of a `rerank=` function count."""

import pytest

from tests.helpers import compacted, ids

CHAT = [f"otter {'pad ' * number}n{number}" for number in range(40)] + ["otter kelp", "kelp and otter"]


def liking(word, high=1.0, low=0.0):
    return lambda query, passages: [high if word in passage.split() else low for passage in passages]


@pytest.mark.parametrize(("high", "low"), [(1, 0), (0.51, 0.5), (-2.0, -11.0), (1e200, -1e200)])
def test_on_any_scale_they_choose_among_the_matches_and_more_words_still_come_first(high, low):
    assert "13" not in ids(compacted(*CHAT).search("c", "otter kelp"))
    found = ids(compacted(*CHAT, rerank=liking("n12", high, low)).search("c", "otter kelp"))
    assert set(found[:2]) == {"41", "42"} and found[2] == "13"


@pytest.mark.parametrize(
    "score", [liking("nothing"), liking("n12", float("nan")), liking("n12", "high"), lambda *_: [1.0], lambda *_: None]
)
def test_scores_that_say_nothing_or_are_not_scores_give_the_ordinary_reply(score):
    chat = [*CHAT, *(f"run {number} {'x ' * 200} otter kelp failed {'x ' * 200}" for number in range(4))]
    assert (
        compacted(*chat, rerank=score).search("c", "otter kelp").text == compacted(*chat).search("c", "otter kelp").text
    )


@pytest.mark.parametrize("size", [1, 5])
def test_reranked_pages_neither_repeat_nor_skip_a_match(size):
    search = compacted(*CHAT, max_results=size, rerank=lambda query, passages: list(map(len, passages)))
    shown = [one for page in range(1, 42 // size + 2) for one in ids(search.search("c", f"otter kelp page:{page}"))]
    assert sorted(map(int, shown)) == list(range(1, 43))
