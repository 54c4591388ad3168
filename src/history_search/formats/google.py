"""Gemini's contents, the steps of its Interactions API, and ADK's events: objects, or JSON in either case of keys."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import groupby

from ..chat.messages import SUMMARY, Text, ToolCall, ToolResult
from .blocks import is_block, read_content, read_result
from .entry import Entry, Piece, joined_text, make_entry, read_file, thoughts, with_texts_joined, words
from .fields import (
    Fields,
    call_id,
    fields,
    first,
    keyword,
    listed,
    moment,
    readable,
    snake_case,
    string,
    warn_of_part,
    without_opaque,
)

_CONTENT_KEYS = frozenset(
    {"text", "inline_data", "file_data", "function_call", "function_response", "audio_transcription"}
    | {"executable_code", "code_execution_result", "tool_call", "tool_response"}
)
_SETTINGS = frozenset({"thought", "thought_signature", "media_resolution", "media_processing"})


def is_content(source: Fields) -> bool:
    if source.get("parts"):  # The AI SDK's and Pydantic AI's messages have `parts` too, but each with a tag.
        return not any("type" in part or "part_kind" in part for part in map(fields, _parts(source)))
    if "parts" in source:
        return source.keys() <= {"role", "parts"}
    if "role" in source or "type" in source:
        return False
    keys = _content_keys(snake_case(source))  # Of a bare part.
    return len(keys) == 1 and keys <= _CONTENT_KEYS


def read_contents(contents: Iterable[Fields]) -> list[Entry]:
    """A chat keeps a streamed answer as a content for each chunk. The first gets the text, and the others are empty."""
    entries = list(map(_read_content, contents))
    for is_chunk, run in groupby(entries, lambda entry: entry.role == "assistant" and entry.id is None):
        if is_chunk:
            _join_chunks(run)
    return entries


def _join_chunks(chunks: Iterable[Entry]) -> None:
    unfinished: list[Piece] = []  # The pieces of the last chunk that has any.
    for chunk in chunks:
        pieces = chunk.pieces = with_texts_joined(chunk.pieces)
        if unfinished and pieces and isinstance(unfinished[-1], Text) and isinstance(pieces[0], Text):
            unfinished[-1] = Text(unfinished[-1].text + pieces[0].text)
            del pieces[0]
        unfinished = pieces or unfinished


def _read_content(source: Fields) -> Entry:
    parts = _parts(source) if "parts" in source else [source]  # The SDK takes a bare part for a message.
    pieces = [piece for part in parts for piece in _read_part(part)]
    has_calls = any(isinstance(piece, ToolCall) for piece in pieces)
    return make_entry(source, pieces, keyword(source, "role") or ("assistant" if has_calls else "user"))


def _parts(source: Fields) -> list[object]:
    parts = source["parts"]
    if isinstance(parts, list | tuple):
        return list(parts)
    return [parts] if parts else []


def _content_keys(part: Fields) -> set[str]:
    return {key for key in part if key not in _SETTINGS and not key.endswith("_metadata")}


def _read_part(item: object) -> Iterator[Piece]:
    if isinstance(item, str):
        yield from words(item)
        return
    part = snake_case(item)
    if item and not fields(item):
        warn_of_part(item)
    for key in sorted(_content_keys(part)):
        if key == "text":
            read_text = thoughts if part.get("thought") else words
            yield from read_text(string(part, "text"))
        elif key in _CONTENT_KEYS:
            yield from _read_field(key, snake_case(part[key]))
        else:
            warn_of_part({"type": key})


def _read_field(key: str, value: Fields) -> Iterator[Piece]:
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


# The Interactions API

_STEP_ROLES = {"user_input": "user", "model_output": "assistant", "system_input": "system", "thought": "assistant"}

_STEP_TOOLS = frozenset(
    {"function", "mcp_server_tool", "code_execution", "file_search", "google_maps", "google_search"}
    | {"processing", "retrieval", "tool_search", "url_context"}
)
"""Each has steps of the types `<tool>_call` and `<tool>_result`. OpenAI's reader takes the calls that it has too."""


def is_step(source: Fields) -> bool:
    kind = keyword(source, "type")
    tool, _, ending = kind.rpartition("_")
    return kind in _STEP_ROLES or (tool in _STEP_TOOLS and ending in ("call", "result"))


def read_step(step: Fields) -> Entry:
    kind = keyword(step, "type")
    if kind == "thought":
        return Entry("assistant", thoughts(joined_text(step.get("summary"))))
    if kind in _STEP_ROLES:
        return make_entry(step, read_content(step.get("content")), _STEP_ROLES[kind])
    if kind.endswith("_call"):
        name, arguments = string(step, "name"), step.get("arguments")
        if not name:  # One of Google's own tools.
            name, arguments = kind.removesuffix("_call"), readable(arguments)
        return Entry("assistant", [ToolCall(name, arguments, call_id=call_id(step, "id"))])
    result = step.get("result")
    if kind == "tool_search_result":  # Tools' definitions.
        result = None
    elif kind not in ("function_result", "mcp_server_tool_result"):  # These two may hold content blocks.
        result = readable(result)
    key, failed = call_id(step, "call_id"), step.get("is_error") is True
    return Entry("tool", read_result(string(step, "name"), result, key, is_error=failed, is_block=_is_step_block))


def _is_step_block(item: object) -> bool:
    block = fields(item)
    return is_block(block) or (block.get("type") == "image" and "mime_type" in block)


# ADK


def is_event(source: Fields) -> bool:
    return "author" in source and ("invocation_id" in source or "invocationId" in source)


def read_events(sources: Iterable[Fields]) -> list[Entry]:
    """A session only grows: later events say which earlier ones were rewound, and which a summary stands for."""
    events = list(map(snake_case, sources))
    actions = [snake_case(event.get("actions")) for event in events]
    invocations = [string(event, "invocation_id") for event in events]
    entries = [Entry("system", []) for _ in events]  # A rewound event keeps its place empty.
    summarised: list[tuple[datetime, datetime]] = []
    end = len(events)
    for position in reversed(range(len(events))):
        if position >= end:
            continue
        if rewound := string(actions[position], "rewind_before_invocation_id"):
            end = invocations.index(rewound) if rewound in invocations else position
            continue
        compaction = snake_case(actions[position].get("compaction"))
        entry = entries[position] = _read_event(events[position], compaction)
        start, stop = moment(compaction.get("start_timestamp")), moment(compaction.get("end_timestamp"))
        if start and stop:
            summarised.append((start, stop))
        elif time := entry.created_at:
            entry.is_hidden = any(start <= time <= stop for start, stop in reversed(summarised))
    return entries


def _read_event(event: Fields, compaction: Fields) -> Entry:
    content = fields(event.get("content"))
    heard, said = (string(fields(event.get(key)), "text") for key in ("input_transcription", "output_transcription"))
    author = string(event, "author")
    if compaction:
        role, content = SUMMARY, fields(compaction.get("compacted_content"))
    elif author == "user" or content.get("role") == "user" or (heard and not content):
        role = "user"
    else:
        role = "assistant"
    parts = content.get("parts") if content else heard or said
    is_partial = event.get("partial")  # The whole answer follows in an event of its own.
    pieces = [] if is_partial else _read_content({"parts": parts}).pieces
    header = {"id": event.get("id"), "timestamp": event.get("timestamp")}
    if role == "assistant":
        return make_entry({**header, "name": author}, with_texts_joined(pieces), role)
    return make_entry(header, pieces, role)
