"""Where a provider's own compaction cuts a list."""

from collections.abc import Iterable

from ..chat.messages import SUMMARY, UNSEARCHED_ROLES
from .entry import PROVIDER as PROVIDER, RESPONSES_API as RESPONSES_API


def last_cut(speakers: Iterable[tuple[str, str | None]]) -> int | None:
    """Given each message's role and author, the position of the last summary that hides what stands before it.

    `responses.compact` returns the messages that stay in view, and then the same item as a server-side compaction.
    With only the user's messages before it, that item is taken to hide nothing: when unsure, show less.
    With replies before it too, only the recorded chat can tell, and recording checks the cut against that.
    """
    cut = None
    only_prompts = True
    for position, (role, author) in enumerate(speakers):
        if role == SUMMARY and author in (PROVIDER, RESPONSES_API):
            if author == PROVIDER or not only_prompts:
                cut = position
            only_prompts = False
        elif role != "user" and role not in UNSEARCHED_ROLES:
            only_prompts = False
    return cut
