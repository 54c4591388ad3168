"""LangChain and LangGraph: a middleware for `create_agent` and deepagents, and a helper for a hand-built graph."""

from .._common import needs_extra

with needs_extra("langchain"):
    from .graph import GraphHistorySearch
    from .middleware import HistorySearchMiddleware
    from .position import HistorySearchState

__all__ = ["GraphHistorySearch", "HistorySearchMiddleware", "HistorySearchState"]
