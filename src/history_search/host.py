"""What an integration is written with. Ours use these public names alone.

An integration says four things: which chat this is, what the host holds, what its model is sent, and where the token is
kept. Recording, guards, recall, warnings and outages are the same for every host, and are here.
"""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias, TypeVar

from ._util.threads import finish_in_thread, run_in_thread
from .chat.identity import is_own_tool, part_key
from .chat.messages import SUMMARY, Id, Message, Part, Text, id_text, make_chat_id
from .chat.scope import GAP_REASONS, LAST_TURN, Scope, Token, Turn
from .client import HistorySearch, check_functions
from .errors import HistorySearchError, InvalidInput, StoreUnavailable
from .labels import TOOL_NAME
from .recording import recorder, sending
from .recording.changes import after_change
from .recording.items import EARLIER, PROMPT, RESULT, Item, Listing, Reader, Redact
from .recording.recorder import Recorded
from .retrieval.sources import Source
from .stores import Store, codec
from .stores.address import Address
from .stores.turns import Slot
from .tool.arguments import query_text
from .tool.search_tool import SearchTool

__all__ = [
    "EARLIER",
    "LAST_TURN",
    "SUMMARY",
    "TOOL_NAME",
    "Chat",
    "Id",
    "Integration",
    "Part",
    "Redact",
    "Searchable",
    "after_change",
    "as_sent",
    "calling_chat",
    "id_text",
    "is_own_tool",
    "name_taken",
    "needs_extra",
    "part_key",
    "query_text",
    "redacted",
    "warn",
    "with_source",
]

Searchable: TypeAlias = "HistorySearch | Store | Source | Address"
"""What an integration takes as `search`: a `HistorySearch`, or anything that one is made from."""

_Summary: TypeAlias = str | Sequence[str] | None
_R = TypeVar("_R")

_calling_chat: ContextVar[str | None] = ContextVar("history_search_calling_chat", default=None)
_called_at: ContextVar[float | None] = ContextVar("history_search_called_at", default=None)
"""On one of our threads, when the host called. By that, a write that comes late is known to be late."""


class Integration:
    """The options that every integration takes.

    search: an address, a store, an app's own source or a `HistorySearch`.
    chat_id: the app's function that names a chat. It is kept as `name_chat`, for the integration to call.
    redact: applied to every text before it is stored.
    recall: search with each prompt, and add what plainly bears on it to that prompt.
    record_encrypted, record_expiring: record such a history, though our copy is plain text and does not expire.
    """

    def __init__(
        self,
        search: Searchable,
        *,
        chat_id: Callable[[Any], Id] | None = None,
        redact: Redact | None = None,
        recall: bool = False,
        record_encrypted: bool = False,
        record_expiring: bool = False,
    ) -> None:
        check_functions(chat_id=chat_id, redact=redact)
        self.search = search if isinstance(search, HistorySearch) else HistorySearch(search)
        self.name_chat = chat_id
        self.redact = redact
        self.recall = recall
        self.source = self.search._source
        """The app's own source, or None if the search has a store."""
        self.reads_own_source = self.source is not None
        """Whether the search reads the app's own source, so that nothing is stored."""
        self._record_encrypted, self._record_expiring = record_encrypted, record_expiring

    def chat(
        self,
        chat_id: Id,
        *,
        token: object = None,
        recalled: Mapping[str, str] | None = None,
        parent_chat_id: Id | None = None,
        user_ids: Iterable[Id] = (),
        is_encrypted: bool = False,
        expires: bool = False,
        refusal: str | None = None,
    ) -> Chat:
        """One chat, for a run or a step. This does no I/O.

        token: that of the last `Chat`. A host with no room for it, whose history is a single line, gives `LAST_TURN`.
            A token reaches only its own chat, but it can have that chat erased: see `Chat.began_empty`.
        recalled: that of the last `Chat`, if the host has room for it. The store also notes each turn in which
            recall spoke, so a text that is missing here is worked out again.
        parent_chat_id: for a sub-agent, the chat that started it. The chat's own id is ignored.
        user_ids: `forget_user` erases the chat for each of them, whatever its id.
        is_encrypted, expires, refusal: the host protects its history in a way that a copy would undo. Then nothing
            is recorded. `refusal` is any other such reason, in words, with its cure.
        """
        self.search._check_chat_id(chat_id)
        reason = None
        if is_encrypted and not self._record_encrypted:
            reason, refusal = "encrypted", f"{GAP_REASONS['encrypted']}. To allow that, pass record_encrypted=True"
        elif expires and not self._record_expiring:
            reason, refusal = "expiring", f"{GAP_REASONS['expiring']}. To allow that, pass record_expiring=True"
        elif refusal:
            reason = "refused"
        if self.reads_own_source:  # From a source, no copy is made.
            reason = None
        if reason:
            warn(f"nothing is recorded or searched: {refusal}")
        parents: list[Id] = [*map(make_chat_id, user_ids)]
        if parent_chat_id is not None and str(parent_chat_id) != str(chat_id):
            parents.append(parent_chat_id)
        return Chat(self, chat_id, _checked_token(token), dict(recalled or {}), parents, reason)

    async def in_thread(self, work: Callable[..., _R], /, *arguments: object) -> _R:
        """Run a function that makes a `Chat`'s sync calls, so that an async hook can share the sync one's code."""
        called_at = time.time()

        def run() -> _R:
            _called_at.set(called_at)  # The thread has a copy of the context.
            return work(*arguments)

        if self.recall and self.reads_own_source:
            return await run_in_thread(run, may_wait_for_loop=True)
        return await finish_in_thread(run)


