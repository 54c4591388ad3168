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
_decode_start = json.JSONDecoder().raw_decode

_ZSTD = b"\x28\xb5\x2f\xfd"
_CHUNK = 2**20
_PACKED_CHUNK = 2**10  # Unpacks to 32 MiB at most.
_LINES_NAMED = 10

_PLAIN_FIELD = re.compile(rb'"(\w+)":\s*(null|true|false|"[\w-]*")')
"""Such as "parentUuid":"9f2c-41" or "isSidechain":false."""

_GAP = re.compile(r"[\s\0\ufeff]*")
"""Between two records on a line. A crash can leave NULs there, and joining files a BOM."""


def first_records(path: Path, lines: int, longest: int = _CHUNK) -> Generator[Fields]:
    """Enough to tell what a file is, without parsing a long line whole."""
    with _open(path) as read_line:
        for _ in range(lines):
            if not (line := read_line(longest)):
                return
            records, rest = parse_line(line)
            yield from records
            if len(line) >= longest:
                yield _salvage(rest)


def read_records(path: Path, end: int = MAX_FILE_BYTES) -> Iterator[Fields]:
    """Each record, up to the byte offset `end`. A damaged one is logged, and only keeps its place in the chain."""
    damaged, offset, number = [], 0, 0
    with _open(path, whole=True) as read_line:
        while line := read_line(MAX_MESSAGE_BYTES):
            offset, number = offset + len(line), number + 1
            if offset > end:
                break
            records, rest = parse_line(line)
            yield from records
            if not rest:
                continue
            if not line.endswith(b"\n") and len(line) < MAX_MESSAGE_BYTES:
                break  # The last line, still being written.
            damaged.append(number)
            yield _salvage(rest)
            while line and not line.endswith(b"\n"):  # Skip what is past the limit.
                line = read_line(MAX_MESSAGE_BYTES)
    if damaged:
        _warn_of_damage(path, damaged)


def parse_line(line: bytes) -> tuple[list[Fields], bytes]:
    """The records on a line, and the rest of it from where it cannot be read. Nearly always one record and no rest."""
    try:
        record = _decode(line)
    except (msgspec.DecodeError, ValueError, RecursionError):  # In msgspec 0.19 the first is no ValueError.
        return _parse_slowly(line)
    if isinstance(record, dict) and not _is_too_deep(record, line):
        return [record], b""
    return [], line


def _parse_slowly(line: bytes) -> tuple[list[Fields], bytes]:
    """msgspec is over twice as fast, but refuses a BOM, a stray byte, half a surrogate pair and a second record."""
    text = line.decode("utf-8", "replace")
    records: list[Fields] = []
    start = _skip_gap(text, 0)
    while text.startswith("{", start):
        try:
            record, end = _decode_start(text, start)
        except (ValueError, RecursionError):
            break
        following = _skip_gap(text, end)
        is_in_a_list = text.startswith((",", "]"), following)  # Then this file is no JSON Lines at all.
        if is_in_a_list or _is_too_deep(record, text[start:end].encode()):
            break
        records.append(record)
        start = following
    return records, text[start:].encode()


def _skip_gap(text: str, start: int) -> int:
    gap = _GAP.match(text, start)
    return gap.end() if gap else start


def _is_too_deep(record: Fields, source: bytes) -> bool:
    if count(source, b"{") + count(source, b"[") <= MAX_NESTING:
        return False
    try:
        to_json(record)
    except InvalidInput:
        return True
    return False


def _salvage(line: bytes) -> Fields:
    """The plain fields at the start of a record, which say what it was and what it followed."""
    if not line.startswith(b"{"):
        return {}
    head = line[1:1000].partition(b"{")[0]
    return {name.decode(): json.loads(value) for name, value in _PLAIN_FIELD.findall(head)}


def _warn_of_damage(path: Path, numbers: list[int]) -> None:
    lines = "line " if len(numbers) == 1 else "lines "
    lines += ", ".join(map(str, numbers[:_LINES_NAMED]))
    if len(numbers) > _LINES_NAMED:
        lines += f" and {len(numbers) - _LINES_NAMED:,} more"
    limits = f"{MAX_MESSAGE_BYTES // 2**20} MiB and {MAX_NESTING} levels"
    logger.warning("%s: skipped %s: damaged, or past the limits of %s", path, lines, limits)


@contextmanager
def _open(path: Path, *, whole: bool = False) -> Iterator[Callable[[int], bytes]]:
    """Yields a function that reads the next line as UTF-8, up to a length."""
    with open_text(path) as text, io.BufferedReader(io.FileIO(path), _CHUNK) as file:
        if file.peek().startswith(_ZSTD):
            with _unpacked(path, file, whole) as stream:
                yield stream.readline
        elif text.encoding.startswith("utf-8"):
            yield file.readline
        else:
            yield lambda longest: text.readline(longest).encode()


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
            size += len(frame.decompress(data))
            if size > MAX_FILE_BYTES:
                raise InvalidInput(f"{path} unpacks to more than the limit of {MAX_FILE_BYTES // 2**30} GiB; split it")
    if not frame.eof:
        raise EOFError
