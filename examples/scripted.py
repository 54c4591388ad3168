"""The chat that the host examples play, and a scripted model in each host's shape, so that they need no key.

The model searches when it is asked a question, and answers with the first line that the search quotes.
"""

import json
from uuid import uuid4

TOOL = "search_earlier_conversation"
SUMMARY = "The user described a staging set-up and a release plan."
CHAT = [
    "Our staging server is at 10.0.0.5, port 5432.",
    "We release on Thursdays, after the morning stand-up and never before a holiday.",
    "The changelog is written by whoever merges last, and then read by the support team.",
    "Rollbacks go through the same pipeline as releases, with the previous tag.",
    "The on-call engineer watches the dashboards for an hour after each release.",
    "What is the exact address of the staging server?",
]


def decide(last: str) -> str | dict:
    """The answer to the last message, or the arguments of a search."""
    if last.startswith("<earlier_conversation>"):
        quotes = [line[2:] for line in last.splitlines() if line.startswith("> ")]
        return f"I looked it up. You said: {quotes[0]}" if quotes else "I can't find that."
    if last in CHAT:
        return {"query": "staging server address"} if last.endswith("?") else "Noted."
    return SUMMARY


def pydantic_ai_model():
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    def respond(messages, info):
        step = decide(str(messages[-1].parts[-1].content))
        return ModelResponse([TextPart(step) if isinstance(step, str) else ToolCallPart(TOOL, step)])

    return FunctionModel(respond)


def langchain_model():
    from langchain_core.language_models import SimpleChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.runnables import RunnableLambda

    def respond(messages):
        step = decide(messages[-1].text)
        if isinstance(step, str):
            return AIMessage(step)
        return AIMessage("", tool_calls=[{"id": uuid4().hex, "name": TOOL, "args": step}])

    class Scripted(SimpleChatModel):
        @property
        def _llm_type(self):
            return "scripted"

        def _call(self, messages, *args, **options):
            return SUMMARY

        def bind_tools(self, tools, **options):
            return RunnableLambda(respond)

    return Scripted()


def client_options(*, asynchronous: bool = False) -> dict:
    """Makes a real OpenAI or Anthropic client talk to `serve`, with no socket."""
    import httpx2

    def handle(request):
        return httpx2.Response(200, json=serve(request.url.path, json.loads(request.content)))

    client = httpx2.AsyncClient if asynchronous else httpx2.Client
    return {"api_key": "unused", "http_client": client(transport=httpx2.MockTransport(handle))}


def serve(path: str, body: dict) -> dict:
    reply = {"id": uuid4().hex, "model": body["model"], "created": 0, "created_at": 0}
    if path.endswith("/compact"):
        return reply | {"output": [{"type": "compaction", "id": uuid4().hex, "encrypted_content": uuid4().hex}]}

    messages = body.get("messages") or body["input"]
    last = messages[-1].get("content") or messages[-1]["output"]
    step = decide(last if isinstance(last, str) else last[0].get("content") or last[0]["text"])
    is_answer, call_id = isinstance(step, str), uuid4().hex

    if path.endswith("/responses"):
        content = [{"type": "output_text", "text": step, "annotations": []}]
        answer = {"type": "message", "role": "assistant", "status": "completed", "content": content}
        call = {"type": "function_call", "call_id": call_id, "name": TOOL, "arguments": json.dumps(step)}
        return reply | {"output": [{"id": uuid4().hex, **(answer if is_answer else call)}]}

    if path.endswith("/completions"):
        call = {"id": call_id, "type": "function", "function": {"name": TOOL, "arguments": json.dumps(step)}}
        message = {"role": "assistant", **({"content": step} if is_answer else {"tool_calls": [call]})}
        choice = {"index": 0, "message": message, "finish_reason": "stop" if is_answer else "tool_calls"}
        return reply | {"object": "chat.completion", "choices": [choice]}

    call = {"type": "tool_use", "id": call_id, "name": TOOL, "input": step}
    content = [{"type": "text", "text": step} if is_answer else call]
    if len(messages) == 7:  # A real server waits for tens of thousands of tokens.
        content.insert(0, {"type": "compaction", "content": SUMMARY})
    return reply | {"type": "message", "role": "assistant", "content": content}
