import asyncio
import contextvars
import threading
from functools import cache

from history_search import HistorySearch, Store

from ..script import TURN, Turn, new_id


@cache
def shared_loop():
    """Every async run is on this one loop, as in a web server, whichever thread of a test asks for it."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def wait_for(coroutine):
    return asyncio.run_coroutine_threadsafe(coroutine, shared_loop()).result(timeout=120)


async def run_tool(key):
    """On a thread, because a scripted result may run another chat on the shared loop."""
    return await asyncio.to_thread(TURN.get().run_tool, key)


class Host:
    """One worker of an app: an agent object, and the way the app runs it.

    `hides` is "summary", "window" or "clear". A chat's `state` is what the app itself keeps between turns.
    """

    modes = ("sync", "async", "stream")
    same_summary = False
    records = True

    def __init__(self, target, mode="sync", hides="summary", **options):
        self.target, self.mode, self.hides, self.options = target, mode, hides, options
        self.compactions = 0
        self.build()

    def summarise(self):
        self.compactions += 1
        return "Small talk." if self.same_summary else new_id("Small talk")

    def chat(self, chat_id=None):
        return Chat(self, chat_id or new_id("chat"))

    def run(self, chat, text):
        """Run one turn. With no text, answer the history as it stands."""
        return self.run_sync(chat, text) if self.mode == "sync" else wait_for(self.run_async(chat, text))

    def save(self, chat):
        return list(chat.state or [])

    def restore(self, chat, saved):
        chat.state = list(saved)

    def retry(self, chat, text):
        self.run(chat, text)

    def approve(self, chat):
        """Resume a run that stopped at a call of `deploy`."""
        raise NotImplementedError


class InPlaceHost(Host):
    """The framework keeps the originals. Of a test's store it takes nothing, and of a `HistorySearch` the language."""

    modes = ("async", "stream")
    records = False

    @property
    def has_own_source(self):
        return not isinstance(self.target, str | Store | HistorySearch)

    @property
    def search(self):
        if isinstance(self.target, HistorySearch):
            return HistorySearch(self.source(), language=self.target.language)
        return self.target if self.has_own_source else None

    def delegate(self, script):
        chat = self.chat()
        for text, turn in script:
            chat.turn = turn
            chat.go_on(self.run, text)


class StateAsText:
    """For a host whose chats keep their state as JSON."""

    def saved_text(self, chat):
        return chat.state

    def save(self, chat):
        return chat.state

    def restore(self, chat, saved):
        chat.state = saved


class Chat:
    def __init__(self, host, chat_id):
        self.host, self.id, self.state, self.turn = host, chat_id, None, None

    def say(self, text, *steps, answer=None):
        self.turn = Turn(steps, answer or new_id("Answer"))
        return self.go_on(self.host.run, text)

    def go_on(self, action, *arguments):
        """Continue the current turn's script through one of the host's methods."""
        context = contextvars.copy_context()
        context.run(TURN.set, self.turn)
        context.run(action, self, *arguments)
        return self.turn

    def save(self):
        return self.host.save(self)

    def restore(self, saved):
        self.host.restore(self, saved)
