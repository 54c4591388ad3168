import asyncio
import json
from dataclasses import replace

import pytest
from pydantic_ai import Agent, BinaryContent, CachePoint, DocumentUrl, ModelAPIError, Tool, ToolReturn, UserError
from pydantic_ai.capabilities import (
    AbstractCapability,
    CompactionThreshold,
    Hooks,
    ModelFallback,
    PrefixTools,
    ProcessHistory,
)
from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart, ThinkingPart, ToolReturnPart, UserPromptPart
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.models.test import TestModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai_harness import BackgroundTools
from pydantic_ai_harness.compaction import ClampOversizedMessages, SummarizingCompaction
from pydantic_ai_harness.guardrails import (
    GuardrailResult,
    InputGuardrail,
    OutputBlocked,
    OutputGuardrail,
    ToolGuardrail,
)
from pydantic_ai_harness.tool_output_limits import (
    Band,
    LocalFileOverflowStore,
    Spill,
    Summarize,
    ToolOutputLimits,
    Truncate,
)

from history_search import HistorySearch, InvalidInput, SearchTool, make_chat_id
from history_search.integrations.pydantic_ai import HistorySearchCapability

from .checks import NOT_COMPACTED, chat_with, compact, found, quoted, stored, talk
from .hosts.base import wait_for
from .hosts.pydantic_ai import PydanticAI, PydanticAIBehindUI
from .script import NAME, Call, lookup, search
from .wire import Provider

LONG = "Nothing new. " * 60 + "Paid by Okonkwo. " + "Nothing old. " * 60
OLD_TURN = [(ModelRequest, UserPromptPart), (ModelResponse, TextPart)]
QUESTION = "What is the staging server?"


@pytest.fixture
def host(sqlite):
    return PydanticAI(sqlite, "async")


@pytest.fixture
def ours(sqlite):
    return HistorySearchCapability(sqlite)


def test_listed_first_under_a_token_threshold(host, ours):
    chat = chat_with(host, ours, CompactionThreshold(tokens=100), host.compaction()[1])
    chat.say("The password is walrus")
    compact(chat, 3)
    assert found(chat, "walrus") == {"walrus"}


@pytest.mark.parametrize("order", [1, -1])
def test_a_history_processor_that_keeps_only_the_last_turn(host, ours, order, caplog):
    def last_turn(messages):
        return messages[max(at for at, it in enumerate(messages) if isinstance(it.parts[-1], UserPromptPart)) :]

    chat = chat_with(host, *[ProcessHistory(last_turn), ours][::order])
    chat.say("The password is walrus", answer="Filed under zephyr")
    assert found(chat, "walrus", "zephyr") == {"walrus", "zephyr"}
    talk(chat, 2)
    assert found(chat, "walrus", "zephyr") == {"walrus", "zephyr"}
    assert "fresh start" not in caplog.text


@pytest.mark.parametrize("order", [1, -1])
def test_an_edit_of_the_request_alone(host, ours, order):
    class SendLess(AbstractCapability):
        async def before_model_request(self, ctx, request_context):
            return replace(request_context, messages=list(request_context.messages[-3:]))

    chat = chat_with(host, *[SendLess(), ours][::order])
    chat.say("The password is walrus")
    chat.say("And the quokka?")
    assert found(chat, "walrus", "quokka") == {"walrus"}


def test_a_clamped_answer_and_clamped_arguments(host, ours, sqlite):
    clamp = ClampOversizedMessages(max_part_chars=300, keep_head_chars=50, keep_tail_chars=50)
    chat = chat_with(host, clamp, ours)
    chat.say("Who paid?", lookup(LONG.replace("Okonkwo", "Achebe")), answer=LONG)
    talk(chat, 2)
    assert found(chat, "Okonkwo", "Achebe") == {"Okonkwo", "Achebe"}
    assert "Okonkwo" not in chat.turn.requests[0].text
    assert "clamped" not in stored(sqlite, chat.id)


