"""The commands that show a search: `search`, `explain` and `demo`."""

import os
import sys
from contextlib import closing
from dataclasses import asdict, dataclass
from typing import Any

import click

from ..chat.messages import Branch, Id, Message, Text, ToolCall, ToolResult
from ..client import HistorySearch
from ..engine import matched_spans
from ..files.source import choose_chat, open_source
from ..labels import TOOL_NAME
from ..retrieval.requests import Search
from ..retrieval.results import SearchResult, Status
from ..tool.syntax import parse
from .options import REPLY_OPTIONS, SCOPE_OPTIONS, keeping, tail_length
from .terminal import ERROR, as_typed, complain, echo_json, echo_lines, json_line, printable

_EXIT_CODES = {Status.FOUND: 0, Status.NO_MATCH: 1, Status.NOT_COMPACTED: 1}

_QUERY_PARAMETERS = (
    click.Argument(["address"], metavar="SOURCE"),
    click.Argument(["words"], metavar="QUERY", nargs=-1, type=as_typed, required=True),
    click.Option(["--chat"], metavar="ID", help="The chat to search, if SOURCE holds several."),
    *SCOPE_OPTIONS,
    *REPLY_OPTIONS,
    click.Option(["--json", "as_json"], is_flag=True, help="Print the result as JSON."),
)


@dataclass(frozen=True)
class _OneBranch:
    only: Branch

    def branch(self, chat_id: Id, head_id: Id | None = None) -> Branch:
        return self.only


