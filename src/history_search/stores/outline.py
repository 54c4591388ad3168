"""What a stored list of parts holds, read without building its texts: several times quicker than the whole message."""

from collections.abc import Hashable

import msgspec


class _Part(msgspec.Struct):
    type: str
    name: str | None = None
    text: msgspec.Raw = msgspec.Raw()


_decode = msgspec.json.Decoder(list[_Part]).decode
_EMPTY_TEXT = len(b'""')


def outline(body: bytes) -> Hashable:
    """Equal for two bodies only if their parts have the same types and names, and the same ones have text."""
    try:
        return tuple([(part.type, part.name, len(part.text) > _EMPTY_TEXT) for part in _decode(body)])
    except (msgspec.DecodeError, UnicodeError):  # It holds NaN or half a surrogate pair, or is damaged.
        return object()
