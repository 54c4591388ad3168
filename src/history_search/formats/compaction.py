"""What a provider's own compaction hides from its model."""

from collections.abc import Sequence

from ..chat.messages import UNSEARCHED_ROLES, Branch
from .blocks import Compaction
from .entries import Entry, as_messages


def last_cut(entries: Sequence[Entry]) -> tuple[int, int] | None:
    """The entry and the piece of the last compaction that hides what stands before it in this list.

    `responses.compact` returns the user's messages, still in view, and then the same item as a server-side
    compaction. So an OpenAI item with only the user's messages before it hides nothing: when unsure, show less.
    """
    cut = None
    only_user_messages = True
    for position, entry in enumerate(entries):
        for index, piece in enumerate(entry.pieces):
            if isinstance(piece, Compaction):
                if not (piece.token and only_user_messages):
                    cut = position, index
                only_user_messages = False
            elif entry.role != "user" and entry.role not in UNSEARCHED_ROLES:
                only_user_messages = False
    return cut


def as_branch(entries: Sequence[Entry]) -> Branch:
    """A saved list as a branch, hidden as far as the provider's last compaction."""
    messages = as_messages(entries)
    position, index = last_cut(entries) or (0, 0)
    before = sum(not isinstance(piece, Compaction) for piece in entries[position].pieces[:index]) if index else 0
    if not before:
        return Branch(messages, messages[position - 1].id if position else None)
    message = messages[position]
    after = range(before, len(message.parts))
    return Branch(messages, message.id, kept={message.id: list(after)} if after else {})
