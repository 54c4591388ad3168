"""Pydantic AI's requests and responses, as objects or as `all_messages_json()` saves them.

Each part becomes a message of its own, because the framework merges requests and its UI adapters regroup parts.
"""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from ..chat.messages import Attachment, Id, Part, Text, ToolCall, ToolResult
from .entry import PROVIDER, UNKNOWN_TYPE, Compaction, Entry, Piece, citations, read_file, source_note, thoughts
from .fields import (
    Fields,
    call_id,
    fields,
    first,
    from_json,
    keyword,
    listed,
    moment,
    string,
    warn_of_part,
    without_opaque,
)

_DEFAULT_MEDIA_TYPES = {
    "image-url": "image/*",
    "audio-url": "audio/*",
    "video-url": "video/*",
    "document-url": UNKNOWN_TYPE,
    "uploaded-file": UNKNOWN_TYPE,
    "binary": UNKNOWN_TYPE,
}

_IGNORED = frozenset(
    {"instruction", "instruction-delta", "instruction-baseline"}
    | {"tool-availability-delta", "capability-load-delta", "model-settings-delta"}
)
"""The agent's set-up: nothing of the conversation."""


def is_message(source: Fields) -> bool:
    return keyword(source, "kind") in ("request", "response") and "parts" in source


def read_messages(messages: Iterable[Fields]) -> list[Entry]:
    entries = [entry for message in messages for entry in _read_message(message)]
    # A hook that builds a result anew gives it a new time, so it goes by that of the response which asked for it.
    response_id: Id = ""
    for entry in entries:
        if entry.role == "assistant":
            response_id = entry.live_id
        elif entry.role == "tool":
            entry.live_id = response_id
    return entries


def _read_message(message: Fields) -> Iterator[Entry]:
    for item in _with_texts_joined(message):
        created_at = moment(fields(item).get("timestamp") or message.get("timestamp"))
        # A UI adapter drops the run's id and gives parts new times. So a time identifies a part only beside a run's id.
        live_id = created_at.isoformat() if created_at and message.get("run_id") else ""
        for role, pieces in _read_part(item, is_response=keyword(message, "kind") == "response"):
            yield Entry(role, pieces, live_id=live_id, created_at=created_at)


def _with_texts_joined(message: Fields) -> list[object]:
    """An answer comes in several text parts when it is streamed or has citations."""
    items: list[object] = []
    for item in listed(message.get("parts")):
        last, part = fields(items[-1]) if items else {}, fields(item)
        if last.get("part_kind") == part.get("part_kind") == "text":
            cited = [*listed(last.get("citations")), *listed(part.get("citations"))]
            items[-1] = {**last, "content": string(last, "content") + string(part, "content"), "citations": cited}
        else:
            items.append(item)
    return items


def _read_part(item: object, *, is_response: bool) -> Iterator[tuple[str, list[Piece]]]:
    part = fields(item)
    content, key = part.get("content"), call_id(part, "tool_call_id")
    match kind := keyword(part, "part_kind"):
        case "system-prompt":
            yield from _apart("system", _read_content(content))
        case "user-prompt":
            yield from _apart("user", _read_content(content))
        case "file":
            yield from _apart("assistant", _read_content(content))
        case "speech":
            yield from _apart(string(part, "speaker") or "user", _read_content(part.get("transcript")))
        case "text":
            yield "assistant", [*_read_content(content), *_read_citations(part)]
        case "thinking":
            yield "assistant", thoughts(string(part, "content"))
        case "tool-call" | "builtin-tool-call":
            yield "assistant", [ToolCall(string(part, "tool_name"), _arguments(part), call_id=key)]
        case "tool-return" | "builtin-tool-return":
            yield from _apart("tool", _read_return(item, key))
        case "retry-prompt" | "retry-feedback":
            name = string(part, "tool_name")
            key = key if name else None
            yield "tool", [ToolResult(name or "validation", _as_text(content), call_id=key, is_error=True)]
        case "capability":
            yield from _apart("tool", _read_capability_data(part))
        case "compaction":
            text = string(part, "content")
            token = string(part, "encrypted_content") or string(
                fields(part.get("provider_details")), "encrypted_content"
            )
            if text or token:  # An empty part is a compaction that failed.
                yield "assistant", [Compaction(text, token, author=PROVIDER if is_response else None)]
        case _ if kind not in _IGNORED:
            warn_of_part(item)


