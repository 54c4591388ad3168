"""Whether the hidden part plainly bears on a prompt, so that quoting it unasked helps more than it misleads."""

import re
from math import sqrt

from .. import engine
from ..engine.languages import detect
from ..limits import MAX_QUERY_CHARS
from .requests import Search

_COVERAGE = 0.8
"""What a question needs: about two fifths of its weight in one passage. `benchmarks.unasked` shows the trade."""
_NOT_A_QUESTION = 1.25
"""A statement or an order needs this much more. It seldom wants a detail back, even if its subject came up before."""
_SHORT_PROMPT_WORDS = 10
"""A question about the past is short. A longer prompt brings its own context, so it needs more the longer it is."""

_QUESTION = re.compile(
    r"""[?？؟]
      | ^\W* (?: what | which | who | whose | when | where | why | how | remind | recall
               | что | как\w{0,3} | кто | чей | когда | где | куда | почему | сколько | напомни\w* ) \b
    """,
    re.VERBOSE | re.IGNORECASE,
)
"""A question mark anywhere, or an opening such as "which port was it" or «напомни адрес»."""

# Small talk keeps a conversation going, and names nothing to look up.
_ENGLISH = """
    ok okay k kk yes yeah yep yup no nope nah sure right correct exactly indeed absolutely definitely certainly
    agreed agree alright fine good great nice cool perfect awesome excellent amazing wonderful brilliant lovely
    super neat thanks thank thx ty cheers appreciate appreciated lot lots bunch welcome pls plz sorry oops wow hmm
    hm oh ah aha lol haha hi hello hey bye goodbye morning afternoon evening night day later see soon go going ahead
    continue proceed keep carry next resume try retry wait stop hold sec second moment never mind nevermind forget
    let lets got get gotcha understood understand noted clear makes make sense sounds sound looks look seems like
    love works worked work job well helpful helps help helped useful really now lgtm ready interesting true fair
    enough problem worries know think guess maybe one time way thing things tell say anyway ll ve re s t m d yea ya
    aye okey righto roger affirmative seriously huh eh oof np kindly obliged grateful mate buddy man friend
    fantastic terrific superb splendid best better finish finished move moving onward onwards along start begin
    repeat redo fix approved approve confirm confirmed acknowledged totally completely quite pretty far still step
    plan idea point stuff take care glad happy hear nothing needed need want wanted answer reply response
    explanation info information quick fast amazingly perfectly"""
_RUSSIAN = """
    ок окей ага угу да нет неа ну вот так ладно хорошо отлично прекрасно замечательно супер класс круто здорово норм
    нормально пойдет годится верно точно именно правильно конечно согласен согласна договорились понял поняла
    понятно ясно принято спасибо спс благодарю большое огромное пожалуйста извини извините прости простите привет
    здравствуй здравствуйте пока свидания доброе добрый доброй утро день вечер ночи давай давайте дальше далее
    продолжай продолжайте продолжи продолжим продолжаем вперед поехали действуй делай сделай попробуй повтори еще
    раз снова подожди погоди стоп стой хватит секунду минуту неважно забудь проехали готово готов готова работает
    заработало получилось помогло помог помощь выручил молодец очень теперь интересно хм ого ой звучит выглядит идея
    может знаю думаю пусть будет все всем тебе вам дела работа хорошая отличная серьезно правда разумеется
    безусловно естественно идеально шикарно великолепно чудесно отличненько ладненько хорош лучший лучшая умница
    пасиб спасибки благодарен благодарна большущее пожалуй плиз идем двигаемся двигайся продолжить продолжаю начинай
    начнем заканчивай подходит устраивает подтверждаю одобряю разобрался разобралась помогла выручила ответ совет
    объяснение информацию подсказку друг дружище ничего больше надо нужно буду знать учту всего доброго хорошего дня
    завтра встречи"""
_OTHERS = """
    danke vielen dank bitte ja nein gut weiter hallo gracias muchas vale sí hola sigue continúa perfecto favor merci
    beaucoup oui bonjour accord grazie mille ciao bene obrigado obrigada дякую добре 好 好的 谢谢 继续 是的 你好
    はい ありがとう ありがとうございます 続けて 네 감사합니다 شكرا"""

_SMALL_TALK = frozenset(f"{_ENGLISH} {_RUSSIAN} {_OTHERS}".split())

_CLAUSE_END = re.compile(r"(?<=[.,;!?])(?=\s)|(?<=[\n。，！？])")
"""After "Thanks!" in "Thanks! Which port?", but not inside 10.0.0.5."""


def search_for(prompt: str) -> Search:
    """The prompt as plain words, less whole clauses of small talk: "OK, go on" loses "go", and "Go 1.22?" keeps it."""
    text = prompt[:MAX_QUERY_CHARS]
    language = detect(text)

    def names_something(clause: str) -> bool:
        words = re.findall(r"\w+", clause.lower().replace("ё", "е"))
        return any(word not in _SMALL_TALK and not language.is_function_word(word) for word in words)

    return Search(words="".join(filter(names_something, _CLAUSE_END.split(text))), is_recall=True)


def passes(prompt: str, ranking: engine.Ranking) -> bool:
    """`prompt` is without its small talk, and `ranking` is that of its words, by relevance."""
    if not ranking.total:
        return False
    is_question = _QUESTION.search(prompt) is not None
    words = len(ranking.weights) + len(ranking.missing)
    # One shared word is chance, or a "splendid" that no list of small talk holds, unless it is what was asked about.
    if ranking.most_words == 1 and (words > 2 or not is_question):
        return False
    needed = _COVERAGE * sqrt(max(words / _SHORT_PROMPT_WORDS, 1))
    if not is_question:
        needed *= _NOT_A_QUESTION
    return ranking.coverage >= needed
