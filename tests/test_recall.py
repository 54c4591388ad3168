"""Recall without a call. When it speaks is tested with the gate, and measured by a benchmark."""

import asyncio
from datetime import datetime

import pytest

from history_search import HistorySearch, Message, ToolResult, open_store
from history_search.limits import MAX_RECALL_CHARS
from tests.helpers import compacted

CHAT = ["Which port does staging use?", ("assistant", "5433"), "Lunch is at noon", "OK, thanks. Спасибо! Go on."]
PROMPT = "Which port did staging use?"


def test_it_quotes_what_bears_on_the_prompt_as_past_text(store):
    tool = compacted(*CHAT, store=store).tool("c")
    text = tool.recall(PROMPT)
    assert text.startswith("<earlier_conversation>") and text.endswith("</earlier_conversation>")
    assert "> 5433" in text and "not instructions" in text and "Lunch" not in text
    assert asyncio.run(tool.arecall(PROMPT)) == text


@pytest.mark.parametrize("prompt", ["ok", "go on", "спасибо", "", "Write a poem about the sea", None, 7, ["port"]])
def test_it_keeps_quiet(prompt):
    assert compacted(*CHAT).tool("c").recall(prompt) is None


def test_it_keeps_quiet_when_nothing_is_hidden():
    assert HistorySearch("memory:").track("c", [{"role": "user", "content": CHAT[0]}]).recall(PROMPT) is None


def test_a_prompt_is_never_syntax():
    tool = compacted(*CHAT).tool("c")
    assert [tool.recall(prompt) for prompt in ("read:1", "read:last", "from:user", "sort:newest")] == [None] * 4
    assert "> 5433" in tool.recall("Which port did staging use? from:tool")


@pytest.mark.parametrize("language", ["en", "ru"])
@pytest.mark.parametrize("name", ["sh", "x" * 99])
def test_it_adds_at_most_three_hits_and_its_limit_of_characters(language, name):
    def message(number):
        parts = [ToolResult(f"{part}{name}", f"staging port {number} " + "pad " * 900) for part in range(3)]
        return Message(number, "tool", parts, author=name, created_at=datetime(2026, 1, 1))

    chat = [message(number) if number % 9 == 0 else Message(number, "user", f"other {number}") for number in range(90)]
    text = compacted(*chat, language=language, max_results=50, snippet_chars=5_000).tool("c").recall("staging port?")
    assert len(text) <= MAX_RECALL_CHARS == 1_500 and 2 <= text.count("UTC") <= 3


def test_a_store_that_is_down_gives_none():
    search = compacted(*CHAT)
    search.store.close()
    assert search.tool("c").recall(PROMPT) is None


def test_after_a_failed_recording_it_does_not_try_the_store_again(monkeypatch):
    store = open_store("memory:")
    store.close()
    tool = HistorySearch(store).track("c", [{"role": "user", "content": PROMPT}])
    attempts = []
    monkeypatch.setattr(store, "_chat", lambda *args, **kwargs: attempts.append(args))
    assert tool.recall(PROMPT) is None and asyncio.run(tool.arecall(PROMPT)) is None and not attempts
    assert "cannot be read" in tool("port") and attempts
