"""Whatever stands in whatever field, the result is messages or one of our errors."""

import json
from contextlib import suppress

from hypothesis import given, settings, strategies as st

from history_search import InvalidInput, open_store
from history_search.formats import from_openai
from history_search.formats.registry import read_entries
from history_search.formats.saved import as_branch
from history_search.recording.live import translate
from history_search.stores.exchange import branch_records

KEYS = """id role type content parts text name source file image_url url data file_data mediaType tool_calls function
    function_call arguments input output result error tool_call_id call_id toolCallId toolName toolInvocation
    toolInvocations state approval providerMetadata created_at metadata summary action experimental_attachments"""
WORDS = """user assistant tool function system text tool_use tool_result web_search_tool_result compaction document file
    image search_result content base64 reasoning function_call function_call_output mcp_call shell_call_output tool-x
    tool-result tool-invocation steering-message output-denied text/plain data:text/plain;base64,aGk= 1 2 #2"""

keys = st.sampled_from(KEYS.split())
words = st.sampled_from(WORDS.split())
scalars = words | st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5)


def tagged(values, tag):
    return st.builds(lambda word, rest: {**rest, tag: word}, words, st.dictionaries(keys, values, max_size=4))


values = st.recursive(scalars, lambda inner: st.lists(inner, max_size=3) | tagged(inner, "type"), max_leaves=8)
contents = st.builds(
    lambda role, key, blocks: {"role": role, key: blocks},
    st.sampled_from(["user", "assistant", "tool"]),
    st.sampled_from(["content", "parts"]),
    st.lists(tagged(values, "type"), max_size=3),
)
chats = st.lists(contents | tagged(values, "role") | tagged(values, "type"), max_size=4)


@settings(max_examples=150)
@given(chats, st.none() | words)
def test_any_list_converts_and_can_be_stored(chat, summary):
    before = json.dumps(chat)
    chat = [{"role": "user", "content": "hi"}, *chat]
    messages = from_openai(chat)
    assert len({str(message.id) for message in messages}) == len(chat)
    held, sent = translate(chat, summary)
    assert all(message.parts for message in [*held, *(sent or [])])
    with open_store("memory:") as store:
        assert store.import_chats(branch_records("chat", as_branch(read_entries(chat)))) == len(chat)
    assert json.dumps(chat[1:]) == before


@given(values)
def test_anything_else_is_refused_cleanly(value):
    with suppress(InvalidInput):
        assert len(from_openai(value)) == len(value)
