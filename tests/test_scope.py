"""Only this chat, only this branch, only what is hidden: against a naive model."""

import random
import re
from datetime import datetime
from types import SimpleNamespace

import pytest

from history_search import (
    Attachment,
    Branch,
    HistorySearch,
    InvalidInput,
    Message,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
)
from history_search.labels import TOOL_NAME
from history_search.stores.exchange import branch_records
from tests.helpers import chat_of, compacted, ids


def seeds(count):
    """The stores take the seeds in turn."""
    cases = [(("memory", "sqlite", "postgres")[seed % 3], seed) for seed in range(count)]
    return pytest.mark.parametrize(("address", "seed"), cases, indirect=["address"])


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


WORDS = ["amber", "birch", "cedar", "getBirch", "which?", "pad", "pad"]
OUTSIDE_WORDS = [*WORDS, "dune", "ambers", "cedars", "kubernetes", "2026-03-02"]
STEERING = [
    *("amber birch cedar dune", "cedar", '"amber birch"', '"dune amber"', "2026-03-02", "March 9 amber"),
    *("kuberntes", "cedra", "ambre dnue", "from:user", "from:assistant", "from:tool", "from:ping", "from:spy"),
    *("from:Anna", "from:Eve", "from:critic", "from:system", "after:2026-03-02", "before:2026-03-03"),
    *("after:2026-03-08", "sort:newest", "sort:oldest", "page:2", "page:3", "page:9", "after:soon"),
]


def random_part(rng, words, tools):
    text = " ".join(rng.choices(words, k=rng.choice([1, 3, 9, 600])))
    tool = rng.choice(tools)
    return rng.choice([Text(text), Text(text), ToolCall(tool, text), ToolResult(tool, text), Attachment("image/png")])


def branch_around(seed, outside_seed):
    """`seed` decides all that is hidden, and `outside_seed` all else."""
    inside, outside = random.Random(seed), random.Random(outside_seed)

    def message(id, rng, parts, roles, authors, days):
        day = rng.choice(days)
        time = day and datetime(2026, 3, day)
        return Message(id, rng.choice(roles), parts, author=rng.choice(authors), created_at=time)

    def outside_part():
        return random_part(outside, OUTSIDE_WORDS, ["ping", "spy"])

    def outside_message(id, roles=("user", "assistant", "tool", "critic")):
        return message(id, outside, [outside_part()], roles, [None, "Anna", "Eve"], [None, 2, 9])

    messages, kept = [], {}
    for id in range(40):
        kind = inside.choice(["hidden"] * 5 + ["in view", "unsearched", "partly in view"])
        if kind == "in view":
            messages.append(outside_message(id))
            kept[id] = None
        elif kind == "unsearched":
            messages.append(outside_message(id, roles=["system", "developer"]))
        else:
            parts = [random_part(inside, WORDS, ["ping", "dig"]) for _ in range(inside.randint(1, 2))]
            parts += [Reasoning(outside.choice(OUTSIDE_WORDS)), ToolResult(TOOL_NAME, outside.choice(OUTSIDE_WORDS))]
            if kind == "partly in view":
                parts, kept[id] = [outside_part(), *parts], [0]
            roles = ["user", "assistant", "tool"]
            messages.append(message(id, inside, parts, roles, [None, None, "Anna"], [None, 1, 2, 3]))
    messages += map(outside_message, range(40, 40 + outside.randint(0, 5)))
    return Branch(messages, 39, kept=kept)


@seeds(3)
def test_nothing_outside_the_scope_affects_a_reply(store, seed):
    rng = random.Random(seed)
    queries = [*STEERING, *(" ".join(rng.sample(STEERING, 3)) for _ in range(30)), "read:last"]
    queries += [f"read:{rng.randint(0, 45)}{rest}" for rest in ["", ":2", "-44", "-3"] * 3]

    def replies(tool):
        return [*map(tool, queries), tool.recall("Which amber birch cedar?"), tool.recall("Which dune kubernetes?")]

    def from_a_source(branch):
        return replies(HistorySearch(SimpleNamespace(branch=lambda *_: branch)).tool("c"))

    def from_the_store(branch):
        store.import_chats(branch_records("c", branch))
        store.append("other", chat_of("dune kubernetes"))
        return replies(HistorySearch(store).tool("c"))

    expected = from_a_source(branch_around(seed, 0))
    assert "cannot be read" not in str(expected) and "> " in str(expected)
    assert from_a_source(branch_around(seed, 1)) == expected
    assert from_the_store(branch_around(seed, 2)) == expected


@seeds(9)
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
        adjacent = set(path[max(place - 2, 0) : place + 1]) & set(hidden)
        assert adjacent <= quoted(page) <= set(hidden) if is_hidden else not quoted(page)
        assert page.status == ("found" if is_hidden else "no_match" if through else "not_compacted")

        assert quoted(search.search("c", f"read:{place}-{place + 9}", head_id=head_id)) == {
            id for id in hidden if place <= path.index(id) + 1 <= place + 9
        }
        assert quoted(search.search("c", "read:last", head_id=head_id)) == set(hidden[-25:])
        assert ids(search.search("c", "from:user", head_id=head_id)) == hidden[::-1]


def quoted(result):
    return {f"m{step}" for step in re.findall(r"word(\d+)x", result.text)}
