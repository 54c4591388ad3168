"""Many chats' counts from a few statements, where opening each chat would cost several statements a chat."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from operator import attrgetter

from ..errors import StoreUnavailable
from . import codec
from .chat import gaps_on
from .database import Row, Transaction, placeholders, prefix_range
from .tree import Tree

# A view is one text, "HEAD STOP KEPT", because a subquery gives one column, and a join would search the index twice.
# A turn that knows how many messages it hides gives that number and keeps nothing.
_VIEW = "head || ' ' || coalesce(hidden || ' []', stop || ' ' || kept)"
_CHATS = f"""
    SELECT chat_id, head, updated_at, (
        SELECT {_VIEW} FROM history_search_turns
        WHERE chat_id = chats.chat_id AND head + 0 <= chats.head AND is_late = 0 ORDER BY number DESC LIMIT 1)
    FROM history_search_chats chats"""

_ESCAPED = prefix_range("\x1f")
"""The keys that `codec.to_column` wrote in hex. They don't sort as their ids do."""

_NO_LIMIT = 2**62

_MAX_PARAMETERS = 500
"""Values in one `IN (…)`. SQLite before 3.32 takes at most 999 parameters."""


@dataclass(frozen=True, slots=True)
class ChatInfo:
    """A chat's current branch: how many messages it has, and how many of them are hidden in whole or in part."""

    id: str
    messages: int
    hidden: int
    updated_at: datetime
    gaps: tuple[str, ...] = ()
    """Why a part of it was not recorded: "summary", "unsent", "outage" and so on."""


def page(
    transaction: Transaction, prefixes: list[str] | None, after: str, limit: int | None, unrecorded: bool
) -> list[ChatInfo]:
    """The first `limit` chats whose ids sort after `after`, of all or of those with one of the prefixes."""
    read = partial(_read, transaction, unrecorded)
    if prefixes is None:
        plain = "chat_id >= ? AND (chat_id < ? OR chat_id >= ?)"
        infos = read(plain, (_next_key(after), *_ESCAPED), limit)
        infos += read("chat_id >= ? AND chat_id < ?", _ESCAPED)
    else:
        infos = []
        for low, high in map(prefix_range, prefixes):
            infos += read("chat_id >= ? AND chat_id < ?", (max(low, _next_key(after)), high), limit)
    return sorted([info for info in infos if info.id > after], key=attrgetter("id"))[:limit]


def one(transaction: Transaction, chat_id: object, unrecorded: bool) -> list[ChatInfo]:
    """This chat alone, or nothing if it is unknown."""
    return _read(transaction, unrecorded, "chat_id = ?", (codec.id_column(chat_id, "the chat id"),))


def _next_key(id: str) -> str:
    """The first text after `id` that a column can hold: one with no NUL and no half of a surrogate pair."""
    storable = re.split("[\0\ud800-\udfff]", id, maxsplit=1)[0]
    if id[len(storable) :] >= "\ud800":
        return storable + "\ue000"
    return storable + "\x01"


def _read(
    transaction: Transaction, unrecorded: bool, where: str, values: Row, limit: int | None = None
) -> list[ChatInfo]:
    if not unrecorded:
        where += " AND last_seq > 0"
    chats = transaction.run(
        f"{_CHATS} WHERE {where} ORDER BY chat_id LIMIT ?", (*values, min(limit or _NO_LIMIT, _NO_LIMIT))
    )
    if not chats:
        return []
    ends = chats[0][0], chats[-1][0]
    sql = "SELECT chat_id, {} FROM history_search_{} WHERE chat_id BETWEEN ? AND ? ORDER BY chat_id, seq"
    trees = {key: Tree(forks) for key, forks in _by_chat(transaction, sql.format("seq, parent", "forks"), ends).items()}
    gaps = _by_chat(transaction, sql.format("seq, reason", "gaps"), ends)
    # Where a chat forks, its newest view may be on another branch.
    elsewhere = [key for key, head, _, view in chats if view and key in trees and not _is_on(view, trees[key], head)]
    all_views = _views(transaction, elsewhere)

    infos, no_forks = [], Tree()
    for key, head, updated_at, view in chats:
        tree = trees.get(key, no_forks)
        if key in all_views:
            view = next((other for (other,) in all_views[key] if _is_on(other, tree, head)), None)
        try:
            hidden = _hidden(view) if view else 0
        except (TypeError, ValueError):
            raise StoreUnavailable(f"stored chat {key!r} is damaged: forget it, or restore a backup") from None
        reasons = tuple(sorted({gap.reason for gap in gaps_on(tree, head, gaps[key])})) if key in gaps else ()
        updated = datetime.fromtimestamp(updated_at, UTC)
        infos.append(ChatInfo(codec.from_column(key), tree.depth(head), hidden, updated, reasons))
    return infos


def _by_chat(transaction: Transaction, sql: str, values: Sequence[object]) -> dict[str, list[Row]]:
    rows = defaultdict(list)
    for row in transaction.run(sql, values):
        rows[row[0]].append(row[1:])
    return rows


def _views(transaction: Transaction, keys: list[str]) -> dict[str, list[Row]]:
    """Every view of these chats, newest first."""
    views: dict[str, list[Row]] = {}
    for start in range(0, len(keys), _MAX_PARAMETERS):
        batch = keys[start : start + _MAX_PARAMETERS]
        sql = f"""SELECT chat_id, {_VIEW} FROM history_search_turns
                  WHERE chat_id IN ({placeholders(batch)}) AND is_late = 0 ORDER BY chat_id DESC, number DESC"""
        views |= _by_chat(transaction, sql, batch)
    return views


def _is_on(view: str, tree: Tree, head: int) -> bool:
    return tree.leads_to(int(view.partition(" ")[0]), head)


def _hidden(view: str) -> int:
    _, stop, kept = view.split(" ", 2)
    kept_whole = 0 if kept == "[]" else sum(isinstance(item, int) for item in json.loads(kept))
    return int(stop) - kept_whole
