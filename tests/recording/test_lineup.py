"""Lining a host's list up with the stored tree, with no host."""

import logging
import random

import pytest

from history_search import HistorySearch, Message, Text, ToolCall, ToolResult, open_store
from history_search.chat.messages import SUMMARY


def user(text, id=""):
    return Message(id, "user", text)


def bot(text, id=""):
    return Message(id, "assistant", text)


def summary(text):
    return Message("", SUMMARY, text)


def call(call_id, arguments="x"):
    return Message("", "assistant", [ToolCall("look", {"q": arguments}, call_id=call_id)])


def result(call_id, content):
    return Message("", "tool", [ToolResult("look", content, call_id=call_id)])


def words(messages):
    return [getattr(part, "text", None) or getattr(part, "content", "call") for m in messages for part in m.parts]


class Chat:
    def __init__(self, address="memory:"):
        self.store = open_store(address)
        self.search = HistorySearch(self.store)

    def send(self, *messages, **options):
        self.tool = self.search.track("c", messages, **options)

    @property
    def branch(self):
        return words(self.store.branch("c").messages)

    @property
    def stored(self):
        return sum("message" in record for record in self.store.export_chat("c"))

    def finds(self, word):
        return any(word in line for line in self.tool(word).splitlines() if line.startswith("> "))


@pytest.fixture
def chat():
    return Chat()


PAST = (user("apple"), bot("banana"), user("cherry"), bot("damson"), user("elder"))


def test_a_growing_list_is_stored_once_and_nothing_is_hidden(address):
    chat = Chat(address)
    for stop in (1, 3, 3, 5):
        chat.send(*PAST[:stop])
    assert (chat.branch, chat.stored) == (words(PAST), 5)
    assert "not been compacted" in chat.tool("apple")
    chat.send(summary("s"), *PAST[4:], bot("fig"), user("grape"))
    assert chat.finds("damson") and not chat.finds("elder")
    chat.store.close()


@pytest.mark.parametrize(
    ("now", "hidden"),
    [
        (PAST[2:], "apple banana"),
        (PAST[4:], "apple banana cherry damson"),
        ((PAST[0], *PAST[3:]), "banana cherry"),
        ((PAST[0], PAST[4]), "banana cherry damson"),
        ((summary("s"), *PAST[3:]), "apple banana cherry"),
        ((summary("s"),), "apple banana cherry damson elder"),
        ((PAST[0], summary("s")), "banana cherry damson elder"),
        ((PAST[0], PAST[2], PAST[4], summary("s")), "banana damson"),
        ((user("Summary: fruit"), PAST[4]), "apple banana cherry damson"),
        ((user("Summary: fruit"), bot("Understood"), *PAST[3:]), "apple banana cherry"),
    ],
)
def test_what_the_list_left_out_is_hidden(chat, now, hidden):
    chat.send(*PAST)
    for messages in (now, now, (*now, bot("fig"), user("grape"))):
        chat.send(*messages)
        assert [word for word in words(PAST) if chat.finds(word)] == hidden.split()
    assert (chat.branch, chat.stored) == ([*words(PAST), "fig", "grape"], 7)


def test_a_list_that_shares_nothing_is_a_fresh_start_with_one_warning(chat, caplog):
    chat.send(*PAST)
    with caplog.at_level(logging.WARNING):
        chat.send(user("cherry"))
        chat.send(user("cherry"), bot("fig"), user("grape"))
    assert chat.branch == ["cherry", "fig", "grape"]
    assert len(caplog.records) == 1 and "summary=" in caplog.text


@pytest.mark.parametrize("marker", [summary("s"), user("Summary: fruit")])
def test_an_edit_straight_after_a_summary_keeps_what_it_replaced(chat, marker):
    chat.send(*PAST)
    chat.send(marker, PAST[4], bot("fig"), user("grape"))
    chat.send(marker, user("hazel"))
    assert chat.branch == [*words(PAST[:4]), "hazel"]


def test_an_edit_to_words_said_later_does_not_bring_the_abandoned_branch(chat):
    chat.send(*PAST)
    chat.send(*PAST[:2], user("elder"))
    assert chat.branch == ["apple", "banana", "elder"]


def test_the_same_words_after_a_summary_are_a_new_message(chat):
    chat.send(*PAST, bot("fig"))
    chat.send(summary("s"), user("cherry"))
    assert chat.branch == [*words(PAST), "fig", "cherry"]


@pytest.mark.parametrize("stub", ["[cleared]", "", "tracking", "tracking co… (truncated)", "no longer here, sorry"])
def test_a_cleared_result_stays_as_the_hidden_original(chat, stub):
    start = (user("apple"), call("1"), result("1", "tracking code QX-4471"))
    chat.send(*start)
    chat.send(*start[:2], result("1", stub), bot("banana"), user("cherry"))
    assert chat.finds("QX-4471") and not chat.finds("apple")
    chat.send(*start[:2], result("1", stub), bot("banana"), user("cherry"), bot("damson"), user("elder"))
    assert chat.finds("QX-4471") and chat.stored == 7


