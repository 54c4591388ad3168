"""LangChain's and Pydantic AI's messages, as objects and in each saved form."""

import json
from datetime import UTC, datetime
from pathlib import Path

import pytest
from langchain_core.load import dumpd
from langchain_core.messages import (
    AIMessage,
    FunctionMessage,
    HumanMessage,
    RemoveMessage,
    ToolMessage,
    convert_to_openai_messages,
    messages_to_dict,
)
from pydantic_ai import messages as ai
from pydantic_ai_harness.background_tools._capability import make_background_result

from history_search import Attachment, HistorySearch, Message, Text, ToolCall, ToolResult
from history_search.chat.identity import digest, part_keys
from history_search.formats import as_tracked, from_langchain, from_pydantic_ai
from history_search.formats.compaction import PROVIDER
from tests.formats.framework_samples import (
    CALL,
    LANGCHAIN,
    PAGE,
    PICTURE,
    PNG,
    PYDANTIC_AI,
    answered,
    asked,
    returned,
    said_by,
    text,
    tool_return,
)

RELEASE_1 = json.loads(Path(__file__).with_name("release_1_digests.json").read_text())
"""What the first release's integrations stored for each sample. A chat goes on only if its digests stay the same."""


def langchain_forms(messages):
    saved = [[message.model_dump() for message in messages], messages_to_dict(messages), dumpd(messages)]
    return [messages, *json.loads(json.dumps(saved))]


def pydantic_ai_forms(messages):
    adapter = ai.ModelMessagesTypeAdapter
    saved = adapter.dump_json(messages)
    return [messages, json.loads(saved), adapter.validate_json(saved)]


def digests(items):
    messages = [message for message in as_tracked(items) if message.author != PROVIDER]
    return [digest(it.role, part_keys(it)) for it in messages if part_keys(it) and it.role != "system"]


@pytest.mark.parametrize("name", LANGCHAIN)
def test_langchain_messages_keep_their_digests(name, caplog):
    for form in langchain_forms([LANGCHAIN[name]]):
        assert digests(form) == RELEASE_1["langchain"][name]
    assert not caplog.records


@pytest.mark.parametrize("name", PYDANTIC_AI)
def test_pydantic_ai_messages_keep_their_digests(name, caplog):
    for form in pydantic_ai_forms([PYDANTIC_AI[name]]):
        assert digests(form) == RELEASE_1["pydantic_ai"][name]
    assert not caplog.records


def parts(items):
    return [part for message in as_tracked(items) for part in message.parts]


def note(name, quote=None):
    return Attachment("text/plain", name=name, text=quote)


CITED = {"type": "citation", "title": "T", "url": "u", "cited_text": "quote"}
PATCH = {"type": "delete_file", "path": "a.py"}
GROUNDING = {"grounding_metadata": {"grounding_chunks": [{"web": {"title": "T", "uri": "u"}}]}}


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (said_by("openai", {"type": "refusal", "refusal": "No"}), [Text("No")]),
        (AIMessage("", additional_kwargs={"refusal": "No"}), [Text("No")]),
        (AIMessage([{**text("So"), "annotations": [CITED, CITED]}]), [Text("So"), note("T u", "quote")]),
        (AIMessage("So", response_metadata=GROUNDING), [Text("So"), note("T u")]),
        (
            AIMessage("", invalid_tool_calls=[{"id": "c", "name": "f", "args": "{cut", "error": "bad"}]),
            [ToolCall("f", "{cut", call_id="c")],
        ),
        (
            AIMessage("", additional_kwargs={"function_call": {"name": "f", "arguments": '{"a": 1}'}}),
            [ToolCall("f", {"a": 1})],
        ),
        (
            said_by("openai", {"type": "apply_patch_call", "call_id": "c", "operation": PATCH}),
            [ToolCall("apply_patch", PATCH, call_id="c")],
        ),
        (HumanMessage([{"type": "input_text", "text": "hi"}]), [Text("hi")]),
        (HumanMessage([{"text": "hi"}, {"cachePoint": {"type": "default"}}]), [Text("hi")]),
        (
            HumanMessage([{"type": "search_result", "title": "T", "source": "s", "content": [text("a")]}]),
            [note("T s", "a")],
        ),
        (
            HumanMessage([{"type": "tool_result", "tool_use_id": "c", "content": "ok"}]),
            [ToolResult("", "ok", call_id="c")],
        ),
        (HumanMessage([{"type": "media", "mime_type": "image/png", "data": PNG}]), [Attachment("image/png")]),
        (FunctionMessage("ok", name="f"), [ToolResult("f", "ok")]),
        (
            ToolMessage("down", tool_call_id="c", name="f", status="error", artifact="for the app"),
            [ToolResult("f", "down", call_id="c", is_error=True)],
        ),
        (returned([{"type": "file", "path": "a.py"}]), [ToolResult("", '{"path": "a.py"}', call_id="c")]),
        (returned(f"data:image/png;base64,{PNG}"), [ToolResult("", "", call_id="c")]),
        (
            returned([{"type": "input_image", "image_url": f"data:image/png;base64,{PNG}"}]),
            [ToolResult("", "", call_id="c"), Attachment("image/*")],
        ),
        (RemoveMessage("m1"), []),
    ],
)
def test_what_langchains_model_saw_is_read(message, expected, caplog):
    for form in langchain_forms([message]):
        assert parts(form) == expected
    assert not caplog.records


