"""What is particular to Google ADK. The shared scenarios are in test_scenarios.py."""

import json
from datetime import datetime
from pathlib import Path

import pytest
from google.adk.agents import LlmAgent, ParallelAgent
from google.adk.code_executors import BaseCodeExecutor
from google.adk.code_executors.code_execution_utils import CodeExecutionResult
from google.adk.events import Event
from google.adk.plugins import BasePlugin
from google.adk.sessions.base_session_service import GetSessionConfig
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.adk.tools.agent_tool import AgentTool
from google.genai import types

from history_search import INSTRUCTIONS, HistorySearch, InvalidInput
from history_search.integrations.google_adk import SessionHistory, with_history_search

from .checks import NOT_COMPACTED, UNAVAILABLE, UNRECORDED, compact, found, quoted, talk
from .hosts.base import wait_for
from .hosts.google_adk import GoogleADK, GoogleADKByInterval, Scripted, parts_of
from .script import NAME, Call, lookup, search


@pytest.fixture
def host():
    return GoogleADK("", "async")


def mask_in_place(callback_context, llm_request):
    for part in parts_of(llm_request.contents):
        if part.text:
            part.text = part.text.replace("4111-1111", "[CARD]")
        elif part.function_response and part.function_response.name == "lookup":
            masked = part.function_response.response["result"].replace("4111-1111", "[CARD]")
            part.function_response = part.function_response.model_copy(update={"response": {"result": masked}})


def mask_copies(callback_context, llm_request):
    texts = [content.model_dump_json(exclude_none=True) for content in llm_request.contents]
    llm_request.contents = [types.Content.model_validate_json(text.replace("4111-1111", "[CARD]")) for text in texts]


class MaskingPlugin(BasePlugin):
    async def before_model_callback(self, *, callback_context, llm_request):
        mask_in_place(callback_context, llm_request)


@pytest.mark.parametrize(("mask", "hides"), [(mask_in_place, "summary"), (MaskingPlugin("mask"), "window")])
def test_what_a_callback_masks_is_searched_masked_after_a_restart(mask, hides, tmp_path):
    def worker():
        host = GoogleADK("", "async", hides)
        if isinstance(mask, BasePlugin):
            host.plugins.append(mask)
        else:
            host.agent = host.agent_with(before_model_callback=mask)
        return host

    chat = worker().chat()
    chat.state = SqliteSessionService(str(tmp_path / "sessions.db"))
    turn = chat.say("The walrus pays with 4111-1111", lookup("x", "The quokka has 4111-1111 too"), search("walrus"))
    assert NOT_COMPACTED in turn.replies[0]
    talk(chat, 4)
    chat.host = worker()
    [reply] = chat.say("Which card?", search("walrus quokka")).replies
    assert "The walrus pays with [CARD]" in reply and "The quokka has [CARD] too" in reply
    assert "4111" not in reply and "4111-1111" in chat.host.saved_text(chat)


def test_recall_quotes_the_masked_text_and_follows_a_prompt_that_a_callback_copied():
    host = GoogleADK("", "async", recall=True)
    host.agent = host.agent_with(before_model_callback=mask_copies)
    chat = host.chat()
    chat.say("The walrus pays with card 4111-1111")
    compact(chat, 2)
    *_, prompt, added = parts_of(chat.say("Which card does the walrus pay with?").requests[0].raw.contents)
    assert prompt.text.startswith("Which card") and "> The walrus pays with card [CARD]" in added.text


def test_text_that_a_callback_adds_to_the_prompt_hides_nothing(host):
    def add_the_time(callback_context, llm_request):
        for part in parts_of(llm_request.contents):
            if part.text:
                part.text += "\nIt is noon."

    host.agent = host.agent_with(before_model_callback=add_the_time)
    assert NOT_COMPACTED in host.chat().say("The walrus is here", search("walrus")).replies[0]


