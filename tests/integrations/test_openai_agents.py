"""What is particular to the OpenAI Agents SDK. The scenario suite has the rest."""

import asyncio
import json
import shutil
import warnings
from pathlib import Path

import pytest
from agents import (
    Agent,
    AgentHooks,
    GuardrailFunctionOutput,
    InputGuardrailTripwireTriggered,
    ModelSettings,
    OpenAIResponsesCompactionSession,
    OutputGuardrailTripwireTriggered,
    RunConfig,
    RunHooks,
    Runner,
    RunState,
    SessionSettings,
    SQLiteSession,
    ToolGuardrailFunctionOutput,
    ToolsToFinalOutputResult,
    function_tool,
    handoff,
    input_guardrail,
    output_guardrail,
    tool_output_guardrail,
)
from agents.extensions.handoff_filters import remove_all_tools
from agents.extensions.memory import AdvancedSQLiteSession, EncryptedSession
from agents.run import ModelInputData
from agents.testing import ScriptedModel, assistant_message, function_call

from history_search import INSTRUCTIONS, Branch, HistorySearch, InvalidInput, Message, make_chat_id, open_store
from history_search.integrations.openai_agents import with_history_search

from .checks import NOT_COMPACTED, compact, found, quoted, stored, talk
from .hosts.base import wait_for
from .hosts.openai_agents import OpenAIAgents, OpenAIAgentsServerSide
from .script import NAME, TURN, Call, Turn, lookup, search

QUESTION = "What is the staging server?"
WINDOW = RunConfig(session_settings=SessionSettings(limit=2))


@pytest.fixture
def host(sqlite):
    return OpenAIAgents(sqlite, "async", limit=5)


def run(agent, text, session, *steps, streamed=False, **options):
    turn = Turn(steps, "ok")

    async def go():
        TURN.set(turn)
        if not streamed:
            return await Runner.run(agent, text, session=session, **options)
        result = Runner.run_streamed(agent, text, session=session, **options)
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


def test_a_run_resumes_with_a_model_that_counts_no_requests(sqlite):
    steps = [[function_call("deploy", {}, call_id="call_1")], [assistant_message("Deployed")]]
    tool = function_tool(lambda: "done", name_override="deploy", needs_approval=True)
    assistant, own = Agent("a", model=ScriptedModel(steps), tools=[tool]), SQLiteSession("ann")
    agent, session = with_history_search(assistant, own, sqlite)
    stopped = run(agent, "Deploy it", session).result
    stopped.context_wrapper.usage.requests = 0

    agent, session = with_history_search(assistant, own, sqlite)
    state = wait_for(RunState.from_string(agent, stopped.to_state().to_string()))
    state.approve(*state.get_interruptions())
    assert run(agent, state, session).result.final_output == "Deployed"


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


def test_a_long_session_behind_a_window_is_read_whole_only_to_catch_up_or_to_search(host, sqlite):
    sizes = []

    class Watched(SQLiteSession):
        async def get_items(self, limit=None):
            sizes.append(len(items := await super().get_items(limit)))
            return items

    def say(*steps):
        agent, session = with_history_search(host.agent, own, HistorySearch(sqlite, search_unsent=True))
        return run(agent, "And then?", session, *steps)

    own = Watched("ann", session_settings=SessionSettings(limit=4))
    for items in old_items(160)[:100], old_items(160)[100:]:  # From before the library, then a stretch that it missed.
        wait_for(own.add_items(items))
        say()
    sizes.clear()
    say(lookup("x"))
    assert max(sizes) < 70
    assert [stored(sqlite, "ann").count(f'"user{n}x"') for n in (0, 70, 159)] == [1, 1, 1]

    items = wait_for(own.get_items(1000))
    wait_for(own.clear_session())
    wait_for(own.add_items(items[:2] + items[4:]))
    kept, deleted = say([search("user2x"), search("user1x")]).replies
    assert "user2x" in quoted(kept) and "user1x" not in quoted(deleted)


def test_a_window_under_the_compaction_session(sqlite):
    host = OpenAIAgents(sqlite, keep=4, settings={"search_unsent": True})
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


def test_a_compaction_forced_before_any_run(sqlite):
    host = OpenAIAgents(sqlite, settings={"search_unsent": True})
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


