"""A Claude Code transcript's records as the branch that is live at its end.

The records form a tree, but a walk back from the last one misses the results of parallel calls, and the links
across a compaction are unreliable. So messages keep the file's order, and the tree only tells which were rewound.
"""

from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass

from ...chat.messages import Branch, Id, Message
from ...formats.fields import Fields, fields, listed, moment, string
from ..ids import is_plain_id
from .content import ContentReader, Kind, SideFile, spoken, text_of

_CHAINED = ("user", "assistant", "system", "attachment", "progress")
_BOOKKEEPING = ("file-history-snapshot", "queue-operation", "permission-mode", "last-prompt")


def is_claude_code(record: Fields) -> bool:
    kind = record.get("type")
    known = "parentUuid" in record or kind in _BOOKKEEPING or (kind in _CHAINED and "uuid" in record)
    return known and "role" not in record  # An app's own messages may be linked in the same way.


def from_claude_code(records: Iterable[Fields], side_file: SideFile = lambda record, name: None) -> Branch:
    """`side_file` returns the text of a result that was moved to the file of that name, if it can be had."""
    content = ContentReader(side_file)
    main, side = _Tree(content), _Tree(content)
    for record in records:
        (side if record.get("isSidechain") is True else main).add(record)
    # In a subagent's own file, every record is on a side chain.
    return (main if main.leaf is not None else side).branch()


@dataclass(slots=True)
class _Node:
    parent: int | None
    """Always an earlier node, so no walk can loop."""
    kind: Kind
    message: Message | None


