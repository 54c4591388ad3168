"""The Store: what an app does to its recorded chats."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from types import EllipsisType
from typing import Any, Self

from .._util.cache import erase_everywhere
from .._util.threads import threaded
from ..chat.ids import user_prefixes
from ..chat.messages import Branch, Id, Message, id_text
from ..chat.scope import Scope
from ..errors import InvalidInput, NotFound
from . import codec, exchange, links, listing
from .backends.base import Database, prefix_range
from .chat import Chat
from .listing import ChatInfo
from .tree import ROOT


class Store:
    """Chats as trees of messages. Get one from `open_store`; share it between threads, and across `fork()`.

    A change to a chat is one transaction. Methods with an `a` in front are the same for async code.
    """

    def __init__(self, database: Database) -> None:
        self._database = database

    def append(self, chat_id: Id, messages: Iterable[Message], *, parent_id: Id | EllipsisType | None = ...) -> None:
        """Add messages, each after the one before. The first follows the head, or `parent_id`; None starts a root.

        The head moves to the last one. Repeating an append changes nothing, not even the head.
        """
        if not isinstance(messages, Iterable):
            raise InvalidInput(f"append takes a list of messages, not {type(messages).__name__}")
        rows = [codec.to_row(message) for message in messages]
        with self._chat(chat_id, write=True) as chat:
            if parent_id is ...:
                parent = None
            elif parent_id is None:
                parent = ROOT
            else:
                parent = chat.seq_of(parent_id)
            last_before = chat.last_seq
            last = chat.add(rows, parent)
            if chat.last_seq > last_before:
                chat.move_head(last)

    def select_branch(self, chat_id: Id, message_id: Id) -> None:
        """Move the head to exactly this message."""
        with self._chat(chat_id, write=True) as chat:
            chat.move_head(chat.seq_of(message_id))

    def compact(self, chat_id: Id, through_id: Id) -> None:
        """Note that a summary replaced everything from the root through this message."""
        with self._chat(chat_id, write=True) as chat:
            seq = chat.seq_of(through_id)
            view = (seq, Scope(chat.tree.depth(seq)))
            if next(chat.views(), None) != view:
                chat.add_view(*view)

    def branch(self, chat_id: Id, head_id: Id | None = None) -> Branch:
        """The messages from the root to the head, or to `head_id`. An unknown chat is empty."""
        with self._chat(chat_id) as chat:
            head = chat.seq_of(head_id) if head_id is not None and chat.last_seq else chat.head
            path = chat.tree.path(head, 0, chat.tree.depth(head))
            messages = chat.messages(path)
            return chat.scope(head).as_branch([messages[seq] for seq in path])

    def chat_ids(self) -> list[str]:
        """Every chat's id, in order."""
        with self._database.transaction(write=False) as transaction:
            rows = transaction.run("SELECT chat_id FROM history_search_chats")
        return sorted(codec.from_column(key) for (key,) in rows)

    def chats(self, *, after: Id | None = None, limit: int | None = None, user_id: Id | None = None) -> list[ChatInfo]:
        """The chats in the order of their ids: all of them, or at most `limit` that come after the id `after`.

        For the next page, pass the last id of this one. With `user_id`, only chats named `make_chat_id(user_id, …)`.
        """
        if limit is not None and (type(limit) is not int or limit < 1):
            raise InvalidInput(f"limit must be a whole number from 1, or None for all chats, not {limit!r}")
        start = "" if after in (None, "") else id_text(after, "after")
        prefixes = None if user_id is None else user_prefixes(user_id)
        with self._database.transaction(write=False) as transaction:
            return listing.page(transaction, prefixes, start, limit)

    def forget_message(self, chat_id: Id, message_id: Id) -> None:
        """Erase one message for good, leaving a marker in its place. A host's own id erases every recorded version."""
        with self._chat(chat_id, write=True) as chat:
            for seq in _versions(chat, message_id):
                chat.blank(seq)
        erase_everywhere(str(chat_id))
        self._database.erase()

    def forget(self, chat_id: Id) -> None:
        """Erase a chat and its sub-agents' chats for good. An unknown chat is no error, so the call can be repeated."""
        self._forget_each([chat_id])

    def forget_idle(self, since: datetime) -> int:
        """Erase the chats that have not changed since then (UTC if no zone is given), and their sub-agents' chats.

        Returns how many chats that was.
        """
        if not isinstance(since, datetime):
            raise InvalidInput(f"forget_idle takes a datetime, not {type(since).__name__}")
        cutoff = since.replace(tzinfo=since.tzinfo or UTC).timestamp()
        with self._database.transaction(write=False) as transaction:
            idle = transaction.run("SELECT chat_id FROM history_search_chats WHERE updated_at < ?", (cutoff,))
        return self._forget_each([codec.from_column(key) for (key,) in idle], unchanged_since=cutoff)

    def forget_user(self, user_id: Id) -> int:
        """Erase every chat whose id is `make_chat_id(user_id, …)`, and their sub-agents' chats.

        Returns how many chats that was.
        """
        chat_ids: set[str] = set()
        sql = "SELECT chat_id FROM history_search_chats WHERE chat_id >= ? AND chat_id < ?"
        with self._database.transaction(write=False) as transaction:
            for prefix in user_prefixes(user_id):
                chat_ids.update(key for (key,) in transaction.run(sql, prefix_range(prefix)))
                chat_ids.update(links.linked_chats(transaction, prefix))
        return self._forget_each(sorted(chat_ids))

    def export_chat(self, chat_id: Id) -> Iterator[dict[str, Any]]:
        """The whole chat, with every branch, as records to write one to a line with `json.dumps`."""
        with self._chat(chat_id) as chat:
            if not chat.last_seq:
                raise NotFound(f"there is no chat {chat_id!r}: check its id")
            # Read whole, so that no transaction stays open at the caller's pleasure.
            return iter(list(exchange.export_records(chat)))

    def import_chats(self, records: Iterable[dict[str, Any]], *, chat_id: Id | None = None) -> int:
        """Load exported records, all or none, and return how many messages were new. `chat_id` renames the chat."""
        with self._database.transaction(write=True) as transaction:
            imports = exchange.import_records(records, lambda id: Chat(transaction, id, lock=True), chat_id)
            return sum(done.added for done in imports)

    def close(self) -> None:
        """Close our connections. A pool that the app passed in stays open."""
        self._database.close()

    aappend = threaded(append)
    aselect_branch = threaded(select_branch)
    acompact = threaded(compact)
    abranch = threaded(branch)
    aforget_message = threaded(forget_message)
    aforget = threaded(forget)
    aforget_idle = threaded(forget_idle)
    aforget_user = threaded(forget_user)
    aclose = threaded(close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Store {self._database.name}>"

    def _forget_each(self, chat_ids: Iterable[Id], *, unchanged_since: float = math.inf) -> int:
        """Erase each chat with its sub-agents' chats, in a transaction of its own, so that no writer waits long."""
        erased = 0
        for chat_id in chat_ids:
            with self._chat(chat_id, write=True) as chat:
                if chat.updated_at >= unchanged_since:  # It woke up after it was listed.
                    continue
                family = links.family(chat, lock=True)
                erased += len([member for member in family if member.last_seq])
                for member in family:
                    links.unlink(member)
                for member in family:
                    member.delete()
            for member in family:
                erase_everywhere(codec.from_column(member.key))
        self._database.erase()
        return erased

    @contextmanager
    def _chat(self, chat_id: Id, *, write: bool = False) -> Iterator[Chat]:
        """One chat in one transaction. For this package alone: search and recording come in here too."""
        with self._database.transaction(write=write) as transaction:
            chat = Chat(transaction, chat_id, lock=write)
            yield chat
            if write:
                chat.save()


def _versions(chat: Chat, message_id: Id) -> set[int]:
    """Every stored message that this id stands for, and the copies that recording made of them."""
    seqs = set(chat.find_versions(id_text(message_id, "a message id"))) or {chat.seq_of(message_id)}
    return seqs | {copy for seq in seqs for copy in _copies(chat, seq)}


def _copies(chat: Chat, seq: int) -> Iterator[int]:
    """When a host edits a message, recording copies those after it to the new branch."""
    original = chat.rows([seq])[seq]
    if not codec.is_recorded_id(codec.from_column(original.id)):
        return
    same_content = chat.with_digests("messages", [original.digest], chat.last_seq)[original.digest]
    for other, row in chat.rows(same_content).items():
        on_one_branch = chat.tree.leads_to(min(seq, other), max(seq, other))
        if not on_one_branch and _origin(row) == _origin(original):
            yield other


def _origin(row: codec.MessageRow) -> tuple[bool, str | None]:
    """What tells a copy from the same words said again: the host's id or, without one, the time."""
    id = codec.from_column(row.id)
    return codec.is_recorded_id(id), codec.host_id_of(id) or row.created_at
