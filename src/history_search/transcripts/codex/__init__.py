"""The Codex CLI's rollouts."""

from ..agent import CodingAgent
from .caller import find_caller
from .records import from_codex, is_codex
from .rollouts import read_with_bases

AGENT = CodingAgent(
    name="Codex", recognises=is_codex, read=lambda path: from_codex(read_with_bases(path)), find_caller=find_caller
)
