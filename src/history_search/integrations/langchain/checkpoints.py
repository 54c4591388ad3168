"""A thread's original messages, read from the checkpoints that still hold them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import takewhile
from typing import Any, TypeAlias

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.constants import START
from langgraph.pregel import Pregel
from langgraph.types import StateSnapshot

from ... import HistorySearch, InvalidInput, Message, StoreUnavailable
from ...host import Redact
from . import offloaded
from .messages import is_summary, since_last_response, state_messages, translate
from .position import head_of

Graph: TypeAlias = Pregel[Any, Any, Any, Any]


def branch(graph: Graph, config: RunnableConfig) -> list[StateSnapshot]:
    """The checkpoint and those of its ancestors that are not pruned, oldest first."""
    snapshots = []
    at: RunnableConfig | None = config
    while at and (snapshot := graph.get_state(at)).created_at:
        snapshots.append(snapshot)
        at = snapshot.parent_config
    return snapshots[::-1]


async def abranch(graph: Graph, config: RunnableConfig) -> list[StateSnapshot]:
    snapshots = []
    at: RunnableConfig | None = config
    while at and (snapshot := await graph.aget_state(at)).created_at:
        snapshots.append(snapshot)
        at = snapshot.parent_config
    return snapshots[::-1]


def record(
    search: HistorySearch, chat_id: str, snapshots: Sequence[StateSnapshot], key: str, redact: Redact | None
) -> int:
    """Record the branch, then note what its state still holds. Return the number of originals."""
    if not snapshots:
        return 0
    if snapshots[-1].values and key not in snapshots[-1].values:
        raise InvalidInput(f"the graph's state has no {key!r}: name the key of its messages with messages_key=")
    originals = _Originals()
    for previous, snapshot in zip([None, *snapshots], snapshots, strict=False):
        originals.add(snapshot, key, by_app=_is_by_app(previous, snapshot))
    if snapshots[-1].next:  # The run is unfinished, so a guard may yet mask or refuse the newest messages.
        originals.drop_unanswered()
    if not originals.messages:
        return 0

    head = head_of(snapshots[-1].values)
    held = [translated for message in originals.held for translated in translate(message)]
    for messages in (originals.dated(), held):
        if messages:
            head = search.track(chat_id, messages, sent=held, after=head, redact=redact).head_id
            if head is None:
                raise StoreUnavailable(f"chat {chat_id!r} was not loaded: the store cannot be written to")
    return sum(not is_summary(message) for message in originals.messages.values())


def _is_by_app(previous: StateSnapshot | None, snapshot: StateSnapshot) -> bool:
    """Whether this checkpoint's change came from a run's input or `update_state`, and not from a node."""
    is_input = previous is not None and START in previous.next
    return is_input or (snapshot.metadata or {}).get("source") == "update"


class _Originals:
    """A branch's messages, each as it last stood, built up from one checkpoint after another."""

    def __init__(self) -> None:
        self.messages: dict[str, BaseMessage] = {}
        self.held: list[BaseMessage] = []
        """What the latest checkpoint holds."""
        self._times: dict[str, datetime] = {}
        self._offloaded: dict[str, BaseMessage] = {}

    def add(self, snapshot: StateSnapshot, key: str, *, by_app: bool) -> None:
        before = self.held
        self.held = state_messages(snapshot.values, key) if key in snapshot.values else []
        if not all(message.id for message in self.held):
            raise InvalidInput("load_thread needs ids on the messages, which the `add_messages` reducer gives them")
        for message in self._discarded(before, by_app):
            self.messages.pop(str(message.id), None)

        known = {message.id for message in before}
        # A new message that stands before known ones is a summary, even with no label.
        last_known = max((at for at, message in enumerate(self.held) if message.id in known), default=-1)
        for at, message in enumerate(self.held):
            id = str(message.id)
            if id in self.messages:
                self.messages[id] = message
            elif at > last_known and not (before and is_summary(message)):
                self.messages[id] = message
                self._times[id] = datetime.fromisoformat(str(snapshot.created_at))
        self._read_offloaded(snapshot, known)

    def drop_unanswered(self) -> None:
        for message in since_last_response(self.held):
            if not is_summary(message):
                self.messages.pop(str(message.id), None)
        self.held = [message for message in self.held if message.id in self.messages or is_summary(message)]

    def dated(self) -> list[Message]:
        """Each message with its own time, or else that of the first checkpoint that held it."""
        return [
            replace(translated, created_at=translated.created_at or self._times[id])
            for id, message in self.messages.items()
            for translated in translate(self._offloaded.get(id, message))
        ]

    def _discarded(self, before: Sequence[BaseMessage], by_app: bool) -> list[BaseMessage]:
        """What was removed from the end, as by an edit. A summary or a window only hides what it removes."""
        known = {message.id for message in before}
        if any(is_summary(message) and message.id not in known for message in self.held):
            return []
        kept = {message.id for message in self.held}
        removed = list(takewhile(lambda message: message.id not in kept, reversed(before)))
        if not by_app:
            # A node that removes a prompt or a response is a guard. One that removes whole exchanges is compacting.
            is_compaction = {"human", "ai"} <= {message.type for message in removed}
            return [] if is_compaction else removed
        if any(map(is_summary, removed)):  # What the summary stood for goes with it.
            return [message for message in self.messages.values() if message.id not in kept]
        return removed

    def _read_offloaded(self, snapshot: StateSnapshot, known: set[str | None]) -> None:
        for message in self.held:
            if message.id not in known:
                [whole] = offloaded.with_originals([message], partial(offloaded.read_from_state, snapshot.values))
                if whole is not message:
                    self._offloaded[str(message.id)] = whole
