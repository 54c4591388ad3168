import subprocess
import sys
from base64 import b64encode
from datetime import UTC, datetime
from enum import Enum
from uuid import uuid4

import pytest
from anthropic.types.beta import BetaMessage
from openai.types.chat import ChatCompletionMessage
from openai.types.responses import ResponseOutputItem
from pydantic import TypeAdapter

from history_search import Attachment, InvalidInput, Message, Reasoning, Text, ToolCall, ToolResult
from history_search.formats import (
    from_anthropic,
    from_bedrock,
    from_langchain,
    from_openai,
    from_pydantic_ai,
    from_ui_messages,
)
from tests.formats import samples
from tests.formats.samples import COMPACTION_ITEM, assistant, compaction, text, user


def parts(messages):
    return [part for message in messages for part in message.parts]


@pytest.mark.parametrize(
    ("convert", "chat", "arguments", "call_id"),
    [
        (from_openai, samples.OPENAI, samples.ARGUMENTS_TEXT, "c1"),
        (from_openai, samples.LEGACY, samples.ARGUMENTS_TEXT, None),
        (from_openai, samples.RESPONSES, samples.ARGUMENTS_TEXT, "c1"),
        (from_anthropic, samples.ANTHROPIC, samples.ARGUMENTS, "c1"),
        (from_bedrock, samples.BEDROCK, samples.ARGUMENTS, "c1"),
        (from_langchain, samples.LANGCHAIN, samples.ARGUMENTS, "c1"),
        (from_pydantic_ai, samples.PYDANTIC_AI, samples.ARGUMENTS, "c1"),
        (from_ui_messages, samples.UI, samples.ARGUMENTS, "c1"),
        (from_ui_messages, samples.UI_4, samples.ARGUMENTS, "c1"),
    ],
)
def test_each_shape_gives_the_same_parts(convert, chat, arguments, call_id):
    messages = convert(chat)
    assert len(messages) == len(chat)
    assert [part for part in parts(messages) if part != Reasoning("secret")] == [
        Text(samples.ASK),
        ToolCall("ping", arguments, call_id=call_id),
        ToolResult("ping", samples.RESULT, call_id=call_id),
        Text(samples.DONE),
        Text(samples.LAST),
    ]


def test_only_the_users_own_words_have_the_role_user():
    assert [message.role for message in from_anthropic(samples.ANTHROPIC)][:3] == ["user", "assistant", "tool"]


def test_roles_and_types_in_another_spelling():
    role = Enum("Role", {"SYSTEM": "system"}).SYSTEM
    chat = [{"role": " System", "content": [{"type": "TEXT ", "text": "rules"}]}, {"role": role, "content": "rules"}]
    assert from_openai(chat) == [Message("1", "system", "rules"), Message("2", "system", "rules")]


def test_a_null_text_in_a_result_is_an_empty_one():
    for content in None, [], [text(None)], [{"type": "text"}]:
        assert parts(from_openai([{"role": "tool", "content": content}])) == [ToolResult("", "")]


def test_ids_are_kept_or_numbered_and_never_repeat():
    uuid = uuid4()
    ids = [uuid, None, 2, "x", "x", 0, "", True]
    converted = from_openai([{"id": id, **user("hi")} for id in ids])
    assert [message.id for message in converted] == [uuid, "#2", 2, "x", "5", 0, "7", "8"]


@pytest.mark.parametrize(
    "field",
    [
        {"created_at": 1738324800},
        {"created_at": "1738324800"},
        {"created_at": datetime(2025, 1, 31, 12)},
        {"createdAt": "2025-01-31T12:00:00.000Z"},
        {"timestamp": "2025-01-31 15:00+03:00"},
        {"metadata": {"createdAt": 1738324800000}},
    ],
)
def test_author_and_time(field):
    [message] = from_openai([{**user("hi"), "name": "Ann", **field}])
    assert (message.author, message.created_at) == ("Ann", datetime(2025, 1, 31, 12, tzinfo=UTC))


@pytest.mark.parametrize(
    "time", ["yesterday", 0, True, 1e300, 10**400, float("nan"), "0001-01-01T00:00+05:00", "²", []]
)
def test_an_odd_time_is_unknown(time):
    assert from_openai([{**user("hi"), "created_at": time}])[0].created_at is None


def test_unknown_parts_are_skipped_and_their_message_keeps_its_place():
    future = {"type": "hologram", "text": "unknown"}
    converted = from_openai([assistant(future, "known"), {"id": "m2", **user([future])}, future, user(None)])
    assert [(message.id, message.parts) for message in converted] == [
        ("1", (Text("known"),)),
        ("m2", ()),
        ("3", ()),
        ("4", ()),
    ]