def output_limits(action=None, **options):
    bands = [Band(over=300, action=action or Truncate(max_chars=200))]
    return ToolOutputLimits(bands=bands, tool_filter=["lookup"], **options)


class Guard(AbstractCapability):
    async def after_tool_execute(self, ctx, *, call, tool_def, args, result):
        return result.replace("Okonkwo", "someone") if call.tool_name == "lookup" else result


@pytest.mark.parametrize("result", [LONG, ToolReturn("See below", content=LONG)], ids=["value", "content"])
@pytest.mark.parametrize("action", [Truncate(max_chars=200), Spill(preview_chars=100), Summarize(model=TestModel())])
def test_what_tool_output_limits_cut_off_is_found(host, ours, sqlite, tmp_path, action, result):
    chat = chat_with(host, output_limits(action, store=LocalFileOverflowStore(base_dir=tmp_path / "spills")), ours)
    turn = chat.say("Who paid?", lookup("invoice", result), search("Okonkwo"))
    assert "Okonkwo" not in turn.requests[1].text and "Okonkwo" in quoted(turn.replies[0])
    talk(chat, 1)
    assert found(chat, "Okonkwo") == {"Okonkwo"}
    assert stored(sqlite, chat.id).count("Okonkwo") == stored(sqlite, chat.id).count("Who paid") == 1


def test_the_wrong_order_with_tool_output_limits_is_reported_and_no_guard_is_bypassed(host, ours, sqlite):
    with pytest.warns(UserWarning, match="order ToolOutputLimits, HistorySearchCapability$"):
        chat_with(host, ours, output_limits()).say("Who paid?")
    chat = chat_with(host, output_limits(), Guard(), ours)
    with pytest.warns(UserWarning, match="order ToolOutputLimits, HistorySearchCapability, Guard$"):
        chat.say("Who paid?", lookup("invoice", LONG))
    assert "Okonkwo" not in stored(sqlite, chat.id)

    chat = chat_with(host, output_limits(), ours, Guard())
    chat.say("Who paid?", lookup("invoice", LONG))
    assert "Paid by someone" in stored(sqlite, chat.id)


def test_compaction_between_runs(host, ours, sqlite):
    chat = chat_with(host, host.compaction()[1], ours)
    chat.say("The password is walrus")
    talk(chat, 3)
    result = wait_for(host.agent.compact_history(chat.state, conversation_id=chat.id))
    chat.state = result.all_messages()
    assert found(chat, "walrus") == {"walrus"}


def test_an_app_that_carries_the_whole_conversation(host, sqlite):
    host.carried = lambda result: result.conversation.messages
    chat = host.chat()
    chat.say("The password is walrus")
    talk(chat, 7)
    assert found(chat, "walrus") == {"walrus"}
    assert stored(sqlite, chat.id).count("is walrus") == 1


def test_an_imported_history_that_is_summarised_before_the_first_model_call(host):
    chat = host.chat()
    chat.state = [
        message
        for n in range(6)
        for message in (ModelRequest([UserPromptPart(f"It is word{n}x")]), ModelResponse([TextPart("ok")]))
    ]
    assert found(chat, "word0x", "word5x") == {"word0x"}


def real_model(provider):
    client = Provider().client(provider, asynchronous=True)
    if provider == "openai":
        settings = {"openai_context_management": [{"type": "compaction", "compact_threshold": 1000}]}
        return OpenAIResponsesModel("gpt-scripted", provider=OpenAIProvider(openai_client=client), settings=settings)
    settings = {"anthropic_context_management": {"edits": [{"type": "compact_20260112"}]}}
    return AnthropicModel("claude-scripted", provider=AnthropicProvider(anthropic_client=client), settings=settings)


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_a_providers_compaction_hides_only_from_that_provider(host, ours, provider):
    chat = chat_with(host, ours)
    scripted, host.agent.model = host.agent.model, real_model(provider)
    chat.say("The password is walrus")
    talk(chat, 3)
    assert found(chat, "walrus") == {"walrus"}  # The compaction and the call come in one response.
    assert found(chat, "walrus", "quokka", question="And the quokka?") == {"walrus"}
    assert "is walrus" not in chat.turn.requests[0].text
    host.agent.model = scripted
    assert NOT_COMPACTED in chat.say("Again?", search("walrus")).replies[0]


