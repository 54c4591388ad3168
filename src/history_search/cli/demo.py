"""`history-search demo`"""

from dataclasses import dataclass

import click

from ..chat.messages import Message, Text, ToolCall, ToolResult
from ..labels import TOOL_NAME
from .terminal import echo_reply, json_line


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
def demo(lang: str) -> None:
    """Show a summary losing a detail, and the search finding it."""
    from ..client import HistorySearch
    from ..stores import open_store

    story = _STORIES[lang]
    question = Message("question", "user", story.question)
    with open_store("memory:") as store:
        store.append("demo", [*story.earlier, question])
        store.compact("demo", through_id=story.earlier[-1].id)
        reply = HistorySearch(store, language=lang).tool("demo")(story.query)

    scenes = (
        "\n".join(map(_spoken, story.earlier)),
        f"  {story.summary}",
        _spoken(question),
        f"  {TOOL_NAME}({json_line({'query': story.query})})",
    )
    for heading, scene in zip(story.headings, scenes, strict=False):
        click.echo(f"{click.style(heading, bold=True)}\n{scene}\n")
    click.secho(story.headings[-1], bold=True)
    echo_reply(reply, story.query)


def _spoken(message: Message) -> str:
    said = []
    for part in message.parts:
        match part:
            case Text(text) | ToolResult(_, text):
                said.append(text)
            case ToolCall(name, arguments):
                said.append(f"{name}({json_line(arguments)})")
    return f"  {message.role + ':':<11}{' '.join(said)}"
