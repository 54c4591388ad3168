"""One tool that lets an agent find exact details in the part of its chat that was compacted away."""

TYPE_CHECKING = False  # Even `typing` is more than a UI that only wants `labels` should load.
if TYPE_CHECKING:
    from .chat.messages import Attachment, Branch, Message, Reasoning, Text, ToolCall, ToolResult, make_chat_id
    from .client import HistorySearch
    from .errors import ErasureIncomplete, HistorySearchError, InvalidInput, NotFound, StoreUnavailable
    from .labels import ENGLISH_HISTORY_SEARCH_TITLES, HISTORY_SEARCH_TITLES
    from .retrieval.explain import ExplainedMessage, Explanation
    from .retrieval.results import Hit, SearchResult, Status
    from .retrieval.sources import Source
    from .stores import ChatInfo, Store, open_store
    from .tool.search_tool import SearchTool
    from .tool.wording import INSTRUCTIONS

__version__ = "2.0.0"

__all__ = [
    "ENGLISH_HISTORY_SEARCH_TITLES",
    "HISTORY_SEARCH_TITLES",
    "INSTRUCTIONS",
    "Attachment",
    "Branch",
    "ChatInfo",
    "ErasureIncomplete",
    "ExplainedMessage",
    "Explanation",
    "HistorySearch",
    "HistorySearchError",
    "Hit",
    "InvalidInput",
    "Message",
    "NotFound",
    "Reasoning",
    "SearchResult",
    "SearchTool",
    "Source",
    "Status",
    "Store",
    "StoreUnavailable",
    "Text",
    "ToolCall",
    "ToolResult",
    "make_chat_id",
    "open_store",
]

_HOMES = {
    "errors": ("ErasureIncomplete", "HistorySearchError", "InvalidInput", "NotFound", "StoreUnavailable"),
    "labels": ("ENGLISH_HISTORY_SEARCH_TITLES", "HISTORY_SEARCH_TITLES"),
    "chat.messages": ("Attachment", "Branch", "Message", "Reasoning", "Text", "ToolCall", "ToolResult", "make_chat_id"),
    "retrieval.results": ("Hit", "SearchResult", "Status"),
    "retrieval.explain": ("ExplainedMessage", "Explanation"),
    "client": ("HistorySearch",),
    "retrieval.sources": ("Source",),
    "stores": ("ChatInfo", "Store", "open_store"),
    "tool.search_tool": ("SearchTool",),
    "tool.wording": ("INSTRUCTIONS",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        from importlib import import_module

        for module, names in _HOMES.items():
            if name in names:
                globals()[name] = value = getattr(import_module(f"{__name__}.{module}"), name)
                return value
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
