"""`track`: from a host's list to a recorded turn."""

import logging
from collections.abc import Callable, Iterable, Sequence

from ..chat.messages import Id, Message
from ..chat.turn import Turn
from ..errors import HistorySearchError
from ..stores import Store
from .entries import Redact, to_entries, to_view
from .lineup import record
from .live import translate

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

    def redact(text: str) -> str:
        for redactor in redactors:
            text = redactor(text)
        return text

    def read(items: Iterable[object]) -> tuple[list[Message], list[Message] | None]:
        listed = list(items) if isinstance(items, list | tuple) else items
        if isinstance(listed, list) and listed and summary is None and all(isinstance(m, Message) for m in listed):
            return listed, None
        return translate(listed, summary)  # type: ignore[arg-type]

    held, seen = read(messages)
    if sent is not None:
        whole, seen = read(sent)
        seen = whole if seen is None else seen
    if open_store is None:
        return Turn(chat_id, view=to_view(held if seen is None else seen, redact if redactors else None))
    entries = to_entries(held, redact if redactors else None)
    view = None if seen is None else to_view(seen, redact if redactors else None)

    def write() -> Turn:
        with open_store()._chat(chat_id, write=True) as chat:
            return Turn(chat_id, *record(chat, entries, view, after))

    try:
        return write()
    except HistorySearchError as error:
        logger.warning("Chat %r is not recorded for now: %s", chat_id, error)
        return Turn(chat_id, retry=write)
