"""LangChain and LangGraph: a middleware for `create_agent` and deepagents, and a helper for a hand-built graph."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import fields
from functools import cache, cached_property
from typing import Annotated, Any, NotRequired
from uuid import uuid4
from weakref import WeakKeyDictionary

from ... import InvalidInput
from ...host import SUMMARY, TOOL_NAME, Id, Integration, Redact, Searchable, id_text, name_taken, needs_extra

with needs_extra("langchain"):
    from langchain.agents.middleware import (
        AgentMiddleware,
        AgentState,
        ExtendedModelResponse,
        ModelRequest,
        ModelResponse,
    )
    from langchain.agents.middleware.types import PrivateStateAttr
    from langchain.tools import ToolRuntime
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import BaseMessage, MessageLikeRepresentation, RemoveMessage, convert_to_messages
    from langchain_core.runnables import Runnable, RunnableConfig, RunnableSequence
    from langchain_core.tools import BaseTool, StructuredTool
    from langgraph.graph import add_messages
    from langgraph.runtime import Runtime, get_runtime
    from langgraph.types import Command, StateSnapshot
    from typing_extensions import TypedDict  # Pydantic refuses the one in typing before Python 3.12.

    from . import checkpoints
    from .model_call import (
        SUMMARY_LABEL,
        AsyncModelCall,
        ModelCall,
        Run,
        Summary,
        is_system_prompt,
        state_messages,
        state_value,
        with_instructions,
    )

__all__ = ["GraphHistorySearch", "HistorySearchMiddleware", "HistorySearchState"]

_TOKEN = "history_search_head"
_ENDS = "history_search_ends"
_RECALLED = "history_search_recalled"


class HistorySearchState(TypedDict):
    """The keys to add to a graph's state: `class State(MessagesState, HistorySearchState)`."""

    history_search_head: NotRequired[Id | None]
    """The token of the last recorded turn. It is checkpointed, so it follows forks and resumed runs."""
    history_search_ends: NotRequired[list[str]]
    """The ids of the first and the last few messages. A state that holds none of them was emptied."""
    history_search_recalled: NotRequired[dict[str, str]]
    """With `recall=True`, the text that goes with each prompt, by its id."""


class _AgentState(AgentState[Any]):
    """`HistorySearchState`, kept out of the agent's input and output. Streams still show it."""

    history_search_head: NotRequired[Annotated[Id | None, PrivateStateAttr]]
    history_search_ends: NotRequired[Annotated[list[str], PrivateStateAttr]]
    history_search_recalled: NotRequired[Annotated[dict[str, str], PrivateStateAttr]]


