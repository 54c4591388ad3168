"""What is particular to Strands Agents. The shared scenarios are in test_scenarios.py."""

import json
import shutil
from pathlib import Path

import pytest
from strands import Agent, tool
from strands.agent.conversation_manager import SlidingWindowConversationManager
from strands.context_manager import Offload
from strands.hooks import AfterInvocationEvent, BeforeInvocationEvent, MessageAddedEvent
from strands.middleware import InvokeModelStage
from strands.session import FileSessionManager, SnapshotSessionManager
from strands.storage import InMemoryStorage
from strands.types.exceptions import ContextWindowOverflowException
from strands.vended_plugins.context_offloader import ContextOffloader

from history_search import InvalidInput, StoreUnavailable, make_chat_id, open_store
from history_search.integrations.strands import HistorySearchPlugin
from history_search.testing import NAME, REPLY_TAG, Call, Turn, lookup, quoted, search

from .checks import NOT_COMPACTED, QUESTION, UNAVAILABLE, UNRECORDED, found, stored
from .hosts.strands import Scripted, Strands, StrandsWithConversationManager, follow_the_script
from .script import ModelDown

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

LONG_RESULT = "It opens with zephyr. " + "Nothing new. " * 400 + "Paid by Okonkwo. " + "Nothing new. " * 400
RELEASE_1 = Path(__file__).parent / "release_1" / "strands"


@pytest.fixture
def store():
    with open_store("memory:") as store:
        yield store


@pytest.fixture
def host(store):
    return Strands(store, limit=5)


def masked(value):
    return json.loads(json.dumps(value).replace("tangerine", "[CODE]"))


def window(size, **options):
    return lambda: {"conversation_manager": SlidingWindowConversationManager(size, **options)}


def strategies(*these):
    return lambda: {"context_manager": {"strategies": list(these)}}


def summarizer():
    return Scripted(lambda *request: "A long log.")


def on_one_agent(host):
    """As an app does that keeps its agent between turns."""
    chat = host.chat()
    chat.agent = host.new_agent(chat.id)
    host.run = lambda chat, text: chat.agent(text)
    return chat


def in_session(host, session_manager, **options):
    """As an app does that leaves the saving to Strands, and the chat id to the plugin."""

    def new_agent(chat):
        host.settings = {"session_manager": session_manager()}
        agent = host.new_agent(chat.id)
        if chat.user:
            agent.state.set("user_id", chat.user)
        return agent

    host.plugins = [HistorySearchPlugin(host.search, **options)] if host.search else []
    host.run = lambda chat, text: new_agent(chat)(text)
    chat = host.chat()
    chat.user, chat.new_agent = None, lambda: new_agent(chat)
    return chat


def in_files(store, folder, session_id="s1", **options):
    host = StrandsWithConversationManager(store, hides="window", limit=4)
    return in_session(host, lambda: FileSessionManager(session_id, str(folder)), **options)


@pytest.fixture(params=["snapshots", "files"])
def session(request, store, tmp_path):
    """Makes a chat in a session. A `FileSessionManager` saves no metadata that a message gains later."""
    if request.param == "files":
        return lambda **options: in_files(store, tmp_path, **options)
    storage = InMemoryStorage()
    host = Strands(store, limit=6, keep=4)
    return lambda **options: in_session(host, lambda: SnapshotSessionManager("s1", storage=storage), **options)


# Sessions and chat ids


@pytest.mark.parametrize(("first", "forgotten"), [(None, "ann"), ("guest", "guest"), ("guest", "ann")])
def test_a_session_keeps_its_chat_when_its_user_changes_and_either_can_be_forgotten(session, store, first, forgotten):
    chat = session()
    chat.user = first
    chat.say("Hello", answer="The password is walrus")
    chat.hide()
    chat.user = "ann"
    assert chat.found("walrus", "Small") == {"walrus"}
    assert store.chat_ids() == [make_chat_id(first, "s1", "default") if first else "s1/default"]
    store.forget_user(forgotten)
    assert store.chat_ids() == []


def test_a_session_keeps_the_recalled_text(session):
    chat = session(recall=True)
    chat.say("Hello", answer="The staging database uses port 5433")
    chat.hide()
    requests = [chat.say(text).requests[0] for text in (QUESTION, "Thanks")]
    [first], [second] = ([item.text for item in it.items if item.text.startswith(QUESTION)] for it in requests)
    assert first == second and "5433" in first


