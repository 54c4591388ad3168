"""A Claude Code transcript's records as a tree, and which of them are live and hidden.

Their own links are unreliable, most of all at a compaction, and a walk back from the last record misses the results of
parallel calls. So messages keep the file's order, and the tree only tells which turns were rewound.
"""

from collections import OrderedDict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..chat.messages import Attachment, Branch, Message, Part, Text, ToolCall, ToolResult
from ..chat.scope import InView, Scope
from ..errors import InvalidInput
from ..formats.fields import Fields, fields, first, listed, moment, snake_case, string
from ..formats.tracked import name_results
from .claude_code_content import Kind, SideFile, SideFiles, read_record, spoken, text_of
from .lines import is_plain_id

_CHAINED = ("user", "assistant", "system", "attachment", "progress")
_BOOKKEEPING = ("file-history-snapshot", "queue-operation", "permission-mode", "last-prompt")

_PLAN_PROMPT = "Implement the following plan:"
"""How the host opens the cleared context when the user accepts a plan."""


def is_claude_code(record: Fields) -> bool:
    if "role" in record:  # An app's own messages may be linked in the same way.
        return False
    kind = record.get("type")
    return "parentUuid" in record or kind in _BOOKKEEPING or (kind in _CHAINED and "uuid" in record)


def read_claude_code(records: Iterable[Fields], path: Path) -> Branch:
    side_file = SideFiles(path).read
    main, side = _Builder(side_file), _Builder(side_file)
    is_foreign = False
    for record in records:
        is_subagents = record.get("isSidechain") is True or record.get("parent_tool_use_id")
        (side if is_subagents else main).add(record)
        if main.tree.leaf is None and _is_foreign(record):
            is_foreign = True
    tree = side.tree if main.tree.leaf is None else main.tree  # In a subagent's own file, all is on a side chain.
    name_results(node.parts for node in tree.nodes if isinstance(node.parts, list))
    branch = tree.branch()
    if is_foreign and not branch.messages:
        raise InvalidInput(
            f"{path} is linked as a Claude Code transcript is, but holds no message in its shape; "
            "if it is another agent's, save its messages as a list of OpenAI or Anthropic messages"
        )
    return branch


def _is_foreign(record: Fields) -> bool:
    """Other agents borrow the chain of uuids: Qwen Code's messages, for one, have `parts` and no `content`."""
    if record.get("type") in ("user", "assistant"):
        return "content" not in fields(record.get("message"))
    return "parentUuid" in record and record.get("type") not in _CHAINED


@dataclass(slots=True)
class Node:
    parent: int | None
    """Always an earlier node, so no walk can loop."""
    kind: Kind
    id: str = ""
    role: str = ""
    parts: Sequence[Part] = ()
    """Empty if the record is no message."""
    time: str = ""


@dataclass
class Tree:
    """Nodes go by their index in `nodes`, which is their order in the file."""

    nodes: list[Node] = field(default_factory=list)
    by_uuid: dict[str, int] = field(default_factory=dict)
    leaf: int | None = None
    orphans: set[int] = field(default_factory=set)
    """Nodes whose parent is not in the file."""
    compactions: dict[int, Fields] = field(default_factory=dict)
    """Where the context was emptied, with what the host says about the messages that it kept."""
    microcompactions: dict[int, Fields] = field(default_factory=dict)
    """Where single results and attachments were cleared, with their ids."""

    def find(self, uuid: object) -> int | None:
        return self.by_uuid.get(uuid) if isinstance(uuid, str) else None

    def last(self) -> int | None:
        return len(self.nodes) - 1 if self.nodes else None

    def branch(self) -> Branch:
        live = self._live()
        spoken = [index for index in live if self.nodes[index].parts]
        nodes = [self.nodes[index] for index in spoken]
        messages = [Message(node.id, node.role, node.parts, created_at=moment(node.time)) for node in nodes]
        return Scope.behind(len(messages), self._in_view(live, spoken)).as_branch(messages)

    def _live(self) -> list[int]:
        """The path to the leaf and all that hangs off it, except turns that were begun and then abandoned."""
        path = set()
        ancestor = self.leaf
        while ancestor is not None:
            path.add(ancestor)
            ancestor = self.nodes[ancestor].parent
        turn_of: dict[int | None, int] = {}
        abandoned = set()
        for index, node in enumerate(self.nodes):
            if index in path:
                continue
            if node.parent in turn_of:
                turn_of[index] = turn_of[node.parent]
            elif self._opens_turn(index, node):
                turn_of[index] = index
            # A local command forks the chain too, but alone it is no turn.
            if index in turn_of and node.kind not in ("command", "other"):
                abandoned.add(turn_of[index])
        return [index for index in range(len(self.nodes)) if turn_of.get(index) not in abandoned]

    def _opens_turn(self, index: int, node: Node) -> bool:
        if node.kind == "reply":  # A second answer to one prompt, or the answer to a damaged line.
            return node.parent is None or self.nodes[node.parent].kind == "prompt" or index in self.orphans
        return node.kind not in ("call", "other")

    def _in_view(self, live: list[int], spoken: list[int]) -> InView:
        """What the model sees of the messages, which are the nodes in `spoken`."""
        boundary = max(self.compactions.keys() & live, default=-1)
        preserved = self._preserved(self.compactions.get(boundary, {}))
        cleared_calls: set[str] = set()
        cleared_nodes: set[int | None] = set()
        for index in self.microcompactions.keys() & live:
            cleared = self.microcompactions[index]
            cleared_calls.update(id for id in listed(cleared.get("compactedToolIds")) if isinstance(id, str))
            cleared_nodes.update(map(self.find, listed(cleared.get("clearedAttachmentUUIDs"))))

        return {
            position: _not_cleared(self.nodes[index].parts, cleared_calls)
            for position, index in enumerate(spoken)
            if (index >= boundary or index in preserved) and index not in cleared_nodes
        }

    def _preserved(self, compaction: Fields) -> Container[int | None]:
        """The nodes that a compaction left in the model's view."""
        if uuids := listed(fields(compaction.get("preserved_messages")).get("uuids")):
            return set(map(self.find, uuids))
        segment = _kept_segment(compaction)
        head, tail = self.find(segment.get("head_uuid")), self.find(segment.get("tail_uuid"))
        if head is None or tail is None:
            return ()
        return range(head, tail + 1)