def test_an_empty_branch_of_the_advanced_session_erases_no_other(sqlite):
    chat = OpenAIAgents(sqlite, hides="window").chat()
    chat.state = AdvancedSQLiteSession(session_id=chat.id, create_tables=True)
    chat.say("The trunk is oak")
    chat.hide()
    wait_for(chat.state.create_branch_from_turn(1))
    chat.say("The trunk is birch")
    chat.hide()
    assert found(chat, "oak", "birch") == {"birch"}
    wait_for(chat.state.switch_to_branch("main"))
    assert found(chat, "oak", "birch") == {"oak"}


def test_an_address_is_opened_once_and_chat_id_takes_the_session(host):
    host.search, host.options = "memory:", {"chat_id": lambda session: make_chat_id("ann", session.session_id)}
    chat = host.chat()
    chat.say("The password is walrus")
    compact(chat, 2)
    assert found(chat, "walrus") == {"walrus"}
    host.options = {"chat_id": lambda session: make_chat_id("bob", session.session_id)}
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


def test_what_the_compact_endpoint_keeps_is_not_hidden(sqlite):
    host = OpenAIAgents(sqlite, "async")

    async def keep_the_last_turn(input, **options):
        compacted = await host.compact(input)
        compacted.output[:-1] = input[-4:]
        return compacted

    host.client.responses.compact = keep_the_last_turn
    chat = host.chat()
    chat.say("The password is walrus")
    talk(chat, 2)
    chat.say("Who has the quokka?", lookup("INV7731", "Okonkwo"), answer="Filed under zephyr")
    assert host.compactions == 1
    words = ["walrus", "quokka", "INV7731", "Okonkwo", "zephyr"]
    assert found(chat, *words) == {"walrus"}
    talk(chat, 6)
    assert found(chat, *words) == set(words)


@pytest.mark.parametrize("way", ["as_tool", "function_tool"])
def test_a_sub_agents_chat_is_forgotten_with_its_parent_and_a_later_chat_is_not(sqlite, way):
    def pair(name, *steps, tools=()):
        agent = Agent(name, model=ScriptedModel([*steps, [assistant_message("ok")]]), tools=list(tools))
        return with_history_search(agent, SQLiteSession(name), sqlite)

    helper, helpers_session = pair("helper")

    async def ask(input: str) -> str:
        return (await Runner.run(helper, input, session=helpers_session)).final_output

    tool = helper.as_tool("ask", "Helps.", session=helpers_session) if way == "as_tool" else function_tool(ask)

    async def two_chats():
        call = function_call("ask", {"input": "Ann's passport is X123"}, call_id="call_1")
        for agent, session in pair("ann", [call], tools=[tool]), pair("bob"):
            await Runner.run(agent, "Hello", session=session)

    wait_for(two_chats())
    assert "X123" in stored(sqlite, "helper")
    sqlite.forget("ann")
    assert sqlite.chat_ids() == ["bob"]


# The agent's settings hold


@input_guardrail(run_in_parallel=False)
def block_input(context, agent, text):
    return GuardrailFunctionOutput(None, tripwire_triggered=True)


def test_the_apps_changes_to_the_last_agent_stand(host, sqlite):
    own = SQLiteSession("ann")
    last = run(*with_prompt(with_history_search(host.agent, own, sqlite))).result.last_agent

    agent, _ = with_history_search(last.clone(instructions="New.", tools=[]), own, sqlite)
    assert (agent.instructions, [tool.name for tool in agent.tools]) == (f"New.\n\n{INSTRUCTIONS}", [NAME])

    longer = last.clone(instructions=last.instructions + " More.", tools=last.tools[1:], hooks=None)
    agent, _ = with_history_search(longer, own, sqlite)
    assert agent.instructions == longer.instructions and [tool.name for tool in agent.tools] == ["deploy", NAME]

    with pytest.raises(InputGuardrailTripwireTriggered):
        run(*with_prompt(with_history_search(last.clone(input_guardrails=[block_input]), own, sqlite)))
    last.input_guardrails = [block_input]
    with pytest.raises(InputGuardrailTripwireTriggered):
        run(*with_prompt(with_history_search(last, own, sqlite)))


