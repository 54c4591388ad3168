"""Strings and JSON values as bytes and back, with nothing lost: NUL and half a surrogate pair included."""

import json
from bisect import bisect_left
from typing import Any, AnyStr

from ..errors import InvalidInput
from ..limits import MAX_NESTING


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def from_bytes(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")


def shared_start(one: AnyStr, other: AnyStr) -> AnyStr:
    longest = min(len(one), len(other))
    return one[: bisect_left(range(longest), True, key=lambda at: one[: at + 1] != other[: at + 1])]


def to_json(value: Any, *, sort_keys: bool = False) -> str:
    """JSON text with no needless escapes. A date, a Decimal or another object becomes its `str`; bytes are blobs."""
    try:
        text = _encode(value)
        if text.count("[") + text.count("{") > MAX_NESTING and too_deep(value):
            raise RecursionError
        # Through a round trip, so that keys of mixed types can be sorted.
        return _encode_sorted(json.loads(text)) if sort_keys and text.count(":") > 1 else text
    except RecursionError:
        raise InvalidInput(f"a value is nested more than {MAX_NESTING} levels deep; pass it as text") from None
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"a value cannot be written as JSON ({error}); pass it as text") from None


def plain_value(value: Any) -> Any:
    """The value as it would be stored: only JSON's own types."""
    return value if isinstance(value, str) else json.loads(to_json(value))


def _plain(value: object) -> str:
    return "" if isinstance(value, bytes | bytearray | memoryview) else str(value)


_encode = json.JSONEncoder(ensure_ascii=False, default=_plain).encode
_encode_sorted = json.JSONEncoder(ensure_ascii=False, sort_keys=True).encode


def too_deep(*values: Any) -> bool:
    """Whether any of these is nested past the limit."""
    level = list(values)
    for _ in range(MAX_NESTING + 1):
        nests = [item for item in level if isinstance(item, dict | list | tuple)]
        if not nests:
            return False
        level = [inner for nest in nests for inner in (nest.values() if isinstance(nest, dict) else nest)]
    return True
