"""Amazon Bedrock's Converse blocks, and what Strands Agents adds to them and to their message."""

from collections.abc import Iterator

from ..chat.messages import Attachment, ToolCall, ToolResult
from .blocks import UNTAGGED, content_and_files, read_content, reads
from .entry import (
    TYPE_OF_EXTENSION,
    Compaction,
    Entry,
    Piece,
    citations,
    joined_text,
    make_entry,
    read_file,
    source_note,
    thoughts,
    with_text,
    words,
)
from .fields import Fields, call_id, fields, first, keyword, listed, string, warn_of_part, without_opaque

# Strands' `injected` is an app's reminder to the model, and `offloaded` is a note on the text beside it.
_IGNORED = frozenset({"cachePoint", "toolAddition", "toolRemoval", "injected", "offloaded"})


def is_strands_message(source: Fields) -> bool:
    has_own_keys = "tracking_id" in source or ("message_id" in source and "message" in source)
    return has_own_keys and keyword(_message(source), "role") != "" and "content" in _message(source)


def read_strands_message(source: Fields) -> Entry:
    message = _message(source)
    header = {"id": message.get("tracking_id"), "created_at": source.get("created_at"), **message}
    return make_entry(header, read_content(message["content"]))


def _message(source: Fields) -> Fields:
    """A session of Strands wraps each message, and keeps the original of a redacted one: that must not be read."""
    if "message_id" in source and "message" in source:
        return fields(source.get("redact_message") or source["message"])
    return source


@reads(UNTAGGED)
def _read_block(block: Fields) -> Iterator[Piece]:
    """A block's key says what it holds: {"toolUse": {…}}."""
    for key, item in block.items():
        value = fields(item)
        match key:
            case _ if item is None or key in _IGNORED:
                pass
            case "text":
                yield from words(string(block, "text") or string(value, "text"))  # A guardrail's text is nested.
            case "image" | "audio" | "video" | "document":
                yield _read_file(key, value)
            case "toolUse":
                yield ToolCall(string(value, "name"), value.get("input"), call_id=call_id(value, "toolUseId"))
            case "toolResult":
                yield from _read_result(value)
            case "guardContent":
                yield from _read_block(value)
            case "reasoningContent":
                yield from thoughts(string(fields(value.get("reasoningText")), "text"))
            case "citationsContent":
                yield from words(joined_text(value.get("content")))
                yield from citations(_read_source(fields(cited)) for cited in listed(value.get("citations")))
            case "searchResult":
                yield _read_source(value)
            case "summary":
                yield Compaction(string(value, "text"), author=None)
            case _:
                warn_of_part({"type": key})


def _read_file(kind: str, file: Fields) -> Attachment:
    source, extension = fields(file.get("source")), string(file, "format")
    media_type = TYPE_OF_EXTENSION.get(extension.lower(), "") if kind == "document" else f"{kind}/{extension or '*'}"
    payload = source.get("bytes") or string(fields(first(source, "s3Location", "location")), "uri")
    if isinstance(payload, dict):  # Bytes as Strands saves them.
        payload = payload.get("data")
    found = read_file(media_type, payload, name=string(file, "name"))
    text = found.text or string(source, "text") or joined_text(source.get("content"))
    return with_text(found, string(file, "context"), text)


def _read_result(result: Fields) -> list[Piece]:
    items: list[object] = []
    for block in map(fields, listed(result.get("content"))):
        items += [without_opaque(block["json"])] if "json" in block else _read_block(block)
    content, files = content_and_files(items)
    if isinstance(content, list) and len(content) == 1:
        content = content[0]
    failed = result.get("status") == "error"
    return [ToolResult("", content, call_id=call_id(result, "toolUseId"), is_error=failed), *files]


def _read_source(source: Fields) -> Attachment:
    address = string(fields(fields(source.get("location")).get("web")), "url") or string(source, "source")
    return source_note(string(source, "title"), address, joined_text(first(source, "sourceContent", "content")))
