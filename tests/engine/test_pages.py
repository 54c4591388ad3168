"""Pages, filters and orders of the ranking, against a plain reading of their rules."""

import random
from datetime import date

import pytest

from history_search import engine

WORDS = ["amber", "birch", "cedar"]


class Texts:
    """Each document's role is its position, so that a filter can pick any of them."""

    def __init__(self, texts, that_day=()):
        headers = [(2 * at, None, (), date(2026, 3, 10) if 2 * at in that_day else None) for at in range(len(texts))]
        (self._block,) = engine.prepare((2 * at, (text, at % 2 == 0, headers[at])) for at, text in enumerate(texts))

    def blocks(self):
        return [self._block]

    def document(self, position):
        return self._block.document(position)


@pytest.mark.parametrize("order", ["relevance", "newest", "oldest"])
@pytest.mark.parametrize("seed", range(12))
def test_pages_neither_repeat_nor_skip_a_match(seed, order):
    rng = random.Random(seed)
    texts = [" ".join([f"n{rng.randrange(25)}", *rng.choices([*WORDS, "pad"], k=rng.randrange(4))]) for _ in range(150)]
    query, limit = engine.parse(" ".join([*WORDS, "2026-03-10"])), rng.choice([1, 2, 5, 30])
    allowed = set(rng.sample(range(300), rng.choice([150, 300])))
    that_day = set(rng.sample(range(0, 300, 2), 20))
    counts = {2 * at: len(set(WORDS) & set(text.split())) + (2 * at in that_day) for at, text in enumerate(texts)}
    matching = sorted((at for at in allowed if counts.get(at)), key=lambda at: (counts[at], at))
    expected = set({texts[at // 2]: at for at in matching}.values())

    ranking = engine.Ranking(Texts(texts, that_day), query, limit, order=order, passes=lambda one: one[0] in allowed)
    assert ranking.total == len(matching) and ranking.missing == []
    shown = []
    for number in range(1, ranking.page_count + 1):
        positions, leads = ranking.page(number, 3)
        assert len(positions) == min(limit, len(expected) - len(shown))
        assert counts[positions[0]] == max(counts[at] for at in expected - set(shown))
        assert [counts[at] for at in positions] == sorted((counts[at] for at in positions), reverse=True)
        shown += positions
        assert set(leads) <= expected - set(shown) and len(leads) == min(3, len(expected) - len(shown))
    assert sorted(shown) == sorted(expected) and ranking.page(ranking.page_count + 1) == ([], [])
    if order != "relevance":
        assert shown == sorted(expected, key=lambda at: (-counts[at], -at if order == "newest" else at))


def test_a_word_that_only_filtered_out_documents_hold_is_not_missing():
    query = engine.parse("amber birch cedar")
    ranking = engine.Ranking(Texts(["amber", "birch"]), query, 5, passes=lambda header: header[0] == 2)
    assert (list(ranking.pages()), ranking.missing) == ([[2]], ["cedar"])
