"""What one record of a Codex rollout says, without what the host added, and which parts a compaction kept in view."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from json.encoder import encode_basestring

from ..chat.identity import is_own_tool
from ..chat.messages import Message, Part, Text, ToolCall, ToolResult
from ..chat.scope import InView, seen_in
from ..formats.blocks import read_content
from ..formats.entry import joined_text, parts_of
from ..formats.fields import Fields, fields, listed, readable, string
from ..formats.openai import role_and_pieces
from ..labels import TOOL_NAME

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
"""The host's own words in the user's role, such as <environment_context>.

Newer versions also label each part, in `content_item_kinds`.
"""

_REPORTS = re.compile(r"\s*<(user_shell_command|subagent_notification|user_action)>")
"""Results in the user's role: worth finding, but not the user's words, and not a turn."""

_KEPT_USER_CHARS = 80_000
"""An old compaction lists nothing as kept. Codex then keeps the user's newest messages, up to 20,000 tokens."""


def role_and_parts(item: Fields) -> tuple[str, list[Part]]:
    kind, role = item.get("type"), item.get("role")
    if kind in _SKIPPED:
        return "", []
    if kind == "message" and role == "assistant":
        return "assistant", parts_of(read_content(item.get("content")))
    if kind == "message" and role == "user":
        parts = list(_user_parts(item))
        only_reports = all(isinstance(part, ToolResult) for part in parts)
        return ("tool" if only_reports else "user"), parts
    role, pieces = role_and_pieces(item)
    return role, parts_of(pieces)


def _user_parts(item: Fields) -> Iterator[Part]:
    labels = listed(fields(item.get("internal_chat_message_metadata_passthrough", {})).get("content_item_kinds"))
    content = item.get("content")
    for index, block in enumerate(content if isinstance(content, list) else [content]):
        label = labels[index] if index < len(labels) and isinstance(labels[index], str) else "unknown"
        for part in parts_of(read_content(block)):
            if not isinstance(part, Text) or label.startswith("user."):
                yield part
            elif report := _REPORTS.match(part.text):
                yield ToolResult(report[1], part.text)
            elif label == "unknown" and not _INJECTED.match(part.text):
                yield part


def kept_in_view(hidden: list[Message], replacement: object) -> InView:
    """What stays in view of the messages before a compaction, given the new context that it lists, if any.

    That is the parts which the new context repeats whole. A clipped copy leaves its original hidden.
    """
    if not isinstance(replacement, list):
        return dict.fromkeys(_newest_prompts(hidden))
    view = [Message(0, *role_and_parts(fields(item))) for item in replacement]
    roles = {message.role for message in view if message.parts}
    return seen_in({position: message for position, message in enumerate(hidden) if message.role in roles}, view)


def _newest_prompts(hidden: list[Message]) -> Iterator[int]:
    room = _KEPT_USER_CHARS
    for position, message in reversed(list(enumerate(hidden))):
        if message.role == "user":
            room -= sum(len(part.text) for part in message.parts if isinstance(part, Text))
            if room < 0:
                return
            yield position


# Commands, MCP calls, edits and web searches as events tell them, and our own calls inside scripts

_MAX_VALUES = 16
"""A call with more arguments is kept without looking for each in the script, to stay linear."""

_NOTICE_CHARS = 1000
"""A cut copy is shorter than its original, but for the notices around it."""

_VALUE_CHARACTER = re.compile(r"[\w.-]")

_TOOL_USE = re.compile(r"""\btools(?:\.|\[["'])([\w-]+)""")
"""tools.exec_command, or tools["mcp__my-server__get"]."""

_CALL_TOKEN = re.compile(r"""[()]|(["'`])(?:\\.|(?!\1)[^\\])*+\1?""", re.DOTALL)
"""A parenthesis, or a whole JavaScript string, so that the one in ":)" does not end a call."""


@dataclass(slots=True)
class Step:
    """One finished call. `id` is the model's call id if it made the call itself, and not through a script."""

    id: str
    tool: str
    arguments: object
    output: str
    failed: bool


