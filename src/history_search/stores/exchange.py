"""The export format: JSON records, one to a line. A header opens each chat; messages, turns and the rest follow."""

import json
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from datetime import datetime
from typing import Any, TypeAlias

from ..chat.identity import message_digest
from ..chat.messages import FORGOTTEN, Branch, Id, Message, id_text
from ..chat.scope import Scope
from ..errors import InvalidInput, StoreUnavailable
from . import codec, links, turns
from .chat import Chat
from .schema import FORMAT
from .tree import ROOT
from .turns import NO_DIGEST, Slot, TurnRow

Record: TypeAlias = dict[str, Any]

_TURN_FIELDS = ("base", "hidden", "started", "is_late", "ids_change")

_BATCH = 200
"""Messages read or written with one statement."""


def export_records(chat: Chat) -> Iterator[Record]:
    """No digest of a forgotten message goes out, nor an id made from one: a guess at its text could be tested."""
    stored_ids, aliases = _ids_and_aliases(chat)
    ids = {ROOT: None, **stored_ids, **aliases}
    forgotten: dict[int, int] = {}
    alias_ends = {stored_ids[seq][-16:]: alias[-16:] for seq, alias in aliases.items()}

    def token_record(token: str) -> str:
        """A token starts with the end of its head's id."""
        return alias_ends.get(token[:16], token[:16]) + token[16:]

    header: Record = {"history_search": FORMAT, "chat": chat.id, "head": ids[chat.head]}
    if parent_chats := links.parents(chat):
        header["parent_chats"] = parent_chats
    yield header
    for first in range(1, chat.last_seq + 1, _BATCH):
        rows = chat.rows(range(first, min(first + _BATCH, chat.last_seq + 1)))
        host_ids, recalls = chat.host_ids(rows), chat.recalls(rows)
        for seq, row in sorted(rows.items()):
            message = codec.from_row(row)
            record = _message_record(message, ids[chat.tree.parent(seq)]) | {"message": ids[seq]}
            if seq in host_ids:
                record["host_id"] = host_ids[seq]
            if seq in recalls:
                record["recalled_in"] = token_record(recalls[seq])
            if message.role == FORGOTTEN:
                forgotten[seq] = row.digest
            elif row.digest != message_digest(message):
                record["digest"] = str(row.digest)  # As text: JavaScript would round the number.
            yield record
    forgotten_digests = set(forgotten.values())

    def slot_record(values: list[Any]) -> list[Any]:
        slot = Slot(*values)
        if slot.seq in forgotten or slot.digest in forgotten_digests:
            slot = slot._replace(digest=NO_DIGEST, sent_digest=0)
        as_text = {"digest": str(slot.digest), "seq": ids[slot.seq], "sent_digest": str(slot.sent_digest)}
        return list((slot._asdict() | as_text).values())

    def turn_record(turn: TurnRow) -> Record:
        turns.checked_scope(turn.stop, json.loads(turn.kept) if turn.base is None else [], chat.tree.depth(turn.head))
        record = {"view": ids[turn.head], "stop": turn.stop, "kept": json.loads(turn.kept)}
        if turn.versions != "[]":
            record["versions"] = turns.map_items(turn, turn.versions, lambda pair: [ids[seq] for seq in pair])
        if turn.slots is not None:
            record |= {"turn": turn.number, "token": turn.token and token_record(codec.from_column(turn.token))}
            record |= {name: getattr(turn, name) for name in _TURN_FIELDS}
            record["slots"] = turns.map_items(turn, turn.slots, slot_record)
        return record

    try:
        yield from map(turn_record, reversed(list(chat.turn_rows())))
    except (LookupError, TypeError, ValueError):
        raise chat.damaged() from None
    for summary, seq in chat.summaries():
        yield {"summary": str(summary), "through": ids[seq]}
    for seq, reason in chat.all_gaps():
        yield {"gap": reason, "before": ids[seq]}