def test_a_session_from_before_the_library_is_searched_with_its_times_and_the_searchs_redact(host):
    host.agent = host.plain_agent()
    chat = host.chat()
    chat.say("The walrus says hunter2")
    compact(chat, 2)
    redacting = HistorySearch(SessionHistory(), redact=lambda text: text.replace("hunter2", "***"))
    host.agent = with_history_search(host.agent, redacting)
    [reply] = chat.say("What?", search("walrus after:2020-01-01")).replies
    assert quoted(reply).startswith("> The walrus says ***")


def test_events_that_the_run_did_not_load_are_read_from_the_service():
    host = GoogleADK("", "async", "nothing")
    chat = host.chat()
    chat.say("The password is walrus")
    at_fork = host.history(chat)
    chat.say("The password is narwhal")
    host.set_history(chat, at_fork)
    talk(chat, 2)
    recent = GetSessionConfig(num_recent_events=2)
    host.run = lambda chat, text: wait_for(host.run_async(chat, text, get_session_config=recent))
    assert found(chat, "walrus", "narwhal", "quokka", question="And the quokka?") == {"walrus"}


def test_a_rewind_takes_back_nothing_that_was_noted_of_the_earlier_events():
    chat = GoogleADK(None, "async", "nothing").chat()
    chat.say("The walrus pays with 4111-1111")
    before = chat.host.history(chat)
    chat.host = GoogleADK("", "async", "nothing", hook_at="before")
    chat.hook = chat.replacing("4111-1111", "[CARD]")
    chat.say("Take the road north")
    chat.host.set_history(chat, before)
    chat.hook = chat.dropping("pays")
    assert chat.found("walrus", "4111-1111", "north") == {"walrus"}


def test_a_note_that_a_rewound_turn_made_is_made_again_so_a_copy_of_the_session_has_it():
    chat = GoogleADK(None, "async", "nothing").chat()
    chat.say("The password is walrus")
    before = chat.host.history(chat)
    chat.host = GoogleADK("", "async", "nothing", hook_at="before")
    for _ in range(5):
        chat.say("Take the road north")
    chat.host.set_history(chat, before)
    chat.say("Take the road south")
    chat.host.restore(chat, chat.host.history(chat))
    chat.hook = chat.dropping("password")
    assert chat.found("walrus", "north") == {"walrus"}


def test_a_service_that_fails_makes_the_search_unavailable():
    host = GoogleADK("", "async", "nothing")
    chat = host.chat()
    chat.say("The password is walrus")

    async def get_recent_only(*, config=None, **names):
        if config is None:
            raise ConnectionError
        return await get_session(config=config, **names)

    get_session, chat.state.get_session = chat.state.get_session, get_recent_only
    recent = GetSessionConfig(num_recent_events=1)
    host.run = lambda chat, text: wait_for(host.run_async(chat, text, get_session_config=recent))
    assert UNAVAILABLE in chat.say("What?", search("walrus")).replies[0]


def test_what_another_agent_did_is_found_under_its_name_once_it_is_hidden(host):
    billing = with_history_search(host.plain_agent("billing"))
    host.agent = host.agent_with(sub_agents=[billing])
    chat = host.chat()
    transfer = Call("transfer_to_agent", {"agent_name": "billing"})
    turn = chat.say("Hello", lookup("INV7731", "Paid by Okonkwo"), transfer, search("INV7731 Okonkwo"))
    assert "Okonkwo" in turn.requests[2].text and NOT_COMPACTED in turn.replies[0]
    compact(chat, 2)
    by_name, result = chat.say("Who?", [search("from:assistant INV7731"), search("from:lookup Okonkwo")]).replies
    assert "INV7731" in quoted(by_name) and "> Paid by Okonkwo" in result and "<<<" not in by_name + result


def test_parallel_agents_do_not_find_each_others_words():
    host = GoogleADK("", "async", "window")
    replies = {}

    def agent(name):
        def decide(request):
            last = request.contents[-1].parts[-1]
            if last.function_response:
                replies[name] = last.function_response.response["result"]
            return [(NAME, {"query": "secret"}, None)] if last.text == "Search" else f"The secret is {name}"

        return with_history_search(LlmAgent(name=name, model=Scripted(decide=decide)))

    host.agent = ParallelAgent(name="both", sub_agents=[agent("walrus"), agent("quokka")])
    chat = host.chat()
    for text in "One", "Two", "Three", "Four", "Search":
        chat.say(text)
    assert "is walrus" in replies["walrus"] and "quokka" not in replies["walrus"]
    assert "is quokka" in replies["quokka"] and "walrus" not in replies["quokka"]


