"""The code in the READMEs, the changelog and the manual runs, and their links lead somewhere.

A page's ```python blocks run in order, in one new process and an empty folder. A ```py block is a fragment that
needs the reader's own objects, and only has to compile. A ```console block is a command with its whole output.
"""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

from history_search import limits

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```$", page.read_text("utf-8"))


def pages_with(language):
    return pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, language)], ids=lambda p: p.name)


@pages_with("python")
def test_a_pages_code_runs_and_prints_what_the_page_shows(page, tmp_path):
    code = "\n".join(blocks(page, "python"))
    done = subprocess.run([sys.executable, "-X", "utf8", "-c", code], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    for shown in blocks(page, "text"):
        assert shown in done.stdout.decode()


@pages_with("py")
def test_a_pages_fragments_compile(page):
    for fragment in blocks(page, "py"):
        assert compile(fragment, page.name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)


@pages_with("console")
def test_a_pages_commands_print_what_the_page_shows(page):
    for block in blocks(page, "console"):
        command, _, shown = block.partition("\n")
        arguments = command.removeprefix("$ history-search ").split()
        done = subprocess.run([sys.executable, "-m", "history_search", *arguments], cwd=ROOT, capture_output=True)
        assert done.stdout.decode().splitlines() == shown.splitlines(), done.stderr.decode()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_stated_limits_are_the_real_ones():
    page = (ROOT / "docs/search.md").read_text("utf-8")
    stated = [
        f"{limits.MAX_QUERY_CHARS:,} characters or {limits.MAX_QUERY_WORDS} words",
        f"| {limits.MAX_MESSAGE_BYTES >> 20} MiB",
        f"| {limits.MAX_NESTING} levels",
        f"| {limits.MAX_FILE_BYTES >> 30} GiB",
        f"| {limits.MAX_ID_BYTES:,} bytes",
        f"| {limits.MAX_RESULTS} and {limits.MAX_SNIPPET_CHARS:,} |",
        f"{limits.max_reply_chars(5, 300):,} characters",
    ]
    assert [limit for limit in stated if limit not in page] == []
