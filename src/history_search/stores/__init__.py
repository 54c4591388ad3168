"""Our own storage: one Store, on memory, SQLite or PostgreSQL."""

from .address import is_database as is_database, open_store as open_store
from .listing import ChatInfo as ChatInfo
from .store import Store as Store
