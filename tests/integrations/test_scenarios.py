"""One suite for every host: the real framework or SDK, its real compaction, and a scripted model."""

import asyncio
import contextlib
import itertools
import logging
import os
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from history_search import INSTRUCTIONS, Branch, HistorySearch, InvalidInput, Message, StoreUnavailable, open_store
from history_search.tool.wording import WORDING

from .checks import NOT_COMPACTED, UNAVAILABLE, compact, found, quoted, stored, talk
from .hosts.agent_framework import AgentFramework, AgentFrameworkSavingEachCall
from .hosts.base import shared_loop
from .hosts.google_adk import GoogleADK, GoogleADKByInterval
from .hosts.langchain import LangChain
from .hosts.langgraph import LangGraph
from .hosts.loops import Anthropic, OpenAIChat, OpenAIChatWithNoTail, OpenAIResponses
from .hosts.openai_agents import OpenAIAgents, OpenAIAgentsServerSide
from .hosts.pydantic_ai import PydanticAI, PydanticAIBehindUI
from .hosts.strands import Strands, StrandsWithConversationManager
from .script import APP_PROMPT, NAME, Call, ModelDown, Turn, lookup, search

FRAMEWORKS = [PydanticAI, LangChain, LangGraph, OpenAIAgents, GoogleADK, Strands, AgentFramework]
MAIN = [*FRAMEWORKS, OpenAIChat, OpenAIResponses, Anthropic]
ALL = [*MAIN, PydanticAIBehindUI, OpenAIAgentsServerSide, OpenAIChatWithNoTail]
ALL += [GoogleADKByInterval, StrandsWithConversationManager, AgentFrameworkSavingEachCall]
RECORDING = [kind for kind in MAIN if kind.records]


_turns = itertools.count()


def on(kinds, every_mode=False):
    """Run a test on these hosts. Their modes take turns from test to test; CI, which skips nothing, runs them all."""
    every_mode, turn = every_mode or os.environ.get("HISTORY_SEARCH_NO_SKIPS"), next(_turns)
    pairs = [(kind, mode) for kind in kinds for mode in kind.modes]
    pairs = [(kind, mode) for kind, mode in pairs if every_mode or mode == kind.modes[turn % len(kind.modes)]]
    return pytest.mark.parametrize(("kind", "mode"), pairs, ids=[f"{kind.__name__}-{mode}" for kind, mode in pairs])


@pytest.fixture
def host(kind, mode, sqlite):
    return kind(sqlite, mode)


def is_kept_once(chat, store, words):
    """In our store, or for a host that is read in place, in its own session alone."""
    if not chat.host.records:
        return all(word in chat.host.saved_text(chat) for word in words)
    return all(stored(store, chat.id).count(word) == 1 for word in words)


def tell_details(chat):
    chat.say("The staging server is 10.0.0.5", lookup("INV7731", "Paid by Okonkwo"), answer="Filed under zephyr")
    return {"10.0.0.5", "INV7731", "Okonkwo", "zephyr"}


# 1. Details come back


@on(ALL, every_mode=True)
def test_details_are_found_after_one_compaction_and_after_five(host, sqlite, caplog):
    chat = host.chat()
    details = tell_details(chat)
    compact(chat)
    assert found(chat, *details) == details
    compact(chat, 4)
    assert found(chat, *details) == details
    assert is_kept_once(chat, sqlite, details)
    assert not [
        name for name, level, _ in caplog.record_tuples if name == "history_search" and level >= logging.WARNING
    ]


@on([kind for kind in ALL if kind not in (OpenAIAgents, GoogleADKByInterval)])  # These compact only between runs.
def test_details_are_found_after_a_compaction_in_the_middle_of_a_run(host):
    details = ["10.0.0.5", "INV7731", "Okonkwo"]
    steps = [lookup("INV7731", "Paid by Okonkwo"), *(lookup(f"page {n}", "Nothing here. " * 9) for n in range(6))]
    turn = host.chat().say("Check 10.0.0.5", *steps, [search(detail) for detail in details])
    hidden = {detail for detail in details if detail not in turn.requests[-2].text}  # Strands keeps the prompt.
    assert hidden >= {"INV7731", "Okonkwo"}
    assert {detail for detail, reply in zip(details, turn.replies, strict=True) if detail in quoted(reply)} == hidden


