"""The commands that look after a database: `status`, `import`, `export`, `forget` and `migrate`."""

import os
import shlex
from collections.abc import Iterable
from contextlib import closing
from dataclasses import asdict
from datetime import datetime
from itertools import chain
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from typing import Any

import click

from ..chat.messages import Branch, id_text
from ..chat.scope import GAP_REASONS, Scope
from ..errors import InvalidInput, NotFound
from ..files.source import FileSource, choose_chat, choose_chats, open_source, unknown_chat
from ..stores import Store, is_database, open_store
from ..stores.exchange import branch_records
from ..stores.schema import FORMAT
from .options import SCOPE_OPTIONS, keeping, tail_length
from .terminal import as_typed, complain, counted, echo_json, echo_lines, json_line, printable, progress_bar

_ID_COLUMNS = 60
"""A longer id pushes its own row's counts to the right, and not every row's."""


@click.command()
@click.argument("address", metavar="SOURCE")
@click.option("--chat", metavar="ID", help="Show this chat alone.")
@click.option("--user", metavar="ID", type=as_typed, help="Show this user's chats, with their sub-agents' chats.")
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help="Show at most N chats.")
@click.option("--after", metavar="ID", help="Start after this chat: the last one of the page before.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list.")
def status_command(
    address: str, chat: str | None, user: str | None, limit: int | None, after: str | None, as_json: bool
) -> None:
    """List the chats, how much of each is hidden, and what was not recorded.

    SOURCE is a database or a chat file. The counts are of messages on the current branch.
    """
    if chat is not None and (user, after) != (None, None):
        raise click.UsageError("--chat names one chat, so leave out --user and --after")
    one_more = None if limit is None else limit + 1  # To tell whether another page follows.
    with closing(open_source(address)) as source:
        if isinstance(source, Store):
            chats = _in_store(source, chat, user, after, one_more)
        elif records := source.contents().records:
            with open_store("memory:") as store:  # An export holds the gaps and links that a branch lacks.
                store.import_chats(records)
                chats = [info | {"updated_at": None} for info in _in_store(store, chat, user, after, one_more)]
        else:
            chats = [] if user is not None else _in_file(source, chat, after)
    if chat is not None and not chats:
        raise unknown_chat(chat)
    if user is not None and after is None and not chats:
        raise _unknown_user(user)

    page = chats[:limit]
    if as_json:
        echo_json(page)
    elif page:
        _echo_table(page)
    else:
        click.echo("There are no chats here." if after is None else "There are no more chats.")
    if len(page) < len(chats):
        complain(f"more chats follow; for the next page, add --after {shlex.quote(page[-1]['id'])}")


def _in_store(
    store: Store, chat: str | None, user: str | None, after: str | None, limit: int | None
) -> list[dict[str, Any]]:
    if user is None:
        infos = store.chats(after=after, limit=limit, chat_id=chat, unrecorded=True)
    else:  # With those that are only linked to the user, as `export` and `forget` take them.
        ids = [id for id in store.would_forget(user_id=user) if id > (after or "")]
        infos = [info for id in ids[:limit] for info in store.chats(chat_id=id, unrecorded=True)]
    return [asdict(info) | {"updated_at": info.updated_at.isoformat(timespec="seconds")} for info in infos]


def _in_file(file: FileSource, chat: str | None, after: str | None) -> list[dict[str, Any]]:
    ids = choose_chats(file, chat)
    if after is not None:
        ids = ids[ids.index(choose_chats(file, after)[0]) + 1 :]
    infos = []
    for id in ids:
        branch = file.branch(id)
        scope = Scope.of_branch(branch)
        counts = {"messages": len(branch.messages), "hidden": scope.hidden_count()}
        infos.append({"id": id, **counts, "updated_at": None, "gaps": ["summary"] if scope.unrecorded else []})
    return infos


def _echo_table(chats: list[dict[str, Any]]) -> None:
    ids = [printable(chat["id"]) for chat in chats]
    width = min(max(map(len, ["chat", *ids])), _ID_COLUMNS)
    lines = [f"{'chat':<{width}}  messages    hidden  updated"]
    for id, chat in zip(ids, chats, strict=True):
        lines.append(f"{id:<{width}}  {chat['messages']:>8}  {chat['hidden']:>8}  {chat['updated_at'] or '-'}")
        label = "gap" if chat["messages"] else "not recorded"
        lines += [f"  {label} ({reason}): {GAP_REASONS.get(reason, reason)}" for reason in chat["gaps"]]
    echo_lines(lines)


def _unknown_user(user: str) -> NotFound:
    return NotFound(f"there is no chat of user {user!r} here; a user's chats are named by make_chat_id(user, ...)")


