"""`history-search forget`"""

from datetime import datetime

import click

from .terminal import as_typed, counted, printable


def _date(context: click.Context, option: click.Parameter, text: str | None) -> datetime | None:
    try:
        return None if text is None else datetime.fromisoformat(text)
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a date like 2025-01-31 or 2025-01-31T18:00+03:00") from None


@click.command()
@click.argument("database")
@click.option("--chat", metavar="ID", help="Forget this chat; with --message, only that message of it.")
@click.option("--message", metavar="ID", help="Forget this message. `search --json` shows the ids.")
@click.option("--user", metavar="ID", type=as_typed, help="Forget every chat whose id is make_chat_id(ID, ...).")
@click.option(
    "--idle-since", metavar="DATE", callback=_date, help="Forget every chat unchanged since then (UTC by default)."
)
@click.pass_context
def forget(
    context: click.Context,
    database: str,
    chat: str | None,
    message: str | None,
    user: str | None,
    idle_since: datetime | None,
) -> None:
    """Erase a chat, a message, a user's chats or idle chats for good.

    A chat's sub-agent chats go with it.
    """
    from ..files.source import choose_chat
    from ..stores import open_store

    targets = [chat if message is None else message, user, idle_since]
    if len([target for target in targets if target is not None]) != 1:
        context.fail(
            "say what to forget: --chat ID (with --message ID for one message), --user ID or --idle-since DATE"
        )
    with open_store(database, create=False) as store:
        if idle_since is not None:
            what = counted(store.forget_idle(idle_since), "idle chat")
        elif user is not None:
            what = f"{counted(store.forget_user(user), 'chat')} of user {user!r}"
        elif message is not None:
            chat = choose_chat(store.chat_ids(), chat)
            store.forget_message(chat, message)
            what = f"message {message!r} of chat {chat!r}"
        else:
            chat_ids = store.chat_ids()
            store.forget(str(chat))  # Even if it is unknown: that finishes an erasure that a reader had blocked.
            what = f"chat {choose_chat(chat_ids, chat)!r}"
    click.echo(printable(f"Forgot {what}."))
