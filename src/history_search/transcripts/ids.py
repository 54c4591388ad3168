"""Which of a transcript's ids can be a message's. The others are numbered, as `#12`."""

from ..limits import MAX_ID_BYTES


def is_plain_id(id: str) -> bool:
    """Every store takes it, and it cannot be mistaken for a numbered one."""
    return id[:1].isalnum() and id.isascii() and id.isprintable() and len(id) <= MAX_ID_BYTES
