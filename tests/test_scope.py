"""Only this chat, only this branch, only what is hidden: against a naive model."""

import random
import re

import pytest

from history_search import Branch, HistorySearch, InvalidInput, Message, Text, ToolCall
from tests.helpers import chat_of, compacted, ids


def test_another_chat_is_never_searched(store):
    search = compacted("otter", store=store)
    store.append("other", chat_of("otter and badger"))
    store.compact("other", "1")
    assert search.search("c", "badger").status == "no_match"
    assert "> otter and badger" not in search.tool("c")(query="badger", chat_id="other")


@pytest.mark.parametrize("chat_id", [None, "", "  ", True, ["c"]])
def test_a_missing_chat_id_is_an_error(chat_id):
    search = compacted("otter")
    for use in (search.tool, lambda id: search.search(id, "otter"), lambda id: search.track(id, [])):
        with pytest.raises(InvalidInput, match="chat id"):
            use(chat_id)


def test_a_turn_keeps_its_branch_while_the_head_moves(store):
    search = compacted("root", "otter", store=store)
    tool = search.tool("c", head_id="2")
    store.append("c", [Message("2b", "user", "badger")], parent_id="1")
    store.compact("c", "2b")
    assert "> otter" in tool("otter badger") and "> badger" not in tool("otter badger")
    assert ids(search.search("c", "otter badger")) == ["2b"]


def test_the_oldest_messages_are_found_after_several_compactions(store):
    search = HistorySearch(store)
    for turn in range(5):
        store.append("c", [Message(f"{turn}", "user", f"fact {turn}00")])
        store.compact("c", f"{turn}")
        assert ids(search.search("c", "000")) == ["0"]


def test_nothing_outside_the_scope_affects_a_reply():
    rng = random.Random(1)
    words = ["amber", "birch", "cedar", "getBirch", "pad", "pad"]
    hidden = [" ".join(rng.choices(words, k=rng.randint(1, 9))) for _ in range(60)]

    def reply(outside):
        messages = [Message(at, "user", text) for at, text in enumerate(hidden)]
        messages[7:7] = [Message("kept", "user", outside), Message("system", "system", outside)]
        messages[20:20] = [Message("part", "assistant", [Text(outside), ToolCall("cedar", "birch")])]
        branch = Branch([*messages, Message("live", "user", outside)], 59, kept={"kept": None, "part": [0]})
        tool = HistorySearch(type("Source", (), {"branch": lambda *_: branch})()).tool("c")
        return [tool(query) for query in ("amber birch cedar dune", "cedar", "read:7", "read:21", "read:63")]

    assert reply("x") == reply("amber dune? " * 500)


@pytest.mark.parametrize("seed", range(8))
def test_random_trees_match_a_naive_model(store, seed):
    rng, search = random.Random(seed), HistorySearch(store, max_results=100)
    parents, head, compactions, forgotten = {}, None, [], set()
    for step in range(60):
        action, known = rng.random(), rng.choice(list(parents)) if parents else None
        if action < 0.55 or not known:
            placed = {"parent_id": rng.choice([known, known, None])} if rng.random() < 0.25 else {}
            store.append("c", [Message(f"m{step}", "user", f"note word{step}x")], **placed)
            parents[f"m{step}"], head = placed.get("parent_id", head), f"m{step}"
        elif action < 0.8:
            compactions.append(rng.choice([known, head]))
            store.compact("c", compactions[-1])
        elif action < 0.92:
            store.select_branch("c", head := known)
        else:
            store.forget_message("c", known)
            forgotten.add(known)

        head_id = rng.choice([None, None, known])
        path = [head_id or head]
        while parents[path[0]]:
            path.insert(0, parents[path[0]])
        through = next((id for id in reversed(compactions) if id in path), None)
        hidden = [id for id in path[: path.index(through) + 1] if id not in forgotten] if through else []

        result = search.search("c", "note", head_id=head_id)
        assert result.status == ("found" if hidden else "no_match" if through else "not_compacted")
        assert {(hit.position, hit.message_id) for hit in result.hits} == {(path.index(id) + 1, id) for id in hidden}
        assert quoted(result) == set(hidden)

        place = rng.randint(0, len(path) + 1)
        page = search.search("c", f"read:{place}", head_id=head_id)
        is_hidden = 1 <= place <= len(path) and path[place - 1] in hidden
        assert quoted(page) == (set(path[max(place - 2, 0) : place + 1]) & set(hidden) if is_hidden else set())
        assert page.status == ("found" if is_hidden else "no_match" if through else "not_compacted")


def quoted(result):
    return {f"m{step}" for step in re.findall(r"word(\d+)x", result.text)}
