"""What docs/running-app.md says of chats that Pydantic AI and the OpenAI Agents SDK held before the library came."""

from datetime import UTC, datetime

import pytest
from pydantic_ai_harness.conversation_store import SqliteConversationStore

from history_search import HistorySearch

from .checks import NOT_COMPACTED, compact, found, stored, talk
from .hosts.base import wait_for
from .hosts.openai_agents import OpenAIAgents
from .hosts.pydantic_ai import PydanticAI
from .script import lookup, search

DETAILS = {"walrus", "INV7731", "Okonkwo", "zephyr"}


def tell_details(chat):
    chat.say("The password is walrus", lookup("INV7731", "Paid by Okonkwo"), answer="Filed under zephyr")


@pytest.mark.parametrize("turns_before_loading", [0, 2])
@pytest.mark.parametrize("carried", ["conversation", "all_messages"])
def test_a_saved_conversation_is_loaded_with_its_own_times(sqlite, tmp_path, carried, turns_before_loading):
    conversations = SqliteConversationStore(database=tmp_path / "conversations.db")
    old = PydanticAI(sqlite, "async")
    old.agent = old.agent_with(*old.compaction())
    results = []
    old.carried = lambda result: results.append(result) or result.conversation.messages
    chat = old.chat()
    tell_details(chat)
    compact(chat, 2)
    wait_for(conversations.save(results[-1].conversation))
    last_said = datetime.now(UTC)
    chat.host = PydanticAI(sqlite, "async")
    if carried == "all_messages":
        chat.state = results[-1].all_messages()
    conversation = wait_for(conversations.load(chat.id))
    for _ in range(turns_before_loading):
        talk(chat, 1)
        conversation.messages += chat.state[-2:]

    for _ in range(2):
        HistorySearch(sqlite).track(chat.id, conversation.messages)
    if not turns_before_loading:
        assert sqlite.forget_idle(last_said) == 1
        HistorySearch(sqlite).track(chat.id, conversation.messages)
    assert sqlite.branch(chat.id).messages[0].created_at == conversation.messages[0].parts[0].timestamp
    assert found(chat, *DETAILS) == DETAILS
    assert {stored(sqlite, chat.id).count(detail) for detail in DETAILS} == {1}


@pytest.mark.parametrize(("hides", "survivors"), [("window", DETAILS), ("summary", set())])
def test_an_old_session_gives_what_it_still_holds(sqlite, hides, survivors):
    old = OpenAIAgents(sqlite, "async", hides=hides)
    old.attach = lambda chat: (old.agent, old.session(chat))
    chat = old.chat()
    tell_details(chat)
    talk(chat, 8)
    assert sqlite.chat_ids() == []

    chat.host = OpenAIAgents(sqlite, "async", hides=hides)
    assert found(chat, *DETAILS) == survivors
    reply = chat.say("What was it?", search("walrus")).replies[0]
    assert NOT_COMPACTED not in reply and ("not recorded" in reply) == (hides == "summary")
    assert sqlite.branch(chat.id).messages[0].created_at is None or hides == "summary"
