"""Searching a host that keeps its own originals, so that there is no second copy.

The host's history is raw: it holds what a hook masked, cut or dropped on the way to the model. So each request leaves
notes in the session's state, and only what they cover is searched. A part's note is under its digest:

    True     the model got or wrote it as it is
    False    it stands for a part that the model got earlier, so a history that holds it has lost the original
    a dict   the model "got" these parts, as JSON, in its place. It "is_late" if its first requests were not noted:
             then the model may have had more, and an app that vouches gets the original if that "is_shortened"
"""

from __future__ import annotations

import asyncio
import json
import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Mapping, MutableMapping, Sequence
from dataclasses import fields, replace
from functools import lru_cache
from hashlib import sha256
from itertools import pairwise
from typing import Any, TypeAlias

from .. import Attachment, Branch, HistorySearch, InvalidInput, Message, SearchTool, Source, Text, ToolCall, ToolResult
from ..host import SUMMARY, Id, Integration, Part, after_change, as_sent, is_own_tool, part_key, redacted, with_source

InPlace: TypeAlias = HistorySearch | Source | None
"""What such an integration takes as `search`."""

logger = logging.getLogger("history_search")

MASK_PREFIX = "history_search_masked_"
"""Release 1.1 noted only masks, under this and another digest. Such entries still hold, if they are among the notes."""

START, _LAST_RUN, _LAST_SEARCH, _RECALLED = "start", "last_run", "last_search", "recalled:"
"""The other notes: how the chat began, the last run's parts, the view of the last search, and each prompt's quotes."""

_DIGEST_CHARS = 12
"""48 bits: two parts of a chat of 100,000 share a digest in one such chat of 50,000."""

_COPIES = 4
"""In how many entries a `NoteLog` keeps a note. It is lost only if the app deletes them all between two runs."""

_NOT_SAID = ("system", "developer", SUMMARY)
_PART_TYPES = {kind.__name__: kind for kind in (Text, ToolCall, ToolResult, Attachment)}


class SessionHistory:
    """The source that reads the running agent's own session. Name it to choose a language, limits or a reranker.

    search = HistorySearch(SessionHistory(), language="ru")
    """

    def branch(self, chat_id: Id, head_id: Id | None, /) -> Branch:
        raise InvalidInput("SessionHistory can be searched only by its integration, while the agent runs")


def in_place(search: InPlace, **options: Any) -> Integration:
    """Refuse a store: a second copy would outlive the session that the app deletes or lets expire."""
    if search is None or isinstance(search, HistorySearch) or hasattr(search, "branch"):
        integration = Integration(SessionHistory() if search is None else search, **options)
        if integration.reads_own_source:
            return integration
    raise InvalidInput(
        "this framework keeps the originals itself, so no store is needed: leave `search` out, "
        'or pass HistorySearch(SessionHistory(), language="ru") for other settings'
    )


class NoteLog(dict[str, Any]):
    """The notes of a host that saves them in entries, each with a run or an event that the app may delete."""

    def __init__(self, entries: Iterable[Mapping[str, Any]]) -> None:
        self._copies: Counter[str] = Counter()
        for entry in entries:
            for key, note in entry.items():
                earlier = self._copies[key] if self.get(key) == note else 0
                self._copies[key] = earlier + (_COPIES if key in entry.get("own_texts", ()) else 1)
                self[key] = note
        self._saved = dict(self)

    def changes(self) -> dict[str, Any]:
        return {key: note for key, note in self.items() if self._saved.get(key) != note}

    def entry(self, said: Sequence[Message]) -> dict[str, Any]:
        """For the run in which this was said: the changes, the notes on its own parts, and those with too few copies.

        No later run copies the text of its own parts, so that goes when the run is deleted.
        """
        own = _digests(said)
        scarce = [key for key in self if len(key) == _DIGEST_CHARS and self._copies[key] < _COPIES]
        copies = {key: self[key] for key in [START, *own, *scarce] if key in self}
        return copies | self.changes() | {"own_texts": [key for key in own if isinstance(self.get(key), dict)]}


