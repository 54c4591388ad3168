"""`load_thread`: the originals of a thread that was summarised before the library was added."""

import asyncio
from datetime import UTC, datetime

import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware, PIIMiddleware, before_model
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.message import REMOVE_ALL_MESSAGES

from history_search import InvalidInput, StoreUnavailable, make_chat_id
from history_search.integrations.langchain import GraphHistorySearch, HistorySearchMiddleware

from .checks import chat_with, compact, found, stored, talk
from .hosts.langchain import LangChain, ScriptedModel, send
from .hosts.langgraph import LangGraph
from .script import TURN, Call, Turn, lookup, search
from .test_langchain_guards import Cipher

DETAILS = {"walrus", "INV7731", "Okonkwo", "zephyr"}


@pytest.fixture
def host(sqlite):
    return LangChain(sqlite, limit=5)


@pytest.fixture
def ours(sqlite):
    return HistorySearchMiddleware(sqlite)


def old_chat(host, *middleware, **options):
    chat = chat_with(host, *middleware, host.compaction(), **options)
    chat.say("The password is walrus", lookup("INV7731", "Paid by Okonkwo"), answer="Filed under zephyr")
    talk(chat, 6)
    return chat


def load(ours, chat, **options):
    return ours.load_thread(chat.host.agent, chat.host.config(chat), **options)


def copies(store, chat, *words):
    return {stored(store, chat.id).count(word) for word in words}


@pytest.mark.parametrize("hides", ["summary", "window", "clear"])
def test_it_is_repeatable_and_the_middleware_takes_over(sqlite, ours, hides):
    chat = old_chat(LangChain(sqlite, hides=hides))
    chat.say("The code is quokka")
    assert load(ours, chat) == 18
    once = stored(sqlite, chat.id)
    assert load(ours, chat) == 18 and stored(sqlite, chat.id) == once

    chat.host = LangChain(sqlite)
    assert found(chat, *DETAILS) == DETAILS
    assert "not recorded" not in chat.turn.replies[0]
    compact(chat, 2)
    load(ours, chat)
    assert found(chat, "quokka", *DETAILS) == {"quokka", *DETAILS}
    assert copies(sqlite, chat, "quokka", *DETAILS) == {1}


def test_what_is_still_in_view_is_not_searched(host, ours):
    chat = old_chat(host)
    chat.say("The code is quokka")
    load(ours, chat)
    assert [bool(ours.search.search(chat.id, word).hits) for word in ("walrus", "quokka")] == [True, False]


@pytest.mark.parametrize("kind", [LangChain, LangGraph])
@pytest.mark.parametrize("compactions", [0, 2])
def test_after_the_integration_has_begun(kind, compactions, sqlite, ours):
    chat = old_chat(LangChain(sqlite))
    chat.host = kind(sqlite)
    assert "not recorded" in chat.say("The code is quokka", search("walrus")).replies[0]
    if compactions:
        compact(chat, compactions)
    load(ours, chat)
    once = stored(sqlite, chat.id), chat.save()
    load(ours, chat)
    assert (stored(sqlite, chat.id), chat.save()) == once
    compact(chat, 2)
    assert found(chat, "quokka", *DETAILS) == {"quokka", *DETAILS}
    assert "not recorded" not in chat.turn.replies[0]
    assert str(sqlite.branch(chat.id).messages).count("code is quokka") == 1


def test_a_thread_that_waits_for_approval(host, ours, sqlite):
    chat = old_chat(host)
    chat.host = LangChain(sqlite)
    chat.say("Deploy", Call("deploy", {"key": "it"}))
    load(ours, chat)
    chat.go_on(chat.host.approve)
    assert found(chat, *DETAILS) == DETAILS


def test_only_the_threads_own_branch_and_each_message_as_it_last_stood(host, ours, sqlite):
    chat = old_chat(host, PIIMiddleware("email"), HumanInTheLoopMiddleware({"deploy": True}))
    at_fork = chat.save()
    chat.say("Take the road north")
    other_branch = chat.save()
    chat.restore(at_fork)
    chat.say("Write to ann@example.com", answer="Past the lighthouse")
    answer = host.agent.get_state(host.config(chat)).values["messages"][-1]
    send(chat, [RemoveMessage(answer.id), HumanMessage("Try the harbour")])
    compact(chat, 2)
    load(ours, chat)
    assert copies(sqlite, chat, "north", "ann@example.com", "lighthouse", "Small talk") == {0}
    assert copies(sqlite, chat, "walrus", "[REDACTED_EMAIL]", "harbour") == {1}

    ours.load_thread(host.agent, other_branch)
    assert copies(sqlite, chat, "walrus", "north") == {1}


def test_what_the_app_cleared_or_a_guard_refused_is_not_loaded(host, ours, sqlite):
    chat = old_chat(host, PIIMiddleware("email", strategy="block"))
    send(chat, [RemoveMessage(REMOVE_ALL_MESSAGES), HumanMessage("The code is quokka")])
    with pytest.raises(Exception, match="email"):
        chat.say("I am at ann@example.com")
    assert load(ours, chat) == 2
    assert copies(sqlite, chat, "walrus", "ann@example.com") == {0}


