"""One suite for every host: the real framework or SDK, its real compaction, and a scripted model.

The core scenarios are in `history_search.testing`. To load one framework only, see hosts/__init__.py.
"""

import asyncio
import contextlib
import itertools
import json
import logging
import os
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partialmethod
from pathlib import Path

import pytest

from history_search import INSTRUCTIONS, Branch, InvalidInput, Message, StoreUnavailable, open_store
from history_search.testing import NAME, REPLY_TAG, Call, Scenarios, Turn, chained, lookup, new_id, quoted, search
from history_search.tool.wording import WORDING

from .checks import NOT_COMPACTED, QUESTION, UNAVAILABLE, UNRECORDED, stored
from .hosts import adapters
from .hosts.base import shared_loop
from .hosts.loops import Loop
from .script import APP_PROMPT, ModelDown

MAIN = adapters("HOSTS")
ALL = [*MAIN, *adapters("VARIANTS")]
RECORDING = [kind for kind in MAIN if kind.records]
IN_PLACE = [kind for kind in MAIN if not kind.records]
KNOWING = [kind for kind in MAIN if kind.has_ids or kind.has_token or kind.erases_emptied]
ERASING = [kind for kind in KNOWING if kind.records]

REPORT = "Invoice INV7731 is overdue. " + "The other invoices of this customer were paid on time. " * 20

_turns = itertools.count()


def on(kinds, *needs, every_mode=False):
    """Run a test on those hosts that can do what it `needs`: steps, or ways to hide. Their modes take turns.

    With `every_mode`, a main adapter runs it in each. Its variants share that code, so theirs still take turns.
    """
    turn = next(_turns)

    def in_turn(kind):
        return kind.modes[turn % len(kind.modes)]

    kinds = [kind for kind in kinds if all(can(kind, need) for need in needs)]
    pairs = [
        (kind, mode) for kind in kinds for mode in (kind.modes if every_mode and kind in MAIN else [in_turn(kind)])
    ]
    return pytest.mark.parametrize(("kind", "mode"), pairs, ids=[f"{kind.__name__}-{mode}" for kind, mode in pairs])


def can(kind, need):
    return need not in kind.cannot if need in kind.STEPS else need in kind.can_hide


@pytest.fixture
def memory():
    with open_store("memory:") as store:
        yield store


@pytest.fixture
def worker(kind, mode, memory):
    """Makes a worker that compacts early. With `hooked`, it has a request hook."""

    def worker(hides=None, *, target=memory, hooked=False, **setup):
        setup = {"limit": 5, "hook_at": kind.hook_places[0] if hooked else None, **setup}
        return kind(target, mode, hides, **setup)

    return worker


def begin(host):
    """A chat that is past its greeting, which some frameworks never hide."""
    chat = host.chat()
    chat.say("Good morning")
    return chat


def tell_details(chat):
    chat.say("The staging server is 10.0.0.5", lookup("INV7731", "Paid by Okonkwo"), answer="Filed under zephyr")
    return {"10.0.0.5", "INV7731", "Okonkwo", "zephyr"}


def last_turn(chat):
    """A hook that sends the newest prompt and what follows it."""

    def hook(messages):
        prompts = [at for at, it in enumerate(messages) if "user" in [item.kind for item in chat.host.read(it)]]
        return messages[prompts[-1] :]

    return hook


def found_behind_a_window(chat, *words):
    chat.hook = chained(chat.hook, last_turn(chat))
    return chat.found(*words)


def reply_to(chat, query):
    return chat.say(new_id("Please look it up"), search(query)).replies[0]


def kept(chat):
    if not chat.host.records:
        assert chat.host.target.chat_ids() == []
        return ""
    return stored(chat.host.target, chat.host.stored_id(chat))


def is_kept_once(chat, words):
    return not chat.host.records or all(kept(chat).count(word) == 1 for word in words)


def assert_outlives_the_hosts_copy(chat, word):
    """A host that is read in place has no other copy, so there the reply must admit the gap."""
    reply = reply_to(chat, word)
    assert word in quoted(reply) if chat.host.records else UNRECORDED in reply


def append(chat, *texts):
    chat.edit(lambda messages: [*messages, *(chat.host.new_message("user", text) for text in texts)])


def warnings_in(caplog):
    records = [record for record in caplog.records if record.name.startswith("history_search")]
    return [record.getMessage() for record in records if record.levelno >= logging.WARNING]


@pytest.mark.parametrize("kind", MAIN)
class TestCore(Scenarios):
    @pytest.fixture(autouse=True)
    def choose(self, kind):
        self.host = quick(kind)


def quick(kind):
    class Quick(kind):
        __init__ = partialmethod(kind.__init__, limit=5)
        hook_places = kind.hook_places[-1:]  # A test below tries them all.

    return Quick


@pytest.mark.parametrize("kind", adapters("VARIANTS"))
@pytest.mark.parametrize(
    "scenario",
    [
        Scenarios.test_an_edit_abandons_what_stood_there,
        Scenarios.test_a_deleted_exchange_is_not_searched,
        Scenarios.test_what_a_hook_masked_cut_or_withheld_never_comes_back,
        Scenarios.test_the_chat_outlives_an_outage_and_the_reply_admits_the_gap,
    ],
)
def test_the_core_scenarios_on_which_a_variant_can_differ(kind, scenario):
    scenarios = Scenarios()
    scenarios.host = quick(kind)
    scenario(scenarios)


