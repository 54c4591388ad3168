import json
from base64 import b64encode

import pytest
from botocore.session import Session
from botocore.validate import validate_parameters
from google.genai import interactions as steps, types
from strands.types.session import SessionMessage

from history_search import Attachment, Message, Reasoning, Text, ToolCall, ToolResult
from history_search.formats import as_tracked, from_bedrock, from_gemini

TABLE = "имя,сумма???>>>"  # Its base64 differs between the two alphabets.
PNG = b"\x89PNG"


def gemini_forms(role, part):
    content = types.Content(role=role, parts=[part])
    return [
        content,
        content.model_dump(),
        content.to_json_dict(),
        json.loads(content.model_dump_json(by_alias=True, exclude_none=True)),
        {"role": role, "parts": content.parts},
    ]


IMAGE = {"inline_data": {"mime_type": "image/png", "data": PNG}}


@pytest.mark.parametrize(
    ("role", "part", "our_role", "expected"),
    [
        ("user", {"text": "hi"}, "user", [Text("hi")]),
        (None, {"text": "hi"}, "user", [Text("hi")]),
        ("model", {"text": "hm", "thought": True}, "assistant", [Reasoning("hm")]),
        ("model", {"thought_signature": b"opaque"}, "assistant", []),
        ("user", IMAGE, "user", [Attachment("image/png")]),
        (
            "user",
            {"inline_data": {"mime_type": "text/csv", "data": TABLE.encode(), "display_name": "a.csv"}},
            "user",
            [Attachment("text/csv", name="a.csv", text=TABLE)],
        ),
        (
            "user",
            {"file_data": {"mime_type": "application/pdf", "file_uri": "gs://b/a.pdf"}},
            "user",
            [Attachment("application/pdf", name="gs://b/a.pdf")],
        ),
        ("user", {"audio_transcription": {"text": "hi"}}, "user", [Text("hi")]),
        (
            "model",
            {"function_call": {"id": "c", "name": "f", "args": {"orderId": 1}}, "thought_signature": b"opaque"},
            "assistant",
            [ToolCall("f", {"orderId": 1}, call_id="c")],
        ),
        (
            "user",
            {"function_response": {"name": "f", "response": {"error": "down"}, "parts": [IMAGE]}},
            "tool",
            [ToolResult("f", {"error": "down"}, is_error=True), Attachment("image/png")],
        ),
        ("model", {"executable_code": {"code": "1/0"}}, "assistant", [ToolCall("code_execution", "1/0")]),
        (
            "model",
            {"code_execution_result": {"outcome": "OUTCOME_FAILED", "output": "zero"}},
            "assistant",
            [ToolResult("code_execution", "zero", is_error=True)],
        ),
        (
            "model",
            {"tool_call": {"id": "s", "tool_type": "URL_CONTEXT", "args": {"url": "u"}}},
            "assistant",
            [ToolCall("url_context", {"url": "u"}, call_id="s")],
        ),
        (
            "model",
            {"tool_response": {"id": "s", "tool_type": "URL_CONTEXT", "response": {"page": "p"}}},
            "assistant",
            [ToolResult("url_context", {"page": "p"}, call_id="s")],
        ),
    ],
)
def test_gemini_parts(role, part, our_role, expected, caplog):
    for form in gemini_forms(role, part):
        assert from_gemini([form]) == [Message("1", our_role, expected)]
    assert not caplog.records


def test_geminis_short_forms():
    short = ["hi", types.Part(text="hi"), {"text": "hi"}, {"parts": "hi"}, {"role": "user", "parts": ["hi"]}]
    assert as_tracked([*short, types.UserContent("hi")]) == [Message("", "user", "hi")] * 6


def model(*parts):
    return types.ModelContent(list(parts))


CALL = types.Part.from_function_call(name="f", args={})
THOUGHT = types.Part(text="hm", thought=True)


@pytest.mark.parametrize(
    ("chunks", "expected"),
    [
        ([model("crate 48"), model("2"), model("13.")], [[Text("crate 48213.")]]),
        ([model("one", " "), model(""), model("two")], [[Text("one two")]]),
        (
            [model(THOUGHT), model("o"), model("ne", CALL), model("two")],
            [[Text("one")], [ToolCall("f", {})], [Text("two")]],
        ),
        (
            [model("one"), types.UserContent(["a", "b"]), model("two")],
            [[Text("one")], [Text("a"), Text("b")], [Text("two")]],
        ),
        ([{"id": id, "role": "model", "parts": [{"text": id}]} for id in "ab"], [[Text("a")], [Text("b")]]),
    ],
)
def test_a_streamed_answer_is_one_text(chunks, expected):
    assert [list(message.parts) for message in as_tracked(chunks)] == expected
    assert len(from_gemini(chunks)) == len(chunks)


def said(text, **more):
    return [steps.TextContent(text=text, **more)]


SHOT = steps.ImageContent(data="AAAA", mime_type="image/png")


