"""Helpers that know nothing of chats: a cache, threads, bytes and JSON."""
