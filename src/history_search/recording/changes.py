"""What a message that changed after the model got it is to its original: shortened, or replaced."""

import re
from collections.abc import Iterator
from dataclasses import replace

from .._util.encoding import shared_start
from ..chat.identity import PartKey, part_key, part_keys
from ..chat.messages import Message, Part
from ..stores.turns import ALL_PARTS, shared_length

# The only rule that reads words: "[REDACTED]", "[removed]", "<EMAIL_1>", "****", "XXXX".
_MASK = re.compile(
    r"""[\[<(]\ ?(?: removed | hidden | masked | blocked | filtered | censored | secret
        | (?:удал[её]н|скрыт)\w* )\ ?[\]>)]
      | [\[<(] [^\[\]<>()\n]{0,40} (?: redact | sensitive | withheld | confidential | \bPII | секрет )
        [^\[\]<>()\n]{0,40} [\]>)]
      | [\[<] (?:[a-z]+_)? (?: email | phone | card | ssn | iban | name | person | address | password ) (?:_\w+)? [\]>]
      | (?-i: \bREDACTED\b | XXXX+ ) | [*•█]{4,} | \A\*\*\*\Z""",
    re.IGNORECASE | re.VERBOSE,
)

_ALIKE = 0.5
"""The least `likeness` of two messages that have any."""

_LONG_STRETCH = 60
"""Characters. Less than this may be a single value, such as a key or an address, that was masked."""

_SHORT_NOTE = 200
"""Characters. A longer note, or a placeholder that is longer than what it replaces, is a new version."""

_LEAST_KEPT = 16
"""Characters. Two unrelated texts may well share fewer at their ends."""


def after_change(got: Message, now: Message, *, in_request: bool = True) -> Message:
    """What is searchable of a message that the model got as `got`, and that is now `now`.

    That is `got` itself if it was only shortened. Otherwise it is `now`, with the originals of its shortened parts.
    `in_request`: the host still holds the message as it was, and only sends it so.
    """
    parts: list[Part] = []
    is_replaced = False
    for old, new in _paired_parts(got, now):
        old_key = part_key(old) if old else None
        new_key = part_key(new) if new else None
        if old is not None and (old_key is None or _is_part_shortened(old_key, new_key, in_request)):
            parts.append(old)
        else:
            parts += [new] if new else []
            is_replaced = True
    return replace(got, parts=tuple(parts)) if is_replaced else got


def is_shortened(got: Message, held: Message) -> bool:
    """Whether the host's own list holds no more than a shortened copy."""
    return after_change(got, held, in_request=False) is got


def is_copy(old: Message, new: Message) -> bool:
    """Whether the new one is plainly the old one, shortened."""
    kept = sum(_shared_ends(_text(old), _text(new)))
    is_mostly_old = kept >= _LEAST_KEPT and 2 * kept >= len(_text(new))
    return is_mostly_old and is_much_shorter(old, new) and is_shortened(old, new)


def seen_parts(stored: Message, sent: Message) -> int:
    """As bits, the parts of the stored message that the model sees whole in the sent one."""
    sent_keys = part_keys(sent)
    seen = 0
    is_whole = True
    for at, key in enumerate(map(part_key, stored.parts)):
        if key and any(other.kind == key.kind and _holds(other, key) for other in sent_keys):
            seen |= 1 << at
        elif key:
            is_whole = False
    return ALL_PARTS if is_whole else seen


def only_adds_to(held: Message, form: Message) -> bool:
    """Whether this form has all that is held, perhaps with more, such as a reminder that a hook adds."""
    return seen_parts(held, form) == ALL_PARTS


def is_much_shorter(old: Message, new: Message) -> bool:
    length = len(_text(old))
    return length >= _LONG_STRETCH and 2 * len(_text(new)) <= length


