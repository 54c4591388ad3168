"""`history-search mcp` through the SDK's real client: as a process, and in this one where that is enough."""

import json
import os
import subprocess
import sys
from contextlib import asynccontextmanager

import anyio
import pytest
from mcp import Client, MCPError, StdioServerParameters, stdio_client

from history_search import Message, open_store
from history_search.files.source import open_source
from history_search.integrations.mcp import create_server
from history_search.tool.wording import WORDING
from history_search.transcripts import callers
from tests.formats.transcript_builders import THREAD, Claude, Codex

pytestmark = pytest.mark.anyio

TOOL = "search_earlier_conversation"
MCP_NAME = f"mcp__history-search__{TOOL}"
COMMAND = [sys.executable, "-m", "history_search", "mcp"]
CANNOT_TELL = "cannot tell which chat is calling"


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(callers, "WAIT_SECONDS", 0.05)


@asynccontextmanager
async def process(*options, mode="auto", **env):
    command = StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], *options], env=env)
    async with Client(stdio_client(command), mode=mode) as client:
        yield client


async def ask(client, meta=None, arguments=None):
    result = await client.call_tool(TOOL, {"query": "password"} if arguments is None else arguments, meta=meta)
    assert result.is_error == (WORDING["en"].unavailable in result.content[0].text)
    return result.content[0].text


async def ask_once(meta=None, arguments=None):
    async with Client(create_server(None, "en")) as client:
        return await ask(client, meta, arguments)


def compacted(chat, secret):
    chat.user("go on")
    chat.assistant(f"The password is {secret}")
    chat.compact()
    return chat


class Window:
    """One Claude Code session on disk."""

    def __init__(self, home, session, secret, place=None):
        self.chat = compacted(Claude(session, sidechain=place is not None), secret)
        self.path = home / ".claude/projects/-project" / (place or f"{session}.jsonl")
        self.chat.save(self.path)

    def calls(self, id):
        self.chat.call(id, MCP_NAME, query="password")
        self.chat.save(self.path)
        return {"claudecode/toolUseId": id}


@pytest.mark.parametrize(("language", "mode"), [("en", "legacy"), ("ru", "auto")])
async def test_it_offers_one_read_only_tool_and_a_first_line_that_stands_alone(language, mode):
    async with process("--lang", language, mode=mode) as client:
        [tool] = (await client.list_tools()).tools
        instructions = client.instructions
    first_line = instructions.partition("\n")[0]
    assert (tool.name, tool.description) == (TOOL, WORDING[language].description)
    assert list(tool.input_schema["properties"]) == ["query"]
    assert tool.annotations.read_only_hint
    assert tool.meta == {"anthropic/alwaysLoad": True}
    assert TOOL in first_line and first_line.endswith(".") and first_line.isascii() == (language == "en")
    assert instructions == WORDING[language].instructions


async def test_windows_of_both_hosts_at_once_never_see_each_other(home):
    one, two = Window(home, "one", "kiwi"), Window(home, "two", "lemon")
    compacted(Codex(), "mango").save_in(home)
    compacted(Codex("other"), "walnut").save_in(home)
    metas = {
        "kiwi": one.calls("toolu_1"),
        "lemon": two.calls("toolu_2"),
        "mango": {"threadId": THREAD, "sessionId": "other"},
        "walnut": {"x-codex-turn-metadata": {"thread_id": "other", "session_id": THREAD}},
    }
    os.utime(one.path, (0, 0))
    replies = []

    async def check(client, secret):
        reply = await ask(client, metas[secret])
        replies.append([word for word in metas if word in reply] == [secret])

    async with process(CLAUDE_CODE_SESSION_ID="two") as client, anyio.create_task_group() as group:
        for secret in [*metas] * 3:
            group.start_soon(check, client, secret)
    assert replies == [True] * 12


async def test_a_cleared_chat_does_not_see_the_one_before(home):
    before = Window(home, "before", "kiwi")
    async with process(CLAUDE_CODE_SESSION_ID="before") as client:
        assert "kiwi" in await ask(client, before.calls("toolu_1"))
        reply = await ask(client, Window(home, "after", "lemon").calls("toolu_2"))
    assert "lemon" in reply and "kiwi" not in reply


