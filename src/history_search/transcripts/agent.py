"""What the folder of a coding agent provides. To add an agent, write one of these and list it in `registry.py`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..chat.messages import Branch
from ..formats.fields import Fields


@dataclass(frozen=True, slots=True, kw_only=True)
class CodingAgent:
    name: str
    """For error messages."""

    recognises: Callable[[Fields], bool]
    """Whether a record near the start of a file shows the file to be this agent's."""

    read: Callable[[Path], Branch]
    """The live branch of a transcript, and what the model no longer sees of it."""

    find_caller: Callable[[Fields], Path | None]
    """The transcript of the MCP call with this `_meta`, or None if the call is not this agent's.

    It raises `callers.cannot_tell(…)` if the call is this agent's and its ids do not single out one file.
    """
