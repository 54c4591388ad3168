"""Strands Agents: one plugin adds the tool, the instructions and the recording."""

from __future__ import annotations

import weakref
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext, suppress
from copy import deepcopy
from functools import partial
from typing import Any, cast

from .. import HistorySearchError, InvalidInput, Message as OurMessage, make_chat_id
from ..host import TOOL_NAME, Id, Integration, Redact, Searchable, as_sent, calling_chat, name_taken, needs_extra

with needs_extra("strands"):
    from strands import Agent, hooks
    from strands.hooks import HookOrder
    from strands.middleware import (
        ExecuteToolContext,
        ExecuteToolStage,
        InvokeModelContext,
        InvokeModelStage,
        MiddlewareNext,
        TypedEvent,
    )
    from strands.plugins import Plugin
    from strands.tools import PythonAgentTool
    from strands.types.content import Message, SystemPrompt
    from strands.types.session import SessionMessage
    from strands.types.tools import ToolResult, ToolSpec, ToolUse

__all__ = ["HistorySearchPlugin"]

_COMPACTING_TOOLS = ("summarize_context", "truncate_context")

_STATE = "history_search"
"""In `agent.state`, what `_Run` keeps between runs. Some session managers never save a message a second time."""

# In a message's metadata.
_TOKEN = "history_search:{chat_id}"
_SUMMARY = "history_search_summary"
_CLIPPED = "history_search_clipped"
"""The placeholders that it arrived with. Their previews are all that the model ever got."""


class HistorySearchPlugin(Plugin):
    """Lets an agent search the part of its conversation that it can no longer see.

        agent = Agent(model, session_manager=session, plugins=[HistorySearchPlugin("chats.db")])

    The options are those of `history_search.host.Integration`. `chat_id` takes the `Agent`. By default the chat is
    named by the session and the agent's id, after the "user_id" that `agent.state` had on its first run, if any.
    """

    name = "history-search"

    def __init__(
        self,
        search: Searchable,
        *,
        chat_id: Callable[[Agent], Id] | None = None,
        redact: Redact | None = None,
        recall: bool = False,
    ) -> None:
        super().__init__()
        self._integration = Integration(search, chat_id=chat_id, redact=redact, recall=recall)
        self.search = self._integration.search

    def init_agent(self, agent: Agent) -> None:
        if TOOL_NAME in agent.tool_names:
            raise name_taken()
        _Hooks(self._integration, agent)

    def load_session(self, agent: Agent, records: Iterable[SessionMessage]) -> None:
        """Make a session's part from before the plugin searchable. This vouches for all of it, after `redact=`.

        `records` is what its session manager's `list_messages` gives. A store that is down raises.
        """
        messages: list[Any] = [{**record.to_message(), "created_at": record.created_at} for record in records]
        chat = _Run(self._integration, agent).chat
        chat.token = None  # Without one, the token that the session holds leads to the loaded branch too.
        chat.load(_by_block(messages))