def read_step(event: Fields) -> Step | None:
    """Paginated rollouts wrap a step in `item_completed`; legacy ones have an event for each kind."""
    item = fields(event.get("item")) if event.get("type") == "item_completed" else event
    failed = item.get("status") == "failed"
    arguments: object
    match item.get("type"):
        case "CommandExecution" | "exec_command_end":
            words = [word for word in listed(item.get("command")) if isinstance(word, str)]
            if len(words) == 3 and words[1] in ("-c", "-lc", "-Command"):  # bash -lc "ls -l"
                words = words[2:]
            tool, arguments = "exec_command", " ".join(words) or string(item, "command")
            output = string(item, "aggregated_output") or _streams(item) or string(item, "formatted_output")
        case "McpToolCall" | "mcp_tool_call_end":
            call, result = fields(item.get("invocation") or item), fields(item.get("result"))
            tool, arguments = f"mcp__{string(call, 'server')}__{string(call, 'tool')}", call.get("arguments")
            error = string(result, "Err") or string(fields(item.get("error")), "message")
            result = fields(result.get("Ok") or result)
            output = error or joined_text(result.get("content")) or _text(result.get("structuredContent"))
            failed = failed or bool(error or result.get("isError"))
        case "FileChange" | "patch_apply_end":
            # The patch itself is in the call, or in the script.
            tool, arguments, output = "apply_patch", "", _streams(item)
        case "Extension" | "WebSearch" | "web_search_end":
            tool, arguments, output = "web_search", "", _text(readable(item.get("results")))
        case _:
            return None
    return Step(string(item, "call_id", "id"), tool, arguments, output, failed)


def unseen(step: Step, shown: Collection[str], *, with_call: bool) -> Iterator[Part]:
    """What a step adds to the scripts and outputs that were `shown` around it."""
    if is_own_tool(step.tool):
        return
    # A script spells arguments in its own way, so their values are looked for.
    values = list(step.arguments.values()) if isinstance(step.arguments, dict) else [step.arguments]
    if with_call and (len(values) > _MAX_VALUES or not all(_is_in(_text(value), shown) for value in values)):
        yield ToolCall(step.tool, step.arguments, call_id=step.id)
    if not _is_in(step.output.strip(), shown) and (output := _middle(step.output, shown)):
        yield ToolResult(step.tool, output, call_id=step.id, is_error=step.failed)


def _is_in(text: str, shown: Collection[str]) -> bool:
    """Plain or as a script prints it inside JSON, and whole: 10.0.0.5 has not been shown by 10.0.0.50."""
    return not text or _stands_in(text, shown) or _stands_in(encode_basestring(text)[1:-1], shown)


def _stands_in(text: str, shown: Collection[str]) -> bool:
    for before, found, after in (other.partition(text) for other in shown):
        if found and not _VALUE_CHARACTER.search(before[-1:] + after[:1]):
            return True
    return False


def _middle(output: str, shown: Collection[str]) -> str:
    """Codex cuts the middle out of a long output, and the ends are already in the conversation."""
    first = output.partition("\n")[0]
    shown = [other for other in shown if len(other) < len(output) + _NOTICE_CHARS]
    if not any(first in other for other in shown):
        return output
    lines, known = output.split("\n"), {line for other in shown for line in other.split("\n")}
    new = [index for index, line in enumerate(lines) if line and line not in known]
    return "\n".join(lines[new[0] : new[-1] + 1]) if new else ""


def without_own_calls(script: str) -> str:
    """A script less its calls of our tool, or nothing if it calls no other."""
    if TOOL_NAME not in script:
        return script
    uses = list(_TOOL_USE.finditer(script))
    own = [use for use in uses if is_own_tool(use[1])]
    if own and len(own) == len(uses):
        return ""
    kept, done = [], 0
    for use in own:
        if use.start() >= done:
            kept.append(script[done : use.start()])
            done = _end_of_call(script, use.end())
    return "".join(kept) + script[done:]


def _end_of_call(script: str, start: int) -> int:
    if "(" not in script[start : start + 3]:  # After the name comes ( or "](, unless it is not called here.
        return start
    depth = 0
    for token in _CALL_TOKEN.finditer(script, script.index("(", start)):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if not depth:
            return token.end()
    return len(script)


def _streams(item: Fields) -> str:
    return "\n".join(filter(None, [string(item, "stdout"), string(item, "stderr")]))


def _text(value: object) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False) if value else ""
