"""Lists that follow failed writes. The token says whether the chat only went on meanwhile."""

import pytest

from history_search import HistorySearch
from history_search.host import Integration

from .support import PAST, bot, call, result, summary, user, words

FRUIT = "apple banana cherry damson elder fig"
START = (*PAST, bot("fig"))


def turns(count):
    return [message for n in range(count) for message in (user(f"question{n}x"), bot(f"answer{n}x"))]


@pytest.mark.parametrize("keep", [1, 2, 5])
@pytest.mark.parametrize("pinned", [0, 1, 2])
def test_a_first_window_may_pass_the_whole_list_and_keep_its_opening(chat, pinned, keep):
    token, held = chat.send(*START), list(START)
    for message in turns(30):
        token = chat.miss(*held, message, after=token)
        held = [*START[:pinned], *[*held[pinned:], message][-keep:]]
        token = chat.miss(*held, after=token)
    assert len(token) < 64
    chat.send(*held, user("grape"), after=token)
    assert chat.hidden(FRUIT).split() == FRUIT.split()[pinned:]
    assert "recorded" in chat.tool("question3x")


@pytest.mark.parametrize("answer", ["fig", "banana"], ids=["distinct", "repeated"])
@pytest.mark.parametrize("was_window", [False, True])
def test_an_edit_after_the_pinned_messages_is_not_taken_for_a_window(chat, was_window, answer):
    token = chat.send(*PAST, bot(answer))
    if was_window:
        token = chat.send(*PAST[:2], PAST[4], bot(answer), after=token)
    token = chat.miss(*PAST[:2], user("grape"), after=token)
    chat.send(*PAST[:2], user("grape"), bot("hazel"), user("kiwi"), after=token)
    assert not chat.finds("elder") and chat.finds("cherry") == was_window


def test_compactions_under_one_summary_text_lose_nothing(chat):
    token = chat.send(summary("s"), *START[4:], after=chat.send(*START))
    held = list(START[4:])
    for message in turns(3):
        held = [held[-1], message]
        token = chat.miss(summary("s"), *held, after=token)
    chat.send(summary("s"), *held, user("grape"), after=token)
    assert chat.hidden(FRUIT) == FRUIT


def test_a_window_that_begins_with_repeated_words_loses_nothing(chat):
    start = (user("apple"), bot("banana"), user("go on"), bot("cherry"))
    token = chat.miss(*start, user("go on"), after=chat.send(*start))
    token = chat.miss(user("go on"), bot("grape"), after=token)
    chat.send(user("go on"), bot("grape"), user("kiwi"), after=token)
    assert chat.hidden(FRUIT) == "apple banana cherry"


@pytest.mark.parametrize(
    "again",
    [(bot("ok"),), (call("1"), result("1", "3 passed"), bot("grape"))],
    ids=["the same answer", "the same call"],
)
def test_a_regeneration_that_repeats_words_abandons_the_first_try(chat, again):
    token = chat.send(user("apple"), call("1"), result("1", "banana"), bot("ok"))
    token = chat.miss(user("apple"), after=token)
    chat.send(user("apple"), *again, user("kiwi"), after=token)
    assert not chat.finds("banana")


def test_a_mask_of_a_pinned_prompt_keeps_what_the_summary_stands_for(chat):
    token = chat.send(user("card 4111"), bot("banana"))
    token = chat.miss(user("card ****"), bot("banana"), user("cherry"), after=token)
    chat.send(user("card ****"), summary("s"), bot("damson"), user("elder"), after=token)
    assert chat.hidden("4111 banana") == "banana"


def test_a_list_that_never_had_a_token_does_not_join_the_chat_by_its_words(chat):
    chat.send(user("apple"), bot("ok"), user("go on"), bot("banana"))
    chat.send(user("go on"), bot("ok"), user("go on"), after=chat.miss(user("go on")))
    assert chat.branch == ["go on", "ok", "go on"]


def test_a_history_that_was_emptied_stays_so_though_a_summary_follows(chat):
    emptied = Integration(__file__).chat("c", token=chat.send(*START))
    emptied.began_empty(erase=True)
    emptied.request([user("grape")], [user("grape")])
    chat.send(summary("s"), user("kiwi"), after=emptied.token)
    assert chat.branch == ["kiwi"] and chat.stored == 1


def test_a_result_that_waits_for_its_first_recorded_request_may_have_been_cleared(chat):
    token = chat.miss(*START, user("grape"), after=chat.send(*START))
    held = [*START, user("grape"), call("1"), result("1", "[cleared]"), bot("hazel")]
    recovered = Integration(chat.search).chat("c", token=token)
    recovered.observe(held)
    recovered.request([*held, user("kiwi")], [*held, user("kiwi")])
    assert chat.branch[:7] == [*words(START), "grape"] and "recorded" in recovered.tool("walrus")


def test_a_list_that_has_only_grown_is_no_window(chat):
    token = chat.miss(*PAST[:3], after=chat.send(*PAST[:2]))
    chat.send(PAST[0], bot("private"), *PAST[2:], after=token)
    assert chat.branch == ["apple", "private", "cherry", "damson", "elder"]


