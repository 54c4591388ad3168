"""What can be asked of the hidden part of a branch, and which messages and parts pass a search's filters."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import TypeAlias
from unicodedata import normalize

from ..chat.history import Header
from ..chat.messages import Message, Part, Text, ToolCall, ToolResult
from ..engine import Order, Query, parse

_ROLES = frozenset({"user", "assistant", "tool"})
"""Always understood after `from:`, even if no hidden message has them."""


@dataclass(frozen=True, slots=True)
class Read:
    """A handle: one page of the message `first` and its neighbours, a range through `last`, or the last messages.

    Messages and pages count from 1, as the model sees them.
    """

    first: int | None = None
    last: int | None = None
    page: int = 1

    def __str__(self) -> str:
        if self.first is None:
            return "read:last"
        if self.last is not None:
            return f"read:{self.first}-{self.last}"
        return f"read:{self.first}" if self.page == 1 else f"read:{self.first}:{self.page}"


@dataclass(frozen=True, kw_only=True)
class Search:
    """The messages that hold the words and pass the filters. With filters and no words, a listing."""

    words: str = ""
    phrases: tuple[str, ...] = ()
    senders: tuple[str, ...] = ()
    """Roles, tools or authors. A message of any one of them passes."""
    after: date | None = None
    """Sent on or after this day, in UTC."""
    before: date | None = None
    order: Order | None = None
    page: int | None = None
    is_recall: bool = False
    """The words are a user's prompt, and only what plainly bears on it is wanted."""

    @cached_property
    def query(self) -> Query:
        return parse(self.words, self.phrases)

    @property
    def has_filters(self) -> bool:
        return any((self.senders, self.after, self.before, self.order, self.page))

    @property
    def names_more_than_roles(self) -> bool:
        return not _ROLES.issuperset(map(_folded, self.senders))


Request: TypeAlias = Search | Read


class Filters:
    """`headers` are the hidden messages', with their counts. They are needed only if `names_more_than_roles`."""

    def __init__(self, search: Search, headers: Iterable[tuple[Header, int]] = ()) -> None:
        self._after, self._before = search.after, search.before
        messages: Counter[str] = Counter()
        tool_names: set[str] = set()
        for (role, author, tools, _), count in headers:
            messages.update(dict.fromkeys(filter(None, (role, author, *tools)), count))
            tool_names.update(tools)
        named = {_folded(name): name for name in search.senders}
        self.senders = named.keys() & {*_ROLES, *map(_folded, messages)}
        """The roles, authors and tools that were named after `from:`, folded. If there are none, all pass."""
        self.unknown = [name for folded, name in named.items() if folded not in self.senders]
        """The names after `from:` that no hidden message has."""
        self.known = [name for name, _ in messages.most_common()]
        """Those that would work, the most frequent first."""
        self.names_a_tool = self._include(*tool_names)
        """Then only some parts of a message may pass."""
        self.is_applied = bool(self.senders or search.after or search.before)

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
            return not (self._after or self._before)
        if self._after and day < self._after:
            return False
        return not self._before or day < self._before

    def _own(self, part: Part) -> bool:
        return isinstance(part, ToolCall | ToolResult) and self._include(part.name)

    def _include(self, *names: str | None) -> bool:
        return any(_folded(name) in self.senders for name in names if name)


def _folded(name: str) -> str:
    """Less what the query's words ignore too: letter case, ё for е, and how accents are composed."""
    return normalize("NFC", name).casefold().replace("ё", "е")
