"""What is particular to Microsoft Agent Framework. The shared scenarios are in test_scenarios.py."""

from pathlib import Path

import agent_framework as af
import pytest

from history_search import INSTRUCTIONS, InvalidInput
from history_search.integrations.agent_framework import HistorySearchProvider

from .checks import NOT_COMPACTED, QUESTION, UNRECORDED, compact, found, quoted, talk
from .hosts.agent_framework import AgentFramework, AgentFrameworkSavingEachCall, Scripted, follow_the_script
from .hosts.base import wait_for
from .script import NAME, Call, lookup, search


@pytest.fixture
def host():
    return AgentFramework("", "async")


def window():
    return af.SlidingWindowStrategy(keep_last_groups=2)


@af.chat_middleware
async def mask_copies(context, call_next):
    texts = [message.to_json().replace("4111-1111", "[CARD]") for message in context.messages]
    context.messages = [af.Message.from_json(text) for text in texts]
    await call_next()


@pytest.mark.parametrize("mode", AgentFramework.modes)
@pytest.mark.parametrize("skip_excluded", [False, True])
def test_what_middleware_masks_is_searched_masked(mode, skip_excluded):
    host = AgentFramework("", mode)
    providers = [
        af.InMemoryHistoryProvider(skip_excluded=skip_excluded),
        af.CompactionProvider(after_strategy=window()),
    ]
    host.agent = host.agent_with(middleware=[mask_copies], context_providers=providers, compaction_strategy=window())
    chat = host.chat()
    turn = chat.say("The walrus pays with 4111-1111", lookup("x", "The quokka has 4111-1111 too"), search("walrus"))
    assert "4111" not in turn.replies[0]
    talk(chat, 2)
    host.agent = host.agent_with(context_providers=providers, compaction_strategy=window())  # No mask on our reply.
    [reply] = chat.say("Which card?", search("walrus quokka")).replies
    assert "The walrus pays with [CARD]" in reply and "The quokka has [CARD] too" in reply
    assert "4111" not in reply and "4111-1111" in chat.state


def test_flags_that_no_strategy_applies_hide_nothing(host):
    host.agent = host.agent_with(compaction_strategy=None)
    chat = host.chat()
    chat.say("The password is walrus")
    compact(chat)
    turn = chat.say("What?", search("walrus"))
    assert "walrus" in turn.requests[0].text and NOT_COMPACTED in turn.replies[0]


def test_the_clients_own_strategy_and_a_history_in_files(host, tmp_path):
    providers = [af.FileHistoryProvider(tmp_path), HistorySearchProvider()]
    host.agent = af.Agent(Scripted(follow_the_script, compaction_strategy=window()), context_providers=providers)
    chat, other = host.chat(), host.chat()
    chat.say("The password is walrus")
    other.say("The password is narwhal")
    talk(chat, 1)
    assert "walrus" not in chat.state
    assert found(chat, "walrus", "narwhal", "quokka", question="And the quokka?") == {"walrus"}


def test_a_result_that_a_summary_repeats_is_in_view_until_it_is_cut(host):
    strategy = af.ToolResultCompactionStrategy(keep_last_tool_call_groups=0)
    host.agent = host.agent_with(context_providers=[], compaction_strategy=strategy)
    chat = host.chat()
    chat.say("One", [lookup("INV7731", "Paid by Okonkwo"), lookup("b", "Sent; it is zephyr")])
    chat.say("Two", lookup("c", "Nothing new. " * 400 + "walrus"))
    host.agent.compaction_strategy = af.ToolResultCompactionStrategy(keep_last_tool_call_groups=1)
    chat.say("Three", lookup("d"))
    assert found(chat, "INV7731", "Okonkwo", "zephyr", "walrus") == {"INV7731", "walrus"}


def test_a_compaction_that_the_agent_asks_for(host):
    strategy = af.AgentTriggeredCompactionStrategy(window())
    host.agent = host.agent_with(tools=[strategy.tool], context_providers=[], compaction_strategy=strategy)
    chat = host.chat()
    chat.say("The password is walrus")
    turn = chat.say("Make room", search("walrus"), Call(strategy.tool.name, {}), search("walrus"))
    assert NOT_COMPACTED in turn.replies[0] and "walrus" in quoted(turn.replies[1])


