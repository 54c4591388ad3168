"""A chat file of any kind, recognised by its content."""

import html
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .._util.encoding import too_deep
from ..chat.messages import UNSEARCHED_ROLES, Branch, ToolCall, ToolResult
from ..errors import InvalidInput
from ..formats.compaction import as_branch
from ..formats.entry import parts_of
from ..formats.fields import Fields, fields, listed, string
from ..formats.google import is_event
from ..formats.tracked import SHAPE_NAMES, is_pair, read_entries, warn_of_unknown
from ..limits import MAX_NESTING
from ..stores import open_store
from ..transcripts import agent_of, is_transcript, read_transcript
from ..transcripts.lines import open_file

_LIST_KEYS = ("messages", "contents", "events", "input", "steps", "output", "items", "history", "conversation", "data")
"""Where requests, responses, sessions and apps keep their list."""

_STATE_KEYS = ("values", "channel_values", "data", "chat")
"""Where LangGraph's snapshot and checkpoint, Strands' snapshot and Open WebUI's export keep the list's owner."""

_KINDS = f"{SHAPE_NAMES}, a Claude Code or Codex transcript, or a history-search export"


@dataclass(frozen=True)
class ChatFile:
    """The current branch of each chat in a file. An export also has its `records`, which hold every branch."""

    branches: dict[str, Branch]
    records: list[Any] = field(default_factory=list)


def read_chat_file(path: Path) -> ChatFile:
    """Read a file whole. A chat is named after the file, unless the file is an export."""
    name = path.stem.strip() or path.name
    if not _is_list(path) and is_transcript(path):
        return ChatFile({name: read_transcript(path)})
    items = _read_items(path)
    if items and isinstance(items[0], dict) and "history_search" in items[0]:
        return _read_export(path, items)
    if agent := agent_of(map(fields, items)):  # A transcript that was saved again as ordinary JSON.
        if too_deep(*items):
            raise _nested_too_deep(path)
        return ChatFile({name: agent.read(map(fields, items), path)})
    chats = _split_into_chats(items)
    if len(chats) > 1:
        return ChatFile({f"{name}-{number}": _read_list(path, chat) for number, chat in chats.items()})
    return ChatFile({name: _read_list(path, next(iter(chats.values()), []))})


def _read_export(path: Path, records: list[Any]) -> ChatFile:
    with open_store("memory:") as store:
        try:
            store.import_chats(records)
        except InvalidInput as error:
            raise InvalidInput(f"{path}: {error}") from None
        return ChatFile({chat_id: store.branch(chat_id) for chat_id in store.chat_ids()}, records)


def _read_list(path: Path, items: list[Any]) -> Branch:
    nothing = f"{path} holds no message that we recognise; give {_KINDS}"
    strays = [number for number, item in enumerate(items, 1) if not (isinstance(item, dict) or is_pair(item))]
    if len(strays) == len(items):
        raise InvalidInput(nothing)
    if strays:
        raise InvalidInput(f"{path}: message {strays[0]} is not a JSON object; fix or remove it")
    entries = read_entries(message for item in items for message in _from_open_webui(item))
    searched = [entry for entry in entries if entry.role not in UNSEARCHED_ROLES and parts_of(entry.pieces)]
    unknown = [entry for entry in entries if entry.unknown]
    if not searched and not all(entry.pieces for entry in entries):
        raise InvalidInput(nothing)
    if len(unknown) > len(searched):  # Another agent's file, with a few records that happen to look familiar.
        raise InvalidInput(
            f"{path} is mostly records that we don't read, such as one {unknown[0].unknown}; give {_KINDS}"
        )
    pieces = [piece for entry in entries for piece in entry.pieces]
    arguments = [piece.arguments for piece in pieces if isinstance(piece, ToolCall)]
    if too_deep(*arguments, *(piece.content for piece in pieces if isinstance(piece, ToolResult))):
        raise _nested_too_deep(path)
    warn_of_unknown(unknown)
    return as_branch(entries)


# Where the messages are


def _split_into_chats(items: list[Any]) -> dict[int, list[Any]]:
    """The messages of each chat, by the number of the item that begins it.

    An item that holds a list is a chat of its own, as in a data set. But in a log a response follows its request,
    and the next request may repeat both and go on.
    """
    chats: dict[int, list[Any]] = {}
    chat: list[Any] = []
    request: list[Any] = []
    for number, item in enumerate(items, 1):
        held = _held_messages(item)
        if held is None:
            if not chats:
                chats[number] = chat
            chat += _answer(item)
        elif request and len(request) < min(len(chat), len(held)) and held[: len(request)] == request:
            request = chat[:] = held
        elif held:
            request, chat = held, list(held)
            chats[number] = chat
    return chats


def _held_messages(item: object) -> list[Any] | None:
    """The messages in `{"messages": […]}` and the like, or None if this is a message or a response."""
    if not isinstance(item, dict) or "role" in item or is_event(item) or item.get("object") == "response":
        return None
    if item.get("type") == "session" and "state" in item:  # Agent Framework's, with a state for each provider.
        return next(filter(None, map(_held_messages, fields(item["state"]).values())), None)
    if "type" in item and "messages" not in item:
        return None
    owners = [item, *(item[key] for key in _STATE_KEYS if isinstance(item.get(key), dict))]
    for owner in owners:
        if "currentId" in (history := fields(owner.get("history"))):
            return _current_branch(history)
    lists = [owner[key] for owner in owners for key in _LIST_KEYS if isinstance(owner.get(key), list)]
    if "model" in item and (prompt := string(item, "input")):  # The short form of a request.
        lists.insert(0, [{"role": "user", "content": prompt}])
    return [message for found in lists for message in found if message is not None] if lists else None


