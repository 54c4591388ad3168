"""Anthropic's content blocks. The message around them is a `role` and a `content`, as in `openai_chat`."""

from dataclasses import replace

from ..chat.messages import Attachment, Part, ToolCall, ToolResult
from .attachments import attachment, joined_text, source_note, with_text
from .blocks import ignore, is_block, read_result, reads
from .entry import Compaction
from .fields import Fields, call_id, fields, keyword, readable, string

ignore("redacted_thinking", "container_upload", "fallback", "mcp_tool_listing", "tool_addition", "tool_removal")


@reads("compaction")
def _read_compaction(block: Fields) -> list[Compaction]:
    summary = string(block, "content")
    return [Compaction(summary)] if summary else []  # Without content it failed, and the server ignores it.


@reads("document")
def _read_document(block: Fields) -> list[Attachment]:
    file = attachment(block, "application/pdf")
    source, context = fields(block.get("source")), string(block, "context")
    match source.get("type"):
        case "text":
            file = with_text(file, context, string(source, "data"))
        case "content":
            file = with_text(file, context, string(source, "content") or joined_text(source.get("content")))
        case "url" if title := string(block, "title"):
            file = replace(file, name=f"{title} {string(source, 'url')}")
    return [file]


@reads("search_result")
def _read_search_result(block: Fields) -> list[Attachment]:
    return [source_note(string(block, "title"), string(block, "source"), joined_text(block.get("content")))]


@reads("tool_use", "server_tool_use", "mcp_tool_use")
def _read_call(block: Fields) -> list[ToolCall]:
    return [ToolCall(string(block, "name"), block.get("input"), call_id=call_id(block, "id"))]


@reads("tool_result", "mcp_tool_result")
def _read_result(block: Fields) -> list[Part]:
    failed = block.get("is_error") is True or block.get("status") == "failed"
    return read_result("", block.get("content"), call_id(block, "tool_use_id"), is_error=failed, is_block=_is_block)


@reads("*_tool_result")
def _read_server_result(block: Fields) -> list[ToolResult]:
    content = block.get("content")
    failed = string(fields(content), "type").endswith("_error")
    return [ToolResult("", readable(content), call_id=call_id(block, "tool_use_id"), is_error=failed)]


def _is_block(item: object) -> bool:
    """The API takes no data of a tool's own in a result, so a text block is one whatever other keys it has."""
    block = fields(item)
    return is_block(item) or (keyword(block, "type") == "text" and isinstance(block.get("text"), str))
