"""The OpenAI Agents SDK: one call gives an agent the tool and the instructions, and its session the recording."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import cache
from typing import TypeVar, cast

from ... import HistorySearch, InvalidInput
from ...host import Id, Redact, Searchable, id_text
from .._common import as_search, needs_extra, report

with needs_extra("openai-agents"):
    from agents import Agent, Session

from .chat import Chat, without_history
from .clones import Clones
from .protection import is_copied_by, reason_not_to_record
from .session import RecordedSession

__all__ = ["with_history_search"]

_Context = TypeVar("_Context")
_Session = TypeVar("_Session", bound=Session)


def with_history_search(
    agent: Agent[_Context],
    session: _Session,
    search: Searchable,
    *,
    chat_id: Callable[[_Session], Id] | None = None,
    redact: Redact | None = None,
    recall: bool = False,
    record_encrypted: bool = False,
    record_expiring: bool = False,
    search_past_handoff_filters: bool = False,
) -> tuple[Agent[_Context], _Session]:
    """Return the agent and the session to run one chat with. The originals are not changed.

        chat_agent, session = with_history_search(agent, session, "chats.db")
        result = await Runner.run(chat_agent, text, session=session)

    search: an address, a store, an app's own source or a `HistorySearch`.
    chat_id: takes the session and names the chat. The default is the session's id.
    redact: applied to every text before it is stored.
    recall: search with each prompt, and add what plainly bears on it to the request.
    record_encrypted: record an `EncryptedSession`, though our copy is plain text and does not expire.
    record_expiring: record a session that has a time to live, though our copy does not expire.
    search_past_handoff_filters: let a handoff's target search the chat, whatever your input filter keeps from it.
    """
    if not hasattr(session, "get_items"):
        raise InvalidInput(f"with_history_search needs the chat's session, not {type(session).__name__}")
    if isinstance(session, RecordedSession):
        session = session.__wrapped__
    if isinstance(search, str | os.PathLike):
        search = _shared(os.fspath(search), os.getcwd())
    search = as_search(search, chat_id=chat_id, redact=redact)
    name = id_text(chat_id(session) if chat_id else session.session_id, "the chat id")

    reason = reason_not_to_record(
        session, record_encrypted=record_encrypted, record_expiring=record_expiring, has_chat_id=chat_id is not None
    )
    if reason and is_copied_by(search):
        report(f"nothing is recorded or found: {reason}")
        search = without_history(search)

    chat = Chat(search, name, session, redact=redact, recall=recall)
    clones = Clones(chat, past_filters=search_past_handoff_filters)
    return clones.equip(agent), cast(_Session, RecordedSession(chat))


@cache
def _shared(address: str, folder: str) -> HistorySearch:
    """The call is made for each turn, so an address is opened only once. A relative path depends on `folder`."""
    return HistorySearch(address)