class Chat:
    """Get one from `Integration.chat`. After each call, keep `token` and `recalled` with the host's history."""

    def __init__(
        self,
        integration: Integration,
        chat_id: Id,
        token: str | None,
        recalled: dict[str, str],
        parents: Sequence[Id],
        refusal: str | None,
    ) -> None:
        self.id = chat_id
        self.token = token
        """Names the turn that the host's list came from. It holds no text."""
        self.recalled = recalled
        """By a prompt's id, the text that recall has added to it."""
        self.is_refused = refusal is not None
        """Whether the host's own protection keeps it from being recorded."""
        self.is_recorded = False
        """Whether the last call has reached the store."""
        self._integration, self._search = integration, integration.search
        self._parents, self._refusal = parents, refusal
        self._turn = Turn(chat_id, token, Scope(unrecorded=True) if refusal else None)
        self._has_drafts = False
        self._unnoted: tuple[int, str] | None = None
        """Until it is stored, the digest of the prompt that recall has spoken for, and the token of that turn."""

    @property
    def tool(self) -> SearchTool:
        """For the last request. If there was none, as in a resumed run, for the token's turn."""
        return self._search._tool(self._turn)

    def began_empty(self, *, erase: bool = False) -> None:
        """The turn began with an empty history, so nothing earlier is searched.

        `erase`: the session or thread was emptied, so the next write erases the chat. Neither holds if the next
        list shows that the history was only refilled, with a summary or its own tail.
        """
        token = Token.parse(self.token)
        self.token = str(token._replace(began_empty=True, erases=erase or token.erases))
        if not self._refusal:
            self._turn = Turn(self.id, self.token)

    def request(
        self,
        held: Iterable[object],
        sent: Iterable[object],
        *,
        summary: _Summary = None,
        vouched: bool = False,
        compacted: bool = False,
    ) -> dict[int, str]:
        """Record a request, at the last point before the model. Return the texts that recall adds to it.

        Each text goes by the index of a prompt in `sent`, which should then be a list of `Message`s. Put it at the
        end of that prompt's own message, in this request only.

        vouched: the app has no hook on its requests, so what no request has held may be stored too.
        compacted: the framework has hidden all that the list lacks, and the user has deleted or cut nothing.
        """
        if self._refusal:
            recorder.note_refusal(self._search._open_store, self.id, self._refusal)
            return {}
        held = list(held)
        items, sent_items = self._reader.read_both(held, sent, summary)
        recorded = self._record(Listing(items, sent_items, compacted=compacted), held, vouched=vouched)
        texts = {}
        if self._integration.recall and not self._has_drafts:
            forms = recorded.forms or sending.sent_forms(items, sent_items or (), {})
            texts = self._recall(items, forms, recorded, new=recorded.added)
        self._note_recall(items, recorded)
        return texts

    async def arequest(
        self,
        held: Iterable[object],
        sent: Iterable[object],
        *,
        summary: _Summary = None,
        vouched: bool = False,
        compacted: bool = False,
    ) -> dict[int, str]:
        request = partial(self.request, summary=summary, vouched=vouched, compacted=compacted)
        return await self._integration.in_thread(request, list(held), list(sent))

    def draft(self, held: Iterable[object], sent: Iterable[object]) -> dict[int, str]:
        """For a request that a hook or a guardrail may yet change: take its view and recall, but store no new text.

        It returns what `request` would. Call that once the request is final; on this `Chat` it then recalls nothing.
        """
        self._has_drafts = True
        if self._refusal:
            return {}
        items, sent_items = self._reader.read_both(held, sent, None)
        recorded = self._record(Listing(items, wrote=[]))
        forms = sending.forms_of(Listing(items, sent_items), recorded.slots)
        if self._integration.reads_own_source:
            self._record(Listing(items, sent_items))
        elif recorded.slots and (earlier := _earlier_part(items, forms, recorded.slots, self._search.search_unsent)):
            self._record(earlier)
        new = [at for at in range(len(items)) if not (recorded.slots and recorded.slots[at].seq)]
        return self._recall(items, forms, recorded, new) if self._integration.recall else {}

    async def adraft(self, held: Iterable[object], sent: Iterable[object]) -> dict[int, str]:
        return await self._integration.in_thread(self.draft, list(held), list(sent))

    def observe(
        self, held: Iterable[object], *, wrote: Iterable[object] = (), summary: _Summary = None, compacted: bool = False
    ) -> None:
        """Record the list between requests. `wrote` is the model's response, as it gave it.

        A new message is stored only if the model wrote it so. The others wait for a request, and so for the hooks.
        """
        if self._refusal:
            return
        held = list(held)
        items, _ = self._reader.read_both(held, None, summary)
        written, _ = self._reader.read_both(wrote, None, None)
        if self._integration.reads_own_source and self._turn.view is not None:
            self._turn = recorder.unrecorded_turn(self.id, [*self._turn.view, *(item.message for item in written)])
        else:
            self._record(Listing(items, wrote=written, compacted=compacted), held)

    async def aobserve(
        self, held: Iterable[object], *, wrote: Iterable[object] = (), summary: _Summary = None, compacted: bool = False
    ) -> None:
        observe = partial(self.observe, wrote=list(wrote), summary=summary, compacted=compacted)
        await self._integration.in_thread(observe, list(held))

    def load(self, originals: Sequence[object], held: Sequence[object] = ()) -> None:
        """Record a chat's part from before the library, and vouch for it. A store that is down raises.

        `held` is what the host still holds of it.
        """
        if self._integration.reads_own_source:
            raise InvalidInput("loading needs a store to write to, but the search reads your own source")
        if originals and not self._refusal:
            self._record(Listing(*self._reader.read_both(originals, held, None)), vouched=True)
            if not self.is_recorded:
                raise StoreUnavailable(f"chat {self.id!r} was not loaded: the log says why")

    def enter_tool(self) -> None:
        """For the rest of this task or context, an agent that starts is this one's sub-agent: see `calling_chat`."""
        _calling_chat.set(str(self.id))

    @contextmanager
    def running_tool(self) -> Iterator[None]:
        """As `enter_tool`, until the block ends."""
        outer = _calling_chat.get()
        self.enter_tool()
        try:
            yield
        finally:
            _calling_chat.set(outer)  # Not `reset`: a generator may be closed in another context.

    @property
    def _reader(self) -> Reader:
        return self._search._reader(self._integration.redact)

    def _record(self, listing: Listing, held: Sequence[object] = (), *, vouched: bool = False) -> Recorded:
        """`held` is the host's own list, which may open with `EARLIER`."""
        listing = replace(listing, started=_called_at.get() or time.time())
        if vouched or self._search.search_unsent:
            listing = replace(listing, vouches="all")
        recorded = self._search._record(self.id, listing, self.token, self._parents, held)
        self._turn, self.is_recorded = recorded.turn, bool(recorded.slots)
        if recorded.turn.head_id is not None:
            self.token = str(recorded.turn.head_id)
        return recorded

    def _recall(
        self, held: Sequence[Item], forms: Sequence[Item | None], recorded: Recorded, new: Collection[int]
    ) -> dict[int, str]:
        """The text for a new prompt, and again that for each earlier one that is still sent."""
        sent = {at: form for at, form in enumerate(forms) if form and held[at].kind == PROMPT}
        # A host may give one prompt as several messages, such as its words and a file. They have one id or time,
        # or only the first has an id. The prompt goes by the index of the last.
        prompts: dict[int, str] = {}
        ids: dict[int, str] = {}
        for at, form in sent.items():
            name, previous = (item.host_id or item.message.created_at for item in (held[at], held[at - 1]))
            is_more = at - 1 in prompts and (name == previous if name else at - 1 in ids)
            prompts[at] = f"{prompts.pop(at - 1)}\n{_words(form)}" if is_more else _words(form)
            if id := ids.pop(at - 1, "") if is_more else held[at].host_id:
                ids[at] = id
        last = len(held) - 1
        while last >= 0 and last not in prompts and held[last].kind in (PROMPT, SUMMARY):
            last -= 1

        texts = {at: None if at in recorded.added else self.recalled.get(id) for at, id in ids.items()}
        texts |= self._recalled_again(recorded, {at: words for at, words in prompts.items() if texts.get(at) is None})
        if last in prompts and texts.get(last) is None and (last in new or last in ids):
            texts[last] = self.tool.recall(prompts[last]) or ""
            self._unnoted = (held[last].digest, str(self.token)) if texts[last] else None
        # That recall had nothing to say is kept only while the prompt waits for its answer, for a retry.
        self.recalled = {id: texts[at] or "" for at, id in ids.items() if texts[at] or at == last}
        return {sent[at].index: text for at, text in texts.items() if text}

    def _note_recall(self, held: Sequence[Item], recorded: Recorded) -> None:
        """Have the store note the turn in which recall spoke, so that its text can be worked out again."""
        if self._unnoted and recorded.slots:
            (digest, token), self._unnoted = self._unnoted, None
            seqs = [slot.seq for item, slot in zip(held, recorded.slots, strict=True) if item.digest == digest]
            if seqs and seqs[-1]:
                recorder.note_recall(self._search._open_store, self.id, seqs[-1], token)

    def _recalled_again(self, recorded: Recorded, prompts: Mapping[int, str]) -> dict[int, str | None]:
        """A prompt whose text the host has not kept is searched with again, as of the turn that it came in."""
        seqs = {at: recorded.slots[at].seq for at in prompts} if recorded.slots else {}
        try:
            tokens = recorder.recalls(self._search._open_store, self.id, seqs.values()) if seqs else {}
        except HistorySearchError:
            return {}
        tools = {at: self._search.tool(self.id, head_id=tokens[seq]) for at, seq in seqs.items() if seq in tokens}
        return {at: tool._recall_again(prompts[at]) for at, tool in tools.items()}


