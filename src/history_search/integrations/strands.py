"""Strands Agents: one plugin adds the tool, the instructions and the recording."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from contextvars import ContextVar
from copy import deepcopy
from itertools import pairwise
from typing import Any

from .. import HistorySearch, InvalidInput, SearchTool, make_chat_id
from ..host import TOOL_NAME, Id, Redact, Searchable, id_text
from ._common import as_search, name_taken, needs_extra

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
    from strands.types.content import ContentBlock, Message, SystemPrompt
    from strands.types.exceptions import ContextWindowOverflowException
    from strands.types.tools import ToolResult, ToolSpec, ToolUse

__all__ = ["HistorySearchPlugin"]

_OFFLOADER_ORDER = 70
"""Where the `ContextOffloader` plugin stands among the hooks that follow a tool's call."""

_STUB_OPENING = "[Offloaded: "
"""How that plugin begins what it leaves of a result. `track` knows such a text for a shortened copy."""

_CUT_NOTICE = "... [truncated: "
"""What a conversation manager puts in the middle of a text that it cuts after an overflow."""

_SUMMARY_KEY = "history_search_summary"
_GAP_KEY = "history_search_gap"
"""In a pinned message's metadata: the id of the message after it that a window dropped."""

_calling_chat: ContextVar[str | None] = ContextVar("history_search_calling_chat", default=None)
"""The chat whose tool is running. An agent that runs meanwhile is its sub-agent."""


class HistorySearchPlugin(Plugin):
    """Lets an agent search the part of its conversation that it can no longer see.

        agent = Agent(model, session_manager=session, plugins=[HistorySearchPlugin("chats.db")])

    search: an address, a store, an app's own source or a `HistorySearch`.
    chat_id: takes the `Agent` and names the chat. By default that is the session and the agent's id, after
        `agent.state`'s "user_id" if there is one.
    redact: applied to every text before it is stored.
    recall: add quotes that bear on the user's prompt to the request, without waiting for the model to search.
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
        self.search = as_search(search, chat_id=chat_id, redact=redact)
        self._chat_id = chat_id or _default_chat_id
        self._redact, self._recall = redact, recall

    def init_agent(self, agent: Agent) -> None:
        if TOOL_NAME in agent.tool_names:
            raise name_taken()
        _Hooks(self.search, self._chat_id, self._redact, recall=self._recall).add_to(agent)


def _default_chat_id(agent: Agent) -> str:
    # With no session manager, `session_id` is eight random digits. Nothing public tells the two cases apart.
    if not hasattr(agent, "_session_manager"):
        raise InvalidInput("this version of Strands does not say whether the agent has a session: pass chat_id=")
    if agent._session_manager is None:
        raise InvalidInput("the chat id is missing: give the agent a session_manager, or the plugin chat_id=")
    user_id = agent.state.get("user_id")
    if user_id is None:
        return f"{agent.session_id}/{agent.agent_id}"  # Strands allows no slash in either.
    return make_chat_id(user_id, agent.session_id, agent.agent_id)


class _Hooks:
    """Ties one agent's events to its current run. An agent runs one invocation at a time."""

    def __init__(
        self, search: HistorySearch, chat_id: Callable[[Agent], Id], redact: Redact | None, *, recall: bool
    ) -> None:
        self._search, self._chat_id, self._redact, self._recall = search, chat_id, redact, recall
        self._run: _Run | None = None
        self._has_middleware = False

    def add_to(self, agent: Agent) -> None:
        schema = {"json": deepcopy(self._search.parameters)}
        spec: ToolSpec = {"name": TOOL_NAME, "description": self._search.description, "inputSchema": schema}
        agent.tool_registry.register_tool(PythonAgentTool(TOOL_NAME, spec, self._answer))
        agent.add_hook(self._start, hooks.BeforeInvocationEvent, order=HookOrder.SDK_LAST)
        agent.add_hook(self._finish, hooks.AfterInvocationEvent, order=HookOrder.SDK_LAST)
        # A result is seen twice: after the app's own hooks have masked it, and after Strands has shortened it.
        agent.add_hook(self._before_offloader, hooks.AfterToolCallEvent, order=_OFFLOADER_ORDER - 1)
        agent.add_hook(self._before_context_manager, hooks.MessageAddedEvent)
        agent.add_hook(self._after_context_manager, hooks.MessageAddedEvent, order=HookOrder.SDK_LAST)

    def _new_run(self, agent: Agent) -> _Run:
        parent = _calling_chat.get()
        if parent is None:
            chat_id = id_text(self._chat_id(agent), "the chat id")
        else:
            chat_id = f"{parent}|{agent.session_id}/{agent.agent_id}"
        return _Run(self._search, chat_id, parent, self._redact, agent, recall=self._recall)

    def _start(self, event: hooks.BeforeInvocationEvent) -> None:
        if not self._has_middleware:  # Added this late to run inside the app's own, and so see what they send.
            event.agent.add_middleware(InvokeModelStage, self._call_model)
            event.agent.add_middleware(ExecuteToolStage, self._call_tool)
            self._has_middleware = True
        self._run = self._new_run(event.agent)

    async def _finish(self, event: hooks.AfterInvocationEvent) -> None:
        run, self._run = self._run, None
        if run:
            await run.finish()

    def _before_offloader(self, event: hooks.AfterToolCallEvent) -> None:
        if self._run:
            self._run.whole.before_offloader(event.result)

    def _before_context_manager(self, event: hooks.MessageAddedEvent) -> None:
        if self._run:
            self._run.whole.before_context_manager(event.message)

    def _after_context_manager(self, event: hooks.MessageAddedEvent) -> None:
        if self._run:
            self._run.note_added(event.message)

    async def _call_model(
        self, context: InvokeModelContext, call_next: MiddlewareNext[InvokeModelContext, TypedEvent]
    ) -> AsyncGenerator[TypedEvent, None]:
        context = context.replace(system_prompt=_with_instructions(context.system_prompt, self._search.instructions))
        if self._run:
            context = await self._run.prepare_request(context)
        try:
            async for event in call_next(context):
                yield event
        except ContextWindowOverflowException:
            if self._run:
                self._run.whole.before_overflow_handling(context.agent.messages[-1])
            raise

    async def _call_tool(
        self, context: ExecuteToolContext, call_next: MiddlewareNext[ExecuteToolContext, TypedEvent]
    ) -> AsyncGenerator[TypedEvent, None]:
        known = _by_id(context.agent.messages)
        outer = _calling_chat.get()
        _calling_chat.set(self._run.chat_id if self._run else outer)
        try:
            async for event in call_next(context):
                yield event
        finally:
            _calling_chat.set(outer)
        if context.tool_use["name"] == "summarize_context":  # Strands' own tool leaves no sign on its summary.
            for message in context.agent.messages:
                if message.get("tracking_id") not in known:
                    _set_metadata(message, _SUMMARY_KEY, True)

    async def _answer(self, tool_use: ToolUse, /, **invocation_state: Any) -> ToolResult:
        run = self._run or self._new_run(invocation_state["agent"])
        tool = await run.tool()
        reply = await tool.acall(tool_use["input"])
        return {"toolUseId": tool_use["toolUseId"], "status": "success", "content": [{"text": reply}]}


