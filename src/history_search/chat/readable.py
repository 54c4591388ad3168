"""A message's text as a person reads it: JSON decoded, and no colour codes, blobs or replies of ours."""

import json
import re
from typing import Any

from .._util import escapes
from .._util.encoding import to_json
from .._util.threads import check_cancelled
from ..errors import InvalidInput
from .identity import drop_replies, is_own_tool
from .messages import UNSEARCHED_ROLES, Attachment, Message, Part, Text, ToolCall, ToolResult

_OMITTED = "[…]"
# Colours and cursor moves (ESC [31m), titles and links (ESC ]0;title BEL), and a few short codes (ESC (B).
_TERMINAL_CODE = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|[()][A-Z0-9]|[=>78])")
# data:image/png;base64,iVBOR… or data:text/plain,hello
_DATA_URI = re.compile(
    r"data:(?:[\w.+-]{1,64}/[\w.+-]{1,128}(?:;[\w.+=-]{1,64}){0,4}|;base64),"
    r"(?:(?<=base64,)[A-Za-z0-9+/=%_-]*|[^\s\"')]*)"
)
_BLOB_CHARS = 256
# That many base64 characters or more, the last two of which may be padding.
_BASE64 = re.compile(r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{254,}+={0,2}(?<=[A-Za-z0-9+/=]{256})")
# Strides from space to space, which rules out a blob many times faster than looking for one.
_SHORT_RUNS = re.compile(r"(?:.{0,255} )*+.{0,255}", re.DOTALL)

_JSON_START = re.compile(
    r"""\s*+ (?: (?:\[\s*+)*+ \{ \s*+ "                             # {"id" or [{"id"
               | (?:\[\s*+)++ (?: " | (?:[-\d]\S*+\s*+){1,8} " )    # ["a" or [1, 2, "a"
               | " (?:[^"\\]|\\.)*+ " \s*+ $                        # one string and nothing else
             )""",
    re.VERBOSE,
)
# "note": "text" or "tags": ["a", "b"], anywhere in a line of a log.
_MEMBER = re.compile(r'(?<!\\)"((?:[^"\\\n]++|\\.)*+)"(\s*+:\s*+)("(?:[^"\\\n]++|\\.)*+"|\[[^\[\]]*+\])')
_STRAY_BACKSLASH = re.compile(r"\\(?![/bfnrt]|u[0-9a-fA-F]{4})")
_MAX_STRING_NESTING = 8
"""JSON in a string in JSON. Each level doubles the backslashes, so no real text goes deeper."""


def plain_document(role: str, author: str | None, text: str) -> tuple[str, bool]:
    """For a message that is one Text, without building it: all that is searched, and whether the user wrote it."""
    if role in UNSEARCHED_ROLES:
        return "", False
    text = readable(text, tidy=False)
    return (f"{author}\n{text}" if author else text), role == "user"


def searched_parts(message: Message) -> list[Part]:
    return [] if message.role in UNSEARCHED_ROLES else list(filter(_is_searched, message.parts))


def message_text(message: Message, *, tidy: bool = True) -> str:
    return "\n".join(filter(None, (_part_text(part, tidy) for part in searched_parts(message))))


def _is_searched(part: Part) -> bool:
    if isinstance(part, ToolCall | ToolResult):
        return not is_own_tool(part.name)
    return isinstance(part, Text) or (isinstance(part, Attachment) and bool(part.name or part.text))


def _part_text(part: Part, tidy: bool) -> str:
    if isinstance(part, ToolCall):
        return f"{part.name} {readable(_as_text(part.arguments), tidy=tidy)}"
    if isinstance(part, ToolResult):
        return readable(_as_text(part.content), tidy=tidy)
    if isinstance(part, Attachment):
        return "\n".join(readable(field, tidy=tidy) for field in (part.name, part.text) if field)
    return readable(part.text, tidy=tidy)


def readable(text: str, *, tidy: bool = True) -> str:
    """`tidy` is for a quote: it also drops JSON's quotes and spells out escaped letters, which a scan reads past."""
    if "_" in text:  # Of the characters of our tags, the quickest to rule out.
        text = drop_replies(text)
    if tidy or "\\" in text:
        text = _decode_json(text, _MAX_STRING_NESTING)
    if "\x1b" in text:
        text = _TERMINAL_CODE.sub("", text)
    # One character is much quicker to rule out than five.
    if ("/" in text or ";" in text) and ":" in text and "data:" in text:
        text = _DATA_URI.sub(_OMITTED, text)
    if len(text) >= _BLOB_CHARS and not _SHORT_RUNS.fullmatch(text):
        text = _BASE64.sub(_OMITTED, text)
    return escapes.decode_letters(text) if tidy else text


def _as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    # Most calls have only text arguments, often long ones, which need not be escaped just to be decoded again.
    if isinstance(value, dict) and all(isinstance(item, str) and item for item in value.values()):
        members = (f"{key}: {_decode_json(item, _MAX_STRING_NESTING)}" for key, item in value.items())
        return f"{{{', '.join(members)}}}"
    try:
        return to_json(value)
    except InvalidInput:  # From an app's source, where one odd value must not end every search of the chat.
        return _OMITTED


def _decode_json(text: str, depth: int) -> str:
    """Works on strings alone and parses no structure, so clipped JSON and JSON inside a log line are read too."""
    if not depth or '"' not in text:
        return text
    if _JSON_START.match(text):
        return _unquote(text, depth)
    if "\\" not in text:
        return text
    return _MEMBER.sub(lambda member: _unquote(member[0], depth) if "\\" in member[0] else member[0], text)


def _unquote(text: str, depth: int) -> str:
    # With these two spelled otherwise, every quote left opens or closes a string.
    text = text.replace("\\\\", "\\u005c").replace('\\"', "\\u0022")
    # Compact JSON gets its spaces, or there would be no word edges to cut at.
    text = text.replace('""', "\"''\"").replace('": ', '":').replace('":', '": ').replace(',"', ', "')
    if "\\" not in text:
        return text.replace('"', "")
    check_cancelled()
    strings = '["' + text.replace('"', '","') + '"]'  # All the pieces between quotes, to decode them at once.
    try:
        pieces = json.loads(strings, strict=False)
    except ValueError:  # Clipped in the middle of an escape, or not quite JSON.
        pieces = json.loads(_STRAY_BACKSLASH.sub(r"\\u005c", strings), strict=False)
    check_cancelled()
    return "".join([_decode_json(piece, depth - 1) if '"' in piece else piece for piece in pieces])
