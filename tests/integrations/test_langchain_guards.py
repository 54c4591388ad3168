"""What LangChain's masks, guards and checkpointers promise still holds with the search added."""

import gc
import os

import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from langchain.agents.middleware import (
    ModelRetryMiddleware,
    PIIMiddleware,
    ToolCallLimitMiddleware,
    after_agent,
    after_model,
    before_model,
    wrap_model_call,
    wrap_tool_call,
)
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer

from history_search import Branch, Message, make_chat_id
from history_search.integrations.langchain import HistorySearchMiddleware

from .checks import NOT_COMPACTED, chat_with, compact, found, stored
from .hosts.langchain import LangChain, Summariser, old_history, send
from .hosts.langgraph import LangGraph
from .script import NAME, Call, ModelDown, Turn, lookup, new_id, search

either_order = pytest.mark.parametrize("order", [1, -1], ids=["last", "first"])


@pytest.fixture
def host(sqlite):
    return LangChain(sqlite, limit=5)


@pytest.fixture
def ours(sqlite):
    return HistorySearchMiddleware(sqlite)


def masked(message):
    return message.model_copy(update={"content": message.text.replace("hunter2", "***")})


@before_model
def mask_the_state(state, runtime):
    return {"messages": [masked(message) for message in state["messages"] if "hunter2" in message.text]}


@wrap_model_call
def mask_the_request(request, handler):
    return handler(request.override(messages=[masked(message) for message in request.messages]))


@wrap_tool_call
def mask_results(request, handler):
    return masked(handler(request))


# Masks


@either_order
def test_what_pii_middleware_redacts_is_never_stored(host, ours, order, sqlite):
    pii = PIIMiddleware("email", apply_to_output=True, apply_to_tool_results=True)
    chat = chat_with(host, *[pii, host.compaction(), ours][::order])
    send(chat, [*old_history("The walrus is at old@example.com"), HumanMessage("Hello")])
    chat.say("The quokka is at new@example.com", lookup("x", "Or tool@example.com"), answer="Or answer@example.com")
    compact(chat, 2)
    assert found(chat, "walrus", "quokka") == {"quokka"}
    assert "@example.com" not in stored(sqlite, chat.id)
    assert stored(sqlite, chat.id).count("[REDACTED_EMAIL]") == 3


@pytest.mark.parametrize(("order", "recall"), [(1, False), (-1, True)], ids=["last", "first, with recall"])
@pytest.mark.parametrize("mask", [mask_the_state, mask_the_request, mask_results], ids=lambda mask: mask.name)
def test_what_the_apps_own_middleware_masks_is_not_kept(host, order, mask, recall, sqlite):
    chat = chat_with(host, host.compaction(), *[mask, HistorySearchMiddleware(sqlite, recall=recall)][::order])
    prompt = "Who?" if mask is mask_results else "Who says hunter2?"
    turn = chat.say(prompt, lookup("x", "The walrus says hunter2"), search("hunter2 walrus"))
    assert NOT_COMPACTED in turn.replies[0]
    compact(chat, 2)
    assert found(chat, "walrus", "hunter2") == {"walrus"}
    assert "hunter2" not in stored(sqlite, chat.id)


@either_order
def test_an_answer_masked_at_the_end_of_the_run_is_never_found(host, ours, order, sqlite):
    guard = after_agent(lambda state, runtime: {"messages": [masked(state["messages"][-1])]})
    chat = chat_with(host, host.compaction(), *[guard, ours][::order])
    chat.say("Who?", answer="The walrus says hunter2")
    compact(chat, 2)
    assert found(chat, "walrus", "hunter2") == {"walrus"}
    assert "hunter2" not in stored(sqlite, chat.id)


def test_blocked_input_is_not_stored_or_kept_in_memory(host, ours, sqlite):
    chat = chat_with(host, PIIMiddleware("email", strategy="block"), ours)
    with pytest.raises(Exception, match="email"):
        chat.say("I am at ann@example.com")
    gc.collect()
    assert sqlite.chat_ids() == [] and not ours._runs


@either_order
def test_what_middleware_puts_back_into_an_answer_is_never_stored(host, ours, order, sqlite):
    @wrap_model_call
    def pseudonyms(request, handler):
        response = handler(request.override(messages=[masked(message) for message in request.messages]))
        response.result[0].content = response.result[0].text.replace("***", "hunter2")
        return response

    chat = chat_with(host, host.compaction(), *[pseudonyms, ours][::order])
    chat.say("It is hunter2", answer="The walrus says ***")
    assert "hunter2" not in stored(sqlite, chat.id)
    chat.hide()
    assert found(chat, "walrus", "hunter2") == {"walrus"}


@either_order
def test_an_answer_that_a_guard_refuses_is_never_stored(host, ours, order, sqlite):
    @after_model
    def refuse(state, runtime):
        return {"messages": [RemoveMessage(state["messages"][-1].id), AIMessage("I cannot say.")]}

    chat = chat_with(host, *[refuse, ours][::order])
    chat.say("Who?", answer="It is hunter2")
    chat.say("Why not?")
    assert "Who?" in stored(sqlite, chat.id) and "hunter2" not in stored(sqlite, chat.id)


