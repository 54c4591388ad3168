"""What one record of a Claude Code transcript says, without what the host added to it."""

import re
from collections.abc import Callable
from typing import Literal, TypeAlias

from ...chat.messages import Attachment, Part, Text, ToolCall, ToolResult
from ...chat.own import is_own_tool
from ...formats.attachments import joined_text
from ...formats.blocks import Compaction, read_content, read_result, words
from ...formats.fields import Fields, fields, string

SideFile: TypeAlias = Callable[[Fields, str], str | None]


Kind: TypeAlias = Literal["prompt", "command", "reply", "call", "boundary", "summary", "other"]
"""A record's part in the conversation. A command is also its output, or a notice: the model may not answer it."""

Content: TypeAlias = tuple[Kind, str, list[Part]]
"""A record's kind, role and parts."""

_NOTHING: Content = ("other", "", [])

_INJECTED = (
    "[Request interrupted by user",
    "<local-command-caveat>",
    "<ide_opened_file>",
    "<user-prompt-submit-hook>",
    "<session-start-hook>",
)
_COMMANDS = ("<command-name>", "<command-message>", "<bash-input>")
_OUTPUTS = {
    "<local-command-stdout>": "command",
    "<local-command-stderr>": "command",
    "<bash-stdout>": "Bash",
    "<bash-stderr>": "Bash",
    "<task-notification>": "task-notification",
}
_TAGS = re.compile(r"<command-message>[^<]*|</?(?:command|local-command|bash)-[a-z]+>")
_REMINDER, _REMINDER_END = "<system-reminder>", "</system-reminder>"


class ContentReader:
    """Reads records in the file's order, because a result is named after its call."""

    def __init__(self, side_file: SideFile) -> None:
        self._side_file = side_file
        self._tools: dict[str | None, str] = {}

    def read(self, record: Fields, *, after_prompt: bool) -> Content:
        match record.get("type"):
            case "assistant":
                return self._reply(record)
            case "user" if record.get("isCompactSummary"):
                return "summary", "", []
            case "user":
                return self._input(record, fields(record.get("message")).get("content"))
            case "system" if record.get("subtype") == "compact_boundary":
                return "boundary", "", []
            case "system" if record.get("subtype") == "local_command":
                return "command", *spoken(string(record, "content"))[1:]
            case "attachment":
                attached = fields(record.get("attachment"))
                if attached.get("type") == "queued_command":
                    return "other", *self._input(attached, attached.get("prompt"))[1:]
                # A file that follows no prompt was put back by the host after a compaction.
                if attached.get("type") == "file" and after_prompt:
                    text = string(fields(fields(attached.get("content")).get("file")), "content")
                    return "other", "user", [Attachment("text/plain", name=string(attached, "filename"), text=text)]
        return _NOTHING

    def _reply(self, record: Fields) -> Content:
        message = fields(record.get("message"))
        if message.get("model") == "<synthetic>" or record.get("isApiErrorMessage"):
            return _NOTHING
        kind: Kind = "reply"
        parts: list[Part] = []
        for block in _blocks(message.get("content")):
            match block.get("type"):
                case "tool_use":
                    call = ToolCall(string(block, "name"), block.get("input"), call_id=string(block, "id") or None)
                    kind, self._tools[call.call_id] = "call", call.name
                    parts.append(call)
                case "text":
                    parts += words(string(block, "text"))
                case other if other != "thinking":
                    parts += _parts(block)
        return kind, "assistant", parts

    def _input(self, record: Fields, content: object) -> Content:
        kinds, roles, parts = set(), set(), []
        kind: Kind
        for block in _blocks(content):
            if block.get("type") == "tool_result":
                kind, role, found = "other", "tool", self._result(record, block)
            elif record.get("isMeta"):
                continue
            elif block.get("type") == "text":
                kind, role, found = spoken(string(block, "text"))
            else:
                kind, role, found = "prompt", "user", _parts(block)
            if found:
                kinds.add(kind)
                roles.add(role)
                parts += found
        if not parts:
            return _NOTHING
        # Words beside a result continue its turn.
        kind = "other" if "other" in kinds else "prompt" if "prompt" in kinds else "command"
        return kind, "user" if "user" in roles else "tool", parts

    def _result(self, record: Fields, block: Fields) -> list[Part]:
        key = string(block, "tool_use_id") or None
        name, failed = self._tools.get(key, ""), block.get("is_error") is True
        content = block.get("content")
        files: list[Part] = []
        if not isinstance(content, str):
            result, *files = read_result(name, content, key)
            content = result.content if isinstance(result, ToolResult) else ""
        if isinstance(content, str):
            if content.startswith("<persisted-output>") and not is_own_tool(name):
                content = self._moved(record, content)
            content = _without_reminders(content)
        return [ToolResult(name, content, call_id=key, is_error=failed), *files]

    def _moved(self, record: Fields, preview: str) -> str:
        """A big result: from its side file, else from the record's structured copy, else only its preview."""
        path = preview.partition("saved to: ")[2].partition("\n")[0].strip()
        if text := self._side_file(record, path.replace("\\", "/").rpartition("/")[2]):
            return text
        copy = fields(record.get("toolUseResult"))
        return max(preview, f"{string(copy, 'stdout')}\n{string(copy, 'stderr')}".strip(), key=len)


def spoken(text: str) -> Content:
    """Text in the user's role: a prompt, a command, a command's output, or the host's own words."""
    text = _without_reminders(text).strip()
    if not text or text.startswith(_INJECTED):
        return _NOTHING
    if text.startswith(_COMMANDS):
        return "command", "user", [Text(" ".join(filter(None, map(str.strip, _TAGS.split(text)))))]
    if tool := _OUTPUTS.get(text[: text.find(">", 0, 30) + 1]):
        return "command", "tool", [ToolResult(tool, _TAGS.sub("\n", text).strip())]
    return "prompt", "user", [Text(text)]


def text_of(record: Fields) -> str:
    """A prompt's words as the queue logs them."""
    content = fields(record.get("attachment")).get("prompt") or fields(record.get("message")).get("content")
    return content if isinstance(content, str) else joined_text(content)


def _blocks(content: object) -> list[Fields]:
    if isinstance(content, list):
        return [block for block in content if isinstance(block, dict)]
    return [{"type": "text", "text": content}]


def _parts(block: Fields) -> list[Part]:
    return [piece for piece in read_content(block) if not isinstance(piece, Compaction)]


def _without_reminders(text: str) -> str:
    """A reminder begins or ends a line. Tags in the middle of one are the text's own, as in source code."""
    if "<" not in text:  # Much quicker to look for.
        return text
    kept, done, end = [], 0, 0
    while (start := text.find(_REMINDER, end)) >= 0 and (end := text.find(_REMINDER_END, start)) >= 0:
        start = text.rfind(_REMINDER, start, end)
        end += len(_REMINDER_END)
        if text[start - 1 : start] in ("", "\n") or text[end : end + 1] in ("", "\n"):
            kept.append(text[done:start])
            done = end
    return "".join([*kept, text[done:]]) if kept else text