def test_langchains_short_forms():
    chat = [HumanMessage("hi"), AIMessage("Checking", tool_calls=[CALL]), returned("ok")]
    assert digests(convert_to_openai_messages(chat)) == digests(chat)
    javascript = {"lc": 1, "type": "constructor", "id": ["langchain_core", "AIMessage"], "kwargs": {"content": "hi"}}
    short = ["hi", ("human", "hi"), {"role": "human", "content": "hi"}, ["ai", "hi"], javascript]
    roles = ["user"] * 3 + ["assistant"] * 2
    assert from_langchain(short) == [Message(str(id), role, "hi") for id, role in enumerate(roles, 1)]


def test_langchain_ids_pass_unless_the_object_made_them_up():
    chat = [HumanMessage("hi"), HumanMessage("hi", id="m1"), AIMessage("hi", id="lc_run--1")]
    for form in langchain_forms(chat):
        assert [message.id for message in as_tracked(form)] == ["", "m1", "lc_run--1"]
        assert [message.id for message in from_langchain(form)] == [message.id for message in chat]


def test_a_langchain_list_built_anew_on_each_turn_goes_on():
    search = HistorySearch("memory:")
    search.track("chat", [HumanMessage("The port is 5433"), AIMessage("Noted"), HumanMessage("Next")])
    assert "5433" in search.track("chat", [HumanMessage("Next"), AIMessage("Done")])("port")


@pytest.mark.parametrize("block", [{"content": "gist"}, {"encrypted_content": "opaque"}])
def test_a_providers_compaction_in_a_framework_hides_what_precedes_it(block):
    langchain = [HumanMessage("alpha"), said_by("any", {"type": "compaction", **block}, text("bravo"))]
    part = ai.CompactionPart(**block, provider_name="any")
    pydantic_ai = [asked(ai.UserPromptPart("alpha")), answered(part, ai.TextPart("bravo"))]
    for form in *langchain_forms(langchain), *pydantic_ai_forms(pydantic_ai):
        tool = HistorySearch("memory:").track("chat", form)
        assert "read:" in tool("alpha")
        assert "read:" not in tool("bravo gist opaque")


def test_a_summary_that_the_app_wrote_hides_nothing_in_its_list():
    chat = [asked(ai.UserPromptPart("alpha")), answered(ai.TextPart("bravo")), asked(ai.CompactionPart("gist"))]
    assert as_tracked(chat)[-1] == Message("", "summary", "gist")
    assert "read:" not in HistorySearch("memory:").track("chat", chat)("alpha bravo")


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (asked(make_background_result("research", "c", "the finding")), [ToolResult("research", "the finding")]),
        (
            asked(ai.UserPromptPart([ai.VideoUrl("https://e.com/a.mp4"), ai.ImageUrl("https://e.com/a.png")])),
            [Attachment("video/*", name="https://e.com/a.mp4"), Attachment("image/*")],
        ),
        (
            answered(
                ai.TextPart("So", citations=[ai.Citation([ai.WebCitationSource("u", title="T", excerpts=["q"])])])
            ),
            [Text("So"), note("T u", "q")],
        ),
        (
            answered(ai.NativeToolReturnPart("web_search", [PAGE], "s")),
            [
                ToolResult(
                    "web_search", '[{"type":"web_search_result","title":"T","url":"https://example.com"}]', call_id="s"
                )
            ],
        ),
        (
            asked(ai.RetryFeedbackPart("Too long", retry=ai.RetryInfo("model_retry"))),
            [ToolResult("validation", "Too long", is_error=True)],
        ),
    ],
)
def test_what_pydantic_ais_model_saw_is_read(message, expected, caplog):
    for form in pydantic_ai_forms([message]):
        assert parts(form) == expected
    assert not caplog.records


def test_an_image_deep_in_a_pydantic_ai_result_loses_its_bytes():
    for form in pydantic_ai_forms([tool_return({"shot": PICTURE, "page": "home"})]):
        [result] = parts(form)
        assert "home" in result.content
        assert '"data"' not in result.content


def test_pydantic_ai_times_identify_parts_only_beside_a_run_id():
    noon = datetime(2026, 3, 1, 12, tzinfo=UTC)
    prompt = ai.UserPromptPart("hi", timestamp=noon)
    chat = [ai.ModelRequest([prompt], run_id="one"), ai.ModelRequest([prompt], run_id="merged"), asked(prompt)]
    for form in pydantic_ai_forms(chat):
        assert [message.id for message in as_tracked(form)] == [noon.isoformat(), noon.isoformat(), ""]
        assert from_pydantic_ai(form) == [Message(id, "user", "hi", created_at=noon) for id in "123"]


def test_a_pydantic_ai_result_has_the_id_of_its_call():
    noon = datetime(2026, 3, 1, 12, tzinfo=UTC)
    response = ai.ModelResponse([ai.ToolCallPart("look", {}, "0")], timestamp=noon, run_id="one")
    for form in pydantic_ai_forms([response, ai.ModelRequest([ai.ToolReturnPart("look", "ok", "0")])]):
        assert [message.id for message in as_tracked(form)] == [noon.isoformat()] * 2