def test_parts_that_a_ui_adapter_regroups_are_stored_once(sqlite):
    host = PydanticAIBehindUI(sqlite, "async")
    chat = host.chat()
    chat.state = [
        ModelRequest([UserPromptPart("apple")]),
        ModelRequest([UserPromptPart(["banana", CachePoint(), "cherry"])]),
        ModelResponse([ThinkingPart("secret"), TextPart("damson "), TextPart("elder")]),
    ]
    files = [BinaryContent(b"the fig report", media_type="text/plain"), DocumentUrl("https://example.com/grape.pdf")]
    chat.say(["Read these", *files, BinaryContent(b"\x89PNG", media_type="image/png")], lookup("x", '{"a":  "hazel"}'))
    assert NOT_COMPACTED in chat.say("So?", search("hazel")).replies[0]
    compact(chat, 2)
    words = {"apple", "banana", "cherry", "damson", "elder", "fig", "grape.pdf", "hazel"}
    assert found(chat, *words, "secret") == words
    assert {stored(sqlite, chat.id).count(word) for word in words} == {1}


def test_a_search_that_itself_waits_for_approval_returns_nothing_in_view(host, ours):
    class AskFirst(AbstractCapability):
        async def prepare_tools(self, ctx, tool_defs):
            return [replace(tool, kind="unapproved") if tool.name == NAME else tool for tool in tool_defs]

    chat = chat_with(host, *host.compaction(), AskFirst(), ours)
    chat.say("The password is walrus")
    compact(chat)
    turn = chat.say("And the quokka?", [search("walrus"), search("quokka")])
    assert not turn.replies
    chat.go_on(host.approve)
    assert [bool(quoted(reply)) for reply in turn.replies] == [True, False]


def test_a_tools_error_and_a_structured_result_are_found(host, ours):
    def inventory():
        return {"shelf": ["Пастила", 7731]}

    chat = chat_with(host, *host.compaction(), ours, tools=[inventory])
    chat.say("Look", [Call("inventory", {}), Call("lookup", {"wrong": "x"})])
    assert any(isinstance(part, ToolReturnPart) and part.outcome == "retried" for part in chat.state[2].parts)
    compact(chat, 2)
    assert found(chat, "Пастила", "required") == {"Пастила", "required"}


def test_chat_id_joins_the_user_to_the_conversation(host, sqlite):
    chat = chat_with(
        host, HistorySearchCapability(sqlite, chat_id=lambda ctx: make_chat_id("ann", ctx.conversation_id))
    )
    chat.say("Hello")
    assert sqlite.chat_ids() == [make_chat_id("ann", chat.id)]
    with pytest.raises(InvalidInput, match="chat id must be"):
        chat_with(host, HistorySearchCapability(sqlite, chat_id=lambda ctx: None)).say("Hello")
    with pytest.raises(InvalidInput, match="chat_id= takes a function"):
        HistorySearchCapability(sqlite, chat_id="one-for-all")


def test_a_tool_of_the_same_name_is_an_error(host, ours):
    with pytest.raises(UserError, match=f"{NAME}.*[Rr]ename"):
        chat_with(host, ours, tools=[Tool(lambda: "", name=NAME)]).say("Hello")