def test_two_users_may_have_sessions_with_one_id(store, tmp_path):
    chats = {user: in_files(store, tmp_path / user) for user in ("ann", "bob")}
    for user, chat in chats.items():
        chat.user = user
        chat.say(f"The password is {user}1x")
        chat.hide()
    assert [chat.found("ann1x", "bob1x") for chat in chats.values()] == [{"ann1x"}, {"bob1x"}]


def test_with_no_session_the_chat_id_is_missing():
    agent = Agent(Scripted(follow_the_script), plugins=[HistorySearchPlugin("memory:")])
    with pytest.raises(InvalidInput, match="give the agent a session_manager"):
        agent("Hello")


def test_an_app_may_keep_only_the_messages_and_pass_them_as_the_prompt(store):
    host = Strands(store, recall=True)

    def run(chat, text):
        agent = host.new_agent(chat.id)
        agent([*json.loads(chat.state or "[]"), host.new_message("user", text)])
        chat.state = json.dumps(agent.messages)

    host.run = run
    chat = host.chat()
    chat.say("Hello", answer="The staging database uses port 5433")
    chat.hide()
    recalled = chat.say(QUESTION).requests[0].items[-1]
    assert "5433" in recalled.text and recalled in chat.say("Thanks").requests[0].items
    assert chat.found("5433") == {"5433"}


def test_recall_reads_all_blocks_of_a_prompt(store):
    host = Strands(store, recall=True, limit=5)
    chat = host.chat()
    chat.say("Hello", answer="The staging database uses port 5433")
    chat.hide()
    *_, added = chat.say([{"text": QUESTION}, {"text": "Thanks"}]).requests[0].raw[-1]["content"]
    assert "5433" in added["text"]


def test_an_agent_as_a_tool_has_its_own_chat_which_goes_with_its_parents(host, store):
    helper = Agent(Scripted(follow_the_script), plugins=[HistorySearchPlugin(store)], callback_handler=None)
    host.settings = {"tools": [helper.as_tool(name="helper")]}
    chat, other = host.chat(), host.chat()
    other.say("Hello")
    chat.say("Hello", answer="The password is walrus")
    chat.hide()
    assert NOT_COMPACTED in chat.say("Ask", Call("helper", {"input": "Find it"}), search("walrus")).replies[0]
    assert len(store.chat_ids()) == 3
    store.forget(chat.id)
    assert store.chat_ids() == [other.id]


def test_a_taken_name_is_refused(host):
    @tool(name=NAME)
    def mine(query: str) -> str:
        """The app's own."""
        return query

    host.settings = {"tools": [mine]}
    with pytest.raises(InvalidInput, match="another tool named"):
        host.new_agent("chat")


# Older chats


@pytest.mark.parametrize("when", ["before the first run", "after it"])
def test_an_old_session_is_loaded_from_its_records(store, tmp_path, when):
    def redact(text):
        return text.replace("tangerine", "[CODE]")

    old = in_files(None, tmp_path)
    old.say("The walrus says tangerine", [lookup("a", "Paid by Okonkwo"), lookup("b", "Filed under zephyr")])
    old.hide()
    old.say("The quokka", [lookup("c", "In Tromso"), lookup("d", "By the lighthouse")])
    chat = in_files(store, tmp_path, redact=redact)
    if when == "after it":
        chat.say("Go on")
    for _ in range(2):
        records = FileSessionManager("s1", str(tmp_path)).list_messages("s1", "default")
        chat.host.plugins[0].load_session(chat.new_agent(), records)
    chat.hide()
    words = {"walrus", "Okonkwo", "zephyr", "quokka", "Tromso", "lighthouse"}
    assert chat.found(*words, "tangerine") == words
    assert UNRECORDED not in "".join(chat.turn.replies)
    assert sum("1 of 1 matching" in reply for reply in chat.turn.replies) == len(words)


