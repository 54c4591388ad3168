"""Stores what is new in a host's list, and works out what the list no longer shows. The cost follows the list."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from hashlib import blake2b
from typing import NamedTuple

from ..chat.messages import FORGOTTEN, Id, Message
from ..chat.scope import Scope, seen_in
from ..errors import InvalidInput
from ..stores import codec
from ..stores.chat import Chat
from ..stores.store import VERSION_MARK
from ..stores.tree import ROOT
from .alignment import Step, align
from .entries import EARLIER, Entry
from .stand_ins import stands_in

logger = logging.getLogger("history_search")

_CANDIDATES = 8
"""Of words said many times, only the latest copies are looked up; their neighbours place the rest."""
_LOOK_BACK = 8
_READ_AHEAD = 16
_MAX_HOST_ID_CHARS = 200


class Turn(NamedTuple):
    head_id: Id | None
    scope: Scope


def record(chat: Chat, entries: Sequence[Entry], sent: Sequence[Message] | None, after: Id | None) -> Turn:
    """Make the list the chat's current branch. `after` is the message that a new summary with no tail follows."""
    is_end = bool(entries) and entries[0].message == EARLIER
    lineup = _Lineup(chat, entries[is_end:], after)
    if (is_end and not lineup.starts_known()) or not (head := lineup.run()):
        return Turn(None, Scope())
    scope = lineup.scope(head, sent)
    chat.move_head(head)
    if scope != chat.scope(head):
        chat.add_view(head, scope)
    return Turn(codec.from_column(chat.headers([head])[head][0]), scope)