def test_with_no_session_the_list_is_the_chat_and_its_files_and_server_tools_are_found(host):
    host.agent = host.agent_with(context_providers=[], compaction_strategy=window())
    host.run = lambda chat, messages: wait_for(host.agent.run(messages))
    files = [
        af.Content.from_data(b"walrus", "text/plain", name="notes.txt"),
        af.Content.from_data(b"tusk", "image/png"),
    ]
    served = [
        af.Content.from_text_reasoning(text="narwhal"),
        af.Content.from_mcp_server_tool_call("c1", "ledger", arguments={"key": "INV7731"}),
        af.Content.from_mcp_server_tool_result("c1", output=[af.Content.from_text("Paid by Okonkwo")]),
    ]
    chat = [("user", files), ("assistant", served), ("user", ["Thanks"]), ("assistant", ["ok"]), ("user", ["Well?"])]
    question = [af.Message(role, contents) for role, contents in chat]
    words = ["walrus", "notes.txt", "INV7731", "Okonkwo"]
    assert found(host.chat(), *words, "tusk", "narwhal", question=question) == set(words)


def test_what_another_provider_adds_is_not_part_of_the_chat(host):
    class Documents(af.ContextProvider):
        async def before_run(self, *, context, **rest):
            context.extend_messages(self, [af.Message("user", ["The manual speaks of a narwhal"])])

    host.agent = host.agent_with(context_providers=[Documents("documents")], compaction_strategy=window())
    chat = host.chat()
    chat.say("The password is walrus")
    talk(chat, 1)
    assert found(chat, "walrus", "narwhal") == {"walrus"}


def test_an_agent_as_a_tool_finds_nothing_of_its_parent(host):
    host.agent = host.agent_with(tools=[host.agent_with().as_tool(name="helper")])
    chat = host.chat()
    chat.say("The password is walrus")
    compact(chat, 2)
    assert NOT_COMPACTED in chat.say("Ask", Call("helper", {"task": "Find it"}), search("walrus")).replies[0]


def hiding_at_once(host, **settings):
    """The saved history is compacted as a run ends, so that no later request holds its messages."""
    compaction = af.CompactionProvider(after_strategy=af.SlidingWindowStrategy(keep_last_groups=1))
    providers = [compaction, af.InMemoryHistoryProvider(skip_excluded=True)]
    return host.agent_with(context_providers=providers, compaction_strategy=None, **settings)


@pytest.mark.parametrize("mode", AgentFramework.modes)
def test_a_result_that_only_its_own_run_sent_is_found_masked(mode):
    host = AgentFramework("", mode)
    host.agent = hiding_at_once(host, middleware=[mask_copies])
    chat = host.chat()
    chat.say("Pay", lookup("x", "The quokka has 4111-1111"))
    host.agent = hiding_at_once(host)
    [reply] = chat.say("Which card?", search("quokka")).replies
    assert "The quokka has [CARD]" in reply and "4111" not in reply and UNRECORDED not in reply


@pytest.mark.parametrize("place", [None, *AgentFramework.hook_places])
def test_an_older_session_is_searched_only_if_the_run_has_no_middleware(place):
    chat = AgentFramework(None, "async", "window").chat()
    chat.say("The password is walrus")
    chat.hide()
    chat.host = AgentFramework("", "async", "window", hook_at=place)
    assert chat.found("walrus") == (set() if place else {"walrus"})
    assert (UNRECORDED in chat.turn.replies[0]) == bool(place)


def test_an_older_session_is_not_searched_behind_a_strategy_of_the_apps_own(host):
    async def own(messages):
        return await window()(messages)

    chat = AgentFramework(None, "async", "window").chat()
    chat.say("The password is walrus")
    chat.hide()
    host.agent = host.agent_with(context_providers=[af.CompactionProvider(before_strategy=own)])
    chat.host = host
    assert not chat.found("walrus") and UNRECORDED in chat.turn.replies[0]


