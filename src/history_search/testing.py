"""Prove an integration on its real framework, with a scripted model. docs/new-host.md has a whole example.

Describe the framework in a subclass of `Host`, and let your test runner collect the scenarios:

    class TestMyHost(Scenarios):
        host = MyHost
"""

from __future__ import annotations

import copy
import itertools
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from . import HistorySearch, open_store

__all__ = ["Call", "Chat", "Host", "Item", "Request", "Scenarios", "Turn", "lookup", "respond", "run_tool", "search"]

NAME = "search_earlier_conversation"
REPLY_TAG = "<earlier_conversation>"
TURN: ContextVar[Turn] = ContextVar("turn")
"""The turn that is being played. It follows a run into its tasks, so chats can share one agent."""

Hook = Callable[[list[Any]], list[Any]]

_numbers = itertools.count()


def new_id(prefix: str) -> str:
    return f"{prefix}_{next(_numbers)}"


# The scripted model


class Item(NamedTuple):
    """One thing that a model reads. `kind` is "system", "summary", "user", "assistant", "call" or "result"."""

    kind: str
    text: str
    call_id: str | None = None
    tool: str | None = None
    """For a call, the tool's name. Its text is then the arguments."""


@dataclass
class Request:
    """What one model call got. `compacted` is what the provider's server read and summarised away in this call."""

    items: list[Item]
    instructions: str = ""
    definition: str = ""
    raw: Any = None
    compacted: Sequence[Item] = ()

    @property
    def text(self) -> str:
        """All that the model can see, less the search tool's own calls and replies, and recalled text."""
        return "\n".join(item.text.partition(REPLY_TAG)[0] for item in self.items if item.tool != NAME)

    @property
    def results(self) -> dict[str | None, str]:
        return {item.call_id: item.text for item in (*self.compacted, *self.items) if item.kind == "result"}


@dataclass
class Call:
    """A call that the model makes. `result` is what the app's tool returns for it, or a function that gives that."""

    name: str
    arguments: Any
    result: str | Callable[[], str] = ""
    id: str = field(default_factory=lambda: new_id("call"))


def lookup(key: str, result: str | Callable[[], str] = "done", **options: Any) -> Call:
    return Call("lookup", {"key": key}, result, **options)


def search(query: str, **options: Any) -> Call:
    return Call(NAME, {"query": query}, **options)


Step = Call | list[Call] | Exception


class Turn:
    """Each step is one model call: a `Call`, a list of parallel ones, or an error to raise. Then comes the answer."""

    def __init__(self, steps: Iterable[Step], answer: str) -> None:
        self.steps = [[step] if isinstance(step, Call) else step for step in steps]
        self.answer = answer
        self.hook: Hook = list
        self.requests: list[Request] = []
        self.calls: list[Call] = []
        self.replies: list[str] = []

    def respond(self, request: Request) -> str | list[Call]:
        self.requests.append(request)
        self.replies += [request.results[call.id] for call in self.calls if call.name == NAME]
        step = self.steps.pop(0) if self.steps else []
        self.calls = []
        if isinstance(step, Exception):
            raise step
        self.calls = step
        return step or self.answer

    def run_tool(self, key: str) -> str:
        result = next(call.result for call in self.calls if call.name != NAME and call.arguments["key"] == key)
        return result() if callable(result) else result


def respond(request: Request) -> str | list[Call]:
    """The body of the host's model: log the request, and give the answer or the calls to make."""
    return TURN.get().respond(request)


def run_tool(key: str) -> str:
    """The body of the app's one tool, `lookup(key)`."""
    return TURN.get().run_tool(key)


# The adapter


