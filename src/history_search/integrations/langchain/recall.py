"""Recall within one run: one search for each prompt, and the same text after that prompt in every request."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from langchain_core.messages import BaseMessage, HumanMessage

from .messages import is_summary, since_last_response
from .model_call import with_text, without_text


@dataclass
class Recall:
    prompt: BaseMessage | None = None
    text: str | None = None

    def new_prompt(self, held: Sequence[BaseMessage], sent: Sequence[BaseMessage]) -> str | None:
        """The words to search with, if this request has a prompt that was not searched with yet."""
        # Once a run's prompt is compacted away, an older one that the host keeps must not take its place.
        candidates = held if self.prompt is None else since_last_response(held)
        prompt = next(filter(_is_prompt, reversed(candidates)), None)
        if prompt is None or (prompt == self.prompt and prompt.id == self.prompt.id):
            return None
        self.prompt, self.text = prompt, None
        at = self._place_in(held, sent)
        return None if at is None else sent[at].text

    def added_to(self, held: Sequence[BaseMessage], sent: Sequence[BaseMessage]) -> list[BaseMessage]:
        """The text joins the prompt's own message, as many chat templates refuse two user messages in a row."""
        sent = list(sent)
        if self.text and (at := self._place_in(held, sent)) is not None:
            sent[at] = with_text(sent[at], self.text)
        return sent

    def removed_from(self, sent: Sequence[BaseMessage]) -> list[BaseMessage]:
        if not self.text:
            return list(sent)
        return [without_text(message, self.text) if _is_prompt(message) else message for message in sent]

    def _place_in(self, held: Sequence[BaseMessage], sent: Sequence[BaseMessage]) -> int | None:
        """Where the prompt stands in a request: under its id, or else as the last one that the app wrote anew."""
        places = {message.id: at for at, message in enumerate(sent) if _is_prompt(message)}
        if self.prompt and self.prompt.id in places:
            return places[self.prompt.id]
        rewritten = places.keys() - {message.id for message in held}
        return max((places[id] for id in rewritten), default=None)


def _is_prompt(message: BaseMessage) -> bool:
    return isinstance(message, HumanMessage) and not is_summary(message)