def test_a_prompt_that_a_later_guards_own_model_refuses_is_never_stored(host, ours, sqlite):
    @wrap_model_call
    def guard(request, handler):
        if "hunter2" in Summariser(write=lambda: request.messages[-1].text).invoke(request.messages).text:
            return AIMessage("I cannot help with that.")
        return handler(request)

    chat = chat_with(host, ours, guard)
    chat.say("Hello")
    chat.say("It is hunter2")
    assert "Hello" in stored(sqlite, chat.id) and "hunter2" not in stored(sqlite, chat.id)


def test_an_error_that_middleware_gives_as_the_answer_is_not_stored_as_the_models(host, ours, sqlite):
    chat = chat_with(host, ours, ModelRetryMiddleware(max_retries=0))
    chat.say("Hello", ModelDown("The key is hunter2"))
    assert "hunter2" in host.history(chat)[-1].text and "hunter2" not in stored(sqlite, chat.id)


# Tools


def test_a_call_limit_applies_to_the_search(host, ours):
    chat = chat_with(host, host.compaction(), ToolCallLimitMiddleware(tool_name=NAME, run_limit=1), ours)
    chat.say("The password is walrus")
    compact(chat)
    first, second = chat.say("Which?", search("password"), search("password")).replies
    assert "walrus" in first and "walrus" not in second


def test_a_tool_that_returns_directly_still_ends_the_run_and_is_recorded_once_it_is_sent(host, ours, sqlite):
    @tool(return_direct=True)
    def finish() -> str:
        """End the run."""
        return "The password is walrus"

    chat = chat_with(host, ours, tools=[finish])
    assert len(chat.say("Go", Call("finish", {})).requests) == 1
    chat.say("Go on")
    assert "walrus" in stored(sqlite, chat.id)


# Checkpointers


class Cipher:
    key = AESGCM(AESGCM.generate_key(128))

    def encrypt(self, plaintext):
        nonce = os.urandom(12)
        return "aes", nonce + self.key.encrypt(nonce, plaintext, None)

    def decrypt(self, name, ciphertext):
        return self.key.decrypt(ciphertext[:12], ciphertext[12:], None)


def saver_with(**attributes):
    """The savers that expire threads need a server each. This has the attribute in which one keeps that setting."""
    saver = InMemorySaver()
    vars(saver).update(attributes)
    return saver


def host_on(kind, checkpointer, target, **options):
    return type("Host", (kind,), {"checkpointer": checkpointer})(target, **options)


@pytest.mark.parametrize("kind", [LangChain, LangGraph])
@pytest.mark.parametrize(
    ("checkpointer", "option"),
    [
        (InMemorySaver(serde=EncryptedSerializer(Cipher())), "record_encrypted"),
        (saver_with(ttl_config={"default_ttl": 60}), "record_expiring"),
        (saver_with(ttl=3600), "record_expiring"),
    ],
    ids=["encrypted", "redis", "mongodb"],
)
def test_a_protected_thread_is_recorded_only_on_request(kind, checkpointer, option, sqlite):
    chat = host_on(kind, checkpointer, sqlite).chat()
    with pytest.warns(UserWarning, match=f"pass {option}=True"):
        chat.say("The password is walrus")
        compact(chat)
        helper = [("The code is quokka", Turn([], "ok"))]
        [reply] = chat.say("Which?", lookup("x", lambda: chat.host.delegate(helper) or "ok"), search("walrus")).replies
    assert not any(sqlite.branch(chat_id).messages for chat_id in sqlite.chat_ids())
    assert "not recorded" in reply and NOT_COMPACTED not in reply

    chat = host_on(kind, checkpointer, sqlite, **{option: True}).chat()
    chat.say("The password is walrus")
    compact(chat)
    assert found(chat, "walrus") == {"walrus"}


@pytest.mark.filterwarnings("error:history-search")
def test_an_apps_own_source_is_searched_beside_an_encrypted_checkpointer():
    class Source:
        def branch(self, chat_id, head_id):
            return Branch([Message(1, "user", "The password is walrus"), Message(2, "user", "Hi")], 1)

    chat = host_on(LangChain, InMemorySaver(serde=EncryptedSerializer(Cipher())), Source()).chat()
    assert found(chat, "walrus") == {"walrus"}


# Erasure


@pytest.mark.parametrize("kind", [LangChain, LangGraph])
def test_a_sub_agents_chat_is_forgotten_with_its_parent(kind, sqlite):
    host = kind(sqlite)
    ann, bob = host.chat(make_chat_id("ann", new_id("thread"))), host.chat(make_chat_id("bob", new_id("thread")))
    for chat in ann, bob:
        chat.say("Ask", lookup("x", lambda: host.delegate([("The code is quokka", Turn([], "ok"))]) or "ok"))
    assert len(sqlite.chat_ids()) == 4
    sqlite.forget(ann.id)
    assert [chat_id.startswith(bob.id) for chat_id in sqlite.chat_ids()] == [True, True]
