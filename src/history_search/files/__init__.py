"""Chats on disk: saved message lists, exports and coding agents' transcripts."""
