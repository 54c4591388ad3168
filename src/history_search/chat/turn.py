"""What one turn's searches are bound to, and the token that names a turn."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from .messages import Id, Message
from .scope import Scope

# A token is a recorded turn's name. Until the next write succeeds, marks at its end say what has happened since.
MISSED = "~missed"
"""A write failed."""
EMPTY = "~empty"
"""The host's list was empty."""
EMPTIED = "~emptied"
"""The host erased its history."""

LAST_TURN = "~last"
"""The token of a host that has no room for one, and whose history is a single line: the chat's last turn serves."""


@dataclass(frozen=True, slots=True)
class Turn:
    """A chat, and as much as is known of the branch and of what the model sees."""

    chat_id: Id
    head_id: Id | None = None
    """A token, or the id of the branch's last message. None means the chat's stored head."""
    scope: Scope | None = None
    """Set if there is nothing to search, whatever the store holds. It then says whether something was not recorded."""
    view: Sequence[Message] | None = None
    """What the model was sent. Only for an app's own source, where nothing is recorded."""
    retry: Callable[[], Turn] | None = None
    """Set if recording failed. Call it before a search, and use the turn that it returns. It may raise again."""


def without_marks(token: Id | None) -> tuple[Id | None, set[str]]:
    """The name in a token, if it has one, and its marks."""
    marks = set()
    for mark in (MISSED, EMPTIED, EMPTY):
        if isinstance(token, str) and token.endswith(mark):
            token = token.removesuffix(mark)
            marks.add(mark)
    return None if token == "" else token, marks


def with_mark(token: Id | None, mark: str) -> str:
    name, marks = without_marks(token)
    marks.add(mark)
    return ("" if name is None else str(name)) + "".join(each for each in (EMPTY, EMPTIED, MISSED) if each in marks)