def test_one_of_two_results_in_a_message_is_hidden(chat):
    def both(first):
        return Message("", "user", [ToolResult("a", first, call_id="1"), ToolResult("b", "plum", call_id="2")])

    chat.send(user("apple"), call("1"), both("pear"))
    chat.send(user("apple"), call("1"), both("[cleared]"))
    assert chat.finds("pear") and not chat.finds("plum")


def test_a_call_run_again_abandons_its_first_result(chat):
    chat.send(user("apple"), call("1"), result("1", "timeout on node seven"))
    chat.send(user("apple"), call("1"), result("1", "ok"))
    assert chat.branch == ["apple", "call", "ok"]


def test_a_result_put_before_a_recorded_one_is_not_lost(chat):
    chat.send(user("apple"), call("1"), result("2", "plum"))
    chat.send(user("apple"), call("1"), result("1", "pear"), result("2", "plum"), bot("banana"))
    assert chat.branch == ["apple", "call", "pear", "plum", "banana"]


def test_content_replaced_under_its_id_wins_and_keeps_cleared_originals(chat):
    tail = (bot("banana", "b"), user("cherry", "c"))
    chat.send(user("apple", "a"), call("1"), result("1", "pear"), *tail)
    chat.send(user("apricot", "a"), call("1"), result("1", "[cleared]"), *tail)
    assert chat.branch == ["apricot", "call", "pear", "banana", "cherry"]
    assert chat.finds("pear")


def test_what_was_sent_is_compared_and_not_recorded(chat):
    held = (user("apple"), Message("", "assistant", [Text("banana"), Text("cherry")]), user("damson"))
    chat.send(*held, sent=[user("injected"), bot("cherry"), user("damson")])
    assert [word for word in words(held) if chat.finds(word)] == ["apple", "banana"]
    assert chat.stored == 3


def test_recording_a_forgotten_message_does_not_bring_it_back(chat):
    messages = [user("apple", "a"), bot("secret", "b"), user("cherry", "c")]
    chat.send(*messages)
    chat.store.forget_message("c", "b")
    chat.send(*messages)
    chat.send(user("apricot", "a"), *messages[1:])
    assert "secret" not in str(list(chat.store.export_chat("c")))
    assert [message.role for message in chat.store.branch("c").messages] == ["user", "forgotten", "user"]


def test_redact_runs_before_storing_and_before_comparing():
    search = HistorySearch("memory:", redact=lambda text: text.replace("4111", "####"))
    held = [user("card 4111"), call("1", 4111), result("1", {"4111": ["4111"]}), user("again card 4111")]
    tool = search.track("c", held, sent=held[1:])
    assert "4111" not in str([record.get("parts") for record in search.store.export_chat("c")])
    assert "> card ####" in tool("card") and "again" not in tool("card")


def test_an_apps_source_is_compared_with_the_view_and_not_written(chat):
    chat.store.append("c", [Message(str(at), m.role, m.parts) for at, m in enumerate(PAST)])

    class Source:
        branch = chat.store.branch

    chat.search = HistorySearch(Source())
    chat.send(PAST[0], PAST[3])
    assert [word for word in words(PAST) if chat.finds(word)] == ["banana", "cherry"]
    assert chat.stored == 5


@pytest.mark.parametrize("seed", range(20, 32))
@pytest.mark.parametrize("host", ["window", "first and window", "summary", "unmarked summary", "clearing"])
def test_random_hosts_match_a_naive_model(host, seed):
    """The model keeps each state's true history beside the list that the host holds."""
    rng, chat = random.Random(seed), Chat()
    states = [([], [])]
    truth, held = states[0]
    for turn in range(25):
        if rng.random() < 0.2:
            truth, held = rng.choice(states)
        question = user("go on" if turn % 3 == 1 else f"question{turn}x")
        exchange = [[question], [bot("ok" if rng.random() < 0.5 else f"answer{turn}x")]]
        if rng.random() < 0.4:
            exchange.insert(1, [call("same", f"call{turn}x"), result("same", f"result{turn}x")])
        for new in exchange[:-1]:
            truth, held = [*truth, *new], shrink(host, [*held, *new], f"{turn} {len(truth)}")
            chat.send(*held)
            assert chat.branch == words(truth)
            for word in {word for word in words(truth) if word.endswith("x")} if turn % 6 == 0 else ():
                assert chat.finds(word) == (word not in words(held))
        truth, held = [*truth, *exchange[-1]], [*held, *exchange[-1]]
        states.append((truth, held))


def shrink(host, held, label):
    if host == "clearing":
        return [result("same", "[cleared]") if m.role == "tool" and m is not held[-1] else m for m in held]
    if len(held) <= 9:
        return held
    start = {"window": [], "first and window": held[:1], "summary": [summary(label)]}
    return [*start.get(host, [user(f"Summary {label}")]), *held[-7:]]
