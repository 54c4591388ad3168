"""What a search returns to the app, and what it found before any of that is put into words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from enum import StrEnum

from ..chat.messages import Id, Message
from ..engine import Ranking
from .requests import Filters, Read


class Status(StrEnum):
    """How a search ended."""

    FOUND = "found"
    NO_MATCH = "no_match"
    NOT_COMPACTED = "not_compacted"
    EMPTY_QUERY = "empty_query"
    UNAVAILABLE = "unavailable"


@dataclass(frozen=True, slots=True, kw_only=True)
class Hit:
    """One message that was found. `position` is its place on the branch, counted from 1."""

    message_id: Id
    position: int
    role: str
    author: str | None
    created_at: datetime | None
    snippet: str


@dataclass(frozen=True, slots=True, kw_only=True)
class SearchResult:
    """`text` is the reply for the model; `hits` come best first; `total` counts all the matching messages."""

    status: Status
    text: str
    hits: tuple[Hit, ...] = ()
    total: int = 0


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

    @property
    def handle(self) -> str:
        return str(Read(self.number, page=self.page))

    def as_hit(self) -> Hit:
        message = self.message
        return Hit(
            message_id=message.id,
            position=self.number,
            role=message.role,
            author=message.author,
            created_at=message.created_at,
            snippet=self.text,
        )


@dataclass(frozen=True, slots=True)
class Findings:
    """On its own, it says why there was nothing to look for, or nowhere to look."""

    status: Status = Status.NO_MATCH
    hits: Sequence[Quote] = ()
    total: int = 0
    unrecorded: bool = False
    """Whether some part of the branch was never recorded."""

    def result(self, text: str) -> SearchResult:
        return SearchResult(status=self.status, text=text, hits=tuple(map(Quote.as_hit, self.hits)), total=self.total)


@dataclass(frozen=True, slots=True, kw_only=True)
class Matches(Findings):
    """One page of the answer to a `Search`. It has no hits if nothing matches, or past the last page."""

    ranking: Ranking
    filters: Filters
    page: int = 1
    neighbours: Mapping[int, Sequence[Quote]] = field(default_factory=dict)
    """By the number of the hit that they stand beside."""
    leads: Sequence[Quote] = ()
    """A few words each of the best matches that later pages have."""
    near: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For missing words, similar ones that the hidden messages do hold."""
    undated: int = 0
    """How many messages a filter by date left out because they have no time."""
    span: tuple[date, date] | None = None
    """The first and last day of the hidden messages that have a time."""

    @property
    def is_listing(self) -> bool:
        return not self.ranking.query.terms


@dataclass(frozen=True, slots=True, kw_only=True)
class Excerpt(Findings):
    """The answer to a `Read`. Its hits are the messages that were asked for, if they are hidden."""

    quotes: Sequence[Quote] = ()
    """The hits and their neighbours, in the order of the chat."""
    earlier: Read | None = None
    later: Read | None = None