def with_prompt(pair):
    return pair[0], "Hello", pair[1]


@pytest.mark.parametrize("link", [lambda agent: agent, handoff], ids=["agent", "handoff"])
def test_a_clone_of_the_last_agent_and_its_handoffs_leave_their_old_chat(host, link):
    host.agent.handoffs = [link(host.agent.clone(name="expert", instructions=lambda context, agent: "Expert."))]
    ann = host.chat()
    ann.say("The password is walrus")
    compact(ann)
    host.agent = ann.result.last_agent.clone(instructions="New.")
    turn = host.chat().say("Hello", search("walrus"), Call("transfer_to_expert", {}), search("walrus"))
    assert [NOT_COMPACTED in reply for reply in turn.replies] == [True, True]
    assert turn.requests[-1].instructions == f"Expert.\n\n{INSTRUCTIONS}"


def last_result(context, results):
    return ToolsToFinalOutputResult(is_final_output=True, final_output=results[-1].output)


@pytest.mark.parametrize("behavior", ["stop_on_first_tool", {"stop_at_tool_names": ["lookup"]}, last_result])
def test_only_the_agents_own_tools_end_a_run(host, behavior):
    host.agent.tool_use_behavior = behavior
    chat = host.chat()
    chat.say("Hello", search("walrus"), answer="Not there")
    assert chat.result.final_output == "Not there"
    chat.say("Hello", search("walrus"), [search("quokka"), lookup("x", "Paid"), search("zephyr")])
    assert chat.result.final_output == "Paid"


@pytest.mark.parametrize("mode", ["async", "stream"])
def test_a_search_is_not_the_call_that_tool_choice_requires(sqlite, mode):
    host = OpenAIAgents(sqlite, mode)
    host.agent.model_settings = ModelSettings(tool_choice="required")
    chat = host.chat()
    for _ in range(2):
        turn = chat.say("Hello", search("walrus"), search("quokka"), lookup("x"), search("zephyr"))
        assert [request.raw.get("tool_choice") for request in turn.requests] == ["required"] * 3 + [None] * 2
        host.agent = chat.result.last_agent.clone(name="next")


def test_what_a_guardrail_stops_is_not_stored(host, sqlite):
    @output_guardrail
    def block_output(context, agent, text):
        return GuardrailFunctionOutput(None, tripwire_triggered="Okonkwo" in text)

    @tool_output_guardrail
    def block_result(data):
        return ToolGuardrailFunctionOutput.reject_content("Withheld")

    host.agent.output_guardrails = [block_output]
    host.agent.tools[0].tool_output_guardrails = [block_result]
    for host.mode in "async", "stream":
        chat = host.chat()
        with pytest.raises(OutputGuardrailTripwireTriggered):
            chat.say("Who paid?", answer="Okonkwo")
        chat.say("Who, then?", lookup("invoice", "Okonkwo"))
        assert "Okonkwo" not in stored(sqlite, chat.id) and "Withheld" in stored(sqlite, chat.id)


def masked(items):
    return [item if NAME in str(item) else json.loads(json.dumps(item).replace("Okonkwo", "someone")) for item in items]


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("recall", [False, True])
def test_a_run_hook_that_masks_late_holds(host, sqlite, streamed, recall):
    class Late(RunHooks):
        async def on_llm_start(self, context, agent, system_prompt, input_items):
            await asyncio.sleep(0.02)
            input_items[:] = masked(input_items)

    agent, session = with_history_search(host.agent, SQLiteSession("ann"), sqlite, recall=recall)
    options = {"hooks": Late(), "streamed": streamed, "run_config": RunConfig(session_settings=SessionSettings(4))}
    for text in ("Okonkwo has a walrus", "Okonkwo has a narwhal", "Hello", "Hello again"):
        run(agent, text, session, **options)
    assert "someone has a walrus" in stored(sqlite, "ann") and "Okonkwo" not in stored(sqlite, "ann")


