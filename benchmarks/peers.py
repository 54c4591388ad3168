"""The peers, each run as its own users would run it, over a whole chat."""

import asyncio
import re
import sqlite3
from types import SimpleNamespace

from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart, UserPromptPart
from pydantic_ai_harness.conversation_search import ConversationSearchToolset

RESULTS = 5


class _OneRun:
    def __init__(self, history):
        self._history = history

    async def list_runs(self):
        return [SimpleNamespace(run_id="run", conversation_id="chat")]

    async def run_history(self, *, run_id):
        return self._history


class Harness:
    """The conversation search of pydantic-ai-harness, with its limit on scanned messages lifted."""

    def __init__(self, messages, *, results=RESULTS, context=0):
        history = [
            ModelRequest([UserPromptPart(m["text"])]) if m["role"] == "user" else ModelResponse([TextPart(m["text"])])
            for m in messages
        ]
        self._toolset = ConversationSearchToolset(
            _OneRun(history),
            tool_id="search",
            max_matches=results,
            context_lines=context,
            scope="conversation",
            max_scanned_messages=len(messages),
        )

    def search(self, query):
        """(position, excerpt) for each hit."""
        pattern = r"^\[score: .*\]\n\[(\d+)\] ((?s:.*?))(?=\n\n---\n\n\[score: |\Z)"
        return [(int(position), excerpt) for position, excerpt in re.findall(pattern, self.reply(query), re.MULTILINE)]

    def reply(self, query):
        # It refuses a query of more than 32 distinct words, which a model would then shorten.
        words = list(dict.fromkeys(re.findall(r"\w+", query.lower())))
        query = " ".join(words[:32]) if len(words) > 32 else query
        return asyncio.run(self._toolset.search_conversation_history(SimpleNamespace(conversation_id="chat"), query))


class Fts5:
    """SQLite FTS5 with the porter tokenizer, the words joined by OR, in BM25 order, with 50-token snippets.

    With `stem`, each word is asked for as its stem and any ending, which is how it can find Russian word forms.
    """

    def __init__(self, texts, *, drop=frozenset(), stem=None):
        self._drop, self._stem = drop, stem
        self._database = sqlite3.connect(":memory:")
        self._database.execute("CREATE VIRTUAL TABLE chat USING fts5(text, tokenize='porter')")
        with self._database:
            self._database.executemany("INSERT INTO chat (rowid, text) VALUES (?, ?)", enumerate(texts))

    def search(self, query):
        words = re.findall(r"\w+", query.lower())
        words = [word for word in words if word not in self._drop] or words
        sql = "SELECT rowid, snippet(chat, 0, '', '', '…', 50) FROM chat WHERE chat MATCH ? ORDER BY rank LIMIT ?"
        match = " OR ".join(f'"{self._stem(word)}"*' if self._stem else f'"{word}"' for word in words)
        return self._database.execute(sql, (match, RESULTS)).fetchall() if words else []

    def reply(self, query):
        return "\n".join(snippet for _, snippet in self.search(query))