class _ThreadSearch:
    """What the middleware and the graph's helper share: the options, the tool, the running chat and `load_thread`."""

    def __init__(
        self,
        search: Searchable,
        *,
        chat_id: Callable[[Runtime[Any]], Id] | None = None,
        redact: Redact | None = None,
        recall: bool = False,
        record_encrypted: bool = False,
        record_expiring: bool = False,
        messages_key: str = "messages",
    ) -> None:
        """The options are those of `history_search.host.Integration`, and:

        chat_id: takes the `Runtime` and names the chat. By default that is the thread id.
        record_encrypted: record even though the checkpointer encrypts its threads. Our copy is plain text.
        record_expiring: record even though the checkpointer lets its threads expire. Our copy stays until forgotten.
        messages_key: where a hand-built graph's state holds its messages.
        """
        self._integration = Integration(
            search,
            chat_id=chat_id,
            redact=redact,
            recall=recall,
            record_encrypted=record_encrypted,
            record_expiring=record_expiring,
        )
        self.search, self._in_thread = self._integration.search, self._integration.in_thread
        self.tool = StructuredTool(
            name=TOOL_NAME,
            description=self.search.description,
            args_schema=self.search.parameters,
            func=self._answer,
            coroutine=self._aanswer,
        )
        self._messages_key = messages_key
        # By stream writer and namespace. A writer lives as long as its run, so a failed run leaves no text behind.
        self._runs: WeakKeyDictionary[object, dict[str, Run]] = WeakKeyDictionary()

    def _answer(self, runtime: ToolRuntime[Any, Any], **arguments: Any) -> str:
        return self._run(runtime.state).chat.tool(arguments)

    async def _aanswer(self, runtime: ToolRuntime[Any, Any], **arguments: Any) -> str:
        return await self._run(runtime.state).chat.tool.acall(arguments)

    # The running chat

    def _current_runs(self) -> dict[str, Run]:
        return self._runs.setdefault(get_runtime().stream_writer, {})

    def _run(self, state: object) -> Run:
        token, run = state_value(state, _TOKEN), self._current_runs().get(_namespace())
        # A state may lack our keys. Another token there comes from another agent of the same graph.
        if run is None or token not in (None, run.chat.token):
            chat_id, parent_chat_id = self._chat_ids()
            saver = checkpoints.current()
            chat = self._integration.chat(
                chat_id,
                token=token,
                recalled=state_value(state, _RECALLED),
                parent_chat_id=parent_chat_id,
                **checkpoints.protection(saver),
            )
            run = Run(self._integration, chat, is_checkpointed=saver is not None)
            self._current_runs()[_namespace()] = run
        return run

    def _chat_ids(self) -> tuple[str, str | None]:
        """The chat of the running agent, and its parent's if a tool runs it."""
        name_chat = self._integration.name_chat
        if name_chat is None and _thread_id() is None:
            raise InvalidInput(
                f'{type(self).__name__} needs to know the chat: pass config={{"configurable": {{"thread_id": ...}}}}, '
                "or give it a chat_id= function"
            )
        chat_id = id_text(name_chat(get_runtime()) if name_chat else _thread_id(), "the chat id")
        # An agent run by a tool inherits its parent's thread, but has a conversation of its own.
        tool_calls = [node for node in _namespace().split("|") if node.partition(":")[0] == "tools"]
        return "|".join([chat_id, *tool_calls]), chat_id if tool_calls else None

    def _begin(self, state: object) -> tuple[Run, list[BaseMessage]]:
        return self._begun(state, is_new_thread=self._may_be_new(state) and checkpoints.is_first_run())

    async def _abegin(self, state: object) -> tuple[Run, list[BaseMessage]]:
        return self._begun(state, is_new_thread=self._may_be_new(state) and await checkpoints.ais_first_run())

    def _may_be_new(self, state: object) -> bool:
        """A nested graph begins with no token on every turn."""
        return state_value(state, _TOKEN) is None and not _namespace() and "" not in self._current_runs()

    def _begun(self, state: object, *, is_new_thread: bool) -> tuple[Run, list[BaseMessage]]:
        run, held = self._run(state), state_messages(state, self._messages_key)
        ends = state_value(state, _ENDS)
        if is_new_thread:
            # If one chat id serves several threads, the others live on.
            run.chat.began_empty(erase=str(_thread_id()) in self._chat_ids()[0])
        elif run.is_checkpointed and ends and {message.id for message in held}.isdisjoint(ends):
            run.chat.began_empty(erase=True)
        return run, held

    # Old threads

    def load_thread(self, graph: checkpoints.Graph, config: RunnableConfig, *, chat_id: Id | None = None) -> int:
        """Record a thread's original messages from its checkpoints, and return how many its branch has.

        `config` names the thread, and may name a checkpoint. `chat_id` is needed if you gave a `chat_id=` function.
        Loading again changes nothing. A store that is down raises.
        """
        return self._load(graph, self._id_to_load(config, chat_id), checkpoints.branch(graph, config))

    async def aload_thread(self, graph: checkpoints.Graph, config: RunnableConfig, *, chat_id: Id | None = None) -> int:
        chat_id = self._id_to_load(config, chat_id)
        return await self._in_thread(self._load, graph, chat_id, await checkpoints.abranch(graph, config))

    def _id_to_load(self, config: RunnableConfig, chat_id: Id | None) -> str:
        if chat_id is None and self._integration.name_chat:
            raise InvalidInput("pass load_thread the chat_id= that your chat_id function gives for this thread")
        thread_id = id_text(config.get("configurable", {}).get("thread_id"), "the config's thread_id")
        return thread_id if chat_id is None else id_text(chat_id, "the chat id")

    def _load(self, graph: checkpoints.Graph, chat_id: str, snapshots: Sequence[StateSnapshot]) -> int:
        token = snapshots[-1].values.get(_TOKEN) if snapshots else None
        chat = self._integration.chat(chat_id, token=token, **checkpoints.protection(graph.checkpointer))
        originals, held = checkpoints.originals([] if chat.is_refused else snapshots, self._messages_key)
        chat.load(originals, held)
        return len({message.id for message in originals if message.role != SUMMARY})


def _thread_id() -> str | None:
    info = get_runtime().execution_info
    return info.thread_id if info else None