class InPlaceChat:
    """One run, or one step, of a chat that is read in place. Every list is of our own messages.

    notes: a JSON mapping that the host saves with the session, empty at first. It is changed in place.
    read_originals: gives the chat up to the last request, with nothing compacted. It is called for each search, on a
        worker thread if the search is awaited; if it is async, it is awaited on the caller's loop.
    """

    def __init__(
        self,
        integration: Integration,
        chat_id: Id,
        notes: MutableMapping[str, Any],
        read_originals: Callable[[], Sequence[Message] | Awaitable[Sequence[Message]]],
    ) -> None:
        if isinstance(integration.source, SessionHistory):
            integration = with_source(integration, self)
        self._integration, self._notes, self._read_originals = integration, notes, read_originals
        self._has_masks = any(key.startswith(MASK_PREFIX) for key in notes)
        recalled = {key.removeprefix(_RECALLED): text for key, text in notes.items() if key.startswith(_RECALLED)}
        self._chat = integration.chat(chat_id, recalled=recalled)
        self._view: list[str] = []
        self._vouched = self._is_resumed = False
        self.has_gap = False
        """Whether the originals lack something, such as the chat's start. `begin` sets it, and so may the caller."""

    @property
    def tool(self) -> SearchTool:
        return self._chat.tool

    # Noting what the model got and wrote

    def begin(self, originals: Sequence[Message]) -> None:
        """For a history that can shrink: call it as a run begins, with all that the host has and the new prompt."""
        digests = _digests(originals)
        for key in {key for key, note in self._notes.items() if isinstance(note, dict)}.difference(digests):
            del self._notes[key]  # What the host erased, we erase.
        goes_on = START in self._notes and len(originals) > 1 and any(key in self._notes for key in digests)
        self.has_gap = goes_on and self._notes[START] != digests[0]
        if run := self._notes.pop(_LAST_RUN, None):
            prompt, first, *rest = run
            following = [later for earlier, later in pairwise(digests) if earlier == prompt]
            self.has_gap |= first not in following and any(each in rest for each in following[-1:])
        self._notes[START] = digests[0] if digests and not self.has_gap else ""

    def request(self, held: Sequence[Message], sent: Sequence[Message], *, vouched: bool) -> dict[int, str]:
        """Call it at the last point before the model. The arguments and the result are those of `Chat.request`."""
        return self._note_recalled(self._chat.request(*self._note_request(held, sent, vouched)))

    async def arequest(self, held: Sequence[Message], sent: Sequence[Message], *, vouched: bool) -> dict[int, str]:
        return self._note_recalled(await self._chat.arequest(*self._note_request(held, sent, vouched)))

    def response(self, wrote: Sequence[Message]) -> None:
        """Call it with the response as the model gave it: a compaction may hide that before any request holds it."""
        digests = _digests(wrote)
        self._notes.update(dict.fromkeys(digests, True))
        if any(map(_is_searching, wrote)):
            self._notes[_LAST_SEARCH] = [self._vouched, [*self._view, *digests]]

    def saved_as(self, saved: Message, held: Message) -> None:
        """For a message that was known only in the form `held` while the run lasted, and that the host saves raw."""
        self._note_change(saved, self._got(held), set(), is_late=False)

    def end(self, prompt: Message, wrote: Sequence[Message]) -> None:
        """For a host that may fail to save the start of a run. The next `begin` then finds the gap."""
        if (asked := _digests([prompt])) and (said := _digests(wrote)):
            self._notes[_LAST_RUN] = [asked[-1], *said]

    def _note_request(
        self, held: Sequence[Message], sent: Sequence[Message], vouched: bool
    ) -> tuple[list[Message], list[Message]]:
        """Return the held messages that are sent, in that form; and all that the model sees."""
        digests = _digests(sent)
        view = set(digests)
        expected, known = self._expected(held)
        last_answer = max((at for at, message in enumerate(held) if message.role == "assistant"), default=-1)
        answered = known.union(range(last_answer))  # A hook's own summary must not pass for one of these, rewritten.
        forms: list[Message] = []
        enclosed: list[Part] = []
        for at, form in enumerate(as_sent(expected, sent, known=answered)):
            if form is None:
                continue
            forms.append(replace(form, id=held[at].id))
            is_late = at not in known and at <= last_answer  # The model may have had it before, in an unknown form.
            if form.parts != held[at].parts:
                enclosed += self._note_change(held[at], form, view, is_late=is_late)
            if is_late and {at - 1, at + 1} <= known:  # The app has overwritten what the model got here.
                self._notes.update(dict.fromkeys(view.intersection(_digests([held[at]])), False))
        self._view, self._vouched, self._is_resumed = [*digests, *map(digest, enclosed)], vouched, False
        self._notes.update({key: True for key in self._view if self._notes.get(key) is not False})
        return forms, [*sent, Message("", "enclosed", enclosed)]

    def _note_change(self, held: Message, sent: Message, view: set[str], *, is_late: bool) -> list[Part]:
        """`view` has the digests of the whole request. Return the texts that are sent with more around them."""
        held_digests = _digests([held])
        gone = [part for part in held.parts if (key := digest(part)) and key not in view]
        new = [part for part in sent.parts if (key := digest(part)) and key not in held_digests]
        enclosed: list[Part] = []
        if len(gone) == len(new):
            for old, now in zip(gone, new, strict=True):
                if isinstance(old, Text) and isinstance(now, Text) and old.text in now.text:  # As with a clock.
                    enclosed.append(old)
                else:
                    self._note_parts(replace(held, parts=(old,)), replace(held, parts=(now,)), is_late)
        elif gone and new:  # A hook joined or split the parts.
            self._note_parts(replace(held, parts=tuple(gone)), replace(held, parts=tuple(new)), is_late)
        return enclosed

    def _note_parts(self, held: Message, now: Message, is_late: bool) -> None:
        got = self._got(held)
        searchable = after_change(got, now) if got.parts else now
        first, *others = _digests([held])
        if _digests([searchable]) not in (_digests([got]), [first, *others]):
            is_late |= _is_late(self._notes.get(first))
            flags = {"is_late": is_late, "is_shortened": is_late and after_change(held, searchable) is held}
            self._notes[first] = {"got": _to_json(searchable.parts), **flags}
            self._notes.update({key: {"got": _to_json([]), **flags} for key in others})
        self._notes.update(dict.fromkeys(set(_digests([now])).difference(_digests([searchable])), False))

    def _note_recalled(self, texts: dict[int, str]) -> dict[int, str]:
        for key in [key for key in self._notes if key.startswith(_RECALLED)]:
            self._notes.pop(key, None)
        self._notes.update({_RECALLED + id: text for id, text in self._chat.recalled.items()})
        return texts

    # Searching

    def resume(self, held: Sequence[Message], *, vouched: bool = False) -> None:
        """Call it before a search that runs ahead of its run's first request, as one does after an approval.

        The view is that of the request that led to the call. Only if none was noted is it all of `held`.
        """
        sent, _ = self._expected(held)
        self._vouched, digests = self._notes.get(_LAST_SEARCH) or (vouched, _digests(sent))
        self._is_resumed = _LAST_SEARCH in self._notes
        view = set(digests)
        self._chat.observe(replace(it, parts=tuple(part for part in it.parts if digest(part) in view)) for it in sent)

    def branch(self, chat_id: Id, head_id: Id | None, /) -> Branch | Awaitable[Branch]:
        """This is the source that a `SessionHistory` stands for."""
        originals = self._read_originals()
        return self._await_branch(originals) if isinstance(originals, Awaitable) else self._as_branch(originals)

    async def _await_branch(self, originals: Awaitable[Sequence[Message]]) -> Branch:
        return await asyncio.to_thread(self._as_branch, await originals)

    def _as_branch(self, originals: Sequence[Message]) -> Branch:
        originals = [message for message in originals if message.role not in _NOT_SAID]
        if self._is_resumed:  # What follows the call is not hidden.
            calls = [at for at, message in enumerate(originals) if _is_searching(message)]
            originals = originals[: max(calls, default=len(originals))]
        search = self._integration.search
        vouched = self._vouched or search.search_unsent
        searchable, has_gap, has_unsent = [], self.has_gap, False
        for at, message in enumerate(originals):
            parts: list[Part] = []
            for part in message.parts:
                note = self._note_on(part)
                needs_vouching = note is None or (_is_late(note) and note["is_shortened"])
                parts += [part] if needs_vouching and vouched else _as_got(part, note)
                has_unsent |= not vouched and (note is None or _is_late(note))
                has_gap |= note is False
            searchable.append(replace(message, id=at, parts=tuple(parts)))
        if has_unsent:
            _warn_of_unsent(self._chat.id)
        messages = redacted(search, searchable, self._integration.redact)
        return Branch(messages, messages[-1].id if messages else None, unrecorded=has_gap or has_unsent)

    # Reading the notes

    def _expected(self, held: Sequence[Message]) -> tuple[list[Message], set[int]]:
        """Each message as the model got it, or else as it is; and the indexes of the former."""
        got = [self._got(message) for message in held]
        known = {at for at, message in enumerate(got) if message.parts}
        return [got[at] if at in known else message for at, message in enumerate(held)], known

    def _got(self, message: Message) -> Message:
        parts = [got for part in message.parts for got in _as_got(part, self._note_on(part))]
        return replace(message, parts=tuple(parts))

    def _note_on(self, part: Part) -> Any:
        key = digest(part)
        note = self._notes.get(key) if key else True
        return self._old_note_on(part) if note is None and self._has_masks else note

    def _old_note_on(self, part: Part) -> dict[str, Any] | None:
        """An entry of release 1.1 holds the masked value of one field."""
        field = {ToolCall: "arguments", ToolResult: "content"}.get(type(part), "text")
        if isinstance(part, Attachment) and part.text is None:
            field = "name"
        content = json.dumps([type(part).__name__, getattr(part, field)], default=str)
        entry = self._notes.get(MASK_PREFIX + sha256(content.encode()).hexdigest()[:32])
        return {"got": _to_json([replace(part, **{field: entry[0]})]), "is_late": False} if entry else None


