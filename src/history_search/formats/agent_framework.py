"""Microsoft Agent Framework's messages: the objects, and what `to_dict` makes of them."""

import re
from collections.abc import Iterator
from typing import Any

from ..chat.messages import SUMMARY, Attachment, ToolCall, ToolResult
from .entry import Entry, Piece, citations, make_entry, read_file, source_note, thoughts, words
from .fields import Fields, call_id, fields, first, keyword, listed, string, warn_of_part, without_opaque

_POSITION_ID = re.compile(r"(msg|summary)_\d{1,9}")
"""Matches `msg_7`. Compaction names a message that has no id after its place, which shifts with the list."""

_IGNORED = frozenset(
    {"usage", "hosted_vector_store", "oauth_consent_request", "image_generation_tool_call"}
    | {"function_approval_request", "function_approval_response"}  # These two repeat a call.
)


def is_message(source: Fields) -> bool:
    return "contents" in source and "role" in source


def read_message(message: Fields) -> Entry:
    pieces = [part for content in listed(message["contents"]) for part in _read_content(content)]
    notes = fields(message.get("additional_properties"))
    is_summary = "_summary_of_message_ids" in fields(notes.get("_group"))
    header = {"id": message.get("message_id"), "name": message.get("author_name"), "metadata": notes}
    entry = make_entry(header, pieces, SUMMARY if is_summary else keyword(message, "role"))
    if _POSITION_ID.fullmatch(str(entry.live_id)):
        entry.live_id = ""
    if is_summary:
        entry.author = None
    entry.is_hidden = notes.get("_excluded") is True
    return entry


def _read_content(item: object) -> Iterator[Piece]:
    content = fields(item)
    key = call_id(content, "call_id")
    match kind := keyword(content, "type"):
        case "text":
            yield from words(string(content, "text"))
            cited = map(fields, listed(content.get("annotations")))
            yield from citations(
                source_note(string(it, "title"), string(it, "url"), string(it, "snippet")) for it in cited
            )
        case "text_reasoning":
            yield from thoughts(string(content, "text"))
        case "error" | "shell_command_output":
            yield from words(_text_of(content))
        case "data" | "uri" | "hosted_file":
            name = string(content, "name") or string(fields(content.get("additional_properties")), "filename")
            yield read_file(string(content, "media_type"), content.get("uri"), name=name)
        case "image_generation_tool_result" | "computer_tool_result":
            yield Attachment("image/*")
        case "function_call" | "mcp_server_tool_call" | "search_tool_call":
            yield ToolCall(string(content, "name", "tool_name"), content.get("arguments"), call_id=key)
        case "code_interpreter_tool_call" | "shell_tool_call" | "computer_tool_call":
            arguments = _plain(first(content, "inputs", "commands", "actions"))
            yield ToolCall(kind.removesuffix("_tool_call"), arguments, call_id=key)
        case "function_result":
            result = without_opaque(content.get("result"))
            yield ToolResult("", "" if result is None else result, call_id=key, is_error=bool(content.get("exception")))
            for file in listed(content.get("items")):
                if keyword(fields(file), "type") != "text":  # `result` is the text of the items.
                    yield from _read_content(file)
        case "mcp_server_tool_result" | "search_tool_result" | "code_interpreter_tool_result" | "shell_tool_result":
            output = _plain(first(content, "output", "outputs", "result", "items"))
            yield ToolResult(string(content, "tool_name"), output, call_id=key)
        case _ if kind not in _IGNORED:
            warn_of_part(item)


def _plain(value: Any) -> Any:
    """What a tool on the provider's server got or returned, with each `Content` in it as its text."""
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    content = fields(value)
    is_content = "type" in content and "additional_properties" in content
    return _text_of(content) if is_content else without_opaque(value)


def _text_of(content: Fields) -> str:
    texts = (string(content, key) for key in ("text", "stdout", "stderr", "message", "error_details", "name"))
    return "\n".join(filter(None, texts))
