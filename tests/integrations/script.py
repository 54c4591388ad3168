"""The scripted model's side of a turn, the same for every host."""

from dataclasses import dataclass
from typing import Any

from history_search.testing import NAME, TURN, Call, Turn, lookup, new_id, search

__all__ = ["APP_PROMPT", "NAME", "TURN", "Call", "ModelDown", "Request", "Turn", "lookup", "new_id", "search"]

APP_PROMPT = "You are the app's assistant."


class ModelDown(Exception):
    pass


@dataclass
class Request:
    text: str
    instructions: str
    definition: str
    results: dict
    raw: Any = None
