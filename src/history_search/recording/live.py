"""The list that a plain SDK loop sends, as `record` wants it: equal messages however they are spelled."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from hashlib import sha256
from itertools import groupby

from .._util.encoding import to_bytes, to_json
from ..chat.messages import SUMMARY, UNSEARCHED_ROLES, Message, Part, Reasoning, Text, ToolCall
from ..errors import InvalidInput
from ..formats.blocks import Compaction
from ..formats.compaction import last_cut
from ..formats.entries import Entry, read_entries


def translate(messages: Iterable[object], summary: str | None = None) -> tuple[list[Message], list[Message] | None]:
    """Return what the host holds and, if a provider's compaction hides some of that, what its model gets."""
    entries = read_entries(messages)
    if summary is not None and not isinstance(summary, str):
        raise InvalidInput(f"summary must be the summary's text, not a {type(summary).__name__}")
    if summary and summary.strip():
        _mark_summary(entries, summary)
    held = list(_messages(entries))
    if (cut := last_cut(entries)) is None:
        return held, None
    position, index = cut
    entry = entries[position]
    sent = list(_messages([replace(entry, pieces=entry.pieces[index:]), *entries[position + 1 :]]))
    return held, None if sent == held else sent


def _mark_summary(entries: list[Entry], summary: str) -> None:
    marker = Entry(None, SUMMARY, [Text(summary)])
    for position, entry in enumerate(entries):
        for index, piece in enumerate(entry.pieces):
            if isinstance(piece, Text | Compaction) and summary.strip() in piece.text:
                if isinstance(piece, Text):  # A provider's block is a marker already.
                    before, after = entry.pieces[:index], entry.pieces[index + 1 :]
                    entries[position : position + 1] = (
                        replace(entry, pieces=before),
                        marker,
                        replace(entry, pieces=after),
                    )
                return
    entries.insert(0, marker)


def _messages(entries: Iterable[Entry]) -> Iterator[Message]:
    """Ids and reasoning are left out, because providers strip them. A compaction splits its message in two."""
    has_replies = False
    for entry in entries:
        pieces = (piece for piece in entry.pieces if not isinstance(piece, Reasoning))
        for compaction, run in groupby(pieces, lambda piece: piece if isinstance(piece, Compaction) else None):
            if not isinstance(compaction, Compaction):
                has_replies |= entry.role != "user" and entry.role not in UNSEARCHED_ROLES
                yield entry.message("", [_respelled(part) for part in run if not isinstance(part, Compaction)])
            elif not has_replies:  # After replies, the list is whole: a marker would claim that something is missing.
                token = compaction.token and sha256(to_bytes(compaction.token)).hexdigest()
                yield Message(token, SUMMARY, compaction.text)


def _respelled(part: Part) -> Part:
    """Arguments as data, so that their spacing and escapes do not count."""
    if not isinstance(part, ToolCall) or not isinstance(part.arguments, str):
        return part
    try:
        arguments = json.loads(part.arguments, parse_float=_number, parse_constant=str)
        to_json(arguments)  # What is too deep to store as data stays text.
    except (ValueError, RecursionError):
        return part
    return replace(part, arguments=arguments) if isinstance(arguments, dict) else part


def _number(text: str) -> float | str:
    """A float would turn version 3.10 into 3.1, and a search for it would miss."""
    return float(text) if repr(float(text)) == text else text
