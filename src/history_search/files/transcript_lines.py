"""The records of a transcript, plain or compressed, that its host may be writing at this moment."""

import io
import json
import logging
import re
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from ..errors import InvalidInput
from ..formats.values import Fields
from ..limits import MAX_FILE_BYTES, MAX_MESSAGE_BYTES, MAX_NESTING
from ..values import to_json
from .text import check_file, open_text

logger = logging.getLogger("history_search")

_ZSTD = b"\x28\xb5\x2f\xfd"
_CHUNK = 2**20
_LINES_NAMED = 10
_FIELD = re.compile(r'"(\w+)":\s*(null|true|false|"[\w-]*")')


def is_compressed(path: Path) -> bool:
    check_file(path)
    with path.open("rb") as file:
        return file.read(4) == _ZSTD


def first_records(path: Path, lines: int) -> Generator[Fields]:
    """Enough to tell what a file is, without parsing a long line whole."""
    with _open(path) as file:
        for _ in range(lines):
            line = file.readline(_CHUNK)
            if (record := _parse(line)) is not None:
                yield record
            elif len(line) == _CHUNK:
                yield _salvage(line)


def read_records(path: Path, end: int | None = None) -> Iterator[Fields]:
    """Each record, up to the byte offset `end`. A damaged line is logged, and only keeps its place in the chain."""
    damaged, offset, number = [], 0, 0
    with _open(path, whole=True) as file:
        while line := file.readline(MAX_MESSAGE_BYTES):
            number += 1
            if end is not None and (offset := offset + len(line.encode())) > end:
                break
            if (record := _parse(line)) is not None:
                yield record
            elif line[-1] != "\n" and len(line) < MAX_MESSAGE_BYTES:
                break  # The last line, still being written.
            elif not line.isspace():
                damaged.append(number)
                yield _salvage(line)
            while len(line) == MAX_MESSAGE_BYTES and line[-1] != "\n":
                line = file.readline(MAX_MESSAGE_BYTES)
    if damaged:
        named = ", ".join(map(str, damaged[:_LINES_NAMED]))
        more = f" and {len(damaged) - _LINES_NAMED:,} more" if len(damaged) > _LINES_NAMED else ""
        logger.warning(
            "%s: skipped %s %s%s: damaged, or past the limits of %d MiB and %d levels",
            *(path, "lines" if damaged[1:] else "line", named, more, MAX_MESSAGE_BYTES // 2**20, MAX_NESTING),
        )


def _parse(line: str) -> dict[str, Any] | None:
    try:
        record = json.loads(line)
        if line.count("{") + line.count("[") > MAX_NESTING:
            to_json(record)
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None


def _salvage(line: str) -> Fields:
    """The plain fields at the start of a record, which say what it was and what it followed."""
    head = line[1:1000].partition("{")[0] if line.startswith("{") else ""
    return {name: json.loads(value) for name, value in _FIELD.findall(head)}


@contextmanager
def _open(path: Path, *, whole: bool = False) -> Iterator[TextIO]:
    if not is_compressed(path):
        with open_text(path) as file:
            yield file
        return
    try:
        import zstandard
    except ImportError:
        raise InvalidInput(f"{path} is compressed; install history-search's `mcp` extra, or run `zstd -d`") from None

    def unpacked() -> Any:
        return zstandard.ZstdDecompressor().stream_reader(path.open("rb"), read_across_frames=True)

    try:
        if whole:  # Measured first, so that a file past the limit is refused before it fills the memory.
            with unpacked() as stream:
                if stream.seek(MAX_FILE_BYTES + 1) > MAX_FILE_BYTES:
                    raise InvalidInput(f"{path} unpacks to more than the limit of {MAX_FILE_BYTES / 2**30:g} GiB")
        with io.TextIOWrapper(io.BufferedReader(unpacked()), "utf-8-sig", "replace") as file:
            yield file
    except zstandard.ZstdError:
        raise InvalidInput(f"{path} is a damaged zstd file; restore it from a copy") from None
