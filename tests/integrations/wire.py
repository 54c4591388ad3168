"""The scripted model behind OpenAI's and Anthropic's HTTP APIs, for the real SDK clients. No socket is opened."""

import json

import anthropic
import httpx2
import openai

from .script import NAME, TURN, ModelDown, Request, new_id

COMPACT_ABOVE = 8
"""Messages in view. Servers count tokens; this one counts messages, so that every host compacts at the same pace."""


class Provider:
    def __init__(self, summarise=lambda: new_id("Summary")):
        self.summarise = summarise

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
        results = {message["tool_call_id"]: message["content"] for message in messages if message["role"] == "tool"}
        system = [message["content"] for message in messages if message["role"] == "system"]
        step = respond(body, messages, system[0], results)
        message = {"role": "assistant", "content": step}
        if not isinstance(step, str):
            calls = [
                {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": spelled(call)}}
                for call in step
            ]
            message = {"role": "assistant", "content": None, "tool_calls": calls}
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
        results = {item["call_id"]: item["output"] for item in items if item.get("type") == "function_call_output"}
        output = []
        if body.get("context_management") and len(items) > COMPACT_ABOVE:
            items, output = [], [self.compaction_item("server")]
        step = respond(body, items, body["instructions"], results)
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
        messages, blocks = [], []
        for message in body["messages"]:
            content = message["content"]
            content = [{"type": "text", "text": content}] if isinstance(content, str) else content
            if content[0]["type"] == "compaction":
                messages, blocks = [], []
            messages.append(message)
            blocks += content
        results = {block["tool_use_id"]: block["content"] for block in blocks if block["type"] == "tool_result"}
        content = []
        if body.get("context_management") and len(messages) > COMPACT_ABOVE:
            blocks, content = [], [{"type": "compaction", "content": self.summarise()}]
        step = respond(body, blocks, json.dumps(body["system"], ensure_ascii=False), results)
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


def spelled(call):
    return call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments)


def respond(body, items, instructions, results):
    texts = [json.dumps(item, ensure_ascii=False) for item in items]
    text = "\n".join(text for text in texts if NAME not in text and "earlier_conversation>" not in text)
    definition = "".join(text for text in map(json.dumps, body.get("tools", [])) if NAME in text)
    results = {key: value if isinstance(value, str) else value[0]["text"] for key, value in results.items()}
    return TURN.get().respond(Request(text, instructions, definition, results, body))
