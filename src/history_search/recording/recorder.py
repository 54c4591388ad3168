"""From a host's list to a recorded turn: the transaction, the token, emptied chats and failed writes."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache

from .._util.tracing import span
from ..chat.messages import SUMMARY, Id, Message
from ..chat.scope import LAST_TURN, Scope, Token, Turn
from ..errors import HistorySearchError, StoreUnavailable
from ..formats.compaction import last_cut
from ..stores import Store, codec, links, turns
from ..stores.chat import Chat
from ..stores.turns import RecordedTurn, Slot, TurnRow
from . import choice, outage
from .comparison import Comparison
from .items import PROMPT, Item, Listing
from .writer import Writer

logger = logging.getLogger("history_search")

_PARTIAL_START = 8
"""A list that is only the end of the host's continues the record if one of its first so many messages is known."""

_ERASE_SECONDS = 0.2
"""How long a turn waits for readers that keep erased text in a SQLite file's bytes. Then it only warns."""


@dataclass(frozen=True, slots=True)
class Recorded:
    turn: Turn
    slots: Sequence[Slot] = ()
    """One for each message of the list, or none if nothing was stored."""
    forms: Sequence[Item | None] = ()
    added: Sequence[int] = ()
    """The indexes of the messages that are new."""
    hidden: int = 0


def record(
    open_store: Callable[[], Store] | None,
    chat_id: Id,
    listing: Listing,
    token: Id | None,
    *,
    parents: Sequence[Id] = (),
    is_partial: bool = False,
) -> Recorded:
    """Record the list. With no store, which means an app's own source, only note what the model gets."""
    if open_store is None:
        view = listing.held if listing.sent is None else listing.sent
        return Recorded(unrecorded_turn(chat_id, [item.message for item in view]))

    def write() -> Recorded:
        store = open_store()
        with span("record") as counts, store._chat(chat_id, write=True) as chat:
            recorded = _record(chat, listing, token, is_partial=is_partial)
            for parent in parents:
                links.link(chat, parent)
            counts.update(messages=len(listing.held), added=len(recorded.added), hidden=recorded.hidden)
        if chat.erased:
            try:
                store._erase_traces(chat.erased, _ERASE_SECONDS)
            except StoreUnavailable as error:
                logger.warning("Chat %r: %s", chat_id, error)
        return replace(recorded, turn=replace(recorded.turn, chat_id=chat_id))

    try:
        return write()
    except HistorySearchError as error:
        logger.warning("Chat %r is not recorded for now: %s", chat_id, error)
        return Recorded(Turn(chat_id, _marked_missed(token, listing), retry=cache(lambda: write().turn)))


def _marked_missed(given: Id | None, listing: Listing) -> str:
    token = Token.parse(given)
    is_lone_prompt = [item.kind for item in listing.held] == [PROMPT]
    if token.began_empty and is_lone_prompt and token.name != LAST_TURN:
        token = token._replace(name=None)  # The history was not refilled, whatever summary a later list may have.
    return str(token._replace(missed=outage.extended(token.missed, listing)))


def unrecorded_turn(chat_id: Id, view: Sequence[Message]) -> Turn:
    """For an app's own source. A provider that has compacted shows its model nothing from before that."""
    return Turn(chat_id, view=view[last_cut((message.role, message.author) for message in view) :])


def recalls(open_store: Callable[[], Store], chat_id: Id, seqs: Iterable[int]) -> dict[int, str]:
    """For each of these prompts that recall spoke for, the token of the turn in which it did."""
    with open_store()._chat(chat_id) as chat:
        return chat.recalls(seqs)


def note_recall(open_store: Callable[[], Store], chat_id: Id, seq: int, token: str) -> None:
    _note(open_store, chat_id, lambda chat: chat.add_recall(seq, token))


def note_refusal(open_store: Callable[[], Store], chat_id: Id, reason: str) -> None:
    """Note that the chat is not recorded, and why, for `status`. That is all that is stored of it."""
    _note(open_store, chat_id, lambda chat: chat.add_gap(chat.head, reason))


def _note(open_store: Callable[[], Store], chat_id: Id, write: Callable[[Chat], None]) -> None:
    try:
        with open_store()._chat(chat_id, write=True) as chat:
            write(chat)
    except HistorySearchError as error:
        logger.warning("Chat %r is not recorded for now: %s", chat_id, error)


