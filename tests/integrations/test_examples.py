import json
import runpy
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
ANSWER = "agent: I looked it up. You said: Our staging server is at 10.0.0.5, port 5432.\n"

MODELS = {
    "pydantic_ai_agent": "openai-chat:gpt-named",
    "openai_agents_sdk": "gpt-named",
    "openai_loop": "gpt-named",
    "anthropic_loop": "claude-named",
}
HOST_EXAMPLES = sorted({*MODELS, "langgraph_graph", *(path.stem for path in EXAMPLES.glob("*_agent.py"))})


@pytest.fixture
def run(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr("sys.argv", [name, *arguments])
        runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        return capsys.readouterr().out

    monkeypatch.syspath_prepend(EXAMPLES)
    return run


@pytest.mark.parametrize("name", HOST_EXAMPLES)
def test_an_example_finds_the_detail_with_no_key(run, name):
    assert run(name).endswith(ANSWER)


@pytest.mark.parametrize("name", MODELS)
def test_a_named_model_is_called_over_http(run, name, monkeypatch):
    from scripted import serve

    models = set()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            models.add(body["model"])
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(serve(self.path.partition("?")[0], body)).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        for provider in "OPENAI", "ANTHROPIC":
            monkeypatch.setenv(f"{provider}_API_KEY", "unused")
            monkeypatch.setenv(f"{provider}_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        try:
            assert run(name, MODELS[name]).endswith(ANSWER)
        finally:
            server.shutdown()
    assert models == {MODELS[name].rpartition(":")[2]}
