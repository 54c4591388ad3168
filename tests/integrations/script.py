"""The scripted model's side of a turn, the same for every host."""

import itertools
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

NAME = "search_earlier_conversation"
APP_PROMPT = "You are the app's assistant."

TURN = ContextVar("turn")

_numbers = itertools.count()


def new_id(prefix):
    return f"{prefix}_{next(_numbers)}"


class ModelDown(Exception):
    pass


@dataclass
class Call:
    name: str
    arguments: Any
    result: str = ""
    id: str = field(default_factory=lambda: new_id("call"))


def lookup(key, result="done", **options):
    return Call("lookup", {"key": key}, result, **options)


def search(query, **options):
    return Call(NAME, {"query": query}, **options)


@dataclass
class Request:
    """What one model call got. `text` leaves out the search tool's own calls and replies."""

    text: str
    instructions: str
    definition: str
    results: dict
    raw: Any = None


class Turn:
    """Each step is one model call: a `Call`, a list of parallel ones, or an exception. Then comes the answer."""

    def __init__(self, steps, answer):
        self.steps = [[step] if isinstance(step, Call) else step for step in steps]
        self.answer = answer
        self.requests = []
        self.calls = []
        self.replies = []

    def respond(self, request):
        self.requests.append(request)
        self.replies += [request.results[call.id] for call in self.calls if call.name == NAME]
        step = self.steps.pop(0) if self.steps else []
        self.calls = []
        if isinstance(step, Exception):
            raise step
        self.calls = step
        return step or self.answer

    def run_tool(self, key):
        result = next(call.result for call in self.calls if call.name != NAME and call.arguments["key"] == key)
        return result() if callable(result) else result
