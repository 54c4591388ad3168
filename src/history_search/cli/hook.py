"""`history-search hook`"""

import json
import os
import threading
from contextlib import suppress

import click

from ..tool.coding_agents import REMINDERS

_INPUT_SECONDS = 0.5
"""Hosts send their event at once. One that leaves the pipe open must not hold up its own turn."""

_MAX_CHUNKS = 256
"""Of 64 KiB each. An event is a few hundred bytes, and endless input must not fill the memory."""


# Nothing here may be a usage error: hosts take its exit code, 2, as an order to stop.
@click.command(
    short_help="Remind a coding agent of the search after a compaction.",
    context_settings={"ignore_unknown_options": True, "allow_extra_args": True},
)
@click.option("--lang", metavar="[en|ru]", is_flag=False, flag_value="en", default="en", help="The language.")
def hook(lang: str) -> None:
    """Remind the model that it can search. Run it as a SessionStart hook of Claude Code or Codex.

    It says nothing when a session starts for another reason than a compaction, and always exits with 0.
    """
    if _source() == "compact":
        with suppress(OSError):
            os.write(1, f"{REMINDERS.get(lang, REMINDERS['en'])}\n".encode())


def _source() -> object:
    """Why the session starts, from the host's event. If that cannot be read, its matcher is trusted."""
    chunks: list[bytes] = []

    def read() -> None:
        with suppress(OSError):
            while len(chunks) < _MAX_CHUNKS and (chunk := os.read(0, 2**16)):
                chunks.append(chunk)

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    reader.join(_INPUT_SECONDS)
    try:
        return json.loads(b"".join(chunks))["source"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return "compact"