class _Hooks:
    """Ties one agent's events to its current run. An agent runs one invocation at a time."""

    def __init__(self, integration: Integration, agent: Agent) -> None:
        self._integration = integration
        self._agent_ref = weakref.ref(agent)  # An agent closes its MCP clients as soon as nothing refers to it.
        self._run: _Run | None = None
        self._restored_users: list[Id | None] = []
        search = integration.search
        schema = {"json": deepcopy(search.parameters)}
        spec: ToolSpec = {"name": TOOL_NAME, "description": search.description, "inputSchema": schema}
        agent.tool_registry.register_tool(PythonAgentTool(TOOL_NAME, spec, self._answer))

        first, last = HookOrder.SDK_FIRST, HookOrder.SDK_LAST
        agent.add_hook(self._note_restored_user, hooks.AgentInitializedEvent, order=last)
        agent.add_hook(self._start, hooks.BeforeInvocationEvent, order=last)
        agent.add_hook(self._note_added, hooks.MessageAddedEvent, order=last)
        agent.add_hook(self._before_model, hooks.BeforeModelCallEvent, order=last)
        agent.add_hook(self._after_model, hooks.AfterModelCallEvent, order=first)
        agent.add_hook(self._after_window, hooks.AfterInvocationEvent, order=first)
        # After the app's hooks if that can be, but before a session manager saves the token.
        order = HookOrder.DEFAULT if _has_session(agent) else last
        agent.add_hook(self._finish, hooks.AfterInvocationEvent, order=order)
        agent.add_middleware(ExecuteToolStage, self._call_tool)

        # Middleware has no order, and the last one added is nearest the model. So ours is added again after any other.
        self._layer: object = None
        agent.add_middleware = self._add_other_middleware  # type: ignore[method-assign]

    @property
    def _agent(self) -> Agent:
        return cast(Agent, self._agent_ref())

    def _add_other_middleware(self, stage_or_phase: Any, handler: Any) -> None:
        Agent.add_middleware(self._agent, stage_or_phase, handler)
        self._layer = None

    def _note_restored_user(self, event: hooks.AgentInitializedEvent) -> None:
        if self._agent.messages:
            self._restored_users = [self._agent.state.get("user_id")]

    def _start(self, event: hooks.BeforeInvocationEvent) -> None:
        self._run = _Run(self._integration, self._agent, event.messages or [], self._restored_users)
        self._run.begin()

    def _note_added(self, event: hooks.MessageAddedEvent) -> None:
        _note_clipped(event.message)
        if self._run:
            self._run.uncompacted = list(self._agent.messages)

    def _before_model(self, event: hooks.BeforeModelCallEvent) -> None:
        _note_summary(self._agent)
        if self._layer is None:
            self._layer = object()
            Agent.add_middleware(self._agent, InvokeModelStage, partial(self._call_model, self._layer))

    async def _call_model(
        self, layer: object, context: InvokeModelContext, call_next: MiddlewareNext[InvokeModelContext, TypedEvent]
    ) -> AsyncGenerator[TypedEvent, None]:
        run = self._run if layer is self._layer else None
        if run:
            await run.note_request(context.messages)
            messages = await run.with_recalled(context) if self._integration.recall else context.messages
            prompt = _with_instructions(context.system_prompt, self._integration.search.instructions)
            context = context.replace(messages=messages, system_prompt=prompt)
        async for event in call_next(context):
            if run:
                run.note_streamed(event)
            yield event

    async def _after_model(self, event: hooks.AfterModelCallEvent) -> None:
        if self._run and event.exception:
            self._run.note_failure()
        elif self._run:
            await self._run.record_request()

    async def _call_tool(
        self, context: ExecuteToolContext, call_next: MiddlewareNext[ExecuteToolContext, TypedEvent]
    ) -> AsyncGenerator[TypedEvent, None]:
        run, name = self._run, context.tool_use["name"]
        known = _ids(self._agent.messages)
        with run.chat.running_tool() if run else nullcontext():
            async for event in call_next(context):
                yield event
        if run and name in _COMPACTING_TOOLS:
            for message in self._agent.messages:
                if message.get("tracking_id") not in known:  # The tool leaves no sign on its summary.
                    _set_metadata(message, _SUMMARY, True)
            await run.record_compaction()

    async def _answer(self, tool_use: ToolUse, /, **invocation_state: Any) -> ToolResult:
        run = self._run or _Run(self._integration, self._agent)  # The app may call a tool between runs.
        reply = await run.chat.tool.acall(tool_use["input"])
        return {"toolUseId": tool_use["toolUseId"], "status": "success", "content": [{"text": reply}]}

    async def _after_window(self, event: hooks.AfterInvocationEvent) -> None:
        if self._run:
            _note_summary(self._agent)
            await self._run.record_request()

    async def _finish(self, event: hooks.AfterInvocationEvent) -> None:
        run, self._run = self._run, None
        if run:
            await run.record_answer()


