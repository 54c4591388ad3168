"""`history-search forget`"""

from datetime import datetime

import click

from .terminal import counted, printable


def _date(context: click.Context, option: click.Parameter, text: str | None) -> datetime | None:
    try:
        return None if text is None else datetime.fromisoformat(text)
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a date like 2025-01-31 or 2025-01-31T18:00+03:00") from None


@click.command()
@click.argument("database")
@click.option("--chat", metavar="ID", help="Forget this chat; with --message, only that message of it.")
@click.option("--message", metavar="ID", help="Forget this message. `search --json` shows the ids.")
@click.option(
    "--idle-since", metavar="DATE", callback=_date, help="Forget every chat unchanged since then (UTC by default)."
)
@click.pass_context
def forget(
    context: click.Context, database: str, chat: str | None, message: str | None, idle_since: datetime | None
) -> None:
    """Erase a chat, a message or idle chats for good."""
    from ..files.source import choose_chat
    from ..stores import open_store

    if (chat is None and message is None) == (idle_since is None):
        context.fail("say what to forget: either --chat ID (with --message ID for one message) or --idle-since DATE")
    with open_store(database, create=False) as store:
        if idle_since is not None:
            what = counted(store.forget_idle(idle_since), "idle chat")
        elif message is not None:
            chat = choose_chat(store.chat_ids(), chat)
            store.forget_message(chat, message)
            what = f"message {message!r} of chat {chat!r}"
        else:
            chat_ids = store.chat_ids()
            store.forget(str(chat))  # Even if it is unknown: that finishes an erasure that a reader had blocked.
            what = f"chat {choose_chat(chat_ids, chat)!r}"
    click.echo(printable(f"Forgot {what}."))
