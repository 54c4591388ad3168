"""Text from a chat or a query, made unable to pose as the reply's own words.

Every line of a quote starts with "> ", and no line of ours does.
"""

import re
from collections.abc import Iterable

from ..chat.header import in_utc
from ..chat.messages import Attachment, Message, ToolCall, ToolResult
from ..chat.own import OPEN
from ..chat.readable import searched_parts
from ..retrieval.hidden import printable
from .wording import Wording

MAX_LIST_CHARS = 300
_MAX_NAME_CHARS = 64
"""As long as providers let a tool's name be."""
_MAX_SPEAKER_CHARS = 110

_HANDLE_COLON = re.compile(r"(?<=read)(?<![a-z]read):(?=\d|last)", re.IGNORECASE)
"""The colon of read:12 and read:last, but not of thread:12."""
_TAG_BRACKET = re.compile(rf"<(?=\s*/?\s*{OPEN[1:-1]})", re.IGNORECASE)
"""The first character of <earlier_conversation> and </earlier_conversation>."""


def quoted(text: str) -> list[str]:
    return [f"> {line}" for line in defused(text).split("\n")] if text else []


def defused(text: str) -> str:
    """With look-alikes in place of whatever would read as a handle or a tag of ours."""
    return _TAG_BRACKET.sub("‹", _HANDLE_COLON.sub("꞉", text))


def listed(items: Iterable[str], size: int = MAX_LIST_CHARS) -> str:
    """On one line of at most `size` characters."""
    text = defused(" ".join(printable(", ".join(items)).split()))
    return text if len(text) <= size else text[: size - 1] + "…"


def name(text: str) -> str:
    """A name from the chat stands in a line of ours, so it keeps nothing that our lines are built with."""
    return " ".join(re.sub('[<>:·()"]', " ", printable(text[:_MAX_NAME_CHARS])).split())


def speaker(wording: Wording, message: Message) -> str:
    """Such as "user (Anna)", "assistant, call of ping" or "error from ping"."""
    person = wording.roles.get(message.role) or name(message.role)
    if message.author:
        person += f" ({name(message.author)})"
    labels = []
    for part in searched_parts(message):
        if isinstance(part, ToolResult):
            template = wording.error if part.is_error else wording.result
            labels.append(template.format(tool=name(part.name) or wording.a_tool))
        elif isinstance(part, ToolCall):
            labels += [person, wording.call.format(tool=name(part.name) or wording.a_tool)]
        else:
            labels.append(person)
    return listed(dict.fromkeys(labels or [person]), _MAX_SPEAKER_CHARS)


def time_sent(message: Message) -> str:
    moment = in_utc(message.created_at)
    return f"{moment:%Y-%m-%d %H:%M} UTC" if moment else ""


def unshown_content(wording: Wording, message: Message) -> str:
    """Says that the message held an image, or a file of which we have neither name nor text."""
    attachments = [part for part in message.parts if isinstance(part, Attachment)]
    if any(part.media_type.lower().startswith("image") for part in attachments):
        return wording.held_image
    if any(not (part.name or part.text) for part in attachments):
        return wording.held_file
    return ""
