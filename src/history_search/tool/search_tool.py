"""The one tool, as an agent holds it for a turn. Each call is logged and traced, and none raises."""

import logging
import time
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from sys import getsizeof
from typing import Any, Literal, TypeAlias, TypeVar

from .._util.failures import without_chat_text
from .._util.threads import resolve, run_in_thread
from .._util.tracing import span
from ..chat.identity import drop_replies
from ..chat.messages import Id
from ..chat.scope import Turn
from ..errors import InvalidInput
from ..labels import TOOL_NAME
from ..retrieval import recall
from ..retrieval.requests import Request
from ..retrieval.results import Findings, SearchResult, Status
from ..retrieval.searcher import Searcher, state_of
from . import reply, syntax
from .arguments import query_text
from .wording import Wording

logger = logging.getLogger("history_search")

Kind: TypeAlias = Literal["search", "recall"]
OnSearch: TypeAlias = Callable[[Id, str, Kind, SearchResult], object]
"""Told of each search and recall: the chat's id, the query or prompt, which of the two it was, and the result."""

_R = TypeVar("_R")


class SearchTool:
    """`search_earlier_conversation`, bound to one chat and branch. Get one from `HistorySearch.tool` or `.track`.

    Call it, or await `acall`, with whatever arguments the model sent. It returns the reply and never raises.
    """

    name = TOOL_NAME

    def __init__(self, searcher: Searcher, wording: Wording, turn: Turn, on_search: OnSearch | None) -> None:
        self.description = wording.description
        self.parameters = parameters(wording)
        self.head_id = turn.head_id
        self._searcher, self._wording, self._turn, self._on_search = searcher, wording, turn, on_search

    def __call__(self, /, *args: object, **kwargs: object) -> str:
        return self._search(query_text(*args, **kwargs)).text

    async def acall(self, /, *args: object, **kwargs: object) -> str:
        result = await self._asearch(query_text(*args, **kwargs))
        return result.text

    def recall(self, prompt: str) -> str | None:
        """Quotes to add to the user's prompt, if the hidden part plainly bears on it; otherwise None.

        At most three hits and 1,500 characters. Call it once for a prompt, and add the text to that prompt's own
        message. Every later request that holds the prompt must hold the same bytes there, since providers bind signed
        reasoning and their caches to all that stands before. Show your user the prompt as it was typed.

        The prompt is read as plain words. This never raises: a store that is down gives None.
        """
        if not isinstance(prompt, str):
            return None
        prompt = drop_replies(prompt)
        # If recording has just failed, the store is down, and the turn must not wait for it a second time.
        findings = Findings(Status.UNAVAILABLE)
        if self._turn.retry is None:
            findings = self._observed("recall", recall.search_for(prompt))
        result = reply.recalled(self._wording, findings)
        self._report(prompt, "recall", result)
        return result.text or None

    async def arecall(self, prompt: str) -> str | None:
        return await self._in_thread(partial(self.recall, prompt))

    def definition(
        self, shape: Literal["openai", "responses", "anthropic", "bedrock", "bare"] = "openai", *, strict: bool = False
    ) -> dict[str, Any]:
        """The entry for a request's `tools`, in one provider's shape.

        "openai" is Chat Completions, "bedrock" is Converse, and "bare" is the function alone, as GigaChat takes it.

        With `strict`, the provider makes the model keep to the schema. OpenAI's `parse()` accepts no other tools.
        """
        schema = deepcopy(self.parameters)  # The caller may change it, say to add a cache marker.
        common: dict[str, Any] = {"name": self.name, "description": self.description}
        if strict:
            schema["additionalProperties"] = False
            common["strict"] = True
        bare = {**common, "parameters": schema}
        shapes: dict[str, dict[str, Any]] = {
            "openai": {"type": "function", "function": bare},
            "responses": {"type": "function", **bare, "strict": strict},
            "anthropic": {**common, "input_schema": schema},
            "bedrock": {"toolSpec": {**common, "inputSchema": {"json": schema}}},
            "bare": bare,
        }
        if shape not in shapes:
            raise InvalidInput(f"the shape must be one of {', '.join(shapes)}, not {shape!r}")
        return shapes[shape]

    def _search(self, text: str) -> SearchResult:
        query = syntax.parse(text)
        findings = self._observed("search", query.request)
        result = findings.result(reply.reply(self._wording, query, findings))
        self._report(text, "search", result)
        return result

    async def _asearch(self, text: str) -> SearchResult:
        return await self._in_thread(partial(self._search, text))

    def _recall_again(self, prompt: str) -> str | None:
        """What `recall` gave for this turn. It is asked on every later request, so it is cached, and not reported."""
        searcher, turn, prompt = self._searcher, self._turn, drop_replies(prompt)
        key, erasures = (str(turn.chat_id), f"recall of {turn.head_id}"), searcher.cache.erasures
        try:
            with searcher.opener(turn)() as history:
                asked = hash(prompt), state_of(history)
            cached_for, text = searcher.cache.get(*key) or (None, "")
            if cached_for != asked:
                text = reply.recalled(self._wording, searcher.answer(turn, recall.search_for(prompt))).text
                searcher.cache.put(*key, (asked, text), getsizeof(text), erasures=erasures)
        except Exception as error:
            logger.error("An earlier recall in chat %r cannot be repeated: %s", turn.chat_id, without_chat_text(error))
            return None
        return text or None

    async def _in_thread(self, work: Callable[[], _R]) -> _R:
        calls_the_app = (self._searcher.source, self._searcher.rerank, self._on_search)
        return await run_in_thread(work, may_wait_for_loop=any(one is not None for one in calls_the_app))

    def _observed(self, kind: Kind, request: Request) -> Findings:
        """Leaves one span and one log record, with counts and neither chat text nor the query."""
        started, level, remark = time.perf_counter(), logging.INFO, ""
        with span(kind) as attributes:
            try:
                findings = self._searcher.answer(self._turn, request)
            except Exception as error:
                findings = Findings(Status.UNAVAILABLE)
                level, remark = logging.ERROR, f": {without_chat_text(error)}"
                attributes["error"] = type(error).__name__
            if findings.unrecorded:
                remark = "; the chat has a gap: a part of it was not recorded"
            status, hits, total = findings.status.value, len(findings.hits), findings.total
            attributes.update(status=status, hits=hits, total=total)
            chat_id, seconds = self._turn.chat_id, time.perf_counter() - started
            facts = {"chat_id": str(chat_id), "kind": kind, "status": status, "hits": hits, "total": total}
            logger.log(
                level,
                "%s of chat %r: %s, %d of %d in %.1f ms%s",
                *(kind.capitalize(), chat_id, status, hits, total, seconds * 1000, remark),
                extra={"history_search": {**facts, "unrecorded": findings.unrecorded, "seconds": seconds}},
            )
        return findings

    def _report(self, query: str, kind: Kind, result: SearchResult) -> None:
        if self._on_search is None:
            return
        try:
            resolve(self._on_search(self._turn.chat_id, query, kind, result))
        except Exception as error:
            logger.warning("on_search= failed, and the search went on: %s", without_chat_text(error))


def parameters(wording: Wording) -> dict[str, Any]:
    """The JSON schema of the tool's arguments."""
    query = {"type": "string", "description": wording.parameter}
    return {"type": "object", "properties": {"query": query}, "required": ["query"]}
