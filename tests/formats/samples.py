"""One chat in each shape. The ticket is in a result, the host in a call, and the secret only in reasoning."""

ASK, DONE, LAST = "Проверь сервер, пожалуйста", "The server is up.", "Thanks!"
ARGUMENTS, ARGUMENTS_TEXT, RESULT = {"host": "10.0.0.5"}, '{"host": "10.0.0.5"}', "ok, ticket OPS-4471"

OPENAI = [
    {"role": "user", "content": ASK},
    {
        "role": "assistant",
        "content": None,
        "reasoning_content": "secret",
        "tool_calls": [{"id": "c1", "type": "function", "function": {"name": "ping", "arguments": ARGUMENTS_TEXT}}],
    },
    {"role": "tool", "tool_call_id": "c1", "content": RESULT},
    {"role": "assistant", "content": DONE},
    {"role": "user", "content": LAST},
]
LEGACY = [
    {"role": "user", "content": ASK},
    {"role": "assistant", "content": None, "function_call": {"name": "ping", "arguments": ARGUMENTS_TEXT}},
    {"role": "function", "name": "ping", "content": RESULT},
    {"role": "assistant", "content": DONE},
    {"role": "user", "content": LAST},
]
RESPONSES = [
    {"role": "user", "content": [{"type": "input_text", "text": ASK}]},
    {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "secret"}]},
    {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "ping", "arguments": ARGUMENTS_TEXT},
    {"type": "function_call_output", "call_id": "c1", "output": RESULT},
    {"type": "message", "id": "msg_1", "role": "assistant", "content": [{"type": "output_text", "text": DONE}]},
    {"role": "user", "content": LAST},
]
ANTHROPIC = [
    {"role": "user", "content": ASK},
    {
        "role": "assistant",
        "content": [
            {"type": "thinking", "thinking": "secret", "signature": "sig"},
            {"type": "tool_use", "id": "c1", "name": "ping", "input": ARGUMENTS},
        ],
    },
    {
        "role": "user",
        "content": [{"type": "tool_result", "tool_use_id": "c1", "content": [{"type": "text", "text": RESULT}]}],
    },
    {"role": "assistant", "content": [{"type": "text", "text": DONE}]},
    {"role": "user", "content": LAST},
]
UI = [
    {"id": "a", "role": "user", "parts": [{"type": "text", "text": ASK}]},
    {
        "id": "b",
        "role": "assistant",
        "parts": [
            {"type": "step-start"},
            {"type": "reasoning", "text": "secret"},
            {
                "type": "tool-ping",
                "toolCallId": "c1",
                "state": "output-available",
                "input": ARGUMENTS,
                "output": RESULT,
            },
            {"type": "text", "text": DONE},
        ],
    },
    {"id": "c", "role": "user", "parts": [{"type": "text", "text": LAST}]},
]
INVOCATION = {"state": "result", "toolCallId": "c1", "toolName": "ping", "args": ARGUMENTS, "result": RESULT}
UI_4 = [
    {"id": "a", "role": "user", "content": ASK},
    {
        "id": "b",
        "role": "assistant",
        "content": DONE,
        "toolInvocations": [INVOCATION],
        "parts": [
            {"type": "reasoning", "reasoning": "secret", "details": []},
            {"type": "tool-invocation", "toolInvocation": INVOCATION},
            {"type": "text", "text": DONE},
        ],
    },
    {"id": "c", "role": "user", "content": LAST, "parts": []},
]
GEMINI = [
    {"role": "user", "parts": [{"text": ASK}]},
    {"role": "model", "parts": [{"functionCall": {"id": "c1", "name": "ping", "args": ARGUMENTS}}]},
    {"role": "user", "parts": [{"functionResponse": {"id": "c1", "name": "ping", "response": {"output": RESULT}}}]},
    {"role": "model", "parts": [{"text": "secret", "thought": True}, {"text": DONE}]},
    {"role": "user", "parts": [{"text": LAST}]},
]
BEDROCK = [
    {"role": "user", "content": [{"text": ASK}]},
    {"role": "assistant", "content": [{"toolUse": {"toolUseId": "c1", "name": "ping", "input": ARGUMENTS}}]},
    {"role": "user", "content": [{"toolResult": {"toolUseId": "c1", "content": [{"text": RESULT}]}}]},
    {"role": "assistant", "content": [{"text": DONE}]},
    {"role": "user", "content": [{"text": LAST}]},
]
LANGCHAIN = [
    {"type": "human", "data": {"content": ASK}},
    {"type": "ai", "data": {"content": "", "tool_calls": [{"id": "c1", "name": "ping", "args": ARGUMENTS}]}},
    {"type": "tool", "data": {"content": RESULT, "tool_call_id": "c1"}},
    {"type": "ai", "data": {"content": DONE}},
    {"type": "human", "data": {"content": LAST}},
]
PING = {"tool_name": "ping", "tool_call_id": "c1"}
PYDANTIC_AI = [
    {"kind": "request", "parts": [{"part_kind": "user-prompt", "content": ASK}]},
    {"kind": "response", "parts": [{"part_kind": "tool-call", **PING, "args": ARGUMENTS_TEXT}]},
    {"kind": "request", "parts": [{"part_kind": "tool-return", **PING, "content": RESULT}]},
    {"kind": "response", "parts": [{"part_kind": "text", "content": DONE}]},
    {"kind": "request", "parts": [{"part_kind": "user-prompt", "content": LAST}]},
]
SHAPES = {"openai": OPENAI, "legacy": LEGACY, "responses": RESPONSES, "anthropic": ANTHROPIC, "ui": UI, "ui4": UI_4}
SHAPES |= {"gemini": GEMINI, "bedrock": BEDROCK, "langchain": LANGCHAIN, "pydantic_ai": PYDANTIC_AI}


def user(content):
    return {"role": "user", "content": content}


def assistant(*blocks):
    return {"role": "assistant", "content": [text(block) if isinstance(block, str) else block for block in blocks]}


def text(words):
    return {"type": "text", "text": words}


def compaction(summary):
    return {"type": "compaction", "content": summary}


COMPACTION_ITEM = {"type": "compaction", "id": "cmp_1", "encrypted_content": "gAAAAopaque"}
