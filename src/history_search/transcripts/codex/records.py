"""A Codex CLI rollout's records as the branch that is live at its end.

The conversation is the `response_item` records, in the file's order. Events repeat them, and are read only for what
they alone hold: calls nested in a script, and output that was cut before the model got it.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ...chat.messages import Branch, Id, Message, Part, Text, ToolCall, ToolResult
from ...formats.blocks import Compaction, read_content, words
from ...formats.fields import Fields, fields, listed, moment, string
from ...formats.responses import read_item
from ..ids import is_plain_id
from .steps import Step, read_step, unseen, without_own_calls

_WRAPPERS = ("session_meta", "response_item", "event_msg", "compacted", "turn_context")
_SKIPPED = ("reasoning", "tool_search_call", "tool_search_output", "compaction")

_INJECTED = re.compile(
    r"\s*(?:# AGENTS\.md instructions\b.*</INSTRUCTIONS>\s*\Z"
    r"|# AGENTS\.md instructions for "
    r"|<(?:environment_context|user_instructions|skill|turn_aborted|recommended_plugins|hook_prompt|external_\w+"
    r"|codex_internal_context|goal_context|agent_message_board_notification|permissions|\w+s_instructions)[ >]"
    r"|Warning: (?:apply_patch was requested via|The maximum number of unified exec|Your account was flagged)"
    r"|Another language model started to solve this problem)",
    re.DOTALL,
)
"""The host's own words in the user's role. Newer versions also label each part, in `content_item_kinds`."""

_REPORTS = re.compile(r"\s*<(user_shell_command|subagent_notification|user_action)>")
"""Results in the user's role: worth finding, but not the user's words, and not a turn."""

_MAX_WAITING = 32
"""Each step is looked for in the outputs around it. More than this at once are kept unchecked, to stay linear."""

_KEPT_USER_CHARS = 80_000
"""An old compaction lists nothing as kept. Codex then keeps the user's newest messages, up to 20,000 tokens."""


def is_codex(record: Fields) -> bool:
    # The oldest rollouts have bare items, between records of state.
    return record.get("type") in _WRAPPERS or record.get("record_type") == "state"


def from_codex(records: Iterable[Fields]) -> Branch:
    """`records` are those of the rollout's bases, if it has any, and then its own."""
    thread = _Thread()
    for record in records:
        thread.add(record)
    return thread.branch()


class _Mark(NamedTuple):
    """A point that a rollback can return to."""

    messages: int
    compactions: int


class _Thread:
    def __init__(self) -> None:
        self.id = ""
        self.messages: list[Message] = []
        self.ids: set[str] = set()
        self.compactions: list[tuple[int, object]] = []
        self.turns: list[_Mark] = []
        self.started: _Mark | None = None
        self.tools: dict[str | None, str] = {}
        self.own_scripts: set[str | None] = set()
        self.unanswered: set[str | None] = set()
        self.steps: list[Step] = []
        self.recent: deque[str] = deque(maxlen=4)  # Scripts and outputs, newest first.
        self.time: object = None
        self.after_damage = False

    def add(self, record: Fields) -> None:
        payload, self.time = record.get("payload"), record.get("timestamp")
        payload = payload if isinstance(payload, dict) else {}
        match record.get("type"):
            case "event_msg":
                self._event(payload)
            case "response_item" if "metadata" not in record or not fields(record["metadata"]).get("compaction_output"):
                self._item(payload)
            case "compacted":
                self._compact(payload)
            case "session_meta":
                if self.id and payload.get("forked_from_id") == self.id and not payload.get("history_base"):
                    self._return_to(_Mark(0, 0))  # Joined files: the fork brings its own copy of all this.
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
                self.started, self.after_damage = self._mark(), False
            case "task_complete" | "turn_aborted":
                self.started = None
            case "thread_rolled_back":
                if isinstance(count := event.get("num_turns"), int) and count > 0 and self.turns:
                    self._return_to(self.turns[-count:][0])
                    del self.turns[-count:]
            case _ if step := read_step(event):
                self.steps.append(step)
            case kind if self.after_damage and (
                kind == "context_compacted" or fields(event.get("item")).get("type") == "ContextCompaction"
            ):
                self._compact({})  # The damaged line was its record.

    def _mark(self) -> _Mark:
        return _Mark(len(self.messages), len(self.compactions))

    def _return_to(self, mark: _Mark) -> None:
        del self.messages[mark.messages :], self.compactions[mark.compactions :]
        self.steps, self.started = [], None
        self.recent.clear()

    def _item(self, item: Fields) -> None:
        role, parts = _read(item)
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
                self.turns.append(self.started or self._mark())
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
        unchanged = name == call.name and arguments is call.arguments
        return [call if unchanged else ToolCall(name, arguments, call_id=call.call_id)]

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
        if isinstance(output, str):
            for step in steps[:_MAX_WAITING]:
                output = step.without_own_reply(output)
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
        # Older versions write the summary as the agent's last message too, with no mark.
        last = self.messages[-1] if self.messages else None
        if last and last.role == "assistant" and isinstance(said := last.parts[0], Text):
            summary, text = string(payload, "message").strip(), said.text.strip()
            if text and (summary == text or summary.endswith(f"\n{text}")):
                self.messages.pop()
                self.started = self.started and min(self.started, self._mark())
        self._flush()
        self.recent.clear()
        self.after_damage = False
        self.compactions.append((len(self.messages), payload.get("replacement_history")))

    def branch(self) -> Branch:
        self._flush()
        end, replacement = self.compactions[-1] if self.compactions else (0, None)
        hidden = self.messages[:end]
        kept = _kept(hidden, replacement) if isinstance(replacement, list) else _newest_prompts(hidden)
        return Branch(self.messages, hidden[-1].id if hidden else None, kept=dict(kept))