def test_a_late_mask_made_in_place_holds_for_a_prompt_with_recalled_text(host, sqlite):
    class Late(RunHooks):
        async def on_llm_start(self, context, agent, system_prompt, input_items):
            await asyncio.sleep(0.02)
            input_items[-1]["content"] = input_items[-1]["content"].replace("Okonkwo", "someone")

    agent, session = with_history_search(host.agent, SQLiteSession("ann"), sqlite, recall=True)
    for text in ("The staging server is db-7.internal", "Hello"):
        run(agent, text, session)
    turn = run(agent, f"{QUESTION} Okonkwo", session, hooks=Late(), run_config=WINDOW)
    assert "db-7.internal" in turn.requests[0].raw["input"][-1]["content"]
    assert "Okonkwo" not in stored(sqlite, "ann")


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("recall", [False, True])
def test_a_request_that_a_handoffs_guardrail_stops_is_not_stored(host, sqlite, streamed, recall):
    host.agent.handoffs = [host.agent.clone(name="expert", input_guardrails=[block_input])]
    agent, session = with_history_search(host.agent, SQLiteSession("ann"), sqlite, recall=recall)
    steps = [lookup("invoice", "Okonkwo"), Call("transfer_to_expert", {})]
    config = RunConfig(run_handoff_input_guardrails=True)
    with pytest.raises(InputGuardrailTripwireTriggered):
        run(agent, "Who paid?", session, steps, run_config=config, streamed=streamed)
    assert "Who paid?" in stored(sqlite, "ann") and "Okonkwo" not in stored(sqlite, "ann")


def test_the_instructions_outlive_a_filter_that_replaces_them(host, sqlite):
    config = RunConfig(call_model_input_filter=lambda data: ModelInputData(data.model_data.input, "Be brief."))
    agent, session = with_history_search(host.agent, SQLiteSession("ann"), sqlite)
    for _ in range(2):
        turn = run(agent, "Hello", session, lookup("x"), run_config=config)
        assert [request.instructions for request in turn.requests] == [f"Be brief.\n\n{INSTRUCTIONS}"] * 2
    assert "system" not in [item.get("role") for item in wait_for(session.get_items())]


def test_what_a_session_input_callback_masks_is_not_found_and_what_it_drops_is(host):
    def last_turn_masked(old, new):
        for item, mask in zip(old, masked(old), strict=True):
            item.update(mask)  # In place: the SDK would take a new item for input, and save it beside the old one.
        return old[-2:] + new

    host.run_config = lambda: RunConfig(session_input_callback=last_turn_masked)
    host.hides = "window"
    chat = host.chat()
    chat.say("Who has the walrus?", answer="Okonkwo has a quokka")
    talk(chat, 2)
    assert found(chat, "Okonkwo", "walrus", "quokka") == {"walrus", "quokka"}


def drop_history(data):
    return data.clone(input_history=data.input_history[-1:], pre_handoff_items=())


@pytest.mark.parametrize("place", ["handoff", "run"])
def test_a_target_behind_the_apps_filter_searches_only_if_the_app_says_so(host, place):
    expert = host.agent.clone(name="expert")
    host.agent.handoffs = [handoff(expert, input_filter=drop_history if place == "handoff" else None)]
    host.run_config = lambda: RunConfig(handoff_input_filter=drop_history if place == "run" else None)
    host.hides, host.options = "window", {"recall": True}
    chat = host.chat()
    steps = [Call("transfer_to_expert", {}), *([search("walrus")] if place == "run" else [])]
    with pytest.warns(UserWarning, match="search_past_handoff_filters=True"):
        chat.say("The password is walrus")
        turn = chat.say("Ask the expert", *steps)
    assert bool(turn.requests[-1].definition) == (place == "run") and "walrus" not in "".join(turn.replies)

    host.options = {"search_past_handoff_filters": True}
    assert "walrus" in quoted(chat.say("Again", Call("transfer_to_expert", {}), search("walrus")).replies[0])


@pytest.mark.parametrize("way", [{"input_filter": remove_all_tools}, {"nest_handoff_history": True}])
def test_what_the_sdks_own_handoff_options_leave_out_is_found(host, sqlite, way):
    host.agent.handoffs = [handoff(host.agent.clone(name="expert"), **way)]
    chat = host.chat()
    turn = chat.say("Who paid?", lookup("invoice", "Okonkwo"), Call("transfer_to_expert", {}), search("Okonkwo"))
    assert "Okonkwo" in quoted(turn.replies[0]) and "not recorded" not in turn.replies[0]
    assert stored(sqlite, chat.id).count("Who paid?") == 1


