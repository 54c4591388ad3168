"""This library over a chat that is all behind a summary, with the same interface as the peers.

`search(query)` gives (position, snippet) for each hit, and `reply(query)` all that the model would read.
"""

from datetime import datetime

from history_search import HistorySearch, Message, open_store


class Ours:
    def __init__(self, messages, **options):
        store = open_store("memory:")
        store.append("chat", messages)
        store.compact("chat", through_id=messages[-1].id)
        self._search = HistorySearch(store, **options)
        self.recall = self._search.tool("chat").recall
        self.replies = []

    @classmethod
    def of(cls, messages, **options):
        """From a set's messages."""
        times = [message.get("time") and datetime.fromisoformat(message["time"]) for message in messages]
        return cls(
            [Message(at, m["role"], m["text"], created_at=times[at]) for at, m in enumerate(messages)], **options
        )

    def search(self, query):
        return [(hit.position - 1, hit.snippet) for hit in self._result(query).hits]

    def reply(self, query):
        return self._result(query).text

    def _result(self, query):
        result = self._search.search("chat", query)
        assert result.status != "unavailable"
        self.replies.append(result.text)
        return result