def is_nearly_same(old: Message, new: Message) -> bool:
    """Whether a long text has changed in one short stretch."""
    old_text, new_text = _text(old), _text(new)
    kept = sum(_shared_ends(old_text, new_text))
    return kept >= _SHORT_NOTE and len(old_text) - kept < _LONG_STRETCH


def is_one_word(message: Message) -> bool:
    return len(_text(message).split()) == 1


def has_mask(message: Message) -> bool:
    return _MASK.search(_text(message)) is not None


def kept_ends(old: Message, new: Message) -> float:
    """From 0 to 1: how much of the old one's start and end the new one has."""
    kept = sum(_shared_ends(_text(old), _text(new)))
    return kept / (kept + _LEAST_KEPT)


def is_masked(old: Message, new: Message) -> bool:
    """Whether the new one is the old one with plain masks in it: "card [removed] ok" of "card 4111 ok"."""
    old_text, new_text = _text(old), _text(new)
    if not _has_new_mask(old_text, new_text):
        return False
    first, *middle, last = _MASK.split(new_text)
    at = len(first)
    for piece in middle:
        at = old_text.find(piece, at)
        if at < 0:
            return False
        at += len(piece)
    return old_text.startswith(first) and old_text.endswith(last)


def likeness(old: Message, new: Message) -> float:
    """From 0 to 1: how sure it is that the new one is a version of the old one, by their text alone."""
    if is_masked(old, new):
        return 1.0
    if set(part_keys(old)) & set(part_keys(new)):
        return 0.9
    old_text, new_text = _text(old), _text(new)
    if len(old_text) >= 8 and new_text.startswith(old_text):
        return 0.9
    old_words, new_words = old_text.split(), new_text.split()
    shared, counts = len(set(old_words) & set(new_words)), (len(set(old_words)), len(set(new_words)))
    start, end = _shared_ends(old_text, new_text)
    # A summary may use the words of a message that it stands for, but it does not begin or end as that one does.
    kept = shared_length(old_words, new_words) + shared_length(old_words[::-1], new_words[::-1])
    is_alike = (
        (kept > 0 and (2 * kept >= min(len(old_words), len(new_words)) or 2 * shared > max(counts)))
        or start >= _LEAST_KEPT
        or 2 * end >= max(len(old_text), len(new_text), 2 * _LEAST_KEPT)
    )
    return _ALIKE + 0.1 * shared / max(counts) + 0.3 * (start + end) / max(len(new_text), 1) if is_alike else 0.0


def _shared_ends(one: str, other: str) -> tuple[int, int]:
    """How many characters they share at their start, and how many more at their end."""
    start = len(shared_start(one, other))
    return start, len(shared_start(one[start:][::-1], other[start:][::-1]))


def _holds(sent: PartKey, stored: PartKey) -> bool:
    return stored.content in sent.content if stored.content else sent.call_id == stored.call_id


def _text(message: Message) -> str:
    return "\n".join(key.content for key in part_keys(message))


def _paired_parts(old: Message, new: Message) -> Iterator[tuple[Part | None, Part | None]]:
    """Each old part with its new form or None, and then each new part that is a form of none."""
    unpaired = {at: key for at, part in enumerate(new.parts) if (key := part_key(part))}
    old_keys = dict(enumerate(map(part_key, old.parts)))
    pairs: dict[int, int] = {}
    # Equal parts first, then those of one kind and call, then a text that stands for a file.
    for pass_number in range(3):
        for at, key in old_keys.items():
            if key is None or at in pairs:
                continue
            for other_at, other in unpaired.items():
                tests = (key == other, key[:2] == other[:2], (key.kind, other.kind) == ("file", "text"))
                if tests[pass_number]:
                    pairs[at] = other_at
                    del unpaired[other_at]
                    break
    for at, part in enumerate(old.parts):
        yield part, new.parts[pairs[at]] if at in pairs else None
    # Beside a part that is gone, a new text is its placeholder.
    if all(at in pairs for at, key in old_keys.items() if key and key.kind != "text"):
        yield from ((None, new.parts[at]) for at in unpaired)


