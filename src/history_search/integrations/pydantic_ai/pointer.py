"""The head of a run, kept in its history's metadata, so that the next run says exactly where it goes on from.

The metadata survives JSON and the Vercel AI adapter, and is never sent to a model. A client can change it, but a head
is only looked up in the run's own chat, so it can point to nothing else.
"""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

from pydantic_ai.messages import CompactionPart, ModelResponse

from ...host import Id
from .history import History, summaries

_KEY = "history_search"

_MAX_HEAD_CHARS = 250
"""Far more than any head that we write, and less than the store refuses."""

_Holder: TypeAlias = ModelResponse | CompactionPart


class _Pointer(NamedTuple):
    number: int
    """Higher for a later run. The place in the history would not do: a summary is younger than the tail after it."""
    head: str


def write(history: History, head: Id, run_id: str | None, given: History) -> None:
    """On the run's last response, and on its summaries, which are all that a later edit may leave of the run.

    What the run was `given` is the app's own, and stays as it is.
    """
    number = max((pointer.number for pointer in _pointers(given)), default=0) + 1
    responses = [message for message in history if isinstance(message, ModelResponse) and message.run_id == run_id]
    old_summaries = summaries(given)
    new_summaries = [summary for summary in summaries(history) if summary not in old_summaries]
    holders: list[_Holder] = [*responses[-1:], *new_summaries]
    for holder in holders:
        holder.metadata = {**(holder.metadata or {}), _KEY: {"run": number, "head": head}}


def read(history: History) -> str | None:
    """The head of the latest run that has left a trace in the history."""
    pointers = _pointers(history)
    return max(pointers).head if pointers else None


def _pointers(history: History) -> list[_Pointer]:
    responses = [message for message in history if isinstance(message, ModelResponse)]
    holders: list[_Holder] = [*summaries(history), *responses]
    pointers = []
    for holder in holders:
        match (holder.metadata or {}).get(_KEY):
            case {"run": int(number), "head": str(head)} if _is_head(head):
                pointers.append(_Pointer(number, head))
    return pointers


def _is_head(text: str) -> bool:
    """What a client sends must not be able to fail the run."""
    return bool(text.strip()) and text.isascii() and text.isprintable() and len(text) <= _MAX_HEAD_CHARS
