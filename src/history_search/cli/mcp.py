"""`history-search mcp`"""

import click

from ..errors import InvalidInput


@click.command(short_help="Serve the tool to Claude Code, Codex or another MCP host.")
@click.option("--source", "address", metavar="SOURCE", help="Always search this chat file, transcript or database.")
@click.option("--chat", metavar="ID", help="The chat to search, if SOURCE holds several.")
@click.option("--lang", type=click.Choice(["en", "ru"]), default="en", help="The language of the tool and its replies.")
@click.pass_context
def mcp(context: click.Context, address: str | None, chat: str | None, lang: str) -> None:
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
    from ..files import open_source

    pinned = None if address is None else open_source(address, chat)
    if pinned and (close := getattr(pinned[0], "close", None)):
        context.call_on_close(close)
    serve(pinned, lang)
