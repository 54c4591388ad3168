"""`sent=`: a message that the model got in another form than the host holds it."""

from collections.abc import Sequence
from dataclasses import replace

from ..chat.messages import Message
from . import changes
from .entries import Entry


def reconcile(held: Sequence[Entry], sent: Sequence[Entry]) -> tuple[list[Entry], list[Message]]:
    """Return the entries to record, and the model's view.

    A message that was masked on its way to the model is recorded masked, or the search would undo the mask. One that
    only gained text, such as a reminder, is in view. Any other change leaves the original hidden.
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

    for index in reversed(range(len(sent))):
        copy = sent[index]
        if copy.digest in held_digests or copy.is_summary:
            continue
        candidates = unsent.get(_kind(copy), [])
        for at in candidates:
            original = held[at]
            if copy.host_id and original.host_id and copy.host_id != original.host_id:
                continue
            if _is_extended(copy, original):
                view[index] = original.message
            elif _is_masked(copy, original):
                masked = replace(original.message, parts=copy.message.parts)
                entries[at] = replace(original, message=masked, is_masked=True)
            elif not changes.is_shortened(copy.keys, original.keys, was_answered=True):
                continue
            candidates.remove(at)
            break
    return entries, view


def _kind(entry: Entry) -> tuple[str, ...]:
    return entry.message.role, *(key.call_id for key in entry.keys if key.call_id)


def _is_named_alike(copy: Entry, original: Entry) -> bool:
    """Whether an id says that these two are one message."""
    return bool(copy.host_id and original.host_id) or any(key.call_id for key in copy.keys)


def _is_extended(copy: Entry, original: Entry) -> bool:
    if len(copy.keys) != len(original.keys):
        return False  # A part that was added leaves the others as they were.
    pairs = [(new.content, old.content) for new, old in zip(copy.keys, original.keys, strict=True)]
    if _is_named_alike(copy, original):
        return all(old in new for new, old in pairs)
    return all(new.startswith(f"{old}\n") or new.endswith(f"\n{old}") for new, old in pairs)


def _is_masked(copy: Entry, original: Entry) -> bool:
    if changes.is_shortened(copy.keys, original.keys, was_answered=True):
        return False
    is_named_alike = _is_named_alike(copy, original)
    if is_named_alike and changes.speaks_of_masking(copy.keys):
        return True
    if changes.is_masked(copy.keys, original.keys):
        return not changes.is_stub(copy.keys)
    return is_named_alike and changes.resembles(copy.keys, original.keys)
