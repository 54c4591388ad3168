"""Words that keep a conversation going, and name nothing to look up."""

import re

from ..engine.languages import detect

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


def without_small_talk(text: str) -> str:
    """Whole clauses are dropped, so "OK, go on" loses "go" and "Which Go version?" keeps it."""
    language = detect(text)

    def names_something(clause: str) -> bool:
        words = re.findall(r"\w+", clause.lower().replace("ё", "е"))
        return any(word not in _SMALL_TALK and not language.is_function_word(word) for word in words)

    return "".join(filter(names_something, _CLAUSE_END.split(text)))