def test_an_agent_tool_and_an_agent_with_no_contents_find_nothing_of_the_session(host):
    host.agent = host.agent_with(tools=[AgentTool(host.agent_with(name="helper"))])
    chat = host.chat()
    chat.say("The password is walrus")
    compact(chat, 2)
    turn = chat.say("Ask", Call("helper", {"request": "Find it"}), search("walrus"))
    assert NOT_COMPACTED in turn.replies[0]
    host.agent = host.agent_with(include_contents="none")
    assert not found(chat, "walrus")


def test_a_search_that_waited_for_a_confirmation_runs(host):
    def confirm_first(tool, args, tool_context):
        if not tool_context.tool_confirmation:
            tool_context.request_confirmation(hint="May I?")
            tool_context.actions.skip_summarization = True
            return {"result": "Waiting"}
        return None

    chat = host.chat()
    chat.say("The password is walrus")
    compact(chat, 2)
    host.agent = host.agent_with(before_tool_callback=confirm_first)
    turn = chat.say("And the quokka?", search("walrus quokka"))
    chat.go_on(host.approve)
    assert "walrus" in quoted(turn.replies[0]) and "quokka" not in quoted(turn.replies[0])


def test_the_agent_is_not_changed_and_wrapping_twice_adds_one_tool(host):
    plain = host.plain_agent(before_model_callback=mask_in_place)
    host.agent = with_history_search(with_history_search(plain))
    assert plain.before_model_callback is mask_in_place and len(plain.tools) == 2
    assert host.chat().say("Hello").requests[0].definition.count(f'"{NAME}"') == 1


def test_the_instructions_outlive_a_callback_that_replaces_the_system_prompt(host):
    def be_brief(callback_context, llm_request):
        llm_request.config.system_instruction = "Be brief."

    host.agent.before_model_callback = be_brief
    assert host.chat().say("Hello").requests[0].instructions == f"Be brief.\n\n{INSTRUCTIONS}"


def test_an_answer_that_no_request_held_is_found_only_as_the_model_wrote_it():
    class Unmask(BasePlugin):
        async def before_model_callback(self, *, callback_context, llm_request):
            mask_in_place(callback_context, llm_request)

        async def after_model_callback(self, *, callback_context, llm_response):
            for part in llm_response.content.parts:
                part.text = part.text and part.text.replace("[CARD]", "4111-1111")

    host = GoogleADKByInterval("", "async")
    host.plugins.append(Unmask("unmask"))
    for answer, expected in ("Filed under zephyr", {"zephyr"}), ("Charged to [CARD]", set()):
        chat = host.chat()
        talk(chat, 2)
        chat.say("Pay", answer=answer)
        assert chat.found("zephyr", "4111-1111") == expected
        assert answer[:7] not in chat.turn.requests[0].text
        assert (UNRECORDED in chat.turn.replies[0]) == (not expected)


def test_an_agents_mask_holds_though_another_agent_got_the_raw_text(host):
    billing = with_history_search(host.plain_agent("billing"))
    host.agent = host.agent_with(sub_agents=[billing], before_model_callback=mask_in_place)
    chat = host.chat()
    chat.say("The walrus pays with 4111-1111", Call("transfer_to_agent", {"agent_name": "billing"}))
    assert "4111-1111" in chat.turn.requests[1].text
    chat.say("The quokka pays cash")
    chat.hide()
    back = Call("transfer_to_agent", {"agent_name": "assistant"})
    [reply] = chat.say("Who pays?", back, search("walrus quokka")).replies
    assert "pays with [CARD]" in reply and "pays cash" in reply and "4111" not in reply


