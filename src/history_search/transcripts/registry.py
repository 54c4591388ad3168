"""Claude Code and Codex transcripts, read in place with the files that they refer to."""

import gc
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from ..chat.messages import Branch
from ..errors import InvalidInput
from ..formats.fields import Fields, string
from ..limits import MAX_FILE_BYTES, MAX_MESSAGE_BYTES
from .claude_code.records import from_claude_code, is_claude_code
from .codex.records import from_codex, is_codex
from .codex.rollouts import read_with_bases
from .lines import first_records, logger, read_records

_LINES_TO_TELL = 200
"""A transcript can open with many titles and other records of unknown types."""

_NAME = re.compile(r"\w[\w.-]{0,200}")


def is_transcript(path: Path) -> bool:
    """Whether the file's content is a Claude Code or Codex transcript."""
    return _first_known(path) is not None


def read_transcript(path: Path) -> Branch:
    """The live branch, and what compaction hid of it. Damaged lines are logged and skipped."""
    record = _first_known(path)
    if record is None:
        raise InvalidInput(f"{path} is not a Claude Code or Codex transcript; check the path")
    with _collector_paused():
        if is_codex(record):
            return from_codex(read_with_bases(path))
        return from_claude_code(read_records(path), _SideFiles(path).read)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Reading makes a million objects and no cycle, so the collector would only walk them again and again."""
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()


def _first_known(path: Path) -> Fields | None:
    with closing(first_records(path, _LINES_TO_TELL)) as records:
        return next((record for record in records if is_codex(record) or is_claude_code(record)), None)


class _SideFiles:
    """Claude Code's big results. Their path is text from a tool, so only its last name is trusted."""

    def __init__(self, transcript: Path) -> None:
        self._transcript = transcript.resolve()
        self._room = MAX_FILE_BYTES

    def read(self, record: Fields, name: str) -> str | None:
        for folder in self._folders(record) if _NAME.fullmatch(name) else ():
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
        if size > min(MAX_MESSAGE_BYTES, self._room):
            logger.warning("%s: skipped, past the size limit; only its preview is searched", path)
            return None
        self._room -= size
        return path.read_bytes().decode("utf-8-sig", "replace")
