"""Writes a release's fixture with that release's own code on the path:

    PYTHONPATH=RELEASE/src:. python -m tests.stores.releases_write tests/stores/format_2

Once a release is out, its files are never written anew.
"""

import json
import sys
from pathlib import Path
from subprocess import run

from history_search import HistorySearch, make_chat_id
from tests.postgres_server import PostgresServer, find_programs

CHAT = make_chat_id("ann", "main")
SUMMARY = "They talked about codes."
LOCK = {"id": "call_1", "type": "function", "function": {"name": "look", "arguments": "{}"}}
WHOLE = [
    {"role": "user", "content": "The locker is apple", "id": "m1"},
    {"role": "assistant", "tool_calls": [LOCK], "id": "m2"},
    {"role": "tool", "tool_call_id": "call_1", "content": "The door is banana", "id": "m3"},
    {"role": "assistant", "content": "Noted both.", "id": "m4"},
    {"role": "user", "content": "My card is cherry", "id": "m5"},
    {"role": "assistant", "content": "The vault is damson", "id": "m6"},
    {"role": "user", "content": "The gate is elder", "id": "m7"},
    {"role": "assistant", "content": "The shed is fig", "id": "m8"},
]
MASKED = [{**message, "content": "My card is [REDACTED]"} if message["id"] == "m5" else message for message in WHOLE]
ABANDONED = {"role": "user", "content": "The safe is grape", "id": "m7b"}
SUMMARISED = [{"role": "user", "content": SUMMARY}, *WHOLE[6:]]


def fill(address):
    """A chat with a mask, a forgotten message, two tabs and a summary; its sub-agent; and a chat with a gap."""
    with HistorySearch(address) as search:
        shared = search.track(CHAT, WHOLE[:6], sent=MASKED[:6]).head_id
        other_tab = search.track(CHAT, [*WHOLE[:6], ABANDONED], sent=[ABANDONED], after=shared).head_id
        head = search.track(CHAT, WHOLE, sent=MASKED, after=shared).head_id
        head = search.track(CHAT, SUMMARISED, summary=SUMMARY, after=head).head_id
        search.store.forget_message(CHAT, "m6")
        search.track("helper", [{"role": "user", "content": "The errand is hazel"}], parent_chat_id=CHAT)
        search.track("late", SUMMARISED, summary=SUMMARY)
        records = [record for chat in search.store.chat_ids() for record in search.store.export_chat(chat)]
    return {"head": head, "other tab": other_tab}, records


def main(folder):
    folder.mkdir()
    tokens, records = fill(str(folder / "chats.db"))
    (folder / "export.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    with PostgresServer() as server:
        on_postgres, _ = fill(server.address)
        options = ["--inserts", "--no-owner", "--no-privileges"]
        dump = run([Path(find_programs(), "pg_dump"), *options, server.address], capture_output=True, check=True)
    lines = [line for line in dump.stdout.decode().split("\n") if line and not line.startswith(("--", "\\", "SE"))]
    (folder / "postgres.sql").write_text("\n".join(lines) + "\n")
    (folder / "tokens.json").write_text(json.dumps({"sqlite": tokens, "export": tokens, "postgres": on_postgres}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
