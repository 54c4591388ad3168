"""Microsoft Agent Framework: one context provider adds the tool. It searches the session's own history."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from copy import copy, deepcopy
from dataclasses import replace
from typing import Any

from .. import Attachment, Message, Text, ToolCall, ToolResult, make_chat_id
from ..formats import as_tracked
from ..host import SUMMARY, TOOL_NAME, Id, Part, Redact, query_text
from ._common import name_taken, needs_extra, report
from ._in_place import InPlace, ModelCall, SessionHistory, find_masks, in_place_search

with needs_extra("agent-framework"):
    import agent_framework as host
    from agent_framework import AgentSession, ChatContext, FunctionInvocationContext, SessionContext

__all__ = ["HistorySearchProvider", "SessionHistory"]

_CallNext = Callable[[], Awaitable[None]]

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
        self.search = in_place_search(search, chat_id=chat_id, redact=redact)
        self._chat_id = chat_id or _default_chat_id
        self._redact, self._recall = redact, recall

    async def before_run(
        self, *, agent: host.SupportsAgentRun, session: AgentSession, context: SessionContext, state: dict[str, Any]
    ) -> None:
        own_tools = getattr(agent, "default_options", {}).get("tools") or []
        if any(getattr(tool, "name", None) == TOOL_NAME for tool in [*own_tools, *context.tools]):
            raise name_taken()
        if not isinstance(getattr(agent, "client", None), host.ChatMiddlewareLayer):
            report("the chat client runs no middleware, so what it compacts is not searched and masks are not seen")
        history = _History(agent, session, context)
        loaded = history.conversation(context.get_messages(include_input=True))
        built = deepcopy(_read(loaded))  # Middleware may change a message in place.
        # A call that waited for an approval runs before any request is made, and this is its best guess at one.
        sent = _view(host.included_messages(loaded))
        call = ModelCall(self.search, self._chat_id(session), self._redact, built, sent, history.read, state)
        run = _Run(call, history, state, recall=self._recall)
        tool = host.FunctionTool(
            name=TOOL_NAME,
            description=self.search.description,
            func=run.answer,
            input_model=deepcopy(self.search.parameters),
        )
        context.extend_instructions(self.source_id, self.search.instructions)
        context.extend_tools(self.source_id, [tool])
        context.extend_middleware(self.source_id, [run, _AnyArguments()])


def _default_chat_id(session: AgentSession) -> str:
    user_id = session.state.get("user_id")
    return session.session_id if user_id is None else make_chat_id(user_id, session.session_id)


class _History:
    """The originals. Compaction only flags messages as excluded, so the history providers still have them."""

    def __init__(self, agent: host.SupportsAgentRun, session: AgentSession, context: SessionContext) -> None:
        providers = getattr(agent, "context_providers", [])
        self._providers = [each for each in providers if isinstance(each, host.HistoryProvider) and each.load_messages]
        self._session, self._context = session, context
        self._saves_each_call = getattr(agent, "require_per_service_call_history_persistence", False)
        self._unsaved: list[host.Message] = list(context.input_messages)
        self._is_held_by_server = False

    def note_request(self, request: ChatContext) -> None:
        self._unsaved = [message for message in request.messages if _source_of(message) is None]
        self._is_held_by_server = bool((request.options or {}).get("conversation_id"))

    def conversation(self, messages: Sequence[host.Message]) -> list[host.Message]:
        """Without what other providers add to each request, such as retrieved documents."""
        sources = {None, *(provider.source_id for provider in self._providers)}
        return [message for message in messages if _source_of(message) in sources]

    async def read(self) -> list[Message]:
        if self._is_held_by_server:
            return []
        saved: list[host.Message] = []
        for provider in self._providers:
            state = self._session.state.get(provider.source_id, {})
            if isinstance(provider, host.InMemoryHistoryProvider) and provider.skip_excluded:
                provider = _unfiltered(provider)
            saved += await provider.get_messages(self._context.session_id, state=state)
        messages = _before_open_calls(saved) if self._saves_each_call and self._providers else saved + self._unsaved
        return [message for message in _read(messages) if message.role != SUMMARY]


def _before_open_calls(saved: list[host.Message]) -> list[host.Message]:
    """Without the response that is calling the search. No request has held it yet, but it is not hidden."""
    is_calling = bool(saved) and any(content.type == "function_call" for content in saved[-1].contents)
    return saved[:-1] if is_calling else saved


def _unfiltered(provider: host.InMemoryHistoryProvider) -> host.InMemoryHistoryProvider:
    unfiltered = copy(provider)
    unfiltered.skip_excluded = False
    return unfiltered


def _source_of(message: host.Message) -> str | None:
    """The provider that added the message, or None for one of this run."""
    source_id: str | None = message.additional_properties.get("_attribution", {}).get("source_id")
    return source_id


class _Run(host.ChatMiddleware):
    """Learns what each model call is sent. A provider's middleware runs inside the agent's and the client's."""

    def __init__(self, call: ModelCall, history: _History, state: dict[str, Any], *, recall: bool) -> None:
        self._call, self._history, self._state = call, history, state
        self._must_recall = recall
        self._prompt = ""
        self._recalled: host.Message | None = None

    async def answer(self, query: str) -> str:
        return await self._call.answer(query)

    async def process(self, context: ChatContext, call_next: _CallNext) -> None:
        messages = context.messages = list(context.messages)
        self._history.note_request(context)
        self._state.update(find_masks(self._call.built, _read(self._history.conversation(messages))))

        # The client compacts after all middleware has run, so its strategy is where the final request can be seen.
        strategy = context.kwargs.get("compaction_strategy") or getattr(context.client, "compaction_strategy", None)
        if strategy is None:
            await self._note_sent(messages, messages)
        else:
            context.kwargs["compaction_strategy"] = _Observed(strategy, self._note_sent)

        def remove_recalled(result: object = None) -> None:
            """Middleware around this one may save the request to the history."""
            messages[:] = [message for message in messages if message is not self._recalled]

        try:
            await call_next()
        finally:
            if isinstance(context.result, host.ResponseStream):
                context.result.with_result_hook(remove_recalled)
            else:
                remove_recalled()

    async def _note_sent(self, messages: list[host.Message], included: Sequence[host.Message]) -> None:
        self._call = replace(self._call, sent=_view(included))
        if self._must_recall and included and included[-1].role == "user":
            self._prompt = included[-1].text
            text = await self._call.recall(self._prompt)
            self._recalled = host.Message("user", [text]) if text else None
        self._must_recall = False
        # By its text, because a later request may hold a copy of the prompt that was loaded from the history.
        prompts = [message for message in included if message.role == "user" and message.text == self._prompt]
        if self._recalled and prompts:
            at = next(at for at, message in enumerate(messages) if message is prompts[-1])
            messages.insert(at + 1, self._recalled)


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


