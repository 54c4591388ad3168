"""What Anthropic's context editing cleared from a request. The server reports only how many tool uses."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from ..chat.messages import Attachment, Message, Part, ToolCall, ToolResult
from ..errors import InvalidInput
from .blocks import read_content
from .compaction import last_cut
from .entry import Compaction
from .fields import Fields, fields, listed, string
from .tracked import as_tracked


def after_context_editing(
    messages: Iterable[object], reply: object, context_management: Mapping[str, object]
) -> list[Message]:
    """What the model saw of `messages` when it wrote `reply`, to pass to `track` as `sent=`.

        tool = search.track(chat_id, messages, sent=after_context_editing(messages, reply, context_management))

    `reply` is the response, which counts the cleared tool uses. `context_management` is the request's argument, which
    names the tools that are never cleared, and those that lose their arguments as well as their results.
    """
    response = fields(reply)
    if "usage" not in response and "context_management" not in response:
        raise InvalidInput("after_context_editing needs the whole response: only that says what the server cleared")
    tracked = as_tracked(messages)
    view = tracked[last_cut((message.role, message.author) for message in tracked) :]
    if any(isinstance(piece, Compaction) for piece in read_content(response.get("content"))):
        return view  # All that was cleared stands before the compaction, and is hidden with the rest.
    reports = _tool_edits(fields(response.get("context_management")).get("applied_edits"))
    count = sum(report.get("cleared_tool_uses") or 0 for report in reports)
    settings = next(iter(_tool_edits(fields(context_management).get("edits"))), {})
    return list(_without_oldest_uses(view, count, settings))


def _tool_edits(edits: object) -> list[Fields]:
    return [edit for edit in map(fields, listed(edits)) if string(edit, "type").startswith("clear_tool_uses")]


def _without_oldest_uses(messages: list[Message], count: int, settings: Fields) -> Iterator[Message]:
    excluded = listed(settings.get("exclude_tools"))
    inputs = settings.get("clear_tool_inputs")  # True for all tools, or their names.
    cleared_calls: set[str | None] = set()
    for message in messages:
        kept: list[Part] = []
        in_cleared_result = False
        for part in message.parts:
            if not isinstance(part, Attachment):  # A result's files follow it.
                in_cleared_result = isinstance(part, ToolResult) and part.call_id in cleared_calls
            if isinstance(part, ToolCall):
                cleared_calls.discard(part.call_id)  # An id may be used again.
                if count > 0 and part.name not in excluded:
                    count -= 1
                    cleared_calls.add(part.call_id)
                    if inputs is True or part.name in listed(inputs):
                        continue
            if not in_cleared_result:
                kept.append(part)
        yield replace(message, parts=tuple(kept))