# The session's promises hold


class TenantSession:
    """One id for all tenants: the run's context picks the items."""

    session_id, session_settings = "chat", None

    def __init__(self):
        self.items = {None: [{"role": "user", "content": "The password is zephyr"}]}

    def of(self, wrapper):
        return self.items.setdefault(wrapper and wrapper.context, [])

    async def get_items(self, limit=None, *, wrapper=None):
        return self.of(wrapper)[-limit if limit else 0 :]

    async def add_items(self, items, *, wrapper=None):
        self.of(wrapper).extend(items)

    async def pop_item(self, *, wrapper=None):
        return self.of(wrapper).pop()

    async def clear_session(self, *, wrapper=None):
        self.of(wrapper).clear()


def tell_and_search(agent, session, password, **options):
    for text in f"The password is {password}", "Small talk":
        run(agent, text, session, run_config=WINDOW, **options)
    return run(agent, "What was it?", session, search("password"), run_config=WINDOW, **options).replies[0]


@pytest.mark.parametrize("streamed", [False, True])
def test_a_session_that_takes_the_wrapper_is_read_as_the_runs_tenant(host, sqlite, streamed):
    own = TenantSession()
    for user, password in ("ann", "walrus"), ("bob", "quokka"):
        agent, session = with_history_search(host.agent, own, sqlite, chat_id=lambda _, user=user: user)
        reply = tell_and_search(agent, session, password, context=user, streamed=streamed)
        assert quoted(reply).count("password") == 1 and password in reply
        wait_for(session.add_items([{"role": "assistant", "content": "For the default tenant"}]))
        assert "zephyr" not in stored(sqlite, user)


class Audited:
    """An app's session around another, under a name of its own."""

    __slots__ = ("_parts", "session_id")

    def __init__(self, inner):
        self._parts, self.session_id = {"inner": inner}, inner.session_id

    def __getattr__(self, name):
        return getattr(self._parts["inner"], name)

    async def get_items(self, limit=None):
        return await self._parts["inner"].get_items(limit)


class RedisSession(SQLiteSession):
    """Stands in for the SDK's class of this name, which needs a server, and keeps its `ttl=` in the same way."""

    _ttl = 600


def encrypted():
    return EncryptedSession("ann", SQLiteSession("ann"), encryption_key="k" * 32)


def compacting(inner):
    client = object()
    return OpenAIResponsesCompactionSession("ann", inner, client=client, should_trigger_compaction=lambda _: False)


@pytest.mark.parametrize(
    ("make", "option", "value"),
    [
        (encrypted, "record_encrypted", True),
        (lambda: compacting(encrypted()), "record_encrypted", True),
        (lambda: Audited(compacting(encrypted())), "record_encrypted", True),
        (lambda: compacting(RedisSession("ann")), "record_expiring", True),
        (TenantSession, "chat_id", lambda session: "ann"),
    ],
)
def test_a_protected_session_is_recorded_only_if_the_app_says_so(host, sqlite, make, option, value):
    with pytest.warns(UserWarning, match=f"{option}="):
        reply = tell_and_search(*with_history_search(host.agent, make(), sqlite), "walrus", context="ann")
    assert sqlite.chat_ids() == [] and not quoted(reply) and NOT_COMPACTED not in reply

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        agent, session = with_history_search(host.agent, make(), sqlite, **{option: value})
        assert "walrus" in quoted(tell_and_search(agent, session, "walrus", context="ann"))


# Recall


@pytest.mark.parametrize("streamed", [False, True])
def test_a_compaction_takes_in_a_prompt_with_recalled_text_and_not_the_text(host, sqlite, streamed):
    chat = host.chat()
    chat.say("The staging server is 10.0.0.5")
    compact(chat, 2)
    bodies = []
    host.client.responses.compact = lambda **body: bodies.append(body) or host.compact(**body)
    own = OpenAIResponsesCompactionSession(chat.id, chat.state, client=host.client, should_trigger_compaction=bool)
    agent, session = with_history_search(host.agent, own, sqlite, recall=True)
    assert "10.0.0.5" in str(run(agent, QUESTION, session, streamed=streamed).requests[0].raw)
    [body] = bodies
    assert {"role": "user", "content": QUESTION} in body["input"] and "10.0.0.5" not in str(body)


