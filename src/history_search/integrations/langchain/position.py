"""Which recorded branch a graph's state is on. It is kept in the state, so it follows forks and resumed runs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NotRequired

from langchain_core.messages import BaseMessage
from typing_extensions import TypedDict  # Pydantic refuses the one in typing before Python 3.12.

from ... import HistorySearch, HistorySearchError
from ...host import Id
from .messages import is_summary, state_value


class HistorySearchState(TypedDict):
    """The keys to add to a graph's state: `class State(MessagesState, HistorySearchState)`. They hold only ids."""

    history_search_head: NotRequired[Id | None]
    """The last recorded message of the branch."""
    history_search_ends: NotRequired[list[str]]
    """The ids of the first and the last message that we saw in the state, or none."""


def update_for(head: Id | None, held: Sequence[BaseMessage] = ()) -> dict[str, Any]:
    ends = [held[0].id, held[-1].id] if held else []
    return {"history_search_head": head, "history_search_ends": ends if all(ends) else []}


def head_of(state: object) -> Id | None:
    head: Id | None = state_value(state, "history_search_head")
    return head


def continued_from(state: object, held: Sequence[BaseMessage], search: HistorySearch, chat_id: str) -> Id | None:
    """The recorded message that the state's messages go on from.

    That is the head, unless the app has removed all that we saw, say to edit the oldest prompt in a window. Going on
    from the head would make the removed messages look trimmed, and so searchable.
    """
    head, ends = head_of(state), state_value(state, "history_search_ends")
    if head is None or not ends or any(message.id in ends or is_summary(message) for message in held):
        return head
    try:
        branch = search.store.branch(chat_id, head).messages if search.store else ()
    except HistorySearchError:
        return None
    previous = None
    for message in branch:
        if str(message.id).startswith(f"{ends[0]}~"):  # A recorded id is the host's, "~" and a suffix.
            return previous
        previous = message.id
    return None