@click.command(params=[*_QUERY_PARAMETERS])
@click.option("--lang", "language", type=click.Choice(["en", "ru"]), default="en", help="The reply's language.")
def search_command(words: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Print what the model would get for QUERY: words, filters such as from:user, or a handle such as read:12.

    SOURCE is a chat file, a SQLite file or a postgresql:// address. Nothing is written.
    The exit code is 0 if something was found, 1 if not, and 2 on an error.
    """
    query = " ".join(words)
    searcher, chat = _open(**options, cache_bytes=0)
    result = searcher.search(chat, query)
    if as_json:
        echo_json(_result_json(result))
    elif result.status in _EXIT_CODES:
        _echo_reply(result.text, query)
    _exit_with(result.status)


@click.command(params=[*_QUERY_PARAMETERS])
def explain_command(words: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Show how QUERY was read, and each stored message that matches it: hidden, visible or abandoned.

    This prints text that the model must not see. SOURCE and the exit code are as for `search`.
    """
    searcher, chat = _open(**options)
    explanation = searcher.explain(chat, " ".join(words))
    if as_json:
        matches = [asdict(match) | {"message_id": str(match.message_id)} for match in explanation.matches]
        echo_json(asdict(explanation) | {"result": _result_json(explanation.result), "matches": matches})
    elif explanation.result.status in _EXIT_CODES:
        echo_lines(str(explanation).split("\n"))
    _exit_with(explanation.result.status)


def _open(
    address: str, chat: str | None, keep_last: int | None, everything: bool, **settings: Any
) -> tuple[HistorySearch, str]:
    """A search of the source, which is open until the command ends, and the chat's id."""
    tail = tail_length(keep_last, everything)
    source = click.get_current_context().with_resource(closing(open_source(address)))
    chat = choose_chat(source, chat)
    searched = source if tail is None else _OneBranch(keeping(source.branch(chat), tail))
    return HistorySearch(searched, **settings), chat


def _exit_with(status: Status) -> None:
    if status is Status.NOT_COMPACTED:
        complain("nothing is hidden in this chat; --keep-last N hides all but its last N messages, --all searches all")
    elif status is Status.EMPTY_QUERY:
        complain("the query is empty; give a word or a number to look for")
    click.get_current_context().exit(_EXIT_CODES.get(status, ERROR))  # Why a store is unavailable has been logged.


def _result_json(result: SearchResult) -> dict[str, object]:
    hits = [
        asdict(hit) | {"message_id": str(hit.message_id), "created_at": hit.created_at and hit.created_at.isoformat()}
        for hit in result.hits
    ]
    return {"status": result.status, "total": result.total, "hits": hits}


def _echo_reply(reply: str, query: str) -> None:
    """The tool's reply; on a terminal, with the matches highlighted."""
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    for raw_line in reply.split("\n"):
        line = "\t".join(printable(cell) for cell in raw_line.split("\t"))
        is_quote = line.startswith("> ")
        click.echo(_highlighted(line, query) if colour and is_quote else line)


def _highlighted(line: str, query: str) -> str:
    request = parse(query).request
    words = " ".join([request.words, *request.phrases]) if isinstance(request, Search) else ""
    pieces: list[str] = []
    done = 0
    for start, end in matched_spans(line, words):
        pieces += [line[done:start], click.style(line[start:end], fg="red", bold=True)]
        done = end
    return "".join(pieces) + line[done:]


@dataclass(frozen=True)
class _Story:
    headings: tuple[str, str, str, str, str]
    earlier: list[Message]
    summary: str
    question: str
    query: str


_STORIES = {
    "en": _Story(
        headings=(
            "A chat with an agent",
            "The context fills up, and a summary replaces those messages",
            "The user asks for a detail that the summary lost",
            "The model searches",
            "The tool replies",
        ),
        earlier=[
            Message(1, "user", "We move billing on Friday. The staging database is at 10.0.0.5:5432."),
            Message(2, "assistant", [Text("I'll back it up first."), ToolCall("backup", {"host": "10.0.0.5"})]),
            Message(3, "tool", [ToolResult("backup", "Backup saved to /srv/dumps/billing_7f3a9c.dump (412 MB)")]),
            Message(4, "assistant", "Done. Shall I draft the announcement?"),
            Message(5, "user", "Yes, and mention ten minutes of downtime."),
            Message(6, "assistant", "Billing will be offline for ten minutes on Friday evening."),
        ],
        summary="Billing moves on Friday. Staging is backed up and the announcement is drafted.",
        question="We have to roll back. Where did you save the backup?",
        query="backup saved",
    ),
    "ru": _Story(
        headings=(
            "Переписка с агентом",
            "Контекст заполнился, и эти сообщения заменила сводка",
            "Пользователь спрашивает о том, чего в сводке нет",
            "Модель ищет",
            "Инструмент отвечает",
        ),
        earlier=[
            Message(1, "user", "В пятницу переносим биллинг. Тестовая база — на 10.0.0.5:5432."),
            Message(2, "assistant", [Text("Сначала сохраню данные."), ToolCall("backup", {"host": "10.0.0.5"})]),
            Message(3, "tool", [ToolResult("backup", "Резервная копия: /srv/dumps/billing_7f3a9c.dump (412 МБ)")]),
            Message(4, "assistant", "Готово. Написать объявление?"),
            Message(5, "user", "Да, и предупреди о перерыве на десять минут."),
            Message(6, "assistant", "В пятницу вечером биллинг будет недоступен десять минут."),
        ],
        summary="Биллинг переносят в пятницу. Данные тестовой базы сохранены, объявление готово.",
        question="Придётся откатиться. Куда ты положил резервную копию?",
        query="резервную копию",
    ),
}


@click.command()
@click.option("--lang", type=click.Choice(list(_STORIES)), default="en", help="The demo's language.")
def demo_command(lang: str) -> None:
    """Show a summary losing a detail, and the search finding it."""
    story = _STORIES[lang]
    source = _OneBranch(keeping(Branch(story.earlier), 0))
    reply = HistorySearch(source, language=lang).tool("demo")(story.query)
    scenes = (
        "\n".join(map(_spoken, story.earlier)),
        f"  {story.summary}",
        _spoken(Message("question", "user", story.question)),
        f"  {TOOL_NAME}({json_line({'query': story.query})})",
    )
    for heading, scene in zip(story.headings, scenes, strict=False):
        click.echo(f"{click.style(heading, bold=True)}\n{scene}\n")
    click.secho(story.headings[-1], bold=True)
    _echo_reply(reply, story.query)


def _spoken(message: Message) -> str:
    said = []
    for part in message.parts:
        match part:
            case Text(text) | ToolResult(_, text):
                said.append(text)
            case ToolCall(name, arguments):
                said.append(f"{name}({json_line(arguments)})")
    return f"  {message.role + ':':<11}{' '.join(said)}"