def test_a_store_that_is_down_fails_a_load_but_not_a_run(tmp_path, path):
    in_files(None, tmp_path).say("Hello")
    Path(path).write_bytes(b"SQLite format 3\0" + b"damaged" * 200)
    chat = in_files(path, tmp_path)
    records = FileSessionManager("s1", str(tmp_path)).list_messages("s1", "default")
    with pytest.raises(StoreUnavailable, match="not loaded"):
        chat.host.plugins[0].load_session(chat.new_agent(), records)
    chat.user = "ann"
    assert UNAVAILABLE in chat.say("Go on", search("Hello")).replies[0]


@pytest.fixture
def release_1(tmp_path):
    with open_store(str(shutil.copy(RELEASE_1 / "chats.db", tmp_path))) as store:
        yield store, json.loads((RELEASE_1 / "states.json").read_text("utf-8"))


def assert_goes_on(chat, store, chat_id):
    words = [f"{word}{n}x" for n in range(4) for word in ("asked", "Checking", "called", "returned", "answered")]
    chat.hide()
    visible = {word for word in words if word in chat.turn.requests[-1].text}
    assert len(visible) <= 1 and chat.found(*words) == set(words) - visible
    assert UNRECORDED not in "".join(chat.turn.replies)
    assert {word: stored(store, chat_id).count(word) for word in words} == dict.fromkeys(words, 1)


@pytest.mark.parametrize("name", ["summary", "clipped", "manager", "pinned"])
def test_a_snapshot_of_release_1_goes_on(release_1, name):
    store, states = release_1
    if name in ("summary", "clipped"):
        host = Strands(store, limit=5)
    else:
        host = StrandsWithConversationManager(store, hides="summary" if name == "manager" else "window", limit=6)
    chat = host.chat(name)
    chat.state = json.dumps(states["snapshots"][name])
    chat.state = chat.state.replace('"state": {}', f'"state": {{"chat": "{name}"}}')
    assert_goes_on(chat, store, name)


@pytest.mark.parametrize("user", [None, "bob"])
@pytest.mark.parametrize("name", ["guest", "member"])
def test_a_session_of_release_1_goes_on_whoever_signs_in(release_1, tmp_path, name, user):
    store, states = release_1
    for path, content in states["files"].items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(json.dumps(content), "utf-8")
    chat = in_files(store, tmp_path, name)
    chat.user = user
    assert_goes_on(chat, store, "guest/default" if name == "guest" else make_chat_id("ann", name, "default"))


def test_with_search_unsent_a_list_that_is_compacted_when_first_seen_is_recorded_whole(store):
    host = Strands(store, settings={"search_unsent": True})
    words = [f"word{n}x" for n in range(12)]
    messages = [host.new_message(role, word) for role, word in zip(["user", "assistant"] * 6, words, strict=True)]
    question = [*messages, host.new_message("user", "Well?")]
    assert host.chat().found(*words[:8], question=question) == set(words[1:8])


# Strands' ways to compact

CLIPPERS = {
    "truncate": strategies(Offload.truncate("tool_results", {"preview_tokens": 20}).when(block_threshold=2000)),
    "offloader": lambda: {"plugins": [ContextOffloader(max_result_tokens=2000, preview_tokens=20)]},
}


@pytest.mark.parametrize("clipper", CLIPPERS)
def test_a_result_that_is_clipped_as_it_arrives_is_stored_as_the_model_got_it(host, store, clipper):
    chat = host.chat()
    host.settings = CLIPPERS[clipper]()
    turn = chat.say("Check it", lookup("x", LONG_RESULT))
    assert "zephyr" in turn.requests[1].text and "Okonkwo" not in turn.requests[1].text
    host.settings = {}
    chat.hide()
    assert chat.found("zephyr", "Okonkwo") == {"zephyr"}
    assert "Okonkwo" not in stored(store, chat.id)


def test_a_prompt_that_is_clipped_as_it_arrives_is_no_summary(host):
    chat = host.chat()
    chat.say("Hello")
    host.settings = strategies(Offload.truncate("user_text", {"preview_tokens": 20}).when(block_threshold=2000))()
    assert "Okonkwo" not in chat.say(LONG_RESULT).requests[0].text
    host.settings = {}
    chat.hide()
    assert chat.found("zephyr", "Okonkwo") == {"zephyr"}