class _Tree:
    def __init__(self, content: ContentReader) -> None:
        self.content = content
        self.nodes: list[_Node] = []
        self.by_uuid: dict[str, int] = {}
        self.by_birth: dict[tuple[int | None, str], int] = {}
        self.leaf: int | None = None
        self.compactions: dict[int, Fields] = {}
        self.orphans: set[int] = set()
        self.continues_at_end = ""
        self.speaker: Kind = "other"
        self.queue: OrderedDict[str, Fields] = OrderedDict()
        self.taken: dict[str, _Node] = {}

    def add(self, record: Fields) -> None:
        uuid = string(record, "uuid")
        if uuid in self.by_uuid:
            # A resume or a compaction may write old records again, and hang what follows on the last copy.
            self.continues_at_end = uuid
        elif record.get("type") == "progress":  # Most of the records, and only links in the chain.
            self.nodes.append(_Node(self._parent(record, "other"), "other", None))
            self.by_uuid[uuid or "progress"] = len(self.nodes) - 1
        elif uuid or "parentUuid" in record:
            self._add_chained(record, uuid)
        elif record.get("type") == "queue-operation":
            self._follow_queue(record)

    def _add_chained(self, record: Fields, uuid: str) -> None:
        here, time = len(self.nodes), string(record, "timestamp")
        kind, role, parts = self.content.read(record, after_prompt=self.speaker == "prompt")
        parent = self._parent(record, kind)
        id = uuid if is_plain_id(uuid) else f"#{here}"
        message = Message(id, role, parts, created_at=moment(time)) if parts else None
        birth = self._find(record.get("parentUuid")), time
        if message and time and (twin := self.by_birth.setdefault(birth, here)) != here:
            original = self.nodes[twin].message
            if original and uuid and original.parts == message.parts:  # Replayed under a new uuid.
                self.by_uuid[uuid], self.continues_at_end = twin, uuid
                return
        self.nodes.append(_Node(parent, kind, message))
        if uuid:
            self.by_uuid[uuid] = here
        if kind != "other":
            self.speaker = kind
            if kind != "command":
                self.leaf = here
        if kind == "boundary":
            self.compactions[here] = fields(record.get("compactMetadata"))
            self.continues_at_end = string(fields(self.compactions[here].get("preservedSegment")), "tailUuid")
        elif kind == "summary" and parent not in self.compactions:  # Its boundary's line is damaged.
            self.compactions[here] = {}
        elif kind in ("reply", "call"):
            self.continues_at_end = ""
            self.taken.clear()
        elif message and (self.queue or self.taken):
            self._leave_queue(text_of(record))
        if withdrawn := record.get("supersedesUuids") or record.get("retractedMessageUuids"):
            for index in map(self._find, listed(withdrawn)):
                if index is not None:
                    self.nodes[index].message = None

    def _find(self, uuid: object) -> int | None:
        return self.by_uuid.get(uuid) if isinstance(uuid, str) else None

    def _last(self) -> int | None:
        return len(self.nodes) - 1 if self.nodes else None

    def _parent(self, record: Fields, kind: Kind) -> int | None:
        named = record.get("parentUuid", "")
        if kind == "boundary" or (named is None and "logicalParentUuid" in record):
            segment = fields(fields(record.get("compactMetadata")).get("preservedSegment"))
            if segment and segment.get("anchorUuid") == record.get("uuid"):
                return self._last()  # The start was kept, and what follows it was summarised.
            links = (record.get("logicalParentUuid"), segment.get("tailUuid"))
            if links[0] == self.continues_at_end != links[1]:
                return self._last()
            return max((index for index in map(self._find, links) if index is not None), default=self._last())
        if named is None and kind != "summary":
            return None
        if (parent := self._find(named)) is None:
            self.orphans.add(len(self.nodes))
        return self._last() if parent is None or named == self.continues_at_end else parent

    def _follow_queue(self, record: Fields) -> None:
        """Some versions keep words typed in the middle of a turn nowhere but in the log of their queue."""
        operation, text = record.get("operation"), string(record, "content")
        if operation == "enqueue" and spoken(text)[0] == "prompt":  # Notices wait there too, but out of turn.
            self.queue[text] = record
        elif operation == "popAll":  # Taken back for editing.
            self.queue.clear()
        elif operation in ("dequeue", "remove") and self.queue:
            text = text or next(iter(self.queue))
            if (queued := self.queue.pop(text, None)) and operation == "remove":
                _, role, parts = spoken(text)
                message = Message(f"#{len(self.nodes)}", role, parts, created_at=moment(queued.get("timestamp")))
                self.taken[text] = node = _Node(self._last(), "other", message)
                self.nodes.append(node)

    def _leave_queue(self, text: str) -> None:
        """These words have a record of their own, so the queue's copy is not needed."""
        self.queue.pop(text, None)
        if node := self.taken.pop(text, None):
            node.message = None

    def branch(self) -> Branch:
        live = self._live()
        boundary = max(self.compactions.keys() & live, default=-1)
        messages = {index: message for index in live if (message := self.nodes[index].message)}
        through_id = next((messages[index].id for index in reversed(messages) if index < boundary), None)
        preserved = self._preserved(self.compactions.get(boundary, {}))
        kept: dict[Id, None] = {
            messages[index].id: None for index in messages if index < boundary and index in preserved
        }
        return Branch(list(messages.values()), through_id, kept=kept)

    def _live(self) -> list[int]:
        """The path to the leaf and all that hangs off it, except turns that were begun and then abandoned."""
        path, index = set(), self.leaf
        while index is not None:
            path.add(index)
            index = self.nodes[index].parent
        turn_of: dict[int | None, int] = {}
        abandoned = set()
        for index, node in enumerate(self.nodes):
            if index in path:
                continue
            if node.parent in turn_of:
                turn_of[index] = turn_of[node.parent]
            elif node.kind != "other" and self._opens_turn(index, node):
                turn_of[index] = index
            # A local command forks the chain too, but alone it is no turn.
            if index in turn_of and node.kind not in ("command", "other"):
                abandoned.add(turn_of[index])
        return [index for index in range(len(self.nodes)) if turn_of.get(index) not in abandoned]

    def _opens_turn(self, index: int, node: _Node) -> bool:
        if node.kind == "reply":  # A second answer to one prompt, or the answer to a damaged line.
            return node.parent is None or self.nodes[node.parent].kind == "prompt" or index in self.orphans
        return node.kind != "call"

    def _preserved(self, compaction: Fields) -> range | set[int | None]:
        """The nodes that a compaction left in the model's view."""
        if uuids := listed(fields(compaction.get("preservedMessages")).get("uuids")):
            return set(map(self._find, uuids))
        segment = fields(compaction.get("preservedSegment"))
        head, tail = self._find(segment.get("headUuid")), self._find(segment.get("tailUuid"))
        return range(0) if head is None or tail is None else range(head, tail + 1)
