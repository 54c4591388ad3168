"""What is particular to Agno. The scenarios of every host are in test_scenarios.py."""

import asyncio
import json
import sys
from copy import deepcopy

import httpx
import pytest
from agno.agent import Agent
from agno.compaction import Compaction
from agno.compression import CompressionManager
from agno.db.in_memory import InMemoryDb
from agno.db.sqlite import AsyncSqliteDb, SqliteDb
from agno.exceptions import ModelProviderError, OutputCheckError
from agno.guardrails import PIIDetectionGuardrail
from agno.media import File
from agno.models.message import Message
from agno.models.openai import OpenAIChat
from agno.session.summary import SessionSummaryManager
from agno.team import Team
from agno.tools import tool
from agno.workflow import Workflow

from history_search import INSTRUCTIONS, Branch, InvalidInput, make_chat_id
from history_search.integrations.agno import with_history_search
from history_search.testing import NAME, TURN, Call, Turn, lookup, quoted, search

from .checks import NOT_COMPACTED, QUESTION, UNRECORDED
from .hosts import agno as adapter
from .hosts.agno import Scripted, saying

WINDOW = {"add_history_to_context": True, "num_history_runs": 1}


def plain(kind=Agent, **settings):
    return kind(**{"model": Scripted(), "tools": [adapter.lookup], "db": InMemoryDb(), **WINDOW, **settings})


def agent_with(kind=Agent, **settings):
    return with_history_search(plain(kind, **settings))


def play(action, *steps, answer="Noted"):
    turn = Turn(steps, answer)
    token = TURN.set(turn)
    try:
        turn.output = action()
    finally:
        TURN.reset(token)
    return turn


def say(agent, text, *steps, answer="Noted", mode="sync", **options):
    options = {"session_id": "chat", **options}

    async def streamed():
        return [event async for event in agent.arun(text, stream=True, **options)]

    actions = {
        "sync": lambda: agent.run(text, **options),
        "sync stream": lambda: list(agent.run(text, stream=True, **options)),
        "async": lambda: asyncio.run(agent.arun(text, **options)),
        "stream": lambda: asyncio.run(streamed()),
    }
    return play(actions[mode], *steps, answer=answer)


def reply_to(agent, query, **options):
    say(agent, "Let us change the subject", **options)
    return say(agent, "What was it?", search(query), **options).replies[0]


def found(agent, *words, **options):
    reply = quoted(reply_to(agent, " ".join(words), **options))
    return {word for word in words if word in reply}


# Set-ups