def _with_instructions(prompt: SystemPrompt, instructions: str) -> SystemPrompt:
    if isinstance(prompt, list):
        return [*prompt, {"text": instructions}]
    return f"{prompt}\n\n{instructions}" if prompt else instructions


class _Run:
    """Records one invocation.

    Each recorded message is stamped, in its metadata, with the latest head. The stamps go wherever the app
    takes its list, so a list that was cut, saved or restored says which branch it came from.
    """

    def __init__(
        self,
        search: HistorySearch,
        chat_id: str,
        parent_chat_id: str | None,
        redact: Redact | None,
        agent: Agent,
        *,
        recall: bool,
    ) -> None:
        self.chat_id = chat_id
        self.whole = _WholeBlocks()
        self._search, self._parent_chat_id, self._redact, self._agent = search, parent_chat_id, redact, agent
        self._stamp_key = f"history_search:{chat_id}"
        stamps = (_metadata(message).get(self._stamp_key) for message in reversed(agent.messages))
        self._head = next((str(stamp) for stamp in stamps if stamp), None)
        self._earlier = _copied(agent.messages)
        """The list before Strands last had a chance to compact it."""
        self._sent: list[Message] = []
        """The last request, and the messages added since. It is empty until the first request."""
        self._as_held: dict[str | None, list[ContentBlock]] = {}
        """By id, what the agent's own messages held at that request."""
        self._must_recall = recall
        self._recalled: tuple[str | None, str] | None = None
        """The prompt's id, and the text to add after it."""
        self._summary_ids: set[str] = set()
        self._note_summary()

    def _note_summary(self) -> None:
        """A conversation manager's summary looks like a prompt, and only the manager knows its latest one."""
        summary = self._agent.conversation_manager.get_state().get("summary_message") or {}
        if id := summary.get("tracking_id"):
            self._summary_ids.add(id)

    def note_added(self, message: Message) -> None:
        self.whole.after_context_manager(message)
        self._update_sent()
        self._earlier = _copied(self._agent.messages)
        if self._sent:
            self._sent.append(message)

    async def prepare_request(self, context: InvokeModelContext) -> InvokeModelContext:
        held = self._agent.messages
        if held:
            self.whole.after_overflow_handling(held[-1])
        await self._record_before_compaction()
        self._sent = list(context.messages)
        self._as_held = {message.get("tracking_id"): deepcopy(message["content"]) for message in held}
        # The newest message waits until the model has answered, because its guardrail may yet redact it.
        vetted = held[:-1]
        must_recall, self._must_recall = self._must_recall, False
        if vetted:
            tool = await self._record(vetted)
            if must_recall:
                await self._recall(tool, context.messages)
        return self._with_recalled(context)

    async def tool(self) -> SearchTool:
        if not self._sent:  # No model call yet, as when a run resumes after an interrupt.
            return self._search.tool(self.chat_id, head_id=self._head)
        return await self._record(self._agent.messages)

    async def finish(self) -> None:
        if self._sent:  # Otherwise a hook refused the prompt, and the model never saw it.
            await self._record_before_compaction()
            await self._record(self._agent.messages)

    def _update_sent(self) -> None:
        """Follow each change made since the request. `track` would take a redacted text's original for its mask."""
        held = _by_id(self._agent.messages)
        for at, copy in enumerate(self._sent):
            id = copy.get("tracking_id")
            if id in held and held[id]["content"] != self._as_held.get(id):
                self._sent[at] = held[id]

    async def _record_before_compaction(self) -> None:
        """If Strands has just compacted, first record the list as it was: some of it may be new, or newly masked."""
        held = _by_id(self._agent.messages)
        # No compaction drops the newest message. If that is gone, the app has taken its turn back.
        if not self._earlier or self._earlier[-1].get("tracking_id") not in held:
            return
        earlier_ids = list(_by_id(self._earlier))
        pairs = [(message, held.get(message.get("tracking_id"))) for message in self._earlier[:-1]]
        if any(_was_compacted(then, now) for then, now in pairs):
            await self._record([then if now is None or _was_compacted(then, now) else now for then, now in pairs])
            self._note_gaps(earlier_ids, held)

    def _note_gaps(self, earlier_ids: Sequence[str | None], held: dict[str | None, Message]) -> None:
        """A window leaves no sign after a pinned message, so what remains would look like a list that was cut."""
        has_notes = any("offloaded" in block for message in held.values() for block in message["content"])
        if has_notes or self._summary_ids:
            return
        for id, next_id in pairwise(earlier_ids):
            if id in held and next_id not in held:
                _set_metadata(held[id], _GAP_KEY, next_id)

    async def _record(self, messages: Sequence[Message]) -> SearchTool:
        self._update_sent()
        self._note_summary()
        listed = {None, *_by_id(messages)}
        sent = [message for message in self._sent if message.get("tracking_id") in listed]
        tool = await self._search.atrack(
            self.chat_id,
            _by_block([self.whole.restored(message) for message in messages], self._summary_ids),
            sent=_by_block(sent, self._summary_ids) if self._sent else None,
            after=self._head,
            parent_chat_id=self._parent_chat_id,
            redact=self._redact,
        )
        if tool.head_id is not None:
            self._head = str(tool.head_id)
        # Also while the store is down, or compaction would take the last known head out of the list.
        if self._head:
            for message in self._agent.messages:
                _set_metadata(message, self._stamp_key, self._head)
        self._earlier = _copied(self._agent.messages)
        return tool

    async def _recall(self, tool: SearchTool, sent: Sequence[Message]) -> None:
        prompt = sent[-1]
        own_blocks = prompt["content"][: len(self._agent.messages[-1]["content"])]  # Middleware may append more.
        words = "\n".join(block["text"] for block in own_blocks if "text" in block)
        if prompt["role"] == "user" and words and (text := await tool.arecall(words)):
            self._recalled = prompt.get("tracking_id"), text

    def _with_recalled(self, context: InvokeModelContext) -> InvokeModelContext:
        if self._recalled is None:
            return context
        prompt_id, text = self._recalled
        messages = list(context.messages)
        for at in reversed(range(len(messages))):
            if messages[at].get("tracking_id") == prompt_id:
                messages[at] = {**messages[at], "content": [*messages[at]["content"], {"text": text}]}
                trailing = context.dynamic_trailing_blocks  # Strands puts its cache point before these.
                if at == len(messages) - 1:
                    trailing += 1
                return context.replace(messages=messages, dynamic_trailing_blocks=trailing)
        return context


