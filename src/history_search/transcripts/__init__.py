"""Coding agents' own files, read in place. To add an agent, write its module and list it in `AGENTS`."""

from collections.abc import Callable, Iterable
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ..chat.messages import Branch
from ..errors import InvalidInput
from ..formats.fields import Fields
from . import callers, claude_code, codex
from .lines import first_records, read_records


class CodingAgent(NamedTuple):
    name: str
    recognises: Callable[[Fields], bool]
    """Whether a record near the start of a file shows the file to be this agent's."""
    read: Callable[[Iterable[Fields], Path], Branch]
    """The live branch of these records, and what the model no longer sees of it. The path is of their file."""
    find_caller: Callable[[Fields], Path | None]
    """The transcript of the MCP call with this `_meta`, or None if the call is not this agent's."""


AGENTS = (
    CodingAgent("Codex", codex.is_codex, codex.read_codex, callers.find_codex_rollout),
    CodingAgent(
        "Claude Code", claude_code.is_claude_code, claude_code.read_claude_code, callers.find_claude_transcript
    ),
)
"""Asked in this order. Claude Code is last: it also goes by a variable, which an agent that it starts inherits."""

_RECORDS_TO_TELL = 200
"""A transcript can open with many titles and other records of unknown types."""


def agent_of(records: Iterable[Fields]) -> CodingAgent | None:
    """The agent that wrote these records, if it is one of ours."""
    return next(
        (agent for record in islice(records, _RECORDS_TO_TELL) for agent in AGENTS if agent.recognises(record)), None
    )


def is_transcript(path: Path) -> bool:
    return _agent_of_file(path) is not None


def read_transcript(path: Path) -> Branch:
    """The live branch, and what the model no longer sees of it. Damaged lines are logged and skipped."""
    agent = _agent_of_file(path)
    if agent is None:
        names = " or ".join(sorted(agent.name for agent in AGENTS))
        raise InvalidInput(f"{path} is not a {names} transcript; check the path")
    return agent.read(read_records(path), path)


def calling_transcript(meta: Fields) -> Path:
    """The transcript of the MCP call with this `_meta`, once it holds the call. Raises NotFound, with advice."""
    for agent in AGENTS:
        if path := agent.find_caller(meta):
            return path
    raise callers.cannot_tell(f"the host sent no id of it; {callers.PIN_THE_SERVER}")


def _agent_of_file(path: Path) -> CodingAgent | None:
    with closing(first_records(path, _RECORDS_TO_TELL)) as records:
        return agent_of(records)
