"""`history_search.host`, which every integration is written with."""

import pytest

from history_search import HistorySearch, make_chat_id
from history_search.host import LAST_TURN, Integration

from .support import PAST, bot, call, result, summary, user

FACT, QUESTION = "The greenhouse sensor listens on port 6194.", "Which port does the greenhouse sensor listen on?"


@pytest.fixture
def search():
    with HistorySearch("memory:") as search:
        yield search


def stored(search):
    return str([list(search.store.export_chat(chat_id)) for chat_id in search.store.chat_ids()])


def test_between_requests_only_what_the_model_wrote_is_stored(search):
    chat = Integration(search).chat("c")
    chat.request(PAST[:1], PAST[:1])
    held = [PAST[0], call("1", "walrus"), result("1", "raw secret")]
    chat.observe(held, wrote=held[1:2])
    assert "walrus" in stored(search) and "secret" not in stored(search)
    chat.request(held, [*held[:2], result("1", "masked")])
    assert "masked" in stored(search) and "secret" not in stored(search)
    assert search.store.chats()[0].gaps == ()


@pytest.mark.parametrize("vouches", ["nobody", "the integration", "search_unsent"])
def test_a_backlog_is_searched_only_if_someone_vouches_for_it(vouches):
    search = HistorySearch("memory:", search_unsent=vouches == "search_unsent")
    chat = Integration(search).chat("c")
    chat.request(PAST, PAST[4:], vouched=vouches == "the integration")
    reply = chat.tool("banana")
    assert ("> banana" in reply, "recorded" in reply) == (vouches != "nobody", vouches == "nobody")


def test_a_backlog_that_is_vouched_for_later_takes_its_own_place(search):
    chat = Integration(search).chat("c")
    chat.request(PAST, PAST[4:])
    chat.request(PAST, PAST[4:], vouched=True)
    assert [message.parts for message in search.store.branch("c").messages] == [message.parts for message in PAST]
    assert "recorded" not in chat.tool("banana")


def test_what_the_host_says_it_compacted_is_hidden_and_not_deleted(search):
    chat = Integration(search).chat("c")
    whole = [*PAST, bot("fig"), user("grape")]
    chat.request(whole, whole)
    chat.observe([*whole[:4], whole[6]], compacted=True)
    assert "> fig" in chat.tool("fig")


@pytest.mark.parametrize(("refill", "is_kept"), [([], False), ([summary("s")], True), (PAST[3:], True)])
def test_an_emptied_session_is_erased_unless_it_is_refilled_even_with_no_room_for_a_token(search, refill, is_kept):
    def chat():
        return Integration(search).chat("c", token=LAST_TURN)

    chat().request(PAST, PAST)
    emptied = chat()
    emptied.began_empty(erase=True)
    emptied.observe([])
    chat().request([*refill, user("fig")], [*refill, user("fig")])
    assert ("apple" in stored(search), "fig" in stored(search)) == (is_kept, True)


def test_a_protected_history_leaves_only_the_reason(search):
    with pytest.warns(UserWarning, match="record_encrypted=True"):
        chat = Integration(search).chat(make_chat_id("ann", "c"), is_encrypted=True)
    chat.request(PAST, PAST[4:])
    assert "recorded" in chat.tool("apple") and search.store.chat_ids() == []
    assert [info.gaps for info in search.store.chats(unrecorded=True)] == [("encrypted",)]
    search.store.forget_user("ann")
    assert search.store.chats(unrecorded=True) == []


@pytest.mark.parametrize("token", ["", 7, ["a"], "x" * 2000, "\0@1", "~missed"])
def test_a_token_that_a_client_made_up_cannot_fail_the_run(search, token):
    chat = Integration(search).chat("c", token=token)
    chat.request(PAST, PAST)
    assert chat.is_recorded


def test_any_user_that_a_chat_has_named_can_have_it_erased(search):
    for user_id in ("guest", "ann"):
        Integration(search).chat("c", user_ids=[user_id]).request(PAST, PAST)
    assert search.store.would_forget(user_id="ann") == search.store.would_forget(user_id="guest") == ["c"]


