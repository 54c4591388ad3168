"""Where a list goes on from."""

import logging
from dataclasses import replace

import pytest

from history_search import (
    HistorySearch,
    InvalidInput,
    Message,
    ToolCall,
)
from history_search.host import EARLIER, Integration

from .support import PAST, Chat, bot, call, result, summary, user, words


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


def test_a_result_put_before_a_recorded_one_is_not_lost(chat):
    chat.send(user("apple"), call("1"), result("2", "plum"))
    chat.send(user("apple"), call("1"), result("1", "pear"), result("2", "plum"), bot("banana"))
    assert chat.branch == ["apple", "call", "plum", "pear", "banana"]  # In the order in which the model got them.


def test_an_apps_source_is_compared_with_the_view_and_not_written(chat):
    chat.store.append("c", [Message(str(at), m.role, m.parts) for at, m in enumerate(PAST)])

    class Source:
        branch = chat.store.branch

    chat.search = HistorySearch(Source())
    chat.send(PAST[0], PAST[3])
    assert [word for word in words(PAST) if chat.finds(word)] == ["banana", "cherry"]
    assert chat.stored == 5


FRUIT = "apple banana cherry damson elder fig grape"


@pytest.mark.parametrize("acknowledgement", ["Ok.", "Got it. Thanks for the additional context!"])
@pytest.mark.parametrize("tail", [0, 2])
def test_a_fixed_acknowledgement_does_not_take_the_list_back_to_an_earlier_summary(chat, acknowledgement, tail):
    held, text = [], None
    for n in range(5):
        held += [user(f"code{n}x"), bot(f"Noted as entry {n}.")]
        chat.send(*held, summary=text)
        text = f"Summary {n}"
        held = [user(text), bot(acknowledgement), *held[len(held) - tail :], user(f"Question {n}?"), bot(f"Answer {n}")]
        chat.send(*held, summary=text)
    assert [n for n in range(5) if chat.finds(f"code{n}x")] == list(range(4 if tail else 5))


@pytest.mark.parametrize(
    "joined",
    ["{}\n\nfig", "So far: {} fig", "<summary>\n{}\n</summary>\nfig", "fig\n\n## Summary\n{}", "fig\n[So far: {}]"],
)
def test_a_prompt_that_shares_a_message_with_the_summary_is_recorded(chat, joined):
    chat.send(*PAST[:4])
    chat.send(user(joined.format("About fruit.")), bot("grape"), summary="About fruit.")
    assert chat.branch == [*words(PAST[:4]), "fig", "grape"]
    assert chat.hidden(FRUIT) == "apple banana cherry damson"


@pytest.mark.parametrize("named", [["one", "two"], "two"])
def test_summaries_may_pile_up(chat, named):
    chat.send(*PAST[:2])
    chat.send(bot("one"), *PAST[2:4], summary="one")
    chat.send(bot("one"), bot("two"), PAST[4], summary=named)
    assert [word for word in chat.branch if word != "one"] == words(PAST)


def test_a_summary_that_is_not_text_is_refused(chat):
    with pytest.raises(InvalidInput, match="summary must be"):
        chat.send(*PAST, summary={"text": "So far"})


def test_after_names_the_tab_whose_chat_a_summary_stands_for(chat):
    first_tab = chat.send(*PAST[:2], user("fig"))
    chat.send(*PAST[:2], user("grape"))
    chat.send(summary("s"), user("next"), after=first_tab)
    assert chat.hidden(FRUIT) == "apple banana fig"


def test_a_bare_list_that_fits_two_tabs_shows_only_what_both_have(chat):
    for word in ("fig", "grape"):
        chat.send(*PAST[:2], user(word))
        chat.send(*PAST[:2], user(word), bot("ok"), user("go on"))
    chat.send(bot("ok"), user("go on"), bot("hazel"))
    assert chat.hidden(FRUIT) == "apple banana"


def test_a_summary_after_a_regeneration_stands_for_the_new_answer(chat):
    chat.send(*PAST[:2])
    chat.send(PAST[0], bot("fig"))
    chat.send(summary("s"), user("next"))
    assert chat.hidden(FRUIT) == "apple fig"


