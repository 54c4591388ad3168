"""OpenAI's messages and the other items of its Responses and Realtime APIs.

Any message that is a `role` with text or blocks as its `content` is read here, so Anthropic's and Bedrock's are too.
"""

from ..chat.messages import Attachment, ToolCall, ToolResult
from .blocks import ignore, read_citations, read_content, read_result
from .entry import RESPONSES_API, Compaction, Entry, Piece, joined_text, make_entry, thoughts, words
from .fields import Fields, call_id, fields, first, keyword, listed, readable, string

_PLAIN_KEYS = frozenset({"id", "role", "content", "name", "created_at"})
_CONTENT_KEYS = frozenset({"content", "tool_calls", "function_call", "refusal", "audio", "tool_call_id"})
_SIDE_TEXT_KEYS = frozenset({"refusal", "audio", "annotations", "citations"})


def is_message(source: Fields) -> bool:
    # A message may be empty. But {"role": "user", "text": "hi"} keeps its words where we would not look.
    has_known_keys = not _CONTENT_KEYS.isdisjoint(source) or source.keys() <= _PLAIN_KEYS
    return has_known_keys and keyword(source, "role") != ""


def read_message(source: Fields) -> Entry:
    role = keyword(source, "role")
    if role in ("tool", "function"):
        return make_entry(source, _read_tool_message(source), role)
    content = source.get("content")
    pieces = [] if content is None else read_content(content)
    if not _SIDE_TEXT_KEYS.isdisjoint(source):
        pieces += [*read_side_text(source), *read_citations(source)]
    if "tool_calls" in source or "function_call" in source:
        pieces += read_calls(source)
    entry = make_entry(source, pieces, role)
    if "type" in source and entry.role == "user" and source["type"] == "message":
        entry.live_id = ""  # A Responses item. Each time that `responses.compact` keeps a prompt, it gets a new id.
    return entry


def read_side_text(source: Fields) -> list[Piece]:
    """A refusal or the transcript of a spoken answer, which stand beside `content`."""
    return words(string(source, "refusal") or string(fields(source.get("audio")), "transcript"))


def read_calls(source: Fields) -> list[ToolCall]:
    calls = []
    for item in filter(None, (*listed(source.get("tool_calls")), source.get("function_call"))):
        call = fields(item)
        tool = fields(call.get("function") or call.get("custom") or call)
        name, arguments = string(tool, "name"), first(tool, "arguments", "input", "args")
        if name or arguments:
            calls.append(ToolCall(name, arguments, call_id=call_id(call, "id")))
    return calls


def _read_tool_message(source: Fields) -> list[Piece]:
    content, key = source.get("content"), call_id(source, "tool_call_id")
    if key is None and any(fields(block).get("type") in ("tool-result", "tool_result") for block in listed(content)):
        return read_content(content)
    return read_result(string(source, "name"), content, key)


# Items that are not messages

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


def is_item(item: Fields) -> bool:
    kind = keyword(item, "type")
    if kind in _IGNORED:
        return True
    return not item.get("role") and (kind in _OTHERS or kind.removesuffix("_output") in _CALLS)


def read_item(item: Fields) -> Entry:
    role, pieces = role_and_pieces(item)
    entry = make_entry(item, pieces, role)
    entry.author = string(item, "author") or None  # An item's `name` is its tool's.
    return entry


def role_and_pieces(item: Fields) -> tuple[str, list[Piece]]:
    kind = keyword(item, "type")
    if kind in _CALLS:
        return "assistant", _read_call(kind, item)
    if (called := kind.removesuffix("_output")) in _CALLS:
        return "tool", _read_output(called, item)
    match kind:
        case "reasoning":
            return "assistant", thoughts(joined_text(item.get("content")) or joined_text(item.get("summary")))
        case "image_generation_call":
            return "assistant", [Attachment("image/*", text=string(item, "revised_prompt") or None)]
        case "agent_message":
            return "assistant", read_content(item.get("content"))
        case "mcp_approval_response" if reason := string(item, "reason"):
            key = call_id(item, "approval_request_id")
            return "tool", [ToolResult("", reason, call_id=key, is_error=not item.get("approve"))]
        case "compaction" if not is_from_sub_agent(item):
            token = string(item, "encrypted_content", "id") or kind
            return "assistant", [Compaction(token=token, author=RESPONSES_API)]
    return "system", []


def is_from_sub_agent(item: Fields) -> bool:
    """In a multi-agent response each agent has a context of its own, and is compacted apart."""
    return string(fields(item.get("agent")), "agent_name") not in ("", "/root")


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
    return read_result(string(item, "name"), output, call_id(item, "call_id", "id"), is_error=failed)
