"""A transcript's records as a tree, and which of them are live and hidden.

A walk back from the last record misses the results of parallel calls. So messages keep the file's order, and the tree
only tells which turns were rewound.
"""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field

from ...chat.messages import Attachment, Branch, Id, Message, Part, ToolResult
from ...formats.fields import Fields, fields, listed, moment
from .content import Kind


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
        in_view = self._parts_in_view(live, spoken)
        stop = len(spoken)
        while stop and in_view[stop - 1] is None:
            stop -= 1

        nodes = [self.nodes[index] for index in spoken]
        messages = [Message(node.id, node.role, node.parts, created_at=moment(node.time)) for node in nodes]
        kept: dict[Id, Sequence[int] | None] = {nodes[at].id: in_view[at] for at in range(stop) if in_view[at] != ()}
        return Branch(messages, nodes[stop - 1].id if stop else None, kept=kept)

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

    def _parts_in_view(self, live: list[int], spoken: list[int]) -> list[tuple[int, ...] | None]:
        """For each message, the positions of the parts that the model sees, or None for all of them."""
        boundary = max(self.compactions.keys() & live, default=-1)
        preserved = self._preserved(self.compactions.get(boundary, {}))
        cleared_calls: set[str] = set()
        cleared_nodes: set[int | None] = set()
        for index in self.microcompactions.keys() & live:
            cleared = self.microcompactions[index]
            cleared_calls.update(id for id in listed(cleared.get("compactedToolIds")) if isinstance(id, str))
            cleared_nodes.update(map(self.find, listed(cleared.get("clearedAttachmentUUIDs"))))

        in_view: list[tuple[int, ...] | None] = []
        for index in spoken:
            is_summarised = index < boundary and index not in preserved
            if is_summarised or index in cleared_nodes:
                in_view.append(())
            else:
                in_view.append(_not_cleared(self.nodes[index].parts, cleared_calls))
        return in_view

    def _preserved(self, compaction: Fields) -> Container[int | None]:
        """The nodes that a compaction left in the model's view."""
        if uuids := listed(fields(compaction.get("preservedMessages")).get("uuids")):
            return set(map(self.find, uuids))
        segment = fields(compaction.get("preservedSegment"))
        head, tail = self.find(segment.get("headUuid")), self.find(segment.get("tailUuid"))
        if head is None or tail is None:
            return ()
        return range(head, tail + 1)


def _not_cleared(parts: Sequence[Part], cleared_calls: set[str]) -> tuple[int, ...] | None:
    positions = []
    is_cleared = False
    for position, part in enumerate(parts):
        if not isinstance(part, Attachment):  # A result's files follow it, and are cleared with it.
            is_cleared = isinstance(part, ToolResult) and part.call_id in cleared_calls
        if not is_cleared:
            positions.append(position)
    return None if len(positions) == len(parts) else tuple(positions)