# Details come back


@on(ALL, every_mode=True)
def test_details_are_found_and_kept_once_with_no_warning(worker, caplog):
    chat = begin(worker())
    details = tell_details(chat)
    assert is_kept_once(chat, details), "the last answer is recorded when its run ends"
    chat.hide()
    assert chat.found(*details, "quokka", question="What about the quokka?") - {"quokka"} == details
    assert ("quokka" in quoted(chat.turn.replies[-1])) != ("quokka" in chat.turn.requests[0].text)
    assert is_kept_once(chat, details)
    assert not warnings_in(caplog)


@on(ALL, "compact_in_run")
def test_details_are_found_after_a_compaction_in_the_middle_of_a_run(worker):
    details = ["10.0.0.5", "INV7731", "Okonkwo"]
    steps = [lookup("INV7731", "Paid by Okonkwo"), *(lookup(f"page {n}", "Nothing here. " * 9) for n in range(5))]
    turn = worker().chat().say("Check 10.0.0.5", *steps, [search(detail) for detail in details])
    hidden = {detail for detail in details if detail not in turn.requests[-2].text}  # Some hosts keep the prompt.
    assert hidden >= {"INV7731", "Okonkwo"}
    assert {detail for detail, reply in zip(details, turn.replies, strict=True) if detail in quoted(reply)} == hidden


@on(MAIN, "window")
def test_messages_behind_a_sliding_window_are_found(worker):
    chat = begin(worker("window"))
    details = tell_details(chat)
    chat.hide()
    assert chat.found(*details) == details


@on(MAIN, "clear")
def test_a_cleared_result_is_found_and_its_visible_neighbours_are_not(worker):
    chat = worker("clear").chat()
    chat.say("Check 10.0.0.5", lookup("first", "Nothing new. " * 40 + "Paid by Okonkwo"))
    for n in range(3):
        chat.say(f"And page {n}?", lookup(f"page {n}", "Nothing new. " * 40))
    turn = chat.say("Who paid?", lookup("last", "Fresh"), search("10.0.0.5 Fresh"), search("Okonkwo"))
    assert "Okonkwo" not in turn.requests[1].text
    assert not quoted(turn.replies[0])
    assert "Okonkwo" in quoted(turn.replies[1])
    assert is_kept_once(chat, ["Okonkwo", "And page 1?"])


@on(MAIN, "replace")
def test_a_result_that_gave_way_to_the_apps_own_placeholder_is_found(worker):
    chat = worker("nothing").chat()
    chat.say("Check the invoices", lookup("invoices", REPORT))
    chat.say("Thanks a lot")
    chat.edit(chat.replacing(REPORT, "Old output, call the tool again if you need it."))
    assert_outlives_the_hosts_copy(chat, "INV7731")


@on(MAIN)
def test_a_result_that_is_later_sent_as_a_digest_is_found(worker):
    chat = worker("nothing", hooked=True).chat()
    chat.say("Check the invoices", lookup("invoices", REPORT))
    chat.hook = chat.replacing(REPORT, "Digest: 21 invoices, one of them late.")
    assert chat.found("INV7731") == {"INV7731"}


@on(MAIN)
def test_a_summary_that_the_apps_hook_writes_is_not_a_mask(worker):
    chat = worker("nothing", hooked=True).chat()
    chat.say("I want to book a table for Friday at the Walrus with voucher INV7731")
    chat.say("Somewhere by the window")
    summary = chat.host.new_message("user", "Summary: the user wants to book a table for Friday at the Walrus")
    chat.hook = lambda messages: [summary, *last_turn(chat)(messages)]
    assert chat.found("INV7731") == {"INV7731"}


@on(MAIN, "empty", "append")
def test_a_history_that_is_refilled_with_a_summary_and_its_tail_is_compacted(worker):
    chat = begin(worker("nothing"))
    chat.say("My locker is INV7731")
    length = len(chat.host.history(chat))
    chat.say("Lunch is at noon")
    tail = chat.host.history(chat)[length:]
    if chat.host.erases_emptied:
        chat.host.set_history(chat, [])
    chat.host.set_history(chat, [chat.host.new_message("user", "Summary so far: they chatted about a gym."), *tail])
    assert_outlives_the_hosts_copy(chat, "INV7731")


@on([kind for kind in MAIN if kind.has_token], "append")
def test_messages_from_outside_a_run_that_fill_the_window_keep_the_branch(worker):
    chat = begin(worker())
    chat.say("The parking spot is B12")
    append(chat, "The door code is tangerine", *(f"Step {n} is done" for n in range(6)))
    chat.hide()
    assert chat.found("B12") == {"B12"}
    reply = reply_to(chat, "door code")
    assert "tangerine" in reply or UNRECORDED in reply


@on(MAIN, "repeat_call_id")
def test_repeated_words_and_call_ids_are_each_stored_once(worker):
    chat = begin(worker())
    chat.host.same_summary = True
    words = [f"result{n}x" for n in range(3)]
    for word in words:
        chat.say("Once more, please", lookup("the same", f"It is {word} now", id="call_0"), answer="ok")
    chat.hide()
    assert chat.found(*words) == set(words)
    assert is_kept_once(chat, words)
    assert not chat.host.records or kept(chat).count("Once more, please") == 3


