import subprocess
import sys

import pytest

FRAMEWORKS = {
    "pydantic_ai": ["pydantic_ai"],
    "langchain": ["langchain", "langgraph"],
    "openai_agents": ["agents"],
    "google_adk": ["google.adk"],
    "strands": ["strands"],
    "llama_index": ["llama_index"],
    "agent_framework": ["agent_framework"],
    "agno": ["agno"],
}


def import_without(module, missing):
    code = f"import sys; sys.modules.update(dict.fromkeys({missing})); import history_search.integrations.{module}"
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


@pytest.mark.parametrize("module", FRAMEWORKS)
def test_an_integration_needs_no_other_framework(module):
    others = [name for other, names in FRAMEWORKS.items() if other != module for name in names]
    done = import_without(module, [*others, "pydantic_ai_harness", "psycopg"])
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("module", FRAMEWORKS)
def test_a_missing_framework_names_its_extra(module):
    last_line = import_without(module, FRAMEWORKS[module]).stderr.splitlines()[-1]
    assert last_line.startswith("ImportError") and f"history-search[{module.replace('_', '-')}]" in last_line
