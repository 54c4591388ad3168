"""A chat file as a source, and the choice between a file and a database."""

from __future__ import annotations

import time
from pathlib import Path
from typing import TYPE_CHECKING

from ..chat.messages import Branch, Id
from ..errors import InvalidInput, NotFound
from ..stores import Store, is_database, open_store

if TYPE_CHECKING:
    from .chats import ChatFile

_CLOCK_TICK_NS = 20_000_000
"""A file written this recently can be written again without its times changing, so reading waits that out."""


class FileSource:
    """The chats of one file, read again whenever the file has changed."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._read: tuple[object, ChatFile] | None = None

    def contents(self) -> ChatFile:
        from .chats import read_chat_file  # A database needs none of the readers.

        revision, read = self.revision(""), self._read
        if read is None or read[0] != revision:
            changed_at = revision[-1]
            age = time.time_ns() - changed_at
            if 0 <= age < _CLOCK_TICK_NS:
                time.sleep((_CLOCK_TICK_NS - age) / 1e9)
            read = self._read = revision, read_chat_file(self._path)
        return read[1]

    def chat_ids(self) -> list[str]:
        """In the file's own order."""
        return list(self.contents().branches)

    def branch(self, chat_id: Id, head_id: Id | None = None) -> Branch:
        """The chat's live branch: a file has no other head."""
        return self.contents().branches.get(str(chat_id), Branch([]))

    def revision(self, chat_id: Id) -> tuple[int, ...]:
        try:
            found = self._path.stat()
        except (OSError, ValueError):
            return (0,)  # Reading the file says what is wrong.
        return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns

    def close(self) -> None:
        """The file is open only while it is read."""


def open_source(address: str) -> Store | FileSource:
    """A database or a chat file, for reading."""
    return open_store(address, read_only=True) if is_database(address) else FileSource(Path(address))


def choose_chats(source: Store | FileSource, chat: str | None) -> list[str]:
    """The chat that was named, or else all."""
    chat_ids = source.chat_ids()
    if chat is None:
        return chat_ids
    if chat in chat_ids:
        return [chat]
    if isinstance(source, Store) and source.chats(chat_id=chat, unrecorded=True):
        raise NotFound(f"chat {chat!r} is not recorded; `history-search status` says why")
    raise unknown_chat(chat)


def choose_chat(source: Store | FileSource, chat: str | None) -> str:
    """The chat that was named, or the only one."""
    if isinstance(source, FileSource) and len(source.chat_ids()) == 1 and not source.contents().records:
        chat = None  # The file's only chat has no id of its own, so any name will do.
    chat_ids = choose_chats(source, chat)
    if not chat_ids:
        raise NotFound("there are no chats here; add one with `history-search import`")
    if len(chat_ids) > 1:
        raise InvalidInput(
            f"there are {len(chat_ids)} chats; name one with --chat (`history-search status` lists them)"
        )
    return chat_ids[0]


def unknown_chat(chat: str) -> NotFound:
    return NotFound(f"there is no chat {chat!r} here; `history-search status` lists the ids for --chat")