@on(RECORDING)
@pytest.mark.parametrize("where", ["first", "last"])
def test_a_message_that_a_hook_adds_to_each_request_does_not_copy_the_chat(worker, where):
    chat = worker("nothing", hooked=True).chat()

    def add_clock(messages):
        clock = chat.host.new_message("user", new_id("The time is now"))
        return [clock, *messages] if where == "first" else [*messages, clock]

    words = [f"word{n}x" for n in range(3)]
    chat.hook = add_clock
    for word in words:
        chat.say(f"Remember {word}")
    chat.hook = chained(last_turn(chat), add_clock)
    assert chat.found(*words) == set(words)
    assert is_kept_once(chat, words)


@on(ERASING, "replace")
def test_a_pinned_note_that_is_rewritten_each_turn_does_not_copy_the_chat(worker):
    chat = worker("nothing", hooked=True).chat()
    chat.say("Pinned note: 0 tasks are open")
    words = [f"word{n}x" for n in range(4)]
    for n, word in enumerate(words):
        chat.edit(chat.replacing(f"{n} tasks", f"{n + 1} tasks"))
        chat.say(f"Remember {word}")
    assert found_behind_a_window(chat, *words) == set(words)
    assert is_kept_once(chat, words)


# The tool returns only what the model got


@on(MAIN, every_mode=True)
def test_what_a_hook_masks_is_stored_once_and_masked_wherever_the_hook_stands(kind, mode, worker):
    for place in kind.hook_places[kind.modes.index(mode) :: len(kind.modes)] or kind.hook_places[:1]:  # Shared out.
        chat = worker("nothing", hook_at=place).chat()
        chat.hook = chained(chat.replacing("tangerine", "[CODE]"), chat.replacing("Paid by Okonkwo", "[confidential]"))
        turn = chat.say("The door code is tangerine", lookup("pay", "Paid by Okonkwo"))
        assert "[CODE]" in turn.requests[0].text and "[confidential]" in turn.requests[1].text
        assert turn.requests[0].instructions.count(INSTRUCTIONS[:40]) == 1
        assert found_behind_a_window(chat, "door", "tangerine", "Okonkwo") == {"door"}
        assert is_kept_once(chat, ["The door code is"])
        assert "tangerine" not in kept(chat) and "Okonkwo" not in kept(chat)


@on(MAIN)
def test_a_mask_holds_though_the_hook_builds_a_new_message(worker):
    chat = worker("nothing", hooked=True).chat()

    def rebuild(messages):
        return [chat.host.new_message("user", "The door code is [CODE]") if has_it(it) else it for it in messages]

    def has_it(message):
        return chat.holds(message, "tangerine")

    chat.hook = rebuild
    chat.say("The door code is tangerine")
    chat.say("The parking spot is B12")
    assert found_behind_a_window(chat, "B12", "door", "tangerine") == {"B12", "door"}
    assert is_kept_once(chat, ["The door code is"])
    assert "tangerine" not in kept(chat)


@on(MAIN, "append")
@pytest.mark.parametrize(
    "parts", [["Here you are\nCode: [CODE]\nSend it by post"], ["Here you are", "Send it by post"]]
)
def test_a_mask_holds_though_the_hook_joins_or_drops_parts(worker, parts):
    chat = begin(worker("nothing", hooked=True))
    raw = chat.host.new_message("user", "Here you are", "Code: tangerine", "Send it by post")
    chat.edit(lambda messages: [*messages, raw])
    safe = chat.host.new_message("user", *parts)
    chat.hook = lambda messages: [safe if chat.holds(it, "tangerine") else it for it in messages]
    chat.say("Did you get that?")
    assert found_behind_a_window(chat, "post", "tangerine") == {"post"}


@on(MAIN, "append")
@pytest.mark.parametrize("search_unsent", [False, True])
def test_a_message_that_a_hook_dropped_is_searched_only_if_the_app_vouches(worker, search_unsent, caplog):
    chat = begin(worker("nothing", hooked=True, settings={"search_unsent": search_unsent}))
    chat.hook = chat.dropping("Staff only")
    append(chat, "Staff only: the vault is in Tromso")
    chat.say("Go on")
    reply = reply_to(chat, "vault")
    if search_unsent:
        assert "Tromso" in reply and UNRECORDED not in reply and not warnings_in(caplog)
    else:
        assert "Tromso" not in reply + kept(chat) and UNRECORDED in reply


@on([kind for kind in MAIN if not kind.vouches])
def test_a_chat_older_than_the_library_does_not_bypass_the_apps_mask(worker, caplog):
    chat = worker("nothing", target=None, hooked=True).chat()
    chat.hook = chained(chat.replacing("tangerine", "[CODE]"), last_turn(chat))
    chat.say("The door code is tangerine")
    chat.host = worker("nothing", hooked=True)
    chat.say("The parking spot is B12")
    assert chat.found("B12") == {"B12"}
    reply = reply_to(chat, "door code")
    assert "tangerine" not in reply + kept(chat) and UNRECORDED in reply
    assert ["search_unsent" in warning for warning in warnings_in(caplog)] == [True]


