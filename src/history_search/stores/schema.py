"""The stored format, how a database in format 1 is read, and its migration."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from ..errors import InvalidInput, StoreUnavailable
from .database import Database, Transaction

FORMAT = 2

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
    # A summary's digest, and the last message that it replaced, or 0 if none of those is stored.
    "history_search_summaries": """
        chat_id {key} NOT NULL, digest BIGINT NOT NULL, seq BIGINT NOT NULL, PRIMARY KEY (chat_id, digest, seq)""",
    # See `turns.TurnRow`.
    "history_search_turns": """
        chat_id {key} NOT NULL, number BIGINT NOT NULL, token {key}, head BIGINT NOT NULL, stop BIGINT NOT NULL,
        hidden BIGINT, started DOUBLE PRECISION NOT NULL, is_late INTEGER NOT NULL, ids_change INTEGER NOT NULL,
        snapshot BIGINT NOT NULL, base BIGINT, kept TEXT NOT NULL, versions TEXT NOT NULL, slots TEXT,
        PRIMARY KEY (chat_id, number), UNIQUE (chat_id, token), UNIQUE (chat_id, head, number)""",
    # Something that stood just before message `seq` was not recorded. With `seq` 0, nothing at all was.
    "history_search_gaps": """
        chat_id {key} NOT NULL, seq BIGINT NOT NULL, reason {key} NOT NULL, PRIMARY KEY (chat_id, seq, reason)""",
    # The host's own id for a recorded message.
    "history_search_host_ids": """
        chat_id {key} NOT NULL, seq BIGINT NOT NULL, host_id {key} NOT NULL,
        PRIMARY KEY (chat_id, seq), UNIQUE (chat_id, host_id, seq)""",
    # The other chat is this one's "parent" or "child". Each link has a row in both chats.
    "history_search_links": """
        chat_id {key} NOT NULL, relation {key} NOT NULL, other {key} NOT NULL,
        PRIMARY KEY (chat_id, relation, other)""",
    # Recall spoke for this prompt in the turn with this token.
    "history_search_recalls": """
        chat_id {key} NOT NULL, seq BIGINT NOT NULL, token {key} NOT NULL, PRIMARY KEY (chat_id, seq)""",
}

# Each table that format 1 lacks, as a query on those that it has. Reading and migrating use the same ones.
_FROM_FORMAT_1 = {
    "history_search_turns": """
        SELECT chat_id, number, CAST(NULL AS TEXT) AS token, head, stop, CAST(NULL AS BIGINT) AS hidden, 0 AS started,
               0 AS is_late, 0 AS ids_change, number AS snapshot, CAST(NULL AS BIGINT) AS base, kept,
               '[]' AS versions, CAST(NULL AS TEXT) AS slots
        FROM history_search_views""",
    "history_search_gaps": "SELECT chat_id, seq, 'summary' AS reason FROM history_search_summaries WHERE digest = 0",
    # An id was the host's, "~" and 16 hex digits.
    "history_search_host_ids": """
        SELECT chat_id, seq, substr(id, 1, length(id) - 17) AS host_id FROM history_search_messages
        WHERE seq > 0 AND length(id) > 17 AND substr(rtrim(id, '0123456789abcdef'), length(id) - 16) = '~'""",
    # A link was a message with a negative number, whose id was U+001F, "<" or ">", and the other chat.
    "history_search_links": """
        SELECT chat_id, CASE substr(id, 2, 1) WHEN '<' THEN 'parent' ELSE 'child' END AS relation,
               substr(id, 3) AS other
        FROM history_search_messages WHERE seq < 0 AND chat_id IS NOT NULL""",
    "history_search_recalls": "SELECT chat_id, seq, id AS token FROM history_search_messages WHERE 0 = 1",
}


def prepare(database: Database, *, create: bool) -> None:
    """Make sure that the tables are there. An existing database is only read, so a reader's rights are enough."""
    with database.transaction(write=False) as transaction:
        version = _version(database, transaction)
    if version is None and not create:
        raise InvalidInput(f"{database.name} holds no history-search tables: check the address, or import a chat")
    if version is None:
        with database.transaction(write=True) as transaction:
            transaction.lock_schema()
            if _version(database, transaction) is None:
                _create(transaction, database.types)


class Schema:
    """Opens transactions on a database of any format that we know. Format 1 is migrated by the first write."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._is_current = False

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[Transaction]:
        if write:
            self.migrate()
        with self._database.transaction(write=write) as transaction:
            if self._is_old(transaction):
                transaction.stand_ins = _FROM_FORMAT_1
            yield transaction

    def migrate(self) -> bool:
        """All or nothing. Processes that start together wait for the first, and then find nothing to do."""
        if self._is_current:
            return False
        with self._database.transaction(write=False) as transaction:
            if not self._is_old(transaction):
                return False
        try:
            with self._database.transaction(write=True) as transaction:
                transaction.lock_schema()
                if was_old := self._is_old(transaction):
                    _migrate(transaction, self._database.types)
        except StoreUnavailable as error:
            raise StoreUnavailable(
                f"{error}. It is in format 1, which can be searched but must be migrated before it is written to: "
                "run `history-search migrate ADDRESS` once, as a user or role that owns the tables"
            ) from None
        self._is_current = True
        return was_old

    def _is_old(self, transaction: Transaction) -> bool:
        """Asked of the database each time until the answer is no, since another process may migrate it."""
        if not self._is_current:
            self._is_current = _version(self._database, transaction) == FORMAT
        return not self._is_current


def _version(database: Database, transaction: Transaction) -> int | None:
    if not transaction.has_table("history_search_format"):
        return None
    version: int | None = transaction.run("SELECT max(version) FROM history_search_format")[0][0]
    if version is not None and version > FORMAT:
        raise StoreUnavailable(
            f"{database.name} is in format {version}, newer than this release's format {FORMAT}: upgrade history-search"
        )
    return version


def _create(transaction: Transaction, types: Mapping[str, str]) -> None:
    for name in TABLES:
        _create_table(transaction, name, types)
    transaction.run("CREATE TABLE history_search_format (version INTEGER NOT NULL, PRIMARY KEY (version))")
    transaction.run("INSERT INTO history_search_format VALUES (?)", (FORMAT,))


def _create_table(transaction: Transaction, name: str, types: Mapping[str, str]) -> None:
    transaction.run(f"CREATE TABLE {name} ({' '.join(TABLES[name].format(**types).split())})")


def _migrate(transaction: Transaction, types: Mapping[str, str]) -> None:
    transaction.begin_migration()
    for name, query in _FROM_FORMAT_1.items():
        _create_table(transaction, name, types)
        transaction.copy_grants("history_search_messages", name)
        transaction.run(f"INSERT INTO {name} {query}")
    for key, seq in transaction.run("SELECT chat_id, seq FROM history_search_messages WHERE seq < 0"):
        transaction.delete_messages(key, [seq])
    transaction.run("DELETE FROM history_search_summaries WHERE digest = 0")
    # This also stops a worker that still runs the old release from recording or searching by its rules.
    transaction.run("DROP TABLE history_search_views")
    transaction.run("UPDATE history_search_format SET version = ?", (FORMAT,))
