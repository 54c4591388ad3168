import pytest
from agents import (
    AgentHooks,
    OpenAIResponsesCompactionSession,
    Runner,
    SessionSettings,
    SQLiteSession,
    function_tool,
    handoff,
)
from agents.extensions.memory import AdvancedSQLiteSession

from history_search import INSTRUCTIONS, InvalidInput
from history_search.integrations.openai_agents import with_history_search

from .checks import compact, found, quoted, stored, talk
from .hosts.base import wait_for
from .hosts.openai_agents import OpenAIAgents, OpenAIAgentsServerSide
from .script import NAME, TURN, Call, Turn, lookup, search


@pytest.fixture
def host(sqlite):
    return OpenAIAgents(sqlite, "async")


def run(agent, text, session, *steps, streamed=False):
    turn = Turn(steps, "ok")

    async def go():
        TURN.set(turn)
        if not streamed:
            return await Runner.run(agent, text, session=session)
        result = Runner.run_streamed(agent, text, session=session)
        async for _ in result.stream_events():
            pass
        return result

    turn.result = wait_for(go())
    return turn


def old_items(count):
    return [{"role": role, "content": f"{role}{n}x"} for n in range(count) for role in ("user", "assistant")]


def test_one_pair_serves_a_whole_chat_and_the_originals_stay_as_they_were(host, sqlite):
    chat = host.chat()
    pair = host.attach(chat)
    host.attach = lambda chat: pair
    chat.say("The password is walrus")
    compact(chat, 2)
    assert found(chat, "walrus") == {"walrus"}
    assert isinstance(pair[1], OpenAIResponsesCompactionSession)
    assert (len(host.agent.tools), host.agent.hooks) == (2, None) and INSTRUCTIONS not in host.agent.instructions


def test_the_agents_own_hooks_and_callable_instructions_still_work(host):
    events = []

    class Hooks(AgentHooks):
        async def on_llm_start(self, context, agent, system_prompt, input_items):
            events.append("start")

        async def on_llm_end(self, context, agent, response):
            events.append("end")

        async def on_tool_end(self, context, agent, tool, result):
            events.append(tool.name)

    async def instructions(context, agent):
        return f"You are {agent.name}."

    for own in instructions, lambda context, agent: f"You are {agent.name}.":
        events.clear()
        host.agent = host.agent.clone(hooks=Hooks(), instructions=own)
        turn = host.chat().say("Hello", lookup("x"))
        assert turn.requests[0].instructions == f"You are assistant.\n\n{INSTRUCTIONS}"
        assert events == ["start", "end", "lookup", "start", "end"]


@pytest.mark.parametrize("link", [lambda agent: agent, handoff], ids=["agent", "handoff"])
def test_a_handoffs_target_can_search_resume_and_start_the_next_turn(host, link):
    expert = host.agent.clone(name="expert", handoffs=[link(host.agent)])
    host.agent.handoffs = [link(expert)]
    chat = host.chat()
    chat.say("The password is walrus")
    compact(chat)
    turn = chat.say("Ask the expert", Call("transfer_to_expert", {}), Call("deploy", {"key": "it"}), search("walrus"))
    chat.go_on(host.approve)
    assert "walrus" in quoted(turn.replies[0])

    host.agent = chat.result.last_agent
    assert host.agent.name == "expert"
    assert found(chat, "walrus") == {"walrus"}
    assert chat.turn.requests[0].instructions.count(INSTRUCTIONS) == 1
    assert not found(host.chat(), "walrus")


def test_an_agent_used_as_a_tool_gets_no_search_and_is_not_recorded(host, sqlite):
    host.agent = host.agent.clone(tools=[host.agent.clone(name="helper").as_tool("helper", "Helps.")])
    chat = host.chat()
    turn = chat.say("Ask the helper", Call("helper", {"input": "Go"}), lookup("quokka"), [], search("quokka"))
    assert [bool(request.definition) for request in turn.requests] == [True, False, False, True, True]
    assert "quokka" not in stored(sqlite, chat.id)


@pytest.mark.parametrize("streamed", [False, True])
def test_the_agent_refuses_any_session_but_its_own(host, sqlite, streamed):
    own = SQLiteSession("ann")
    agent, session = with_history_search(host.agent, own, sqlite)
    with pytest.raises(InvalidInput, match="both the agent and the session"):
        run(agent, "Hello", own, streamed=streamed)
    run(agent, "What is the password?", session, streamed=streamed)
    for other in SQLiteSession("bob"), None:
        with pytest.raises(InvalidInput, match="both the agent and the session"):
            run(agent, "What is the password?", other, search("password"), streamed=streamed)


