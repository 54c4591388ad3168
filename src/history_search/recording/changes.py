"""What a changed message is to its original: a shortened copy, which hides it, or a new version, which replaces it."""

import re
from collections.abc import Sequence

from .._util.encoding import shared_start
from ..chat.identity import PartKey

_CLIPPED = r"truncated|clipped|clamped|trimmed|shortened|обрезан\w*|усеч[её]н\w*|сокращ[её]н\w*"
_CLEARED = rf"{_CLIPPED}|cleared|pruned|compacted|elided|evicted|offloaded|omitted|очищен\w*|опущен\w*"
_AMOUNT = r"\d[\d,.]*k? (?:more )?(?:char|line|token|byte|word|row|символ|строк)\w*"
_ELLIPSIS = r"\.\.\.|…"

# Says that the middle or an end was cut: "[truncated]", "(1,200 characters omitted)", "…4000 chars truncated…".
# A bare "[removed]" is not one, because that is how apps mask a value.
_NOTICE = re.compile(
    rf"""[\[(<] (?= [^\[\]\n]{{0,400}}? \b(?: {_CLIPPED} | (?-x:{_AMOUNT}) )\b )
         (?: (?<=\[) [^\[\]]{{1,500}} \] | (?<=\() [^()]{{1,500}} \) | (?<=<) [^<>]{{1,500}} > )
       | (?: {_ELLIPSIS} | ^ ) \ ? (?: (?-x:{_AMOUNT}) \  (?: {_CLEARED} | removed ) | (?:output\ )? (?:{_CLIPPED}) )
         \ ? (?: {_ELLIPSIS} | $ )
       | \[ (?: {_ELLIPSIS} ) \]""",
    re.IGNORECASE | re.VERBOSE | re.MULTILINE,
)

# Stands for a whole result: "[cleared]", "[Old tool result content cleared]", "Tool output omitted to save space".
_PLACEHOLDER = re.compile(
    rf"""[\[(<] (?: {_CLEARED} )\b [^\n]{{0,200}} [\])>]
       | [\[(<] [^\n]{{0,100}} \b(?: result | output | content | response | результат | вывод )\w* [^\n]{{0,60}}
         \b(?: {_CLEARED} | removed | dropped | удал[её]н\w* )\b [^\n]{{0,200}} [\])>]
       | (?:old\ |previous\ )? (?:tool\ )? (?:result|output) (?:\ content)? (?:\ was)?
         \ (?: {_CLEARED} )\b [^\n]{{0,100}}""",
    re.IGNORECASE | re.VERBOSE,
)

# Gemini's results are objects: {"result": "[cleared]"}.
_ONE_FIELD = re.compile(r'\{"\w+": "([^"]*)"\}')

# How frameworks open a stub that goes on with a preview in their own form.
_STUB_OPENINGS = (
    "[Trimmed",  # OpenAI Agents SDK
    "[Tool output too large",  # Pydantic AI
    "[Offloaded: ",  # Strands
    "The tool result was too large",  # Strands
    "Tool result too large, ",  # deepagents
    "Message content too large and was saved",  # deepagents
    "<persisted-output>",  # Claude Code
)

# Could stand for a masked value: "[REDACTED]", "[removed]", "<EMAIL_1>", "****", "XXXX".
_MASK = re.compile(r"\[[^\[\]\n]{1,40}\]|<[^<>\n]{1,40}>|[*•█]{2,}|[xX#]{3,}|\bREDACTED\b")
# Surely speaks of masking.
_MASKING = re.compile(
    r"redact|\b(?:masked|sensitive|withheld|PII)\b|[\[<(](?:removed|hidden|blocked|secret|filtered)|[*•█]{4}|XXXX|скрыт",
    re.IGNORECASE,
)
# "[see above]", "(old output)", "<gone>". One in capitals, such as "<PERSON>", is a mask.
_BRACKETED = re.compile(r"[\[(<](?=.*[a-zа-я])[^\[\]()<>{}\"]{1,200}[\])>]")

_NOTICE_REACH = 10_000
"""Characters around the first difference in which a notice is looked for, so that a huge result costs no more."""

_LEAST_PROSE_KEPT = 40
"""Characters. Two answers may well open with the same few words, but not with a whole sentence cut off by "…"."""


def is_shortened(copy: Sequence[PartKey], original: Sequence[PartKey], *, was_answered: bool) -> bool:
    """Whether each part is the original's own, cleared or clipped. Calls, results and files may also be left out.

    `was_answered`: the chat went on from the original, so the copy cannot be a second try that happens to say less.
    """
    may_lack_parts = was_answered or any(key.kind == "result" for key in copy)
    remaining = list(copy)
    for old in original:
        if remaining and _is_shortened_part(remaining[0], old, was_answered):
            remaining.pop(0)
        elif old.kind == "text" or not may_lack_parts:
            return False
    return bool(copy) and not remaining


