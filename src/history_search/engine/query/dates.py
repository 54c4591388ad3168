"""Dates in a query."""

from datetime import date
from typing import NamedTuple


class Day(NamedTuple):
    """A day as someone wrote it. "March 14" has no year, and stands for that day of any year."""

    year: int | None
    month: int
    day: int

    def matches(self, other: date) -> bool:
        return (self.month, self.day) == (other.month, other.day) and self.year in (None, other.year)
