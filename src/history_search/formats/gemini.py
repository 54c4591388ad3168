"""Gemini's `contents`: google-genai's objects, and their JSON in snake_case or camelCase."""

import re
from collections.abc import Iterator
from functools import lru_cache

from ..chat.messages import Part, ToolCall, ToolResult
from .attachments import read_file
from .blocks import thoughts, words
from .entry import Entry, Piece, make_entry
from .fields import Fields, call_id, fields, first, keyword, listed, readable, string
from .opaque import without_opaque
from .unknown import warn_of_part

_CONTENT_KEYS = frozenset(
    {"text", "inline_data", "file_data", "function_call", "function_response", "audio_transcription"}
    | {"executable_code", "code_execution_result", "tool_call", "tool_response"}
)
_SETTINGS = frozenset({"thought", "thought_signature", "media_resolution", "media_processing"})

_CAPITAL = re.compile(r"(?<=[a-z])[A-Z]")
"""Matches the C of `functionCall`."""


def matches(source: Fields) -> bool:
    if source.get("parts"):  # The AI SDK's and Pydantic AI's messages have `parts` too, but each with a tag.
        return not any("type" in part or "part_kind" in part for part in map(fields, _parts(source)))
    if "parts" in source:
        return source.keys() <= {"role", "parts"}
    return "role" not in source and "type" not in source and _is_part(_snake_case(source))


def read(source: Fields) -> list[Entry]:
    parts = _parts(source) if "parts" in source else [source]  # The SDK takes a bare part for a message.
    pieces: list[Piece] = [piece for part in parts for piece in _read_part(part)]
    has_calls = any(isinstance(piece, ToolCall) for piece in pieces)
    return [make_entry(source, pieces, keyword(source, "role") or ("assistant" if has_calls else "user"))]


def _parts(source: Fields) -> list[object]:
    parts = source["parts"]
    if isinstance(parts, list | tuple):
        return list(parts)
    return [parts] if parts else []


def _is_part(part: Fields) -> bool:
    keys = _content_keys(part)
    return len(keys) == 1 and keys <= _CONTENT_KEYS


def _content_keys(part: Fields) -> set[str]:
    return {key for key in part if key not in _SETTINGS and not key.endswith("_metadata")}


def _read_part(item: object) -> Iterator[Part]:
    if isinstance(item, str):
        yield from words(item)
        return
    part = _snake_case(item)
    if item and not fields(item):
        warn_of_part(item)
    for key in sorted(_content_keys(part)):
        if key == "text":
            read_text = thoughts if part.get("thought") else words
            yield from read_text(string(part, "text"))
        elif key in _CONTENT_KEYS:
            yield from _read_field(key, _snake_case(part[key]))
        else:
            warn_of_part({"type": key})


def _read_field(key: str, value: Fields) -> Iterator[Part]:
    id = call_id(value, "id")
    match key:
        case "inline_data" | "file_data":
            payload = first(value, "data", "file_uri")
            yield read_file(string(value, "mime_type"), payload, name=string(value, "display_name"))
        case "audio_transcription":
            yield from words(string(value, "text"))
        case "function_call":
            yield ToolCall(string(value, "name"), value.get("args", {}), call_id=id)
        case "function_response":
            response = value.get("response", "")
            failed = bool(fields(response).get("error"))
            yield ToolResult(string(value, "name"), without_opaque(response), call_id=id, is_error=failed)
            for file in listed(value.get("parts")):
                yield from _read_part(file)
        case "executable_code":
            yield ToolCall("code_execution", string(value, "code"), call_id=id)
        case "code_execution_result":
            failed = keyword(value, "outcome") in ("outcome_failed", "outcome_deadline_exceeded")
            yield ToolResult("code_execution", string(value, "output"), call_id=id, is_error=failed)
        case "tool_call":  # These two are of a tool that ran on the server.
            yield ToolCall(string(value, "tool_name") or keyword(value, "tool_type"), value.get("args"), call_id=id)
        case "tool_response":
            yield ToolResult(keyword(value, "tool_type"), readable(value.get("response", "")), call_id=id)


def _snake_case(value: object) -> Fields:
    """The fields that are set, under the SDK's names. Not deeply: a tool's arguments keep their own spelling."""
    return {_snake_key(str(key)): item for key, item in fields(value).items() if item is not None}


@lru_cache(maxsize=256)
def _snake_key(key: str) -> str:
    return _CAPITAL.sub(r"_\g<0>", key).lower()