def test_a_prefixed_tool_takes_odd_arguments_and_never_finds_its_own_calls(host, ours):
    chat = chat_with(host, *host.compaction(), PrefixTools(ours, prefix="hs"))
    chat.say("The password is walrus", Call(f"hs_{NAME}", {"query": "quokka"}))
    compact(chat, 2)
    calls = [Call(f"hs_{NAME}", '["walrus"]'), Call(f"hs_{NAME}", {"query": "quokka"})]
    results = chat.say("What was it?", calls).requests[-1].results
    assert [bool(quoted(results[call.id])) for call in calls] == [True, False]


def test_a_background_tools_result_is_found_once_it_is_hidden(host, ours):
    async def research():
        await asyncio.sleep(0.01)
        return "The finding is zebrafinch"

    tool = Tool(research, metadata={"background": True})
    chat = chat_with(host, *host.compaction(), BackgroundTools(), ours, tools=[tool])
    assert "zebrafinch" in chat.say("Look into it", Call("research", {})).requests[-1].text
    compact(chat, 2)
    assert found(chat, "zebrafinch") == {"zebrafinch"}


def test_a_turn_records_its_request_and_its_answer_and_a_search_records_nothing(host, monkeypatch):
    chat, tracked, track = host.chat(), [], HistorySearch.atrack
    monkeypatch.setattr(HistorySearch, "atrack", lambda *args, **options: tracked.append(1) or track(*args, **options))
    turn = chat.say("Hello", [search("walrus"), search("quokka")])
    assert len(tracked) == len(turn.requests) + 1 == 3


# Branches


@pytest.mark.parametrize("kind", [PydanticAI, PydanticAIBehindUI])
def test_a_resumed_history_is_not_joined_to_a_branch_that_ends_in_the_same_words(kind, sqlite):
    host = kind(sqlite, "async")
    host.same_summary = True
    chat = host.chat()
    chat.say("The trunk is oak")
    at_fork, ends = chat.save(), {}
    for road in "north", "south":
        chat.restore(at_fork)
        chat.say(f"Take the road {road}", answer="ok")
        for _ in range(6):
            chat.say("Go on, and then go on some more", answer="ok")
        ends[road] = chat.save()
    for road in "north", "south":
        chat.restore(ends[road])
        assert found(chat, "oak", "north", "south") == {"oak", road}


def test_a_value_masked_just_before_a_compaction_stays_masked_when_that_turn_is_regenerated(host):
    chat = host.chat()
    chat.say("Okonkwo has a walrus")
    talk(chat, 3)
    chat.state = masked(chat.state)
    talk(chat, 1)
    assert host.compactions == 1
    chat.state.pop()
    chat.say(None)
    assert found(chat, "Okonkwo", "walrus") == {"walrus"}


@pytest.mark.parametrize("forged", ["bob", "unknown", "", " ", "\0\ud83d" * 500, 7, ["x"], None], ids=lambda _: "")
def test_a_head_that_the_client_has_changed_leads_to_no_other_chat(host, sqlite, forged):
    bob, ann = host.chat(), host.chat()
    bob.say("The password is walrus")
    ann.say("The password is quokka")
    compact(bob)
    compact(ann)
    head = bob.state[-1].metadata["history_search"]["head"] if forged == "bob" else forged
    ann.state[-1].metadata = {"history_search": {"run": 99, "head": head}}
    ann.state[-3].metadata = {"history_search": head}
    host.carried = lambda result: result.all_messages()
    assert found(ann, "walrus", "quokka") == {"quokka"}


def test_a_sub_agents_chat_is_forgotten_with_its_parent_and_a_later_chat_is_not(host, sqlite):
    helper = Agent(TestModel(call_tools=[]), capabilities=[HistorySearchCapability(sqlite)])

    async def delegate():
        return (await helper.run("Ann's passport is X123")).output

    async def two_chats():
        parent = Agent(
            TestModel(call_tools=["delegate"]), tools=[delegate], capabilities=[HistorySearchCapability(sqlite)]
        )
        await parent.run("Hello", conversation_id="ann")
        await helper.run("Hello", conversation_id="bob")

    wait_for(two_chats())
    assert len(sqlite.chat_ids()) == 3
    sqlite.forget("ann")
    assert sqlite.chat_ids() == ["bob"]