class _WholeBlocks:
    """Strands can shorten a message before it is recorded. This keeps the whole one for the rest of the run."""

    def __init__(self) -> None:
        self._results: dict[str, ToolResult] = {}
        self._arriving: list[ContentBlock] = []
        self._too_long: Message | None = None
        self._by_message: dict[str | None, tuple[list[ContentBlock], list[ContentBlock]]] = {}
        """By a message's id, its shortened blocks and its whole ones."""

    def before_offloader(self, result: ToolResult) -> None:
        self._results[result["toolUseId"]] = result

    def before_context_manager(self, message: Message) -> None:
        self._arriving = []
        for block in message["content"]:
            whole = self._results.pop(block["toolResult"]["toolUseId"], None) if "toolResult" in block else None
            self._arriving.append({"toolResult": whole} if whole and _is_placeholder(block) else block)

    def after_context_manager(self, message: Message) -> None:
        if _placeholders(message) and len(message["content"]) == len(self._arriving):
            pairs = zip(message["content"], self._arriving, strict=True)
            self._keep(message, [whole if _is_placeholder(block) else block for block, whole in pairs])

    def before_overflow_handling(self, newest: Message) -> None:
        self._too_long = deepcopy(self.restored(newest))

    def after_overflow_handling(self, newest: Message) -> None:
        whole, self._too_long = self._too_long, None
        if whole and whole.get("tracking_id") == newest.get("tracking_id") and _CUT_NOTICE in str(newest["content"]):
            self._keep(newest, whole["content"])

    def _keep(self, shortened: Message, whole: list[ContentBlock]) -> None:
        self._by_message[shortened.get("tracking_id")] = deepcopy(shortened["content"]), whole

    def restored(self, message: Message) -> Message:
        """The message with its whole blocks, unless a guardrail or a hook has changed it since it was shortened."""
        shortened, whole = self._by_message.get(message.get("tracking_id"), (None, []))
        return {**message, "content": whole} if message["content"] == shortened else message


