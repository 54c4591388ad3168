"""A Codex CLI rollout's records as the branch that is live at its end.

The conversation is the `response_item` records, in the file's order. Events repeat them, and are read only for what
they alone hold: calls nested in a script, and output that was cut before the model got it.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from ..chat.messages import Branch, Message, Part, Text, ToolCall, ToolResult
from ..chat.scope import Scope
from ..formats.fields import Fields, fields, logger, moment, string
from ..limits import MAX_MESSAGE_BYTES
from .codex_content import Step, kept_in_view, read_step, role_and_parts, unseen, without_own_calls
from .lines import first_records, is_plain_id, read_records

_WRAPPERS = ("session_meta", "response_item", "event_msg", "compacted", "turn_context")

_RECENT_TEXTS = 4
"""A step is looked for in this many of the last scripts and outputs: its own two, and those of a call beside it."""

_MAX_WAITING = 32
"""Each step is looked for in the outputs around it. More than this at once are kept unchecked, to stay linear."""


def is_codex(record: Fields) -> bool:
    if record.get("record_type") == "state":  # The oldest rollouts have bare items, between records of state.
        return True
    return record.get("type") in _WRAPPERS and "payload" in record


def read_codex(records: Iterable[Fields], path: Path) -> Branch:
    records = iter(records)
    header = list(islice(records, _HEADER_LINES))
    thread = _Thread()
    for record in chain(_inherited(path, _base_in(header)), header, records):
        thread.add(record)
    return thread.branch()


class _Position(NamedTuple):
    """A point that a rollback can return to."""

    messages: int
    compactions: int


class _Thread:
    def __init__(self) -> None:
        self.id = ""
        self.messages: list[Message] = []
        self.ids: set[str] = set()
        self.compactions: list[tuple[int, object]] = []
        """How many messages precede each, and the new context that it lists."""
        self.turns: list[_Position] = []
        """Where each of the user's turns begins."""
        self.started: _Position | None = None
        """Where the current task began, until its prompt comes."""
        self.tools: dict[str | None, str] = {}
        """Each call's name, by its id."""
        self.own_scripts: set[str | None] = set()
        """Scripts that call no tool but ours."""
        self.unanswered: set[str | None] = set()
        self.steps: list[Step] = []
        """Those that are in no message yet."""
        self.recent: deque[str] = deque(maxlen=_RECENT_TEXTS)
        self.time: object = None
        self.after_damage = False

    def add(self, record: Fields) -> None:
        self.time = record.get("timestamp")
        payload = fields(record.get("payload"))
        match record.get("type"):
            case "event_msg":
                self._event(payload)
            case "response_item":
                is_summary = fields(record.get("metadata")).get("compaction_output")
                if not is_summary:
                    self._item(payload)
            case "inter_agent_communication":
                self._item({**payload, "type": "agent_message"})
            case "compacted":
                self._compact(payload)
            case "session_meta":
                if self.id and payload.get("forked_from_id") == self.id and not payload.get("history_base"):
                    self._return_to(_Position(0, 0))  # Joined files: the fork brings its own copy of all this.
                    self.turns.clear()
                self.id = self.id or string(payload, "id")
            case None if not record:
                self.after_damage = True
            case _ if "payload" not in record:
                self._item(record)

    def _event(self, event: Fields) -> None:
        match event.get("type"):
            case "token_count":  # The commonest.
                pass
            case "task_started":
                self._flush()
                self.started, self.after_damage = self._position(), False
            case "task_complete" | "turn_aborted":
                self.started = None
            case "thread_rolled_back":
                self._roll_back(event.get("num_turns"))
            case _ if step := read_step(event):
                self.steps.append(step)
            case _ if self.after_damage and _reports_compaction(event):
                self._compact({})  # The damaged line was its record.

    def _roll_back(self, turns: object) -> None:
        if isinstance(turns, int) and turns > 0 and self.turns:
            first = max(len(self.turns) - turns, 0)
            self._return_to(self.turns[first])
            del self.turns[first:]

    def _position(self) -> _Position:
        return _Position(len(self.messages), len(self.compactions))

    def _return_to(self, position: _Position) -> None:
        del self.messages[position.messages :], self.compactions[position.compactions :]
        self.steps, self.started = [], None
        self.recent.clear()

    def _item(self, item: Fields) -> None:
        role, parts = role_and_parts(item)
        if not parts:
            return
        first = parts[0]
        if isinstance(first, ToolResult) and item.get("type") != "message":
            parts[:1] = self._result(first)
        else:
            self._flush()
            if isinstance(first, ToolCall):
                parts[:1] = self._call(first, string(item, "namespace"))
            elif role == "user":
                self.turns.append(self.started or self._position())
                self.started = None
        self._append(string(item, "id"), role, parts, author=string(item, "author") or None)

    def _call(self, call: ToolCall, namespace: str) -> list[Part]:
        name = f"{namespace.removesuffix('__')}__{call.name}" if namespace.startswith("mcp__") else call.name
        self.tools[call.call_id] = name
        self.unanswered.add(call.call_id)
        self.own_scripts.discard(call.call_id)
        arguments = call.arguments
        if name == "exec" and isinstance(arguments, str):
            arguments = without_own_calls(arguments)
            self.recent.appendleft(arguments)
            if not arguments:
                self.own_scripts.add(call.call_id)
                return []
        return [ToolCall(name, arguments, call_id=call.call_id)]

    def _result(self, result: ToolResult) -> list[Part]:
        """A result, with whatever its call did that it doesn't show: one message, so that nothing is found twice."""
        key, output = result.call_id, result.content
        self.unanswered.discard(key)
        self.recent.appendleft(output if isinstance(output, str) else "")
        steps, self.steps = self.steps, []
        if 0 < len(steps) <= _MAX_WAITING:  # Those of parallel calls wait for their own results.
            self.steps = [step for step in steps if step.id in self.unanswered]
            steps = [step for step in steps if step.id not in self.unanswered]
        parts = self._unseen(steps) if steps else []
        if key in self.own_scripts:
            return parts
        return [ToolResult(self.tools.get(key, result.name), output, call_id=key, is_error=result.is_error), *parts]

    def _unseen(self, steps: list[Step]) -> list[Part]:
        shown = self.recent if len(steps) <= _MAX_WAITING else ()
        return [part for step in steps for part in unseen(step, shown, with_call=step.id not in self.tools)]

    def _flush(self) -> None:
        """Steps that ended after their call's result was written, or whose script has none."""
        if self.steps:
            steps, self.steps = self.steps, []
            # A growing file may add a step, and another content needs another id.
            self._append(f"{steps[0].id}+{len(steps)}", "tool", self._unseen(steps))
            self.recent.clear()

    def _append(self, id: str, role: str, parts: list[Part], author: str | None = None) -> None:
        if parts:
            if id in self.ids or not is_plain_id(id):
                id = f"#{len(self.ids) + 1}"
            self.ids.add(id)
            self.messages.append(Message(id, role, parts, author=author, created_at=moment(self.time)))

    def _compact(self, payload: Fields) -> None:
        if self.messages and _is_summary(self.messages[-1], string(payload, "message")):
            self.messages.pop()
            if self.started:
                self.started = min(self.started, self._position())
        self._flush()
        self.recent.clear()
        self.after_damage = False
        self.compactions.append((len(self.messages), payload.get("replacement_history")))

    def branch(self) -> Branch:
        self._flush()
        end, replacement = self.compactions[-1] if self.compactions else (0, None)
        return Scope(end, kept_in_view(self.messages[:end], replacement)).as_branch(self.messages)


