"""Methods of `bytes` as functions: StringZilla's, or the slower built-in ones on a Python that it has no wheel for."""

from collections.abc import Callable
from typing import Any

try:
    import stringzilla

    _methods: Any = stringzilla
except ImportError:
    _methods = bytes

count: Callable[[bytes, bytes], int] = _methods.count
find: Callable[..., int] = _methods.find
translate: Callable[[bytes, bytes], bytes] = _methods.translate
