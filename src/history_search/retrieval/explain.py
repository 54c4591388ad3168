"""Why a message was or was not found. For the app's developer alone: it shows text that the model must not see."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Literal, NamedTuple, TypeAlias

from .. import engine
from ..chat.history import History, header_of, searched
from ..chat.messages import FORGOTTEN, Id, Message
from ..chat.readable import message_text
from ..chat.scope import GAP_REASONS
from .hidden import printable
from .requests import Request, Search
from .results import Findings, Matches, SearchResult

State: TypeAlias = Literal["hidden", "visible", "abandoned"]

_SNIPPET_CHARS = 100
_STATES = {
    "hidden": "Hidden from the model, and so searched",
    "visible": "Visible to the model, and so not searched",
    "abandoned": "Abandoned: on another branch, and so not searched",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class ExplainedMessage:
    """A stored message that matches. If the model sees only a part of it, each side that matches is one of these."""

    message_id: Id
    role: str
    state: State
    position: int | None
    """Its place on the branch, counted from 1. None if it is abandoned."""
    rank: int | None
    """Its place among the hits of all pages, counted from 1. None if no page shows it."""
    words: tuple[str, ...]
    """Those of the query that it holds."""
    snippet: str
    note: str
    """For a hidden one: "hit", "neighbour" or "lead" if the reply quotes it, or else why it has no rank."""

    def __str__(self) -> str:
        fields = (
            self.rank and f"rank {self.rank}",
            self.position and f"message {self.position}",
            f"id {self.message_id}",
            self.role,
            self.note,
            self.words and f"holds: {', '.join(self.words)}",
        )
        return f"{_one_line(' · '.join(field for field in fields if field))}\n> {self.snippet}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Explanation:
    """What `HistorySearch.explain` returns. `str()` of it is a report to read."""

    result: SearchResult
    """Just as `search` returns it."""
    words: tuple[str, ...]
    """Those of the query that count."""
    filters: tuple[str, ...]
    """Those that were applied, as in "from:user"."""
    missing: tuple[str, ...]
    """The words that the hidden part lacks."""
    matches: tuple[ExplainedMessage, ...]
    """The hidden ones by rank, then the visible ones, then the abandoned ones."""
    stored: int
    """How many messages the chat has, on any branch."""
    hidden: int
    gaps: Mapping[int, str]
    """By the position before which something was not recorded, the reason."""
    forgotten: tuple[int, ...]
    """Positions on the branch, counted from 1."""

    def __str__(self) -> str:
        facts = {
            "Words": ", ".join(self.words) or "none",
            "Filters": " ".join(self.filters),
            "Not in the hidden part": ", ".join(self.missing),
            "Status": f"{self.result.status}, {len(self.result.hits)} of {self.result.total} shown",
            "Messages": f"{self.stored} stored, {self.hidden} hidden",
            **{f"Gap before message {position}": reason for position, reason in self.gaps.items()},
            "Forgotten messages": ", ".join(map(str, self.forgotten)),
        }
        lines = [_one_line(f"{name}: {value}") for name, value in facts.items() if value]
        for state, title in _STATES.items():
            if matches := [str(match) for match in self.matches if match.state == state]:
                lines += ["", f"{title}: {len(matches)}", *matches]
        if self.words and not self.matches:
            lines += ["", "No stored message holds any of these words."]
        return "\n".join(lines)


class _Stored(NamedTuple):
    state: State
    position: int | None
    message: Message
    """With only the parts that are in that state."""


def explain(history: History, request: Request, findings: Findings, result: SearchResult) -> Explanation:
    """Set what a real search found beside all that the chat holds."""
    search = request if isinstance(request, Search) else Search()
    matches = findings if isinstance(findings, Matches) else None
    ranking = matches.ranking if matches else None
    query = ranking.query if ranking else search.query
    on_branch, abandoned = history.messages(range(history.length)), history.abandoned()
    stored = [*_by_state(history, on_branch), *(_Stored("abandoned", None, message) for message in abandoned)]

    # A term's pieces count only where the search fell back on them.
    pieces = [piece for term in query.terms if not ranking or term not in ranking.weights for piece in term.pieces]
    held = _terms_held(stored, [*query.terms, *pieces])
    ranks = {position + 1: rank for rank, position in enumerate(chain(*ranking.pages()), 1)} if ranking else {}
    explained = []
    for index, (state, position, message) in enumerate(stored):
        rank = ranks.get(position or 0) if state == "hidden" else None
        terms = held.get(index, [])
        if terms or rank:
            snippet = engine.few_words(message_text(message), dict.fromkeys(terms, 1.0), _SNIPPET_CHARS)
            explained.append(
                ExplainedMessage(
                    message_id=message.id,
                    role=message.role,
                    state=state,
                    position=position,
                    rank=rank,
                    words=tuple(dict.fromkeys(term.label for term in terms if term.label)),
                    snippet=_one_line(snippet.text),
                    note=_note(matches, position, message, rank) if matches and state == "hidden" else "",
                )
            )
    explained.sort(key=lambda one: (list(_STATES).index(one.state), one.rank is None, one.rank or 0))
    return Explanation(
        result=result,
        words=tuple(term.label for term in query.terms if term.label),
        filters=tuple(_filters(search, matches)),
        missing=tuple(ranking.missing if ranking else ()),
        matches=tuple(explained),
        stored=len(on_branch) + len(abandoned),
        hidden=history.scope.hidden_count(),
        gaps={position + 1: GAP_REASONS.get(reason, reason) for position, reason in history.gaps()},
        forgotten=tuple(position + 1 for position, message in on_branch.items() if message.role == FORGOTTEN),
    )


def _by_state(history: History, on_branch: Mapping[int, Message]) -> Iterator[_Stored]:
    scope = history.scope
    for position, message in on_branch.items():
        if not scope.hides(position):
            yield _Stored("visible", position + 1, message)
            continue
        yield _Stored("hidden", position + 1, scope.hidden_part(position, message))
        if seen := scope.kept.get(position):
            parts = [part for at, part in enumerate(message.parts) if at in seen]
            yield _Stored("visible", position + 1, replace(message, parts=tuple(parts)))


def _terms_held(stored: Sequence[_Stored], terms: Sequence[engine.Term]) -> dict[int, list[engine.Term]]:
    """By index into `stored`, found by the search's own scan."""
    terms = [replace(term, pieces=()) for term in terms]
    found = engine.Scan(engine.prepare(enumerate(searched(one.message) for one in stored)), terms)
    return {
        index: [term for term in terms if found.qualities[term][number]] for number, index in enumerate(found.positions)
    }


def _note(matches: Matches, position: int | None, message: Message, rank: int | None) -> str:
    quoted = {"hit": matches.hits, "neighbour": chain(*matches.neighbours.values()), "lead": matches.leads}
    for kind, quotes in quoted.items():
        if any(quote.number == position for quote in quotes):
            return kind
    if rank:
        return ""
    # All of it must pass: of a message that a tool's name narrows, the words may well be in the other parts.
    header, filters = header_of(message), matches.filters
    passes = header and filters.passes(header) and filters.their_parts(message) == message
    return "a copy takes its slot" if passes else "left out by a filter"


def _filters(search: Search, matches: Matches | None) -> Iterator[str]:
    unknown = matches.filters.unknown if matches else []
    yield from (f"from:{sender}" for sender in search.senders if sender not in unknown)
    values = {"after": search.after, "before": search.before, "sort": search.order, "page": search.page}
    yield from (f"{name}:{value}" for name, value in values.items() if value)


def _one_line(text: str) -> str:
    return " ".join(printable(text).split())
