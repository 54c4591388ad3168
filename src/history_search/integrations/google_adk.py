"""Google ADK: `with_history_search(agent)` adds the tool. It searches the session's own events, and records nothing."""

from __future__ import annotations

import ast
import asyncio
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from copy import copy, deepcopy
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, TypeVar

from .. import Message, Text, ToolCall, ToolResult, make_chat_id
from ..formats import as_tracked
from ..host import TOOL_NAME, Id, Part, Redact
from ._common import name_taken, needs_extra, report
from ._in_place import InPlace, ModelCall, SessionHistory, digest, find_masks, in_place_search

with needs_extra("google-adk"):
    from google.adk.agents import InvocationContext, LlmAgent
    from google.adk.agents.context import Context
    from google.adk.events import Event, get_active_events
    from google.adk.flows.llm_flows.contents import request_processor
    from google.adk.models.llm_request import LlmRequest
    from google.adk.tools.base_tool import BaseTool
    from google.genai import types

__all__ = ["SessionHistory", "with_history_search"]

_Agent = TypeVar("_Agent", bound=LlmAgent)

_RELAY_OPENING = "For context: below is a transcript of what another agent did"
"""ADK shows an agent what another one did as a user's message: this text, and then a `_RELAYED` text for each part."""

# "[billing] said:\n<<<BEGIN_QUOTED_AGENT_CONTENT>>>\nIt is paid.\n<<<END_QUOTED_AGENT_CONTENT>>>"
_RELAYED = re.compile(
    r"\[(?P<author>[^\]\n]*)\] "
    r"(?:said|(?P<thought>thought)|called tool `(?P<call>[^\n]*)` with parameters"
    r"|`(?P<result>[^\n]*)` tool returned result):\n"
    r"<<<BEGIN_QUOTED_AGENT_CONTENT>>>\n(?P<text>.*)\n<<<END_QUOTED_AGENT_CONTENT>>>",
    re.DOTALL,
)


def with_history_search(
    agent: _Agent,
    search: InPlace = None,
    *,
    chat_id: Callable[[Context], Id] | None = None,
    redact: Redact | None = None,
    recall: bool = False,
) -> _Agent:
    """A copy of the agent that can search the part of its session that it can no longer see.

        root_agent = with_history_search(LlmAgent(name="assistant", model=model))

    search: `HistorySearch(SessionHistory(), ...)` for another language or other limits, or an app's own source.
    chat_id: names the chat in logs and to an app's own source. By default it is made of the user, app and session.
    redact: applied to every text before it is searched.
    recall: add quotes that bear on the user's prompt to the request, without waiting for the model to search.
    """
    tool = _SearchTool(search, chat_id, redact, recall)
    tools = [each for each in agent.tools if not isinstance(each, _SearchTool)]
    callbacks = [each for each in agent.canonical_before_model_callbacks if each is not _before_model]
    return agent.clone(update={"tools": [*tools, tool], "before_model_callback": [*callbacks, _before_model]})


async def _before_model(callback_context: Context, llm_request: LlmRequest) -> None:
    """The agent's last callback. ADK runs plugins first, so this one sees the request as the model will."""
    tool = llm_request.tools_dict.get(TOOL_NAME)
    if isinstance(tool, _SearchTool):
        await tool.note_request(callback_context, llm_request)


class _SearchTool(BaseTool):
    """The agent holds one. Each request gets a copy, which knows what that request held."""

    def __init__(
        self, search: InPlace, chat_id: Callable[[Context], Id] | None, redact: Redact | None, recall: bool
    ) -> None:
        self._search = in_place_search(search, chat_id=chat_id, redact=redact)
        super().__init__(name=TOOL_NAME, description=self._search.description)
        self._chat_id = chat_id or _default_chat_id
        self._redact, self._recall = redact, recall
        self._call: ModelCall | None = None
        self._prompt: types.Content | None = None
        self._after_prompt = 0

    def _get_declaration(self) -> types.FunctionDeclaration:
        schema = deepcopy(self._search.parameters)
        return types.FunctionDeclaration(name=self.name, description=self.description, parameters_json_schema=schema)

    async def process_llm_request(self, *, tool_context: Context, llm_request: LlmRequest) -> None:
        """Runs when ADK has built the request, before any callback changes it."""
        if TOOL_NAME in llm_request.tools_dict:
            raise name_taken()
        agent = tool_context.get_invocation_context().agent
        if isinstance(agent, LlmAgent) and agent.canonical_before_model_callbacks[-1:] != [_before_model]:
            report("call with_history_search after the agent's own before_model_callback is set, or masks are missed")
        bound = copy(self)
        bound._call = self._model_call(tool_context, llm_request)
        for count, content in enumerate(reversed(llm_request.contents)):
            if _is_prompt(content) and content == tool_context.user_content:
                bound._prompt, bound._after_prompt = content, count
                break
        llm_request.append_tools([bound])
        llm_request.append_instructions([self._search.instructions])

    async def note_request(self, context: Context, request: LlmRequest) -> None:
        assert self._call
        self._call = replace(self._call, sent=_read(request.contents))
        for key, masked in find_masks(self._call.built, self._call.sent).items():
            if context.state.get(key) != masked:
                context.state[key] = masked
        if self._recall:
            await self._add_recall(context, request, self._call)

    async def _add_recall(self, context: Context, request: LlmRequest, call: ModelCall) -> None:
        at = self._find_prompt(request.contents)
        if at is None:
            return
        prompt = request.contents[at]
        parts = prompt.parts or []
        key = f"temp:history_search_recall_{context.invocation_id}_{context.agent_name}"  # ADK never saves "temp:".
        if key not in context.state:
            context.state[key] = await call.recall("\n".join(part.text for part in parts if part.text))
        if text := context.state[key]:
            request.contents[at] = types.Content(role=prompt.role, parts=[*parts, types.Part(text=text)])

    def _find_prompt(self, contents: Sequence[types.Content]) -> int | None:
        if self._prompt is None:
            return None
        for at, content in enumerate(contents):
            if content is self._prompt:
                return at
        at = len(contents) - 1 - self._after_prompt  # A callback has put copies in place of the contents.
        return at if at >= 0 and _is_prompt(contents[at]) else None

    async def run_async(self, *, args: dict[str, Any], tool_context: Context) -> str:
        call = self._call
        if call is None:  # The call waited for a confirmation, and ADK runs it before it builds a request.
            request = await _build_request(tool_context.get_invocation_context(), tool_context.session.events)
            call = self._model_call(tool_context, request)
        return await call.answer(args)

    def _model_call(self, context: Context, request: LlmRequest) -> ModelCall:
        invocation, events = context.get_invocation_context(), list(context.session.events)
        is_held_by_server = request.previous_interaction_id is not None

        async def read_originals() -> list[Message]:
            return [] if is_held_by_server else await _read_originals(invocation, events)

        built = deepcopy(_read(request.contents))  # A callback may change a result in place.
        chat_id = self._chat_id(context)
        return ModelCall(self._search, chat_id, self._redact, built, built, read_originals, context.session.state)