class _Run:
    """Records one invocation.

    A request is recorded once the model has answered it, because the provider's guardrail may yet redact its prompt.
    Each message is stamped with the token, so a list that the app cuts, saves or restores says where it came from.
    """

    def __init__(
        self,
        integration: Integration,
        agent: Agent,
        new: Sequence[Message] = (),
        restored_users: Sequence[Id | None] = (),
    ) -> None:
        self._agent = agent
        self._history = [*agent.messages, *new]  # An app may pass all of it as the prompt.
        kept = agent.state.get(_STATE) or {}
        parent, user_id = calling_chat(), agent.state.get("user_id")
        self._first_user = user_id
        if parent is not None:
            chat_id: Id = f"{parent}|{_session_chat_id(agent, None)}"
        elif integration.name_chat:
            chat_id = integration.name_chat(agent)
        else:
            self._first_user = _first_user(integration, agent, restored_users)
            chat_id = _session_chat_id(agent, self._first_user)
        kept = kept if kept.get("chat_id") == str(chat_id) else {}
        self._owns_chat = bool(kept) or (parent is None and not integration.name_chat)
        """Whether an empty list means that this very history was emptied, and not that another has the same name."""
        self._token_key = _TOKEN.format(chat_id=chat_id)
        stamps = (_metadata(message).get(self._token_key) for message in reversed(self._history))
        token = next(filter(None, stamps), kept.get("token"))
        users = [] if user_id in (None, self._first_user) else [user_id]
        recalled = kept.get("recalled")
        self.chat = integration.chat(chat_id, token=token, recalled=recalled, parent_chat_id=parent, user_ids=users)

        self.uncompacted = list(agent.messages)
        """The list before Strands last had a chance to compact it."""
        self._at_start = list(map(_snapshot, agent.messages))
        self._sent: list[Message] | None = None
        """The request that is not recorded yet."""
        self._failed: tuple[list[Message], list[Message]] | None = None
        self._wrote: list[Message] = []
        self._is_redacted = self._has_recorded = False
        removed = agent.conversation_manager.removed_message_count
        self._was_compacted = removed > kept.get("removed", removed) or kept.get("was_compacted", False)
        """Strands has compacted where we could not record it: after a direct tool call, or down to nothing."""

    def begin(self) -> None:
        for message in self._history:
            if message["role"] == "user" and self._token_key not in _metadata(message):
                _note_clipped(message)
        is_empty = not self._agent.messages and all(message["role"] == "user" for message in self._history)
        if is_empty and not self._was_compacted:
            self.chat.began_empty(erase=self._owns_chat and not self._agent.model.stateful)

    async def note_request(self, sent: Sequence[Message]) -> None:
        self._sent = list(sent)
        if self._wrote and not _ids(self._held()[-2:]) <= _ids(sent):  # No request may ever hold the model's call.
            await self._observe(self._held(), self._wrote)

    def note_streamed(self, event: TypedEvent) -> None:
        if "stop" in event:
            self._wrote = [deepcopy(event["stop"][1])]
        elif event.get("event", {}).get("redactContent", {}).get("redactUserContentMessage"):
            self._is_redacted = True

    def note_failure(self) -> None:
        """The request waits for its retry's guardrail. After an overflow, Strands shortens the list meanwhile."""
        sent, self._sent = self._sent, None
        if sent and not self._failed:
            self._failed = deepcopy(self._held()), sent

    async def record_request(self) -> None:
        sent, failed, self._sent, self._failed = self._sent, self._failed, None, None
        held = self._agent.messages
        if self._at_start:
            await self._record_start()
        if sent and self._is_redacted:
            prompt = next(message for message in reversed(held) if message["role"] == "user")
            sent[_places(held, sent).get(prompt.get("tracking_id"), -1)] = prompt
            self.chat.recalled.pop(prompt.get("tracking_id", ""), None)
        elif failed:
            await self._request(*failed)
        self._is_redacted = False
        if sent:
            await self._request(self._held(), sent)
        await self.record_compaction()
        self._keep()

    async def _record_start(self) -> None:
        """Strands clears results in place, and that would cover a mask that the app has made since the last run."""
        at_start, self._at_start = self._at_start, []
        now = {message.get("tracking_id"): message for message in self._held()}
        if any(now.get(old.get("tracking_id"), old)["content"] != old["content"] for old in at_start):
            await self._observe([*at_start, *self._history[len(at_start) :]])

    async def _request(self, held: Sequence[Message], sent: Sequence[Message]) -> None:
        await self.chat.arequest(_by_block(held), _sent_by_block(sent, held), compacted=self._was_compacted)
        self._was_compacted, self._has_recorded = False, self.chat.is_recorded

    def _held(self) -> list[Message]:
        """If Strands has just compacted, the list from before: only that shows what the user has changed."""
        is_compacted = not _ids(self.uncompacted) <= _ids(self._agent.messages)
        return self.uncompacted if is_compacted else self._agent.messages

    async def record_compaction(self) -> None:
        before, held = self._held(), self._agent.messages
        if before is held:
            return
        if not self._has_recorded or before[-1].get("tracking_id") not in _ids(held):
            await self._observe(before, self._wrote)
        self._was_compacted = True
        await self._observe(held)
        self.uncompacted = list(held)

    async def record_answer(self) -> None:
        await self._observe(self._agent.messages, self._wrote)
        self._keep()

    async def _observe(self, held: Sequence[Message], wrote: Sequence[Message] = ()) -> None:
        if held:
            await self.chat.aobserve(_by_block(held), wrote=_by_block(wrote), compacted=self._was_compacted)
            self._was_compacted = False

    def _keep(self) -> None:
        agent = self._agent
        for message in agent.messages:
            _set_metadata(message, self._token_key, self.chat.token)
        kept = {"chat_id": str(self.chat.id), "user_id": self._first_user, "token": self.chat.token}
        kept |= {"removed": agent.conversation_manager.removed_message_count, "was_compacted": self._was_compacted}
        agent.state.set(_STATE, kept | {"recalled": self.chat.recalled})

    async def with_recalled(self, context: InvokeModelContext) -> list[Message]:
        held, sent = self._agent.messages, list(context.messages)
        if held and _is_prompt(held[-1]):
            if self._was_compacted:
                await self._observe(self._held())
            await self.chat.adraft(_by_block(self._held()), _sent_by_block(sent, self._held()))
        for id, at in _places(held, sent).items():
            if text := self.chat.recalled.get(id or ""):
                blocks = list(sent[at]["content"])
                # What middleware adds for this call alone stays last, behind the provider's cache point.
                trailing = context.dynamic_trailing_blocks if at == len(sent) - 1 else 0
                blocks.insert(len(blocks) - trailing, {"text": text})
                sent[at] = {**sent[at], "content": blocks}
        return sent


