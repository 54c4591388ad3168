"""Agno: an agent or a team searches its own session, which keeps every run. Nothing is recorded.

Agno has no hook between its compression and the model, so the model gets a subclass that sees each request. What was
sent is noted in the run's metadata: it is then saved, forked and deleted with the run, also for a team's member.
"""

from __future__ import annotations

from base64 import b64encode
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import aclosing, contextmanager
from copy import copy, deepcopy
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, wraps
from inspect import iscoroutinefunction
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

from .. import InvalidInput, Message, make_chat_id
from ..formats import as_tracked
from ..host import SUMMARY, TOOL_NAME, Id, Integration, Redact, name_taken, needs_extra
from ._in_place import InPlace, InPlaceChat, NoteLog, SessionHistory, in_place

with needs_extra("agno"):
    from agno.agent import Agent
    from agno.compaction.prompts import SUMMARY_PREFIX
    from agno.compression import CompressionManager
    from agno.db.base import AsyncBaseDb
    from agno.media import File
    from agno.models.base import Model
    from agno.models.message import Message as AgnoMessage
    from agno.run.agent import RunOutput
    from agno.run.base import HISTORY_SKIP_STATUSES, RunContext
    from agno.run.team import TeamRunOutput
    from agno.team import Team
    from agno.tools.function import Function, FunctionCall

__all__ = ["SessionHistory", "with_history_search"]

_Runner = TypeVar("_Runner", bound=Agent | Team)
_Output: TypeAlias = RunOutput | TeamRunOutput

_NOTES = "history_search"
"""In a run's metadata, its entry of the `NoteLog`."""

_SYSTEM_ROLES = ("system", "developer")

_LOOP = [a + name for a in ("", "a") for name in ("response", "response_stream", "process_response_stream")]
"""An app's model that overrides one of these methods may change requests."""

_running: dict[int, _Run] = {}
"""By the `id` of its output, each run that is inside its model's loop. Agents and chats may share one model."""


def with_history_search(
    agent: _Runner,
    search: InPlace = None,
    *,
    chat_id: Callable[[RunContext], Id] | None = None,
    redact: Redact | None = None,
    recall: bool = False,
) -> _Runner:
    """Let an agent, or a team and each of its members, search what it can no longer see. It is changed in place.

    search: `HistorySearch(SessionHistory(), ...)` for another language or other limits, or an app's own source.
    chat_id: takes the `RunContext`, and names the chat in logs and to an app's own source.
    redact: applied to every text before it is searched.
    recall: add quotes that bear on the user's prompt to the request, without waiting for the model to search.
    """
    if not isinstance(agent, Agent | Team):
        raise InvalidInput(f"with_history_search takes an Agno Agent or Team, not a {type(agent).__name__}")
    _install(agent, in_place(search, chat_id=chat_id, redact=redact, recall=recall))
    return agent


class _SearchFunction(Function):
    """The tool among an agent's own. Its entry point starts a `_Run`, which then takes its place."""


def _install(runner: Agent | Team, integration: Integration) -> None:
    def start(agent: Agent | None, team: Team | None, run_context: RunContext) -> _Run:
        return _Run(integration, agent, team, run_context)

    tool = _SearchFunction(
        name=TOOL_NAME,
        description=integration.search.description,
        parameters=deepcopy(integration.search.parameters),
        entrypoint=start,
        skip_entrypoint_processing=True,
    )

    def history_search(agent: Any = None, team: Any = None) -> None:
        """A pre-hook too, since an app may replace the tools or the model between runs."""
        _add_tool(agent or team, tool)
        _watch_models(agent or team)

    history_search(runner)
    runner.pre_hooks = [*_apps_hooks(runner), history_search]
    _install_on_members(getattr(runner, "members", None), integration)


def _install_on_members(members: object, integration: Integration) -> None:
    """A member that has the search already keeps its own options."""
    for member in members if isinstance(members, list) else []:
        if isinstance(member, Agent | Team) and _apps_hooks(member) == list(member.pre_hooks or []):
            _install(member, integration)


def _apps_hooks(runner: Agent | Team) -> list[Any]:
    return [hook for hook in runner.pre_hooks or [] if getattr(hook, "__module__", None) != __name__]


def _add_tool(runner: Agent | Team, tool: _SearchFunction) -> None:
    def extended(tools: Iterable[Any] | None) -> list[Any]:
        others = [it for it in tools or [] if not isinstance(it, _SearchFunction)]
        for it in others:
            if TOOL_NAME in (getattr(it, "name", None), getattr(it, "__name__", None), *getattr(it, "functions", ())):
                raise name_taken()
        return [*others, tool]

    factory = runner.tools
    if not callable(factory):
        runner.tools = extended(factory)
    elif getattr(factory, "history_search_tool", None) is not tool:

        async def amake(**arguments: Any) -> list[Any]:
            return extended(await factory(**arguments))  # type: ignore[misc]

        make: Any = amake if iscoroutinefunction(factory) else lambda **arguments: extended(factory(**arguments))
        wraps(factory)(make).history_search_tool = tool  # type: ignore[attr-defined]
        runner.tools = make


