"""Links between a chat and its sub-agents' chats, by which they are forgotten together.

A link has a row in each of the two chats. Both are written and deleted under the lock of the sub-agent's chat, so
sub-agents that run side by side need not wait for their parent's.
"""

from . import codec
from .chat import Chat


def link(chat: Chat, parent_chat_id: object) -> None:
    """Note that `chat`, which is locked, is a sub-agent's. The parent need not be stored yet. Repeats do nothing."""
    parent = codec.id_column(parent_chat_id, "the parent chat's id")
    if chat.last_seq and parent != chat.key:
        sql = "INSERT INTO history_search_links VALUES (?, 'parent', ?), (?, 'child', ?) ON CONFLICT DO NOTHING"
        chat.transaction.run(sql, (chat.key, parent, parent, chat.key))


def parents(chat: Chat) -> list[str]:
    """The ids of the chats that ran this one as a sub-agent: nearly always none or one."""
    return [codec.from_column(key) for key in _linked(chat, "parent")]


def family(chat: Chat, *, lock: bool) -> list[Chat]:
    """The chat, then its sub-agents' chats at any depth, each once."""
    members = [chat]
    seen = {chat.key}
    for member in members:  # It grows as it is read.
        for key in _linked(member, "child"):
            if key not in seen:
                seen.add(key)
                members.append(Chat(chat.transaction, codec.from_column(key), lock=lock))
    return members


def delete_family(chat: Chat, *, keep_lock: bool = False) -> list[Chat]:
    """Delete the chat, which is locked, and its sub-agents' chats. Return them all."""
    members = family(chat, lock=True)
    sql = "DELETE FROM history_search_links WHERE chat_id = ? AND relation = 'child' AND other = ?"
    for member in members:
        for parent in _linked(member, "parent"):
            chat.transaction.run(sql, (parent, member.key))
        member.delete(keep_lock=keep_lock and member is chat)
        chat.erased.add(member.id)
    return members


def _linked(chat: Chat, relation: str) -> list[str]:
    sql = "SELECT other FROM history_search_links WHERE chat_id = ? AND relation = ? ORDER BY other"
    return [key for (key,) in chat.transaction.run(sql, (chat.key, relation))]