def test_a_result_is_named_after_the_nearest_earlier_call():
    result = {"role": "tool", "tool_call_id": "same", "content": "ok"}
    first, second = ({"role": "assistant", "tool_calls": [{"id": "same", "function": {"name": n}}]} for n in "ab")
    converted = parts(from_openai([result, first, result, second, result]))
    assert [part.name for part in converted if isinstance(part, ToolResult)] == ["", "a", "b"]


def test_a_compaction_is_never_searchable_text():
    from_anthropic_provider = {**text("gist"), "providerMetadata": {"anthropic": {"type": "compaction"}}}
    converted = from_anthropic(
        [
            assistant(compaction("gist")),
            assistant(compaction("gist"), "answer"),
            assistant(compaction(None)),
            COMPACTION_ITEM,
            {"role": "assistant", "parts": [from_anthropic_provider]},
        ]
    )
    assert converted == [
        Message("1", "summary", "gist"),
        Message("2", "assistant", "answer"),
        Message("3", "assistant", []),
        Message("cmp_1", "summary", ""),
        Message("5", "summary", "gist"),
    ]


def test_openai_chat_objects():
    message = ChatCompletionMessage(
        role="assistant",
        refusal="I can't",
        tool_calls=[{"id": "c", "type": "custom", "custom": {"name": "sql", "input": "SELECT 1"}}],
    )
    expected = [Text("I can't"), ToolCall("sql", "SELECT 1", call_id="c")]
    assert parts(from_openai([message])) == parts(from_openai([message.model_dump()])) == expected


def call(name, arguments):
    return ToolCall(name, arguments, call_id="i")


def result(name, content, is_error=False):
    return ToolResult(name, content, call_id="i", is_error=is_error)


MCP = {"type": "mcp_call", "name": "ask", "server_label": "wiki", "arguments": "{}"}
PATCH = {"type": "update_file", "path": "a.py", "diff": "+x"}