def _view(sent: Sequence[host.Message]) -> list[Message]:
    """The request, with the results that a summary repeats in full."""
    if len(host.included_messages(list(sent))) < len(sent):  # No strategy applies the flags, so nothing is replaced.
        sent = [message for message in sent if not _is_summary(message)]
    view = _read(sent)
    summaries = [message.text for message in sent if _is_summary(message)]
    repeated = [match for summary in summaries for match in _REPEATED_RESULT.finditer(summary)]
    return [*(Message("", "tool", [ToolResult("", match["text"])]) for match in repeated), *view]


def _is_summary(message: host.Message) -> bool:
    return host.SUMMARY_OF_MESSAGE_IDS_KEY in message.additional_properties.get(host.GROUP_ANNOTATION_KEY, {})


def _read(messages: Sequence[host.Message]) -> list[Message]:
    """One message for each part. The framework's ids are positions in a list, so they are of no use here."""
    read: list[Message] = []
    for message in messages:
        if _is_summary(message):
            read.append(Message("", SUMMARY, message.text))
            continue
        author = message.author_name if message.role == "user" else None
        for content in message.contents:
            read += [Message("", message.role, [part], author=author) for part in _read_content(content)]
    return as_tracked(read)


def _read_content(content: host.Content) -> Iterator[Part]:
    call_id = content.call_id
    match content.type:
        case "text":
            yield Text(content.text or "")
            for note in content.annotations or []:
                source = [note.get("title"), note.get("url"), note.get("snippet")]
                if any(source):
                    yield Attachment("text/plain", text="\n".join(filter(None, source)))
        case "error":
            yield Text("\n".join(filter(None, [content.message, content.error_details])))
        case "data" | "uri" | "hosted_file":
            yield from _read_file(content)
        case "function_call" | "mcp_server_tool_call" | "search_tool_call":
            yield ToolCall(content.name or content.tool_name or "", content.arguments, call_id=call_id)
        case "function_result":
            yield ToolResult("", content.result, call_id=call_id, is_error=bool(content.exception))
            for item in content.items or []:
                if item.type != "text":
                    yield from _read_content(item)
        case "code_interpreter_tool_call":
            yield ToolCall("code_interpreter", _plain(content.inputs), call_id=call_id)
        case "shell_tool_call":
            yield ToolCall("shell", content.commands, call_id=call_id)
        case "computer_tool_call":
            yield ToolCall("computer", content.actions, call_id=call_id)
        case "mcp_server_tool_result" | "search_tool_result" | "code_interpreter_tool_result" | "shell_tool_result":
            output = content.output or content.outputs or content.result or content.items
            yield ToolResult(content.tool_name or "", _plain(output), call_id=call_id)


def _read_file(file: host.Content) -> Sequence[Part]:
    """`formats` knows which files are text, and never keeps the bytes of the others."""
    fields = {"mime_type": file.media_type, "file_uri": file.uri, "display_name": file.name}
    [message] = as_tracked([{"role": "user", "parts": [{"file_data": fields}]}])
    return message.parts


def _plain(value: Any) -> Any:
    """What a tool on the provider's server got or returned, with each `Content` in it as its text."""
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, host.Content):
        return "\n".join(filter(None, [value.text, value.stdout, value.stderr, value.message, value.name]))
    return value
