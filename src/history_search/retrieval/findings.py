"""What a request found, before any of it is put into words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..chat.messages import Message
from .requests import Read
from .results import Status


@dataclass(frozen=True, slots=True)
class Quote:
    """Printable text from a hidden message."""

    number: int
    """The message's place on the branch, counted from 1."""
    message: Message
    """With only its hidden parts."""
    text: str
    page: int = 1
    """The page of the message on which the text stands."""
    pages: int = 1


@dataclass(frozen=True, slots=True, kw_only=True)
class Matches:
    """One page of the answer to a `Search`. It has no hits if nothing matches, or past the last page."""

    hits: Sequence[Quote] = ()
    neighbours: Mapping[int, Sequence[Quote]] = field(default_factory=dict)
    """By the number of the hit that they stand beside."""
    total: int = 0
    page: int = 1
    pages: int = 0
    is_listing: bool = False
    is_filtered: bool = False
    was_cut: bool = False
    missing: Sequence[str] = ()
    """The query's words that no hidden message holds."""
    missing_only_here: bool = False
    """Whether those were looked for only in what the named senders sent."""
    near: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For missing words, similar ones that the hidden messages do hold."""
    unknown_senders: Sequence[str] = ()
    known_senders: Sequence[str] = ()
    """Those of the hidden messages, the most frequent first. Given only beside unknown ones."""
    undated: int = 0
    """How many messages a filter by date left out because they have no time."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Excerpt:
    """The answer to a `Read`. It has no quotes if that names nothing hidden."""

    quotes: Sequence[Quote] = ()
    """In the order of the chat."""
    hits: Sequence[Quote] = ()
    """Those of the quotes that were asked for; the rest are their neighbours."""
    earlier: Read | None = None
    later: Read | None = None


@dataclass(frozen=True, slots=True)
class Findings:
    status: Status
    content: Matches | Excerpt | None = None
    """None if there was nothing to look for, or nowhere to look."""
    unrecorded: bool = False
    """Whether a summary stands for earlier messages that were never recorded."""

    @property
    def hits(self) -> Sequence[Quote]:
        return self.content.hits if self.content else ()

    @property
    def total(self) -> int:
        return self.content.total if isinstance(self.content, Matches) else len(self.hits)
