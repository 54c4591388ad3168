"""Data that no model reads as text, and that is never stored: encrypted state, and the bytes of files."""

import re
from typing import Any

from ..limits import MAX_NESTING
from .media_types import is_text

_ENCRYPTED_KEYS = frozenset(
    {"encrypted_content", "encrypted_index", "encrypted_stdout", "thought_signature"}
    | {"encryptedContent", "encryptedIndex", "encryptedStdout", "thoughtSignature"}
)
_PAYLOAD_KEYS = frozenset({"data", "base64", "blob", "bytes", "content"})
_MEDIA_TYPE_KEYS = ("media_type", "mediaType", "mime_type", "mimeType")

_DATA_URI = re.compile(r"data:[\w.+/;=-]*;base64,[\w+/=-]*")
"""Matches `data:image/png;base64,iVBORw0K`."""

_BASE64 = re.compile(r"[A-Za-z0-9+/_\r\n-]*=*")
"""Matches `iVBORw0KGgo=`, in either alphabet, and no sentence."""


def without_opaque(value: Any, depth: int = 0) -> Any:
    """A JSON value less its opaque data. All else stays, since a tool's own data may have any keys."""
    if isinstance(value, str):
        return "" if value.startswith("data:") and _DATA_URI.fullmatch(value) else value
    if depth > MAX_NESTING:
        return value
    if isinstance(value, list):
        return [without_opaque(item, depth + 1) for item in value]
    if isinstance(value, dict):
        return {key: without_opaque(item, depth + 1) for key, item in value.items() if not _is_opaque(value, key)}
    return value


def _is_opaque(owner: dict[Any, Any], key: object) -> bool:
    if key in _ENCRYPTED_KEYS:
        return True
    if key not in _PAYLOAD_KEYS or not isinstance(owner[key], str):
        return False
    return _describes_bytes(owner) and _BASE64.fullmatch(owner[key]) is not None


def _describes_bytes(owner: dict[Any, Any]) -> bool:
    if owner.get("__bytes_encoded__") is True:  # Bytes as Strands saves them.
        return True
    if owner.get("file_type") in ("image", "pdf"):  # What Anthropic's text editor viewed.
        return True
    # For example MCP's image: {"type": "image", "mimeType": "image/png", "data": "iVBORw0K"}.
    media_types = (owner.get(name) for name in _MEDIA_TYPE_KEYS)
    return any(isinstance(media_type, str) and not is_text(media_type) for media_type in media_types)
