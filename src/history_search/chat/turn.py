"""What one turn's searches are bound to."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from .messages import Id, Message
from .scope import Scope


@dataclass(frozen=True, slots=True)
class Turn:
    """A chat, and as much as is known of the branch and of what the model sees."""

    chat_id: Id
    head_id: Id | None = None
    """The branch's last message. None means the chat's stored head."""
    scope: Scope | None = None
    """What this turn's model cannot see. None means the scope that is stored for the branch."""
    view: Sequence[Message] | None = None
    """What the model was sent. Only for an app's own source, where nothing is recorded."""
    retry: Callable[[], Turn] | None = None
    """Set if recording failed. Call it before a search, and use the turn that it returns. It may raise again."""