def _namespace() -> str:
    """The agent's place among nested graphs, such as "tools:<task id>"; empty at the top."""
    info = get_runtime().execution_info
    return info.checkpoint_ns.rpartition("|")[0] if info else ""


def _update(run: Run, held: Sequence[BaseMessage]) -> dict[str, Any]:
    ids = [message.id for message in held if not is_system_prompt(message)]
    update = {_TOKEN: run.chat.token, _ENDS: [*ids[:2], *ids[2:][-4:]] if all(ids) else []}
    return {**update, _RECALLED: run.chat.recalled} if run.integration.recall else update


class HistorySearchMiddleware(_ThreadSearch, AgentMiddleware[_AgentState, Any]):
    """Lets an agent search the part of its thread that it can no longer see.

    agent = create_agent(model, middleware=[..., HistorySearchMiddleware("chats.db")], checkpointer=...)
    """

    state_schema = _AgentState

    @cached_property
    def tools(self) -> Sequence[BaseTool]:  # type: ignore[override]
        return [self.tool]

    def before_agent(self, state: _AgentState, runtime: Runtime[Any]) -> dict[str, Any]:
        return self._before(*self._begin(state))

    async def abefore_agent(self, state: _AgentState, runtime: Runtime[Any]) -> dict[str, Any]:
        return await self._in_thread(self._before, *await self._abegin(state))

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ExtendedModelResponse[Any]:
        call = ModelCall(self._run(request.state), request.state["messages"])
        with call.watching():
            response = handler(self._prepared(request, call))
        return self._answered(call, response)

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ExtendedModelResponse[Any]:
        call = AsyncModelCall(self._run(request.state), request.state["messages"])
        with call.watching():
            response = await handler(self._prepared(request, call))
        return await self._in_thread(self._answered, call, response)

    def after_agent(self, state: _AgentState, runtime: Runtime[Any]) -> dict[str, Any]:
        self._run(state).record_response(state["messages"])
        return _update(self._current_runs().pop(_namespace()), state["messages"])

    async def aafter_agent(self, state: _AgentState, runtime: Runtime[Any]) -> dict[str, Any]:
        self._run(state)  # The app's `chat_id` function is called on its own loop.
        return await self._in_thread(self.after_agent, state, runtime)

    def _before(self, run: Run, held: list[BaseMessage]) -> dict[str, Any]:
        """Note the app's own changes before a compaction can blur them. No new text is stored yet."""
        run.chat.observe(run.translate(held))
        run.held = held
        return _update(run, held)

    def _answered(self, call: ModelCall, response: ModelResponse[Any]) -> ExtendedModelResponse[Any]:
        run = call.run
        run.wrote = call.finish(response.result)
        # A provider's compaction block hides the request from the very response that may now call the tool.
        if any(message.role == SUMMARY for message in run.wrote):
            run.chat.observe([*run.translate(call.held), *run.wrote], wrote=run.wrote)
        return ExtendedModelResponse(response, Command(update=_update(run, [*call.held, *response.result])))

    def _prepared(self, request: ModelRequest[Any], call: ModelCall) -> ModelRequest[Any]:
        for tool in request.tools:
            name = tool.get("function", tool).get("name") if isinstance(tool, dict) else tool.name
            if name == TOOL_NAME and getattr(tool, "func", None) != self._answer:
                raise name_taken()
        values = {field.name: getattr(request, field.name) for field in fields(ModelRequest)}
        if self._integration.recall:  # Later middleware may take the messages from either place.
            values["state"] = {**request.state, "messages": call.with_prompts_copied(request.state["messages"])}
            values["messages"] = call.with_prompts_copied(request.messages)
        return _request_type(self.search.instructions)(**values)


@cache
def _request_type(instructions: str) -> type[ModelRequest[Any]]:
    class InstructedRequest(ModelRequest[Any]):
        """Keeps our instructions when later middleware replaces the system prompt, since `override` keeps the type."""

        @property
        def system_message(self) -> Any:
            return vars(self)["system_message"]

        @system_message.setter
        def system_message(self, message: BaseMessage | None) -> None:
            vars(self)["system_message"] = with_instructions(message, instructions)

    return InstructedRequest


