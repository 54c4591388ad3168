"""Records one list in one transaction: its messages, its summaries' places and the model's view."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from ..chat.messages import SUMMARY, Id, Message
from ..chat.scope import Scope
from ..chat.turn import Turn
from ..stores import codec
from ..stores.chat import Chat
from ..stores.tree import ROOT
from .comparison import Comparison
from .differences import Differences, find_differences
from .entries import Entry
from .matching import match
from .placement import parent_of_new
from .reading import NEARBY
from .view import scope_of
from .writer import Writer

logger = logging.getLogger("history_search")


@dataclass(frozen=True, slots=True)
class Request:
    """One call of `track`."""

    chat_id: Id
    entries: Sequence[Entry]
    view: Sequence[Message] | None
    """What the model gets, if that is not all of the entries."""
    after: Id | None
    is_partial: bool
    """The list is only the end of what the host holds."""
    now: datetime


def record(chat: Chat, request: Request, *, is_retry: bool) -> tuple[Turn, int]:
    """Make the list the chat's current branch. Return its turn, and how many messages were new."""
    comparison = Comparison(chat, request.entries, _named_message(chat, request.after))
    reading = match(comparison)
    parent = parent_of_new(comparison, reading)
    if request.is_partial and min(reading.places, default=NEARBY) >= NEARBY:
        return Turn(request.chat_id, scope=Scope()), 0
    is_fresh_start = parent == ROOT
    if is_fresh_start and chat.last_seq and request.entries:
        _warn_of_fresh_start(request.chat_id)

    differences = find_differences(comparison, reading, parent)
    writer = Writer(comparison)
    writer.rewrite(parent, differences)
    known_end = writer.head
    new = [at for at in comparison.messages_after(reading.end) if at not in differences.places]
    backlog = _backlog(request.entries, new) if is_fresh_start else []
    for at in new:
        writer.add(at, None if at in backlog else request.now)
    added = writer.save()
    head = writer.head

    has_summary = any(message.role == SUMMARY for message in request.view or ()) or any(comparison.is_summary)
    if head == ROOT:
        return Turn(request.chat_id, scope=Scope(unrecorded=has_summary)), 0
    _link_summaries(comparison, writer.places, differences, reading.end, known_end)
    scope = scope_of(comparison, writer.places, differences.clocks, request.view, head)
    if _lacks_its_start(comparison, differences, parent, scope):
        chat.mark_unrecorded(head)
    scope = replace(scope, unrecorded=chat.is_unrecorded(head))

    # A retry comes late. If the chat has gone on meanwhile, it must not be taken back to this turn.
    if not is_retry or chat.updated_at < request.now.timestamp():
        chat.move_head(head)
        if scope != chat.scope(head):
            chat.add_view(head, scope)
    if request.entries and (sent_at := request.entries[-1].message.created_at):
        chat.date_change(sent_at)
    if has_summary and not scope.hidden_count():
        scope = replace(scope, unrecorded=True)
    return Turn(request.chat_id, comparison.message(head).id, scope), added


def _named_message(chat: Chat, after: Id | None) -> int | None:
    """The message that `after=` names. An id that the chat lacks is ignored: the chat may have been forgotten since."""
    found = chat.find([codec.id_column(after, "after=")]) if after is not None else {}
    seq = next(iter(found.values()), None)
    if seq is None or not chat.is_unrecorded(seq):
        return seq
    # Loading a chat's old messages later copies its branch, and the host still names the original.
    id, _, digest = chat.headers([seq])[seq]
    host_id = codec.host_id_of(codec.from_column(id))
    versions = chat.headers(chat.find_versions(host_id) if host_id else [])
    copies = [copy for copy, (_, _, other) in versions.items() if other == digest]
    return max((copy for copy in copies if not chat.is_unrecorded(copy)), default=seq)


def _backlog(entries: Sequence[Entry], new: list[int]) -> set[int]:
    """Of a list seen for the first time, what was said at an unknown time: all but a lone turn or a last prompt."""
    answers = [at for at in new if not entries[at].is_prompt]
    if not any(entries[at].is_prompt for at in new if answers and at > answers[0]):
        return set()
    return {at for at in new if at <= answers[-1]}


def _link_summaries(
    comparison: Comparison, places: dict[int, int], differences: Differences, end: int, known_end: int
) -> None:
    """Note the last message that each summary stands for, so that a list with nothing else can be placed."""
    chat, entries = comparison.chat, comparison.entries
    for summary in comparison.summaries + differences.summaries:
        if summary > end:
            through = max([known_end, *(seq for at, seq in places.items() if at < summary)])
        else:
            through = _before_the_tail(comparison, places, summary, end, known_end)
        linked = [summary]
        # An answer that comes with a summary, and not before it, may be the host's fixed acknowledgement.
        if end < summary < len(entries) - 1 and entries[summary + 1].message.role == "assistant":
            linked.append(summary + 1)
        if through != ROOT and through not in comparison.links(summary):
            for at in linked:
                chat.add_summary(entries[at].digest_with_id, through)


def _before_the_tail(comparison: Comparison, places: dict[int, int], summary: int, end: int, known_end: int) -> int:
    """The message before the first one after the summary that is not a prompt kept without its answer."""
    tree = comparison.tree
    for at in sorted(at for at in places if summary < at <= end):
        follower = places.get(at + 1)
        is_followed = places[at] == known_end or (follower is not None and tree.parent(follower) == places[at])
        if is_followed or not comparison.entries[at].is_prompt:
            return tree.parent(places[at])
    return known_end


def _lacks_its_start(comparison: Comparison, differences: Differences, parent: int, scope: Scope) -> bool:
    """Whether the branch that was just written begins after messages that only a summary stands for."""
    first = min(comparison.summaries, default=None)
    opens_with_summary = first is not None and all(entry.is_prompt for entry in comparison.entries[:first])
    if parent == ROOT:
        return opens_with_summary and (first == 0 or not scope.hidden_count())
    was_filled_in = comparison.tree.ancestor(parent, 1) in differences.inserted and not opens_with_summary
    return comparison.chat.is_unrecorded(parent) and not was_filled_in


def _warn_of_fresh_start(chat_id: Id) -> None:
    logger.warning(
        "Chat %r: the list shares nothing with what was recorded, so it is a fresh start and the earlier messages "
        "are not searched. If it goes on from them, say so: track(..., summary=text) or track(..., after=head_id). "
        "In a framework, label the summary as its page of the manual says.",
        str(chat_id),
    )
