"""Codex's rollout files: finding them by id, and following a fork or a revert back to the past that it shares."""

import re
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

from ...formats.fields import Fields, fields, string
from ...limits import MAX_MESSAGE_BYTES
from ..lines import first_records, logger, read_records

FOLDERS = ("sessions", "archived_sessions")

_NAME = re.compile(r"rollout-(?:\d{4}-\d\d-\d\d(?:T\d\d-\d\d-\d\d)?-)?([^_]+)(?:_(.+))?\.jsonl(?:\.zst)?")
"""The time, the thread's id and, after a revert, the rollout's own id."""


def rollouts(folders: Iterable[Path], pattern: str = "**/rollout-*") -> Iterator[tuple[str, str, Path]]:
    """Each file's thread id, rollout id and path. Of a file that is being compressed, only the plain one."""
    for folder in folders:
        for path in folder.glob(pattern):
            if (name := _NAME.fullmatch(path.name)) and not (path.suffix == ".zst" and path.with_suffix("").exists()):
                yield name[1], name[2] or name[1], path


def base_of(path: Path) -> Fields:
    """Where the rollout's past is: in the rollout `thread_id`, up to an ordinal and a byte offset."""
    with closing(first_records(path, 5, MAX_MESSAGE_BYTES)) as records:
        meta = next((record for record in records if record.get("type") == "session_meta"), {})
    return fields(fields(meta.get("payload")).get("history_base"))


def read_with_bases(path: Path) -> Iterator[Fields]:
    """The records that the rollout inherits, oldest first, and then its own."""
    for base, end in reversed(list(_bases(path))):
        ordinal, offset = end.get("end_ordinal_exclusive"), end.get("end_byte_offset")
        with closing(first_records(base, 5)) as records:
            numbered = any("ordinal" in record for record in records)
        # Ordinals outlive a change of line ends, or a repaired line, and offsets do not.
        if isinstance(ordinal, int) and numbered:
            yield from _before(ordinal, read_records(base))
        else:
            yield from read_records(base, offset if isinstance(offset, int) else 0)
    yield from read_records(path)


def _before(end: int, records: Iterator[Fields]) -> Iterator[Fields]:
    past = False
    for record in records:  # To the end, where damaged lines are reported.
        past = past or (isinstance(ordinal := record.get("ordinal"), int) and ordinal >= end)
        if not past:
            yield record


def _bases(path: Path) -> Iterator[tuple[Path, Fields]]:
    near, seen = None, {path.resolve()}
    while end := base_of(path):
        near = near or _near(path.absolute())
        base = near.get(string(end, "thread_id"))
        if base is None or base.resolve() in seen:
            logger.warning("%s: the rollout that it continues is missing; put that beside it to search its past", path)
            return
        seen.add(base.resolve())
        yield (path := base), end


def _near(path: Path) -> dict[str, Path]:
    """The rollouts beside this one and in the same Codex home, by rollout id."""
    homes = [above.parent for above in path.parents[:4] if above.name in FOLDERS]
    found = [*rollouts(home / name for home in homes[:1] for name in FOLDERS), *rollouts([path.parent], "rollout-*")]
    return {rollout: file for _, rollout, file in found}
