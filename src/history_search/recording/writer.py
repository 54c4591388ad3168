"""Stores what is new or changed in a list. Stored messages are kept: a change starts a branch."""

import logging
from dataclasses import replace
from datetime import datetime

from ..chat.identity import part_keys
from ..chat.messages import FORGOTTEN, Message, Part, ToolResult
from ..errors import InvalidInput
from ..stores import codec
from ..stores.tree import ROOT
from . import changes
from .comparison import Comparison
from .differences import Differences

logger = logging.getLogger("history_search")


class Writer:
    """Walks down from one message, through the children that are stored already and then through new ones."""

    def __init__(self, comparison: Comparison) -> None:
        self._comparison, self._chat = comparison, comparison.chat
        self._rows: list[codec.MessageRow] = []
        self._fork = ROOT
        self.head = ROOT
        self.places: dict[int, int] = {}
        """By an entry's index, its message on the branch that was written."""

    def rewrite(self, end: int, differences: Differences) -> None:
        """Go to `end`. If a message before it changed, go to a copy of the branch that has the change."""
        tree = self._chat.tree
        self.places = dict(differences.places)
        self.head = end
        if not differences.replaced and not differences.inserted:
            return
        first = min([*differences.replaced, *differences.inserted])
        self.head = tree.parent(first)
        path = tree.path(end, tree.depth(self.head), tree.depth(end))
        rows = self._chat.rows(path)
        entries = {seq: at for at, seq in differences.places.items()}
        for seq in path:
            for at in differences.inserted.get(seq, ()):
                self.add(at, None)
            if seq in differences.replaced:
                self.add(differences.replaced[seq], self._comparison.message(seq).created_at)
                continue
            self._copy(rows[seq])
            if seq in entries:
                self.places[entries[seq]] = self.head

    def add(self, at: int, now: datetime | None) -> None:
        """Go on to this entry. If it is new and has no time of its own, it gets `now`."""
        if child := self._stored_child(at):
            self.head = child
        else:
            entry = self._comparison.entries[at]
            message = replace(entry.message, created_at=entry.message.created_at or now)
            self._append(self._row(at, message), entry.host_id)
        self.places[at] = self.head

    def save(self) -> int:
        """Store the new messages, and return how many there were."""
        self._chat.add(self._rows, self._fork)
        for at, seq in self.places.items():
            entry = self._comparison.entries[at]
            if entry.is_masked and self._holds_other_text(seq, entry.message):
                self._chat.overwrite(seq, entry.message.parts)
        return len(self._rows)

    def _holds_other_text(self, seq: int, message: Message) -> bool:
        stored = self._comparison.message(seq)
        return stored.role != FORGOTTEN and part_keys(stored) != part_keys(message)

    def _stored_child(self, at: int) -> int | None:
        if self._rows:
            return None
        comparison = self._comparison
        children = comparison.children(self.head)
        if same := [seq for seq in children if comparison.is_same(at, seq)]:
            return same[0]
        current = [seq for seq in children if self._chat.tree.leads_to(seq, comparison.last_turn)]
        # Of several tries, the one that was shortened is the one that the chat went on from.
        original = (current or children or [ROOT])[0]
        return original if comparison.is_shortened(at, original, was_answered=False) else None

    def _copy(self, row: codec.MessageRow) -> None:
        id = codec.from_column(row.id)
        host_id = codec.host_id_of(id) if codec.is_recorded_id(id) else id[: codec.MAX_HOST_ID_CHARS]
        if not self._rows:
            for child in self._comparison.children(self.head):
                header = self._comparison.header(child)
                if header.digest == row.digest and codec.host_id_of(header.id) in ("", host_id):
                    self.head = child
                    return
        self._append(row, host_id)

    def _append(self, row: codec.MessageRow, host_id: str) -> None:
        if self._rows:
            parent_id = self._rows[-1].id
        else:
            self._fork = self.head
            parent_id = self._comparison.header(self.head).id if self.head != ROOT else ""
        id = codec.recorded_id(host_id, parent_id, row.digest)
        self._rows.append(row._replace(id=codec.to_column(id), id_type=None))
        self.head = self._chat.last_seq + len(self._rows)

    def _row(self, at: int, message: Message) -> codec.MessageRow:
        comparison = self._comparison
        digest = comparison.entries[at].digest
        if any(self._is_forgotten(at, seq) for seq in comparison.copies(at)):
            message = Message("", FORGOTTEN, [])
        # `_append` gives the row its real id.
        message = replace(message, id="new", parts=tuple(map(_without_placeholder, message.parts)))
        try:
            return codec.to_row(message, digest)
        except InvalidInput as error:
            logger.warning("A message is recorded without its text: %s", error)
            return codec.to_row(replace(message, parts=()), digest)

    def _is_forgotten(self, at: int, seq: int) -> bool:
        """Whether the entry is this forgotten message itself, and not the same words said later."""
        if self._comparison.header(seq).role != FORGOTTEN:
            return False
        is_later = self._chat.tree.leads_to(seq, self._fork if self._rows else self.head)
        return not is_later and (self._comparison.has_same_id(at, seq) or self._comparison.is_distinct(at))


def _without_placeholder(part: Part) -> Part:
    if isinstance(part, ToolResult) and isinstance(part.content, str) and changes.is_placeholder(part.content):
        return replace(part, content="")
    return part
