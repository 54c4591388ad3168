"""Codex's rollout files: finding them by id, and following a fork or a revert back to the past that it shares."""

import re
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from ...formats.fields import Fields, fields, string
from ...limits import MAX_MESSAGE_BYTES
from ..lines import first_records, logger, read_records

_FOLDERS = ("sessions", "archived_sessions")

_NAME = re.compile(r"rollout-(?:\d{4}-\d\d-\d\d(?:T\d\d-\d\d-\d\d)?-)?([^_]+)(?:_(.+))?\.jsonl(?:\.zst)?")
"""rollout-2026-01-15T10-00-00-THREAD.jsonl, or after a revert rollout-2026-01-15T10-00-00-THREAD_ROLLOUT.jsonl."""

_HEADER_LINES = 5
"""`session_meta` is the first record, unless blank or damaged lines precede it."""


class Rollout(NamedTuple):
    thread: str
    id: str
    path: Path


def rollouts_in_home(home: Path, thread: str = "") -> Iterator[Rollout]:
    pattern = f"**/rollout-*{thread}*" if thread else "**/rollout-*"
    return _rollouts(path for folder in _FOLDERS for path in (home / folder).glob(pattern))


def _rollouts(paths: Iterable[Path]) -> Iterator[Rollout]:
    for path in paths:
        name = _NAME.fullmatch(path.name)
        is_being_compressed = path.suffix == ".zst" and path.with_suffix("").exists()
        if name and not is_being_compressed:
            yield Rollout(thread=name[1], id=name[2] or name[1], path=path)


def base_of(path: Path) -> Fields:
    """Where the rollout's past is: in the rollout `thread_id`, up to an ordinal and a byte offset."""
    with closing(first_records(path, _HEADER_LINES, MAX_MESSAGE_BYTES)) as records:
        meta = next((record for record in records if record.get("type") == "session_meta"), {})
    return fields(fields(meta.get("payload")).get("history_base"))


def read_with_bases(path: Path) -> Iterator[Fields]:
    """The records that the rollout inherits, oldest first, and then its own."""
    for base, end in reversed(list(_bases(path))):
        ordinal, offset = end.get("end_ordinal_exclusive"), end.get("end_byte_offset")
        with closing(first_records(base, _HEADER_LINES)) as records:
            numbered = any("ordinal" in record for record in records)
        # Ordinals outlive a change of line ends, or a repaired line, and offsets do not.
        if isinstance(ordinal, int) and numbered:
            yield from _before(ordinal, read_records(base))
        else:
            yield from read_records(base, offset if isinstance(offset, int) else 0)
    yield from read_records(path)


def _before(end: int, records: Iterator[Fields]) -> Iterator[Fields]:
    is_past = False
    for record in records:  # To the end, where damaged lines are reported.
        ordinal = record.get("ordinal")
        if isinstance(ordinal, int) and ordinal >= end:
            is_past = True
        if not is_past:
            yield record


def _bases(path: Path) -> Iterator[tuple[Path, Fields]]:
    """Each rollout that this one continues, nearest first, with where its shared part ends."""
    nearby: dict[str, Path] = {}
    seen = {path.resolve()}
    while end := base_of(path):
        nearby = nearby or _nearby(path.absolute())
        base = nearby.get(string(end, "thread_id"))
        if base is None or base.resolve() in seen:
            logger.warning("%s: the rollout that it continues is missing; put that beside it to search its past", path)
            return
        seen.add(base.resolve())
        yield base, end
        path = base


def _nearby(path: Path) -> dict[str, Path]:
    """The rollouts in the same Codex home (HOME/sessions/YYYY/MM/DD) and beside this one, by id."""
    home = next((above.parent for above in path.parents[:4] if above.name in _FOLDERS), None)
    in_home = rollouts_in_home(home) if home else ()
    return {rollout.id: rollout.path for rollout in (*in_home, *_rollouts(path.parent.glob("rollout-*")))}