@on([kind for kind in ALL if kind.records])
def test_the_last_answer_of_a_run_is_recorded(host, sqlite):
    chat = host.chat()
    chat.say("Hello", lookup("x"), answer="The code is zephyr")
    assert sqlite.branch(chat.id).messages[-1].parts[-1].text == "The code is zephyr"


# 2. Exactly what is out of view


@on(ALL)
def test_a_word_is_returned_exactly_when_the_model_cannot_see_it(host):
    chat, words, hidden_at_times, seen_at_times = host.chat(), [], set(), set()
    assert NOT_COMPACTED in chat.say("Hello", search("Hello")).replies[0]
    for n in range(5):
        words += [f"asked{n}x", f"called{n}x", f"returned{n}x", f"answered{n}x"]
        checked = words[-7:-1]
        turn = chat.say(words[-4], lookup(*words[-3:-1]), [search(word) for word in checked], answer=words[-1])
        for word, reply in zip(checked, turn.replies, strict=True):
            in_view = word in turn.requests[1].text
            assert (word in quoted(reply)) != in_view, (word, turn.requests[1].text)
            (seen_at_times if in_view else hidden_at_times).add(word)
    assert hidden_at_times and seen_at_times


@on(MAIN)
def test_a_cleared_or_clipped_result_is_found_and_its_visible_neighbours_are_not(kind, mode, sqlite):
    chat = kind(sqlite, mode, hides="clear").chat()
    chat.say("Check 10.0.0.5", lookup("INV7731", "Nothing new. " * 40 + "Paid by Okonkwo"))
    for n in range(3):
        chat.say(f"And page {n}?", lookup(f"page {n}", "Nothing new. " * 40))
    visible = "10.0.0.5 Fresh" if kind is AgentFramework else "INV7731 10.0.0.5 Fresh"  # It drops the call too.
    turn = chat.say("Who paid?", lookup("last", "Fresh"), search(visible), search("Okonkwo"))
    assert "Okonkwo" not in turn.requests[1].text
    assert not quoted(turn.replies[0])
    assert "Okonkwo" in quoted(turn.replies[1])
    assert is_kept_once(chat, sqlite, ["Okonkwo", "And page 1?"])


@on([*MAIN, PydanticAIBehindUI])
def test_messages_behind_a_sliding_window_are_found(kind, mode, sqlite):
    chat = kind(sqlite, mode, hides="window").chat()
    chat.say("Good morning")
    details = tell_details(chat)
    talk(chat, 6)
    assert found(chat, *details, "quokka", question="What about the quokka?") == details


# 3. Branches


@on(ALL)
@pytest.mark.parametrize("fork", ["before", "after"])
@pytest.mark.parametrize("change", ["edit", "regenerate"])
def test_an_abandoned_branch_is_never_found_until_the_chat_switches_back(host, fork, change):
    chat = host.chat()
    chat.say("The trunk is oak")
    if fork == "after":
        compact(chat)
    at_fork = chat.save()
    chat.say("Take the road" if change == "regenerate" else "Take the road north", answer="Past the lighthouse")
    compact(chat, 2)
    first = chat.save()

    chat.restore(at_fork)
    chat.say("Take the road" if change == "regenerate" else "Take the road south", answer="Past the windmill")
    assert not found(chat, "lighthouse", "north")
    compact(chat, 2)
    assert found(chat, "oak", "lighthouse", "north", "windmill") == {"oak", "windmill"}

    chat.restore(first)
    assert found(chat, "oak", "lighthouse", "south", "windmill") == {"oak", "lighthouse"}


