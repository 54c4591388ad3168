"""The commands that other programs run: `mcp` and `hook` for coding agents, and `labels` for a front end."""

import json
import os
import threading
from contextlib import closing, suppress

import click

from ..errors import InvalidInput
from ..labels import ENGLISH_HISTORY_SEARCH_TITLES, HISTORY_SEARCH_TITLES
from ..tool.coding_agents import REMINDERS
from .terminal import echo_json

_TITLES = {"en": ENGLISH_HISTORY_SEARCH_TITLES, "ru": HISTORY_SEARCH_TITLES}

_INPUT_SECONDS = 0.5
"""Hosts send their event at once. One that leaves the pipe open must not hold up its own turn."""

_MAX_CHUNKS = 256
"""Of 64 KiB each. An event is a few hundred bytes, and endless input must not fill the memory."""


@click.command()
@click.option("--source", "address", metavar="SOURCE", help="Always search this chat file, transcript or database.")
@click.option("--chat", metavar="ID", help="The chat to search, if SOURCE holds several.")
@click.option("--lang", type=click.Choice(["en", "ru"]), default="en", help="The language of the tool and its replies.")
@click.pass_context
def mcp_command(context: click.Context, address: str | None, chat: str | None, lang: str) -> None:
    """Serve the tool over standard input and output. The host starts this command itself.

    Without --source, each call searches the Claude Code or Codex transcript that it comes from. Nothing is written.
    """
    if chat is not None and address is None:
        raise click.UsageError("--chat needs --source")
    try:
        from ..integrations.mcp import serve
    except ImportError as error:
        raise InvalidInput(
            f"the server needs the `mcp` extra ({error}); run `pip install 'history-search[mcp]'`"
        ) from None
    from ..files.source import choose_chat, open_source

    source = None if address is None else context.with_resource(closing(open_source(address)))
    serve(None if source is None else (source, choose_chat(source, chat)), lang)


# Nothing here may be a usage error: hosts take its exit code, 2, as an order to stop.
@click.command(context_settings={"ignore_unknown_options": True, "allow_extra_args": True})
@click.option("--lang", metavar="[en|ru]", is_flag=False, flag_value="en", default="en", help="The language.")
def hook_command(lang: str) -> None:
    """Remind the model that it can search. Run it as a SessionStart hook of Claude Code or Codex.

    It says nothing when a session starts for another reason than a compaction, and always exits with 0.
    """
    if _source() == "compact":
        with suppress(OSError):
            os.write(1, f"{REMINDERS.get(lang, REMINDERS['en'])}\n".encode())


def _source() -> object:
    """Why the session starts, from the host's event. If that cannot be read, its matcher is trusted."""
    chunks: list[bytes] = []

    def read() -> None:
        with suppress(OSError):
            while len(chunks) < _MAX_CHUNKS and (chunk := os.read(0, 2**16)):
                chunks.append(chunk)

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    reader.join(_INPUT_SECONDS)
    try:
        return json.loads(b"".join(chunks))["source"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return "compact"


@click.command()
@click.option("--lang", type=click.Choice(list(_TITLES)), help="Print this language's mapping alone.")
@click.option("--json", is_flag=True, expose_value=False, hidden=True)
def labels_command(lang: str | None) -> None:
    """Print the tool's titles as JSON, for a front end."""
    echo_json(_TITLES[lang] if lang else _TITLES)
