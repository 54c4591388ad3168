import gzip
import json
import os
from contextlib import suppress

import pytest
from hypothesis import given, strategies as st

from history_search import InvalidInput, Reasoning, Text, ToolCall, ToolResult
from history_search.files.chats import read_chat_file
from history_search.formats import from_openai
from history_search.limits import MAX_FILE_BYTES, MAX_NESTING
from tests.formats.samples import COMPACTION_ITEM, OPENAI, SHAPES, assistant, compaction, user


@pytest.fixture
def read(tmp_path):
    def read(content):
        if not isinstance(content, str | bytes):
            content = json.dumps(content)
        path = tmp_path / "chat.txt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_chat_file(path).branches

    return read


def dumps(value, **options):
    return json.dumps(value, ensure_ascii=False, **options)


LAYOUTS = {
    "list": lambda chat: dumps(chat, indent=2),
    "lines": lambda chat: "\n".join(map(dumps, chat)),
    "blank lines and CRLF": lambda chat: "\r\n \r\n".join(["", *map(dumps, chat), ""]),
    "CR": lambda chat: "\r".join(map(dumps, chat)),
    "as jq prints": lambda chat: "\n".join(dumps(message, indent=2) for message in chat),
    "joined files": lambda chat: "\n\ufeff".join(map(dumps, chat)) + "\x1a",
    "wrapped": lambda chat: dumps({"model": "any", "system": "rules", "messages": chat}, indent=2),
    "wrapped in a list": lambda chat: dumps([{"messages": chat}]),
    "Gemini's request": lambda chat: dumps({"contents": chat, "generationConfig": {}}),
    "a snapshot": lambda chat: dumps({"values": {"messages": chat}, "next": []}),
    "a list on each line": lambda chat: f"{dumps(chat[:2])}\n{dumps(chat[2:])}",
    "a request": lambda chat: dumps({"input": chat}),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", SHAPES)
def test_any_layout(read, shape, layout):
    assert read(LAYOUTS[layout](SHAPES[shape]))["chat"].messages == from_openai(SHAPES[shape])


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_any_encoding(read, encoding, mark):
    assert read((mark + dumps(OPENAI)).encode(encoding))["chat"].messages == from_openai(OPENAI)


def test_a_line_separator_inside_a_text_does_not_end_the_line(read):
    assert read(dumps(user("a\u2028b\x85c")))["chat"].messages[0].parts == (Text("a\u2028b\x85c"),)


def test_a_chat_on_each_line_stays_a_chat_of_its_own(read):
    branches = read("\n".join(dumps({"messages": chat}) for chat in [[user("one")], [user("two")], []]))
    assert {id: branch.messages[0].parts for id, branch in branches.items()} == {
        "chat-1": (Text("one"),),
        "chat-2": (Text("two"),),
    }


@pytest.mark.parametrize(
    ("chat", "through_id", "kept"),
    [
        ([user("a"), assistant("b")], None, {}),
        ([user("a"), assistant(compaction("gist"), "b")], "1", {}),
        ([user("a"), assistant("b", compaction("gist"), "c")], "2", {"2": [1]}),
        ([user("a"), assistant("b", compaction("gist"))], "2", {}),
        ([user("a"), assistant(compaction("gist")), user("b"), assistant(compaction(None), "c")], "1", {}),
        ([user("a"), assistant(compaction("one")), user("b"), assistant(compaction("two"), "c")], "3", {}),
        ([assistant(compaction("gist")), user("a")], None, {}),
        ([user("a"), assistant("b"), user("c"), COMPACTION_ITEM, assistant("d")], "3", {}),
        ([user("a"), user("c"), COMPACTION_ITEM, assistant("d")], None, {}),
    ],
)
def test_a_providers_compaction_decides_what_is_hidden(read, chat, through_id, kept):
    branch = read(chat)["chat"]
    assert (branch.through_id, branch.kept) == (through_id, kept)


def texts(branches):
    return [[part.text for message in branch.messages for part in message.parts] for branch in branches.values()]


def gemini(role, words):
    return {"role": role, "parts": [{"text": words}]}


@pytest.mark.parametrize(
    ("key", "prompt", "answer", "response"),
    [
        ("messages", user, assistant, lambda answer: {"object": "chat.completion", "choices": [{"message": answer}]}),
        ("input", user, assistant, lambda answer: {"object": "response", "output": [answer]}),
        ("messages", user, assistant, lambda answer: {"type": "message", **answer}),
        ("messages", user, assistant, lambda answer: {"output": {"message": answer}, "stopReason": "end_turn"}),
        (
            "contents",
            lambda words: gemini("user", words),
            lambda words: gemini("model", words),
            lambda answer: {"candidates": [{"content": answer}]},
        ),
    ],
    ids=["Chat Completions", "Responses", "Anthropic", "Bedrock", "Gemini"],
)
def test_a_log_of_requests_and_responses_has_each_message_once(read, key, prompt, answer, response):
    requests = [[prompt("a")], [prompt("a"), answer("b"), prompt("c")], [prompt("other")]]
    log = [line for sent, got in zip(requests, "bde", strict=True) for line in ({key: sent}, response(answer(got)))]
    assert texts(read("\n".join(map(dumps, log)))) == [["a", "b", "c", "d"], ["other", "e"]]
    assert texts(read(log[1])) == [["b"]]


def test_a_request_with_bare_text_as_its_input(read):
    log = [{"model": "any", "input": "a"}, {"object": "response", "output": [assistant("b")]}]
    assert texts(read(log)) == [["a", "b"]]


def test_chats_of_a_data_set_that_begin_alike_do_not_mix(read):
    assert texts(read([{"messages": [user("a")]}, {"messages": [user("a"), user("b")]}])) == [["a"], ["a", "b"]]


def open_webui(answer):
    tree = [("a", None, "user", "ask"), ("b", "a", "assistant", "regenerated"), ("c", "a", "assistant", answer)]
    messages = {
        id: {"id": id, "parentId": parent, "childrenIds": [], "role": role, "content": content}
        for id, parent, role, content in tree
    }
    return {"title": "T", "history": {"currentId": "c", "messages": messages}, "messages": list(messages.values())}


def test_an_open_webui_export_gives_each_chats_current_branch(read):
    export = [{"id": "1", "chat": open_webui("one"), "meta": {}}, open_webui("two")]
    assert texts(read(export)) == [["ask", "one"], ["ask", "two"]]


def test_open_webuis_structured_answer(read):
    chat = open_webui("")
    thought = {"type": "reasoning", "content": [{"type": "output_text", "text": "secret"}]}
    chat["history"]["messages"]["c"]["output"] = [thought, None, {"type": "message", **assistant("one")}]
    assert [message.parts for message in read([chat])["chat"].messages[1:]] == [(Reasoning("secret"),), (Text("one"),)]


THOUGHT = '<details type="reasoning" done="true">\n<summary>Thought</summary>\n> secret\n</details>\n'
TOOL = '<details type="tool_calls" done="true" id="i" name="f" arguments="{&quot;a&quot;: &quot;&lt;b&gt;&quot;}"'
USED = (ToolCall("f", '{"a": "<b>"}', call_id="i"), ToolResult("f", "1 < 2", call_id="i"))


@pytest.mark.parametrize(
    ("answer", "parts"),
    [
        (f"{THOUGHT}one\n{THOUGHT}two", (Text("one"), Text("two"))),
        ("one\n" + THOUGHT.removesuffix("</details>\n"), (Text("one"),)),
        (f'{TOOL} result="1 &lt; 2">\n<summary>Tool Executed</summary>\n</details>\none', (*USED, Text("one"))),
        (f"{TOOL}>\n<summary>Tool Executed</summary>\n1 &lt; 2\n</details>", USED),
        ("<details><summary>Log</summary>one</details>", (Text("<details><summary>Log</summary>one</details>"),)),
    ],
)
def test_open_webui_keeps_reasoning_and_tools_in_the_text(read, answer, parts):
    assert read([open_webui(answer)])["chat"].messages[-1].parts == parts


def nested(depth):
    return '[{"role": "tool", "content": ' + "[" * depth + "1" + "]" * depth + "}]"


BROKEN = {
    "empty": (b"", "no message that we recognise"),
    "empty list": (b"[]", "no message that we recognise"),
    "other JSON": (b'{"name": "app", "version": 1}', "no message that we recognise"),
    "numbers": (b"[1, 2]", "no message that we recognise"),
    "unknown parts alone": (b'[{"role": "user", "parts": [{"x": 1}]}]', "no message that we recognise"),
    "another agent": (
        b'{"type": "session", "version": 3}\n{"type": "message", "message": {"role": "user", "content": "a"}}\n'
        b'{"type": "compaction", "summary": "gist"}',
        "no message that we recognise",
    ),
    "another agent, with one familiar record": (
        b'{"type": "turn", "text": "a"}\n{"type": "turn", "text": "b"}\n{"type": "function_call", "name": "f"}',
        "mostly records that we don't read, such as one of type 'turn'",
    ),
    "only its system prompt is familiar": (
        b'[{"role": "system", "content": "a"}, {"role": "user", "text": "b"}]',
        "no message that we recognise",
    ),
    "a stray": (b'[{"role": "user", "content": "a"}, "b"]', "message 2 is not a JSON object"),
    "prose": (b"Dear Ann,", "line 1, column 1"),
    "bad line": (b'{"role": "user", "content": "a"}\n{oops}\n{}', "line 2"),
    "cut short": (b'[{"role": "user", "content": "a', "cut short"),
    "Windows-1251": (dumps(OPENAI).encode("cp1251"), "save it as UTF-8"),
    "half a character": (dumps(OPENAI).encode("utf-16")[:-1], "not UTF-16"),
    "packed": (gzip.compress(b"[]"), "unpack it"),
    "huge number": (b"9" * 5000, "digits"),
    "just too deep": (nested(MAX_NESTING + 1), "deeper than the limit"),
    "far too deep": (nested(200_000), "deeper than the limit"),
    "newer export": (b'{"history_search": 99, "chat": "a"}', "upgrade"),
    "damaged export": (b'{"history_search": 1, "chat": "a", "head": "1"}\n{"message": 1}', "record 2"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_file_is_named_with_its_fault(read, name):
    content, fault = BROKEN[name]
    with pytest.raises(InvalidInput, match=f"chat.txt.*{fault}"):
        read(content)


def test_nesting_up_to_the_limit_is_read(read):
    assert len(read(nested(MAX_NESTING))["chat"].messages) == 1


def test_paths_that_cannot_be_read(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with (tmp_path / "huge").open("wb") as sparse:
        sparse.truncate(MAX_FILE_BYTES + 1)
    for name, fault in {"missing": "does not exist", ".": "folder", "pipe": "pipe", "huge": "limit"}.items():
        with pytest.raises(InvalidInput, match=fault):
            read_chat_file(tmp_path / name)


@given(st.sampled_from(list(SHAPES)), st.integers(0, 600), st.integers(0, 30), st.binary(max_size=4))
def test_a_damaged_file_is_read_or_refused(tmp_path_factory, shape, start, length, noise):
    data = dumps(SHAPES[shape]).encode()
    path = tmp_path_factory.getbasetemp() / "damaged.json"
    path.write_bytes(data[:start] + noise + data[start + length :])
    with suppress(InvalidInput):
        assert read_chat_file(path).branches["damaged"].messages
