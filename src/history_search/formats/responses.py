"""The items of OpenAI's Responses API, other than messages."""

from ..chat.messages import Attachment, ToolCall, ToolResult
from .attachments import joined_text
from .blocks import ignore, read_content, read_result, thoughts
from .entry import RESPONSES_API, Compaction, Entry, Piece, make_entry
from .fields import Fields, call_id, fields, first, keyword, readable, string

_CALLS = {
    "function_call": ("arguments",),
    "custom_tool_call": ("input",),
    "mcp_call": ("arguments",),
    "mcp_approval_request": ("arguments",),
    "multi_agent_call": ("arguments",),
    "web_search_call": ("action",),
    "file_search_call": ("queries",),
    "tool_search_call": ("arguments",),
    "code_interpreter_call": ("code",),
    "computer_call": ("action", "actions"),
    "shell_call": ("action",),
    "local_shell_call": ("action",),
    "apply_patch_call": ("operation",),
    "program": ("code",),
    "clock_call": (),
    "video_metadata_call": ("file_id", "video_id"),
    "video_read_call": ("file_id", "video_id"),
}
"""Each kind of call, and where it keeps its arguments. Its result is an item of the kind `<call>_output`."""

_APP_TOOLS = frozenset({"function_call", "custom_tool_call"})

_OTHERS = frozenset({"reasoning", "compaction", "image_generation_call", "agent_message", "mcp_approval_response"})

_IGNORED = frozenset(
    {"additional_tools", "mcp_list_tools", "tool_search_output", "item_reference"}
    | {"compaction_trigger", "configuration_update", "current_time_reminder", "reasoning_deadline"}
)
"""Tools' definitions, settings and pointers: nothing of the conversation."""

ignore("encrypted_content")  # A block of an agent's message.


def matches(item: Fields) -> bool:
    kind = keyword(item, "type")
    if kind in _IGNORED:
        return True
    return not item.get("role") and (kind in _OTHERS or kind.removesuffix("_output") in _CALLS)


def read(item: Fields) -> list[Entry]:
    role, pieces = read_item(item) or ("system", [])
    entry = make_entry(item, pieces, role)
    entry.author = string(item, "author") or None  # An item's `name` is its tool's.
    return [entry]


def read_item(item: Fields) -> tuple[str, list[Piece]] | None:
    """The item's role and pieces, or None for a kind that holds nothing of the conversation."""
    kind = keyword(item, "type")
    if kind in _CALLS:
        return "assistant", _read_call(kind, item)
    if (called := kind.removesuffix("_output")) in _CALLS:
        return "tool", _read_output(called, item)
    match kind:
        case "reasoning":
            return "assistant", [*thoughts(joined_text(item.get("content")) or joined_text(item.get("summary")))]
        case "image_generation_call":
            return "assistant", [Attachment("image/*", text=string(item, "revised_prompt") or None)]
        case "agent_message":
            return "assistant", list(read_content(item.get("content")))
        case "mcp_approval_response" if reason := string(item, "reason"):
            key = call_id(item, "approval_request_id")
            return "tool", [ToolResult("", reason, call_id=key, is_error=not item.get("approve"))]
        case "compaction":
            token = string(item, "encrypted_content", "id") or kind
            return "assistant", [Compaction(token=token, author=RESPONSES_API)]
    return None


def _read_call(kind: str, item: Fields) -> list[Piece]:
    name = string(item, "name", "action") or kind.removesuffix("_call")  # A multi-agent call's action is its name.
    key = call_id(item, "call_id", "id")
    given = first(item, *_CALLS[kind])
    arguments = given if kind in _APP_TOOLS else readable(given)
    if kind == "apply_patch_call" and isinstance(arguments, dict):  # Only its tag says that a file was deleted.
        arguments = {"type": string(fields(given), "type"), **arguments}
    pieces: list[Piece] = [ToolCall(name, arguments, call_id=key)]
    # A tool that ran on the server has its result in the same item.
    if outcome := first(item, "error", "output", "outputs", "results"):
        pieces.append(ToolResult(name, readable(outcome), call_id=key, is_error=item.get("error") is not None))
    return pieces


def _read_output(called: str, item: Fields) -> list[Piece]:
    output = first(item, "output", "result")
    if called == "computer_call":
        return [Attachment("image/*")]
    if called == "video_read_call" and not isinstance(output, str):
        return [Attachment("video/*")]
    if called not in _APP_TOOLS and called != "multi_agent_call":  # These three may return content blocks.
        output = readable(output)
    failed = item.get("status") == "failed"
    return [*read_result(string(item, "name"), output, call_id(item, "call_id", "id"), is_error=failed)]
