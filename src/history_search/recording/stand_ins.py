"""Whether a changed message is the host's cleared or clipped copy of the original, or an edit that replaces it."""

import re

from .._util.encoding import shared_start
from ..chat.identity import PartKey, part_keys
from ..chat.messages import FORGOTTEN, Message
from .entries import Entry

_NOTICE = re.compile(
    r"\.\.\.|…|\b(?:clear|clipp|clamp|compact|dropp|elid|evict|omitt|offload|prun|remov|shorten|trimm|truncat)ed\b"
    r"|\b(?:очищен|обрезан|опущен|сокращ[её]н|скрыт|удал[её]н|усеч[её]н)",
    re.IGNORECASE,
)
_BRACKETED = re.compile(r"\[[^\[\]\d\"{]+\]|<[^<>]+>|\([^()]+\)|\{\}|null|")
_MAX_NOTICE_CHARS = 400


def stands_in(entry: Entry, original: Message, *, settled: bool) -> bool:
    """`settled`: the chat has gone on from the original, so a tool cannot have been run again in its place."""
    if original.role == FORGOTTEN:
        return settled or any(_NOTICE.search(key.content) for key in entry.keys)
    if entry.message.role != original.role:
        return False
    originals = part_keys(original)
    # Where the host has ids, a replacement is an edit unless it shows that it is not.
    trusted = settled and not entry.message.id
    if len(entry.keys) < len(originals) and not (settled or any(key.call_id for key in entry.keys)):
        return False
    remaining = iter(originals)
    return all(any(_replaces(key, old, trusted) for old in remaining) for key in entry.keys)


def _replaces(new: PartKey, old: PartKey, trusted: bool) -> bool:
    if (new.kind, new.call_id) != (old.kind, old.call_id):
        return False
    if new.content == old.content or (trusted and new.kind == "result"):
        return True
    start = len(shared_start(new.content, old.content))
    end = len(shared_start(new.content[start:][::-1], old.content[start:][::-1]))
    added = new.content[start : len(new.content) - end]
    if "redact" in added.lower():
        return False  # The original is exactly what must not be shown.
    if new.kind == "text":
        is_cut = len(new.content) < len(old.content) and _is_notice(added) and start + end > len(added) / 20
        return is_cut or _is_placeholder(new.content) or (trusted and not added and start + end < len(old.content) / 2)
    if new.kind == "call":
        return _is_notice(added) or (new.content.endswith(" {}") and start >= len(new.content) - 2)
    return not added or _is_notice(added) or _is_notice(new.content) or bool(_BRACKETED.fullmatch(new.content))


def _is_notice(text: str) -> bool:
    return len(text) <= _MAX_NOTICE_CHARS and _NOTICE.search(text) is not None


def _is_placeholder(text: str) -> bool:
    return _is_notice(text) and _BRACKETED.fullmatch(text) is not None
