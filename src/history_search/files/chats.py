"""A chat file of any kind, recognised by its content."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .._util.encoding import to_json
from .._util.text_files import check_file
from ..chat.messages import Branch, ToolCall, ToolResult
from ..errors import InvalidInput
from ..formats.registry import read_entries
from ..formats.saved import as_branch
from ..stores import open_store
from ..transcripts.registry import is_transcript, read_transcript
from .json_values import nested_too_deep, read_json_values

_WRAPPERS = ("messages", "input", "output", "items", "history", "conversation", "data")
"""Where requests, responses and apps keep their list."""

_KINDS = "OpenAI, Anthropic or AI SDK messages, a Claude Code or Codex transcript, or a history-search export"


@dataclass(frozen=True)
class ChatFile:
    """The current branch of each chat in a file. An export also has its `records`, which hold every branch."""

    branches: dict[str, Branch]
    records: list[Any] = field(default_factory=list)


def read_chat_file(path: Path) -> ChatFile:
    """Read a file whole. A chat is named after the file, unless the file is an export."""
    check_file(path)
    name = path.stem.strip() or path.name
    if is_transcript(path):
        return ChatFile({name: read_transcript(path)})
    values = read_json_values(path)
    items = [item for value in values for item in (value if isinstance(value, list) else [value]) if item is not None]
    if items and isinstance(items[0], dict) and "history_search" in items[0]:
        return _read_export(path, items)
    wrapped = [_unwrapped(item) for item in items]
    has_bare_messages = any(isinstance(item, dict) and "role" in item for item in items)
    if sum(map(bool, wrapped)) > 1 and not has_bare_messages:  # A data set: a chat on each line, and they must not mix.
        chats = enumerate(wrapped, 1)
        return ChatFile({f"{name}-{number}": _read_list(path, chat) for number, chat in chats if chat})
    messages = [message for item, chat in zip(items, wrapped, strict=True) for message in chat or [item]]
    return ChatFile({name: _read_list(path, messages)})


def _unwrapped(item: object) -> list[Any]:
    """The messages in `{"messages": […]}` and the like; nothing if this is no wrapper."""
    if not isinstance(item, dict) or "role" in item or ("type" in item and "messages" not in item):
        return []
    lists = (item.get(key) for key in _WRAPPERS)
    return [message for found in lists if isinstance(found, list) for message in found if message is not None]


def _read_list(path: Path, items: list[Any]) -> Branch:
    nothing = InvalidInput(f"{path} holds no message that we recognise; give {_KINDS}")
    strays = [number for number, item in enumerate(items, 1) if not isinstance(item, dict)]
    if 0 < len(strays) < len(items):
        raise InvalidInput(f"{path}: message {strays[0]} is not a JSON object; fix or remove it")
    try:
        entries = read_entries(items)
    except InvalidInput:
        raise nothing from None
    pieces = [piece for entry in entries for piece in entry.pieces]
    if not pieces:
        raise nothing
    values = [piece.arguments for piece in pieces if isinstance(piece, ToolCall)]
    values += [piece.content for piece in pieces if isinstance(piece, ToolResult)]
    try:
        for value in values:
            if not isinstance(value, str):
                to_json(value)
    except InvalidInput:
        raise nested_too_deep(path) from None
    return as_branch(entries)


def _read_export(path: Path, records: list[Any]) -> ChatFile:
    with open_store("memory:") as store:
        try:
            store.import_chats(records)
        except InvalidInput as error:
            raise InvalidInput(f"{path}: {error}") from None
        return ChatFile({chat_id: store.branch(chat_id) for chat_id in store.chat_ids()}, records)
