"""Reading a branch from an app that stores its own messages."""

from __future__ import annotations

import sys
from collections.abc import Awaitable, Hashable, Sequence
from typing import Any, Protocol, TypeAlias

from .._util.cache import Cache
from .._util.threads import Call
from ..chat.history import BranchHistory
from ..chat.identity import part_keys
from ..chat.messages import Branch, Message
from ..chat.scope import Scope, seen_in
from ..errors import InvalidInput


class Source(Protocol):
    """An app's own storage. It is only read, on every search.

    To spare those reads, add `revision(chat_id)`: a token that changes with any change to the chat and is never
    used again. Either method may be `async def`.
    """

    def branch(self, chat_id: Any, head_id: Any, /) -> Branch | Awaitable[Branch]:
        """The messages from the root to `head_id`, or to the chat's own head if that is None."""


Reading: TypeAlias = tuple[Branch, Hashable | None]
"""A branch, and a token for its content if the source has revisions."""


async def read(source: Source, chat_id: Any, head_id: Any, cache: Cache, call: Call) -> Reading:
    erasures, version = cache.erasures, None
    # The revision first: if the chat changes in between, the next search reads it again.
    if hasattr(source, "revision") and (revision := await call(source.revision, chat_id)) is not None:
        version = (chat_id, head_id, revision)
        cached = cache.get(str(chat_id), "branch")
        if cached and cached[1] == version:
            return cached[0], version
    branch = await call(source.branch, chat_id, head_id)
    if not isinstance(branch, Branch):
        raise InvalidInput(f"a source's branch() must return a Branch, not {type(branch).__name__}")
    branch = Branch(tuple(branch.messages), branch.through_id, kept=dict(branch.kept), unrecorded=branch.unrecorded)
    if version is not None:
        cache.put(str(chat_id), "branch", (branch, version), await call(_size, branch), erasures=erasures)
    return branch, version


def history_of(reading: Reading, view: Sequence[Message] | None) -> BranchHistory:
    """With a view, hidden is the branch up to the view's last message, minus the view."""
    branch, version = reading
    if not all(isinstance(message, Message) for message in branch.messages):
        raise InvalidInput("a Branch must hold Message objects; history_search.formats converts other shapes")
    scope = Scope.of_branch(branch)
    if view is not None:
        in_view = seen_in(dict(enumerate(branch.messages)), view)
        seen = [position + 1 for position in in_view if part_keys(branch.messages[position])]
        scope = Scope.behind(max([scope.stop, *seen]), in_view)
    return BranchHistory(branch, scope, version)


def _size(branch: Branch) -> int:
    size = 0
    pending: list[Any] = [part for message in branch.messages for part in getattr(message, "parts", ())]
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