@pytest.mark.parametrize("names", ["the last turn", "the last message that stays"])
@pytest.mark.parametrize("pinned", [(), PAST[:1]])
def test_after_places_an_edit_of_the_oldest_prompt_in_a_window(chat, names, pinned):
    chat.send(*PAST[:2])
    heads = {"the last message that stays": chat.store.branch("c").messages[-1].id}
    chat.send(*PAST[:4])
    heads["the last turn"] = chat.send(*pinned, *PAST[2:4])
    chat.send(*pinned, user("fig"), after=heads[names])
    assert chat.branch == ["apple", "banana", "fig"]


def test_after_joins_a_list_that_shares_nothing(chat):
    chat.send(user("fig"), bot("grape"), after=chat.send(*PAST[:4]))
    assert chat.hidden(FRUIT) == "apple banana cherry damson"


def test_an_after_that_the_chat_lacks_is_ignored(chat):
    chat.send(*PAST)
    chat.send(*PAST[2:], after="of another chat")
    assert chat.hidden(FRUIT) == "apple banana"


def test_a_token_of_a_forgotten_chat_does_not_lead_into_its_new_life(chat):
    old = chat.send(user("apple"), bot("Done."))
    chat.store.forget("c")
    chat.send(user("banana"), bot("cherry"), user("damson"), bot("Done."))
    chat.send(user("apple"), bot("Done."), user("fig"), after=old)
    assert chat.hidden(FRUIT) == ""


def test_ids_tell_two_branches_with_the_same_last_words_apart(chat):
    def ending(run):
        return bot("ok", run), user("go on", run)

    chat.send(user("apple", "1"), *ending("1"))
    for run in range(2, 14):
        chat.send(user("banana", str(run)), *ending(str(run)))
    chat.send(summary("s"), *ending("1"))
    assert chat.hidden(FRUIT) == "apple"


def test_the_same_words_under_a_new_id_are_a_new_message(chat):
    chat.send(user("apple", "a"), bot("ok", "b"), user("go on", "c"))
    chat.send(summary("s"), user("go on", "d"))
    assert chat.branch == ["apple", "ok", "go on", "go on"]


def test_ids_that_change_with_each_list_are_not_trusted(chat):
    texts = [f"This is message {n}" for n in range(12)]
    for stop in range(3, 13, 2):
        chat.send(*((bot if n % 2 else user)(texts[n], f"{stop}-{n}") for n in range(max(stop - 6, 0), stop)))
    assert (chat.branch, chat.stored) == (texts[:11], 11)


def test_messages_that_were_appended_under_the_hosts_ids_are_known(chat):
    appended = [user("apple", "a"), Message("b", "assistant", [ToolCall("look", {"q": "x"}, call_id="1")])]
    chat.store.append("c", appended)
    chat.send(*appended, result("1", "banana"))
    assert chat.stored == 3


@pytest.mark.parametrize("window", [3, 9, 1000])
@pytest.mark.parametrize("place", ["first", "first, acknowledged", "before the prompt", "last"])
def test_a_clock_that_the_host_adds_to_each_request_does_not_restart_or_double_the_chat(chat, place, window):
    held = []
    for n in range(30):
        held.append(user(f"question{n}x"))
        clock, recent = user(f"It is now 10:{n:02}"), held[-window:]
        lists = {
            "first": [clock, *recent],
            "first, acknowledged": [clock, bot("Understood."), *recent],
            "before the prompt": [*recent[:-1], clock, recent[-1]],
            "last": [*recent, clock],
        }
        chat.send(*lists[place])
        held.append(bot(f"answer{n}x"))
    assert [word for word in chat.branch if word.endswith("x")] == words(held[:-1])
    assert chat.stored - len(chat.store.branch("c").messages) <= 10
    assert chat.finds("question0x") == (window < 1000)


def test_the_end_of_a_list_is_recorded_only_if_it_continues_the_record(chat):
    held = [message for n in range(20) for message in (user(f"question{n}x"), bot(f"answer{n}x"))]
    chat.send(*held[:20])
    assert (chat.send(EARLIER, *held[24:]), chat.stored) == (None, 20)
    chat.send(EARLIER, *held[10:])
    assert chat.branch == words(held)


def test_a_summary_of_messages_that_were_never_recorded_is_said_to_be_one(chat):
    for held in ([summary("s")], [summary("s"), *PAST[:2]], [summary("t"), *PAST[1:3]]):
        chat.send(*held)
        assert "not recorded" in chat.tool("zebra")
    assert chat.search.search("c", "zebra").status == "no_match"
    assert "not recorded" in chat.search.search("c", "apple").text
    chat.send(user("fig"))
    assert chat.search.search("c", "zebra").status == "not_compacted"