def _watch_models(runner: Agent | Team) -> None:
    kinds = ("on_error", "on_rate_limit", "on_context_overflow")
    fallbacks = [model for kind in kinds for model in getattr(runner.fallback_config, kind, [])]
    for model in [runner.model, *fallbacks]:
        if isinstance(model, Model) and not hasattr(model, "has_own_loop"):
            model.__class__ = _watched(type(model))


@cache
def _watched(kind: Any) -> Any:
    class Watched(kind):  # type: ignore[misc]
        """A `response` is a run's whole loop, and an `invoke` is one request of it.

        Calls without our tool, such as a summariser's or another agent's, pass through unchanged.
        """

        has_own_loop = any(getattr(kind, name) is not getattr(Model, name) for name in _LOOP)

        def response(self, *args: Any, **call: Any) -> Any:
            run = _start(call)
            with _watching(run, call, run and run.load_session()):
                return super().response(*args, **call)

        def response_stream(self, *args: Any, **call: Any) -> Iterator[Any]:
            run = _start(call)
            with _watching(run, call, run and run.load_session()):
                yield from super().response_stream(*args, **call)

        async def aresponse(self, *args: Any, **call: Any) -> Any:
            run = _start(call)
            with _watching(run, call, run and await run.aload_session(), is_async=True):
                return await super().aresponse(*args, **call)

        async def aresponse_stream(self, *args: Any, **call: Any) -> AsyncIterator[Any]:
            run = _start(call)
            with _watching(run, call, run and await run.aload_session(), is_async=True):
                async with aclosing(super().aresponse_stream(*args, **call)) as events:
                    async for event in events:
                        yield event

        def invoke(self, *args: Any, **call: Any) -> Any:
            return super().invoke(*args, **_requested(call))

        def invoke_stream(self, *args: Any, **call: Any) -> Any:
            return super().invoke_stream(*args, **_requested(call))

        async def ainvoke(self, *args: Any, **call: Any) -> Any:
            return await super().ainvoke(*args, **await _arequested(call))

        async def ainvoke_stream(self, *args: Any, **call: Any) -> AsyncIterator[Any]:
            async for delta in super().ainvoke_stream(*args, **await _arequested(call)):
                yield delta

    # Agno tells some providers apart by these.
    Watched.__name__, Watched.__qualname__, Watched.__module__ = kind.__name__, kind.__qualname__, kind.__module__
    return Watched


def _start(call: dict[str, Any]) -> _Run | None:
    """Only a tool's entry point is told which agent is running, and in what context."""
    for tool in call.get("tools") or []:
        if isinstance(tool, _SearchFunction):
            unhooked = copy(tool)
            unhooked.tool_hooks = None
            return cast(_Run, FunctionCall(function=unhooked).execute().result)
    return None


@contextmanager
def _watching(run: _Run | None, call: dict[str, Any], session: Any, *, is_async: bool = False) -> Iterator[None]:
    if run is None:
        yield
        return
    run.begin(session, call["run_response"], call["messages"])
    call["tools"] = [run.bound(it, is_async) if isinstance(it, _SearchFunction) else it for it in call["tools"]]
    _running[id(run.output)] = run
    try:
        yield
    finally:
        _running.pop(id(run.output), None)
        run.note_response()


def _requested(call: dict[str, Any]) -> dict[str, Any]:
    run = _running.get(id(call.get("run_response")))
    if run is None or run.has_prepared(call):
        return call
    sources, sent = run.read_request(call)
    return run.with_additions(call, sources, run.chat.request(run.held, sent, vouched=run.is_vouched))


async def _arequested(call: dict[str, Any]) -> dict[str, Any]:
    run = _running.get(id(call.get("run_response")))
    if run is None or run.has_prepared(call):
        return call
    sources, sent = run.read_request(call)
    return run.with_additions(call, sources, await run.chat.arequest(run.held, sent, vouched=run.is_vouched))


