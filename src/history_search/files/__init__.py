"""Chats on disk: saved message lists, exports and coding agents' transcripts."""

from .source import open_source as open_source
