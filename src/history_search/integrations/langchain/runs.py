"""The run of a graph that the calling node is part of."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from langchain_core.messages import BaseMessage
from langgraph.config import get_config
from langgraph.constants import CONFIG_KEY_CHECKPOINTER
from langgraph.runtime import Runtime, get_runtime

from ... import SearchTool
from .dropped import Sighting
from .recall import Recall


@dataclass
class Run:
    """What one run of one agent keeps between its steps. It holds chat text, so it must stay out of the state."""

    tools: dict[str | None, SearchTool] = field(default_factory=dict)
    """By a call's id, the search for what the model saw when it made that call."""
    recall: Recall = field(default_factory=Recall)
    sent: Sequence[BaseMessage] | None = None
    """What the model got last."""
    sighting: Sighting | None = None
    """The middleware's last look at the state."""


class Runs:
    def __init__(self) -> None:
        # A run's stream writer lives as long as the run does, so one that fails leaves no text behind.
        self._by_writer: WeakKeyDictionary[object, dict[str, Run]] = WeakKeyDictionary()

    def current(self) -> Run:
        runtime: Runtime[Any] = get_runtime()
        return self._by_writer.setdefault(runtime.stream_writer, {}).setdefault(namespace(runtime), Run())

    def end_current(self) -> None:
        runtime: Runtime[Any] = get_runtime()
        self._by_writer.get(runtime.stream_writer, {}).pop(namespace(runtime), None)


def namespace(runtime: Runtime[Any]) -> str:
    """The agent's place among nested graphs, such as "tools:<task id>"; empty at the top."""
    return runtime.execution_info.checkpoint_ns.rpartition("|")[0] if runtime.execution_info else ""


def current_checkpointer() -> object:
    """None if the graph has none. A nested graph has its parent's."""
    return get_config()["configurable"].get(CONFIG_KEY_CHECKPOINTER)
