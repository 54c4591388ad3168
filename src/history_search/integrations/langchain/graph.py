"""A hand-built LangGraph `StateGraph`: a tool, a way to call the model, and a way to report a compaction."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any
from uuid import uuid4

from langchain_core.messages import (
    BaseMessage,
    MessageLikeRepresentation,
    RemoveMessage,
    SystemMessage,
    convert_to_messages,
)
from langchain_core.runnables import Runnable
from langgraph.graph import add_messages

from ... import InvalidInput
from .base import Call, ThreadSearch
from .messages import as_summary, is_summary, state_messages
from .model_call import ModelInput, with_instructions
from .position import continued_from, update_for


class GraphHistorySearch(ThreadSearch):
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
        summary: str | Sequence[str] | None = None,
    ) -> dict[str, Any]:
        """Call the model with our instructions added, record the state and the response, and return the node's update.

        messages: what to send, if not just the state's messages: your system prompt and a trimmed list, say.
        summary: the text of a summary that the state keeps outside its messages.
        """
        call = self._before_call(state, messages, summary)
        request = self._with_instructions(self._with_recall(call))
        with ModelInput.watch(call.offered) as got:
            response = model.invoke(request)
        return self._after_call(call, got.messages, response)

    async def ainvoke(
        self,
        model: Runnable[Any, BaseMessage],
        state: object,
        messages: Sequence[MessageLikeRepresentation] | None = None,
        *,
        summary: str | Sequence[str] | None = None,
    ) -> dict[str, Any]:
        call = await asyncio.to_thread(self._before_call, state, messages, summary)
        request = self._with_instructions(await self._awith_recall(call))
        with ModelInput.watch(call.offered) as got:
            response = await model.ainvoke(request)
        return await asyncio.to_thread(self._after_call, call, got.messages, response)

    def compaction(self, state: object, update: Mapping[str, Any]) -> dict[str, Any]:
        """Pass the update of a node that trims or summarises through this, so that what it removes stays searchable.

        The state's messages are recorded first. Each message that the update adds is labelled as a summary.
        """
        held = state_messages(state, self._messages_key)
        changes = update.get(self._messages_key)
        if not changes:
            return dict(update)
        changes = _with_summaries_labelled(changes if isinstance(changes, list) else [changes], held)
        after = continued_from(state, held, self.search, self._chat_ids()[0])
        head = self._record(after, held).head_id or after
        kept: Any = add_messages(held, changes)  # type: ignore[arg-type]
        return {**update, self._messages_key: changes, **update_for(head, kept)}

    async def acompaction(self, state: object, update: Mapping[str, Any]) -> dict[str, Any]:
        return await asyncio.to_thread(self.compaction, state, update)

    def _before_call(
        self, state: object, messages: Sequence[MessageLikeRepresentation] | None, summary: str | Sequence[str] | None
    ) -> Call:
        held = state_messages(state, self._messages_key)
        after = continued_from(state, held, self.search, self._chat_ids()[0])
        return Call(after, held, held if messages is None else convert_to_messages(messages), summary)

    def _with_instructions(self, messages: list[BaseMessage]) -> list[BaseMessage]:
        first = messages[0] if messages else None
        # A summary changes, so the instructions go before it and stay in the cached prefix.
        if isinstance(first, SystemMessage) and not is_summary(first):
            return [with_instructions(first, self.search.instructions), *messages[1:]]
        return [with_instructions(None, self.search.instructions), *messages]

    def _after_call(self, call: Call, got: Sequence[BaseMessage], response: object) -> dict[str, Any]:
        if not isinstance(response, BaseMessage):
            raise InvalidInput(f"the model must return a message, not a {type(response).__name__}")
        response.id = response.id or str(uuid4())
        return {self._messages_key: [response], **self._finish(call, got, [response], record_response=True)}


def _with_summaries_labelled(changes: list[Any], held: Sequence[BaseMessage]) -> list[BaseMessage]:
    known = {message.id for message in held}
    return [
        message if isinstance(message, RemoveMessage) or message.id in known else as_summary(message)
        for message in convert_to_messages(changes)
    ]
