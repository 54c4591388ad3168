"""`sent=`: a message that the model got in another form than the host holds it."""

from collections.abc import Sequence
from dataclasses import replace

from ..chat.messages import Message
from . import changes
from .entries import Entry


def reconcile(held: Sequence[Entry], sent: Sequence[Entry]) -> tuple[list[Entry], list[Message]]:
    """Return the entries to record, and the model's view.

    A message that only gained text on its way to the model, such as a reminder, is in view. One that was cut short is
    hidden. One that was changed in any other way is recorded as it was sent, or the search would undo a mask.
    """
    entries = list(held)
    view = [entry.message for entry in sent]
    held_digests = {entry.digest for entry in held}
    sent_digests = {entry.digest for entry in sent}
    # The newest come first, since a window keeps those.
    unsent: dict[tuple[str, ...], list[int]] = {}
    for at in reversed(range(len(held))):
        if held[at].digest not in sent_digests:
            unsent.setdefault(_kind(held[at]), []).append(at)

    # What follows the last held message, such as the model's response, is a form of none.
    ends = [index for index, entry in enumerate(sent) if entry.digest == _digest_at(held, len(held) - 1)]
    for index in reversed(range(max(ends, default=len(sent)))):
        copy = sent[index]
        if copy.digest in held_digests or copy.is_summary:
            continue
        candidates = unsent.get(_kind(copy), [])
        source = next((at for at in candidates if _is_a_form_of(sent, index, held, at)), None)
        if source is None:
            continue
        candidates.remove(source)
        original = held[source]
        if _is_extended(copy, original):
            view[index] = original.message
        elif not _is_cut_short(copy, original):
            masked = replace(original.message, parts=copy.message.parts)
            entries[source] = replace(original, message=masked, is_masked=True)
    return entries, view


def _kind(entry: Entry) -> tuple[str, ...]:
    return entry.message.role, *(key.call_id for key in entry.keys if key.call_id)


def _is_a_form_of(sent: Sequence[Entry], index: int, held: Sequence[Entry], at: int) -> bool:
    """Whether `sent[index]` was made from `held[at]`, which has its role and call ids."""
    copy, original = sent[index], held[at]
    if any(key.call_id for key in copy.keys):
        return True
    if copy.host_id and original.host_id:
        return copy.host_id == original.host_id
    has_same_before = _digest_at(sent, index - 1) == _digest_at(held, at - 1)
    has_same_after = _digest_at(sent, index + 1) == _digest_at(held, at + 1)
    if has_same_before and has_same_after and len(sent) > 1:
        return True
    is_in_its_place = has_same_before or has_same_after or len(sent) - index == len(held) - at
    if is_in_its_place and (changes.resembles(copy.keys, original.keys) or _is_extended(copy, original)):
        return True
    return changes.is_masked(copy.keys, original.keys)


def _digest_at(entries: Sequence[Entry], at: int) -> int | None:
    return entries[at].digest if 0 <= at < len(entries) else None


def _is_extended(copy: Entry, original: Entry) -> bool:
    return all(any(old.content in new.content for new in copy.keys) for old in original.keys)


def _is_cut_short(copy: Entry, original: Entry) -> bool:
    """The host still holds the original, so any bracketed placeholder counts too, and a clip with no notice."""
    if changes.is_shortened(copy.keys, original.keys, was_answered=True):
        return True
    if changes.speaks_of_masking(copy.keys):
        return False
    remaining = {key.content for key in copy.keys} - {key.content for key in original.keys}
    is_result = any(key.kind == "result" for key in copy.keys)
    return all(
        (is_result and changes.is_bracketed(text))
        or any(changes.is_start_or_end(text, old.content) for old in original.keys)
        for text in remaining
    )
