"""Pages, filters and orders of the ranking, against a plain reading of their rules."""

import random

import pytest

from history_search import engine

WORDS = ["amber", "birch", "cedar"]


class Texts:
    def __init__(self, texts):
        (self._block,) = engine.prepare((2 * at, (text, at % 2 == 0)) for at, text in enumerate(texts))

    def blocks(self):
        return [self._block]

    def document(self, position):
        return self._block.document(position)


@pytest.mark.parametrize("order", ["relevance", "newest", "oldest"])
@pytest.mark.parametrize("seed", range(12))
def test_pages_neither_repeat_nor_skip_a_match(seed, order):
    rng = random.Random(seed)
    texts = [" ".join([f"n{rng.randrange(25)}", *rng.choices([*WORDS, "pad"], k=rng.randrange(4))]) for _ in range(150)]
    corpus, query, limit = Texts(texts), engine.parse(" ".join([*WORDS, "2026-03-10"])), rng.choice([1, 2, 5, 30])
    allowed = set(rng.sample(range(300), rng.choice([150, 300])))
    that_day = set(rng.sample(range(0, 300, 2), 20))
    counts = {2 * at: len(set(WORDS) & set(text.split())) + (2 * at in that_day) for at, text in enumerate(texts)}
    matching = sorted((at for at in allowed if counts.get(at)), key=lambda at: (counts[at], at))
    expected = set({texts[at // 2]: at for at in matching}.values())

    def page(number):
        dates = {term: that_day for term in query.terms if term.days}
        return engine.rank(corpus, query, limit, allowed=allowed, order=order, page=number, also_matching=dates)

    first = page(1)
    assert first.total == len(matching) and first.missing == []
    shown = []
    for number in range(1, first.pages + 1):
        positions = page(number).positions
        assert len(positions) == min(limit, len(expected) - len(shown))
        assert counts[positions[0]] == max(counts[at] for at in expected - set(shown))
        assert [counts[at] for at in positions] == sorted((counts[at] for at in positions), reverse=True)
        shown += positions
    assert sorted(shown) == sorted(expected) and page(first.pages + 1).positions == []
    if order != "relevance":
        assert shown == sorted(expected, key=lambda at: (-counts[at], -at if order == "newest" else at))


def test_a_word_that_only_filtered_out_documents_hold_is_not_missing():
    ranking = engine.rank(Texts(["amber", "birch"]), engine.parse("amber birch cedar"), 5, allowed={2})
    assert (ranking.positions, ranking.missing) == ([2], ["cedar"])
