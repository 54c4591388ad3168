"""A message's text as a person reads it: JSON decoded, and no colour codes, blobs or replies of ours."""

import json
import re
from collections.abc import Iterator
from typing import Any, TypeAlias

from .errors import InvalidInput
from .messages import UNSEARCHED_ROLES, Attachment, Message, Part, Text, ToolCall, ToolResult
from .own import drop_replies, is_own_tool
from .values import to_json

Document: TypeAlias = tuple[str, bool]
"""All that is searched in one message, and whether those are the user's own words."""

_OMITTED = "[…]"
_TERMINAL_CODE = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|[()][A-Z0-9]|[=>78])")
_DATA_URI = re.compile(
    r"data:(?:[\w.+-]{1,64}/[\w.+-]{1,128}(?:;[\w.+=-]{1,64}){0,4}|;base64),"
    r"(?:(?<=base64,)[A-Za-z0-9+/=%_-]*|[^\s\"')]*)"
)
_BASE64 = re.compile(r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{254,}+={0,2}(?<=[A-Za-z0-9+/=]{256})")
# Strides from space to space; where it gets near the end, no run is long enough to be a blob.
_STRIDE = re.compile(r"(?:.{0,255} )*+", re.DOTALL)

_JSON_START = re.compile(
    r'\s*+(?:(?:\[\s*+)*+\{\s*+"|(?:\[\s*+)++(?:"|(?:[-\d]\S*+\s*+){1,8}")|"(?:[^"\\]|\\.)*+"\s*+$)'
)
# The closing quote is optional: a clipped result ends inside a string.
_STRING = re.compile(r'"((?:[^"\\\n]++|\\.)*+)"?(:(?! ))?')
_MEMBER = re.compile(r'(?<!\\)"((?:[^"\\\n]++|\\.)*+)"(\s*+:\s*+)("(?:[^"\\\n]++|\\.)*+"|\[[^\[\]]*+\])')
_ESCAPES = re.compile(r'(?:\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})++')
_MAX_STRING_NESTING = 8


def document(message: Message) -> Document:
    text = "\n".join(text for _, text in readable_parts(message, tidy=False))
    own_words = message.role == "user" and not any(isinstance(part, ToolResult) for part in message.parts)
    return (f"{message.author}\n{text}" if message.author and _is_searched(message) else text), own_words


def plain_document(role: str, author: str | None, text: str) -> Document:
    """`document` for a message that is one Text, without building the message."""
    if role in UNSEARCHED_ROLES:
        return "", False
    text = readable(text, tidy=False)
    return (f"{author}\n{text}" if author else text), role == "user"


def _is_searched(message: Message) -> bool:
    own = (isinstance(part, ToolCall | ToolResult) and is_own_tool(part.name) for part in message.parts)
    return message.role not in UNSEARCHED_ROLES and not all(own)


def readable_parts(message: Message, *, tidy: bool = True) -> Iterator[tuple[Part, str]]:
    """Each searched part with its text."""
    if message.role in UNSEARCHED_ROLES:
        return
    for part in message.parts:
        text = ""
        if isinstance(part, Text):
            text = readable(part.text, tidy=tidy)
        elif isinstance(part, ToolCall) and not is_own_tool(part.name):
            text = f"{part.name} {readable(_as_text(part.arguments), tidy=tidy)}"
        elif isinstance(part, ToolResult) and not is_own_tool(part.name):
            text = readable(drop_replies(_as_text(part.content)), tidy=tidy)
        elif isinstance(part, Attachment):
            text = "\n".join(readable(field, tidy=tidy) for field in (part.name, part.text) if field)
        if text:
            yield part, text


def readable(text: str, *, tidy: bool = True) -> str:
    """`tidy` also drops JSON's quotes where no escape needs decoding. That changes no word, so a scan skips it."""
    if tidy or "\\" in text:
        text = _decode_json(text, _MAX_STRING_NESTING)
    if "\x1b" in text:
        text = _TERMINAL_CODE.sub("", text)
    if ":" in text and "data:" in text:
        text = _DATA_URI.sub(_OMITTED, text)
    if len(text) >= 256 and (stride := _STRIDE.match(text)) and len(text) - stride.end() >= 256:
        text = _BASE64.sub(_OMITTED, text)
    return text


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

    def unquote(match: re.Match[str]) -> str:
        body = match[1]
        if "\\" in body:
            body = _decode_json(_unescape(body), depth - 1)
        # Compact JSON gets its spaces, or there would be no word edges to cut at.
        return " " * (match.string[match.start() - 1] == ",") + (body or '""') + (": " if match[2] else "")

    def member(match: re.Match[str]) -> str:
        return _STRING.sub(unquote, match[0]) if "\\" in match[0] else match[0]

    if _JSON_START.match(text):
        return _STRING.sub(unquote, text)
    return _MEMBER.sub(member, text) if "\\" in text else text


def _unescape(body: str) -> str:
    try:
        return str(json.loads(f'"{body}"', strict=False))
    except ValueError:  # Clipped in the middle of an escape, or not quite JSON.
        return _ESCAPES.sub(lambda escapes: str(json.loads(f'"{escapes[0]}"')), body)