def _snapshot(message: Message) -> Message:
    """A copy that stays as it is when Strands changes the message's blocks."""
    blocks = [deepcopy(block) if "toolResult" in block else block for block in message["content"]]
    return {**message, "content": blocks}


def _has_session(agent: Agent) -> bool:
    """With no session manager, `session_id` is eight random digits. Nothing public tells the two cases apart."""
    return getattr(agent, "_session_manager", None) is not None


def _session_chat_id(agent: Agent, user_id: Id | None) -> str:
    if user_id is None:
        return f"{agent.session_id}/{agent.agent_id}"  # Strands allows no slash in either.
    return make_chat_id(user_id, agent.session_id, agent.agent_id)


def _first_user(integration: Integration, agent: Agent, restored_users: Sequence[Id | None]) -> Id | None:
    """The user in the chat's id, which must not change when a guest signs in."""
    if not _has_session(agent):
        raise InvalidInput("the chat id is missing: give the agent a session_manager, or the plugin chat_id=")
    kept = agent.state.get(_STATE) or {}
    noted: Id | None = kept.get("user_id")
    if kept.get("chat_id") == _session_chat_id(agent, noted):
        return noted
    # A session that has not noted its chat yet may have one already, under the user that it was saved with.
    user_id: Id | None = agent.state.get("user_id")
    for restored in restored_users:
        with suppress(HistorySearchError):
            store = integration.search.store if restored != user_id else None
            if store and store.branch(_session_chat_id(agent, restored)).messages:
                return restored
    return user_id


def _with_instructions(prompt: SystemPrompt, instructions: str) -> SystemPrompt:
    if isinstance(prompt, list):
        return [*prompt, {"text": instructions}]
    return f"{prompt}\n\n{instructions}" if prompt else instructions