def _by_block(messages: Sequence[Message], summary_ids: set[str]) -> list[dict[str, Any]]:
    """One message for each block, because compaction merges neighbouring messages and puts its notes inside them."""
    return [single for message in messages for single in _split(message, summary_ids)]


def _split(message: Message, summary_ids: set[str]) -> Iterator[dict[str, Any]]:
    id, role = message.get("tracking_id"), message["role"]
    notes = [block for block in message["content"] if "offloaded" in block]
    blocks = [block for block in message["content"] if "offloaded" not in block]
    if id in summary_ids or _SUMMARY_KEY in _metadata(message):
        notes, blocks = blocks[:1], blocks[1:]
    # Strands appends a note to the first message that it keeps, although the note stands for what came before.
    for note in notes:
        yield {"role": role, "content": [{"summary": {"text": note.get("text", "")}}], "tracking_id": id}
    for at, block in enumerate(blocks):
        if _is_placeholder(block):
            result = block["toolResult"]
            block = {"toolResult": {**result, "content": [{"text": f"{_STUB_OPENING}result]"}, *result["content"]]}}
        # A merged message has the id of its first block's message, and that block may have been a note.
        yield {"role": role, "content": [block], "tracking_id": id if at == 0 and not notes else None}
    if dropped_id := _metadata(message).get(_GAP_KEY):
        yield {"role": role, "content": [{"summary": {"text": "Dropped messages"}}], "tracking_id": dropped_id}


def _is_placeholder(block: ContentBlock) -> bool:
    items = block["toolResult"]["content"] if "toolResult" in block else []
    if "offloaded" in block or any("offloaded" in item for item in items):
        return True
    return bool(items) and items[0].get("text", "").startswith(_STUB_OPENING)


def _placeholders(message: Message) -> list[ContentBlock]:
    return [block for block in message["content"] if _is_placeholder(block)]


def _was_compacted(then: Message, now: Message | None) -> bool:
    """Whether it was dropped, merged with the next one, or shortened. Any other change is the app's own."""
    return now is None or len(now["content"]) > len(then["content"]) or _placeholders(now) != _placeholders(then)


def _by_id(messages: Sequence[Message]) -> dict[str | None, Message]:
    return {message.get("tracking_id"): message for message in messages}


def _copied(messages: Sequence[Message]) -> list[Message]:
    return [{**message, "content": list(message["content"])} for message in messages]


def _metadata(message: Message) -> dict[str, Any]:
    """The app's own part of a message's metadata. Strands saves it with the message, and sends it to no model."""
    return (message.get("metadata") or {}).get("custom") or {}


def _set_metadata(message: Message, key: str, value: object) -> None:
    message["metadata"] = {**(message.get("metadata") or {}), "custom": {**_metadata(message), key: value}}
