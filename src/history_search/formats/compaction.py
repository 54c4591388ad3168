"""What a list's own compactions, and Anthropic's context editing, hide from the model."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from ..chat.messages import SUMMARY, UNSEARCHED_ROLES, Attachment, Branch, Message, Part, ToolCall, ToolResult
from ..errors import InvalidInput
from .blocks import read_content
from .entry import PROVIDER as PROVIDER, RESPONSES_API as RESPONSES_API, Compaction, Entry, parts_of
from .fields import Fields, fields, listed, string
from .tracked import as_messages, as_tracked


def last_cut(speakers: Iterable[tuple[str, str | None]]) -> int | None:
    """Given each message's role and author, the position of the last summary that hides what stands before it.

    `responses.compact` returns the messages that stay in view, and then the same item as a server-side compaction.
    With only the user's messages before it, that item is taken to hide nothing: when unsure, show less.
    With replies before it too, only the recorded chat can tell, and recording checks the cut against that.
    """
    cut = None
    only_prompts = True
    for position, (role, author) in enumerate(speakers):
        if role == SUMMARY and author in (PROVIDER, RESPONSES_API):
            if author == PROVIDER or not only_prompts:
                cut = position
            only_prompts = False
        elif role != "user" and role not in UNSEARCHED_ROLES:
            only_prompts = False
    return cut


def as_branch(entries: Sequence[Entry]) -> Branch:
    """A saved list as a branch. Hidden is what the host marked so, or else all before a provider's last compaction."""
    messages = as_messages(entries)
    if marked := [position for position, entry in enumerate(entries) if entry.is_hidden]:
        in_view = [messages[position].id for position in range(marked[-1]) if not entries[position].is_hidden]
        return Branch(messages, messages[marked[-1]].id, kept=dict.fromkeys(in_view))
    places = [(position, index) for position, entry in enumerate(entries) for index in range(len(entry.pieces))]
    cut = last_cut([_speaker(entries[position], index) for position, index in places])
    if cut is None:
        return Branch(messages)
    position, index = places[cut]
    hidden_parts = parts_of(entries[position].pieces[:index])
    if not hidden_parts:
        return Branch(messages, messages[position - 1].id if position else None)
    message = messages[position]
    visible = list(range(len(hidden_parts), len(message.parts)))
    return Branch(messages, message.id, kept={message.id: visible} if visible else {})


def _speaker(entry: Entry, index: int) -> tuple[str, str | None]:
    piece = entry.pieces[index]
    return (SUMMARY, piece.author) if isinstance(piece, Compaction) else (entry.role, entry.author)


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
