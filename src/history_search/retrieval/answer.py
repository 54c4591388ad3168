"""A query and one reading of a branch → the result: hits for words, or a page for a handle."""

import re

from .. import engine
from ..chat.history import History
from ..chat.messages import Message
from ..chat.readable import message_text
from ..tool import reply
from ..tool.reply import Quote
from ..tool.wording import Wording
from .results import Hit, SearchResult, Status

PAGE_CHARS = 3_000
"""Of one message, when reading on."""

_NEIGHBOUR_CHARS = 600
_LEAST_ROOM = 30
"""With less left beside a snippet, the start of the next message would say nothing."""

_HANDLE = re.compile(r"read: ?([0-9]{1,18})(?::([0-9]{1,18}))?", re.IGNORECASE)


def parse_handle(query: str) -> tuple[int, int] | None:
    """The position and page, both from 1, if the query is a handle. Models like to put quotes around it."""
    match = _HANDLE.fullmatch(query.strip().strip("`'\""))
    return (int(match[1]), int(match[2] or 1)) if match else None


def search(
    history: History, corpus: engine.Corpus, query: engine.Query, wording: Wording, limit: int, snippet_chars: int
) -> SearchResult:
    ranking = engine.rank(corpus, query, limit)
    if not ranking.positions:
        return SearchResult(status=Status.NO_MATCH, text=reply.no_match(wording, ranking.missing, query.was_cut))
    messages = _hidden(history, ranking.positions)
    quotes = {}
    for position in ranking.positions:
        text = _text(messages[position])
        snippet = engine.snippet(text, ranking.weights, snippet_chars)
        page = _page_of(text, snippet.anchor)
        quotes[position] = Quote(position + 1, messages[position], snippet.text, page)
    room = {at + 1: snippet_chars - len(quote.text) for at, quote in quotes.items()}
    following = {}
    for position, message in _hidden(history, [at for at in room if room[at] >= _LEAST_ROOM]).items():
        start = engine.snippet(_text(message), {}, room[position]).text
        already_shown = position in quotes and quotes[position].text.startswith(start.rstrip("…"))
        if start and not already_shown:
            following[position - 1] = Quote(position + 1, message, start)
    pairs = [(quote, following.get(position)) for position, quote in quotes.items()]
    text = reply.found(wording, pairs, ranking.total, ranking.missing, query.was_cut)
    return SearchResult(status=Status.FOUND, text=text, hits=tuple(map(_hit, quotes.values())), total=ranking.total)


def read(history: History, number: int, page: int, wording: Wording) -> SearchResult:
    position = number - 1
    messages = _hidden(history, [position - 1, position, position + 1])
    texts = {at: text for at, message in messages.items() if (text := _text(message))}
    text = texts.get(position, "")
    pages = -(-len(text) // PAGE_CHARS)
    if not 1 <= page <= pages:
        return SearchResult(status=Status.NO_MATCH, text=reply.notice(wording.no_message))
    main = Quote(number, messages[position], text[_page_start(text, page) : _page_start(text, page + 1)], page)
    before = after = None
    if page == 1 and position - 1 in texts:
        before = Quote(number - 1, messages[position - 1], engine.ending(texts[position - 1], _NEIGHBOUR_CHARS))
    if page in (1, pages) and position + 1 in texts:
        after = Quote(
            number + 1, messages[position + 1], engine.snippet(texts[position + 1], {}, _NEIGHBOUR_CHARS).text
        )
    return SearchResult(
        status=Status.FOUND, text=reply.page(wording, before, main, after, pages), hits=(_hit(main),), total=1
    )


def _hidden(history: History, positions: list[int]) -> dict[int, Message]:
    messages = history.messages(filter(history.scope.hides, positions))
    return {position: history.scope.hidden_part(position, message) for position, message in messages.items()}


def _text(message: Message) -> str:
    return reply.printable(message_text(message)).strip()


def _page_start(text: str, page: int) -> int:
    """Pages break between words, near a multiple of their size."""
    at = (page - 1) * PAGE_CHARS
    if not 0 < at < len(text):
        return min(at, len(text))
    return (text.rfind("\n", at - 200, at) + 1) or (text.rfind(" ", at - 200, at) + 1) or at


def _page_of(text: str, offset: int) -> int:
    page = offset // PAGE_CHARS + 1
    return page + (offset >= _page_start(text, page + 1))


def _hit(quote: Quote) -> Hit:
    message = quote.message
    return Hit(
        message_id=message.id,
        position=quote.position,
        role=message.role,
        author=message.author,
        created_at=message.created_at,
        snippet=quote.text,
    )
