"""Lines a host's list up with the stored tree, for every integration alike.

entries (the list, ready to compare) → alignment (which stored messages it holds) → lineup (what to store)
"""

from .entries import EARLIER, Redact, to_entries, to_view
from .lineup import Turn, record

__all__ = ["EARLIER", "Redact", "Turn", "record", "to_entries", "to_view"]
