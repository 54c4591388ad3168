"""A changed message: a shortened copy hides its original, and any other replaces it."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from history_search import Attachment, HistorySearch, Message, Text, ToolCall, ToolResult
from history_search.host import Integration

from .support import PAST, bot, call, result, summary, user, words


@pytest.mark.parametrize("stub", ["[cleared]", "[Old tool result content cleared]", "tracking co… (truncated)"])
def test_a_cleared_result_stays_as_the_hidden_original(chat, stub):
    start = (user("apple"), call("1"), result("1", "tracking code QX-4471"))
    chat.send(*start)
    chat.send(*start[:2], result("1", stub), bot("banana"), user("cherry"))
    assert chat.finds("QX-4471") and not chat.finds("apple")
    chat.send(*start[:2], result("1", stub), bot("banana"), user("cherry"), bot("damson"), user("elder"))
    assert chat.finds("QX-4471") and chat.stored == 7


@pytest.mark.parametrize("arguments", [{}, {"q": ""}, "[cleared]"])
def test_a_calls_arguments_that_were_cleared_stay_searchable(chat, arguments):
    chat.send(user("apple"), call("1", "INV7731"), result("1", "ok"))
    cleared = Message("", "assistant", [ToolCall("look", arguments, call_id="1")])
    chat.send(user("apple"), cleared, result("1", "ok"), bot("banana"))
    assert chat.finds("INV7731")


def test_a_masked_result_does_not_come_back_raw_when_the_host_restores_it(chat):
    raw = (user("apple"), call("1"), result("1", "card 4111 ok"), bot("banana"), user("cherry"))
    head = chat.send(*raw, sent=(*raw[:2], result("1", "card ok"), *raw[3:]))
    head = chat.send(*raw[:2], result("1", "[cleared]"), *raw[3:], after=head)
    chat.send(*raw, sent=raw[4:], after=head)
    assert chat.finds("card") and not chat.finds("4111")


def test_one_of_two_results_in_a_message_is_hidden(chat):
    def both(first):
        return Message("", "user", [ToolResult("a", first, call_id="1"), ToolResult("b", "plum", call_id="2")])

    chat.send(user("apple"), call("1"), both("pear"))
    chat.send(user("apple"), call("1"), both("[cleared]"), bot("banana"))
    assert chat.finds("pear") and not chat.finds("plum")


def test_a_call_run_again_abandons_its_first_result(chat):
    chat.send(user("apple"), call("1"), result("1", "timeout on node seven"))
    chat.send(user("apple"), call("1"), result("1", "ok"))
    assert chat.branch == ["apple", "call", "ok"]


def test_content_replaced_under_its_id_wins_and_keeps_cleared_originals(chat):
    tail = (bot("banana", "b"), user("cherry", "c"))
    chat.send(user("apple", "a"), call("1"), result("1", "pear"), *tail)
    chat.send(user("apricot", "a"), call("1"), result("1", "[cleared]"), *tail)
    assert chat.branch == ["apricot", "call", "pear", "banana", "cherry"]
    assert chat.finds("pear")


def test_a_part_that_a_later_request_lacks_is_hidden_and_one_that_it_adds_is_not_stored(chat):
    held = (user("apple"), Message("", "assistant", [Text("banana"), Text("cherry")]), user("damson"))
    chat.send(*held)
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


ORIGINAL = "I kept the firewall rule and then moved the service to port 1111, as the notes from last week had asked."
START = (user("apple"), call("1"))
REST = (bot("banana"), user("cherry"))


@pytest.mark.parametrize(
    "stub",
    [
        "[tool result pruned]",
        "3 files removed",
        "Ask again if you need it.",
        "",
        "<output omitted>",
        {"result": "[cleared]"},
        "Tool output cleared to save space",
        "[104 characters of this tool result were removed by compaction. Call the tool again if you need them.]",
        "[результат очищен]",
        "[Trimmed: look output — 104 chars → 5 char preview]\nI kep...",
        "Tool result too large, the result of this tool call 1 was saved in the filesystem at this path: /a",
        "I kept the…",
        "I kept\n[clamped: removed 90 of 104 characters]\nasked.",
        "I kept...\n\n... [truncated: 90 chars removed] ...\n\n...asked.",
        "I kept…90 chars truncated…asked.",
        "I kept ... (90 more characters)",
        "[truncated] had asked.",
    ],
)
def test_a_result_that_gave_way_to_a_placeholder_in_any_words_hides_its_original(chat, stub):
    chat.send(*START, result("1", ORIGINAL))
    chat.send(*START, result("1", stub), *REST)
    assert chat.finds("1111") and chat.stored == 5


@pytest.mark.parametrize("make", [bot, user, lambda text: result("1", text)], ids=["answer", "prompt", "result"])
@pytest.mark.parametrize("rest", [(), REST], ids=["last", "in place"])
@pytest.mark.parametrize(
    "new",
    [
        "I kept the firewall rule... 2222 was truncated, as the notes from last week had asked.",
        "I kept the firewall rule and then moved",
        "[REDACTED]",
        "[removed]",
        *(ORIGINAL.replace("1111", mask) for mask in ("[removed]", "[omitted]", "****", "<PORT>", "2222", "…", "")),
    ],
)
def test_any_other_change_replaces_the_original(chat, make, rest, new):
    chat.send(*START, make(ORIGINAL), *rest)
    chat.send(*START, make(new), *rest)
    assert chat.branch == ["apple", "call", new, *words(rest)]
    chat.send(summary("s"))
    assert not chat.finds("1111")


@pytest.mark.parametrize("new", ["I removed the rule for port 2222.", "Scanning... port 2222 is open [truncated]"])
def test_a_text_that_gave_way_to_another_of_its_size_is_replaced(chat, new):
    chat.send(user("apple"), bot(ORIGINAL), user("cherry"))
    chat.send(user("apple"), bot(new), user("cherry"))
    assert chat.branch == ["apple", new, "cherry"]


@pytest.mark.parametrize(
    ("note", "is_in_request", "is_hidden"), [("…", False, True), ("", True, True), ("", False, False)]
)
def test_a_long_stretch_of_a_text_may_give_way_to_a_note_or_in_the_request_to_nothing(
    chat, note, is_in_request, is_hidden
):
    whole, cut = (
        (user("apple"), bot(ORIGINAL), user("cherry")),
        (user("apple"), bot(ORIGINAL[:24] + note), user("cherry")),
    )
    chat.send(*whole)
    chat.send(*whole if is_in_request else cut, sent=cut)
    assert chat.finds("1111") == is_hidden


def test_a_few_words_and_an_ellipsis_are_a_new_answer(chat):
    chat.send(user("apple"), bot(ORIGINAL))
    chat.send(user("apple"), bot("I kept…"))
    assert chat.branch == ["apple", "I kept…"]


def test_a_message_with_another_id_is_never_a_shortened_copy(chat):
    chat.send(user("apple"), bot(ORIGINAL, "first"))
    chat.send(user("apple"), bot("I kept [truncated]", "second"))
    assert not chat.finds("1111")


@pytest.mark.parametrize("opening", [(), (summary("s"),), PAST[:1]], ids=["window", "summary", "pinned"])
def test_a_mask_at_the_edge_of_a_window_replaces_the_original(chat, opening):
    chat.send(*PAST[:4], user("card 4111 ok"), bot("Noted card 1."), user("fig"))
    chat.send(*opening, user("card **** ok"), bot("Noted card 1."), user("fig"))
    assert chat.finds("damson") and not chat.finds("4111")


def test_a_mask_of_the_only_known_message_replaces_it(chat):
    head = chat.send(user("card 4111 ok"))
    chat.send(user("card **** ok"), bot("banana"), after=head)
    assert chat.branch == ["card **** ok", "banana"]


@pytest.mark.parametrize("was_stored", [False, True])
@pytest.mark.parametrize("mask", ["[REDACTED] has a walrus", "someone has a walrus", "[withheld]"])
@pytest.mark.parametrize("make", [user, lambda text: result("1", text)], ids=["prompt", "result"])
def test_a_mask_in_the_request_alone_is_never_undone(chat, make, mask, was_stored):
    held = (*START, make("Okonkwo has a walrus"), *REST)
    if was_stored:
        chat.send(*held)
    chat.send(*held, sent=(*START, make(mask), *REST))
    assert not chat.finds("Okonkwo")
    chat.send(*held, sent=REST)
    assert chat.finds(mask) and not chat.finds("Okonkwo")
    assert ("Okonkwo" in str(list(chat.store.export_chat("c")))) == was_stored  # The host has not erased it.


@pytest.mark.parametrize("stub", ["[see the archive]", "I kept the", ""])
@pytest.mark.parametrize("was_got", [False, True])
def test_a_result_that_is_cut_in_the_request_alone_is_found_only_if_the_model_got_it_whole(chat, stub, was_got):
    if was_got:
        chat.send(*START, result("1", ORIGINAL))
    chat.send(*START, result("1", ORIGINAL), *REST, sent=(*START, result("1", stub), *REST))
    assert chat.finds("1111") == was_got


def test_a_prompt_that_gains_a_reminder_in_the_request_is_in_view(chat):
    chat.send(*PAST, sent=(*PAST[2:4], user("elder\n\nIt is 10:00")))
    chat.send(*PAST, bot("fig"), sent=(*PAST[2:], bot("fig")))
    assert (chat.hidden("apple elder"), chat.stored) == ("apple", 6)


def test_a_new_version_is_read_only_on_its_own_branch(chat):
    shared = chat.send(*PAST)
    chat.send(*PAST[:2], user("fig"), *PAST[3:], after=shared)
    chat.send(*PAST, sent=PAST[4:], after=shared)
    assert chat.hidden("apple cherry fig") == "apple"


def test_a_message_that_a_hook_dropped_is_not_vouched_for_when_the_window_passes_it(chat, caplog):
    head = chat.send(*PAST[:4])
    held = (*PAST[:4], user("secret"), PAST[4])
    head = chat.send(*held, sent=PAST, after=head)
    chat.send(*held, bot("fig"), user("grape"), sent=[user("grape")], after=head)
    assert chat.hidden("apple secret elder") == "apple elder"
    assert "recorded" in chat.tool("secret") and caplog.text.count("search_unsent=True") == 1


def test_a_skipped_tool_is_not_stored_even_when_a_window_has_cut_off_its_call():
    search = HistorySearch("memory:", skip_tools=["look"])
    held = [user("apple"), call("1", "secret key"), result("1", "secret value"), *REST]
    search.track("c", held)
    search.track("c", [Message("", "tool", [ToolResult("", "secret value", call_id="1")]), *REST])
    assert "secret" not in str(list(search.store.export_chat("c")))


def test_the_words_of_a_forgotten_message_may_be_said_again(chat):
    held = (user("apple"), bot("banana"), user("code 4417"), bot("cherry"))
    chat.send(*held)
    chat.store.forget_message("c", chat.store.branch("c").messages[2].id)
    chat.send(*held, user("code 4417"))
    assert [message.role for message in chat.store.branch("c").messages][2:] == ["forgotten", "assistant", "user"]
    chat.send(*held[:2], user("code 9999"), bot("damson"))
    assert chat.branch == ["apple", "banana", "code 9999", "damson"]


def test_an_image_is_noted_with_the_words_that_it_came_with(chat):
    image = Message("", "user", [Attachment("image/png")])
    chat.send(user("apple"), image, bot("banana"), image, bot("cherry"))
    parts = [message.parts for message in chat.store.branch("c").messages]
    assert (parts[0], parts[2]) == ((Text("apple"), *image.parts), image.parts)


@pytest.mark.parametrize("masked", [{0}, {2}, {3}, {0, 2}, {0, 1}, {0, 1, 2, 3}])
def test_a_mask_of_a_prompt_that_was_kept_before_a_summary_replaces_it(chat, masked):
    prompts = [user(f"card {n}{n}{n}{n}") for n in range(4)]
    chat.send(*(message for n, prompt in enumerate(prompts) for message in (prompt, bot(f"answer{n}x"))))
    chat.send(*prompts, summary("s"))
    for n in sorted(masked):
        prompts[n] = user("card [REDACTED]")
        chat.send(*prompts, summary("s"), user("next"))
    assert chat.branch == [*(text for n in range(4) for text in (*words(prompts[n : n + 1]), f"answer{n}x")), "next"]


def test_a_response_in_the_view_is_no_mask_of_an_older_call_with_its_id(chat):
    held = (user("apple"), call("call_0", "walrus"), result("call_0", "pear"), *REST)
    chat.send(*held, sent=(*REST, call("call_0", "zebra")))
    assert chat.finds("walrus")


def test_a_mask_of_the_last_message_after_a_tail_of_stock_phrases_loses_nothing(chat):
    whole = (user("task 1"), bot("banana"), user("go on"), bot("Done."), user("go on"), bot("ok"), user("yes"))
    held = (summary("s"), whole[0], *whole[3:])
    head = chat.send(*held, bot("card 4111"), after=chat.send(*whole))
    chat.send(*held, bot("card [REDACTED]"), user("next"), after=head)
    assert chat.branch == [*words(whole), "card [REDACTED]", "next"]


def test_a_pinned_prompt_is_masked_in_a_list_that_was_also_cut(chat):
    whole = [(bot if n % 2 else user)(f"card {n}{n}{n}{n}") for n in range(9)]
    chat.send(*whole)
    chat.send(whole[0], summary("s"), *whole[5:])
    chat.send(user("card [REDACTED]"), summary("s"), *whole[5:8])
    assert chat.branch == ["card [REDACTED]", *words(whole[1:8])]


def test_a_mask_that_equals_a_hidden_one_replaces_its_own_original(chat):
    whole = [user("task 1"), bot("card [REDACTED]"), user("task 2"), bot("card 4111"), user("task 3")]
    chat.send(*whole)
    chat.send(whole[0], *whole[2:])
    chat.send(whole[0], bot("card [REDACTED]"), whole[4], bot("banana"))
    assert not chat.finds("4111") and chat.finds("2")


def test_a_masked_result_that_equals_a_hidden_one_under_the_same_call_id_replaces_its_original(chat):
    whole = [*START, result("1", "card [REDACTED]"), bot("step 1"), user("task 2"), call("1"), result("1", "card 4111")]
    chat.send(*whole)
    chat.send(*whole[5:], bot("step 2"))
    chat.send(call("1"), result("1", "card [REDACTED]"), bot("step 2"))
    assert not chat.finds("4111")


def test_a_first_prompt_whose_first_word_a_hook_replaces_later_is_still_that_prompt(chat):
    held = [user("walrus is the word, as in the notes from last week"), bot("banana"), user("cherry")]
    head = chat.send(held[0])
    chat.send(*held, sent=[user("something is the word, as in the notes from last week"), *held[1:]], after=head)
    assert chat.hidden("walrus") == ""


def test_a_masked_message_that_looks_like_the_first_prompt_is_not_vouched_for(chat):
    first, later = user("Please remember that the code is apple"), user("Please remember that the code is walrus")
    head = chat.send(first)
    sent = [user("Please remember that the code is apple pie"), user("cherry")]
    chat.send(first, bot("banana"), later, bot("fig"), sent[1], sent=sent, after=head)
    assert chat.hidden("walrus") == ""


def test_a_pinned_prompt_that_the_host_goes_on_to_hold_masked_replaces_no_other(chat):
    masked = user("[removed]")
    head = chat.send(*PAST, sent=[masked, *PAST[1:]])
    chat.send(summary("s"), masked, *PAST[3:], after=head)
    assert chat.hidden("apple banana cherry") == "banana cherry"


LOG = " ".join(f"row {n} of the build went well" for n in range(12))


@pytest.mark.parametrize("make", [user, lambda text: result("1", text)], ids=["prompt", "result"])
@pytest.mark.parametrize("at_once", [False, True])
def test_a_mask_in_any_words_beside_a_cut_replaces_the_original(chat, make, at_once):
    token = chat.send(*START, make(f"The code is walrus. Log: {LOG}. That is all."), *REST)
    if not at_once:
        token = chat.send(*START, make("The code is walrus. Log: (cut). That is all."), *REST, after=token)
        assert chat.finds("build")
    chat.send(*START, make("The code is (private). Log: (cut). That is all."), *REST, after=token)
    assert not chat.finds("walrus")


def test_a_text_with_another_value_is_no_shortened_copy(chat):
    token = chat.send(user("apple"), bot(f"I have placed order AB1234. Log: {LOG}."), user("cherry"))
    chat.send(user("apple"), bot("I have placed order AB1299."), user("cherry"), after=token)
    assert not chat.finds("AB1234")


def test_a_result_in_the_place_of_a_plain_mask_is_a_new_version(chat):
    token = chat.send(*START, result("1", "[REDACTED]"), *REST)
    token = chat.send(*START, result("1", "walrus"), *REST, after=token)
    chat.send(*REST, after=token)
    assert chat.finds("walrus")


@pytest.mark.parametrize("clock", [(), (user("It is 10:00"),)])
def test_a_late_mask_in_any_words_is_seen_beside_a_masked_prompt(chat, clock):
    token = chat.send(user("apple"), bot("code walrus"))
    held = (user("apple"), bot("code walrus"), user("name quokka"))
    chat.send(*held, sent=(bot("code (see the note)"), user("name (held back)"), *clock), after=token)
    assert chat.branch == ["apple", "code (see the note)", "name (held back)"]


def test_a_message_that_a_hook_drops_does_not_take_a_later_ones_mask(chat):
    held = (*PAST[:2], user("card 1111"), user("card 4111"))
    token = chat.send(*held, sent=(*PAST[:2], held[3]), after=chat.send(*PAST[:2]))
    chat.send(*held, *REST, sent=(*PAST[:2], user("card ****"), *REST), after=token)
    assert chat.branch == ["apple", "banana", "card ****", "banana", "cherry"]


def test_to_vouch_for_a_message_that_is_stored_masked_does_not_undo_the_mask(chat):
    chat.send(user("apple"), bot("banana"), user("card 4111"), sent=(user("apple"), bot("banana"), user("card ****")))
    token = chat.send(user("fig"), bot("grape"))
    chat.send(
        user("fig"), bot("grape"), user("card 4111"), bot("kiwi"), user("lemon"), sent=[user("lemon")], after=token
    )
    assert chat.finds("card") and not chat.finds("4111")


def test_a_change_that_is_seen_again_under_an_older_token_keeps_its_new_version(chat):
    token = chat.send(*PAST[:2], user("port 1111"), *REST)
    changed = (*PAST[:2], user("port 2222"), *REST)
    chat.send(*changed, after=token)
    chat.send(*REST, after=chat.send(*changed, after=token))
    assert chat.hidden("1111 2222") == "2222"


@pytest.mark.parametrize("compacted", [True, False])
def test_a_cut_that_the_host_goes_on_to_hold_replaces_unless_it_was_a_compaction(chat, compacted):
    whole, cut = ((user("apple"), bot(text), user("cherry")) for text in (ORIGINAL, ORIGINAL[:24]))
    run = Integration(chat.search).chat("c", token=chat.send(*whole, sent=cut, after=chat.send(*whole)))
    run.observe(cut, compacted=compacted)
    chat.send(*cut, *REST, after=run.token)
    assert chat.finds("1111") == compacted


def test_a_regeneration_after_a_change_of_the_oldest_answer_held(chat):
    token = chat.send(*PAST[1:4], after=chat.send(*PAST[:4]))
    chat.send(bot("fig"), PAST[2], after=token)
    assert chat.branch == ["apple", "fig", "cherry"]


def test_what_takes_the_place_of_a_withheld_prompt_is_not_vouched_for(chat):
    chat.send(*PAST[:2], user("Ann has a walrus"), bot("fig"), sent=(user("(private)"), bot("fig")))
    chat.send(*PAST[:2], user("Someone has a walrus"), bot("fig"), user("grape"), sent=[user("grape")])
    assert not chat.finds("walrus")


LOG = f"I looked at the log of the build. {ORIGINAL * 2} That is all."


def test_a_shortened_message_is_known_beside_a_deleted_one(chat):
    token = chat.send(*PAST[:3], bot("ok"), user(LOG), bot("ok"))
    chat.send(*PAST[:2], user(LOG.replace(ORIGINAL * 2, "[more]")), bot("ok"), user("kiwi"), after=token)
    assert chat.finds("1111")


def test_a_changed_message_beside_a_deleted_one_is_known_by_its_exact_time(chat):
    held = [*PAST, bot("fig")]
    held = [replace(it, created_at=datetime(2026, 1, 1, 0, 0, at, 5, UTC)) for at, it in enumerate(held)]
    chat.send(*held[:3], replace(held[4], parts="private"), held[5], user("kiwi"), after=chat.send(*held))
    assert chat.hidden("damson elder") == ""


def test_a_stretch_that_the_host_cuts_from_a_masked_message_is_gone(chat):
    token = None
    for text in (
        f"The number of the card is 4111 {ORIGINAL} That is all.",
        "The number of the card is 4111  That is all.",
    ):
        token = chat.send(user(text), *REST, sent=[user(text.replace("4111", "(number)")), *REST], after=token)
    assert not chat.finds("1111")


def test_a_result_that_first_came_withheld_is_found_once_the_model_has_got_it(chat):
    held = (*START, result("1", "code 1111"), *REST)
    token = chat.send(*held, after=chat.send(*held, sent=(*START, result("1", "see above"), *REST)))
    chat.send(*held, sent=REST, after=token)
    assert chat.finds("1111")


def test_two_masks_in_a_row_before_a_cut_both_replace(chat):
    token = chat.send(*PAST[:2], user("card 1111"), bot("card 4111"), user("elder"), bot("fig"))
    chat.send(*PAST[:2], user("card (number)"), bot("card ****"), user("kiwi"), after=token)
    assert chat.hidden("1111 4111") == ""


def test_a_withheld_prompt_is_not_vouched_for_when_it_looks_like_the_first(chat):
    held = (user("Use the port."), bot("banana"), user("card 4111"), bot("damson"), user("elder"))
    chat.send(*held, sent=(user("Held back."), *held[3:]))
    assert not chat.finds("4111")


def test_a_pinned_prompt_that_changed_in_an_outage_is_known_by_its_exact_time(chat):
    first = replace(user("card 4111"), created_at=datetime(2026, 1, 1, 0, 0, 0, 5, UTC))
    token = chat.miss(first, *PAST[1:], after=chat.send(first, *PAST[1:4]))
    token = chat.miss(summary("s"), first, PAST[4], bot("fig"), after=token)
    chat.send(summary("t"), replace(first, parts="private"), bot("fig"), user("kiwi"), after=token)
    assert not chat.finds("4111") and "recorded" in chat.tool("cherry")


def test_a_new_version_that_a_later_turn_stored_is_no_summary_of_a_deleted_neighbour(chat):
    first = chat.send(*PAST, bot("fig"))
    chat.send(*PAST[:4], user("private"), bot("fig"), user("kiwi"), after=first)
    chat.send(*PAST[:3], user("private"), bot("fig"), user("lime"), after=first)
    assert chat.hidden("damson elder") == ""


def test_a_mask_is_not_taken_for_the_shortened_copy_of_a_later_answer_that_begins_alike(chat):
    opening = "Summary of the plan: "
    token = chat.send(PAST[0], bot(f"{opening}4111 comes first."), PAST[2], bot(f"{opening}{ORIGINAL * 2}."))
    chat.send(PAST[0], bot(f"{opening}(held back for now) comes first."), PAST[2], after=token)
    assert chat.hidden("4111 1111") == ""


def test_going_back_to_an_earlier_turn_does_not_undo_a_hooks_mask(chat):
    held = (user("card 4111 expired"), *PAST[1:4])
    earlier = chat.send(*held)
    chat.send(*held, user("elder"), sent=(user("card **** expired"), *held[1:], user("elder")), after=earlier)
    token = chat.send(summary("s"), user("grape"), after=earlier)
    assert chat.hidden("4111 expired elder") == "expired"

    token = chat.send(*held, user("kiwi"), after=earlier)  # Here the model gets the original again.
    chat.send(*held, user("kiwi"), sent=[user("kiwi")], after=token)
    assert chat.finds("4111")


def test_a_result_that_was_only_vouched_for_is_replaced_by_the_form_in_which_it_is_first_sent(chat):
    held = (*START, result("1", "code 1111"), *REST)
    token = chat.send(*held, sent=REST[1:])
    assert chat.finds("1111")
    chat.send(*held, sent=(*START, result("1", "see above"), *REST), after=token)
    assert not chat.finds("1111") and "recorded" in chat.tool("code")


def test_a_changed_first_prompt_that_a_hook_withholds_is_not_vouched_for(chat):
    token = chat.send(user("my old card"), *REST)
    chat.send(user("my card 4111"), *REST, sent=(user("Held back."), *REST), after=token)
    assert not chat.finds("4111")


def test_a_gap_outlasts_the_first_request_for_the_messages_after_it(chat):
    host = Integration(chat.search).chat("c")
    host.request(PAST, PAST[4:])
    host.request([*PAST[2:], bot("fig"), user("kiwi")], [*PAST[2:], bot("fig"), user("kiwi")])
    assert "recorded" in host.tool("apple")


def test_a_cleared_result_that_the_host_restores_and_clears_in_the_request_is_still_found(chat):
    whole, cleared = ((*START, result("1", text), *REST) for text in ("code 1111", "see above"))
    chat.send(*whole, sent=cleared, after=chat.send(*cleared, after=chat.send(*whole)))
    assert chat.finds("1111")


def test_a_load_does_not_undo_a_hooks_mask(chat):
    held = (user("The walrus is 4111"), bot("fig"), user("kiwi"))
    chat.send(*held, sent=(user("The walrus is [REDACTED]"), *held[1:]))
    chat.send(*PAST[:4], *held)
    assert chat.branch == [*words(PAST[:4]), "The walrus is [REDACTED]", "fig", "kiwi"]
