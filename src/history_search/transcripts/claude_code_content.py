"""What one record of a Claude Code transcript says, without what the host added to it."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Literal, NamedTuple, TypeAlias

from ..chat.messages import Attachment, Part, Text, ToolResult
from ..formats.blocks import read_content, read_result
from ..formats.entry import joined_text, parts_of
from ..formats.fields import Fields, fields, logger, string
from ..limits import MAX_FILE_BYTES, MAX_MESSAGE_BYTES

SideFile: TypeAlias = Callable[[Fields, str], str | None]

Kind: TypeAlias = Literal["prompt", "command", "reply", "call", "boundary", "summary", "other"]
"""A record's part in the conversation. A command is also its output, or a notice: the model may not answer it."""


class Content(NamedTuple):
    kind: Kind
    role: str
    parts: list[Part]


_NOTHING = Content("other", "", [])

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
"""<command-args> and its like. What <command-message> holds only repeats the command's name."""

_SENDERS = ("channel", "peer")
"""A message that a server pushed or another session sent. It is marked as the host's own, and is not the user's."""

_REMINDER = re.compile(
    r"""<system-reminder> (?P<begins_line> (?<![^\n]<system-reminder>) )?
        (?: [^<]++ | <(?!/?system-reminder>) )*+
        </system-reminder> (?(begins_line) | (?![^\n]) )
    """,
    re.VERBOSE,
)
"""It begins or ends a line. Tags in the middle of one, or never closed, are the text's own, as in source code."""


def read_record(record: Fields, side_file: SideFile, *, after_prompt: bool) -> Content:
    match record.get("type"):
        case "assistant":
            return _reply(record)
        case "user" if record.get("isCompactSummary"):
            return Content("summary", "", [])
        case "user":
            return _input(record, fields(record.get("message")).get("content"), side_file)
        case "system" if record.get("subtype") == "compact_boundary":
            return Content("boundary", "", [])
        case "system" if record.get("subtype") == "local_command":
            return spoken(string(record, "content"))._replace(kind="command")
        case "attachment":
            attached = fields(record.get("attachment"))
            if attached.get("type") == "queued_command":
                return _input(attached, attached.get("prompt"), side_file)._replace(kind="other")
            # A file that follows no prompt was put back by the host after a compaction.
            if attached.get("type") == "file" and after_prompt:
                text = string(fields(fields(attached.get("content")).get("file")), "content")
                return Content(
                    "other", "user", [Attachment("text/plain", name=string(attached, "filename"), text=text)]
                )
    return _NOTHING


def _reply(record: Fields) -> Content:
    message = fields(record.get("message"))
    if message.get("model") == "<synthetic>" or record.get("isApiErrorMessage"):
        return _NOTHING
    said = [block for block in blocks(message.get("content")) if block.get("type") != "thinking"]
    is_call = any(block.get("type") == "tool_use" for block in said)
    return Content("call" if is_call else "reply", "assistant", parts_of(read_content(said)))


def _input(record: Fields, content: object, side_file: SideFile) -> Content:
    """A record in the user's role. Tools' results come in it too."""
    origin = string(fields(record.get("origin")), "kind")
    found = []
    for block in blocks(content):
        if block.get("type") == "tool_result":
            found.append(Content("other", "tool", _result(record, block, side_file)))
        elif origin in _SENDERS and block.get("type") == "text":
            found.append(Content("prompt", "tool", [ToolResult(origin, string(block, "text"))]))
        elif record.get("isMeta") or record.get("isSynthetic"):  # The second is its name in `stream-json`.
            continue
        elif block.get("type") == "text":
            found.append(spoken(string(block, "text")))
        else:
            found.append(Content("prompt", "user", parts_of(read_content(block))))
    found = [one for one in found if one.parts]
    if len(found) <= 1:
        return found[0] if found else _NOTHING
    # Words beside a result continue its turn, and a prompt beside a command opens one.
    kind = min((one.kind for one in found), key=("other", "prompt", "command").index)
    role = "user" if any(one.role == "user" for one in found) else "tool"
    return Content(kind, role, [part for one in found for part in one.parts])


