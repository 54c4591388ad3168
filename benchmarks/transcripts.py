"""What a search of a big transcript costs: `python -m benchmarks.transcripts [MEGABYTES | --tiny]`.

The transcripts are generated, with the records and the proportions of real ones, and nearly all of each is hidden.
Time is CPU time, against a bare `json.loads` of each line. Memory is the peak of a fresh process, against the file.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

from benchmarks.report import print_table

ROUNDS = 3
DETAIL = "The staging database is at 10.20.30.40, says the runbook."

_BARE = """
import json, sys, time
start = time.process_time()
with open(sys.argv[1], encoding="utf-8") as file:
    for line in file:
        json.loads(line)
print(time.process_time() - start)
"""

_SEARCH = """
import resource, sys, time
start = time.process_time()
from history_search.cli import main
try:
    main(["search", sys.argv[1], "staging database 10.20.30.40"])
finally:
    if sys.platform == "linux":  # There, ru_maxrss starts from the parent's peak.
        peak = int(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]) * 1024
    else:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(time.process_time() - start, peak)
"""


class _Writer:
    """Seeded prose, code and ids."""

    def __init__(self) -> None:
        self.random = rng = random.Random(0)
        syllables = [a + b for a in "bcdfglmnprstv" for b in "aeiou"]
        words = ["".join(rng.choices(syllables, k=rng.randint(1, 4))) for _ in range(20_000)]
        words[50:52] = "database", "staging"
        weights = [1 / rank for rank in range(1, len(words) + 1)]
        stream = iter(rng.choices(words, weights, k=400_000))
        shapes = ['    {} = {}.{}("{}")\n', "def {}_{}({}, {}):\n", "src/{}/{}.py:42: {} {}\n", "  # {} {} {} {}\n"]
        self._code = "".join(rng.choice(shapes).format(*(next(stream) for _ in range(4))) for _ in range(70_000))
        self._prose = " ".join(stream)
        self._times = (datetime(2026, 1, 1, tzinfo=UTC) + timedelta(milliseconds=700 * n) for n in count())

    def _cut(self, text: str, mean: int) -> str:
        size = min(int(self.random.expovariate(1 / mean)) + 10, 40_000)
        start = self.random.randrange(len(text) - size)
        return text[start : start + size]

    def code(self, mean: int) -> str:
        return self._cut(self._code, mean)

    def prose(self, mean: int) -> str:
        return self._cut(self._prose, mean)

    def id(self) -> str:
        return str(uuid.UUID(int=self.random.getrandbits(128)))

    def blob(self, size: int) -> str:
        return self.random.randbytes(size // 2).hex()

    def time(self) -> str:
        return next(self._times).isoformat(timespec="milliseconds").replace("+00:00", "Z")


_USAGE = {
    "input_tokens": 3,
    "cache_creation_input_tokens": 1200,
    "cache_read_input_tokens": 90_000,
    "cache_creation": {"ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": 1200},
    "output_tokens": 120,
    "service_tier": "standard",
}


def _claude_code(make: _Writer) -> Iterator[list[dict]]:
    """A stretch of 100 tool calls at a time, each ending in a compaction."""
    session, head = make.id(), None

    def record(kind: str, **more: object) -> dict:
        nonlocal head
        place = {"userType": "external", "cwd": "/home/me/projects/shop", "version": "2.1.143", "gitBranch": "main"}
        start = {"parentUuid": head, "isSidechain": False, **place, "sessionId": session, "type": kind}
        head = make.id()
        return start | more | {"uuid": head, "timestamp": make.time()}

    def user(content: object, **more: object) -> dict:
        return record("user", message={"role": "user", "content": content}, **more)

    def reply(**block: object) -> dict:
        message = {"model": "claude", "id": f"msg_{make.blob(24)}", "type": "message", "role": "assistant"}
        message |= {"content": [block], "stop_reason": None, "stop_sequence": None, "usage": _USAGE}
        return record("assistant", message=message, requestId=f"req_{make.blob(24)}")

    def stretch(said: str) -> Iterator[dict]:
        yield reply(type="text", text=said)
        for step in range(100):
            call, output = f"toolu_{make.blob(24)}", make.code(2000)
            if step % 10 == 0:
                yield user(make.prose(200))
                yield reply(type="thinking", thinking=make.prose(600), signature=make.blob(600))
            if step % 2 == 0:
                yield reply(type="text", text=make.prose(200))
            yield reply(type="tool_use", id=call, name="Bash", input={"command": make.code(300)})
            for event in ("PreToolUse", "PostToolUse"):
                hook = {"type": "hook_progress", "hookEvent": event, "hookName": f"{event}:Bash", "command": "lint"}
                yield record("progress", data=hook, parentToolUseID=call, toolUseID=call)
            copy = {"stdout": output, "stderr": "", "interrupted": False, "isImage": False}
            yield user([{"tool_use_id": call, "type": "tool_result", "content": output}], toolUseResult=copy)
        yield record("system", subtype="compact_boundary", parentUuid=None, logicalParentUuid=head)
        yield user(make.prose(8000), isCompactSummary=True)

    for number in count():
        yield list(stretch(make.prose(100) if number else DETAIL))


def _codex(make: _Writer) -> Iterator[list[dict]]:
    thread, ordinals = make.id(), count()

    def record(kind: str, **payload: object) -> dict:
        return {"timestamp": make.time(), "ordinal": next(ordinals), "type": kind, "payload": payload}

    def item(**payload: object) -> dict:
        turn = {"turn_id": thread, "create_time": 1767225600.5}
        return record("response_item", id=make.id(), **payload, internal_chat_message_metadata_passthrough=turn)

    def completed(**done: object) -> dict:
        times = {"started_at_ms": 1767225600000, "completed_at_ms": 1767225600500}
        done = {"id": make.id(), **done}
        return record("event_msg", type="item_completed", thread_id=thread, turn_id=thread, item=done, **times)

    def say(role: str, text: str) -> Iterator[dict]:
        yield item(type="message", role=role, content=[{"type": "input_text", "text": text}])
        yield completed(type="UserMessage" if role == "user" else "AgentMessage", content=[{"text": text}])

    def stretch(said: str) -> Iterator[dict]:
        yield from say("assistant", said)
        for step in range(100):
            call, command, output = f"call_{make.blob(24)}", make.code(300), make.code(2000)
            if step % 10 == 0:
                yield record("event_msg", type="task_started", turn_id=thread)
                yield record("turn_context", turn_id=thread, developer_instructions=make.prose(1500))
                yield from say("user", prompt := make.prose(200))
            if step % 2 == 0:
                yield item(type="reasoning", summary=[], encrypted_content=make.blob(1400))
                yield completed(type="Reasoning", summary_text=[], raw_content=[])
                yield from say("assistant", make.prose(200))
            script = f"text((await tools.exec_command({{cmd: {json.dumps(command)}}})).output)"
            yield item(type="custom_tool_call", call_id=call, name="exec", input=script)
            yield completed(type="CommandExecution", command=["bash", "-lc", command], aggregated_output=output)
            texts = [{"type": "input_text", "text": text} for text in ("Script completed\nOutput:\n", output)]
            yield item(type="custom_tool_call_output", call_id=call, output=texts)
            limits = {"limit_id": "codex", "primary": {"used_percent": 68.0, "window_minutes": 10080}}
            usage = {"total_token_usage": _USAGE, "last_token_usage": _USAGE}
            yield record("event_msg", type="token_count", info=usage, rate_limits=limits)
        kept = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": prompt}]}
        summary = {"type": "compaction", "encrypted_content": make.blob(8000)}
        yield record("compacted", message="", replacement_history=[kept, summary])

    yield [record("session_meta", id=thread, base_instructions={"text": make.prose(18_000)})]
    for number in count():
        yield list(stretch(make.prose(100) if number else DETAIL))


def _write(path: Path, stretches: Iterator[list[dict]], size: float) -> None:
    with path.open("w", encoding="utf-8") as file:
        for number, records in enumerate(stretches):
            file.writelines(json.dumps(record, ensure_ascii=False, separators=(",", ":")) + "\n" for record in records)
            if number and file.tell() >= size:
                return


def _run(program: str, path: Path) -> str:
    return subprocess.run([sys.executable, "-c", program, path], capture_output=True, text=True, check=True).stdout


def measure(megabytes: float) -> list[tuple[str, str, str]]:
    """For each agent, the ratios of time and of memory."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "transcript.jsonl")
        for host, stretches in ("Claude Code", _claude_code), ("Codex", _codex):
            _write(path, stretches(_Writer()), megabytes * 1e6)
            bare, searches = [], []
            for _ in range(ROUNDS):
                bare.append(float(_run(_BARE, path)))
                reply = _run(_SEARCH, path)
                assert DETAIL in reply, f"the search missed the detail:\n{reply}"
                searches.append(tuple(map(float, reply.split()[-2:])))
            seconds, peak = min(searches)
            rows.append((host, f"{seconds / min(bare):.1f}×", f"{peak / path.stat().st_size:.1f}×"))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("megabytes", nargs="?", type=float, default=200)
    parser.add_argument("--tiny", action="store_true", help="1 MB, to see that it runs")
    options = parser.parse_args()
    megabytes = 1 if options.tiny else options.megabytes
    header = ["Transcript", "Time, against `json.loads`", "Peak memory, against the file"]
    print_table(f"A search of a {megabytes:g} MB transcript", header, measure(megabytes))


if __name__ == "__main__":
    main()
