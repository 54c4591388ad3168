"""What our own adapters have beyond `history_search.testing.Host`: async modes, and the steps of further scenarios."""

import asyncio
import threading
from functools import cache

from history_search import HistorySearch, Store, testing

from ..script import TURN


@cache
def shared_loop():
    """Every async run is on this one loop, as in a web server, whichever thread of a test asks for it."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def wait_for(coroutine):
    return asyncio.run_coroutine_threadsafe(coroutine, shared_loop()).result(timeout=120)


async def run_tool(key):
    """A result that is a function runs on a thread, because it may run another chat on the shared loop."""
    if any(callable(call.result) for call in TURN.get().calls):
        return await asyncio.to_thread(testing.run_tool, key)
    return testing.run_tool(key)


class Host(testing.Host):
    """A subclass has `run_sync` and `run_async`, or a `run` of its own. The simulator runs the first mode."""

    modes = ("sync", "async", "stream")
    can_hide = ("summary", "window", "clear")
    has_ids = True
    """Whether every message has an id that the host keeps stable."""
    has_token = True
    """Whether a token is kept in what `save` returns."""
    records_before_model = True
    """False if a request is recorded only once the model has answered it."""
    vouches = False
    """Whether a message that no request held is searched even though the app has a hook, as with plain `track`."""
    erases_emptied = True
    """Whether the history is a session or a thread, so that emptying it erases the stored chat."""
    always_pins = False
    """Whether its compaction keeps the first prompt even without the option `pin`."""
    cannot = ()
    """Those of `STEPS` that the framework has no way to do. A comment gives the reason for each."""

    STEPS = frozenset(
        "cut regenerate delete replace append empty restore approve delegate compact_in_run "
        "repeat_call_id odd_arguments json_values bare_arguments omit_chat_id own_source".split()
    )

    def __init_subclass__(cls):
        assert set(cls.cannot) <= cls.STEPS, cls.cannot

    def run(self, chat, text):
        return self.run_sync(chat, text) if self.mode == "sync" else wait_for(self.run_async(chat, text))

    def stored_id(self, chat):
        return chat.id

    def retry(self, chat, text):
        """Try the turn again after the model failed. Pass no text if the failed run left the prompt in the history."""
        self.run(chat, text)

    def approve(self, chat):
        """Resume a run that stopped at a call of `deploy`, a tool like `lookup` that needs approval."""
        raise NotImplementedError

    def delegate(self, script):
        """From inside a tool, play these (text, turn) pairs with a sub-agent that has the search too."""
        chat = self.chat()
        for text, turn in script:
            chat.turn = turn
            chat.go_on(self.run, text)


class InPlaceHost(Host):
    """The framework keeps the originals, and `source` makes the source that reads them. A test's store is unused."""

    modes = ("async", "stream")
    records = False

    @property
    def has_own_source(self):
        return hasattr(self.target, "branch") and not isinstance(self.target, Store)

    def make_search(self, settings):
        return HistorySearch(self.target if self.has_own_source else self.source(), **settings)


class StateAsText:
    """For a host whose chats keep their state as JSON."""

    def saved_text(self, chat):
        return chat.state
