"""English forms that trimming an ending cannot reach."""

from functools import cache

_IRREGULAR = """
    become became, begin began begun, bite bitten, blow blew blown, break broke broken, bring brought, build built,
    buy bought, catch caught, choose chose chosen, come came, deal dealt, dig dug, draw drew drawn, drink drank drunk,
    drive drove driven, eat ate eaten, fall fell fallen, feed fed, feel felt, fight fought, find found, flee fled,
    fly flew flown flies, forbid forbade, forget forgot forgotten, freeze froze frozen, get got gotten, give gave given,
    go went gone goes going, grow grew grown, hang hung, hear heard, hide hid hidden, hold held, keep kept,
    know knew known, lay laid, lead led, leave left, lend lent, lose lost, make made, mean meant, meet met, pay paid,
    ride rode ridden, ring rang rung, rise rose risen, run ran, say said, see saw seen, seek sought, sell sold,
    send sent, shake shook shaken, shoot shot, sing sang sung, sink sank sunk, sit sat, sleep slept, speak spoke spoken,
    spend spent, stand stood, steal stole stolen, stick stuck, strike struck, swim swam swum, take took taken,
    teach taught, tear tore torn, tell told, think thought, throw threw thrown, understand understood, wake woke woken,
    wear wore worn, win won, withdraw withdrew withdrawn, write wrote written,
    die dies died dying, lie lies lied lying, tie ties tied tying, try tries tried trying, cry cries cried crying,
    dry dries dried drying, child children, foot feet, half halves, index indices, knife knives, man men, mouse mice,
    person people, shelf shelves, tooth teeth, wife wives, wolf wolves, woman women
"""


def other_forms(word: str, stem: str) -> list[str]:
    return _families().get(word) or _families().get(stem, [])


@cache
def _families() -> dict[str, list[str]]:
    return {form: family for family in map(str.split, _IRREGULAR.split(",")) for form in family}