@on(ALL)
def test_time_travel_to_before_every_compaction_hides_nothing(host):
    chat = host.chat()
    chat.say("The trunk is oak")
    early = chat.save()
    chat.say("Take the road north")
    compact(chat, 2)
    chat.restore(early)
    assert NOT_COMPACTED in chat.say("Where were we?", search("north oak")).replies[0]


@on([kind for kind in ALL if kind is not OpenAIChatWithNoTail])  # Its list could be that summary alone, on any branch.
@pytest.mark.parametrize("fork_at", [3, 5])
def test_branches_stay_apart_when_every_answer_and_every_summary_is_the_same(host, sqlite, fork_at):
    host.same_summary = True
    chat = host.chat()

    def say(name, numbers):
        for n in numbers:
            chat.say(f"This is the {name}{n}x of the story, as I was about to tell you", answer="ok")

    say("trunk", range(fork_at))
    at_fork = chat.save()
    say("north", range(8))
    first = chat.save()
    chat.restore(at_fork)
    say("south", range(8))
    words = ["trunk0x", f"trunk{fork_at - 1}x", "north0x", "south0x"]
    assert found(chat, *words) == set(words) - {"north0x"}
    chat.restore(first)
    assert found(chat, *words) == set(words) - {"south0x"}
    if host.records:
        assert is_kept_once(chat, sqlite, words)


# 4. Nothing crosses


@on(MAIN)
def test_twenty_chats_at_once_on_one_agent(host):
    def converse(n):
        chat = host.chat()
        chat.say("Hello", answer=f"Your password is secret{n}x")
        for _ in range(5):
            chat.say("Tell me some more about anything at all", answer="ok")
        return quoted(chat.say("What is it?", search("password")).replies[0])

    with ThreadPoolExecutor(20) as pool:
        for n, reply in enumerate(pool.map(converse, range(20))):
            assert f"secret{n}x" in reply
            assert reply.count("secret") == 1


@on(MAIN)
def test_a_sub_agent_and_its_parent_do_not_see_each_others_history(host, caplog):
    chat = host.chat()
    chat.say("The parent's password is walrus")
    compact(chat)
    asks = Turn([search("password")], "done")
    script = [("The child's password is quokka", Turn([], "ok"))]
    script += [(f"Some more small talk, part {n}", Turn([], "ok")) for n in range(6)] + [("What is it?", asks)]
    chat.say("Ask your helper", lookup("helper", lambda: host.delegate(script) or "done"))
    assert "quokka" in quoted(asks.replies[0]) and "walrus" not in asks.replies[0]
    compact(chat)
    assert found(chat, "walrus", "quokka") == {"walrus"}
    assert "fresh start" not in caplog.text


@on([kind for kind in MAIN if kind is not GoogleADK])  # No run of ADK's is without a session.
def test_a_missing_chat_id_is_an_error_or_a_chat_of_its_own(host, sqlite):
    chats = [host.chat(), host.chat()]
    for chat in chats:
        chat.id = None
    if isinstance(host, PydanticAI) or not host.records:
        chats[0].say("The password is walrus")
        compact(chats[0])
        compact(chats[1])
        assert [found(chat, "walrus") for chat in chats] == [{"walrus"}, set()]
        assert len(sqlite.chat_ids()) == (2 if host.records else 0)
    else:
        if isinstance(host, LangChain):
            host.agent.checkpointer = None  # Which would raise an error of its own.
        with pytest.raises(InvalidInput, match=r"chat id|thread_id"):
            chats[0].say("The password is walrus")
        assert sqlite.chat_ids() == []


# 5. Nothing lost, nothing stored twice


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, path):
    return path if request.param == "sqlite" else request.getfixturevalue("postgres_address")


@on(MAIN)
def test_two_workers_take_turns_and_restart(kind, mode, database):
    words = [f"word{n}x" for n in range(24)]
    with contextlib.ExitStack() as stores:
        workers = [kind(stores.enter_context(open_store(database)), mode) for _ in range(3)]
        chat = workers[0].chat()
        for n in range(6):
            chat.host = workers[n % 2]
            chat.say(words[4 * n], lookup(*words[4 * n + 1 : 4 * n + 3]), answer=words[4 * n + 3])
        chat.host = workers[2]
        compact(chat, 2)
        assert found(chat, *words) == set(words)
        assert is_kept_once(chat, chat.host.target, words)


