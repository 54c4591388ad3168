"""Links between a chat and its sub-agents' chats, by which they are forgotten together.

A link is two rows of the messages table, one in each chat. They are numbered below zero, so they are on no branch and
nothing else reads them. A table of their own would need a migration, which a role that may not create tables could
not run. Both rows are written and deleted under the lock of the sub-agent's chat.
"""

from hashlib import blake2b

from . import codec
from .backends.base import Transaction, prefix_range
from .chat import Chat

# A row's id is one of these and the other chat's key. `codec.to_column` follows U+001F with hex digits alone, so no
# message can have such an id.
_PARENT = "\x1f<"
_CHILD = "\x1f>"


def link(chat: Chat, parent_chat_id: object) -> None:
    """Note that `chat`, which is locked, is a sub-agent's. The parent need not be stored yet. Repeats do nothing."""
    parent = codec.id_column(parent_chat_id, "the parent chat's id")
    if not chat.last_seq or parent == chat.key:
        return
    for key, row_id in _rows(parent, chat.key):
        chat._transaction.run(
            """INSERT INTO history_search_messages (chat_id, seq, id, role, digest, is_json, body)
               VALUES (?, ?, ?, 'link', 0, 0, ?) ON CONFLICT DO NOTHING""",
            (key, _seq(row_id), row_id, b""),
        )


def unlink(chat: Chat) -> None:
    """Remove the links from `chat`, which is locked, to its parents."""
    for parent in _linked(chat, _PARENT):
        for key, row_id in _rows(parent, chat.key):
            chat._transaction.delete_messages(key, _seq(row_id), _seq(row_id))


def parents(chat: Chat) -> list[str]:
    """The ids of the chats that ran this one as a sub-agent: nearly always none or one."""
    return [codec.from_column(key) for key in _linked(chat, _PARENT)]


def family(chat: Chat, *, lock: bool) -> list[Chat]:
    """The chat, then its sub-agents' chats at any depth, each once."""
    members = [chat]
    seen = {chat.key}
    for member in members:  # It grows as it is read.
        for key in _linked(member, _CHILD):
            if key not in seen:
                seen.add(key)
                members.append(Chat(chat._transaction, codec.from_column(key), lock=lock))
    return members


def linked_chats(transaction: Transaction, prefix: str) -> list[str]:
    """The keys with this prefix of chats that have a link. A parent may have no messages, and then no other row."""
    sql = "SELECT chat_id FROM history_search_messages WHERE chat_id >= ? AND chat_id < ? AND seq < 0"
    return [key for (key,) in transaction.run(sql, prefix_range(prefix))]


def _rows(parent: str, child: str) -> list[tuple[str, str]]:
    """The chat and the id of each of a link's two rows."""
    return [(child, _PARENT + parent), (parent, _CHILD + child)]


def _linked(chat: Chat, direction: str) -> list[str]:
    return [row_id.removeprefix(direction) for row_id in chat.find_by_prefix(direction)]


def _seq(row_id: str) -> int:
    """A hash and not a count, so that sub-agents that run side by side need not wait for their parent's lock."""
    return -1 - (int.from_bytes(blake2b(row_id.encode(), digest_size=8).digest()) >> 1)
