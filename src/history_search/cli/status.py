"""`history-search status`"""

from pathlib import Path
from typing import Any

import click

from .terminal import echo_json, printable


@click.command()
@click.argument("address", metavar="SOURCE")
@click.option("--chat", metavar="ID", help="Show this chat alone.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list.")
def status(address: str, chat: str | None, as_json: bool) -> None:
    """List the chats, and how much of each is hidden.

    SOURCE is a database or a chat file. The counts are of messages on the current branch.
    """
    from ..files.source import choose_chat
    from ..stores import is_database

    chats = _in_database(address) if is_database(address) else _in_file(Path(address))
    if chat is not None:
        choose_chat([info["id"] for info in chats], chat)
        chats = [info for info in chats if info["id"] == chat]
    if as_json:
        echo_json(chats)
    elif chats:
        _echo_table(chats)
    else:
        click.echo("There are no chats here.")


def _in_database(address: str) -> list[dict[str, Any]]:
    from ..stores import open_store

    with open_store(address, read_only=True) as store:
        return [
            _info(chat.id, chat.messages, chat.hidden, chat.updated_at.isoformat(timespec="seconds"))
            for chat in store.chats()
        ]


def _in_file(path: Path) -> list[dict[str, Any]]:
    from ..chat.scope import Scope
    from ..files.chats import read_chat_file

    return [
        _info(id, len(branch.messages), Scope.of_branch(branch).hidden_count(), None)
        for id, branch in read_chat_file(path).branches.items()
    ]


def _info(id: str, messages: int, hidden: int, updated_at: str | None) -> dict[str, Any]:
    return {"id": id, "messages": messages, "hidden": hidden, "updated_at": updated_at}


def _echo_table(chats: list[dict[str, Any]]) -> None:
    rows = [("chat", "messages", "hidden", "updated")]
    rows += [(printable(chat["id"]), chat["messages"], chat["hidden"], chat["updated_at"] or "-") for chat in chats]
    width = min(max(len(row[0]) for row in rows), 60)
    click.echo("\n".join(f"{id:<{width}}  {length:>8}  {hidden:>8}  {updated}" for id, length, hidden, updated in rows))