def test_old_messages_that_are_loaded_late_fill_in_what_was_not_recorded(chat):
    past = [Message(f"m{at}", message.role, message.parts) for at, message in enumerate(PAST)]
    head = chat.send(summary("s"), *past[3:])
    chat.send(*past)
    chat.send(summary("s"), *past[3:], bot("fig", "m5"), after=head)
    assert chat.hidden(FRUIT) == "apple banana cherry"
    assert "not recorded" not in chat.tool("apple")


def test_a_chat_with_many_forks_is_read_right_after_each_change(address):
    chat, held = Chat(address), []
    for n in range(120):
        held.append(user(f"question{n}x"))
        chat.send(*held[-5:], bot(f"abandoned{n}x"))
        held.append(bot(f"answer{n}x"))
        chat.send(*held[-5:])
    assert chat.branch == words(held)
    chat.store.close()


def test_an_exchange_that_is_repeated_under_new_ids_is_new(chat):
    def exchange(n):
        return user("Look it up", f"p{n}"), Message(f"c{n}", "assistant", call("call_0").parts)

    head = chat.send(user("apple", "a"), bot("banana", "b"), *exchange(0), result("call_0", "cherry"))
    chat.send(user("apple", "a"), summary("s"), *exchange(1), after=head)
    assert chat.finds("cherry") and chat.stored == 7


@pytest.mark.parametrize("id", ["", "item_1"])
def test_prompts_kept_before_a_known_summary_are_those_said_before_it(chat, id):
    kept = (user("apple"), user("go on"), Message(id, "summary", "s"))
    chat.send(user("apple"), bot("banana"), user("go on"), bot("cherry"))
    chat.send(*kept, user("damson"), bot("elder"), user("go on"), bot("fig"))
    chat.send(*kept, user("grape"))
    assert chat.branch == ["apple", "banana", "go on", "cherry", "grape"]


def test_an_emptied_list_shows_nothing(chat):
    chat.send(after=chat.send(*PAST))
    assert not chat.finds("apple")


def test_an_edited_prompt_is_answered_again_after_the_turn_that_it_replaced(chat):
    whole = [(bot if n % 2 else user)(f"Port 111{n}", f"m{n}") for n in range(8)]
    chat.send(*whole)
    window = [summary("s"), user("Port 1110"), user("Port 1112"), *whole[3:]]
    head = chat.send(*window)
    edited = [*window[:-2], user("Port 2222", "edit")]
    chat.send(*edited, bot("Port 3333", "first try"), after=head)
    chat.send(*edited, after=head)
    assert chat.branch == [*words(whole[:6]), "Port 2222"]


def test_a_call_with_a_repeated_id_does_not_lead_to_the_branch_that_had_it_first(chat):
    chat.send(user("task 1"), bot("apple"), user("task 2"), call("call_0"), result("call_0", "banana"))
    chat.send(user("task 1"))
    chat.send(user("task 1"), call("call_0"), result("call_0", "cherry"))
    assert chat.branch == ["task 1", "call", "cherry"]


@pytest.mark.parametrize("has_ids", [False, True])
def test_a_deletion_in_a_tab_that_is_taken_up_again_is_read_against_that_tabs_own_list(chat, has_ids):
    texts = "apple banana cherry damson elder fig grape kiwi lemon mango".split()
    held = [(bot if at % 2 else user)(text, text * has_ids) for at, text in enumerate(texts)]
    chat.send(*held)
    chat.send(summary("s"), *held[8:], user("melon", "melon" * has_ids))
    chat.send(*held[:4], *held[6:], user("olive", "olive" * has_ids))
    assert chat.hidden("elder fig melon") == ""


def test_turns_that_nobody_tracked_after_a_known_summary_are_an_edit_and_not_a_window(chat):
    chat.send(*PAST)
    chat.send(summary("s"), *PAST[2:])
    chat.send(summary("s"), user("fig"), bot("grape"), user("kiwi"))
    assert chat.hidden("apple cherry elder") == "apple"


def test_a_prompt_that_stays_between_a_dropped_start_and_a_new_answer_is_known(chat):
    head = chat.send(*PAST)
    head = chat.send(summary("s"), *PAST[2:], bot("fig"), after=head)
    chat.send(summary("s"), PAST[4], bot("grape"), user("kiwi"), after=head)
    assert chat.hidden("cherry elder fig") == "cherry"


