"""Images and files. Their names and text are kept, never their bytes."""

from base64 import b64decode
from urllib.parse import unquote_to_bytes

from ..chat.messages import Attachment
from .fields import Fields, fields, listed, string

_TEXT_TYPES = ("text/", "application/json", "application/xml", "application/yaml", "application/x-yaml")


def attachment(block: Fields, default_type: str = "application/octet-stream") -> Attachment:
    """Read an image, file or document block. Hosts put the same few facts under different keys."""
    source = fields(block.get("source") or block.get("file") or block.get("image_url") or block)
    media_type = string(source, "media_type", "mediaType", "mimeType", "contentType")
    name = string(block, "filename", "title", "name") or string(source, "filename")
    payload = string(source, "file_data", "data", "url", "file_url")
    text = None
    if source.get("type") == "text":
        text = payload
    elif source.get("type") == "content":
        text = string(source, "content") or joined_text(source.get("content"))
    elif payload.startswith("data:"):
        header, _, body = payload[5:].partition(",")
        media_type = media_type or header.partition(";")[0]
        text = _decoded(media_type, body, base64=header.endswith(";base64"))
    elif payload.startswith(("http://", "https://")):
        name = name or ("" if (media_type or default_type).startswith("image/") else payload)
    else:
        text = _decoded(media_type, payload, base64=True)
    text = "\n".join(filter(None, [string(block, "context"), text]))
    return Attachment(media_type or default_type, name=name or None, text=text or None)


def joined_text(blocks: object) -> str:
    return "\n".join(filter(None, (string(fields(block), "text") for block in listed(blocks))))


def _decoded(media_type: str, body: str, *, base64: bool) -> str | None:
    if not media_type.startswith(_TEXT_TYPES):
        return None
    try:
        return (b64decode(body) if base64 else unquote_to_bytes(body)).decode("utf-8-sig", "replace")
    except ValueError:
        return None
