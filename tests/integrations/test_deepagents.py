import pytest
from deepagents import create_deep_agent
from deepagents.backends import StateBackend
from deepagents.middleware.summarization import SummarizationMiddleware

from history_search.integrations.langchain import HistorySearchMiddleware

from .checks import NOT_COMPACTED, found, stored, talk
from .hosts.langchain import LangChain, ScriptedModel, Summariser, lookup as lookup_tool
from .script import Call, lookup, search

ROWS = [f"row {n} of a long and very ordinary report" for n in range(2500)]
REPORT = "\n".join([*ROWS[:1200], "INV7731 is overdue", *ROWS[1200:]])


def deep_chat(store, *middleware, mode="sync", **options):
    backend, host = StateBackend(), LangChain(store, mode)
    summaries = SummarizationMiddleware(Summariser(), backend=backend, trigger=("messages", 10), keep=("messages", 2))
    host.agent = create_deep_agent(
        ScriptedModel(),
        [lookup_tool],
        middleware=[summaries, *middleware],
        backend=backend,
        checkpointer=host.checkpointer,
        **options,
    )
    return host.chat()


@pytest.fixture
def ours(sqlite):
    return HistorySearchMiddleware(sqlite)


def test_what_its_summary_hides_is_found_and_the_rest_is_not(sqlite, ours):
    chat = deep_chat(sqlite, ours)
    assert NOT_COMPACTED in chat.say("The password is walrus", search("walrus")).replies[0]
    talk(chat, 6)
    assert found(chat, "walrus", "quokka", "summarized", question="And the quokka?") == {"walrus"}
    assert "not recorded" not in chat.turn.replies[0]
    assert stored(sqlite, chat.id).count("is walrus") == 1


def test_a_sub_agent_has_a_chat_that_is_forgotten_with_its_parent(sqlite, ours):
    helper = {"name": "helper", "description": "Helps.", "system_prompt": "Help.", "model": Summariser()}
    chat = deep_chat(sqlite, ours, subagents=[{**helper, "middleware": [ours]}])
    chat.say("Ask the helper", Call("task", {"description": "The code is quokka", "subagent_type": "helper"}))
    [child] = set(sqlite.chat_ids()) - {chat.id}
    assert "quokka" in stored(sqlite, child) and "Ask the helper" not in stored(sqlite, child)
    sqlite.forget(chat.id)
    assert sqlite.chat_ids() == []


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_of_a_result_that_it_moves_to_a_file_only_the_preview_is_stored(sqlite, ours, mode):
    chat = deep_chat(sqlite, ours, mode=mode)
    assert "INV7731" not in chat.say("Which is late?", lookup("report", REPORT)).requests[1].text
    talk(chat, 5)
    assert found(chat, "large_tool_results", "INV7731") == {"large_tool_results"}


def test_an_old_thread_is_loaded(sqlite, ours):
    chat = deep_chat(sqlite)
    chat.say("Which is late?", lookup("report", "It is INV7731"))
    talk(chat, 5)
    assert ours.load_thread(chat.host.agent, chat.host.config(chat)) == 14
    chat.host = deep_chat(sqlite, ours).host
    assert found(chat, "INV7731") == {"INV7731"}
    assert stored(sqlite, chat.id).count("INV7731") == 1
