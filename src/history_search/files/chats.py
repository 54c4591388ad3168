"""A chat file of any kind, recognised by its content."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .._util.encoding import to_json
from .._util.text_files import check_file
from ..chat.messages import UNSEARCHED_ROLES, Branch, ToolCall, ToolResult
from ..errors import InvalidInput
from ..formats.entry import Compaction, Entry
from ..formats.registry import SHAPE_NAMES, is_pair, read_entries, warn_of_unknown
from ..formats.saved import as_branch
from ..stores import open_store
from ..transcripts.registry import is_transcript, read_transcript
from .json_values import nested_too_deep, read_json_values

_LIST_KEYS = ("messages", "contents", "input", "output", "items", "history", "conversation", "data")
"""Where requests, responses and apps keep their list."""

_STATE_KEYS = ("values", "channel_values", "data")
"""Where a LangGraph snapshot, a LangGraph checkpoint and a Strands snapshot keep the object that has the list."""

_KINDS = f"{SHAPE_NAMES}, a Claude Code or Codex transcript, or a history-search export"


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
    items = _top_level_items(read_json_values(path))
    if items and isinstance(items[0], dict) and "history_search" in items[0]:
        return _read_export(path, items)
    chats = [_unwrapped(item) for item in items]
    has_bare_messages = any(isinstance(item, dict) and "role" in item for item in items)
    numbered = {f"{name}-{number}": chat for number, chat in enumerate(chats, 1) if chat}
    if len(numbered) > 1 and not has_bare_messages:  # A data set: a chat on each line, and they must not mix.
        return ChatFile({chat_id: _read_list(path, chat) for chat_id, chat in numbered.items()})
    messages = [message for item, chat in zip(items, chats, strict=True) for message in chat or [item]]
    return ChatFile({name: _read_list(path, messages)})


def _top_level_items(values: list[Any]) -> list[Any]:
    """The items of a JSON list, the lines of JSON Lines, or the items of a list on each line."""
    items = []
    for value in values:
        items += value if isinstance(value, list) and not is_pair(value) else [value]
    return [item for item in items if item is not None]


def _unwrapped(item: object) -> list[Any]:
    """The messages in `{"messages": […]}` and the like; nothing if this is no wrapper."""
    if not isinstance(item, dict) or "role" in item or ("type" in item and "messages" not in item):
        return []
    states = [item[key] for key in _STATE_KEYS if isinstance(item.get(key), dict)]
    lists = [owner.get(key) for owner in (item, *states) for key in _LIST_KEYS]
    return [message for found in lists if isinstance(found, list) for message in found if message is not None]


def _read_list(path: Path, items: list[Any]) -> Branch:
    nothing = f"{path} holds no message that we recognise; give {_KINDS}"
    strays = [number for number, item in enumerate(items, 1) if not (isinstance(item, dict) or is_pair(item))]
    if len(strays) == len(items):
        raise InvalidInput(nothing)
    if strays:
        raise InvalidInput(f"{path}: message {strays[0]} is not a JSON object; fix or remove it")
    entries = read_entries(items)
    searched = [entry for entry in entries if _has_searched_parts(entry)]
    unknown = [entry for entry in entries if entry.unknown]
    if not searched and not all(entry.pieces for entry in entries):
        raise InvalidInput(nothing)
    if len(unknown) > len(searched):  # Another agent's file, with a few records that happen to look familiar.
        raise InvalidInput(
            f"{path} is mostly records that we don't read, such as one {unknown[0].unknown}; give {_KINDS}"
        )
    _check_nesting(path, entries)
    warn_of_unknown(unknown)
    return as_branch(entries)


def _has_searched_parts(entry: Entry) -> bool:
    return entry.role not in UNSEARCHED_ROLES and not all(isinstance(piece, Compaction) for piece in entry.pieces)


def _check_nesting(path: Path, entries: list[Entry]) -> None:
    pieces = [piece for entry in entries for piece in entry.pieces]
    values = [piece.arguments for piece in pieces if isinstance(piece, ToolCall)]
    values += [piece.content for piece in pieces if isinstance(piece, ToolResult)]
    try:
        for value in values:
            if not isinstance(value, str):
                to_json(value)
    except InvalidInput:
        raise nested_too_deep(path) from None


def _read_export(path: Path, records: list[Any]) -> ChatFile:
    with open_store("memory:") as store:
        try:
            store.import_chats(records)
        except InvalidInput as error:
            raise InvalidInput(f"{path}: {error}") from None
        return ChatFile({chat_id: store.branch(chat_id) for chat_id in store.chat_ids()}, records)
