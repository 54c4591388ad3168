"""Help in finding the transcript that an MCP call comes from. The call's ids decide, never which file is newest."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ..errors import NotFound
from ..formats.fields import Fields, string

WAIT_SECONDS = 5.0
"""How long a call may take to reach its transcript: hosts write in the background."""

PIN_THE_SERVER = "start the server with `--source FILE` (and `--chat ID` for a database)"

_ID = re.compile(r"[A-Za-z0-9_-]{1,200}")
"""toolu_01A2, or a UUID. It goes into a glob pattern, so it may hold no slash or star."""

_TAIL_BYTES = 4 * 2**20
"""A call in progress is among the last records of its transcript."""


def cannot_tell(why: str) -> NotFound:
    return NotFound(f"cannot tell which chat is calling: {why}")


def checked_id(source: Fields, key: str) -> str:
    """The id under this key, or "" if there is none."""
    value = string(source, key)
    if value and not _ID.fullmatch(value):
        raise cannot_tell(f"the host sent a {key} that is no id; {PIN_THE_SERVER}")
    return value


def attempts() -> Iterator[None]:
    """Yields at once, and then after growing pauses until the time is up."""
    deadline = time.monotonic() + WAIT_SECONDS
    pause = 0.03
    yield
    while time.monotonic() < deadline:
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)
        yield


def tail(path: Path) -> bytes:
    """The end of the file. Nothing if it is gone: old transcripts are deleted at any moment."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
                return file.read(_TAIL_BYTES)
    return b""
