"""The Vercel AI SDK's UI messages, of version 4 or later."""

from collections.abc import Iterator

from ..chat.messages import Attachment, Text, ToolCall, ToolResult
from . import openai
from .blocks import ignore, read_content, read_result, reads
from .entry import RESPONSES_API, Compaction, Entry, Piece, attachment, citations, make_entry, source_note
from .fields import Fields, call_id, fields, first, keyword, listed, string

ignore("step-start", "reasoning-file", "redacted-reasoning")
ignore("data-*")  # For the app's UI: the model is not sent them.


def is_message(source: Fields) -> bool:
    has_own_keys = "parts" in source or "toolInvocations" in source or "experimental_attachments" in source
    return has_own_keys and bool(keyword(source, "role"))


def read_message(source: Fields) -> Entry:
    pieces = [piece for part in listed(source.get("parts")) for piece in _read_part(part)]
    # Version 4 repeats its parts in `content` and `toolInvocations`.
    kinds = set(map(type, pieces))
    if Text not in kinds:
        pieces[:0] = read_content(source.get("content"))
    if ToolCall not in kinds:
        for invocation in listed(source.get("toolInvocations")):
            pieces += _read_invocation(fields(invocation))
    pieces += (attachment(fields(file)) for file in listed(source.get("experimental_attachments")))
    pieces += openai.read_calls(source)
    return make_entry(source, pieces)


def _read_part(part: object) -> list[Piece]:
    block = fields(part)
    if block.get("type") == "text" and _metadata(block, "anthropic").get("type") == "compaction":
        part = {"type": "compaction", "content": block.get("text")}
    return read_content(part)


@reads("custom")
def _read_custom(block: Fields) -> list[Compaction]:
    if block.get("kind") != "openai.compaction":
        return []  # A provider's own state.
    token = string(_metadata(block, "openai"), "encryptedContent", "itemId") or "compaction"
    return [Compaction(token=token, author=RESPONSES_API)]


@reads("source", "source-url", "source-document")
def _read_source(block: Fields) -> list[Attachment]:
    source = fields(block.get("source") or block)
    return citations([source_note(string(source, "title"), string(source, "url", "filename"))])


@reads("steering-message")
def _read_steering(block: Fields) -> list[Piece]:
    return read_content([part for part in listed(block.get("parts")) if fields(part).get("type") in ("text", "file")])


@reads("tool-invocation")
def _read_version_4_tool(block: Fields) -> Iterator[Piece]:
    return _read_invocation(fields(block.get("toolInvocation")))


@reads("dynamic-tool", "tool-*")
def _read_tool(block: Fields) -> list[Piece]:
    is_approval = "approvalId" in block  # It only points at a call.
    return list(_read_invocation(block)) if "toolCallId" in block and not is_approval else []


def _read_invocation(block: Fields) -> Iterator[Piece]:
    """A tool part holds the call and, once there is one, the result."""
    name = string(block, "toolName") or string(block, "type").removeprefix("tool-")
    key = call_id(block, "toolCallId")
    is_only_result = block.get("type") == "tool-result" and "toolName" in block
    if not is_only_result:
        yield ToolCall(name, first(block, "input", "args", "rawInput"), call_id=key)
    if block.get("state") == "output-denied":
        yield ToolResult(name, string(fields(block.get("approval")), "reason") or "denied", call_id=key, is_error=True)
    elif error := string(block, "errorText"):
        yield ToolResult(name, error, call_id=key, is_error=True)
    elif (output := first(block, "output", "result")) is not None:
        yield from read_result(name, output, key)


def _metadata(block: Fields, provider: str) -> Fields:
    return fields(fields(block.get("providerMetadata")).get(provider))
