"""The `history-search` command. A subcommand's module is imported only when it runs."""

import os
import sys
from importlib import import_module
from typing import Any, NoReturn, cast

import click

from .. import __version__
from ..errors import HistorySearchError
from .terminal import ERROR, complain, prepare_streams, show_warnings

_COMMANDS = {
    "demo": ("search", "Show a summary losing a detail, and the search finding it."),
    "eval": ("eval", "Measure on your own chats what the search would bring back."),
    "search": ("search", "Print what the model would get for a query."),
    "explain": ("search", "Show why a query finds what it does, and not the rest."),
    "status": ("database", "List the chats, and what is hidden or was not recorded."),
    "import": ("database", "Copy a chat file into a database."),
    "export": ("database", "Write chats, with every branch, as JSON Lines."),
    "forget": ("database", "Erase a chat, a message, a user's chats or idle chats."),
    "migrate": ("database", "Bring a database to this release's format."),
    "mcp": ("hosts", "Serve the tool to Claude Code, Codex or another MCP host."),
    "hook": ("hosts", "Remind a coding agent of the search after a compaction."),
    "labels": ("hosts", "Print the tool's titles as JSON, for a front end."),
}
"""The module that has each as `NAME_command`, and its line in `--help`."""


class _Program(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = import_module(f"{__name__}.{_COMMANDS[cmd_name][0]}")
        return cast(click.Command, getattr(module, f"{cmd_name}_command"))

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in _COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            # Python flushes again as it exits. Click's own answer is status 1, which here means "not found".
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(141)

    def main(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Run, and turn every expected failure into one line."""
        prepare_streams()
        kwargs["standalone_mode"] = False
        try:
            sys.exit(super().main(*args, **kwargs) or 0)
        except click.Abort:
            sys.exit(130)
        except click.exceptions.NoArgsIsHelpError as error:
            error.show()
        except click.UsageError as error:
            command = error.ctx.command_path if error.ctx else "history-search"
            complain(f"{error.format_message().rstrip('.')}; see `{command} --help`")
        except click.ClickException as error:
            complain(error.format_message())
        except (HistorySearchError, OSError) as error:
            complain(str(error))
        except MemoryError:
            complain("out of memory; split the chat, or allow this process more")
        sys.exit(ERROR)


@click.group(cls=_Program, name="history-search", context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="history-search %(version)s")
@click.pass_context
def main(context: click.Context) -> None:
    """Find exact details in the part of a chat that was compacted away."""
    if context.invoked_subcommand != "hook":  # It runs inside a coding agent's turn, and has no time to import logging.
        show_warnings(context)