class _Run:
    """One run of an agent or a team, or the rest of one after a pause."""

    def __init__(self, integration: Integration, agent: Any, team: Any, context: RunContext) -> None:
        self._integration, self._context = integration, context
        self._runner = agent or team
        self._owner = team or agent  # Whose session holds this chat.
        self._is_member = bool(agent.team_id if agent else team.parent_team_id)
        self._members = context.members or getattr(self._runner, "members", None)
        self._leader = next((run for run in reversed(list(_running.values())) if run._leads(self)), None)
        self._response: AgnoMessage | None = None
        self._system: AgnoMessage | None = None
        self._lost_members = False
        manager = self._runner.compression_manager
        has_own_compression = manager is not None and type(manager) is not CompressionManager
        has_own_loop = getattr(self._runner.model, "has_own_loop", True)
        self.is_vouched = not (_apps_hooks(self._runner) or has_own_compression or has_own_loop)

    def _leads(self, other: _Run) -> bool:
        ours, theirs = self._context, other._context
        is_same_chat = (ours.session_id, ours.user_id) == (theirs.session_id, theirs.user_id)
        return is_same_chat and isinstance(self._members, list) and any(it is other._runner for it in self._members)

    def load_session(self) -> Any:
        return None if self._leader else self._owner.get_session(self._context.session_id, self._context.user_id)

    async def aload_session(self) -> Any:
        if self._leader or not isinstance(self._owner.db, AsyncBaseDb):
            return self.load_session()
        return await self._owner.aget_session(self._context.session_id, self._context.user_id)

    def begin(self, session: Any, output: _Output, messages: Sequence[AgnoMessage]) -> None:
        _install_on_members(self._members, self._integration)  # A factory's members are known only now.
        self.output, self._messages = output, messages  # The model's loop appends to this list.
        self._session_runs: list[Any] = getattr(session, "runs", None) or []
        if self._leader:
            self._session_runs = [*self._leader._session_runs, self._leader.output]
        runs = [run for run in self._runs_of_chat() if run.run_id != output.run_id]
        # Where agents share a session, what one of them got says nothing about another.
        self._notes = NoteLog(_notes(run) for run in runs if self._made(run))
        self._notes.update(_notes(output))
        runs = [run for run in runs if run.status not in HISTORY_SKIP_STATUSES]

        self._originals: dict[str, AgnoMessage] = {}
        for run, said in [*((run, run.messages or []) for run in runs), (output, messages)]:
            said = _said(run, said)
            if self._restates_chat(run, said):
                self._originals.clear()
            self._originals.update((message.id, message) for message in said)
        self.held = _read(self._originals.values())[1]
        self.chat = InPlaceChat(self._integration, self._chat_id(), self._notes, lambda: self.held)
        self.chat.begin(self.held)
        self.chat.has_gap |= any(map(_lost_its_results, runs)) or bool(self._leader and self._leader._lost_members)
        self._lost_members = self._is_member and any(map(_lost_its_members, runs))

    def _runs_of_chat(self) -> Iterable[_Output]:
        """As for Agno's own history: a member has its own runs, and any other agent all that were not delegated."""
        if not (self._is_member or self._runner.workflow_id):
            return [run for run in self._session_runs if run.parent_run_id is None]
        return {run.run_id: run for run in _nested(self._session_runs) if _maker(run)[0] == self._runner.id}.values()

    def _made(self, run: _Output) -> bool:
        id, name = _maker(run)  # An agent with no name gets a new id in each process.
        return bool(id == self._runner.id or name == self._runner.name)

    def _restates_chat(self, run: _Output, said: Sequence[AgnoMessage]) -> bool:
        """Whether the app passed the chat from its start. What earlier runs hold beyond that was then edited away."""
        given = run.input.input_content if run.input else None
        if self._is_member or not (isinstance(given, list) and len(given) > 1 and said and self._originals):
            return False
        return said[0].content == next(iter(self._originals.values())).content

    def _chat_id(self) -> Id:
        chat_id: Id = self._context.session_id
        if self._integration.name_chat:
            chat_id = self._integration.name_chat(self._context)
        elif self._context.user_id:
            chat_id = make_chat_id(self._context.user_id, chat_id)
        return make_chat_id(chat_id, self._runner.id) if self._is_member else chat_id

    def bound(self, tool: Function, is_async: bool) -> Function:
        """The tool for this run. It is awaited unless a sync hook stands around it, which could not read the reply."""

        def answer(**arguments: Any) -> str:
            return self.chat.tool(arguments)

        async def aanswer(**arguments: Any) -> str:
            return await self.chat.tool.acall(arguments)

        is_awaited = is_async and all(map(iscoroutinefunction, tool.tool_hooks or []))
        tool = copy(tool)
        tool.entrypoint = aanswer if is_awaited else answer
        return tool

    def has_prepared(self, call: dict[str, Any]) -> bool:
        """One of a model's methods may pass its request on to another."""
        return any(message is self._system for message in call["messages"][:1])

    def read_request(self, call: dict[str, Any]) -> tuple[list[AgnoMessage], list[Message]]:
        self.note_response()
        self._response = call.get("assistant_message")  # Agno fills it in once the model has answered.
        new = [message for message in _said(self.output, self._messages) if message.id not in self._originals]
        self._originals.update((message.id, message) for message in new)
        self.held = [*self.held, *_read(new)[1]]
        return _read(call["messages"], compressed=call.get("compress_tool_results", False))

    def note_response(self) -> None:
        self.chat.response(_read([self._response] if self._response else [])[1])
        entry = self._notes.entry(_read(_said(self.output, self._messages))[1])
        self.output.metadata = {**(self.output.metadata or {}), _NOTES: entry}

    def with_additions(
        self, call: dict[str, Any], sources: Sequence[AgnoMessage], recalled: dict[int, str]
    ) -> dict[str, Any]:
        """The call with our instructions and recalled text, on copies, so that the session keeps neither."""
        texts = {id(sources[at]): text for at, text in recalled.items()}
        messages = []
        for message in call["messages"]:
            if id(message) in texts:
                message = _with_text(message, texts[id(message)])
            elif message.tool_name == TOOL_NAME and not message.from_history:  # Compression would reword the quotes.
                message = message.model_copy(update={"compressed_content": None})
            messages.append(message)
        role = self._runner.system_message_role
        if not messages or messages[0].role not in (role, *_SYSTEM_ROLES):
            messages.insert(0, AgnoMessage(role=role))
        messages[0] = self._system = _with_text(messages[0], self._integration.search.instructions)
        return {**call, "messages": messages}