def calling_chat() -> str | None:
    """Inside a tool, the id of the chat whose agent called it."""
    return _calling_chat.get()


def warn(problem: str) -> None:
    """A set-up that works but misses something. Python shows each such warning once, not on every turn."""
    warnings.warn(f"history-search: {problem}", stacklevel=2)


def name_taken() -> InvalidInput:
    return InvalidInput(
        f"the agent has another tool named {TOOL_NAME!r}: remove or rename it, as history-search adds its own"
    )


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import of the framework into one line that says what to install."""
    try:
        yield
    except ImportError as error:
        raise ImportError(f"{error}: run `pip install 'history-search[{extra}]'`", name=error.name) from None


# For a host that keeps its own originals, and so is read through a source. Recording does the same for a store.


def as_sent(held: Sequence[Message], sent: Sequence[Message], *, known: Collection[int] = ()) -> list[Message | None]:
    """For each held message, the form in which the model gets it, or None if it is not sent.

    `known` has the indexes of those that an earlier request held. Only the others may be changed beyond recognition.
    """
    items = Reader().read(held)
    digests = {at: item.digest for at, item in enumerate(items) if item.index in known}
    forms: list[Message | None] = [None] * len(held)
    for item, form in zip(items, sending.sent_forms(items, Reader().read(sent), digests), strict=True):
        forms[item.index] = form.message if form else None
    return forms


def redacted(search: HistorySearch, messages: Sequence[Message], redact: Redact | None = None) -> list[Message]:
    """The messages as `search.track(..., redact=redact)` would store them."""
    return [item.message for item in search._reader(redact).read(messages)]


def with_source(integration: Integration, source: Source) -> Integration:
    """The same options and settings on another source, such as one that reads the running chat."""
    other = copy(integration)
    other.search = copy(integration.search)
    other.source = other.search._source = source
    return other


def _earlier_part(
    held: Sequence[Item], forms: Sequence[Item | None], slots: Sequence[Slot], vouched: bool
) -> Listing | None:
    """A request that has a draft's view and none of its new text. None if the recorded view has to serve."""
    stop = len(held)
    while stop and not slots[stop - 1].seq and (not vouched or held[stop - 1].kind in (PROMPT, RESULT)):
        stop -= 1
    if all(slots[at].is_sent == bool(forms[at]) if slots[at].seq else not vouched for at in range(stop)):
        return None
    # A list that ends with what the host pins, or with a summary, would read as one that the user has cut.
    last = slots[stop - 1]
    ends_with_pinned = last.seq and last.position + 1 < slots[-1].position
    if stop < len(held) and (ends_with_pinned or any(slot.kind == SUMMARY for slot in slots[stop - 1 :])):
        return None
    sent = []
    for item, form, slot in zip(held[:stop], forms, slots, strict=False):
        if form and slot.seq:  # By the digest in which it was last sent, so that no mask is taken for undone.
            sent.append(replace(item, digest=slot.sent_digest or item.digest))
        elif form and (vouched or item.kind == SUMMARY):
            sent.append(form)
    return Listing(held[:stop], sent)


def _checked_token(token: object) -> str | None:
    """A token may have passed through a client, and whatever comes back must not be able to fail the run."""
    try:
        codec.id_column(token, "the token")
    except InvalidInput:
        return None
    return str(token)


def _words(prompt: Item) -> str:
    return "\n".join(part.text for part in prompt.message.parts if isinstance(part, Text))
