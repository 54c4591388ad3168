"""The transcript that a call from Claude Code comes from."""

import os
from collections.abc import Iterator
from heapq import nlargest
from pathlib import Path

from ...chat.own import is_own_tool
from ...formats.fields import Fields, fields, string
from ..callers import PIN_THE_SERVER, attempts, cannot_tell, checked_id, tail
from ..lines import parse_line
from .content import blocks

_RECENT_FILES = 100
"""So many of the transcripts written last are looked through for a call's id."""


def find_caller(meta: Fields) -> Path | None:
    """The session id is fixed when the server starts and is stale after `/clear`, so it is only a first guess."""
    call = checked_id(meta, "claudecode/toolUseId")
    session = checked_id(os.environ, "CLAUDE_CODE_SESSION_ID")
    if not call and not session:
        return None
    projects = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude") / "projects"
    tried: set[tuple[Path, tuple[int, int]]] = set()

    def is_caller(path: Path) -> bool:
        state = path, _version(path)
        if state in tried:  # It has not changed since.
            return False
        tried.add(state)
        return _holds_call(path, call) if call else _awaits_search(path)

    for _ in attempts():
        holders = list(filter(is_caller, projects.glob(f"*/{session}.jsonl"))) if session else []
        if call and not holders:
            everyone = [*projects.glob("*/*.jsonl"), *projects.glob("*/*/subagents/**/agent-*.jsonl")]
            holders = list(filter(is_caller, nlargest(_RECENT_FILES, everyone, key=_version)))
        if len(holders) == 1:
            return holders[0]
        if holders:
            raise cannot_tell(f"several Claude Code transcripts hold this call; {PIN_THE_SERVER}")
    raise cannot_tell(
        f"no Claude Code transcript in {projects} holds this call yet; try again. If they are kept elsewhere, "
        f"give this server CLAUDE_CONFIG_DIR, or {PIN_THE_SERVER}"
    )


def _holds_call(path: Path, call: str) -> bool:
    end = tail(path)
    if call.encode() not in end:
        return False
    lines = [line for line in end.splitlines() if call.encode() in line]
    return any(block.get("type") == "tool_use" and block.get("id") == call for block in _newest_blocks(path, lines))


def _awaits_search(path: Path) -> bool:
    """With no call id: whether the agent's last act here was to call our tool, which has not yet answered."""
    answered = set()
    for block in _newest_blocks(path, tail(path).splitlines()):
        if block.get("type") == "tool_result":
            answered.add(string(block, "tool_use_id"))
        elif block.get("type") != "tool_use":
            break
        elif is_own_tool(string(block, "name")):
            return string(block, "id") not in answered
    return False


def _newest_blocks(path: Path, lines: list[bytes]) -> Iterator[Fields]:
    """Newest first, and of this transcript's own agent alone: a parent's file may quote its subagents' calls."""
    is_subagent = path.name.startswith("agent-")
    for line in reversed(lines):
        records, _ = parse_line(line)
        for record in reversed(records):
            if "message" in record and (is_subagent or record.get("isSidechain") is not True):
                yield from reversed(blocks(fields(record["message"]).get("content")))


def _version(path: Path) -> tuple[int, int]:
    try:
        status = path.stat()
    except OSError:  # Old transcripts are deleted at any moment.
        return 0, 0
    return status.st_mtime_ns, status.st_size
