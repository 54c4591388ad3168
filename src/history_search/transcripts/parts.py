"""Small pieces of making messages, which every agent's reader needs."""

from ..chat.messages import Part
from ..formats.blocks import read_content
from ..formats.entry import Compaction
from ..limits import MAX_ID_BYTES


def is_plain_id(id: str) -> bool:
    """Whether every store takes it. A message with another id is numbered, as `#12`, which no plain id looks like."""
    return id[:1].isalnum() and id.isascii() and id.isprintable() and len(id) <= MAX_ID_BYTES


def block_parts(block: object) -> list[Part]:
    """A provider's content block. Its compaction is left out: a transcript has records of its own for that."""
    return [piece for piece in read_content(block) if not isinstance(piece, Compaction)]
