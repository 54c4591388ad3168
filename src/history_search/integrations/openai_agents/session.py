"""One chat's session: the proxy that the runner is given, and the recording of what it holds and the model gets."""

from __future__ import annotations

import inspect
import json
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial, update_wrapper
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

from agents import ModelResponse, RunContextWrapper, Session

from ... import InvalidInput
from ...formats import as_tracked
from ...host import EARLIER, LAST_TURN, TOOL_NAME, Chat, Integration, calling_chat, id_text

Context: TypeAlias = RunContextWrapper[Any]
Item: TypeAlias = Any
"""A dictionary in any of the dozens of shapes that the Responses API takes."""

_Method: TypeAlias = Callable[..., Awaitable[Any]]

_ALL_ITEMS = 2**31 - 1
"""A limit that takes everything. With none, a session applies its own."""

_MARGIN = 50
"""Items read from before the model's window, so that what is read overlaps what was recorded."""

_OTHER_SESSION = (
    "this agent belongs to another session: call with_history_search for each chat, "
    "and give Runner both the agent and the session that it returns"
)


@dataclass
class _Run:
    prompts: list[Item]
    """The user's messages in the run's input."""
    ends_with_prompt: bool
    request: list[Item] = field(default_factory=list)
    """The very list that the model gets. The runner makes it anew for each request, and saves none of it."""
    response: list[Item] = field(default_factory=list)
    """The model's last response, until the session has it."""
    is_first_request: bool = True
    is_store_down: bool = False
    """Whether recall has just found it so."""
    recalled: list[tuple[Item, str]] = field(default_factory=list)
    """Each prompt of the first request, with its recalled text or ""."""
    extended: list[tuple[Item, Item]] = field(default_factory=list)
    """Each prompt of the last request that has recalled text, without and with it."""

    def add_recalled(self) -> None:
        """Equal prompts may have different texts. They are paired from the end, as a window drops the start."""
        texts = defaultdict(list)
        for prompt, text in self.recalled:
            texts[repr(prompt)].append(text)
        for at, item in reversed(list(enumerate(self.request))):
            waiting = texts.get(repr(item)) if _is_prompt(item) else None
            if waiting and (text := waiting.pop()):
                self.request[at] = _with_text(item, text)
                self.extended.append((item, self.request[at]))


