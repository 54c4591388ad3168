"""Threads that release 1.0.0 recorded go on, with nothing doubled or lost."""

import json
import shutil
from pathlib import Path

import pytest
from langchain_core.messages import HumanMessage, messages_from_dict
from langgraph.checkpoint.memory import InMemorySaver

from history_search import open_store
from history_search.integrations.langchain import HistorySearchMiddleware

from .checks import quoted, stored
from .hosts.langchain import LangChain
from .script import Turn, search

FOLDER = Path(__file__).parent / "release_1" / "langchain"
STATES = json.loads((FOLDER / "states.json").read_text())
WORDS = ["file0x", *(f"{kind}{n}x" for n in range(4) for kind in ("asked", "called", "returned", "answered"))]


@pytest.mark.parametrize("chat_id", STATES)
def test_the_thread_goes_on(chat_id, path):
    state = {**STATES[chat_id], "messages": messages_from_dict(STATES[chat_id]["messages"])}
    checkpointer = InMemorySaver() if chat_id.endswith("checkpointed") else None
    with open_store(shutil.copy(FOLDER / "chats.db", path)) as store:
        host = LangChain(store)
        host.agent = host.agent_with(host.compaction(), HistorySearchMiddleware(store), checkpointer=checkpointer)
        chat = host.chat(chat_id)
        if checkpointer:
            host.agent.update_state(host.config(chat), state, as_node="HistorySearchMiddleware.after_agent")

        def run(chat, text):
            history = [] if checkpointer else state["messages"]
            state.update(host.invoke(chat, {"messages": [*history, HumanMessage(text)]}))

        for n in range(6):
            chat.turn = Turn([[search(word) for word in WORDS]] if n == 5 else [], "ok")
            chat.go_on(run, f"More, part {n}")
        assert [word for word, reply in zip(WORDS, chat.turn.replies, strict=True) if word not in quoted(reply)] == []
        assert {word: stored(store, chat_id).count(word) for word in WORDS} == dict.fromkeys(WORDS, 1)
