"""Threads that the releases recorded go on, with nothing doubled, lost or brought back."""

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
STATES = {release: json.loads((FOLDER / f"{release}.json").read_text()) for release in ("1.0.0", "1.1.0")}
WORDS = ["file0x", *(f"{kind}{n}x" for n in range(4) for kind in ("asked", "called", "returned", "answered"))]


@pytest.mark.parametrize(("release", "chat_id"), [(release, each) for release in STATES for each in STATES[release]])
def test_the_thread_goes_on(release, chat_id, path):
    state = dict(STATES[release][chat_id])
    state["messages"] = messages_from_dict(state["messages"])
    checkpointer = InMemorySaver() if chat_id.endswith("checkpointed") else None
    with open_store(shutil.copy(FOLDER / f"{release}.db", path)) as store:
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
        chat.turn = Turn([search("asked4x answered4x")], "ok")
        assert quoted(chat.go_on(run, "And the abandoned turn?").replies[0]) == ""
        assert {word: stored(store, chat_id).count(word) for word in WORDS} == dict.fromkeys(WORDS, 1)
