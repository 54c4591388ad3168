"""Reading what the SDK has no public name for."""

from typing import Any

from ... import HistorySearchError


def private_attribute(owner: object, name: str) -> Any:
    """A missing one is an error: going on without it would break a promise of the SDK in silence."""
    if not hasattr(owner, name):
        raise HistorySearchError(
            f"history-search needs {type(owner).__name__}.{name}, which this version of openai-agents lacks: "
            "upgrade history-search, or install an earlier openai-agents"
        )
    return getattr(owner, name)