def _default_chat_id(context: Context) -> str:
    session = context.session
    return make_chat_id(session.user_id, session.app_name, session.id)


def _is_prompt(content: types.Content) -> bool:
    return content.role == "user" and any(part.text for part in content.parts or [])


async def _read_originals(invocation: InvocationContext, events: list[Event]) -> list[Message]:
    """What the model would get if nothing were compacted. So ADK's own rules on rewinds and branches decide."""
    if invocation.run_config and invocation.run_config.get_session_config:
        events = await _earlier_events(invocation, events) + events
    events = [event for event in get_active_events(events) if not event.actions.compaction]
    request = await _build_request(invocation, events)
    return await asyncio.to_thread(_dated, request.contents, events)


async def _earlier_events(invocation: InvocationContext, loaded: list[Event]) -> list[Event]:
    """The events that the run did not load, because it was asked for the recent ones only."""
    session = invocation.session
    whole = await invocation.session_service.get_session(
        app_name=session.app_name, user_id=session.user_id, session_id=session.id
    )
    events = whole.events if whole else []
    loaded_ids = {event.id for event in loaded}
    return events[: next((at for at, event in enumerate(events) if event.id in loaded_ids), len(events))]


async def _build_request(invocation: InvocationContext, events: list[Event]) -> LlmRequest:
    session = invocation.session.model_copy(update={"events": events})
    request = LlmRequest()
    async for _ in request_processor.run_async(invocation.model_copy(update={"session": session}), request):
        pass
    return request


def _dated(contents: Sequence[types.Content], events: Sequence[Event]) -> list[Message]:
    """A request has no times, so each part takes that of the event with the same content."""
    times: dict[str, list[datetime]] = {}
    for event in events:
        for message in _read([event.content] if event.content else []):
            times.setdefault(digest(message.parts[0]), []).append(datetime.fromtimestamp(event.timestamp, UTC))
    messages = []
    for message in reversed(_read(contents)):
        known = times.get(digest(message.parts[0]))
        messages.append(replace(message, created_at=known.pop() if known else None))
    return messages[::-1]


def _read(contents: Sequence[types.Content]) -> list[Message]:
    """One message for each part, because ADK regroups the parts of events when it builds a request."""
    messages: list[Message] = []
    for message in as_tracked(contents):
        opening = message.parts[0]
        if message.role == "user" and isinstance(opening, Text) and opening.text.startswith(_RELAY_OPENING):
            messages += _read_relayed(message)
        else:
            messages += [replace(message, parts=(_unwrapped(part),)) for part in message.parts]
    return messages


def _read_relayed(message: Message) -> Iterator[Message]:
    for part in message.parts[1:]:
        match = _RELAYED.fullmatch(part.text) if isinstance(part, Text) else None
        if match is None:
            yield Message("", "assistant", [part])
        elif match["call"]:
            yield Message("", "assistant", [ToolCall(match["call"], _data(match["text"]))], author=match["author"])
        elif match["result"]:
            yield Message("", "tool", [_unwrapped(ToolResult(match["result"], _data(match["text"])))])
        elif not match["thought"]:
            yield Message("", "assistant", match["text"], author=match["author"])


def _unwrapped(part: Part) -> Part:
    """ADK puts what a tool returned in {"result": ...}, unless that is a dict."""
    if isinstance(part, ToolResult) and isinstance(part.content, dict) and part.content.keys() == {"result"}:
        return replace(part, content=part.content["result"])
    return part


def _data(text: str) -> Any:
    """ADK relays arguments and results as Python prints them: "{'id': 7}"."""
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return ast.literal_eval(text)
    return text
