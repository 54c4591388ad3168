"""The blocks of a message's content, in OpenAI's, Anthropic's and the AI SDK's spelling."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

from ..chat.messages import Attachment, Part, Reasoning, Text, ToolCall, ToolResult
from .attachments import attachment, joined_text
from .fields import Fields, call_id, fields, first, keyword, listed, readable, string


@dataclass(frozen=True, slots=True)
class Compaction:
    """The place where a provider compacted. OpenAI's has no readable `text`, only an opaque `token`."""

    text: str = ""
    token: str = ""


Piece: TypeAlias = Part | Compaction

_TEXTS = frozenset({"text", "input_text", "output_text"})
_MEDIA_TYPES = {
    "image": "image/*",
    "image_url": "image/*",
    "input_image": "image/*",
    "computer_screenshot": "image/*",
    "input_audio": "audio/*",
    "document": "application/pdf",
    "file": "application/octet-stream",
    "input_file": "application/octet-stream",
}


def read_content(content: object) -> Iterator[Piece]:
    """Read text, one block or a list of blocks. Unknown blocks and empty texts are skipped."""
    if isinstance(content, int | float) and not isinstance(content, bool):
        content = str(content)
    for block in content if isinstance(content, list | tuple) else [content]:
        if isinstance(block, str):
            yield from words(block)
        else:
            yield from _read_block(fields(block))


def words(text: str) -> list[Text]:
    return [Text(text)] if text else []


def thoughts(text: str) -> list[Reasoning]:
    return [Reasoning(text)] if text else []


def _read_block(block: Fields) -> Iterator[Piece]:
    match kind := keyword(block, "type"):
        case "text" if fields(fields(block.get("providerMetadata")).get("anthropic")).get("type") == "compaction":
            if summary := string(block, "text"):
                yield Compaction(summary)
        case "refusal":
            yield from words(string(block, "refusal"))
        case "thinking" | "reasoning":
            yield from thoughts(string(block, "thinking", "text", "reasoning"))
        case "compaction":
            if summary := string(block, "content"):  # Without content it failed, and the server ignores it.
                yield Compaction(summary)
        case "custom" if block.get("kind") == "openai.compaction":
            item = fields(fields(block.get("providerMetadata")).get("openai"))
            yield Compaction(token=string(item, "encryptedContent", "itemId") or "compaction")
        case "search_result":
            name = " ".join(filter(None, [string(block, "title"), string(block, "source")]))
            yield Attachment("text/plain", name=name or None, text=joined_text(block.get("content")) or None)
        case "steering-message":
            for part in map(fields, listed(block.get("parts"))):
                if part.get("type") in ("text", "file"):
                    yield from _read_block(part)
        case "tool_use" | "server_tool_use" | "mcp_tool_use":
            yield ToolCall(string(block, "name"), block.get("input"), call_id=call_id(block, "id"))
        case "tool_result" | "mcp_tool_result":
            failed = block.get("is_error") is True or block.get("status") == "failed"
            yield from read_result("", block.get("content"), call_id(block, "tool_use_id"), is_error=failed)
        case "tool-invocation":
            yield from read_invocation(fields(block.get("toolInvocation")))
        case _ if kind in _TEXTS:
            yield from words(string(block, "text"))
        case _ if kind in _MEDIA_TYPES:
            yield attachment(block, _MEDIA_TYPES[kind])
        case _ if kind == "dynamic-tool" or kind.startswith("tool-"):
            if "toolCallId" in block and not kind.startswith("tool-approval-"):
                yield from read_invocation(block)
        case _ if kind.endswith("_tool_result"):  # One of Anthropic's server-side tools.
            content = block.get("content")
            failed = string(fields(content), "type").endswith("_error")
            yield ToolResult("", readable(content), call_id=call_id(block, "tool_use_id"), is_error=failed)


def read_invocation(block: Fields) -> Iterator[Part]:
    """Read the AI SDK's tool part, which holds the call and, once there is one, the result."""
    name = string(block, "toolName") or string(block, "type").removeprefix("tool-")
    key = call_id(block, "toolCallId")
    if not (block.get("type") == "tool-result" and "toolName" in block):
        yield ToolCall(name, first(block, "input", "args", "rawInput"), call_id=key)
    if block.get("state") == "output-denied":
        yield ToolResult(name, string(fields(block.get("approval")), "reason") or "denied", call_id=key, is_error=True)
    elif error := string(block, "errorText"):
        yield ToolResult(name, error, call_id=key, is_error=True)
    elif (output := first(block, "output", "result")) is not None:
        yield from read_result(name, output, key)


def read_result(name: str, content: Any, key: str | None, *, is_error: bool = False) -> list[Part]:
    """A result, then the images and files in it. Text blocks become one text; a tool's own JSON stays as it is."""
    files: list[Part] = []
    if isinstance(content, list | tuple) and (not content or any(map(_is_block, content))):
        kept = []
        for item in content:
            if not _is_block(item):
                kept.append(readable(item))
                continue
            for part in _read_block(fields(item)):
                if isinstance(part, Text):
                    kept.append(part.text)
                elif isinstance(part, Attachment):
                    files.append(part)
        content = "\n".join(kept) if all(isinstance(item, str) for item in kept) else kept
    return [ToolResult(name, "" if content is None else content, call_id=key, is_error=is_error), *files]


_BLOCK_KEYS = frozenset(
    {"type", "text", "source", "data", "mimeType", "mediaType", "image_url", "input_audio", "detail", "title"}
    | {"context", "content", "file", "file_id", "file_url", "file_data", "filename", "transformations"}
    | {"annotations", "citations", "logprobs", "cache_control", "prompt_cache_breakpoint", "meta", "_meta"}
)


def _is_block(item: object) -> bool:
    """A tool's own data can have a `type` of "file" or "text" too, but then it has keys that no block has."""
    block = fields(item)
    kind = keyword(block, "type")
    if kind in _TEXTS:
        if not isinstance(block.get("text"), str | None):
            return False
    elif kind == "document":
        return bool(fields(block.get("source")))
    elif kind == "search_result":
        return bool(listed(block.get("content")))
    elif kind not in _MEDIA_TYPES or "content" in block:
        return False
    return all(value is None or key in _BLOCK_KEYS for key, value in block.items())