@pytest.mark.parametrize("keeps_text", [True, False])
def test_recalled_text_stays_with_its_prompt_on_another_worker_and_is_not_stored(search, keeps_text):
    held = [user(FACT, "1"), bot("Noted.", "2"), user(QUESTION, "3")]
    first = Integration(search, recall=True).chat("c")
    first.request(held[:1], held[:1])
    [(index, text)] = first.request(held, held[2:]).items()
    assert index == 0 and FACT in text

    held += [bot("It is 6194.", "4"), user("Thanks", "5")]
    worker = Integration(HistorySearch(search.store), recall=True)
    second = worker.chat("c", token=first.token, recalled=first.recalled if keeps_text else None)
    assert second.request(held, [user(f"{QUESTION}\n\n{text}", "3"), *held[3:]]) == {0: text}
    assert stored(search).count(FACT) == 1


@pytest.mark.parametrize("tail", [[], [user("fig"), bot("grape")]])
def test_a_session_restored_to_an_older_summary_leaves_what_came_after_it(search, tail):
    def send(*held):
        chat = Integration(search).chat("c", token=LAST_TURN)
        chat.request(held, held)
        return chat.tool

    send(*PAST)
    send(PAST[0], summary("first"), *tail, user("kiwi"))
    send(PAST[0], summary("first"), *tail, user("kiwi"), bot("lemon"), user("mango"))
    send(PAST[0], summary("second"), user("melon"))
    tool = send(PAST[0], summary("first"), *tail, user("olive"))
    assert "> banana" in tool("banana") and "> lemon" not in tool("lemon")


def test_a_whole_session_that_shares_nothing_with_the_last_was_emptied_unseen(search):
    Integration(search).chat("c", token=LAST_TURN).request(PAST, PAST[3:], vouched=True)
    chat = Integration(search).chat("c", token=LAST_TURN)
    chat.request([user("fig"), bot("grape"), user("kiwi")], [bot("grape"), user("kiwi")], vouched=True)
    assert "> fig" in chat.tool("fig") and "> apple" not in chat.tool("apple")


def test_a_result_that_was_answered_before_we_saw_it_cleared_is_a_gap(search):
    chat = Integration(search).chat("c")
    chat.request(PAST[:1], PAST[:1])
    held = [PAST[0], call("1"), result("1", "walrus"), *PAST[1:3]]
    chat.request(held, [*held[:2], result("1", "[cleared]"), *held[3:]])
    assert "recorded" in chat.tool("walrus")


def test_a_restored_session_goes_on_from_its_own_last_turn(search):
    def send(*held, window=9):
        chat = Integration(search).chat("c", token=LAST_TURN)
        chat.request(held, held[-window:])
        return chat.tool

    send(*PAST)
    send(*PAST[:2], user("fig"))
    assert "> cherry" in send(*PAST, bot("grape"), user("kiwi"), window=1)("cherry")


def test_a_tab_with_a_summary_from_before_the_record_does_not_follow_the_last(search):
    old = (summary("first"), bot("apple"))
    for prompt in ("banana", "cherry"):
        chat = Integration(search).chat("c")
        chat.observe([*old, user(prompt)])
        chat.observe([summary(f"before {prompt}"), user(prompt)], compacted=True)
        chat.request([summary(f"before {prompt}"), user(prompt)], [summary(f"before {prompt}"), user(prompt)])
    assert "> banana" not in chat.tool("banana")


def test_a_tab_that_fills_in_the_start_leaves_another_tab_its_token(search):
    def send(token, held, window):
        chat = Integration(search).chat("c", token=token)
        chat.request(held, held[-window:])
        return chat

    token = send(None, PAST, 3).token
    send(token, PAST[:3], 3)
    assert "> damson" in send(token, [*PAST, bot("fig"), user("kiwi")], 1).tool("damson")


def test_a_prompt_that_a_compaction_leaves_after_the_pinned_one_is_not_doubled(search):
    chat = Integration(search).chat("c")
    held = [summary("first"), PAST[0], *PAST[2:]]
    chat.request(held, held)
    held = [summary("second"), PAST[0], PAST[4]]
    chat.observe(held, compacted=True)
    held += [call("1"), result("1", "fig")]
    chat.request(held, held)
    assert "> cherry" in chat.tool("cherry") and "> elder" not in chat.tool("elder")


def test_an_unknown_message_that_is_not_sent_is_a_gap_and_no_summary(search):
    chat = Integration(search).chat("c")
    chat.request(PAST, PAST)
    chat.request([PAST[0], user("fig"), *PAST[3:]], PAST[3:])
    assert "recorded" in chat.tool("fig")
