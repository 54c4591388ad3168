"""A stored branch as a search reads it."""

from collections.abc import Hashable, Iterable, Iterator
from datetime import date, datetime

from ..chat.header import Header, Sender, sender_of, utc_day
from ..chat.messages import Message
from ..chat.readable import Document, document, plain_document
from ..chat.scope import Scope
from . import codec
from .backends.base import Row
from .chat import Chat

_SOME_TEXT = b'[{"type": "text", "text": "x"}]'
"""Stands for the body of a message that is one Text: its sender doesn't depend on what it says."""


class StoredHistory:
    """The History of the branch that ends at `head`, valid while its transaction is open."""

    def __init__(self, chat: Chat, head: int, scope: Scope | None = None) -> None:
        self._chat = chat
        self._head = head
        self.scope = chat.scope(head) if scope is None else scope

    def stamp(self, stop: int) -> Hashable | None:
        # A message fixes the whole path to it. Its id and digest count too: a restored backup reuses numbers.
        if stop > self._chat.tree.depth(self._head):
            return None
        seq = self._chat.tree.ancestor(self._head, stop)
        return self._chat.epoch, seq, self._chat.headers([seq]).get(seq)

    def documents(self, start: int, stop: int) -> Iterator[Document]:
        for seq, role, author, is_json, body in self._rows("role, author, is_json, body", start, stop):
            if is_json:
                yield document(_message(seq, role, author, body))
            else:
                yield plain_document(role, author and codec.from_column(author), body.decode("utf-8", "surrogatepass"))

    def headers(self, start: int, stop: int) -> Iterator[Header]:
        from .outline import outline  # Only filters need it, and its JSON library adds to the start-up time.

        # Building a message costs more than all the rest, so it is done for only one of the rows that are alike.
        senders: dict[Hashable, Sender | None] = {}
        columns = "role, author, created_at, length(body) > 0, CASE WHEN is_json = 1 THEN body END"
        for seq, role, author, created_at, has_text, parts in self._rows(columns, start, stop):
            kind = role, author, has_text if parts is None else outline(parts)
            if kind not in senders:
                senders[kind] = sender_of(_message(seq, role, author, parts or (_SOME_TEXT if has_text else b"[]")))
            yield senders[kind], created_at and _day(created_at)

    def messages(self, positions: Iterable[int]) -> dict[int, Message]:
        seqs = {position: self._chat.tree.ancestor(self._head, position + 1) for position in positions}
        messages = self._chat.messages(seqs.values())
        return {position: messages[seq] for position, seq in seqs.items()}

    def _rows(self, columns: str, start: int, stop: int) -> Iterator[Row]:
        """The number and these columns of each message at those positions."""
        path = self._chat.tree.path(self._head, start, stop)
        if not path:
            return
        wanted = iter(path)
        next_seq = next(wanted)
        for row in self._chat.stream(f"seq, {columns}", path[0], path[-1]):
            if row[0] == next_seq:  # The rows in between are of other branches.
                next_seq = next(wanted, 0)
                yield row
        if next_seq:
            raise self._chat.damaged()


def _message(seq: int, role: str, author: str | None, parts: bytes) -> Message:
    row = codec.MessageRow(f"number {seq}", None, role, author, created_at=None, digest=0, is_json=1, body=parts)
    return codec.from_row(row)


def _day(created_at: str) -> date | None:
    if created_at.endswith("+00:00"):  # As nearly all are, and then there is nothing to convert.
        return date.fromisoformat(created_at[:10])
    return utc_day(datetime.fromisoformat(created_at))
