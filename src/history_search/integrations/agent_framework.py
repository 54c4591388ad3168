"""Microsoft Agent Framework: one context provider adds the tool. It searches the session's own history."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from copy import copy, deepcopy
from dataclasses import replace
from itertools import takewhile
from typing import Any
from uuid import uuid4

from .. import Message, ToolCall, ToolResult, make_chat_id
from ..formats import as_tracked
from ..host import SUMMARY, TOOL_NAME, Id, Integration, Redact, name_taken, needs_extra, query_text, warn
from ._in_place import InPlace, InPlaceChat, SessionHistory, in_place

with needs_extra("agent-framework"):
    import agent_framework as host
    from agent_framework import AgentSession, ChatContext, FunctionInvocationContext, SessionContext

__all__ = ["HistorySearchProvider", "SessionHistory"]

_CallNext = Callable[[], Awaitable[None]]

_PROMPT_ID = "history_search_id"
"""Among a prompt's additional properties, the id under which its recalled text is noted. A `message_id` would change
which messages a history provider takes for duplicates."""

# A result in what `ToolResultCompactionStrategy` writes: "[Tool results: weather: sunny; clock: 10:00]".
# The name is missing if the result has lost its call.
_REPEATED_RESULT = re.compile(r"(?:\A\[Tool results:|;) (?:[\w.-]+: )?(?P<text>.*?)(?=; [\w.-]+: |\]\Z)", re.DOTALL)


class HistorySearchProvider(host.ContextProvider):
    """Lets an agent search the part of its session that it can no longer see. Nothing is recorded.

        agent = Agent(client, context_providers=[HistorySearchProvider()])

    search: `HistorySearch(SessionHistory(), ...)` for another language or other limits, or an app's own source.
    chat_id: takes the `AgentSession`, and names the chat in logs and to an app's own source.
    redact: applied to every text before it is searched.
    recall: add quotes that bear on the user's prompt to the request, without waiting for the model to search.
    """

    def __init__(
        self,
        search: InPlace = None,
        *,
        chat_id: Callable[[AgentSession], Id] | None = None,
        redact: Redact | None = None,
        recall: bool = False,
    ) -> None:
        super().__init__("history_search")
        self._integration = in_place(search, chat_id=chat_id, redact=redact, recall=recall)
        self.search, self._recall = self._integration.search, recall

    async def before_run(
        self, *, agent: host.SupportsAgentRun, session: AgentSession, context: SessionContext, state: dict[str, Any]
    ) -> None:
        own_tools = getattr(agent, "default_options", {}).get("tools") or []
        if any(getattr(tool, "name", None) == TOOL_NAME for tool in [*own_tools, *context.tools]):
            raise name_taken()
        if not isinstance(getattr(agent, "client", None), host.ChatMiddlewareLayer):
            warn("the chat client runs no middleware, so what it compacts is not searched: add ChatMiddlewareLayer")
        if self._recall and context.input_messages:
            context.input_messages[-1] = _with_prompt_id(context.input_messages[-1])
        originals = _read([*await _saved_messages(agent, session), *context.input_messages])
        run = context.metadata[self.source_id] = _Run(self._integration, agent, session, context, state, originals)
        tool = host.FunctionTool(
            name=TOOL_NAME,
            description=self.search.description,
            func=run.answer,
            input_model=deepcopy(self.search.parameters),
        )
        context.extend_instructions(self.source_id, self.search.instructions)
        context.extend_tools(self.source_id, [tool])
        context.extend_middleware(self.source_id, [_AnyArguments()])
        # `extend_middleware` would leave the middleware of later providers between ours and the model.
        get_middleware = context.get_middleware
        context.get_middleware = lambda: [*get_middleware(), run]  # type: ignore[method-assign]

    async def after_run(
        self, *, agent: host.SupportsAgentRun, session: AgentSession, context: SessionContext, state: dict[str, Any]
    ) -> None:
        run = context.metadata.get(self.source_id)
        if run and context.response:
            run.note_saved(_read(context.response.messages))


def _default_chat_id(session: AgentSession) -> str:
    user_id = session.state.get("user_id")
    return session.session_id if user_id is None else make_chat_id(user_id, session.session_id)


def _with_prompt_id(prompt: host.Message) -> host.Message:
    """A copy, because an app may send one message object many times."""
    prompt = copy(prompt)
    prompt.additional_properties = {**prompt.additional_properties, _PROMPT_ID: uuid4().hex}
    return prompt


async def _saved_messages(agent: host.SupportsAgentRun, session: AgentSession) -> list[host.Message]:
    """Compaction only flags messages as excluded, so the history providers still have them."""
    saved: list[host.Message] = []
    for provider in getattr(agent, "context_providers", []):
        if not (isinstance(provider, host.HistoryProvider) and provider.load_messages):
            continue
        if getattr(provider, "skip_excluded", False):
            provider = copy(provider)
            provider.skip_excluded = False  # type: ignore[attr-defined]
        saved += await provider.get_messages(session.session_id, state=session.state.get(provider.source_id, {}))
    return saved


class _Run(host.ChatMiddleware):
    """The innermost middleware of one run. It learns what each model call is sent, and what it answers."""

    def __init__(
        self,
        integration: Integration,
        agent: host.SupportsAgentRun,
        session: AgentSession,
        context: SessionContext,
        notes: dict[str, Any],
        originals: list[Message],
    ) -> None:
        self._agent, self._context = agent, context
        self._instructions = integration.search.instructions
        self._held = [message for message in originals if message.role != SUMMARY]
        self._results: list[Message] = []  # This run's, as they were first sent.
        self._response: list[Message] = []
        self._has_requested = self._is_held_by_server = False
        chat_id = (integration.name_chat or _default_chat_id)(session)
        self._chat = InPlaceChat(integration, chat_id, notes, self._originals)
        self._chat.begin(self._held)

    def _originals(self) -> list[Message]:
        return [] if self._is_held_by_server else self._held

    async def answer(self, query: str) -> str:
        if not self._has_requested:  # The call waited for an approval, or the client runs no middleware.
            loaded = host.included_messages(self._context.get_messages(include_input=True))
            can_have_middleware = isinstance(getattr(self._agent, "client", None), host.ChatMiddlewareLayer)
            vouched = not can_have_middleware and not _has_hooks(self._agent, None)
            self._chat.resume([message for _, message in _view(loaded)], vouched=vouched)
        return await self._chat.tool.acall(query)

    async def process(self, context: ChatContext, call_next: _CallNext) -> None:
        options = context.options or {}
        self._has_requested, self._is_held_by_server = True, bool(options.get("conversation_id"))
        instructions = options.get("instructions") or ""
        if isinstance(instructions, str) and self._instructions not in instructions:  # Middleware has replaced them.
            context.options = {**options, "instructions": f"{instructions}\n{self._instructions}".lstrip()}
        settings = context.kwargs
        strategy = settings.get("compaction_strategy") or getattr(context.client, "compaction_strategy", None)
        vouched = self._is_only_middleware(context) and not _has_hooks(self._agent, strategy)
        as_held, context.messages = list(context.messages), list(context.messages)

        async def before_model(messages: list[host.Message], included: Sequence[host.Message]) -> None:
            as_held[:] = messages
            await self._note_request(messages, included, vouched)

        if strategy is None:
            await before_model(context.messages, context.messages)
        else:  # The client compacts after all middleware has run, so only its strategy sees the final request.
            context.kwargs = {**settings, "compaction_strategy": _Observed(strategy, before_model)}
        try:
            await call_next()
        finally:  # Middleware around this one may save the request or retry it, and must not see the recalled text.
            context.messages, context.kwargs = as_held, settings
        if isinstance(context.result, host.ResponseStream):
            context.result.with_result_hook(self._note_response)
        elif context.result:
            self._note_response(context.result)

    def _is_only_middleware(self, context: ChatContext) -> bool:
        """The middleware that was passed to `run` shows only in the client's pipeline, which is not public."""
        pipeline = getattr(context.client, "_cached_chat_middleware_pipeline", None)
        middleware = getattr(pipeline, "_source_middleware", ())
        others = [it for it in middleware if type(it).__name__ != "PerServiceCallHistoryPersistingMiddleware"]
        return others == [self]

    async def _note_request(
        self, messages: list[host.Message], included: Sequence[host.Message], vouched: bool
    ) -> None:
        view = _view(included)
        sent = [message for _, message in view]
        self._add_last_step(messages)
        for index, text in (await self._chat.arequest(self._held, sent, vouched=vouched)).items():
            prompt = view[index][0]
            with_text = copy(prompt)
            with_text.contents = [*prompt.contents, host.Content.from_text(text)]
            messages[:] = [with_text if message is prompt else message for message in messages]

    def _add_last_step(self, request: Sequence[host.Message]) -> None:
        """Hold the last response and its calls' results, which no history has until the run ends."""
        held = [*self._held, *self._response]
        waiting = _open_calls(held)
        tail = takewhile(lambda message: message.role != "assistant", reversed(_read(request) if waiting else []))
        results = [message for message in tail if waiting & _answered(message)][::-1]
        if _open_calls([*self._response, *results]) and not self._is_held_by_server:  # Middleware dropped a result.
            self._chat.has_gap = True
        self._held, self._response = [*held, *results], []
        self._results += results

    def _note_response(self, response: host.ChatResponse[Any]) -> None:
        self._response = _read(response.messages)
        self._chat.response(self._response)

    def note_saved(self, saved: Sequence[Message]) -> None:
        """The history gets the run's results raw. Until now they were seen only after the app's middleware."""
        # A history takes a run for a replay, and skips its start, if the ids that compaction makes up are the same.
        if prompts := [message for message in self._held if message.role == "user"]:
            self._chat.end(prompts[-1], saved)
        results = list(self._results)
        for message in saved:
            call_ids = _answered(message)
            if sent := next((it for it in results if call_ids & _answered(it)), None):
                results.remove(sent)
                self._chat.saved_as(message, sent)