def _by_block(messages: Iterable[Message]) -> list[dict[str, Any]]:
    """One message for each block, because compaction merges neighbouring messages and puts its notes inside them."""
    return [single for message in messages for single in _split(message)]


def _sent_by_block(sent: Sequence[Message], held: Sequence[Message]) -> list[dict[str, Any]]:
    lengths = {message.get("tracking_id"): len(message["content"]) for message in held}
    singles: list[dict[str, Any]] = []
    for message in sent:
        if any(block.get("summary", {}).get("provider") for block in message["content"]):
            singles.clear()  # The provider reads nothing from before its own summary.
        # An id is the first block's, and middleware may have put another block first.
        has_id = lengths.get(message.get("tracking_id")) == len(message["content"])
        singles += _split(message if has_id else {**message, "tracking_id": ""})
    return singles


def _split(message: Message) -> Iterator[dict[str, Any]]:
    id, content, clipped = message.get("tracking_id"), message["content"], _metadata(message).get(_CLIPPED, ())
    notes = [block for block in content if "offloaded" in block and block["offloaded"] not in clipped]
    if _SUMMARY in _metadata(message):
        notes = [*content[:1], *notes]
    # Strands appends a note to the first message that it keeps, although the note stands for what came before.
    for note in notes:
        yield {**message, "content": [{"summary": {"text": note.get("text", "")}}], "tracking_id": id}
    for at, block in enumerate(content):
        if block in notes:
            continue
        if "toolResult" in block and any(each not in clipped for each in _placeholders([block])):
            # A preview or a summary may be long enough to pass for a new version.
            block = {"toolResult": {**block["toolResult"], "content": [{"text": "[cleared]"}]}}
        yield {**message, "content": [block], "tracking_id": None if at else id}  # Merged, it has the first one's id.


def _places(held: Sequence[Message], sent: Sequence[Message]) -> dict[str | None, int]:
    """By each held message's id, its index in the request, even if middleware has built it anew."""
    held_outline, sent_outline = (
        [OurMessage(it.get("tracking_id") or "", it["role"], _words(it["content"]) or "-") for it in messages]
        for messages in (held, sent)
    )
    indexes = {id(message): at for at, message in enumerate(sent_outline)}
    pairs = zip(held, as_sent(held_outline, sent_outline), strict=True)
    return {message.get("tracking_id"): indexes[id(form)] for message, form in pairs if id(form) in indexes}


def _note_summary(agent: Agent) -> None:
    """A conversation manager's summary looks like a prompt, and only the manager knows it."""
    summary = agent.conversation_manager.get_state().get("summary_message")
    for message in agent.messages:
        if summary and message["content"] == summary["content"]:
            _set_metadata(message, _SUMMARY, True)


def _note_clipped(message: Message) -> None:
    _set_metadata(message, _CLIPPED, _placeholders(message["content"]))


def _placeholders(blocks: Iterable[Any]) -> list[object]:
    items = (
        item for block in blocks for item in (block["toolResult"]["content"] if "toolResult" in block else [block])
    )
    return [item["offloaded"] for item in items if "offloaded" in item]


def _is_prompt(message: Message) -> bool:
    return message["role"] == "user" and not any("toolResult" in block for block in message["content"])


def _words(blocks: Iterable[Any]) -> str:
    return "\n".join(block["text"] for block in blocks if "text" in block)


def _ids(messages: Iterable[Message]) -> set[str | None]:
    return {message.get("tracking_id") for message in messages}


def _metadata(message: Message) -> dict[str, Any]:
    """The app's own part of a message's metadata. Strands saves it with the message, and sends it to no model."""
    return (message.get("metadata") or {}).get("custom") or {}


def _set_metadata(message: Message, key: str, value: object) -> None:
    """An empty value removes the key."""
    custom = {name: each for name, each in _metadata(message).items() if name != key} | ({key: value} if value else {})
    if custom != _metadata(message):
        message["metadata"] = {**(message.get("metadata") or {}), "custom": custom}
