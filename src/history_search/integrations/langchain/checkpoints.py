"""What a checkpointer tells: how it protects a thread, whether the thread is new, and its original messages."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, TypeAlias

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.config import get_config
from langgraph.constants import CONFIG_KEY_CHECKPOINTER, START
from langgraph.pregel import Pregel
from langgraph.types import StateSnapshot

from ... import InvalidInput, Message
from .model_call import is_summary, is_system_prompt, state_messages, translate

Graph: TypeAlias = Pregel[Any, Any, Any, Any]

_FIRST_STEPS = 50
"""No graph takes more steps than this to reach us, so a thread that is past them is not new."""


def current() -> BaseCheckpointSaver[Any] | None:
    """The running graph's checkpointer. A nested graph has its parent's."""
    saver = get_config()["configurable"].get(CONFIG_KEY_CHECKPOINTER)
    return saver if isinstance(saver, BaseCheckpointSaver) else None


# Protection


def protection(checkpointer: object) -> dict[str, Any]:
    """What it does for a thread that our store would not do for the copy, as `Integration.chat` takes it."""
    return {"is_encrypted": _encrypts(checkpointer), "expires": _expires(checkpointer)}


def _encrypts(checkpointer: object) -> bool:
    serializer = getattr(checkpointer, "serde", None)
    while serializer is not None:
        if isinstance(serializer, EncryptedSerializer):
            return True
        serializer = getattr(serializer, "serde", None)  # One serializer may wrap another.
    return False


def _expires(checkpointer: object) -> bool:
    """Checkpointers have no common setting for a time to live, so this reads that of each one that has any."""
    redis = (getattr(checkpointer, "ttl_config", None) or {}).get("default_ttl")
    mongodb_or_valkey = getattr(checkpointer, "ttl", None)
    dynamodb = getattr(getattr(checkpointer, "storage", None), "ttl_seconds", None)
    return any(ttl and ttl != -1 for ttl in (redis, mongodb_or_valkey, dynamodb))  # For Redis, -1 is "never".


# A new thread. After time travel to its start the state looks the same, but the checkpoints do not.


def is_first_run() -> bool:
    saver, thread, step = _position()
    try:
        return saver is not None and _are_of_one_run(list(saver.list(thread, limit=step + 3)), step)
    except NotImplementedError:
        return False


async def ais_first_run() -> bool:
    saver, thread, step = _position()
    try:
        return saver is not None and _are_of_one_run([each async for each in saver.alist(thread, limit=step + 3)], step)
    except NotImplementedError:
        return False


def _position() -> tuple[BaseCheckpointSaver[Any] | None, RunnableConfig, int]:
    """The checkpointer if it is worth asking, the thread, and the running step."""
    config = get_config()
    step = config["metadata"]["langgraph_step"]
    thread: RunnableConfig = {
        "configurable": {"thread_id": config["configurable"].get("thread_id"), "checkpoint_ns": ""}
    }
    return current() if step < _FIRST_STEPS else None, thread, step


def _are_of_one_run(checkpoints: Sequence[CheckpointTuple], step: int) -> bool:
    inputs = sum(each.metadata.get("source") == "input" for each in checkpoints)
    return inputs <= 1 and all(each.metadata.get("step", step) < step for each in checkpoints)


# An old thread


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


def originals(snapshots: Sequence[StateSnapshot], key: str) -> tuple[list[Message], list[Message]]:
    """The branch's messages, each as it last stood and with the time when it came; and those that the state holds."""
    if snapshots and snapshots[-1].values:
        state_messages(snapshots[-1].values, key)  # Raises if the key is wrong.
    messages: dict[str | None, BaseMessage] = {}
    times: dict[str | None, datetime] = {}
    held: list[BaseMessage] = []
    is_input = False
    for snapshot in snapshots:
        before, held = held, state_messages({key: [], **snapshot.values}, key)
        held = [message for message in held if not is_system_prompt(message)]
        if not all(message.id for message in held):
            raise InvalidInput("load_thread needs ids on the messages, which the `add_messages` reducer gives them")
        by_app = is_input or (snapshot.metadata or {}).get("source") == "update"
        is_input = START in snapshot.next
        for id in _discarded(list(messages), before, held, by_app=by_app):
            messages.pop(id, None)

        known = {message.id for message in before}
        # A new message that stands before known ones is a summary, even with no label.
        last_known = max((at for at, message in enumerate(held) if message.id in known), default=-1)
        for at, message in enumerate(held):
            if message.id in messages or (at > last_known and not (before and is_summary(message))):
                messages[message.id] = message
                times.setdefault(message.id, datetime.fromisoformat(str(snapshot.created_at)))

    # In an unfinished run, a guard may yet mask or refuse what the model has not answered, and its last calls.
    if held and snapshots[-1].next:
        while held and not isinstance(held[-1], AIMessage) and not is_summary(held[-1]):
            messages.pop(held.pop().id, None)
        if held and getattr(held[-1], "tool_calls", None):
            messages.pop(held.pop().id, None)
    dated = [
        replace(each, created_at=each.created_at or times[str(each.id)]) for each in translate([*messages.values()])
    ]
    return dated, translate([message for message in held if message.id in messages])


def _discarded(
    branch: list[str | None], before: Sequence[BaseMessage], held: Sequence[BaseMessage], *, by_app: bool
) -> list[str | None]:
    """The ids of what one step deleted. A summary or a window only hides what it removes.

    by_app: the step is a run's input or `update_state`, and not a node.
    """
    known, kept = {message.id for message in before}, {message.id for message in held}
    if any(is_summary(message) and message.id not in known for message in held):
        return []
    if by_app and before and not known & kept:  # The thread was emptied.
        return branch
    # A window takes from the start, and may spare the first exchange. What is missing further on was deleted.
    places = [at for at, message in enumerate(before) if message.id in kept]
    start = next((at for at in places if at >= 2), max(places, default=0))
    removed = [message for message in before[start:] if message.id not in kept]
    if (
        all(message.type == "tool" or getattr(message, "tool_calls", None) for message in removed)
        and before[-1:] != removed[-1:]
    ):
        return []  # Old calls and results were pruned.
    # A node that removes a prompt or a response is a guard. One that removes whole exchanges is compacting.
    if not by_app and {"human", "ai"} <= {message.type for message in removed}:
        return []
    return [message.id for message in removed]
