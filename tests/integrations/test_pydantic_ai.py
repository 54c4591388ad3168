from dataclasses import replace

import pytest
from pydantic_ai import BinaryContent, CachePoint, DocumentUrl, Tool, UserError
from pydantic_ai.capabilities import AbstractCapability, CompactionThreshold, ProcessHistory
from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart, ThinkingPart, ToolReturnPart, UserPromptPart
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai_harness.compaction import ClampOversizedMessages
from pydantic_ai_harness.tool_output_limits import Band, ToolOutputLimits, Truncate

from history_search import InvalidInput
from history_search.integrations.pydantic_ai import HistorySearchCapability

from .checks import NOT_COMPACTED, chat_with, compact, found, quoted, stored, talk
from .hosts.base import wait_for
from .hosts.pydantic_ai import PydanticAI, PydanticAIBehindUI
from .script import NAME, Call, lookup, search
from .wire import Provider

LONG = "Nothing new. " * 60 + "Paid by Okonkwo. " + "Nothing old. " * 60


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


def output_limits():
    return ToolOutputLimits(bands=[Band(over=300, action=Truncate(max_chars=200))], tool_filter=["lookup"])


class Guard(AbstractCapability):
    async def after_tool_execute(self, ctx, *, call, tool_def, args, result):
        return result.replace("Okonkwo", "someone") if call.tool_name == "lookup" else result


def test_what_tool_output_limits_cut_off_is_found(host, ours, sqlite):
    chat = chat_with(host, output_limits(), ours)
    turn = chat.say("Who paid?", lookup("invoice", LONG), search("Okonkwo"))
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
    chat = chat_with(host, HistorySearchCapability(sqlite, chat_id=lambda ctx: f"ann/{ctx.conversation_id}"))
    chat.say("Hello")
    assert sqlite.chat_ids() == [f"ann/{chat.id}"]
    with pytest.raises(InvalidInput, match="chat id must be"):
        chat_with(host, HistorySearchCapability(sqlite, chat_id=lambda ctx: None)).say("Hello")
    with pytest.raises(InvalidInput, match="chat_id= takes a function"):
        HistorySearchCapability(sqlite, chat_id="one-for-all")


def test_a_tool_of_the_same_name_is_an_error(host, ours):
    with pytest.raises(UserError, match=f"{NAME}.*[Rr]ename"):
        chat_with(host, ours, tools=[Tool(lambda: "", name=NAME)]).say("Hello")
