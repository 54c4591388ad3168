"""What is particular to Strands Agents. The shared scenarios are in test_scenarios.py."""

import json

import pytest
from strands import Agent, tool
from strands.agent.conversation_manager import SlidingWindowConversationManager
from strands.context_manager import Offload
from strands.hooks import AfterToolCallEvent, BeforeInvocationEvent, MessageAddedEvent
from strands.middleware import InvokeModelStage
from strands.session import FileSessionManager, SnapshotSessionManager
from strands.storage import InMemoryStorage
from strands.types.exceptions import ContextWindowOverflowException
from strands.vended_plugins.context_offloader import ContextOffloader

from history_search import HistorySearch, InvalidInput, StoreUnavailable, make_chat_id
from history_search.integrations.strands import HistorySearchPlugin

from .checks import NOT_COMPACTED, compact, found, quoted, stored, talk
from .hosts.strands import Scripted, Strands, StrandsWithConversationManager, follow_the_script
from .script import NAME, Call, Turn, lookup, search

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

LONG_RESULT = "Nothing new. " * 400 + "Paid by Okonkwo with 4111-1111. " + "Nothing new. " * 400


@pytest.fixture
def host(sqlite):
    return Strands(sqlite, "async")


def without_the_card(value):
    return json.loads(json.dumps(value).replace("4111-1111", "[CARD]"))


def with_sessions(host, session_manager):
    """As an app does that leaves the saving to Strands, and the chat id to the plugin."""
    host.plugin = HistorySearchPlugin(host.target)

    def run(chat, text):
        host.settings = {"session_manager": session_manager(chat.id), "state": {"user_id": "ann"}}
        host.new_agent(chat.id)(text)

    host.run = run
    return host


@pytest.mark.parametrize("kind", [Strands, StrandsWithConversationManager])
def test_a_session_manager_names_the_chat_and_the_user_can_be_forgotten(kind, sqlite, tmp_path):
    storage = InMemoryStorage()
    managers = {
        Strands: lambda id: SnapshotSessionManager(id, storage=storage),
        StrandsWithConversationManager: lambda id: FileSessionManager(id, str(tmp_path)),
    }
    chat = with_sessions(kind(sqlite), managers[kind]).chat("s1")
    chat.say("Hello")
    chat.say("The password is walrus")
    compact(chat, 3)
    assert found(chat, "walrus", "Small") == {"walrus"}
    assert stored(sqlite, make_chat_id("ann", "s1", "default")).count("walrus") == 1
    sqlite.forget_user("ann")
    assert sqlite.chat_ids() == []


def test_an_old_session_is_loaded_from_its_records(sqlite, tmp_path):
    def session_manager(id):
        return FileSessionManager(id, str(tmp_path))

    chat = with_sessions(StrandsWithConversationManager("memory:"), session_manager).chat("s1")
    chat.say("The password is walrus")
    compact(chat, 2)
    chat.say("The new one is quokka")
    chat_id = make_chat_id("ann", "s1", "default")
    for _ in range(2):
        records = session_manager("s1").list_messages("s1", "default")
        HistorySearch(sqlite).track(chat_id, [record.to_dict() for record in records])
    chat.host = with_sessions(StrandsWithConversationManager(sqlite), session_manager)
    compact(chat, 2)
    assert found(chat, "walrus", "quokka") == {"walrus", "quokka"}
    assert [stored(sqlite, chat_id).count(word) for word in ("walrus", "quokka")] == [1, 1]


def test_with_no_session_the_chat_id_is_missing():
    agent = Agent(Scripted(follow_the_script), plugins=[HistorySearchPlugin("memory:")])
    with pytest.raises(InvalidInput, match="give the agent a session_manager"):
        agent("Hello")


def test_a_list_that_is_compacted_the_first_time_it_is_seen_is_recorded_whole(host):
    words = [f"word{n}x" for n in range(12)]
    roles = ["user", "assistant"] * 6
    messages = [{"role": role, "content": [{"text": word}]} for role, word in zip(roles, words, strict=True)]
    messages.append({"role": "user", "content": [{"text": "Well?"}]})
    assert found(host.chat(), *words[:8], question=messages) == set(words[:8])


SHORTENERS = {
    "truncate": lambda: {"context_manager": {"strategies": [shortened(Offload.truncate, {"preview_tokens": 20})]}},
    "summarize": lambda: {"context_manager": {"strategies": [shortened(Offload.summarize, {"model": summarizer()})]}},
    "offloader": lambda: {"plugins": [ContextOffloader(max_result_tokens=2000, preview_tokens=20)]},
}


def shortened(method, config):
    return method("tool_results", config).when(block_threshold=2000)


def summarizer():
    return Scripted(lambda *request: "A long log.")


@pytest.mark.parametrize("shortener", SHORTENERS)
def test_a_result_that_is_shortened_as_it_arrives_is_found_whole_and_masked(host, sqlite, shortener):
    def mask(event: AfterToolCallEvent):
        event.result = without_the_card(event.result)

    chat = host.chat()
    host.settings = SHORTENERS[shortener]() | {"hooks": [mask]}
    turn = chat.say("Check it", lookup("x", LONG_RESULT), search("Okonkwo"))
    assert "Okonkwo" not in turn.requests[1].text and "Okonkwo with [CARD]" in turn.replies[0]
    host.settings = SHORTENERS[shortener]()
    chat.say("Go on")
    host.settings = {}
    assert found(chat, "Okonkwo") == {"Okonkwo"}
    assert stored(sqlite, chat.id).count("Okonkwo") == 1 and "4111" not in stored(sqlite, chat.id)


