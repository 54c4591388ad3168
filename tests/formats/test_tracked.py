from dataclasses import replace
from datetime import UTC, datetime

import pytest
from anthropic.types import TextBlock, ToolUseBlock
from openai.types.chat import ChatCompletionMessage

from history_search import Attachment, HistorySearch, Message, Reasoning, Text, ToolCall, ToolResult
from history_search.formats import as_tracked, from_openai
from history_search.formats.compaction import last_cut
from history_search.formats.fields import warn_once
from history_search.host import EARLIER
from tests.formats.samples import ANTHROPIC, COMPACTION_ITEM, OPENAI, RESPONSES, assistant, compaction, text, user


def brief(messages):
    return [f"{message.role}: {'|'.join(part.text for part in message.parts)}" for message in messages]


def test_one_chat_is_the_same_in_every_shape():
    assert as_tracked(OPENAI) == as_tracked(ANTHROPIC) == as_tracked(from_openai(OPENAI))
    assert [replace(message, id="") for message in as_tracked(RESPONSES)] == as_tracked(OPENAI)
    assert [message.id for message in as_tracked(OPENAI)] == [""] * 5


def test_spelling_does_not_count():
    def chat_message(arguments):
        call = {"id": "c", "type": "function", "function": {"name": "f", "arguments": arguments}}
        return ChatCompletionMessage(role="assistant", content="hi", tool_calls=[call])

    blocks = [TextBlock(type="text", text="hi"), ToolUseBlock(type="tool_use", id="c", name="f", input={"q": "ж"})]
    spellings = [
        chat_message('{"q":"ж"}'),
        chat_message('{ "q": "\\u0436" }').model_dump(),
        assistant(*blocks),
        assistant(*(block.model_dump() for block in blocks)),
        assistant({**text("hi"), "cache_control": {"type": "ephemeral"}}, text(""), blocks[1]),
    ]
    expected = Message("", "assistant", [Text("hi"), ToolCall("f", {"q": "ж"}, call_id="c")])
    assert as_tracked(spellings) == [expected] * len(spellings)


@pytest.mark.parametrize(
    ("arguments", "kept"),
    [('{"python": 3.10, "share": 0.5}', {"python": "3.10", "share": 0.5}), ('{"cut": "sho', None), ("007", None)],
)
def test_arguments_lose_nothing(arguments, kept):
    [message] = as_tracked([{"type": "function_call", "name": "f", "arguments": arguments}])
    assert message.parts[0].arguments == (kept or arguments)


def test_arguments_too_deep_to_store_stay_text():
    arguments = '{"a": ' * 300 + "1" + "}" * 300
    [message] = as_tracked([{"type": "function_call", "name": "f", "arguments": arguments}])
    assert message.parts[0].arguments == arguments


@pytest.mark.parametrize(
    ("chat", "expected"),
    [
        ([user("a"), assistant("b", compaction("gist"), "c")], ["summary: gist", "assistant: c"]),
        ([user("a"), assistant(compaction("one")), user("b"), assistant(compaction("two"))], ["summary: two"]),
        ([user("a"), assistant("b"), COMPACTION_ITEM, user("c")], ["summary: ", "user: c"]),
        ([user("a"), assistant(compaction(None), "b")], None),
        ([assistant(compaction("gist")), user("a")], None),
        ([user("a"), user("b"), COMPACTION_ITEM, user("c")], None),
        ([user("a"), assistant("b"), {**COMPACTION_ITEM, "agent": {"agent_name": "/root"}}], ["summary: "]),
        ([user("a"), assistant("b"), {**COMPACTION_ITEM, "agent": {"agent_name": "/root/routes"}}], None),
    ],
)
def test_what_is_sent_after_a_providers_compaction(chat, expected):
    messages = as_tracked(chat)
    cut = last_cut((message.role, message.author) for message in messages)
    assert (brief(messages[cut:]) if cut else None) == expected


def test_an_encrypted_summary_is_known_by_its_content():
    items = [COMPACTION_ITEM, {**COMPACTION_ITEM, "id": None}, {**COMPACTION_ITEM, "encrypted_content": "other"}]
    one, same, other = (as_tracked([item]) for item in items)
    assert one == same != other


START = [user("alpha"), assistant("bravo"), user("charlie")]
RETAINED = [user("alpha"), user("charlie"), COMPACTION_ITEM]