def _reports_compaction(event: Fields) -> bool:
    return event.get("type") == "context_compacted" or fields(event.get("item")).get("type") == "ContextCompaction"


def _is_summary(message: Message, summary: str) -> bool:
    """Older versions write the summary as the agent's last message too, and nothing says that it is one."""
    first = message.parts[0]
    if message.role != "assistant" or not isinstance(first, Text) or not first.text.strip():
        return False
    return f"\n{summary.strip()}".endswith(f"\n{first.text.strip()}")


# Rollout files: finding them by id, and following a fork or a revert back to the past that it shares

_FOLDERS = ("sessions", "archived_sessions")

_NAME = re.compile(r"rollout-(?:\d{4}-\d\d-\d\d(?:T\d\d-\d\d-\d\d)?-)?([^_]+)(?:_(.+))?\.jsonl(?:\.zst)?")
"""rollout-2026-01-15T10-00-00-THREAD.jsonl, or after a revert rollout-2026-01-15T10-00-00-THREAD_ROLLOUT.jsonl."""

_HEADER_LINES = 5
"""`session_meta` is the first record, unless blank or damaged lines precede it."""


def rollouts_in_home(home: Path, thread: str = "") -> dict[str, Path]:
    pattern = f"**/rollout-*{thread}*" if thread else "**/rollout-*"
    return _rollouts((path for folder in _FOLDERS for path in (home / folder).glob(pattern)), thread)


