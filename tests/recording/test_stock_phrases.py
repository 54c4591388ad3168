"""Lists in which the same few words come again and again."""

import os
import random

import pytest

from history_search.host import SUMMARY

from .support import Chat, bot, summary, user, words


def prompts(messages):
    return [message for message in messages if message.role == "user"]


COMPACTIONS = {
    "a tail": lambda held, marker: [marker, *held[-3:]],
    "one prompt": lambda held, marker: [marker, held[-1]],
    "no tail": lambda held, marker: [marker],
    "the first prompt and a tail": lambda held, marker: [marker, prompts(held)[0], *held[-3:]],
    "prompts and a tail": lambda held, marker: [marker, *prompts(held[:-3])[-2:], *held[-3:]],
    "prompts before the summary": lambda held, marker: [*prompts(held)[-2:], marker],
    "the whole list": lambda held, marker: [*held, marker],
}


@pytest.mark.parametrize("seed", range(int(os.environ.get("HISTORY_SEARCH_SEEDS", 3))))
@pytest.mark.parametrize("keeps", COMPACTIONS)
def test_with_after_go_on_and_ok_do_not_blur_the_branch(keeps, seed):
    rng, chat = random.Random(seed), Chat()
    truth = held = [user("the task"), bot("ok")]
    head = chat.send(*held)
    states = [(truth, held, head)]
    for turn in range(24):
        if rng.random() < 0.15:
            truth, held, head = rng.choice(states)
        question = user("go on" if rng.random() < 0.4 else f"question{turn}x")
        truth, held = [*truth, question], [*held, question]
        head = chat.send(*held, after=head)
        if len(held) > 9 and all(message.role != SUMMARY for message in held[-7:]):
            held = COMPACTIONS[keeps](held, summary(f"So far {turn}"))
            head = chat.send(*held, after=head)
        answer = bot("ok" if rng.random() < 0.8 else f"answer{turn}x")
        truth, held = [*truth, answer], [*held, answer]
        head = chat.send(*held, after=head)
        assert chat.branch == words(truth)
        states.append((truth, held, head))


def test_a_tail_of_stock_phrases_goes_on_from_the_head_and_not_from_an_older_place():
    chat = Chat()
    held = [
        user("task"),
        bot("apple"),
        user("continue"),
        bot("banana"),
        user("cherry"),
        bot("damson"),
        user("continue"),
    ]
    chat.send(*held)
    chat.send(summary("s"), user("continue"), bot("ok"), user("next"))
    assert chat.branch == [*words(held), "ok", "next"]


def test_an_edit_early_in_a_long_run_of_the_same_answer():
    chat = Chat()
    held = [message for n in range(12) for message in (user(f"question{n}x"), bot("ok"))]
    chat.send(*held)
    chat.send(*held[:4], user("instead"))
    assert chat.branch == ["question0x", "ok", "question1x", "ok", "instead"]


def test_prompts_kept_by_a_summary_that_we_missed_follow_the_head():
    chat = Chat()
    chat.send(user("apple"), bot("banana"))
    chat.send(user("cherry"), summary("So far"), user("damson"))
    assert chat.branch == ["apple", "banana", "cherry", "damson"]
    assert chat.finds("banana") and not chat.finds("cherry")


def test_after_names_the_stock_phrase_that_a_window_was_cut_back_to():
    chat = Chat()
    whole = [user("task 1"), bot("Done."), user("task 2"), bot("Done."), user("task 3"), bot("step 3")]
    chat.send(*whole[:2])
    chat.send(*whole[1:4])
    cut_to = chat.store.branch("c").messages[-1].id
    chat.send(*whole[3:])
    chat.send(whole[3], user("task 4"), after=cut_to)
    assert chat.branch == [*words(whole[:4]), "task 4"]


def test_a_new_answer_between_two_equal_prompts_replaces_nothing():
    chat = Chat()
    whole = [user("task 1"), bot("step 1"), user("yes"), bot("step 2")]
    head = chat.send(summary("s"), after=chat.send(*whole))
    head = chat.send(summary("s"), user("yes"), after=head)
    chat.send(summary("s"), user("yes"), bot("step 3"), user("yes"), after=head)
    assert chat.branch == [*words(whole), "yes", "step 3", "yes"]


def test_a_regeneration_behind_a_summary_that_was_used_again_later():
    chat = Chat()
    whole = [user("task 1"), bot("Done."), user("go on"), bot("Done."), user("task 2"), bot("Done."), user("task 3")]
    head = chat.send(summary("s"), *whole[1:6], after=chat.send(*whole[:6]))
    chat.send(summary("s"), *whole[3:], after=head)
    chat.send(summary("s"), *whole[1:5], after=head)
    assert chat.branch == words(whole[:5])


def test_one_stock_phrase_does_not_lead_a_bare_list_to_an_abandoned_branch():
    chat = Chat()
    chat.send(user("task 1"), bot("step 1"), user("apple 2"), bot("ok"), user("task 3"))
    chat.send(bot("ok"), user("task 3"))
    chat.send(user("task 1"), bot("step 1"), user("task 4"), bot("ok"), user("task 5"))
    chat.send(bot("ok"), user("task 6"))
    assert not chat.finds("apple")


START = (user("apple"), bot("banana"))


@pytest.mark.parametrize(
    "unseen",
    [
        (*START, user("go on"), bot("elder"), user("fig"), bot("grape"), user("kiwi")),
        (*START, user("elder"), bot("fig"), user("go on"), bot("ok"), user("kiwi"), bot("lemon"), user("mango")),
        (user("elder"), bot("ok"), user("kiwi")),
    ],
    ids=["after the first exchange", "after other turns", "in answer to another prompt"],
)
def test_a_tab_that_we_never_saw_does_not_join_the_last_by_a_phrase(chat, unseen):
    chat.send(*START, user("cherry"), bot("damson"), user("go on"))
    chat.send(*START, user("cherry"), bot("damson"), user("go on"), bot("ok"))
    chat.send(*unseen)
    assert chat.hidden("cherry damson") == ""


def test_a_token_of_an_erased_chat_does_not_join_the_new_one_by_two_phrases(chat):
    chat.send(*START, user("go on"), bot("ok"))
    chat.send(user("go on"), bot("ok"), user("kiwi"), after="erased@3")
    assert chat.branch == ["go on", "ok", "kiwi"]


def test_a_pinned_prompt_may_be_the_phrase_with_which_the_window_begins(chat):
    token = chat.send(user("go on"), bot("apple"), user("go on"), bot("banana"))
    token = chat.send(user("go on"), bot("banana"), user("cherry"), after=token)
    chat.send(user("go on"), user("cherry"), bot("damson"), user("elder"), after=token)
    assert chat.hidden("apple banana") == "apple banana"


def test_a_changed_prompt_and_a_cut_are_not_a_window_that_ends_in_the_same_phrase(chat):
    token = chat.send(user("apple"), bot("ok"), user("cherry"), bot("ok"))
    chat.send(user("private"), bot("ok"), user("kiwi"), after=token)
    assert chat.branch == ["private", "ok", "kiwi"]


def test_of_equal_answers_a_request_holds_the_latest(chat):
    held = (user("code 1111"), bot("ok"), user("code 4111"), bot("ok"), user("cherry"), bot("damson"), user("kiwi"))
    chat.send(*held, sent=(user("code [gone]"), bot("ok"), user("kiwi")), after=chat.send(*held[:-1]))
    assert chat.hidden("1111 4111") == "1111"