@on(IN_PLACE)
def test_a_hooks_own_summary_is_not_taken_for_an_older_prompt(worker):
    chat = worker("nothing", target=None, hooked=True).chat()
    chat.say("The vault is in Tromso, code tangerine")
    chat.host = worker("nothing", hooked=True)
    chat.hook = lambda messages: [chat.host.new_message("user", "So far: small talk"), *last_turn(chat)(messages)]
    chat.say("Go on")
    chat.hook = chat.replacing("tangerine", "****")
    chat.say("Go on again")
    assert found_behind_a_window(chat, "Tromso", "tangerine", "small") == {"Tromso"}


@on(IN_PLACE)
@pytest.mark.parametrize("search_unsent", [False, True])
def test_an_older_answer_that_is_first_sent_shortened_is_found_in_that_form(worker, search_unsent):
    chat = worker("nothing", target=None).chat()
    chat.say("Check the invoices", answer=f"{REPORT}Signed by Okonkwo")
    chat.host = worker("nothing", hooked=True, settings={"search_unsent": search_unsent})
    chat.hook = chat.replacing(f"{REPORT[30:]}Signed by Okonkwo", "…")
    chat.say("Go on")
    expected = {"INV7731", "Okonkwo"} if search_unsent else {"INV7731"}
    assert found_behind_a_window(chat, "INV7731", "Okonkwo") == expected
    assert (UNRECORDED in chat.turn.replies[1]) != search_unsent


@on(IN_PLACE)
def test_a_hooks_summary_in_the_place_of_a_message_that_it_dropped_leaves_the_gap_admitted(worker):
    chat = begin(worker("nothing", hooked=True))
    append(chat, "Staff only: the vault is in Tromso")
    chat.hook = chat.dropping("Staff only")
    chat.say("Go on")
    chat.hook = lambda messages: [
        chat.host.new_message("user", new_id("Small talk")),
        *itertools.dropwhile(lambda it: not chat.holds(it, "Go on"), messages),
    ]
    chat.say("And on")
    reply = reply_to(chat, "vault")
    assert "Tromso" not in reply and UNRECORDED in reply


@on(IN_PLACE)
def test_deleting_an_exchange_keeps_what_its_requests_showed_of_other_messages(worker):
    chat = worker("nothing", hooked=True).chat()
    chat.say("The door code is tangerine")
    append(chat, "The parking spot is B12")
    chat.hook = chat.replacing("tangerine", "[REDACTED]")
    chat.say("Lunch is at noon", answer="Filed under zephyr")
    chat.hook = last_turn(chat)
    chat.say("Go on")
    chat.edit(chat.dropping("Lunch", "zephyr"))
    assert chat.found("door", "tangerine", "B12", "noon") == {"door", "B12"}


@on(IN_PLACE)
@pytest.mark.parametrize("deleted", [["INV7731", "Okonkwo"], ["zephyr"]], ids=["call", "answer"])
def test_a_masked_prompt_outlives_the_deletion_of_its_call_or_its_answer(worker, deleted):
    chat = worker("nothing", hooked=True).chat()
    chat.hook = chained(chat.replacing("10.0.0.5", "[ADDRESS]"), last_turn(chat))
    tell_details(chat)
    chat.edit(chat.dropping(*deleted))
    assert chat.found("staging", "10.0.0.5") == {"staging"}


@on([kind for kind in MAIN if kind.vouches])
def test_earlier_messages_that_are_passed_to_plain_track_are_searched(worker):
    chat = worker("nothing", target=None).chat()
    chat.say("The vault is in Tromso")
    chat.host = worker("nothing", hooked=True)
    assert found_behind_a_window(chat, "Tromso") == {"Tromso"}


@on(MAIN)
def test_search_unsent_finds_a_chat_older_than_the_library_after_redact(worker):
    chat = worker("nothing", target=None).chat()
    chat.say("The door code is tangerine, and the vault is in Tromso")
    options = {"settings": {"search_unsent": True}, "redact": lambda text: text.replace("tangerine", "[CODE]")}
    chat.host = worker("nothing", hooked=True, **options)
    assert found_behind_a_window(chat, "Tromso", "tangerine") == {"Tromso"}
    assert "tangerine" not in kept(chat)


@on(MAIN)
def test_what_the_model_gets_of_an_older_chat_is_found_later(worker):
    chat = begin(worker("nothing", target=None))
    details = tell_details(chat)
    chat.host = worker("nothing")
    chat.say("Go on")
    chat.host = worker()
    chat.hide()
    assert chat.found(*details) == details


@on([kind for kind in MAIN if not kind.vouches])
def test_a_result_whose_run_ended_before_any_request_held_it_is_not_found(worker):
    chat = begin(worker("nothing", hooked=True))

    def stop_the_run(messages):
        if any(chat.holds(message, "Okonkwo") for message in messages):
            raise ModelDown("down")
        return messages

    chat.hook = stop_the_run
    with contextlib.suppress(Exception):  # Some frameworks end the run quietly.
        chat.say("Read the notes", lookup("pay", "Paid by Okonkwo"))
    assert len(chat.turn.requests) == 1
    chat.hook = list
    assert found_behind_a_window(chat, "morning", "Okonkwo") == {"morning"}


@on([kind for kind in MAIN if not kind.vouches], "replace")
def test_editing_a_hidden_prompt_does_not_undo_its_mask(worker):
    chat = begin(worker("nothing", hooked=True))
    chat.hook = chained(chat.replacing("tangerine", "[CODE]"), last_turn(chat))
    chat.say("The door code is tangerine")
    chat.say("The parking spot is B12")
    chat.edit(chat.replacing("The door code", "The new door code"))
    assert chat.found("B12", "tangerine") == {"B12"}


