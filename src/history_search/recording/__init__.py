"""Lines a host's list up with the stored tree, for every integration alike.

entries (the list, ready to compare) → alignment (which stored messages it holds) → lineup (what to store)
"""

from .entries import EARLIER as EARLIER, Redact as Redact, to_entries as to_entries, to_view as to_view
from .lineup import record as record
