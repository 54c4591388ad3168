"""Pydantic AI: one capability adds the tool, the instructions and the recording."""

from .._common import needs_extra

with needs_extra("pydantic-ai"):
    import pydantic_ai  # noqa: F401

from .capability import HistorySearchCapability

__all__ = ["HistorySearchCapability"]