def _is_part_shortened(old: PartKey, new: PartKey | None, in_request: bool) -> bool:
    """An unchanged part counts too."""
    if new is None:
        return in_request or old.kind != "text"
    if new.content == old.content:
        return True
    if _has_new_mask(old.content, new.content) or _MASK.fullmatch(_value(old).strip('"}')):
        return False
    start, end = _shared_ends(old.content, new.content)
    cut, note = old.content[start : len(old.content) - end], new.content[start : len(new.content) - end]
    is_long_stretch = len(cut) >= _LONG_STRETCH and not _keeps_most(cut, note)
    is_emptied = old.kind != "text" and not re.search(r"\w", _value(new))
    if not note.strip() and not is_emptied:
        return in_request and is_long_stretch
    if old.kind == "text":
        # With next to nothing kept, only a great difference in length tells a note from a new text.
        least_ratio = 2 if start + end >= _LEAST_KEPT else 10
        changes_a_value = any(_is_in_value(new.content, at) for at in (start, len(new.content) - end))
        is_note = len(cut) >= least_ratio * len(note) and not (note and changes_a_value)
        return is_long_stretch and is_note and not _has_two_changes(cut, note)
    if len(note) > max(_SHORT_NOTE, len(cut) // 2):
        return False
    kept_words = len(re.findall(r"\w+", _value(new))) - len(re.findall(r"\w+", note))
    is_placeholder = kept_words < 3  # That may quote what it likes.
    if not is_placeholder and _has_two_changes(cut, note):
        return False
    # A short result that keeps its label has lost a value, unless it was simply cut off: "Card: ####".
    keeps_label = re.search(r"\w\W*\s", shared_start(_value(old), _value(new))) and not re.search(r"…|\.\.\.", note)
    return is_long_stretch or not (keeps_label or _keeps_most(_value(old), _value(new)))


def _is_in_value(text: str, at: int) -> bool:
    """Whether this index is inside a number or a code, as where "ORD1234" became "ORD1239". No note begins there."""
    before, after = re.split(r"\W", text[max(at - 8, 0) : at])[-1], re.split(r"\W", text[at : at + 8])[0]
    return bool(before and after) and len(before + after) >= 4 and any(map(str.isdigit, before + after))


def _has_two_changes(cut: str, note: str) -> bool:
    """Whether some of the old text stands inside a short note, so that it is really two.

    Three words or signs in a row are enough near the stretch's ends, where a masked value would leave them.
    """
    if cut[:_LEAST_KEPT] in note or cut[-_LEAST_KEPT:] in note:  # A preview, under a label.
        return False
    tokens = re.findall(r"\s*(?:\w+|[^\w\s])", note)[1:] if len(note) <= _SHORT_NOTE else []
    for text, count in ((f"{cut[:_LONG_STRETCH]}\0{cut[-_LONG_STRETCH:]}", 3), (cut, 5)):
        runs = ("".join(tokens[at : at + count]).strip() for at in range(len(tokens) - count + 1))
        if any(run in text and re.search(r"\w", run) for run in runs):
            return True
    return False


def _value(key: PartKey) -> str:
    """Without a call's name, and the one key in which some hosts wrap every result: {"result": …}."""
    value = key.content.partition(" ")[2] if key.kind == "call" else key.content
    return re.sub(r'^\{"\w+": ', "", value)


def _keeps_most(old: str, new: str) -> bool:
    """Whether half of the old words are still there, as after an edit or a mask, and not after a placeholder."""
    old_words, new_words = re.findall(r"\w+", old), re.findall(r"\w+", new)
    shared = set(new_words)
    kept = min(sum(word in shared for word in old_words), len(new_words))
    return kept > 0 and 2 * kept >= len(old_words)


def _has_new_mask(old: str, new: str) -> bool:
    masks = _MASK.findall(new)
    return any(masks.count(mask) > old.count(mask) for mask in set(masks))