class GraphHistorySearch(_ThreadSearch):
    """Lets the model of a hand-built graph search the part of its thread that it can no longer see.

        history = GraphHistorySearch("chats.db")
        model = model.bind_tools([history.tool])

        def call_model(state):
            return history.invoke(model, state)

        def summarise(state):
            return history.compaction(state, {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), summary, *tail]})

    Put `history.tool` in the graph's `ToolNode`, and add `HistorySearchState` to the bases of its state.
    """

    def invoke(
        self,
        model: Runnable[Any, BaseMessage],
        state: object,
        messages: Sequence[MessageLikeRepresentation] | None = None,
        *,
        summary: Summary = None,
    ) -> dict[str, Any]:
        """Call the model with our instructions added, record the state and the response, and return the node's update.

        messages: what to send, if not just the state's messages: your system prompt and a trimmed list, say.
        summary: the text of a summary that the state keeps outside its messages.
        """
        call = ModelCall(*self._begin(state), summary)
        with call.watching():
            response = self._instructed_chain(model).invoke(self._request(call, messages))
        return self._answered(call, response)

    async def ainvoke(
        self,
        model: Runnable[Any, BaseMessage],
        state: object,
        messages: Sequence[MessageLikeRepresentation] | None = None,
        *,
        summary: Summary = None,
    ) -> dict[str, Any]:
        call = AsyncModelCall(*await self._abegin(state), summary)
        with call.watching():
            response = await self._instructed_chain(model).ainvoke(self._request(call, messages))
        return await self._in_thread(self._answered, call, response)

    def compaction(self, state: object, update: Mapping[str, Any]) -> dict[str, Any]:
        """Pass the update of a node that trims or summarises through this, so that what it removes stays searchable.

        Each message that the update adds is labelled as a summary.
        """
        if not update.get(self._messages_key):
            return dict(update)
        return self._compacted(*self._begin(state), update)

    async def acompaction(self, state: object, update: Mapping[str, Any]) -> dict[str, Any]:
        if not update.get(self._messages_key):
            return dict(update)
        return await self._in_thread(self._compacted, *await self._abegin(state), update)

    def _answered(self, call: ModelCall, response: object) -> dict[str, Any]:
        if not isinstance(response, BaseMessage):
            raise InvalidInput(f"the model must return a message, not a {type(response).__name__}")
        response.id = response.id or str(uuid4())
        run, held = call.run, [*call.held, response]
        wrote = call.finish([response])
        run.chat.observe(run.translate(held), wrote=wrote, summary=call.summary)
        return {self._messages_key: [response], **_update(run, held)}

    def _compacted(self, run: Run, held: list[BaseMessage], update: Mapping[str, Any]) -> dict[str, Any]:
        changes, kept = _applied(update[self._messages_key], held)
        run.chat.observe(run.translate(held))
        if not run.defers_compaction(held):
            run.chat.observe(run.translate(kept), compacted=True)
        return {**update, self._messages_key: changes, **_update(run, kept)}

    def _request(self, call: ModelCall, messages: Sequence[MessageLikeRepresentation] | None) -> list[BaseMessage]:
        request = call.with_prompts_copied(call.held if messages is None else convert_to_messages(messages))
        call.sent = call.run.translate(request, keep=False)  # It stands if the runnable calls no chat model.
        return self._instructed(request)

    def _instructed(self, request: Any) -> list[BaseMessage]:
        messages = convert_to_messages([request] if isinstance(request, str) else request)
        if any(self.search.instructions in each.text for each in messages if is_system_prompt(each)):
            return messages
        # A summary changes, so the instructions go before it and stay in the cached prefix.
        system = messages.pop(0) if messages and is_system_prompt(messages[0]) else None
        return [with_instructions(system, self.search.instructions), *messages]

    def _instructed_chain(self, model: Runnable[Any, BaseMessage]) -> Runnable[Any, BaseMessage]:
        """A step such as `trim_messages` may drop the system prompt, so ours is added again before the chat model."""
        if isinstance(model, RunnableSequence) and isinstance(getattr(model.last, "bound", model.last), BaseChatModel):
            return RunnableSequence(*model.steps[:-1], self._instructed, model.last)
        return model


def _applied(changes: Any, held: list[BaseMessage]) -> tuple[list[BaseMessage], list[BaseMessage]]:
    """A compaction's changes, with each new message labelled as a summary; and the messages that they leave."""
    known = {message.id for message in held}
    labelled = [
        message
        if isinstance(message, RemoveMessage) or message.id in known
        else message.model_copy(update={"additional_kwargs": message.additional_kwargs | SUMMARY_LABEL})
        for message in convert_to_messages(changes if isinstance(changes, list) else [changes])
    ]
    kept: Any = add_messages(held, labelled)  # type: ignore[arg-type]
    return labelled, kept