@on(MAIN)
def test_redact_runs_before_storing_and_on_the_view(worker):
    chat = worker("nothing", hooked=True, redact=lambda text: text.replace("hunter2", "***")).chat()
    first = chat.say("The walrus says hunter2", lookup("hunter2", "So it is hunter2"), search("walrus"))
    assert NOT_COMPACTED in first.replies[0]
    chat.hook = last_turn(chat)
    assert "The walrus says ***" in reply_to(chat, "walrus")
    assert "hunter2" not in kept(chat)


@on(MAIN)
def test_a_skipped_tool_is_neither_stored_nor_searched(worker):
    chat = worker("nothing", hooked=True, settings={"skip_tools": ["lookup"]}).chat()
    details = tell_details(chat)
    assert found_behind_a_window(chat, *details) == {"10.0.0.5", "zephyr"}
    assert UNRECORDED not in "".join(chat.turn.replies)
    assert "INV7731" not in kept(chat) and "Okonkwo" not in kept(chat)


# What is discarded


@on(ALL, "restore")
def test_an_abandoned_branch_is_not_found_until_the_chat_switches_back(worker):
    chat = begin(worker())
    chat.say("The trunk is oak")
    chat.hide()
    assert_branches_stay_apart(chat, "Take the road south")


@on(MAIN, "restore")
def test_branches_that_begin_with_the_same_prompt_stay_apart(worker):
    chat = begin(worker())
    chat.say("The trunk is oak")
    assert_branches_stay_apart(chat, "Take the road north")


def assert_branches_stay_apart(chat, second_prompt):
    at_fork = chat.save()
    chat.say("Take the road north", answer="Past the lighthouse")
    chat.hide()
    first = chat.save()

    chat.restore(at_fork)
    chat.say(second_prompt, answer="Past the windmill")
    chat.hide()
    assert chat.found("oak", "lighthouse", "windmill") == {"oak", "windmill"}

    chat.restore(first)
    assert chat.found("oak", "lighthouse", "windmill") == {"oak", "lighthouse"}


@on(MAIN, "restore")
def test_branches_stay_apart_when_every_answer_and_every_summary_is_the_same(worker):
    chat = begin(worker())
    chat.host.same_summary = True

    def tell(name, turns):
        for n in range(turns):
            chat.say(f"This is the {name}{n}x of the story, as I was about to tell you", answer="ok")

    tell("trunk", 3)
    at_fork = chat.save()
    tell("north", 4)
    first = chat.save()
    chat.restore(at_fork)
    tell("south", 4)
    words = ["trunk0x", "trunk2x", "north0x", "south0x"]
    assert chat.found(*words) == set(words) - {"north0x"}
    chat.restore(first)
    assert chat.found(*words) == set(words) - {"south0x"}
    assert is_kept_once(chat, words)


@on(MAIN, "regenerate")
def test_a_regenerated_answer_is_abandoned(worker):
    chat = begin(worker("nothing", hooked=True))
    chat.say("Take the road north", answer="Past the lighthouse")
    chat.edit(lambda messages: list(itertools.takewhile(lambda it: not chat.holds(it, "lighthouse"), messages)))
    chat.say(None, answer="Past the windmill")
    assert found_behind_a_window(chat, "north", "lighthouse", "windmill") == {"north", "windmill"}


@on(MAIN, "restore")
def test_time_travel_to_before_every_compaction_hides_nothing(worker):
    chat = worker().chat()
    chat.say("The trunk is oak")
    early = chat.save()
    chat.say("Take the road north")
    chat.hide()
    chat.restore(early)
    assert NOT_COMPACTED in reply_to(chat, "north oak")


@on(MAIN, "summary", "cut")
def test_an_edit_to_words_that_were_typed_later_abandons_the_old_branch(worker):
    phrase = "Please draft the release notes for version 2"
    chat = begin(worker("summary"))
    chat.say("The parking spot is B12")
    chat.hide()
    chat.host = worker("nothing", hooked=True)
    length = len(chat.host.history(chat))
    chat.say("The door code is tangerine")
    chat.say(phrase, answer="Here they are")
    chat.edit(lambda messages: messages[:length])
    chat.say(phrase, answer="Here they are")
    assert found_behind_a_window(chat, "B12", "tangerine") == {"B12"}


@on(KNOWING, "delete", "replace")
@pytest.mark.parametrize("change", ["deleted", "replaced"])
def test_what_the_host_erased_leaves_the_search_the_export_and_the_file(worker, sqlite, path, change):
    chat = begin(worker("nothing", target=sqlite, hooked=True))
    for prompt in "The parking spot is B12", "The door code is tangerine", "Lunch is at noon":
        chat.say(prompt)
    chat.edit(chat.dropping("tangerine") if change == "deleted" else chat.replacing("tangerine", "a fruit"))
    chat.say("Go on")
    assert "tangerine" not in kept(chat)
    assert not any(b"tangerine" in file.read_bytes() for file in Path(path).parent.iterdir())
    assert is_kept_once(chat, ["parking spot"])
    expected = {"B12"} if change == "deleted" else {"B12", "fruit"}
    assert found_behind_a_window(chat, "B12", "fruit", "tangerine") == expected


