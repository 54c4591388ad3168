"""Format 1 is a promise. The files in format_1/ were written by release 1.0.0, and must never be written anew."""

import json
import re
import shutil
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path
from uuid import UUID

import pytest

from history_search import Attachment, Branch, HistorySearch, Message, Reasoning, Text, ToolCall, ToolResult, open_store
from tests.stores.support import assistant, exported, found, path, restore_dump, user

FILES = Path(__file__).parent / "format_1"
RECORDS = [json.loads(line) for line in (FILES / "export.jsonl").read_text("utf-8").splitlines()]

ODD = "nul\0 half\ud83d Ёж 😀"
ASKED = Message("m1", "user", "Staging is 10.0.0.5", author="Ann", created_at=datetime(2026, 3, 1, 9, 0, tzinfo=UTC))
CALLED = Message(
    2, "assistant", [Reasoning("Ping it."), Text("Checking."), ToolCall("ping", {"host": "10.0.0.5"}, call_id="c1")]
)
ANSWERED = Message(
    UUID("00000000-0000-4000-8000-000000000003"),
    "tool",
    [
        ToolResult("ping", {"lost": 1.5, "why": ["timeout", None]}, call_id="c1", is_error=True),
        Attachment("text/plain", name="trace.txt", text="hop gateway7"),
        Attachment("image/png"),
    ],
    created_at=datetime(2026, 3, 1, 12, 0, 1, 250000, timezone(timedelta(hours=3))),
)
RETRIED = Message("m2b", "assistant", [Text("Договор подписан."), Text("Счёт оплачен.")])

CALL = {"id": "call_1", "type": "function", "function": {"name": "rooms", "arguments": '{"zoo": "Север", "floor": 2}'}}
LIVE = [
    {"role": "system", "content": "You keep a zoo."},
    user("Where is the walrus?"),
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "call_1", "content": "walrus: room 12"},
    assistant("In room 12."),
    user("My password is swordfish."),
    assistant("I will not repeat it."),
]
SUMMARY = "They talked about a zoo."
SUMMARISED = [user(SUMMARY), user("And the penguin?"), assistant("In the pool.")]
HOSTED = [Message("h1", "user", [Text(" Read this. "), Attachment("text/plain", name="plan.txt", text="Step one")])]


@pytest.fixture(params=["sqlite", "postgres", "export"])
def store(request, tmp_path):
    address = "memory:"
    if request.param == "sqlite":
        address = shutil.copyfile(FILES / "chats.db", tmp_path / "chats.db")
    elif request.param == "postgres":
        address = restore_dump(request.getfixturevalue("postgres_address"), FILES / "postgres.sql")
    with open_store(address, create=request.param == "export") as store:
        if request.param == "export":
            store.import_chats(RECORDS)
        yield store


def without_format(records):
    """Format 2 spells out the host's id, and exports no digest of a forgotten message, nor an id made from one."""
    text = json.dumps(records)
    recorded = [record["message"] for record in records if re.fullmatch("[0-9a-f]{16}", record.get("message", ""))]
    for number in range(4, len(recorded)):  # From the forgotten one on.
        text = text.replace(recorded[number], f"message {number}")
    records = json.loads(text)
    for record in records:
        for key in ("history_search", "host_id", "digest" if record.get("role") == "forgotten" else ""):
            record.pop(key, None)
    return records


def test_it_opens_whole(store):
    counts = [(info.id, info.messages, info.hidden) for info in store.chats()]
    assert counts == [("7", 2, 2), ("hosted", 1, 0), (ODD, 1, 1), ("recorded", 8, 6), ("tree", 5, 4)]
    records = [record for chat_id in store.chat_ids() for record in exported(store, chat_id)]
    assert without_format(records) == without_format(RECORDS)

    end = [Message("m4", "forgotten", []), Message("m5", "assistant", "Done.")]
    assert store.branch("tree") == Branch([ASKED, CALLED, ANSWERED, *end], "m4")
    assert store.branch("tree", "m2b") == Branch([ASKED, RETRIED], "m2b", kept={"m1": None, "m2b": {1}})
    assert store.branch("tree", "root") == Branch([Message("root", "user", "A fresh start")])
    assert store.branch(ODD) == Branch([Message(ODD, "user", ODD, author=ODD)], ODD)
    assert store.branch(7) == Branch([Message(0, "user", ""), Message(1, "user", [ToolResult(ODD, {ODD: ODD})])], 1)

    assert found(store, "gateway7", "tree") == [ANSWERED.id]
    search = HistorySearch(store)
    statuses = [search.search("tree", word, head_id="m2b").status for word in ("договора", "счёт", "staging")]
    assert statuses == ["found", "no_match", "no_match"]


def test_recording_goes_on_and_stores_nothing_twice(store):
    def stored(chat_id):
        with store._chat(chat_id) as chat:
            return [message.id for _, message in sorted(chat.messages(range(1, chat.last_seq + 1)).items())]

    search, ids = HistorySearch(store), stored("recorded")
    assert path(store, "hosted", search.track("hosted", HOSTED).head_id) == ["h1~73146ff3a38fcae2"]
    assert path(store, "recorded", search.track("recorded", LIVE).head_id) == ids[:6]
    # With the head moved away, only the summary's stored digest can say what it replaced.
    store.select_branch("recorded", ids[0])
    assert path(store, "recorded", search.track("recorded", SUMMARISED[:1], summary=SUMMARY).head_id) == ids[:6]
    tool = search.track("recorded", [*SUMMARISED, user("Thanks.")], summary=SUMMARY)

    assert stored("recorded") == path(store, "recorded")
    assert stored("recorded")[:-1] == ids
    assert stored("hosted") == ["h1~73146ff3a38fcae2"]
    assert "room 12" in tool("walrus")
    assert found(search, "swordfish", "recorded") == []