async def test_a_compaction_between_two_calls(home):
    window = Window(home, "one", "kiwi")
    window.chat.assistant("The password is now lemon")
    async with process() as client:
        first = await ask(client, window.calls("toolu_1"))
        window.chat.result("toolu_1", first)
        window.chat.compact()
        second = await ask(client, window.calls("toolu_2"))
    assert "lemon" not in first and "lemon" in second
    assert second.count("kiwi") == 1


@pytest.mark.parametrize("host", ["claude", "codex"])
async def test_a_lagging_transcript_is_waited_for_while_other_calls_go_on(home, host):
    window, rollout = Window(home, "one", "kiwi"), compacted(Codex(), "kiwi")
    rollout.save_in(home)
    meta = {"claudecode/toolUseId": "late"} if host == "claude" else {"threadId": THREAD, "itemId": "fc_late"}
    replies = []

    async def lagging(client):
        replies.append(await ask(client, meta))

    async with process(CLAUDE_CODE_SESSION_ID="one") as client, anyio.create_task_group() as group:
        group.start_soon(lagging, client)
        await anyio.sleep(0.2)
        assert "mango" in await ask(client, Window(home, "two", "mango").calls("toolu_2"))
        assert replies == []
        compacted(window.chat, "lemon")
        window.calls("late")
        compacted(rollout, "lemon").call("late")
        rollout.save_in(home)
    assert "lemon" in replies[0]


async def test_a_subagent_searches_its_own_transcript(home, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "one")
    parent, agent = Window(home, "one", "kiwi"), Window(home, "one", "lemon", "one/subagents/agent-a.jsonl")
    meta = agent.calls("toolu_1")
    parent.chat.add("progress", data={"message": agent.chat.records[-1]})
    parent.chat.records.append(agent.chat.records[-1])
    parent.chat.save(parent.path)
    reply = await ask_once(meta)
    assert "lemon" in reply and "kiwi" not in reply


async def test_without_a_call_id_the_session_must_be_waiting_for_this_tool(home, monkeypatch, impatient):
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "one")
    window = Window(home, "one", "kiwi")
    window.calls("toolu_1")
    assert "kiwi" in await ask_once()
    window.chat.result("toolu_1", "answered")
    window.chat.save(window.path)
    assert CANNOT_TELL in await ask_once()


async def test_a_reverted_thread_is_searched_in_its_live_rollout(home, impatient):
    old = compacted(Codex(), "kiwi")
    live, rival = old.continued(THREAD), old.continued(THREAD)
    compacted(live, "lemon").call("c1")
    live.save_in(home, "second")
    compacted(old, "mango").save_in(home)
    reply = await ask_once({"threadId": THREAD})
    assert "kiwi" in reply and "lemon" in reply and "mango" not in reply
    compacted(rival, "mango").save_in(home, "third")
    assert await ask_once({"threadId": THREAD, "itemId": "fc_c1"}) == reply
    assert CANNOT_TELL in await ask_once({"threadId": THREAD})


async def test_other_homes_are_honoured(tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / ".codex"))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / ".claude"))
    compacted(Codex(), "kiwi").save_in(tmp_path)
    assert "kiwi" in await ask_once({"x-codex-turn-metadata": json.dumps({"thread_id": THREAD})})
    assert "lemon" in await ask_once(Window(tmp_path, "one", "lemon").calls("toolu_1"))


@pytest.mark.parametrize(
    ("meta", "advice"),
    [
        (None, "--source"),
        ({"threadId": "unknown"}, "CODEX_HOME"),
        ({"threadId": THREAD[-12:]}, "CODEX_HOME"),
        ({"threadId": "*"}, "--source"),
        ({"threadId": f"../01/{THREAD}"}, "--source"),
        ({"threadId": [THREAD]}, "--source"),
        ({"claudecode/toolUseId": "toolu"}, "try again"),
        ({"claudecode/toolUseId": '"'}, "--source"),
    ],
)
async def test_when_it_cannot_tell_it_says_so_and_gives_advice(home, impatient, meta, advice):
    Window(home, "one", "kiwi").calls("toolu_1")
    compacted(Codex(), "kiwi").save_in(home)
    reply = await ask_once(meta)
    assert CANNOT_TELL in reply and advice in reply and "kiwi" not in reply