@on(MAIN, "empty")
def test_a_cleared_chat_is_not_found_again_though_it_opens_with_words_of_the_old_one(worker):
    chat = begin(worker())
    chat.say("The door code is tangerine")
    chat.hide()
    chat.say("The vault is in Tromso")
    chat.say("What is the status of my order?", answer="Your order is on its way")
    chat.host.set_history(chat, [])
    chat.say("What is the status of my order?", answer="Your order is on its way")
    if chat.host.erases_emptied:
        assert "tangerine" not in kept(chat) and "Tromso" not in kept(chat)
    chat.say("The parking spot is B12")
    chat.hide()
    assert chat.found("B12", "tangerine", "Tromso") == {"B12"}


@on(RECORDING)
def test_a_forgotten_message_stays_forgotten_while_the_host_holds_it(worker, memory):
    chat = worker("nothing", hooked=True).chat()
    chat.say("The password is walrus", answer="Filed under zephyr")
    forget(memory, chat, "walrus")
    chat.say("Go on")
    assert found_behind_a_window(chat, "walrus", "zephyr") == {"zephyr"}
    assert "walrus" not in kept(chat)


def forget(store, chat, word):
    chat_id = chat.host.stored_id(chat)
    [message] = [message for message in store.branch(chat_id).messages if word in str(message.parts)]
    store.forget_message(chat_id, message.id)


@on(RECORDING)
def test_an_export_cannot_confirm_a_guess_at_a_forgotten_message(worker, memory):
    host = worker("nothing")

    def values_in_export(password):
        chat = host.chat()
        chat.say(f"The password is {password}", answer="Noted.")
        forget(memory, chat, password)
        return {json.dumps(value) for record in memory.export_chat(host.stored_id(chat)) for value in record.values()}

    # In this order, a time that the export shares with the right guess is the wrong one's too.
    export, wrong_guess, right_guess = map(values_in_export, ["walrus", "quokka", "walrus"])
    assert export & right_guess <= export & wrong_guess


# Nothing crosses


@on(MAIN)
def test_many_chats_at_once_on_one_agent(worker):
    host = worker("nothing", hooked=True)

    def converse(n):
        chat = host.chat()
        chat.hook = last_turn(chat)
        chat.say("Hello", answer=f"Your password is secret{n}x")
        return quoted(chat.say("What is it?", search("password")).replies[0])

    with ThreadPoolExecutor(4) as pool:
        for n, reply in enumerate(pool.map(converse, range(4))):
            assert f"secret{n}x" in reply
            assert reply.count("secret") == 1


@on(MAIN, "delegate")
def test_a_sub_agent_and_its_parent_do_not_see_each_others_history(worker, caplog):
    chat = begin(worker())
    chat.say("The parent's password is walrus")
    chat.hide()
    asks = Turn([search("password")], "done")
    prompts = ["Hello", "The child's password is quokka", *(f"Some more chatter, part {n}" for n in range(6))]
    script = [*((prompt, Turn([], "ok")) for prompt in prompts), ("What is it?", asks)]
    chat.say("Ask your helper", lookup("helper", lambda: chat.host.delegate(script) or "done"))
    assert "quokka" in quoted(asks.replies[0]) and "walrus" not in asks.replies[0]
    assert chat.found("walrus", "quokka") == {"walrus"}
    assert not warnings_in(caplog)


@on(MAIN, "omit_chat_id")
def test_a_missing_chat_id_is_an_error_or_a_chat_of_its_own(worker, memory):
    host = worker("nothing", hooked=True)
    ann, bob = host.chat(), host.chat()
    ann.id = bob.id = None
    try:
        ann.say("The password is walrus")
    except (InvalidInput, ValueError) as error:  # The framework itself may be the first to refuse.
        assert "id" in str(error)
        assert memory.chat_ids() == []
    else:
        bob.say("The password is quokka")
        assert [found_behind_a_window(chat, "walrus", "quokka") for chat in (ann, bob)] == [{"walrus"}, {"quokka"}]


# Workers, retries and approvals


@on(MAIN)
def test_two_workers_take_turns_and_restart(worker, path):
    words = [f"word{n}x" for n in range(12)]
    with contextlib.ExitStack() as stores:
        workers = [worker(target=stores.enter_context(open_store(path))) for _ in range(3)]
        chat = begin(workers[1])
        for n in range(3):
            chat.host = workers[n % 2]
            chat.say(words[4 * n], lookup(*words[4 * n + 1 : 4 * n + 3]), answer=words[4 * n + 3])
        chat.host = workers[2]
        chat.hide()
        assert chat.found(*words) == set(words)
        assert is_kept_once(chat, words)


@on(RECORDING)
def test_a_chat_in_postgresql(worker, postgres_address):
    with open_store(postgres_address) as store:
        chat = worker("nothing", target=store, hooked=True).chat()
        details = tell_details(chat)
        assert found_behind_a_window(chat, *details) == details


@on(ALL)
def test_a_failed_call_is_retried(worker):
    chat = begin(worker())
    words = [f"word{n}x" for n in range(3)]
    for word in words:  # Enough turns for one of the failures to fall on a compaction.
        with pytest.raises(Exception, match="down"):
            chat.say(f"Remember {word}, please", ModelDown("down"))
        chat.go_on(chat.host.retry, f"Remember {word}, please")
    chat.hide()
    assert chat.found(*words) == set(words)
    assert is_kept_once(chat, words)


