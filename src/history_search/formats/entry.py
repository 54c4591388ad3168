"""What each shape's reader returns: an `Entry`, and the attachments in it. A file's bytes are never kept."""

import re
from base64 import b64decode
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from pathlib import PurePosixPath
from typing import TypeAlias
from urllib.parse import unquote_to_bytes

from ..chat.messages import Attachment, Id, Part, Reasoning, Text, ToolResult
from .fields import Fields, fields, first, is_text, keyword, listed, moment, string, valid_id

PROVIDER = "provider"
"""The `author` of a summary that a provider's server wrote. Its model gets nothing from before such a summary."""

RESPONSES_API = "responses-api"
"""The `author` of OpenAI's compaction item.

It hides what precedes it if the server compacted on its own, and hides nothing in the output of `responses.compact`.
"""


@dataclass(frozen=True, slots=True)
class Compaction:
    """A summary among a message's parts. OpenAI's has no readable `text`, only an opaque `token`.

    `author` is None for a summary that the host wrote, and put in place of the messages that it stands for.
    """

    text: str = ""
    token: str = ""
    author: str | None = PROVIDER


Piece: TypeAlias = Part | Compaction


@dataclass(slots=True)
class Entry:
    """A message as the host has it: it may lack an id, and hold a summary among its parts."""

    role: str
    pieces: list[Piece]
    id: Id | None = None
    """The message's own id, which a converter keeps."""
    live_id: Id = ""
    """What tells it from an equal message, and is the same each time that the host shows it. Need not be unique."""
    author: str | None = None
    created_at: datetime | None = None
    is_ours: bool = False
    """Whether it was given as a `Message`, and so passes through whole."""
    unknown: str = ""
    """For a message that we can't read, the description of its shape."""
    is_hidden: bool = False
    """Whether the host notes that its model no longer gets this message."""


_ROLE_ALIASES = {"human": "user", "ai": "assistant", "model": "assistant", "function": "tool"}
_TIME_KEYS = ("created_at", "createdAt", "timestamp")
_HEADER_KEYS = frozenset({"name", "author", "metadata", *_TIME_KEYS})


def make_entry(source: Fields, pieces: list[Piece], role: str = "") -> Entry:
    """An entry with the role, id, author and time that `source` has under their usual keys."""
    role = role or keyword(source, "role")
    entry = Entry(_ROLE_ALIASES.get(role, role), pieces)
    if "id" in source:
        entry.id = valid_id(source["id"])
        entry.live_id = "" if entry.id is None else entry.id
    if not _HEADER_KEYS.isdisjoint(source):
        entry.author = None if entry.role == "tool" else string(source, "name", "author") or None
        entry.created_at = time_of(source) or time_of(fields(source.get("metadata")))
    if entry.role == "user" and ToolResult in map(type, pieces) and Text not in map(type, pieces):
        entry.role = "tool"  # Anthropic's, Gemini's and Bedrock's results come in the user's role.
    elif entry.role == "assistant" and len(pieces) > 2 and any(map(_is_citation, pieces)):
        entry.pieces = with_texts_joined(pieces)  # Providers split an answer wherever a citation begins or ends.
    return entry


def time_of(source: Fields) -> datetime | None:
    return moment(first(source, *_TIME_KEYS)) if source else None


def _is_citation(piece: Piece) -> bool:
    return isinstance(piece, Attachment) and piece.media_type == _NOTE_TYPE


def with_texts_joined(pieces: list[Piece]) -> list[Piece]:
    """Texts that only citations keep apart become one text, which those citations follow."""
    joined: list[Piece] = []
    for is_answer, run in groupby(pieces, lambda piece: isinstance(piece, Text) or _is_citation(piece)):
        found = list(run)
        if is_answer and len(texts := [piece.text for piece in found if isinstance(piece, Text)]) > 1:
            found = [Text("".join(texts)), *dict.fromkeys(filter(_is_citation, found))]
        joined += found
    return joined


def parts_of(pieces: Iterable[Piece]) -> list[Part]:
    return [piece for piece in pieces if not isinstance(piece, Compaction)]


def words(text: str) -> list[Piece]:
    return [Text(text)] if text else []