@on(ALL)
def test_a_failed_call_is_retried(host, sqlite):
    chat = host.chat()
    words = [f"word{n}x" for n in range(6)]
    for word in words:  # Enough turns for one of the failures to fall on a compaction.
        with pytest.raises(Exception, match="down"):
            chat.say(f"Remember {word}, please, as I will ask for it", ModelDown("down"))
        chat.go_on(chat.host.retry, f"Remember {word}, please, as I will ask for it")
    compact(chat, 2)
    assert found(chat, *words) == set(words)
    assert is_kept_once(chat, sqlite, words)


@on([kind for kind in ALL if kind is not PydanticAIBehindUI])
def test_a_run_resumes_on_another_worker_after_a_tool_is_approved(kind, mode, host, sqlite):
    chat = host.chat()
    chat.say("The password is walrus")
    compact(chat)
    deploy = Call("deploy", {"key": "build7731"}, "Deployed by Okonkwo")
    turn = chat.say("Deploy the quokka", [deploy, search("walrus"), search("quokka")])
    assert len(turn.requests) == 1
    chat.host = kind(sqlite, mode)
    chat.go_on(chat.host.approve)
    assert "walrus" in quoted(turn.replies[0])
    assert ("quokka" in quoted(turn.replies[1])) != ("quokka" in turn.requests[0].text)
    compact(chat, 2)
    assert found(chat, "build7731", "Okonkwo") == {"build7731", "Okonkwo"}
    assert is_kept_once(chat, sqlite, ["the quokka", "build7731", "Okonkwo"])


@on([kind for kind in ALL if not issubclass(kind, OpenAIAgents)])  # The Agents SDK itself drops a repeated id.
def test_repeated_tool_call_ids(host, sqlite):
    chat = host.chat()
    words = [f"result{n}x" for n in range(6)]
    for word in words:
        chat.say("Once more", lookup("the same", f"It is {word} now", id="call_0"), answer="ok")
    compact(chat, 2)
    assert found(chat, *words) == set(words)
    assert is_kept_once(chat, sqlite, words)


@on(ALL)
def test_the_same_words_said_again_and_again(host, sqlite):
    host.same_summary = not isinstance(host, OpenAIChat)  # There the very same list would come round again.
    chat = host.chat()
    chat.say("The password is walrus", answer="ok")
    for _ in range(14):
        chat.say("Go on, and then go on some more", answer="ok")
    assert host.compactions >= 2
    assert found(chat, "walrus") == {"walrus"}
    if not host.records:
        return
    branch = [
        part.text for message in sqlite.branch(chat.id).messages for part in message.parts if hasattr(part, "text")
    ]
    assert branch.count("Go on, and then go on some more") == stored(sqlite, chat.id).count("Go on, and") == 14
    assert branch.count("ok") == 15


# 6. The prompt cache holds


@on(MAIN)
def test_the_definition_and_the_instructions_are_the_same_bytes_on_every_request(host):
    requests = []
    for chat in host.chat(), host.chat():
        for n in range(4):
            requests += chat.say(f"Question {n}", search("question")).requests
    assert host.compactions
    [(definition, instructions)] = {(request.definition, request.instructions) for request in requests}
    assert definition.count(f'"{NAME}"') == 1 and '"query"' in definition
    assert instructions.startswith((APP_PROMPT, "[")) and instructions.count(INSTRUCTIONS[:40]) == 1
    if isinstance(host, LangChain | Anthropic):
        assert instructions.startswith(f'[{{"type": "text", "text": "{APP_PROMPT}", "cache_control": {{"type": "eph')


# Recall without a call. The other frameworks' own tests check it in their own terms.

RECALLING = [GoogleADK, Strands, AgentFramework, AgentFrameworkSavingEachCall]
QUESTION = "Which port does the staging database use?"


