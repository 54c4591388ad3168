"""The OpenAI Agents SDK: one call gives an agent the tool and the instructions, and its session the recording."""

from __future__ import annotations

import inspect
import os
import weakref
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from copy import copy
from functools import cache, wraps
from itertools import pairwise
from typing import Any, TypeVar, cast

from ..chat.messages import Id, Message, id_text
from ..client import HistorySearch
from ..errors import InvalidInput
from ..labels import TOOL_NAME
from ..recording import EARLIER, Redact
from ..recording.live import translate
from ..tool.search_tool import SearchTool, parameters
from ..tool.wording import WORDING
from ._common import as_search, name_taken, needs_extra

with needs_extra("openai-agents"):
    from agents import Agent, AgentHooks, FunctionTool, Handoff, ModelResponse, RunContextWrapper, Session
    from agents.tool_context import ToolContext

__all__ = ["with_history_search"]

_Context = TypeVar("_Context")
_Session = TypeVar("_Session", bound=Session)

_ALL_ITEMS = 2**31 - 1
"""With no limit, a session applies its own."""

_MARGIN = 50
"""Items read from before the model's window, so that what is read overlaps what was recorded."""


def with_history_search(
    agent: Agent[_Context],
    session: _Session,
    search: Any,
    *,
    chat_id: Callable[[_Session], Id] | None = None,
    redact: Redact | None = None,
) -> tuple[Agent[_Context], _Session]:
    """Return the agent and the session to run one chat with. The originals are not changed.

        chat_agent, session = with_history_search(agent, session, "chats.db")
        result = await Runner.run(chat_agent, text, session=session)

    `search` is an address, a store, an app's own source or a `HistorySearch`. `chat_id` takes the session and names
    the chat; by default that is the session id. `redact` is applied to every text before it is stored.
    """
    if not hasattr(session, "get_items"):
        raise InvalidInput(f"with_history_search needs the chat's session, not {type(session).__name__}")
    if isinstance(session, _RecordedSession):
        session = session.__wrapped__
    search = as_search(_opened(search), chat_id=chat_id, redact=redact)
    chat = _Chat(search, id_text(chat_id(session) if chat_id else session.session_id, "the chat id"), session, redact)
    return chat.equip(agent), cast(_Session, _RecordedSession(chat))


def _opened(search: Any) -> Any:
    """The call is made for each turn, so an address must not open its database each time."""
    return _shared(os.fspath(search), os.getcwd()) if isinstance(search, str | os.PathLike) else search


@cache
def _shared(address: str, folder: str) -> HistorySearch:
    return HistorySearch(address)


class _Chat:
    """One session, the agents that answer in it, and what their model got last."""

    def __init__(self, search: HistorySearch, chat_id: str, session: Session, redact: Redact | None) -> None:
        self.session, self._search, self._id, self._redact = session, search, chat_id, redact
        self._agents: dict[int, Agent[Any]] = {}
        self._head: Id | None = None
        self.sent: list[Any] | None = None
        """What the model got last, and what has been added since."""
        self.inputs: deque[object] = deque(maxlen=16)
        """The user's messages that runs have saved and not yet claimed."""
        self.is_in_use = False

    def equip(self, agent: Agent[Any]) -> Agent[Any]:
        """The agent's clone for this chat. A handoff's target continues the chat, so it gets the same."""
        if isinstance(agent.hooks, _Hooks):  # Such as `result.last_agent`, bound to an earlier turn.
            agent = agent.hooks.original
        if id(agent) in self._agents:
            return self._agents[id(agent)]
        if any(tool.name == TOOL_NAME for tool in agent.tools):
            raise name_taken()
        language = self._search.language
        description = WORDING[language].description
        tool = FunctionTool(TOOL_NAME, description, parameters(language), self._answer, strict_json_schema=False)
        instructions = _extended(agent.instructions, self._search.instructions)
        clone = agent.clone(tools=[*agent.tools, tool], instructions=instructions, hooks=_Hooks(self, agent))
        self._agents[id(agent)] = clone
        clone.handoffs = [self.equip(to) if isinstance(to, Agent) else self._redirect(to) for to in agent.handoffs]
        return clone

    def _redirect(self, handoff: Handoff[Any, Any]) -> Handoff[Any, Any]:
        async def invoke(context: RunContextWrapper[Any], arguments: str) -> Agent[Any]:
            return self.equip(await handoff.on_invoke_handoff(context, arguments))

        redirected = copy(handoff)
        redirected.on_invoke_handoff = invoke
        # A saved run finds its current agent again through this reference.
        if isinstance(target := handoff._agent_ref and handoff._agent_ref(), Agent):
            redirected._agent_ref = weakref.ref(self.equip(target))
        return redirected

    async def _answer(self, context: ToolContext[Any], arguments: str) -> str:
        if self.sent is None:  # Resumed after an approval: the model got the run's input and what the run has added.
            items = await self.session.get_items(_ALL_ITEMS)
            start = max((at + 1 for at, item in enumerate(items) if _is_users(item)), default=0)
            self.sent = [*context.turn_input, *items[start:]] if context.turn_input else None
        tool = await self.record()
        return await tool.acall(arguments)

    async def record(self) -> SearchTool:
        """A session may be far longer than the model's window, so its end is tried first."""
        limit = _ALL_ITEMS if self.sent is None else len(self.sent) + _MARGIN
        items = await self.session.get_items(limit)
        if len(items) >= limit:
            start = next((at for at, item in enumerate(items[:_MARGIN]) if _is_users(item)), 0)
            tool = await self._record([EARLIER, *_held(items[start:])], items)
            if tool.head_id is not None:
                return tool
            items = await self.session.get_items(_ALL_ITEMS)
        return await self._record(_held(items), items)

    async def _record(self, held: list[Message], items: Sequence[Any]) -> SearchTool:
        whole, after_compaction = translate(items if self.sent is None else self.sent)
        view = whole if after_compaction is None else after_compaction
        tool = await self._search._arecord(self._id, held, view, after=self._head, redact=self._redact)
        self._head = tool.head_id or self._head
        return tool

    async def begin_run(self) -> None:
        """The app may have switched branch or popped an answer, so find the head anew."""
        self._head = None
        await self.record()

    async def check_session(self, given: Sequence[Any]) -> None:
        """Run with another session, these agents would search the wrong chat."""
        if claimed := [item for item in self.inputs if item in given]:
            self.inputs.remove(claimed[-1])
        elif not (self.is_in_use and translate(await self.session.get_items(1))[0] == translate(given[-1:])[0]):
            raise InvalidInput(
                "this agent belongs to another session: call with_history_search for each chat, "
                "and give Runner both the agent and the session that it returns"
            )


