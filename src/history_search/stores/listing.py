"""Many chats' counts from a few statements, where opening each chat would cost several statements a chat."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache, partial
from itertools import groupby
from operator import attrgetter, itemgetter

from ..errors import StoreUnavailable
from . import codec
from .database import MAX_PARAMETERS, Row, Transaction, placeholders, prefix_range
from .tree import ROOT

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
    branches = _forked_branches(transaction, chats)
    # Where a chat forks, its newest view may be on another branch.
    elsewhere = [key for key, _, _, view in chats if view and key in branches and not _is_on(view, branches[key])]
    all_views = _views(transaction, elsewhere)
    gaps = defaultdict(list)
    sql = "SELECT chat_id, seq, reason FROM history_search_gaps WHERE chat_id BETWEEN ? AND ?"
    for key, seq, reason in transaction.run(sql, (chats[0][0], chats[-1][0])):
        gaps[key].append((seq, reason))

    infos = []
    for key, head, updated_at, view in chats:
        length = sum(map(len, branches[key])) if key in branches else head
        if key in all_views:
            view = next((other for other in all_views[key] if _is_on(other, branches[key])), None)
        try:
            hidden = _hidden(view) if view else 0
        except (TypeError, ValueError):
            raise StoreUnavailable(f"stored chat {key!r} is damaged: forget it, or restore a backup") from None
        reasons = _reasons(gaps[key], branches.get(key, [range(ROOT + 1, head + 1)]), head) if key in gaps else ()
        infos.append(ChatInfo(codec.from_column(key), length, hidden, datetime.fromtimestamp(updated_at, UTC), reasons))
    return infos


def _forked_branches(transaction: Transaction, chats: list[Row]) -> dict[str, list[range]]:
    """The current branch of each chat that forks, as runs of message numbers. In any other it is 1 to the head.

    This is one walk from the head to the root. A `Tree` for each chat would cost several times as much.
    """
    sql = """SELECT chat_id, seq, parent FROM history_search_forks
             WHERE chat_id BETWEEN ? AND ? ORDER BY chat_id DESC, seq DESC"""
    heads = {key: head for key, head, _, _ in chats}
    branches = {}
    for key, forks in groupby(transaction.run(sql, (chats[0][0], chats[-1][0])), itemgetter(0)):
        runs, end = [], heads.get(key, ROOT)
        for _, seq, parent in forks:
            if seq <= end:
                runs.append(range(seq, end + 1))
                end = parent
        branches[key] = [*runs, range(ROOT + 1, end + 1)]
    return branches


def _views(transaction: Transaction, keys: list[str]) -> dict[str, list[str]]:
    """Every view of these chats, newest first."""
    views = defaultdict(list)
    for start in range(0, len(keys), MAX_PARAMETERS):
        batch = keys[start : start + MAX_PARAMETERS]
        sql = f"""SELECT chat_id, {_VIEW} FROM history_search_turns
                  WHERE chat_id IN ({placeholders(batch)}) AND is_late = 0 ORDER BY chat_id DESC, number DESC"""
        for key, view in transaction.run(sql, batch):
            views[key].append(view)
    return views


def _reasons(gaps: list[Row], branch: list[range], head: int) -> tuple[str, ...]:
    return tuple(sorted({reason for seq, reason in gaps if seq == head or any(seq in run for run in branch)}))


def _is_on(view: str, branch: list[range]) -> bool:
    head = int(view.partition(" ")[0])
    return head == ROOT or any(head in run for run in branch)


def _hidden(view: str) -> int:
    _, stop, kept = view.split(" ", 2)
    return int(stop) - _kept_whole(kept)


@lru_cache(maxsize=256)  # Nearly all views keep nothing, or the same first message.
def _kept_whole(kept: str) -> int:
    return len([item for item in json.loads(kept) if isinstance(item, int)])