@pytest.mark.parametrize(
    ("step", "role", "expected"),
    [
        (steps.UserInputStep(content=said("hi")), "user", [Text("hi")]),
        (steps.SystemInputStep(content=said("rules")), "system", [Text("rules")]),
        (steps.ThoughtStep(summary=said("hm")), "assistant", [Reasoning("hm")]),
        (
            steps.ModelOutputStep(content=said("So", annotations=[steps.FileCitation(file_name="a.md")])),
            "assistant",
            [Text("So"), Attachment("text/plain", name="a.md")],
        ),
        (
            steps.UserInputStep(content=[steps.DocumentContent(uri="gs://b/a.pdf", mime_type="application/pdf")]),
            "user",
            [Attachment("application/pdf", name="gs://b/a.pdf")],
        ),
        (
            steps.FunctionCallStep(id="c", name="f", arguments={"a": 1}),
            "assistant",
            [ToolCall("f", {"a": 1}, call_id="c")],
        ),
        (
            steps.MCPServerToolCallStep(id="c", name="f", server_name="s", arguments={"type": "bug", "a": None}),
            "assistant",
            [ToolCall("f", {"type": "bug", "a": None}, call_id="c")],
        ),
        (
            steps.FunctionResultStep(call_id="c", name="f", result=[*said("ok"), SHOT], is_error=True),
            "tool",
            [ToolResult("f", "ok", call_id="c", is_error=True), Attachment("image/png")],
        ),
        (
            steps.GoogleSearchCallStep(id="c", arguments={"queries": ["q"]}, signature="b3BhcXVl"),
            "assistant",
            [ToolCall("google_search", {"queries": ["q"]}, call_id="c")],
        ),
        (steps.CodeExecutionResultStep(call_id="c", result="437"), "tool", [ToolResult("", "437", call_id="c")]),
    ],
)
def test_interaction_steps(step, role, expected, caplog):
    for form in step, step.model_dump(mode="json"):
        [message] = from_gemini([form])
        assert (message.role, list(message.parts)) == (role, expected)
    assert not caplog.records


CONVERSE_MESSAGE = Session().get_service_model("bedrock-runtime").shape_for("Message")


def bedrock_forms(role, block):
    message = {"role": role, "content": [block]}
    validate_parameters(message, CONVERSE_MESSAGE)
    on_the_wire = json.dumps(message, default=lambda data: b64encode(data).decode())
    in_a_session = json.loads(json.dumps(SessionMessage.from_message(message, 0).to_dict()))
    return [message, json.loads(on_the_wire), in_a_session, in_a_session["message"]]


PICTURE = {"image": {"format": "png", "source": {"bytes": PNG}}}
FOUND = {"searchResult": {"source": "kb/1", "title": "FAQ", "content": [{"text": "a"}]}}
CITED = {"title": "T", "sourceContent": [{"text": "quote"}], "location": {"web": {"url": "u"}}}


def document(format, **source):
    return {"document": {"format": format, "name": "plan", "source": source}}


def returned(*content, **others):
    return {"toolResult": {"toolUseId": "c", "content": list(content), **others}}


@pytest.mark.parametrize(
    ("role", "block", "expected"),
    [
        ("user", {"text": "hi"}, [Text("hi")]),
        ("user", {"guardContent": {"text": {"text": "hi"}}}, [Text("hi")]),
        ("user", {"cachePoint": {"type": "default"}}, []),
        ("user", PICTURE, [Attachment("image/png")]),
        ("user", document("csv", bytes=TABLE.encode()), [Attachment("text/csv", name="plan", text=TABLE)]),
        ("user", document("txt", content=[{"text": "a"}]), [Attachment("text/plain", name="plan", text="a")]),
        ("user", document("pdf", bytes=b"%PDF"), [Attachment("application/pdf", name="plan")]),
        (
            "user",
            {"video": {"format": "mp4", "source": {"s3Location": {"uri": "s3://b/a.mp4"}}}},
            [Attachment("video/mp4", name="s3://b/a.mp4")],
        ),
        ("user", FOUND, [Attachment("text/plain", name="FAQ kb/1", text="a")]),
        ("assistant", {"reasoningContent": {"reasoningText": {"text": "hm", "signature": "s"}}}, [Reasoning("hm")]),
        ("assistant", {"reasoningContent": {"redactedContent": b"opaque"}}, []),
        (
            "assistant",
            {"citationsContent": {"content": [{"text": "So"}], "citations": [CITED]}},
            [Text("So"), Attachment("text/plain", name="T u", text="quote")],
        ),
        (
            "assistant",
            {"toolUse": {"toolUseId": "c", "name": "f", "input": {"a": 1}}},
            [ToolCall("f", {"a": 1}, call_id="c")],
        ),
        ("user", returned({"json": {"ms": 4}}), [ToolResult("", {"ms": 4}, call_id="c")]),
        ("user", returned({"json": {"ms": 4}}, {"text": "ok"}), [ToolResult("", [{"ms": 4}, "ok"], call_id="c")]),
        (
            "user",
            returned({"text": "a"}, PICTURE, {"text": "b"}, status="error"),
            [ToolResult("", "a\nb", call_id="c", is_error=True), Attachment("image/png")],
        ),
    ],
)
def test_bedrock_blocks(role, block, expected, caplog):
    for form in bedrock_forms(role, block):
        [message] = from_bedrock([form])
        assert (message.role, list(message.parts)) == ("tool" if "toolResult" in block else role, expected)
    assert not caplog.records


def test_what_strands_adds():
    content = [{"summary": {"text": "gist"}}, {"text": "hi"}, {"injected": {"text": "It is noon", "source": "clock"}}]
    assert as_tracked([{"role": "user", "content": content, "tracking_id": "t1"}]) == [
        Message("t1", "summary", "gist"),
        Message("t1", "user", "hi"),
    ]


def test_a_message_that_strands_redacted_is_read_as_redacted():
    saved = SessionMessage.from_message({"role": "user", "content": [{"text": "secret"}]}, 0)
    saved.redact_message = {"role": "user", "content": [{"text": "[redacted]"}]}
    for form in saved, saved.to_dict():
        assert from_bedrock([form])[0].parts == (Text("[redacted]"),)