def test_a_long_session_behind_a_window_is_read_whole_only_to_catch_up(host, sqlite):
    sizes = []

    class Watched(SQLiteSession):
        async def get_items(self, limit=None):
            sizes.append(len(items := await super().get_items(limit)))
            return items

    own = Watched("ann", session_settings=SessionSettings(limit=4))
    for first in "user0x", "assistant149x":  # A chat from before the library, then a stretch that it missed.
        wait_for(own.add_items(old_items(150)[:100] if first == "user0x" else old_items(160)[100:]))
        agent, session = with_history_search(host.agent, own, sqlite)
        assert first in quoted(run(agent, "What was it?", session, search(first)).replies[0])
    sizes.clear()
    agent, session = with_history_search(host.agent, own, sqlite)
    assert "user1x" in quoted(run(agent, "And then?", session, search("user1x")).replies[0])
    assert max(sizes) < 70
    assert stored(sqlite, "ann").count('"user70x"') == 1


def test_a_window_under_the_compaction_session(host, sqlite):
    chat = host.chat()
    chat.state = SQLiteSession(chat.id, session_settings=SessionSettings(limit=9))
    wait_for(chat.state.add_items(old_items(10)))
    host.session = lambda chat: OpenAIResponsesCompactionSession(
        chat.id, chat.state, client=host.client, compaction_mode="input", should_trigger_compaction=lambda context: True
    )
    chat.say("Who paid?", lookup("invoice", "Okonkwo"))
    assert host.compactions == 1
    talk(chat, 3)
    assert found(chat, "user0x", "assistant9x", "Okonkwo") == {"user0x", "assistant9x", "Okonkwo"}
    assert stored(sqlite, chat.id).count("Who paid?") == 1


def test_a_compaction_forced_before_any_run(host):
    chat = host.chat()
    _, session = host.attach(chat)
    wait_for(chat.state.add_items(old_items(3)))
    wait_for(session.run_compaction({"force": True}))
    assert found(chat, "user0x", "assistant2x", "user2x") == {"user0x", "assistant2x"}


def test_branches_of_the_advanced_session_and_a_popped_answer(host):
    chat = host.chat()
    chat.state = AdvancedSQLiteSession(session_id=chat.id, create_tables=True)
    chat.say("The trunk is oak")
    chat.say("Take the road north")
    wait_for(chat.state.create_branch_from_turn(2))
    chat.say("Take the road south", answer="Past the lighthouse")
    wait_for(chat.state.pop_item())
    chat.say(None, answer="Past the windmill")
    compact(chat, 2)
    assert found(chat, "oak", "north", "south", "lighthouse", "windmill") == {"oak", "south", "windmill"}


def test_an_address_is_opened_once_and_chat_id_takes_the_session(host):
    host.target, host.options = "memory:", {"chat_id": lambda session: f"ann/{session.session_id}"}
    chat = host.chat()
    chat.say("The password is walrus")
    compact(chat, 2)
    assert found(chat, "walrus") == {"walrus"}
    host.options = {"chat_id": lambda session: f"bob/{session.session_id}"}
    assert not found(chat, "walrus")


def test_a_tool_of_the_same_name_or_no_session_is_an_error(host, sqlite):
    agent = host.agent.clone(tools=[function_tool(lambda: "", name_override=NAME)])
    with pytest.raises(InvalidInput, match="remove or rename it"):
        with_history_search(agent, SQLiteSession("ann"), sqlite)
    with pytest.raises(InvalidInput, match="needs the chat's session"):
        with_history_search(host.agent, None, sqlite)


def test_an_answer_regenerated_across_a_server_side_compaction(sqlite):
    host = OpenAIAgentsServerSide(sqlite, "async")
    chat = host.chat()
    chat.say("The trunk is oak")
    talk(chat, 3)
    at_fork = chat.save()
    chat.say("Which way?", answer="Past the lighthouse")
    chat.restore(at_fork)
    chat.say("Which way?", answer="Past the windmill")
    assert host.compactions == 2
    assert found(chat, "oak", "lighthouse") == {"oak"}