class Recorder:
    """A request is recorded when the model has answered it.

    The SDK has no hook that is sure to be the last before the model. After `on_llm_start`, the run's hooks can still
    change the request and a guardrail can stop it, and a streamed run has yet to save its prompt.
    """

    def __init__(self, integration: Integration, session: Session) -> None:
        self.search = integration.search
        self.session = session
        self._integration = integration
        self._id = id_text(
            integration.name_chat(session) if integration.name_chat else session.session_id, "the chat id"
        )
        self._layers = _layers(session)
        self._is_routed = _is_routed(self._layers)
        self._new_runs = 0
        """How many runs have read this session, and have not come to the model yet."""
        self._runs: WeakKeyDictionary[Context, _Run] = WeakKeyDictionary()
        self._run: _Run | None = None
        """The run that made the last request."""
        self.chat = self._open()

    def _open(self, refusal: str | None = None) -> Chat:
        """Another worker may have had the last turn, so each run starts from the store."""
        if self._is_routed and not self._integration.name_chat:
            refusal = (
                "the session takes wrapper=, so several tenants may share its session_id. "
                "Pass a chat_id= that names the tenant too"
            )
        return self._integration.chat(
            self._id,
            token=None if any(map(_has_branches, self._layers)) else LAST_TURN,
            parent_chat_id=calling_chat(),
            is_encrypted=any(map(_is_encrypted, self._layers)),
            expires=any(map(_expires, self._layers)),
            refusal=refusal,
        )

    # What the agents report

    async def before_model(self, context: Context, request: list[Item], *, can_recall: bool) -> None:
        if context not in self._runs:
            self._check_session(context, request)
            self._runs[context] = _Run(_prompts(context.turn_input), bool(_prompts(context.turn_input[-1:])))
        run = self._run = self._runs[context]
        run.request, run.response, run.extended = request, [], []
        if run.is_first_request:
            await self._recall(run, context)
        # A handoff's filter that keeps earlier prompts from its target keeps the quotes of them from it too.
        elif can_recall and run.recalled and _prompts(context.turn_input) == run.prompts:
            run.add_recalled()

    def _check_session(self, context: Context, request: list[Item]) -> None:
        """Run with another session, these agents would search the wrong chat. A resumed run doesn't read its own."""
        if self._new_runs:
            self._new_runs -= 1
        elif _is_resumed(context, request):
            self.chat = self._open()
        else:
            raise InvalidInput(_OTHER_SESSION)

    async def after_model(self, context: Context, response: ModelResponse) -> None:
        run = self._run = self._runs[context]
        run.is_first_request, run.response = False, response.to_input_items()
        # Before a search all is read, as the app may have deleted items far behind the window.
        is_searching = any(item.get("name") == TOOL_NAME for item in run.response)
        if is_searching or not run.is_store_down:  # Each try would wait for a timeout.
            await self._record(partial(self.chat.arequest, sent=run.request), context, is_whole=is_searching)
        run.is_store_down = False

        # The server has compacted, so a search in this very response must find what is now hidden.
        if compactions := [item for item in run.response if item.get("type") == "compaction"]:
            await self._record(lambda held: self.chat.aobserve([*held, *compactions], wrote=compactions), context)

    def handed_off(self, target: str) -> None:
        """The SDK writes a handoff's result, and a nested history never sends it. It must not count as a gap."""
        if run := self._run:
            calls = [item["call_id"] for item in run.response if item.get("type") == "function_call"]
            result = {"type": "function_call_output", "output": json.dumps({"assistant": target})}
            run.response += [{**result, "call_id": call_id} for call_id in calls]

    async def answer(self, arguments: str, *, refusal: str | None) -> str:
        chat = self._open(refusal) if refusal else self.chat
        return await chat.tool.acall(arguments)

    # What the session reports

    def begin_run(self) -> None:
        self._new_runs += 1
        self._run, self.chat = None, self._open()

    async def add_items(self, add: _Method, items: list[Item], *args: Any, **options: Any) -> None:
        context, run = options.get("wrapper"), self._run
        if run and run.response:  # Only now has it passed the output guardrails.
            response, run.response = run.response, []
            await add(items, *args, **options)
            await self._record(partial(self.chat.aobserve, wrote=response), context)
            return
        if await self._is_empty(context):
            await self._emptied()
        await add(items, *args, **options)
        if run and run.is_first_request:  # A streamed run saves its prompt after `on_llm_start`.
            await self._recall(run, context)

    async def clear_session(self, clear: _Method, *args: Any, **options: Any) -> None:
        await clear(*args, **options)
        if self._can_read(options.get("wrapper")):
            await self._emptied()

    async def _emptied(self) -> None:
        """A new branch of an `AdvancedSQLiteSession` may be empty too, while the others live on."""
        self.chat = self._open()
        self.chat.began_empty(erase=not any(map(_has_branches, self._layers)))
        await self.chat.aobserve([])

    async def run_compaction(self, compact: _Method, args: dict[str, Any] | None = None, **options: Any) -> None:
        context, run = options.get("wrapper"), self._run
        if self._integration.recall and (run is None or run.extended):
            # The server's copy of the last request holds the recalled text, which a compaction of that copy would keep.
            args = {**(args or {}), "compaction_mode": "input"}
        if context is None:  # The app's own call. The runner's comes when the session has just been recorded.
            self._run, self.chat = None, self._open()
            # Only a request stores what the app vouches for, and this is the last chance.
            vouched = partial(self.chat.arequest, sent=[])
            await self._record(vouched if self.search.search_unsent else self.chat.aobserve, context)
        elif run and run.extended:
            _count_as_sent(context, run.extended)
        last = await self._read(1, context)
        await compact(args, **options)
        if await self._read(1, context) != last:
            await self._record(partial(self.chat.aobserve, compacted=True), context)

    # Recall

    async def _recall(self, run: _Run, context: Context | None) -> None:
        """Search for the run's first request, once the session has its prompt. Later ones get the same texts."""
        if not self._integration.recall or run.extended or not self._can_read(context):
            return
        held = await self._read(_ALL_ITEMS, context)
        if run.ends_with_prompt and not _prompts(held[-1:]):
            return
        sent = [(item, message) for item in run.request for message in as_tracked([item])]
        texts = await self.chat.adraft(held, [message for _, message in sent])
        run.is_store_down = bool(held) and not self.chat.is_recorded and not self.chat.is_refused
        run.recalled = [(item, texts.get(at, "")) for at, (item, _) in enumerate(sent) if _is_prompt(item)]
        run.add_recalled()

    # Reading the session

    def _can_read(self, context: Context | None) -> bool:
        """Read outside a run, a routed session may show another tenant's items."""
        return context is not None or not self._is_routed

    async def _read(self, limit: int, context: Context | None) -> list[Item]:
        if self._is_routed:
            return await self.session.get_items(limit, wrapper=context)  # type: ignore[call-arg]
        return await self.session.get_items(limit)

    async def _is_empty(self, context: Context | None) -> bool:
        """One item is not proof: a session may leave out a result whose call is beyond the limit."""
        return (
            self._can_read(context) and not await self._read(1, context) and not await self._read(_ALL_ITEMS, context)
        )

    async def _record(self, record: _Method, context: Context | None, *, is_whole: bool = False) -> None:
        """Call `record` with what the session holds. That may far exceed the window, so its end is tried first."""
        if not self._can_read(context):
            return
        limit = _ALL_ITEMS if is_whole or self._run is None else len(self._run.request) + _MARGIN
        held = await self._read(limit, context)
        if len(held) >= limit:
            start = next((at for at, item in enumerate(held[:_MARGIN]) if _is_prompt(item)), 0)
            await record([EARLIER, *held[start:]])
            if self.chat.tool.head_id is not None:
                return
            held = await self._read(_ALL_ITEMS, context)
        await record(held)


