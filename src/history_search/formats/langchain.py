"""LangChain's messages: the objects, and what `model_dump`, `messages_to_dict` and `dumpd` make of them."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from ..chat.messages import SUMMARY, Attachment, Text, ToolCall, ToolResult
from . import openai
from .blocks import content_and_files, ignore, is_block, read_content, reader_of, reads
from .entry import (
    Compaction,
    Entry,
    Piece,
    attachment,
    citations,
    make_entry,
    source_note,
    thoughts,
    time_of,
    with_text,
)
from .fields import Fields, call_id, fields, first, from_json, keyword, listed, readable, string, without_opaque

_ROLES = {
    "human": "user",
    "ai": "assistant",
    "system": "system",
    "tool": "tool",
    "function": "tool",
    "remove": "system",
}

_KINDS_WITH_OWN_ROLE = ("chat", "generic")

_GENERATED_ID = re.compile(r"lc_[0-9a-f-]{36}")
"""Matches `lc_0b3f…`, the random id of a new object. An app that builds its list anew gets others on each turn."""


def is_message(source: Fields) -> bool:
    kind, message = _unwrapped(source)
    if kind in _KINDS_WITH_OWN_ROLE:
        return "role" in message
    return kind in _ROLES and "role" not in source and ("content" in message or kind == "remove")


def read_message(source: Fields) -> Entry:
    kind, message = _unwrapped(source)
    role = _ROLES.get(kind, "")
    extras = fields(message.get("additional_kwargs"))
    entry = make_entry(message, _read_tool_message(message) if role == "tool" else _read_pieces(message), role)
    if extras.get("lc_source") == "summarization":
        entry.role = SUMMARY
    if _GENERATED_ID.fullmatch(str(entry.live_id)):
        entry.live_id = ""
    entry.created_at = entry.created_at or time_of(extras) or time_of(fields(message.get("response_metadata")))
    return entry


def _unwrapped(source: Fields) -> tuple[str, Fields]:
    """The kind of a message, such as "ai", and its fields."""
    kind = keyword(source, "type")
    if kind == "constructor":  # {"lc": 1, "id": ["langchain", "schema", "messages", "AIMessage"], "kwargs": {…}}
        path = listed(source.get("id"))
        source = fields(source.get("kwargs"))
        kind = keyword(source, "type") or (str(path[-1]).lower() if path else "")
    elif "content" not in source and "data" in source:  # {"type": "ai", "data": {…}}
        source = fields(source["data"])
    return kind.removesuffix("chunk").removesuffix("message"), source


def _blocks(message: Fields) -> list[Any]:
    content = message.get("content")
    items = content if isinstance(content, list | tuple) else [content]
    return [fields(item).get("value") if fields(item).get("type") == "non_standard" else item for item in items]


# Messages

_CALL_BLOCKS = frozenset(
    {"tool_call", "tool_call_chunk", "invalid_tool_call", "tool_use", "function_call", "custom_tool_call"}
)
"""The blocks that repeat a message's `tool_calls`."""

_FILE_BLOCKS = frozenset({"file", "text-plain", "file_data", "media"})


def _read_pieces(message: Fields) -> list[Piece]:
    extras = fields(message.get("additional_kwargs"))
    listed_calls = [*listed(message.get("tool_calls")), *listed(message.get("invalid_tool_calls"))]
    calls = openai.read_calls({"tool_calls": listed_calls} if listed_calls else extras)
    call_ids = {call.call_id for call in calls if call.call_id}
    pieces: list[Piece] = []
    for block in [*_blocks(message), *listed(extras.get("tool_outputs"))]:
        is_repeat = calls and keyword(fields(block), "type") in _CALL_BLOCKS
        if not is_repeat:
            pieces += _read_block(block)
    pieces = [piece for piece in pieces if not (isinstance(piece, ToolCall) and piece.call_id in call_ids)]
    pieces += [text for text in openai.read_side_text(extras) if text not in pieces]
    pieces += _read_grounding(fields(message.get("response_metadata")))
    # A message has one id, so a compaction must not split it: all of it counts as in view.
    pieces.sort(key=lambda piece: not isinstance(piece, Compaction))
    return [*pieces, *calls]


def _read_grounding(metadata: Fields) -> list[Attachment]:
    """The pages that Gemini's answer cites."""
    chunks = listed(fields(metadata.get("grounding_metadata")).get("grounding_chunks"))
    pages = (fields(fields(chunk).get("web")) for chunk in chunks)
    return citations(source_note(string(page, "title"), string(page, "uri")) for page in pages)


def _read_block(item: object) -> Iterable[Piece]:
    """Content holds LangChain's standard blocks, or those of any provider."""
    block = fields(item)
    kind = keyword(block, "type")
    if kind == "compaction" and block.get("encrypted_content") and not block.get("content"):
        return [] if openai.is_from_sub_agent(block) else [Compaction(token=string(block, "encrypted_content"))]
    if kind in _FILE_BLOCKS:
        return [_read_file(block)]
    if server_tool := _read_server_tool(kind, block):
        return server_tool
    if not reader_of(kind) and openai.is_item(block):
        return openai.role_and_pieces(block)[1]
    return read_content(item)


