"""Recall without a call: one search for a prompt, whose text follows the prompt in each request of that run."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

from ... import SearchTool, Text
from ...formats import from_openai
from .items import Item, is_prompt


@dataclass(frozen=True)
class Recalled:
    text: str
    agent: object
    """The agent that got the prompt first."""
    opening: list[Item]
    """Its request, up to and with the prompt."""

    @classmethod
    async def search(cls, tool: SearchTool, agent: object, request: list[Item], run_input: list[Item]) -> Self | None:
        # The app's filter may have added a message of its own after the prompt, or masked the prompt.
        prompts = [at for at, item in enumerate(request) if is_prompt(item)]
        unchanged = [at for at in prompts if request[at] in run_input[-1:]]
        position = (unchanged or prompts)[-1]
        parts = from_openai([request[position]])[0].parts
        text = await tool.arecall("\n".join(part.text for part in parts if isinstance(part, Text)))
        return cls(text, agent, request[: position + 1]) if text else None

    def add_to(self, request: list[Item], agent: object) -> None:
        """The runner makes the list anew for each request and saves none of it, so it is changed in place."""
        if agent is not self.agent and request[: len(self.opening)] != self.opening:
            return  # A handoff has filtered the history.
        places = [at for at, item in enumerate(request) if item == self.opening[-1]]
        if places:
            request.insert(places[-1] + 1, {"role": "user", "content": self.text})
