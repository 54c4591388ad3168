"""Content blocks. Hosts mix them freely, so all shapes share one table of readers, which `reads` adds to.

The blocks that several shapes have are here, and Anthropic's: its message is only a `role` and a list of them.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, TypeAlias

from ..chat.messages import Attachment, Text, ToolCall, ToolResult
from .entry import (
    UNKNOWN_TYPE,
    Compaction,
    Piece,
    attachment,
    citations,
    joined_text,
    source_note,
    thoughts,
    with_text,
    words,
)
from .fields import Fields, call_id, fields, keyword, listed, readable, string, warn_of_part, without_opaque

BlockReader: TypeAlias = Callable[[Fields], Iterable[Piece]]

UNTAGGED = "(no type)"
"""The kind of a dict that has no `type`, as Bedrock's blocks are."""

_READERS: dict[str, BlockReader] = {}


def reads(*kinds: str) -> Callable[[BlockReader], BlockReader]:
    """Register the reader of these types of block. `tool-*` and `*_tool_result` stand for whole families."""

    def register(reader: BlockReader) -> BlockReader:
        _READERS.update(dict.fromkeys(kinds, reader))
        return reader

    return register


def ignore(*kinds: str) -> None:
    """Register types of block that hold nothing of the conversation."""
    reads(*kinds)(lambda block: ())


def reader_of(kind: str) -> BlockReader | None:
    if kind in _READERS:
        return _READERS[kind]
    prefix, hyphen, _ = kind.partition("-")
    return _READERS.get("*_tool_result" if kind.endswith("_tool_result") else f"{prefix}{hyphen}*")


def read_content(content: object) -> list[Piece]:
    """Read text, one block or a list of blocks."""
    if isinstance(content, str):
        return [Text(content)] if content else []
    if not isinstance(content, (list, tuple)):
        content = [str(content) if type(content) in (int, float) else content]
    pieces: list[Piece] = []
    for item in content:
        block = fields(item)
        kind = UNTAGGED if "type" not in block and block is item else keyword(block, "type")
        if reader := reader_of(kind):
            pieces += reader(block)
        elif isinstance(item, str):
            pieces += words(item)
        elif item:
            warn_of_part(item)
    return pieces


# The blocks that several shapes have

_TEXTS = frozenset({"text", "input_text", "output_text"})
_DEFAULT_MEDIA_TYPES = {
    **dict.fromkeys(["image", "image_url", "input_image", "computer_screenshot"], "image/*"),
    **dict.fromkeys(["audio", "input_audio", "output_audio"], "audio/*"),
    **dict.fromkeys(["video", "input_video"], "video/*"),
    **dict.fromkeys(["file", "input_file"], UNKNOWN_TYPE),
}


@reads(*_TEXTS)
def _read_text(block: Fields) -> list[Piece]:
    pieces = words(string(block, "text"))
    if block.get("citations") or block.get("annotations"):
        pieces += read_citations(block)
    return pieces


def read_citations(owner: Fields) -> list[Attachment]:
    """The sources in Anthropic's `citations`, and in OpenAI's, Gemini's and LangChain's `annotations`."""
    notes = []
    for item in map(fields, listed(owner.get("citations") or owner.get("annotations"))):
        cited = fields(item.get("url_citation") or item.get("value") or item)
        title = string(cited, "title", "document_title", "filename", "file_name", "name")
        notes.append(source_note(title, string(cited, "url", "source"), string(cited, "cited_text")))
    return citations(notes)


@reads("refusal")
def _read_refusal(block: Fields) -> list[Piece]:
    return words(string(block, "refusal"))


@reads("thinking", "reasoning", "reasoning_text", "summary_text")
def _read_reasoning(block: Fields) -> list[Piece]:
    return thoughts(string(block, "thinking", "text", "reasoning"))


@reads(*_DEFAULT_MEDIA_TYPES)
def _read_media(block: Fields) -> list[Piece]:
    return [*words(string(block, "transcript")), attachment(block, _DEFAULT_MEDIA_TYPES[keyword(block, "type")])]


# Tool results

_BLOCK_KEYS = frozenset(
    {"type", "text", "source", "data", "mimeType", "mediaType", "image_url", "input_audio", "audio_url", "format"}
    | {"detail", "title", "context", "file", "file_id", "file_url", "file_data", "filename", "transformations"}
    | {"content", "annotations", "citations", "logprobs", "cache_control", "prompt_cache_breakpoint", "meta", "_meta"}
)


def is_block(item: object) -> bool:
    """Whether an item of a tool's result is a content block.

    A tool's own data can have a `type` of "file" or "text" too, but then it has keys that no block has:
    {"type": "file", "name": "a.txt", "size": 3}.
    """
    block = fields(item)
    kind = keyword(block, "type")
    if kind == "document":
        return bool(fields(block.get("source")))
    if kind == "search_result":
        return bool(listed(block.get("content")))
    is_text = kind in _TEXTS and isinstance(block.get("text"), str | None)
    is_media = kind in _DEFAULT_MEDIA_TYPES and "content" not in block
    return (is_text or is_media) and all(block[key] is None for key in block.keys() - _BLOCK_KEYS)


def read_result(
    name: str, content: Any, key: str | None, *, is_error: bool = False, is_block: Callable[[object], bool] = is_block
) -> list[Piece]:
    """A result, then the images and files in it. Text blocks become one text; a tool's own JSON stays JSON."""
    if isinstance(content, list) and all(map(_is_bare_text, content)):  # The usual list, and several times faster.
        return [ToolResult(name, joined_text(content), call_id=key, is_error=is_error)]
    are_blocks = list(map(is_block, content)) if isinstance(content, (list, tuple)) else [False]
    if are_blocks and not any(are_blocks):
        return [ToolResult(name, "" if content is None else without_opaque(content), call_id=key, is_error=is_error)]
    items: list[Any] = []
    for item, is_a_block in zip(content, are_blocks, strict=True):
        items += read_content([item]) if is_a_block else [readable(item)]
    content, files = content_and_files(items)
    return [ToolResult(name, content, call_id=key, is_error=is_error), *files]


def _is_bare_text(item: object) -> bool:
    if not isinstance(item, dict) or len(item) != 2:
        return False
    return item.get("type") in ("text", "input_text") and isinstance(item.get("text"), str)


def content_and_files(items: Iterable[object]) -> tuple[str | list[Any], list[Piece]]:
    """Sort out the pieces and the data in a result. Its content is one text, unless it has data."""
    values: list[Any] = []
    files: list[Piece] = []
    for item in items:
        if isinstance(item, Text):
            values.append(item.text)
        elif isinstance(item, Piece):
            files.append(item)
        else:
            values.append(item)
    return ("\n".join(values) if all(isinstance(value, str) for value in values) else values), files


# Anthropic's blocks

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
def _read_result(block: Fields) -> list[Piece]:
    failed = block.get("is_error") is True or block.get("status") == "failed"
    key = call_id(block, "tool_use_id")
    return read_result("", block.get("content"), key, is_error=failed, is_block=_is_anthropic_block)


@reads("*_tool_result")
def _read_server_result(block: Fields) -> list[ToolResult]:
    content = block.get("content")
    failed = string(fields(content), "type").endswith("_error")
    return [ToolResult("", readable(content), call_id=call_id(block, "tool_use_id"), is_error=failed)]


def _is_anthropic_block(item: object) -> bool:
    """The API takes no data of a tool's own in a result, so a text block is one whatever other keys it has."""
    block = fields(item)
    return is_block(item) or (keyword(block, "type") == "text" and isinstance(block.get("text"), str))
