"""Which recorded branch a graph's state is on. It is kept in the state, so it follows forks and resumed runs."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NotRequired

from langchain_core.messages import BaseMessage
from typing_extensions import TypedDict  # Pydantic refuses the one in typing before Python 3.12.

from ... import HistorySearch, HistorySearchError
from ...host import Id
from .messages import conversation, is_summary, state_value


class HistorySearchState(TypedDict):
    """The keys to add to a graph's state: `class State(MessagesState, HistorySearchState)`. They hold only ids."""

    history_search_head: NotRequired[Id | None]
    """The last recorded message of the branch."""
    history_search_ends: NotRequired[list[str]]
    """The ids of the first two messages and of the last one, when we last saw the state; or none."""


def update_for(head: Id | None, held: Sequence[BaseMessage] = ()) -> dict[str, Any]:
    ids = [message.id for message in conversation(held)]
    ends = [*ids[:2], *ids[-1:]] if all(ids) else []
    return {"history_search_head": head, "history_search_ends": ends}


def head_of(state: object) -> Id | None:
    head: Id | None = state_value(state, "history_search_head")
    return head


def continued_from(state: object, held: Sequence[BaseMessage], search: HistorySearch, chat_id: str) -> Id | None:
    """The recorded message that the state's messages go on from.

    That is the head, unless the app has removed every recent message, say to edit the oldest prompt in a window.
    Going on from the head would make them look trimmed, and so searchable. The first message may remain all the
    same: a summary, or a pinned prompt.
    """
    head, ends = head_of(state), state_value(state, "history_search_ends")
    if head is None or not ends:
        return head
    first, *recent = ends
    ids = {message.id for message in held}
    has_new_summary = any(is_summary(message) and message.id != first for message in held)
    if has_new_summary or ids.intersection(recent):
        return head
    return _message_before(recent[0] if first in ids else first, head, search, chat_id)


def _message_before(host_id: str, head: Id, search: HistorySearch, chat_id: str) -> Id | None:
    """None if the branch lacks that message, as it does a summary: what the summary stood for goes with it."""
    try:
        branch = search.store.branch(chat_id, head).messages if search.store else ()
    except HistorySearchError:
        return None
    for previous, message in pairwise(branch):
        if str(message.id).startswith(f"{host_id}~"):  # A recorded id is the host's, "~" and a suffix.
            return previous.id
    return None
