"""A word's sound in plain Latin letters, so that «постгрес» and Postgres, or Duesseldorf and Düsseldorf, are equal."""

import re
from functools import lru_cache
from string import ascii_lowercase

_RESPELLINGS = [
    ("dzh", "j"),  # Джира, Jira
    ("dj", "j"),  # Django, Джанго
    ("kh", "h"),  # Михаил, Mihail
    ("ch", "C"),  # A sound of its own, out of the way of the rules for c.
    *((f"c{vowel}", f"s{vowel}") for vowel in "eiy"),  # Excel, Эксель
    ("c", "k"),  # Docker, Докер
    ("q", "k"),  # Qatar, Катар
    ("x", "ks"),  # Alex, Алекс
    ("ts", "s"),  # цент, cent
    ("ph", "f"),  # Philip, Филипп
    ("th", "t"),  # Python, Питон
    ("w", "v"),  # Windows, Виндовс
    ("oo", "u"),  # Zoom, Зум
    *((spelling, "i") for spelling in ("j", "y", "ai", "ee")),  # Julia, Yulia, Юлия; Skype, Скайп
    *((f"{vowel}e", vowel) for vowel in "aiou"),  # Mueller, Müller; Kiev, Kyiv
    *((2 * letter, letter) for letter in "i" + ascii_lowercase),  # оффлайн, офлайн; an i may stand three times over.
]
# What may be an ending in English or a Slavic language (-ami, -ov, -ing, -es), after at least four letters.
# It is written backwards, for reversed text: there it follows a space, and is found ten times faster.
_ENDING_BACKWARDS = re.compile(r" (?:(?:i?m|v|h|og|um)?[aeiou]{1,3}|s|gni|de){1,2}(?=[^ ]{4})")


def sounds(words: str) -> str:
    """For words in lower case with one space between them, their sounds in the same form. Punctuation is dropped."""
    chars = map(chr, range(128)) if words.isascii() else set(words)
    text = words.translate({ord(char): _in_ascii(char) or None for char in chars})
    for spelling, sound in _RESPELLINGS:
        text = text.replace(spelling, sound)
    return text


def stems(sounds: str) -> str:
    """Rougher than a stemmer, and for any language: "faktur" for both faktura and fakturę."""
    return _ENDING_BACKWARDS.sub(" ", f" {sounds[::-1]}")[:0:-1]


@lru_cache(maxsize=4_096)
def _in_ascii(char: str) -> str:
    from anyascii import anyascii

    return char if char == " " else re.sub("[^a-z0-9]", "", anyascii(char).lower())