def test_a_window_may_keep_only_the_first_prompt_and_the_calls_that_answer_the_last(chat):
    head = chat.send(*PAST[:3])
    chat.send(PAST[0], call("1"), result("1", "fig"), after=head)
    assert chat.hidden("banana cherry") == "banana cherry"


def test_a_first_answer_that_is_regenerated_under_a_stale_token_abandons_what_followed(chat):
    head = chat.send(*PAST[:3])
    chat.send(PAST[0], after=head)
    chat.send(PAST[0], call("1"), result("1", "fig"), after=head)
    assert chat.hidden("banana cherry") == ""


def test_a_tab_from_before_a_chat_was_forgotten_does_not_find_its_new_life(chat):
    head = chat.send(*PAST)
    chat.store.forget("c")
    chat.send(user("fig"), bot("grape"), user("kiwi"))
    chat.send(summary("s"), user("lemon"), after=head)
    assert chat.hidden("fig grape kiwi") == ""


def test_a_list_that_cannot_be_the_next_turn_is_an_edit_and_not_a_window(chat):
    token = chat.send(summary("s"), *PAST[2:4], after=chat.send(*PAST[:4]))
    chat.send(summary("s"), user("fig"), bot("grape"), user("kiwi"), after=token)
    assert chat.hidden(FRUIT) == "apple banana"


def test_an_edit_after_a_repeated_answer_is_not_a_window_that_pins_the_first_prompt(chat):
    token = chat.send(user("apple"), bot("ok"), user("cherry"), bot("ok"))
    chat.send(user("apple"), bot("ok"), user("fig"), after=token)
    assert chat.branch == ["apple", "ok", "fig"]


def test_a_deletion_after_a_repeated_answer_is_not_a_window(chat):
    held = (user("cherry"), bot("ok"), user("damson"), bot("ok"), user("elder"), bot("fig"))
    token = chat.send(*held, after=chat.send(*PAST[:2], *held))
    chat.send(*held[:2], *held[4:], user("grape"), after=token)
    assert chat.hidden(FRUIT) == "apple banana"


def test_a_list_from_before_a_summary_abandons_all_that_it_stood_for(chat):
    token = chat.send(PAST[2], summary("s"), after=chat.send(*PAST[:4]))
    chat.send(user("fig"), after=token)
    assert chat.branch == ["fig"]


@pytest.mark.parametrize("stays", [2, 4])
def test_a_prompt_that_a_summary_kept_may_be_deleted(chat, stays):
    token = chat.send(PAST[0], PAST[2], PAST[4], summary("s"), after=chat.send(*PAST))
    chat.send(PAST[0], PAST[stays], summary("s"), user("fig"), after=token)
    assert chat.hidden(FRUIT) == "banana damson"


def test_what_stands_before_a_known_summary_may_be_dropped_but_for_a_pinned_prompt(chat):
    token = chat.send(*PAST, summary("s"), after=chat.send(*PAST))
    chat.send(PAST[0], summary("s"), user("fig"), after=token)
    assert chat.hidden(FRUIT) == "banana cherry damson elder"


def test_a_summary_that_is_named_by_its_text_keeps_its_id(chat):
    chat.send(user("apple", "a"), bot("banana", "b"))
    chat.send(user("So far", "s1"), user("cherry", "c"), bot("damson", "d"), summary="So far")
    chat.send(user("So far", "s1"), user("cherry", "c"), bot("damson", "d"), user("elder", "e"), summary="So far")
    chat.send(user("So far", "s2"), user("elder", "e"), summary="So far")
    chat.send(user("So far", "s1"), user("fig", "f"), summary="So far")
    assert chat.hidden(FRUIT) == "apple banana"


def test_an_id_leads_back_to_its_tab_though_the_last_one_begins_with_the_same_pinned_prompt(chat):
    held = [(bot if at % 2 else user)(text, text) for at, text in enumerate(words(PAST))]
    chat.send(*held)
    chat.send(*held[:2], user("fig", "fig"))
    chat.send(held[0], held[4])
    assert chat.hidden(FRUIT) == "banana cherry damson"


def test_an_edit_after_the_first_answer_keeps_the_prompt_that_a_window_hid(chat):
    held = [(bot if at % 2 else user)(text, text) for at, text in enumerate(words(PAST))]
    chat.send(*held[:3])
    chat.send(*held[1:3])
    chat.send(held[1], user("fig", "fig"))
    assert chat.hidden(FRUIT) == "apple"


