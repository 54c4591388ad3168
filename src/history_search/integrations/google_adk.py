"""Google ADK: `with_history_search(agent)` adds the tool. It searches the session's own events, and records nothing."""

from __future__ import annotations

import ast
import asyncio
import re
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from copy import copy, deepcopy
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from .. import Message, Text, ToolCall, ToolResult, make_chat_id
from ..formats import as_tracked
from ..host import TOOL_NAME, Id, Integration, Part, Redact, name_taken, needs_extra
from ._in_place import MASK_PREFIX, START, InPlace, InPlaceChat, NoteLog, SessionHistory, digest, in_place

with needs_extra("google-adk"):
    from google.adk.agents import BaseAgent, InvocationContext, LlmAgent
    from google.adk.agents.context import Context
    from google.adk.code_executors.code_execution_utils import CodeExecutionUtils
    from google.adk.events import Event, get_active_events
    from google.adk.flows.llm_flows.contents import request_processor
    from google.adk.models.llm_request import LlmRequest
    from google.adk.models.llm_response import LlmResponse
    from google.adk.plugins import BasePlugin
    from google.adk.plugins.context_filter_plugin import ContextFilterPlugin
    from google.adk.tools.base_tool import BaseTool
    from google.genai import types
    from pydantic_core import to_jsonable_python

__all__ = ["SessionHistory", "with_history_search"]

_Agent = TypeVar("_Agent", bound=LlmAgent)

_NOTES_KEY = "history_search:notes"
"""Each model call puts an entry of a `NoteLog` here. The state has only the last, but the events keep them all.

The colon exempts the key from an app's `state_schema`.
"""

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
    integration = in_place(search, chat_id=chat_id, redact=redact, recall=recall)
    tools = [each for each in agent.tools if not isinstance(each, _SearchTool)]
    callbacks = [*_apps_callbacks(agent), _before_model]
    return agent.clone(update={"tools": [*tools, _SearchTool(integration)], "before_model_callback": callbacks})


class _SearchTool(BaseTool):
    """The agent holds one. Each request gets a copy, which has that request's `_Step`."""

    def __init__(self, integration: Integration) -> None:
        super().__init__(name=TOOL_NAME, description=integration.search.description)
        self._integration = integration
        self.step: _Step | None = None

    def _get_declaration(self) -> types.FunctionDeclaration:
        schema = deepcopy(self._integration.search.parameters)
        return types.FunctionDeclaration(name=self.name, description=self.description, parameters_json_schema=schema)

    async def process_llm_request(self, *, tool_context: Context, llm_request: LlmRequest) -> None:
        """Runs when ADK has built the request, before any callback changes it."""
        if TOOL_NAME in llm_request.tools_dict:
            raise name_taken()
        _place_hooks(tool_context.get_invocation_context())
        bound = copy(self)
        bound.step = _Step(self._integration, tool_context, llm_request)
        llm_request.append_tools([bound])
        llm_request.append_instructions([self._integration.search.instructions])

    async def run_async(self, *, args: dict[str, Any], tool_context: Context) -> str:
        step = self.step
        if step is None:  # The call waited for a confirmation, and ADK runs it before it builds a request.
            request = await _build_request(tool_context.get_invocation_context(), tool_context.session.events)
            step = _Step(self._integration, tool_context, request)
        return await step.answer(args)


def _place_hooks(invocation: InvocationContext) -> None:
    """Be the last to see a request and the first to see a response, whatever the app has added since it wrapped.

    ADK runs the plugins and then the agent's callbacks. The lists are replaced, since another run may be reading them.
    """
    agent, manager = invocation.agent, invocation.plugin_manager
    if isinstance(agent, LlmAgent):
        agent.before_model_callback = [*_apps_callbacks(agent), _before_model]
    if _responses not in manager.plugins:
        manager.plugins = [_responses, *manager.plugins]


async def _before_model(callback_context: Context, llm_request: LlmRequest) -> None:
    tool = llm_request.tools_dict.get(TOOL_NAME)
    if isinstance(tool, _SearchTool) and tool.step:
        await tool.step.note_request(callback_context, llm_request)
        _responses.awaited[id(callback_context.actions)] = tool.step


class _Responses(BasePlugin):
    """Hands each response to its step. A model call's callbacks share nothing but the actions of its event."""

    def __init__(self) -> None:
        super().__init__("history_search")
        self.awaited: WeakValueDictionary[int, _Step] = WeakValueDictionary()

    async def after_model_callback(self, *, callback_context: Context, llm_response: LlmResponse) -> None:
        step = self.awaited.get(id(callback_context.actions))
        if step and llm_response.content and not llm_response.partial:
            step.note_response(llm_response.content)