def _ids_and_aliases(chat: Chat) -> tuple[dict[int, str], dict[int, str]]:
    """Each message's id, and for those that would betray a forgotten message, the one that an export has instead.

    Format 1 made an id from the parent's id and the digest, so the ids below a forgotten message betray it too.
    """
    ids: dict[int, str] = {}
    aliases: dict[int, str] = {}
    tree = chat.tree  # Read first, since no statement may run during the stream.
    for seq, key, role, content_digest in chat.stream("seq, id, role, digest", 1, chat.last_seq):
        ids[seq], parent = codec.from_column(key), tree.parent(seq)
        is_suspect = role == FORGOTTEN or parent in aliases
        if is_suspect and codec.is_derived_id(ids[seq], ids.get(parent, ""), content_digest):
            aliases[seq] = f"{ids[seq][:-16]}{seq:016x}"
    if len(ids) < chat.last_seq:
        raise chat.damaged()
    return ids, aliases


def branch_records(chat_id: Id, branch: Branch) -> Iterator[Record]:
    """The records of a chat that is just this branch."""
    ids = [str(message.id) for message in branch.messages]
    yield {"history_search": FORMAT, "chat": str(chat_id), "head": ids[-1] if ids else None}
    yield from map(_message_record, branch.messages, [None, *ids])
    if (scope := Scope.of_branch(branch)).stop:
        yield {"view": ids[scope.stop - 1], "stop": scope.stop, "kept": turns.kept_to_list(scope.kept)}
    if scope.unrecorded and ids:
        yield {"gap": "summary", "before": ids[0]}


def import_records(records: Iterable[Record], lock: Callable[[object], Chat], chat_id: Id | None) -> int:
    """Load each chat, and return how many messages were new."""
    current, added = None, 0
    for number, record in enumerate(records, 1):
        if current and isinstance(record, dict) and "history_search" in record:
            if chat_id is not None:
                raise InvalidInput("this export holds several chats, so they cannot all be given one id")
            added += current.finish()
        try:
            if "history_search" in record:
                _check_format(record["history_search"])
                current = _Import(lock(record["chat"] if chat_id is None else chat_id), record)
            elif current is None:
                raise InvalidInput('an export starts with a {"history_search": …} record')
            else:
                current.take(record)
        except InvalidInput:
            raise
        except (AttributeError, LookupError, OverflowError, TypeError, ValueError):
            raise InvalidInput(f"record {number} of the export is damaged: export the chat again") from None
    return added + current.finish() if current else 0


def _check_format(version: int) -> None:
    if version < 1:
        raise ValueError
    if version > FORMAT:
        raise InvalidInput(
            f"this export is in format {version!r}, newer than this release's format {FORMAT}: upgrade history-search"
        )


