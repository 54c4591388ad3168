"""Whatever stands in whatever field, the result is messages or one of our errors."""

import json
from contextlib import suppress

from hypothesis import given, settings, strategies as st

from history_search import HistorySearch, InvalidInput, Message, open_store
from history_search.formats import as_tracked, from_openai
from history_search.formats.compaction import as_branch
from history_search.formats.tracked import read_entries
from history_search.stores.exchange import branch_records

KEYS = """id role type content parts text name source file image_url url data file_data mediaType tool_calls function
    function_call arguments input output result error tool_call_id call_id toolCallId toolName toolInvocation
    toolInvocations state approval providerMetadata created_at metadata summary action experimental_attachments
    kind part_kind args kwargs additional_kwargs citations annotations value extras tool_name message message_id format
    functionCall functionResponse inlineData response toolUse toolResult document json bytes run_id timestamp
    contents invocation_id author actions compaction rewindBeforeInvocationId tracking_id transcript agent items"""
WORDS = """user assistant tool function system text tool_use tool_result web_search_tool_result compaction document file
    image search_result content base64 reasoning function_call function_call_output mcp_call shell_call_output tool-x
    tool-result tool-invocation steering-message output-denied text/plain data:text/plain;base64,aGk= 1 2 #2
    human ai constructor non_standard request response user-prompt tool-return tool-call capability binary media
    server_tool_use web_search_call mcp_call apply_patch_call agent_message
    model user_input thought function_result google_search_call error shell_command_output input_audio"""

keys = st.sampled_from(KEYS.split())
words = st.sampled_from(WORDS.split())
scalars = words | st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5)


def tagged(values, tag):
    return st.builds(lambda word, rest: {**rest, tag: word}, words, st.dictionaries(keys, values, max_size=4))


def nested(inner):
    return st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3) | tagged(inner, "type")


values = st.recursive(scalars, nested, max_leaves=8)
blocks = st.lists(tagged(values, "type") | tagged(values, "part_kind") | nested(values), max_size=3)
contents = st.builds(
    lambda speaker, key, blocks: dict([speaker, (key, blocks)]),
    st.sampled_from(
        [("role", "user"), ("role", "tool"), ("type", "ai"), ("type", "tool"), ("kind", "request"), ("role", "model")]
    ),
    st.sampled_from(["content", "parts", "contents"]),
    blocks,
)
events = st.dictionaries(keys, values, max_size=4).map(lambda rest: {"author": "a", "invocation_id": "1", **rest})
chats = st.lists(contents | events | tagged(values, "role") | tagged(values, "type"), max_size=4)


@settings(max_examples=150)
@given(chats)
def test_any_list_converts_and_can_be_stored(chat):
    before = json.dumps(chat)
    chat = [{"role": "user", "content": "hi"}, *chat]
    messages = from_openai(chat)
    assert len({str(message.id) for message in messages}) == len(messages)
    tracked = as_tracked(chat)
    assert as_tracked(tracked) == tracked
    HistorySearch("memory:").track("chat", chat)
    with open_store("memory:") as store:
        assert store.import_chats(branch_records("chat", as_branch(read_entries(chat)))) == len(messages)
    assert json.dumps(chat[1:]) == before


@given(values)
def test_anything_else_is_refused_cleanly(value):
    with suppress(InvalidInput):
        assert all(isinstance(message, Message) for message in from_openai(value))
