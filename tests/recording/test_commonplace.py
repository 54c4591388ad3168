"""Lists in which the same few words come again and again, and lists that are only the end of a history."""

import random

import pytest

from history_search.chat.messages import SUMMARY
from history_search.recording import EARLIER

from .test_lineup import Chat, bot, summary, user, words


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


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("keeps", COMPACTIONS)
@pytest.mark.parametrize("same_summary", [False, True])
def test_go_on_and_ok_do_not_blur_the_branch(keeps, same_summary, seed):
    """A summary that never changes needs the host's word on where the list goes on from, as frameworks give it."""
    rng, chat = random.Random(seed), Chat()
    states = [([], [])]
    truth, held = states[0]
    for turn in range(24):
        if not same_summary and rng.random() < 0.15:
            truth, held = rng.choice(states)
        question = user("go on" if rng.random() < 0.4 else f"question{turn}x")
        truth, held = [*truth, question], [*held, question]
        chat.send(*held)
        assert chat.branch == words(truth)
        if len(held) > 9 and all(message.role != SUMMARY for message in held[-7:]):
            held = COMPACTIONS[keeps](held, summary("So far" if same_summary else f"So far {turn}"))
            chat.send(*held, after=chat.tool.head_id if same_summary else None)
            assert chat.branch == words(truth)
        answer = bot("ok" if rng.random() < 0.8 else f"answer{turn}x")
        truth, held = [*truth, answer], [*held, answer]
        if same_summary:
            chat.send(*held, after=chat.tool.head_id)
        states.append((truth, held))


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


def test_the_end_of_a_list_is_recorded_only_if_it_continues_the_record():
    chat = Chat()
    held = [message for n in range(20) for message in (user(f"question{n}x"), bot(f"answer{n}x"))]
    chat.send(*held[:20])
    chat.send(EARLIER, *held[24:])
    assert (chat.tool.head_id, chat.stored) == (None, 20)
    chat.send(EARLIER, *held[10:])
    assert chat.branch == words(held)
