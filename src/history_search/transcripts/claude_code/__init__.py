"""Claude Code's transcripts."""

from ..agent import CodingAgent
from .caller import find_caller
from .records import is_claude_code, read_claude_code

AGENT = CodingAgent(name="Claude Code", recognises=is_claude_code, read=read_claude_code, find_caller=find_caller)
