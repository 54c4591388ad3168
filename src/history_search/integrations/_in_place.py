"""Searching a host that keeps its own originals, so that there is no second copy.

The host's history is raw: it holds what a hook masked, cut or dropped on the way to the model. So each request leaves
notes in the session's state, and only what they cover is searched. A part's note is under its digest:

    True     the model got or wrote it as it is
    a text   the model got these parts, as JSON, in its place
    False    it stands for a part that the model got earlier, so a history that holds it has lost the original
"""

from __future__ import annotations

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable, Iterable, Iterator, MutableMapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import fields, replace
from functools import lru_cache
from hashlib import sha256
from typing import Any, TypeAlias

from .. import Attachment, Branch, HistorySearch, InvalidInput, Message, SearchTool, Source, Text, ToolCall, ToolResult
from ..host import SUMMARY, Id, Integration, Part, after_change, as_sent, is_own_tool, part_key, redacted

InPlace: TypeAlias = HistorySearch | Source | None
"""What such an integration takes as `search`."""

logger = logging.getLogger("history_search")

MASK_PREFIX = "history_search_masked_"
"""Release 1.1 noted only masks, under this and another digest. Such entries still hold, if they are among the notes."""

START, _LAST_SEARCH, _RECALLED = "start", "last_search", "recalled:"
"""The other notes: the chat's first digest, the view of the last response that searched, each prompt's quotes."""

_DIGEST_CHARS = 12
"""48 bits: two parts of a chat of 100,000 share a digest in one such chat of 50,000."""

_NOT_SAID = ("system", "developer", SUMMARY)
_PART_TYPES = {kind.__name__: kind for kind in (Text, ToolCall, ToolResult, Attachment)}

_current: ContextVar[Callable[[], Branch | Awaitable[Branch]]] = ContextVar("history_search_in_place")


class SessionHistory:
    """The source that reads the running agent's own session. Name it to choose a language, limits or a reranker.

    search = HistorySearch(SessionHistory(), language="ru")
    """

    def branch(self, chat_id: Id, head_id: Id | None, /) -> Branch | Awaitable[Branch]:
        read = _current.get(None)
        if read is None:
            raise InvalidInput("SessionHistory can be searched only by its integration, while the agent runs")
        return read()


