"""Wrote the files beside it. Run from the project's root, with release 1.0.0 of the library installed:

python -m tests.integrations.release_1.langchain.write
"""

import json
from pathlib import Path

from langchain_core.messages import HumanMessage, messages_to_dict

from history_search import __version__, open_store
from history_search.integrations.langchain import HistorySearchMiddleware

from ...hosts.langchain import LangChain
from ...script import Turn, lookup

assert __version__ == "1.0.0"
FOLDER = Path(__file__).parent
NOTES = {"type": "text-plain", "mime_type": "text/plain", "title": "notes.txt", "text": "The code is file0x"}

(FOLDER / "chats.db").unlink(missing_ok=True)
states = {}
with open_store(str(FOLDER / "chats.db")) as store:
    for hides in ("summary", "window", "clear"):
        for saved in (True, False):
            host = LangChain(store, hides=hides)
            checkpointer = host.checkpointer if saved else None
            host.agent = host.agent_with(host.compaction(), HistorySearchMiddleware(store), checkpointer=checkpointer)
            chat, state = host.chat(f"{hides}, {'checkpointed' if saved else 'passed back'}"), {"messages": []}
            for n in range(4):
                chat.turn = Turn([lookup(f"called{n}x", f"It is returned{n}x")], f"It is answered{n}x")
                prompt = HumanMessage([f"It is asked{n}x", NOTES] if n == 3 else f"It is asked{n}x")
                messages = [prompt] if saved else [*state["messages"], prompt]
                chat.go_on(lambda chat, to=state, by=host, new=messages: to.update(by.invoke(chat, {"messages": new})))
            if saved:
                state = host.agent.get_state(host.config(chat)).values
            states[chat.id] = {**state, "messages": messages_to_dict(state["messages"])}
(FOLDER / "states.json").write_text(json.dumps(states) + "\n")
