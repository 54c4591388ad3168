"""Our own storage: one Store, on memory, SQLite or PostgreSQL."""

from .address import is_database, open_store
from .store import ChatInfo, Store

__all__ = ["ChatInfo", "Store", "is_database", "open_store"]
