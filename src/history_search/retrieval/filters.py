"""A search's filters, as the hidden messages and parts that pass them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date
from unicodedata import normalize

from ..chat.header import Header
from ..chat.messages import Message, Part, Text, ToolCall, ToolResult
from .requests import Search

_ROLES = frozenset({"user", "assistant", "tool"})
"""Always understood after `from:`, even if no hidden message has them."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Filters:
    senders: frozenset[str]
    """The roles, authors and tools that were named after `from:`, folded. If there are none, all pass."""
    after: date | None
    before: date | None
    names_a_tool: bool
    """Then only some parts of a message may pass."""
    unknown: tuple[str, ...]
    """The names after `from:` that no hidden message has."""
    known: tuple[str, ...]
    """Those that would work, the most frequent first."""

    @classmethod
    def of(cls, search: Search, headers: Iterable[tuple[Header, int]]) -> Filters:
        """`headers` are the hidden messages', with their counts. They are needed only if `names_more_than_roles`."""
        messages: Counter[str] = Counter()
        tool_names: set[str] = set()
        for (role, author, tools, _), count in headers:
            messages.update(dict.fromkeys(filter(None, (role, author, *tools)), count))
            tool_names.update(tools)
        named = {_folded(name): name for name in search.senders}
        senders = frozenset(named.keys() & {*_ROLES, *map(_folded, messages)})
        return cls(
            senders=senders,
            after=search.after,
            before=search.before,
            names_a_tool=not senders.isdisjoint(map(_folded, tool_names)),
            unknown=tuple(name for folded, name in named.items() if folded not in senders),
            known=tuple(name for name, _ in messages.most_common()),
        )

    @property
    def is_applied(self) -> bool:
        return bool(self.senders or self.after or self.before)

    def passes(self, header: Header) -> bool:
        *_, day = header
        return self._is_in_time(day) and self.is_sender(header)

    def is_sender(self, header: Header) -> bool:
        """Whether any of the message is from one of the senders."""
        role, author, tools, _ = header
        return not self.senders or self._include(role, author, *tools)

    def undated(self, headers: Iterable[tuple[Header, int]]) -> int:
        """How many messages are left out only because they have no time."""
        if self._is_in_time(None):
            return 0
        return sum(count for header, count in headers if header[-1] is None and self.is_sender(header))

    def their_parts(self, message: Message) -> Message:
        """A role or an author has the whole message, and a tool its calls and results. Other parts are left empty."""
        if not self.names_a_tool or self._include(message.role, message.author):
            return message
        return replace(message, parts=tuple(part if self._own(part) else Text("") for part in message.parts))

    def _is_in_time(self, day: date | None) -> bool:
        if day is None:
            return not (self.after or self.before)
        if self.after and day < self.after:
            return False
        return not self.before or day < self.before

    def _own(self, part: Part) -> bool:
        return isinstance(part, ToolCall | ToolResult) and self._include(part.name)

    def _include(self, *names: str | None) -> bool:
        return any(_folded(name) in self.senders for name in names if name)


def names_more_than_roles(search: Search) -> bool:
    return not _ROLES.issuperset(map(_folded, search.senders))


def _folded(name: str) -> str:
    """Less what the query's words ignore too: letter case, ё for е, and how accents are composed."""
    return normalize("NFC", name).casefold().replace("ё", "е")
