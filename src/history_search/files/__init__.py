"""Chats on disk: saved message lists, exports and coding agents' transcripts."""

from .source import open_source

__all__ = ["open_source"]
