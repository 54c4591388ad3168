"""What a search returns."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from ..chat.messages import Id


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
