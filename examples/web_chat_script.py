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
    failed: str
    send: str
    notes: tuple[str, ...]
    """How those lines of the tool's reply begin that name missing words and near spellings."""

    def respond(self, messages: list[ModelMessage], info: AgentInfo) -> ModelResponse:
        """Search when asked a question, and relay the reply."""
        last = messages[-1].parts[-1]
        if not info.function_tools:  # Only the summariser runs without tools.
            part = TextPart(self.summary)
        elif isinstance(last, ToolReturnPart):
            part = TextPart(self.relay(last.content))
        elif last.content.endswith("?"):
            part = ToolCallPart("search_earlier_conversation", {"query": f"{last.content.rstrip('?')} from:user"})
        else:
            part = TextPart(self.noted)
        return ModelResponse([part])

    def relay(self, reply: str) -> str:
        """The top hit, unless a word is missing: then the hit may be about something else."""
        lines = reply.splitlines()
        notes = [line for line in lines if line.startswith(self.notes)]
        quotes = [line.removeprefix("> ") for line in lines if line.startswith("> ")]
        if quotes and not notes:
            return self.found.format(quotes[0])
        return "\n".join([*notes, self.not_found])


SCRIPTS = {
    "en": Script(
        opening=[
            ("The staging server's address is 10.0.0.5, port 5432.", "Noted."),
            ("We release on Thursdays, after the stand-up.", "Thursdays it is."),
        ],
        question="What is the staging server's address?",
        summary="The user described their set-up and plans.",
        noted="Noted.",
        found="The best match: {}",
        not_found="So I have no answer. The last few messages are not searched until they are summarised.",
        failed="The model did not answer ({}). Please send that again.",
        send="Send",
        notes=("Not in ", "Similar words"),
    ),
    "ru": Script(
        opening=[
            ("Адрес тестового сервера — 10.0.0.5, порт 5432.", "Принято."),
            ("Релизы выпускаем по четвергам, после планёрки.", "Хорошо, по четвергам."),
        ],
        question="Какой адрес у тестового сервера?",
        summary="Пользователь рассказал о своём окружении и планах.",
        noted="Принято.",
        found="Лучшее совпадение: {}",
        not_found="Ответа у меня нет. Последние сообщения попадут в поиск, когда их заменит пересказ.",
        failed="Модель не ответила ({}). Отправьте сообщение ещё раз.",
        send="Отправить",
        notes=("В старой переписке", "В том, что выбрано", "Есть похожие слова"),
    ),
}
