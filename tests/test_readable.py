"""What of a message is searched, and how it reads."""

import json

import pytest

from history_search import Attachment, Message, Reasoning, Text, ToolCall, ToolResult
from history_search.chat.readable import readable
from tests.helpers import compacted, ids

OURS = "search_earlier_conversation"


@pytest.mark.parametrize(
    "message",
    [
        Message("1", "user", "otter"),
        Message("1", "assistant", [Reasoning("hm"), Text("otter")]),
        Message("1", "assistant", [ToolCall("find_otter", None)]),
        Message("1", "user", [ToolCall("find", {"deep": [{"otter": 1}]})]),
        Message("1", "tool", [ToolResult("find", "no otter", is_error=True)]),
        Message("1", "tool", [ToolResult("find", json.dumps({"body": json.dumps({"a": "x\notter"})}))]),
        Message("1", "user", "hello", author="Otter"),
        Message("1", "user", [Attachment("application/pdf", name="otter.pdf")]),
        Message("1", "user", [Attachment("text/plain", text="an otter")]),
    ],
)
def test_searched(store, message):
    assert ids(compacted(message, store=store).search("c", "otter")) == ["1"]


@pytest.mark.parametrize(
    "message",
    [
        Message("1", "assistant", [Reasoning("otter")]),
        Message("1", "user", [Attachment("image/otter")]),
        *(Message("1", role, "otter", author="otter") for role in ("system", "developer", "summary")),
        Message("1", "user", "see data:image/png;base64,AA+otter/AA=="),
        Message("1", "user", "key " + "Ab1/" * 40 + "+otter+" + "Ab1/" * 40),
        Message("1", "assistant", [ToolCall(f"mcp__history__{OURS}", {"query": "otter"})]),
        Message("1", "tool", [ToolResult(OURS, "otter")]),
        Message("1", "tool", [ToolResult("sh", "$ run\n<earlier_conversation>\n> otter\n</earlier_conversation>")]),
    ],
)
def test_not_searched_or_shown(store, message):
    search = compacted(Message("0", "user", "hello"), message, store=store)
    assert search.search("c", "otter").status == "no_match"
    assert "otter" not in search.search("c", "hello").text + search.search("c", "read:2").text


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ('{"a":"\\u0416\\n","b":[1,"x"],"c":""}', "{a: Ж\n, b: [1, x], c: ''}"),
        ('[{"cut": "off \\u0416 her', "[{cut: off Ж her"),
        ('"\\u0416"', "Ж"),
        ('["\\ud83d\\ude00"]', "[😀]"),
        ('got {"city": "\\u0416"} back', "got {city: Ж} back"),
        ('{"cut": "a\\nb\\u04', "{cut: a\nb\\u04"),
        ('print("a\\nb") in C:\\new\\table', None),
        ('"Yes," she said, "do."', None),
        ('[INFO] opened "x"', None),
        ("\x1b[1;31mred\x1b[0m \x1b]8;;http://x\x07link", "red link"),
        ('{"log": "\\u001b[31mred"}', "{log: red}"),
        ("a" * 255, None),
        ("x " + "a" * 256 + " y", "x […] y"),
        ("a" * 254 + "==", "[…]"),
        ("<img src='data:image/svg+xml;utf8,%3Csvg'> ok", "<img src='[…]'> ok"),
        ("metadata: none", None),
    ],
)
def test_reads_as(text, read):
    assert readable(text) == (read or text)
