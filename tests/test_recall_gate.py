"""When `tool.recall` speaks."""

import pytest

from tests.helpers import compacted

FACTS = [
    "The staging server is 10.0.0.5",
    "We settled on port 5433 for the database",
    "Код от домофона — 4471, подъезд третий",
    "The service is built with Go version 1.22",
    "我们的数据库密码放在保险箱里",
]
SMALL_TALK = [
    *("ok", "OK!", "okkk", "go on", "Go on, please.", "ok?", "Really?", "do it", "And then?", "yes", "No, thanks"),
    *(
        "Thank you very much!",
        "Sounds good, let's go ahead",
        "That's perfect, thanks a lot",
        "Try again",
        "Much obliged, mate!",
        "Seriously?",
        "Great, moving on",
        "Splendid",
    ),
    *(
        "Got it. What's next?",
        "How are you?",
        "Good morning",
        "👍",
        "👍 🎉",
        "...",
        "",
        "1",
        "Muchas gracias",
        "好的，谢谢",
    ),
    *("спасибо", "Спасибо большое!", "спасибооо", "Давай дальше", "Ок, продолжай", "Понял, всё работает", "Ещё раз"),
    *("Да, всё верно", "Что дальше?", "Как дела?", "Спасибо за ответ, идём дальше", "Ну ладно, пойдёт"),
]


@pytest.mark.parametrize("size", [0, 200])
@pytest.mark.parametrize(
    ("prompt", "detail"),
    [
        ("What is the address of the staging server?", "10.0.0.5"),
        ("staging server", "10.0.0.5"),
        ("Which port was it?", "5433"),
        ("which port did we pick", "5433"),
        ("Great, thanks a lot! Sorry, which port?", "5433"),
        ("Which Go version?", "1.22"),
        ("Спасибо! Напомни код от домофона", "4471"),
        ("数据库密码在哪里？", "保险箱"),
    ],
)
def test_it_speaks_when_the_hidden_part_bears_on_the_prompt(prompt, detail, size):
    others = [f"A remark about the weather on day {number}" for number in range(size)]
    assert detail in compacted(*FACTS, *others).tool("c").recall(prompt)


def test_it_speaks_in_the_shortest_of_chats():
    assert "10.0.0.5" in compacted(FACTS[0]).tool("c").recall("What is the address of the staging server?")


@pytest.mark.parametrize("prompt", SMALL_TALK)
def test_it_never_speaks_for_small_talk_even_if_the_hidden_part_holds_it(prompt):
    assert compacted(*FACTS, *filter(None, SMALL_TALK)).tool("c").recall(prompt) is None


@pytest.mark.parametrize(
    "prompt",
    [
        "Write a poem about a port",
        "What wine goes with cheese, apart from port and sherry?",
        "Напиши код сортировки на Питоне",
        "请写一首关于春天的诗，不要提到数据",
        "I am planning a trip through Portugal with my parents, who love old trains, tiled stations, river cruises "
        "and long lunches. Suggest a route from the port of Lisbon, with good service along the way.",
    ],
)
def test_it_keeps_quiet_for_a_word_shared_by_chance(prompt):
    assert compacted(*FACTS).tool("c").recall(prompt) is None