# The host's guards hold


def masked(messages):
    def mask(part):
        is_text = isinstance(getattr(part, "content", None), str) and getattr(part, "tool_name", None) != NAME
        return replace(part, content=part.content.replace("Okonkwo", "someone")) if is_text else part

    return [replace(message, parts=[mask(part) for part in message.parts]) for message in messages]


class MaskRequest(AbstractCapability):
    async def before_model_request(self, ctx, request_context):
        return replace(request_context, messages=masked(request_context.messages))


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("mask", [ProcessHistory(masked), MaskRequest()], ids=["history", "request"])
def test_what_a_hook_masks_is_never_stored_or_found(host, ours, sqlite, mask, order):
    chat = chat_with(host, *host.compaction(), *[mask, ours][::order])
    chat.state = [ModelRequest([UserPromptPart("Okonkwo has a zebra")]), ModelResponse([TextPart("ok")])]
    chat.state += [kind([part(f"word{n}x")]) for n in range(4) for kind, part in OLD_TURN]
    chat.say("Okonkwo has a walrus", lookup("invoice", "Okonkwo has a quokka"))
    assert not found(chat, "Okonkwo")
    compact(chat, 2)
    assert found(chat, "Okonkwo", "zebra", "walrus", "quokka") == {"zebra", "walrus", "quokka"}
    assert "Okonkwo has" not in stored(sqlite, chat.id)


def test_the_harness_guardrails_hold(host, ours, sqlite):
    def mask(text):
        return GuardrailResult.replace(text.replace("Okonkwo", "someone"))

    guards = [
        InputGuardrail(guard=mask),
        ToolGuardrail(result_guard=lambda info: mask(info.result), tools=["lookup"]),
        OutputGuardrail(guard=lambda text: GuardrailResult.block() if "Okonkwo" in text else GuardrailResult.allow()),
    ]
    chat = chat_with(host, output_limits(), ours, *guards)
    chat.say("Is it Okonkwo?", lookup("invoice", LONG))
    with pytest.raises(OutputBlocked):
        chat.say("Who, then?", answer="Okonkwo")
    assert "Okonkwo" not in stored(sqlite, chat.id)
    assert "Is it someone?" in stored(sqlite, chat.id) and "Paid by someone" in stored(sqlite, chat.id)


async def mask_result(ctx, *, call, tool_def, args, handler):
    return (await handler(args)).replace("Okonkwo", "someone")


class MaskResult(AbstractCapability):
    async def wrap_tool_execute(self, ctx, **arguments):
        return await mask_result(ctx, **arguments)


@pytest.mark.parametrize("place", [0, 1, 2])
@pytest.mark.parametrize("mask", [MaskResult(), PrefixTools(MaskResult(), prefix="x"), Hooks(tool_execute=mask_result)])
def test_no_whole_output_is_kept_behind_the_back_of_wrap_tool_execute(host, ours, sqlite, mask, place):
    capabilities = [output_limits(), ours]
    capabilities.insert(place, mask)
    chat = chat_with(host, *capabilities)
    with pytest.warns(UserWarning, match="cuts off is not recorded"):
        chat.say("Who paid?", lookup("invoice", LONG), lookup("payer", "Paid by Okonkwo"))
    assert "Okonkwo" not in stored(sqlite, chat.id) and "Paid by someone" in stored(sqlite, chat.id)


def test_no_whole_output_is_kept_if_a_history_processor_masks_the_shortened_one(host, ours, sqlite):
    chat = chat_with(host, output_limits(), ours, ProcessHistory(masked))
    chat.say("Who paid?", lookup("invoice", "Okonkwo, again. " + LONG))
    assert "Okonkwo" not in stored(sqlite, chat.id) and "someone, again" in stored(sqlite, chat.id)


# Recall