def _not_cleared(parts: Sequence[Part], cleared_calls: set[str]) -> frozenset[int] | None:
    positions = []
    is_cleared = False
    for position, part in enumerate(parts):
        if not isinstance(part, Attachment):  # A result's files follow it, and are cleared with it.
            is_cleared = isinstance(part, ToolResult) and part.call_id in cleared_calls
        if not is_cleared:
            positions.append(position)
    return None if len(positions) == len(parts) else frozenset(positions)


def _compaction(boundary: Fields) -> Fields:
    """What the host says of a compaction. `stream-json` spells it in snake_case, and a transcript in camelCase."""
    return snake_case(first(boundary, "compactMetadata", "compact_metadata"))


def _kept_segment(compaction: Fields) -> Fields:
    return snake_case(compaction.get("preserved_segment"))


class _Builder:
    def __init__(self, side_file: SideFile) -> None:
        self.tree = Tree()
        self._side_file = side_file
        self._queue = _Queue(self.tree)
        self._by_parent_and_time: dict[tuple[int | None, str], int] = {}
        self._last_kind: Kind = "other"
        """Of the last record that took a part in the conversation."""
        self._stands_for_end = ""
        """An old record's uuid, which as a parent means the end of the chat: it was written again, or preserved."""
        self._plan: int | None = None
        """The call that offered a plan, unless the user has said something since."""

    def add(self, record: Fields) -> None:
        tree, uuid = self.tree, string(record, "uuid")
        if uuid in tree.by_uuid:
            # A resume or a compaction may write old records again, and hang what follows on the last copy.
            self._stands_for_end = uuid
        elif record.get("type") == "progress":  # Most of the records, and only links in the chain.
            self._append(Node(self._parent(record, "other"), "other"), uuid)
        elif uuid or "parentUuid" in record:
            self._add_chained(record, uuid)
        elif record.get("type") == "queue-operation":
            self._queue.follow(record)

    def _append(self, node: Node, uuid: str) -> None:
        if uuid:
            self.tree.by_uuid[uuid] = len(self.tree.nodes)
        self.tree.nodes.append(node)

    def _add_chained(self, record: Fields, uuid: str) -> None:
        tree, here = self.tree, len(self.tree.nodes)
        kind, role, parts = read_record(record, self._side_file, after_prompt=self._last_kind == "prompt")
        id = uuid if is_plain_id(uuid) else f"#{here}"
        node = Node(self._parent(record, kind), kind, id, role, parts or (), string(record, "timestamp"))
        original = self._replayed(record, node)
        if uuid and original is not None:
            tree.by_uuid[uuid], self._stands_for_end = original, uuid
            return
        self._append(node, uuid)

        if kind != "other":
            self._last_kind = kind
        if kind not in ("other", "command"):
            tree.leaf = here
        if kind in ("reply", "call"):
            self._stands_for_end = ""
            self._queue.close_turn()
        elif parts:
            self._queue.has_own_record(record)
        self._note_hiding(record, node, here)
        for withdrawn in listed(record.get("supersedesUuids") or record.get("retractedMessageUuids")):
            if (index := tree.find(withdrawn)) is not None:
                tree.nodes[index].parts = ()

    def _replayed(self, record: Fields, node: Node) -> int | None:
        """The message that this one repeats under a new uuid: it has the same parent, time and content."""
        if not node.parts or not node.time:
            return None
        here = len(self.tree.nodes)
        earliest = self._by_parent_and_time.setdefault((self.tree.find(record.get("parentUuid")), node.time), here)
        return earliest if earliest != here and self.tree.nodes[earliest].parts == node.parts else None

    def _parent(self, record: Fields, kind: Kind) -> int | None:
        named = record.get("parentUuid", "")
        if kind == "boundary" or (named is None and "logicalParentUuid" in record):
            return self._parent_of_boundary(record)
        if named is None and kind != "summary":
            return None
        parent = self.tree.find(named)
        if parent is None:
            self.tree.orphans.add(len(self.tree.nodes))
        if parent is None or named == self._stands_for_end:
            return self.tree.last()
        return parent

    def _parent_of_boundary(self, record: Fields) -> int | None:
        segment = _kept_segment(_compaction(record))
        logical, tail = record.get("logicalParentUuid"), segment.get("tail_uuid")
        if segment and segment.get("anchor_uuid") == record.get("uuid"):
            return self.tree.last()  # The start was kept, and what follows it was summarised.
        if logical == self._stands_for_end and logical != tail:
            return self.tree.last()
        known = [index for index in (self.tree.find(logical), self.tree.find(tail)) if index is not None]
        return max(known, default=self.tree.last())

    def _note_hiding(self, record: Fields, node: Node, here: int) -> None:
        """Note each way in which the host takes things out of the model's context."""
        tree = self.tree
        if node.kind == "boundary":
            tree.compactions[here] = _compaction(record)
            self._stands_for_end = string(_kept_segment(tree.compactions[here]), "tail_uuid")
        elif node.kind == "summary" and node.parent not in tree.compactions:  # Its boundary's line is damaged.
            tree.compactions[here] = {}
        elif record.get("subtype") == "microcompact_boundary":
            tree.microcompactions[here] = fields(record.get("microcompactMetadata"))
        elif node.kind == "call":
            if any(isinstance(part, ToolCall) and part.name == "ExitPlanMode" for part in node.parts):
                self._plan = here
        elif node.kind == "prompt" and self._plan is not None:
            opening = node.parts[0]
            if "planContent" in record or (isinstance(opening, Text) and opening.text.startswith(_PLAN_PROMPT)):
                self._join_to_plan(here, self._plan)
            else:
                self._plan = None

    def _join_to_plan(self, prompt: int, plan: int) -> None:
        """Accepting a plan with a cleared context starts a new chain, as a rewind to the very start would."""
        nodes, root = self.tree.nodes, prompt
        while (parent := nodes[root].parent) is not None:
            if parent <= plan or nodes[parent].kind not in ("other", "command"):
                return  # The chain is unbroken, so the model still has it.
            root = parent
        nodes[root].parent = plan
        self.tree.compactions[root] = {}


