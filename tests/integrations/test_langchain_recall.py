"""`recall=True`, on the middleware and on a hand-built graph."""

import logging

import pytest
from langchain_core.messages import HumanMessage

from history_search import Branch, Message, StoreUnavailable

from .checks import compact, stored
from .hosts.langchain import LangChain
from .hosts.langgraph import LangGraph
from .script import Turn, lookup, search

DETAIL = "The staging server is 10.0.0.5"
QUESTION = "What is the address of the staging server?"
TAG = "<earlier_conversation>"

pytestmark = [
    pytest.mark.parametrize("kind", [LangChain, LangGraph]),
    pytest.mark.parametrize("mode", ["sync", "async"]),
]


def old_chat(host):
    host.same_summary = True
    chat = host.chat()
    for text in [DETAIL, *(f"Small talk, part {n}" for n in range(4))]:
        chat.say(text, answer="ok")
    assert host.compactions
    return chat


def on_the_wire(request):
    return [message.model_dump_json(exclude={"id"}) for message in request.raw], request.definition


def test_only_the_prompt_gains_text_and_it_is_the_same_at_each_step(kind, mode, sqlite):
    off, on = (
        old_chat(kind(sqlite, mode, **options)).say(QUESTION, lookup("x", id="call")).requests
        for options in ({}, {"recall": True})
    )
    prompts = set()
    for plain, recalled in zip(off, on, strict=True):
        at = [message.text for message in plain.raw].index(QUESTION)
        prompts.add(recalled.raw[at].text)
        del plain.raw[at], recalled.raw[at]
        assert on_the_wire(plain) == on_the_wire(recalled)
        assert "10.0.0.5" not in plain.text
    [prompt] = prompts
    assert len(on) == 2 and prompt.startswith(f"{QUESTION}\n\n{TAG}") and DETAIL in prompt


def test_a_prompt_of_blocks_keeps_them(kind, mode, sqlite):
    chat = old_chat(kind(sqlite, mode, recall=True))
    block = {"type": "text", "text": QUESTION, "cache_control": {"type": "ephemeral"}}
    chat.turn = Turn([search("staging address")], "ok")
    turn = chat.go_on(chat.host.invoke, {"messages": [HumanMessage([block])]})
    first, added = turn.requests[0].raw[-1].content
    assert first == block and DETAIL in added["text"]
    assert QUESTION not in turn.replies[0]


def test_neither_the_checkpoints_nor_the_store_hold_the_text(kind, mode, sqlite):
    host = kind(sqlite, mode, recall=True)
    chat = old_chat(host)
    assert TAG in chat.say(QUESTION, lookup("x")).requests[1].text
    compact(chat)
    checkpoints = str(list(host.checkpointer.list(host.config(chat))))
    assert QUESTION in checkpoints and TAG not in checkpoints
    assert [stored(sqlite, chat.id).count(text) for text in (QUESTION, DETAIL, TAG)] == [1, 1, 0]


@pytest.mark.parametrize(("options", "searches"), [({}, 0), ({"recall": True}, 1)])
def test_one_search_for_each_prompt(kind, mode, sqlite, caplog, options, searches):
    chat = old_chat(kind(sqlite, mode, **options))
    with caplog.at_level(logging.INFO, "history_search"):
        chat.say(QUESTION, *(lookup(f"page {n}") for n in range(5)))
    assert sum(hasattr(record, "history_search") for record in caplog.records) == searches


def test_an_acknowledgement_gets_nothing(kind, mode, sqlite):
    assert old_chat(kind(sqlite, mode, recall=True)).say("ok").requests[0].raw[-1].content == "ok"


def test_a_store_that_is_down_is_tried_no_more_often(kind, mode, sqlite, monkeypatch):
    chats = [old_chat(kind(sqlite, mode, recall=recall)) for recall in (False, True)]
    attempts = []

    def down(chat_id, **options):
        attempts.append(chat_id)
        raise StoreUnavailable("down")

    monkeypatch.setattr(sqlite, "_chat", down)
    for chat in chats:
        assert TAG not in chat.say(QUESTION, lookup("x"), search("staging")).requests[0].text
    assert attempts.count(chats[0].id) == attempts.count(chats[1].id) > 0


def test_an_async_source(kind, mode):
    class Source:
        async def branch(self, chat_id, head_id):
            return Branch([Message(1, "user", DETAIL), Message(2, "user", "Small talk"), Message(3, "user", "Hi")], 2)

    turn = kind(Source(), mode, recall=True).chat().say("Which staging server?")
    assert DETAIL in turn.requests[0].text