def _nested(runs: Iterable[Any]) -> Iterator[Any]:
    """The runs, each followed by those of its members or its workflow's steps."""
    for run in runs:
        yield run
        yield from _nested(getattr(run, "member_responses", None) or getattr(run, "step_executor_runs", None) or [])


def _maker(run: object) -> tuple[str | None, str | None]:
    if isinstance(run, TeamRunOutput):
        return run.team_id, run.team_name
    return (run.agent_id, run.agent_name) if isinstance(run, RunOutput) else (None, None)


def _notes(run: _Output) -> dict[str, Any]:
    return dict((run.metadata or {}).get(_NOTES) or {})


def _said(run: _Output, messages: Iterable[AgnoMessage]) -> list[AgnoMessage]:
    """What was said in this run, without what Agno or the app adds to every run."""
    examples = {message.id for message in run.additional_input or []}
    return [it for it in messages if not (it.from_history or it.role in _SYSTEM_ROLES or it.id in examples)]


def _used_tools(run: _Output) -> bool:
    return any(tool.tool_name != TOOL_NAME for tool in run.tools or [])


def _lost_its_results(run: _Output) -> bool:
    """As a run does with `store_tool_messages=False`."""
    return _used_tools(run) and not any(message.role == "tool" for message in run.messages or [])


def _lost_its_members(run: _Output) -> bool:
    """As a nested team's run does without `store_member_responses=True`."""
    return _used_tools(run) and not getattr(run, "member_responses", None)


def _with_text(message: AgnoMessage, text: str) -> AgnoMessage:
    if isinstance(message.content, list):
        return message.model_copy(update={"content": [*message.content, {"type": "text", "text": text}]})
    return message.model_copy(update={"content": f"{message.content}\n\n{text}" if message.content else text})


def _read(messages: Iterable[AgnoMessage], *, compressed: bool = False) -> tuple[list[AgnoMessage], list[Message]]:
    """Each message's reading, and before them the source of each. Agno's shape is nearly that of OpenAI's chats."""
    sources, read = [], []
    for source in messages:
        content = source.get_content(use_compressed_content=compressed)
        if source.files:
            words = content if isinstance(content, list) else [{"type": "text", "text": content or ""}]
            content = [*words, *map(_file_part, source.files)]
        shape = {"role": source.role, "content": content, "name": source.tool_name or source.name}
        shape |= {"tool_calls": source.tool_calls, "tool_call_id": source.tool_call_id}
        is_summary = source.from_history and isinstance(content, str) and content.startswith(SUMMARY_PREFIX)
        sent_at = datetime.fromtimestamp(source.created_at, UTC)
        for message in as_tracked([shape]):
            sources.append(source)
            read.append(
                replace(message, id=source.id, role=SUMMARY if is_summary else message.role, created_at=sent_at)
            )
    return sources, read


def _file_part(file: File) -> dict[str, Any]:
    """Only a text that the message itself holds is read: a path or a link may lead elsewhere by now."""
    fields = {"filename": file.filename or file.name or Path(file.filepath or "").name}
    content = file.content.encode(errors="replace") if isinstance(file.content, str) else file.content
    if isinstance(content, bytes):
        fields["file_data"] = f"data:{file.mime_type or 'text/plain'};base64,{b64encode(content).decode()}"
    return {"type": "file", "file": fields}