def test_a_later_request_that_equals_the_recalled_one_is_recorded(sqlite):
    chat = OpenAIAgents(sqlite, hides="nothing", hook_at="input_filter", recall=True).chat()
    chat.hook = lambda items: [item for item in items if "role" in item or "lookup" not in item["call_id"]]
    turn = chat.say("Who paid?", lookup("INV7731", id="lookup_1"), search("INV7731"))
    assert turn.requests[0].items == turn.requests[1].items and "INV7731" in quoted(turn.replies[0])


def test_recall_finds_a_vouched_old_session_on_its_first_turn(host, sqlite):
    old = SQLiteSession("ann")
    wait_for(old.add_items([{"role": "user", "content": "The staging server is db-7.internal"}, *old_items(4)[1:]]))
    agent, session = with_history_search(host.agent, old, HistorySearch(sqlite, search_unsent=True), recall=True)
    assert "db-7.internal" in run(agent, QUESTION, session, run_config=WINDOW).requests[0].items[-1].text


def test_recall_loses_nothing_when_a_hook_hides_the_prompts_that_a_compaction_kept(sqlite):
    chat = OpenAIAgents(sqlite, "async", limit=4, keep=1, hook_at="input_filter", recall=True).chat()
    chat.say("Look it up", lookup("password", "walrus"), search("anything"))
    assert chat.host.compactions == 1
    chat.hook = lambda items: items[max(at for at, item in enumerate(items) if item.get("role") == "user") :]
    assert found(chat, "walrus") == {"walrus"}


def test_recall_reads_the_apps_own_source(host):
    class Source:
        def branch(self, chat_id, head_id):
            said = [Message("1", "user", "The staging server is 10.0.0.5"), Message("2", "assistant", "Noted")]
            return Branch(said, "2")

    agent, session = with_history_search(host.agent, SQLiteSession("ann"), Source(), recall=True)
    first, second = run(agent, QUESTION, session, lookup("x")).requests
    assert "10.0.0.5" in first.items[0].text and second.items[0] == first.items[0]


@pytest.mark.parametrize("streamed", [False, True])
def test_recall_gives_nothing_to_a_run_with_another_session(host, sqlite, streamed):
    agent, session = with_history_search(host.agent, SQLiteSession("ann"), sqlite, recall=True)
    for text in "The staging server is 10.0.0.5", "Small talk":
        run(agent, text, session)
    turn = Turn([], "ok")

    async def as_bob():
        TURN.set(turn)
        if not streamed:
            await Runner.run(agent, QUESTION, session=SQLiteSession("bob"))
        async for _ in Runner.run_streamed(agent, QUESTION, session=SQLiteSession("bob")).stream_events():
            pass

    with pytest.raises(InvalidInput, match="another session"):
        wait_for(as_bob())
    assert not any("10.0.0.5" in str(request.raw) for request in turn.requests)


# Chats of earlier releases


@pytest.mark.parametrize("release", ["1.0", "1.1"])
@pytest.mark.parametrize("hides", ["summary", "window"])
def test_a_chat_of_an_earlier_release_goes_on_with_nothing_doubled_lost_or_brought_back(release, hides, path):
    """The user gave a password, took the road north, edited that to south, said "Go on" twice, and asked who paid."""
    folder = Path(__file__).parent / "releases"
    shutil.copy(folder / f"openai_agents-{release}.db", path)
    with open_store(path) as store:
        chat = OpenAIAgents(store, hides=hides).chat(hides)
        chat.restore(json.loads((folder / f"openai_agents-{release}.json").read_text())[hides])
        recorded = [message.id for message in store.branch(chat.id).messages]

        assert found(chat, "walrus", "lighthouse", "quokka") == {"walrus"}
        chat.hide()
        details = {"walrus", "zephyr", "windmill", "INV7731", "Okonkwo", "quokka"}
        assert found(chat, *details, "lighthouse") == details
        assert [message.id for message in store.branch(chat.id).messages][: len(recorded)] == recorded
        assert {stored(store, chat.id).count(detail) for detail in details} == {1}
        assert stored(store, chat.id).count("Go on") == 2
