"""`history-search search`"""

from dataclasses import dataclass

import click

from ..chat.messages import Branch, Id
from ..limits import MAX_RESULTS, MAX_SNIPPET_CHARS
from ..retrieval.results import Hit, Status
from . import ERROR
from .scope import keeping, scope_options, tail_length
from .terminal import as_typed, complain, echo_json, echo_reply

_EXIT_CODES = {Status.FOUND: 0, Status.NO_MATCH: 1, Status.NOT_COMPACTED: 1}


@dataclass(frozen=True)
class _OneBranch:
    only: Branch

    def branch(self, chat_id: Id, head_id: Id | None = None) -> Branch:
        return self.only


@click.command(short_help="Print what the model would get for a query.")
@click.argument("address", metavar="SOURCE")
@click.argument("words", metavar="QUERY", nargs=-1, type=as_typed, required=True)
@click.option("--chat", metavar="ID", help="The chat to search, if SOURCE holds several.")
@scope_options
@click.option("--json", "as_json", is_flag=True, help="Print the status and the hits as JSON.")
@click.option("--max-results", type=click.IntRange(1, MAX_RESULTS), default=5, metavar="N", help="Hits to show.")
@click.option(
    "--snippet-chars", type=click.IntRange(1, MAX_SNIPPET_CHARS), default=300, metavar="N", help="Length of a snippet."
)
@click.option("--lang", type=click.Choice(["en", "ru"]), default="en", help="The reply's language.")
@click.pass_context
def search(
    context: click.Context,
    address: str,
    words: tuple[str, ...],
    chat: str | None,
    keep_last: int | None,
    everything: bool,
    as_json: bool,
    max_results: int,
    snippet_chars: int,
    lang: str,
) -> None:
    """Print what the model would get for QUERY: words, filters such as from:user, or a handle such as read:12.

    SOURCE is a chat file, a SQLite file or a postgresql:// address. Nothing is written.
    The exit code is 0 if something was found, 1 if not, and 2 on an error.
    """
    from ..client import HistorySearch
    from ..files import open_source

    tail, query = tail_length(keep_last, everything), " ".join(words)
    source, chat = open_source(address, chat)
    if close := getattr(source, "close", None):
        context.call_on_close(close)
    scoped = source if tail is None else _OneBranch(keeping(source.branch(chat), tail))
    searcher = HistorySearch(scoped, max_results=max_results, snippet_chars=snippet_chars, language=lang, cache_bytes=0)
    result = searcher.search(chat, query)

    if as_json:
        echo_json({"status": result.status, "total": result.total, "hits": [_as_json(hit) for hit in result.hits]})
    elif result.status in _EXIT_CODES:
        echo_reply(result.text, query)
    if result.status is Status.NOT_COMPACTED:
        complain("nothing is hidden in this chat; --keep-last N hides all but its last N messages, --all searches all")
    elif result.status is Status.EMPTY_QUERY:
        complain("the query is empty; give a word or a number to look for")
    context.exit(_EXIT_CODES.get(result.status, ERROR))  # Why a store is unavailable has been logged.


def _as_json(hit: Hit) -> dict[str, object]:
    return {
        "message_id": str(hit.message_id),
        "position": hit.position,
        "role": hit.role,
        "author": hit.author,
        "created_at": hit.created_at and hit.created_at.isoformat(),
        "snippet": hit.snippet,
    }
