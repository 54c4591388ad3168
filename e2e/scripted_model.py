"""A Responses API server on loopback that plays a script, and the items to write one with."""

import itertools
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

COMPACT_AT = 50_000
SUMMARY = "The user and the agent talked about a zeppelin."
FULL = {"input_tokens": COMPACT_AT + 10_000, "output_tokens": 0, "total_tokens": COMPACT_AT + 10_000}

_numbers = itertools.count()


def say(text):
    content = [{"type": "output_text", "text": text}]
    return {"type": "message", "id": f"msg_{next(_numbers)}", "role": "assistant", "content": content}


def call(name, arguments, namespace=None):
    number = next(_numbers)
    item = {"type": "function_call", "id": f"fc_{number}", "call_id": f"call_{number}", "name": name}
    return item | {"arguments": json.dumps(arguments), "namespace": namespace}


def run_script(source):
    number = next(_numbers)
    item = {"type": "custom_tool_call", "id": f"ctc_{number}", "call_id": f"call_{number}", "name": "exec"}
    return item | {"input": source}


def then_compact(item):
    """Report a full context with this item, so that Codex compacts before its next request."""
    return item | {"usage": FULL}


class ScriptedModel(ThreadingHTTPServer):
    """Answers with the next item of `script`, or of `subagent_script`; keeps what it was sent in `requests`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.subagent_script, self.requests = [], [], []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def answer(self, request, turn):
        if turn.get("request_kind") == "compaction":
            return say(SUMMARY)
        self.requests.append(request)
        is_subagent = turn.get("thread_id") != turn.get("session_id")
        return (self.subagent_script if is_subagent else self.script).pop(0)

    def output_of(self, item):
        """What the model got back for a call, as text."""
        for request in self.requests:
            for sent in request["input"]:
                if sent.get("call_id") == item["call_id"] and "output" in sent:
                    output = sent["output"]
                    return output if isinstance(output, str) else "\n".join(part["text"] for part in output)
        raise AssertionError(f"the model got no output for {item}")


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        item = dict(self.server.answer(request, json.loads(self.headers.get("x-codex-turn-metadata", "{}"))))
        response = {"id": f"resp_{next(_numbers)}", "usage": item.pop("usage", None)}
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in (
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": response},
        ):
            self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *args):
        pass