class Host(ABC):
    """One worker of an app: an agent on the real framework, and the way the app runs it.

    A chat may move to another worker at any turn, so all that the app keeps between turns belongs in `chat.state`.
    """

    modes: ClassVar[Sequence[str]] = ("sync",)
    can_hide: ClassVar[Sequence[str]] = ("summary",)
    """Which of "summary", "window" and "clear" (old results) the framework has. Any host can also hide "nothing"."""
    hook_places: ClassVar[Sequence[str]] = ("request",)
    """Your names for the places where an app can change a request: before the integration, after it, and so on."""
    records: ClassVar[bool] = True
    """False if the framework keeps the originals, and they are read in place."""

    def __init__(
        self,
        target: Any,
        mode: str | None = None,
        hides: str | None = None,
        *,
        hook_at: str | None = None,
        limit: int = 8,
        keep: int = 3,
        pin: bool = False,
        settings: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> None:
        self.target, self.mode, self.hides = target, mode or self.modes[0], hides or self.can_hide[0]
        self.hook_at = hook_at  # Where to install `self.hook`. With None the app has no hook.
        self.limit, self.keep = limit, keep  # Compact above about `limit` messages, down to about `keep`.
        self.pin = pin  # Keep the first message, if the framework has such an option.
        self.options = options  # For the integration: `recall=` and `redact=`.
        self.search = None if target is None else self.make_search(settings or {})  # None: run without the library.
        self.compactions, self.same_summary = 0, False
        self.build()

    def make_search(self, settings: Mapping[str, Any]) -> HistorySearch:
        return self.target if isinstance(self.target, HistorySearch) else HistorySearch(self.target, **settings)

    @abstractmethod
    def build(self) -> None:
        """Make the agent. Its model calls `respond`, its tool `run_tool`, and its summariser `self.summarise`."""

    @abstractmethod
    def run(self, chat: Chat, text: str | None) -> None:
        """Run one turn of the chat `chat.id`. With no text, answer the history as it stands."""

    @abstractmethod
    def read(self, message: Any) -> list[Item]:
        """What a model reads in one of the framework's messages. The texts of one message are one item."""

    @abstractmethod
    def new_message(self, role: str, *texts: str) -> Any:
        """A message of the "user" or the "assistant", with a part for each text."""

    @abstractmethod
    def history(self, chat: Chat) -> list[Any]:
        """The messages that the framework holds for this chat."""

    @abstractmethod
    def set_history(self, chat: Chat, messages: list[Any]) -> None:
        """Change them as an app would, leaving the rest of the state alone. An empty list clears the chat."""

    def replace(self, message: Any, old: str, new: str) -> Any:
        """A copy of the message, under the same id, with `new` wherever it held `old`."""
        return _replaced(message, old, new)

    def save(self, chat: Chat) -> Any:
        """The chat's whole state, which `restore` may be given any number of times."""
        return copy.deepcopy(chat.state)

    def restore(self, chat: Chat, saved: Any) -> None:
        chat.state = copy.deepcopy(saved)

    def hook(self, messages: Iterable[Any]) -> list[Any]:
        """The body of the app's request hook. What it returns goes to the model, and not into the history."""
        return TURN.get().hook(list(messages))

    def summarise(self) -> str:
        self.compactions += 1
        return "Small talk." if self.same_summary else new_id("Small talk")

    def chat(self, chat_id: str | None = None) -> Chat:
        return Chat(self, chat_id or new_id("chat"))


def _replaced(value: Any, old: str, new: str) -> Any:
    if isinstance(value, str):
        return value.replace(old, new) if old in value else value
    if isinstance(value, dict):
        return {key: _replaced(each, old, new) for key, each in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_replaced(each, old, new) for each in value)
    fields = {} if callable(value) else getattr(value, "__dict__", {})
    if (changed := _replaced(fields, old, new)) != fields:
        value = copy.copy(value)
        vars(value).update(changed)
    return value


class Chat:
    """One chat, as its user and the app see it. `hook` is what the app's request hook does, if the host has one."""

    def __init__(self, host: Host, chat_id: str) -> None:
        self.host, self.id = host, chat_id
        self.state: Any = None
        self.hook: Hook = list
        self.turn = Turn([], "")

    def say(self, text: str | None, *steps: Step, answer: str | None = None) -> Turn:
        self.turn = Turn(steps, answer or new_id("Answer"))
        return self.go_on(self.host.run, text)

    def go_on(self, action: Callable[..., object], *arguments: object) -> Turn:
        """Continue the current turn's script through one of the host's methods."""
        self.turn.hook = self.hook
        context = copy_context()
        context.run(TURN.set, self.turn)
        context.run(action, self, *arguments)
        return self.turn

    def save(self) -> Any:
        return self.host.save(self)

    def restore(self, saved: Any) -> None:
        self.host.restore(self, saved)

    def edit(self, change: Hook) -> None:
        """Change the host's own history."""
        self.host.set_history(self, change(self.host.history(self)))

    def holds(self, message: Any, text: str) -> bool:
        return text in Request(self.host.read(message)).text

    def replacing(self, old: str, new: str) -> Hook:
        """For `edit` or `hook`. It spares the tool's replies, in which it would cover a leak."""
        return lambda messages: [self.host.replace(it, old, new) if self.holds(it, old) else it for it in messages]

    def dropping(self, *texts: str) -> Hook:
        """For `edit` or `hook`: leave out the messages that hold any of these."""
        return lambda messages: [it for it in messages if not any(self.holds(it, text) for text in texts)]

    def hide(self) -> None:
        """Talk until the model no longer sees what has been said so far."""
        mark = f"{new_id('Let us change the subject')}."
        self.say(mark)
        for _ in range(30):
            if mark not in self.say(new_id("Let us talk a while about something else")).requests[-1].text:
                return
        raise AssertionError("the host does not compact")

    def found(self, *words: str, question: str | None = None) -> set[str]:
        """The words that the model gets back when it searches for each, in parallel calls."""
        replies = self.say(question or new_id("What was it"), [search(word) for word in words]).replies
        return {word for word, reply in zip(words, replies, strict=True) if word in quoted(reply)}


def quoted(reply: str) -> str:
    """The lines of a reply that quote the chat."""
    assert reply.startswith(REPLY_TAG), reply
    return "\n".join(line for line in reply.splitlines() if line.startswith("> "))


# The scenarios


class Scenarios:
    """What every integration owes. Each test makes its own chats, in memory."""

    host: type[Host]
    mode: str | None = None

    def begin(self, **setup: Any) -> Chat:
        """A chat that is past its greeting, which some frameworks never hide."""
        chat = self.host(open_store("memory:"), self.mode, **setup).chat()
        chat.say("Good morning")
        return chat

    def test_details_are_found_after_each_compaction(self) -> None:
        chat = self.begin()
        chat.say("The staging server is 10.0.0.5", lookup("INV7731", "Paid by Okonkwo"), answer="Filed under zephyr")
        for _ in range(2):
            chat.hide()
            _expect(chat, {"10.0.0.5", "INV7731", "Okonkwo", "zephyr"})

    def test_what_the_model_can_see_is_not_returned(self) -> None:
        chat = self.begin(hides="nothing")
        chat.say("The trunk is oak", lookup("INV7731", "Paid by Okonkwo"), answer="Filed under zephyr")
        _expect(chat, set(), never={"oak", "INV7731", "Okonkwo", "zephyr"})

    def test_an_edit_abandons_what_stood_there(self) -> None:
        chat = self.begin(hides="nothing")
        chat.say("The trunk is oak")
        length = len(chat.host.history(chat))
        chat.say("Take the road north", answer="Past the lighthouse")
        chat.edit(lambda messages: messages[:length])
        chat.say("Take the road south", answer="Past the windmill")
        chat.host = self.host(chat.host.target, self.mode)
        chat.hide()
        _expect(chat, {"oak", "south", "windmill"}, never={"north", "lighthouse"})

    def test_what_a_hook_masked_cut_or_withheld_never_comes_back(self) -> None:
        for place in self.host.hook_places:
            chat = self.begin(hook_at=place)
            mask, cut = chat.replacing("tangerine", "a fruit"), chat.replacing(" The vault is in Tromso", "")
            withhold = chat.replacing("The salary of Okonkwo is high", "[confidential]")
            chat.hook = chained(mask, cut, withhold)
            chat.say("The door code is tangerine")
            chat.say("Book a room. The vault is in Tromso", lookup("pay", "The salary of Okonkwo is high"))
            chat.hide()
            _expect(chat, {"fruit", "room"}, never={"tangerine", "Tromso", "Okonkwo"})

    def test_a_deleted_exchange_is_not_searched(self) -> None:
        chat = self.begin(hides="nothing")
        chat.say("The trunk is oak")
        chat.say("The door code is tangerine", answer="Filed under zephyr")
        chat.say("Take the road north")
        chat.edit(chat.dropping("tangerine", "zephyr"))
        chat.say("Go on")
        chat.host = self.host(chat.host.target, self.mode)
        chat.hide()
        _expect(chat, {"oak", "north"}, never={"tangerine", "zephyr"})

    def test_two_chats_on_one_agent_stay_apart(self) -> None:
        ann = self.begin()
        bob = ann.host.chat()
        bob.say("Good morning")
        ann.say("The password is walrus")
        bob.say("The password is quokka")
        ann.hide()
        bob.hide()
        _expect(ann, {"walrus"}, never={"quokka"})
        _expect(bob, {"quokka"}, never={"walrus"})

    def test_the_chat_outlives_an_outage_and_the_reply_admits_the_gap(self) -> None:
        chat = self.begin()
        chat.say("The password is walrus")
        healthy = chat.host
        with tempfile.TemporaryDirectory() as folder:
            damaged = Path(folder, "chats.db")
            damaged.write_bytes(b"SQLite format 3\0" + b"damaged" * 200)
            chat.host = self.host(str(damaged), self.mode)
            chat.say("The door code is tangerine")
            chat.hide()
        chat.host = healthy
        chat.hide()
        _expect(chat, {"walrus"})
        [reply] = chat.say("And the door?", search("door code")).replies
        assert "tangerine" in quoted(reply) or "record" in reply, reply


def chained(*hooks: Hook) -> Hook:
    def apply(messages: list[Any]) -> list[Any]:
        for hook in hooks:
            messages = hook(messages)
        return messages

    return apply


def _expect(chat: Chat, words: set[str], *, never: Iterable[str] = ()) -> None:
    found = chat.found(*words, *never)
    assert found == words, "\n".join([f"found {sorted(found)}, not {sorted(words)}", *chat.turn.replies])
