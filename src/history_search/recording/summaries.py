"""`summary=`: finds the host's own summaries in its list, and makes each a message of the role "summary"."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ..chat.messages import SUMMARY, Message, Text
from ..errors import InvalidInput

# What introduces a summary: the start of its line, and a line before it such as "So far:", "## Summary" or "<summary>".
_LABEL = re.compile(r"(?:^(?:[^\n]*:|#[^\n]*|<[^<>\n]+>|\[[^\n]*)\s*)?^[^\n]*\Z", re.MULTILINE)
# What closes it: "</summary>", "]" or a rule of dashes.
_CLOSING = re.compile(r"(?:</[^<>\n]+>|-{3,}|[\s\])\".])*")


def summary_texts(summary: str | Sequence[str] | None) -> list[str]:
    texts = []
    for text in summary if isinstance(summary, list | tuple) else [summary]:
        if not isinstance(text, str | None):
            raise InvalidInput(f"summary must be the summary's text or a list of them, not a {type(text).__name__}")
        if text and text.strip():
            texts.append(text)
    return texts


def mark(messages: list[Message], summary: str) -> bool:
    """Split the summary out of the message that holds it, in place, and say whether there was one."""
    wanted = summary.strip()
    places = [
        (at, index, part.text)
        for at, message in enumerate(messages)
        for index, part in enumerate(message.parts)
        if isinstance(part, Text) and wanted in part.text
    ]
    if not places:
        return False
    at, index, text = next((place for place in places if place[2].strip() == wanted), places[0])
    message = messages[at]
    if message.role != SUMMARY:
        before, _, after = text.partition(wanted)
        messages[at : at + 1] = [
            replace(message, parts=(*message.parts[:index], Text(_LABEL.sub("", before, count=1).strip()))),
            Message("", SUMMARY, summary),
            replace(message, parts=(Text(_CLOSING.sub("", after, count=1)), *message.parts[index + 1 :])),
        ]
    return True