def test_a_host_that_hid_only_in_requests_may_begin_to_slide_its_own_list(chat):
    token = chat.send(*PAST[:3], sent=PAST[2:3], after=chat.send(*PAST[:2]))
    chat.send(call("1"), result("1", "fig"), after=token)
    assert chat.hidden(FRUIT) == "apple banana cherry"


def test_a_notice_in_a_tab_that_we_never_saw_does_not_stand_for_the_last_tab(chat):
    chat.send(*PAST)
    chat.send(
        summary("1 result cleared"), *PAST[:2], user("fig"), bot("grape"), user("kiwi"), bot("lemon"), user("mango")
    )
    assert chat.hidden(FRUIT) == ""


def test_a_prompt_is_known_between_a_deletion_and_a_changed_answer(chat):
    token = chat.send(*PAST[:4])
    held = (PAST[0], PAST[2], bot("private"), user("kiwi"))
    chat.send(*held, sent=held[2:], after=token)
    assert chat.stored == 6 and chat.finds("cherry")


def test_one_repeated_prompt_does_not_place_a_list_that_is_several_turns_on(chat):
    chat.send(*PAST[:4], user("run the tests"))
    chat.send(user("run the tests"), bot("grape"), user("hazel"), bot("kiwi"), user("lime"))
    assert chat.hidden("apple damson") == ""


def test_dropped_calls_that_come_back_are_known_after_a_message_that_was_sent_late(chat):
    host = Integration(chat.search).chat("c")
    start, calls, end = PAST[:3], (call("1", "pear"), result("1", "plum")), (bot("damson"), user("elder"))
    host.request([*start, *calls, *end], [start[0], start[2], *calls, *end])
    host.request([*start, *end], [*start, *end])
    host.request([*start, *calls, *end], [*start, *calls, *end])
    assert chat.stored == 7


def test_a_summary_that_takes_a_calls_id_leaves_the_call_known_by_its_words(chat):
    def turn(n):
        return [user(f"ask{n}x", f"u{n}"), replace(call("0"), id=f"c{n}"), replace(result("0", "ok"), id=f"r{n}")]

    token = chat.send(*PAST[:2], *turn(1), bot("cherry", "a1"), *turn(2))
    chat.send(replace(summary("s"), id="c2"), call("0"), turn(2)[-1], bot("fig", "a2"), after=token)
    assert chat.hidden("cherry ask2x") == "cherry ask2x"


def test_one_message_after_a_new_summary_says_which_tab_went_on(chat):
    chat.send(*PAST[:4])
    chat.send(*PAST[:3], bot("fig"))
    chat.send(summary("s"), PAST[3], user("grape"), bot("hazel"), user("kiwi"))
    assert chat.hidden("cherry fig") == "cherry"


@pytest.mark.parametrize("has_token", [True, False])
def test_a_window_may_pin_whichever_message_is_the_first_that_the_host_holds(chat, has_token):
    held = [*PAST[2:], bot("fig"), user("grape")]
    token = chat.send(*held, after=chat.send(*PAST))
    chat.send(held[0], held[-1], call("1"), result("1", "hazel"), after=token if has_token else None)
    assert chat.hidden("apple cherry damson elder fig") == "apple damson elder fig"


def test_what_goes_after_the_first_message_between_two_turns_was_deleted(chat):
    held = [*PAST[2:], bot("fig"), user("grape")]
    token = chat.send(*held, after=chat.send(*PAST))
    chat.send(held[0], held[-1], bot("hazel"), user("kiwi"), after=token)
    assert chat.hidden("apple damson elder fig") == "apple"


def test_a_list_without_the_prompt_that_the_host_pins_is_no_window(chat):
    token = chat.send(PAST[0], PAST[4], bot("fig"), after=chat.send(*PAST))
    chat.send(user("private"), user("grape"), after=token)
    assert chat.branch == ["private", "grape"]


def test_an_edit_after_a_summary_to_the_words_of_the_last_prompt_is_no_compaction(chat):
    token = chat.send(summary("s"), *PAST[2:], after=chat.send(*PAST[:3]))
    chat.send(summary("s"), PAST[4], after=token)
    assert chat.hidden("apple cherry damson") == "apple"