_responses = _Responses()


class _Step:
    """One model call, and the searches that it asks for."""

    def __init__(self, integration: Integration, context: Context, request: LlmRequest) -> None:
        self._instructions, self._agent_name = integration.search.instructions, context.agent_name
        self._invocation = context.get_invocation_context()
        self._loaded = list(context.session.events)
        self._is_held_by_server = request.previous_interaction_id is not None
        self._context: Context | None = None
        self._built = list(request.contents)
        active = get_active_events(self._loaded)
        self._ids = _prompt_ids(self._built, active)
        self._held = [it for each in self._built for it in _read(each, self._ids.get(id(each), ""))]
        masks = {key: entry for key, entry in context.session.state.items() if key.startswith(MASK_PREFIX)}
        # Agents may have different masks, so what this one was sent overrules what the others were.
        # A note that only a rewound event has is made again, since the app may drop such events.
        self._log = _saved_notes([event for event in active if event.author == self._agent_name])
        self._notes = ChainMap(self._log, _saved_notes(self._loaded), masks)
        self._log[START] = self._notes.get(START) or next((event.id for event in self._loaded), None)
        chat_id = (integration.name_chat or _default_chat_id)(context)
        self._chat = InPlaceChat(integration, chat_id, self._notes, self._read_originals)

    async def note_request(self, context: Context, request: LlmRequest) -> None:
        instructions = request.config.system_instruction or ""
        if isinstance(instructions, str) and self._instructions not in instructions:  # A callback has replaced them.
            request.append_instructions([self._instructions])
        contents = request.contents = list(request.contents)
        sent = [(at, it) for at, each in enumerate(contents) for it in _read(each, self._ids.get(id(each), ""))]
        vouched = not _has_hooks(self._invocation)
        recalled = await self._chat.arequest(self._held, [message for _, message in sent], vouched=vouched)
        for index, text in recalled.items():
            at = sent[index][0]
            contents[at] = types.Content(role="user", parts=[*(contents[at].parts or []), types.Part(text=text)])
        self._context = context
        context.state[_NOTES_KEY] = self._log.changes()

    def note_response(self, content: types.Content) -> None:
        """Only a run's answer makes copies of notes, or a long run would cost the square of its steps."""
        assert self._context
        self._chat.response(_read(content))
        if any(part.function_call for part in content.parts or []):
            self._context.state[_NOTES_KEY] = self._log.changes()
            return
        run = [it.content for it in self._loaded if it.content and it.invocation_id == self._invocation.invocation_id]
        self._context.state[_NOTES_KEY] = self._log.entry([it for each in [*run, content] for it in _read(each)])

    async def answer(self, arguments: object) -> str:
        if self._context is None:
            self._chat.resume(self._held, vouched=not _has_hooks(self._invocation))
        return await self._chat.tool.acall(arguments)

    async def _read_originals(self) -> list[Message]:
        """What the model would get if nothing were compacted. So ADK's own rules on rewinds and branches decide."""
        if self._is_held_by_server:
            return []
        invocation = self._invocation
        whole = [*await _earlier_events(invocation, self._loaded), *self._loaded]
        events = get_active_events(whole)
        self._notes.maps[1] = _saved_notes(sorted(whole, key=lambda event: event.author == self._agent_name))
        self._chat.has_gap = self._log[START] not in {None, *(event.id for event in whole)}
        request = await _build_request(invocation, [event for event in events if not event.actions.compaction])
        return await asyncio.to_thread(_dated, request.contents, events)


def _default_chat_id(context: Context) -> str:
    session = context.session
    return make_chat_id(session.user_id, session.app_name, session.id)


def _apps_callbacks(agent: LlmAgent) -> list[Any]:
    return [each for each in agent.canonical_before_model_callbacks if each is not _before_model]


def _has_hooks(invocation: InvocationContext) -> bool:
    """Whether anything but ADK's own compaction can change a request of any agent in this session."""
    plugins = invocation.plugin_manager.plugins
    agent = invocation.agent
    return any(map(_is_hook, plugins)) or not isinstance(agent, BaseAgent) or _has_callbacks(agent.root_agent)


def _is_hook(plugin: BasePlugin) -> bool:
    if type(plugin) is ContextFilterPlugin:  # It has no public way to tell a plain window from the app's own filter.
        return getattr(plugin, "_custom_filter", "unknown") is not None
    return getattr(plugin.before_model_callback, "__func__", None) is not BasePlugin.before_model_callback