@pytest.mark.parametrize(
    ("turns", "hidden"),
    [
        pytest.param(
            [[*START, assistant("delta", compaction("gist"), "echo")]], "alpha bravo charlie delta", id="whole"
        ),
        pytest.param(
            [
                START,
                [*START, assistant(compaction("gist"), "delta")],
                [assistant(compaction("gist"), "delta"), user("echo")],
            ],
            "alpha bravo charlie",
            id="whole, then trimmed",
        ),
        pytest.param([START, [assistant(compaction("gist")), user("delta")]], "alpha bravo charlie", id="on demand"),
        pytest.param(
            [START, [user("alpha"), assistant(compaction("gist"), "delta")]], "alpha bravo charlie", id="first kept"
        ),
        pytest.param(
            [
                START,
                [*START, assistant(compaction("one"), "delta")],
                [*START[:2], user("echo"), assistant(compaction("two"))],
            ],
            "alpha bravo echo",
            id="edited, then compacted again",
        ),
        pytest.param(
            [START, [*START, COMPACTION_ITEM, assistant("delta")], [COMPACTION_ITEM, assistant("delta"), user("echo")]],
            "alpha bravo charlie",
            id="server-side, then trimmed",
        ),
        pytest.param(
            [[*START, assistant(compaction("one"), "delta")], [*START, assistant(compaction("two"), "echo")]],
            "alpha bravo charlie",
            id="regenerated",
        ),
        pytest.param(
            [
                [*START, assistant(compaction("one"), "delta")],
                [*START, assistant(compaction("two"))],
                [assistant(compaction("two"))],
            ],
            "alpha bravo charlie",
            id="trimmed to the block alone",
        ),
        pytest.param(
            [[*START, assistant("delta")], [START[0], START[2], assistant("delta"), COMPACTION_ITEM, user("echo")]],
            "bravo",
            id="responses.compact retains an answer",
        ),
        pytest.param([[*START, assistant("delta")], [*RETAINED, user("echo")]], "bravo delta", id="responses.compact"),
        pytest.param(
            [
                [*START, assistant("delta")],
                RETAINED,
                [*RETAINED, user("echo"), {**COMPACTION_ITEM, "encrypted_content": "2"}],
            ],
            "alpha bravo charlie delta echo",
            id="responses.compact, then server-side",
        ),
    ],
)
def test_tracking_through_a_providers_compaction(turns, hidden):
    search = HistorySearch("memory:")
    for turn in turns:
        tool = search.track("chat", turn)
    words = ["alpha", "bravo", "charlie", "delta", "echo", "gist"]
    assert [word for word in words if "read:" in tool(word)] == hidden.split()


def test_the_hosts_ids_and_times_pass():
    item = {"type": "message", "id": "msg_1", "content": "hi"}
    chat = [
        {**user("hi"), "id": 7, "created_at": "2026-03-01T12:00Z"},
        {**item, "role": "assistant"},
        {**item, "role": "user"},  # `responses.compact` gives a prompt a new id each time.
        {**item, "role": "assistant", "id": "__fake_id__"},
    ]
    for spelling in chat, as_tracked(chat):
        held = as_tracked(spelling)
        assert [message.id for message in held] == [7, "msg_1", "", ""]
        assert held[0].created_at == datetime(2026, 3, 1, 12, tzinfo=UTC)


def test_a_converters_positions_are_not_ids():
    chat = [user("The port is 5433"), assistant("Noted"), user("Next")]
    assert [message.id for message in as_tracked(from_openai(chat))] == [""] * 3
    search = HistorySearch("memory:")
    search.track("chat", from_openai(chat))
    assert "5433" in search.track("chat", from_openai(chat[1:]))("port")


def test_our_own_messages_pass_whole_alone_or_mixed():
    ours = [EARLIER, Message("s", "summary", "gist"), Message("1", "user", [Reasoning("hm")], author="Ann")]
    assert as_tracked(iter(ours)) == ours
    assert as_tracked([*ours, user("hi")]) == [*ours, Message("", "user", "hi")]


def test_our_own_messages_are_completed_in_a_copy():
    def chat(arguments, name):
        return [Message("1", "assistant", [ToolCall("f", arguments, call_id="c"), ToolResult(name, "ok", call_id="c")])]

    ours = chat('{"a": 1}', "")
    assert as_tracked(ours) == chat({"a": 1}, "f")
    assert ours == chat('{"a": 1}', "")


def test_messages_that_need_no_reading_are_not_built_again():
    ours = [Message("1", "tool", [ToolResult("", "its call is gone", call_id="c"), ToolCall("f", '{"cut": "sho')])]
    assert as_tracked(ours)[0] is ours[0]


def test_an_image_reaches_recording_without_its_bytes():
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
    assert as_tracked([user([image])]) == [Message("", "user", [Attachment("image/png")])]


class Event:
    text = "secret"


@pytest.mark.parametrize(
    ("stranger", "name"),
    [
        (user([{"type": "hologram", "text": "secret"}]), "part of type 'hologram'"),
        (user([{"type": "data", "text": "secret"}]), "part of type 'data'"),
        (user([{"type": "my secret words", "text": "secret"}]), "part with the keys text, type"),
        (user([text(""), Event()]), "part of class Event"),
        ({"type": "hologram", "text": "secret"}, "message of type 'hologram'"),
        ({"sender": "secret", "text": "secret", "a secret": 1}, "message with the keys sender, text"),
        ({"role": "user", "body": "secret"}, "message with the keys body, role"),
        (Event(), "message of class Event"),
        (None, "message of class NoneType"),
    ],
)
def test_an_unknown_shape_is_named_once_and_the_run_goes_on(stranger, name, caplog):
    warn_once.cache_clear()
    search = HistorySearch("memory:")
    search.track("chat", [stranger])
    search.track("chat", [user("The port is 5433"), stranger, user("Next")])
    assert "5433" in search.track("chat", [stranger, user("Next")])("port")
    [warning] = caplog.messages
    assert name in warning
    assert "secret" not in warning