def is_placeholder(text: str) -> bool:
    if wrapped := _ONE_FIELD.fullmatch(text):
        text = wrapped[1]
    return _PLACEHOLDER.fullmatch(text) is not None and not _MASKING.search(text)


def is_bracketed(text: str) -> bool:
    return _BRACKETED.fullmatch(text) is not None


def is_start_or_end(text: str, original: str) -> bool:
    """Whether more than a value, that is more than three words, was cut off one end."""
    rest = original.removeprefix(text) if original.startswith(text) else original.removesuffix(text)
    return (rest != original or not text) and len(rest.split(maxsplit=3)) > 3


def is_stub(keys: Sequence[PartKey]) -> bool:
    """Whether the message bears a sign of shortening. For an original that was forgotten, nothing more can be known."""
    texts = (key.content for key in keys)
    return any(is_placeholder(text) or text.startswith(_STUB_OPENINGS) or _NOTICE.search(text) for text in texts)


def speaks_of_masking(keys: Sequence[PartKey]) -> bool:
    return any(_MASKING.search(key.content) for key in keys)


def is_masked(copy: Sequence[PartKey], original: Sequence[PartKey]) -> bool:
    """Whether the copy is the original with masks in place of some of it: "card [removed] ok" of "card 4111 ok"."""
    new, old = _text(copy), _text(original)
    if _call_ids(copy) != _call_ids(original) or not set(_MASK.findall(new)) - set(_MASK.findall(old)):
        return False
    first, *middle, last = _MASK.split(new)
    if not old.startswith(first) or not old.endswith(last):
        return False
    at = len(first)
    for piece in middle:
        at = old.find(piece, at)
        if at < 0:
            return False
        at += len(piece)
    return True


def resembles(one: Sequence[PartKey], other: Sequence[PartKey]) -> bool:
    """Whether each has at least half of the other's words: "It is now 10:01" and "It is now 10:02"."""
    words, other_words = set(_text(one).split()), set(_text(other).split())
    shared = len(words & other_words)
    return _call_ids(one) == _call_ids(other) and 2 * shared >= max(len(words), len(other_words), 1)


def _text(keys: Sequence[PartKey]) -> str:
    return "\n".join(key.content for key in keys)


def _call_ids(keys: Sequence[PartKey]) -> set[str]:
    return {key.call_id for key in keys if key.call_id}


def _is_shortened_part(new: PartKey, old: PartKey, was_answered: bool) -> bool:
    if (new.kind, new.call_id) != (old.kind, old.call_id):
        return False
    if new.content == old.content or (new.kind == "result" and is_placeholder(new.content)):
        return True
    if set(_MASKING.findall(new.content)) - set(_MASKING.findall(old.content)):
        return False
    if new.kind == "call":
        name, _, arguments = new.content.partition(" ")
        is_emptied = was_answered and arguments in ("{}", "null", "")
        return old.content.startswith(f"{name} ") and (is_emptied or _NOTICE.search(arguments) is not None)
    if new.content.startswith(_STUB_OPENINGS) and not old.content.startswith(_STUB_OPENINGS):
        return True
    return _is_cut_at_a_notice(new, old) or _is_cut_at_an_ellipsis(new, old)


def _is_cut_at_a_notice(new: PartKey, old: PartKey) -> bool:
    """The original's own start, end or both, around a notice."""
    differs_at = len(shared_start(new.content, old.content))
    notices = list(_NOTICE.finditer(new.content, max(differs_at - _NOTICE_REACH, 0), differs_at + _NOTICE_REACH))
    whole = _bare(old.content) if notices else ""
    for notice in notices:
        start, end = _bare(new.content[: notice.start()]), _bare(new.content[notice.end() :])
        if not (start or end or new.kind == "result") or len(start) + len(end) >= len(whole):
            continue
        if whole.startswith(start) and whole.endswith(end):
            return True
        if not start and whole.startswith(end):  # The notice comes first, and then a preview.
            return True
    return False


def _is_cut_at_an_ellipsis(new: PartKey, old: PartKey) -> bool:
    """The original's start and "…". That is a weak sign, so more than a value must be cut: "sk-12…" is a mask."""
    kept = new.content.removesuffix("…").removesuffix("...")
    if kept == new.content or not old.content.startswith(kept.rstrip()):
        return False
    if 2 * len(kept) > len(old.content) or not is_start_or_end(kept.rstrip(), old.content):
        return False
    return new.kind == "result" or len(kept) >= _LEAST_PROSE_KEPT


def _bare(text: str) -> str:
    """Without what hosts change when they clip: spacing, and the dots around a notice."""
    return "".join(text.split()).strip(".…")