def test_what_is_offloaded_later_stays_searchable_however_short_it_was_or_long_its_summary_is(host):
    wordy = {"model": Scripted(lambda *request: "Somebody has paid for something, as it seems. " * 9)}
    host.compaction = strategies(
        Offload.summarize("tool_results", wordy).when(preserve_recent=1),
        Offload.drop("user_text").when(preserve_recent=1),
    )
    chat = host.chat()
    chat.say("Hello")
    chat.say("Use zephyr", lookup("x", "Paid by Okonkwo"))
    chat.say("And the next", lookup("y"))
    assert chat.found("zephyr", "Okonkwo", "Somebody") == {"zephyr", "Okonkwo"}


def test_two_prompts_that_a_compaction_merges_are_stored_once(host, store):
    chat = host.chat()
    chat.say("Hello")
    chat.say("Go on")
    with pytest.raises(Exception, match="down"):
        chat.say("Remember walrus", ModelDown("down"))
    turn = chat.say("Remember quokka", search("walrus"))
    assert "Remember walrus\nRemember quokka" in turn.requests[0].text and not quoted(turn.replies[0])
    chat.hide()
    assert chat.found("walrus", "quokka") == {"walrus", "quokka"}
    assert [stored(store, chat.id).count(word) for word in ("walrus", "quokka")] == [1, 1]


def test_a_result_that_the_window_cuts_after_an_overflow_is_found(host):
    host.compaction = window(40)
    chat = host.chat()
    turn = chat.say("Check it", lookup("x", LONG_RESULT), ContextWindowOverflowException("full"), search("Okonkwo"))
    assert "Okonkwo" not in turn.requests[2].text and "Okonkwo" in quoted(turn.replies[0])
    assert chat.found("Okonkwo") == {"Okonkwo"}


@pytest.mark.parametrize(
    "options", [{"size": 0}, {"size": 3, "per_turn": True, "pin_first": 1}, {"size": 2, "pin_first": 4}]
)
def test_a_window_that_keeps_nothing_or_what_is_pinned_loses_nothing(host, options):
    host.compaction = window(**options)
    chat = on_one_agent(host)
    chat.say("Good morning")
    chat.say("How are you?")
    chat.say("Check the walrus", lookup("x", "Paid by Okonkwo"))
    chat.say("Thanks")
    chat.say("Go on")
    assert chat.found("walrus", "Okonkwo", "Tromso") == {"walrus", "Okonkwo"}


def test_a_window_after_direct_tool_calls_deletes_nothing(host):
    host.compaction = window(4, pin_first=4)
    chat = on_one_agent(host)
    for text in "Good morning", "How are you?", "The password is walrus":
        chat.say(text)
    getattr(chat.agent.tool, NAME)(query="anything")
    assert chat.found("walrus") == {"walrus"}


@pytest.mark.parametrize("name", ["summarize_context", "truncate_context"])
def test_what_the_agent_compacts_with_its_own_tools_is_found(host, name):
    host.settings = {"context_manager": "agentic", "aux_model": summarizer()}
    chat = host.chat()
    for text in "Hello", "The password is walrus", "Go on", "And on", "And on again":
        chat.say(text)
    turn = chat.say("Make room", Call(name, {"keep_recent": 2, "summary_ratio": 0.8}), search("walrus"))
    assert "walrus" not in turn.requests[1].text and "walrus" in quoted(turn.replies[0])
    host.settings = {}
    chat.hide()
    assert chat.found("walrus", "log") == {"walrus"}


def test_the_first_message_is_hidden_behind_a_providers_own_summary(store):
    host = Strands(store, hides="nothing")
    chat = host.chat()
    for text in "The password is walrus", "Go on", "And on":
        chat.say(text)
    summary = {"role": "assistant", "content": [{"summary": {"text": "Small talk.", "provider": "anthropic"}}]}
    chat.edit(lambda messages: [messages[0], summary, *messages[4:]])
    assert chat.found("walrus") == {"walrus"}


# Guardrails and hooks