def thoughts(text: str) -> list[Piece]:
    return [Reasoning(text)] if text else []


def joined_text(blocks: object) -> str:
    return "\n".join(filter(None, (string(fields(block), "text") for block in listed(blocks))))


# Images, files and cited sources

UNKNOWN_TYPE = "application/octet-stream"
_NOTE_TYPE = "text/plain"

# Not the `mimetypes` module: it reads the machine's own tables, and a message must read the same everywhere.
TYPE_OF_EXTENSION = {
    **dict.fromkeys("txt log ini cfg conf rst tex py js ts java c h cpp cs go rs rb php sh sql".split(), "text/plain"),
    "csv": "text/csv",
    "html": "text/html",
    "json": "application/json",
    "jsonl": "application/jsonl",
    "md": "text/markdown",
    "pdf": "application/pdf",
    "toml": "application/toml",
    "tsv": "text/tab-separated-values",
    "xml": "application/xml",
    "yaml": "application/yaml",
    "yml": "application/yaml",
}

_LINK = re.compile(r"[a-z][a-z0-9]*://")
"""The start of `https://example.com/a.pdf` or `gs://bucket/a.pdf`."""

_CHARSET = re.compile(r";\s*charset=\"?([\w-]+)", re.IGNORECASE)
"""The end of `text/plain;charset=windows-1251`."""


def read_file(media_type: str, payload: object, *, name: str = "", default_type: str = UNKNOWN_TYPE) -> Attachment:
    """A file whose `payload` is bytes, base64, a data URI or a link. A link names any nameless file but an image."""
    header = ";base64"
    if isinstance(payload, str) and payload.startswith("data:"):
        header, _, payload = payload.removeprefix("data:").partition(",")
        media_type = media_type or header.partition(";")[0]
    elif isinstance(payload, str) and _LINK.match(payload):
        if not name and not (media_type or default_type).startswith("image/"):
            name = payload
        payload = None
    if payload and not media_type:
        media_type = TYPE_OF_EXTENSION.get(PurePosixPath(name).suffix[1:].lower(), "")
    text = _decoded(payload, media_type, header) if is_text(media_type) else ""
    return Attachment(media_type or default_type, name=name or None, text=text or None)


def _decoded(payload: object, media_type: str, header: str) -> str:
    """A file's text, or "" if its bytes are not in the charset that it declares. `header` is a data URI's."""
    charset = _CHARSET.search(f"{header};{media_type}")
    try:
        if isinstance(payload, str):
            # Pydantic writes bytes in the URL-safe alphabet. With `altchars`, both alphabets are read.
            payload = b64decode(payload, altchars=b"-_") if header.endswith(";base64") else unquote_to_bytes(payload)
        if isinstance(payload, bytes | bytearray):
            return payload.decode(charset[1] if charset else "utf-8").removeprefix("\ufeff")
    except (ValueError, LookupError):
        pass
    return ""


def attachment(block: Fields, default_type: str = UNKNOWN_TYPE) -> Attachment:
    """Read an image, file or document block. Providers put the same few facts under different keys."""
    source = fields(block.get("source") or block.get("file") or block.get("image_url") or block)
    media_type = string(source, "media_type", "mediaType", "mime_type", "mimeType", "contentType")
    name = string(block, "filename", "title", "name") or string(source, "filename")
    payload = first(source, "file_data", "data", "base64", "url", "file_url", "file_uri", "audio_url", "uri")
    file = read_file(media_type, payload, name=name, default_type=default_type)
    return with_text(file, string(block, "context"), file.text or "")


def with_text(file: Attachment, *texts: str) -> Attachment:
    """The file with these lines as its text."""
    return Attachment(file.media_type, name=file.name, text="\n".join(filter(None, texts)) or None)


def source_note(title: str, address: str, quote: str = "") -> Attachment:
    """A search result, or a source that an answer cites."""
    name = " ".join(filter(None, [title, address]))
    return Attachment(_NOTE_TYPE, name=name or None, text=quote or None)


def citations(notes: Iterable[Attachment]) -> list[Attachment]:
    """Each source once, less those that are only an id."""
    return [note for note in dict.fromkeys(notes) if note.name or note.text]
