"""--keep-last and --all: saying what is hidden when the chat itself does not."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from ..chat.messages import Branch

_Command = TypeVar("_Command", bound=Callable[..., Any])


def scope_options(command: _Command) -> _Command:
    keep_last = click.option(
        "--keep-last", type=click.IntRange(min=0), metavar="N", help="Treat all but the last N messages as summarised."
    )
    everything = click.option("--all", "everything", is_flag=True, help="Treat every message as summarised.")
    return keep_last(everything(command))


def tail_length(keep_last: int | None, everything: bool) -> int | None:
    """How many messages stay in view, or None if the chat decides."""
    if everything and keep_last is not None:
        raise click.UsageError("give either --keep-last or --all, not both", click.get_current_context())
    return 0 if everything else keep_last


def keeping(branch: Branch, tail: int) -> Branch:
    """The branch with all but its last `tail` messages hidden."""
    hidden = len(branch.messages) - tail
    return Branch(branch.messages, branch.messages[hidden - 1].id if hidden > 0 else None)
