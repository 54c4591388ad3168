"""What was found → the text for the model. Every line of chat text starts with "> ", and no line of ours does."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC

from ..chat.messages import Message, ToolCall, ToolResult
from ..chat.own import CLOSE, OPEN
from ..chat.readable import searched_parts
from .wording import Wording

_MAX_NAME_CHARS = 64
_MAX_LIST_CHARS = 300

_LINE_BREAK = re.compile("\r\n?|[\v\f\x1c-\x1e\x85\u2028\u2029]")
_UNPRINTABLE = re.compile("[\0-\x08\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufeff\U000e0000-\U000e007f]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_HANDLE = re.compile(r"(?<=read)(?<![a-z]read):(?=\d)", re.IGNORECASE)
_OUR_TAG = re.compile(rf"<(?=\s*/?\s*{OPEN[1:-1]})", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Quote:
    """Text from the message at `position` (from 1), which holds only its hidden parts."""

    position: int
    message: Message
    text: str
    page: int = 1


def printable(text: str) -> str:
    """Valid UTF-8 with no control character but the line feed."""
    if text.isprintable():
        return text
    text = _LINE_BREAK.sub("\n", text).replace("\t", "    ")
    return _SURROGATE.sub("\ufffd", _UNPRINTABLE.sub(" ", text))


def handle(position: int, page: int = 1) -> str:
    return f"read:{position}" if page == 1 else f"read:{position}:{page}"


def notice(*lines: str) -> str:
    return "\n".join([OPEN, *lines, CLOSE])


def no_match(wording: Wording, words: Iterable[str], was_cut: bool) -> str:
    return notice(wording.no_match.format(words=_listed(words)), *[wording.query_cut] * was_cut)


def found(
    wording: Wording, hits: Sequence[tuple[Quote, Quote | None]], total: int, missing: Sequence[str], was_cut: bool
) -> str:
    lines = [f"{wording.found.format(shown=len(hits), total=total)} {wording.quoted}", *[wording.query_cut] * was_cut]
    if missing:
        lines.append(wording.missing.format(words=_listed(missing)))
    for hit, following in hits:
        handles = [handle(hit.position)]
        if hit.page > 1:
            handles.append(wording.passage.format(handle=handle(hit.position, hit.page)))
        lines += ["", _heading(wording, hit, *handles), _quoted(hit.text)]
        if following:
            lines += [f"{wording.next_message} · {_speaker(wording, following.message)}", _quoted(following.text)]
    return notice(*lines, "", wording.read_on)


def page(wording: Wording, before: Quote | None, main: Quote, after: Quote | None, pages: int) -> str:
    lines = [wording.quoted]
    for quote in filter(None, (before, main, after)):
        count = [wording.page.format(page=main.page, pages=pages)] if quote is main and pages > 1 else []
        lines += ["", _heading(wording, quote, *count), _quoted(quote.text)]
    if main.page < pages:
        lines += ["", wording.next_page.format(handle=handle(main.position, main.page + 1))]
    return notice(*lines)


def _heading(wording: Wording, quote: Quote, *extras: str) -> str:
    fields = [wording.message.format(position=quote.position), _speaker(wording, quote.message)]
    if (moment := quote.message.created_at) and 1 < moment.year < 9999:  # At the very ends, UTC may not exist.
        fields.append(f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC")
    return " · ".join([*fields, *extras])


def _speaker(wording: Wording, message: Message) -> str:
    speaker = wording.roles.get(message.role) or _name(message.role)
    if message.author:
        speaker += f" ({_name(message.author)})"
    labels = []
    for part in searched_parts(message):
        if isinstance(part, ToolResult):
            template = wording.error if part.is_error else wording.result
            labels.append(template.format(tool=_name(part.name) or wording.a_tool))
        elif isinstance(part, ToolCall):
            labels += [speaker, wording.call.format(tool=_name(part.name) or wording.a_tool)]
        else:
            labels.append(speaker)
    return _listed(dict.fromkeys(labels or [speaker]))


def _name(text: str) -> str:
    """A name from the chat stands in a line of ours, so it keeps nothing that our lines are built with."""
    return " ".join(re.sub('[<>:·()"]', " ", printable(text[:_MAX_NAME_CHARS])).split())


def _listed(items: Iterable[str]) -> str:
    text = _defused(" ".join(printable(", ".join(items)).split()))
    return text if len(text) <= _MAX_LIST_CHARS else text[: _MAX_LIST_CHARS - 1] + "…"


def _quoted(text: str) -> str:
    return "\n".join(f"> {line}" for line in _defused(text).split("\n"))


def _defused(text: str) -> str:
    """With look-alikes in place of whatever would read as a handle or a tag of ours."""
    return _OUR_TAG.sub("‹", _HANDLE.sub("꞉", text))