def test_an_exchange_that_the_app_deleted_from_the_middle_is_not_loaded(host, ours, sqlite):
    chat = chat_with(host)
    for text in ("The password is walrus", "Hello", "It is hunter2", "The code is quokka"):
        chat.say(text, answer=f"Noted: {text[-3:]}")
    chat.edit(chat.dropping("hunter2", "er2"))
    assert load(ours, chat) == 6
    assert copies(sqlite, chat, "hunter2") == {0} and copies(sqlite, chat, "walrus", "quokka") == {1}


def test_a_prompt_that_a_guard_removed_is_not_loaded(host, ours, sqlite):
    @before_model(can_jump_to=["end"])
    def refuse(state, runtime):
        if "hunter2" in state["messages"][-1].text:
            return {"messages": [RemoveMessage(state["messages"][-1].id), AIMessage("No.")], "jump_to": "end"}
        return None

    chat = chat_with(host, refuse)
    for text in ("It is hunter2", "The password is walrus", "Again, it is hunter2"):
        chat.say(text)
    load(ours, chat)
    assert copies(sqlite, chat, "hunter2") == {0} and copies(sqlite, chat, "walrus") == {1}


def test_loading_does_not_bring_back_a_forgotten_message(host, ours, sqlite):
    chat = old_chat(host)
    chat.host = LangChain(sqlite)
    send(chat, [HumanMessage("The code is quokka", id="secret")])
    sqlite.forget_message(chat.id, "secret")
    load(ours, chat)
    assert copies(sqlite, chat, "quokka") == {0} and copies(sqlite, chat, "walrus") == {1}


def test_messages_keep_their_times_so_the_chat_is_as_idle_as_it_was(host, ours, sqlite):
    began = datetime.now(UTC)
    chat = old_chat(host)
    ended = datetime.now(UTC)
    load(ours, chat)
    times = [message.created_at for message in sqlite.branch(chat.id).messages]
    assert times == sorted(times) and began <= times[0] < times[-1] <= ended
    assert sqlite.forget_idle(ended) == 1


def test_when_old_checkpoints_are_pruned_the_reply_says_that_a_part_is_missing(host, ours, sqlite):
    chat = old_chat(host)
    checkpoints = host.checkpointer.storage[chat.id][""]
    for checkpoint_id in sorted(checkpoints)[:-1]:
        del checkpoints[checkpoint_id]
    assert load(ours, chat) > 0
    assert "not recorded" in ours.search.search(chat.id, "walrus").text


def test_a_hand_built_graph_whose_summaries_had_no_label(sqlite):
    def summarise(state):
        if len(state["messages"]) > 4:
            return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), ("user", "So far"), *state["messages"][-1:]]}
        return {}

    def call_model(state):
        return {"messages": [ScriptedModel().invoke(state["messages"])]}

    host = LangGraph(sqlite)
    graph = StateGraph(MessagesState).add_sequence([summarise, call_model]).add_edge(START, "summarise")
    host.agent = graph.compile(host.checkpointer)
    chat = host.chat()
    chat.say("The password is walrus")
    talk(chat, 4)
    assert load(GraphHistorySearch(sqlite), chat) == 10
    chat.host = LangGraph(sqlite)
    compact(chat, 2)
    assert found(chat, "walrus") == {"walrus"}
    assert copies(sqlite, chat, "walrus") == {1}


def test_with_an_async_checkpointer(host, ours, tmp_path):
    async def main():
        async with AsyncSqliteSaver.from_conn_string(str(tmp_path / "checkpoints.db")) as saver:
            config = {"configurable": {"thread_id": "chat"}}
            old = host.agent_with(host.compaction(), checkpointer=saver)
            new = host.agent_with(host.compaction(), ours, checkpointer=saver)
            TURN.set(Turn([], "ok"))
            for n, agent in enumerate([old] * 6 + [new]):
                await agent.ainvoke({"messages": f"Remember word{n}x"}, config)
            assert await ours.aload_thread(new, config) == 14
            TURN.set(turn := Turn([search("word0x")], "ok"))
            await new.ainvoke({"messages": "Which?"}, config)
            return turn.replies[0]

    assert "Remember word0x" in asyncio.run(main())


def test_the_options_of_the_middleware_hold(host, sqlite):
    chat = old_chat(host)
    ours = HistorySearchMiddleware(
        sqlite, chat_id=lambda runtime: "", redact=lambda text: text.replace("walrus", "***")
    )
    with pytest.raises(InvalidInput, match="pass load_thread the chat_id="):
        load(ours, chat)
    load(ours, chat, chat_id=make_chat_id("ann", chat.id))
    assert "The password is ***" in stored(sqlite, make_chat_id("ann", chat.id))


def test_an_encrypted_or_unknown_thread_loads_nothing(host, ours, sqlite):
    assert ours.load_thread(host.agent, {"configurable": {"thread_id": "unknown"}}) == 0
    chat = old_chat(host, checkpointer=InMemorySaver(serde=EncryptedSerializer(Cipher())))
    with pytest.warns(UserWarning, match="record_encrypted=True"):
        assert load(ours, chat) == 0
    assert not sqlite.branch(chat.id).messages


def test_a_store_that_is_down_raises(host, ours, sqlite, monkeypatch):
    def down(*arguments, **options):
        raise StoreUnavailable("down")

    monkeypatch.setattr(sqlite, "_chat", down)
    with pytest.raises(StoreUnavailable, match="was not loaded"):
        load(ours, old_chat(host))