def test_a_window_that_has_passed_erases_nothing_though_an_answer_is_much_like_the_last(chat):
    answer = "Your order {} is confirmed, and it will leave our warehouse tomorrow morning with the first van."
    token = chat.send(user("apple"), bot(answer.format("walrus")))
    chat.send(user("grape"), bot(answer.format("narwhal")), after=token)
    assert chat.hidden("apple walrus") == "apple walrus"


def test_a_summary_in_the_words_of_an_abandoned_one_does_not_lead_back_to_that(chat):
    for prompt, id in (("apple", "1"), ("grape", "2")):
        chat.send(user(prompt))
        chat.send(user(prompt), call(id), result(id, "ok"))
        chat.send(summary("s"), call(id), result(id, "ok"))
    assert chat.hidden("apple grape") == "grape"


def test_a_compaction_within_a_turn_stays_on_its_branch_though_another_had_the_same_summary_and_prompt(chat):
    for opening in (PAST[:2], PAST[2:4]):
        chat.send(*opening, user("go on"))
        chat.send(summary("s"), user("go on"))
        chat.send(summary("s"), user("go on"), bot("fig"))
    assert not chat.finds("apple")


@pytest.mark.parametrize(("prompt", "hidden"), [("read the notes", "banana"), ("yes", "banana damson")])
def test_a_bare_edit_to_the_words_of_a_hidden_prompt_goes_back_to_that_unless_it_is_one_word(chat, prompt, hidden):
    chat.send(*PAST[:2], user(prompt), *PAST[3:])
    chat.send(PAST[0], PAST[4], bot("fig"))
    chat.send(PAST[0], user(prompt))
    assert chat.hidden("banana damson elder") == hidden


def test_one_repeated_prompt_does_not_take_a_new_chat_to_an_older_turn(chat):
    chat.send(*PAST[:2], user("go on"))
    chat.send(*PAST[:2], user("go on"), bot("damson"), *PAST[2:])
    chat.send(*PAST[:2], user("grape"))
    chat.send(user("go on"), bot("fig"), user("kiwi"))
    assert chat.branch == ["go on", "fig", "kiwi"]


def test_equal_calls_after_another_prompt_and_before_another_answer_are_chance(chat):
    calls = (call("0"), result("0", "[cleared]"), call("1"), result("1", "ok"))
    chat.send(user("apple"), call("0"), result("0", "banana"))
    chat.send(user("apple"), *calls, bot("cherry"))
    chat.send(user("grape"), *calls, bot("hazel"), user("kiwi"))
    assert not chat.finds("banana")


def test_equal_calls_after_a_replaced_prompt_are_known_if_the_chat_goes_straight_on(chat):
    chat.send(*PAST[:3])
    rest = (call("1"), result("1", "pear"), bot("ok"))
    chat.send(PAST[2], *rest)
    chat.send(user("private"), *rest, user("kiwi"))
    assert chat.hidden("apple cherry") == "apple"


def test_a_tab_is_found_by_its_last_answer_though_a_result_before_it_was_cleared(chat):
    start = (*PAST[:3], call("1"), result("1", "pear"), bot("fig"))
    chat.send(*start)
    start = (*start[:4], result("1", "[cleared]"), bot("fig"), user("grape"))
    chat.send(*start, bot("Done."))
    chat.send(*start)
    chat.send(*start, call("2"), result("2", "walrus"), bot("Done."))
    chat.send(*start, bot("Done."), user("kiwi"))
    assert chat.hidden("pear walrus") == "pear"


def test_a_hidden_message_that_comes_back_under_its_id_in_other_words_is_replaced(chat):
    held = [replace(message, id=f"m{at}") for at, message in enumerate(PAST)]
    chat.send(*held[:3])
    chat.send(*held[2:])
    chat.send(user("private", "m0"), *held[2:], bot("fig", "m5"), user("kiwi", "m6"))
    assert not chat.finds("apple")


@pytest.mark.parametrize("calls", [(), (call("1"), result("1", "fig"))])
def test_a_first_answer_does_not_lead_a_list_past_the_mask_that_the_last_turn_knows(chat, calls):
    opening = (user("apple"), *calls, bot("Done."))
    chat.send(*opening)
    chat.send(*opening, user("walrus and pear"), bot("ok"), sent=[user("private"), bot("ok")])
    held = (*opening[1:], user("walrus and plum"), bot("ok"), user("grape"), bot("hazel"), user("kiwi"))
    chat.send(*held, sent=held[-1:])
    assert not chat.finds("walrus")
