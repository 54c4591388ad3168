"""Short ways to write a host's list, and to see what was recorded."""

from history_search import HistorySearch, Message, ToolCall, ToolResult, open_store
from history_search.host import SUMMARY


def user(text, id=""):
    return Message(id, "user", text)


def bot(text, id=""):
    return Message(id, "assistant", text)


def summary(text):
    return Message("", SUMMARY, text)


def call(call_id, arguments="x"):
    return Message("", "assistant", [ToolCall("look", {"q": arguments}, call_id=call_id)])


def result(call_id, content):
    return Message("", "tool", [ToolResult("look", content, call_id=call_id)])


def words(messages):
    return [getattr(part, "text", None) or getattr(part, "content", "call") for m in messages for part in m.parts]


class Chat:
    def __init__(self, address="memory:"):
        self.store = open_store(address)
        self.search = HistorySearch(self.store)

    def send(self, *messages, **options):
        self.tool = self.search.track("c", messages, **options)
        return self.tool.head_id

    def miss(self, *messages, **options):
        """As `send`, in a worker whose store is down."""
        return HistorySearch(__file__).track("c", messages, **options).head_id

    @property
    def branch(self):
        return words(self.store.branch("c").messages)

    @property
    def stored(self):
        return sum("message" in record for record in self.store.export_chat("c"))

    def hidden(self, among):
        return " ".join(word for word in among.split() if self.finds(word))

    def finds(self, word):
        return any(word in line for line in self.tool(word).splitlines() if line.startswith("> "))


PAST = (user("apple"), bot("banana"), user("cherry"), bot("damson"), user("elder"))
