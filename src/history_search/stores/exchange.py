"""The export format: JSON records, one to a line. A header opens each chat; messages, views and summaries follow."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from datetime import datetime
from typing import Any, TypeAlias

from ..chat.identity import digest, part_keys
from ..chat.messages import Branch, Id, Message
from ..chat.scope import Scope
from ..errors import InvalidInput, NotFound
from . import codec, links
from .chat import Chat
from .schema import FORMAT
from .tree import ROOT

Record: TypeAlias = dict[str, Any]

_BATCH = 200
"""Messages read or written with one statement."""


def export_records(chat: Chat) -> Iterator[Record]:
    ids: dict[int, str | None] = {ROOT: None}
    head_id, _, _ = chat.headers([chat.head])[chat.head]
    header = _header(codec.from_column(chat.key), codec.from_column(head_id))
    if parent_chats := links.parents(chat):
        header["parent_chats"] = parent_chats
    yield header
    for first in range(1, chat.last_seq + 1, _BATCH):
        rows = chat.rows(range(first, min(first + _BATCH, chat.last_seq + 1)))
        for seq, row in sorted(rows.items()):
            message = codec.from_row(row)
            ids[seq] = str(message.id)
            record = _message_record(message, ids[chat.tree.parent(seq)])
            if row.digest != digest(message.role, part_keys(message)):
                record["digest"] = str(row.digest)  # As text: JavaScript would round the number.
            yield record
    for head, scope in reversed(list(chat.views())):
        yield _view_record(ids[head], scope)
    for summary, seq in chat.summaries():
        yield {"summary": str(summary), "through": ids[seq]}


def branch_records(chat_id: Id, branch: Branch) -> Iterator[Record]:
    """The records of a chat that is just this branch."""
    ids = [str(message.id) for message in branch.messages]
    yield _header(str(chat_id), ids[-1] if ids else None)
    yield from map(_message_record, branch.messages, [None, *ids])
    if (scope := Scope.of_branch(branch)).stop:
        yield _view_record(ids[scope.stop - 1], scope)


def import_records(records: Iterable[Record], lock: Callable[[object], Chat], chat_id: Id | None) -> Iterator["Import"]:
    """Load each chat, and yield it when it is complete."""
    current = None
    for number, record in enumerate(records, 1):
        if current and isinstance(record, dict) and "history_search" in record:
            if chat_id is not None:
                raise InvalidInput("this export holds several chats, so they cannot all be given one id")
            yield current.finish()
        try:
            if "history_search" in record:
                _check_format(record["history_search"])
                current = Import(lock(record["chat"] if chat_id is None else chat_id), record)
            elif current is None:
                raise InvalidInput('an export starts with a {"history_search": …} record')
            else:
                current.take(record)
        except InvalidInput:
            raise
        except (AttributeError, LookupError, OverflowError, TypeError, ValueError):
            raise InvalidInput(f"record {number} of the export is damaged: export the chat again") from None
    if current:
        yield current.finish()


def _check_format(version: int) -> None:
    if version < 1:
        raise ValueError
    if version > FORMAT:
        raise InvalidInput(
            f"this export is in format {version!r}, newer than this release's format {FORMAT}: upgrade history-search"
        )


class Import:
    """One chat on its way in. What the store already has is left as it is."""

    def __init__(self, chat: Chat, header: Record) -> None:
        self.chat = chat
        self._head_id = header["head"]
        self._parent_chats = header.get("parent_chats", [])
        if not isinstance(self._parent_chats, list):
            raise TypeError
        self._last_before = chat.last_seq
        self._pending: list[tuple[str | None, codec.MessageRow]] = []
        self._known_views = Counter(_view_key(*view) for view in chat.views())

    @property
    def added(self) -> int:
        return self.chat.last_seq - self._last_before

    def take(self, record: Record) -> None:
        if "message" in record:
            known_digest = _digest(record["digest"]) if "digest" in record else None
            self._pending.append((record["parent"], codec.to_row(_message(record), known_digest)))
            if len(self._pending) == _BATCH:
                self._flush()
            return
        self._flush()
        if "view" in record:
            head = self._seq(record["view"])
            scope = codec.checked_scope(record["stop"], record["kept"], self.chat.tree.depth(head))
            # Counted, because a chat may come back to an earlier view, and then that one applies again.
            key = _view_key(head, scope)
            self._known_views[key] -= 1
            if self._known_views[key] < 0:
                self.chat.add_view(head, scope)
        else:
            self.chat.add_summary(_digest(record["summary"]), self._seq(record["through"]))

    def finish(self) -> "Import":
        self._flush()
        head = self._seq(self._head_id)
        if self.added and head:
            self.chat.move_head(head)
        elif self.added:
            raise InvalidInput("the export's first record names no head: export the chat again")
        for parent_chat in self._parent_chats:
            links.link(self.chat, parent_chat)
        self.chat.save()
        return self

    def _flush(self) -> None:
        """Add the waiting messages, in chains in which each follows the one before."""
        chains: list[tuple[str | None, list[codec.MessageRow]]] = []
        previous = None
        for parent, row in self._pending:
            if parent is None or parent != previous:
                chain: list[codec.MessageRow] = []
                chains.append((parent, chain))
            chain.append(row)
            previous = codec.from_column(row.id)
        self._pending = []
        for parent, rows in chains:
            self.chat.add(rows, self._seq(parent))

    def _seq(self, message_id: object) -> int:
        try:
            return ROOT if message_id is None else self.chat.seq_of(message_id)
        except NotFound:
            raise InvalidInput(f"the export names message {message_id!r} but lacks it: export the chat again") from None


def _view_key(head: int, scope: Scope) -> Hashable:
    return head, scope.stop, frozenset(scope.kept.items())


def _header(chat_id: str, head_id: str | None) -> Record:
    return {"history_search": FORMAT, "chat": chat_id, "head": head_id}


def _view_record(head_id: str | None, scope: Scope) -> Record:
    return {"view": head_id, "stop": scope.stop, "kept": codec.kept_to_list(scope.kept)}


def _message_record(message: Message, parent_id: str | None) -> Record:
    optional = {
        "id_type": codec.id_type(message.id),
        "author": message.author,
        "created_at": message.created_at and message.created_at.isoformat(),
    }
    return {
        "message": str(message.id),
        "parent": parent_id,
        "role": message.role,
        **{name: value for name, value in optional.items() if value is not None},
        "parts": [codec.part_to_dict(part) for part in message.parts],
    }


def _message(record: Record) -> Message:
    return Message(
        codec.typed_id(record["message"], record.get("id_type")),
        record["role"],
        [codec.part_from_dict(part) for part in record["parts"]],
        author=record.get("author"),
        created_at=datetime.fromisoformat(record["created_at"]) if record.get("created_at") else None,
    )


def _digest(text: str) -> int:
    """Raises OverflowError if it does not fit in a column of 64 bits."""
    return int.from_bytes(int(text).to_bytes(8, signed=True), signed=True)