class _RecordedSession:
    """The app's session. The runner probes for many optional and private methods, so all of them pass through."""

    def __init__(self, chat: _Chat) -> None:
        vars(self).update(_chat=chat, __wrapped__=chat.session)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.__wrapped__)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.__wrapped__, name, value)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.__wrapped__, name)
        chat: _Chat = self._chat
        chat.is_in_use = True

        async def add_items(items: list[Any], *args: Any, **options: Any) -> None:
            await found(items, *args, **options)
            chat.inputs.extend(filter(_is_users, items[-1:]))
            if chat.sent is not None:
                chat.sent += [item for item in items if item not in chat.sent]
                await chat.record()

        async def run_compaction(*args: Any, **options: Any) -> None:
            await chat.record()  # First, so that not even a crash loses what is about to be deleted.
            last = await chat.session.get_items(1)
            await found(*args, **options)
            if await chat.session.get_items(1) != last:
                chat.sent = None
                await chat.record()

        # `wraps` keeps the signature, by which the runner decides what to pass.
        recorded: dict[str, Any] = {"add_items": add_items, "run_compaction": run_compaction}
        return wraps(found)(recorded[name]) if name in recorded else found


class _Hooks(AgentHooks[Any]):
    """Notes what the model gets, and passes every event on to the agent's own hooks."""

    def __init__(self, chat: _Chat, original: Agent[Any]) -> None:
        self._chat, self.original = chat, original
        self._own = original.hooks or AgentHooks()
        self._is_first_call = False
        for name in dir(AgentHooks()):
            if name.startswith("on_") and name not in vars(_Hooks):
                setattr(self, name, getattr(self._own, name))

    async def on_llm_start(
        self, context: RunContextWrapper[Any], agent: Agent[Any], system_prompt: str | None, input_items: list[Any]
    ) -> None:
        self._chat.sent = list(input_items)
        self._is_first_call = not context.usage.requests
        if self._is_first_call:
            await self._chat.begin_run()
        await self._own.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(self, context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse) -> None:
        if self._is_first_call:  # Not sooner: a streamed run saves its input only after `on_llm_start`.
            await self._chat.check_session(context.turn_input)
        self._chat.sent = [*(self._chat.sent or ()), *response.to_input_items()]
        await self._own.on_llm_end(context, agent, response)


def _held(items: Sequence[Any]) -> list[Message]:
    """Every compaction keeps its mark, even after older items: under a window, one replaces only a session's end."""
    starts = [at for at, item in enumerate(items) if item.get("type") == "compaction"]
    return [
        message for start, stop in pairwise([0, *starts, len(items)]) for message in translate(items[start:stop])[0]
    ]


def _is_users(item: Any) -> bool:
    return isinstance(item, dict) and item.get("role") == "user"


def _extended(own: Any, ours: str) -> str | Callable[[RunContextWrapper[Any], Agent[Any]], Awaitable[str]]:
    if not callable(own):
        return f"{own}\n\n{ours}" if own else ours

    async def instructions(context: RunContextWrapper[Any], agent: Agent[Any]) -> str:
        text = own(context, agent)
        return cast(str, _extended(await text if inspect.isawaitable(text) else text, ours))

    return instructions
