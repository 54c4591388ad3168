"""The scripted model behind OpenAI's and Anthropic's HTTP APIs, for the real SDK clients. No socket is opened."""

import json

import anthropic
import httpx2
import openai

from history_search import testing
from history_search.testing import NAME, Item, Request, new_id

from .script import ModelDown

COMPACT_ABOVE = 8
"""Messages in view. Servers count tokens; this one counts messages, so that every host compacts at the same pace."""


class Provider:
    def __init__(self, summarise=lambda: new_id("Summary"), limit=COMPACT_ABOVE):
        self.summarise, self.limit = summarise, limit

    def client(self, api, asynchronous):
        http = (httpx2.AsyncClient if asynchronous else httpx2.Client)(transport=httpx2.MockTransport(self.handle))
        kinds = {
            "openai": (openai.OpenAI, openai.AsyncOpenAI),
            "anthropic": (anthropic.Anthropic, anthropic.AsyncAnthropic),
        }
        return kinds[api][asynchronous](
            api_key="unused", base_url="http://127.0.0.1:9", http_client=http, max_retries=0
        )

    def handle(self, request):
        body = json.loads(request.content)
        try:
            reply = getattr(self, request.url.path.rpartition("/")[2])(body)
        except ModelDown:
            return httpx2.Response(500, json={"error": {"message": "down"}})
        if not body.get("stream"):
            return httpx2.Response(200, json=reply)
        events = [f"event: {event['type']}\n" if "type" in event else "" for event in reply]
        text = "".join(f"{name}data: {json.dumps(event)}\n\n" for name, event in zip(events, reply, strict=True))
        return httpx2.Response(200, text=text, headers={"content-type": "text/event-stream"})

    def completions(self, body):
        messages = body["messages"]
        system = [message["content"] for message in messages if message["role"] == "system"]
        message = chat_message(respond(body, messages[1:], system[0]))
        reply = {"id": new_id("chatcmpl"), "created": 0, "model": "scripted"}
        if not body.get("stream"):
            return {**reply, "choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}
        for index, call in enumerate(message.get("tool_calls", [])):
            call["index"] = index
        choice = {"index": 0, "delta": message, "finish_reason": "stop"}
        return [{**reply, "object": "chat.completion.chunk", "choices": [choice]}]

    def responses(self, body):
        items = body["input"]
        cuts = [index for index, item in enumerate(items) if str(item.get("encrypted_content")).startswith("server")]
        items = items[cuts[-1] :] if cuts else items
        output = []
        if body.get("context_management") and len(items) > self.limit:
            output = [self.compaction_item("server")]
        step = respond(body, items, body.get("instructions") or "", compacts=bool(output))
        if isinstance(step, str):
            content = [{"type": "output_text", "text": step, "annotations": []}]
            output.append({"type": "message", "id": new_id("msg"), "role": "assistant", "content": content})
            output[-1]["status"] = "completed"
        else:
            output += [
                {"type": "function_call", "id": new_id("fc"), "call_id": call.id, "name": call.name}
                | {"arguments": spelled(call)}
                for call in step
            ]
        reply = {"id": new_id("resp"), "object": "response", "created_at": 0, "model": "scripted", "output": output}
        reply |= {"status": "completed", "parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
        if not body.get("stream"):
            return reply
        return [
            {"type": "response.created", "sequence_number": 0, "response": {**reply, "output": []}},
            {"type": "response.completed", "sequence_number": 1, "response": reply},
        ]

    def compact(self, body):
        """Like OpenAI's, it keeps some of the user's messages in view, in front of its item."""
        kept = [item for item in body["input"] if item.get("role") == "user"][-2:]
        kept = [
            {"type": "message", "id": new_id("msg"), "role": "user", "status": "completed"}
            | {"content": [{"type": "input_text", "text": text}] if isinstance(text := item["content"], str) else text}
            for item in kept
        ]
        output = [*kept, self.compaction_item("endpoint")]
        return {"id": new_id("resp"), "object": "response.compaction", "created_at": 0, "output": output}

    def compaction_item(self, maker):
        self.summarise()
        return {"type": "compaction", "id": new_id("cmp"), "encrypted_content": new_id(maker)}

    def messages(self, body):
        messages = body["messages"]
        cuts = [index for index, message in enumerate(messages) if read(message)[0].kind == "summary"]
        messages = messages[cuts[-1] :] if cuts else messages
        content = []
        if body.get("context_management") and len(messages) > self.limit:
            content = [{"type": "compaction", "content": self.summarise()}]
        step = respond(body, messages, json.dumps(body["system"], ensure_ascii=False), compacts=bool(content))
        if isinstance(step, str):
            content.append({"type": "text", "text": step})
        else:
            content += [
                {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments} for call in step
            ]
        reply = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": "scripted", "content": content}
        reply |= {"stop_reason": "end_turn", "usage": {"input_tokens": 1, "output_tokens": 1}}
        if not body.get("stream"):
            return reply
        events = [{"type": "message_start", "message": {**reply, "content": []}}]
        for index, block in enumerate(content):
            events.append({"type": "content_block_start", "index": index, "content_block": block})
            events.append({"type": "content_block_stop", "index": index})
        return [*events, {"type": "message_stop"}]


def chat_message(step):
    if isinstance(step, str):
        return {"role": "assistant", "content": step}
    calls = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": spelled(call)}}
        for call in step
    ]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def spelled(call):
    return call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments)


def respond(body, messages, instructions, compacts=False):
    items = [item for message in messages for item in read(message)]
    definition = "".join(text for text in map(json.dumps, body.get("tools", [])) if NAME in text)
    if compacts:
        return testing.respond(Request([], instructions, definition, body, compacted=items))
    return testing.respond(Request(items, instructions, definition, body))


def read(message):
    """The items of a message or block of any of the three APIs, given as a dict."""
    match message:
        case {"type": "compaction"}:
            return [Item("summary", message.get("content") or message["encrypted_content"])]
        case {"type": "function_call"}:
            return [Item("call", message["arguments"], message["call_id"], message["name"])]
        case {"type": "tool_use"}:
            return [Item("call", json.dumps(message["input"], ensure_ascii=False), message["id"], message["name"])]
        case {"type": "function", "function": function}:
            return [Item("call", function["arguments"], message["id"], function["name"])]
        case {"type": "function_call_output"}:
            return [Item("result", text_of(message["output"]), message["call_id"])]
        case {"type": "tool_result"}:
            return [Item("result", text_of(message["content"]), message["tool_use_id"])]
        case {"role": "tool"}:
            return [Item("result", text_of(message["content"]), message["tool_call_id"])]
        case {"role": role}:
            content = message.get("content") or []
            blocks = [*([] if isinstance(content, str) else content), *(message.get("tool_calls") or [])]
            others = [item for block in blocks for item in read(block)]
            return [*others, Item(role, text)] if (text := text_of(content)) else others
    return []


def text_of(content):
    return content if isinstance(content, str) else "\n".join(block["text"] for block in content if "text" in block)
