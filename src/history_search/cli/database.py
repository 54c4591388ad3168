"""The commands that look after a database: `status`, `import`, `export` and `forget`."""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import click

from ..chat.messages import Branch, id_text
from ..errors import InvalidInput
from .search import keeping, scope_options, tail_length
from .terminal import as_typed, complain, counted, echo_json, json_line, printable

if TYPE_CHECKING:
    from ..files.chats import ChatFile
    from ..stores import Store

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


@click.command()
@click.argument("database")
@click.option("--chat", metavar="ID", help="Export this chat alone.")
@click.option("-o", "--output", metavar="FILE", default="-", help="Write here instead of to standard output.")
def export(database: str, chat: str | None, output: str) -> None:
    """Write chats, with every branch, as JSON Lines."""
    from ..files.source import choose_chat
    from ..stores import is_database, open_store

    if is_database(output):
        raise InvalidInput("--output names a database; name a file to write, such as chats.jsonl")
    with open_store(database, read_only=True) as store:
        chat_ids = store.chat_ids()
        if chat is not None or not chat_ids:
            chat_ids = [choose_chat(chat_ids, chat)]
        with _opened(output) as file:
            for id in chat_ids:
                file.writelines(f"{json_line(record)}\n".encode() for record in store.export_chat(id))
            file.flush()


@contextmanager
def _opened(output: str) -> Iterator[IO[bytes]]:
    if output == "-":
        yield sys.stdout.buffer
        return
    try:
        # A device or a pipe is written to, never replaced.
        special = os.path.exists(output) and not os.path.isfile(output)
        with open(output, "wb") if special else _replacing(Path(os.path.realpath(output))) as file:
            yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InvalidInput(f"cannot write {output}: {error.strerror}; give --output another path") from None


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that only its owner can read, and that appears whole or not at all."""
    from tempfile import mkstemp

    descriptor, draft = mkstemp(dir=path.parent, prefix=".history-search-")
    try:
        with open(descriptor, "wb") as file:
            yield file
            os.fsync(descriptor)
        os.replace(draft, path)
    except BaseException:
        os.unlink(draft)
        raise


def _date(context: click.Context, option: click.Parameter, text: str | None) -> datetime | None:
    try:
        return None if text is None else datetime.fromisoformat(text)
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a date like 2025-01-31 or 2025-01-31T18:00+03:00") from None


@click.command()
@click.argument("database")
@click.option("--chat", metavar="ID", help="Forget this chat; with --message, only that message of it.")
@click.option("--message", metavar="ID", help="Forget this message. `search --json` shows the ids.")
@click.option("--user", metavar="ID", type=as_typed, help="Forget every chat whose id is make_chat_id(ID, ...).")
@click.option(
    "--idle-since", metavar="DATE", callback=_date, help="Forget every chat unchanged since then (UTC by default)."
)
@click.pass_context
def forget(
    context: click.Context,
    database: str,
    chat: str | None,
    message: str | None,
    user: str | None,
    idle_since: datetime | None,
) -> None:
    """Erase a chat, a message, a user's chats or idle chats for good.

    A chat's sub-agent chats go with it.
    """
    from ..files.source import choose_chat
    from ..stores import open_store

    targets = [chat if message is None else message, user, idle_since]
    if len([target for target in targets if target is not None]) != 1:
        context.fail(
            "say what to forget: --chat ID (with --message ID for one message), --user ID or --idle-since DATE"
        )
    with open_store(database, create=False) as store:
        if idle_since is not None:
            what = counted(store.forget_idle(idle_since), "idle chat")
        elif user is not None:
            what = f"{counted(store.forget_user(user), 'chat')} of user {user!r}"
        elif message is not None:
            chat = choose_chat(store.chat_ids(), chat)
            store.forget_message(chat, message)
            what = f"message {message!r} of chat {chat!r}"
        else:
            chat_ids = store.chat_ids()
            store.forget(str(chat))  # Even if it is unknown: that finishes an erasure that a reader had blocked.
            what = f"chat {choose_chat(chat_ids, chat)!r}"
    click.echo(printable(f"Forgot {what}."))
