"""The transcript that an MCP call comes from. The call's ids decide, never which file is newest.

A finder raises `cannot_tell(…)` if the call is its agent's and the ids do not single out one file.
"""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from heapq import nlargest
from pathlib import Path

from ..chat.identity import is_own_tool
from ..errors import NotFound
from ..formats.fields import Fields, fields, from_json, string
from .claude_code_content import blocks
from .codex import base_of, rollouts_in_home
from .lines import parse_line

WAIT_SECONDS = 5.0
"""How long a call may take to reach its transcript: hosts write in the background."""

PIN_THE_SERVER = "start the server with `--source FILE` (and `--chat ID` for a database)"

_ID = re.compile(r"[A-Za-z0-9_-]{1,200}")
"""toolu_01A2, or a UUID. It goes into a glob pattern, so it may hold no slash or star."""

_TAIL_BYTES = 4 * 2**20
"""A call in progress is among the last records of its transcript."""


def cannot_tell(why: str) -> NotFound:
    return NotFound(f"cannot tell which chat is calling: {why}")


def _checked_id(source: Fields, key: str) -> str:
    """The id under this key, or "" if there is none."""
    value = string(source, key)
    if value and not _ID.fullmatch(value):
        raise cannot_tell(f"the host sent a {key} that is no id; {PIN_THE_SERVER}")
    return value


def _attempts() -> Iterator[None]:
    """Yields at once, and then after growing pauses until the time is up."""
    deadline = time.monotonic() + WAIT_SECONDS
    pause = 0.03
    yield
    while time.monotonic() < deadline:
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)
        yield


def _tail(path: Path) -> bytes:
    """The end of the file. Nothing if it is gone: old transcripts are deleted at any moment."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
                return file.read(_TAIL_BYTES)
    return b""


# Claude Code

_RECENT_FILES = 100
"""So many of the transcripts written last are looked through for a call's id."""


def find_claude_transcript(meta: Fields) -> Path | None:
    """The session id is fixed when the server starts and is stale after `/clear`, so it is only a first guess."""
    call = _checked_id(meta, "claudecode/toolUseId")
    session = _checked_id(os.environ, "CLAUDE_CODE_SESSION_ID")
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

    for _ in _attempts():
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
    end = _tail(path)
    if call.encode() not in end:
        return False
    lines = [line for line in end.splitlines() if call.encode() in line]
    return any(block.get("type") == "tool_use" and block.get("id") == call for block in _newest_blocks(path, lines))


def _awaits_search(path: Path) -> bool:
    """With no call id: whether the agent's last act here was to call our tool, which has not yet answered."""
    answered = set()
    for block in _newest_blocks(path, _tail(path).splitlines()):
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
        for record in reversed(parse_line(line)):
            if "message" in record and (is_subagent or record.get("isSidechain") is not True):
                yield from reversed(blocks(fields(record["message"]).get("content")))


def _version(path: Path) -> tuple[int, int]:
    try:
        status = path.stat()
    except OSError:  # Old transcripts are deleted at any moment.
        return 0, 0
    return status.st_mtime_ns, status.st_size


# Codex


def find_codex_rollout(meta: Fields) -> Path | None:
    turn = fields(from_json(meta.get("x-codex-turn-metadata")))
    thread = _checked_id(meta, "threadId") or _checked_id(turn, "thread_id")
    if not thread:
        return None
    call = _checked_id(meta, "itemId") or _checked_id(turn, "turn_id")
    home = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")

    files: dict[str, Path] = {}
    for _ in _attempts():
        files = rollouts_in_home(home, thread)
        holders = [path for path in files.values() if call and call.encode() in _tail(path)]
        if len(holders) == 1:
            return holders[0]
        if files and not call:
            break
    if not files:
        raise cannot_tell(
            f"this Codex thread has no rollout in {home}; if Codex has another home, add "
            f'`env_vars = ["CODEX_HOME"]` to this server in config.toml, or {PIN_THE_SERVER}'
        )
    return _live_rollout(files)


def _live_rollout(files: dict[str, Path]) -> Path:
    """A revert leaves a thread several files, and the live one is no other's base."""
    bases = {string(base_of(path), "thread_id") for path in files.values()}
    live = [path for id, path in files.items() if id not in bases]
    if len(live) != 1:
        raise cannot_tell(
            f"this Codex thread has several rollouts, and none holds this call; try again, or {PIN_THE_SERVER}"
        )
    return live[0]
