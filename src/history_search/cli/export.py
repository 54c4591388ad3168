"""`history-search export`"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import click

from ..errors import InvalidInput
from .terminal import json_line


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