def _apart(role: str, parts: list[Part]) -> Iterator[tuple[str, list[Piece]]]:
    """A message for each part. A file with nothing to search, such as an image, goes with the first."""
    unsearched = [part for part in parts if isinstance(part, Attachment) and not (part.name or part.text)]
    searched = [part for part in parts if part not in unsearched]
    if parts:
        yield role, [*searched[:1], *unsearched]
    for part in searched[1:]:
        yield role, [part]


def _read_content(content: object) -> list[Part]:
    parts: list[Part] = []
    for item in content if isinstance(content, list | tuple) else [content]:
        value = fields(item)
        kind = string(value, "kind")
        if isinstance(item, str):
            parts += [Text(item)] if item.strip() else []
        elif kind in ("text-content", "structured-content"):
            parts += _read_content(string(value, "content"))
        elif kind in _DEFAULT_MEDIA_TYPES:
            media_type = string(value, "media_type") if kind == "binary" else ""  # A link's is only a guess.
            parts.append(read_file(media_type, first(value, "data", "url"), default_type=_DEFAULT_MEDIA_TYPES[kind]))
        elif item is not None and kind != "cache-point":
            warn_of_part(item)
    return parts


def _read_citations(part: Fields) -> list[Attachment]:
    notes = []
    for citation in map(fields, listed(part.get("citations"))):
        for source in map(fields, listed(citation.get("sources"))):
            quote = "\n".join(map(str, listed(source.get("excerpts"))))
            notes.append(source_note(string(source, "title"), string(source, "url"), quote))
    return citations(notes)


def _arguments(part: Fields) -> object:
    """As the framework's `args_as_dict` gives them."""
    arguments = part.get("args") or {}
    data = from_json(arguments)
    return {"INVALID_JSON": arguments} if isinstance(arguments, str) and not isinstance(data, dict) else data


def _read_return(item: Any, key: str | None) -> list[Part]:
    """The text that the model got, then the files that the tool returned beside it."""
    part = fields(item)
    content = part.get("content")
    values = list(content) if isinstance(content, list | tuple) else [content]
    files = [value for value in values if _is_file(value)]
    if files:
        data = [value for value in values if not _is_file(value)]
        content = data[0] if len(data) == 1 else data or None
    if content is None or (isinstance(content, list) and not content):
        text = ""
    elif isinstance(content, str) or not hasattr(item, "model_response_str"):
        text = _as_text(content)
    else:
        text = _rendered(item)
    failed = part.get("outcome", "success") != "success"
    return [ToolResult(string(part, "tool_name"), text, call_id=key, is_error=failed), *_read_content(files)]


def _is_file(value: object) -> bool:
    """A tool's own data may have a `kind` too, but not a file's other fields."""
    file = fields(value)
    return string(file, "kind") in _DEFAULT_MEDIA_TYPES and ("vendor_metadata" in file or "identifier" in file)


def _rendered(part: Any) -> str:
    """A live result may be any object, which only the framework can write as the model got it."""
    try:
        text: str = part.model_response_str(wrap_if_error=False)
    except ValueError:  # It cannot be serialised, so no model got it.
        return ""
    value = from_json(text)
    return text if without_opaque(value) == value else _as_text(value)


def _as_text(value: object) -> str:
    value = without_opaque(value)
    return (
        value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)
    )


def _read_capability_data(part: Fields) -> list[Part]:
    """A background tool's result, a sub-agent's report and the like. An instruction is part of the system prompt."""
    rendering = fields(part.get("rendering"))
    if rendering.get("voice") == "instruction" or part.get("scope") == "request":
        return []
    name = string(fields(part.get("source")), "tool_name") or string(rendering, "tag")
    return [ToolResult(name, it.text) if isinstance(it, Text) else it for it in _read_content(part.get("content"))]
