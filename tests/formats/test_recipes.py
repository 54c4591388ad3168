"""The recipes of docs/plain-loops.md, on the real SDK clients with a scripted server."""

import json
import re
from pathlib import Path

import anthropic
import httpx2
import openai
import pytest

from history_search import HistorySearch, InvalidInput
from history_search.formats import after_context_editing
from history_search.labels import TOOL_NAME
from tests.formats.samples import assistant, compaction, user

PAGE = Path(__file__).parents[2] / "docs" / "plain-loops.md"


def recipe(name, search):
    [code] = [code for code in re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL) if f"def {name}" in code]
    names = {"search": search}
    exec(code, names)
    return names[name]


def client(kind, serve):
    transport = httpx2.MockTransport(lambda request: httpx2.Response(200, json=serve(json.loads(request.content))))
    return kind(api_key="unused", http_client=httpx2.Client(transport=transport))


def found(tool, words):
    return [word for word in words.split() if "read:" in tool(word)]


def after_whole(messages, sent):
    """The tool for this request, when an earlier one has held every message whole."""
    search = HistorySearch("memory:")
    return search.track("chat", messages, sent=sent, after=search.track("chat", messages).head_id)


def use(id, name, argument):
    return {"type": "tool_use", "id": id, "name": name, "input": {"path": argument}}


def result(id, content):
    return {"type": "tool_result", "tool_use_id": id, "content": content}


DOCUMENT = {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": "echo"}}
TOOL_RUN = [
    user("Look around"),
    assistant(use("t1", "memory", "alpha")),
    user([result("t1", "bravo")]),
    assistant("Reading", use("t2", "read", "charlie"), use("t3", "grep", "foxtrot")),
    user([result("t3", "golf"), result("t2", [{"type": "text", "text": "delta"}, DOCUMENT])]),
    assistant(use("t2", "read", "hotel")),
    user([result("t2", "india")]),
]
WORDS = "alpha bravo charlie delta echo foxtrot golf hotel india"


def claudes_reply(cleared, content=({"type": "text", "text": "Done"},)):
    edits = [{"type": "clear_thinking_20251015", "cleared_thinking_turns": 3, "cleared_input_tokens": 9}]
    edits += [{"type": "clear_tool_uses_20250919", "cleared_tool_uses": cleared, "cleared_input_tokens": 9}]
    reply = {"id": "m", "type": "message", "role": "assistant", "model": "scripted", "content": list(content)}
    reply["usage"] = {"input_tokens": 1, "output_tokens": 1}
    return reply | {"context_management": {"applied_edits": edits} if cleared else None}


@pytest.mark.parametrize(("cleared", "hidden"), [(0, ""), (1, "delta echo"), (2, "delta echo golf")])
def test_context_editing_recipe(cleared, hidden):
    search, messages = HistorySearch("memory:"), list(TOOL_RUN)
    claude = client(anthropic.Anthropic, lambda body: claudes_reply(cleared))
    _, tool = recipe("ask_claude", search)(claude, "scripted", "chat", messages, search.track("chat", messages), [])
    assert found(tool, WORDS) == hidden.split()


@pytest.mark.parametrize(
    ("settings", "hidden"),
    [
        ({}, "bravo delta echo"),
        ({"clear_tool_inputs": True}, "alpha bravo charlie delta echo"),
        ({"clear_tool_inputs": ["read"]}, "bravo charlie delta echo"),
        ({"exclude_tools": ["read"]}, "bravo golf"),
    ],
)
def test_context_editing_follows_its_settings(settings, hidden):
    editing = {"edits": [{"type": "clear_thinking_20251015"}, {"type": "clear_tool_uses_20250919", **settings}]}
    sent = after_context_editing(TOOL_RUN, claudes_reply(2), editing)
    assert found(after_whole(TOOL_RUN, sent), WORDS) == hidden.split()


@pytest.mark.parametrize(
    ("content", "hidden"), [([], "alpha bravo delta echo"), ([compaction("gist")], "alpha bravo")], ids=["old", "new"]
)
def test_context_editing_beside_a_compaction(content, hidden):
    messages = [*TOOL_RUN[:3], assistant(compaction("gist"), *TOOL_RUN[3]["content"]), *TOOL_RUN[4:]]
    sent = after_context_editing(messages, claudes_reply(1, content), {"edits": []})
    assert found(after_whole(messages, sent), WORDS) == hidden.split()


def test_context_editing_needs_the_response():
    with pytest.raises(InvalidInput, match="whole response"):
        after_context_editing(TOOL_RUN, TOOL_RUN[-2], {})


class ResponsesServer:
    """Compacts when a prompt says so, searches for the word after "find", and answers with what the search gave."""

    def __init__(self):
        self.requests = []

    def __call__(self, body):
        self.requests.append(body)
        number, [item] = len(self.requests), body["input"]
        said = item.get("content", "")
        output = [{"type": "compaction", "id": f"cmp_{number}", "encrypted_content": f"opaque{number}"}]
        output = output if "compact" in said else []
        if "find" in said:
            call = {
                "name": TOOL_NAME,
                "call_id": f"call_{number}",
                "arguments": json.dumps({"query": said.split()[-1]}),
            }
            output.append({"type": "function_call", "id": f"fc_{number}", **call})
        else:
            content = [{"type": "output_text", "text": item.get("output", "Noted."), "annotations": []}]
            output.append({"type": "message", "id": f"msg_{number}", "role": "assistant", "content": content})
        return {"id": f"resp_{number}", "created_at": 0, "model": "scripted", "output": output}


def test_previous_response_id_recipe():
    server = ResponsesServer()
    ask_openai, gpt = recipe("ask_openai", HistorySearch("memory:")), client(openai.OpenAI, server)

    def ask(chat, text):
        answer = ask_openai(gpt, "scripted", chat, text)
        chat.update(json.loads(json.dumps(chat)))
        return answer

    chat = {"id": "chat", "items": [], "response_id": None, "head_id": None}
    ask(chat, "The port is 5433")
    fork = dict(chat)
    ask(chat, "The locker is 4821")
    assert "4821" not in ask(chat, "find locker")  # Still in view.
    assert "5433" in ask(chat, "compact and find port")
    assert chat["items"][0]["type"] == "compaction"
    ask(chat, "The gate is 7311")
    assert "7311" not in ask(chat, "find gate")
    ask(chat, "compact")
    assert "7311" in ask(chat, "find gate")
    assert "4821" in ask(chat, "find locker")
    previous = [request["previous_response_id"] for request in server.requests]
    assert previous == [None, *(f"resp_{number}" for number in range(1, len(previous)))]

    assert "5433" in ask(fork, "compact and find port")
    assert "4821" not in ask(fork, "find locker")
