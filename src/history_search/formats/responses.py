"""The items of OpenAI's Responses API, other than messages."""

from ..chat.messages import Attachment, ToolCall, ToolResult
from .attachments import joined_text
from .blocks import Compaction, Piece, read_result, thoughts
from .fields import Fields, call_id, first, keyword, readable, string

_CALLS = {
    "function_call": ("arguments",),
    "custom_tool_call": ("input",),
    "mcp_call": ("arguments",),
    "mcp_approval_request": ("arguments",),
    "web_search_call": ("action",),
    "file_search_call": ("queries",),
    "tool_search_call": ("arguments",),
    "code_interpreter_call": ("code",),
    "computer_call": ("action", "actions"),
    "shell_call": ("action",),
    "local_shell_call": ("action",),
    "apply_patch_call": ("operation",),
    "program": ("code",),
}
"""Each kind of call, and where it keeps its arguments."""

_APP_TOOLS = frozenset({"function_call", "custom_tool_call"})


def read_item(item: Fields) -> tuple[str, list[Piece]] | None:
    """The item's role and pieces, or None for a kind that holds nothing of the conversation."""
    kind = keyword(item, "type")
    key = call_id(item, "call_id", "id")
    if kind in _CALLS:
        return "assistant", _read_call(kind, item, key)
    if (called := kind.removesuffix("_output")) in _CALLS:
        output = first(item, "output", "result")
        if called == "computer_call":
            return "tool", [Attachment("image/*")]
        output = output if called in _APP_TOOLS else readable(output)
        return "tool", [*read_result(string(item, "name"), output, key, is_error=item.get("status") == "failed")]
    match kind:
        case "reasoning":
            return "assistant", [*thoughts(joined_text(item.get("content")) or joined_text(item.get("summary")))]
        case "image_generation_call":
            return "assistant", [Attachment("image/*")]
        case "compaction":
            return "assistant", [Compaction(token=string(item, "encrypted_content", "id") or kind)]
    return None


def _read_call(kind: str, item: Fields, key: str | None) -> list[Piece]:
    name = string(item, "name") or kind.removesuffix("_call")
    arguments = first(item, *_CALLS[kind])
    pieces: list[Piece] = [ToolCall(name, arguments if kind in _APP_TOOLS else readable(arguments), call_id=key)]
    # A tool that ran on the server has its result in the same item.
    if outcome := first(item, "error", "output", "outputs", "results"):
        pieces.append(ToolResult(name, readable(outcome), call_id=key, is_error=item.get("error") is not None))
    return pieces