@pytest.mark.parametrize("trail", ["...", "a.b.0", "a.b.99999999999", "abc.abc.7", "."])
def test_a_damaged_trail_says_nothing(chat, trail):
    token = chat.miss(*PAST[2:], after=f"{chat.send(*PAST[:4])}~missed{trail}")
    chat.send(*PAST[2:], after=token)
    assert chat.hidden(FRUIT) == "apple banana"


def test_a_regeneration_under_a_new_notice_is_no_compaction(chat):
    token = chat.miss(summary("1 cleared"), *PAST[:3], after=chat.send(summary("1 cleared"), *PAST[:4]))
    chat.send(summary("2 cleared"), *PAST[:3], call("1"), result("1", "fig"), after=token)
    assert chat.branch == ["apple", "banana", "cherry", "call", "fig"]


@pytest.mark.parametrize("turns_first", [0, 2])
def test_an_edit_is_not_forgotten_when_a_summary_covers_it(chat, turns_first):
    token = chat.send(*START)
    for length in range(2 * turns_first):
        token = chat.miss(*START, *turns(turns_first)[: length + 1], after=token)
    token = chat.miss(*PAST[:2], user("grape"), after=token)
    token = chat.miss(*PAST[:2], user("grape"), bot("hazel"), user("kiwi"), after=token)
    chat.send(summary("s"), user("kiwi"), after=token)
    assert chat.hidden(FRUIT) == "apple banana"


def test_a_call_that_is_run_again_under_its_old_id_replaces_its_result(chat):
    token = chat.miss(user("apple"), after=chat.send(user("apple"), call("0"), result("0", "banana"), bot("ok")))
    chat.send(user("apple"), call("0"), result("0", "fine"), bot("ok"), user("kiwi"), after=token)
    assert not chat.finds("banana")


def test_a_change_and_a_deletion_are_not_taken_for_a_window(chat):
    token = chat.miss(*START, after=chat.send(*PAST[:4]))
    chat.send(user("private"), PAST[1], *START[4:], user("kiwi"), after=token)
    assert chat.hidden(FRUIT) == ""


def test_a_window_may_pass_the_prompt_within_its_turn(chat):
    token = chat.miss(*PAST[:3], after=chat.send(*PAST[:2]))
    rest = (PAST[0], call("1"), result("1", "grape"))
    chat.send(*rest, bot("hazel"), user("kiwi"), after=chat.miss(*rest, after=token))
    assert chat.hidden(FRUIT) == "banana"


def test_a_window_that_has_come_round_to_the_same_words_admits_the_gap(chat):
    same = (user("go on"), bot("ok"))
    token = chat.send(*same, after=chat.send(*PAST[:2], *same))
    for held in ((*same, user("grape")), (user("grape"), bot("hazel"), same[0]), same):
        token = chat.miss(*held, after=token)
    chat.send(*same, user("kiwi"), after=token)
    assert "recorded" in chat.tool("grape")


def test_equal_words_under_other_ids_do_not_turn_a_window_into_an_edit(chat):
    token = chat.send(user("go on", "1"), bot("apple", "2"))
    chat.send(user("go on", "5"), bot("banana", "6"), user("kiwi", "7"), after=f"{token}~missed")
    assert chat.finds("apple")


@pytest.mark.parametrize("first_result", ["pear", "[cleared]"])
def test_equal_calls_in_the_trail_do_not_cut_a_list_that_is_still_whole(chat, first_result):
    start = [user("apple"), call("0"), result("0", "pear"), bot("banana"), user("fig"), bot("lime")]
    later = [*turns(4), user("cherry"), call("0"), result("0", "plum"), bot("damson")]
    token = chat.miss(*start, *later, after=chat.send(*start))
    start[2], later[-4] = result("0", first_result), user("elder")
    host = Integration(chat.search).chat("c", token=chat.miss(*start, *later, user("kiwi"), after=token))
    host.request([*start, *later, user("kiwi")], [user("kiwi")])
    assert "> banana" in host.tool("banana")


def test_what_came_in_an_outage_before_a_repeated_prompt_is_stored(chat):
    token = chat.send(user("go on"), bot("banana"))
    held = (user("cherry"), bot("damson"), user("go on"), bot("fig"), user("kiwi"))
    token = chat.send(*held, after=chat.miss(user("lime"), bot("melon"), after=token))
    chat.send(*held, sent=held[-1:], after=token)
    assert chat.hidden("cherry damson") == "cherry damson"


def test_a_changed_prompt_from_an_outage_that_is_like_the_first_does_not_abandon_what_a_summary_covers(chat):
    token = chat.send(user("Summary of the plan: apple comes first."), *PAST[1:4])
    token = chat.miss(summary("s"), user("Summary of the plan: elder comes first."), bot("fig"), after=token)
    chat.send(summary("s"), user("Summary of the plan: that comes first."), bot("fig"), user("kiwi"), after=token)
    assert chat.finds("cherry")


