"""The files that Claude Code moves big results to. Their path is text from a tool, so only its last name is trusted."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...formats.fields import Fields, string
from ...limits import MAX_FILE_BYTES, MAX_MESSAGE_BYTES
from ..lines import logger

_NAME = re.compile(r"\w[\w.-]{0,200}")
"""toolu_01A2.txt, but nothing that leads out of a folder."""


class SideFiles:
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