@on(MAIN, "approve")
def test_a_run_resumes_on_another_worker_after_a_tool_is_approved(worker):
    chat = begin(worker())
    chat.say("The password is walrus")
    chat.hide()
    deploy = Call("deploy", {"key": "build7731"}, "Deployed by Okonkwo")
    turn = chat.say("Deploy the quokka", [deploy, search("walrus"), search("quokka")])
    assert len(turn.requests) == 1
    chat.host = worker()
    chat.go_on(chat.host.approve)
    assert "walrus" in quoted(turn.replies[0])
    assert ("quokka" in quoted(turn.replies[1])) != ("quokka" in turn.requests[0].text)
    chat.hide()
    assert chat.found("build7731", "Okonkwo") == {"build7731", "Okonkwo"}
    assert is_kept_once(chat, ["the quokka", "build7731", "Okonkwo"])


# What providers demand of a request


def assert_well_formed(request):
    """Roles alternate, and each call has its result."""
    items = [item for item in request.items if item.kind != "system"]
    sides = ["user" if item.kind in ("user", "result") else "model" for item in items]
    for at in range(1, len(items)):
        are_parallel = items[at].kind == items[at - 1].kind and items[at].call_id
        assert sides[at] != sides[at - 1] or are_parallel, items
    calls, results = ([item.call_id for item in items if item.kind == kind] for kind in ("call", "result"))
    assert sorted(calls) == sorted(results)


def recalled_in(request):
    return [item.text for item in request.items if item.kind == "user" and REPLY_TAG in item.text]


@on(ALL, every_mode=True)
def test_with_recall_each_request_begins_with_the_one_before_it_across_a_retry_and_a_restart(worker, caplog):
    chat = worker("nothing", hooked=True, recall=True).chat()
    chat.say("The staging database uses port 5433", answer="Filed under zephyr")
    chat.hook = chat.dropping("5433", "zephyr")
    requests = list(chat.say("The tulips arrive on Monday").requests)
    with pytest.raises(Exception, match="down"):
        chat.say(QUESTION, ModelDown("down"), lookup("a"), [lookup("b"), search("tulips")])
    requests += chat.go_on(chat.host.retry, QUESTION).requests
    chat.host = worker("nothing", hooked=True, recall=True)
    requests += chat.say("Thanks, go on", lookup("c")).requests

    assert len(requests) == 7
    for before, request in itertools.pairwise(requests):
        assert_well_formed(request)
        assert request.items[: len(before.items)] == before.items
        assert (request.instructions, request.definition) == (before.instructions, before.definition)
        [prompt] = recalled_in(request)
        assert prompt.startswith(QUESTION) and prompt.count("> The staging database uses port 5433") == 1
    shown = [item.text for message in chat.host.history(chat) for item in chat.host.read(message)]
    assert QUESTION in shown
    assert is_kept_once(chat, ["uses port", QUESTION]) and REPLY_TAG not in kept(chat)
    assert not warnings_in(caplog)


@on(ALL)
def test_recalled_text_stays_the_same_through_the_hosts_own_compactions(worker):
    chat = begin(worker(recall=True, limit=8, keep=5))
    chat.say("The staging database uses port 5433")
    chat.hide()
    chat.say("Thanks, go on")
    requests = [request for text in (QUESTION, "Thanks", "ok", "Go on") for request in chat.say(text).requests]
    prompts = [item.text for request in requests for item in (*request.compacted, *request.items)]
    [prompt] = {text for text in prompts if text.startswith(QUESTION)}
    assert prompt.count("> The staging database uses port 5433") == 1


@on(MAIN)
def test_the_definition_and_the_instructions_are_the_same_bytes_on_every_request(worker):
    host, requests = worker(), []
    for chat in host.chat(), host.chat():
        for n in range(3):
            requests += chat.say(f"Question {n}", search("question")).requests
    assert "Question 1" not in requests[-1].text or "Question 0" not in requests[-1].text
    [(definition, instructions)] = {(request.definition, request.instructions) for request in requests}
    assert definition.count(f'"{NAME}"') == 1 and '"query"' in definition
    assert instructions.count(APP_PROMPT) == instructions.count(INSTRUCTIONS[:40]) == 1
    assert not any(map(recalled_in, requests))


# The store goes down


@contextlib.contextmanager
def damaged(path):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute("ALTER TABLE history_search_chats RENAME TO away")
        yield
        connection.execute("ALTER TABLE away RENAME TO history_search_chats")


@on(RECORDING)
def test_the_run_goes_on_while_the_store_is_down_and_recording_catches_up(worker, sqlite, path, caplog):
    chat = worker("nothing", target=sqlite, hooked=True, recall=True).chat()
    chat.say("The password is walrus")
    with damaged(path):
        turn = chat.say("The new password is quokka", search("walrus"), answer="Filed under zephyr")
    assert UNAVAILABLE in turn.replies[0]
    assert warnings_in(caplog)
    chat.say("Go on")
    assert found_behind_a_window(chat, "walrus", "quokka", "zephyr") == {"walrus", "quokka", "zephyr"}
    assert is_kept_once(chat, ["is walrus", "quokka", "zephyr"])


