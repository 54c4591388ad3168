"""The turns that the web chat opens with, and a scripted model that carries on from them with no key."""

import re
from dataclasses import dataclass

from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart, ToolCallPart, ToolReturnPart, UserPromptPart
from pydantic_ai.models.function import AgentInfo

# "Message 3 · user · read:3", and under it "> The locker code is 4417."
USERS_QUOTE = re.compile(r"(?m)^(?!>).* · (?:user|пользователь) · .*?read:(\d+).*\n> (.*)")
CORRECTION = re.compile(r"(?i)(?:sorry|actually|correction|no|oops|нет|ой|точнее|поправка)\b")
QUESTION_WORDS = set(
    """what when where which who how the was are did does you your our again say tell
    какой какая какое какие как что где когда кто мой моя моё мои мою меня нас наш был была""".split()
)


@dataclass(frozen=True)
class Script:
    opening: list[tuple[str, str]]
    question: str
    summary: str
    noted: str
    found: str
    in_view: str
    not_found: str
    failed: str

    def respond(self, messages: list[ModelMessage], info: AgentInfo) -> ModelResponse:
        """Search when asked a question, and answer with one of the user's statements."""
        last = messages[-1].parts[-1]
        if not info.function_tools:  # Only the summariser runs without tools.
            part = TextPart(self.summary)
        elif isinstance(last, ToolReturnPart):
            prompts = [
                part.content for message in messages for part in message.parts if isinstance(part, UserPromptPart)
            ]
            part = TextPart(self.answer(prompts[-1], last.content, in_view=prompts[:-1]))
        elif last.content.endswith("?"):
            part = ToolCallPart("search_earlier_conversation", {"query": last.content.rstrip("?")})
        else:
            part = TextPart(self.noted)
        return ModelResponse([part])

    def answer(self, question: str, reply: str, in_view: list[str]) -> str:
        """The latest statement that has most of the question's words, or that corrects such a one."""
        quotes = sorted((int(position), text) for position, text in USERS_QUOTE.findall(reply))
        wanted, best = stems(question), None
        for text in [*(text for _, text in quotes), *in_view]:
            is_about_it = 2 * len(wanted & stems(text)) > len(wanted)
            if not text.endswith("?") and (is_about_it or (best and CORRECTION.match(text))):
                best = text
        if best is None:
            return self.not_found
        return (self.in_view if best in in_view else self.found).format(best)


def stems(text: str) -> set[str]:
    return {word[:4] for word in re.findall(r"\w{3,}", text.lower()) if word not in QUESTION_WORDS}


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
        in_view="You have just said: {}",
        not_found="I can't find that in the earlier conversation.",
        failed="The model did not answer ({}). Please send that again.",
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
        in_view="Вы только что писали: {}",
        not_found="В старой переписке этого нет.",
        failed="Модель не ответила ({}). Отправьте сообщение ещё раз.",
    ),
}
