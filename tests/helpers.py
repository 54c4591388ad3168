import subprocess
import sys

from history_search import HistorySearch, Message, open_store


def chat_of(*messages):
    """Messages numbered from 1. Each is text (the user's), or (role, text or parts)."""
    pairs = (message if isinstance(message, tuple) else ("user", message) for message in messages)
    return [Message(str(number), *pair) for number, pair in enumerate(pairs, 1)]


def compacted(*messages, store=None, **options):
    """A search over the chat "c", all of which is behind a summary."""
    store = store or open_store("memory:")
    chat = messages if isinstance(messages[0], Message) else chat_of(*messages)
    store.append("c", chat)
    store.compact("c", through_id=chat[-1].id)
    return HistorySearch(store, **options)


def ids(result):
    return [hit.message_id for hit in result.hits]


def capped(*arguments):
    """What Python prints with these arguments, under a cap on processor time and memory."""
    command = ["sh", "-c", 'ulimit -t 120; ulimit -v 2000000; exec "$@"', "sh", sys.executable, *arguments]
    return subprocess.run(command, capture_output=True, check=True).stdout