@pytest.mark.parametrize(
    ("item", "expected"),
    [
        ({**MCP, "output": "42"}, [call("ask", "{}"), result("ask", "42")]),
        (
            {**MCP, "error": {"type": "http_error", "code": 502, "message": "down"}},
            [call("ask", "{}"), result("ask", {"code": 502, "message": "down"}, is_error=True)],
        ),
        ({"type": "custom_tool_call", "call_id": "i", "name": "sql", "input": "SELECT"}, [call("sql", "SELECT")]),
        ({"type": "web_search_call", "action": {"type": "search", "query": "q"}}, [call("web_search", {"query": "q"})]),
        (
            {"type": "file_search_call", "queries": ["q"], "results": [{"filename": "a.md", "text": "found"}]},
            [call("file_search", ["q"]), result("file_search", [{"filename": "a.md", "text": "found"}])],
        ),
        (
            {
                "type": "code_interpreter_call",
                "container_id": "c",
                "code": "1",
                "outputs": [{"type": "logs", "logs": "1"}],
            },
            [call("code_interpreter", "1"), result("code_interpreter", [{"logs": "1"}])],
        ),
        ({"type": "shell_call", "call_id": "i", "action": {"commands": ["ls"]}}, [call("shell", {"commands": ["ls"]})]),
        (
            {
                "type": "shell_call_output",
                "call_id": "i",
                "output": [{"stdout": "a.py", "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}],
            },
            [result("", [{"stdout": "a.py", "stderr": "", "outcome": {"exit_code": 0}}])],
        ),
        (
            {"type": "apply_patch_call", "call_id": "i", "operation": PATCH},
            [call("apply_patch", PATCH)],
        ),
        ({"type": "image_generation_call", "result": "iVBOR"}, [Attachment("image/*")]),
        ({"type": "message", "role": "assistant", "content": [{"type": "refusal", "refusal": "No"}]}, [Text("No")]),
        ({"type": "mcp_list_tools", "server_label": "wiki", "tools": []}, []),
    ],
)
def test_responses_items_as_dicts_and_as_objects(item, expected):
    item = {"id": "i", "status": "completed", **item}
    parsed = TypeAdapter(ResponseOutputItem).validate_python(item)
    for spelling in item, parsed, parsed.model_dump():
        assert parts(from_openai([spelling])) == expected


def test_anthropic_server_tools():
    page = {"type": "web_search_result", "title": "T", "url": "https://example.com", "encrypted_content": "opaque"}
    pdf = {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": "JVBE"}}
    failure = {"type": "web_search_tool_result_error", "error_code": "unavailable"}
    content = [
        {"type": "server_tool_use", "id": "i", "name": "web_search", "input": {"query": "q"}},
        {"type": "web_search_tool_result", "tool_use_id": "i", "content": [page]},
        {"type": "web_search_tool_result", "tool_use_id": "i", "content": failure},
        {"type": "server_tool_use", "id": "i", "name": "web_fetch", "input": {}},
        {
            "type": "web_fetch_tool_result",
            "tool_use_id": "i",
            "content": {"type": "web_fetch_result", "url": "u", "content": pdf},
        },
        {"type": "mcp_tool_use", "id": "i", "name": "ask", "server_name": "wiki", "input": {}},
        {"type": "mcp_tool_result", "tool_use_id": "i", "is_error": True, "content": [text("denied")]},
        {"type": "redacted_thinking", "data": "opaque"},
    ]
    usage = {"input_tokens": 1, "output_tokens": 1}
    parsed = BetaMessage(id="m", type="message", role="assistant", model="any", usage=usage, content=content)
    for spelling in assistant(*content), parsed, parsed.model_dump(), assistant(*parsed.content):
        assert parts(from_anthropic([spelling])) == [
            call("web_search", {"query": "q"}),
            result("web_search", [{"title": "T", "url": "https://example.com"}]),
            result("web_search", {"error_code": "unavailable"}, is_error=True),
            call("web_fetch", {}),
            result("web_fetch", {"url": "u", "content": {"source": {}}}),
            call("ask", {}),
            result("ask", "denied", is_error=True),
        ]


@pytest.mark.parametrize(
    ("block", "media_type", "name", "words"),
    [
        ({"type": "image_url", "image_url": {"url": "https://example.com/cat.png"}}, "image/*", None, None),
        ({"type": "input_image", "image_url": "data:image/png;base64,AAAA"}, "image/*", None, None),
        (
            {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AA"}},
            "image/png",
            None,
            None,
        ),
        ({"type": "input_audio", "input_audio": {"data": "AAAA", "format": "wav"}}, "audio/*", None, None),
        (
            {"type": "file", "file": {"filename": "a.pdf", "file_data": "data:application/pdf;base64,JVBE"}},
            "application/pdf",
            "a.pdf",
            None,
        ),
        (
            {"type": "input_file", "filename": "a.txt", "file_data": "data:text/plain;base64,0JY="},
            "text/plain",
            "a.txt",
            "Ж",
        ),
        (
            {"type": "file", "mediaType": "text/csv", "filename": "a.csv", "url": "data:,a%2Cb"},
            "text/csv",
            "a.csv",
            "a,b",
        ),
        ({"type": "file", "mimeType": "text/plain", "data": "not base64 é"}, "text/plain", None, None),
        (
            {"type": "document", "title": "Plan", "source": {"type": "text", "media_type": "text/plain", "data": "Go"}},
            "text/plain",
            "Plan",
            "Go",
        ),
        (
            {"type": "document", "context": "Old", "source": {"type": "content", "content": [text("a"), text("b")]}},
            "application/pdf",
            None,
            "Old\na\nb",
        ),
        (
            {"type": "document", "source": {"type": "url", "url": "https://e.com/a.pdf"}},
            "application/pdf",
            "https://e.com/a.pdf",
            None,
        ),
        (
            {"type": "search_result", "title": "FAQ", "source": "kb/1", "content": [text("a")]},
            "text/plain",
            "FAQ kb/1",
            "a",
        ),
    ],
)
def test_a_file_keeps_its_name_and_text_but_not_its_bytes(block, media_type, name, words):
    expected = Attachment(media_type, name=name, text=words)
    assert parts(from_openai([user([block])])) == [expected]
    if "url" not in block:  # The AI SDK's part never stands in a result.
        in_result = {"type": "tool_result", "tool_use_id": "i", "content": [text("see"), block]}
        assert parts(from_anthropic([user([in_result])])) == [result("", "see"), expected]


@pytest.mark.parametrize(
    "data",
    [
        [{"type": "file", "name": "a.txt", "size": 3}, {"type": "dir", "name": "src"}],
        [{"type": "text", "text": "hello", "sender": "Ann"}],
        [{"type": "document", "title": "Plan", "owner": "Ann"}],
        {"type": "image", "width": 3},
        [1, "two"],
    ],
)
def test_a_tools_own_json_is_not_taken_for_blocks(data):
    assert parts(from_openai([{"role": "tool", "tool_call_id": "i", "content": data}])) == [result("", data)]


@pytest.mark.parametrize(
    ("state", "results"),
    [
        ({"state": "input-available"}, []),
        ({"state": "output-available", "output": 0}, [result("pay", 0)]),
        ({"state": "output-error", "errorText": "declined"}, [result("pay", "declined", is_error=True)]),
        ({"state": "output-denied", "approval": {"reason": "too much"}}, [result("pay", "too much", is_error=True)]),
    ],
)
@pytest.mark.parametrize("tool", [{"type": "tool-pay"}, {"type": "dynamic-tool", "toolName": "pay"}])
def test_ui_tool_states(tool, state, results):
    message = {"role": "assistant", "parts": [{**tool, "toolCallId": "i", "input": {"sum": 5}, **state}]}
    assert parts(from_ui_messages([message])) == [call("pay", {"sum": 5}), *results]


def test_ui_version_4_without_parts():
    file = {"name": "a.txt", "contentType": "text/plain", "url": "data:text/plain;base64,aGk="}
    message = {**user("see"), "toolInvocations": [samples.INVOCATION], "experimental_attachments": [file]}
    assert parts(from_ui_messages([message])) == [
        Text("see"),
        ToolCall("ping", samples.ARGUMENTS, call_id="c1"),
        ToolResult("ping", samples.RESULT, call_id="c1"),
        Attachment("text/plain", name="a.txt", text="hi"),
    ]


@pytest.mark.parametrize("wrong", ["hello", user("hi"), None, ["hello"], [None], [{"sender": "Ann", "text": "hi"}]])
def test_what_is_no_list_of_messages_is_refused(wrong):
    with pytest.raises(InvalidInput, match="expected"):
        from_openai(wrong)


def test_importing_loads_no_dependency():
    code = "import sys, history_search.formats; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "history_search.formats" in loaded
    assert not {
        "openai",
        "anthropic",
        "google",
        "botocore",
        "langchain_core",
        "pydantic",
        "click",
        "Stemmer",
        "stringzilla",
        "sqlite3",
    } & set(loaded)


def note(name, quote=None):
    return Attachment("text/plain", name=name, text=quote)


PAGE = {"title": "T", "url": "u"}
SHOT = {"type": "image", "mimeType": "image/png", "data": "AAAA"}


def ui(*parts):
    return {"role": "assistant", "parts": list(parts)}


def ui_tool(output):
    return ui({"type": "tool-result", "toolName": "f", "toolCallId": "i", "output": output})


@pytest.mark.parametrize(
    ("item", "expected"),
    [
        (
            assistant({**text("So"), "citations": [{**PAGE, "cited_text": "quote", "encrypted_index": "opaque"}]}),
            [Text("So"), note("T u", "quote")],
        ),
        ({"role": "assistant", "content": "So", "annotations": [{"url_citation": PAGE}]}, [Text("So"), note("T u")]),
        (
            assistant({"type": "output_text", "text": "So", "annotations": [{"filename": "a.md"}, {"file_id": "f"}]}),
            [Text("So"), note("a.md")],
        ),
        (ui({"type": "source-url", **PAGE}, {"type": "data-status", "data": "busy"}), [note("T u")]),
        (
            user([{"type": "document", "title": "Plan", "source": {"type": "url", "url": "https://e.com/a.pdf"}}]),
            [Attachment("application/pdf", name="Plan https://e.com/a.pdf")],
        ),
        (
            user([{"type": "input_file", "filename": "a.md", "file_data": "0JY="}]),
            [Attachment("text/markdown", name="a.md", text="Ж")],
        ),
        (
            user([{"type": "tool_result", "tool_use_id": "i", "content": [{**text("ok"), "remarks": "checked"}]}]),
            [result("", "ok")],
        ),
        (
            {"type": "agent_message", "author": "/root/a", "content": [{**text("hi"), "type": "input_text"}]},
            [Text("hi")],
        ),
        (
            {"type": "multi_agent_call", "call_id": "i", "action": "spawn_agent", "arguments": "x"},
            [call("spawn_agent", "x")],
        ),
        ({"type": "multi_agent_call_output", "call_id": "i", "output": [text("done")]}, [result("", "done")]),
        (
            {"type": "mcp_approval_response", "approval_request_id": "i", "approve": False, "reason": "risky"},
            [result("", "risky", is_error=True)],
        ),
        (
            {"type": "shell_call_output", "call_id": "i", "output": [{"outcome": {"type": "timeout"}}]},
            [result("", [{"outcome": {"type": "timeout"}}])],
        ),
        (
            {"type": "image_generation_call", "result": "AAAA", "revised_prompt": "a cat"},
            [Attachment("image/*", text="a cat")],
        ),
        (
            {"type": "code_interpreter_call", "id": "i", "code": "1", "outputs": [{"url": "data:image/png;base64,AA"}]},
            [call("code_interpreter", "1"), result("code_interpreter", [{"url": ""}])],
        ),
        (ui_tool([{**PAGE, "encryptedContent": "opaque"}]), [result("f", [PAGE])]),
        (ui_tool({"content": [SHOT]}), [result("f", {"content": [{"type": "image", "mimeType": "image/png"}]})]),
    ],
)
def test_what_the_model_saw_is_read_and_opaque_data_is_not(item, expected):
    assert parts(from_openai([item])) == expected


@pytest.mark.parametrize(
    "data",
    [
        {"encrypted_password": "hunter2", "data": "rows"},
        {"mimeType": "text/csv", "data": "a,b"},
        {"mimeType": "image/png", "data": "the logo, as the user described it"},
        {"file_type": "pdf", "content": "The text that was extracted"},
        "data:image/png;base64,AAAA is what the page holds",
    ],
)
def test_a_tools_own_data_is_not_taken_for_opaque(data):
    assert parts(from_openai([{"role": "tool", "tool_call_id": "i", "content": data}])) == [result("", data)]


QUOTED = [{**PAGE, "cited_text": "quote"}]
CITED_BLOCKS = [text("The rent is "), {**text("340"), "citations": QUOTED}, {**text(" euros."), "citations": QUOTED}]
BEDROCK_CITED = {"content": [{"text": "340"}], "citations": [{"title": "T u", "sourceContent": [{"text": "quote"}]}]}


@pytest.mark.parametrize(
    "answer",
    [
        assistant(*CITED_BLOCKS),
        {"type": "ai", "content": CITED_BLOCKS},
        assistant({"text": "The rent is "}, {"citationsContent": BEDROCK_CITED}, {"text": " euros."}),
    ],
)
def test_a_cited_answer_is_one_text(answer):
    assert parts(from_anthropic([answer])) == [Text("The rent is 340 euros."), note("T u", "quote")]


def test_texts_stay_apart_without_a_citation_or_across_a_call():
    use = {"type": "tool_use", "id": "i", "name": "f", "input": {}}
    assert parts(from_anthropic([assistant("a", "b", "c")])) == [Text("a"), Text("b"), Text("c")]
    assert parts(from_anthropic([assistant("Looking.", use, *CITED_BLOCKS)]))[:3] == [
        Text("Looking."),
        call("f", {}),
        Text("The rent is 340 euros."),
    ]


@pytest.mark.parametrize(
    ("block", "expected"),
    [
        ({"type": "summary_text", "text": "hm"}, [Reasoning("hm")]),
        ({"type": "reasoning_text", "text": "hm"}, [Reasoning("hm")]),
        ({"type": "input_audio", "transcript": "hi", "audio": "AAAA"}, [Text("hi"), Attachment("audio/*")]),
        ({"type": "output_audio", "transcript": "hi"}, [Text("hi"), Attachment("audio/*")]),
    ],
)
def test_openais_reasoning_and_spoken_blocks(block, expected):
    assert parts(from_openai([{"type": "message", **assistant(block)}])) == expected


@pytest.mark.parametrize(
    ("media_type", "encoding", "words"),
    [
        ("text/plain;charset=windows-1251", "cp1251", "Пропуск"),
        ("text/plain;CHARSET=KOI8-R", "koi8-r", "Пропуск"),
        ("text/plain;charset=utf-16", "utf-16", "Пропуск"),
        ("text/plain;charset=utf-8", "utf-8-sig", "Пропуск"),
        ("text/plain", "cp1251", None),
        ("text/plain;charset=martian", "utf-8", None),
        ("text/plain;charset=zlib", "utf-8", None),
    ],
)
def test_a_text_file_is_decoded_by_its_charset_or_not_at_all(media_type, encoding, words):
    data = b64encode("Пропуск".encode(encoding)).decode()
    in_uri = {"type": "input_file", "filename": "memo", "file_data": f"data:{media_type};base64,{data}"}
    beside = {"type": "file", "filename": "memo", "mimeType": media_type, "data": data}
    assert [(file.name, file.text) for file in parts(from_openai([user([in_uri, beside])]))] == [("memo", words)] * 2


def test_a_converters_ids_can_be_stored(store):
    store.append("chat", from_openai([user("hi")]))
    assert store.branch("chat").messages[0].id == "1"