def in_place(search: InPlace, **options: Any) -> Integration:
    """Refuse a store: a second copy would outlive the session that the app deletes or lets expire."""
    target = SessionHistory() if search is None else search
    if isinstance(target, HistorySearch) or hasattr(target, "branch"):
        integration = Integration(target, **options)
        if integration.search.store is None:
            return integration
    raise InvalidInput(
        "this framework keeps the originals itself, so no store is needed: leave `search` out, "
        'or pass HistorySearch(SessionHistory(), language="ru") for other settings'
    )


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
        self._search, self._redact, self._chat_id = integration.search, integration.redact, chat_id
        self._notes, self._read_originals = notes, read_originals
        self._has_masks = any(key.startswith(MASK_PREFIX) for key in notes)
        recalled = {key.removeprefix(_RECALLED): text for key, text in notes.items() if key.startswith(_RECALLED)}
        self._chat = integration.chat(chat_id, recalled=recalled)
        self._view: list[str] = []
        self._extended: dict[str, Part] = {}  # By its digest, a part that is now sent with more around it.
        self._resumed_view: list[Message] | None = None
        self._vouched = False
        self.has_gap = False
        """Whether the originals lack something, such as the chat's start. `begin` sets it, and so may the caller."""

    # Noting what the model got and wrote

    def begin(self, originals: Sequence[Message]) -> None:
        """For a history that can shrink: call it as a run begins, with all that the host has and the new prompt."""
        digests = _digests(originals)
        texts = {key for key, note in self._notes.items() if len(key) == _DIGEST_CHARS and isinstance(note, str)}
        for key in texts.difference(digests):  # What the host erased, we erase.
            del self._notes[key]
        goes_on = START in self._notes and len(originals) > 1 and any(key in self._notes for key in digests)
        self.has_gap = goes_on and self._notes[START] != digests[0]
        self._note(START, digests[0] if digests and not self.has_gap else "")

    def request(self, held: Sequence[Message], sent: Sequence[Message], *, vouched: bool = False) -> dict[int, str]:
        """Call it at the last point before the model. The arguments and the result are those of `Chat.request`."""
        forms = self._note_request(held, sent, vouched)
        with self._reading():
            texts = self._chat.request(forms, sent)
        self._note_recalled()
        return texts

    async def arequest(
        self, held: Sequence[Message], sent: Sequence[Message], *, vouched: bool = False
    ) -> dict[int, str]:
        forms = self._note_request(held, sent, vouched)
        with self._reading():
            texts = await self._chat.arequest(forms, sent)
        self._note_recalled()
        return texts

    def response(self, wrote: Sequence[Message]) -> None:
        """Call it with the response as the model gave it: a compaction may hide that before any request holds it."""
        digests = _digests(wrote)
        for key in digests:
            self._note(key, True)
        if any(map(_is_searching, wrote)):
            self._note(_LAST_SEARCH, {"view": [*self._view, *self._extended, *digests], "vouched": self._vouched})

    def saved_as(self, saved: Message, held: Message) -> None:
        """For a message that was known only in the form `held` while the run lasted, and that the host saves raw."""
        self._note_change(saved, self._searchable(held, vouched=False), set())

    def _note_request(self, held: Sequence[Message], sent: Sequence[Message], vouched: bool) -> list[Message]:
        """Return the held messages that are sent, in that form."""
        self._view, self._vouched = _digests(sent), vouched
        self._extended, self._resumed_view = {}, None
        view = set(self._view)
        got = [self._searchable(message, vouched=False) for message in held]
        known = {at for at, message in enumerate(got) if message.parts}
        expected = [got[at] if at in known else message for at, message in enumerate(held)]
        last_answer = max((at for at, message in enumerate(held) if message.role == "assistant"), default=0)
        forms = []
        for at, form in enumerate(as_sent(expected, sent, known=known)):
            if form is None:
                continue
            original = held[at]
            forms.append(replace(form, id=original.id))
            is_late = at not in known and at < last_answer  # The model may have had it before, in a form unknown to us.
            if form.parts != original.parts and not (is_late and after_change(original, form) is original):
                self._note_change(original, form, view)
            if is_late and {at - 1, at + 1} <= known:  # The app has overwritten what the model got here.
                for key in view.intersection(_digests([original])):
                    self._note(key, False)
        for key in view:
            if self._notes.get(key) is not False:
                self._note(key, True)
        return forms

    def _note_change(self, held: Message, sent: Message, view: set[str]) -> None:
        """`view` has the digests of all that the request holds."""
        held_digests = _digests([held])
        gone = [part for part in held.parts if (key := digest(part)) and key not in view]
        new = [part for part in sent.parts if (key := digest(part)) and key not in held_digests]
        if len(gone) == len(new):
            for old, now in zip(gone, new, strict=True):
                if isinstance(old, Text) and isinstance(now, Text) and old.text in now.text:  # As with a clock.
                    self._note(digest(old), True)
                    self._extended[digest(old)] = now
                else:
                    self._note_parts(replace(held, parts=(old,)), replace(held, parts=(now,)))
        elif gone and new:  # A hook joined or split the parts.
            self._note_parts(replace(held, parts=tuple(gone)), replace(held, parts=tuple(new)))

    def _note_parts(self, held: Message, now: Message) -> None:
        got = self._searchable(held, vouched=False)
        searchable = after_change(got, now) if got.parts else now
        first, *others = _digests([held])
        if _digests([searchable]) not in (_digests([got]), [first, *others]):
            self._note(first, _to_json(searchable.parts))
            for key in others:
                self._note(key, _to_json([]))
        for key in set(_digests([now])).difference(_digests([searchable])):
            self._note(key, False)

    def _note_recalled(self) -> None:
        recalled = {_RECALLED + str(id): text for id, text in self._chat.recalled.items()}
        for key in [key for key in self._notes if key.startswith(_RECALLED) and key not in recalled]:
            self._notes.pop(key, None)
        for key, text in recalled.items():
            self._note(key, text)

    def _note(self, key: str, note: object) -> None:
        """Only a change is written, since a host may log each write."""
        if self._notes.get(key) != note:
            self._notes[key] = note

    # Searching

    def resume(self, held: Sequence[Message], *, vouched: bool = False) -> None:
        """Call it before a search that runs ahead of its run's first request, as one does after an approval.

        The view is that of the request that led to the call. Only if none was noted is it all of `held`.
        """
        last = self._notes.get(_LAST_SEARCH)
        sent = [self._searchable(message, vouched=True) for message in held]
        if last:
            view = set(last["view"])
            sent = [replace(it, parts=tuple(part for part in it.parts if digest(part) in view)) for it in sent]
        self._resumed_view, self._vouched = sent, last["vouched"] if last else vouched

    def answer(self, arguments: object) -> str:
        """The body of the tool."""
        with self._reading():
            return self._tool()(arguments)

    async def aanswer(self, arguments: object) -> str:
        with self._reading():
            return await self._tool().acall(arguments)

    def _tool(self) -> SearchTool:
        if self._resumed_view is not None:
            return self._search.track(self._chat_id, self._resumed_view, redact=self._redact)
        return self._chat.tool

    @contextmanager
    def _reading(self) -> Iterator[None]:
        token = _current.set(self._branch)
        try:
            yield
        finally:
            _current.reset(token)

    def _branch(self) -> Branch | Awaitable[Branch]:
        originals = self._read_originals()
        return self._await_branch(originals) if isinstance(originals, Awaitable) else self._as_branch(originals)

    async def _await_branch(self, originals: Awaitable[Sequence[Message]]) -> Branch:
        return await asyncio.to_thread(self._as_branch, await originals)

    def _as_branch(self, originals: Sequence[Message]) -> Branch:
        originals = [message for message in originals if message.role not in _NOT_SAID]
        if self._resumed_view is not None and _LAST_SEARCH in self._notes:  # What follows the call is not hidden.
            calls = [at for at, message in enumerate(originals) if _is_searching(message)]
            originals = originals[: max(calls, default=len(originals))]
        vouched = self._vouched or self._search.search_unsent
        has_unsent = not vouched and any(self._as_got(part) is None for it in originals for part in it.parts)
        if has_unsent:
            _warn_of_unsent(self._chat_id)
        searchable = redacted(self._search, [self._searchable(it, vouched=vouched) for it in originals], self._redact)
        messages = [replace(message, id=at) for at, message in enumerate(searchable)]
        lacks_originals = self.has_gap or any(self._notes.get(key) is False for key in _digests(originals))
        return Branch(messages, messages[-1].id if messages else None, unrecorded=has_unsent or lacks_originals)

    def _searchable(self, message: Message, *, vouched: bool) -> Message:
        parts: list[Part] = []
        for part in message.parts:
            got = self._as_got(part)
            if got is not None:
                parts += got
            elif vouched:
                parts.append(part)
        return replace(message, parts=tuple(parts))

    def _as_got(self, part: Part) -> list[Part] | None:
        """What the model got for this part, or None if no note covers it."""
        key = digest(part)
        note = self._notes.get(key) if key else True
        if note is None:
            return self._as_masked(part) if self._has_masks else None
        return _from_json(note) if isinstance(note, str) else [self._extended.get(key, part)]

    def _as_masked(self, part: Part) -> list[Part] | None:
        """By an entry of release 1.1, which holds the masked value of one field."""
        field = {ToolCall: "arguments", ToolResult: "content"}.get(type(part), "text")
        if isinstance(part, Attachment) and part.text is None:
            field = "name"
        content = json.dumps([type(part).__name__, getattr(part, field)], default=str)
        entry = self._notes.get(MASK_PREFIX + sha256(content.encode()).hexdigest()[:32])
        return [replace(part, **{field: entry[0]})] if entry else None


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


def _from_json(note: str) -> list[Part]:
    return [_PART_TYPES[kind](**values) for kind, values in json.loads(note)]