def _result(record: Fields, block: Fields, side_file: SideFile) -> list[Part]:
    """With no name yet: that is its call's."""
    call_id, content = string(block, "tool_use_id") or None, block.get("content")
    files: list[Part] = []
    if not isinstance(content, str):
        result, *files = parts_of(read_result("", content, call_id))
        content = result.content if isinstance(result, ToolResult) else ""
    if isinstance(content, str):
        if content.startswith("<persisted-output>"):
            content = _moved_result(record, content, side_file)
        content = _without_reminders(content)
    return [ToolResult("", content, call_id=call_id, is_error=block.get("is_error") is True), *files]


def _moved_result(record: Fields, preview: str, side_file: SideFile) -> str:
    """A big result: from its side file, else from the record's structured copy, else only its preview."""
    path = preview.partition("saved to: ")[2].partition("\n")[0].strip()
    if text := side_file(record, PureWindowsPath(path).name):  # That class knows both kinds of slash.
        return text
    copy = fields(record.get("toolUseResult"))
    return max(preview, f"{string(copy, 'stdout')}\n{string(copy, 'stderr')}".strip(), key=len)


def spoken(text: str) -> Content:
    """Text in the user's role: a prompt, a command, a command's output, or the host's own words."""
    text = _without_reminders(text).strip()
    if not text or text.startswith(_INJECTED):
        return _NOTHING
    if text.startswith(_COMMANDS):
        pieces = [piece.strip() for piece in _TAGS.split(text)]
        return Content("command", "user", [Text(" ".join(filter(None, pieces)))])
    for tag, tool in _OUTPUTS.items():
        if text.startswith(tag):
            return Content("command", "tool", [ToolResult(tool, _TAGS.sub("\n", text).strip())])
    return Content("prompt", "user", [Text(text)])


def text_of(record: Fields) -> str:
    """A prompt's words as the queue logs them."""
    content = fields(record.get("attachment")).get("prompt") or fields(record.get("message")).get("content")
    return content if isinstance(content, str) else joined_text(content)


def blocks(content: object) -> list[Fields]:
    if isinstance(content, list):
        return [block for block in content if isinstance(block, dict)]
    return [{"type": "text", "text": content}]


def _without_reminders(text: str) -> str:
    return _REMINDER.sub("", text) if "<" in text else text  # One character is much quicker to look for.


_NAME = re.compile(r"\w[\w.-]{0,200}")
"""toolu_01A2.txt, but nothing that leads out of a folder."""


class SideFiles:
    """The files that big results are moved to. Their path is text from a tool, so only its last name is trusted."""

    def __init__(self, transcript: Path) -> None:
        self._transcript = transcript.resolve()
        self._bytes_left = MAX_FILE_BYTES

    def read(self, record: Fields, name: str) -> str | None:
        if not _NAME.fullmatch(name):
            return None
        for folder in self._folders(record):
            with suppress(OSError, RuntimeError):  # RuntimeError: a loop of links.
                path = (folder / name).resolve()
                if path.parent == folder and path.is_file():
                    return self._text(path)
        return None

    def _folders(self, record: Fields) -> Iterator[Path]:
        """The session's folder stands beside its transcript, and around those of its subagents."""
        path = self._transcript
        yield path.with_name(path.name.removesuffix(".jsonl") or path.name) / "tool-results"
        yield from (above.with_name("tool-results") for above in path.parents[:3] if above.name == "subagents")
        if _NAME.fullmatch(session := string(record, "sessionId")):
            yield path.with_name(session) / "tool-results"

    def _text(self, path: Path) -> str | None:
        size = path.stat().st_size
        if size > min(MAX_MESSAGE_BYTES, self._bytes_left):
            logger.warning("%s: skipped, past the size limit; only its preview is searched", path)
            return None
        self._bytes_left -= size
        return path.read_bytes().decode("utf-8-sig", "replace")
