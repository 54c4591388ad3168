"""OpenAI's chat messages, and any other message that is a `role` with text or blocks as its `content`."""

from collections.abc import Iterator

from ..chat.messages import ToolCall
from .blocks import read_citations, read_content, read_result, words
from .entry import Entry, Piece, make_entry
from .fields import Fields, call_id, fields, first, keyword, listed, string

_PLAIN_KEYS = frozenset({"id", "role", "content", "name", "created_at"})
_CONTENT_KEYS = frozenset({"content", "tool_calls", "function_call", "refusal", "audio", "tool_call_id"})


def matches(source: Fields) -> bool:
    if not keyword(source, "role"):
        return False
    # A message may be empty. But {"role": "user", "text": "hi"} keeps its words where we would not look.
    return not _CONTENT_KEYS.isdisjoint(source) or source.keys() <= _PLAIN_KEYS


def read(source: Fields) -> list[Entry]:
    is_result = keyword(source, "role") in ("tool", "function")
    entry = make_entry(source, _read_tool_message(source) if is_result else _read_message(source))
    if entry.role == "user" and source.get("type") == "message":
        entry.live_id = ""  # A Responses item. Each time that `responses.compact` keeps a prompt, it gets a new id.
    return [entry]


def _read_message(source: Fields) -> list[Piece]:
    """All that a message holds, in `content` and beside it."""
    content = source.get("content")
    if isinstance(content, str) and source.keys() <= _PLAIN_KEYS:  # Most messages, and several times faster.
        return [*words(content)]
    return [*read_content(content), *read_side_text(source), *read_citations(source), *read_calls(source)]


def read_side_text(source: Fields) -> list[Piece]:
    """A refusal or the transcript of a spoken answer, which stand beside `content`."""
    return [*words(string(source, "refusal") or string(fields(source.get("audio")), "transcript"))]


def read_calls(source: Fields) -> Iterator[ToolCall]:
    for call in map(fields, [*listed(source.get("tool_calls")), source.get("function_call")]):
        tool = fields(call.get("function") or call.get("custom") or call)
        name, arguments = string(tool, "name"), first(tool, "arguments", "input", "args")
        if name or arguments:
            yield ToolCall(name, arguments, call_id=call_id(call, "id"))


def _read_tool_message(source: Fields) -> list[Piece]:
    content, key = source.get("content"), call_id(source, "tool_call_id")
    if key is None and any(fields(block).get("type") in ("tool-result", "tool_result") for block in listed(content)):
        return list(read_content(content))
    return [*read_result(string(source, "name"), content, key)]
