"""The Store: what an app does to its recorded chats."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import product
from types import EllipsisType
from typing import Any, Self

from .._util.cache import erase_everywhere
from .._util.threads import threaded
from ..chat.messages import Branch, Id, Message, id_text, user_prefixes
from ..chat.scope import Scope
from ..errors import InvalidInput, NotFound
from . import codec, exchange, links, listing
from .chat import Chat
from .database import WAIT_SECONDS, Database, prefix_range
from .listing import ChatInfo
from .schema import Schema
from .tree import ROOT


class Store:
    """Chats as trees of messages. Get one from `open_store`; share it between threads, and across `fork()`.

    A change to a chat is one transaction. Methods with an `a` in front are the same for async code.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._schema = Schema(database)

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
            scope, last = Scope(chat.tree.depth(seq)), chat.turn(next(chat.turn_rows(), None))
            if (last.head, last.scope) != (seq, scope):
                chat.add_view(seq, scope)

    def branch(self, chat_id: Id, head_id: Id | None = None) -> Branch:
        """The messages from the root to the head, or to `head_id`. An unknown chat is empty."""
        with self._chat(chat_id) as chat:
            view = chat.view(head_id)
            path = chat.tree.path(view.head, 0, chat.tree.depth(view.head))
            return view.scope.as_branch(chat.branch_messages(path, view.versions))

    def chat_ids(self) -> list[str]:
        """Every chat's id, in order."""
        return self._chats_where("last_seq > 0")

    def chats(
        self,
        *,
        after: Id | None = None,
        limit: int | None = None,
        user_id: Id | None = None,
        chat_id: Id | None = None,
        unrecorded: bool = False,
    ) -> list[ChatInfo]:
        """The chats in the order of their ids: all of them, or at most `limit` that come after the id `after`.

        For the next page, pass the last id of this one. With `user_id`, only chats named `make_chat_id(user_id, …)`;
        with `chat_id`, only that one. With `unrecorded`, also those of which no message was recorded.
        """
        if limit is not None and (type(limit) is not int or limit < 1):
            raise InvalidInput(f"limit must be a whole number from 1, or None for all chats, not {limit!r}")
        start = "" if after in (None, "") else id_text(after, "after")
        prefixes = None if user_id is None else user_prefixes(user_id)
        with self._schema.transaction(write=False) as transaction:
            if chat_id is not None:
                return listing.one(transaction, chat_id, unrecorded)
            return listing.page(transaction, prefixes, start, limit, unrecorded)

    def forget_message(self, chat_id: Id, message_id: Id) -> None:
        """Erase one message for good, leaving a marker in its place. A host's own id erases every recorded version."""
        with self._chat(chat_id, write=True) as chat:
            chat.blank(_versions(chat, message_id))
        self._erase_traces(chat.erased, WAIT_SECONDS)

    def forget(self, chat_id: Id) -> None:
        """Erase a chat and its sub-agents' chats for good. An unknown chat is no error, so the call can be repeated."""
        self._forget_each([chat_id])

    def forget_idle(self, since: datetime) -> int:
        """Erase the chats that have not changed since then (UTC if no zone is given), and their sub-agents' chats.

        Returns how many chats that was.
        """
        return self._forget_each(self._idle_chats(since), unchanged_since=_timestamp(since))

    def forget_user(self, user_id: Id) -> int:
        """Erase every chat whose id is `make_chat_id(user_id, …)`, and their sub-agents' chats.

        Returns how many chats that was.
        """
        return self._forget_each(self._users_chats(user_id))

    def would_forget(
        self,
        chat_id: Id | None = None,
        message_id: Id | None = None,
        *,
        user_id: Id | None = None,
        idle_since: datetime | None = None,
    ) -> list[str]:
        """The ids of the chats that `forget`, `forget_user` or `forget_idle` would erase, sub-agents' included.

        With a `message_id`, those of the messages that `forget_message` would erase. Nothing is written.
        """
        if [chat_id, user_id, idle_since].count(None) != 2:
            raise InvalidInput("would_forget takes exactly one of chat_id, user_id and idle_since")
        if message_id is not None:
            with self._chat(chat_id) as chat:
                messages = chat.messages(_versions(chat, message_id))
            return [str(messages[seq].id) for seq in sorted(messages)]
        named: Iterable[object] = [chat_id]
        if user_id is not None:
            named = self._users_chats(user_id)
        if idle_since is not None:
            named = self._idle_chats(idle_since)
        keys: set[str] = set()
        for each in named:
            with self._chat(each) as chat:
                keys.update(member.key for member in links.family(chat, lock=False) if member.exists)
        return sorted(map(codec.from_column, keys))

    def export_chat(self, chat_id: Id) -> Iterator[dict[str, Any]]:
        """The whole chat, with every branch, as records to write one to a line with `json.dumps`."""
        with self._chat(chat_id) as chat:
            if not chat.exists:
                raise NotFound(f"there is no chat {chat_id!r}: check its id")
            # Read whole, so that no transaction stays open at the caller's pleasure.
            return iter(list(exchange.export_records(chat)))

    def import_chats(self, records: Iterable[dict[str, Any]], *, chat_id: Id | None = None) -> int:
        """Load exported records, all or none, and return how many messages were new. `chat_id` renames the chat."""
        with self._schema.transaction(write=True) as transaction:
            return exchange.import_records(records, lambda id: Chat(transaction, id, lock=True), chat_id)

    def migrate(self) -> bool:
        """Bring the database to this release's format now, and say if it was older. Otherwise the first write does."""
        return self._schema.migrate()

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

    def _chats_where(self, condition: str, *values: object, table: str = "chats") -> list[str]:
        with self._schema.transaction(write=False) as transaction:
            rows = transaction.run(f"SELECT chat_id FROM history_search_{table} WHERE {condition}", values)
        return sorted(codec.from_column(key) for (key,) in rows)

    def _idle_chats(self, since: datetime) -> list[str]:
        return self._chats_where("updated_at < ?", _timestamp(since))

    def _users_chats(self, user_id: Id) -> list[str]:
        """A parent may have no row of its own, and then only its links name it."""
        chat_ids: set[str] = set()
        for table, prefix in product(("chats", "links"), user_prefixes(user_id)):
            chat_ids.update(self._chats_where("chat_id >= ? AND chat_id < ?", *prefix_range(prefix), table=table))
        return sorted(chat_ids)

    def _forget_each(self, chat_ids: Iterable[Id], *, unchanged_since: float = math.inf) -> int:
        """Erase each chat with its sub-agents' chats, in a transaction of its own, so that no writer waits long."""
        erased = 0
        for chat_id in chat_ids:
            with self._chat(chat_id, write=True) as chat:
                if chat.updated_at >= unchanged_since:  # It woke up after it was listed.
                    continue
                erased += sum(member.exists for member in links.delete_family(chat))
            for erased_id in chat.erased:
                erase_everywhere(erased_id)
        self._database.erase(WAIT_SECONDS)
        return erased

    def _erase_traces(self, chat_ids: Iterable[str], seconds: float) -> None:
        """After a transaction that erased text of these chats, take it out of the caches and the files too."""
        for chat_id in chat_ids:
            erase_everywhere(chat_id)
        self._database.erase(seconds)

    @contextmanager
    def _chat(self, chat_id: object, *, write: bool = False) -> Iterator[Chat]:
        """One chat in one transaction. For this package alone: search and recording come in here too."""
        with self._schema.transaction(write=write) as transaction:
            chat = Chat(transaction, chat_id, lock=write)
            yield chat
            if write:
                chat.save()


def _timestamp(since: datetime) -> float:
    if not isinstance(since, datetime):
        raise InvalidInput(f"forget_idle takes a datetime, not {type(since).__name__}")
    return since.replace(tzinfo=since.tzinfo or UTC).timestamp()


def _versions(chat: Chat, message_id: Id) -> set[int]:
    """Every stored message that this id stands for, be it ours or the host's, and their copies."""
    key = codec.id_column(message_id, "a message id")
    seqs = [*chat.find([key]).values(), *chat.newest("host_ids", "host_id", [key], chat.last_seq).get(key, ())]
    return chat.with_copies(seqs or [chat.seq_of(message_id)])
