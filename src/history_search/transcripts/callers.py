"""Which transcript an MCP call comes from. Only the call's own ids decide; never which file is the newest."""

import json
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from heapq import nlargest
from pathlib import Path

from ..chat.own import is_own_tool
from ..errors import NotFound
from ..formats.fields import Fields, fields, listed, string
from .codex.rollouts import FOLDERS, base_of, rollouts

PATIENCE = 5.0
"""Seconds to wait for a call to reach its transcript: hosts write in the background."""

_ID = re.compile(r"[A-Za-z0-9_-]{1,200}")
_TAIL_BYTES = 4 * 2**20
"""A call in progress is among the last records of its transcript."""

_RECENT_FILES = 100
"""So many of the transcripts written last are looked through for a call's id."""

_PIN = "start the server with `--source FILE` (and `--chat ID` for a database)"


def calling_transcript(meta: Fields) -> Path:
    """The transcript of the call with this `_meta`, once it holds the call. Raises NotFound, with the cure."""
    turn = meta.get("x-codex-turn-metadata")
    if isinstance(turn, str):
        with suppress(ValueError, RecursionError):
            turn = json.loads(turn)
    if thread := _id(meta, "threadId") or _id(fields(turn), "thread_id"):
        return _codex(thread, _id(meta, "itemId") or _id(fields(turn), "turn_id"))
    call, session = _id(meta, "claudecode/toolUseId"), _id(os.environ, "CLAUDE_CODE_SESSION_ID")
    if call or session:
        return _claude_code(call, session)
    raise _cannot_tell(f"the host sent no id of it; {_PIN}")


def _cannot_tell(why: str) -> NotFound:
    return NotFound(f"cannot tell which chat is calling: {why}")


def _id(source: Fields, key: str) -> str:
    value = string(source, key)
    if value and not _ID.fullmatch(value):
        raise _cannot_tell(f"the host sent a {key} that is no id; {_PIN}")
    return value


def _codex(thread: str, call: str) -> Path:
    home = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")
    files: dict[str, Path] = {}
    for _ in _tries():
        found = rollouts((home / name for name in FOLDERS), f"**/rollout-*{thread}*")
        files = {rollout: path for owner, rollout, path in found if owner == thread}
        holders = [path for path in files.values() if call and call.encode() in _tail(path)]
        if len(holders) == 1:
            return holders[0]
        if files and not call:
            break
    # The thread is certain even so. A revert leaves it several files, and the live one is no other's base.
    bases = {string(base_of(path), "thread_id") for path in files.values()}
    live = [path for rollout, path in files.items() if rollout not in bases]
    if len(live) == 1:
        return live[0]
    if files:
        raise _cannot_tell(f"this Codex thread has several rollouts, and none holds this call; try again, or {_PIN}")
    raise _cannot_tell(
        f"this Codex thread has no rollout in {home}; if Codex has another home, add "
        f'`env_vars = ["CODEX_HOME"]` to this server in config.toml, or {_PIN}'
    )


def _claude_code(call: str, session: str) -> Path:
    """The session id is fixed when the server starts and is stale after `/clear`, so it is only a first guess."""
    projects = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude") / "projects"
    holds = _when_changed(lambda path: _holds_call(path, call) if call else _awaits_search(path))
    for _ in _tries():
        holders = [path for path in projects.glob(f"*/{session}.jsonl") if holds(path)] if session else []
        if call and not holders:
            everyone = [*projects.glob("*/*.jsonl"), *projects.glob("*/*/subagents/**/agent-*.jsonl")]
            holders = list(filter(holds, nlargest(_RECENT_FILES, everyone, key=_version)))
        if len(holders) == 1:
            return holders[0]
        if holders:
            raise _cannot_tell(f"several Claude Code transcripts hold this call; {_PIN}")
    raise _cannot_tell(
        f"no Claude Code transcript in {projects} holds this call yet; try again. If they are kept elsewhere, "
        f"give this server CLAUDE_CONFIG_DIR, or {_PIN}"
    )


def _holds_call(path: Path, call: str) -> bool:
    """Made by this transcript's own agent: a parent's progress records quote its subagents' calls."""
    tail = _tail(path)
    lines = (line for line in tail.splitlines() if call.encode() in line) if call.encode() in tail else ()
    return any(block.get("type") == "tool_use" and block.get("id") == call for block in _own_blocks(path, lines))


def _awaits_search(path: Path) -> bool:
    """With no call id: whether the agent's last act here was to call our tool, which has not yet answered."""
    answered = set()
    for block in _own_blocks(path, reversed(_tail(path).splitlines())):
        if block.get("type") == "tool_result":
            answered.add(string(block, "tool_use_id"))
        elif block.get("type") != "tool_use":
            break
        elif is_own_tool(string(block, "name")):
            return string(block, "id") not in answered
    return False


def _own_blocks(path: Path, lines: Iterable[bytes]) -> Iterator[Fields]:
    for line in lines:
        try:
            record = fields(json.loads(line))
        except (ValueError, RecursionError):
            continue
        if record.get("isSidechain") is not True or path.name.startswith("agent-"):
            content = fields(record.get("message")).get("content")
            yield from [{}] if isinstance(content, str) else map(fields, reversed(listed(content)))


def _tries() -> Iterator[None]:
    deadline, pause = time.monotonic() + PATIENCE, 0.02
    yield
    while time.monotonic() < deadline:
        time.sleep(pause := min(pause * 1.5, 0.25))
        yield


def _when_changed(test: Callable[[Path], bool]) -> Callable[[Path], bool]:
    """The test, failing at once for a file that has not changed since it was last tried."""
    tried: dict[Path, tuple[int, int]] = {}

    def retest(path: Path) -> bool:
        before, tried[path] = tried.get(path), _version(path)
        return before != tried[path] and test(path)

    return retest


def _version(path: Path) -> tuple[int, int]:
    try:
        found = path.stat()
    except OSError:  # Old transcripts are deleted at any moment.
        return 0, 0
    return found.st_mtime_ns, found.st_size


def _tail(path: Path) -> bytes:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
                return file.read(_TAIL_BYTES)
    return b""