@lru_cache(maxsize=1024)  # Once for each chat.
def _warn_of_unsent(chat_id: Id) -> None:
    logger.warning(
        "Chat %r holds messages that no noted request held, so they are not searched: a hook may have kept them from "
        "the model. If all that the host holds may be shown, use HistorySearch(SessionHistory(), search_unsent=True), "
        "with redact= for any mask.",
        str(chat_id),
    )


def digest(part: Part) -> str:
    """Identifies a part by its content. It is "" for one that is never searched, such as an image or our own reply."""
    if isinstance(part, ToolCall | ToolResult) and is_own_tool(part.name):
        return ""
    try:
        key = part_key(part)
    except InvalidInput:  # It cannot be written as JSON.
        return ""
    if key is None:
        return ""
    return sha256(f"{key.kind} {key.content}".encode(errors="surrogatepass")).hexdigest()[:_DIGEST_CHARS]


def _digests(messages: Iterable[Message]) -> list[str]:
    return [key for it in messages if it.role not in _NOT_SAID for part in it.parts if (key := digest(part))]


def _is_searching(message: Message) -> bool:
    return any(isinstance(part, ToolCall) and is_own_tool(part.name) for part in message.parts)


def _to_json(parts: Iterable[Part]) -> str:
    values = [[type(part).__name__, {it.name: getattr(part, it.name) for it in fields(part)}] for part in parts]
    return json.dumps(values, default=str)


def _is_late(note: object) -> bool:
    return isinstance(note, dict) and note["is_late"]


def _as_got(part: Part, note: object) -> list[Part]:
    """What the model got for a part that has this note."""
    if isinstance(note, dict):
        return [_PART_TYPES[kind](**values) for kind, values in json.loads(note["got"])]
    return [] if note is None else [part]
