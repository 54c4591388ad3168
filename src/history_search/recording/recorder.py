"""`track`: from a host's list to a recorded turn."""

import logging
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from functools import cache, partial

from .._util.tracing import span
from ..chat.messages import SUMMARY, Id, Message
from ..chat.turn import Turn
from ..errors import HistorySearchError
from ..formats import as_tracked
from ..stores import Store, codec, links
from . import summaries
from .entries import EARLIER, Redact, to_entries
from .record import Request, record
from .sent import reconcile
from .view import since_compaction

logger = logging.getLogger("history_search")


def track(
    open_store: Callable[[], Store] | None,
    chat_id: Id,
    messages: Iterable[object],
    *,
    summary: str | Sequence[str] | None,
    sent: Iterable[object] | None,
    after: Id | None,
    parent_chat_id: Id | None,
    redactors: Sequence[Redact],
) -> Turn:
    """Record the list. With no store, which means an app's own source, only note what the model gets."""
    for what, id in (("after=", after), ("the parent chat's id", parent_chat_id)):
        if id is not None:
            codec.id_column(id, what)
    held, seen = _read(messages, sent, summaries.summary_texts(summary))
    is_partial = held[:1] == [EARLIER]
    redact = partial(_apply_all, redactors) if redactors else None
    entries = to_entries(held, redact)
    view = None
    if seen is not None:
        entries, view = reconcile(entries, to_entries(seen, redact))
    if open_store is None:
        return Turn(chat_id, view=since_compaction([entry.message for entry in entries] if view is None else view))
    request = Request(chat_id, entries, view, after, is_partial, datetime.now(UTC))

    def write(*, is_retry: bool) -> Turn:
        with span("record") as counts, open_store()._chat(chat_id, write=True) as chat:
            turn, added = record(chat, request, is_retry=is_retry)
            if parent_chat_id is not None:
                links.link(chat, parent_chat_id)
            counts.update(messages=len(entries), added=added, hidden=turn.scope.hidden_count() if turn.scope else 0)
            return turn

    try:
        return write(is_retry=False)
    except HistorySearchError as error:
        logger.warning("Chat %r is not recorded for now: %s", chat_id, error)
        return Turn(chat_id, retry=cache(partial(write, is_retry=True)))


def _read(
    messages: Iterable[object], sent: Iterable[object] | None, summary_texts: list[str]
) -> tuple[list[Message], list[Message] | None]:
    """What the host holds and, if it is something else, what the model gets."""
    held = as_tracked(messages)
    seen = None if sent is None else as_tracked(sent)
    lists = [held] if seen is None else [held, seen]
    # A summary that is in neither list is passed to the model in some other way, such as a `system` argument.
    elsewhere = []
    for text in summary_texts:
        found = [summaries.mark(each, text) for each in lists]
        if not any(found):
            elsewhere.append(Message("", SUMMARY, text))
    for each in lists:
        each[:0] = elsewhere
    return held, seen


def _apply_all(redactors: Sequence[Redact], text: str) -> str:
    for redact in redactors:
        text = redact(text)
    return text
