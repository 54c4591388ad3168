import json
from datetime import UTC, datetime

import agent_framework as af
import pytest
from google.adk.events import Event, EventActions, get_active_events
from google.adk.events.event_actions import EventCompaction
from google.adk.sessions import Session
from google.genai import types

from history_search import Attachment, Message, Text, ToolCall, ToolResult
from history_search.files.chats import read_chat_file
from history_search.formats import as_tracked, from_agent_framework
from tests.formats.transcript_builders import found

NOON = datetime(2026, 3, 2, 12, tzinfo=UTC)


def summary_of(start, end, text="gist"):
    content = types.ModelContent(text)
    return EventActions(compaction=EventCompaction(start_timestamp=start, end_timestamp=end, compacted_content=content))


@pytest.mark.parametrize(
    ("event", "role", "parts", "author"),
    [
        ({"author": "user", "content": types.UserContent("hi")}, "user", "hi", None),
        ({"author": "billing", "content": types.ModelContent("hi")}, "assistant", "hi", "billing"),
        (
            {
                "author": "billing",
                "content": types.UserContent(types.Part.from_function_response(name="f", response={})),
            },
            "tool",
            [ToolResult("f", {})],
            None,
        ),
        ({"author": "billing", "input_transcription": {"text": "hi"}}, "user", "hi", None),
        ({"author": "billing", "output_transcription": {"text": "hi"}}, "assistant", "hi", "billing"),
        ({"author": "user", "actions": summary_of(1, 2)}, "summary", "gist", None),
        ({"author": "billing", "content": types.ModelContent("h"), "partial": True}, None, None, None),
        ({"author": "billing", "actions": EventActions(state_delta={"a": 1})}, None, None, None),
    ],
)
def test_adk_events(event, role, parts, author, caplog):
    event = Event(id="e1", timestamp=NOON.timestamp(), **event)
    expected = [Message("e1", role, parts, author=author, created_at=NOON)] if role else []
    saved = [json.loads(event.model_dump_json(by_alias=alias, exclude_none=alias)) for alias in (True, False)]
    for form in event, *saved:
        assert as_tracked([form]) == expected
    assert not caplog.records


@pytest.mark.parametrize(
    ("role", "content", "parts"),
    [
        ("user", af.Content.from_text("hi"), [Text("hi")]),
        (
            "assistant",
            af.Content.from_text("So", annotations=[{"type": "citation", "title": "T", "url": "u", "snippet": "q"}]),
            [Text("So"), Attachment("text/plain", name="T u", text="q")],
        ),
        ("assistant", af.Content.from_text_reasoning(text="hm"), []),
        ("assistant", af.Content.from_error(message="down", error_details="503"), [Text("down\n503")]),
        ("user", af.Content.from_data("а,б".encode(), "text/csv"), [Attachment("text/csv", text="а,б")]),
        ("user", af.Content.from_data(b"\x89PNG", "image/png"), [Attachment("image/png")]),
        (
            "assistant",
            af.Content.from_function_call("c", "f", arguments='{"a": 1}'),
            [ToolCall("f", {"a": 1}, call_id="c")],
        ),
        ("tool", af.Content.from_function_result("c", result="ok"), [ToolResult("", "ok", call_id="c")]),
        (
            "tool",
            af.Content.from_function_result("c", result="no", exception="secret trace"),
            [ToolResult("", "no", call_id="c", is_error=True)],
        ),
        (
            "assistant",
            af.Content.from_code_interpreter_tool_call(call_id="c", inputs=[af.Content.from_text("1/0")]),
            [ToolCall("code_interpreter", ["1/0"], call_id="c")],
        ),
        (
            "tool",
            af.Content.from_shell_tool_result(call_id="c", outputs=[af.Content.from_shell_command_output(stdout="a")]),
            [ToolResult("", ["a"], call_id="c")],
        ),
    ],
)
def test_agent_framework_contents(role, content, parts, caplog):
    message = af.Message(role, [content], message_id="m1")
    for form in message, json.loads(message.to_json()):
        assert as_tracked([form]) == ([Message("m1", role, parts)] if parts else [])
    assert not caplog.records


def test_agent_frameworks_summaries_authors_and_positions():
    notes = {af.GROUP_ANNOTATION_KEY: {af.SUMMARY_OF_MESSAGE_IDS_KEY: ["msg_0"]}}
    chat = [
        af.Message("user", ["hi"], author_name="Ann"),
        af.Message("assistant", ["gist"], additional_properties=notes),
    ]
    af.annotate_message_groups(chat)
    assert chat[0].message_id
    for form in chat, [message.to_dict() for message in chat]:
        assert as_tracked(form) == [Message("", "user", "hi", author="Ann"), Message("", "summary", "gist")]
        assert [message.id for message in from_agent_framework(form)] == [message.message_id for message in chat]


def event(second, invocation, text=None, **more):
    content = types.UserContent(text) if text else None
    return Event(author="user", invocation_id=invocation, content=content, timestamp=NOON.timestamp() + second, **more)


def rewind(second, before):
    return event(second, f"rewind-{second}", actions=EventActions(rewind_before_invocation_id=before))


@pytest.mark.parametrize("targets", [["2"], ["1"], ["absent"], ["2", "3"], ["3", "rewind-3"], ["2", "1"]])
def test_rewound_events_are_left_out_as_adk_leaves_them_out(targets):
    events = [event(second, str(second + 1), f"said {second}") for second in range(3)]
    for target in targets:
        events += [rewind(len(events), target), event(len(events) + 1, f"after-{target}", "again")]
    assert [message.id for message in as_tracked(events)] == [event.id for event in get_active_events(events)]


def saved_branch(folder, text):
    (folder / "chat.json").write_text(text)
    return read_chat_file(folder / "chat.json").branches["chat"]


@pytest.mark.parametrize("by_alias", [True, False])
def test_a_saved_adk_session_hides_what_its_summaries_stand_for(tmp_path, by_alias):
    start = NOON.timestamp()
    events = [event(second, word, word) for second, word in enumerate(["alpha", "bravo", "charlie", "delta"])]
    events += [event(4, "summary", actions=summary_of(start + 1, start + 2)), event(5, "echo", "echo")]
    events += [event(6, "summary again", actions=summary_of(start, start + 5)), rewind(7, "echo")]
    session = Session(id="s", app_name="app", user_id="ann", events=events, state={"messages": ["noise"]})
    branch = saved_branch(tmp_path, session.model_dump_json(by_alias=by_alias, exclude_none=True))
    assert found(branch, "alpha bravo charlie delta echo gist") == "bravo charlie"


def test_a_saved_agent_framework_session_hides_what_was_excluded(tmp_path):
    session = af.AgentSession()
    chat = [
        af.Message("user", [word], additional_properties={af.EXCLUDED_KEY: word == "bravo"})
        for word in ("alpha", "bravo", "charlie")
    ]
    session.state.update(user_id="ann", other={}, in_memory={"messages": chat})
    branch = saved_branch(tmp_path, json.dumps(session.to_dict()))
    assert (len(branch.messages), found(branch, "alpha bravo charlie")) == (3, "bravo")