def test_a_later_prompt_that_begins_like_an_abandoned_one_does_not_bring_that_back(chat):
    opening = "Summary of the plan: "
    chat.send(*PAST[:2], user(f"{opening}walrus comes first. {'Then the rest follows. ' * 20}"), bot("fig"))
    held = (*PAST[:2], *turns(2), user(f"{opening}see below."), bot("hazel"), user("kiwi"))
    chat.send(*held, sent=held[-1:], after=chat.tool.head_id)
    assert not chat.finds("walrus")


def test_a_regeneration_is_seen_though_the_trail_begins_with_the_words_of_the_abandoned_answer(chat):
    start = (user("apple"), bot("ok"), *turns(3), user("cherry"))
    token = chat.miss(*start, after=chat.send(*start, call("1"), result("1", "walrus"), bot("ok")))
    chat.send(*start, bot("ok"), user("kiwi"), after=token)
    assert not chat.finds("walrus")


def test_an_edit_in_a_long_list_is_no_window_though_an_early_answer_repeats_the_last(chat):
    opening = (user("apple"), call("0"), result("0", "pear"), bot("ok"))
    start = (*opening, *turns(3), user("cherry"), call("1"), result("1", "walrus"), bot("ok"))
    token = chat.miss(*start, after=chat.send(*start[:-1]))
    token = chat.miss(*opening, user("grape"), after=token)
    chat.send(*opening, user("grape"), bot("hazel"), user("kiwi"), after=token)
    assert chat.hidden("walrus cherry") == ""


def test_a_message_that_is_replaced_in_a_growing_list_cuts_nothing(chat):
    start = [user("apple"), call("0"), result("0", "pear"), bot("fig"), user("lime"), call("1"), result("1", "plum")]
    later = [bot("damson"), *turns(1), user("cherry"), call("2"), result("2", "ok"), call("3"), result("3", "ok")]
    token = chat.miss(*start, *later, after=chat.send(*start))
    start[6], later[3] = result("1", "[cleared]"), user("private")
    token = chat.miss(*start, *later, bot("hazel"), after=token)
    chat.send(*start, *later, bot("hazel"), user("kiwi"), after=token)
    assert chat.finds("plum")


def test_equal_words_after_a_shortened_first_prompt_are_known(chat):
    prompt = "The walrus is here. Log: {}. That is all."
    token = chat.send(user(prompt.format("pear and more " * 30)), *PAST[1:4])
    held = (user(prompt.format("[see above]")), PAST[1], *turns(1))
    token = chat.miss(*held[:2], *PAST[2:4], *held[2:], after=token)
    chat.send(*held, user("kiwi"), after=token)
    assert chat.hidden("pear banana") == "pear"


def test_an_answer_that_waits_for_its_first_recorded_request_may_have_been_shortened(chat):
    answer = "The fig is here. Log: {}. That is all."
    token = chat.miss(*PAST, after=chat.send(*PAST[:4]))
    held = [*PAST, bot(answer.format("walrus and more " * 30)), user("kiwi")]
    recovered = Integration(chat.search).chat("c", token=token)
    recovered.observe(held)
    recovered.request(held, [*PAST, bot(answer.format("[see above]")), user("kiwi")])
    assert "recorded" in recovered.tool("walrus")


def test_a_second_deletion_in_an_outage_is_no_window(chat):
    start, later = (*turns(3), user("walrus"), bot("fig")), [*PAST[:4], *PAST[:4], user("kiwi")]
    token = chat.miss(*start, later[0], after=chat.send(*start))
    token = chat.miss(start[0], *start[2:], *later[:3], after=token)
    token = chat.miss(start[0], *start[2:], *later[:-2], after=token)
    chat.send(start[0], *start[2:-2], *later, after=token)
    assert chat.hidden("walrus fig") == ""


def test_what_came_in_an_outage_is_no_load_that_takes_over_an_older_token(chat):
    chat.search = HistorySearch(chat.store, search_unsent=True)
    start = (user("go on"), call("1"), result("1", "apple"), bot("Done."))
    missed = (user("cherry"), bot("damson"))
    older = chat.miss(*start, missed[0], after=chat.send(*start))
    held = (summary("s"), *missed, user("go on"), call("2"), result("2", "fig"), bot("Done."), user("go on"))
    chat.send(*held, after=chat.miss(*start, *missed, user("go on"), after=older))
    chat.send(*start, *missed, user("kiwi"), after=older)
    assert chat.branch == [*words(start), "cherry", "damson", "kiwi"]


def test_an_id_keeps_what_stood_before_it_in_another_tab(chat):
    start = (user("apple", "1"), bot("banana", "2"))
    chat.send(*start)
    chat.send(start[1], user("cherry", "3"), bot("damson", "4"))
    chat.send(start[1], user("elder", "5"), bot("fig", "6"), user("kiwi", "7"))
    assert chat.hidden(FRUIT) == "apple"
