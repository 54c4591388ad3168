"""The stored format, and the check that a database holds one we know."""

from collections.abc import Mapping

from ..errors import InvalidInput, StoreUnavailable
from .backends.base import Database, Transaction

FORMAT = 1

# Every key starts with the chat, so a chat's cost doesn't depend on the others and tables can be sharded by it.
TABLES = {
    # `epoch` is drawn anew whenever text is forgotten, which tells every cache.
    "history_search_chats": """
        chat_id {key} NOT NULL, head BIGINT NOT NULL, last_seq BIGINT NOT NULL, epoch TEXT NOT NULL,
        updated_at DOUBLE PRECISION NOT NULL, PRIMARY KEY (chat_id)""",
    # `body` is the UTF-8 of the one Text, or if `is_json` of the list of parts. Only recording reads `digest`.
    # On SQLite, a deleted row stays for a while as an empty one whose `chat_id` is NULL.
    "history_search_messages": """
        chat_id {key}, seq BIGINT NOT NULL, id {key} NOT NULL, id_type TEXT, role TEXT NOT NULL, author TEXT,
        created_at TEXT, digest BIGINT NOT NULL, is_json INTEGER NOT NULL, body {bytes} NOT NULL,
        PRIMARY KEY (chat_id, seq), UNIQUE (chat_id, id), UNIQUE (chat_id, digest, seq)""",
    # Message n follows message n - 1, unless it is listed here. Parent 0 makes a root.
    "history_search_forks": """
        chat_id {key} NOT NULL, seq BIGINT NOT NULL, parent BIGINT NOT NULL, PRIMARY KEY (chat_id, seq)""",
    # From `head` on, the branch's first `stop` messages are hidden, except `kept`. The last on a branch applies.
    "history_search_views": """
        chat_id {key} NOT NULL, number BIGINT NOT NULL, head BIGINT NOT NULL, stop BIGINT NOT NULL,
        kept TEXT NOT NULL, PRIMARY KEY (chat_id, number)""",
    # A summary's digest, and the last message that it replaced.
    "history_search_summaries": """
        chat_id {key} NOT NULL, digest BIGINT NOT NULL, seq BIGINT NOT NULL, PRIMARY KEY (chat_id, digest, seq)""",
}


def prepare(database: Database, *, create: bool) -> None:
    """Make sure that the tables are there. An existing database is only read, so a reader's rights are enough."""
    with database.transaction(write=False) as transaction:
        version = _version(transaction)
    if version is None and not create:
        raise InvalidInput(f"{database.name} holds no history-search tables: check the address, or import a chat")
    if version is None:
        with database.transaction(write=True) as transaction:
            transaction.lock_schema()
            version = _version(transaction) or _create(transaction, database.types)
    if version != FORMAT:
        raise StoreUnavailable(
            f"{database.name} is in format {version}, newer than this release's format {FORMAT}: upgrade history-search"
        )


def _version(transaction: Transaction) -> int | None:
    if not transaction.has_table("history_search_format"):
        return None
    version: int | None = transaction.run("SELECT max(version) FROM history_search_format")[0][0]
    return version


def _create(transaction: Transaction, types: Mapping[str, str]) -> int:
    for name, columns in TABLES.items():
        transaction.run(f"CREATE TABLE {name} ({' '.join(columns.format(**types).split())})")
    transaction.run("CREATE TABLE history_search_format (version INTEGER NOT NULL, PRIMARY KEY (version))")
    transaction.run("INSERT INTO history_search_format VALUES (?)", (FORMAT,))
    return FORMAT
