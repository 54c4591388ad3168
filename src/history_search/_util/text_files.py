"""Text files as people save them: UTF-8, 16 or 32, with or without a BOM, with any line ends."""

import codecs
import io
import stat
from pathlib import Path
from typing import TextIO

from ..errors import InvalidInput
from ..limits import MAX_FILE_BYTES

# UTF-32's BOM begins with UTF-16's, so it is tried first.
_BOMS = (
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
)

# Without a BOM: JSON begins with two ASCII characters, so the zero bytes among the first four tell.
_ZEROS = {"0001": "utf-32-be", "1000": "utf-32-le", "0101": "utf-16-be", "1010": "utf-16-le"}


def check_file(path: Path) -> None:
    """Refuse a path that is missing, is not a plain file or is past the size limit."""
    try:
        found = path.stat()
    except (FileNotFoundError, NotADirectoryError, ValueError):
        raise InvalidInput(f"{path} does not exist; check the path") from None
    except OSError as error:
        raise _unreadable(path, error) from None
    if stat.S_ISDIR(found.st_mode):
        raise InvalidInput(f"{path} is a folder; name a file in it")
    if not stat.S_ISREG(found.st_mode):
        raise InvalidInput(f"{path} is a pipe or a device; save the chat to a file and name that")
    if found.st_size > MAX_FILE_BYTES:
        raise InvalidInput(f"{path} is larger than the limit of {MAX_FILE_BYTES // 2**30} GiB; split it")


def open_text(path: Path, errors: str = "replace") -> TextIO:
    """Open a file for reading in the encoding that it has. `errors` is as for `open`."""
    check_file(path)
    try:
        raw = path.open("rb")
        start = raw.peek(4)[:4]
    except OSError as error:
        raise _unreadable(path, error) from None
    return io.TextIOWrapper(raw, _encoding(start), errors)


def _encoding(start: bytes) -> str:
    for boms, encoding in _BOMS:
        if start.startswith(boms):
            return encoding
    return _ZEROS.get("".join("1" if byte else "0" for byte in start), "utf-8-sig")


def _unreadable(path: Path, error: OSError) -> InvalidInput:
    return InvalidInput(f"cannot read {path}: {error.strerror}; check the path and its permissions")