def _read(item: Fields) -> tuple[str, list[Part]]:
    kind, role = item.get("type"), item.get("role")
    if kind in _SKIPPED:
        return "", []
    if kind == "agent_message" or (kind == "message" and role == "assistant"):
        return "assistant", [part for block in _blocks(item) for part in _parts(block)]
    if kind == "message" and role == "user":
        parts = list(_user_parts(item))
        return "tool" if all(isinstance(part, ToolResult) for part in parts) else "user", parts
    # Calls, and outputs of plain text, are most of a rollout, and go the short way.
    if kind in ("function_call", "custom_tool_call"):
        arguments = item.get("arguments", item.get("input"))
        return "assistant", [ToolCall(string(item, "name"), arguments, call_id=string(item, "call_id") or None)]
    if kind in ("function_call_output", "custom_tool_call_output") and (text := _plain(item.get("output"))) is not None:
        return "tool", [ToolResult(string(item, "name"), text, call_id=string(item, "call_id") or None)]
    role, pieces = read_item(item) or ("", [])
    return role, [piece for piece in pieces if not isinstance(piece, Compaction)]


def _plain(output: object) -> str | None:
    if isinstance(output, list):
        texts = [text for block in output if isinstance(block, dict) and isinstance(text := block.get("text"), str)]
        return "\n".join(texts) if len(texts) == len(output) else None
    return output if isinstance(output, str) else None


def _blocks(item: Fields) -> list[object]:
    content = item.get("content")
    return content if isinstance(content, list) else [content]


def _parts(block: object) -> Iterable[Part]:
    if isinstance(block, dict) and block.get("type") in (
        "input_text",
        "output_text",
    ):  # Nearly all of them, by the short way.
        return words(string(block, "text"))
    return [piece for piece in read_content(block) if not isinstance(piece, Compaction)]


def _user_parts(item: Fields) -> Iterator[Part]:
    labels = listed(fields(item.get("internal_chat_message_metadata_passthrough", {})).get("content_item_kinds"))
    for index, block in enumerate(_blocks(item)):
        label = labels[index] if index < len(labels) and isinstance(labels[index], str) else "unknown"
        for part in _parts(block):
            if not isinstance(part, Text) or label.startswith("user."):
                yield part
            elif report := _REPORTS.match(part.text):
                yield ToolResult(report[1], part.text)
            elif label == "unknown" and not _INJECTED.match(part.text):
                yield part


def _kept(hidden: list[Message], replacement: list[object]) -> Iterator[tuple[Id, list[int] | None]]:
    """The parts that the new context repeats whole. A clipped copy leaves its original hidden."""
    in_view = {_key(role, part) for role, parts in map(_read, map(fields, replacement)) for part in parts}
    roles = {key[0] for key in in_view}
    for message in hidden:
        if message.role in roles:
            positions = [index for index, part in enumerate(message.parts) if _key(message.role, part) in in_view]
            if positions:
                yield message.id, None if len(positions) == len(message.parts) else positions


def _key(role: str, part: Part) -> tuple[object, ...]:
    # A tool's name is left out: a kept result may have lost the call that named it.
    if isinstance(part, ToolCall):
        return role, part.call_id, str(part.arguments)
    if isinstance(part, ToolResult):
        return role, part.call_id, str(part.content)
    return role, part


def _newest_prompts(hidden: list[Message]) -> Iterator[tuple[Id, None]]:
    room = _KEPT_USER_CHARS
    for message in reversed(hidden):
        if message.role == "user":
            room -= sum(len(part.text) for part in message.parts if isinstance(part, Text))
            if room < 0:
                return
            yield message.id, None
