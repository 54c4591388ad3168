"""The rollout that a call from Codex comes from."""

import json
import os
from contextlib import suppress
from pathlib import Path

from ...formats.fields import Fields, fields, string
from ..callers import PIN_THE_SERVER, attempts, cannot_tell, checked_id, tail
from .rollouts import base_of, rollouts_in_home


def find_caller(meta: Fields) -> Path | None:
    turn = meta.get("x-codex-turn-metadata")
    if isinstance(turn, str):
        with suppress(ValueError, RecursionError):
            turn = json.loads(turn)
    thread = checked_id(meta, "threadId") or checked_id(fields(turn), "thread_id")
    if not thread:
        return None
    call = checked_id(meta, "itemId") or checked_id(fields(turn), "turn_id")
    home = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")

    files: dict[str, Path] = {}
    for _ in attempts():
        files = {rollout.id: rollout.path for rollout in rollouts_in_home(home, thread) if rollout.thread == thread}
        holders = [path for path in files.values() if call and call.encode() in tail(path)]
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
