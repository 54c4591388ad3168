"""Chats that release 1 recorded go on. `release_1/` has the database that it wrote, and what each host then held.

In each chat the user gave a password, took the road north, edited that to south, said "Go on" twice, and asked who
paid. Under Pydantic AI, `ToolOutputLimits` cut the payer's name out of the result.
"""

import json
import shutil
from pathlib import Path

import pytest
from pydantic_ai.messages import ModelMessagesTypeAdapter

from history_search import open_store

from .checks import found, stored, talk
from .hosts.openai_agents import OpenAIAgents
from .hosts.pydantic_ai import PydanticAI

FOLDER = Path(__file__).parent / "release_1"


@pytest.mark.parametrize("hides", ["summary", "window"])
@pytest.mark.parametrize(("name", "kind"), [("pydantic_ai", PydanticAI), ("openai_agents", OpenAIAgents)])
def test_a_chat_goes_on_with_nothing_doubled_or_lost(name, kind, hides, path):
    shutil.copy(FOLDER / "frameworks.db", path)
    with open_store(path) as store:
        chat = kind(store, "async", hides=hides).chat(f"{name}-{hides}")
        held = json.loads((FOLDER / "frameworks.json").read_text())[chat.id]
        chat.restore(ModelMessagesTypeAdapter.validate_python(held) if kind is PydanticAI else held)
        recorded = [message.id for message in store.branch(chat.id).messages]

        assert found(chat, "walrus", "lighthouse", "quokka") == {"walrus"}
        talk(chat, 6)
        details = {"walrus", "zephyr", "windmill", "INV7731", "Okonkwo", "quokka"}
        assert found(chat, *details, "lighthouse") == details
        assert [message.id for message in store.branch(chat.id).messages][: len(recorded)] == recorded
        assert {stored(store, chat.id).count(detail) for detail in details} == {1}
        assert stored(store, chat.id).count("Go on") == 2
