"""One call of the tool, from the query's text to the reply. It is logged and traced, and never raises."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from .._util.failures import without_chat_text
from .._util.threads import run_in_thread
from .._util.tracing import span
from ..chat.own import drop_replies
from ..chat.turn import Turn
from ..retrieval.findings import Findings, Matches, Quote
from ..retrieval.results import Hit, SearchResult, Status
from ..retrieval.retriever import Retriever
from . import reply, syntax
from .wording import Wording

logger = logging.getLogger("history_search")


@dataclass(frozen=True, slots=True)
class Responder:
    retriever: Retriever
    wording: Wording

    def search(self, turn: Turn, text: str) -> SearchResult:
        query = syntax.parse(text)
        findings = _observed("search", turn, partial(self.retriever.answer, turn, query.request))
        return SearchResult(
            status=findings.status,
            text=reply.reply(self.wording, query, findings),
            hits=tuple(map(_hit, findings.hits)),
            total=findings.total,
        )

    async def asearch(self, turn: Turn, text: str) -> SearchResult:
        return await run_in_thread(partial(self.search, turn, text), may_wait_for_loop=self.retriever.calls_the_app)

    def recall(self, turn: Turn, prompt: str) -> str | None:
        if not _may_recall(turn, prompt):
            return None
        findings = _observed("recall", turn, partial(self.retriever.recall, turn, drop_replies(prompt)))
        return reply.recalled(self.wording, findings.content) if isinstance(findings.content, Matches) else None

    async def arecall(self, turn: Turn, prompt: str) -> str | None:
        if not _may_recall(turn, prompt):
            return None
        return await run_in_thread(partial(self.recall, turn, prompt), may_wait_for_loop=self.retriever.calls_the_app)


def _may_recall(turn: Turn, prompt: object) -> bool:
    """If recording has just failed, the store is down, and the turn must not wait for it a second time."""
    return turn.retry is None and isinstance(prompt, str)


def _observed(action: str, turn: Turn, retrieve: Callable[[], Findings]) -> Findings:
    """Leaves one span and one log record, with counts and neither chat text nor the query."""
    started, level, cause = time.perf_counter(), logging.INFO, ""
    with span(action) as attributes:
        try:
            findings = retrieve()
        except Exception as error:
            findings = Findings(Status.UNAVAILABLE)
            level, cause = logging.ERROR, f": {without_chat_text(error)}"
            attributes["error"] = type(error).__name__
        status, hits, total = findings.status.value, len(findings.hits), findings.total
        attributes.update(status=status, hits=hits, total=total)
        seconds = time.perf_counter() - started
        facts = {"chat_id": str(turn.chat_id), "status": status, "hits": hits, "total": total, "seconds": seconds}
        logger.log(
            level,
            "%s of chat %r: %s, %d of %d in %.1f ms%s",
            *(action.capitalize(), turn.chat_id, status, hits, total, seconds * 1000, cause),
            extra={"history_search": facts},
        )
    return findings


def _hit(quote: Quote) -> Hit:
    message = quote.message
    return Hit(
        message_id=message.id,
        position=quote.number,
        role=message.role,
        author=message.author,
        created_at=message.created_at,
        snippet=quote.text,
    )
