"""The stated limits. Each is far above what users bring; below them, time and memory grow linearly."""

MAX_QUERY_CHARS = 2_000
"""A longer query is cut, and the reply says so: a model cannot be refused."""

MAX_QUERY_WORDS = 64
"""Each word is one pass over the chat. Further words are cut like further characters."""

MAX_RESULTS = 100
MAX_SNIPPET_CHARS = 10_000

MAX_MESSAGE_BYTES = 128 * 2**20
"""As stored. A search holds a few copies of one message at a time."""

MAX_ID_BYTES = 1_000
"""A chat id and a message id must fit together in one PostgreSQL index entry (2,704 bytes)."""

MAX_NESTING = 200
"""Levels of lists and dicts in a tool's arguments or result; well inside Python's recursion limit."""

MAX_FILE_BYTES = 4 * 2**30
"""A chat file or transcript, after decompression."""


def max_reply_chars(max_results: int, snippet_chars: int) -> int:
    """No reply is longer, whatever the chat or query: hits with their headings, or a page of the shortest lines."""
    return max(1_000 + max_results * (snippet_chars + 800), 12_500)
