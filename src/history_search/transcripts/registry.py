"""The coding agents whose transcripts are read in place."""

from contextlib import closing
from pathlib import Path

from ..chat.messages import Branch
from ..errors import InvalidInput
from ..formats.fields import Fields
from . import claude_code, codex
from .agent import CodingAgent
from .callers import PIN_THE_SERVER, cannot_tell
from .lines import first_records

AGENTS = (codex.AGENT, claude_code.AGENT)
"""Asked in this order. Claude Code is last: it also goes by a variable, which an agent that it starts inherits."""

AGENT_NAMES = " or ".join(sorted(agent.name for agent in AGENTS))

_LINES_TO_TELL = 200
"""A transcript can open with many titles and other records of unknown types."""


def is_transcript(path: Path) -> bool:
    return _agent_of(path) is not None


def read_transcript(path: Path) -> Branch:
    """The live branch, and what the model no longer sees of it. Damaged lines are logged and skipped."""
    agent = _agent_of(path)
    if agent is None:
        raise InvalidInput(f"{path} is not a {AGENT_NAMES} transcript; check the path")
    return agent.read(path)


def calling_transcript(meta: Fields) -> Path:
    """The transcript of the MCP call with this `_meta`, once it holds the call. Raises NotFound, with advice."""
    for agent in AGENTS:
        if path := agent.find_caller(meta):
            return path
    raise cannot_tell(f"the host sent no id of it; {PIN_THE_SERVER}")


def _agent_of(path: Path) -> CodingAgent | None:
    with closing(first_records(path, _LINES_TO_TELL)) as records:
        return next((agent for record in records for agent in AGENTS if agent.recognises(record)), None)