def chat_about_a_port(host):
    host.same_summary = True
    chat = host.chat()
    chat.say("The staging database uses port 5433", answer="ok")
    for n in range(5):
        chat.say(f"Tell me fairy tale number {n}", answer="Once upon a time")
    return chat


@on(RECALLING, every_mode=True)
def test_recall_follows_the_prompt_in_the_request_only_and_searches_once(kind, mode, sqlite, caplog):
    plain, recalling = chat_about_a_port(kind(sqlite, mode)), chat_about_a_port(kind(sqlite, mode, recall=True))
    usual = plain.say(QUESTION, lookup("x")).requests[0]
    with caplog.at_level(logging.INFO, "history_search"):
        first, second = recalling.say(QUESTION, lookup("x")).requests

    *before, added = recalling.host.pieces(first)
    assert before == plain.host.pieces(usual) and "5433" not in usual.text
    assert (first.instructions, first.definition) == (usual.instructions, usual.definition)
    assert added.startswith("user ") and "> The staging database uses port 5433" in added
    next_step = recalling.host.pieces(second)
    assert next_step[next_step.index(before[-1]) + 1] == added
    assert [record.name for record in caplog.records].count("history_search") == 1

    assert "5433" not in str(recalling.host.pieces(recalling.say("Thanks, go on").requests[0]))
    assert "earlier_conversation>" not in recalling.host.saved_text(recalling)
    assert not kind.records or stored(sqlite, recalling.id).count("5433") == 1


# 7. The store goes down


@contextlib.contextmanager
def damaged(path):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute("ALTER TABLE history_search_chats RENAME TO away")
        yield
        connection.execute("ALTER TABLE away RENAME TO history_search_chats")


@contextlib.contextmanager
def stopped(server, store):
    server.stop()
    try:
        yield
    finally:
        server.start()
    for _ in range(100):  # The pool takes a moment to notice.
        with contextlib.suppress(StoreUnavailable):
            store.chat_ids()
            return
        time.sleep(0.1)


@on(RECORDING)
def test_the_run_goes_on_while_the_store_is_down_and_recording_catches_up(kind, mode, database, caplog, request):
    with open_store(database) as store:
        chat = kind(store, mode).chat()
        chat.say("The password is walrus")
        is_server = database.startswith("postgresql://")
        with stopped(request.getfixturevalue("postgres"), store) if is_server else damaged(database):
            turn = chat.say("The new one is quokka", search("walrus"), answer="Filed under zephyr")
        assert UNAVAILABLE in turn.replies[0]
        assert "not recorded for now" in caplog.text
        compact(chat, 2)
        assert found(chat, "walrus", "quokka", "zephyr") == {"walrus", "quokka", "zephyr"}
        assert [stored(store, chat.id).count(word) for word in ("is walrus", "quokka", "zephyr")] == [1, 1, 1]


@on(RECORDING)
def test_what_came_before_an_outage_is_still_found_after_a_compaction_during_it(host, path):
    chat = host.chat()
    chat.say("The password is walrus")
    with damaged(path):
        compact(chat, 2)
    assert found(chat, "walrus") == {"walrus"}


@on(RECORDING)
def test_a_store_that_is_down_from_the_start(kind, mode, tmp_path):
    (tmp_path / "chats.db").write_bytes(b"SQLite format 3\0" + b"damaged" * 200)
    chat = kind(str(tmp_path / "chats.db"), mode).chat()
    assert UNAVAILABLE in chat.say("The password is walrus", search("password")).replies[0]
    (tmp_path / "chats.db").unlink()
    compact(chat, 2)
    assert found(chat, "walrus") == {"walrus"}


# For production


@pytest.mark.parametrize(("kind", "mode"), [(kind, "stream") for kind in RECORDING])
def test_an_async_run_leaves_the_event_loop_free(kind, mode, sqlite, monkeypatch):
    transactions, open_chat = [], sqlite._chat

    def watched(*arguments, **options):
        transactions.append(asyncio._get_running_loop())
        return open_chat(*arguments, **options)

    monkeypatch.setattr(sqlite, "_chat", watched)
    chat = kind(sqlite, mode).chat()
    chat.say("The password is walrus")
    compact(chat, 2)
    assert found(chat, "walrus") == {"walrus"}
    assert transactions and shared_loop() not in transactions