def _has_callbacks(agent: BaseAgent) -> bool:
    return (isinstance(agent, LlmAgent) and bool(_apps_callbacks(agent))) or any(map(_has_callbacks, agent.sub_agents))


def _saved_notes(events: Sequence[Event]) -> NoteLog:
    """A rewind's event only repeats older notes. A tool's has some only from an `AgentTool`, of another session."""
    calls = [event for event in events if event.author != "user" and not event.get_function_responses()]
    return NoteLog(event.actions.state_delta.get(_NOTES_KEY) or {} for event in calls)


async def _earlier_events(invocation: InvocationContext, loaded: list[Event]) -> list[Event]:
    """The events that the run did not load, because it was asked for the recent ones only."""
    if not (invocation.run_config and invocation.run_config.get_session_config):
        return []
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
    if executor := getattr(invocation.agent, "code_executor", None):  # ADK then sends code and its output as text.
        fence = executor.code_block_delimiters[0] if executor.code_block_delimiters else ("", "")
        for content in request.contents:
            CodeExecutionUtils.convert_code_execution_parts(content, fence, executor.execution_result_delimiters)
    return request


def _prompt_ids(contents: Sequence[types.Content], events: Sequence[Event]) -> dict[int, str]:
    """By the `id` of each prompt in a request, that of its event. Of equal prompts, a request holds the latest."""
    event_ids: dict[object, list[str]] = {}
    for event in events:
        if event.author == "user" and event.content:
            event_ids.setdefault(_texts(event.content), []).append(event.id)
    prompts = [content for content in reversed(contents) if content.role == "user" and _texts(content)]
    return {id(prompt): known.pop() for prompt in prompts if (known := event_ids.get(_texts(prompt)))}


def _texts(content: types.Content) -> tuple[str, ...]:
    return tuple(part.text for part in content.parts or [] if part.text)


def _dated(contents: Sequence[types.Content], events: Sequence[Event]) -> list[Message]:
    """A request has no times, so each message takes that of the event that holds its first part."""
    times: dict[str, list[datetime]] = {}
    for event in events:
        for message in _read(event.content) if event.content else []:
            for part in message.parts:
                times.setdefault(digest(part), []).append(datetime.fromtimestamp(event.timestamp, UTC))
    messages = []
    for message in reversed([message for content in contents for message in _read(content)]):
        known = times.get(digest(message.parts[0]))
        messages.append(replace(message, created_at=known.pop() if known else None))
    return messages[::-1]


def _read(content: types.Content, id: str = "") -> list[Message]:
    """Each content by itself, so that it reads the same whatever a window leaves beside it."""
    messages: list[Message] = []
    for message in as_tracked([content]):
        opening = message.parts[0]
        if message.role == "user" and isinstance(opening, Text) and opening.text.startswith(_RELAY_OPENING):
            messages += _read_relayed(message)
        else:
            messages.append(replace(message, id=id, parts=tuple(map(_as_saved, message.parts))))
    return messages


def _read_relayed(message: Message) -> Iterator[Message]:
    for part in message.parts[1:]:
        match = _RELAYED.fullmatch(part.text) if isinstance(part, Text) else None
        if match is None:
            yield Message("", "assistant", [part])
        elif match["call"]:
            yield Message("", "assistant", [ToolCall(match["call"], _data(match["text"]))], author=match["author"])
        elif match["result"]:
            yield Message("", "tool", [_as_saved(ToolResult(match["result"], _data(match["text"])))])
        elif not match["thought"]:
            yield Message("", "assistant", match["text"], author=match["author"])


def _as_saved(part: Part) -> Part:
    """A call or result as a session service would save it. That is a copy, which no callback can change in place."""
    if isinstance(part, ToolCall):
        return replace(part, arguments=_as_json(part.arguments))
    if not isinstance(part, ToolResult):
        return part
    is_wrapped = isinstance(part.content, dict) and part.content.keys() == {"result"}  # ADK wraps all but a dict.
    return replace(part, content=_as_json(part.content["result"] if is_wrapped else part.content))


def _as_json(value: Any) -> Any:
    with suppress(ValueError):
        return to_jsonable_python(value, bytes_mode="base64", inf_nan_mode="null", fallback=str)
    return value


def _data(text: str) -> Any:
    """ADK relays arguments and results as Python prints them: "{'id': 7}"."""
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return ast.literal_eval(text)
    return text
