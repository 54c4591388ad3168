"""The records of a transcript, plain or compressed, that its host may be writing at this moment."""

import io
import json
import re
import stat
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from .._util.encoding import too_deep
from .._util.fast_bytes import count
from ..errors import InvalidInput
from ..formats.fields import Fields, logger
from ..limits import MAX_FILE_BYTES, MAX_ID_BYTES, MAX_MESSAGE_BYTES, MAX_NESTING

_decode = msgspec.json.Decoder().decode
_decode_start = json.JSONDecoder().raw_decode

_ZSTD = b"\x28\xb5\x2f\xfd"
_CHUNK = 2**20
_PACKED_CHUNK = 2**10  # Unpacks to 32 MiB at most.
_LINES_NAMED = 10

_PLAIN_FIELD = re.compile(r'"(\w+)":\s*(null|true|false|"[\w-]*")')
"""Such as "parentUuid":"9f2c-41" or "isSidechain":false."""

_GAP = re.compile(r"[\s\0\ufeff]*")
"""Between two records on a line. A crash can leave NULs there, and joining files a BOM."""

_OPENING = re.compile(r'\{"(?:parentUuid|timestamp|type)":')
"""How a record begins, and some of the objects inside one."""

_RECORD_KEYS = frozenset({"parentUuid", "sessionId", "session_id", "payload"})
"""A record has one of these."""

_OPENINGS_TRIED = 200
"""In search of the record that follows a cut one. Each try may read the rest of the line."""


class Damaged(dict[str, Any]):
    """The plain fields at the start of a record that can't be read. They say what it was and what it followed."""


def first_records(path: Path, lines: int, longest: int = _CHUNK) -> Generator[Fields]:
    """Enough to tell what a file is, without parsing a long line whole."""
    with _open(path) as read_line:
        for line in islice(iter(lambda: read_line(longest), b""), lines):
            yield from (it for it in parse_line(line) if len(line) >= longest or not isinstance(it, Damaged))


def read_records(path: Path, end: int = MAX_FILE_BYTES) -> Iterator[Fields]:
    """Each record, up to the byte offset `end`. A damaged one is logged, and only keeps its place in the chain."""
    damaged: set[int] = set()
    offset = number = 0
    with _open(path, whole=True) as read_line:
        while line := read_line(MAX_MESSAGE_BYTES):
            offset, number = offset + len(line), number + 1
            if offset > end:
                break
            records = parse_line(line)
            is_being_written = not line.endswith(b"\n") and len(line) < MAX_MESSAGE_BYTES
            for record in records:
                if type(record) is Damaged:
                    if is_being_written and record is records[-1]:
                        break
                    damaged.add(number)
                yield record
            if is_being_written:
                break
            while line and not line.endswith(b"\n"):  # Skip what is past the limit.
                line = read_line(MAX_MESSAGE_BYTES)
    if damaged:
        _warn_of_damage(path, sorted(damaged))


def parse_line(line: bytes) -> list[Fields]:
    """The records on a line: nearly always one."""
    try:
        record = _decode(line)
    except (msgspec.DecodeError, ValueError, RecursionError):  # In msgspec 0.19 the first is no ValueError.
        return list(_parse_slowly(line.decode("utf-8", "replace")))
    if isinstance(record, dict) and not _is_too_deep(record, line):
        return [record]
    return [_salvage(line[:1000].decode("utf-8", "replace"))]


def _parse_slowly(text: str) -> Iterator[Fields]:
    """msgspec is over twice as fast, but refuses a BOM, a stray byte, half a surrogate pair and a second record."""
    start = _skip_gap(text, 0)
    while start < len(text):
        if found := _record_at(text, start):
            record, start = found
            yield record
        else:
            yield _salvage(text[start : start + 1000])
            start = _next_record(text, start)


def _record_at(text: str, start: int) -> tuple[Fields, int] | None:
    """The whole record that begins here, and where the next one may begin."""
    try:
        record, end = _decode_start(text, start)
    except (ValueError, RecursionError):
        return None
    following = _skip_gap(text, end)
    is_nested = text.startswith((",", "]", "}"), following)
    if not isinstance(record, dict) or is_nested or _is_too_deep(record, text[start:end].encode()):
        return None
    return record, following


def _next_record(text: str, cut: int) -> int:
    """A host that was stopped in the middle of a record writes its next one on the same line."""
    for opening in islice(_OPENING.finditer(text, cut + 1), _OPENINGS_TRIED):
        found = _record_at(text, opening.start())
        if found and not _RECORD_KEYS.isdisjoint(found[0]):
            return opening.start()
    return len(text)


def _skip_gap(text: str, start: int) -> int:
    gap = _GAP.match(text, start)
    return gap.end() if gap else start


def _is_too_deep(record: Fields, source: bytes) -> bool:
    return count(source, b"{") + count(source, b"[") > MAX_NESTING and too_deep(record)


def _salvage(start: str) -> Damaged:
    head = start[1:].partition("{")[0] if start.startswith("{") else ""
    return Damaged((name, json.loads(value)) for name, value in _PLAIN_FIELD.findall(head))


def _warn_of_damage(path: Path, numbers: list[int]) -> None:
    lines = "line " if len(numbers) == 1 else "lines "
    lines += ", ".join(map(str, numbers[:_LINES_NAMED]))
    if len(numbers) > _LINES_NAMED:
        lines += f" and {len(numbers) - _LINES_NAMED:,} more"
    limits = f"{MAX_MESSAGE_BYTES // 2**20} MiB and {MAX_NESTING} levels"
    logger.warning("%s: skipped %s: damaged, or past the limits of %s", path, lines, limits)


def is_plain_id(id: str) -> bool:
    """Whether every store takes it. A message with another id is numbered, as `#12`, which no plain id looks like."""
    return id[:1].isalnum() and id.isascii() and id.isprintable() and len(id) <= MAX_ID_BYTES


# Opening a file


def open_file(path: Path) -> io.BufferedReader:
    """Open a chat file or a transcript. Refuse a path that is missing, is no plain file or is past the size limit."""
    try:
        found = path.stat()
        if stat.S_ISREG(found.st_mode) and found.st_size <= MAX_FILE_BYTES:
            return io.BufferedReader(io.FileIO(path), _CHUNK)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        raise InvalidInput(f"{path} does not exist; check the path") from None
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror}; check the path and its permissions") from None
    if stat.S_ISDIR(found.st_mode):
        raise InvalidInput(f"{path} is a folder; name a file in it")
    if not stat.S_ISREG(found.st_mode):
        raise InvalidInput(f"{path} is a pipe or a device; save the chat to a file and name that")
    raise InvalidInput(f"{path} is larger than the limit of {MAX_FILE_BYTES // 2**30} GiB; split it")


@contextmanager
def _open(path: Path, *, whole: bool = False) -> Iterator[Callable[[int], bytes]]:
    """Yields a function that reads the next line as UTF-8, up to a length."""
    with open_file(path) as file:
        if file.peek().startswith(_ZSTD):
            with _unpacked(path, file, whole) as stream:
                yield stream.readline
        elif (encoding := json.detect_encoding(file.peek())) in ("utf-16", "utf-32"):
            with io.TextIOWrapper(file, encoding, "replace") as text:
                yield lambda longest: text.readline(longest).encode()
        else:
            yield file.readline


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