class _Lineup:
    def __init__(self, chat: Chat, entries: Sequence[Entry], after: Id | None) -> None:
        self._chat, self._tree, self._entries = chat, chat.tree, entries
        digests = [entry.digest for entry in entries]
        self._copies = chat.with_digests("messages", digests, _CANDIDATES)
        self._links = chat.with_digests("summaries", digests, _CANDIDATES)
        found = chat.find([codec.id_column(after, "a message id")] if after else [])
        self._after = max(found.values(), default=chat.head)
        self._told = bool(found)
        # An unmarked summary is known by the link that was made when it first stood before a gap.
        self._is_summary = [
            entry.is_summary or (entry.digest in self._links and entry.digest not in self._copies) for entry in entries
        ]
        self._same: dict[int, int] = {}
        """By an entry's index, the stored message that it is."""
        self._cut: dict[int, tuple[int, Message]] = {}
        """By an entry's index, the stored message that it is a cleared or clipped copy of."""

    def starts_known(self) -> bool:
        return all(entry.digest in self._copies or entry.digest in self._links for entry in self._entries[:_LOOK_BACK])

    def run(self) -> int:
        """Place or store every entry, and return the last message of the branch."""
        candidates = [self._candidates(at) for at in range(len(self._entries))]
        self._add_neighbours(candidates)
        chain = align(
            self._entries, candidates, self._is_summary, self._links, self._tree, self._after, head_is_sure=self._told
        )
        last = Step(0.0, -1, ROOT, None)
        edit = None
        for step in chain:
            found = self._between(last, step)
            edit = edit or found
            if not self._is_summary[step.at]:
                self._same[step.at] = step.seq
            last = step
        return self._extend(*(edit or (last.at + 1, self._after if self._are_kept_prompts(last) else last.seq)))

    def scope(self, head: int, sent: Sequence[Message] | None) -> Scope:
        tree = self._tree
        taken = set(self._same.values())
        for at, entry in enumerate(self._entries):
            if at not in self._same and at not in self._cut:  # Out of its place, but in view all the same.
                copies = self._copies.get(entry.digest, ())
                if seq := next((seq for seq in copies if seq not in taken and tree.leads_to(seq, head)), None):
                    self._same[at] = seq
                    taken.add(seq)
        whole = {tree.depth(seq) - 1: self._entries[at].message for at, seq in self._same.items()}
        in_view = dict.fromkeys(whole) if sent is None else seen_in(whole, sent)
        # Where only some parts are seen, their positions must be those of the stored message.
        partly = {tree.depth(seq) - 1: original for seq, original in self._cut.values()}
        seqs = {tree.ancestor(head, at + 1): at for at, parts in in_view.items() if parts is not None}
        partly.update({seqs[seq]: message for seq, message in self._chat.messages(seqs).items()})
        view = [self._entries[at].message for at in self._cut] if sent is None else sent
        return Scope.behind(tree.depth(head), {**in_view, **seen_in(partly, view)})

    def _candidates(self, at: int) -> list[int]:
        digest = self._entries[at].digest
        if not self._is_summary[at]:
            return [*self._copies.get(digest, ())]
        # A new summary replaced all up to the head, unless messages that we have not stored yet stand before it.
        if at and not self._is_summary[at - 1] and self._entries[at - 1].digest not in self._copies:
            return self._links.get(digest, [])
        links = self._links.get(digest, [])
        # A host that says where the list goes on from may be using a summary's text for the second time.
        may_be_new = not links or (self._told and not self._entries[at].message.id)
        return [*links, self._after] if may_be_new and self._after not in links else links

    def _add_neighbours(self, candidates: list[list[int]]) -> None:
        """Offer the older copies of commonplace words too, where they stand next to a place that is less in doubt."""
        tree, entries = self._tree, self._entries
        common = [len(self._copies.get(entry.digest, ())) >= _CANDIDATES for entry in entries]
        if not any(common):
            return
        digests: dict[int, int] = {}

        def walk(order: Iterable[int], places: list[int], step: int) -> None:
            for at in order:
                if self._is_summary[at]:
                    # It stands after the last message that it replaced, or after some that were kept before it.
                    places = [*places, *(candidates[at] if step > 0 else ())][-2 * _CANDIDATES :]
                elif not common[at]:
                    places = candidates[at]
                else:
                    if step > 0:
                        near = {seq for place in places for seq in tree.children(place, self._chat.last_seq)}
                    else:
                        near = {tree.parent(place) for place in places} - {ROOT}
                    if missing := near - digests.keys():  # Branches run on in order, so read ahead.
                        ahead = {seq + step * far for seq in missing for far in range(_READ_AHEAD)}
                        digests.update((seq, row[2]) for seq, row in self._chat.headers(ahead).items())
                    places = sorted(seq for seq in near if digests[seq] == entries[at].digest)
                    candidates[at] = sorted({*candidates[at], *places}, reverse=True)

        walk(range(len(entries)), [ROOT], 1)
        walk(reversed(range(len(entries))), [], -1)

    def _are_kept_prompts(self, last: Step) -> bool:
        """Whether the list opens with prompts that a new summary kept, and we missed the latest of them."""
        count = next((at for at, entry in enumerate(self._entries) if not entry.is_typed), 0)
        is_new = last.at + 1 < count and self._entries[count].is_summary
        return is_new and self._tree.leads_to(last.seq, self._after)

    def _between(self, left: Step, right: Step) -> tuple[int, int] | None:
        """Place the entries between two matches. If one is an edit, return it and the message that it follows."""
        tree = self._tree
        between = range(left.at + 1, right.at + self._is_summary[right.at])
        unknown = [at for at in between if not self._is_summary[at]]
        depths = range(tree.depth(left.seq) + 1, tree.depth(right.seq) + self._is_summary[right.at])
        if len(unknown) == len(between) == len(depths) or (unknown and not depths and left.at >= 0):
            parent = left.seq
            for at, depth in zip(unknown, [*depths, 0], strict=False):
                seq = depth and tree.ancestor(right.seq, depth)
                has_own_place = any(
                    copy != seq and tree.parent(copy) == parent
                    for copy in self._copies.get(self._entries[at].digest, ())
                )
                if not seq or has_own_place or not self._place(at, seq, settled=True):
                    return at, parent
                parent = seq
            return None
        # Something was left out. What stands at the edges of the gap may be cleared copies of the messages there.
        while unknown and depths:
            near = depths[::-1][:_LOOK_BACK]
            depth = next((d for d in near if self._place(unknown[-1], tree.ancestor(right.seq, d), settled=True)), 0)
            if not depth:
                break
            unknown.pop()
            depths = range(depths.start, depth)
        while unknown and depths and self._place(unknown[0], tree.ancestor(right.seq, depths[0]), settled=True):
            unknown, depths = unknown[1:], depths[1:]
        through = tree.ancestor(right.seq, depths.stop - 1)
        if depths and left.at >= 0 and self._entries[left.at].is_summary:  # The same text, for a later compaction.
            self._link(left.at, through)
        for at in between:
            is_unmarked = at in unknown and bool(depths) and self._entries[at].digest not in self._copies
            if is_unmarked or self._is_summary[at]:
                self._link(at, through)
        return None

    def _extend(self, start: int, parent: int) -> int:
        """Follow the entries from `start` on through the children of `parent`, storing those that it lacks."""
        entries, chat = self._entries, self._chat
        new: list[codec.MessageRow] = []
        first_parent, parent_id = parent, None
        for at in range(start, len(entries)):
            # After an edit the rest moves to a new branch, each message as it first was.
            cut, _ = self._cut.pop(at, None), self._same.pop(at, None)
            if self._is_summary[at]:
                self._link(at, parent)
            elif not new and (child := self._child(at, parent)):
                first_parent = parent = child
            else:
                if parent_id is None:
                    parent_id = chat.headers([parent])[parent][0] if parent else ""
                    if not parent and chat.last_seq:
                        _warn_of_fresh_start(chat)
                new.append(self._row(entries[at], parent_id, cut and cut[0]))
                parent, parent_id = chat.last_seq + len(new), new[-1].id
                if cut:
                    self._cut[at] = (parent, cut[1])
                else:
                    self._same[at] = parent
        return chat.add(new, first_parent)

    def _child(self, at: int, parent: int) -> int | None:
        children = self._tree.children(parent, self._chat.last_seq)
        for seq, (_, _, digest) in self._chat.headers(children).items():
            if digest == self._entries[at].digest:
                self._same[at] = seq
                return seq
        # More than other results follows, so this is not the fresh result of a call that was run again.
        settled = any(key.kind != "result" for entry in self._entries[at + 1 :] for key in entry.keys)
        current = [seq for seq in children if self._tree.leads_to(seq, self._chat.head)]
        for seq in current or children[:1]:
            if self._place(at, seq, settled=settled and bool(current)):
                return seq
        return None

    def _place(self, at: int, seq: int, *, settled: bool) -> bool:
        entry = self._entries[at]
        row = self._chat.rows([seq])[seq]
        if row.digest == entry.digest:
            self._same[at] = seq
        elif stands_in(entry, original := codec.from_row(row), settled=settled):
            self._cut[at] = (seq, original)
        else:
            return False
        return True

    def _row(self, entry: Entry, parent_id: str, original: int | None) -> codec.MessageRow:
        row = self._chat.rows([original])[original] if original else None
        digest = row.digest if row else entry.digest
        # The id follows from the place and the content, so every worker and every retry gives the same one.
        place = blake2b(f"{parent_id}\0{digest}".encode(), digest_size=8).hexdigest()
        host_id = str(entry.message.id)[:_MAX_HOST_ID_CHARS]
        message = replace(entry.message, id=f"{host_id}{VERSION_MARK}{place}" if host_id else place)
        if row:
            return row._replace(id=codec.id_column(message.id, "a message id"), id_type=None)
        if any(role == FORGOTTEN for _, role, _ in self._chat.headers(self._copies.get(digest, ())).values()):
            message = Message(message.id, FORGOTTEN, [])
        try:
            return codec.to_row(message, digest)
        except InvalidInput as error:
            logger.warning("A message is recorded without its text: %s", error)
            return codec.to_row(replace(message, parts=()), digest)

    def _link(self, at: int, through: int) -> None:
        digest = self._entries[at].digest
        if through and through not in self._links.get(digest, ()):
            self._chat.add_summary(digest, through)


def _warn_of_fresh_start(chat: Chat) -> None:
    logger.warning(
        "Chat %r: the list shares nothing with what was recorded, so it is a fresh start and the earlier messages "
        "are not searched. If it holds a summary of them, mark that: track(chat_id, messages, summary=text).",
        codec.from_column(chat.key),
    )
