"""With a token, a wrong reading erases. These lists look like a deletion or a mask, or hide one."""

import json
import uuid

import pytest

from history_search import HistorySearch, Message

from .support import bot, result, user

LOG = "\n".join(f"line {i}: worker {'pelican' if i == 20 else 'usual'} finished its batch" for i in range(40))
NEXT = [bot("That is done."), user("And the next step, 2?")]


def call(id, text=None):
    function = {"id": id, "type": "function", "function": {"name": "look", "arguments": "{}"}}
    return {"role": "assistant", "content": text, "tool_calls": [function]}


def play(*lists):
    search, token = HistorySearch("memory:"), None
    for each in lists:
        token = search.track("c", each, after=token).head_id
    return search


def state(search, word):
    """(found, still in the store)"""
    return bool(search.search("c", word).hits), word in json.dumps(list(search.store.export_chat("c")))


def with_result(text):
    return [user("Look up customer 12"), call("c1"), result("c1", text)]


def test_a_window_may_keep_the_current_task():
    chat = [user("Hello, I am Ann"), bot("Hello Ann"), user("Fix the build of project 12")]
    for i in range(4):
        chat += [call(f"c{i}", f"Let me look at step {i}."), result(f"c{i}", f"content of res{i}x")]
    assert state(play(chat[:-2], [chat[2], *chat[-4:]]), "res0x") == (True, True)


def test_a_dropped_call_is_hidden_with_the_words_that_led_to_it():
    chat = [
        user("Hello, I am Ann"),
        bot("Hello Ann"),
        user("Show log 12"),
        call("c1", "Let me look."),
        result("c1", LOG),
        bot("No errors."),
    ]
    assert state(play(chat, [*chat[:3], chat[5], user("Thanks, and log 13?")]), "pelican") == (True, True)


@pytest.mark.parametrize(
    "note",
    [
        "[PRUNED]",
        "[ELIDED]",
        "[COMPACTED]",
        "[OUTPUT_TRUNCATED]",
        "[TOOL_RESULT_CLEARED]",
        "*** output cleared ***",
        "[скрыто для экономии места]",
        "[Observation masked: 40 lines]",
        LOG[:99] + "\n[SNIP]\n" + LOG[-99:],
        LOG[:99] + "\n*** truncated ***\n" + LOG[-99:],
        LOG[:99] + " [скрыто 36 строк] " + LOG[-99:],
    ],
    ids=range(11),
)
def test_a_placeholder_in_capitals_or_stars_is_no_mask(note):
    assert state(play(with_result(LOG), with_result(note) + NEXT), "pelican") == (True, True)


@pytest.mark.parametrize(
    "old, new, secret",
    [
        ("Email: ann.lee@example.org", "Email: [email]", "ann.lee@example.org"),
        ("Card: 4111 2222 3333 4444", "Card: #### #### #### 4444", "4111 2222"),
        ("Телефон клиента: +7 916 123-45-67", "Телефон клиента: [телефон]", "123-45-67"),
        ('{"name": "Ann", "phone": "+1 415 555 0132"}', '{"name": "Ann", "phone": "[phone]"}', "555 0132"),
    ],
    ids=range(4),
)
def test_a_value_that_is_masked_inside_a_short_result_is_erased(old, new, secret):
    assert state(play(with_result(old), with_result(new) + NEXT), secret) == (False, False)


def test_ids_by_position_under_a_window_are_ignored():
    chat = [("user" if i % 2 == 0 else "assistant", f"Message about topic{i}x") for i in range(15)]
    lists = [[Message(str(i), *each) for i, each in enumerate(chat[:end][-5:])] for end in range(1, 16, 2)]
    search = play(*lists)
    assert [state(search, f"topic{i}x") for i in range(10)] == [(True, True)] * 10


def test_repeated_phrases_that_move_on_replace_nothing():
    chat, lists = [user("Start job 1")], []
    for answer in ["Started", "ok", "ok", "The key is pelican", "ok", "ok", "ok"]:
        chat = [*chat, bot(answer), user("go on")]
        lists.append(chat[-5:])
    assert state(play(*lists), "pelican") == (True, True)


def test_an_empty_list_changes_nothing():
    chat = [user("The key is pelican"), bot("Noted it, 1"), user("Release on day 4"), bot("Day 4 it is")]
    later = [user("What about day 5?"), bot("Day 5 is free"), user("And day 6?")]
    assert state(play(chat, chat[2:], later), "pelican") == (True, True)
    assert state(play(chat, chat[2:], [], later), "pelican") == (True, True)


def test_a_message_may_be_edited_again_and_again():
    def chat(code, turns):
        more = [each for i in range(turns) for each in (bot(f"Answer {i}"), user(f"Question {i}"))]
        return [user("Hello, I am Ann"), bot("Hello Ann"), user(f"The door code is {code} now"), *more]

    lists = [chat(code, i + 1) for i, code in enumerate(["heron", "koala", "zebra", "pelican"])]
    assert state(play(*lists, lists[-1][-3:]), "pelican") == (True, True)


def test_ids_that_are_made_anew_beside_a_clock_do_not_copy_the_chat():
    chat = [("user" if i % 2 == 0 else "assistant", f"Message about topic{i}x") for i in range(11)]
    lists = [[*chat[:end], ("user", f"It is 10:{end:02}")] for end in range(1, 12, 2)]
    search = play(*([Message(uuid.uuid4().hex, *each) for each in listed] for listed in lists))
    assert json.dumps(list(search.store.export_chat("c"))).count("topic1x") == 1