def _answer(item: Any) -> list[Any]:
    """The messages in a response of OpenAI, Gemini or Bedrock. Any other item is a message itself."""
    response = {} if is_event(fields(item)) else fields(item)  # An event's `output` is a workflow's own data.
    if response.get("object") == "response":
        return list(listed(response.get("output")))
    choices = response.get("choices") or response.get("candidates") or [response.get("output")]
    for choice in map(fields, listed(choices)):
        message = fields(choice.get("message") or choice.get("content"))
        if "role" in message:
            return [{"created_at": response.get("created"), **message}]
    return [item]


# Open WebUI

_DETAILS = re.compile(r'<details type="(reasoning|tool_calls)"([^>]*)>(.*?)(?:</details>|\Z)', re.DOTALL)
"""<details type="reasoning" done="true">…</details>, which an answer that was stopped leaves open."""

_ATTRIBUTE = re.compile(r' (\w+)="([^"]*)"')


def _current_branch(history: Fields) -> list[Any]:
    """A chat is saved as a tree, with the answers that were regenerated and the prompts that were edited."""
    unvisited = dict(fields(history.get("messages")))
    branch = []
    id = string(history, "currentId")
    while id in unvisited:
        branch.append(unvisited.pop(id))
        id = string(fields(branch[-1]), "parentId")
    return branch[::-1]


def _from_open_webui(item: Any) -> list[Any]:
    """Its answer keeps reasoning, calls and results as Responses items in `output`, or else as HTML in its text."""
    message = fields(item)
    if "childrenIds" not in message or message.get("role") != "assistant":
        return [item]
    if output := [step for step in listed(message.get("output")) if isinstance(step, dict)]:
        return [{"timestamp": message.get("timestamp"), **step} for step in output]
    return [{**message, "content": list(_answer_blocks(string(message, "content")))}]


def _answer_blocks(text: str) -> Iterator[object]:
    done = 0
    for details in _DETAILS.finditer(text):
        yield text[done : details.start()].strip()
        done = details.end()
        if details[1] == "tool_calls":
            call = {name: html.unescape(value) for name, value in _ATTRIBUTE.findall(details[2])}
            result = call.get("result") or html.unescape(details[3].rpartition("</summary>")[2].strip())
            id = call.get("id")
            yield {"type": "tool_use", "id": id, "name": call.get("name"), "input": call.get("arguments")}
            yield {"type": "tool_result", "tool_use_id": id, "content": result}
    yield text[done:].strip()


# JSON and JSON Lines, read alike: a file is a run of JSON values

# A BOM is left in the middle by joining files, and Ctrl-Z at the end by Windows' `copy`.
_GAP = re.compile(r"[\s\ufeff\x1a]*")


def _is_list(path: Path) -> bool:
    """Whether the file opens a JSON list. Its last item may stand alone on a line, as a transcript's record does."""
    with open_file(path) as file:
        start = file.read(1000)
    return start.decode(json.detect_encoding(start), "replace").lstrip().startswith("[")


def _read_items(path: Path) -> list[Any]:
    """The items of a JSON list, the lines of JSON Lines, or the items of a list on each line."""
    text = _read_text(path)
    decode = json.JSONDecoder(strict=False).raw_decode  # Not strict: people leave real tabs and line breaks in strings.
    items = []
    position = 0
    while (gap := _GAP.match(text, position)) and (position := gap.end()) < len(text):
        try:
            value, position = decode(text, position)
        except json.JSONDecodeError as error:
            raise _broken(path, error) from None
        except RecursionError:
            raise _nested_too_deep(path) from None
        except ValueError:
            raise InvalidInput(f"{path} holds a number of thousands of digits; put it in quotes") from None
        items += value if isinstance(value, list) and not is_pair(value) else [value]
    return [item for item in items if item is not None]


def _read_text(path: Path) -> str:
    with open_file(path) as file:
        data = file.read()
    encoding = json.detect_encoding(data)
    try:
        return data.decode(encoding, "surrogatepass")
    except UnicodeError:
        name = encoding.removesuffix("-sig").upper()
        raise InvalidInput(f"{path} is not {name} text; unpack it, or save it as UTF-8") from None


def _nested_too_deep(path: Path) -> InvalidInput:
    return InvalidInput(f"{path} nests JSON deeper than the limit of {MAX_NESTING} levels; flatten that value")


def _broken(path: Path, error: json.JSONDecodeError) -> InvalidInput:
    place = f"line {error.lineno}, column {error.colno}"
    if error.msg.startswith("Unterminated") or _GAP.fullmatch(error.doc, error.pos):
        return InvalidInput(f"{path} is not valid JSON: it is cut short at {place}; save it again, whole")
    cause = error.msg[0].lower() + error.msg[1:].removesuffix(" at")
    advice = "fix it there (JSON has no comments, code fences or trailing commas)"
    return InvalidInput(f"{path} is not valid JSON or JSON Lines: {cause} at {place}; {advice}")
