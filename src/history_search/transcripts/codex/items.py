"""What one `response_item` says, without what the host added, and which parts a compaction kept in view."""

import re
from collections.abc import Iterable, Iterator

from ...chat.messages import Id, Message, Part, Text, ToolCall, ToolResult
from ...formats.blocks import words
from ...formats.entry import Compaction
from ...formats.fields import Fields, fields, listed, string
from ...formats.responses import read_item
from ..parts import block_parts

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
    if kind == "agent_message" or (kind == "message" and role == "assistant"):
        return "assistant", [part for block in _blocks(item) for part in _parts(block)]
    if kind == "message" and role == "user":
        parts = list(_user_parts(item))
        only_reports = all(isinstance(part, ToolResult) for part in parts)
        return ("tool" if only_reports else "user"), parts
    # Calls, and outputs of plain text, are most of a rollout, and go the short way.
    if kind in ("function_call", "custom_tool_call"):
        arguments = item.get("arguments", item.get("input"))
        return "assistant", [ToolCall(string(item, "name"), arguments, call_id=string(item, "call_id") or None)]
    if kind in ("function_call_output", "custom_tool_call_output"):
        text = _plain_text(item.get("output"))
        if text is not None:
            return "tool", [ToolResult(string(item, "name"), text, call_id=string(item, "call_id") or None)]
    role, pieces = read_item(item) or ("", [])
    return role, [piece for piece in pieces if not isinstance(piece, Compaction)]


def _plain_text(output: object) -> str | None:
    """The output, unless it holds something besides text."""
    if isinstance(output, str):
        return output
    if not isinstance(output, list):
        return None
    texts = [block.get("text") for block in output if isinstance(block, dict)]
    strings = [text for text in texts if isinstance(text, str)]
    return "\n".join(strings) if len(strings) == len(output) else None


def _blocks(item: Fields) -> list[object]:
    content = item.get("content")
    return content if isinstance(content, list) else [content]


def _parts(block: object) -> Iterable[Part]:
    if isinstance(block, dict) and block.get("type") in ("input_text", "output_text"):
        return words(string(block, "text"))  # Nearly all of them, so they go the short way.
    return block_parts(block)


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


def kept_in_view(hidden: list[Message], replacement: object) -> dict[Id, list[int] | None]:
    """What stays in view of the messages before a compaction, given the new context that it lists, if any."""
    if isinstance(replacement, list):
        return dict(_repeated(hidden, replacement))
    return dict(_newest_prompts(hidden))


def _repeated(hidden: list[Message], replacement: list[object]) -> Iterator[tuple[Id, list[int] | None]]:
    """The parts that the new context repeats whole. A clipped copy leaves its original hidden."""
    in_view = {_key(role, part) for role, parts in map(role_and_parts, map(fields, replacement)) for part in parts}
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
