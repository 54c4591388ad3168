"""Russian forms. Snowball trims endings; the fleeting vowels, short stems and changing roots are here."""

import re
from collections.abc import Callable, Collection
from functools import cache

from ..values import shared_start

_CONSONANT = "[бвгджзклмнпрстфхцчшщ]"
_NOUN_ENDINGS = ["", *"а я у ю е и ы о ь й ом ем ой ей ою ею ью ов ев ам ям ах ях ами ями ьми".split()]
_ADJECTIVE_ENDINGS = "ый ий ая яя ое ее ые ие ого его ому ему ым им ую юю ых их ыми ими".split()
_VERB_ENDINGS = "ть ти л ла ло ли ет ешь ете ут ют ит ишь ите ат ят".split()
_ENDINGS = frozenset(_NOUN_ENDINGS + _ADJECTIVE_ENDINGS + _VERB_ENDINGS)

# Roots that replace each other at the end of a stem, after any prefix: войти and вошёл, взять and возьму.
_ROOTS = """
    йти:йд:шел:шл:шедш, нять:йм:ним, жить:жив:жил, брать:бер:брал, звать:зов:звал, писать:пиш:писал,
    казать:каж:казал, мочь:мог:мож, расти:рос:раст, вести:вел:вед, нести:нес, везти:вез, ехать:ед:ехал,
    искать:ищ:искал, слать:шл:слал, дать:дал:даст:дад:дан, стать:стан:стал, крыть:кро:крыл:крыт, чать:чн:чал:чат
"""
_IRREGULAR = """
    человек люд, ребенок ребенк дети детей детям детьми детях, год лет, идти иду идет идут идем шел шла шло шли,
    друг друзь друзей, взять взял возьм, хотеть хоч хотел хотим хотят, хороший хорош лучш, плохой плох хуже худш,
    мать матер, дочь дочер, имя имен, время времен, деньги деньг денег, сестра сестр сестер, купить купл куплен
"""


def forms(word: str, stem: Callable[[str], str]) -> tuple[Collection[str], Collection[str], Callable[[str], bool]]:
    """The starts of words that match, the whole words that do, and a test for a true form of this word."""
    root = shared_start(word, stem(word))
    # Snowball can take a noun for a verb and trim too much, so what is left by a plain ending counts as well.
    bases = {
        root,
        *(word[: len(word) - len(end)] for end in _ENDINGS if word.endswith(end) and len(word) - len(end) > 1),
    }
    shifted = {other for base in bases for other in _shifts(base, base == word or word == base + "ь")}
    shifted.update(_irregular(word))
    starts = {root if len(root) >= 3 else word}
    whole = {base + end for base in bases | shifted if len(base) > 1 for end in _ENDINGS}

    def includes(other: str) -> bool:
        return stem(other) == stem(word)

    return starts, whole, includes


def _shifts(base: str, has_no_ending: bool) -> list[str]:
    """The base with its fleeting vowel dropped or put in: заявок and заявк-, конец and конц-, боец and бойц-."""
    found = []
    if has_no_ending and (match := re.fullmatch(f"(.+)[оеи]({_CONSONANT})", base)):
        found += [match[1] + filler + match[2] for filler in ("", "ь", "й")]
    if match := re.fullmatch(f"(.*{_CONSONANT}|.+(?=й))[ьй]?({_CONSONANT})", base):
        found += [match[1] + vowel + match[2] for vowel in "ое"]
    return found


def _irregular(word: str) -> list[str]:
    found = []
    for family in _families():
        if any(word.startswith(form) and word[len(form) :] in _ENDINGS for form in family):
            found += family
    for roots in _roots():
        for root in roots:
            prefix, matched, ending = word.rpartition(root)
            if matched and re.sub("с[яь]$", "", ending) in _ENDINGS and _PREFIX.fullmatch(prefix):
                found += [prefix + other for other in roots]
    return found


_PREFIX = re.compile(
    "(?:в|во|вы|до|за|из|изо|на|о|об|обо|от|ото|пере|по|под|подо|пре|пред|при|про|раз|рас|с|со|у|воз){0,2}"
)


@cache
def _families() -> list[list[str]]:
    return [family.split() for family in _IRREGULAR.split(",")]


@cache
def _roots() -> list[list[str]]:
    return [family.strip().split(":") for family in _ROOTS.split(",")]
