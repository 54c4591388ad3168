"""Messages of LangChain and Pydantic AI that the first release read rightly, by name."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from langchain_core.messages import AIMessage, AIMessageChunk, ChatMessage, HumanMessage, SystemMessage, ToolMessage
from pydantic_ai import messages as ai

PNG = "iVBORw0KGgo="
DONE = {"id": "s", "status": "completed"}


def said_by(provider, *blocks, **others):
    return AIMessage(list(blocks), response_metadata={"model_provider": provider}, **others)


def returned(content):
    return ToolMessage(content, tool_call_id="c")


def text(words):
    return {"type": "text", "text": words}


CALL = {"id": "c", "name": "ping", "args": {"host": "10.0.0.5", "ratio": 0.5}}
IMAGE = {"type": "image", "base64": PNG, "mime_type": "image/png"}
PAGE = {"type": "web_search_result", "title": "T", "url": "https://example.com", "encrypted_content": "opaque"}

LANGCHAIN = {
    "prompt": HumanMessage("Привет", name="Ann"),
    "system": SystemMessage("Be brief"),
    "own role": ChatMessage("Looks wrong", role="critic"),
    "summary": HumanMessage("So far", additional_kwargs={"lc_source": "summarization"}),
    "texts and image": HumanMessage(["one", text("two"), IMAGE]),
    "files": HumanMessage(
        [
            {"type": "text-plain", "text": "notes", "title": "a.txt", "mime_type": "text/plain"},
            {"type": "file", "base64": "YSxi", "mime_type": "text/csv", "extras": {"filename": "a.csv"}},
            {"type": "file", "url": "https://example.com/a.pdf"},
            {"type": "file", "file": {"filename": "b.pdf", "file_data": "data:application/pdf;base64,JVBE"}},
            {"type": "file", "source_type": "base64", "data": "JVBE", "mime_type": "application/pdf", "filename": "c"},
            {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": "plan"}},
        ]
    ),
    "call": AIMessage("Checking", tool_calls=[CALL]),
    "chunk": AIMessageChunk("Hm", tool_call_chunks=[{"id": "c", "name": "ping", "args": '{"a": 1}', "index": 0}]),
    "standard blocks": AIMessage(
        content_blocks=[
            {"type": "reasoning", "reasoning": "hm"},
            {"type": "server_tool_call", "id": "s", "name": "web_search", "args": {"query": "q"}},
            {"type": "server_tool_result", "tool_call_id": "s", "status": "success", "output": [PAGE]},
            {"type": "tool_call", **CALL},
            text("after the call"),
        ]
    ),
    "anthropic": said_by(
        "anthropic",
        {"type": "thinking", "thinking": "hm", "signature": "opaque"},
        {"type": "server_tool_use", "id": "s", "name": "code_execution", "input": {}, "partial_json": '{"code": "1"}'},
        {"type": "web_search_tool_result", "tool_use_id": "s", "content": [PAGE]},
        {"type": "mcp_tool_use", "id": "m", "name": "ask", "server_name": "wiki", "input": {"q": 1}},
        {"type": "mcp_tool_result", "tool_use_id": "m", "is_error": False, "content": [text("42")]},
        {"type": "tool_use", "id": "c", "name": "ping", "input": {}, "partial_json": "{}"},
        tool_calls=[CALL],
    ),
    "compacted": said_by("anthropic", text("before"), {"type": "compaction", "content": "gist"}, text("after")),
    "openai": said_by(
        "openai",
        {"type": "reasoning", "id": "r", "summary": [{"type": "summary_text", "text": "hm"}]},
        {"type": "web_search_call", **DONE, "action": {"type": "search", "query": "q", "sources": [{"url": "u"}]}},
        {"type": "web_search_call", **DONE, "action": {"type": "search", "query": "q"}},
        {"type": "file_search_call", **DONE, "queries": ["q"], "results": [{"text": "found"}]},
        {"type": "code_interpreter_call", **DONE, "code": "1", "outputs": [{"type": "logs", "logs": "1"}]},
        {"type": "mcp_list_tools", "id": "s", "server_label": "wiki", "tools": [{"name": "ask"}]},
        {"type": "mcp_call", "id": "s", "name": "ask", "arguments": '{"q": 1}', "output": "42"},
        {"type": "function_call", "call_id": "c", "name": "ping", "arguments": "{}"},
        {**text("Done"), "annotations": [], "id": "msg_1"},
        tool_calls=[CALL],
    ),
    "gemini": said_by(
        "google_genai",
        {"type": "executable_code", "executable_code": "print(1)", "language": "PYTHON", "id": "s"},
        {"type": "code_execution_result", "code_execution_result": "1", "outcome": 1, "tool_call_id": "s"},
        "Done",
        tool_calls=[CALL],
        additional_kwargs={"function_call": {"name": "ping", "arguments": "{}"}},
    ),
    "result": returned("64 bytes"),
    "empty result": returned(""),
    "result with an image": returned([text("one"), IMAGE, text(""), "two"]),
    "result of data": returned([{"ж": 1, "none": None, "type": "row"}, {"text": "plain"}]),
    "search result": returned([{"type": "search_result", "title": "T", "source": "s", "content": [text("a")]}]),
}


@dataclass
class Order:
    day: date
    total: Decimal


def asked(*parts):
    return ai.ModelRequest(list(parts))


def answered(*parts):
    return ai.ModelResponse(list(parts))


def tool_return(content, **others):
    return asked(ai.ToolReturnPart("ping", content, "c", **others))


PICTURE = ai.BinaryContent(b"\x89PNG" * 9, media_type="image/png")
TABLE = ai.BinaryContent("имя,сумма???>>>".encode(), media_type="text/csv")

PYDANTIC_AI = {
    "prompt": asked(ai.SystemPromptPart("Be brief"), ai.UserPromptPart("Привет")),
    "files": asked(
        ai.UserPromptPart(
            [PICTURE, "one", ai.TextContent("two"), TABLE, ai.DocumentUrl("https://example.com/a.pdf"), ai.CachePoint()]
        )
    ),
    "answer": answered(ai.ThinkingPart("hm"), ai.TextPart("Chec"), ai.TextPart("king"), ai.FilePart(TABLE)),
    "calls": answered(
        ai.ToolCallPart("ping", {"host": "a"}, "c"),
        ai.ToolCallPart("ping", '{"python": 3.10}', "d"),
        ai.ToolCallPart("ping", '{"cut', "e"),
        ai.ToolCallPart("ping", None, "f"),
    ),
    "native tool": answered(
        ai.NativeToolCallPart("web_search", {"query": "q"}, "s"),
        ai.NativeToolReturnPart("web_search", [{"title": "T", "page_age": None}], "s"),
    ),
    "speech": asked(ai.SpeechPart(speaker="user", transcript="Hello")),
    "summary": asked(ai.CompactionPart("So far"), ai.UserPromptPart("Go on")),
    "text result": tool_return("64 bytes"),
    "no result": tool_return(None),
    "empty list": tool_return([]),
    "number": tool_return(0),
    "failed": tool_return("down", outcome="failed"),
    "data": tool_return({"ж": [1, 2.5, None], "kind": "binary"}),
    "one item": tool_return(["only"]),
    "object": tool_return([Order(date(2026, 3, 1), Decimal("9.90"))]),
    "date": tool_return(date(2026, 3, 1)),
    "result with files": tool_return(["see", PICTURE, TABLE]),
    "only a file": tool_return(PICTURE),
}
