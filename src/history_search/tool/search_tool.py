"""The one tool, as an agent holds it for a turn."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any, Literal

from ..chat.messages import Id
from ..errors import InvalidInput
from ..labels import TOOL_NAME
from ..retrieval.results import SearchResult
from .wording import WORDING

_MAX_DEPTH = 8


class SearchTool:
    """`search_earlier_conversation`, bound to one chat and branch. Get one from `HistorySearch.tool` or `.track`.

    Call it, or await `acall`, with whatever arguments the model sent. It returns the reply and never raises.
    """

    name = TOOL_NAME

    def __init__(
        self,
        language: str,
        head_id: Id | None,
        search: Callable[[str], SearchResult],
        asearch: Callable[[str], Awaitable[SearchResult]],
    ) -> None:
        self.description = WORDING[language].description
        self.parameters = parameters(language)
        self.head_id = head_id
        self._search, self._asearch = search, asearch

    def __call__(self, /, *args: Any, **kwargs: Any) -> str:
        return self._search(query_text(*args, **kwargs)).text

    async def acall(self, /, *args: Any, **kwargs: Any) -> str:
        return (await self._asearch(query_text(*args, **kwargs))).text

    def definition(self, shape: Literal["openai", "responses", "anthropic", "bare"] = "openai") -> dict[str, Any]:
        """The entry for a request's `tools`: OpenAI chat, OpenAI Responses, Anthropic, or bare, as for GigaChat."""
        schema = json.loads(json.dumps(self.parameters))  # The caller may change it, say to add a cache marker.
        bare = {"name": self.name, "description": self.description, "parameters": schema}
        shapes: dict[str, dict[str, Any]] = {
            "openai": {"type": "function", "function": bare},
            "responses": {"type": "function", **bare, "strict": False},
            "anthropic": {"name": self.name, "description": self.description, "input_schema": schema},
            "bare": bare,
        }
        if shape not in shapes:
            raise InvalidInput(f"the shape must be one of {', '.join(shapes)}, not {shape!r}")
        return shapes[shape]


def parameters(language: str) -> dict[str, Any]:
    query = {"type": "string", "description": WORDING[language].parameter}
    return {"type": "object", "properties": {"query": query}, "required": ["query"]}


def query_text(*args: Any, **kwargs: Any) -> str:
    """The query in whatever a model sent: text, a dict or its JSON, a list of words, a number, misnamed keys."""
    return _text(kwargs if "query" in kwargs or not args else args, _MAX_DEPTH)


class _Number(str):
    """A JSON number as it was written: 84.20 must not become 84.2."""


def _text(value: Any, depth: int) -> str:
    if not depth or value is None or isinstance(value, bool):
        return ""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, str):
        if value.lstrip()[:1] in ("{", "["):
            with suppress(ValueError, RecursionError):
                return _text(json.loads(value, parse_float=_Number, parse_int=_Number, strict=False), depth - 1)
        return value
    if isinstance(value, Mapping):
        named = [item for key, item in value.items() if str(key).lower() == "query"]
        # Beside a misnamed query, a number is some `limit` that the model made up.
        worded = [item for item in value.values() if not isinstance(item, int | float | _Number)]
        return _text(named or worded or list(value.values()), depth)
    if isinstance(value, list | tuple):
        return ", ".join(filter(None, (_text(item, depth - 1) for item in value)))
    with suppress(Exception):  # An int too long to print, or any object at all.
        return str(int(value) if isinstance(value, float) and value.is_integer() else value)
    return ""
