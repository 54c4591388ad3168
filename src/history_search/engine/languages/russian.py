"""Russian forms. Snowball trims endings; fleeting vowels, short stems, verb suffixes and changing roots are here."""

import re
from collections.abc import Callable, Collection
from functools import cache

from ..._util.encoding import shared_start

_NOUN_ENDINGS = ["", *"а я у ю е и ы о ь й ом ем ой ей ою ею ью ов ев ам ям ах ях ами ями ьми".split()]
ENDINGS = frozenset(
    _NOUN_ENDINGS
    + "ый ий ая яя ое ее ые ие ого его ому ему ым им ую юю ых их ыми ими".split()
    + "ть ти л ла ло ли ет ешь ете ут ют ит ишь ите ат ят".split()
)
_MIN_START = 3
"""A stem shorter than this would start too many other words."""
_CONSONANT = "[бвгджзклмнпрстфхцчшщ]"
_ADJECTIVAL = "(?:[ыио]й|[ая]я|[оеыи]е|[ое]го|[ое]му?|[ыи]м|[ыи]х|[ыи]ми|[ую]ю|ей)"  # нов-ый, нов-ого
# A verb's stem without the suffix that changes between its forms: требовал and требует, получил and получен.
_VERB = (
    rf"(.{{4,}}?)(?:(?:[ое]ва|[аеия])(?:ть|л[аои]?|в|вш{_ADJECTIVAL})|(?:[ое]ва|[аея])(?:нн{_ADJECTIVAL}|н[оы])"
    rf"|[уаея]?(?:ет|ете|ешь|ют|(?:ющ|ем){_ADJECTIVAL})|ит|ите|ишь|[ая]т|[уая]щ{_ADJECTIVAL})(?:с[яь])?"
)
_ALTERNATIONS = {"ст": "щ", "т": "ч", "д": "ж", "з": "ж", "с": "ш"}
"""How a verb's stem changes before -ен: оплатить and оплачен."""

# Roots that replace each other after any prefix: войти and вошёл, понять and пойму.
_ROOTS = """
    йти йд шел шл шедш, нять нял нят йм ним, жить жив жил, брать брал бран бер, звать звал зван зов,
    писать писал писан пиш, казать казал казан каж, мочь мог мож, расти раст рос, вести вел вед веден, нести нес несен,
    везти вез везен, ехать ехал ед, искать искал ищ, слать слал слан шл, дать дал дан даст дад, стать стал стан,
    крыть крыл крыт кро, чать чал чат чн
"""
# Up to two of them: во-шёл, пред-о-ставить.
_PREFIXES = re.compile("(?:во?|вы|воз|до|за|изо?|на|о|обо?|ото?|пере|по|подо?|пред?|при|про|ра[зс]|со?|у){0,2}")
_IRREGULAR = """
    человек люд, ребенок ребенк дети детей детям детьми детях, год лет, идти иду идет идут идем шел шла шло шли,
    друг друзь друзей, взять взял взят возьм, хотеть хоч хотел хотим хотят, хороший хорош лучш, плохой плох хуже худш,
    мать матер, дочь дочер, имя имен, время времен, сестра сестр сестер, купить купил купл куплен
"""


def forms(word: str, stem: Callable[[str], str]) -> tuple[Collection[str], Collection[str], Callable[[str], bool]]:
    """The starts of words that match, the bases that do with any ending, and a test for a true form of this word."""
    own_stem = stem(word)
    root = shared_start(word, own_stem)
    starts = {root if len(root) >= _MIN_START else word}
    verb = _verb_stem(word)
    if verb:
        starts.add(verb)
        starts.update(verb.removesuffix(old) + new + "ен" for old, new in _ALTERNATIONS.items() if verb.endswith(old))
    # Snowball can take a noun for a verb and trim too much, so what a plain ending leaves counts as well.
    bases = {root, *(word.removesuffix(ending) for ending in _NOUN_ENDINGS if word.endswith(ending))}
    bases |= {other for base in bases for other in _with_fleeting_vowel(base, word in (base, f"{base}ь"))}
    bases = {base for base in (*bases, *_irregular(word)) if len(base) > 1}
    return starts, bases, lambda other: stem(other) == own_stem or (verb is not None and _verb_stem(other) == verb)


def _verb_stem(word: str) -> str | None:
    return match[1] if (match := re.fullmatch(_VERB, word)) else None


def _with_fleeting_vowel(base: str, has_no_ending: bool) -> list[str]:
    """The base with that vowel dropped or put in: заявок and заявк-, палец and пальц-, боец and бойц-."""
    found: list[str] = []
    # In a longer word, the vowel comes and goes only before these: заявок, палец, хребет.
    if len(base) > 4 and not re.search("(?:[кцнлрмб]|[бгкп][ое]?т)$", base):
        return found
    if re.search(rf"(?:{_CONSONANT}|ь)ск$|(.)\1$", base):  # Nor in город-ск-ой, or between doubled letters.
        return found
    if has_no_ending and (match := re.fullmatch(f"(.+)[ое]({_CONSONANT})", base)):  # пал-е-ц
        found += [match[1] + filler + match[2] for filler in ("", "ь", "й")]
    if match := re.fullmatch(f"(.*{_CONSONANT}|.+(?=й))[ьй]?({_CONSONANT})", base):  # пал-ь-ц, бо-й-ц
        found += [match[1] + vowel + match[2] for vowel in "ое"]
    return found


def _irregular(word: str) -> list[str]:
    found = []
    for form, family in _families(_IRREGULAR):
        if word.startswith(form) and word[len(form) :] in ENDINGS:
            found += family
    for root, family in _families(_ROOTS):
        if root in word:
            prefix, _, ending = word.rpartition(root)
            if re.sub("с[яь]$", "", ending) in ENDINGS and _PREFIXES.fullmatch(prefix):
                found += [prefix + other for other in family]
    return found


@cache
def _families(listing: str) -> list[tuple[str, list[str]]]:
    return [(form, family) for family in map(str.split, listing.split(",")) for form in family]