def texts(request):
    return [[getattr(part, "content", None) for part in message.parts] for message in request.raw]


@pytest.mark.parametrize("mode", PydanticAI.modes)
def test_recall_follows_the_prompt_in_the_requests_alone(sqlite, mode, monkeypatch):
    prompts, recall = [], SearchTool.arecall
    monkeypatch.setattr(SearchTool, "arecall", lambda tool, prompt: prompts.append(prompt) or recall(tool, prompt))
    requests = {}
    for is_on in False, True:
        host = PydanticAI(sqlite, mode, recall=is_on)
        host.same_summary = True
        chat = host.chat()
        chat.say("The staging server is 10.0.0.5", answer="ok")
        for n in range(3):
            chat.say(f"Let us talk a while about something else, part {n}", answer="ok")
        assert len(prompts) == (4 if is_on else 0) and not host.compactions
        requests[is_on] = chat.say(QUESTION, lookup("x", id="call_x"), answer="ok").requests
        assert host.compactions == 1  # In the very request that asks.

    assert prompts.count(QUESTION) == 1
    for plain, recalled in zip(requests[False], requests[True], strict=True):
        assert (plain.instructions, plain.definition) == (recalled.instructions, recalled.definition)
        with_text = texts(recalled)
        [asked] = [parts for parts in with_text if QUESTION in parts]
        assert "10.0.0.5" in quoted(asked.pop(asked.index(QUESTION) + 1))
        assert with_text == texts(plain)
    assert "earlier_conversation>" not in str(chat.state) + stored(sqlite, chat.id)
    assert stored(sqlite, chat.id).count("10.0.0.5") == 1


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_recall_leaves_the_bytes_before_it_as_they_were(host, sqlite, provider):
    chat = host.chat()
    chat.say("The staging server is 10.0.0.5")
    compact(chat, 2)
    saved, bodies = chat.save(), []
    for is_on in False, True:
        host.agent = host.agent_with(HistorySearchCapability(sqlite, recall=is_on))
        host.agent.model = real_model(provider)
        chat.restore(saved)
        body = chat.say(QUESTION).requests[0].raw
        conversation = body.pop("messages", None) or body.pop("input")
        bodies.append((body, *json.dumps(conversation).partition(QUESTION)))
    assert bodies[0][:3] == bodies[1][:3]
    assert ["10.0.0.5" in body[3] for body in bodies] == [False, True]


@pytest.mark.parametrize("way", ["model", "capability"])
def test_a_fallback_model_gets_the_recalled_text_once(host, sqlite, way):
    def down(messages, info):
        raise ModelAPIError("first", "down")

    chat = host.chat()
    chat.say("The staging server is 10.0.0.5")
    compact(chat, 2)
    scripted = host.agent.model
    fallback = [ModelFallback(scripted)] if way == "capability" else []
    host.agent = host.agent_with(*fallback, HistorySearchCapability(sqlite, recall=True))
    host.agent.model = FunctionModel(down) if fallback else FallbackModel(FunctionModel(down), scripted)
    turn = chat.say(QUESTION, search("10.0.0.5"))
    assert turn.requests[0].text.count("10.0.0.5") == 1 and "10.0.0.5" in quoted(turn.replies[0])


def test_recall_never_reaches_the_model_that_summarises(host, sqlite):
    read = []

    async def summarise(messages, info):
        read.append(str(messages))
        return ModelResponse([TextPart("Small talk.")])

    summaries = SummarizingCompaction(FunctionModel(summarise), keep_messages=3)
    chat = chat_with(host, host.compaction()[0], summaries, HistorySearchCapability(sqlite, recall=True))
    chat.say("The staging server is 10.0.0.5")
    talk(chat, 5)
    read.clear()
    turn = chat.say(QUESTION, *(lookup(f"page {n}") for n in range(6)))
    assert "10.0.0.5" in turn.requests[0].text
    assert QUESTION in "".join(read) and "10.0.0.5" not in "".join(read)
