"""A stored branch as a search reads it."""

from collections.abc import Hashable, Iterable, Iterator

from ..chat.messages import Message
from ..chat.readable import Document, document, plain_document
from ..chat.scope import Scope
from . import codec
from .chat import Chat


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
        if not (path := self._chat.tree.path(self._head, start, stop)):
            return
        wanted = iter(path)
        next_seq = next(wanted)
        for seq, role, author, is_json, body in self._chat.stream(
            "seq, role, author, is_json, body", path[0], path[-1]
        ):
            if seq != next_seq:
                continue
            next_seq = next(wanted, 0)
            if is_json:
                yield document(codec.from_row(codec.MessageRow(f"number {seq}", None, role, author, None, 0, 1, body)))
            else:
                yield plain_document(role, author and codec.from_column(author), body.decode("utf-8", "surrogatepass"))
        if next_seq:
            raise self._chat.damaged()

    def messages(self, positions: Iterable[int]) -> dict[int, Message]:
        seqs = {position: self._chat.tree.ancestor(self._head, position + 1) for position in positions}
        messages = self._chat.messages(seqs.values())
        return {position: messages[seq] for position, seq in seqs.items()}
