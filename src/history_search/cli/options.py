"""The options that several commands take."""

import click

from ..chat.messages import Branch
from ..limits import MAX_RESULTS, MAX_SNIPPET_CHARS

REPLY_OPTIONS = (
    click.Option(["--max-results"], type=click.IntRange(1, MAX_RESULTS), default=5, metavar="N", help="Hits to show."),
    click.Option(
        ["--snippet-chars"], type=click.IntRange(1, MAX_SNIPPET_CHARS), default=300, metavar="N", help="Snippet length."
    ),
)

SCOPE_OPTIONS = (
    click.Option(["--keep-last"], type=click.IntRange(0), metavar="N", help="Hide all but the last N messages."),
    click.Option(["--all", "everything"], is_flag=True, help="Hide every message, as if all were summarised."),
)
"""To say what is hidden when the chat itself does not."""


def tail_length(keep_last: int | None, everything: bool) -> int | None:
    """How many messages stay in view, or None if the chat decides."""
    if everything and keep_last is not None:
        raise click.UsageError("give either --keep-last or --all, not both")
    return 0 if everything else keep_last


def keeping(branch: Branch, tail: int) -> Branch:
    """The branch with all but its last `tail` messages hidden."""
    hidden = len(branch.messages) - tail
    through_id = branch.messages[hidden - 1].id if hidden > 0 else None
    return Branch(branch.messages, through_id, unrecorded=branch.unrecorded)