def _read_file(block: Fields) -> Attachment:
    extras = fields(block.get("extras") or block.get("metadata"))
    extras = fields(extras.get("extras", extras))  # In the copy that callbacks get, they are nested once more.
    name = string(block, "title", "filename") or string(extras, "filename", "title", "name")
    file = attachment({**block, "filename": name})
    text = string(block, "text")
    return with_text(file, string(block, "context"), text) if text else file


@reads("tool_call", "tool_call_chunk", "invalid_tool_call", "server_tool_call", "server_tool_call_chunk")
def _read_call(block: Fields) -> list[ToolCall]:
    return [ToolCall(string(block, "name"), block.get("args"), call_id=call_id(block, "id"))]


@reads("server_tool_result")
def _read_server_result(block: Fields) -> list[ToolResult]:
    output = block.get("output", fields(block.get("extras")).get("error"))
    failed = block.get("status") == "error"
    return [ToolResult("", readable(output), call_id=call_id(block, "tool_call_id"), is_error=failed)]


@reads("reasoning_content")
def _read_bedrock_reasoning(block: Fields) -> Iterable[Piece]:
    return thoughts(string(fields(block.get("reasoning_content")), "text"))


ignore("input_json_delta")  # A piece of a streamed call, which `tool_calls` holds whole.


# Tools that ran on a provider's server. They get the names and arguments that LangChain's standard blocks give them,
# so that a message is the same one whichever `output_version` it was saved in.


def _read_server_tool(kind: str, block: Fields) -> list[Piece]:
    def call(name: str, arguments: object) -> ToolCall:
        return ToolCall(name, arguments, call_id=call_id(block, "id"))

    def result(output: object, id_key: str = "id") -> ToolResult:
        failed = bool(block.get("is_error") or block.get("error")) or block.get("status") == "failed"
        return ToolResult("", readable(output), call_id=call_id(block, id_key), is_error=failed)

    match kind:
        case "server_tool_use":
            name = string(block, "name")
            return [call("code_interpreter" if name == "code_execution" else name, _streamed_input(block))]
        case "mcp_tool_use":
            return [call("remote_mcp", _streamed_input(block))]
        case _ if kind.endswith("_tool_result") and kind != "server_tool_result":
            return [result(block.get("content") or None, "tool_use_id")]
        case "web_search_call":
            action = dict(fields(block.get("action")))
            sources = action.pop("sources", None)
            return [call("web_search", action), result({"sources": sources} if sources else block.get("results"))]
        case "file_search_call":
            return [call("file_search", {"queries": block.get("queries", [])}), result(block.get("results") or None)]
        case "code_interpreter_call":
            return [call("code_interpreter", {"code": block.get("code")}), result(block.get("outputs"))]
        case "mcp_call":
            output = block.get("output") or block.get("error") or None
            return [call("remote_mcp", from_json(block.get("arguments") or None)), result(output)]
        case "mcp_list_tools":
            return [call("mcp_list_tools", {}), result(block.get("tools") or None)]
        case "tool_search_call" if block.get("execution") == "server":
            return [call("tool_search", block.get("arguments", {}))]
        case "tool_search_output" if block.get("execution") == "server":
            return [result({"tools": block.get("tools", [])})]
        case "executable_code":
            return [
                call("code_interpreter", {"code": block.get(kind, ""), "language": block.get("language", "python")})
            ]
        case "code_execution_result":
            return [result(block.get(kind, ""), "tool_call_id")]
    return []


def _streamed_input(block: Fields) -> object:
    return block.get("input") or from_json(block.get("partial_json")) or {}


# Tool messages


def _read_tool_message(message: Fields) -> list[Piece]:
    text, files = content_and_files(_read_result_items(_blocks(message)))
    key, failed = call_id(message, "tool_call_id"), message.get("status") == "error"
    return [ToolResult(string(message, "name"), text, call_id=key, is_error=failed), *files]


_PAYLOAD_KEYS = frozenset({"base64", "url", "file_id", "file_uri", "source_type", "source", "data", "text"})


def _read_result_items(items: list[Any]) -> Iterator[Piece]:
    """Text, files, and as JSON all that is neither."""
    for item in items:
        block = fields(item)
        kind = keyword(block, "type")
        if isinstance(item, str):
            yield Text(without_opaque(item))
        elif (kind == "text" or block.keys() == {"text"}) and isinstance(block.get("text"), str):
            yield Text(block["text"])
        elif _is_file(kind, block):
            yield from _read_block(item)
        elif item is not None:
            yield Text(json.dumps(readable(item), ensure_ascii=False, default=str))


def _is_file(kind: str, block: Fields) -> bool:
    if kind in _FILE_BLOCKS or kind in ("image", "audio", "video"):
        return is_block(block) or not _PAYLOAD_KEYS.isdisjoint(block)
    if block.keys() in ({"image"}, {"document"}):  # Bedrock's.
        return "format" in fields(first(block, "image", "document"))
    # Blocks that hold other blocks stay JSON.
    holds_blocks = kind == "search_result" or fields(block.get("source")).get("type") == "content"
    return is_block(block) and not holds_blocks
