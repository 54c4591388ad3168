"""A saved list, as the converters and the file reader give it: every message keeps its place, under a unique id."""

from collections.abc import Iterable, Iterator, Sequence

from ..chat.messages import SUMMARY, Branch, Id, Message
from ..errors import InvalidInput
from .compaction import last_cut
from .entry import Compaction, Entry
from .fields import fields
from .registry import SHAPE_NAMES, Position, as_list, is_pair, read_entries, warn_of_unknown


def convert(messages: Iterable[object], *, takes_text: bool = False) -> list[Message]:
    """Refuse a list that holds no messages at all. `takes_text` says that bare text is a message in this shape."""
    items = as_list(messages)
    for position, item in enumerate(items, 1):
        is_object = isinstance(item, dict | Message) or bool(fields(item))
        if not (is_object or is_pair(item) or (takes_text and isinstance(item, str))):
            raise InvalidInput(f"message {position} is a {type(item).__name__}; expected {SHAPE_NAMES}")
    entries = read_entries(items)
    # An item with a `type` and no `content` may be a Responses item of a new kind.
    has_new_kind = any("type" in fields(item) and "content" not in fields(item) for item in items)
    if entries and all(entry.unknown for entry in entries) and not has_new_kind:
        raise InvalidInput(f"cannot read a message {entries[0].unknown}; expected {SHAPE_NAMES}")
    warn_of_unknown(entries)
    return as_messages(entries)


def as_messages(entries: Sequence[Entry]) -> list[Message]:
    messages = []
    for id, entry in zip(_unique_ids(entries), entries, strict=True):
        parts = [piece for piece in entry.pieces if not isinstance(piece, Compaction)]
        summaries = [piece for piece in entry.pieces if isinstance(piece, Compaction)]
        if summaries and not parts:
            messages.append(Message(id, SUMMARY, summaries[-1].text))
        else:
            messages.append(Message(id, entry.role, parts, author=entry.author, created_at=entry.created_at))
    return messages


def as_branch(entries: Sequence[Entry]) -> Branch:
    """The list as a branch, hidden as far as the provider's last compaction."""
    messages = as_messages(entries)
    places = [(position, index) for position, entry in enumerate(entries) for index in range(len(entry.pieces))]
    cut = last_cut([_speaker(entries[position], index) for position, index in places])
    if cut is None:
        return Branch(messages)
    position, index = places[cut]
    hidden_parts = [piece for piece in entries[position].pieces[:index] if not isinstance(piece, Compaction)]
    if not hidden_parts:
        return Branch(messages, messages[position - 1].id if position else None)
    message = messages[position]
    visible = list(range(len(hidden_parts), len(message.parts)))
    return Branch(messages, message.id, kept={message.id: visible} if visible else {})


def _speaker(entry: Entry, index: int) -> tuple[str, str | None]:
    piece = entry.pieces[index]
    return (SUMMARY, piece.author) if isinstance(piece, Compaction) else (entry.role, entry.author)


def _unique_ids(entries: Sequence[Entry]) -> Iterator[Id]:
    """Each entry's own id if no earlier one has it, as text; else its position."""
    unclaimed = {str(entry.id) for entry in entries if entry.id is not None}
    taken = set(unclaimed)
    for position, entry in enumerate(entries, 1):
        if entry.id is not None and str(entry.id) in unclaimed:
            unclaimed.remove(str(entry.id))
            yield entry.id
            continue
        id = str(position)
        while id in taken:
            id = f"#{id}"
        yield Position(id)
