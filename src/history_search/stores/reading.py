"""A stored branch as a search reads it."""

from collections.abc import Collection, Hashable, Iterable, Iterator
from contextlib import contextmanager
from datetime import date, datetime
from functools import lru_cache

from ..chat.history import Searched, searched, utc_day, without_tools
from ..chat.messages import FORGOTTEN, UNSEARCHED_ROLES, Message
from ..chat.readable import plain_document
from ..chat.scope import LAST_TURN, Gap, Scope, Token, Turn
from . import codec
from .chat import Chat
from .database import Row
from .store import Store
from .turns import RecordedTurn

_COLUMNS = "role, author, created_at, is_json, body"
_NO_MESSAGE = (FORGOTTEN, None, None, 0, b"")


class StoredHistory:
    """The History of a recorded turn's branch, valid while its transaction is open."""

    def __init__(self, chat: Chat, view: RecordedTurn, skip_tools: Collection[str] = ()) -> None:
        self._chat, self._skip_tools = chat, skip_tools
        self._head, self._versions = view.head, view.versions
        self.scope = view.scope
        self.length = chat.tree.depth(view.head)

    def gaps(self) -> list[Gap]:
        return self._chat.gaps(self._head)

    def abandoned(self) -> list[Message]:
        """The chat's messages that are not on this branch, in the order in which they were stored."""
        on_branch = {self._versions.get(seq, seq) for seq in self._chat.tree.path(self._head, 0, self.length)}
        seqs = [seq for seq in range(1, self._chat.last_seq + 1) if seq not in on_branch]
        return [without_tools(message, self._skip_tools) for message in self._chat.branch_messages(seqs, {})]

    def stamp(self, stop: int) -> Hashable | None:
        # A message fixes the whole path to it. Its id and digest count too: a restored backup reuses numbers.
        if stop > self.length:
            return None
        seq = self._chat.tree.ancestor(self._head, stop)
        versions = frozenset(pair for pair in self._versions.items() if pair[0] <= seq)
        return self._chat.epoch, seq, self._chat.headers([seq]).get(seq), versions

    def documents(self, start: int, stop: int) -> Iterator[Searched]:
        for seq, role, author, created_at, is_json, body in self._rows(start, stop):
            if is_json:
                row = codec.MessageRow(f"number {seq}", None, role, author, created_at, digest=0, is_json=1, body=body)
                yield searched(without_tools(codec.from_row(row), self._skip_tools))
            elif body and role not in UNSEARCHED_ROLES:
                # Most messages are one text, and building a Message would cost more than all the rest.
                author = author and codec.from_column(author)
                text, own_words = plain_document(role, author, body.decode("utf-8", "surrogatepass"))
                yield text, own_words, (role, author, (), created_at and _day(created_at))
            else:
                yield "", False, None

    def messages(self, positions: Iterable[int]) -> dict[int, Message]:
        seqs = {position: self._chat.tree.ancestor(self._head, position + 1) for position in positions}
        messages = self._chat.branch_messages([*seqs.values()], self._versions)
        return {at: without_tools(message, self._skip_tools) for at, message in zip(seqs, messages, strict=True)}

    def _rows(self, start: int, stop: int) -> Iterator[Row]:
        """The number and the `_COLUMNS` of each message at those positions, in this turn's version."""
        path = self._chat.tree.path(self._head, start, stop)
        if not path:
            return
        versions = {seq: self._versions[seq] for seq in self._versions.keys() & path} if self._versions else {}
        others = self._chat.columns(_COLUMNS, versions.values())
        wanted = iter(path)
        next_seq = next(wanted)
        for row in self._chat.stream(f"seq, {_COLUMNS}", path[0], path[-1]):
            if row[0] == next_seq:  # The rows in between are of other branches.
                next_seq = next(wanted, 0)
                yield (row[0], *others.get(versions[row[0]], _NO_MESSAGE)) if row[0] in versions else row
        if next_seq:
            raise self._chat.damaged()


@contextmanager
def stored_history(store: Store, turn: Turn, skip_tools: Collection[str] = ()) -> Iterator[StoredHistory]:
    """The turn's branch, in one read transaction."""
    with store._chat(turn.chat_id) as chat:
        if turn.scope is not None:
            yield StoredHistory(chat, RecordedTurn(scope=turn.scope), skip_tools)
            return
        token = Token.parse(turn.head_id)
        view = chat.view(None if token.name == LAST_TURN else token.name)
        if token.has_marks:  # Its host's list has gone on, or begun anew, and we have not seen how.
            view = RecordedTurn(scope=Scope(unrecorded=token.missed is not None))
        yield StoredHistory(chat, view, skip_tools)


def _day(created_at: str) -> date | None:
    if created_at.endswith("+00:00"):  # As nearly all are, and then there is nothing to convert.
        return _date(created_at[:10])
    return utc_day(datetime.fromisoformat(created_at))


_date = lru_cache(maxsize=64)(date.fromisoformat)
"""One object for a day, since hashing a new date for each message's header is slow."""