def _open_calls(messages: Sequence[Message]) -> set[str | None]:
    """The ids of the calls that have no result. An id may be used again."""
    waiting: set[str | None] = set()
    for part in (part for message in messages for part in message.parts):
        if isinstance(part, ToolCall):
            waiting.add(part.call_id)
        elif isinstance(part, ToolResult):
            waiting.discard(part.call_id)
    return waiting


def _answered(message: Message) -> set[str | None]:
    return {part.call_id for part in message.parts if isinstance(part, ToolResult)}


def _has_hooks(agent: host.SupportsAgentRun, strategy: object) -> bool:
    """Whether a context provider or a compaction strategy of the app's own can change a request."""
    providers = getattr(agent, "context_providers", [])
    others = [it for it in providers if not isinstance(it, host.HistoryProvider | HistorySearchProvider)]
    return any(map(_is_the_apps_own, [strategy, *others]))


def _is_the_apps_own(step: object) -> bool:
    """The framework's providers and strategies may wrap one of the app's."""
    if step is None:
        return False
    wrapped = [getattr(step, name, None) for name in ("strategy", "before_strategy", "after_strategy")]
    is_the_frameworks = type(step).__module__.partition(".")[0] == host.__name__
    return not is_the_frameworks or any(map(_is_the_apps_own, [*wrapped, *getattr(step, "strategies", [])]))


