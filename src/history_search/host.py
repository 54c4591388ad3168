"""What an integration needs besides `HistorySearch.track`. Ours are written with these public names alone."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from .chat.messages import SUMMARY, Id, Message, Part, id_text
from .chat.own import is_own_tool
from .client import HistorySearch
from .labels import TOOL_NAME
from .recording import EARLIER, Redact
from .recording.entries import to_entries
from .recording.sent import reconcile
from .retrieval.sources import Source
from .stores import Store
from .stores.address import Address
from .tool.arguments import query_text

__all__ = [
    "EARLIER",
    "SUMMARY",
    "TOOL_NAME",
    "Id",
    "Part",
    "Redact",
    "Searchable",
    "id_text",
    "is_own_tool",
    "masked_on_the_way",
    "query_text",
    "redacted",
]

Searchable: TypeAlias = "HistorySearch | Store | Source | Address"
"""What an integration takes as `search`: a `HistorySearch`, or anything that one is made from."""


# For a host that keeps its own originals, and so is read through a source. `track` does the same for a store.


def masked_on_the_way(messages: Sequence[Message], sent: Sequence[Message]) -> list[tuple[Message, Message]]:
    """Each message that the model got masked, with the masked copy. The source must return the copy."""
    held = to_entries(messages, None)
    entries, _ = reconcile(held, to_entries(sent, None))
    return [(old.message, new.message) for old, new in zip(held, entries, strict=True) if new.is_masked]


def redacted(search: HistorySearch, messages: Sequence[Message], redact: Redact | None = None) -> list[Message]:
    """The messages as `search.track(..., redact=redact)` would store them."""
    for each in filter(None, (search._redact, redact)):
        messages = [entry.message for entry in to_entries(messages, each)]
    return list(messages)
