"""Every error this package raises.

HistorySearchError
├── InvalidInput        a wrong argument, file or set-up; also a ValueError
│   └── NotFound        no such chat or message; also a LookupError
└── StoreUnavailable    the database cannot be opened, read or written
    └── ErasureIncomplete   forgotten, but still in the file's bytes: repeat the call
"""


class HistorySearchError(Exception):
    """The base of the family. Its message names the cause and what to do about it."""


class InvalidInput(HistorySearchError, ValueError):
    """A wrong argument, file or set-up. Nothing was changed."""


class NotFound(InvalidInput, LookupError):
    """The store has no such chat or message."""


class StoreUnavailable(HistorySearchError):
    """The database cannot be opened, read or written. A write that raised this is safe to repeat."""


class ErasureIncomplete(StoreUnavailable):
    """No search finds the text any more, but an open reader keeps its bytes on disk. Repeat the call."""