@on([kind for kind in RECORDING if kind.has_token], "window")
def test_a_token_outlives_an_outage_that_is_longer_than_the_window(worker, sqlite, path):
    chat = begin(worker("window", target=sqlite))
    chat.say("The password is walrus")
    with damaged(path):
        chat.say("The door code is tangerine")
        chat.hide()
    assert chat.found("walrus") == {"walrus"}
    reply = reply_to(chat, "door code")
    assert "tangerine" in reply or UNRECORDED in reply


def test_a_chat_goes_on_after_the_postgresql_server_has_been_stopped(postgres, postgres_address):
    """On one host: all of them reach the server through the same code."""
    with open_store(postgres_address) as store:
        chat = Loop(store, "async", "window", limit=5).chat()
        chat.say("The password is walrus")
        postgres.stop()
        try:
            assert UNAVAILABLE in chat.say("The new one is quokka", search("walrus")).replies[0]
        finally:
            postgres.start()
        for _ in range(100):  # The pool takes a moment to notice.
            with contextlib.suppress(StoreUnavailable):
                store.chat_ids()
                break
            time.sleep(0.1)
        chat.hide()
        assert chat.found("walrus", "quokka") == {"walrus", "quokka"}


@on(RECORDING)
def test_a_store_that_is_down_from_the_start(worker, path):
    Path(path).write_bytes(b"SQLite format 3\0" + b"damaged" * 200)
    chat = worker("nothing", target=path, hooked=True).chat()
    assert UNAVAILABLE in chat.say("The password is walrus", search("password")).replies[0]
    os.remove(path)
    chat.say("Go on")
    assert found_behind_a_window(chat, "walrus") == {"walrus"}
    chat.host.search.close()


# For production


@pytest.fixture
def statements(monkeypatch, path):
    """For each SQL statement on our store, the name of its thread and the event loop that it holds up."""
    statements, connect = [], sqlite3.connect

    def note(sql):
        statements.append((threading.current_thread().name, asyncio._get_running_loop()))

    def connect_watched(database, *arguments, **options):
        connection = connect(database, *arguments, **options)
        if Path(path).name in str(database):
            connection.set_trace_callback(note)
        return connection

    monkeypatch.setattr(sqlite3, "connect", connect_watched)
    return statements


@pytest.mark.parametrize(("kind", "mode"), [(it, mode) for it in RECORDING for mode in it.modes if mode != "sync"])
def test_an_async_run_takes_neither_the_event_loop_nor_its_threads(worker, statements, path):
    with open_store(path) as store:
        statements.clear()
        chat = worker("nothing", target=store, hooked=True, recall=True).chat()
        chat.say("The password is walrus")
        assert found_behind_a_window(chat, "walrus") == {"walrus"}
        assert statements
        assert not [name for name, loop in statements if loop is shared_loop() or name.startswith("asyncio")]


@on(ERASING, "append")
def test_a_turn_costs_a_fixed_number_of_statements(worker, statements, path):
    def cost_after(more):
        append(chat, *(new_id("A note") for _ in range(more)))
        chat.say(new_id("Warming up"))
        statements.clear()
        chat.say(new_id("One more"))
        return len(statements)

    with open_store(path) as store:
        chat = begin(worker("nothing", target=store))
        short, long = cost_after(2), cost_after(60)
    assert 0 < long <= short + 10


@on(MAIN, "odd_arguments")
def test_odd_arguments_reach_the_search(worker):
    chat = worker("nothing", hooked=True).chat()
    chat.say("The walrus is number 7731")
    chat.hook = last_turn(chat)
    odd = [{"q": "walrus"}, {"query": ["walrus"]}, {"query": 7731}]
    odd += [{"query": "walrus", "limit": 3}, {"self": "walrus"}, {"runtime": "walrus"}, {"ctx": "walrus"}]
    odd += ['"walrus"', '["walrus", "tusk"]', "7731"] if can(chat.host, "json_values") else []
    odd += ["walrus"] if can(chat.host, "bare_arguments") else []
    *replies, empty = chat.say("Which?", [Call(NAME, arguments) for arguments in [*odd, {}]]).replies
    assert ["walrus" in quoted(reply) for reply in replies] == [True] * len(odd)
    assert WORDING["en"].empty_query in empty


@on(MAIN, "own_source")
def test_an_apps_own_source_is_searched_and_nothing_is_recorded(worker, tmp_path, monkeypatch):
    class Source:
        def branch(self, chat_id, head_id):
            assert chat_id == chat.host.stored_id(chat)
            return Branch([Message(1, "user", "The password is walrus"), Message(2, "user", "And the quokka?")], 1)

    monkeypatch.chdir(tmp_path)
    chat = worker(target=Source()).chat()
    assert chat.found("walrus", "quokka", question="And the quokka?") == {"walrus"}
    assert not list(tmp_path.iterdir())


@on(MAIN)
def test_a_history_search_brings_its_language_and_logs_no_chat_text(worker, caplog):
    chat = worker("nothing", hooked=True, settings={"language": "ru"}).chat()
    chat.say("Номер заявки — 7731")
    chat.hook = last_turn(chat)
    with caplog.at_level(logging.INFO, "history_search"):
        turn = chat.say("Какой был номер?", search("заявок"))
    assert "Номер заявки — 7731" in turn.replies[0]
    assert WORDING["ru"].instructions[:40] in turn.requests[0].instructions
    [record] = [record for record in caplog.records if record.name == "history_search"]
    assert record.history_search["status"] == "found" and "заяв" not in record.getMessage()
