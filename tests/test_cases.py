"""Every case of the three *cases.jsonl files, on every store."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from history_search import Reasoning, ToolCall, ToolResult
from tests.helpers import compacted

FILES = [Path(__file__).with_name(name) for name in ("cases.jsonl", "spelling-cases.jsonl", "notation-cases.jsonl")]
CASES = [json.loads(line) for path in FILES for line in path.read_text("utf-8").splitlines()]


def expand(value):
    if isinstance(value, dict) and "join" in value:
        return "".join(text * times for text, times in value["join"])
    return value


def message(kind, *fields):
    value = expand(fields[-1])
    if kind == "call":
        return "assistant", [ToolCall(fields[0], value)]
    if kind == "result":
        return "tool", [ToolResult(fields[0], value)]
    return ("assistant", [Reasoning(value)]) if kind == "reasoning" else (kind, value)


@pytest.mark.parametrize("case", CASES, ids=[f"{number}-{case['kind']}" for number, case in enumerate(CASES, 1)])
def test_case(store, case):
    result = compacted(*(message(*item) for item in case["messages"]), store=store).search("c", case["query"])
    found = [hit.position - 1 for hit in result.hits]
    assert result.status in ([case["status"]] if "status" in case else ["found", "no_match"])
    assert sorted(found) == case.get("hits", sorted(found))
    assert "first" not in case or found[0] == case["first"]
    assert set(case.get("among", [])) <= set(found)
    assert all(text in result.text for text in case.get("shows", []))
    assert not any(text in result.text for text in case.get("hides", []))
    result.text.encode()


def test_the_cases_pass_without_the_compiled_packages():
    arguments = ["-q", "-p", "no:cacheprovider", f"{__file__}::test_case", "-k", "memory"]
    code = f"import sys, pytest; sys.modules.update(Stemmer=None, stringzilla=None); sys.exit(pytest.main({arguments}))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert f"{len(CASES)} passed" in done.stdout, done.stdout