async def test_a_stale_or_odd_session_id_is_never_a_fallback(home, monkeypatch, impatient):
    Window(home, "one", "kiwi").calls("toolu_1")
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "one")
    assert CANNOT_TELL in await ask_once({"claudecode/toolUseId": "toolu_2"})
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "*")
    assert CANNOT_TELL in await ask_once()


@pytest.mark.parametrize(
    "arguments", [{"q": "password"}, {"query": ["the", "password"]}, {"query": "password", "n": 1}]
)
async def test_odd_arguments_are_taken(home, arguments):
    compacted(Codex(), "kiwi").save_in(home)
    assert "kiwi" in await ask_once({"threadId": THREAD}, arguments)


@pytest.mark.parametrize("arguments", [{"query": "from:user password go"}, {"query": "password go", "from": "user"}])
async def test_filters_steer_the_search(home, arguments):
    chat = Window(home, "one", "kiwi")
    reply = await ask_once(chat.calls("toolu_1"), arguments)
    assert "go on" in reply and "kiwi" not in reply


async def test_a_failure_is_an_error_and_nothing_found_is_not(tmp_path):
    path = compacted(Codex(), "kiwi").save(tmp_path / "chat.jsonl")
    async with Client(create_server((open_source(str(path)), path.stem), "en")) as client:
        assert not (await client.call_tool(TOOL, {"query": "absent"})).is_error
        path.unlink()
        assert (await client.call_tool(TOOL, {"query": "password"})).is_error
    async with Client(create_server(None, "en")) as client:
        assert (await client.call_tool(TOOL, {"query": "password"})).is_error


async def test_an_empty_query_is_told_so_first_and_another_tool_is_refused():
    assert CANNOT_TELL not in await ask_once(arguments={})
    async with Client(create_server(None, "en")) as client:
        with pytest.raises(MCPError, match="unknown tool"):
            await client.call_tool("other", {})


def test_arguments_that_are_no_object_are_taken_too(tmp_path):
    path = compacted(Claude(), "kiwi").save(tmp_path / "chat.jsonl")
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    with subprocess.Popen([*COMMAND, "--source", path], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:

        def send(**request):
            server.stdin.write(json.dumps({"jsonrpc": "2.0", **request}).encode() + b"\n")
            server.stdin.flush()
            return json.loads(server.stdout.readline()) if "id" in request else None

        send(id=1, method="initialize", params=hello)
        send(method="notifications/initialized")
        for id, arguments in enumerate(["password", ["password"], '{"query": "password"}'], 2):
            answer = send(id=id, method="tools/call", params={"name": TOOL, "arguments": arguments})
            assert "kiwi" in answer["result"]["content"][0]["text"]
    assert server.returncode == 0


async def test_a_pinned_file_is_read_again_whatever_the_host_says(home, tmp_path):
    chat = compacted(Codex(), "kiwi")
    path = chat.save(tmp_path / "chat.jsonl")
    async with process("--source", str(path)) as client:
        assert "kiwi" in await ask(client, Window(home, "one", "mango").calls("toolu_1"))
        compacted(chat, "lemon").save(path)
        assert "lemon" in await ask(client)


async def test_a_pinned_chat_of_a_database(tmp_path):
    with open_store(address := str(tmp_path / "chats.db")) as store:
        for secret in ("kiwi", "lemon"):
            store.append(secret, [Message("m1", "user", f"The password is {secret}")])
            store.compact(secret, through_id="m1")
    async with process("--source", address, "--chat", "lemon") as client:
        reply = await ask(client, arguments={"query": "password", "chat": "kiwi"})
    assert "is lemon" in reply and "is kiwi" not in reply


@pytest.mark.parametrize(
    ("setup", "options", "cause"),
    [
        ("pass", ["--chat", "one"], "--chat needs --source"),
        ("pass", ["--source", "missing.db"], "does not exist"),
        ("sys.modules['mcp'] = None", [], "`mcp` extra"),
    ],
)
def test_a_wrong_set_up_is_one_line(tmp_path, setup, options, cause):
    command = [sys.executable, "-c", f"import sys; {setup}; from history_search.cli import main; main()", "mcp"]
    done = subprocess.run([*command, *options], cwd=tmp_path, input="", capture_output=True, text=True)
    [line] = done.stderr.splitlines()
    assert (done.returncode, done.stdout, os.listdir(tmp_path)) == (2, "", [])
    assert cause in line