@on([kind for kind in MAIN if kind not in (Anthropic, GoogleADK)])  # Their APIs only let a JSON object through.
def test_odd_arguments_reach_the_search(host):
    chat = host.chat()
    chat.say("The walrus is number 7731")
    compact(chat, 2)
    odd = ["walrus", '"walrus"', '["walrus", "tusk"]', "7731", {"q": "walrus"}, {"query": ["walrus"]}, {"query": 7731}]
    odd += [{"query": "walrus", "limit": 3}, {"self": "walrus"}, {"runtime": "walrus"}, {"ctx": "walrus"}]
    if isinstance(host, Strands):
        odd.remove("walrus")  # It drops what is not JSON.
    *replies, empty = chat.say("Which?", [Call(NAME, arguments) for arguments in [*odd, {}]]).replies
    assert ["walrus" in quoted(reply) for reply in replies] == [True] * len(odd)
    assert WORDING["en"].empty_query in empty


@on(MAIN)
def test_redact_runs_before_storing_and_on_the_view(kind, mode, sqlite):
    chat = kind(sqlite, mode, redact=lambda text: text.replace("hunter2", "***")).chat()
    first = chat.say("The walrus says hunter2", lookup("hunter2", "So it is hunter2"), search("walrus"))
    assert NOT_COMPACTED in first.replies[0]
    compact(chat, 2)
    assert "The walrus says ***" in chat.say("What?", search("walrus")).replies[0]
    assert not kind.records or "hunter2" not in stored(sqlite, chat.id)


@on(RECORDING)
def test_a_chat_that_began_before_the_library_is_recorded_from_what_the_host_holds(kind, mode, sqlite):
    chat = kind("memory:", mode).chat()
    chat.say("Good morning")
    compact(chat)
    details = tell_details(chat)
    chat.host = kind(sqlite, mode)
    compact(chat, 2)
    assert found(chat, *details) == details


@on(RECORDING)
def test_a_forgotten_message_stays_forgotten_while_the_host_holds_it(host, sqlite):
    chat = host.chat()
    chat.say("The password is walrus", answer="Filed under zephyr")
    [message] = [message for message in sqlite.branch(chat.id).messages if "walrus" in str(message.parts)]
    sqlite.forget_message(chat.id, message.id)
    compact(chat, 2)
    assert "walrus" not in stored(sqlite, chat.id)
    assert found(chat, "walrus", "zephyr") == {"zephyr"}


@on(MAIN)
def test_an_apps_own_source_is_searched_and_nothing_is_recorded(kind, mode, tmp_path, monkeypatch):
    class Source:
        def branch(self, chat_id, head_id):
            assert chat_id == "chat-1"
            return Branch([Message(1, "user", "The password is walrus"), Message(2, "user", "And the quokka?")], 1)

    monkeypatch.chdir(tmp_path)
    chat = kind(Source(), mode).chat("chat-1")
    assert found(chat, "walrus", "quokka", question="And the quokka?") == {"walrus"}
    assert not list(tmp_path.iterdir())


@on(FRAMEWORKS)
def test_a_history_search_brings_its_language_and_logs_no_chat_text(kind, mode, sqlite, caplog):
    chat = kind(HistorySearch(sqlite, language="ru"), mode).chat()
    chat.say("Номер заявки — 7731")
    compact(chat, 2)
    with caplog.at_level(logging.INFO, "history_search"):
        turn = chat.say("Какой был номер?", search("заявок"))
    assert "Номер заявки — 7731" in turn.replies[0]
    assert WORDING["ru"].instructions[:40] in turn.requests[0].instructions
    [record] = [record for record in caplog.records if record.name == "history_search"]
    assert record.history_search["status"] == "found" and "заяв" not in record.getMessage()
