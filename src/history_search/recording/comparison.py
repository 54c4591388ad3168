"""A list beside the stored chat: what each entry has in common with stored messages. Reads are batched and kept."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import combinations, pairwise
from typing import NamedTuple

from ..chat.identity import PartKey, digest, part_key, part_keys
from ..chat.messages import FORGOTTEN, SUMMARY, Message
from ..formats.tracked import respelled
from ..stores import codec
from ..stores.chat import Chat
from ..stores.tree import ROOT, Tree
from . import changes
from .entries import Entry

_COPIES = 8
"""Of words said many times only the newest copies are looked up, so that the cost doesn't grow with the chat."""

_STOCK_CHARS = 30
"""A shorter text with no digit in it ("ok", "Yes, please go on") is said again and again in any chat."""

_LONG_CHARS = 2_000
"""So long a text keeps enough of its own, however it is masked. Not looking for masks in it saves time."""


class Header(NamedTuple):
    id: str
    role: str
    digest: int


class Comparison:
    """Entries go by their index in the list, `at`, and stored messages by their number in the chat, `seq`."""

    def __init__(self, chat: Chat, entries: Sequence[Entry], after: int | None) -> None:
        self.chat, self.entries = chat, entries
        self.is_told = after is not None
        self.last_turn = chat.head if after is None else after
        """The last message of the turn that the list came from: the one that the host named, or the chat's head."""
        self.last_scope = chat.scope(self.last_turn)
        self._headers: dict[int, Header] = {}
        self._messages: dict[int, Message] = {}
        self._read_ahead = 16
        self._digests = [{entry.digest, entry.digest_with_id} for entry in entries]
        self._copies = chat.with_digests("messages", set().union(*self._digests), _COPIES)
        self._links = chat.with_digests("summaries", self._possible_summaries(), _COPIES)
        self.is_summary = self._find_summaries()
        self.summaries = [at for at, is_summary in enumerate(self.is_summary) if is_summary]
        self.messages = [at for at, is_summary in enumerate(self.is_summary) if not is_summary]
        """The entries that are not summaries."""
        self._uses_ids = True
        self._uses_ids = not self._are_ids_renumbered()

    def messages_after(self, at: int) -> list[int]:
        return self.messages[bisect_right(self.messages, at) :]

    # Stored messages

    @property
    def tree(self) -> Tree:
        return self.chat.tree

    def is_on_last_branch(self, seq: int) -> bool:
        return self.tree.leads_to(seq, self.last_turn) or self.tree.leads_to(self.last_turn, seq)

    def a_window_began_after(self, seq: int, through: int) -> bool:
        """Whether the model has seen what follows `seq`, and not `seq` itself, on a branch that has `through`."""
        heads = self.chat.heads_of_views(stop=self.tree.depth(seq))
        return any(self.tree.leads_to(through, head) for head in heads)

    def header(self, seq: int) -> Header:
        if seq not in self._headers:
            # A list is compared from its end, so the messages before this one are wanted next.
            depth = self.tree.depth(seq)
            self._read_ahead = min(2 * self._read_ahead, len(self.entries) + _COPIES)
            self._read_headers(self.tree.path(seq, max(depth - self._read_ahead, 0), depth))
        return self._headers[seq]

    def message(self, seq: int) -> Message:
        if seq not in self._messages:
            self._messages.update(self.chat.messages([seq]))
        return self._messages[seq]

    def keys(self, seq: int) -> list[PartKey]:
        return part_keys(self.message(seq))

    def children(self, seq: int) -> list[int]:
        children = self.tree.children(seq, self.chat.last_seq)
        self._read_headers(children)
        return children

    def _read_headers(self, seqs: Sequence[int]) -> None:
        for seq, (id, role, fingerprint) in self.chat.headers(set(seqs) - self._headers.keys()).items():
            self._headers[seq] = Header(codec.from_column(id), role, fingerprint)

    # One entry

    def copies(self, at: int) -> list[int]:
        """The newest stored messages that are this entry, on any branch."""
        seqs = self._same_content(at)
        if host_id := self._host_id(at):
            if len(seqs) >= _COPIES:  # An older one may be the one with this id.
                seqs = sorted({*seqs, *self.chat.find_versions(host_id)}, reverse=True)
            self._read_headers(seqs)
            return [seq for seq in seqs if self.is_same(at, seq)]
        return seqs

    def links(self, at: int) -> list[int]:
        """For a summary that was seen before, the last message that it stood for each time, newest first."""
        entry = self.entries[at]
        return self._links.get(entry.digest_with_id) or self._links.get(digest(SUMMARY, entry.keys), [])

    def is_acknowledgement(self, at: int) -> bool:
        """Whether it follows a summary, as it has before: a host's fixed "Ok." says nothing of the list's place."""
        return at > 0 and self.is_summary[at - 1] and self.entries[at].digest_with_id in self._links

    def is_distinct(self, at: int) -> bool:
        """Whether it was said once, and is unlikely to be said again by chance."""
        text = "".join(key.call_id + key.content[:_STOCK_CHARS] for key in self.entries[at].keys)
        if len(text) < _STOCK_CHARS and not any(map(str.isdigit, text)):
            return False
        seqs = self._same_content(at)
        if not seqs or self.is_acknowledgement(at) or self.looks_masked(at):
            return False
        return not any(self.tree.leads_to(earlier, later) for later, earlier in combinations(seqs, 2))

    def looks_masked(self, at: int) -> bool:
        """Different messages come out alike when their values are masked."""
        keys = self.entries[at].keys
        return sum(len(key.content) for key in keys) < _LONG_CHARS and changes.speaks_of_masking(keys)

    # An entry and a stored message

    def stands_for(self, at: int, seq: int) -> bool:
        """Whether it is that message, or that result cleared or clipped."""
        if self.is_same(at, seq):
            return True
        is_result = any(key.kind == "result" for key in self.entries[at].keys)
        return is_result and self.is_shortened(at, seq, was_answered=False)

    def is_same(self, at: int, seq: int) -> bool:
        if seq == ROOT or self._has_other_id(at, seq):
            return False
        return self.header(seq).digest in self._digests[at] or self._is_appended_call(at, seq)

    def has_same_id(self, at: int, seq: int) -> bool:
        host_id, id = self._host_id(at), self.header(seq).id
        return bool(host_id) and host_id in (id, codec.host_id_of(id))

    def has_same_role(self, at: int, seq: int) -> bool:
        return self.header(seq).role in (self.entries[at].message.role, FORGOTTEN)

    def is_shortened(self, at: int, seq: int, *, was_answered: bool) -> bool:
        if seq == ROOT or not self.has_same_role(at, seq):
            return False
        keys = self.entries[at].keys
        # A result is named by its call, and some hosts put a new message around the shortened one.
        if self._has_other_id(at, seq) and not any(key.kind == "result" for key in keys):
            return False
        if self.header(seq).role == FORGOTTEN:
            return changes.is_stub(keys)
        return changes.is_shortened(keys, self.keys(seq), was_answered=was_answered)

    def is_masked(self, at: int, seq: int) -> bool:
        keys = self.entries[at].keys
        return self.has_same_role(at, seq) and changes.is_masked(keys, self.keys(seq)) and not changes.is_stub(keys)

    def _is_appended_call(self, at: int, seq: int) -> bool:
        """`append` keeps a call's arguments as they came, which may be JSON text. `track` gets them parsed."""
        keys = self.entries[at].keys
        if codec.is_recorded_id(self.header(seq).id) or not any(key.kind == "call" for key in keys):
            return False
        return keys == [key for part in self.message(seq).parts if (key := part_key(respelled(part)))]

    def _has_other_id(self, at: int, seq: int) -> bool:
        host_id = self._host_id(at)
        return bool(host_id) and codec.host_id_of(self.header(seq).id) not in ("", host_id)

    def _host_id(self, at: int) -> str:
        return self.entries[at].host_id if self._uses_ids else ""

    def _same_content(self, at: int) -> list[int]:
        return sorted((seq for each in self._digests[at] for seq in self._copies.get(each, ())), reverse=True)

    # The whole list

    def _possible_summaries(self) -> set[int]:
        """A summary stands near the start, unless it is marked."""
        digests = {entry.digest_with_id for entry in self.entries if entry.is_summary}
        for entry in self.entries[: 2 * _COPIES]:
            digests |= {entry.digest_with_id, digest(SUMMARY, entry.keys)}
        return digests

    def _find_summaries(self) -> list[bool]:
        """Those that are marked, and unstored texts in the list's opening that have stood before a gap already."""
        found: list[bool] = []
        is_opening = True
        for at, entry in enumerate(self.entries):
            may_be_one = is_opening and (entry.is_prompt or not found or found[-1])
            found.append(entry.is_summary or (may_be_one and not self._same_content(at) and bool(self.links(at))))
            is_opening = is_opening and (found[-1] or entry.is_prompt)
        return found

    def _are_ids_renumbered(self) -> bool:
        """Some apps number each list from its start, or make up new ids for it. Such ids say nothing."""
        if not any(entry.host_id for entry in self.entries):
            return True
        self._read_headers([seq for at in range(len(self.entries)) for seq in self._same_content(at)[:1]])
        known = [at for at in self.messages if self._same_content(at)]
        if any(self.has_same_id(at, seq) for at in known for seq in self.copies(at)):
            return False
        strangers = [at for at in known if not self.copies(at)]
        if self.is_told and not any(self.last_turn in self._same_content(at) for at in strangers):
            return False
        # Two messages in a row that are stored in a row under other ids are no coincidence.
        for first, second in pairwise(strangers):
            parents = {self.tree.parent(seq) for seq in self._same_content(second)}
            were_neighbours = second == first + 1 and not parents.isdisjoint(self._same_content(first))
            if were_neighbours and (self.is_distinct(first) or self.is_distinct(second)):
                return True
        return False
