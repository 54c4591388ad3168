"""What can be asked of the hidden part of a branch. Message numbers and pages count from 1, as the model sees them."""

from dataclasses import dataclass
from datetime import date
from typing import TypeAlias

from ..engine import Order


@dataclass(frozen=True, slots=True, kw_only=True)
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

    @property
    def has_filters(self) -> bool:
        return any((self.senders, self.after, self.before, self.order, self.page))


@dataclass(frozen=True, slots=True)
class ReadMessage:
    """One page of a message, and its neighbours."""

    number: int
    page: int = 1


@dataclass(frozen=True, slots=True)
class ReadRange:
    """The messages from `first` through `last`."""

    first: int
    last: int


@dataclass(frozen=True, slots=True)
class ReadLast:
    """The last hidden messages."""


Read: TypeAlias = ReadMessage | ReadRange | ReadLast
Request: TypeAlias = Search | Read
