"""`history-search status`"""

import shlex
from pathlib import Path
from typing import Any

import click

from .terminal import as_typed, complain, echo_json, printable

_ID_COLUMNS = 60
"""A longer id pushes its own row's counts to the right, and not every row's."""


@click.command()
@click.argument("address", metavar="SOURCE")
@click.option("--chat", metavar="ID", help="Show this chat alone.")
@click.option("--user", metavar="ID", type=as_typed, help="Show the chats whose id is make_chat_id(ID, ...).")
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help="Show at most N chats.")
@click.option("--after", metavar="ID", help="Start after this chat: the last one of the page before.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list.")
def status(
    address: str, chat: str | None, user: str | None, limit: int | None, after: str | None, as_json: bool
) -> None:
    """List the chats, and how much of each is hidden.

    SOURCE is a database or a chat file. The counts are of messages on the current branch.
    """
    from ..files.source import choose_chat
    from ..stores import is_database

    if chat is not None and (user, after) != (None, None):
        raise click.UsageError("--chat names one chat, so leave out --user and --after")
    if is_database(address):
        one_more = None if limit is None else limit + 1  # To tell whether another page follows.
        chats = _in_database(address, chat, user, after, one_more)
    else:
        chats = _in_file(Path(address), chat, user, after)
    if chat is not None:
        choose_chat([info["id"] for info in chats], chat)

    page = chats[:limit]
    if as_json:
        echo_json(page)
    elif page:
        _echo_table(page)
    else:
        click.echo("There are no chats here." if after is None else "There are no more chats.")
    if len(page) < len(chats):
        complain(f"more chats follow; for the next page, add --after {shlex.quote(page[-1]['id'])}")


def _in_database(
    address: str, chat: str | None, user: str | None, after: str | None, limit: int | None
) -> list[dict[str, Any]]:
    from ..stores import listing, open_store

    with open_store(address, read_only=True) as store:
        if chat is None:
            chats = store.chats(after=after, limit=limit, user_id=user)
        else:
            with store._database.transaction(write=False) as transaction:
                chats = listing.one(transaction, chat)
    return [_info(info.id, info.messages, info.hidden, info.updated_at.isoformat(timespec="seconds")) for info in chats]


def _in_file(path: Path, chat: str | None, user: str | None, after: str | None) -> list[dict[str, Any]]:
    """In the file's own order."""
    from ..chat.ids import user_prefixes
    from ..chat.scope import Scope
    from ..files.chats import read_chat_file
    from ..files.source import choose_chat

    branches = read_chat_file(path).branches
    ids = list(branches)
    if chat is not None:
        ids = [choose_chat(ids, chat)]
    if after is not None:
        ids = ids[ids.index(choose_chat(ids, after)) + 1 :]
    if user is not None:
        prefixes = tuple(user_prefixes(user))
        ids = [id for id in ids if id.startswith(prefixes)]
    return [_info(id, len(branches[id].messages), Scope.of_branch(branches[id]).hidden_count(), None) for id in ids]


def _info(id: str, messages: int, hidden: int, updated_at: str | None) -> dict[str, Any]:
    return {"id": id, "messages": messages, "hidden": hidden, "updated_at": updated_at}


def _echo_table(chats: list[dict[str, Any]]) -> None:
    rows = [("chat", "messages", "hidden", "updated")]
    rows += [(printable(chat["id"]), chat["messages"], chat["hidden"], chat["updated_at"] or "-") for chat in chats]
    width = min(max(len(row[0]) for row in rows), _ID_COLUMNS)
    click.echo("\n".join(f"{id:<{width}}  {length:>8}  {hidden:>8}  {updated}" for id, length, hidden, updated in rows))
