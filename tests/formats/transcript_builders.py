"""Transcripts in the shapes that Claude Code and Codex write."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

from history_search import HistorySearch
from history_search.transcripts.claude_code import read_claude_code
from history_search.transcripts.codex import read_codex

LAST = object()
NO_FILE = Path(__file__).with_name("absent") / "chat.jsonl"
THREAD = "019e0000-0000-7000-8000-000000000001"


class _Transcript:
    def __init__(self):
        self.records = []

    def now(self):
        return (datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=len(self.records))).isoformat()

    def lines(self):
        return [json.dumps(record, ensure_ascii=False, separators=(",", ":")) + "\n" for record in self.records]

    def save(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(self.lines()), encoding="utf-8")
        return path


class Claude(_Transcript):
    """Each method adds a record after the last one, or after `parent`, and returns its uuid."""

    def __init__(self, session="session-1", sidechain=False):
        super().__init__()
        self.session, self.sidechain, self.head = session, sidechain, None

    def add(self, kind, parent=LAST, **more):
        record = {"parentUuid": self.head if parent is LAST else parent, "isSidechain": self.sidechain, "type": kind}
        uuid = {"uuid": f"u{len(self.records)}", "timestamp": self.now(), "sessionId": self.session}
        self.records.append(record | uuid | more)
        self.head = self.records[-1]["uuid"]
        return self.head

    def user(self, content, parent=LAST, **more):
        return self.add("user", parent, message={"role": "user", "content": content}, **more)

    def assistant(self, block, parent=LAST, **more):
        block = {"type": "text", "text": block} if isinstance(block, str) else block
        return self.add("assistant", parent, message={"role": "assistant", "content": [block]}, **more)

    def call(self, id, name="Bash", parent=LAST, **arguments):
        return self.assistant({"type": "tool_use", "id": id, "name": name, "input": arguments}, parent)

    def result(self, id, content, parent=LAST, **more):
        return self.user([{"type": "tool_result", "tool_use_id": id, "content": content}], parent, **more)

    def turn(self, word, parent=LAST):
        self.user(f"{word} asked", parent)
        return self.assistant(f"{word} answered")

    def queue(self, operation, **more):
        self.records.append({"type": "queue-operation", "operation": operation, "timestamp": self.now(), **more})

    def compact(self, logical=LAST, **metadata):
        logical = self.head if logical is LAST else logical
        self.add("system", None, logicalParentUuid=logical, subtype="compact_boundary", compactMetadata=metadata)
        return self.user("A summary about a zeppelin", isCompactSummary=True)

    def microcompact(self, *calls, attachments=()):
        cleared = {"compactedToolIds": list(calls), "clearedAttachmentUUIDs": list(attachments)}
        return self.add("system", subtype="microcompact_boundary", microcompactMetadata=cleared)

    def branch(self):
        return read_claude_code(self.records, NO_FILE)


def message(role, *texts, **more):
    kind = "output_text" if role == "assistant" else "input_text"
    return {"type": "message", "role": role, "content": [{"type": kind, "text": text} for text in texts], **more}


class Codex(_Transcript):
    """A paginated rollout if `first_ordinal` is a number, else a legacy one."""

    def __init__(self, thread=THREAD, first_ordinal=0, **meta):
        super().__init__()
        self.thread, self.first_ordinal = thread, first_ordinal
        self.add("session_meta", {"id": thread, "base_instructions": {"text": "You are a zeppelin"}, **meta})

    def add(self, kind, payload, **more):
        ordinal = {} if self.first_ordinal is None else {"ordinal": self.first_ordinal + len(self.records)}
        self.records.append({"timestamp": self.now(), **ordinal, "type": kind, "payload": payload, **more})

    def item(self, payload, **more):
        self.add("response_item", payload, **more)

    def event(self, kind, **payload):
        self.add("event_msg", {"type": kind, **payload})

    def user(self, text):
        self.item(message("user", text))
        self.event("user_message", message=text)

    def assistant(self, text):
        self.event("item_completed", item={"type": "AgentMessage", "content": [{"type": "Text", "text": text}]})
        self.item(message("assistant", text))

    def turn(self, word):
        self.event("task_started")
        self.user(f"{word} asked")
        self.assistant(f"{word} answered")
        self.event("task_complete", last_agent_message=f"{word} answered")

    def call(self, id, name="exec_command", namespace=None, **arguments):
        call = {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": name, "namespace": namespace}
        self.item(call | {"arguments": json.dumps(arguments)})

    def script(self, id, source):
        self.item({"type": "custom_tool_call", "call_id": id, "name": "exec", "input": source})

    def output(self, id, text):
        self.item({"type": "function_call_output", "call_id": id, "output": text})

    def ran(self, id, command, output):
        step = {"type": "CommandExecution", "id": id, "command": ["bash", "-lc", command], "aggregated_output": output}
        self.event("item_completed", item=step)

    def called(self, id, tool, output, **arguments):
        step = {"type": "McpToolCall", "id": id, "server": "srv", "tool": tool, "arguments": arguments}
        self.event("item_completed", item=step | {"result": {"content": [{"type": "text", "text": output}]}})

    def compact(self, *kept):
        summary = {"type": "compaction", "encrypted_content": "zeppelin"}
        self.add("compacted", {"message": "", "replacement_history": [*kept, summary]})
        self.event("context_compacted")

    def continued(self, thread, rollout=None):
        """A fork or a revert that shares all of this rollout so far."""
        base = {"thread_id": rollout or self.thread, "end_byte_offset": len("".join(self.lines()).encode())}
        end = None if self.first_ordinal is None else self.first_ordinal + len(self.records)
        return Codex(thread, end, history_base=base | {"end_ordinal_exclusive": end})

    def save_in(self, home, rollout=None, folder="sessions/2026/01/01"):
        name = f"rollout-2026-01-01T10-00-00-{self.thread}{f'_{rollout}' if rollout else ''}.jsonl"
        return self.save(home / ".codex" / folder / name)

    def branch(self):
        return read_codex(self.records, NO_FILE)


class _Source:
    def __init__(self, branch):
        self.branch = lambda chat_id, head_id: branch


def search(branch, query):
    result = HistorySearch(_Source(branch), max_results=50).search("chat", query)
    assert result.status != "unavailable"
    return result


def count(branch, query):
    """How many hidden messages match, copies included."""
    return search(branch, query).total


def found(branch, words):
    """Those of the words that a search finds."""
    return " ".join(word for word in words.split() if count(branch, word))