def test_the_reply_admits_what_a_history_provider_no_longer_loads(host):
    class Newest(af.InMemoryHistoryProvider):
        async def get_messages(self, session_id, **options):
            return (await super().get_messages(session_id, **options))[-4:]

    host.agent = host.agent_with(context_providers=[Newest()], compaction_strategy=None)
    chat = host.chat()
    assert NOT_COMPACTED in chat.say("The password is walrus", search("walrus")).replies[0]
    chat.hide()
    assert UNRECORDED in chat.say("What?", search("walrus")).replies[0]


@pytest.mark.parametrize("lost", [0, 2])
def test_the_reply_admits_that_the_history_lacks_the_start_of_the_last_run(host, lost):
    chat = host.chat()
    chat.say("Look it up", lookup("key", "The password is walrus"))
    chat.edit(lambda messages: [messages[0], *messages[1 + lost :]])
    chat.say("Thanks")
    assert (UNRECORDED in chat.say("What?", search("narwhal")).replies[0]) == bool(lost)


def test_a_deleted_message_takes_its_noted_text_along(host):
    host.agent = host.agent_with(middleware=[mask_copies])
    chat = host.chat()
    chat.say("Hello")
    chat.say("The walrus pays with 4111-1111")
    assert "pays with [CARD]" in chat.state
    chat.edit(chat.dropping("walrus"))
    chat.say("Go on")
    assert "walrus" not in chat.state


@pytest.mark.parametrize("kind", [AgentFramework, AgentFrameworkSavingEachCall])
def test_a_request_that_middleware_retries_holds_the_recalled_text_once(kind):
    @af.chat_middleware
    async def retry(context, call_next):
        try:
            await call_next()
        except TimeoutError:
            await call_next()

    host = kind("", "async", "window", recall=True)
    host.agent = host.agent_with(middleware=[retry])
    chat = host.chat()
    chat.say("The staging database uses port 5433")
    chat.hide()
    failed, retried = chat.say(QUESTION, TimeoutError()).requests
    assert failed.items[-1] == retried.items[-1] and retried.items[-1].text.count("uses port 5433") == 1
    assert QUESTION in [message.text for message in host.history(chat)]


def test_the_instructions_outlive_middleware_that_replaces_them(host):
    @af.chat_middleware
    async def be_brief(context, call_next):
        context.options = {**context.options, "instructions": "Be brief."}
        await call_next()

    host.agent = host.agent_with(middleware=[be_brief])
    assert host.chat().say("Hello").requests[0].instructions == f"Be brief.\n{INSTRUCTIONS}"


@pytest.mark.parametrize("search_unsent", [False, True])
def test_the_masks_that_release_1_1_noted_still_hold(search_unsent):
    chat = AgentFramework("", "async", "window", hook_at="agent", settings={"search_unsent": search_unsent}).chat()
    chat.state = (Path(__file__).parent / "releases/agent_framework-1.1.json").read_text()
    [reply] = chat.say("Which card?", search("walrus quokka zephyr")).replies
    assert "The walrus pays with [CARD]" in reply and "The quokka has [CARD] too" in reply and "4111" not in reply
    assert ("zephyr" in quoted(reply)) == search_unsent != (UNRECORDED in reply)


def test_a_client_with_no_middleware_gets_a_warning():
    class Bare(af.FunctionInvocationLayer, af.BaseChatClient):
        async def _inner_get_response(self, **request):
            return af.ChatResponse(messages=[af.Message("assistant", ["ok"])])

    with pytest.warns(UserWarning, match="runs no middleware"):
        wait_for(af.Agent(Bare(), context_providers=[HistorySearchProvider()]).run("Hello"))


def test_a_store_and_a_taken_name_are_refused(host):
    with pytest.raises(InvalidInput, match="keeps the originals itself"):
        HistorySearchProvider("memory:")
    host.agent = host.agent_with(tools=[af.tool(lambda query: query, name=NAME)])
    with pytest.raises(InvalidInput, match="another tool named"):
        host.chat().say("Hello")