@pytest.mark.parametrize(
    "settings",
    [
        {"add_history_to_context": False},
        {"num_history_runs": None, "num_history_messages": 2},
        {"db": None, "cache_session": True},
        {"store_history_messages": True},
        {"system_message": "Be brief.", "system_message_role": "developer"},
        {"build_context": False},
        {"introduction": "Hello, I am Ada"},
        {"additional_input": [{"role": "user", "content": "An example"}, {"role": "assistant", "content": "Yes"}]},
        {"tools": lambda run_context: [adapter.lookup]},
        {"checkpoint": "tool-batch"},
        {"add_session_state_to_context": True, "session_state": {"cart": []}, "metadata": {"plan": "free"}},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_details_are_found_however_the_agent_is_set_up(settings):
    agent = agent_with(**settings)
    turn = say(agent, "The server is 10.0.0.5", lookup("pay", "Paid by Okonkwo"), answer="Filed under zephyr")
    assert [message.content.count(INSTRUCTIONS) for message in turn.requests[1].raw[:1]] == [1]
    assert found(agent, "10.0.0.5", "Okonkwo", "zephyr", "example") == {"10.0.0.5", "Okonkwo", "zephyr"}
    assert INSTRUCTIONS not in str([message.content for message in turn.output.messages])


@pytest.mark.parametrize(("database", "mode"), [(SqliteDb, "sync"), (AsyncSqliteDb, "async")])
def test_a_session_in_sqlite_goes_on_with_another_agent_and_stays_its_users(database, mode, tmp_path, caplog):
    def worker():
        return agent_with(db=database(db_file=str(tmp_path / "agno.db")), pre_hooks=[lambda run_input: None])

    files = [File(content="The vault is in Tromsø".encode(), mime_type="text/plain", filename="notes.txt")]
    say(worker(), "The password is walrus", user_id="ann", mode=mode, files=files)
    assert found(worker(), "walrus", "Tromsø", user_id="ann", mode=mode) == {"walrus", "Tromsø"}
    assert found(worker(), "walrus", user_id="bob", mode=mode) == set()
    assert "search_unsent" not in caplog.text


def test_with_no_database_runs_share_nothing():
    agent = agent_with(db=None, add_history_to_context=False)
    say(agent, "The password is walrus")
    assert NOT_COMPACTED in reply_to(agent, "walrus")


def test_a_chat_that_the_app_passes_whole_replaces_the_one_in_the_session():
    agent = agent_with(add_history_to_context=False)
    start = [{"role": "user", "content": "The trunk is oak"}, {"role": "assistant", "content": "Noted"}]
    say(agent, [*start, {"role": "user", "content": "Take the road north"}])
    say(agent, [*start, {"role": "user", "content": "Take the road south"}])
    assert found(agent, "oak", "north", "south") == {"oak", "south"}


def test_a_copy_as_agent_os_makes_it_and_a_replaced_model_and_tools_keep_the_search():
    agent = agent_with().deep_copy()
    say(agent, "The password is walrus")
    agent.model, agent.tools = Scripted(), []
    assert found(agent, "walrus") == {"walrus"}


def test_a_fallback_model_searches_too():
    def fail(*request):
        raise ModelProviderError("down", status_code=500)

    agent = agent_with(model=Scripted(decide=fail), fallback_models=[Scripted()])
    say(agent, "The password is walrus")
    assert found(agent, "walrus") == {"walrus"}


def test_another_agent_on_the_same_model_is_left_alone():
    model = agent_with().model
    [request] = say(plain(model=model), "Hello").requests
    assert not request.definition and INSTRUCTIONS not in request.instructions


def test_an_agent_in_a_workflow_searches_its_earlier_steps():
    db = InMemoryDb()
    workflow = Workflow(steps=[agent_with(name="Clerk", db=db)], db=db, telemetry=False)
    say(workflow, "The password is walrus")
    assert found(workflow, "walrus") == {"walrus"}


def test_a_second_call_replaces_the_options():
    agent = with_history_search(agent_with(), redact=lambda text: text.replace("walrus", "***"))
    say(agent, "The password is walrus")
    assert found(agent, "password", "walrus") == {"password"}


def test_bad_arguments_are_named():
    def search_earlier_conversation(query: str): ...

    with pytest.raises(InvalidInput, match="another tool"):
        agent_with(tools=[search_earlier_conversation])
    with pytest.raises(InvalidInput, match="no store is needed"):
        with_history_search(plain(), "chats.db")
    with pytest.raises(InvalidInput, match="Agent or Team"):
        with_history_search(Scripted())


@pytest.mark.parametrize(
    ("chat_id", "expected"), [(None, make_chat_id("ann", "chat")), (lambda context: context.user_id, "ann")]
)
def test_the_chats_id_reaches_an_async_source(chat_id, expected):
    asked = []

    class Source:
        async def branch(self, chat_id, head_id):
            asked.append(chat_id)
            return Branch([], None)

    say(with_history_search(plain(), Source(), chat_id=chat_id), "Hi", search("walrus"), user_id="ann", mode="async")
    assert asked == [expected]


# What hides messages


def test_a_session_summary_is_not_searched_and_what_it_stands_for_is():
    summaries = SessionSummaryManager(model=saying(lambda: json.dumps({"summary": "They spoke of a quokka."})))
    agent = agent_with(session_summary_manager=summaries, add_history_to_context=False)
    say(agent, "The password is walrus")
    assert "quokka" in say(agent, "Go on").requests[0].instructions
    assert found(agent, "walrus", "quokka") == {"walrus"}


def test_what_a_compaction_folded_is_found(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "tiktoken", None)  # It would download its tables.
    compaction = Compaction(model=saying(lambda: "They spoke of a quokka."), compact_at_tokens=10, uncompacted_runs=1)
    agent = agent_with(compaction=compaction, num_history_runs=None, db=SqliteDb(db_file=str(tmp_path / "agno.db")))
    say(agent, "The password is walrus")
    assert found(agent, "walrus", "quokka", "subject") == {"walrus"}
    assert "summary" in [item.kind for item in say(agent, "Go on").requests[0].items]


@pytest.mark.parametrize("mode", adapter.Agno.modes)
def test_a_compressed_result_is_found_as_the_model_first_got_it_and_our_reply_is_not_compressed(mode):
    manager = CompressionManager(model=saying(lambda: "A digest"), compress_tool_results_limit=2)
    agent = agent_with(compression_manager=manager)
    steps = lookup("first", "Paid by Okonkwo"), lookup("second", "Signed by Tanaka")
    turn = say(agent, "Check both", *steps, [search("Okonkwo"), search("Tanaka")], mode=mode)
    assert "Okonkwo" in turn.requests[1].text and "Okonkwo" not in turn.requests[2].text
    assert not any("Tanaka" in request.text for request in turn.requests)
    assert ["Okonkwo" in quoted(turn.replies[0]), "Tanaka" in quoted(turn.replies[1])] == [True, False]
    agent.compress_tool_results = False
    agent.add_history_to_context = False
    assert found(agent, "Okonkwo", "Tanaka", mode=mode) == {"Okonkwo"}


def test_results_that_the_app_does_not_store_are_admitted_as_a_gap():
    agent = agent_with(store_tool_messages=False)
    say(agent, "Check it", lookup("pay", "Paid by Okonkwo"))
    reply = reply_to(agent, "Okonkwo")
    assert not quoted(reply) and UNRECORDED in reply


def test_a_forked_session_has_the_past_and_then_its_own_way():
    agent = agent_with(pre_hooks=[lambda run_input: None])
    say(agent, "The trunk is oak")
    fork = agent.fork_session(source_session_id="chat")
    say(agent, "Take the road north")
    assert found(agent, "oak", "north", session_id=fork) == {"oak"}


def test_words_that_were_said_twice_outlive_the_deletion_of_their_first_run():
    agent = agent_with(pre_hooks=[lambda run_input: None], add_history_to_context=False)
    say(agent, "Good morning")
    first = say(agent, "The password is walrus", answer="Past the lighthouse").output
    say(agent, "The password is walrus")
    agent.db.delete_run(first.run_id)
    assert found(agent, "walrus", "lighthouse") == {"walrus"}


def test_a_masked_text_is_noted_only_in_its_own_run_and_a_digest_in_a_few():
    host = adapter.Agno("", "sync", "nothing", hook_at="model")
    chat = host.chat()
    chat.hook = chat.replacing("tangerine", "[CODE]")
    for text in "The door code is tangerine", *(f"Step {n}" for n in range(7)):
        chat.say(text)
    notes = [run.metadata["history_search"] for run in host.session(chat).runs]
    assert ["The door code is [CODE]" in str(entry) for entry in notes] == [True] + [False] * 7
    assert len(notes[-1]) == len(notes[-3])


@pytest.mark.parametrize("has_hook", [False, True])
def test_an_older_session_is_searched_only_if_no_hook_can_have_kept_it_from_the_model(has_hook):
    agent = plain(pre_hooks=[lambda session: None] if has_hook else None, add_history_to_context=False)
    say(agent, "The password is walrus")
    reply = reply_to(with_history_search(agent), "walrus")
    assert ("walrus" in quoted(reply), UNRECORDED in reply) == (not has_hook, has_hook)


# Guardrails and hooks


@pytest.mark.parametrize("masks", [True, False])
def test_what_a_guardrail_masked_or_blocked_is_not_found(masks):
    agent = agent_with(pre_hooks=[PIIDetectionGuardrail(mask_pii=masks)])
    say(agent, "The walrus is at okonkwo@example.org")
    assert found(agent, "walrus", "okonkwo") == ({"walrus"} if masks else set())


def test_an_answer_that_an_output_check_refused_is_not_found():
    def check(run_output):
        if "tangerine" in run_output.content:
            raise OutputCheckError("a secret")

    agent = agent_with(post_hooks=[check])
    say(agent, "The password is walrus")
    say(agent, "And the door?", answer="The code is tangerine")
    assert found(agent, "walrus", "tangerine") == {"walrus"}


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_a_tool_hook_masks_results_and_meets_our_reply_as_any_other(mode):
    def mask(function_call, arguments):
        return function_call(**arguments).replace("Okonkwo", "[NAME]").replace("walrus", "seal")

    agent = agent_with(tool_hooks=[mask])
    say(agent, "The password is walrus", lookup("pay", "Paid by Okonkwo"))
    reply = quoted(reply_to(agent, "password paid", mode=mode))
    assert "is seal" in reply and "Paid by [NAME]" in reply


def test_a_pre_hook_that_masks_the_loaded_history_is_not_undone():
    def mask(session):
        session.runs = deepcopy(session.runs or [])
        for message in session.get_messages():
            message.content = message.content and message.content.replace("tangerine", "[CODE]")

    agent = agent_with(pre_hooks=[mask])
    say(agent, "The door code is tangerine")
    assert "[CODE]" in say(agent, "Go on").requests[0].text
    assert found(agent, "door", "tangerine") == {"door"}


# Teams


def delegate(member, task):
    return Call("delegate_task_to_member", {"member_id": member, "task": task})


class Members:
    """The model of a team's members. It searches for the words after "Find", and answers with the reply."""

    def __call__(self, messages, tools, compressed):
        last = messages[-1]
        if last.tool_name == NAME:
            self.reply = last.content
            return "Done"
        return [search(last.content.removeprefix("Find "))] if last.content.startswith("Find") else "Done"


@pytest.mark.parametrize("mode", adapter.Agno.modes)
@pytest.mark.parametrize("history", [WINDOW, {}], ids=["window", "no history"])
def test_each_member_searches_its_own_chat(mode, history):
    members = Members()
    ada, bob = (Agent(name=name, model=Scripted(decide=members), **history) for name in ("Ada", "Bob"))
    team = agent_with(Team, members=[ada, bob])
    say(
        team, "The leader has a heron", delegate("ada", "Keep the walrus"), delegate("bob", "Keep the otter"), mode=mode
    )
    say(team, "Elsewhere", delegate("ada", "Keep the ferret"), session_id="another", mode=mode)
    tasks = "Keep the quokka", "Rest", "Find walrus quokka otter heron ferret"
    say(team, "Go on", *(delegate("ada", task) for task in tasks), mode=mode)
    assert {word for word in tasks[-1].split() if word in quoted(members.reply)} == {"walrus", "quokka"}
    assert found(team, "heron", mode=mode) == {"heron"}


@pytest.mark.parametrize("is_stored", [True, False])
def test_a_member_of_a_nested_team_searches_what_agno_has_stored(is_stored):
    members = Members()
    ada = Agent(name="Ada", model=Scripted(decide=members))

    def pass_on(messages, tools, compressed):
        return "Done" if messages[-1].role == "tool" else [delegate("ada", messages[-1].content)]

    inner = Team(name="Inner", members=[ada], model=Scripted(decide=pass_on))
    team = agent_with(Team, members=[inner], store_member_responses=is_stored)
    say(team, "Start", delegate("inner", "Keep the walrus"))
    say(team, "Go on", delegate("inner", "Find walrus"))
    assert ("Keep the walrus" in quoted(members.reply), UNRECORDED in members.reply) == (is_stored, not is_stored)


def test_a_member_from_a_factory_searches_too():
    members = Members()
    team = agent_with(Team, members=lambda: [Agent(name="Ada", model=Scripted(decide=members))], cache_callables=False)
    say(team, "Start", delegate("ada", "Keep the walrus"))
    say(team, "Go on", delegate("ada", "Find walrus"))
    assert "Keep the walrus" in quoted(members.reply)


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_a_member_searches_after_an_approval(mode):
    members = Members()

    def deploy_first(messages, tools, compressed):
        if messages[-1].content == "Deploy":
            return [Call("deploy", {})]
        return [search("walrus")] if messages[-1].content == "Deployed" else members(messages, tools, compressed)

    deploy = tool(name="deploy", requires_confirmation=True)(lambda: "Deployed")
    team = agent_with(Team, members=[Agent(name="Ada", model=Scripted(decide=deploy_first), tools=[deploy])])
    say(team, "Start", delegate("ada", "Keep the walrus"))
    paused = say(team, "Go on", delegate("ada", "Deploy")).output
    for requirement in paused.active_requirements:
        requirement.confirm()
    play(lambda: team.continue_run(paused) if mode == "sync" else asyncio.run(team.acontinue_run(paused)))
    assert "Keep the walrus" in quoted(members.reply)


@pytest.mark.parametrize("mode", ["route", "broadcast", "tasks"])
def test_a_leader_searches_in_every_mode_of_a_team(mode):
    team = agent_with(Team, members=[Agent(name="Ada")], mode=mode, max_iterations=2)
    say(team, "The password is walrus")
    assert found(team, "walrus") == {"walrus"}


def test_a_real_providers_request_holds_the_tool_the_instructions_and_recalled_text():
    bodies = []

    def serve(request):
        bodies.append(json.loads(request.content))
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "Noted"}}
        return httpx.Response(200, json={"id": "1", "choices": [choice]})

    client = httpx.Client(transport=httpx.MockTransport(serve))
    agent = with_history_search(plain(model=OpenAIChat(id="gpt", api_key="none", http_client=client)), recall=True)
    for text in "The staging database uses port 5433", "The tulips arrive on Monday", QUESTION:
        say(agent, text)
    system, *_, prompt = bodies[-1]["messages"]
    assert INSTRUCTIONS in system["content"] and "> The staging database uses port 5433" in prompt["content"]
    assert NAME in [it["function"]["name"] for it in bodies[-1]["tools"]]


def test_one_message_object_may_be_the_prompt_of_many_runs():
    agent, prompt = agent_with(), Message(role="user", content="Go on")
    say(agent, prompt, answer="Past the lighthouse")
    say(agent, prompt, answer="Past the windmill")
    assert found(agent, "lighthouse", "windmill") == {"lighthouse", "windmill"}