def test_a_result_that_the_window_cuts_after_an_overflow_is_found(host):
    host.compaction = lambda: {"conversation_manager": SlidingWindowConversationManager()}
    chat = host.chat()
    turn = chat.say("Check it", lookup("x", LONG_RESULT), ContextWindowOverflowException("full"), search("Okonkwo"))
    assert "Okonkwo" not in turn.requests[2].text and "Okonkwo" in quoted(turn.replies[0])
    assert found(chat, "Okonkwo") == {"Okonkwo"}


def test_a_window_that_keeps_only_a_pinned_prompt_loses_nothing(sqlite):
    host = StrandsWithConversationManager(sqlite, "async")
    host.compaction = lambda: {"conversation_manager": SlidingWindowConversationManager(3, per_turn=True, pin_first=1)}
    chat = host.chat()
    chat.say("Good morning", answer="Filed under zephyr")
    chat.say("Check it", lookup("x", "Paid by Okonkwo"))
    assert found(chat, "morning", "zephyr", "Okonkwo") == {"zephyr", "Okonkwo"}


@pytest.mark.parametrize("name", ["summarize_context", "truncate_context"])
def test_what_the_agent_compacts_with_its_own_tools_is_found(host, name):
    host.settings = {"context_manager": "agentic", "aux_model": summarizer()}
    chat = host.chat()
    chat.say("The password is walrus")
    talk(chat, 3)
    turn = chat.say("Make room", Call(name, {"keep_recent": 2, "summary_ratio": 0.8}), search("walrus"))
    assert "walrus" not in turn.requests[1].text and "walrus" in quoted(turn.replies[0])
    host.settings["context_manager"] = {"strategies": [Offload.drop("*").when(preserve_recent=2)]}
    assert found(chat, "walrus", "log") == {"walrus"}


@pytest.mark.parametrize("recall", [False, True])
@pytest.mark.parametrize("redacted", ["prompt", "result"])
def test_what_a_guardrail_redacts_is_never_stored(sqlite, redacted, recall):
    host = Strands(sqlite, "async", recall=recall)
    host.settings = SHORTENERS["offloader"]()
    chat = host.chat()
    chat.turn = Turn([], {"redactContent": {"redactUserContentMessage": "[User input redacted.]"}})
    if redacted == "result":
        chat.turn.steps.append([lookup("x", LONG_RESULT)])
    chat.go_on(host.run, "Pay with 4111-1111" if redacted == "prompt" else "Check it")
    assert "[User input redacted.]" in stored(sqlite, chat.id) and "4111" not in stored(sqlite, chat.id)


def test_a_prompt_that_a_hook_cancels_is_not_stored(host, sqlite):
    def refuse(event: BeforeInvocationEvent):
        event.cancel = "4111" in str(event.messages)

    host.settings = {"hooks": [refuse]}
    chat = host.chat()
    for text in "Hello", "Pay with 4111-1111", "Goodbye":
        chat.say(text)
    assert "Goodbye" in stored(sqlite, chat.id) and "4111" not in stored(sqlite, chat.id)


def mask_on_arrival(agent):
    def mask(event: MessageAddedEvent):
        event.message["content"] = without_the_card(event.message["content"])

    agent.add_hook(mask)


def mask_the_request(agent):
    async def mask(context, call_next):
        async for event in call_next(context.replace(messages=without_the_card(context.messages))):
            yield event

    agent.add_middleware(InvokeModelStage, mask)


@pytest.mark.parametrize("mask", [mask_on_arrival, mask_the_request])
def test_what_the_app_masks_is_stored_masked(host, sqlite, mask):
    host.prepare = mask
    chat = host.chat()
    turn = chat.say("The walrus pays with 4111-1111", lookup("x", "The quokka has 4111-1111 too"), search("walrus"))
    assert NOT_COMPACTED in turn.replies[0]
    compact(chat, 2)
    assert found(chat, "walrus", "quokka") == {"walrus", "quokka"}
    assert stored(sqlite, chat.id).count("[CARD]") == 2 and "4111" not in stored(sqlite, chat.id)


def test_an_agent_as_a_tool_has_its_own_chat_which_goes_with_its_parents(host, sqlite):
    helper = Agent(Scripted(follow_the_script), plugins=[HistorySearchPlugin(sqlite)], callback_handler=None)
    host.settings = {"tools": [helper.as_tool(name="helper")]}
    chat, other = host.chat(), host.chat()
    other.say("Hello")
    chat.say("The password is walrus")
    compact(chat, 2)
    assert NOT_COMPACTED in chat.say("Ask", Call("helper", {"input": "Find it"}), search("walrus")).replies[0]
    assert len(sqlite.chat_ids()) == 3
    sqlite.forget(chat.id)
    assert sqlite.chat_ids() == [other.id]


def test_recall_makes_no_more_attempts_on_a_store_that_is_down(sqlite, monkeypatch):
    def refuse(chat_id, **options):
        attempts.append(chat_id)
        raise StoreUnavailable("down")

    attempts = []
    monkeypatch.setattr(sqlite, "_chat", refuse)
    for recall in False, True:
        Strands(sqlite, "async", recall=recall).chat(f"recall={recall}").say(
            "Which port does staging use?", lookup("x")
        )
    assert attempts.count("recall=True") == attempts.count("recall=False") > 0


def test_a_taken_name_is_refused(host):
    @tool(name=NAME)
    def mine(query: str) -> str:
        """The app's own."""
        return query

    host.settings = {"tools": [mine]}
    with pytest.raises(InvalidInput, match="another tool named"):
        host.new_agent("chat")
