"""Content blocks that have a `type`. Hosts mix them freely, so each shape adds its own to one table, with `reads`."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

from ..chat.messages import Attachment, Part, Reasoning, Text, ToolResult
from . import media_types
from .attachments import attachment, citations, source_note
from .entry import Compaction as Compaction, Piece
from .fields import Fields, fields, keyword, listed, readable, string
from .opaque import without_opaque
from .unknown import warn_of_part

BlockReader: TypeAlias = Callable[[Fields], Iterable[Piece]]

_READERS: dict[str, BlockReader] = {}
_PREFIX_READERS: dict[str, BlockReader] = {}
_SUFFIX_READERS: dict[str, BlockReader] = {}


def reads(*kinds: str) -> Callable[[BlockReader], BlockReader]:
    """Register the reader of these types of block. `tool-*` and `*_tool_result` stand for whole families."""

    def register(reader: BlockReader) -> BlockReader:
        for kind in kinds:
            if kind.endswith("*"):
                _PREFIX_READERS[kind[:-1]] = reader
            elif kind.startswith("*"):
                _SUFFIX_READERS[kind[1:]] = reader
            else:
                _READERS[kind] = reader
        return reader

    return register


def ignore(*kinds: str) -> None:
    """Register types of block that hold nothing of the conversation."""
    reads(*kinds)(lambda block: ())


def reader_of(kind: str) -> BlockReader | None:
    if kind in _READERS:
        return _READERS[kind]
    for prefix, reader in _PREFIX_READERS.items():
        if kind.startswith(prefix):
            return reader
    for suffix, reader in _SUFFIX_READERS.items():
        if kind.endswith(suffix):
            return reader
    return None


def read_content(content: object) -> Iterator[Piece]:
    """Read text, one block or a list of blocks."""
    if isinstance(content, int | float) and not isinstance(content, bool):
        content = str(content)
    for item in content if isinstance(content, list | tuple) else [content]:
        if isinstance(item, str):
            yield from words(item)
        elif reader := reader_of(keyword(block := fields(item), "type")):
            yield from reader(block)
        elif item:
            warn_of_part(item)


def words(text: str) -> list[Text]:
    return [Text(text)] if text else []


def thoughts(text: str) -> list[Reasoning]:
    return [Reasoning(text)] if text else []


# The blocks that several shapes have

_TEXTS = frozenset({"text", "input_text", "output_text"})
_DEFAULT_MEDIA_TYPES = {
    **dict.fromkeys(["image", "image_url", "input_image", "computer_screenshot"], "image/*"),
    **dict.fromkeys(["audio", "input_audio"], "audio/*"),
    **dict.fromkeys(["video", "input_video"], "video/*"),
    **dict.fromkeys(["file", "input_file"], media_types.UNKNOWN),
}


@reads(*_TEXTS)
def read_text(block: Fields) -> list[Piece]:
    return [*words(string(block, "text")), *read_citations(block)]


def read_citations(owner: Fields) -> list[Attachment]:
    """The sources in Anthropic's `citations`, and in OpenAI's and LangChain's `annotations`."""
    notes = []
    for item in map(fields, listed(owner.get("citations") or owner.get("annotations"))):
        cited = fields(item.get("url_citation") or item.get("value") or item)
        title = string(cited, "title", "document_title", "filename")
        notes.append(source_note(title, string(cited, "url", "source"), string(cited, "cited_text")))
    return citations(notes) if notes else []


@reads("refusal")
def _read_refusal(block: Fields) -> list[Text]:
    return words(string(block, "refusal"))


@reads("thinking", "reasoning")
def _read_reasoning(block: Fields) -> list[Reasoning]:
    return thoughts(string(block, "thinking", "text", "reasoning"))


@reads(*_DEFAULT_MEDIA_TYPES)
def _read_media(block: Fields) -> list[Attachment]:
    return [attachment(block, _DEFAULT_MEDIA_TYPES[keyword(block, "type")])]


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
    return (is_text or is_media) and all(value is None or key in _BLOCK_KEYS for key, value in block.items())


def read_result(
    name: str, content: Any, key: str | None, *, is_error: bool = False, is_block: Callable[[object], bool] = is_block
) -> list[Part]:
    """A result, then the images and files in it. Text blocks become one text; a tool's own JSON stays JSON."""
    if not isinstance(content, list | tuple) or (content and not any(map(is_block, content))):
        return [ToolResult(name, "" if content is None else without_opaque(content), call_id=key, is_error=is_error)]
    values: list[Any] = []
    files: list[Part] = []
    for item in content:
        if not is_block(item):
            values.append(readable(item))
            continue
        for piece in read_content(item):
            if isinstance(piece, Text):
                values.append(piece.text)
            elif isinstance(piece, Attachment):
                files.append(piece)
    return [ToolResult(name, joined(values), call_id=key, is_error=is_error), *files]


def joined(values: list[Any]) -> str | list[Any]:
    """A result's items as one text, if all of them are text."""
    return "\n".join(values) if all(isinstance(value, str) for value in values) else values
