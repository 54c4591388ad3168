"""The records of a transcript, plain or compressed, that its host may be writing at this moment."""

import io
import json
import logging
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from .._util.encoding import to_json
from .._util.fast_bytes import count
from .._util.text_files import open_text
from ..errors import InvalidInput
from ..formats.fields import Fields
from ..limits import MAX_FILE_BYTES, MAX_MESSAGE_BYTES, MAX_NESTING

logger = logging.getLogger("history_search")

_decode = msgspec.json.Decoder().decode

_ZSTD = b"\x28\xb5\x2f\xfd"
_CHUNK = 2**20
_PACKED_CHUNK = 2**10  # Unpacks to 32 MiB at most.
_LINES_NAMED = 10
_FIELD = re.compile(rb'"(\w+)":\s*(null|true|false|"[\w-]*")')


def first_records(path: Path, lines: int, longest: int = _CHUNK) -> Generator[Fields]:
    """Enough to tell what a file is, without parsing a long line whole."""
    with _open(path) as read_line:
        for _ in range(lines):
            if not (line := read_line(longest)):
                return
            if (record := _parse(line)) is not None:
                yield record
            elif len(line) >= longest:
                yield _salvage(line)


def read_records(path: Path, end: int = MAX_FILE_BYTES) -> Iterator[Fields]:
    """Each record, up to the byte offset `end`. A damaged line is logged, and only keeps its place in the chain."""
    damaged, offset, number = [], 0, 0
    with _open(path, whole=True) as read_line:
        while (line := read_line(MAX_MESSAGE_BYTES)) and (offset := offset + len(line)) <= end:
            number += 1
            if (record := _parse(line)) is not None:
                yield record
            elif not line.endswith(b"\n") and len(line) < MAX_MESSAGE_BYTES:
                break  # The last line, still being written.
            elif not line.isspace():
                damaged.append(number)
                yield _salvage(line)
            while len(line) >= MAX_MESSAGE_BYTES and not line.endswith(b"\n"):
                line = read_line(MAX_MESSAGE_BYTES)
    if damaged:
        named = ", ".join(map(str, damaged[:_LINES_NAMED]))
        more = f" and {len(damaged) - _LINES_NAMED:,} more" if len(damaged) > _LINES_NAMED else ""
        logger.warning(
            "%s: skipped %s %s%s: damaged, or past the limits of %d MiB and %d levels",
            *(path, "lines" if damaged[1:] else "line", named, more, MAX_MESSAGE_BYTES // 2**20, MAX_NESTING),
        )


def _parse(line: bytes) -> dict[str, Any] | None:
    if line.isspace():
        return None
    try:
        try:
            record = _decode(line)
        except ValueError:  # It is over twice as fast, but refuses a BOM, a stray byte and half a surrogate pair.
            record = json.loads(line.decode("utf-8-sig", "replace"))
        if count(line, b"{") + count(line, b"[") > MAX_NESTING:
            to_json(record)  # Refuses what is nested too deep.
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None


def _salvage(line: bytes) -> Fields:
    """The plain fields at the start of a record, which say what it was and what it followed."""
    head = line[1:1000].partition(b"{")[0] if line.startswith(b"{") else b""
    return {name.decode(): json.loads(value) for name, value in _FIELD.findall(head)}


@contextmanager
def _open(path: Path, *, whole: bool = False) -> Iterator[Callable[[int], bytes]]:
    """Yields a function that reads the next line as UTF-8, up to a length."""
    with open_text(path) as text, io.BufferedReader(io.FileIO(path), _CHUNK) as file:
        if file.peek().startswith(_ZSTD):
            with _unpacked(path, file, whole) as stream:
                yield stream.readline
        else:
            yield file.readline if text.encoding.startswith("utf-8") else lambda most: text.readline(most).encode()


@contextmanager
def _unpacked(path: Path, file: BinaryIO, whole: bool) -> Iterator[BinaryIO]:
    try:
        import zstandard
    except ImportError:
        raise InvalidInput(f"{path} is compressed; run `pip install 'history-search[mcp]'` to read it") from None

    try:
        if whole:
            _check_packed(path, zstandard.ZstdDecompressor())
        stream: Any = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
        yield io.BufferedReader(stream)
    except (zstandard.ZstdError, EOFError):
        raise InvalidInput(f"{path} is a damaged zstd file; restore it from a copy") from None


def _check_packed(path: Path, decompressor: Any) -> None:
    """A first pass: it refuses a file past the limit before that fills the memory, and sees one that was cut short."""
    size, frame = 0, decompressor.decompressobj()
    with path.open("rb") as file:
        while data := frame.unused_data or file.read(_PACKED_CHUNK):
            if frame.eof:
                frame = decompressor.decompressobj()
            if (size := size + len(frame.decompress(data))) > MAX_FILE_BYTES:
                raise InvalidInput(f"{path} unpacks to more than the limit of {MAX_FILE_BYTES // 2**30} GiB; split it")
    if not frame.eof:
        raise EOFError
