"""Links a Claude Code transcript's records into a tree. Their own links are unreliable, most of all at a compaction."""

from collections import OrderedDict
from collections.abc import Iterable
from pathlib import Path

from ...chat.messages import Branch, Text, ToolCall
from ...errors import InvalidInput
from ...formats.fields import Fields, fields, listed, string
from ...formats.registry import name_results
from ..lines import read_records
from ..parts import is_plain_id
from .content import Kind, SideFile, read_record, spoken, text_of
from .side_files import SideFiles
from .tree import Node, Tree

_CHAINED = ("user", "assistant", "system", "attachment", "progress")
_BOOKKEEPING = ("file-history-snapshot", "queue-operation", "permission-mode", "last-prompt")

_PLAN_PROMPT = "Implement the following plan:"
"""How the host opens the cleared context when the user accepts a plan."""


def is_claude_code(record: Fields) -> bool:
    if "role" in record:  # An app's own messages may be linked in the same way.
        return False
    kind = record.get("type")
    return "parentUuid" in record or kind in _BOOKKEEPING or (kind in _CHAINED and "uuid" in record)


def read_claude_code(path: Path) -> Branch:
    branch = from_claude_code(read_records(path), SideFiles(path).read)
    if not branch.messages and any(map(_is_foreign, read_records(path))):
        raise InvalidInput(
            f"{path} is linked as a Claude Code transcript is, but holds no message in its shape; "
            "if it is another agent's, save its messages as a list of OpenAI or Anthropic messages"
        )
    return branch


def from_claude_code(records: Iterable[Fields], side_file: SideFile = lambda record, name: None) -> Branch:
    """`side_file` returns the text of a result that was moved to the file of that name, if it can be had."""
    main, side = _Builder(side_file), _Builder(side_file)
    for record in records:
        builder = side if record.get("isSidechain") is True else main
        builder.add(record)
    tree = side.tree if main.tree.leaf is None else main.tree  # In a subagent's own file, all is on a side chain.
    name_results(node.parts for node in tree.nodes if isinstance(node.parts, list))
    return tree.branch()


def _is_foreign(record: Fields) -> bool:
    """Other agents borrow the chain of uuids: Qwen Code's messages, for one, have `parts` and no `content`."""
    if record.get("type") in ("user", "assistant"):
        return "content" not in fields(record.get("message"))
    return "parentUuid" in record and record.get("type") not in _CHAINED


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
        first = self._by_parent_and_time.setdefault((self.tree.find(record.get("parentUuid")), node.time), here)
        return first if first != here and self.tree.nodes[first].parts == node.parts else None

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
        segment = fields(fields(record.get("compactMetadata")).get("preservedSegment"))
        logical, tail = record.get("logicalParentUuid"), segment.get("tailUuid")
        if segment and segment.get("anchorUuid") == record.get("uuid"):
            return self.tree.last()  # The start was kept, and what follows it was summarised.
        if logical == self._stands_for_end and logical != tail:
            return self.tree.last()
        known = [index for index in (self.tree.find(logical), self.tree.find(tail)) if index is not None]
        return max(known, default=self.tree.last())

    def _note_hiding(self, record: Fields, node: Node, here: int) -> None:
        """Note each way in which the host takes things out of the model's context."""
        tree = self.tree
        if node.kind == "boundary":
            tree.compactions[here] = fields(record.get("compactMetadata"))
            self._stands_for_end = string(fields(tree.compactions[here].get("preservedSegment")), "tailUuid")
        elif node.kind == "summary" and node.parent not in tree.compactions:  # Its boundary's line is damaged.
            tree.compactions[here] = {}
        elif record.get("subtype") == "microcompact_boundary":
            tree.microcompactions[here] = fields(record.get("microcompactMetadata"))
        elif node.kind == "call":
            if any(isinstance(part, ToolCall) and part.name == "ExitPlanMode" for part in node.parts):
                self._plan = here
        elif node.kind == "prompt" and self._plan is not None:
            first = node.parts[0]
            if "planContent" in record or (isinstance(first, Text) and first.text.startswith(_PLAN_PROMPT)):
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
