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
from .differences import find_differences
from .entries import Entry
from .matching import match
from .placement import parent_of_new
from .reading import NEARBY
from .summary_places import lacks_its_start, link_summaries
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
    begins_with_known = min(reading.places, default=NEARBY) < NEARBY
    if request.is_partial and not begins_with_known:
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
    link_summaries(comparison, writer.places, differences, reading.end, known_end)
    scope = scope_of(comparison, writer.places, differences.clocks, request.view, head)
    if lacks_its_start(comparison, differences, parent, scope):
        chat.mark_unrecorded(head)
    scope = replace(scope, unrecorded=chat.is_unrecorded(head))

    # A retry comes late. If the chat has gone on meanwhile, it must not be taken back to this turn.
    if not is_retry or chat.updated_at < request.now.timestamp():
        chat.move_head(head)
        if scope != chat.scope(head):
            chat.add_view(head, scope)
    if request.entries and (sent_at := request.entries[-1].message.created_at):
        chat.date_change(sent_at)
    if has_summary and not scope.hidden_count():  # Whatever it stands for, the model must not hear "not compacted".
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
    if not answers:
        return set()
    has_a_second_turn = any(entries[at].is_prompt for at in new if at > answers[0])
    return {at for at in new if at <= answers[-1]} if has_a_second_turn else set()


def _warn_of_fresh_start(chat_id: Id) -> None:
    logger.warning(
        "Chat %r: the list shares nothing with what was recorded, so it is a fresh start and the earlier messages "
        "are not searched. If it goes on from them, say so: track(..., summary=text) or track(..., after=head_id). "
        "In a framework, label the summary as its page of the manual says.",
        str(chat_id),
    )
