import json
import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from e2e.scripted_model import COMPACT_AT, ScriptedModel

CODEX = Path(__file__).parent / "node_modules/.bin/codex"

CONFIG = """
model_provider = "scripted"
check_for_update_on_startup = false
model_auto_compact_token_limit = {compact_at}
sandbox_mode = "danger-full-access"  # Its sandbox needs privileges that CI lacks, and every command is ours.

[analytics]
enabled = false

[model_providers.scripted]
name = "scripted"
base_url = "http://127.0.0.1:{port}/v1"
env_key = "SCRIPTED_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
"""


class Codex:
    """The real CLI in a home of its own, set up as docs/coding-agents.md says."""

    def __init__(self, home, model):
        self.home, self.model, self.options = home, model, []
        self.config = home / ".codex/config.toml"
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        self.place = {"cwd": home / "project", "env": {"HOME": str(home), "PATH": path, "SCRIPTED_KEY": "none"}}
        self.config.parent.mkdir()
        (home / "project").mkdir()
        self.configure(CONFIG.format(compact_at=COMPACT_AT, port=model.server_port))
        self.run("mcp", "add", "history-search", "--", "history-search", "mcp")
        table = "[mcp_servers.history-search]\n"
        self.config.write_text(self.config.read_text().replace(table, f"{table}required = true\n"))

    def configure(self, text):
        with self.config.open("a") as file:
            file.write(text)

    def run(self, *arguments):
        done = subprocess.run([CODEX, *arguments], input="", capture_output=True, text=True, timeout=120, **self.place)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def turn(self, *arguments, script):
        """Run one turn in which the model plays `script`, and return the thread's id."""
        self.model.script += script
        events = self.run("exec", "--skip-git-repo-check", "--json", *self.options, *arguments)
        assert self.model.script == []
        return json.loads(events.splitlines()[0])["thread_id"]

    @contextmanager
    def app_server(self):
        """Yields a function that sends one request, for what only the interactive screen can otherwise do."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([CODEX, "app-server"], text=True, **pipes, **self.place) as server:

            def request(method, **params):
                print(json.dumps({"id": method, "method": method, "params": params}), file=server.stdin, flush=True)
                return next(answer for answer in map(json.loads, server.stdout) if answer.get("id") == method)["result"]

            request("initialize", clientInfo={"name": "test", "version": "1"}, capabilities={"experimentalApi": True})
            yield request
            server.communicate(timeout=60)


@pytest.fixture
def model():
    with ScriptedModel() as model:
        yield model
        model.shutdown()


@pytest.fixture
def codex(tmp_path, model):
    if [name for _, name in socket.if_nameindex()] != ["lo"] or not CODEX.exists():
        pytest.fail("run these tests with scripts/test-codex, which installs Codex and cuts off the network")
    return Codex(tmp_path, model)