class _Queue:
    """Some versions keep words typed in the middle of a turn nowhere but in the log of their queue."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._waiting: OrderedDict[str, str] = OrderedDict()
        """Each text, with the time at which it was typed."""
        self._delivered: dict[str, Node] = {}

    def follow(self, record: Fields) -> None:
        operation, text = record.get("operation"), string(record, "content")
        if operation == "enqueue" and spoken(text).kind == "prompt":  # Notices wait there too, but out of turn.
            self._waiting[text] = string(record, "timestamp")
        elif operation == "popAll":  # Taken back for editing.
            self._waiting.clear()
        elif operation in ("dequeue", "remove") and self._waiting:
            text = text or next(iter(self._waiting))
            time = self._waiting.pop(text, None)
            if time is not None and operation == "remove":  # After "dequeue", a prompt's own record follows.
                _, role, parts = spoken(text)
                self._delivered[text] = Node(self._tree.last(), "other", f"#{len(self._tree.nodes)}", role, parts, time)
                self._tree.nodes.append(self._delivered[text])

    def has_own_record(self, record: Fields) -> None:
        """If these words were queued, the queue's copy is not needed."""
        if self._waiting or self._delivered:
            text = text_of(record)
            self._waiting.pop(text, None)
            if node := self._delivered.pop(text, None):
                node.parts = ()

    def close_turn(self) -> None:
        self._delivered.clear()
