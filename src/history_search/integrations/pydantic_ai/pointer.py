"""The head of a run, kept in its history's metadata, so that the next run says exactly where it goes on from.

The metadata survives JSON and the UI adapters, and is never sent to a model. A client can change it, but a head is
only looked up in the run's own chat, so it can point to nothing else.
"""

from __future__ import annotations

from typing import TypeAlias

from pydantic_ai.messages import CompactionPart, ModelResponse

from ...host import Id
from .history import History, summaries

_KEY = "history_search"

_Holder: TypeAlias = ModelResponse | CompactionPart


def write(history: History, head: Id, run_id: str | None, given: History) -> None:
    """On the run's last response, and on its summaries, which are all that a later edit may leave of the history.

    What the run was `given` is the app's own, and stays as it is.
    """
    responses = [message for message in history if isinstance(message, ModelResponse) and message.run_id == run_id]
    old_summaries = summaries(given)
    new_summaries = [summary for summary in summaries(history) if summary not in old_summaries]
    holders: list[_Holder] = [*responses[-1:], *new_summaries]
    for holder in holders:
        holder.metadata = {**(holder.metadata or {}), _KEY: head}


def read(history: History) -> str | None:
    responses = [message for message in history if isinstance(message, ModelResponse)]
    holders: list[_Holder] = [*summaries(history), *responses]
    for holder in reversed(holders):
        head = (holder.metadata or {}).get(_KEY)
        if isinstance(head, str) and _is_head(head):
            return head
    return None


def _is_head(text: str) -> bool:
    """What a client sends must not be able to fail the run."""
    return bool(text.strip()) and text.isascii() and text.isprintable() and len(text) <= 250