def _rollouts(paths: Iterable[Path], thread: str = "") -> dict[str, Path]:
    """Those of one thread or of all, by their own ids."""
    found = {}
    for path in paths:
        name = _NAME.fullmatch(path.name)
        is_being_compressed = path.suffix == ".zst" and path.with_suffix("").exists()
        if name and thread in ("", name[1]) and not is_being_compressed:
            found[name[2] or name[1]] = path
    return found


def base_of(path: Path) -> Fields:
    """Where the rollout's past is: in the rollout `thread_id`, up to an ordinal and a byte offset."""
    with closing(first_records(path, _HEADER_LINES, MAX_MESSAGE_BYTES)) as records:
        return _base_in(records)


def _base_in(header: Iterable[Fields]) -> Fields:
    meta = next((record for record in header if record.get("type") == "session_meta"), {})
    return fields(fields(meta.get("payload")).get("history_base"))


def _inherited(path: Path, nearest: Fields) -> Iterator[Fields]:
    """The records that the rollout takes from its nearest base and from those before it, oldest first."""
    for base, end in reversed(list(_bases(path, nearest))):
        ordinal, offset = end.get("end_ordinal_exclusive"), end.get("end_byte_offset")
        with closing(first_records(base, _HEADER_LINES)) as records:
            numbered = any("ordinal" in record for record in records)
        # Ordinals outlive a change of line ends, or a repaired line, and offsets do not.
        if isinstance(ordinal, int) and numbered:
            yield from _before(ordinal, read_records(base))
        else:
            yield from read_records(base, offset if isinstance(offset, int) else 0)


def _before(end: int, records: Iterator[Fields]) -> Iterator[Fields]:
    is_past = False
    for record in records:  # To the end, where damaged lines are reported.
        ordinal = record.get("ordinal")
        if isinstance(ordinal, int) and ordinal >= end:
            is_past = True
        if not is_past:
            yield record


def _bases(path: Path, end: Fields) -> Iterator[tuple[Path, Fields]]:
    """Each rollout that this one continues, nearest first, with where its shared part ends."""
    nearby: dict[str, Path] = {}
    seen = {path.resolve()}
    while end:
        nearby = nearby or _nearby(path.absolute())
        base = nearby.get(string(end, "thread_id"))
        if base is None or base.resolve() in seen:
            logger.warning("%s: the rollout that it continues is missing; put that beside it to search its past", path)
            return
        seen.add(base.resolve())
        yield base, end
        path, end = base, base_of(base)


def _nearby(path: Path) -> dict[str, Path]:
    """The rollouts in the same Codex home (HOME/sessions/YYYY/MM/DD) and beside this one, by id."""
    home = next((above.parent for above in path.parents[:4] if above.name in _FOLDERS), None)
    return (rollouts_in_home(home) if home else {}) | _rollouts(path.parent.glob("rollout-*"))