class _Import:
    """One chat on its way in. What the store already has is left as it is."""

    def __init__(self, chat: Chat, header: Record) -> None:
        self.chat = chat
        self._head_id = header["head"]
        self._parent_chats = header.get("parent_chats", [])
        if not isinstance(self._parent_chats, list):
            raise TypeError
        self._last_before = chat.last_seq
        self._is_format_1 = header["history_search"] == 1
        self._messages_taken = 0
        ids, aliases = _ids_and_aliases(chat)
        self._seqs = {id: seq for seq, id in (*ids.items(), *aliases.items())}
        """By id. With the aliases, a store knows its own export again."""
        self._known_turns: defaultdict[Hashable, list[TurnRow]] = defaultdict(list)
        for row in chat.turn_rows():
            self._known_turns[_turn_key(row)].append(row)
        self._next_number = chat.next_turn_number()
        self._turns: dict[int, TurnRow] = {}
        """By their numbers in the export."""

    def take(self, record: Record) -> None:
        if "message" in record:
            self._take_message(record)
            return
        self.chat.flush()
        if "view" in record:
            self._take_turn(record)
        elif "gap" in record:
            self.chat.add_gap(self._seq(record["before"]), codec.id_column(record["gap"], "a gap's reason"))
        elif record["summary"] == "0":  # How format 1 noted a gap.
            self.chat.add_gap(self._seq(record["through"]), "summary")
        else:
            self.chat.add_summary(_digest(record["summary"]), self._seq(record["through"]))

    def _take_message(self, record: Record) -> None:
        row = codec.to_row(_message(record), _digest(record["digest"]) if "digest" in record else None)
        id, parent = codec.from_column(row.id), self._seq(record["parent"])
        if id in self._seqs:
            self.chat.repeat(self._seqs[id], row, parent)
        else:
            host_id = codec.host_id_of(id) if self._is_format_1 else str(record.get("host_id", ""))
            self._seqs[id] = self.chat.stage(row, parent, host_id[: codec.MAX_HOST_ID_CHARS])
        if "recalled_in" in record:
            self.chat.add_recall(self._seqs[id], str(record["recalled_in"]))
        self._messages_taken += 1
        if self._messages_taken % _BATCH == 0:
            self.chat.flush()

    def _take_turn(self, record: Record) -> None:
        base = None if record.get("base") is None else self._turns[record["base"]]
        row = TurnRow(
            number=self._next_number,
            token=record.get("token") and codec.to_column(record["token"]),
            head=self._seq(record["view"]),
            stop=int(record["stop"]),
            hidden=None if record.get("hidden") is None else int(record["hidden"]),
            started=float(record.get("started", 0)),
            is_late=int(bool(record.get("is_late"))),
            ids_change=int(bool(record.get("ids_change"))),
            snapshot=base.snapshot if base else self._next_number,
            base=base.number if base else None,
            kept=turns.dumps(record["kept"]),
            versions=turns.dumps(record.get("versions", [])),
            slots=turns.dumps(record["slots"]) if "slots" in record else None,
        )
        row = row._replace(
            versions=turns.dumps(turns.map_items(row, row.versions, lambda pair: list(map(self._seq, pair)))),
            slots=row.slots and turns.dumps(turns.map_items(row, row.slots, self._slot)),
        )
        if base is None:
            turns.from_rows(row, {}, self.chat.tree.depth(row.head))  # Raises if it is damaged.
        # Each known one counts once, because a chat may come back to an earlier view, and then that one applies again.
        if known := self._known_turns[_turn_key(row)]:
            row = known.pop()
        else:
            if row.token and self.chat.turn_named(record["token"]):
                row = row._replace(token=None)
            self.chat.add_turn(row)
            self._next_number += 1
        self._turns[record.get("turn", 0)] = row

    def _slot(self, values: list[Any]) -> Slot:
        kind, host_id, held, id, position, is_pinned, is_sent, sent, seen, rewrites = values
        return Slot(
            str(kind), str(host_id), _digest(held), self._seq(id), int(position), bool(is_pinned), bool(is_sent),
            _digest(sent), int(seen), int(rewrites),
        )  # fmt: skip

    def finish(self) -> int:
        """Returns how many messages were new."""
        self.chat.flush()
        head, added = self._seq(self._head_id), self.chat.last_seq - self._last_before
        if added and head:
            self.chat.move_head(head)
        elif added:
            raise InvalidInput("the export's first record names no head: export the chat again")
        for parent_chat in self._parent_chats:
            links.link(self.chat, parent_chat)
        try:
            self.chat.turn(self.chat.last_turn_on(self.chat.head), with_slots=True)
        except StoreUnavailable:
            raise InvalidInput("the export's turns are damaged: export the chat again") from None
        self.chat.save()
        return added

    def _seq(self, message_id: object) -> int:
        if message_id is None:
            return ROOT
        if seq := self._seqs.get(id_text(message_id, "a message id")):
            return seq
        raise InvalidInput(f"the export names message {message_id!r} but lacks it: export the chat again")


def _turn_key(row: TurnRow) -> Hashable:
    return row.head, row.stop, row.started, row.kept if row.slots is None else None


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
