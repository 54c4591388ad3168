"""Which parts of a branch the model can no longer see, and the turn that says so. Positions count from 0."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeAlias

from ..errors import InvalidInput
from .identity import part_key, part_keys
from .messages import SUMMARY, UNSEARCHED_ROLES, Branch, Id, Message

InView: TypeAlias = Mapping[int, frozenset[int] | None]
"""By a message's position, the positions of its parts that the model sees, or None for all of them."""


class Gap(NamedTuple):
    """Something that stood before the message at `position` was not recorded."""

    position: int
    reason: str
    """One of the keys of `GAP_REASONS`."""


GAP_REASONS = {
    "summary": "a summary stands for messages from before the recording began",
    "unsent": "no recorded request held these messages, and the app has not vouched for them",
    "outage": "the store was down while these messages came and went",
    "untracked": "these messages were dropped before any tracked list held them",
    "encrypted": "the host encrypts its history, and the store would not",
    "expiring": "the host's history expires, and the store's copy would not",
    "refused": "the integration could not record safely; its warning says why",
}


@dataclass(frozen=True, slots=True)
class Scope:
    """Everything before `stop` is hidden, except what `kept` names."""

    stop: int = 0
    kept: InView = field(default_factory=dict)
    unrecorded: bool = False
    """Whether the branch has a gap."""

    @classmethod
    def behind(cls, length: int, in_view: InView) -> Scope:
        """A branch of `length` messages minus a view, in its shortest form."""
        stop = length
        while in_view.get(stop - 1, ()) is None:
            stop -= 1
        return cls(stop, {at: parts for at, parts in in_view.items() if at < stop and parts != frozenset()})

    @classmethod
    def of_branch(cls, branch: Branch) -> Scope:
        """The scope that a source gave by message ids."""
        first = next((message for message in branch.messages if message.role not in ("system", "developer")), None)
        unrecorded = branch.unrecorded or (first is not None and first.role == SUMMARY)
        if branch.through_id is None:
            return cls(unrecorded=unrecorded)
        # As text, so that an id read from one column as a UUID and from another as a str is still the same.
        positions = {str(message.id): at for at, message in enumerate(branch.messages)}
        if str(branch.through_id) not in positions:
            raise InvalidInput(
                f"through_id {branch.through_id!r} is not on the branch: give the last summarised message "
                "that is on this branch, or None"
            )
        kept = {
            positions[str(id)]: None if parts is None else frozenset(parts)
            for id, parts in branch.kept.items()
            if str(id) in positions
        }
        stop = positions[str(branch.through_id)] + 1
        return cls(stop, {at: parts for at, parts in kept.items() if at < stop}, unrecorded)

    def as_branch(self, messages: Sequence[Message]) -> Branch:
        through_id = messages[self.stop - 1].id if self.stop else None
        kept = {messages[at].id: parts for at, parts in self.kept.items()}
        return Branch(messages, through_id, kept=kept, unrecorded=self.unrecorded)

    def hides(self, position: int) -> bool:
        """Whether any of the message at this position is hidden."""
        return 0 <= position < self.stop and self.kept.get(position, ()) is not None

    def hidden_count(self) -> int:
        return self.stop - sum(parts is None for parts in self.kept.values())

    def hidden_part(self, position: int, message: Message) -> Message:
        """The message with only its hidden parts."""
        seen = self.kept.get(position, frozenset()) if position < self.stop else None
        if seen == frozenset():
            return message
        parts = [part for at, part in enumerate(message.parts) if seen is not None and at not in seen]
        return replace(message, parts=tuple(parts))


def seen_in(originals: Mapping[int, Message], view: Sequence[Message]) -> dict[int, frozenset[int] | None]:
    """Compare originals, by position, with a view, part by part. Of equal parts, the view holds the latest."""
    sent = [key for message in view if message.role not in UNSEARCHED_ROLES for key in part_keys(message)]
    unmatched = Counter((key.kind, key.content) for key in sent)
    in_view: dict[int, frozenset[int] | None] = {}
    for position in sorted(originals, reverse=True):
        message = originals[position]
        keys = {at: key for at, part in enumerate(message.parts) if (key := part_key(part))}
        seen = set()
        for at, key in keys.items():
            if unmatched[key.kind, key.content] > 0:
                unmatched[key.kind, key.content] -= 1
                seen.add(at)
        if len(seen) == len(keys) or message.role in UNSEARCHED_ROLES:
            in_view[position] = None
        elif seen:
            in_view[position] = frozenset(seen)
    return in_view


LAST_TURN = "~last"
"""The token of a host that has no room for one, and whose history is a single line: the chat's last turn serves."""


@dataclass(frozen=True, slots=True)
class Turn:
    """A chat, and as much as is known of the branch and of what the model sees."""

    chat_id: Id
    head_id: Id | None = None
    """A token, or the id of the branch's last message. None means the chat's stored head."""
    scope: Scope | None = None
    """Set if there is nothing to search, whatever the store holds. It then says whether something was not recorded."""
    view: Sequence[Message] | None = None
    """What the model was sent. Only for an app's own source, where nothing is recorded."""
    retry: Callable[[], Turn] | None = None
    """Set if recording failed. Call it before a search, and use the turn that it returns. It may raise again."""


class Token(NamedTuple):
    """A recorded turn's name and, until the next write succeeds, marks that say what has happened since."""

    name: Id | None = None
    began_empty: bool = False
    """The host's list was empty."""
    erases: bool = False
    """And that was because the host had erased its history."""
    missed: str | None = None
    """Set if a write has failed. It holds what `recording.outage` knows of the lists since."""

    @classmethod
    def parse(cls, token: Id | None) -> Token:
        match = _TOKEN.fullmatch(token) if isinstance(token, str) else None
        return cls(match[1] or None, bool(match[2]), bool(match[3]), match[4]) if match else cls(token)

    @property
    def has_marks(self) -> bool:
        return self.began_empty or self.missed is not None

    def __str__(self) -> str:
        name = "" if self.name is None else str(self.name)
        missed = "" if self.missed is None else f"~missed{self.missed}"
        return name + "~empty" * self.began_empty + "~erase" * self.erases + missed


_TOKEN = re.compile(r"(.*?)(?:(~empty)(~erase)?)?(?:~missed([0-9a-zA-Z.]*))?", re.DOTALL)