@pytest.mark.parametrize("recall", [False, True])
@pytest.mark.parametrize("redacted", ["prompt", "result", "result after an overflow"])
def test_what_a_guardrail_redacts_never_reaches_the_file(sqlite, path, monkeypatch, redacted, recall):
    def files():
        return b"".join(file.read_bytes() for file in Path(path).parent.iterdir())

    def respond(request):
        assert b"Okonkwo" not in files()
        return Turn.respond(chat.turn, request)

    host = Strands(sqlite, recall=recall)
    host.compaction = window(40)
    chat = host.chat()
    chat.say("Hello")
    steps = [] if redacted == "prompt" else [lookup("x", LONG_RESULT)]
    steps += [ContextWindowOverflowException("full")] if "overflow" in redacted else []
    chat.turn = Turn(steps, {"redactContent": {"redactUserContentMessage": "Not allowed here."}})
    monkeypatch.setattr(chat.turn, "respond", respond)
    chat.go_on(host.run, LONG_RESULT if redacted == "prompt" else "Check it")
    assert "Not allowed here." in stored(sqlite, chat.id) and b"Okonkwo" not in files()


def test_a_prompt_that_a_hook_cancels_is_not_stored(host, store):
    def refuse(event: BeforeInvocationEvent):
        event.cancel = "tangerine" in str(event.messages)

    host.settings = {"hooks": [refuse]}
    chat = host.chat()
    for text in "Hello", "The code is tangerine", "Goodbye":
        chat.say(text)
    assert "Goodbye" in stored(store, chat.id) and "tangerine" not in stored(store, chat.id)


@pytest.mark.parametrize("event_type", [MessageAddedEvent, AfterInvocationEvent])
def test_an_answer_that_a_hook_masks_is_stored_masked(host, store, event_type):
    chat = on_one_agent(host)
    chat.agent.add_hook(lambda event: event.agent.messages[-1].update(masked(event.agent.messages[-1])), event_type)
    chat.say("Hello", answer="The walrus says tangerine")
    assert "tangerine" not in stored(store, chat.id)
    chat.say("Go on")
    assert "The walrus says [CODE]" in stored(store, chat.id)


def test_middleware_that_is_added_between_runs_is_obeyed(host, store):
    async def mask(context, call_next):
        async for event in call_next(context.replace(messages=masked(context.messages), system_prompt="Be brief.")):
            yield event

    chat = on_one_agent(host)
    chat.say("Hello")
    chat.agent.add_middleware(InvokeModelStage, mask)
    [request] = chat.say("The walrus says tangerine").requests
    assert request.instructions == f"Be brief.\n\n{host.search.instructions}"
    assert "The walrus says [CODE]" in stored(store, chat.id) and "tangerine" not in stored(store, chat.id)


def test_middleware_may_rebuild_each_message_and_put_its_own_text_first(store):
    def rebuild(messages):
        return [{"role": it["role"], "content": [{"text": "Note"}, *it["content"]]} for it in messages[-1:]]

    def prefix(messages):
        return [{**it, "content": [{"text": "Note"}, *it["content"]]} for it in messages[-1:]]

    for hook in rebuild, prefix:
        chat = Strands(store, hides="nothing", hook_at="input", recall=True).chat()
        chat.hook = hook
        chat.say("The staging database uses port 5433")
        [prompt] = chat.say(QUESTION).requests[0].items
        assert "5433" in prompt.text.partition(REPLY_TAG)[2]


def test_recalled_text_stands_before_what_is_added_for_one_call(store):
    host = Strands(store, recall=True, limit=5)
    chat = host.chat()
    chat.say("Hello", answer="The staging database uses port 5433")
    chat.hide()
    host.settings = {"context_manager": "agentic"}
    prompt, recalled, status = chat.say(QUESTION).requests[0].raw[-1]["content"]
    assert prompt["text"] == QUESTION and "5433" in recalled["text"] and "context-status" in status["text"]


def test_a_last_answer_that_the_app_shortens_just_as_results_are_cleared_stays_searchable(store):
    chat = Strands(store, hides="nothing").chat()
    chat.say(
        "Look it up",
        lookup("x", "Paid by Okonkwo"),
        lookup("y", "Filed"),
        answer=LONG_RESULT.replace("Okonkwo", "Quill"),
    )
    chat.edit(chat.replacing("Nothing new. " * 400 + "Paid by Quill. ", "[more] "))
    chat.host = Strands(store, hides="clear", limit=4, keep=2)
    assert found(chat, "Quill") == {"Quill"}