@click.command(params=[*SCOPE_OPTIONS])
@click.argument("file")
@click.argument("database")
@click.option("--chat", metavar="ID", help="The id to store it under. Default: an export's own, or the file's name.")
def import_command(file: str, database: str, chat: str | None, keep_last: int | None, everything: bool) -> None:
    """Copy a chat file into a database.

    The database is made if it is missing. Repeating an import adds nothing, and a failed one stores nothing.
    """
    tail = tail_length(keep_last, everything)
    if is_database(file):
        raise InvalidInput("FILE is a database; the order is `import FILE DATABASE`, and `export` makes a file of one")
    contents = FileSource(Path(file)).contents()  # First, so that a bad file leaves no new database behind.
    branches = contents.branches
    if chat is not None:
        if len(branches) != 1:
            raise InvalidInput(f"{file} holds {len(branches)} chats, which cannot share one id; leave out --chat")
        branches = {id_text(chat, "--chat"): branch for branch in branches.values()}
    if tail is not None:
        branches = {id: keeping(branch, tail) for id, branch in branches.items()}

    records = contents.records or chain.from_iterable(branch_records(id, branch) for id, branch in branches.items())
    length = len(contents.records) or sum(len(branch.messages) for branch in branches.values())
    with open_store(database) as store:
        with progress_bar("Importing", length, records) as progress:
            added = store.import_chats(progress, chat_id=chat)
        if tail is not None:
            _compact(store, branches)
    where = f"chat {next(iter(branches))!r}" if len(branches) == 1 else counted(len(branches), "chat")
    click.echo(printable(f"Imported {counted(added, 'new message')} into {where}."))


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
@click.option("--user", metavar="ID", type=as_typed, help="Export this user's chats, with their sub-agents' chats.")
@click.option("-o", "--output", metavar="FILE", default="-", help="Write here instead of to standard output.")
def export_command(database: str, chat: str | None, user: str | None, output: str) -> None:
    """Write chats, with every branch, as JSON Lines."""
    if chat is not None and user is not None:
        raise click.UsageError("give either --chat or --user, not both")
    if is_database(output):
        raise InvalidInput("--output names a database; name a file to write, such as chats.jsonl")
    with open_store(database, read_only=True) as store:
        chat_ids = choose_chats(store, chat) if user is None else store.would_forget(user_id=user)
        if not chat_ids:
            raise NotFound("there are no chats here") if user is None else _unknown_user(user)
        try:
            _write(output, (f"{json_line(record)}\n".encode() for id in chat_ids for record in store.export_chat(id)))
        except BrokenPipeError:
            raise
        except OSError as error:
            raise InvalidInput(f"cannot write {output}: {error.strerror}; give --output another path") from None


def _write(output: str, lines: Iterable[bytes]) -> None:
    """A file is readable by its owner only, and appears whole or not at all. A device or a pipe is never replaced."""
    if output == "-" or (os.path.exists(output) and not os.path.isfile(output)):
        with click.open_file(output, "wb") as stream:
            stream.writelines(lines)
            stream.flush()
        return
    path = os.path.realpath(output)
    with TemporaryDirectory(prefix=".history-search-", dir=os.path.dirname(path)) as folder:
        with NamedTemporaryFile(dir=folder, delete=False) as draft:
            draft.writelines(lines)
            draft.flush()
            os.fsync(draft.fileno())
        os.replace(draft.name, path)


def _date(context: click.Context, option: click.Parameter, text: str | None) -> datetime | None:
    try:
        return None if text is None else datetime.fromisoformat(text)
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a date like 2025-01-31 or 2025-01-31T18:00+03:00") from None


@click.command()
@click.argument("database")
@click.option("--chat", metavar="ID", help="Forget this chat; with --message, only that message of it.")
@click.option("--message", metavar="ID", help="Forget this message. `search --json` shows the ids.")
@click.option(
    "--user", metavar="ID", type=as_typed, help="Forget this user's chats: those named make_chat_id(ID, ...)."
)
@click.option(
    "--idle-since", metavar="DATE", callback=_date, help="Forget every chat unchanged since then (UTC by default)."
)
@click.option("--dry-run", is_flag=True, help="List what would be erased, and erase nothing.")
def forget_command(
    database: str, chat: str | None, message: str | None, user: str | None, idle_since: datetime | None, dry_run: bool
) -> None:
    """Erase a chat, a message, a user's chats or idle chats for good.

    A chat's sub-agent chats go with it.
    """
    targets = [chat if message is None else message, user, idle_since]
    if len([target for target in targets if target is not None]) != 1:
        raise click.UsageError(
            "say what to forget: --chat ID (with --message ID for one message), --user ID or --idle-since DATE"
        )
    with open_store(database, read_only=dry_run, create=False) as store:
        if message is not None:
            chat = choose_chat(store, chat)
        needs_ids = dry_run or idle_since is None  # To list them, or to report an unknown chat or user.
        ids = store.would_forget(chat, message, user_id=user, idle_since=idle_since) if needs_ids else []
        if not dry_run:  # Even if it is unknown: that finishes an erasure that a reader had blocked.
            what = _erase(store, chat, message, user, idle_since)
    if not ids and user is not None:
        raise _unknown_user(user)
    if not ids and chat is not None:
        raise unknown_chat(chat)
    if dry_run:
        what = counted(len(ids), "chat") if message is None else f"{counted(len(ids), 'message')} of chat {chat!r}"
        echo_lines([f"Would forget {what}{':' if ids else '.'}", *(f"  {id}" for id in ids)])
    else:
        echo_lines([f"Forgot {what}."])


def _erase(store: Store, chat: str | None, message: str | None, user: str | None, idle_since: datetime | None) -> str:
    """Returns what went, in words."""
    if idle_since is not None:
        return counted(store.forget_idle(idle_since), "idle chat")
    if user is not None:
        return f"{counted(store.forget_user(user), 'chat')} of user {user!r}"
    assert chat is not None
    if message is not None:
        store.forget_message(chat, message)
        return f"message {message!r} of chat {chat!r}"
    store.forget(chat)
    return f"chat {chat!r}"


@click.command()
@click.argument("database")
def migrate_command(database: str) -> None:
    """Bring a database to this release's format.

    Its first write does that too. Run this if the app's role may not alter tables, or to choose the moment.
    """
    with open_store(database, create=False) as store:
        was_older = store.migrate()
    click.echo(f"The database is {'now' if was_older else 'already'} in format {FORMAT}, which this release writes.")
