"""`history-search import`"""

from __future__ import annotations

import sys
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..chat.messages import Branch, id_text
from ..errors import InvalidInput
from .scope import keeping, scope_options, tail_length
from .terminal import complain, counted, printable

if TYPE_CHECKING:
    from ..files.chats import ChatFile
    from ..stores import Store


@click.command("import")
@click.argument("file")
@click.argument("database")
@click.option("--chat", metavar="ID", help="The id to store it under. Default: an export's own, or the file's name.")
@scope_options
def import_(file: str, database: str, chat: str | None, keep_last: int | None, everything: bool) -> None:
    """Copy a chat file into a database.

    The database is made if it is missing. Repeating an import adds nothing, and a failed one stores nothing.
    """
    from ..files.chats import read_chat_file
    from ..stores import is_database, open_store

    tail = tail_length(keep_last, everything)
    if is_database(file):
        raise InvalidInput("FILE is a database; the order is `import FILE DATABASE`, and `export` makes a file of one")
    contents = read_chat_file(Path(file))  # First, so that a bad file leaves no new database behind.
    branches = contents.branches
    if chat is not None:
        if len(branches) != 1:
            raise InvalidInput(f"{file} holds {len(branches)} chats, which cannot share one id; leave out --chat")
        branches = {id_text(chat, "--chat"): branch for branch in branches.values()}
    if tail is not None:
        branches = {id: keeping(branch, tail) for id, branch in branches.items()}

    with open_store(database) as store:
        added = _load(store, contents, branches, chat)
        if tail is not None:
            _compact(store, branches)
    where = f"chat {next(iter(branches))!r}" if len(branches) == 1 else counted(len(branches), "chat")
    click.echo(printable(f"Imported {counted(added, 'new message')} into {where}."))


def _load(store: Store, contents: ChatFile, branches: dict[str, Branch], chat: str | None) -> int:
    from ..stores.exchange import branch_records

    records = contents.records or chain.from_iterable(branch_records(id, branch) for id, branch in branches.items())
    length = len(contents.records) or sum(len(branch.messages) for branch in branches.values())
    with click.progressbar(
        records,
        length,
        label="Importing",
        file=sys.stderr,
        hidden=not sys.stderr.isatty(),
        update_min_steps=length // 200 + 1,
    ) as progress:
        return store.import_chats(progress, chat_id=chat)


def _compact(store: Store, branches: dict[str, Branch]) -> None:
    """An import skips a view that the store has seen before; `compact` makes it the current one again."""
    for id, branch in branches.items():
        if branch.through_id is not None:
            store.compact(id, branch.through_id)
        elif store.branch(id).through_id is not None:
            complain(f"chat {id!r} keeps the compaction that it had; to undo that, forget it and import it again")
