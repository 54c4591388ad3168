"""The turns that the web chat opens with, and a scripted model that carries on from them with no key."""

from dataclasses import dataclass

from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import AgentInfo


@dataclass(frozen=True)
class Script:
    opening: list[tuple[str, str]]
    question: str
    summary: str
    noted: str
    found: str
    not_found: str

    def respond(self, messages: list[ModelMessage], info: AgentInfo) -> ModelResponse:
        """Search when asked a question, and answer with the first statement that the search quotes."""
        last = messages[-1].parts[-1]
        if not info.function_tools:  # Only the summariser runs without tools.
            part = TextPart(self.summary)
        elif isinstance(last, ToolReturnPart):
            quotes = [line[2:] for line in last.content.splitlines() if line.startswith("> ")]
            statements = [quote for quote in quotes if not quote.endswith("?")]
            part = TextPart(self.found.format(statements[0]) if statements else self.not_found)
        elif last.content.endswith("?"):
            part = ToolCallPart("search_earlier_conversation", {"query": last.content.rstrip("?")})
        else:
            part = TextPart(self.noted)
        return ModelResponse([part])


SCRIPTS = {
    "en": Script(
        opening=[
            ("The staging server's address is 10.0.0.5, port 5432.", "Noted."),
            ("We release on Thursdays, after the stand-up.", "Thursdays it is."),
        ],
        question="What is the staging server's address?",
        summary="The user described their set-up and plans.",
        noted="Noted.",
        found="I looked it up: {}",
        not_found="I can't find that in the earlier conversation.",
    ),
    "ru": Script(
        opening=[
            ("Адрес тестового сервера — 10.0.0.5, порт 5432.", "Принято."),
            ("Релизы выпускаем по четвергам, после планёрки.", "Хорошо, по четвергам."),
        ],
        question="Какой адрес у тестового сервера?",
        summary="Пользователь рассказал о своём окружении и планах.",
        noted="Принято.",
        found="Вот что нашлось: {}",
        not_found="В старой переписке этого нет.",
    ),
}
