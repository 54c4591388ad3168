import ast
import subprocess
import sys
from pathlib import Path

import pytest

from history_search import integrations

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
OPTIONAL = {"pydantic_ai_harness", "deepagents", "psycopg", *(name for names in FRAMEWORKS.values() for name in names)}


def imported_by(file):
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("module", FRAMEWORKS)
def test_an_integration_needs_no_other_framework(module):
    folder = Path(integrations.__file__).parent
    files = [*folder.glob("_*.py"), *folder.glob(f"{module}.py"), *folder.glob(f"{module}/*.py")]
    names = [name for file in files for name in imported_by(file)]
    needed = {package for package in OPTIONAL if any(f"{name}.".startswith(f"{package}.") for name in names)}
    assert needed == set(FRAMEWORKS[module])


IMPORT_EACH = f"""
import importlib, sys
sys.modules.update(dict.fromkeys({OPTIONAL}))
for module in {list(FRAMEWORKS)}:
    try:
        importlib.import_module(f"history_search.integrations.{{module}}")
    except ImportError as error:
        print(error)
"""


def test_with_no_extra_installed_each_error_names_the_one_that_is_needed():
    errors = subprocess.run([sys.executable, "-c", IMPORT_EACH], capture_output=True, text=True).stdout.splitlines()
    for module, error in zip(FRAMEWORKS, errors, strict=True):
        assert f"history-search[{module.replace('_', '-')}]" in error