class _Observed:
    """A compaction strategy that reports the list, and what is left of it for the model."""

    def __init__(
        self,
        strategy: host.CompactionStrategy,
        observer: Callable[[list[host.Message], Sequence[host.Message]], Awaitable[None]],
    ) -> None:
        self._strategy, self._observer = strategy, observer

    def __getattr__(self, name: str) -> Any:
        return getattr(self._strategy, name)

    async def __call__(self, messages: list[host.Message]) -> bool:
        changed = await self._strategy(messages)
        await self._observer(messages, host.included_messages(messages))
        return changed


class _AnyArguments(host.FunctionMiddleware):
    """Without this, the framework would refuse a misnamed or extra argument before the search could read it."""

    async def process(self, context: FunctionInvocationContext, call_next: _CallNext) -> None:
        if context.function.name == TOOL_NAME:
            context.arguments = {"query": query_text(context.arguments)}
        await call_next()


def _view(sent: Sequence[host.Message]) -> list[tuple[host.Message, Message]]:
    """Each message of a request with its reading. A summary is followed by the results that it repeats in full."""
    replaces = len(host.included_messages(list(sent))) == len(sent)  # Otherwise no strategy applies the flags.
    view = []
    for source, message in _paired(sent):
        if message.role != SUMMARY:
            view.append((source, message))
        elif replaces:
            view.append((source, message))
            # Under a role of their own, so that one that is cut is not taken for a new version of the result.
            if repeated := [ToolResult("", match["text"]) for match in _REPEATED_RESULT.finditer(source.text)]:
                view.append((source, Message("", "repeated", repeated)))
    return view


def _read(messages: Sequence[host.Message]) -> list[Message]:
    return [message for _, message in _paired(messages)]


def _paired(messages: Sequence[host.Message]) -> Iterator[tuple[host.Message, Message]]:
    """Those that have anything to read, each with its reading."""
    sources, read = [], []
    for source in messages:
        for message in as_tracked([source]):
            sources.append(source)
            read.append(replace(message, id=source.additional_properties.get(_PROMPT_ID, message.id)))
    return zip(sources, as_tracked(read), strict=True)  # Read as a list, results get the names of their calls.
