"""What the middleware and the helper for hand-built graphs share: the tool, and the steps around a model call."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from langchain.tools import ToolRuntime
from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import StructuredTool
from langgraph.runtime import Runtime, get_runtime

from ... import HistorySearch, HistorySearchError, InvalidInput, SearchTool
from ...host import TOOL_NAME, Id, Redact, Searchable, id_text
from .._common import as_search, report
from . import checkpoints
from .messages import conversation, lasting_ids, state_messages, translate_call
from .model_call import may_compact, mend_our_calls
from .position import head_of, update_for
from .protection import Allowed, NothingRecorded
from .runs import Runs, current_checkpointer, namespace


@dataclass
class Call:
    """One call of the model."""

    after: Id | None
    held: Sequence[BaseMessage]
    """What the state holds."""
    offered: Sequence[BaseMessage]
    """What we pass on. Later middleware or a chain may still change it."""
    summary: str | Sequence[str] | None = None
    tool: SearchTool | None = None
    """Set if the call was recorded beforehand, for recall."""


class ThreadSearch:
    """The options, the tool and `load_thread` of `HistorySearchMiddleware` and `GraphHistorySearch`."""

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
        """
        search: an address, a store, an app's own source or a `HistorySearch`.
        chat_id: takes the `Runtime` and names the chat. By default that is the thread id.
        redact: applied to every text before it is stored.
        recall: search with each prompt, and add what plainly bears on it to the request.
        record_encrypted: record even though the checkpointer encrypts its threads. Our copy is plain text.
        record_expiring: record even though the checkpointer lets its threads expire. Our copy stays until forgotten.
        messages_key: where a hand-built graph's state holds its messages.
        """
        self.search = as_search(search, chat_id=chat_id, redact=redact)
        self.tool = StructuredTool(
            name=TOOL_NAME,
            description=self.search.description,
            args_schema=self.search.parameters,
            func=self._answer,
            coroutine=self._aanswer,
        )
        self._name_chat = chat_id
        self._redact = redact
        self._recall = recall
        self._allowed = Allowed(encrypted=record_encrypted, expiring=record_expiring)
        self._messages_key = messages_key
        self._runs = Runs()

    # Old threads

    def load_thread(self, graph: checkpoints.Graph, config: RunnableConfig, *, chat_id: Id | None = None) -> int:
        """Record a thread's original messages from its checkpoints, and return how many its branch has.

        `config` names the thread, and may name a checkpoint. `chat_id` is needed if you gave a `chat_id=` function.
        Loading again changes nothing. A store that is down raises.
        """
        chat_id = self._chat_to_load(config, chat_id)
        snapshots = checkpoints.branch(graph, config) if self._may_record(graph.checkpointer) else []
        return checkpoints.record(self.search, chat_id, snapshots, self._messages_key, self._redact)

    async def aload_thread(self, graph: checkpoints.Graph, config: RunnableConfig, *, chat_id: Id | None = None) -> int:
        chat_id = await asyncio.to_thread(self._chat_to_load, config, chat_id)
        snapshots = await checkpoints.abranch(graph, config) if self._may_record(graph.checkpointer) else []
        arguments = (self.search, chat_id, snapshots, self._messages_key, self._redact)
        return await asyncio.to_thread(checkpoints.record, *arguments)

    def _chat_to_load(self, config: RunnableConfig, chat_id: Id | None) -> str:
        if self._reads_own_source:
            raise InvalidInput("load_thread needs a store to write to, but the search reads your own source")
        if chat_id is None and self._name_chat:
            raise InvalidInput("pass load_thread the chat_id= that your chat_id function gives for this thread")
        thread_id = id_text(config.get("configurable", {}).get("thread_id"), "the config's thread_id")
        return thread_id if chat_id is None else id_text(chat_id, "the chat id")

    # Around a model call

    def _with_recall(self, call: Call) -> list[BaseMessage]:
        """The messages to send."""
        recall = self._runs.current().recall
        if self._recall and (prompt := recall.new_prompt(call.held, call.offered)):
            call.tool = self._record(call.after, call.held, call.offered, call.summary)
            recall.text = call.tool.recall(prompt)
        return recall.added_to(call.held, call.offered)

    async def _awith_recall(self, call: Call) -> list[BaseMessage]:
        recall = self._runs.current().recall
        if self._recall and (prompt := recall.new_prompt(call.held, call.offered)):
            call.tool = await asyncio.to_thread(self._record, call.after, call.held, call.offered, call.summary)
            recall.text = await call.tool.arecall(prompt)
        return recall.added_to(call.held, call.offered)

    def _finish(
        self, call: Call, got: Sequence[BaseMessage], response: Sequence[BaseMessage], *, record_response: bool
    ) -> dict[str, Any]:
        """Record the call, bind the searches that the model asked for to its view, and return the state's update."""
        run = self._runs.current()
        calls = [call_id for message in response for call_id in mend_our_calls(message)]
        held = call.held
        run.sent = run.recall.removed_from(got) if got else call.offered
        sent = run.sent
        if record_response or any(map(may_compact, response)):
            sent = [*sent, *response]
        if record_response:
            held = [*held, *response]

        tool = call.tool
        if tool is None or self._must_record_again(tool, call.offered, sent):
            tool = self._record(call.after, held, sent, call.summary)
        run.tools.update(dict.fromkeys(calls, tool))
        return update_for(tool.head_id or call.after, [*call.held, *response])

    def _must_record_again(self, tool: SearchTool, offered: Sequence[BaseMessage], sent: Sequence[BaseMessage]) -> bool:
        """Whether what was recorded for recall, before the call, is out of date."""
        if conversation(sent) == conversation(offered):
            return False
        # If the store was down a moment ago, the turn must not wait for it a second time.
        return tool.head_id is not None or self._reads_own_source

    def _record(
        self,
        after: Id | None,
        held: Sequence[BaseMessage],
        sent: Sequence[BaseMessage] | None = None,
        summary: str | Sequence[str] | None = None,
    ) -> SearchTool:
        chat_id, parent_chat_id = self._chat_ids()
        checkpointer = current_checkpointer()
        if not self._may_record(checkpointer):
            return HistorySearch(NothingRecorded(), language=self.search.language).tool(chat_id)
        messages, view = translate_call(held, sent, lasting_ids(held, is_checkpointed=bool(checkpointer)))
        return self.search.track(
            chat_id,
            messages,
            summary=summary,
            sent=view,
            after=after,
            parent_chat_id=parent_chat_id,
            redact=self._redact,
        )

    def _may_record(self, checkpointer: object) -> bool:
        objection = self._allowed.objection_to(checkpointer)
        if objection is None or self._reads_own_source:  # From a source, no copy is made.
            return True
        report(f"nothing is recorded or searched: {objection}")
        return False

    @cached_property
    def _reads_own_source(self) -> bool:
        try:
            return self.search.store is None
        except HistorySearchError:  # It has a store, which is down.
            return False

    # The tool

    def _answer(self, runtime: ToolRuntime[Any, Any], **arguments: Any) -> str:
        return self._tool_for(runtime)(arguments)

    async def _aanswer(self, runtime: ToolRuntime[Any, Any], **arguments: Any) -> str:
        tool = await asyncio.to_thread(self._tool_for, runtime)
        return await tool.acall(arguments)

    def _tool_for(self, call: ToolRuntime[Any, Any]) -> SearchTool:
        if tool := self._runs.current().tools.get(call.tool_call_id):
            return tool
        # The model call was in another run, which was interrupted. Its view is stored with the head.
        head = head_of(call.state)
        if head is not None and self._may_record(current_checkpointer()):
            return self.search.tool(self._chat_ids()[0], head_id=head)
        return self._record(head, state_messages(call.state, self._messages_key))

    def _chat_ids(self) -> tuple[str, str | None]:
        """The chat of the running agent, and its parent's if a tool runs it."""
        runtime: Runtime[Any] = get_runtime()
        thread_id = runtime.execution_info and runtime.execution_info.thread_id
        if self._name_chat is None and thread_id is None:
            raise InvalidInput(
                f'{type(self).__name__} needs to know the chat: pass config={{"configurable": {{"thread_id": ...}}}}, '
                "or give it a chat_id= function"
            )
        chat_id = id_text(self._name_chat(runtime) if self._name_chat else thread_id, "the chat id")
        # An agent run by a tool inherits its parent's thread, but has a conversation of its own.
        tool_calls = [node for node in namespace(runtime).split("|") if node.partition(":")[0] == "tools"]
        if not tool_calls:
            return chat_id, None
        return "|".join([chat_id, *tool_calls]), chat_id
