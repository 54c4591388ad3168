"""Images, files and cited sources. Their names and text are kept, never their bytes."""

import re
from base64 import b64decode
from collections.abc import Iterable
from urllib.parse import unquote_to_bytes

from ..chat.messages import Attachment
from . import media_types
from .fields import Fields, fields, first, listed, string

_LINK = re.compile(r"[a-z][a-z0-9]*://")
"""The start of `https://example.com/a.pdf` or `gs://bucket/a.pdf`."""


def read_file(
    media_type: str, payload: object, *, name: str = "", default_type: str = media_types.UNKNOWN
) -> Attachment:
    """A file whose `payload` is bytes, base64, a data URI or a link. A link names any nameless file but an image."""
    is_base64 = True
    if isinstance(payload, str) and payload.startswith("data:"):
        header, _, payload = payload.removeprefix("data:").partition(",")
        media_type = media_type or header.partition(";")[0]
        is_base64 = header.endswith(";base64")
    elif isinstance(payload, str) and _LINK.match(payload):
        if not name and not (media_type or default_type).startswith("image/"):
            name = payload
        payload = None
    if payload and not media_type:
        media_type = media_types.of_file_name(name)
    text = _decoded(payload, is_base64) if media_types.is_text(media_type) else ""
    return Attachment(media_type or default_type, name=name or None, text=text or None)


def attachment(block: Fields, default_type: str = media_types.UNKNOWN) -> Attachment:
    """Read an image, file or document block. Providers put the same few facts under different keys."""
    source = fields(block.get("source") or block.get("file") or block.get("image_url") or block)
    media_type = string(source, "media_type", "mediaType", "mime_type", "mimeType", "contentType")
    name = string(block, "filename", "title", "name") or string(source, "filename")
    payload = first(source, "file_data", "data", "base64", "url", "file_url", "file_uri", "audio_url")
    file = read_file(media_type, payload, name=name, default_type=default_type)
    return with_text(file, string(block, "context"), file.text or "")


def with_text(file: Attachment, *texts: str) -> Attachment:
    """The file with these lines as its text."""
    return Attachment(file.media_type, name=file.name, text="\n".join(filter(None, texts)) or None)


def source_note(title: str, address: str, quote: str = "") -> Attachment:
    """A search result, or a source that an answer cites."""
    name = " ".join(filter(None, [title, address]))
    return Attachment("text/plain", name=name or None, text=quote or None)


def citations(notes: Iterable[Attachment]) -> list[Attachment]:
    """Each source once, less those that are only an id."""
    return [note for note in dict.fromkeys(notes) if note.name or note.text]


def joined_text(blocks: object) -> str:
    return "\n".join(filter(None, (string(fields(block), "text") for block in listed(blocks))))


def _decoded(payload: object, is_base64: bool) -> str:
    try:
        if isinstance(payload, str):
            # Pydantic writes bytes in the URL-safe alphabet. With `altchars`, both alphabets are read.
            payload = b64decode(payload, altchars=b"-_") if is_base64 else unquote_to_bytes(payload)
    except ValueError:
        return ""
    return payload.decode("utf-8-sig", "replace") if isinstance(payload, bytes | bytearray) else ""
