"""The stated limits. Each is far above what users bring; below them, time and memory grow linearly."""

MAX_QUERY_CHARS = 2_000
"""A longer query is cut, and the reply says so: a model cannot be refused."""

MAX_QUERY_WORDS = 64
"""Each word is one pass over the chat. Further words are cut like further characters."""

MAX_RESULTS = 100
MAX_SNIPPET_CHARS = 10_000

MAX_RECALL_CHARS = 1_500
"""What `recall` may add to a prompt."""

MAX_MESSAGE_BYTES = 128 * 2**20
"""As stored. A search holds a few copies of one message at a time."""

MAX_ID_BYTES = 1_000
"""A chat id and a message id must fit together in one PostgreSQL index entry (2,704 bytes)."""

MAX_NESTING = 200
"""Levels of lists and dicts in a tool's arguments or result; well inside Python's recursion limit."""

MAX_FILE_BYTES = 4 * 2**30
"""A chat file or transcript, after decompression."""


def max_reply_chars(max_results: int, snippet_chars: int) -> int:
    """No reply is longer, whatever the chat or query.

    For each hit, its snippet, neighbours and leads come to less than three snippets and three of the longest headings.
    Notes take less than 3,500 characters.
    """
    return max(3_500 + max_results * 3 * (snippet_chars + 300), 12_500)
