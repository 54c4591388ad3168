"""What the model got of the messages that the host holds, and which of the others the app has vouched for."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from ..chat.identity import part_keys
from ..chat.messages import SUMMARY
from ..stores.turns import Slot
from .items import ANSWER, PROMPT, Item, Listing
from .lineup import NEAR, keys, near_ends, same, stretches, versions


def forms_of(listing: Listing, old: Sequence[Slot | None]) -> Sequence[Item | None]:
    """For each held message, the form in which the model gets it now or has just written it, or None.

    `old` has each one's slot in the earlier list.
    """
    held = listing.held
    if listing.wrote is not None:
        written = {item.digest for item in listing.wrote}
        forms: list[Item | None] = [None] * len(held)
        # Only after the last prompt: the same words further up are an older message.
        for at in reversed(range(len(held))):
            if held[at].kind == PROMPT:
                break
            if held[at].digest in written and not is_stored(old[at]):
                forms[at] = held[at]
        return forms
    if listing.sent is None:
        return held
    known = {}
    for at, slot in enumerate(old):
        if slot and slot.digest != held[at].digest:
            known[at] = held[at].digest
        elif slot and (slot.seq or not slot.seen):  # It was sent, or a request has passed it over.
            known[at] = slot.sent_digest or slot.digest
    return sent_forms(held, listing.sent, known)


def vouched(listing: Listing, old: Sequence[Slot | None], forms: Sequence[Item | None]) -> range:
    """The indexes of the held messages that may be stored though they are not sent."""
    held = listing.held
    if listing.vouches == "nothing":
        return range(0)
    sent = [at for at, form in enumerate(forms) if form and held[at].kind != SUMMARY]
    if listing.vouches == "all":
        # Between requests, the newest ones wait for the next: a hook may yet mask them.
        return range(len(held) if listing.wrote is None else max(sent, default=0))
    stop = _start_of_window(held, sent)
    has_unknown = len(listing.sent or ()) > sum(form is not None for form in forms)
    for item, slot, form in zip(held[:stop], old, forms, strict=False):
        # A request's unknown message may be the mask of one that the host has just changed.
        if has_unknown and not form and slot and slot.digest != item.digest:
            return range(0)
        # What looks like the first exchange in a new form may be a later message, masked.
        if form and form.digest not in ((slot.digest, slot.sent_digest) if slot else (item.digest,)):
            return range(0)
    # A hook may have joined the window's first message with those before it, and masked them.
    if stop < len(held) and (form := forms[stop]) and form.digest != held[stop].digest:
        while stop and held[stop - 1].message.role == form.message.role:
            stop -= 1
    return range(stop)


def is_stored(slot: Slot | None) -> bool:
    return slot is not None and slot.seq > 0


def _start_of_window(held: Sequence[Item], sent: Sequence[int]) -> int:
    """The index of the first sent message after those that are left out. The first exchange may stand before them."""
    first = sent[0] if sent else len(held)
    if any(item.kind != SUMMARY for item in held[:first]):
        return first
    for before, after in pairwise(sent):
        if after > before + 1:
            is_first_exchange = sum(item.kind == PROMPT for item in held[: before + 1]) <= 1
            has_answer = any(item.kind == ANSWER for item in held[before + 1 : after])
            return after if is_first_exchange and has_answer else 0
    return 0


def sent_forms(held: Sequence[Item], sent: Sequence[Item], known: Mapping[int, int]) -> list[Item | None]:
    """For each held message, the form in which it is sent, or None.

    `known` has, by its index, the digest in which each message that was sent before was last sent.
    """
    held_ids = {item.host_id for item in held}
    sent_digests = {item.digest for item in sent}
    # A hook that builds a message anew gives it another id, which says nothing.
    listed = [item if item.host_id in held_ids else replace(item, host_id="") for item in sent]
    expected = list(held)
    for at, digest in known.items():
        if digest != held[at].digest and digest in sent_digests:
            expected[at] = replace(held[at], digest=digest)
    places = same(*keys(expected, listed), _RequestCosts())

    forms: list[Item | None] = [None] * len(held)
    for old, new in list(stretches(places, len(held))):
        if not old or not new:
            continue
        near = near_ends(old, NEAR + len(new))
        # A hook may join messages. Each whose parts are all there is sent as it is.
        parts = {key for at in new for key in part_keys(sent[at].message)}
        for at in near:
            if held[at].kind != SUMMARY and parts.issuperset(part_keys(held[at].message) or [None]):
                forms[at] = held[at]
        pairs = versions(
            {at: held[at].message for at in near},
            {at: listed[at] for at in new},
            {at: held[at].host_id for at in near},
            # At either end, what a request holds in a message's place may as well be a summary or a note of the hook's.
            by_place=old.start > 0 and old.stop < len(held),
            arriving={at for at in near if at not in known and forms[at] is None},
        )
        for at, place in pairs.items():
            places[at] = place
    for at, paired in enumerate(places):
        if paired is not None:
            own = forms[paired]
            forms[paired] = sent[at] if own is None else replace(own, index=sent[at].index)
    return forms


class _RequestCosts:
    """A request may lack any of the held messages, but it nearly always has the newest."""

    def between(self, old: range, new: range) -> float:
        return self._cost(old, new, 0.5) if old.start else 0.1 * bool(new)  # A window is more usual than a hole.

    def after(self, old: range, new: range) -> float:
        return self._cost(old, new, 0.6)

    def _cost(self, old: range, new: range, left_out: float) -> float:
        tie_break = 0.001 * len(old) / (len(old) + 1)  # Of equal messages, it has the latest.
        return left_out * (len(old) > len(new)) + 0.1 * bool(new) + tie_break
