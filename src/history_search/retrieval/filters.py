"""A search's filters and dates, as the hidden messages and parts that they select."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from unicodedata import normalize

from ..chat.header import Sender
from ..chat.messages import Message, Part, Text, ToolCall, ToolResult
from ..engine import Term
from .headers import Headers
from .requests import Search

_ROLES = frozenset({"user", "assistant", "tool"})
"""Always understood after `from:`, even if no hidden message has them."""


@dataclass(frozen=True, slots=True)
class Senders:
    """The roles, authors and tools that were named after `from:`."""

    folded: frozenset[str]

    def sent(self, sender: Sender) -> bool:
        """Whether any of the message is theirs."""
        return self._include(*sender.names)

    def their_parts(self, message: Message) -> Message:
        """A role or an author has the whole message, and a tool its calls and results. Other parts are left empty."""
        if self._include(message.role, message.author):
            return message
        return replace(message, parts=tuple(part if self._own(part) else Text("") for part in message.parts))

    def _own(self, part: Part) -> bool:
        return isinstance(part, ToolCall | ToolResult) and self._include(part.name)

    def _include(self, *names: str | None) -> bool:
        return any(_folded(name) in self.folded for name in names if name)


@dataclass(frozen=True, slots=True, kw_only=True)
class Selection:
    positions: frozenset[int] | None = None
    """Of the messages that pass. None if no filter applies."""
    by_part: Senders | None = None
    """The senders, if there is a tool among them: then only some parts of a message may pass."""
    unknown_senders: tuple[str, ...] = ()
    known_senders: tuple[str, ...] = ()
    undated: int = 0


def select(headers: Headers, search: Search) -> Selection:
    named = {_folded(name): name for name in search.senders}
    counts = {} if named.keys() <= _ROLES else headers.senders()
    known = _by_frequency(counts)
    senders = Senders(frozenset(named.keys() & {*_ROLES, *map(_folded, known)}))
    unknown = tuple(name for folded, name in named.items() if folded not in senders.folded)
    tools = {_folded(tool) for sender in counts for tool in sender.tools}

    def is_wanted(sender: Sender) -> bool:
        return not senders.folded or senders.sent(sender)

    positions, undated = None, 0
    if search.after or search.before:
        positions = headers.where(is_wanted, partial(_is_within, search))
        undated = len(headers.where(is_wanted, lambda day: day is None))
    elif senders.folded:
        positions = headers.where(is_wanted)
    return Selection(
        positions=positions,
        by_part=senders if senders.folded & tools else None,
        unknown_senders=unknown,
        known_senders=known if unknown else (),
        undated=undated,
    )


def sent_on(headers: Headers, dates: Iterable[Term]) -> dict[Term, frozenset[int]]:
    """For each term that is a date, the messages sent on that day."""
    return {term: headers.where(day=partial(_is_meant, term)) for term in dates}


def _is_meant(term: Term, day: date | None) -> bool:
    return day is not None and any(written.matches(day) for written in term.days)


def _is_within(search: Search, day: date | None) -> bool:
    if day is None:
        return False
    if search.after and day < search.after:
        return False
    return not search.before or day < search.before


def _by_frequency(counts: dict[Sender, int]) -> tuple[str, ...]:
    """Every role, author and tool, the one with the most messages first."""
    messages: Counter[str] = Counter()
    for sender, count in counts.items():
        for name in sender.names:
            messages[name] += count
    return tuple(name for name, _ in messages.most_common())


def _folded(name: str) -> str:
    """Less what the query's words ignore too: letter case, ё for е, and how accents are composed."""
    return normalize("NFC", name).casefold().replace("ё", "е")
