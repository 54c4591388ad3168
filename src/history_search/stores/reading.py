"""A stored branch as a search reads it."""

from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from datetime import date, datetime

from ..chat.header import Header, Sender, sender_of, utc_day
from ..chat.messages import FORGOTTEN, Message
from ..chat.readable import Document, document, plain_document
from ..chat.scope import Gap, Scope
from ..chat.turn import LAST_TURN, MISSED, Turn, without_marks
from . import codec
from .backends.base import Row
from .chat import Chat
from .store import Store
from .turns import RecordedTurn

_SOME_TEXT = b'[{"type": "text", "text": "x"}]'
"""Stands for the body of a message that is one Text: its sender doesn't depend on what it says."""


class StoredHistory:
    """The History of a recorded turn's branch, valid while its transaction is open."""

    def __init__(self, chat: Chat, view: RecordedTurn) -> None:
        self._chat = chat
        self._head, self._versions = view.head, view.versions
        self.scope = view.scope
        self.length = chat.tree.depth(view.head)

    def gaps(self) -> list[Gap]:
        return self._chat.gaps(self._head)

    def abandoned(self) -> list[Message]:
        """The chat's messages that are not on this branch, in the order in which they were stored."""
        on_branch = {self._versions.get(seq, seq) for seq in self._chat.tree.path(self._head, 0, self.length)}
        seqs = [seq for seq in range(1, self._chat.last_seq + 1) if seq not in on_branch]
        return self._chat.branch_messages(seqs, {})

    def stamp(self, stop: int) -> Hashable | None:
        # A message fixes the whole path to it. Its id and digest count too: a restored backup reuses numbers.
        if stop > self.length:
            return None
        seq = self._chat.tree.ancestor(self._head, stop)
        versions = frozenset(pair for pair in self._versions.items() if pair[0] <= seq)
        return self._chat.epoch, seq, self._chat.headers([seq]).get(seq), versions

    def documents(self, start: int, stop: int) -> Iterator[Document]:
        for seq, role, author, is_json, body in self._rows(
            "role, author, is_json, body", (FORGOTTEN, None, 0, b""), start, stop
        ):
            if is_json:
                yield document(_message(seq, role, author, body))
            else:
                yield plain_document(role, author and codec.from_column(author), body.decode("utf-8", "surrogatepass"))

    def headers(self, start: int, stop: int) -> Iterator[Header]:
        from .outline import outline  # Only filters need it, and its JSON library adds to the start-up time.

        # Building a message costs more than all the rest, so it is done for only one of the rows that are alike.
        senders: dict[Hashable, Sender | None] = {}
        columns = "role, author, created_at, length(body) > 0, CASE WHEN is_json = 1 THEN body END"
        for seq, role, author, created_at, has_text, parts in self._rows(
            columns, (FORGOTTEN, None, None, 0, None), start, stop
        ):
            kind = role, author, has_text if parts is None else outline(parts)
            if kind not in senders:
                senders[kind] = sender_of(_message(seq, role, author, parts or (_SOME_TEXT if has_text else b"[]")))
            yield senders[kind], created_at and _day(created_at)

    def messages(self, positions: Iterable[int]) -> dict[int, Message]:
        seqs = {position: self._chat.tree.ancestor(self._head, position + 1) for position in positions}
        return dict(zip(seqs, self._chat.branch_messages([*seqs.values()], self._versions), strict=True))

    def _rows(self, columns: str, no_message: Row, start: int, stop: int) -> Iterator[Row]:
        """The number and these columns of each message at those positions. A deleted one gives `no_message`."""
        path = self._chat.tree.path(self._head, start, stop)
        if not path:
            return
        versions = {seq: self._versions[seq] for seq in self._versions.keys() & path} if self._versions else {}
        others = self._chat.columns(columns, versions.values())
        wanted = iter(path)
        next_seq = next(wanted)
        for row in self._chat.stream(f"seq, {columns}", path[0], path[-1]):
            if row[0] == next_seq:  # The rows in between are of other branches.
                next_seq = next(wanted, 0)
                yield (row[0], *others.get(versions[row[0]], no_message)) if row[0] in versions else row
        if next_seq:
            raise self._chat.damaged()


@contextmanager
def stored_history(store: Store, turn: Turn) -> Iterator[StoredHistory]:
    """The turn's branch, in one read transaction."""
    with store._chat(turn.chat_id) as chat:
        if turn.scope is not None:
            yield StoredHistory(chat, RecordedTurn(scope=turn.scope))
            return
        head_id, marks = without_marks(turn.head_id)
        view = chat.view(None if head_id == LAST_TURN else head_id)
        if marks:  # Its host's list has gone on, or begun anew, and we have not seen how.
            view = RecordedTurn(scope=Scope(unrecorded=MISSED in marks))
        yield StoredHistory(chat, view)


def _message(seq: int, role: str, author: str | None, parts: bytes) -> Message:
    row = codec.MessageRow(f"number {seq}", None, role, author, created_at=None, digest=0, is_json=1, body=parts)
    return codec.from_row(row)


def _day(created_at: str) -> date | None:
    if created_at.endswith("+00:00"):  # As nearly all are, and then there is nothing to convert.
        return date.fromisoformat(created_at[:10])
    return utc_day(datetime.fromisoformat(created_at))