class RecordedSession:
    """The app's session, with its changes recorded. The runner probes for optional methods, so all pass through."""

    def __init__(self, recorder: Recorder) -> None:
        vars(self).update(_recorder=recorder, __wrapped__=recorder.session)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.__wrapped__)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self.__wrapped__, name, value)

    def __getattr__(self, name: str) -> Any:
        if name == "session_settings":  # The runner asks for them when it reads the history, and only then.
            self._recorder.begin_run()
        found = getattr(self.__wrapped__, name)
        if name not in ("add_items", "clear_session", "run_compaction"):
            return found
        # The runner decides by a method's signature whether to pass `wrapper=`, so the signature is kept.
        return update_wrapper(partial(getattr(self._recorder, name), found), found)


# Items


def _is_prompt(item: Item) -> bool:
    return isinstance(item, dict) and item.get("role") == "user"


def _prompts(items: Sequence[Item]) -> list[Item]:
    return list(filter(_is_prompt, items))


def _with_text(prompt: Item, text: str) -> Item:
    content = prompt["content"]
    if isinstance(content, str):
        return {**prompt, "content": f"{content}\n\n{text}"}
    return {**prompt, "content": [*content, {"type": "input_text", "text": text}]}


def _is_resumed(context: Context, request: list[Item]) -> bool:
    """Not every model counts its requests, but a tool call that the run was not given shows it too."""
    calls = {item.get("call_id") for item in request} - {item.get("call_id") for item in context.turn_input}
    return context.usage.requests > 0 or any(calls)


def _count_as_sent(context: Context, extended: list[tuple[Item, Item]]) -> None:
    """The SDK compacts only the items that the last request held unchanged, so recalled text would block it for good.

    It has no public way to say that a prompt was sent. A version without the attribute has no such rule.
    """
    attribute = "_session_compaction_model_exchange"
    if not hasattr(context, attribute):
        return
    from agents.run_internal.items import digest_input_item

    as_typed = {digest_input_item(sent): digest_input_item(prompt) for prompt, sent in extended}
    digests, *rest = getattr(context, attribute)
    setattr(context, attribute, (tuple(as_typed.get(digest, digest) for digest in digests), *rest))


# Kinds of session. They are known by their attributes, as most of their classes need a package that may be missing.


def _has_branches(session: object) -> bool:
    return hasattr(session, "switch_to_branch")


def _is_encrypted(session: object) -> bool:
    return hasattr(session, "cipher")


def _expires(session: object) -> bool:
    """`RedisSession` and `DaprSession` have no public name for `ttl=`. `record_encrypted` covers an encrypted one's."""
    return not _is_encrypted(session) and bool(getattr(session, "ttl", None) or getattr(session, "_ttl", None))


def _is_routed(layers: list[object]) -> bool:
    """Whether the session's items depend on the run's context, which the runner passes to it as `wrapper=`."""
    # An EncryptedSession only passes the argument on to the session inside it.
    return _takes_wrapper(layers[0]) and any(_takes_wrapper(layer) for layer in layers if not _is_encrypted(layer))


def _takes_wrapper(session: object) -> bool:
    """The runner's own rule: all four methods must name the parameter."""
    methods = (getattr(session, name, None) for name in ("get_items", "add_items", "pop_item", "clear_session"))
    return all(callable(method) and "wrapper" in inspect.signature(method).parameters for method in methods)


def _layers(session: object) -> list[object]:
    """The session, and every session inside it at any depth, whatever the attribute that holds it."""
    layers = [session]
    for layer in layers:  # It grows as it is read.
        for value in _held_values(layer):
            if hasattr(type(value), "get_items") and not any(value is known for known in layers):
                layers.append(value)
    return layers


def _held_values(owner: object) -> Iterator[object]:
    """An object's attributes, and what is in those that are collections, as a router's sessions may be."""
    state: Any = object.__getstate__(owner)  # Its `__dict__`; with `__slots__`, a pair of such dictionaries.
    for attributes in state if isinstance(state, tuple) else [state]:
        for value in (attributes or {}).values():
            if isinstance(value, dict):
                yield from list(value.values())
            elif isinstance(value, list | tuple):
                yield from value
            else:
                yield value
