"""Messages that middleware drops from the state before any model call, such as input that is summarised at once.

We saw them last before the other hooks ran, so a mask that one of those applied has never been shown to us.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from langchain.agents.middleware import RedactionRule
from langchain_core.messages import BaseMessage, HumanMessage
from langgraph.config import get_config

from .._common import report

_PII_STATE_KEY = "pii_input_fingerprints"
"""Where each `PIIMiddleware` lists, under its name, the input that it has checked. LangChain has no public way to ask.
Without this key the middleware is one more unknown hook, so the input is left out with a warning."""


@dataclass(frozen=True)
class Sighting:
    """The state's messages at one step of the graph."""

    messages: Sequence[BaseMessage]
    unchecked: frozenset[str | None]
    """The ids of those that the other hooks had yet to see."""
    step: int

    @classmethod
    def now(cls, messages: Sequence[BaseMessage], unchecked: Sequence[BaseMessage]) -> Sighting:
        return cls(list(messages), frozenset(message.id for message in unchecked), _step())

    def before_dropping(self, state: Mapping[str, Any], *, has_redact: bool) -> list[BaseMessage] | None:
        """The messages that we saw, as they may be recorded. None if the state still holds them all."""
        held = {message.id: message for message in state["messages"]}
        dropped = {message.id for message in self.messages} - held.keys()
        if not dropped:
            return None
        messages = [held.get(message.id, message) for message in self.messages]
        doubtful = dropped & self.unchecked
        if not doubtful:
            return messages

        has_input = any(isinstance(message, HumanMessage) for message in messages if message.id in doubtful)
        names = state.get(_PII_STATE_KEY, ()) if has_input else ()
        rules = [rule for name in names if (rule := _built_in_rule(name))]
        if self._hooks_since() > len(rules) + 1 and not has_redact:  # One hook dropped them.
            report(
                "messages that were summarised before any model call are not recorded, as other middleware may have "
                "masked them first: pass its rule as redact=, or redact=str if nothing masks text"
            )
            return [message for message in messages if message.id not in doubtful]
        return [_redacted(message, rules) if message.id in doubtful else message for message in messages]

    def _hooks_since(self) -> int:
        """Each hook of each middleware is one step of the graph, and so are the tools."""
        steps_between = _step() - self.step - 1
        tools_ran = bool(getattr(self.messages[-1], "tool_calls", None))
        return steps_between - 1 if tools_ran else steps_between


def _step() -> int:
    step: int = get_config()["metadata"]["langgraph_step"]
    return step


def _built_in_rule(name: str) -> RedactionRule | None:
    """The rule of "PIIMiddleware[email]". None for the app's own detector, which is out of our reach."""
    rule = RedactionRule(name.partition("[")[2].removesuffix("]"))
    try:
        rule.resolve()
    except ValueError:
        return None
    return rule


def _redacted(message: BaseMessage, rules: Sequence[RedactionRule]) -> BaseMessage:
    for rule in rules:
        text, matches = rule.resolve().apply(message.text)
        if matches:
            message = message.model_copy(update={"content": text})
    return message
