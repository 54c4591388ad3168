"""What an integration needs besides `HistorySearch.track`. Ours are written with these public names alone."""

from __future__ import annotations

from typing import TypeAlias

from .chat.messages import SUMMARY, Id, Part, id_text
from .chat.own import is_own_tool
from .client import HistorySearch
from .labels import TOOL_NAME
from .recording import EARLIER, Redact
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
    "query_text",
]

Searchable: TypeAlias = "HistorySearch | Store | Source | Address"
"""What an integration takes as `search`: a `HistorySearch`, or anything that one is made from."""
