"""Reading a branch from an app that stores its own messages."""

import sys
from collections.abc import Awaitable, Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Protocol

from .._util.cache import Cache
from .._util.threads import resolve
from ..chat.history import Searched, searched, without_tools
from ..chat.identity import part_keys
from ..chat.messages import SUMMARY, Branch, Message
from ..chat.scope import Gap, Scope, Turn, seen_in
from ..errors import InvalidInput


class Source(Protocol):
    """An app's own storage. It is only read, on every search.

    To spare those reads, add `revision(chat_id)`: a token that changes with any change to the chat and is never
    used again. Either method may be `async def`.
    """

    def branch(self, chat_id: Any, head_id: Any, /) -> Branch | Awaitable[Branch]:
        """The messages from the root to `head_id`, or to the chat's own head if that is None."""


class SourceHistory:
    """The History of a turn's branch, as a source has it. It is read at once, and held in memory."""

    def __init__(self, source: Source, turn: Turn, cache: Cache, skip_tools: Collection[str]) -> None:
        branch, self._version = _branch(source, turn, cache)
        self._messages, self._skip_tools = branch.messages, skip_tools
        self.scope, self.length = _scope(branch, turn.view), len(branch.messages)

    def stamp(self, stop: int) -> Hashable | None:
        return self._version

    def documents(self, start: int, stop: int) -> Iterator[Searched]:
        return (searched(without_tools(message, self._skip_tools)) for message in self._messages[start:stop])

    def messages(self, positions: Iterable[int]) -> dict[int, Message]:
        return {position: without_tools(self._messages[position], self._skip_tools) for position in positions}

    def gaps(self) -> list[Gap]:
        return [Gap(0, "the source lacks a part of the chat, and doesn't say where")] if self.scope.unrecorded else []

    def abandoned(self) -> list[Message]:
        return []


def _branch(source: Source, turn: Turn, cache: Cache) -> tuple[Branch, Hashable | None]:
    """The branch, and a token for its content if the source has revisions."""
    chat_id, erasures = str(turn.chat_id), cache.erasures
    # The revision first: if the chat changes in between, the next search reads it again.
    revision = resolve(source.revision(turn.chat_id)) if hasattr(source, "revision") else None
    version = None if revision is None else (turn.chat_id, turn.head_id, revision)
    cached_branch, cached_version = cache.get(chat_id, "branch") or (None, None)
    if cached_branch is not None:
        if cached_version == version:
            return cached_branch, version
        cache.discard(chat_id)  # All that was made from it is stale too, and may hold deleted text.
    branch = _checked_copy(resolve(source.branch(turn.chat_id, turn.head_id)))
    if version is not None:
        cache.put(chat_id, "branch", (branch, version), _size(branch), erasures=erasures)
    return branch, version


def _checked_copy(branch: object) -> Branch:
    """A copy, because the app may go on changing its own list."""
    if not isinstance(branch, Branch):
        raise InvalidInput(f"a source's branch() must return a Branch, not {type(branch).__name__}")
    copy = replace(branch, messages=tuple(branch.messages), kept=dict(branch.kept))
    if not all(isinstance(message, Message) for message in copy.messages):
        raise InvalidInput("a Branch must hold Message objects; history_search.formats converts other shapes")
    return copy


def _scope(branch: Branch, view: Sequence[Message] | None) -> Scope:
    """With a view, hidden is the branch up to the view's last message, minus the view."""
    declared = Scope.of_branch(branch)
    if view is None:
        return declared
    in_view = seen_in(dict(enumerate(branch.messages)), view)
    seen = [position + 1 for position in in_view if part_keys(branch.messages[position])]
    scope = Scope.behind(max([declared.stop, *seen]), in_view)
    summarises_nothing_here = not scope.hidden_count() and any(message.role == SUMMARY for message in view)
    return replace(scope, unrecorded=declared.unrecorded or summarises_nothing_here)


def _size(branch: Branch) -> int:
    """About how many bytes it takes: all that its parts refer to, and 250 for each message's own fields."""
    size = 0
    pending: list[Any] = [part for message in branch.messages for part in message.parts]
    seen = set()
    while pending:
        if id(value := pending.pop()) not in seen:
            seen.add(id(value))
            size += sys.getsizeof(value)
            if isinstance(value, dict):
                pending += [*value, *value.values()]
            elif isinstance(value, list | tuple):
                pending += value
            else:
                pending += [getattr(value, name) for name in getattr(value, "__dataclass_fields__", ())]
    return size + 250 * len(branch.messages)