def _record(chat: Chat, listing: Listing, given: Id | None, *, is_partial: bool) -> Recorded:
    token, last_row = Token.parse(given), chat.last_turn_on(chat.head)
    name = token.name
    if not listing.held:
        if name == LAST_TURN and token.began_empty and last_row:
            _keep_marks(chat, last_row, token)
        if given is None:  # A new chat, under an id that may have been used before.
            return Recorded(Turn(chat.key, str(Token(began_empty=True)), Scope()))
        return Recorded(Turn(chat.key, given))
    if name == LAST_TURN and last_row and (kept := Token.parse(last_row.token)).began_empty:
        token = token._replace(began_empty=True, erases=token.erases or kept.erases)
    listing = replace(listing, missed=token.missed)
    comparison = choice.compare(chat, listing, name, last_row)
    continues = any(place is not None for place in comparison.pairing.places[:_PARTIAL_START])
    if is_partial and (token.began_empty or not continues):
        return Recorded(Turn(chat.key, None, Scope()))

    if token.began_empty and not _is_refill(comparison):
        if token.erases:
            links.delete_family(chat, keep_lock=True)
            last_row = None
        comparison = choice.afresh(chat, listing)
    elif comparison.is_fresh_start and chat.last_seq:
        _warn_of_fresh_start(chat)
    if _may_have_skipped(comparison, has_room_for_token=name != LAST_TURN):
        comparison.gap = "outage"

    base = comparison.earlier.turn
    # A cancelled or retried write may come after a later turn's. It must not take the chat back.
    follows_last = name is not None and base.row is not None and base.row == last_row
    is_late = last_row is not None and last_row.started > listing.started and not follows_last
    is_exact = comparison.pairing.has_ids or (comparison.earlier.is_named and token.missed is None)
    writer = Writer(chat, comparison, may_erase=is_exact and base.slots is not None and not is_late)
    turn = writer.write()
    row = _save(chat, turn, base, last_row, listing, is_late=is_late, takes_token=writer.is_load)

    hidden, scope = turn.scope.hidden_count(), None
    if not hidden and any(item.message.role == SUMMARY for item in listing.sent or listing.held):
        scope = Scope(unrecorded=True)  # Whatever it stands for, the model must not hear "not compacted".
    head_id = codec.from_column(row.token or "")
    return Recorded(Turn(chat.key, head_id, scope), turn.slots or (), writer.forms, writer.added, hidden)


def _keep_marks(chat: Chat, last_row: TurnRow, token: Token) -> None:
    """For a host with no room for a token: repeat the last turn, with nothing hidden and these marks in its token."""
    last = chat.turn(last_row, with_slots=True)
    row = turns.to_row(replace(last, scope=Scope()), last, chat.next_turn_number())
    marked = token._replace(name=f"@{row.number}", missed=None)
    chat.add_turn(row._replace(token=str(marked), started=last_row.started))


def _is_refill(comparison: Comparison) -> bool:
    """Whether a history was emptied only to be filled again: with a summary, or with its own start or end.

    A new chat may open with an old one's greeting and prompt, so other equal words don't count.
    """
    items, places = comparison.pairing.listing.held, comparison.pairing.places
    if comparison.is_fresh_start:
        return False
    if comparison.pairing.has_ids or any(item.message.role == SUMMARY for item in items):
        return True
    known = [place for place in (places[:-1] if items[-1].kind == PROMPT else places) if place is not None]
    return comparison.is_at_head and (known[:2] == [0, 1] or len(comparison.earlier.slots) - 1 in known)


def _may_have_skipped(comparison: Comparison, *, has_room_for_token: bool) -> bool:
    """Whether turns may have come and gone in an outage, though the earlier list seems to lack nothing."""
    pairing = comparison.pairing
    summaries = pairing.new_summaries
    if pairing.missed and (not pairing.is_placed or (summaries and not pairing.has_ids)):
        return True
    if pairing.outage.has_slid and not comparison.hidden:  # So what it still seems to hold was said again.
        return True
    if has_room_for_token or pairing.listing.compacted or comparison.is_fresh_start:
        return False
    # With no token to say so, the signs are unknown prompts before a new summary, or a list that shares nothing.
    if summaries:
        return any(slot is None and at not in summaries for at, slot in enumerate(pairing.old[: summaries[-1]]))
    return bool(comparison.hidden) and not pairing.known


def _save(
    chat: Chat,
    turn: RecordedTurn,
    base: RecordedTurn,
    last_row: TurnRow | None,
    listing: Listing,
    *,
    is_late: bool,
    takes_token: bool,
) -> TurnRow:
    """Store the turn, unless it is the chat's last one over again."""
    row = turns.to_row(turn, base, chat.next_turn_number())
    if (
        last_row
        and last_row.token
        and last_row.head == chat.head == turn.head
        and not Token.parse(last_row.token).has_marks
    ):
        is_retry = (row.stop, *row[-4:]) == (last_row.stop, *last_row[-4:])
        if is_retry or (base.row == last_row and replace(turn, row=last_row) == base):
            return last_row
    if takes_token and base.row and base.row.token:  # The host's token must lead to what was loaded.
        token = base.row.token
        chat.release_token(base.row)
    else:
        # The id keeps a token from naming another turn after the chat is forgotten and begun again.
        head_id = chat.headers([turn.head])[turn.head][0] if turn.head else ""
        token = codec.to_column(f"{codec.from_column(head_id)[-16:]}@{row.number}")
    row = row._replace(token=token, started=listing.started, is_late=int(is_late))
    chat.add_turn(row)
    if not is_late:
        chat.move_head(turn.head)
    if sent_at := listing.held[-1].message.created_at:
        chat.date_change(sent_at)
    return row


def _warn_of_fresh_start(chat: Chat) -> None:
    logger.warning(
        "Chat %r: the list shares nothing with what was recorded, so it is a fresh start and the earlier messages "
        "are not searched. If it goes on from them, say so: track(..., summary=text) or track(..., after=head_id).",
        codec.from_column(chat.key),
    )