def test_an_older_session_is_not_searched_if_a_sub_agent_has_a_callback(host):
    billing = host.plain_agent("billing", before_model_callback=mask_in_place)
    host.agent = host.plain_agent(sub_agents=[billing])
    chat = host.chat()
    chat.say("The walrus pays with 4111-1111")
    chat.hide()
    host.agent = with_history_search(host.agent)
    assert not chat.found("walrus") and UNRECORDED in chat.turn.replies[0]


@pytest.mark.parametrize("search_unsent", [False, True])
def test_a_result_that_a_filter_had_cleared_before_the_search_was_added_is_unsent(search_unsent):
    chat = GoogleADK(None, "async", "clear").chat()
    chat.say("Who paid?", lookup("first", "Paid by Okonkwo"), lookup("second"))
    chat.host = GoogleADK("", "async", "clear", settings={"search_unsent": search_unsent})
    assert bool(chat.found("Okonkwo")) == search_unsent != (UNRECORDED in chat.turn.replies[0])


def test_a_result_that_was_dropped_and_later_sent_as_a_placeholder_is_not_found():
    chat = GoogleADK("", "async", "nothing", hook_at="before").chat()
    chat.hook = chat.dropping("Okonkwo")
    chat.say("Who paid?", lookup("first", "Paid by Okonkwo"))
    chat.hook = chat.replacing("Paid by Okonkwo", "[cleared]")
    assert not chat.found("Okonkwo")


def test_a_result_that_the_session_service_saves_as_json_is_known_again(tmp_path):
    def ledger() -> dict:
        return {"payer": "Okonkwo", "paid": datetime(2026, 3, 10, 12), "lines": (1, 2)}

    host = GoogleADK("", "async", "nothing", hook_at="plugin")
    host.agent = host.agent_with(tools=[ledger])
    chat = host.chat()
    chat.state = SqliteSessionService(str(tmp_path / "sessions.db"))
    chat.say("Who paid?", Call("ledger", {}))
    chat.hook = lambda contents: contents[4:]
    assert chat.found("Okonkwo") == {"Okonkwo"} and UNRECORDED not in chat.turn.replies[0]


def test_executed_code_is_found_only_once_it_is_hidden():
    class Executor(BaseCodeExecutor):
        def execute_code(self, invocation_context, code_execution_input):
            return CodeExecutionResult(stdout="walnuts")

    steps = ["```python\nprint(harvest)\n```"]
    host = GoogleADK("", "async", "window", hook_at="plugin")
    host.agent = host.agent_with(code_executor=Executor())
    follow = host.agent.model.decide
    host.agent.model.decide = lambda request: steps.pop() if steps else follow(request)
    chat = host.chat()
    assert NOT_COMPACTED in chat.say("Count the quinces", search("harvest walnuts")).replies[0]
    chat.hide()
    assert chat.found("quinces", "harvest", "walnuts") == {"quinces", "harvest", "walnuts"}


@pytest.mark.parametrize("search_unsent", [False, True])
def test_the_masks_that_release_1_1_noted_still_hold(search_unsent):
    saved = json.loads((Path(__file__).parent / "releases/google_adk-1.1.json").read_text())
    host = GoogleADK("", "async", "window", hook_at="plugin", settings={"search_unsent": search_unsent})
    chat = host.chat()
    chat.restore([Event.model_validate(event) for event in saved])
    [reply] = chat.say("Which card?", search("walrus quokka zephyr")).replies
    assert "The walrus pays with [CARD]" in reply and "The quokka has [CARD] too" in reply and "4111" not in reply
    assert ("zephyr" in quoted(reply)) == search_unsent != (UNRECORDED in reply)


def test_a_store_and_a_taken_name_are_refused(host, tmp_path):
    for store in str(tmp_path / "chats.db"), HistorySearch("memory:"):
        with pytest.raises(InvalidInput, match="keeps the originals itself"):
            with_history_search(host.plain_agent(), store)
    assert not list(tmp_path.iterdir())

    def search_earlier_conversation(query: str):
        return query

    host.agent = host.agent_with(tools=[search_earlier_conversation])
    with pytest.raises(InvalidInput, match="another tool named"):
        host.chat().say("Hello")
