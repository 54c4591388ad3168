"""The one tool, as an agent holds it for a turn."""

from copy import deepcopy
from typing import Any, Literal

from ..chat.turn import Turn
from ..errors import InvalidInput
from ..labels import TOOL_NAME
from .arguments import query_text
from .responder import Responder
from .wording import Wording


class SearchTool:
    """`search_earlier_conversation`, bound to one chat and branch. Get one from `HistorySearch.tool` or `.track`.

    Call it, or await `acall`, with whatever arguments the model sent. It returns the reply and never raises.
    """

    name = TOOL_NAME

    def __init__(self, responder: Responder, turn: Turn) -> None:
        self.description = responder.wording.description
        self.parameters = parameters(responder.wording)
        self.head_id = turn.head_id
        self._responder, self._turn = responder, turn

    def __call__(self, /, *args: object, **kwargs: object) -> str:
        return self._responder.search(self._turn, query_text(*args, **kwargs)).text

    async def acall(self, /, *args: object, **kwargs: object) -> str:
        result = await self._responder.asearch(self._turn, query_text(*args, **kwargs))
        return result.text

    def recall(self, prompt: str) -> str | None:
        """Quotes to add after the user's prompt, if the hidden part plainly bears on it; otherwise None.

        At most three hits and 1,500 characters. Send them in the request only, and keep them out of your history.
        The prompt is read as plain words. This never raises: a store that is down gives None.
        """
        return self._responder.recall(self._turn, prompt)

    async def arecall(self, prompt: str) -> str | None:
        return await self._responder.arecall(self._turn, prompt)

    def definition(
        self, shape: Literal["openai", "responses", "anthropic", "bare"] = "openai", *, strict: bool = False
    ) -> dict[str, Any]:
        """The entry for a request's `tools`: OpenAI chat, OpenAI Responses, Anthropic, or bare, as for GigaChat.

        With `strict`, the provider makes the model keep to the schema. OpenAI's `parse()` accepts no other tools.
        """
        schema = deepcopy(self.parameters)  # The caller may change it, say to add a cache marker.
        common: dict[str, Any] = {"name": self.name, "description": self.description}
        if strict:
            schema["additionalProperties"] = False
            common["strict"] = True
        bare = {**common, "parameters": schema}
        shapes: dict[str, dict[str, Any]] = {
            "openai": {"type": "function", "function": bare},
            "responses": {"type": "function", **bare, "strict": strict},
            "anthropic": {**common, "input_schema": schema},
            "bare": bare,
        }
        if shape not in shapes:
            raise InvalidInput(f"the shape must be one of {', '.join(shapes)}, not {shape!r}")
        return shapes[shape]


def parameters(wording: Wording) -> dict[str, Any]:
    """The JSON schema of the tool's arguments."""
    query = {"type": "string", "description": wording.parameter}
    return {"type": "object", "properties": {"query": query}, "required": ["query"]}
