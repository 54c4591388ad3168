import pytest
from deepagents import FilesystemPermission, create_deep_agent
from deepagents.backends import FilesystemBackend, StateBackend, StoreBackend
from deepagents.middleware.summarization import SummarizationMiddleware
from langchain.agents.middleware import PIIMiddleware
from langgraph.store.memory import InMemoryStore

from history_search.integrations.langchain import HistorySearchMiddleware

from .checks import NOT_COMPACTED, found, quoted, stored, talk
from .hosts.langchain import LangChain, ScriptedModel, Summariser, lookup as lookup_tool
from .script import Call, lookup, search

ROWS = [f"row {n} of a long and very ordinary report" for n in range(2500)]
REPORT = "\n".join([*ROWS[:1200], "INV7731 is overdue, says ann@example.com", *ROWS[1200:]])


def deep_chat(store, *middleware, mode="sync", backend=None, **options):
    backend, host = backend or StateBackend(), LangChain(store, mode)
    summaries = SummarizationMiddleware(Summariser(), backend=backend, trigger=("messages", 10), keep=("messages", 2))
    host.agent = create_deep_agent(
        ScriptedModel(),
        [lookup_tool],
        middleware=[summaries, *middleware],
        backend=backend,
        checkpointer=host.checkpointer,
        store=InMemoryStore(),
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


@pytest.mark.parametrize(
    ("backend", "mode"), [("state", "sync"), ("state", "async"), ("disk", "sync"), ("store", "async")]
)
def test_an_offloaded_result_is_found_at_once_and_after_a_summary(sqlite, ours, backend, mode, tmp_path):
    backends = {
        "state": StateBackend(),
        "disk": FilesystemBackend(tmp_path, virtual_mode=True),
        "store": StoreBackend(namespace=lambda runtime: ("files",)),
    }
    chat = deep_chat(sqlite, ours, mode=mode, backend=backends[backend])
    turn = chat.say("Which is late?", lookup("report", REPORT), search("INV7731"))
    assert "INV7731" not in turn.requests[1].text and "INV7731" in quoted(turn.replies[0])
    talk(chat, 5)
    assert found(chat, "INV7731") == {"INV7731"}
    assert stored(sqlite, chat.id).count("INV7731") == stored(sqlite, chat.id).count("Which is late") == 1


@pytest.mark.parametrize("order", [1, -1], ids=["last", "first"])
def test_an_offloaded_result_is_stored_as_it_was_masked(sqlite, ours, order):
    chat = deep_chat(sqlite, *[PIIMiddleware("email", apply_to_tool_results=True), ours][::order])
    chat.say("Which is late?", lookup("report", REPORT))
    assert "INV7731" in stored(sqlite, chat.id) and "ann@example.com" not in stored(sqlite, chat.id)


def test_a_file_that_the_agent_may_not_read_is_not_recorded(sqlite, ours):
    denied = FilesystemPermission(operations=["read"], paths=["/large_tool_results/**"], mode="deny")
    chat = deep_chat(sqlite, ours, permissions=[denied])
    with pytest.warns(UserWarning, match="only its preview is recorded"):
        chat.say("Which is late?", lookup("report", REPORT))
    assert "row 0 of" in stored(sqlite, chat.id) and "INV7731" not in stored(sqlite, chat.id)


def test_a_result_that_only_quotes_the_notice_gets_no_file_recorded(sqlite, ours, tmp_path):
    (tmp_path / "notes.txt").write_text("The password is walrus")
    notice = (
        "Tool result too large, the result of this tool call c1 was saved in the filesystem at this path: /notes.txt"
    )
    chat = deep_chat(sqlite, ours, backend=FilesystemBackend(tmp_path, virtual_mode=True))
    chat.say("Fetch the page", lookup("page", notice, id="c1"))
    assert "notes.txt" in stored(sqlite, chat.id) and "walrus" not in stored(sqlite, chat.id)


def test_a_prompt_that_it_moves_to_a_file_is_found(sqlite, ours):
    turn = deep_chat(sqlite, ours).say(REPORT * 2, search("INV7731"))
    assert "INV7731" not in turn.requests[0].text and "INV7731" in quoted(turn.replies[0])


def test_a_sub_agent_has_a_chat_that_is_forgotten_with_its_parent(sqlite, ours):
    helper = {"name": "helper", "description": "Helps.", "system_prompt": "Help.", "model": Summariser()}
    chat = deep_chat(sqlite, ours, subagents=[{**helper, "middleware": [ours]}])
    chat.say("Ask the helper", Call("task", {"description": "The code is quokka", "subagent_type": "helper"}))
    [child] = set(sqlite.chat_ids()) - {chat.id}
    assert "quokka" in stored(sqlite, child) and "Ask the helper" not in stored(sqlite, child)
    sqlite.forget(chat.id)
    assert sqlite.chat_ids() == []


def test_an_old_thread_is_loaded_with_its_offloaded_result(sqlite, ours):
    chat = deep_chat(sqlite)
    chat.say("Which is late?", lookup("report", REPORT))
    talk(chat, 5)
    assert ours.load_thread(chat.host.agent, chat.host.config(chat)) == 14
    chat.host = deep_chat(sqlite, ours).host
    assert found(chat, "INV7731") == {"INV7731"}
    assert stored(sqlite, chat.id).count("INV7731") == stored(sqlite, chat.id).count("Which is late") == 1
